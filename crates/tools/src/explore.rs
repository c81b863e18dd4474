//! `list_files` and `code_search`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use savant_common::text::count;
use savant_echo::Effect;
use savant_workspace::Location;
use savant_workspace::search::{FileMatches, Query, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output};

const MAX_ENTRIES: usize = 300;
const MAX_MATCHES: usize = 100;
const MAX_NAMED_FILES: usize = 30;

/// List the project's files, without those that git ignores. Large folders are summarised.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListFiles {
    /// A folder; the project root by default.
    path: Option<String>,
    /// Such as `*.rs` or `src/**/test_*.py`.
    glob: Option<String>,
}

/// Search the text of the project's files, line by line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CodeSearch {
    /// A regular expression, as for ripgrep.
    pattern: String,
    /// A file or folder to search in.
    path: Option<String>,
    /// Only files that match, such as `*.ts`.
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Lines to show around each match.
    context: Option<usize>,
}

fn scope(
    context: &Context,
    path: Option<&str>,
    glob: Option<&str>,
) -> Result<(Scope, Effect), String> {
    let name = path.unwrap_or(".");
    let location = context.locate(name)?;
    let effect = Effect::Read(vec![context.place(&location)]);
    let start = match location {
        Location::Inside(path) => context.workspace.absolute(&path),
        Location::Outside(path) => path,
    };
    if !start.exists() {
        return Err(format!("{name}: there is no such file or folder"));
    }
    let scope = context.scope(start, glob.filter(|glob| !glob.is_empty()));
    Ok((scope.map_err(|error| error.to_string())?, effect))
}

impl Tool for ListFiles {
    const NAME: &str = "list_files";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let (scope, effect) = scope(&context, self.path.as_deref(), self.glob.as_deref())?;
        let subject = [self.path, self.glob].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Ok(Action::blocking(subject, effect, move || {
            let files = scope.files();
            Ok(Output::new(listing(&files), count(files.len(), "file")))
        }))
    }
}

/// As many levels of `files` as fit, with what lies deeper counted.
fn listing(files: &[String]) -> String {
    if files.is_empty() {
        return "No files.".into();
    }
    let folded = |depth: usize| {
        let mut entries = BTreeMap::new();
        for file in files {
            let end = file.match_indices('/').nth(depth).map_or(file.len(), |(at, _)| at + 1);
            *entries.entry(&file[..end]).or_insert(0) += 1;
        }
        entries
    };
    let deepest = files.iter().map(|file| file.matches('/').count()).max().unwrap_or(0);
    let mut entries = folded(0);
    for deeper in (1..=deepest).map(folded) {
        if deeper.len() > MAX_ENTRIES && entries.len() > 1 {
            break;
        }
        entries = deeper;
    }
    let mut text = String::new();
    for (name, files) in entries.iter().take(MAX_ENTRIES) {
        let _ = match name.ends_with('/') {
            true => writeln!(text, "{name} ({})", count(*files, "file")),
            false => writeln!(text, "{name}"),
        };
    }
    if entries.len() > MAX_ENTRIES {
        let _ = writeln!(
            text,
            "[{} more; narrow it with `path` or `glob`]",
            entries.len() - MAX_ENTRIES
        );
    }
    text
}

impl Tool for CodeSearch {
    const NAME: &str = "code_search";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let (scope, effect) = scope(&context, self.path.as_deref(), self.glob.as_deref())?;
        Ok(Action::blocking(self.pattern.clone(), effect, move || {
            let query = Query {
                pattern: &self.pattern,
                ignore_case: self.ignore_case.unwrap_or(false),
                context_lines: self.context.unwrap_or(0).min(50),
                max_matches: MAX_MATCHES,
            };
            let files = scope.search(&query).map_err(|error| {
                format!("{error}\nEscape `(`, `[` and `{{` with a backslash to match them.")
            })?;
            let lines = files.iter().map(|file| file.count).sum();
            let summary = format!("{} in {}", count(lines, "line"), count(files.len(), "file"));
            Ok(Output::new(matches(&files, context.output_bytes / 2), summary))
        }))
    }
}

fn matches(files: &[FileMatches], room: usize) -> String {
    if files.is_empty() {
        return "No matches.".into();
    }
    let (mut text, mut shown, mut unshown) = (String::new(), 0, Vec::new());
    for file in files {
        let before = shown;
        for (index, line) in file.lines.iter().enumerate() {
            if text.len() >= room || shown >= MAX_MATCHES {
                break;
            }
            if index == 0 {
                text.extend([&file.path, "\n"]);
            }
            let _ = writeln!(text, "{}|{}", line.number, line.text);
            shown += usize::from(line.is_match);
        }
        if shown - before < file.count {
            unshown.push(format!("{} ({})", file.path, file.count - (shown - before)));
        }
    }
    if !unshown.is_empty() {
        let (named, total) =
            (&unshown[..unshown.len().min(MAX_NAMED_FILES)], count(unshown.len(), "file"));
        let _ = writeln!(
            text,
            "[more in {total}; narrow the search to see them: {}]",
            named.join(", ")
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_listing_folds_its_deepest_folders() {
        let mut files: Vec<String> = (0..400).map(|n| format!("src/gen/{n}.rs")).collect();
        files.extend(["README.md".into(), "src/lib.rs".into()]);
        assert_eq!(listing(&files), "README.md\nsrc/gen/ (400 files)\nsrc/lib.rs\n");
        assert!(listing(&files[..400]).ends_with("[100 more; narrow it with `path` or `glob`]\n"));
    }
}
