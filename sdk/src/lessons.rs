//! Experiences and lessons, and the Scribe's work on them.

use jiff::Timestamp;
use savant_agent_runtime::{Assignment, Study};
use savant_common::protocol::LEARNINGS;
use savant_common::text::count;
use savant_common::{Mode, ModelId, Outcome, SessionId, Verdict};
use savant_learning::LearningError;
use savant_learning::evolution::DOCUMENTS;
use savant_learning::experience::{Grouping, Pattern};
use savant_learning::lessons::Lesson;
use savant_learning::queue::Queue;
use savant_learning::skills::{Scope, SkillName};
use savant_store::Store;

use crate::briefs::tagged;
use crate::digest::Digest;
use crate::{Budget, Error, Frontend, SavantClient, Task, settings};

const CONVERSATIONS_AT_ONCE: usize = 6;
const MAX_PATTERNS: usize = 12;

const MAX_STEPS: u32 = 20;

impl SavantClient {
    /// The recorded failures, grouped.
    pub fn experiences(&self) -> Result<Grouping, Error> {
        let grouping = self.journal().group(Timestamp::now())?;
        self.refresh_agenda();
        Ok(grouping)
    }

    /// Oldest first.
    pub fn lessons(&self) -> Result<Vec<Lesson>, Error> {
        Ok(self.team_records().lessons()?)
    }

    /// Moves them to the archive, so that they are no longer recalled.
    pub fn retire_lessons(&self, lessons: &[Lesson]) -> Result<(), Error> {
        self.team_records().retire(lessons)?;
        self.mirror_lessons()
    }

    /// Each turn does this too. It keeps what `savant memory` shows up to date meanwhile.
    fn mirror_lessons(&self) -> Result<(), Error> {
        let (redactor, lessons) = (self.redactor(), self.lessons_for_models()?);
        let texts: Vec<_> =
            lessons.iter().map(|lesson| redactor.redact(&lesson.text).into()).collect();
        Ok(self.mind(&settings::user(&self.home)?, &self.environment).mirror(LEARNINGS, &texts)?)
    }

    /// How long an interactive session should be idle before it reviews, if there may be cause to.
    pub fn review_delay(&self) -> Option<std::time::Duration> {
        let is_queued = !Queue::new(&self.journal().0).is_empty();
        let learning = is_queued.then(|| settings::user(&self.home).ok())??.learning;
        learning.review_when_idle.then(|| std::time::Duration::from_secs(learning.idle_seconds))
    }

