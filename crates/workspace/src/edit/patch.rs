//! Patches over several files, in the `*** Begin Patch` format or as a unified diff.
//!
//! Hunks are placed by their content. Line numbers only choose between equal candidates, because
//! models often miscount.

use super::Problem;
use super::matching::{Reindent, loose_matches, matches_by, not_found};
use crate::text_file::lines;

#[derive(Debug, PartialEq)]
pub struct Patch<P = String>(pub(super) Vec<FilePatch<P>>);

#[derive(Debug, PartialEq)]
pub(super) struct FilePatch<P> {
    pub path: P,
    pub action: PatchAction<P>,
}

#[derive(Debug, PartialEq)]
pub(super) enum PatchAction<P> {
    Add(String),
    Delete,
    Update { hunks: Vec<Hunk>, move_to: Option<P> },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk {
    /// Lines that come before the hunk, such as its class and function.
    anchors: Vec<String>,
    /// The number of lines before the hunk, by a unified diff's header.
    offset: Option<usize>,
    at_end: bool,
    lines: Vec<(Mark, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mark {
    Context,
    Removed,
    Added,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line} of the patch: {problem}")]
pub struct PatchError {
    line: usize,
    problem: &'static str,
}

const NO_HEADER: &str =
    "expected `*** Update File: PATH`, `*** Add File: PATH` or `*** Delete File: PATH`";

impl Patch {
    pub fn parse(text: &str) -> Result<Self, PatchError> {
        let all: Vec<&str> = text.trim_end_matches(['\n', '\r']).lines().collect();
        let unified = !all.iter().any(|line| header(line).is_some());
        let mut parts: Vec<FilePatch<String>> = Vec::new();
        let mut index = 0;
        while let Some(line) = all.get(index) {
            index += 1;
            if let Some(part) = header(line) {
                parts.push(part);
            } else if let Some(part) = unified_header(line, all.get(index)).filter(|_| unified) {
                parts.push(part);
                index += 1;
            } else if line.trim_end() == "*** End Patch" {
                break;
            } else if !is_decoration(line, unified)
                && (!parts.is_empty() || !line.trim().is_empty())
            {
                let added = parts
                    .last_mut()
                    .ok_or(NO_HEADER)
                    .and_then(|part| part.action.push(line, unified));
                added.map_err(|problem| PatchError { line: index, problem })?;
            }
        }
        if parts.is_empty() {
            return Err(PatchError { line: 1, problem: NO_HEADER });
        }
        Ok(Self(parts))
    }
}

impl<P> Patch<P> {
    /// Passes each path through `convert`, which is also told whether it is to be deleted.
    pub fn try_map<Q, E>(
        self,
        mut convert: impl FnMut(P, bool) -> Result<Q, E>,
    ) -> Result<Patch<Q>, E> {
        let parts = self.0.into_iter().map(|FilePatch { path, action }| {
            let path = convert(path, matches!(action, PatchAction::Delete))?;
            let action = match action {
                PatchAction::Add(content) => PatchAction::Add(content),
                PatchAction::Delete => PatchAction::Delete,
                PatchAction::Update { hunks, move_to } => {
                    let move_to = move_to.map(|path| convert(path, false)).transpose()?;
                    PatchAction::Update { hunks, move_to }
                }
            };
            Ok(FilePatch { path, action })
        });
        parts.collect::<Result<_, _>>().map(Patch)
    }
}

fn header(line: &str) -> Option<FilePatch<String>> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let action = match verb {
        "Add" => PatchAction::Add(String::new()),
        "Delete" => PatchAction::Delete,
        "Update" => PatchAction::Update { hunks: Vec::new(), move_to: None },
        _ => return None,
    };
    Some(FilePatch { path: path.trim().to_owned(), action })
}

fn unified_header(first: &str, second: Option<&&str>) -> Option<FilePatch<String>> {
    let name = |line: &str, prefix: &str| {
        let name = line.split('\t').next().unwrap_or(line).trim();
        (name != "/dev/null").then(|| name.strip_prefix(prefix).unwrap_or(name).to_owned())
    };
    let old = name(first.strip_prefix("--- ")?, "a/");
    let new = name(second?.strip_prefix("+++ ")?, "b/");
    Some(match (old, new) {
        (None, new) => FilePatch { path: new?, action: PatchAction::Add(String::new()) },
        (Some(path), None) => FilePatch { path, action: PatchAction::Delete },
        (Some(path), move_to) => {
            FilePatch { path, action: PatchAction::Update { hunks: Vec::new(), move_to } }
        }
    })
}

fn is_decoration(line: &str, unified: bool) -> bool {
    const GIT: &[&str] = &["diff ", "index ", "new file mode", "deleted file mode"];
    line.starts_with("*** Begin Patch")
        || line.starts_with("```")
        || unified && GIT.iter().any(|start| line.starts_with(start))
}

impl PatchAction<String> {
    fn push(&mut self, line: &str, unified: bool) -> Result<(), &'static str> {
        match self {
            Self::Delete if unified || line.starts_with(['-', '@']) || line.is_empty() => {}
            Self::Delete => return Err(NO_HEADER),
            Self::Add(_) if line.starts_with("@@") => {}
            Self::Add(content) if line.starts_with('\\') => drop(content.pop()),
            Self::Add(content) => {
                let text = line.strip_prefix('+').or(line.is_empty().then_some(""));
                content.extend([text.ok_or("each line of a new file must start with `+`")?, "\n"]);
            }
            Self::Update { move_to, .. } if line.starts_with("*** Move to:") => {
                *move_to = line.split_once(':').map(|(_, path)| path.trim().to_owned());
            }
            Self::Update { hunks, .. } => {
                let starts_hunk = line.starts_with("@@");
                if hunks.last().is_none_or(|hunk| starts_hunk && !hunk.lines.is_empty()) {
                    hunks.push(Hunk::default());
                }
                hunks.last_mut().map_or(Ok(()), |hunk| hunk.push(line))?;
            }
        }
        Ok(())
    }
}

impl Hunk {
    fn push(&mut self, line: &str) -> Result<(), &'static str> {
        if let Some(heading) = line.strip_prefix("@@").map(str::trim) {
            self.offset = offset(heading);
            if self.offset.is_none() && !heading.trim_matches(['@', '.', ' ']).is_empty() {
                self.anchors.push(heading.trim_end_matches('@').trim().to_owned());
            }
            return Ok(());
        }
        let mark = match line.chars().next() {
            _ if line.starts_with("*** End of File") => {
                self.at_end = true;
                return Ok(());
            }
            Some('\\') => return Ok(()),
            Some(' ') | None => Mark::Context,
            Some('-') => Mark::Removed,
            Some('+') => Mark::Added,
            _ => return Err("each line of a hunk must start with a space, `-` or `+`"),
        };
        self.lines.push((mark, line.get(1..).unwrap_or_default().to_owned()));
        Ok(())
    }

