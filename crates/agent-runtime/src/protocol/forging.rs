//! Forge at work, held to the plan: its files, and its steps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use savant_audit::{Rule, Weighed};
use savant_common::protocol::{Phase, Stage};
use savant_common::{Answer, Finding, Question, Severity};
use savant_echo::reports::{Omission, Work};
use savant_echo::{Decision, Effect, Licence, Place};

use super::building::{Job, unfinished};
use crate::Halt;
use crate::turn::Turn;

/// Forge, and what the harness holds against its work.
pub(super) struct Smith<'a> {
    pub turn: Turn<'a>,
    /// One for each of its reports.
    pub summaries: Vec<String>,
    /// Each file that it changed with no leave.
    pub strays: Vec<Finding>,
    /// Each step that it has left undone, with the operator's answer about dropping it.
    omitted: Vec<(Omission, Answer)>,
}

impl Smith<'_> {
    pub fn findings(&self, job: &Job) -> Vec<Finding> {
        let undone = self.omitted.iter().map(|(Omission { step, why }, answer)| {
            let text = &job.steps[step - 1];
            let evidence = format!("Step {step} is not done: {text} Forge says: {why}");
            let finding = Rule::StepUndone.at(".", 1, &format!("{} {text}", job.id), evidence);
            finding.defect_if(*answer == Answer::No).note_if(is_yes(*answer))
        });
        undone.chain(self.strays.clone()).collect()
    }

    /// All that it has said for itself.
    pub fn account(&self) -> String {
        let reasons = self.omitted.iter().map(|(omission, _)| omission.why.clone());
        self.summaries.iter().cloned().chain(reasons).collect::<Vec<_>>().join(" ")
    }

    fn licence(&mut self) -> &mut Licence {
        self.turn.policy.seat.licence.get_or_insert_default()
    }
}