    /// Has the Scribe learn from the latest conversations that wait for it, apart from `ongoing`. With
    /// nothing to learn it asks no model, and gives `None`. Of `task`, only the model and its budget count.
    pub async fn review_lessons(
        &self,
        task: Task,
        ongoing: Option<&SessionId>,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<Outcome>, Error> {
        let queue = Queue::new(&self.journal().0);
        if queue.is_empty() {
            return Ok(None);
        }
        let (_claim, recurring) = (queue.claim()?, self.recurring_failures()?);
        queue.prune();
        let (store, mut waiting) = (Store::open(&self.home)?, queue.worth_a_review(&recurring));
        waiting.retain(|turns| ongoing.is_none_or(|id| id.0 != turns[0].session));
        let order = store.sessions(Some(&self.root))?;
        waiting
            .sort_by_key(|turns| order.iter().position(|session| session.id.0 == turns[0].session));
        let later = waiting.split_off(waiting.len().min(CONVERSATIONS_AT_ONCE));
        let (mut study, mut digests, mut model) = (Study::default(), String::new(), None);
        for turns in waiting.iter().rev() {
            let session = SessionId(turns[0].session.clone());
            let Ok(history) = store.history(&session) else {
                turns.iter().for_each(|queued| queue.remove(queued));
                continue;
            };
            let digest =
                Digest::of(&history.events, |turn| turns.iter().any(|queued| queued.turn == turn));
            digests += &tagged("conversation", digest.lines);
            (study.operators_words, model) =
                (study.operators_words + &digest.operators_words, digest.model);
            study.conversations.push(session.0);
        }
        if study.conversations.is_empty() {
            return Ok(None);
        }
        let was_met = |pattern: &Pattern| {
            waiting.iter().flatten().any(|queued| queued.patterns.contains(&pattern.id))
        };
        study.patterns = recurring.into_iter().filter(was_met).take(MAX_PATTERNS).collect();
        study.brief =
            [include_str!("../prompts/review.md"), "\n", &self.record(&study.patterns)?, &digests]
                .concat();
        let title =
            format!("The Scribe reviews {}", count(study.conversations.len(), "conversation"));
        let mut outcome = self.study(study, title, self.or_model(task, model)?, frontend).await?;
        for queued in waiting.iter().flatten() {
            match outcome.verdict {
                Verdict::Unchanged => queue.remove(queued),
                Verdict::Stopped => queue.count_attempt(queued)?,
                _ => {}
            }
        }
        outcome.reason.extend(
            (!later.is_empty()).then(|| format!(" The next review takes up {} more.", later.len())),
        );
        self.refresh_agenda();
        self.mirror_lessons().map(|()| Some(outcome))
    }

    /// Has the Scribe draft skills from `lessons`.
    pub async fn lessons_to_skills(
        &self,
        lessons: &[Lesson],
        task: Task,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let (unreleased, shown) = (self.library().unreleased(), self.lessons_for_models()?);
        let lessons: Vec<_> = lessons
            .iter()
            .filter(|lesson| shown.contains(lesson) && !unreleased.is_quoted_by(&lesson.text))
            .collect();
        if lessons.is_empty() {
            return Err(Error::NothingTo("make a new skill of"));
        }
        let patterns = self
            .journal()
            .promoted(Timestamp::now())?
            .into_iter()
            .take(MAX_PATTERNS)
            .collect::<Vec<_>>();
        let lists = tagged("lessons", lessons.iter().map(|lesson| &lesson.text))
            + &self.failure_lines(&patterns)?
            + &self.remedies(&patterns)?;
        let study = Study {
            brief: [include_str!("../prompts/to-skills.md"), "\n", &lists].concat(),
            patterns,
            ..Study::default()
        };
        self.study(
            study,
            format!("Draft skills from {}", count(lessons.len(), "lesson")),
            task,
            frontend,
        )
        .await
    }

    /// Has the Scribe propose changes to the released skills and the standing documents, or to just `name`.
    pub async fn evolve(
        &self,
        name: Option<&str>,
        task: Task,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let (name, library) = (name.map(SkillName::new).transpose()?, self.library());
        let (mut lines, mut patterns) = (Vec::new(), self.recurring_failures()?);
        patterns.truncate(MAX_PATTERNS);
        for skill in library.catalog().skills().filter(|skill| {
            skill.scope != Scope::Shipped && name.as_ref().is_none_or(|name| skill.name == *name)
        }) {
            let entries = library.ledger(&skill.name, Some(skill.scope)).unwrap_or_default();
            let ids: Vec<_> = entries
                .iter()
                .flat_map(|entry| &entry.proposal)
                .flat_map(|proposal| &proposal.patterns)
                .collect();
            let since = entries.last().map_or(Timestamp::MIN, |last| last.at);
            let back: Vec<_> = patterns
                .iter()
                .filter(|pattern| ids.contains(&&pattern.id) && pattern.last > since)
                .map(|pattern| &*pattern.id)
                .collect();
            lines.push(match back.is_empty() {
                true => skill.name.to_string(),
                false => format!(
                    "{}: the failure {} has come back since its release",
                    skill.name,
                    back.join(", ")
                ),
            });
        }
        let is_document =
            |name: &SkillName| DOCUMENTS.iter().any(|(own, ..)| *own == name.as_str());
        if let Some(name) = name.as_ref().filter(|name| lines.is_empty() && !is_document(name)) {
            return Err(LearningError::Refused(format!(
                "`{name}` is no released skill of yours, and no standing document"
            ))
            .into());
        }
        let said = self.recent_requests()?;
        if patterns.is_empty() && said.is_empty() && self.lessons()?.is_empty() {
            return Err(Error::NothingTo("learn from yet"));
        }
        let only =
            name.as_ref().map_or(String::new(), |name| format!("Change nothing but {name}.\n\n"));
        let lists = [
            tagged("skills", lines),
            self.record(&patterns)?,
            self.remedies(&patterns)?,
            tagged("user_said_lately", &said),
        ]
        .concat();
        let brief = [include_str!("../prompts/evolve.md"), "\n", &only, &lists].concat();
        let study = Study {
            brief,
            patterns,
            operators_words: said.join("\n"),
            only: name.map(|name| name.to_string()),
            ..Study::default()
        };
        self.study(study, "Evolve the skills and standing documents".into(), task, frontend).await
    }

    async fn study(
        &self,
        mut study: Study,
        title: String,
        task: Task,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let unreleased = self.library().unreleased();
        study.brief = study
            .brief
            .split_inclusive('\n')
            .filter(|line| !unreleased.is_quoted_by(line))
            .collect();
        let tokens =
            task.budget.tokens.or(Some(settings::user(&self.home)?.learning.review_tokens));
        let Task { model, effort, profile, cancel, budget, .. } = task;
        let budget = Budget { tokens, steps: budget.steps.or(Some(MAX_STEPS)), ..budget };
        let task = Task {
            model,
            effort,
            profile,
            cancel,
            budget,
            mode: Some(Mode::Hybrid),
            ..Task::new(title)
        };
        let outcome = self.assign(task, Assignment::Study(study.into()), frontend).await;
        self.refresh_agenda();
        Ok(outcome)
    }

    /// `task`, with the `last` model if nothing else names one.
    pub(crate) fn or_model(&self, task: Task, last: Option<ModelId>) -> Result<Task, Error> {
        let is_named = self.environment.get("SAVANT_MODEL").is_some_and(|name| !name.is_empty())
            || settings::user(&self.home)?.model.is_some();
        Ok(Task { model: task.model.or(last.filter(|_| !is_named)), ..task })
    }
}
