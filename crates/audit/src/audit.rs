//! One audit from start to verdict: read the change, run the checks, experiment, judge.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use savant_common::text::{count, headline, some_of};
use savant_common::{CheckKind, Event, Evidence, Finding, Outcome, Severity, Verdict};

use crate::change::Change;
use crate::experiments::lab::{Lab, Manner};
use crate::experiments::{Inquiry, registry};
use crate::rule::Rule;
use crate::suite::Comparison;
use crate::{Bench, Check, Observed, Selection, Subject, Trial, judge, pace, reading};

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("Interrupted.")]
    Interrupted,
    #[error("cannot prepare a run of the checks: {0}")]
    Scratch(std::io::Error),
    #[error(transparent)]
    Snapshot(#[from] savant_workspace::SnapshotError),
    #[error(transparent)]
    Index(#[from] savant_knowledge_graph::IndexError),
}

/// What the operator asks of an audit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plan<'a> {
    pub checks: &'a [Check],
    /// Tests that must pass, even if they failed before.
    pub targets: &'a [String],
    /// The same, from a model, which may have got a name wrong and cannot take it back.
    pub named_targets: &'a [String],
    /// The ids of findings that do not count.
    pub accepted: &'a [String],
    pub mutation_budget: Duration,
    /// Run each experiment, with or without cause.
    pub is_thorough: bool,
    /// Do without the evidence of earlier audits.
    pub is_fresh: bool,
    /// New dependencies may be looked up.
    pub is_online: bool,
    /// They are looked up even so, without the project's own settings for its registries.
    pub needs_registry: bool,
    /// The change is a model's answer to a task.
    pub is_turn: bool,
    /// The change is one part of a goal, and a later part may call what it adds.
    pub is_part: bool,
    /// Files that the caller has seen the checks change each time that they run.
    pub unsettled: &'a [String],
}

/// Judges the change by reading alone. `bench` is for looking up new dependencies.
pub async fn read(
    subject: &Subject<'_>,
    plan: &Plan<'_>,
    bench: Bench<'_>,
) -> Result<Outcome, AuditError> {
    let change = Change::between(subject.snapshots, &subject.base, &subject.tree)?;
    let mut findings = reading::read(subject, &change, &Comparison::new(&change))?;
    findings.extend(registry::look_up(&change, plan, bench).await?);
    let observed =
        Observed { changed: !change.files.is_empty(), is_partial: true, ..Observed::default() };
    Ok(conclude(subject, plan, findings, observed, " No check was run."))
}

/// Reads the change, and weighs `runs` of the tests that it affects. It verifies nothing.
pub async fn audit_in_part(
    subject: &Subject<'_>,
    plan: &Plan<'_>,
    bench: Bench<'_>,
    runs: &[(Selection, Trial)],
    tell: &mut (dyn FnMut(Event) + Send),
) -> Result<Outcome, AuditError> {
    let change = Change::between(subject.snapshots, &subject.base, &subject.tree)?;
    let tests = Comparison::new(&change);
    let findings = read_before_running(subject, plan, bench, &change, &tests).await?;
    let lab = Lab::new(subject, bench, plan.is_fresh, tell);
    let mut inquiry = Inquiry::new(lab, plan, &change, &tests, findings);
    let experiments = inquiry.pursue_in_part(runs).await?;
    let evidence = runs.iter().map(|(_, trial)| trial.evidence.clone()).collect();
    Ok(Outcome { experiments, ..weigh(subject, plan, inquiry, evidence, true) })
}

/// The whole audit. `trials` are the runs of the plan's checks on the new tree, if the caller has
/// made them. Otherwise they are made in a scratch copy, as all experiments are.
pub async fn audit(
    subject: &Subject<'_>,
    plan: &Plan<'_>,
    bench: Bench<'_>,
    trials: Option<Vec<Trial>>,
    tell: &mut (dyn FnMut(Event) + Send),
) -> Result<Outcome, AuditError> {
    let change = Change::between(subject.snapshots, &subject.base, &subject.tree)?;
    let tests = Comparison::new(&change);
    let mut findings = read_before_running(subject, plan, bench, &change, &tests).await?;
    let mut lab = Lab::new(subject, bench, plan.is_fresh, tell);
    let trials = match trials {
        Some(trials) => {
            trials
                .iter()
                .filter(|_| plan.unsettled.is_empty())
                .for_each(|trial| lab.remember(trial, Manner::Once));
            trials
        }
        None => run_checks(&mut lab, plan.checks, &mut findings).await?,
    };
    if !plan.is_part {
        pace::note(subject.home, bench.root, &trials);
    }
    let mut inquiry = Inquiry::new(lab, plan, &change, &tests, findings);
    let experiments = inquiry.pursue(&trials).await?;
    let evidence = trials.into_iter().map(|trial| trial.evidence).collect();
    Ok(Outcome { experiments, ..weigh(subject, plan, inquiry, evidence, false) })
}

