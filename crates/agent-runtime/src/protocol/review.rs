//! AUDIT and ADVERSARIAL: the Verifier and the Adversary at work, on a plan or on a change.

use globset::GlobBuilder;
use savant_audit::{Rule, lower};
use savant_code_map::{is_test_path, language_of};
use savant_common::protocol::{FidStatus, Phase, Stage, Target};
use savant_common::settings::{EditFormat, Limits};
use savant_common::text::tail;
use savant_common::{ChangeKind, FileChange, Finding, Mode, Outcome, TreeId, Verdict};
use savant_echo::reports::{Point, Rebuttal, Review};
use savant_echo::{Cycle, Docket, Signal, Stall};

use super::briefs::{exhibit, last_line, tagged, verifiers_view};
use crate::Halt;
use crate::turn::Turn;

const STAYS_OPEN: &str = "A point stays open unless you list it in `settled`.";
const MAX_DIFF_BYTES: usize = 200_000;
const MAX_REQUEST_BYTES: usize = 30_000;

/// The reviewers of one plan or change. The Verifier keeps its context from pass to pass.
pub(crate) struct Panel<'a> {
    pub cycle: Cycle,
    pub docket: Docket,
    verifier: Option<Box<Turn<'a>>>,
    /// The files at the last pass.
    seen: Option<TreeId>,
}

/// What is put before them.
#[derive(Default)]
pub(super) struct Case {
    /// For a reviewer with a fresh context.
    pub whole: String,
    /// For a Verifier who has seen it before.
    pub news: String,
    /// The files that differ from the last pass, if there was one.
    pub changed: Option<Vec<String>>,
    /// What can be cited and is no file, with its number of lines.
    pub exhibits: Vec<(String, usize)>,
}

impl Panel<'_> {
    pub fn new(cycle: Cycle) -> Self {
        Self { cycle, docket: Docket::default(), verifier: None, seen: None }
    }

    /// Takes up the points that an earlier run left open, and that the operator has not accepted.
    pub(super) fn resuming(cycle: Cycle, leftovers: &[Finding], accepted: &[String]) -> Self {
        let open = leftovers
            .iter()
            .filter(|found| Rule::Objection.made(found) && !accepted.contains(&found.id));
        let open = open.map(|found| Point {
            place: format!("{}:{}", found.file, found.line),
            says: found.evidence.clone(),
        });
        Self { docket: Docket { open: open.collect(), ..Docket::default() }, ..Self::new(cycle) }
    }

    /// What it leaves to the operator, after a pass that ended with `result`.
    pub(super) fn leftovers(
        &self,
        result: &Result<(), Stall>,
        tree: Option<&TreeId>,
    ) -> Vec<Finding> {
        let mut findings: Vec<_> =
            self.docket.open.iter().chain(&self.docket.late).map(objection).collect();
        if let Err(Stall::Unreported(cause)) = result {
            findings.push(unreviewed(tree, cause));
        }
        findings
    }
}

pub(crate) fn unreviewed(tree: Option<&TreeId>, cause: &str) -> Finding {
    let evidence = format!("The change has passed no review. {cause}");
    Rule::Unreviewed.at(".", 1, tree.map_or("", |tree| &tree.0), evidence)
}

/// A reviewer's point, as a finding.
pub fn objection(Point { place, says }: &Point) -> Finding {
    let (file, line, _) = Point::locate(place).unwrap_or((".", 1, 1));
    Rule::Objection.at(file, line, says, says)
}

impl<'a> Turn<'a> {
    /// One pass. Afterwards the cycle is at COMPLETE or SELF-CORRECT, unless it has stalled.
    pub(super) async fn hear(
        &mut self,
        panel: &mut Panel<'a>,
        case: &Case,
    ) -> Result<Result<(), Stall>, Halt> {
        for phase in [Phase::Audit, Phase::Adversarial] {
            let stage = panel.cycle.stage();
            if stage.phase != phase {
                break;
            }
            let heard = match phase {
                Phase::Audit => self.verify(panel, case, stage).await,
                _ => self.contest(panel, case, stage).await,
            };
            let signal = match heard {
                Ok(()) => Signal::Reviewed { is_open: !panel.docket.open.is_empty() },
                Err(halt) if halt.is_local() => Signal::Unreported(halt.to_string()),
                Err(halt) => return Err(halt),
            };
            if let Some(id) = self.fid.filter(|_| stage.target == Target::Code) {
                self.hold(id, panel.docket.open.iter().map(objection))?;
            }
            if let Err(stall) = panel.cycle.step(signal) {
                return Ok(Err(stall));
            }
        }
        Ok(Ok(()))
    }

