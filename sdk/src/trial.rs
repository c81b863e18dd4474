//! Evidence for a skill: tasks that failed are run again from their snapshots, with it and without.

use std::cmp::{Ordering, Reverse};
use std::path::Path;

use jiff::Timestamp;
use savant_agent_runtime::Assignment;
use savant_common::settings::Hook;
use savant_common::text::{count, headline};
use savant_common::{
    Checkpoint, Event, Mode, ModelId, Outcome, SessionId, Spending, TreeId, UserMessage, Verdict,
};
use savant_learning::LearningError;
use savant_learning::experience::Journal;
use savant_learning::skills::{Bundle, Scope, SkillName};
use savant_store::Store;
use savant_workspace::Shelves;
use serde::Serialize;

use crate::{Error, Frontend, SavantClient, Task};

/// Of the failures that are searched for tasks.
const MAX_FAILURES: usize = 2_000;

/// One run of one task.
#[derive(Debug, Clone, Serialize)]
pub struct Rerun {
    pub task: String,
    pub with_skill: bool,
    /// The model was given the skill's text.
    pub loaded: bool,
    pub verdict: Verdict,
    /// How often the failures behind the skill came again.
    pub recurrences: usize,
    #[serde(flatten)]
    pub spending: Spending,
}

#[derive(Debug, Default, Serialize)]
pub struct SkillTrial {
    pub runs: Vec<Rerun>,
    /// Tasks whose snapshots are gone, or that never had one.
    pub skipped: usize,
    /// The comparison, in a sentence.
    pub conclusion: String,
}

/// How much to run: at most so many tasks, each so often in both ways.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub tasks: usize,
    pub runs: usize,
}

/// A turn as it began.
#[derive(Default)]
struct Past {
    prompt: Option<UserMessage>,
    earlier: Vec<String>,
    tree: Option<TreeId>,
    mode: Mode,
    model: Option<ModelId>,
    must_pass: Vec<String>,
}

impl Past {
    fn of(events: &[Event], wanted: u32) -> Self {
        let (mut past, mut now) = (Self::default(), 0);
        for event in events {
            match event {
                Event::TurnStarted { turn, .. } if *turn > wanted => break,
                Event::TurnStarted { turn, mode, model, .. } => {
                    (now, past.mode, past.model) = (*turn, *mode, Some(model.clone()))
                }
                Event::Prompt(prompt) if now < wanted => {
                    past.earlier.push(headline(&prompt.text, 400).into())
                }
                _ if now < wanted => {}
                Event::Prompt(prompt) => _ = past.prompt.get_or_insert(prompt.clone()),
                Event::MustPass { tests } => past.must_pass.extend(tests.clone()),
                Event::Checkpoint(Checkpoint { folder: None, before, .. }) => {
                    _ = past.tree.get_or_insert(before.tree.clone())
                }
                _ => {}
            }
        }
        past
    }
}

/// Nobody is asked anything, and the draft's text is shown to nobody.
struct Watcher {
    loading: String,
    loaded: bool,
}

impl Frontend for Watcher {
    fn event(&mut self, event: &Event) {
        self.loaded |= matches!(event.inner(), Event::Given { what } if *what == self.loading);
    }
}

