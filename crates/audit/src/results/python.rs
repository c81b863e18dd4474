//! unittest, and pytest where its report file is not to be had.

use savant_common::TestCounts;

use super::{PART, Report, Status, counts_in};

pub(super) fn pytest_summary(output: &str) -> Option<Report> {
    let is_summary = |line: &&str| {
        let (counts, time) = line.rsplit_once(" in ").unwrap_or_default();
        let is_time = time
            .split(' ')
            .next()
            .and_then(|time| time.strip_suffix('s'))
            .is_some_and(|time| time.parse::<f32>().is_ok());
        is_time
            && (counts == "no tests ran"
                || counts.starts_with(|c: char| c.is_ascii_digit())
                    && (counts_in(counts) != TestCounts::default()
                        || counts.contains("deselected")))
    };
    let summaries = output.lines().map(|line| line.trim_matches(['=', ' '])).filter(is_summary);
    summaries
        .map(|line| Report { unnamed: counts_in(line), ..Report::default() })
        .reduce(Report::merge)
}

pub(super) fn unittest(output: &str) -> Option<Report> {
    let (mut all, mut run) = (None::<Report>, Report::default());
    let (mut current, mut ran) = (None::<String>, None::<usize>);
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        let heading = ["FAIL: ", "ERROR: "].iter().find_map(|label| line.strip_prefix(label));
        if let Some((id, name)) = identify(heading.unwrap_or(line)) {
            let status = match heading {
                _ if id.contains("_FailedTest") => Status::Unloaded,
                Some(_) => Status::Failed,
                None => Status::Passed,
            };
            run.cases.remove(&id);
            run.add(&id, name, status);
            let trace =
                lines.clone().take(200).skip_while(|line| !line.starts_with("Traceback")).skip(1);
            run.describe(
                &id,
                trace
                    .take_while(|_| heading.is_some())
                    .find(|line| !line.starts_with(' '))
                    .unwrap_or_default(),
            );
            if let Some(parameters) = heading.and_then(|heading| heading.split_once(") ")) {
                run.add(&format!("{id}{PART}{}", parameters.1), name, status);
                run.describe(&id, "");
            }
            current = heading.is_none().then_some(id);
        }
        let result = line.rsplit_once(" ... ").map_or(line, |(_, result)| result);
        if (result.starts_with("skipped '")
            || result.starts_with("skipped \"")
            || result == "expected failure")
            && let Some(case) = current.take().and_then(|id| run.cases.get_mut(&id))
        {
            case.status = Status::Skipped;
        }
        if let Some(rest) =
            line.strip_prefix("Ran ").filter(|rest| rest.contains(" test") && rest.contains(" in "))
        {
            ran = rest.split(' ').next().and_then(|number| number.parse().ok());
        } else if let Some(total) = ran
            .take_if(|_| ["OK", "FAILED", "NO TESTS RAN"].iter().any(|word| line.starts_with(word)))
        {
            let number = |label: &str| {
                line.split(['(', ',', ')'])
                    .find_map(|part| part.trim().strip_prefix(label)?.parse::<u32>().ok())
                    .unwrap_or(0) as usize
            };
            let named = run.counts();
            let skipped = number("skipped=") + number("expected failures=");
            // Each failing subtest is counted, so the named failures are the better count.
            let failed = named.failed.max(usize::from(line.starts_with("FAILED")));
            run.reconcile(
                TestCounts { passed: total.saturating_sub(failed + skipped), failed, skipped },
                named,
            );
            all = Some(all.unwrap_or_default().merge(std::mem::take(&mut run)));
        }
    }
    let unfinished = (!run.cases.is_empty() && output.contains(") ... "))
        .then_some(Report { is_cut_short: true, ..run });
    all.into_iter().chain(unfinished).reduce(Report::merge)
}

/// From a line that starts with `test_x (module.Class.test_x)`.
fn identify(line: &str) -> Option<(String, &str)> {
    let (name, rest) = line.split_once(" (")?;
    let (group, after) = rest.split_once(')')?;
    let is_dotted = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "._".contains(c))
    };
    let is_test = is_dotted(name)
        && is_dotted(group)
        && (group.contains('.') || name.ends_with("Module"))
        && (after.is_empty() || after.starts_with(' '));
    let group = group.strip_suffix(name).and_then(|group| group.strip_suffix('.')).unwrap_or(group);
    is_test.then(|| (format!("{group}.{name}"), name))
}
