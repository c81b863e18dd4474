//! Spares a person who is waiting the project's slow checks, by running only the affected tests.
//!
//! Those runs are kept apart from the turn's trials, so none can stand in for a whole check.

use std::time::Duration;

use savant_audit::{Affected, Selection, Trial, time_of_checks};
use savant_common::TreeId;

use crate::Halt;
use crate::turn::Turn;

/// The affected tests of one tree.
pub(crate) struct Sample {
    tree: TreeId,
    pub runs: Vec<(Selection, Trial)>,
    /// What was and was not run, in a sentence or two.
    pub account: String,
}

impl Turn<'_> {
    /// It is settled once for a turn, so that a repair faces the checks that asked for it.
    pub(crate) fn has_slow_checks(&self) -> bool {
        let limit = Duration::from_secs(self.team.limits.slow_check_seconds);
        self.team.is_interactive
            && time_of_checks(&self.team.home, self.site.workspace.root())
                .is_some_and(|time| time > limit)
    }

    /// A FID and a target each ask for proof.
    pub(crate) fn may_audit_in_part(&self) -> bool {
        self.is_hurried
            && self.fid.is_none()
            && self.standards.targets.is_empty()
            && self.standards.named_targets.is_empty()
    }

    /// Takes a sample of `tree`, unless there is one already. It says whether that will do.
    pub(crate) async fn run_affected_tests(&mut self, tree: &TreeId) -> Result<bool, Halt> {
        if self.sample.as_ref().is_some_and(|sample| sample.tree == *tree) {
            return Ok(true);
        }
        self.checks = self.standards.checks(&self.site);
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let subject = watch.subject(&self.team.home, tree.clone(), self.standards.quality)?;
        let affected = Affected::by(&subject, &self.checks, &self.site.environment)?;
        let mut runs = Vec::new();
        for selection in &affected.selections {
            runs.push((
                selection.clone(),
                self.try_check(&selection.check, tree, Some(selection)).await?,
            ));
        }
        // Only the whole checks can tell whether the change is at fault, or the choice of tests.
        self.is_hurried = !runs.iter().any(|(_, trial)| trial.fails_with_no_test_to_blame());
        let sample = Sample { tree: tree.clone(), account: affected.account(&runs), runs };
        self.sample = self.is_hurried.then_some(sample);
        Ok(self.is_hurried)
    }
}