impl SavantClient {
    /// Tries the skill's draft against what is released, or with no draft the skill against none. The
    /// project's files are not touched. Of `task`, only the model and its budget count.
    pub async fn try_skill(
        &self,
        (name, scope): (&str, Option<Scope>),
        extent: Extent,
        task: Task,
        mut progress: impl FnMut(&Rerun),
    ) -> Result<SkillTrial, Error> {
        let (library, name) = (self.library(), SkillName::new(name)?);
        let offer = library.offer(&name, scope)?;
        let mut proposals = offer.proposal.clone().into_iter().chain(
            library.ledger(&name, scope)?.into_iter().rev().filter_map(|entry| entry.proposal),
        );
        // One that no failure is behind, such as an import, is tried on the latest failures of any kind.
        let ids =
            proposals.find(|proposal| !proposal.patterns.is_empty()).unwrap_or_default().patterns;
        let counts = |id: &str| ids.is_empty() || ids.iter().any(|own| own == id);
        let failures = self
            .journal()
            .latest(MAX_FAILURES, |failure| failure.fix.is_none() && counts(&failure.pattern))?;
        let (store, snapshots) = (Store::open(&self.home)?, self.snapshots(None)?);
        let (mut trial, mut seen, mut tasks) =
            (SkillTrial::default(), Vec::new(), Vec::<Past>::new());
        for failure in failures.iter().rev() {
            if tasks.len() == extent.tasks || seen.contains(&(&failure.session, failure.turn)) {
                continue;
            }
            seen.push((&failure.session, failure.turn));
            let history = store.history(&SessionId(failure.session.to_string()));
            let past =
                history.map(|history| Past::of(&history.events, failure.turn)).unwrap_or_default();
            match past.prompt.is_some()
                && past.tree.as_ref().is_some_and(|tree| snapshots.has(tree))
            {
                true => tasks.push(past),
                false => trial.skipped += 1,
            }
        }
        if tasks.is_empty() {
            let why = if trial.skipped > 0 {
                "no task that failed has a snapshot here"
            } else {
                "no failure is recorded here"
            };
            return Err(
                LearningError::Refused(format!("`{name}` cannot be tried, because {why}")).into()
            );
        }
        let none = Bundle::default();
        let sides = [offer.proposal.is_none().then_some(&none), Some(&offer.bundle)];
        for (round, past) in
            tasks.iter().flat_map(|past| std::iter::repeat_n(past, extent.runs)).enumerate()
        {
            // Whichever goes second finds the provider's cache warm.
            for with_skill in [round % 2 == 1, round % 2 == 0] {
                let place = self.home.join("worktrees");
                let place = std::fs::create_dir_all(&place)
                    .and_then(|()| tempfile::tempdir_in(&place))
                    .map_err(Error::at(&place))?;
                let tree = past.tree.as_ref().ok_or(Error::NothingTo("try"))?;
                let worktree = snapshots.worktree(
                    &place.path().join(self.root.file_name().unwrap_or("project".as_ref())),
                    tree,
                    true,
                )?;
                let journal = Journal(Shelves::new(&place.path().join("none"), place.path()));
                let mut watcher = Watcher { loading: format!("skill {name}"), loaded: false };
                let skill = sides[usize::from(with_skill)].map(|bundle| (&name, bundle));
                let outcome = self
                    .rerun(
                        past,
                        task.clone(),
                        skill,
                        (worktree.root(), journal.clone()),
                        &mut watcher,
                    )
                    .await?;
                if matches!(outcome.verdict, Verdict::Error | Verdict::Interrupted) {
                    return Err(Error::Trial(outcome.reason));
                }
                let patterns = journal.group(Timestamp::now())?.patterns;
                let run = Rerun {
                    task: headline(past.prompt.as_ref().map_or("", |prompt| &prompt.text), 60)
                        .into(),
                    loaded: with_skill
                        && (watcher.loaded || savant_learning::evolution::is_document(&name)),
                    recurrences: patterns
                        .iter()
                        .filter(|pattern| counts(&pattern.id))
                        .map(|pattern| pattern.count)
                        .sum(),
                    verdict: outcome.verdict,
                    spending: outcome.spending,
                    with_skill,
                };
                progress(&run);
                trial.runs.push(run);
            }
        }
        trial.conclusion = conclude(&trial.runs, offer.bundle.is_empty());
        library.note_trial(&name, scope, offer.bundle.hash(), trial.conclusion.clone())?;
        Ok(trial)
    }