    /// Its lines, less the blank ones that separate it from what follows in the patch.
    fn body(&self) -> &[(Mark, String)] {
        let blank = |(mark, text): &&(Mark, String)| *mark == Mark::Context && text.is_empty();
        &self.lines[..self.lines.len() - self.lines.iter().rev().take_while(blank).count()]
    }

    /// Where `wanted` starts in `file`, at `from` or later, and whether that match is inexact.
    fn place(
        &self,
        file: &[&str],
        wanted: &[&str],
        mut from: usize,
    ) -> Result<(usize, bool), Problem> {
        let mut anchored = false;
        for anchor in &self.anchors {
            if let Some(offset) =
                file[from..].iter().position(|line| line.contains(anchor.as_str()))
            {
                (from, anchored) = (from + offset, true);
            }
        }
        if wanted.is_empty() {
            let after_anchor = anchored.then_some(from + 1);
            return match after_anchor.or(self.offset) {
                Some(at) => Ok((at.clamp(from, file.len()), false)),
                None if self.anchors.is_empty() => Ok((file.len(), false)),
                None => Err(not_found(file, &[&self.anchors[0]])),
            };
        }
        let exact = matches_by(&file[from..], wanted, |a, b| a.trim_end_matches('\n') == b);
        let inexact = exact.is_empty();
        let starts = if inexact { loose_matches(&file[from..], wanted) } else { exact };
        let starts: Vec<usize> = starts.into_iter().map(|start| start + from).collect();
        let hint = self.offset.or(self.at_end.then(|| file.len().saturating_sub(wanted.len())));
        match (starts.as_slice(), hint.filter(|start| starts.contains(start))) {
            ([], _) => Err(not_found(file, wanted)),
            (&[start], _) | (_, Some(start)) => Ok((start, inexact)),
            (&[start, ..], _) if anchored => Ok((start, inexact)),
            _ => Err(Problem::Ambiguous(starts.iter().map(|start| start + 1).collect())),
        }
    }
}

