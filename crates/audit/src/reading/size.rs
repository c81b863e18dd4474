//! The limits on size in the project's settings. What was already over a limit does not count.

use savant_common::Finding;
use savant_common::settings::Quality;

use crate::change::{Change, Side};
use crate::functions::{Function, functions};
use crate::rule::{Rule, Weighed, quote};

pub(super) fn read(
    change: &Change,
    Quality { max_file_lines, max_function_lines, max_line_length }: Quality,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut report = |side: &Side, line, name: &str, size: usize, setting: &str, limit: usize| {
        let unit = if setting == "max_line_length" { "characters" } else { "lines" };
        let evidence = format!("{name} has {size} {unit}, and `quality.{setting}` is {limit}.");
        findings.push(
            Rule::TooLarge
                .at(&side.path, line, &format!("{name} {setting} {size}"), evidence)
                .defect_if(true),
        );
    };
    let file_lines = |side: &Side| side.text().lines().count();
    let function_lines =
        |function: &Function| (function.piece.last_line() - function.piece.line() + 1) as usize;
    let is_removed =
        |side: &&Side| change.files.iter().any(|file| file.path == side.path && file.new.is_none());
    for side in change.new().filter(|side| {
        side.outline().is_some_and(|outline| !savant_code_map::is_generated(outline.text()))
    }) {
        let mut earlier =
            change.old().filter(|old| old.path == side.path).chain(change.old().filter(is_removed));
        if let Some(limit) = max_file_lines.filter(|limit| {
            file_lines(side) > *limit && earlier.all(|old| file_lines(old) <= *limit)
        }) {
            report(side, limit as u32 + 1, "The file", file_lines(side), "max_file_lines", limit);
        }
        for (limit, function) in max_function_lines
            .into_iter()
            .flat_map(|limit| functions(side).map(move |function| (limit, function)))
        {
            let was_over = || {
                change.old().flat_map(functions).any(|old| {
                    function_lines(&old) > limit
                        && (old.is_same_as(&function) || change.gone.contains(old.name))
                })
            };
            if function_lines(&function) > limit && !was_over() {
                report(
                    side,
                    function.piece.line(),
                    &quote(function.name),
                    function_lines(&function),
                    "max_function_lines",
                    limit,
                );
            }
        }
        if let Some(limit) = max_line_length {
            let is_new = |text: &str| change.old().all(|old| !old.text().contains(text.trim()));
            let long = side
                .own_text()
                .into_iter()
                .find(|(_, text)| text.chars().count() > limit && is_new(text));
            long.into_iter().for_each(|(line, text)| {
                report(side, line, "The line", text.chars().count(), "max_line_length", limit)
            });
        }
    }
    findings
}