    async fn verify(
        &mut self,
        panel: &mut Panel<'a>,
        case: &Case,
        stage: Stage,
    ) -> Result<(), Halt> {
        let Panel { verifier, docket, .. } = panel;
        let (verifier, task) = match verifier {
            Some(verifier) => {
                let open = tagged("open_points", &docket.numbered());
                (
                    verifier,
                    format!(
                        "{}{open}Review only the open points and what has changed. {STAYS_OPEN}",
                        case.news
                    ),
                )
            }
            None => {
                let earlier = (!docket.open.is_empty())
                    .then(|| format!("{}{STAYS_OPEN}", tagged("open_points", &docket.numbered())));
                (
                    verifier.insert(self.recruit("verifier", stage)?.into()),
                    case.whole.clone() + &earlier.unwrap_or_default(),
                )
            }
        };
        verifier.duty.exhibits = case.exhibits.clone();
        let vet =
            |review: &Review| match review.passes.len() + review.fails.len() + docket.open.len() {
                0 => Err("cite at least one thing that you checked, in `passes`".into()),
                _ => docket.knows(review.settled.iter().copied()),
            };
        let review = verifier.perform(&task, &vet).await?;
        let subject = if stage.target == Target::Plan { "plan" } else { "code" };
        let failed = review
            .fails
            .iter()
            .map(|point| format!("The Verifier failed the {subject}, at {point}"));
        let settled = review
            .settled
            .iter()
            .map(|number| format!("Mended: the point at {}.", docket.open[number - 1].place));
        self.note_down(settled.chain(failed))?;
        docket.hear(review, case.changed.as_deref());
        Ok(())
    }

    async fn contest(
        &mut self,
        Panel { docket, .. }: &mut Panel<'a>,
        case: &Case,
        stage: Stage,
    ) -> Result<(), Halt> {
        self.enter(stage);
        let mut adversary = self.recruit("adversary", stage)?;
        adversary.duty.exhibits = case.exhibits.clone();
        let task = case.whole.clone() + &verifiers_view(docket);
        let vet = |rebuttal: &Rebuttal| docket.knows(rebuttal.refuted.iter().map(|one| one.number));
        let rebuttal = adversary.perform(&task, &vet).await?;
        let subject = if stage.target == Target::Plan { "plan" } else { "code" };
        let refuted = rebuttal.refuted.iter().map(|one| {
            format!(
                "The Adversary refuted the point at {}: {}",
                docket.open[one.number - 1].place,
                one.says
            )
        });
        let failed = rebuttal
            .fails
            .iter()
            .map(|point| format!("The Adversary failed the {subject}, at {point}"));
        self.note_down(refuted.chain(failed))?;
        docket.overrule(rebuttal, case.changed.as_deref());
        Ok(())
    }

    /// Half of the window, at most.
    pub(super) fn room(&self) -> usize {
        self.client
            .model()
            .context_tokens
            .map_or(MAX_DIFF_BYTES, |tokens| MAX_DIFF_BYTES.min(tokens as usize * 2))
    }

    /// Puts `changes` before the panel. `intent` says what they are for, and `reply` is what their
    /// author last said.
    pub(super) async fn hear_change(
        &mut self,
        panel: &mut Panel<'a>,
        (outcome, changes): (&Outcome, &[FileChange]),
        intent: &str,
        reply: &str,
    ) -> Result<Result<(), Stall>, Halt> {
        // What is staged may have lines that the disk lacks.
        let shown = |change: &FileChange| match change.kind {
            ChangeKind::Deleted => change.removed_lines,
            _ => last_line(&change.diff),
        };
        let mut case = Case {
            whole: format!(
                "Review this change.\n\n{intent}{}",
                exhibit(outcome, changes, self.room())
            ),
            exhibits: changes
                .iter()
                .map(|change| (change.path.clone(), shown(change).max(1)))
                .collect(),
            ..Case::default()
        };
        if let Some((seen, tree)) =
            std::mem::replace(&mut panel.seen, outcome.tree.clone()).zip(outcome.tree.as_ref())
        {
            let news = self.watch().await?.snapshots().changes(&seen, tree)?;
            let reply = tagged("author_says", reply);
            case.news = format!(
                "Since the last review:\n\n{}{reply}",
                exhibit(outcome, &news, self.room())
            );
            case.changed = Some(news.into_iter().map(|change| change.path).collect());
            case.whole = format!(
                "This change has had a review. Judge only the points from that, and what has changed since.\n\n{intent}{}",
                case.news
            );
        }
        self.hear(panel, &case).await
    }

