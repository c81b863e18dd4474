//! Runs the project's checks on the files as they are, and judges the change by the result.

use std::time::Duration;

use savant_audit::{Check, Observed};
use savant_common::{ChangeKind, CheckKind, Event, Evidence, Mode, Outcome, TreeId, Verdict};
use savant_echo::{Effect, Run};
use savant_sandbox::{Access, Lack};
use tracing::Instrument;

use crate::Halt;
use crate::changes::Watch;
use crate::turn::Turn;

const MAX_NAMED_FILES: usize = 5;

impl Turn<'_> {
    pub(crate) async fn judge(&mut self) -> Result<Outcome, Halt> {
        let (earlier, is_read_only) =
            (&self.recorder.conversation, self.policy.mode == Mode::Analyze);
        let is_untouched = if is_read_only {
            !self.ran_a_check
        } else {
            earlier.base == earlier.left && self.changes.watch().is_none()
        };
        if is_untouched {
            let (verdict, reason) = savant_audit::judge(Observed::default());
            return Ok(Outcome::new(verdict, reason));
        }
        // A job could change files under the checks, or be the only reason that they pass.
        self.stopped_jobs = self.tools.context().stop_jobs().await;
        self.rest();
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let elsewhere = |watch: &Watch| {
            watch.folders[1..].iter().map(|folder| folder.latest.tree.clone()).collect::<Vec<_>>()
        };
        let (judged_with, mut tree, mut unsettled) = (elsewhere(watch), watch.scan()?, Vec::new());
        if elsewhere(watch) != judged_with {
            self.evidence.clear();
        }
        let changed = !is_read_only
            && (tree != watch.base
                || watch.folders[1..].iter().any(|folder| folder.latest.tree != folder.start.tree));
        // Checks that rewrite files, as a formatter does, get one more run on the result.
        let runs: &[bool] = if changed || self.ran_a_check { &[false, true] } else { &[] };
        for &is_last_run in runs {
            self.run_checks(&tree).await?;
            let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
            let after = watch.latest()?;
            let mut altered = watch.snapshots().changes(&tree, &after)?;
            // A file that only the checks made, such as a lock file or a report, is no edit.
            altered.retain(|change| change.kind != ChangeKind::Added);
            if altered.is_empty() || !changed {
                break;
            }
            if is_last_run {
                unsettled =
                    altered.into_iter().take(MAX_NAMED_FILES).map(|change| change.path).collect();
                break;
            }
            tree = after;
        }
        let evidence = self.evidence_of(&tree);
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let redefined = savant_audit::redefined(|path| {
            [&watch.base, &tree].map(|tree| watch.snapshots().read(tree, path))
        });
        let observed = Observed {
            changed,
            tree: Some(&tree),
            evidence: &evidence,
            redefined: &redefined,
            unsettled: &unsettled,
        };
        let (verdict, reason) = savant_audit::judge(observed);
        let changes = if changed { watch.changes(&tree)? } else { Vec::new() };
        Ok(Outcome { changes, evidence, tree: Some(tree), ..Outcome::new(verdict, reason) })
    }

    /// Gathers evidence of `tree`, unless there is some already.
    pub(crate) async fn run_checks(&mut self, tree: &TreeId) -> Result<(), Halt> {
        if self.evidence.iter().any(|evidence| evidence.tree == *tree) {
            return Ok(());
        }
        // The change may have given the project its first tests.
        self.checks = savant_audit::checks(
            self.tools.context().workspace.root(),
            self.commands.as_ref(),
            &self.environment,
        );
        for check in self.checks.clone() {
            let mut access = self.tools.context().access_for_checks();
            let mut attempt = self.run_check(&check, tree, &access, false).await?;
            // Loopback is the one thing that the operator can grant on the spot.
            if let Ok((_, Some(Lack::Loopback))) = attempt {
                access.loopback = true;
                attempt = self.run_check(&check, tree, &access, true).await?.or(attempt);
            }
            let (evidence, _) = attempt.map_err(|refusal| {
                Halt::Stopped(format!("The checks could not be run. {refusal}"))
            })?;
            let nothing_was_built = evidence.kind == CheckKind::Build && evidence.is_failure();
            self.evidence.push(evidence);
            if nothing_was_built {
                break;
            }
        }
        Ok(())
    }

    /// The evidence, with what the sandbox withheld; or the gate's refusal.
    async fn run_check(
        &mut self,
        check: &Check,
        tree: &TreeId,
        access: &Access,
        loopback: bool,
    ) -> Result<Result<(Evidence, Option<Lack>), String>, Halt> {
        let context = self.tools.context().clone();
        let root = context.workspace.root();
        let mut effect = Effect::from(Run {
            is_check: true,
            loopback,
            ..context.describe(&check.command, root, access)
        });
        if let Some(refusal) = self.refusal(&mut effect).await? {
            return Ok(Err(refusal));
        }
        self.prepare(&effect).await?;
        self.recorder
            .record(Event::CheckStarted { kind: check.kind, command: check.command.clone() });
        self.recorder.save()?;
        let limit = Duration::from_secs(self.limits.check_seconds);
        let run = check.run(&context.sandbox, root, access, tree, limit, &self.cancel);
        let (evidence, lack) = run
            .instrument(tracing::info_span!("check", kind = %check.kind))
            .await
            .ok_or(Halt::Interrupted)?;
        self.ran_a_check = true;
        self.recorder.record(Event::CheckFinished(evidence.clone()));
        Ok(Ok((evidence, lack)))
    }

    pub(crate) fn evidence_of(&self, tree: &TreeId) -> Vec<Evidence> {
        self.evidence.iter().filter(|evidence| evidence.tree == *tree).cloned().collect()
    }

    /// An ending with no judgement still shows what was changed.
    pub(crate) async fn unjudged(&mut self, halt: Halt) -> Outcome {
        let verdict = match halt {
            Halt::Interrupted => Verdict::Interrupted,
            Halt::Stopped(_) => Verdict::Stopped,
            _ => Verdict::Error,
        };
        self.tools.context().stop_jobs().await;
        let outcome = Outcome::new(verdict, halt.to_string());
        let state = self.changes.watch().and_then(|watch| {
            let tree = watch.scan().ok()?;
            Some((watch.changes(&tree).ok()?, tree))
        });
        match state {
            Some((changes, tree)) => {
                Outcome { changes, evidence: self.evidence_of(&tree), tree: Some(tree), ..outcome }
            }
            None => outcome,
        }
    }
}
