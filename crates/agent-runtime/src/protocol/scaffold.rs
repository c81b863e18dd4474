//! A new project: its tests come first, and its code is measured by them.

use savant_audit::{Rule, Weighed, lower};
use savant_code_map::{is_test_path, language_of};
use savant_common::protocol::{Phase, Stage};
use savant_common::{CheckKind, CheckStatus, Outcome, Severity, TreeId, Verdict};

use super::Aim;
use super::briefs::TESTS_FIRST;
use super::building::Job;
use crate::turn::Turn;
use crate::{Halt, briefing};

#[derive(Clone)]
pub(super) struct Scaffold {
    pub aim: Aim,
    /// The files once the tests were written.
    pub tested: TreeId,
    round: u32,
    /// The most tests that any round has had, so that losing some cannot raise the rate.
    total: usize,
}

impl Turn<'_> {
    /// `written` is the tree with the tests, if an earlier turn got that far.
    pub(super) async fn write_tests(
        &mut self,
        job: &Job,
        written: Option<TreeId>,
        aim: Aim,
    ) -> Result<Scaffold, Halt> {
        let snapshots = self.watch().await?.snapshots();
        // Where there are tests already, those that are detected must go on running.
        let is_new = !snapshots.paths(&job.since)?.iter().any(|path| is_test_path(path));
        let written = written.filter(|tree| snapshots.has(tree));
        let command = job.acceptance.first().filter(|_| is_new).cloned();
        self.standards.test_command = self
            .revise(job.id, |_, standing| standing.test_command = command)?
            .standing
            .test_command;
        let tested = match written {
            Some(tree) => tree,
            None => self.failing_tests(job).await?,
        };
        self.revise(job.id, |_, standing| standing.tested = Some(tested.clone()))?;
        Ok(Scaffold { aim, tested, round: 0, total: 0 })
    }

    async fn failing_tests(&mut self, job: &Job) -> Result<TreeId, Halt> {
        self.settle_killed_forge(job).await?;
        let code =
            job.files.iter().filter(|file| language_of(file).is_some() && !is_test_path(file));
        let mut smith = self.smith(job, code.map(Into::into).collect())?;
        let mut task = format!("{TESTS_FIRST}\n\n{}", job.brief);
        for _ in 0..=self.team.limits.repairs {
            let stage = Stage::code(Phase::Red);
            self.enter(stage);
            self.forge(&mut smith, job, &task, Stage::code(Phase::Green)).await?;
            let watch = self.watch().await?;
            let tree = watch.latest()?;
            let has_tests = watch
                .snapshots()
                .differing(&job.since, &tree)?
                .iter()
                .any(|path| is_test_path(&path.to_string_lossy()));
            self.run_checks(&tree).await?;
            let evidence = self.evidence_of(&tree);
            let mut tests = evidence.iter().filter(|evidence| evidence.kind == CheckKind::Test);
            task = match tests
                .find(|tests| !tests.is_failure())
                .map(|tests| (tests.status, &tests.command))
            {
                _ if !smith.strays.is_empty() => briefing::defects(&smith.strays, &[]),
                _ if !has_tests => "No test file has been written.".into(),
                Some((CheckStatus::Passed, command)) => {
                    format!("`{command}` passes with no code, so the tests prove nothing.")
                }
                Some((CheckStatus::NoTests, command)) => format!("`{command}` finds no tests."),
                _ => {
                    self.note_down([
                        "The tests are written, and fail with no code, as they should.".into(),
                    ])?;
                    return Ok(tree);
                }
            };
        }
        Err(Halt::Stopped(format!("No usable tests were written. {task}")))
    }

    /// Measures a scaffold's pass rate and holds `outcome` to it. It says whether the rounds are over.
    pub(super) async fn score_round(
        &mut self,
        job: &mut Job,
        outcome: &mut Outcome,
    ) -> Result<bool, Halt> {
        let (Some(scaffold), Some(tree)) = (&mut job.scaffold, outcome.tree.clone()) else {
            return Ok(false);
        };
        let runs: Vec<_> =
            self.trials_of(&tree).filter(|trial| trial.evidence.kind == CheckKind::Test).collect();
        // A runner that names no tests counts as one.
        let counts = runs.iter().map(|run| match run.evidence.tests {
            Some(tests) => (tests.passed, tests.passed + tests.failed + tests.skipped),
            None => (usize::from(run.evidence.status == CheckStatus::Passed), 1),
        });
        let (passed, total) = counts.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        let is_whole = runs.iter().all(|run| run.is_whole());
        scaffold.round += 1;
        scaffold.total = if is_whole { scaffold.total.max(total) } else { scaffold.total };
        let total = scaffold.total.max(total);
        let rate = if is_whole { passed as f64 * 100.0 / total.max(1) as f64 } else { 0.0 };
        let score = match is_whole {
            true => format!("{passed} of {total} tests pass ({}%).", rate.floor()),
            false => "Not all of the tests could be built or run.".into(),
        };
        let line = format!("Round {}: {score}", scaffold.round);
        self.note_down([line])?;
        let is_met = rate >= scaffold.aim.pass_threshold;
        let fails_only_tests =
            outcome.evidence.iter().all(|run| !run.is_failure() || run.kind >= CheckKind::Test)
                && outcome
                    .findings
                    .iter()
                    .all(|found| found.severity != Severity::Defect || Rule::TestFails.made(found));
        if is_met && passed < total && outcome.verdict == Verdict::Failed && fails_only_tests {
            outcome.verdict = Verdict::NeedsReview;
            outcome.findings.iter_mut().for_each(|finding| finding.severity = Severity::Review);
        }
        let short = Rule::BelowThreshold.at(".", 1, &tree.0, score).defect_if(!is_met);
        lower(outcome, (passed < total).then_some(short), &[]);
        Ok(scaffold.round >= scaffold.aim.max_iterations
            || is_met && passed < total && fails_only_tests)
    }
}
