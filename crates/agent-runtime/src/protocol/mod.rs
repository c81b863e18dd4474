//! Drives a change through the Perfection Loop. [`savant_echo::Cycle`] says which phase comes next,
//! and these modules set that phase's roles to work.

mod briefs;
mod building;
mod closing;
mod forging;
mod planning;
mod review;
mod scaffold;
mod waves;

use savant_common::protocol::{FidId, FidStatus, Ruling};
use savant_common::text::headline;
use savant_common::{Event, Finding, Mode, Outcome, TreeId, Verdict};
use savant_echo::{Fid, Plan, Standing};

use crate::turn::Turn;
use crate::{Filed, Halt, RecordError, Study, check_plans, unclosed};
pub use briefs::exhibit;
use building::Job;
use planning::Start;
pub use review::objection;
pub(crate) use review::unreviewed;

const MAX_TITLE_BYTES: usize = 60;

/// What a turn is for.
#[derive(Debug, Clone, Default)]
pub enum Assignment {
    /// The Orchestrator takes the prompt.
    #[default]
    Converse,
    /// The loop does, at no request of the Orchestrator's.
    Change(Commission),
    /// The Verifier and the Adversary judge a change that has been audited.
    Review(Box<Outcome>),
    /// The whole audit of the conversation's change, with no model.
    Verify,
    /// The history is compacted. The prompt may say what the summary should keep.
    Compact,
    /// The Scribe learns from earlier work. The prompt is a title for that.
    Study(Box<Study>),
}