    /// With the project's own settings and trust, but in `root`.
    async fn rerun(
        &self,
        past: &Past,
        task: Task,
        skill: Option<(&SkillName, &Bundle)>,
        (root, journal): (&Path, Journal),
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let Task { model, effort, profile, cancel, budget, .. } =
            self.or_model(task, past.model.clone())?;
        let earlier: String = past
            .earlier
            .iter()
            .map(|text| format!("Done earlier, at the user's request: {text}\n"))
            .collect();
        let mut task = Task {
            mode: Some(if past.mode == Mode::Analyze { Mode::Hybrid } else { past.mode }),
            must_pass: past.must_pass.clone(),
            background: earlier,
            assume_yes: true,
            model,
            effort,
            profile,
            cancel,
            budget,
            ..Task::new(past.prompt.clone().unwrap_or_default())
        };
        let mut setup = self.prepare(&mut task, Assignment::Converse).await?;
        setup.site = (setup.relocate)(root).map_err(Error::Trial)?;
        setup.hooks.push(Hook::CAPTURE);
        // They work on the project itself, or on the world.
        setup.servers.clear();
        (setup.learning.journal, setup.learning.is_trial) = (journal, true);
        if let Some((name, bundle)) = skill {
            setup.learning.catalog =
                std::mem::take(&mut setup.learning.catalog).trying(name, bundle)?;
        }
        Ok(savant_agent_runtime::run(setup, task.prompt, frontend).await)
    }
}

/// The runs of one side, added up.
#[derive(Default)]
struct Tally {
    verified: usize,
    /// Those that failed or were stopped.
    lost: usize,
    recurrences: usize,
    tokens: u64,
    cost_usd: Option<f64>,
}

impl Tally {
    fn of<'a>(runs: impl Iterator<Item = &'a Rerun>) -> Self {
        runs.fold(
            Self { cost_usd: Some(0.0), ..Self::default() },
            |sum, Rerun { verdict, recurrences, spending, .. }| Self {
                verified: sum.verified + usize::from(*verdict == Verdict::Verified),
                lost: sum.lost + usize::from(matches!(verdict, Verdict::Failed | Verdict::Stopped)),
                recurrences: sum.recurrences + recurrences,
                tokens: sum.tokens + spending.usage.input_tokens + spending.usage.output_tokens,
                cost_usd: sum.cost_usd.zip(spending.cost_usd).map(|(sum, cost)| sum + cost),
            },
        )
    }

    fn describe(&self) -> String {
        let Self { verified, lost, recurrences, tokens, cost_usd } = self;
        let cost = cost_usd.map_or(String::new(), |usd| format!(", ${usd:.3}"));
        format!(
            "{verified} verified, {lost} failed or stopped, failure came {}, {tokens} tokens{cost}",
            count(*recurrences, "time")
        )
    }

    /// Verdicts come first: a model that gives up meets no failure.
    fn merit(&self) -> impl Ord + use<> {
        (self.verified as i64 - self.lost as i64, Reverse(self.recurrences))
    }
}

fn conclude(runs: &[Rerun], is_deletion: bool) -> String {
    let [without, with] =
        [false, true].map(|side| Tally::of(runs.iter().filter(|run| run.with_skill == side)));
    let finding = match with.merit().cmp(&without.merit()) {
        _ if !is_deletion && !runs.iter().any(|run| run.loaded) => "The model never loaded it",
        Ordering::Greater => "It helped",
        Ordering::Less => "It did harm",
        Ordering::Equal => "It made no difference",
    };
    let ([with, without], runs) = ([with, without].map(|tally| tally.describe()), runs.len() / 2);
    format!("{finding}, in {} each way.\nWith it: {with}.\nWithout: {without}.", count(runs, "run"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_that_makes_the_model_give_up_has_not_helped() {
        let run = |with_skill, verdict, recurrences| Rerun {
            task: String::new(),
            with_skill,
            loaded: with_skill,
            verdict,
            recurrences,
            spending: Spending::default(),
        };
        for (with, finding) in
            [(Verdict::Stopped, "It did harm"), (Verdict::Unchanged, "It helped")]
        {
            assert!(
                conclude(&[run(false, Verdict::Unchanged, 2), run(true, with, 0)], false)
                    .starts_with(finding)
            );
        }
    }
}
