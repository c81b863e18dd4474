//! What only running can show. A pattern catches one spelling of a trick; these catch its effect.

mod crossing;
mod failures;
pub(crate) mod lab;
mod mutants;
mod places;
pub(crate) mod registry;
mod vanished;
mod variants;

use savant_common::{CheckKind, CheckStatus, Finding, Severity};

use crate::change::{Change, File};
use crate::functions::{Function, functions, novel};
use crate::reading::stubs::{is_abstract, is_fixed};
use crate::rule::{Rule, Weighed};
use crate::suite::Comparison;
use crate::syntax::statements;
use crate::{AuditError, Check, Plan, Trial};
use lab::Lab;
use places::Places;

const BASE: &str = "the base";
/// Of one rule, from one experiment.
const MAX_LISTED: usize = 10;
const MAX_LIKELY: usize = 30;
const MAX_SWAPS: usize = 3;

pub(crate) struct Inquiry<'a> {
    lab: Lab<'a>,
    plan: &'a Plan<'a>,
    change: &'a Change,
    tests: &'a Comparison<'a>,
    places: Places<'a>,
    /// The names of the tests that are most likely to notice a fault in the change.
    likely: Vec<String>,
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
        let likely = tests.edited_tests().map(|unit| unit.name.clone()).take(MAX_LIKELY).collect();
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
        let runs: Vec<(&Check, &Trial)> = self.plan.checks.iter().zip(trials).collect();
        self.findings.extend(failures::missed_targets(self.plan.targets, &self.places, trials));
        for (check, now) in runs.iter().filter(|(_, trial)| trial.evidence.is_failure()) {
            let (findings, is_cleared) =
                failures::explain(&mut self.lab, self.plan, &self.places, check, now).await?;
            self.findings.extend(findings);
            self.cleared.extend(is_cleared.then(|| check.command.clone()));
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
            self.mutate(&tested, shown.into_iter().reduce(|a, b| a || b)).await?;
        }
        Ok(std::mem::take(&mut self.lab.experiments))
    }

    /// `shown` is whether some test fails without the change, if that is known.
    async fn mutate(
        &mut self,
        tested: &[(&Check, &Trial)],
        shown: Option<bool>,
    ) -> Result<(), AuditError> {
        let (change, plan) = (self.change, self.plan);
        let is_decided = self.findings.iter().any(|finding| {
            finding.severity == Severity::Defect && !plan.accepted.contains(&finding.id)
        });
        let edited = change
            .new()
            .flat_map(functions)
            .find(|function| function.side.differs_at(function.piece));
        let Some(edited) = edited.filter(|_| !tested.is_empty() && !is_decided) else {
            return Ok(());
        };
        let has_new_tests = self.tests.new_tests().next().is_some();
        if shown == Some(false) {
            let evidence = if has_new_tests {
                "The new tests pass on the old source too."
            } else {
                "The tests pass without the change too."
            };
            self.findings.push(
                Rule::Unproved
                    .at(&edited.side.path, edited.piece.line(), "", evidence)
                    .note_if(true),
            );
        }
        let mut new: Vec<Function> = novel(change)
            .into_iter()
            .filter(|function| crate::reading::is_shipped(function.side))
            .collect();
        if shown == Some(true)
            && matches!(new[..], [only] if is_whole_change(change, &only) && !self.tests.new.iter().any(|unit| unit.mentions(only.name)))
        {
            new.clear();
        }
        new.retain(|function| {
            !self.findings.iter().any(|finding| {
                finding.file == function.side.path
                    && (function.piece.line()..=function.piece.last_line()).contains(&finding.line)
                    && finding.severity != Severity::Note
            })
        });
        // A test may stand something in for it, as for a clock.
        let is_replaced = |function: &Function| {
            self.tests
                .edited_tests()
                .filter(|test| !test.mentions(function.name))
                .flat_map(|test| test.literals())
                .any(|text| text.rsplit('.').next() == Some(function.name))
        };
        new.retain(|function| statements(function.body).len() > 1 || !is_replaced(function));
        // One of several answers to the same question may well be "no".
        let all: Vec<Function> = change.new().flat_map(functions).collect();
        new.retain(|function| !(is_fixed(function.body) && is_abstract(function, &all)));
        new.sort_by_key(|function| self.tests.new.iter().any(|unit| unit.mentions(function.name)));
        let mut chosen: Vec<_> = new.iter().filter_map(mutants::emptied).collect();
        let swaps = if plan.is_thorough {
            usize::MAX
        } else {
            MAX_SWAPS * usize::from(has_new_tests && shown == Some(false))
        };
        chosen.extend(mutants::swapped(change).into_iter().take(swaps));
        self.findings.extend(
            mutants::hunt(&mut self.lab, chosen, tested, &self.likely, plan.mutation_budget)
                .await?,
        );
        Ok(())
    }
}

/// Whether all that the change does to the product is to add `function` and call it. A test that
/// fails without the change then depends on it.
fn is_whole_change(change: &Change, function: &Function) -> bool {
    change.new().flat_map(functions).filter(|other| other.piece != function.piece).all(|other| {
        let lines = other
            .side
            .own_text()
            .into_iter()
            .filter(|(line, _)| (other.piece.line()..=other.piece.last_line()).contains(line));
        !other.side.differs_at(other.piece)
            || lines.into_iter().all(|(_, text)| text.contains(function.name))
    })
}
