//! Runs the project's checks on the files as they are, and judges the change by the result.

use std::time::Duration;

use savant_audit::Observed;
use savant_common::{ChangeKind, CheckKind, Event, Evidence, Outcome, TreeId, Verdict};
use savant_echo::Effect;
use savant_sandbox::Backend;

use crate::Halt;
use crate::turn::Turn;

const MAX_NAMED_FILES: usize = 5;

impl Turn<'_> {
    pub(crate) async fn judge(&mut self) -> Result<Outcome, Halt> {
        let earlier = &self.recorder.conversation;
        if earlier.base == earlier.left && self.changes.watch().is_none() {
            let nothing = TreeId(String::new());
            let observed = Observed {
                base: &nothing,
                tree: &nothing,
                evidence: &[],
                redefined: &[],
                unsettled: &[],
            };
            let (verdict, reason) = savant_audit::judge(observed);
            return Ok(Outcome::new(verdict, reason));
        }
        // A job could change files under the checks, or be the only reason that they pass.
        self.stopped_jobs = self.tools.context().stop_jobs().await;
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let (base, mut tree, mut unsettled) = (watch.base.clone(), watch.tree()?, Vec::new());
        let changed = tree != base;
        if changed || self.ran_a_check {
            // Checks that rewrite files, as a formatter does, get one more run on the result.
            for is_last_run in [false, true] {
                self.run_checks(&tree).await?;
                let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
                let after = watch.tree()?;
                let mut altered = watch.snapshots.changes(&tree, &after)?;
                // A file that only the checks made, such as a lock file or a report, is no edit.
                altered.retain(|change| change.kind != ChangeKind::Added);
                if altered.is_empty() || !changed {
                    break;
                }
                if is_last_run {
                    unsettled = altered
                        .into_iter()
                        .take(MAX_NAMED_FILES)
                        .map(|change| change.path)
                        .collect();
                    break;
                }
                tree = after;
            }
        }
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let redefined = savant_audit::redefined(|path| {
            [&base, &tree].map(|tree| watch.snapshots.read(tree, path))
        });
        let observed = Observed {
            base: &base,
            tree: &tree,
            evidence: &self.evidence,
            redefined: &redefined,
            unsettled: &unsettled,
        };
        let (verdict, reason) = savant_audit::judge(observed);
        let (changes, evidence) = (watch.changes(&tree)?, self.evidence_of(&tree));
        Ok(Outcome { changes, evidence, tree: Some(tree), ..Outcome::new(verdict, reason) })
    }

    /// Gathers evidence of `tree`, unless there is some already.
    pub(crate) async fn run_checks(&mut self, tree: &TreeId) -> Result<(), Halt> {
        if self.evidence.iter().any(|evidence| evidence.tree == *tree) {
            return Ok(());
        }
        let context = self.tools.context().clone();
        let root = context.workspace.root();
        // The change may have given the project its first tests.
        self.checks = savant_audit::checks(root, self.project.commands.as_ref(), &self.environment);
        for check in self.checks.clone() {
            let sandboxed = context.sandbox.backend() != Backend::None;
            if let Some(refusal) =
                self.refusal(&Effect::Run { line: check.command.clone(), sandboxed }).await?
            {
                return Err(Halt::Stopped(format!("The checks could not be run. {refusal}")));
            }
            self.recorder
                .record(Event::CheckStarted { kind: check.kind, command: check.command.clone() });
            self.recorder.save()?;
            let limit = Duration::from_secs(self.limits.check_seconds);
            let evidence = check
                .run(&context.sandbox, root, tree, limit, &self.cancel)
                .await
                .ok_or(Halt::Interrupted)?;
            let nothing_was_built = evidence.kind == CheckKind::Build && evidence.is_failure();
            self.ran_a_check = true;
            self.recorder.record(Event::CheckFinished(evidence.clone()));
            self.evidence.push(evidence);
            if nothing_was_built {
                break;
            }
        }
        Ok(())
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
            let tree = watch.tree().ok()?;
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