impl<'a> Turn<'a> {
    /// Forge, with leave to write the job's files apart from those that come `later`.
    pub(super) fn smith(&self, job: &Job, later: Vec<PathBuf>) -> Result<Smith<'a>, Halt> {
        let mut turn = self.recruit("forge", Stage::code(Phase::Green))?;
        turn.policy.seat.licence =
            Some(Licence { files: job.files.iter().map(Into::into).collect(), later });
        Ok(Smith { turn, summaries: Vec::new(), strays: Vec::new(), omitted: Vec::new() })
    }

    /// One piece of Forge's work. What it changed by way of the shell passes the gate afterwards.
    pub(super) async fn forge(
        &mut self,
        smith: &mut Smith<'a>,
        job: &Job,
        task: &str,
        stage: Stage,
    ) -> Result<(), Halt> {
        let vet = |work: &Work| match work
            .not_done
            .iter()
            .find(|one| !(1..=job.steps.len()).contains(&one.step))
        {
            Some(Omission { step, .. }) => Err(format!("the plan has no step {step}")),
            None => Ok(()),
        };
        smith.turn.policy.seat.stage = stage;
        let found = self.watch().await?.latest()?;
        self.hold(job.id, [unfinished(job)])?;
        self.revise(job.id, |_, standing| standing.forging = Some(found))?;
        let result = self.assign(&mut smith.turn, task, &vet).await;
        // Each edit was confirmed already, or the command that made it.
        let confirm = std::mem::take(&mut smith.turn.policy.confirm);
        let is_stray = |path: &&String| smith.turn.policy.decide(&writing(path)) != Decision::Allow;
        let strays = smith.turn.duty.changed.iter().filter(is_stray).cloned();
        let strays = self
            .revise(job.id, |_, standing| {
                standing.strays.extend(strays);
                standing.forging = None;
            })?
            .standing
            .strays;
        let Work { summary, not_done } = result?;
        smith.summaries.push(summary);
        self.seek_leave(smith, job, strays).await?;
        smith.turn.policy.confirm = confirm;
        let earlier = std::mem::take(&mut smith.omitted);
        // While only the tests are due, no step can be done yet.
        let is_due = smith.licence().later.is_empty();
        for omission in not_done.into_iter().filter(|_| is_due) {
            let answer = match earlier.iter().find(|(old, _)| old.step == omission.step) {
                Some((_, answer)) => *answer,
                None => self.offer_to_drop(job, &omission).await?,
            };
            smith.omitted.push((omission, answer));
        }
        Ok(())
    }

    /// Puts each of `strays` that still differs to the operator, unless they have just refused it.
    async fn seek_leave(
        &mut self,
        smith: &mut Smith<'a>,
        job: &Job,
        strays: BTreeSet<String>,
    ) -> Result<(), Halt> {
        let earlier = std::mem::take(&mut smith.strays);
        for path in strays {
            match earlier.iter().find(|stray| stray.file == path) {
                _ if !self.has_changed(job, &path).await? => {}
                Some(refused) => smith.strays.push(refused.clone()),
                None => match smith.turn.refusal(&mut writing(&path)).await? {
                    Some(why) => {
                        let evidence = format!("It was changed with no leave: {why}");
                        smith
                            .strays
                            .push(Rule::OutsidePlan.at(&path, 1, "", evidence).defect_if(true));
                    }
                    None => smith.licence().files.push(path.into()),
                },
            }
        }
        let refused = smith.strays.iter().map(|stray| stray.file.clone()).collect();
        self.revise(job.id, |_, standing| standing.strays = refused).map(drop)
    }

    /// No `--yes` answers this.
    async fn offer_to_drop(
        &mut self,
        job: &Job,
        Omission { step, why }: &Omission,
    ) -> Result<Answer, Halt> {
        let text = &job.steps[step - 1];
        let question = Question {
            subject: format!("Step {step} of {}: {text}", job.id),
            grants: vec![format!("drop this step, of which Forge says: {why}")],
            rules: Vec::new(),
        };
        let answer = self.put(&question).await?;
        let what = if is_yes(answer) { "was dropped by the operator" } else { "is not done" };
        self.note_down([format!("Step {step} {what}. {text} Forge says: {why}")])?;
        Ok(answer)
    }

    /// Nobody can tell any more whether Forge or the operator changed a file since the kill.
    pub(super) async fn settle_killed_forge(&mut self, job: &Job) -> Result<(), Halt> {
        let Some(found) = self.team.records.load(job.id)?.standing.forging else { return Ok(()) };
        let (policy, watch) = (self.smith(job, Vec::new())?.turn.policy, self.watch().await?);
        let now = watch.latest()?;
        let paths = watch.snapshots().differing(&found, &now).unwrap_or_default();
        let names = paths.iter().map(|path| path.display().to_string());
        let doubts =
            names.filter(|path| policy.decide(&writing(path)) != Decision::Allow).map(|path| {
                Rule::OutsidePlan.at(
                    &path,
                    1,
                    &found.0,
                    "It is not in the plan, and has changed since a run that was killed.",
                )
            });
        self.hold(job.id, doubts)?;
        self.revise(job.id, |_, standing| standing.forging = None).map(drop)
    }

    /// Those among `earlier` findings that a kill gave rise to, and whose file still differs.
    pub(super) async fn doubts(
        &mut self,
        job: &Job,
        earlier: &[Finding],
    ) -> Result<Vec<Finding>, Halt> {
        let mut doubts = Vec::new();
        for found in earlier.iter().filter(|found| found.severity == Severity::Review) {
            if Rule::OutsidePlan.made(found) && self.has_changed(job, &found.file).await? {
                doubts.push(found.clone());
            }
        }
        Ok(doubts)
    }

    async fn has_changed(&mut self, job: &Job, path: &str) -> Result<bool, Halt> {
        let watch = self.watch().await?;
        let (now, snapshots) = (watch.latest()?, watch.snapshots());
        Ok(snapshots.id_of(&job.since, path) != snapshots.id_of(&now, path))
    }
}

fn is_yes(answer: Answer) -> bool {
    !matches!(answer, Answer::Absent | Answer::No)
}

fn writing(path: &str) -> Effect {
    Effect::Write(vec![Place::Workspace(path.into())])
}
