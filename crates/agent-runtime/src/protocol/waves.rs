//! A goal's parts, wave by wave. Those of one wave are built side by side, each in a worktree.

use std::path::Path;

use futures_util::{StreamExt, stream};
use savant_audit::{Check, Rule};
use savant_common::protocol::FidStatus;
use savant_common::text::{headline, some_of, tail};
use savant_common::{CheckKind, Event, Finding, FolderState, TreeId};
use savant_echo::{Effect, Fid, Place, Policy, Standing, is_lock_file};
use savant_workspace::Worktree;

use super::briefs::tagged;
use super::building::{Built, Job};
use crate::turn::Turn;
use crate::{Filed, Halt, check_plans, unclosed};

/// A part at work in its worktree.
struct Annex<'a> {
    turn: Turn<'a>,
    worktree: Worktree,
}

impl<'a> Turn<'a> {
    /// Builds and merges each part of the goal, the first of `family`, that is not done yet. `base`
    /// is the files before any of them. It gives what the parts leave to the operator.
    pub(super) async fn run_waves(
        &mut self,
        family: &[Filed],
        base: &TreeId,
    ) -> Result<Vec<Finding>, Halt> {
        let (goal, mut parts) = (&family[0].fid, family[1..].to_vec());
        for part in parts.iter_mut().filter(|part| part.standing.status == FidStatus::Verified) {
            if self.is_undone(&part.standing, base).await? {
                *part = self.revise(part.fid.id, |_, standing| {
                    (standing.status, standing.base) = (FidStatus::Converged, None)
                })?;
            }
        }
        self.standards.is_part = true;
        let mut result = Ok(());
        for wave in check_plans(family)? {
            let due = wave
                .iter()
                .map(|place| &parts[*place])
                .filter(|part| part.standing.status < FidStatus::Verified);
            result = self.run_wave(goal, due.collect()).await;
            if result.is_err() {
                break;
            }
        }
        (self.fid, self.standards.is_part, self.recorder.conversation.fid) =
            (Some(goal.id), false, Some(goal.id));
        result?;
        self.report_progress("Every part is built. What follows is of the whole goal.".into());
        // The reviewers of the whole take over from those of the parts.
        let mut rest = Vec::new();
        for Filed { fid, standing, .. } in unclosed(&self.team.records.family(goal.id)?[1..]) {
            let (points, mut others): (Vec<_>, Vec<_>) =
                standing.leftovers.iter().cloned().partition(|found| Rule::Objection.made(found));
            others.retain(|found| !Rule::Unreviewed.made(found));
            self.hold(goal.id, points)?;
            rest.extend(
                self.revise(fid.id, |_, standing| standing.leftovers = others)?.standing.leftovers,
            );
        }
        Ok(rest)
    }

    /// Whether a file that a part changed is as it was before that part, or before the goal.
    async fn is_undone(&mut self, standing: &Standing, goals: &TreeId) -> Result<bool, Halt> {
        let watch = self.watch().await?;
        let (now, snapshots) = (watch.latest()?, watch.snapshots());
        let Some((base, built)) = standing.base.as_ref().zip(standing.built.as_ref()) else {
            return Ok(false);
        };
        Ok(snapshots.differing(base, built).unwrap_or_default().iter().any(|path| {
            let [first, before, after, now] = [goals, base, built, &now]
                .map(|tree| snapshots.id_of(tree, &path.to_string_lossy()));
            now != after && (now == before || now == first)
        }))
    }

