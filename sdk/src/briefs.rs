//! What the Scribe is told of what Savant knows already.

use savant_agent_runtime::live_events;
use savant_common::text::{clip, one_line};
use savant_common::{Event, SessionId};
use savant_learning::evolution::{DOCUMENTS, MAX_BYTES};
use savant_learning::experience::{Experience, Pattern};
use savant_learning::lessons::Lesson;
use savant_learning::skills::Standing;
use savant_store::Store;

use crate::digest::Digest;
use crate::{Error, SavantClient};

const MAX_LESSONS: usize = 60;
const MAX_REMEDIES: usize = 4;

impl SavantClient {
    pub(crate) fn lessons_for_models(&self) -> Result<Vec<Lesson>, Error> {
        Ok(self.team_records().lessons_for_models(&*self.project_secrets()?)?)
    }

    /// What is known already, so that the Scribe does not learn it again.
    pub(crate) fn record(&self, patterns: &[Pattern]) -> Result<String, Error> {
        let (lessons, catalog) = (self.lessons_for_models()?, self.library().catalog());
        let texts = catalog.documents();
        let documents = DOCUMENTS.iter().map(|(name, _, purpose)| {
            let bytes: usize = texts
                .iter()
                .filter(|(own, _)| own.as_str() == *name)
                .map(|(_, body)| body.len())
                .sum();
            format!("{name}, {bytes} of {MAX_BYTES} bytes: {purpose}")
        });
        let latest =
            lessons[lessons.len().saturating_sub(MAX_LESSONS)..].iter().map(|lesson| &lesson.text);
        Ok(tagged("standing_documents", documents)
            + &tagged("known_lessons", latest)
            + &self.failure_lines(patterns)?)
    }

    /// A draft's name is its text too, so only its existence is told.
    pub(crate) fn failure_lines(&self, patterns: &[Pattern]) -> Result<String, Error> {
        let (library, mut answers) = (self.library(), Vec::new());
        for skill in library.summaries()?.iter().filter(|_| !patterns.is_empty()) {
            let draft = library.draft(&skill.name, Some(skill.scope)).ok().flatten();
            answers.extend(
                draft.map(|draft| (draft.proposal.patterns, " A draft for it waits.".to_owned())),
            );
            let entries = library.ledger(&skill.name, Some(skill.scope)).unwrap_or_default();
            let answer = match skill.standing {
                Standing::Released => format!(" The skill {} is meant to prevent it.", skill.name),
                _ => " The user released a skill for it, and then took it back.".into(),
            };
            answers.extend(
                entries
                    .into_iter()
                    .filter_map(|entry| Some((entry.proposal?.patterns, answer.clone()))),
            );
        }
        let lines = patterns.iter().map(|Pattern { id, tool, error, recent, fix, .. }| {
            let fix =
                fix.as_ref().map_or(String::new(), |fix| format!(" It last ended thus: {fix}."));
            let answer =
                answers.iter().find(|(ids, _)| ids.contains(id)).map_or("", |(_, answer)| answer);
            let fid = self
                .team_records()
                .fid_for(id)
                .map_or(String::new(), |fid| format!(" {fid} is open on it."));
            format!("{id}, {recent} times in {tool}: `{error}`.{fix}{answer}{fid}")
        });
        Ok(tagged("recurring_failures", lines))
    }

    /// The latest turns in which `patterns` were overcome, which show how.
    pub(crate) fn remedies(&self, patterns: &[Pattern]) -> Result<String, Error> {
        let is_fix = |own: &Experience| {
            own.fix.is_some() && patterns.iter().any(|pattern| pattern.id == own.pattern)
        };
        let (store, mut fixes) =
            (Store::open(&self.home)?, self.journal().latest(MAX_REMEDIES, is_fix)?);
        fixes.dedup_by(|a, b| (&a.session, a.turn) == (&b.session, b.turn));
        let digests = fixes.iter().filter_map(|fix| {
            let history = store.history(&SessionId(fix.session.to_string())).ok()?;
            Some(tagged("conversation", Digest::of(&history.events, |turn| turn == fix.turn).lines))
        });
        Ok(digests.collect())
    }

    /// The start of each of the operator's latest messages in this project.
    pub(crate) fn recent_requests(&self) -> Result<Vec<String>, Error> {
        let (store, mut said) = (Store::open(&self.home)?, Vec::new());
        for session in store.sessions(Some(&self.root))?.iter().take(10).rev() {
            let events = store.history(&session.id)?.events;
            said.extend(live_events(&events).into_iter().filter_map(|event| match event {
                Event::Prompt(prompt) => Some(clip(&prompt.text, 400).into_owned()),
                _ => None,
            }));
        }
        Ok(said.split_off(said.len().saturating_sub(40)))
    }
}

/// Each item on a line of its own, or nothing if there is none.
pub(crate) fn tagged(tag: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines: String =
        items.into_iter().map(|item| format!("- {}\n", one_line(item.as_ref()))).collect();
    if lines.is_empty() { lines } else { format!("<{tag}>\n{lines}</{tag}>\n\n") }
}