    /// Has a change of the Orchestrator's reviewed, if it is large or sensitive. It says whether the
    /// change goes back.
    pub(crate) async fn second_opinion(
        &mut self,
        panel: &mut Option<Panel<'a>>,
        outcome: &mut Outcome,
    ) -> Result<bool, Halt> {
        if !self.awaits_review(outcome, panel.is_some()) {
            return Ok(false);
        }
        if self.format == EditFormat::WholeFiles {
            self.recorder.notice("The change was not reviewed, since this model calls no tools.");
            return Ok(false);
        }
        let (conversation, accepted) =
            (&self.recorder.conversation, self.standards.accepted.clone());
        let intent = tagged("request", tail(&conversation.all_requests(), MAX_REQUEST_BYTES));
        let reply = conversation.last_words();
        let panel = panel.get_or_insert_with(|| Panel::new(Cycle::light(self.team.limits)));
        let _ = panel.cycle.step(Signal::Done);
        let result = self.hear_change(panel, (outcome, &outcome.changes), &intent, &reply).await?;
        let goes_back = result.is_ok() && panel.cycle.stage().phase == Phase::SelfCorrect;
        let findings = match goes_back {
            true => panel.docket.open.iter().map(objection).collect(),
            false => panel.leftovers(&result, outcome.tree.as_ref()),
        };
        lower(outcome, findings, &accepted);
        self.check_files_are_as_judged(outcome).await?;
        Ok(goes_back)
    }

    /// Lowers `outcome` by what earlier work left open, and says whether the reviewers must see it.
    pub(crate) fn awaits_review(&self, outcome: &mut Outcome, has_begun: bool) -> bool {
        if !matches!(outcome.verdict, Verdict::Verified | Verdict::Clean | Verdict::NeedsReview) {
            return false;
        }
        let (conversation, accepted) = (&self.recorder.conversation, &self.standards.accepted);
        let is_open = |id: &_| {
            self.team.records.load(*id).is_ok_and(|filed| filed.fid.status != FidStatus::Closed)
        };
        if let Some(id) = conversation.fid.filter(is_open) {
            let evidence = format!("{id} is unfinished; go on with `savant run --fid {id}`.");
            lower(outcome, [Rule::StepUndone.at(".", 1, &id.to_string(), evidence)], accepted);
        }
        match &conversation.reviewed {
            _ if has_begun => true,
            Some((tree, open)) if Some(tree) == outcome.tree.as_ref() => {
                lower(outcome, open.clone(), accepted);
                false
            }
            _ => self.deserves_review(&outcome.changes),
        }
    }

    /// A review leaves the user time to edit.
    pub(super) async fn check_files_are_as_judged(
        &mut self,
        outcome: &mut Outcome,
    ) -> Result<TreeId, Halt> {
        let watch = self.watch().await?;
        // The last scan has what the checks added, such as a lock file.
        let (judged, present) = (watch.folders[0].latest.tree.clone(), watch.scan()?);
        let edits = watch.snapshots().differing(&judged, &present)?;
        let evidence = "It has changed since the checks ran, so they are not of the final files.";
        lower(
            outcome,
            edits
                .first()
                .map(|path| Rule::Unexamined.at(&path.to_string_lossy(), 1, &present.0, evidence)),
            &[],
        );
        Ok(present)
    }

    fn deserves_review(&self, changes: &[FileChange]) -> bool {
        let review = &self.standards.review;
        let source = changes
            .iter()
            .filter(|change| language_of(&change.path).is_some() && !is_test_path(&change.path));
        let is_sensitive = |pattern: &String| {
            let glob =
                GlobBuilder::new(pattern.trim_end_matches('/')).case_insensitive(true).build();
            let matcher = glob.map(|glob| glob.compile_matcher());
            let mut paths =
                changes.iter().flat_map(|change| std::path::Path::new(&change.path).ancestors());
            matcher.is_ok_and(|matcher| paths.any(|path| matcher.is_match(path)))
        };
        !changes.is_empty()
            && (self.policy.mode == Mode::Strict
                || source.map(|change| change.added_lines + change.removed_lines).sum::<usize>()
                    >= review.min_lines
                || review.sensitive.iter().any(is_sensitive))
    }

    pub(crate) async fn review_alone(&mut self, mut outcome: Outcome) -> Result<Outcome, Halt> {
        let stage = Stage::code(Phase::Audit);
        self.enter(stage);
        let mut panel = Panel::new(Cycle::new(stage, Limits { passes: 1, ..self.team.limits }));
        let intent = tagged("request", &self.task);
        let result =
            self.hear_change(&mut panel, (&outcome, &outcome.changes), &intent, "").await?;
        let leftovers = panel.leftovers(&result, outcome.tree.as_ref());
        outcome.reason +=
            if leftovers.is_empty() { " The reviewers have no objection." } else { "" };
        lower(&mut outcome, leftovers, &self.standards.accepted);
        Ok(outcome)
    }
}
