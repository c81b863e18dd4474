//! The loop on the plan: from a request to a FID that has converged.

use savant_audit::{Listing, Package};
use savant_code_map::is_test_path;
use savant_common::protocol::{FidId, FidStatus, Inquiry, Phase, Stage};
use savant_echo::reports::{Facts, Notes, Part, Proposal};
use savant_echo::{Cycle, Effect, Fid, Plan, Signal, Stall};

use super::briefs::{self, numbered, tagged};
use super::review::{Case, Panel};
use crate::roles::any;
use crate::turn::Turn;
use crate::{Filed, Halt};

const MAX_ERRANDS: usize = 4;
const MAX_INTERVIEWS: u32 = 2;
const MAX_PACKAGES: usize = 30;

#[derive(Clone, Copy)]
pub(super) enum Start<'t> {
    /// With what the Orchestrator adds to the request.
    Knowing(&'t str),
    /// With the change that the operator wants in a plan that had converged.
    Revising(&'t str),
}

/// A plan in the making.
struct Drafting<'a> {
    fid: Fid,
    /// What kind of plan is wanted.
    guidance: &'static str,
    proposal: Proposal,
    thinker: Option<Turn<'a>>,
    /// What the Thinker has to mend.
    faults: String,
    interviews: u32,
    /// Those that need no further look-up.
    packages: Vec<String>,
    /// The plans that were last read from its file and those of its parts, or written there.
    filed: Vec<Plan>,
}

impl<'a> Turn<'a> {
    /// The FID's file has the last draft, whether or not it converges.
    pub(super) async fn converge(
        &mut self,
        Filed { mut fid, standing, .. }: Filed,
        start: Start<'_>,
    ) -> Result<(), Halt> {
        let (id, proposal) = (fid.id, self.written_plan(&fid)?);
        // What the operator has written by hand must outlast the Thinker's drafts.
        if fid.request.is_empty()
            || proposal.is_none()
                && fid.plan != (Plan { title: fid.plan.title.clone(), ..Plan::default() })
        {
            let written = self.recorder.redact(&fid.plan.to_markdown());
            fid = self
                .revise(id, |fid, _| {
                    fid.request = format!("{}\n\n{written}", fid.request).trim().into()
                })?
                .fid;
        }
        if let Some(written) = &proposal {
            let impact = self.impact_of(written);
            fid = self.revise(id, |fid, _| fid.impact = impact)?.fid;
        }
        let filed = self.team.records.family(id)?.into_iter().map(|filed| filed.fid.plan).collect();
        // A plan that the operator wrote, or that an earlier turn left, goes straight to review.
        let (context, wish) = match start {
            Start::Knowing(context) => (context, None),
            Start::Revising(wish) => ("", Some(format!("The operator wants this changed: {wish}"))),
        };
        let first = match &proposal {
            _ if wish.is_some() => Phase::SelfCorrect,
            Some(_) => Phase::Audit,
            None if fid.is_scaffold => Phase::Green,
            None => Phase::Red,
        };
        let mut panel = Panel::resuming(
            Cycle::new(Stage::plan(first), self.team.limits),
            if standing.base.is_none() { &standing.leftovers } else { &[] },
            &[],
        );
        let mut work = Drafting {
            guidance: if fid.is_scaffold {
                briefs::SCAFFOLD
            } else if standing.is_goal {
                briefs::GOAL
            } else {
                ""
            },
            proposal: proposal.unwrap_or_default(),
            thinker: None,
            faults: wish.unwrap_or_default(),
            interviews: 0,
            packages: Vec::new(),
            filed,
            fid,
        };
        let ending = loop {
            let stage = panel.cycle.stage();
            self.enter(stage);
            let stepped = match stage.phase {
                Phase::Red => {
                    let facts = self.investigate(&work.request(), context, stage).await?;
                    work.fid = self.revise(id, |fid, _| fid.facts = facts)?.fid;
                    panel.cycle.step(Signal::Done)
                }
                Phase::Green | Phase::SelfCorrect => {
                    self.draft(&mut work, stage).await?;
                    panel.cycle.step(Signal::Drafted(work.proposal.to_markdown()))
                }
                Phase::Audit => self.review_plan(&mut work, &mut panel).await?,
                _ => break Ok(()),
            };
            if stepped.is_err() {
                break stepped;
            }
        };
        let status = match ending {
            Ok(()) => FidStatus::Converged,
            Err(Stall::OutOfRepairs) => FidStatus::Created,
            Err(_) => FidStatus::Analyzed,
        };
        let ids = [id].into_iter().chain(work.fid.parts.clone());
        for (own, plan) in ids.zip(work.proposal.plans()) {
            // A part that is built, and whose plan is as it was, stays so.
            if own == id || self.team.records.load(own)?.standing.status < FidStatus::Verified {
                self.revise(own, |fid, standing| standing.review(fid, plan, status))?;
            }
        }
        if standing.base.is_none() {
            self.revise(id, |_, standing| standing.leftovers = panel.leftovers(&Ok(()), None))?;
        }
        let why = match ending {
            Ok(()) => return Ok(()),
            Err(Stall::Unreported(cause)) => format!("It has passed no review. {cause}"),
            Err(Stall::Swinging) => {
                format!("It swings back and forth. Still open:\n{}", work.faults)
            }
            Err(_) => format!("Its passes are used up. Still open:\n{}", work.faults),
        };
        self.show_plans(&self.team.records.family(id)?);
        Err(Halt::Stopped(format!("The plan of {id} has not converged. {}", why.trim_end())))
    }

