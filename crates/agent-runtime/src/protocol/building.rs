//! The loop on the code: Forge writes, the harness audits, and the reviewers judge.

use savant_audit::{Rule, lower};
use savant_common::protocol::{FidId, Phase, Stage};
use savant_common::settings::Limits;
use savant_common::text::some_of;
use savant_common::{Finding, Outcome, Severity, TreeId, Verdict};
use savant_echo::{Cycle, Fid, Signal};

use super::briefs::{CODE_NOW, tagged};
use super::forging::Smith;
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

impl Job {
    fn cycle(&self, limits: Limits) -> Cycle {
        let rounds = self.scaffold.as_ref().map(|scaffold| scaffold.aim.max_iterations);
        let first = if self.steps.is_empty() { Phase::Audit } else { Phase::Green };
        Cycle::new(
            Stage::code(first),
            Limits { repairs: rounds.unwrap_or(limits.repairs), ..limits },
        )
    }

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
        let earlier = self.team.records.load(job.id)?.standing.leftovers;
        let doubts = self.doubts(&job, &earlier).await?;
        job.leftovers.extend(doubts);
        let mut panel =
            Panel::resuming(job.cycle(self.team.limits), &earlier, &self.standards.accepted);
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
                self.note_down([failure_in_a_line(&outcome)])?;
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

    /// The checks and the audit, on the files as they stay, with what is held against Forge.
    async fn examine(&mut self, job: &Job, smith: Option<&Smith<'a>>) -> Result<Outcome, Halt> {
        let mut outcome = self.judge().await?;
        // The checks may have added a file, such as a lock file, and closing needs evidence with that.
        if outcome.tree != Some(self.watch().await?.latest()?) {
            outcome = self.judge().await?;
        }
        if outcome.verdict == Verdict::Unchanged || outcome.tree.as_ref() == Some(&job.since) {
            let said = smith.map(Smith::account).unwrap_or_default();
            return Err(Halt::Stopped(format!("Forge changed no file. It says: {said}")));
        }
        lower(
            &mut outcome,
            smith.iter().flat_map(|smith| smith.findings(job)),
            &self.standards.accepted,
        );
        Ok(outcome)
    }
}

/// It stands until a round has ended, so that a loop that is cut short cannot be closed unseen.
pub(super) fn unfinished(job: &Job) -> Finding {
    let evidence = format!("The loop on {} was cut short, so its findings may be open.", job.id);
    Rule::Unreviewed.at(".", 1, &evidence, &evidence)
}

fn failure_in_a_line(Outcome { reason, findings, .. }: &Outcome) -> String {
    let sure = findings
        .iter()
        .filter(|found| found.severity == Severity::Defect && !Rule::BelowThreshold.made(found));
    let defects = sure.take(5).map(|found| format!(" {}: {}", found.place(), found.evidence));
    format!("The audit sent the code back. {reason}{}", defects.collect::<String>())
}
