//! Runs checks on variants of the files in a scratch copy, and never twice on one tree.

use std::time::{Duration, SystemTime};

use savant_common::{CheckStatus, Event, Evidence, Experiment, TreeId};
use savant_sandbox::Scratch;
use savant_workspace::Cache;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::results::{Extent, Likely, Report};
use crate::{AuditError, Bench, Check, Subject, Trial};

/// Toolchains and installed packages change without a trace in the tree.
const SHELF_LIFE: Duration = Duration::from_secs(12 * 3_600);
const FORMAT: &str = "evidence-1";

/// A trial without its output, which may hold secrets.
#[derive(Serialize, Deserialize)]
struct Kept {
    at: SystemTime,
    status: CheckStatus,
    exit_code: Option<i32>,
    duration_ms: u64,
    report: Option<Report>,
    complaints: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner<'a> {
    /// An earlier run on the same tree will do.
    Once,
    /// The same, if that passed: the cause of a failure may have been mended outside the tree.
    UntilPassed,
    Again,
    /// Like `Once`, and the run may end at its first failure, and keep to the tests that are named.
    Briefly(&'a [Likely]),
}

pub(crate) struct Lab<'a> {
    pub subject: &'a Subject<'a>,
    pub bench: Bench<'a>,
    pub tell: &'a mut (dyn FnMut(Event) + Send),
    /// Whether to do without what earlier audits found.
    pub is_fresh: bool,
    /// Of each run that is not brief.
    pub extent: Extent<'a>,
    pub experiments: Vec<Experiment>,
    /// The files that the last run changed.
    pub altered: Vec<String>,
    /// With the tree that it holds.
    scratch: Option<(Scratch, TreeId)>,
    /// The runs of this audit.
    done: Vec<Trial>,
}

impl<'a> Lab<'a> {
    pub fn new(
        subject: &'a Subject<'a>,
        bench: Bench<'a>,
        is_fresh: bool,
        tell: &'a mut (dyn FnMut(Event) + Send),
    ) -> Self {
        Self {
            subject,
            bench,
            tell,
            is_fresh,
            extent: Extent::Whole,
            experiments: Vec::new(),
            altered: Vec::new(),
            scratch: None,
            done: Vec::new(),
        }
    }

    fn extent<'m>(&'m self, manner: Manner<'m>) -> Extent<'m> {
        if let Manner::Briefly(names) = manner { Extent::UntilFailure(names) } else { self.extent }
    }

    fn cache(&self, command: &str, tree: &TreeId, manner: Manner) -> Cache {
        let Bench { root, environment, access, reports, .. } = self.bench;
        let variables = [
            "PATH", "VIRTUAL_ENV", "PYTHONPATH", "PYTEST_ADDOPTS", "NODE_OPTIONS", "RUSTFLAGS",
            "GOFLAGS",
        ]
        .map(|name| environment.get(name));
        let installed = ["node_modules", ".venv/bin", "venv/bin"]
            .map(|folder| savant_workspace::changed_at(&root.join(folder)));
        let key = format!(
            "{root:?} {tree} {command} {:?} {variables:?} {access:?} {reports:?} {installed:?} {}",
            self.extent(manner),
            self.subject.surroundings
        );
        Cache::new(self.subject.home, FORMAT, key.as_ref())
    }

    /// Keeps a trial for later audits.
    pub fn remember(&mut self, trial: &Trial, manner: Manner) {
        let Trial {
            evidence: Evidence { command, tree, status, exit_code, duration_ms, reused, .. },
            report,
            complaints,
            ..
        } = trial.clone();
        if !reused && exit_code.is_some() && status != CheckStatus::Blocked {
            self.cache(&command, &tree, manner).save(&Kept {
                at: SystemTime::now(),
                status,
                exit_code,
                duration_ms,
                report,
                complaints,
            });
        }
        let is_whole = matches!(self.extent(manner), Extent::Whole);
        self.done.extend(is_whole.then(|| trial.clone()));
    }

    fn recall(
        &self,
        Check { kind, command }: &Check,
        tree: &TreeId,
        manner: Manner,
    ) -> Option<Trial> {
        let own = self
            .done
            .iter()
            .find(|trial| trial.evidence.tree == *tree && trial.evidence.command == *command);
        let stored =
            || {
                let kept: Kept = self.cache(command, tree, manner).load()?;
                let Kept { at, status, exit_code, duration_ms, report, complaints } = kept;
                let (kind, command, tree, tests) =
                    (*kind, command.clone(), tree.clone(), report.as_ref().map(Report::counts));
                let evidence = Evidence {
                    kind,
                    command,
                    tree,
                    status,
                    exit_code,
                    duration_ms,
                    output: String::new(),
                    lacks: None,
                    tests,
                    reused: true,
                    partial: matches!(self.extent, Extent::Only(_)),
                };
                (!self.is_fresh && at.elapsed().is_ok_and(|age| age < SHELF_LIFE))
                    .then_some(Trial { evidence, lack: None, report, complaints })
            };
        let found = own.cloned().or_else(stored).filter(|_| manner != Manner::Again)?;
        (manner != Manner::UntilPassed || found.evidence.status == CheckStatus::Passed)
            .then_some(found)
    }

    /// Runs `check` on `tree`, announcing `start` if it has to.
    pub async fn run(
        &mut self,
        check: &Check,
        tree: &TreeId,
        manner: Manner<'_>,
        start: Event,
    ) -> Result<Trial, AuditError> {
        if let Some(trial) = self.recall(check, tree, manner) {
            return Ok(trial);
        }
        (self.tell)(start);
        let Subject { snapshots, on_disk, .. } = self.subject;
        let (scratch, holds) = match self.scratch.take() {
            Some(made) => made,
            None => {
                let scratch = self.bench.sandbox.scratch().map_err(AuditError::Scratch)?;
                scratch
                    .written
                    .is_none()
                    .then(|| snapshots.copy_out(&scratch.files, on_disk, on_disk))
                    .transpose()?;
                (scratch, on_disk.clone())
            }
        };
        snapshots.lay_out(&scratch.files, [&holds, tree], &self.altered)?;
        let run = self.bench.run_in(Some(&scratch), check, tree, self.extent(manner));
        let trial = run
            .instrument(tracing::info_span!("check", kind = %check.kind))
            .await
            .ok_or(AuditError::Interrupted)?;
        self.altered = snapshots.altered(
            scratch.written.as_ref().unwrap_or(&scratch.files),
            tree,
            scratch.written.is_some(),
        )?;
        self.scratch = Some((scratch, tree.clone()));
        // A run that changed its files is of no one tree.
        if self.altered.is_empty() && manner != Manner::Again {
            self.remember(&trial, manner);
        }
        Ok(trial)
    }

    /// Runs `check` on a variant, and lists that among the experiments.
    pub async fn attempt(
        &mut self,
        variant: &str,
        check: &Check,
        tree: &TreeId,
        manner: Manner<'_>,
    ) -> Result<Trial, AuditError> {
        let trial = self
            .run(check, tree, manner, Event::ExperimentStarted { variant: variant.into() })
            .await?;
        let Evidence { command, tree, status, tests, duration_ms, reused, .. } =
            trial.evidence.clone();
        let is_listed = self.experiments.iter().any(|earlier| {
            (&earlier.tree, &earlier.command, earlier.tests) == (&tree, &command, tests)
        });
        self.experiments.extend((!is_listed).then(|| Experiment {
            variant: variant.into(),
            command,
            tree,
            status,
            tests,
            duration_ms,
            reused,
            is_mutant: false,
        }));
        Ok(trial)
    }
}
