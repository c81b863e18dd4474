//! Runs the project's checks on the files as they are, and has the change audited.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use savant_audit::{Bench, Check, Observed, Plan, Selection, Subject, Trial};
use savant_common::settings::{Commands, Limits, Quality, Review};
use savant_common::{
    ChangeKind, CheckKind, Event, Evidence, Finding, Mode, Outcome, TreeId, Verdict,
};
use savant_echo::{Effect, Run};
use savant_sandbox::{Access, Lack, Monitor};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::changes::Watch;
use crate::turn::Turn;
use crate::{Halt, Site};

const SPARED: &str = "No file changed. The checks are slow, so Savant did not run them.";

/// What the operator and the project ask of the audit.
#[derive(Debug, Clone, Default)]
pub struct Standards {
    pub commands: Option<Commands>,
    pub test_reports: Vec<PathBuf>,
    pub quality: Quality,
    /// Tests that must pass.
    pub targets: Vec<String>,
    /// Those that the model has named.
    pub named_targets: Vec<String>,
    /// The ids of findings that do not count.
    pub accepted: Vec<String>,
    pub review: Review,
    /// Those of the FID at hand.
    pub acceptance: Vec<String>,
    /// The change is one part of a goal.
    pub is_part: bool,
    pub is_scaffold: bool,
    /// A scaffold's own, in place of any that is detected.
    pub test_command: Option<String>,
}

impl Standards {
    pub fn checks(&self, Site { workspace, environment, .. }: &Site) -> Vec<Check> {
        let mut checks =
            savant_audit::checks(workspace.root(), self.commands.as_ref(), environment);
        let is_named = self.commands.as_ref().is_some_and(|commands| commands.test.is_some());
        if let Some(command) = self.test_command.as_ref().filter(|_| !is_named) {
            checks.retain(|check| check.kind != CheckKind::Test);
            checks.push(Check { kind: CheckKind::Test, command: command.clone() });
        }
        Check::with_acceptance(checks, &self.acceptance)
    }
}

