//! What a role is told unasked: the standing documents, the list of skills, standards and memories.

use std::path::Path;

use savant_common::Event;
use savant_common::protocol::LEARNINGS;
use savant_common::settings::EditFormat;
use savant_common::text::count;
use savant_workspace::content_hash;

use crate::turn::Turn;

const MAX_LISTING_BYTES: usize = 60_000;
const APPROVED: &str = ", which the user has approved:\n";
const MEMORY: &str = "memory ";

impl Turn<'_> {
    /// For the system prompt.
    pub(crate) fn teachings(&self) -> String {
        if !self.role.is_taught() {
            return String::new();
        }
        let catalog = &self.team.learning.catalog;
        let documents = catalog
            .documents()
            .into_iter()
            .map(|(name, body)| format!("\nThe {name}{APPROVED}{body}\n"));
        // As many bytes as half the window has tokens fill about an eighth of it.
        let room =
            self.client.model().context_tokens.map_or(usize::MAX, |tokens| tokens as usize / 2);
        let listing = match catalog.listing(room.min(MAX_LISTING_BYTES)) {
            listing if listing.is_empty() || self.format == EditFormat::WholeFiles => String::new(),
            listing => format!("\nSkills; load one when it fits the task:\n{listing}"),
        };
        documents.collect::<String>() + &listing
    }

    /// Whether the model still lacks `what`. From now on it counts as given.
    pub(super) fn is_first(&mut self, what: String) -> bool {
        let is_first = !self.recorder.conversation.given.contains(&what);
        if is_first {
            self.recorder.record(Event::Given { what });
        }
        is_first
    }

    /// For a conversation that began before the operator's latest decisions.
    pub(crate) fn news_of_teachings(&mut self) -> String {
        let (now, conversation) = (self.teachings(), &self.recorder.conversation);
        let what = format!("skills {}", content_hash(now.as_bytes()));
        let is_known = match conversation.given.iter().rfind(|given| given.starts_with("skills ")) {
            Some(last) => *last == what,
            None => conversation.preamble.as_ref().is_some_and(|preamble| {
                preamble.system.strip_suffix(&now).is_some_and(|rest| !rest.contains(APPROVED))
            }),
        };
        if is_known {
            return String::new();
        }
        self.recorder.record(Event::Given { what });
        format!(
            "\nThe user has changed your skills or standing documents. Only these hold now:\n{now}"
        )
    }

    /// The standards for the language of `path`, the first time that the role meets it.
    pub(crate) fn standards_for(&mut self, path: &Path) -> String {
        let (team, is_taught) =
            (self.team.clone(), self.role.is_taught() && self.policy.may_write());
        let skills = team
            .learning
            .catalog
            .for_file(path)
            .filter(|_| is_taught && self.format == EditFormat::Tools);
        let mut text = String::new();
        for skill in skills.collect::<Vec<_>>() {
            if self.is_first(format!("skill {}", skill.name)) {
                text.extend(
                    self.open_skill(skill)
                        .ok()
                        .map(|body| format!("\n\n[The skill {}]\n{body}\n", skill.name)),
                );
            }
        }
        text
    }

    /// What is remembered that bears on `task`, and that the model has not had.
    pub(crate) async fn memories_for(&mut self, task: &str) -> String {
        if !self.role.is_taught() || self.format == EditFormat::WholeFiles {
            return String::new();
        }
        let team = self.team.clone();
        if self.recorder.agent.is_none() && !team.learning.is_trial {
            let lessons = self.complain(team.records.lessons_for_models(&self.site.secrets));
            let texts = lessons.map(|all| {
                all.iter()
                    .map(|lesson| self.recorder.redact_known(&lesson.text))
                    .collect::<Vec<_>>()
            });
            texts.map(|texts| self.complain(team.learning.mind.mirror(LEARNINGS, &texts)));
        }
        let given = self
            .recorder
            .conversation
            .given
            .iter()
            .filter_map(|what| what.strip_prefix(MEMORY)?.parse().ok());
        let (given, task): (Vec<i64>, _) = (given.collect(), self.recorder.redact_known(task));
        let recall =
            self.cancel.run_until_cancelled(team.learning.mind.recall(&task, &given)).await;
        let Some(recall) = recall.and_then(|recall| self.complain(recall)) else {
            return String::new();
        };
        recall.problem.iter().for_each(|problem| self.recorder.notice(problem));
        for memory in &recall.memories {
            self.recorder.record(Event::Given { what: format!("{MEMORY}{}", memory.id) });
        }
        if recall.memories.is_empty() {
            return String::new();
        }
        self.recorder.record(Event::Progress {
            fid: None,
            text: format!("recalled {}", count(recall.memories.len(), "note")),
        });
        format!("\n{}\n", self.recorder.redact(&recall.as_data()))
    }
}