    fn written_plan(&self, fid: &Fid) -> Result<Option<Proposal>, Halt> {
        if fid.plan.steps.is_empty() && fid.parts.is_empty() {
            return Ok(None);
        }
        let family = self.team.records.family(fid.id)?;
        let number = |needed: &FidId| {
            fid.parts.iter().position(|part| part == needed).map(|place| place + 1)
        };
        let parts = family[1..].iter().map(|part| Part {
            plan: part.fid.plan.clone(),
            after: part.fid.depends_on.iter().filter_map(number).collect(),
        });
        let proposal = Proposal {
            plan: Some(fid.plan.clone()),
            parts: parts.collect(),
            questions: Vec::new(),
        };
        Ok(proposal.check().is_ok().then_some(proposal))
    }

    /// `known` is what the Orchestrator has added to the `request`.
    async fn investigate(
        &mut self,
        request: &str,
        known: &str,
        stage: Stage,
    ) -> Result<String, Halt> {
        let task = format!(
            "Establish the facts for this request.\n\n{request}{}",
            tagged("orchestrator_says", known)
        );
        let vet = |facts: &Facts| match facts.explore.len() + facts.research.len() {
            ..=MAX_ERRANDS => Ok(()),
            _ => Err(format!(
                "`explore` and `research` hold at most {MAX_ERRANDS} questions together"
            )),
        };
        let Facts { summary, points, explore, research } =
            self.recruit("detective", stage)?.perform(&task, &vet).await?;
        let points: String = points.iter().map(|point| format!("\n- {point}")).collect();
        let mut facts = format!("{known}\n\n{summary}\n{points}");
        let to = |role: &'static str| move |question| (role.to_owned(), question);
        let errands: Vec<_> = explore
            .into_iter()
            .map(to("scout"))
            .chain(research.into_iter().map(to("researcher")))
            .collect();
        for ((role, question), answer) in
            errands.iter().zip(self.run_errands(errands.clone(), stage).await)
        {
            facts += &format!("\n\nA {role} was asked: {question}\n{}", answer.text);
        }
        Ok(self.recorder.redact(facts.trim()))
    }

