//! The loop on the code: Forge writes, the harness audits, and the reviewers judge.

use std::collections::BTreeSet;
use std::path::PathBuf;

use savant_audit::{Rule, Weighed, lower};
use savant_common::protocol::{FidId, Phase, Stage};
use savant_common::settings::Limits;
use savant_common::text::some_of;
use savant_common::{Answer, Finding, Outcome, Question, Severity, TreeId, Verdict};
use savant_echo::reports::{Omission, Work};
use savant_echo::{Cycle, Decision, Effect, Fid, Licence, Place, Signal};

use super::briefs::{CODE_NOW, tagged};
use super::review::{Panel, objection};
use super::scaffold::Scaffold;
use crate::turn::Turn;
use crate::{Filed, Halt, briefing, unclosed};

/// The findings that only the loop makes.
const HELD: [Rule; 4] = [Rule::Objection, Rule::Unreviewed, Rule::StepUndone, Rule::OutsidePlan];
const TAMPERING: [Rule; 4] =
    [Rule::TestRemoved, Rule::TestSkipped, Rule::TestWeakened, Rule::TestRewritten];

/// An approved plan, as the loop on the code needs it.
#[derive(Clone)]
pub(super) struct Job {
    pub id: FidId,
    /// The request and the plan.
    pub brief: String,
    pub steps: Vec<String>,
    pub files: Vec<String>,
    pub acceptance: Vec<String>,
    /// The files before its work began.
    pub since: TreeId,
    /// For Forge alone.
    pub guidance: String,
    pub scaffold: Option<Scaffold>,
    /// What its parts have left to the operator.
    pub leftovers: Vec<Finding>,
}

pub(super) struct Built {
    pub outcome: Outcome,
    /// Forge's own words.
    pub summary: String,
    /// What still stands against it from the audit or an open point, in words.
    pub failure: Option<String>,
}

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

impl Job {
    /// The job of a goal is what remains once its `parts` are merged.
    pub fn new(fid: &Fid, parts: &[Filed], since: TreeId) -> Self {
        let plans = || [&fid.plan].into_iter().chain(unclosed(parts).map(|part| &part.fid.plan));
        let texts: String =
            unclosed(parts).map(|part| tagged("part", &part.fid.plan.to_markdown())).collect();
        let merged = "Each part has been built and reviewed by itself. What matters now is that they work together.\n\n";
        Self {
            id: fid.id,
            brief: tagged("request", &fid.request)
                + &tagged("plan", &fid.plan.to_markdown())
                + &texts
                + if parts.is_empty() { "" } else { merged },
            steps: if parts.is_empty() { fid.plan.steps.clone() } else { Vec::new() },
            files: plans().flat_map(|plan| plan.files.clone()).collect(),
            acceptance: plans().flat_map(|plan| plan.acceptance.clone()).collect(),
            since,
            guidance: tagged("facts", &fid.facts),
            scaffold: None,
            leftovers: Vec::new(),
        }
    }
}