impl Turn<'_> {
    pub(crate) async fn judge(&mut self) -> Result<Outcome, Halt> {
        let outcome = self.weigh().await?;
        self.capture_audit(&outcome);
        Ok(outcome)
    }

    async fn weigh(&mut self) -> Result<Outcome, Halt> {
        self.ran_a_check |=
            !self.standards.targets.is_empty() || !self.standards.named_targets.is_empty();
        let (earlier, is_read_only) =
            (&self.recorder.conversation, self.policy.mode == Mode::Analyze);
        let is_untouched = if is_read_only {
            !self.ran_a_check
        } else {
            earlier.is_proved() && self.changes.watch().is_none() && !self.ran_a_check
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
            (self.trials, self.sample, self.audited) = Default::default();
        }
        let changed_elsewhere =
            watch.folders[1..].iter().any(|folder| folder.latest.tree != folder.start.tree);
        let changed = !is_read_only && (tree != watch.base || changed_elsewhere);
        // The graph knows nothing of the other folders.
        let mut is_partial = self.may_audit_in_part() && !changed_elsewhere;
        if self.sample.take_if(|_| !is_partial || !changed).is_some() {
            self.audited = None;
        }
        // Checks that rewrite files, as a formatter does, get one more run on the result.
        let runs: &[bool] =
            if changed || self.ran_a_check && !is_partial { &[false, true] } else { &[] };
        for &is_last_run in runs {
            is_partial = is_partial && self.run_affected_tests(&tree).await?;
            if !is_partial {
                self.run_checks(&tree).await?;
            }
            let watch = self.watch().await?;
            let after = watch.latest()?;
            let mut altered = watch.snapshots().changes(&tree, &after)?;
            // A file that only the checks made, such as a lock file or a report, is no edit.
            altered.retain(|change| change.kind != ChangeKind::Added);
            if altered.is_empty() || !changed {
                break;
            }
            if is_last_run {
                unsettled = altered.into_iter().map(|change| change.path).collect();
                break;
            }
            tree = after;
        }
        let watch = self.watch().await?;
        let changes = if changed { watch.changes(&tree)? } else { Vec::new() };
        if changed && tree != watch.base {
            return Ok(Outcome { changes, ..self.audit(tree, &unsettled).await? });
        }
        let evidence = self.evidence_of(&tree);
        let (verdict, reason) = savant_audit::judge(Observed {
            changed,
            tree: Some(&tree),
            evidence: &evidence,
            ..Observed::default()
        });
        let reason = if is_partial && self.ran_a_check && evidence.is_empty() {
            SPARED.into()
        } else {
            reason
        };
        Ok(Outcome { changes, evidence, tree: Some(tree), ..Outcome::new(verdict, reason) })
    }

    /// Call it once the checks have run on `tree`, or a sample of them.
    async fn audit(&mut self, tree: TreeId, unsettled: &[String]) -> Result<Outcome, Halt> {
        if let Some(outcome) =
            self.audited.clone().filter(|outcome| outcome.tree.as_ref() == Some(&tree))
        {
            return Ok(outcome);
        }
        let (trials, redactor) = (self.trials_of(&tree).cloned().collect(), self.live_redactor());
        let (context, home) = (self.tools.context().clone(), self.changes.home.clone());
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let Standards { test_reports, quality, targets, accepted, .. } = &self.standards;
        let subject = watch.subject(&home, tree, *quality)?;
        let access = context.access_for_checks();
        let plan = Plan {
            checks: &self.checks,
            targets,
            named_targets: &self.standards.named_targets,
            accepted,
            mutation_budget: Duration::from_secs(self.team.limits.mutation_seconds),
            is_thorough: false,
            // What is in the other folders is no part of any tree's hash.
            is_fresh: watch.folders.len() > 1,
            is_online: access.network,
            is_turn: true,
            is_part: self.standards.is_part,
            needs_registry: self.standards.is_scaffold,
            unsettled,
        };
        let bench = bench(
            &self.site, &access, test_reports, self.team.limits, &self.cancel, &context.monitor,
        );
        let show = |event| self.recorder.show(event);
        let mut tell = show;
        let audit = match &self.sample {
            Some(sample) => {
                savant_audit::audit_in_part(&subject, &plan, bench, &sample.runs, &mut tell).boxed()
            }
            None => savant_audit::audit(&subject, &plan, bench, Some(trials), &mut tell).boxed(),
        };
        let mut outcome = context.monitor.relay(audit, redactor.as_ref(), show).await?;
        outcome.reason.extend(self.sample.iter().map(|sample| sample.account.as_str()));
        Ok(self.audited.insert(outcome).clone())
    }

    /// Gathers evidence of `tree`, unless there is some already.
    pub(crate) async fn run_checks(&mut self, tree: &TreeId) -> Result<(), Halt> {
        // The change may have given the project its first tests.
        self.checks = self.standards.checks(&self.site);
        for check in self.checks.clone() {
            match self.trial_of(&check, tree) {
                Some(trial) if check.kind == CheckKind::Build && trial.evidence.is_failure() => {
                    break;
                }
                Some(_) => continue,
                None => {}
            }
            let trial = self.try_check(&check, tree, None).await?;
            let nothing_was_built = check.kind == CheckKind::Build && trial.evidence.is_failure();
            self.trials.push(trial);
            if nothing_was_built {
                break;
            }
        }
        Ok(())
    }

    /// Runs a check that the turn cannot do without.
    pub(crate) async fn try_check(
        &mut self,
        check: &Check,
        tree: &TreeId,
        only: Option<&Selection>,
    ) -> Result<Trial, Halt> {
        let mut access = self.tools.context().access_for_checks();
        let mut attempt = self.run_check(check, tree, &access, false, only).await?;
        // Loopback is the one thing that the operator can grant on the spot.
        if let Ok(Trial { lack: Some(Lack::Loopback), .. }) = attempt {
            access.loopback = true;
            attempt = self.run_check(check, tree, &access, true, only).await?.or(attempt);
        }
        attempt.map_err(|refusal| Halt::Stopped(format!("The checks could not be run. {refusal}")))
    }

    /// The run, or the gate's refusal.
    pub(crate) async fn run_check(
        &mut self,
        check: &Check,
        tree: &TreeId,
        access: &Access,
        loopback: bool,
        only: Option<&Selection>,
    ) -> Result<Result<Trial, String>, Halt> {
        let context = self.tools.context().clone();
        let root = context.workspace.root();
        let mut run =
            Run { is_check: true, loopback, ..context.describe(&check.command, root, access) };
        // A model wrote it, and it is no way to change files.
        let Standards { acceptance, test_command, .. } = &self.standards;
        let is_acceptance = acceptance.iter().chain(test_command).any(|own| *own == check.command);
        let layer = (check.kind == CheckKind::Acceptance)
            .then(|| self.site.sandbox.discarding_writes())
            .flatten();
        if is_acceptance && layer.is_none() {
            run.losses = self.watch().await?.losses(&run);
        }
        let mut effect = Effect::from(run);
        if let Some(refusal) = self.refusal(&mut effect).await? {
            return Ok(Err(refusal));
        }
        self.prepare(&effect).await?;
        self.recorder
            .record(Event::CheckStarted { kind: check.kind, command: check.command.clone() });
        self.recorder.save()?;
        let (redactor, monitor) = (self.live_redactor(), &context.monitor);
        let bench = bench(
            &self.site, access, &self.standards.test_reports, self.team.limits, &self.cancel,
            monitor,
        );
        let bench = Bench { sandbox: layer.as_ref().unwrap_or(bench.sandbox), ..bench };
        let run = bench
            .run(check, tree, only)
            .instrument(tracing::info_span!("check", kind = %check.kind));
        let run = monitor.relay(run, redactor.as_ref(), |event| self.recorder.show(event));
        let trial = run.await.ok_or(Halt::Interrupted)?;
        self.ran_a_check = true;
        self.recorder.record(Event::CheckFinished(trial.evidence.clone()));
        Ok(Ok(trial))
    }

    fn trial_of(&self, check: &Check, tree: &TreeId) -> Option<&Trial> {
        self.trials.iter().find(|Trial { evidence, .. }| {
            (&evidence.tree, evidence.kind, &evidence.command) == (tree, check.kind, &check.command)
        })
    }

    /// In the order of the checks.
    pub(crate) fn trials_of(&self, tree: &TreeId) -> impl Iterator<Item = &Trial> {
        self.checks.iter().map_while(|check| self.trial_of(check, tree))
    }

    pub(crate) fn evidence_of(&self, tree: &TreeId) -> Vec<Evidence> {
        self.trials_of(tree).map(|trial| trial.evidence.clone()).collect()
    }

    /// The findings from reading the change since `base`, with nothing run.
    pub(crate) async fn read_change(&mut self, base: &TreeId) -> Result<Vec<Finding>, Halt> {
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        let (trees, project) = ([base.clone(), watch.latest()?], &watch.folders[0]);
        let subject = Subject::new(
            &project.snapshots,
            &self.team.home,
            trees,
            &project.latest,
            None,
            Quality::default(),
        )?;
        let monitor = &self.tools.context().monitor;
        let bench =
            bench(&self.site, &self.site.grants, &[], self.team.limits, &self.cancel, monitor);
        Ok(savant_audit::read(&subject, &Plan::default(), bench).await?.findings)
    }

    /// An ending with no judgement still shows what was changed.
    pub(crate) async fn unjudged(&mut self, halt: Halt) -> Outcome {
        let verdict = match halt {
            Halt::Interrupted => Verdict::Interrupted,
            Halt::Stopped(_) | Halt::OverBudget(_) => Verdict::Stopped,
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

fn bench<'a>(
    Site { sandbox, workspace, environment, .. }: &'a Site,
    access: &'a Access,
    reports: &'a [PathBuf],
    limits: Limits,
    cancel: &'a CancellationToken,
    monitor: &'a Monitor,
) -> Bench<'a> {
    let limit = Duration::from_secs(limits.check_seconds);
    Bench { sandbox, root: workspace.root(), access, environment, reports, limit, cancel, monitor }
}