    async fn run_wave(&mut self, goal: &Fid, due: Vec<&Filed>) -> Result<(), Halt> {
        // Another folder that belongs to the project would be shared among the worktrees.
        let is_parallel =
            due.len() > 1 && self.team.at_once() > 1 && self.site.workspace.folders().count() == 1;
        let has_worktree =
            |part: &Filed| self.team.records.worktree(&self.team.home, part.fid.id).exists();
        let (apart, mut here): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|part| is_parallel || has_worktree(part));
        let mut building = Vec::new();
        for part in apart {
            let mut annex = self.annex(&part.fid).await?;
            building.push(async move { (annex.build(goal, part).await, annex, part) });
        }
        let (mut halts, mut again) = (Vec::new(), Vec::new());
        for (result, annex, part) in
            stream::iter(building).buffered(self.team.at_once()).collect::<Vec<_>>().await
        {
            match result {
                Ok(built) => {
                    if !self.merge(annex, &part.fid, built).await? {
                        again.push(part);
                    }
                }
                Err(halt) => {
                    self.keep(annex.worktree.root(), &part.fid, "its work is unfinished");
                    halts.push(halt);
                }
            }
        }
        if let Some(place) = halts.iter().position(|halt| !halt.is_local()) {
            return Err(halts.swap_remove(place));
        }
        here.extend(&again);
        for part in here {
            let earlier = part.standing.base.clone().filter(|_| !again.contains(&part));
            match self.build_here(goal, &part.fid, earlier).await {
                Ok(built) => self.settle(&part.fid, built)?,
                Err(halt) if halt.is_local() => halts.push(halt),
                Err(halt) => return Err(halt),
            }
        }
        match halts.len() {
            0 => Ok(()),
            1 => Err(halts.remove(0)),
            _ => {
                Err(Halt::Stopped(halts.iter().map(Halt::to_string).collect::<Vec<_>>().join("\n")))
            }
        }
    }

    /// Builds a part in this turn's folder. `earlier` is the files before any earlier work on it.
    async fn build_here(
        &mut self,
        goal: &Fid,
        part: &Fid,
        earlier: Option<TreeId>,
    ) -> Result<Built, Halt> {
        let watch = self.watch().await?;
        let since =
            earlier.filter(|tree| watch.snapshots().has(tree)).map_or_else(|| watch.scan(), Ok)?;
        self.revise(part.id, |_, standing| standing.base = Some(since.clone()))?;
        let mut job = Job::new(&Fid { request: String::new(), ..part.clone() }, &[], since);
        let whole = format!(
            "{}\n\n{}\nThe plan below is one part of this. Others do the rest.",
            goal.request,
            goal.plan.to_markdown()
        );
        job.brief.insert_str(0, &tagged("goal", &whole));
        job.guidance = tagged("facts", &goal.facts);
        for needed in &part.depends_on {
            let Fid { plan, resolution, .. } = self.team.records.load(*needed)?.fid;
            job.guidance += &tagged(
                "already_built",
                &format!(
                    "{}, in {}:\n{}\n{resolution}",
                    plan.title,
                    plan.files.join(", "),
                    plan.description
                ),
            );
        }
        self.fid = Some(part.id);
        self.report_progress(format!("Building: {}", part.plan.title));
        let mut replans = self.team.limits.replans;
        loop {
            let failure = match self.build(job.clone()).await {
                Ok(Built { failure: Some(failure), outcome, .. }) => {
                    format!("{}\n{failure}", outcome.reason)
                }
                Err(Halt::Stopped(failure)) => failure,
                result => return result,
            };
            if replans == 0 {
                return Err(Halt::Stopped(format!(
                    "{} failed. {}",
                    part.id,
                    headline(&failure, 500)
                )));
            }
            replans -= 1;
            job.guidance += &self.replan(&job.brief, tail(&failure, 10_000)).await?;
        }
    }

    fn settle(&mut self, part: &Fid, Built { outcome, summary, .. }: Built) -> Result<(), Halt> {
        self.revise(part.id, |fid, standing| {
            fid.resolve(&summary);
            (standing.status, standing.built) = (FidStatus::Verified, outcome.tree);
        })
        .map(drop)
    }

    async fn annex(&mut self, part: &Fid) -> Result<Annex<'a>, Halt> {
        let root = self.team.records.worktree(&self.team.home, part.id);
        // A base that is not the worktree's own would turn others' work into this part's to undo.
        if !root.exists() {
            self.revise(part.id, |_, standing| standing.base = None)?;
        }
        let inherits = self.setup_command().is_none();
        let watch = self.watch().await?;
        let tree = watch.scan()?;
        let worktree = watch.snapshots().worktree(&root, &tree, inherits)?;
        let site = (self.team.relocate)(&root).map_err(Halt::Stopped)?;
        let recorder = self.recorder.branch(self.team.enlist()?, &self.role.name, true);
        let parts = (self.team.clone(), site.into(), self.role.clone());
        let mut turn = Self::new(
            parts,
            recorder,
            self.client.sibling(),
            Policy { scratchpad: false, ..self.policy.clone() },
            self.standards.clone(),
        );
        (turn.cancel, turn.fid) = (self.cancel.clone(), Some(part.id));
        Ok(Annex { turn, worktree })
    }

    fn setup_command(&self) -> Option<String> {
        self.standards.commands.as_ref()?.setup.clone().filter(|command| !command.trim().is_empty())
    }

    /// Brings a part's work into the project, unless it conflicts with what is there.
    async fn merge(
        &mut self,
        Annex { mut turn, worktree }: Annex<'a>,
        part: &Fid,
        built: Built,
    ) -> Result<bool, Halt> {
        let own = turn.watch().await?;
        let step = [own.base.clone(), own.latest()?].map(|tree| FolderState { tree, git: None });
        let (merged, own) = (step[1].tree.clone(), &mut own.folders[0].snapshots);
        let plan = own.plan_restoration(&self.site.workspace, vec![step])?;
        if !plan.conflicts.is_empty() {
            let files: Vec<_> = plan.conflicts.iter().map(|(path, _)| path).collect();
            self.keep(
                &worktree.set_aside()?,
                part,
                &format!("it conflicts in {}, so the part is built again here", some_of(&files, 5)),
            );
            return Ok(false);
        }
        let effect = Effect::Write(
            plan.changes
                .iter()
                .map(|change| Place::Workspace(change.path.clone().into()))
                .collect(),
        );
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        watch.prepare(&effect, &mut self.recorder)?;
        self.recorder.save()?;
        own.restore(&self.site.workspace, &plan)?;
        watch.follow(&effect)?;
        self.rest();
        self.recorder
            .record(Event::Progress { fid: Some(part.id), text: "Its work is merged.".into() });
        self.settle(part, built)?;
        let project = self.site.workspace.root();
        let is_spare =
            |path: &Path| project.join(path).exists() || is_lock_file(&path.to_string_lossy());
        if let Err(why) = worktree.remove(own, &merged, is_spare) {
            self.keep(&worktree.set_aside()?, part, &why);
        }
        Ok(true)
    }

    fn keep(&mut self, root: &Path, part: &Fid, why: &str) {
        self.recorder.notice(format!(
            "The worktree of {} is kept at {}, because {why}.",
            part.id,
            root.display()
        ));
    }
}

