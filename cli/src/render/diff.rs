//! Changes to files, with the words that differ marked.

use std::fmt::Write;

use anstyle::{Effects, Style};
use savant_common::text::{clip, count};
use savant_common::{ChangeKind, FileChange};
use similar::{Algorithm, DiffTag, capture_diff_slices, diff_ratio};
use unicode_segmentation::UnicodeSegmentation;

use super::{BAD, BOLD, DIM, GOOD, harmless, paint, wrap};
use crate::console;

const MAX_DIFF_LINES: usize = 400;
const MAX_FILE_LINES: usize = 150;
const MAX_FILES: usize = 100;
const NUMBER_COLUMNS: usize = 4;
const MAX_LINE_BYTES: usize = 500;
/// Two lines that share less than this are different lines, and marks would only be noise.
const LEAST_LIKENESS: f32 = 0.5;

/// Unless it is `whole`, a long diff is cut to what a person will read in passing.
pub fn diff(changes: &[FileChange], whole: bool) -> String {
    with_lines_up_to(MAX_LINE_BYTES, changes, whole)
}

/// For text that the operator vouches for, in which a long line could hide anything.
pub fn unabridged(changes: &[FileChange]) -> String {
    with_lines_up_to(usize::MAX, changes, true)
}

fn with_lines_up_to(line_bytes: usize, changes: &[FileChange], whole: bool) -> String {
    let [mut room, file_lines, files] =
        if whole { [usize::MAX; 3] } else { [MAX_DIFF_LINES, MAX_FILE_LINES, MAX_FILES] };
    let mut text = String::new();
    for FileChange { path, kind, added_lines, removed_lines, diff } in changes.iter().take(files) {
        let (label, most) = match kind {
            ChangeKind::Added => (" (new)", file_lines),
            ChangeKind::Modified => ("", file_lines),
            ChangeKind::Deleted => (" (deleted)", if whole { file_lines } else { 0 }),
        };
        let (added, removed) =
            (paint(GOOD, &format!("+{added_lines}")), paint(BAD, &format!("-{removed_lines}")));
        let path = paint(BOLD, &path.replace('\n', "\u{fffd}"));
        let _ = writeln!(text, "\n{path}{label}  {added} {removed}");
        let (total, shown) = (diff.lines().count(), most.min(room));
        let lines: Vec<_> = diff.lines().take(shown).map(|line| clip(line, line_bytes)).collect();
        text += &hunks(&lines.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        if total > shown && shown > 0 {
            let more = format!("… {} more", count(total - shown, "line"));
            let _ = writeln!(text, "{}", paint(DIM, &more));
        }
        room -= total.min(shown);
    }
    if changes.len() > files {
        let _ = writeln!(text, "\n… and {} more", count(changes.len() - files, "file"));
    }
    text
}

fn hunks(all: &[&str]) -> String {
    let (mut painted, mut lines, columns) = (Vec::new(), all, console::columns());
    while let Some(line) = lines.first() {
        let run = |from: usize, mark| {
            lines[from..].iter().take_while(|line| line.starts_with(mark)).count()
        };
        let removed = run(0, '-');
        let (old, new) = lines[..removed + run(removed, '+')].split_at(removed);
        if old.is_empty() && new.is_empty() {
            // What has not changed is only there to give the place.
            let line = wrap::shorten(
                &harmless(line),
                columns.map_or(usize::MAX, |all| all.saturating_sub(NUMBER_COLUMNS + 1)),
            );
            painted.push(if line.starts_with('@') { paint(DIM, &line) } else { line });
        }
        painted.extend(old.iter().enumerate().map(|(at, line)| marked(line, new.get(at), BAD)));
        painted.extend(new.iter().enumerate().map(|(at, line)| marked(line, old.get(at), GOOD)));
        lines = &lines[(old.len() + new.len()).max(1)..];
    }
    if columns.is_some() {
        numbered(all, painted)
    } else {
        painted.into_iter().map(|line| line + "\n").collect()
    }
}

/// Each line after its number, in place of the hunks' headers. A removed line has its old one.
fn numbered(lines: &[&str], painted: Vec<String>) -> String {
    let (mut text, mut old, mut new) = (String::new(), 0u64, 0u64);
    for (line, painted) in lines.iter().zip(painted) {
        let start = |mark| line.split(mark).nth(1)?.split([',', ' ']).next()?.parse().ok();
        let (number, painted) = match line.chars().next() {
            Some('@') => {
                (old, new) = (start('-').unwrap_or(0), start('+').unwrap_or(0));
                if text.is_empty() {
                    continue;
                }
                ("⋮".into(), String::new())
            }
            Some(mark @ ('-' | '+' | ' ')) => {
                let number = if mark == '-' { old } else { new };
                (old, new) = (old + u64::from(mark != '+'), new + u64::from(mark != '-'));
                (number.to_string(), painted)
            }
            _ => (String::new(), painted),
        };
        let _ = writeln!(text, "{} {painted}", paint(DIM, &format!("{number:>NUMBER_COLUMNS$}")));
    }
    text
}

/// `line`, with the words reversed that its `counterpart` on the other side lacks.
fn marked(line: &str, counterpart: Option<&&str>, style: Style) -> String {
    let is_short = |other: &&&str| line.len() + other.len() <= 8 * MAX_LINE_BYTES;
    let Some(counterpart) = counterpart.filter(is_short) else { return paint(style, line) };
    let [own, other] =
        [line, counterpart].map(|line| line[1..].split_word_bounds().collect::<Vec<_>>());
    let changes = capture_diff_slices(Algorithm::Myers, &own, &other);
    if diff_ratio(&changes, own.len(), other.len()) < LEAST_LIKENESS {
        return paint(style, line);
    }
    let parts = changes.iter().filter(|change| change.tag() != DiffTag::Insert).map(|change| {
        let effect = if change.tag() == DiffTag::Equal { Effects::new() } else { Effects::INVERT };
        paint(style | effect, &own[change.old_range()].concat())
    });
    paint(style, &line[..1]) + &parts.collect::<String>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_changed_words_of_like_lines_are_marked() {
        let shown =
            super::hunks(&["-let n = 41;", "-one thing", "+let n = 42;", "+quite, another!"]);
        let marked =
            shown.split("\x1b[7m").skip(1).filter_map(|rest| rest.split(['m', '\x1b']).nth(2));
        assert_eq!(marked.collect::<Vec<_>>(), ["41", "42"]);
    }
}
