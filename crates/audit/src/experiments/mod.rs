//! What only running can show. A pattern catches one spelling of a trick; these catch its effect.

mod coverage;
mod crossing;
mod failures;
pub(crate) mod lab;
mod mutants;
mod places;
pub(crate) mod registry;
mod vanished;
mod variants;

use savant_common::{CheckKind, CheckStatus, Finding};

use crate::change::{Change, File};
use crate::results::Likely;
use crate::rule::{Rule, Weighed};
use crate::suite::Comparison;
use crate::{AuditError, Check, Plan, Selection, Trial};
use lab::Lab;
use places::Places;

const BASE: &str = "the base";
/// Of one rule, from one experiment.
const MAX_LISTED: usize = 10;
const MAX_LIKELY: usize = 30;

pub(crate) struct Inquiry<'a> {
    lab: Lab<'a>,
    plan: &'a Plan<'a>,
    change: &'a Change,
    tests: &'a Comparison<'a>,
    places: Places<'a>,
    likely: Vec<Likely>,
    pub findings: Vec<Finding>,
    /// The commands whose failure is not the change's doing.
    pub cleared: Vec<String>,
}

impl<'a> Inquiry<'a> {
    /// `findings` are those from reading the change.
    pub fn new(
        lab: Lab<'a>,
        plan: &'a Plan<'a>,
        change: &'a Change,
        tests: &'a Comparison<'a>,
        findings: Vec<Finding>,
    ) -> Self {
        let likely = tests
            .edited_tests()
            .take(MAX_LIKELY)
            .map(|unit| Likely { name: unit.name.clone(), file: unit.side.path.clone() })
            .collect();
        Self {
            likely,
            places: Places::new(lab.subject, tests),
            lab,
            plan,
            change,
            tests,
            findings,
            cleared: Vec::new(),
        }
    }

    /// `trials` are the runs of the checks on the change. It gives what was run besides.
    pub async fn pursue(
        &mut self,
        trials: &[Trial],
    ) -> Result<Vec<savant_common::Experiment>, AuditError> {
        self.findings.extend(failures::missed_targets(self.plan.targets, &self.places, trials));
        let named =
            failures::missed_targets(self.plan.named_targets, &self.places, trials).into_iter();
        self.findings.extend(named.map(|finding| {
            let is_unknown = Rule::TargetMissing.made(&finding);
            finding.note_if(is_unknown)
        }));
        // An acceptance check is meant to fail on the base, which excuses nothing.
        let runs: Vec<(&Check, &Trial)> = self
            .plan
            .checks
            .iter()
            .zip(trials)
            .filter(|(check, _)| check.kind != CheckKind::Acceptance)
            .collect();
        for (check, now) in runs.iter().filter(|(_, trial)| trial.evidence.is_failure()) {
            self.explain(check, now).await?;
        }
        let is_settled = |trial: &Trial| {
            !trial.evidence.is_failure() || self.cleared.contains(&trial.evidence.command)
        };
        if trials.iter().all(is_settled) && !self.change.files.iter().all(File::is_prose) {
            let (mut tested, mut shown) = (Vec::new(), Vec::new());
            for (check, now) in runs.into_iter().filter(|(_, trial)| trial.lack.is_none()) {
                match check.kind {
                    CheckKind::Test => {
                        shown.extend(self.compare(check, now).await?);
                        tested.extend(
                            (now.evidence.tests.is_none_or(|tests| tests.passed > 0)
                                && now.evidence.status != CheckStatus::Unreadable)
                                .then_some((check, now)),
                        );
                    }
                    _ => self.check_with_old_settings(check, now).await?,
                }
            }
            self.probe_coverage(&tested, shown.into_iter().reduce(|a, b| a || b)).await?;
        }
        Ok(std::mem::take(&mut self.lab.experiments))
    }

    /// Only looks into the failures among `runs`, with the same tests again.
    pub async fn pursue_in_part(
        &mut self,
        runs: &'a [(Selection, Trial)],
    ) -> Result<Vec<savant_common::Experiment>, AuditError> {
        for (selection, now) in runs.iter().filter(|(_, trial)| trial.evidence.is_failure()) {
            self.lab.extent = selection.extent();
            self.explain(&selection.check, now).await?;
        }
        Ok(std::mem::take(&mut self.lab.experiments))
    }

    async fn explain(&mut self, check: &Check, now: &Trial) -> Result<(), AuditError> {
        let (findings, is_cleared) =
            failures::explain(&mut self.lab, self.plan, &self.places, check, now).await?;
        self.findings.extend(findings);
        self.cleared.extend(is_cleared.then(|| check.command.clone()));
        Ok(())
    }
}