/// Reads `-12,3 +12,4 @@`. An empty range names the line before it.
fn offset(heading: &str) -> Option<usize> {
    let range = heading.strip_prefix('-')?.split_whitespace().next()?;
    let (line, count) = range.split_once(',').unwrap_or((range, "1"));
    Some(line.parse::<usize>().ok()?.saturating_sub(usize::from(count != "0")))
}

/// `text` with the hunks applied in order, and whether any match was inexact.
pub(super) fn apply(text: &str, hunks: &[Hunk]) -> Result<(String, bool), Problem> {
    let unterminated = !text.is_empty() && !text.ends_with('\n');
    let text = if unterminated { format!("{text}\n") } else { text.to_owned() };
    let file = lines(&text);
    let (mut result, mut next, mut any_inexact) = (String::new(), 0, false);
    for hunk in hunks.iter().filter(|hunk| !hunk.body().is_empty()) {
        let kept = hunk.body().iter().filter(|(mark, _)| *mark != Mark::Added);
        let wanted: Vec<&str> = kept.map(|(_, line)| line.as_str()).collect();
        let (start, inexact) = hunk.place(&file, &wanted, next)?;
        let reindent = inexact.then(|| Reindent::between(&wanted, &file[start..]));
        result.extend(file[next..start].iter().copied());
        next = start;
        for (mark, line) in hunk.body() {
            match (mark, &reindent) {
                (Mark::Context, _) => result.push_str(file[next]),
                (Mark::Removed, _) => {}
                (Mark::Added, None) => result.extend([line, "\n"]),
                (Mark::Added, Some(rule)) => {
                    let line = rule.as_ref().and_then(|rule| rule.apply(line));
                    result.extend([&line.ok_or_else(|| not_found(&file, &wanted))?, "\n"]);
                }
            }
            next += usize::from(*mark != Mark::Added);
        }
        any_inexact |= inexact;
    }
    result.extend(file[next..].iter().copied());
    if unterminated {
        result.pop();
    }
    Ok((result, any_inexact))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str, patch: &str) -> Result<String, String> {
        let Patch(parts) = Patch::parse(patch).map_err(|error| error.to_string())?;
        let PatchAction::Update { hunks, .. } = &parts[0].action else { return Ok(String::new()) };
        apply(text, hunks).map(|(text, _)| text).map_err(|problem| problem.to_string())
    }

    #[test]
    fn a_unified_diff_of_any_two_texts_turns_one_into_the_other() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = || -> String {
            (0..random.usize(1..30)).map(|_| format!("line {}\n", random.u8(..6))).collect()
        };
        for _ in 0..500 {
            let (old, new) = (text(), text());
            let diff = similar::TextDiff::from_lines(&old, &new);
            let patch = diff.unified_diff().header("a/f", "b/f").to_string();
            if old != new {
                assert_eq!(patched(&old, &patch), Ok(new), "{patch}");
            }
        }
    }

    #[test]
    fn jumbled_patches_never_panic() {
        let pieces = [
            "*** Update File: f", "*** Add File: g", "*** End of File", "@@", "@@ a",
            "@@ -9,0 +1 @@", "--- a/f", "+++ b/f", " a", "-a", "-b", "+é", "é", "",
            "\\ No newline", " \ta",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let outcomes = (0..20_000).map(|_| {
            let lines = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]);
            let patch = format!("*** Update File: f\n{}", lines.collect::<Vec<_>>().join("\n"));
            patched(["", "a", "a\nb\n", "b\n a\n\n"][random.usize(..4)], &patch)
        });
        assert!(outcomes.filter(Result::is_ok).count() > 1_000);
    }

    #[test]
    fn an_anchor_picks_between_equal_hunks() {
        let text = "def a():\n    return 1\ndef b():\n    return 1\n";
        let patch =
            |anchor| format!("*** Update File: f\n@@{anchor}\n-    return 1\n+    return 2");
        assert_eq!(
            patched(text, &patch(" def b():")).unwrap(),
            text.replace("b():\n    return 1", "b():\n    return 2")
        );
        assert!(patched(text, &patch("")).unwrap_err().contains("lines 2, 4"));
    }
}
