//! `go test`.

use std::collections::HashSet;

use super::{Report, Status};

/// Without `-v`, a package that passes counts as one test.
pub(super) fn read(output: &str, is_verbose: bool) -> Option<Report> {
    let is_verbose = is_verbose || output.contains("=== RUN ");
    let (mut report, mut seen) = (Report::default(), false);
    // Of the package whose last line has not come yet.
    let (mut ended, mut messages, mut started, mut current) =
        (Vec::new(), Vec::new(), HashSet::new(), "");
    for line in output.lines() {
        if let Some(rest) = line.strip_prefix("=== ") {
            current = rest.split_once(' ').map_or("", |(_, test)| test.trim());
            started.extend(rest.starts_with("RUN ").then_some(current));
        } else if let Some((label, rest)) =
            line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "))
        {
            current = rest.rsplit_once(" (").map_or(rest, |(test, _)| test);
            match label {
                _ if is_verbose && !started.remove(current) => {}
                "PASS" => ended.push((current, Status::Passed)),
                "FAIL" => ended.push((current, Status::Failed)),
                "SKIP" => ended.push((current, Status::Skipped)),
                _ => {}
            }
        } else if line.starts_with("    ") && line.contains(".go:") {
            messages.push((current, line));
        } else if let Some((label @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') {
            let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
            seen = true;
            report.is_cut_short |=
                !started.is_empty() || label == "FAIL" && output.contains("\npanic: ");
            if label == "ok  " {
                // A test only printed such a line.
                ended.retain(|(_, status)| *status != Status::Failed);
            }
            if label == "FAIL" && ended.iter().all(|(_, status)| *status != Status::Failed) {
                report.add(package, package, Status::Unloaded);
            } else if label == "ok  " && !is_verbose && !rest.contains("[no tests") {
                report.add(package, package, Status::Passed);
            }
            for (test, status) in ended.drain(..) {
                report.add(
                    &format!("{package}.{test}"),
                    test.split('/').next().unwrap_or(test),
                    status,
                );
            }
            messages
                .drain(..)
                .rev()
                .for_each(|(test, line)| report.describe(&format!("{package}.{test}"), line));
            started.clear();
        }
    }
    report.is_cut_short |= !started.is_empty();
    seen.then_some(report)
}