    async fn draft(&mut self, work: &mut Drafting<'a>, stage: Stage) -> Result<(), Halt> {
        let mend = if work.faults.is_empty() {
            String::new()
        } else {
            let plan = tagged("plan", &numbered(&work.proposal.to_markdown()));
            format!(
                "{plan}{}Mend these, and report the whole plan again.",
                tagged("open_points", &work.faults)
            )
        };
        let (mut thinker, mut task) = match work.thinker.take() {
            Some(thinker) => (thinker, mend),
            None => {
                let task =
                    format!("Plan this change. {}\n\n{}{mend}", work.guidance, work.request());
                (self.recruit("thinker", stage)?, task)
            }
        };
        thinker.policy.seat.stage = stage;
        work.proposal = loop {
            let (may_ask, is_scaffold) = (work.interviews < MAX_INTERVIEWS, work.fid.is_scaffold);
            let vet = |proposal: &Proposal| {
                vet_proposal(&proposal.clone().tidied(), may_ask, is_scaffold)
            };
            let proposal = thinker.perform(&task, &vet).await?.tidied();
            if proposal.plan.is_some() {
                break proposal;
            }
            task = self.interview(work, &proposal.questions).await?;
        };
        work.thinker = Some(thinker);
        self.file_draft(work)
    }

    /// The operator's answers join the request. It gives what the Thinker is told.
    async fn interview(
        &mut self,
        work: &mut Drafting<'a>,
        questions: &[Inquiry],
    ) -> Result<String, Halt> {
        let mut answers = String::new();
        work.interviews += 1;
        for inquiry in questions {
            let answer = self.inquire(inquiry).await?;
            answers.extend(
                answer.map(|answer| format!("\n\nAsked: {}\nAnswer: {answer}", inquiry.question)),
            );
        }
        let choose = "Where there is no answer, choose, and state the assumption in the plan.";
        if answers.is_empty() {
            work.interviews = MAX_INTERVIEWS;
            return Ok(format!("The operator gave no answers. {choose}"));
        }
        let answers = self.recorder.redact(&answers);
        work.fid = self.revise(work.fid.id, |fid, _| fid.request += &answers)?.fid;
        Ok(format!("{}{choose}", tagged("operator_says", &answers)))
    }

    async fn review_plan(
        &mut self,
        work: &mut Drafting<'a>,
        panel: &mut Panel<'a>,
    ) -> Result<Result<(), Stall>, Halt> {
        let unknown = self.unknown_packages(work).await?;
        if !unknown.is_empty() {
            work.faults = unknown.join("\n");
            self.note_down(unknown)?;
            return Ok(panel.cycle.step(Signal::AuditFailed));
        }
        let text = work.proposal.to_markdown();
        let (plan, impact) = (tagged("plan", &numbered(&text)), tagged("impact", &work.fid.impact));
        let case = Case {
            whole: format!(
                "Review this plan. No code is written yet.\n\n{}{plan}{impact}",
                work.request()
            ),
            news: format!("The plan now reads:\n\n{plan}"),
            changed: None,
            exhibits: vec![("plan".into(), text.lines().count())],
        };
        let result = self.hear(panel, &case).await?;
        work.faults = panel.docket.numbered();
        Ok(result)
    }

    /// A sentence for each package of the plan's that its registry does not have.
    async fn unknown_packages(&mut self, work: &mut Drafting<'a>) -> Result<Vec<String>, Halt> {
        let mut unknown = Vec::new();
        for name in work.proposal.plans().flat_map(|plan| &plan.packages) {
            if work.packages.contains(name) {
                continue;
            }
            let listing = match name.parse::<Package>() {
                Err(_) => Some(Listing::Absent),
                Ok(_) if self.refusal(&mut Effect::Web(None)).await?.is_some() => None,
                Ok(package) => {
                    let (sandbox, root) = (&self.site.sandbox, self.site.workspace.root());
                    savant_audit::ask_registry(&package, sandbox, root, None, &self.cancel)
                        .await
                        .ok()
                }
            };
            match listing {
                Some(Listing::Absent) => {
                    unknown.push(format!("The registry has no package {name}."))
                }
                Some(Listing::Found(_)) => work.packages.push(name.clone()),
                _ => {
                    self.recorder.notice(format!("Its registry could not be asked about {name}."));
                    work.packages.push(name.clone());
                }
            }
        }
        Ok(unknown)
    }

