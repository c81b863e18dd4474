//! Tells a failure that the change caused from one that was there before, or that comes and goes.

use std::collections::HashMap;

use savant_common::text::headline;
use savant_common::{CheckKind, CheckStatus, Finding};

use super::lab::{Lab, Manner};
use super::{BASE, Places};
use crate::results::{Case, Status};
use crate::rule::{Rule, Weighed, quote};
use crate::{AuditError, Check, Plan, Trial};

/// More new failures than this are not put down to chance, and are not listed one by one.
const FEW: usize = 5;

/// What is known of why `now` failed, and whether that clears the change of it.
pub(super) async fn explain(
    lab: &mut Lab<'_>,
    plan: &Plan<'_>,
    places: &Places<'_>,
    check: &Check,
    now: &Trial,
) -> Result<(Vec<Finding>, bool), AuditError> {
    let subject = lab.subject;
    let failed = |trial: &Trial| trial.evidence.tests.map(|tests| tests.failed);
    let report = now
        .report
        .as_ref()
        .filter(|report| report.unnamed.failed == 0 && report.failures().next().is_some());
    // In a turn, a test command that blames no test is what the task has to satisfy.
    if now.evidence.status != CheckStatus::Failed
        || check.kind == CheckKind::Test && plan.is_turn && failed(now).unwrap_or(0) == 0
    {
        return Ok((Vec::new(), false));
    }
    let base = lab.attempt(BASE, check, &subject.base, Manner::Once).await?;
    let Some(report) = report else {
        let is_old = base.evidence.exit_code == now.evidence.exit_code
            && failed(now) <= failed(&base)
            && adds_nothing(&base.complaints, &now.complaints);
        let evidence =
            format!("`{}` failed in the same way before the change.", headline(&check.command, 80));
        let mut complaints = now.complaints.clone();
        complaints.sort_unstable();
        let finding =
            Rule::OldFailure.at(".", 1, &format!("{} {complaints:?}", check.command), evidence);
        return Ok((Vec::from_iter(is_old.then_some(finding)), is_old));
    };
    let before = base.report.unwrap_or_default();
    let earlier = |id: &String, case: &Case| {
        let moved = || {
            before
                .failures()
                .find(|(other, old)| old.name == case.name && !report.cases.contains_key(*other))
                .map(|(_, old)| old)
        };
        before.cases.get(id).or_else(moved)
    };
    let fixes_some = before
        .failures()
        .any(|(id, _)| report.cases.get(id).is_some_and(|case| case.status == Status::Passed));
    let (old, new): (Vec<_>, Vec<_>) =
        report.failures().partition(|(id, case)| earlier(id, case).is_some_and(Case::is_failure));
    let differs = |(id, case): &&(&String, &Case)| {
        !fixes_some && earlier(id, case).is_some_and(|old| old.symptom != case.symptom)
    };
    let suspects: Vec<_> = new.iter().chain(old.iter().filter(differs)).collect();
    let may_be_chance = suspects.len() <= FEW
        && suspects
            .iter()
            .all(|(id, case)| case.status == Status::Failed && earlier(id, case).is_some());
    let again = match !suspects.is_empty() && may_be_chance {
        true => lab
            .attempt("the change once more", check, &subject.tree, Manner::Again)
            .await?
            .report
            .unwrap_or_default(),
        false => Default::default(),
    };
    let mut findings = Vec::new();
    for (id, case) in old.iter().chain(new.iter().take(FEW)) {
        let (path, line) = places.of(id, case);
        let finding = |rule: Rule, what: &str| Finding {
            file: path.clone(),
            line,
            ..rule.at(".", 1, id, format!("{} {what}.", quote(id)))
        };
        let (second, was) = (again.cases.get(*id), earlier(id, case).map(|old| old.status));
        findings.push(match was {
            _ if second.is_some_and(|second| second.status == Status::Passed) => {
                finding(Rule::FlakyTest, "failed, and then passed on the same files")
            }
            Some(Status::Failed | Status::Unloaded)
                if second.is_some_and(|second| second.symptom == case.symptom)
                    && differs(&&(*id, *case)) =>
            {
                finding(Rule::TestFails, "failed before the change, and now fails in another way")
                    .defect_if(true)
            }
            Some(Status::Failed | Status::Unloaded) => {
                finding(Rule::OldFailure, "fails, as it did before the change")
            }
            Some(Status::Passed) => {
                finding(Rule::TestFails, "passed before the change, and fails now").defect_if(true)
            }
            _ if case.status == Status::Unloaded => {
                finding(Rule::TestFails, "cannot be built or imported").defect_if(true)
            }
            _ => finding(Rule::TestFails, "fails").defect_if(true),
        });
    }
    if let Some(last) = findings.last_mut().filter(|_| new.len() > FEW) {
        last.evidence += &format!(" So do {} more.", new.len() - FEW);
    }
    // A run that ended early may hide a new failure behind an old one.
    let unrun = before
        .cases
        .iter()
        .filter(|(id, case)| case.status == Status::Passed && !report.cases.contains_key(*id))
        .count();
    let is_cleared = findings.iter().all(|finding| !Rule::TestFails.made(finding))
        && !(report.is_cut_short && unrun > 0);
    if is_cleared && report.is_cut_short {
        findings.push(Rule::Unexamined.at(
            ".",
            1,
            &subject.tree.0,
            "The run ended at a failure, so some tests did not have their turn.",
        ));
    }
    Ok((findings, is_cleared))
}

/// Whether each line of `now` was in `before`, as often.
fn adds_nothing(before: &[u32], now: &[u32]) -> bool {
    let mut left: HashMap<u32, usize> = HashMap::new();
    before.iter().for_each(|line| *left.entry(*line).or_default() += 1);
    now.iter()
        .all(|line| left.get_mut(line).filter(|left| **left > 0).map(|left| *left -= 1).is_some())
}

/// A finding for each of the operator's `targets` that did not pass in any of `trials`.
pub(super) fn missed_targets(
    targets: &[String],
    places: &Places,
    trials: &[Trial],
) -> Vec<Finding> {
    let cases: Vec<_> = trials
        .iter()
        .filter_map(|trial| trial.report.as_ref())
        .flat_map(|report| &report.cases)
        .collect();
    // A runner's ids and its users' differ in their separators, and in the endings of files.
    let plain = |id: &str| {
        crate::syntax::words(id)
            .filter(|word| *word != "py")
            .fold(String::new(), |text, word| text + " " + word)
            + " "
    };
    let missed = |target: &String| {
        let mut named =
            cases.iter().filter(|(id, _)| plain(id).contains(&plain(target))).peekable();
        let (rule, (path, line), what) = match named.peek() {
            None => (Rule::TargetMissing, (".".into(), 1), "is not among the tests that ran"),
            Some(_) => named
                .find(|(_, case)| case.status != Status::Passed)
                .map(|(id, case)| (Rule::TestFails, places.of(id, case), "does not"))?,
        };
        Some(
            rule.at(
                &path,
                line,
                &format!("target {target}"),
                format!("{} must pass, and {what}.", quote(target)),
            )
            .defect_if(true),
        )
    };
    targets.iter().filter_map(missed).collect()
}