impl Assignment {
    /// Whether it is work on the conversation, which adds no request to it.
    pub fn is_upkeep(&self) -> bool {
        matches!(self, Self::Verify | Self::Compact | Self::Study(_))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Commission {
    /// A FID to go on with, in place of a new one.
    pub fid: Option<String>,
    /// Stop once the plan has converged.
    pub plan_only: bool,
    /// The operator takes it to be a large goal.
    pub is_goal: bool,
    pub aim: Aim,
}

/// When a scaffold stops.
#[derive(Debug, Clone, Copy)]
pub struct Aim {
    /// In percent of its tests.
    pub pass_threshold: f64,
    pub max_iterations: u32,
}

impl Default for Aim {
    fn default() -> Self {
        Self { pass_threshold: 100.0, max_iterations: 10 }
    }
}

impl Turn<'_> {
    /// `context` is what the Orchestrator adds to the operator's words.
    pub(crate) async fn run_loop(
        &mut self,
        commission: Commission,
        context: &str,
    ) -> Result<Outcome, Halt> {
        self.tools.context().stop_jobs().await;
        self.rest();
        let result = self.pursue(commission, context).await;
        if let Some(id) = self.fid {
            let ending = result.as_ref().map_or_else(Halt::to_string, |outcome| {
                format!("{}: {}", outcome.verdict, outcome.reason)
            });
            self.recorder.record(Event::Note {
                text: format!("The loop worked on {id}, and ended thus. {ending}"),
            });
        }
        result
    }

    async fn pursue(&mut self, commission: Commission, context: &str) -> Result<Outcome, Halt> {
        let filed = self.open_fid(commission.fid.as_deref())?;
        let (id, _claim) = (filed.fid.id, self.team.records.claim(std::slice::from_ref(&filed))?);
        let filed = self.revise(id, |_, standing| standing.is_goal |= commission.is_goal)?;
        self.standards.is_scaffold = filed.fid.is_scaffold;
        if self
            .team
            .records
            .family(id)?
            .iter()
            .any(|filed| filed.standing.status < FidStatus::Converged)
        {
            self.converge(filed, Start::Knowing(context)).await?;
        }
        if commission.plan_only {
            self.show_plans(&self.team.records.family(id)?);
            return Ok(Outcome::new(
                Verdict::Unchanged,
                format!("The plan of {id} has converged. No file changed."),
            ));
        }
        let family = self.approval(id).await?;
        let (Filed { fid, standing, .. }, parts) = (&family[0], &family[1..]);
        let _claims = self.team.records.claim(parts)?;
        for needed in &fid.depends_on {
            if self.team.records.load(*needed)?.standing.status < FidStatus::Verified {
                return Err(Halt::Stopped(format!("{id} depends on {needed}, which is not done.")));
            }
        }
        // In a new conversation, what earlier ones wrote for this FID has yet to be proved too.
        let earlier = standing.base.clone().filter(|_| self.recorder.conversation.fid != Some(id));
        let base = self.judge_against(earlier).await?;
        self.revise(id, |_, standing| standing.base = Some(base.clone()))?;
        let mut job = Job::new(fid, parts, base);
        if fid.is_scaffold {
            job.scaffold =
                Some(self.write_tests(&job, standing.tested.clone(), commission.aim).await?);
        }
        if !parts.is_empty() {
            job.leftovers = self.run_waves(&family, &job.since).await?;
        }
        let built = self.build(job).await?;
        self.complete(id, built).await
    }

    fn open_fid(&mut self, name: Option<&str>) -> Result<Filed, Halt> {
        let team = self.team.clone();
        let filed = match name {
            Some(name) => team.records.load(team.records.find(name)?)?,
            None => {
                let request = self.recorder.conversation.open_requests();
                let request = self.recorder.redact(&request);
                let plan =
                    Plan { title: headline(&request, MAX_TITLE_BYTES).into(), ..Plan::default() };
                let is_scaffold = self.policy.mode == Mode::Scaffold;
                team.records
                    .create(plan, |fid| (fid.request, fid.is_scaffold) = (request, is_scaffold))?
            }
        };
        if filed.standing.status == FidStatus::Closed {
            return Err(RecordError::Closed(filed.fid.id).into());
        }
        self.fid = Some(filed.fid.id);
        self.announce(&filed.fid);
        Ok(filed)
    }

    /// Has the change judged against `base`, if that is still in the store, and gives what it is.
    async fn judge_against(&mut self, base: Option<TreeId>) -> Result<TreeId, Halt> {
        let watch = self.watch().await?;
        let Some(tree) = base.filter(|base| watch.snapshots().has(base)) else {
            return Ok(watch.base.clone());
        };
        watch.base = tree.clone();
        self.recorder.record(Event::Baseline { tree: tree.clone() });
        Ok(tree)
    }

    /// The FID and its parts, once the operator has approved them as they now read.
    async fn approval(&mut self, id: FidId) -> Result<Vec<Filed>, Halt> {
        let is_approved = |filed: &Filed| filed.standing.approves(&filed.fid);
        loop {
            let family = self.team.records.family(id)?;
            check_plans(&family)?;
            if unclosed(&family).all(is_approved) {
                self.report_progress("The plan is approved.".into());
                return Ok(family);
            }
            self.show_plans(&family);
            self.recorder.save()?;
            let ruling = match self.policy.assume_yes {
                true => Ruling::Approve,
                false => self
                    .cancel
                    .run_until_cancelled(self.recorder.rule_on_plan(id))
                    .await
                    .ok_or(Halt::Interrupted)?,
            };
            match ruling {
                Ruling::Cancel => {
                    return Err(Halt::Stopped(format!(
                        "No code was written, because the plan of {id} is not approved."
                    )));
                }
                Ruling::Revise(wish) => {
                    let wish = self.recorder.redact(&wish);
                    let filed = self.revise(id, |fid, standing| {
                        fid.request += &format!("\n\nOn seeing a plan: {wish}");
                        standing.status = FidStatus::Analyzed;
                    })?;
                    self.converge(filed, Start::Revising(&wish)).await?;
                }
                // This approves what was shown. If a file was edited meanwhile, the question comes again.
                Ruling::Approve => unclosed(&family)
                    .filter(|filed| !is_approved(filed))
                    .try_for_each(|Filed { fid: shown, .. }| {
                        self.revise(shown.id, |_, standing| standing.approve(shown)).map(drop)
                    })?,
            }
        }
    }

    fn show_plans(&mut self, family: &[Filed]) {
        for Filed { fid, path, .. } in family {
            self.recorder.record(Event::Plan {
                fid: fid.id,
                path: path.clone(),
                text: fid.terms_as_markdown(),
            });
        }
    }

    /// Changes a FID, and tells the front end if its status has moved.
    fn revise(
        &mut self,
        id: FidId,
        change: impl FnOnce(&mut Fid, &mut Standing),
    ) -> Result<Filed, Halt> {
        let mut was = FidStatus::Created;
        let filed = self.team.records.update(id, |fid, standing| {
            was = standing.status;
            change(fid, standing);
        })?;
        if filed.fid.status != was {
            self.announce(&filed.fid);
        }
        Ok(filed)
    }

    fn announce(&mut self, Fid { id, plan, status, .. }: &Fid) {
        self.recorder.record(Event::Fid { id: *id, title: plan.title.clone(), status: *status });
    }

    /// Holds `findings` against a FID, until a round of its loop has ended.
    fn hold(&mut self, id: FidId, findings: impl IntoIterator<Item = Finding>) -> Result<(), Halt> {
        self.revise(id, |_, Standing { leftovers, .. }| {
            for finding in findings {
                leftovers
                    .extend(leftovers.iter().all(|old| old.id != finding.id).then_some(finding));
            }
        })
        .map(drop)
    }

    pub(crate) fn report_progress(&mut self, text: String) {
        self.recorder.record(Event::Progress { fid: self.fid, text });
    }

    /// Tells the operator, and adds to the findings of the FID at hand, if it has a file.
    fn note_down(&mut self, lines: impl IntoIterator<Item = String>) -> Result<(), Halt> {
        let lines: Vec<String> =
            lines.into_iter().map(|line| self.recorder.redact(&line)).collect();
        lines.iter().for_each(|line| self.report_progress(line.clone()));
        match self.fid.filter(|_| !lines.is_empty()) {
            Some(id) => self.revise(id, |fid, _| fid.findings.extend(lines)).map(drop),
            None => Ok(()),
        }
    }
}
