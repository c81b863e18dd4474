//! Finds the text that a model means, when its copy is exact and when only whitespace differs.

use savant_common::text::clip;

use super::Problem;
use crate::text_file::lines;

/// `text` with `old` replaced by `new`, and whether the match was inexact.
pub(super) fn replace(
    text: &str,
    old: &str,
    new: &str,
    all: bool,
) -> Result<(String, bool), Problem> {
    if old.is_empty() {
        return Err(Problem::EmptyOld);
    }
    match occurrences(text, old).as_slice() {
        [] => replace_lines(text, old, new).map(|text| (text, true)),
        [_] => Ok((text.replacen(old, new, 1), false)),
        _ if all => Ok((text.replace(old, new), false)),
        several => Err(Problem::Ambiguous(several.to_vec())),
    }
}

/// The lines on which `needle` starts, overlapping occurrences included.
fn occurrences(text: &str, needle: &str) -> Vec<usize> {
    const ENOUGH: usize = 21;
    let (mut found, mut from, mut counted, mut line) = (Vec::new(), 0, 0, 1);
    while let Some(offset) = text[from..].find(needle).filter(|_| found.len() < ENOUGH) {
        line += text[counted..from + offset].matches('\n').count();
        counted = from + offset;
        found.push(line);
        from = text.ceil_char_boundary(counted + 1);
    }
    found
}

fn replace_lines(text: &str, old: &str, new: &str) -> Result<String, Problem> {
    let file = lines(text);
    let wanted: Vec<&str> = old.lines().collect();
    let start = match loose_matches(&file, &wanted).as_slice() {
        [] => return Err(not_found(&file, &wanted)),
        [start] => *start,
        several => return Err(Problem::Ambiguous(several.iter().map(|at| at + 1).collect())),
    };
    let found = &file[start..start + wanted.len()];
    let reindent = Reindent::between(&wanted, found).ok_or_else(|| not_found(&file, &wanted))?;
    let mut result = file[..start].concat();
    for line in lines(new) {
        // A line that the model only repeats keeps the file's own bytes.
        let content = line.trim_end_matches('\n');
        let repeated = wanted.iter().position(|old| *old == content && !old.trim().is_empty());
        match repeated {
            Some(index) => result.push_str(found[index].trim_end_matches('\n')),
            None => {
                result.push_str(&reindent.apply(content).ok_or_else(|| not_found(&file, &wanted))?)
            }
        }
        result.push_str(&line[content.len()..]);
    }
    // The last line's end belongs to the match only if the old text had one.
    match (old.ends_with('\n'), found.last().is_some_and(|line| line.ends_with('\n'))) {
        (false, true) => result.push('\n'),
        (true, false) if new.ends_with('\n') => drop(result.pop()),
        _ => {}
    }
    Ok(result + &file[start + found.len()..].concat())
}

/// Where `wanted` starts in `file`, with the whitespace around each line ignored.
pub(super) fn loose_matches(file: &[&str], wanted: &[&str]) -> Vec<usize> {
    if wanted.iter().all(|line| line.trim().is_empty()) {
        return Vec::new();
    }
    matches_by(file, wanted, |found, wanted| found.trim() == wanted.trim())
}

pub(super) fn matches_by(
    file: &[&str],
    wanted: &[&str],
    same: fn(&str, &str) -> bool,
) -> Vec<usize> {
    let windows = file.windows(wanted.len()).enumerate();
    let hits = windows.filter(|(_, window)| window.iter().zip(wanted).all(|(a, b)| same(a, b)));
    hits.map(|(start, _)| start).collect()
}

pub(super) fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// How the model's indentation maps to the file's.
#[derive(Debug)]
pub(super) enum Reindent {
    /// The model wrote this many spaces for each tab.
    Tabs(usize),
    /// The model's lines start with `from` where the file's start with `to`.
    Shift { from: String, to: String },
}