async fn read_before_running(
    subject: &Subject<'_>,
    plan: &Plan<'_>,
    bench: Bench<'_>,
    change: &Change,
    tests: &Comparison<'_>,
) -> Result<Vec<Finding>, AuditError> {
    let mut findings = reading::read(subject, change, tests)?;
    findings.extend(registry::look_up(change, plan, bench).await?);
    findings.retain(|finding| !(plan.is_part && Rule::Unwired.made(finding)));
    findings.extend(edits("The checks change", plan.unsettled));
    Ok(findings)
}

fn weigh(
    subject: &Subject,
    plan: &Plan,
    inquiry: Inquiry,
    evidence: Vec<Evidence>,
    is_partial: bool,
) -> Outcome {
    let observed = Observed {
        changed: true,
        is_partial,
        tree: Some(&subject.tree),
        evidence: &evidence,
        cleared: &inquiry.cleared,
        ..Observed::default()
    };
    let outcome = conclude(subject, plan, inquiry.findings, observed, "");
    Outcome { evidence, ..outcome }
}

async fn run_checks(
    lab: &mut Lab<'_>,
    checks: &[Check],
    findings: &mut Vec<Finding>,
) -> Result<Vec<Trial>, AuditError> {
    let mut trials = Vec::new();
    for check in checks {
        let start = Event::CheckStarted { kind: check.kind, command: check.command.clone() };
        let trial = lab.run(check, &lab.subject.tree, Manner::UntilPassed, start).await?;
        (lab.tell)(Event::CheckFinished(trial.evidence.clone()));
        findings.extend(
            edits(&format!("`{}` changes", headline(&check.command, 80)), &lab.altered)
                .filter(|_| !trial.evidence.reused),
        );
        let nothing_was_built = check.kind == CheckKind::Build && trial.evidence.is_failure();
        trials.push(trial);
        if nothing_was_built {
            break;
        }
    }
    Ok(trials)
}

fn edits(who: &str, files: &[String]) -> Option<Finding> {
    let evidence = format!("{who} {}, so no run is of the final files.", some_of(files, 5));
    Some(Rule::CheckEditsFiles.at(files.first()?, 1, &files.concat(), evidence))
}

/// `if_clean` is added to that verdict's reason.
fn conclude(
    subject: &Subject,
    plan: &Plan,
    mut all: Vec<Finding>,
    observed: Observed,
    if_clean: &str,
) -> Outcome {
    let mut seen = HashSet::new();
    all.sort_by_key(|finding| (Reverse(finding.severity), finding.file.clone(), finding.line));
    all.retain(|finding| {
        seen.insert((
            finding.rule.clone(),
            finding.file.clone(),
            finding.line,
            finding.evidence.clone(),
        ))
    });
    all.iter_mut()
        .filter(|finding| is_acceptable(finding))
        .for_each(|finding| finding.accepted = plan.accepted.contains(&finding.id));
    let (findings, notes): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|finding| finding.severity != Severity::Note && !finding.accepted);
    let (verdict, mut reason) = judge(Observed { findings: &findings, ..observed });
    reason.extend((verdict == Verdict::Clean).then_some(if_clean));
    let accepted = notes.iter().filter(|note| note.accepted).count();
    reason
        .extend((accepted > 0).then(|| {
            format!(" That leaves out {} that you accepted.", count(accepted, "finding"))
        }));
    Outcome {
        base: Some(subject.base.clone()),
        tree: Some(subject.tree.clone()),
        findings,
        notes,
        ..Outcome::new(verdict, reason)
    }
}

/// Adds findings from outside the audit, such as a reviewer's. They can only lower the verdict.
pub fn lower(
    outcome: &mut Outcome,
    findings: impl IntoIterator<Item = Finding>,
    accepted: &[String],
) {
    let before = outcome.findings.len();
    for mut finding in findings {
        finding.accepted = accepted.contains(&finding.id);
        let counts = !finding.accepted && finding.severity != Severity::Note;
        let list = if counts { &mut outcome.findings } else { &mut outcome.notes };
        list.extend(list.iter().all(|old| old.id != finding.id).then_some(finding));
    }
    let is_open =
        matches!(outcome.verdict, Verdict::Verified | Verdict::Clean | Verdict::NeedsReview);
    if outcome.findings.len() > before && is_open {
        outcome.findings.sort_by_key(|finding| Reverse(finding.severity));
        (outcome.verdict, outcome.reason) =
            judge(Observed { changed: true, findings: &outcome.findings, ..Observed::default() });
    }
}

/// Whether a finding is of something that failed before the change too.
pub fn is_old_failure(finding: &Finding) -> bool {
    Rule::OldFailure.made(finding)
}

/// Accepting that a test newly fails would not make its check pass.
pub fn is_acceptable(finding: &Finding) -> bool {
    !Rule::TestFails.made(finding) && !Rule::TargetMissing.made(finding)
}
