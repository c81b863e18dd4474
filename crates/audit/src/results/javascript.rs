//! node:test's two formats, and the summaries of Jest, Vitest and Mocha.

use super::{Report, Status, counts_in};

const ENDINGS: &[&str] = &[".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];

/// The groups that are open, each with its indentation.
#[derive(Default)]
struct Nesting(Vec<(usize, String)>);

impl Nesting {
    fn close(&mut self, indent: usize) {
        self.0.retain(|(outer, _)| *outer < indent);
    }

    fn add(
        &mut self,
        report: &mut Report,
        indent: usize,
        name: &str,
        status: Status,
    ) -> Option<String> {
        self.close(indent);
        // Node names a file only if it failed outside any test, or ran none.
        if indent == 0 && !name.contains(' ') && ENDINGS.iter().any(|ending| name.ends_with(ending))
            || name.starts_with('/') && ENDINGS.iter().any(|ending| name.ends_with(ending))
        {
            let file = name.rsplit('/').next().unwrap_or(name);
            return (status == Status::Failed).then(|| report.add(file, file, Status::Unloaded));
        }
        let path: Vec<&str> =
            self.0.iter().map(|(_, group)| group.as_str()).chain([name]).collect();
        Some(report.add(&path.join(" > "), name, status))
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub(super) fn tap(output: &str) -> Option<Report> {
    let (mut report, mut groups) = (Report::default(), Nesting::default());
    let mut lines = output.lines().skip_while(|line| !line.starts_with("TAP version "));
    let (mut is_open, mut last_indent) = (lines.next().is_some(), 0);
    is_open.then_some(())?;
    while let Some(line) = lines.next() {
        let (indent, text) = (indent_of(line), line.trim());
        if let Some(name) = text.strip_prefix("# Subtest: ") {
            groups.close(indent);
            groups.0.push((indent, name.replace("\\#", "#")));
        } else if line.starts_with("1..") || line.starts_with("TAP version ") {
            is_open = !line.starts_with("1..");
        } else if text == "---" {
            lines.by_ref().find(|inner| inner.trim() == "..." && indent_of(inner) == indent);
        } else if let Some((verdict @ ("ok" | "not ok"), rest)) =
            text.find(|c: char| c.is_ascii_digit()).map(|at| (text[..at].trim_end(), &text[at..]))
        {
            let rest = rest
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .trim_start_matches(" -")
                .trim_start();
            let (name, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
            let details: Vec<&str> = lines
                .clone()
                .take_while(|inner| {
                    inner.is_empty() || indent_of(inner) > indent && inner.trim() != "..."
                })
                .take(100)
                .map(str::trim)
                .collect();
            let status = match verdict {
                _ if ["SKIP", "TODO"]
                    .iter()
                    .any(|word| directive.to_uppercase().starts_with(word)) =>
                {
                    Status::Skipped
                }
                "ok" => Status::Passed,
                _ => Status::Failed,
            };
            let is_group = std::mem::replace(&mut last_indent, indent) > indent
                || details.contains(&"type: 'suite'");
            if is_group
                && (status == Status::Passed || details.contains(&"failureType: 'subtestsFailed'"))
            {
                continue;
            }
            if let Some(id) = groups.add(
                &mut report,
                indent,
                &name.replace("\\#", "#").replace("\\\\", "\\"),
                status,
            ) {
                let message = details
                    .iter()
                    .copied()
                    .skip_while(|line| !line.starts_with("error:"))
                    .filter(|line| !line.is_empty());
                report.describe(
                    &id,
                    &message
                        .take_while(|line| !line.starts_with("stack:"))
                        .collect::<Vec<_>>()
                        .join(" "),
                );
            }
        }
    }
    Some(Report { is_cut_short: is_open, ..report })
}

pub(super) fn spec(output: &str) -> Option<Report> {
    let (mut report, mut groups, mut is_open, mut seen) =
        (Report::default(), Nesting::default(), false, false);
    // After the totals, the failures are listed again.
    let (mut is_repeating, mut failures_before) = (false, Vec::new());
    for line in output.lines() {
        let (indent, (mark, rest)) =
            (indent_of(line), line.trim().split_once(' ').unwrap_or_default());
        let timed =
            rest.rsplit_once(" (").and_then(|(name, time)| Some((name, time.split_once("ms)")?.1)));
        let status = match (mark, timed) {
            ("ℹ", _) if rest.starts_with("tests ") => {
                (is_open, seen) = (false, true);
                continue;
            }
            ("✖", None) if rest == "failing tests:" => {
                is_repeating = true;
                continue;
            }
            ("▶", None) => {
                groups.close(indent);
                failures_before.truncate(groups.0.len());
                failures_before.push(report.failures().count());
                groups.0.push((indent, rest.into()));
                continue;
            }
            ("✔" | "✖" | "﹣" | "⚠" | "▶", Some((_, directive))) if !directive.is_empty() => {
                Status::Skipped
            }
            ("✔" | "▶", Some(_)) => Status::Passed,
            ("✖", Some(_)) if !is_repeating => Status::Failed,
            _ => continue,
        };
        let name = timed.map_or(rest, |(name, _)| name);
        let group = groups.0.iter().position(|(at, group)| *at == indent && group == name);
        let is_explained = |group: usize| {
            status != Status::Failed
                || failures_before
                    .get(group)
                    .is_some_and(|before| report.failures().count() > *before)
        };
        if group.is_some_and(is_explained) || is_repeating && line.starts_with(['✖', '⚠']) {
            groups.close(indent);
            continue;
        }
        (is_open, is_repeating) = (true, false);
        groups.add(&mut report, indent, name, status);
    }
    seen.then_some(Report { is_cut_short: is_open, ..report })
}

pub(super) fn summary(output: &str) -> Option<Report> {
    let lines = || output.lines().map(str::trim);
    // Each line counts only after the one that its runner prints before it, since tests print too.
    let counts = [""].into_iter().chain(lines()).zip(lines()).filter_map(|(before, line)| {
        let (first, rest) = line.split_once(' ')?;
        let is_summary = match first {
            "Tests:" => before.starts_with("Test Suites:"),
            "Tests" => before.starts_with("Test Files "),
            "No" => rest.starts_with("tests found") || rest.starts_with("test files found"),
            _ if first.parse::<u32>().is_err() => false,
            _ => {
                rest.starts_with("passing (")
                    || ["failing", "pending"].contains(&rest)
                        && (before.contains(" passing (") || before.ends_with(" pending"))
            }
        };
        is_summary.then(|| counts_in(line))
    });
    counts.map(|unnamed| Report { unnamed, ..Report::default() }).reduce(Report::merge)
}