impl Reindent {
    /// The one rule that explains every matched line, if there is one.
    pub(super) fn between(wanted: &[&str], found: &[&str]) -> Option<Self> {
        let filled = wanted.iter().zip(found).filter(|(line, _)| !line.trim().is_empty());
        let pairs: Vec<_> = filled.map(|(line, found)| (*line, indent_of(found))).collect();
        let (least, to) = pairs.iter().min_by_key(|(line, _)| indent_of(line).len())?;
        let from = indent_of(least);
        let shared = from.bytes().rev().zip(to.bytes().rev()).take_while(|(a, b)| a == b).count();
        let (from, to) = (&from[..from.len() - shared], &to[..to.len() - shared]);
        let shift = Self::Shift { from: from.to_owned(), to: to.to_owned() };
        let tabs = [4, 2, 8, 3].map(Self::Tabs).into_iter().filter(|_| to.contains('\t'));
        tabs.chain([shift]).find(|rule| {
            pairs
                .iter()
                .all(|(line, found)| rule.apply(line).is_some_and(|l| indent_of(&l) == *found))
        })
    }

    /// `None` if the line does not follow the rule, or would mix tabs and spaces.
    pub(super) fn apply(&self, line: &str) -> Option<String> {
        if line.trim().is_empty() {
            return Some(line.to_owned());
        }
        let (indent, rest) = line.split_at(indent_of(line).len());
        let mixed = |indent: &str| indent.contains('\t') && indent.contains("  ");
        let new = match self {
            Self::Tabs(width) => indent.replace(&" ".repeat(*width), "\t"),
            Self::Shift { from, to } => format!("{to}{}", indent.strip_prefix(from.as_str())?),
        };
        (!mixed(&new) || mixed(indent)).then(|| new + rest)
    }
}

/// Shows the part of the file that is most like `wanted`, and names what differs.
pub(super) fn not_found(file: &[&str], wanted: &[&str]) -> Problem {
    const SHOWN: usize = 12;
    let Some(start) = nearest(file, wanted) else {
        return Problem::NotFound("Read the file, and copy the text exactly.".into());
    };
    let found = &file[start..file.len().min(start + wanted.len())];
    let differs =
        |same: fn(&str, &str) -> bool| found.iter().zip(wanted).position(|(a, b)| !same(a, b));
    let (first, advice) = match differs(|a, b| a.trim() == b.trim()) {
        Some(index) => (index, format!("Line {} differs from yours.", start + index + 1)),
        None => {
            let index = differs(|a, b| indent_of(a) == indent_of(b)).unwrap_or(0);
            let (file, yours) = (describe_indent(found[index]), describe_indent(wanted[index]));
            let line = start + index + 1;
            (
                index,
                format!("Whitespace differs: line {line} starts with {file}, yours with {yours}."),
            )
        }
    };
    let numbered = found.iter().zip(start + 1..).skip(first.saturating_sub(SHOWN / 2)).take(SHOWN);
    let shown: String =
        numbered.map(|(l, n)| format!("\n{n}|{}", clip(l.trim_end(), 200))).collect();
    Problem::NotFound(format!("{advice} The nearest lines are:{shown}"))
}

fn nearest(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let shared = |start: &usize| {
        let pairs = file[*start..].iter().zip(wanted).take(200);
        pairs.filter(|(a, b)| a.trim() == b.trim()).map(|(a, _)| a.trim().len()).sum::<usize>()
    };
    let aligned = (0..file.len()).rev().max_by_key(shared).filter(|start| shared(start) > 3);
    aligned.or_else(|| {
        let (offset, longest) =
            wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
        let longest = clip(longest.trim(), 200);
        let likeness = |line: &&str| strsim::sorensen_dice(&clip(line.trim(), 200), &longest);
        let scores = file.iter().map(likeness).enumerate();
        let (line, score) = scores.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (score > 0.5).then(|| line.saturating_sub(offset))
    })
}

fn describe_indent(line: &str) -> String {
    let indent = indent_of(line);
    let tabs = indent.matches('\t').count();
    format!("{tabs} tabs and {} spaces", indent.len() - tabs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_changes_nothing_but_the_lines_it_matched() {
        let pieces = ["a", "b", "é", " ", "  ", "\t", "\n", "\n"];
        let mut random = fastrand::Rng::with_seed(11);
        let mut text = |most| -> String {
            (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let mut applied = 0;
        for _ in 0..20_000 {
            let (file, old, new) = (format!("FIRST\n{}\n\tLAST", text(12)), text(5), text(5));
            if let Ok((result, _)) = replace(&file, &old, &new, false) {
                applied += 1;
                assert!(result.starts_with("FIRST") && result.ends_with("LAST"), "{result:?}");
            }
        }
        assert!(applied > 1_000);
    }
}