impl Annex<'_> {
    async fn build(&mut self, goal: &Fid, part: &Filed) -> Result<Built, Halt> {
        self.turn.sign_on();
        let result = self.set_up_and_build(goal, part).await;
        self.turn.sign_off(result.as_ref().map(|_| "The part is built.".into()));
        result
    }

    async fn set_up_and_build(
        &mut self,
        goal: &Fid,
        Filed { fid, standing, .. }: &Filed,
    ) -> Result<Built, Halt> {
        let turn = &mut self.turn;
        let base =
            turn.judge_against(standing.base.clone().filter(|_| !self.worktree.is_new)).await?;
        turn.revise(fid.id, |_, standing| standing.base = Some(base.clone()))?;
        if let Some(command) = turn.setup_command() {
            let (check, access) = (
                Check { kind: CheckKind::Build, command },
                turn.tools.context().access_for_checks(),
            );
            let problem = match turn.run_check(&check, &base, &access, false, None).await? {
                Ok(trial) if trial.evidence.exit_code == Some(0) => None,
                Ok(trial) => Some(
                    trial
                        .evidence
                        .lacks
                        .unwrap_or_else(|| tail(trial.evidence.output.trim(), 500).into()),
                ),
                Err(refusal) => Some(refusal),
            };
            if let Some(problem) = problem {
                return Err(Halt::Stopped(format!(
                    "`commands.setup` failed in the worktree of {}: {problem}",
                    fid.id
                )));
            }
        }
        turn.build_here(goal, fid, Some(base)).await
    }
}