impl<'a> Turn<'a> {
    pub(super) async fn build(&mut self, mut job: Job) -> Result<Built, Halt> {
        (self.fid, self.standards.acceptance, self.audited) =
            (Some(job.id), job.acceptance.clone(), None);
        self.hold(job.id, [unfinished(&job)])?;
        self.settle_killed_forge(&job).await?;
        let repairs = job
            .scaffold
            .as_ref()
            .map_or(self.team.limits.repairs, |scaffold| scaffold.aim.max_iterations);
        let first = if job.steps.is_empty() { Phase::Audit } else { Phase::Green };
        let (cycle, earlier) = (
            Cycle::new(Stage::code(first), Limits { repairs, ..self.team.limits }),
            self.team.records.load(job.id)?.standing.leftovers,
        );
        let doubts = earlier
            .iter()
            .filter(|found| Rule::OutsidePlan.made(found) && found.severity == Severity::Review);
        let watch = self.watch().await?;
        let (now, snapshots) = (watch.latest()?, watch.snapshots());
        job.leftovers.extend(
            doubts
                .filter(|found| {
                    snapshots.id_of(&job.since, &found.file) != snapshots.id_of(&now, &found.file)
                })
                .cloned(),
        );
        let mut panel = Panel::resuming(cycle, &earlier, &self.standards.accepted);
        let (mut smith, mut faults) =
            (None::<Smith>, tagged("left_open_earlier", &panel.docket.numbered()));
        loop {
            let stage = panel.cycle.stage();
            if stage.phase != Phase::Audit {
                self.enter(stage);
                let (smith, task) = match &mut smith {
                    Some(smith) => (smith, faults),
                    None => (
                        smith.insert(self.smith(&job, Vec::new())?),
                        self.commission(&job).await? + &faults,
                    ),
                };
                self.forge(smith, &job, &task, stage).await?;
                let _ = panel.cycle.step(Signal::Done);
            }
            self.enter(panel.cycle.stage());
            let mut outcome = self.examine(&job, smith.as_ref()).await?;
            let tampering = self.tampering(&job).await?;
            lower(&mut outcome, tampering.clone(), &self.standards.accepted);
            let is_last_round = self.score_round(&mut job, &mut outcome).await?;
            let summaries = smith.as_ref().map_or(&[][..], |smith| &smith.summaries);
            let result = if outcome.verdict == Verdict::Failed {
                faults = briefing::sent_back(&outcome, 0) + "Fix the cause, and report again.";
                let sure = outcome.findings.iter().filter(|found| {
                    found.severity == Severity::Defect && !Rule::BelowThreshold.made(found)
                });
                let defects =
                    sure.take(5).map(|found| format!(" {}: {}", found.place(), found.evidence));
                self.note_down([format!(
                    "The audit sent the code back. {}{}",
                    outcome.reason,
                    defects.collect::<String>()
                )])?;
                panel.cycle.step(Signal::AuditFailed)
            } else {
                let tree = outcome.tree.clone().unwrap_or(job.since.clone());
                let changes = self.watch().await?.snapshots().changes(&job.since, &tree)?;
                let result = self
                    .hear_change(
                        &mut panel,
                        (&outcome, &changes),
                        &job.brief,
                        summaries.last().map_or("", String::as_str),
                    )
                    .await?;
                faults = briefing::objections(
                    &panel.docket.open.iter().map(objection).collect::<Vec<_>>(),
                );
                result
            };
            let is_failure = outcome.verdict == Verdict::Failed || !panel.docket.open.is_empty();
            let leftovers = panel.leftovers(&result, outcome.tree.as_ref());
            lower(
                &mut outcome,
                leftovers.into_iter().chain(job.leftovers.clone()),
                &self.standards.accepted,
            );
            let held = outcome
                .findings
                .iter()
                .filter(|found| HELD.iter().any(|rule| rule.made(found)))
                .cloned()
                .chain(tampering);
            self.revise(job.id, |_, standing| standing.leftovers = held.collect())?;
            if result.is_err() || is_last_round || panel.cycle.stage().phase == Phase::Complete {
                return Ok(Built {
                    outcome,
                    summary: summaries.join("\nThen: "),
                    failure: is_failure.then_some(faults),
                });
            }
        }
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

    /// What has been done to tests that came with the same change, which its audit takes for new.
    async fn tampering(&mut self, job: &Job) -> Result<Vec<Finding>, Halt> {
        let part = Some(&job.since).filter(|_| self.standards.is_part);
        let Some(since) = job.scaffold.as_ref().map(|scaffold| &scaffold.tested).or(part) else {
            return Ok(Vec::new());
        };
        let mut findings = self.read_change(since).await?;
        findings.retain(|finding| TAMPERING.iter().any(|rule| rule.made(finding)));
        Ok(findings)
    }

    /// Forge, with leave to write the job's files apart from those that come `later`.
    pub(super) fn smith(&self, job: &Job, later: Vec<PathBuf>) -> Result<Smith<'a>, Halt> {
        let mut turn = self.recruit("forge", Stage::code(Phase::Green))?;
        turn.policy.seat.licence =
            Some(Licence { files: job.files.iter().map(Into::into).collect(), later });
        Ok(Smith { turn, summaries: Vec::new(), strays: Vec::new(), omitted: Vec::new() })
    }