    fn impact_of(&self, proposal: &Proposal) -> String {
        let files: Vec<_> = proposal.plans().flat_map(|plan| plan.files.clone()).collect();
        self.tools.context().impact(&files)
    }

    /// Writes the draft to its FID, and each part to one of its own.
    fn file_draft(
        &mut self,
        Drafting { fid: goal, proposal, filed, .. }: &mut Drafting,
    ) -> Result<(), Halt> {
        let team = self.team.clone();
        if !team.records.family(goal.id)?.iter().map(|one| &one.fid.plan).eq(filed.iter()) {
            return Err(Halt::Stopped(format!(
                "{} was edited meanwhile, so the Thinker's draft is not saved over it.",
                goal.id
            )));
        }
        let mut ids = goal.parts.clone();
        let surplus = ids.split_off(ids.len().min(proposal.parts.len()));
        for Part { plan, .. } in &proposal.parts[ids.len()..] {
            ids.push(
                team.records
                    .create(plan.clone(), |fid| fid.request = format!("A part of {}.", goal.id))?
                    .fid
                    .id,
            );
        }
        for (id, Part { plan, after }) in ids.iter().zip(&proposal.parts) {
            let impact = self.tools.context().impact(&plan.files);
            if team.records.load(*id)?.fid.status != FidStatus::Closed {
                self.revise(*id, |fid, _| {
                    (fid.plan, fid.impact) = (plan.clone(), impact);
                    fid.depends_on = after.iter().map(|number| ids[number - 1]).collect();
                })?;
            }
        }
        let impact = self.impact_of(proposal);
        let plan = proposal.plan.clone().unwrap_or_default();
        *goal = self
            .revise(goal.id, |fid, _| (fid.plan, fid.impact, fid.parts) = (plan, impact, ids))?
            .fid;
        *filed = team.records.family(goal.id)?.into_iter().map(|one| one.fid.plan).collect();
        Ok(surplus.into_iter().try_for_each(|id| team.records.discard(id))?)
    }

    /// Another approach to a plan whose code has failed. What the operator approved still stands.
    pub(super) async fn replan(&mut self, brief: &str, failure: &str) -> Result<String, Halt> {
        let stage = Stage::plan(Phase::SelfCorrect);
        self.enter(stage);
        let task = format!(
            "An attempt at this plan has failed, and its work is still in the files. Find out why, and \
             say how a fresh worker should go about it. Its steps and acceptance checks stand.\n\n{brief}{}",
            tagged("failure", failure)
        );
        let notes: Notes = self.recruit("thinker", stage)?.perform(&task, &any).await?;
        self.note_down([format!("Replanned: {}", notes.answer)])?;
        Ok(tagged("new_approach", &notes.answer))
    }
}

impl Drafting<'_> {
    fn request(&self) -> String {
        tagged("request", &self.fid.request) + &tagged("facts", &self.fid.facts)
    }
}

fn vet_proposal(proposal: &Proposal, may_ask: bool, is_scaffold: bool) -> Result<(), String> {
    proposal.check()?;
    let packages: Vec<_> = proposal.plans().flat_map(|plan| &plan.packages).collect();
    packages.iter().try_for_each(|name| name.parse::<Package>().map(drop))?;
    let lacks_tests = |plan: &Plan| {
        plan.acceptance.is_empty() || !plan.files.iter().any(|file| is_test_path(file))
    };
    Err(match &proposal.plan {
        None if !may_ask => "there is no more time for questions; choose, and give a plan".into(),
        Some(plan) if is_scaffold && (lacks_tests(plan) || !proposal.parts.is_empty()) => {
            "a new project has no parts, and needs test files and the command that runs them".into()
        }
        _ if packages.len() > MAX_PACKAGES => {
            format!("a plan adds at most {MAX_PACKAGES} packages")
        }
        _ => return Ok(()),
    })
}
