//! `cargo test` and nextest.

use savant_common::TestCounts;

use super::{DOC_TEST, Report, Status, counts_in, tally};

pub(super) fn libtest(output: &str) -> Option<Report> {
    let (mut report, mut target, mut seen) = (Report::default(), "", false);
    // While a binary runs, the tests of it that have been named.
    let mut named: Option<TestCounts> = None;
    // What follows `failures:` is what the failing tests printed.
    let (mut lines, mut is_quoting) = (output.lines(), false);
    while let Some(line) = lines.next() {
        is_quoting = line == "failures:" && named.is_some_and(|named| named.failed > 0)
            || is_quoting && !line.starts_with("test result: FAILED");
        if is_quoting && !line.starts_with("---- ") {
            continue;
        }
        if let Some(rest) = line.trim_start().strip_prefix("Running ").filter(|_| named.is_none()) {
            let binary = rest.rsplit('/').next().unwrap_or(rest);
            target = binary.rsplit_once('-').map_or(binary, |(name, _)| name);
        } else if line.trim_start().starts_with("Doc-tests ") {
            target = "doc";
        } else if line.strip_prefix("running ").is_some_and(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit()).trim_end_matches('s') == " test"
        }) {
            report.is_cut_short |= named.replace(TestCounts::default()).is_some();
            seen = true;
        } else if line.starts_with("test result: ") {
            named.take().into_iter().for_each(|named| report.reconcile(counts_in(line), named));
        } else if let Some((test, result)) =
            line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "))
        {
            let status = match result {
                // A doc test marked `no_run`.
                "ok" if test.ends_with(") - compile") => Status::Skipped,
                "ok" => Status::Passed,
                "FAILED" => Status::Failed,
                _ if result.starts_with("ignored") => Status::Skipped,
                _ => continue,
            };
            let (id, name) = identify(target, test);
            if let Some(named) = &mut named {
                report.add(&id, name, status);
                *named = tally(*named, if result == "ok" { Status::Passed } else { status });
            }
        } else if let Some(test) =
            line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            let section = lines.clone().take_while(|line| !line.starts_with("---- ")).take(200);
            let message = section
                .skip_while(|line| !line.contains("panicked at"))
                .skip(1)
                .take_while(|line| {
                    !line.is_empty() && !line.starts_with("note: ") && *line != "stack backtrace:"
                });
            report.describe(&identify(target, test).0, &message.collect::<Vec<_>>().join("\n"));
        }
    }
    report.is_cut_short |= named.is_some();
    seen.then_some(report)
}

/// A doc test is known by its item, since its line moves.
fn identify<'a>(target: &str, test: &'a str) -> (String, &'a str) {
    match test.split_once(" (line ") {
        Some((item, _)) => (item.to_owned(), DOC_TEST),
        None => {
            let path = test.trim_end_matches(" - should panic");
            (format!("{target}::{path}"), path.rsplit("::").next().unwrap_or(path))
        }
    }
}

pub(super) fn nextest(output: &str) -> Option<Report> {
    let (mut report, mut seen, mut named) = (Report::default(), false, None::<TestCounts>);
    for line in output.lines().map(str::trim) {
        if line.starts_with("Starting ") && line.contains(" across ") {
            (seen, named) = (true, Some(TestCounts::default()));
        }
        let Some((label, rest)) =
            line.split_once(" [").and_then(|(label, rest)| Some((label, rest.split_once("] ")?.1)))
        else {
            continue;
        };
        let status = match label.rsplit(' ').next().unwrap_or(label) {
            "Summary" => {
                named.take().into_iter().for_each(|named| report.reconcile(counts_in(rest), named));
                continue;
            }
            "PASS" | "LEAK" => Status::Passed,
            "SKIP" => Status::Skipped,
            word if ["FAIL", "TIMEOUT", "ABORT"].contains(&word) || word.starts_with("SIG") => {
                Status::Failed
            }
            _ => continue,
        };
        let Some(named) = &mut named else { continue };
        let test = rest
            .split_once(") ")
            .filter(|_| rest.starts_with('('))
            .map_or(rest, |(_, test)| test)
            .trim();
        let id = test.replace(' ', "::");
        // A test that is tried again counts once, by its last try.
        if let Some(earlier) = report.cases.remove(&id) {
            named.failed = named.failed.saturating_sub(usize::from(earlier.is_failure()));
        }
        report.add(&id, id.rsplit("::").next().unwrap_or(test), status);
        *named = tally(*named, status);
    }
    report.is_cut_short |= named.is_some();
    seen.then_some(report)
}