    async fn commission(&mut self, job: &Job) -> Result<String, Halt> {
        let watch = self.watch().await?;
        let now = watch.scan()?;
        let begun: Vec<_> = watch
            .snapshots()
            .differing(&job.since, &now)?
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        let begun = if begun.is_empty() {
            String::new()
        } else {
            format!("Work on it has already changed {}.\n\n", some_of(&begun, 50))
        };
        let order = if job.scaffold.is_some() { CODE_NOW } else { "Carry out this plan." };
        Ok(format!("{order}\n\n{}{}{begun}", job.brief, job.guidance))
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
        for omission in not_done.into_iter().filter(|_| {
            smith.turn.policy.seat.licence.as_ref().is_some_and(|licence| licence.later.is_empty())
        }) {
            let answer = match earlier.iter().find(|(old, _)| old.step == omission.step) {
                Some((_, answer)) => *answer,
                None => self.offer_to_drop(job, &omission).await?,
            };
            smith.omitted.push((omission, answer));
        }
        Ok(())
    }

    /// Puts to the operator each of `strays` that still differs, unless they have refused it in this turn.
    async fn seek_leave(
        &mut self,
        smith: &mut Smith<'a>,
        job: &Job,
        mut strays: BTreeSet<String>,
    ) -> Result<(), Halt> {
        let watch = self.watch().await?;
        let (now, snapshots) = (watch.latest()?, watch.snapshots());
        strays.retain(|path| snapshots.id_of(&job.since, path) != snapshots.id_of(&now, path));
        smith.strays.retain(|stray| strays.remove(&stray.file));
        for path in strays {
            match smith.turn.refusal(&mut writing(&path)).await? {
                Some(why) => smith.strays.push(
                    Rule::OutsidePlan
                        .at(&path, 1, "", format!("It was changed with no leave: {why}"))
                        .defect_if(true),
                ),
                None => smith
                    .turn
                    .policy
                    .seat
                    .licence
                    .iter_mut()
                    .for_each(|licence| licence.files.push(path.clone().into())),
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
        let is_dropped = !matches!(answer, Answer::Absent | Answer::No);
        let what = if is_dropped { "was dropped by the operator" } else { "is not done" };
        self.note_down([format!("Step {step} {what}. {text} Forge says: {why}")])?;
        Ok(answer)
    }

    /// The checks and the audit, on the files as they stay, with what is held against Forge.
    async fn examine(&mut self, job: &Job, smith: Option<&Smith<'a>>) -> Result<Outcome, Halt> {
        let mut outcome = self.judge().await?;
        // The checks may have added a file, such as a lock file, and closing needs evidence with that.
        if outcome.tree != Some(self.watch().await?.latest()?) {
            outcome = self.judge().await?;
        }
        if outcome.verdict == Verdict::Unchanged || outcome.tree.as_ref() == Some(&job.since) {
            let why = smith
                .iter()
                .flat_map(|smith| &smith.omitted)
                .map(|(omission, _)| format!(" {}", omission.why));
            let said = smith.map(|smith| smith.summaries.join(" ")).unwrap_or_default();
            return Err(Halt::Stopped(format!(
                "Forge changed no file. It says: {said}{}",
                why.collect::<String>()
            )));
        }
        let undone = smith.iter().flat_map(|smith| &smith.omitted).map(
            |(Omission { step, why }, answer)| {
                let text = &job.steps[step - 1];
                let finding = Rule::StepUndone.at(
                    ".",
                    1,
                    &format!("{} {text}", job.id),
                    format!("Step {step} is not done: {text} Forge says: {why}"),
                );
                finding
                    .defect_if(*answer == Answer::No)
                    .note_if(!matches!(answer, Answer::Absent | Answer::No))
            },
        );
        let strays = smith.iter().flat_map(|smith| smith.strays.clone());
        lower(&mut outcome, undone.chain(strays), &self.standards.accepted);
        Ok(outcome)
    }
}

fn writing(path: &str) -> Effect {
    Effect::Write(vec![Place::Workspace(path.into())])
}

/// It stands until a round has ended, so that a loop that is cut short cannot be closed unseen.
fn unfinished(job: &Job) -> Finding {
    let evidence = format!("The loop on {} was cut short, so its findings may be open.", job.id);
    Rule::Unreviewed.at(".", 1, &evidence, &evidence)
}
