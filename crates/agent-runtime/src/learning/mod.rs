//! Learning, as a turn meets it: what a role is taught, what is captured, and the Scribe's review.

mod capture;
mod lore;
mod shelf;
mod study;
mod teaching;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use savant_learning::experience::Journal;
use savant_learning::queue::{Queue, Queued};
use savant_learning::skills::{Catalog, Skills};

use crate::Mind;
use crate::recorder::locked;
use crate::turn::Turn;
pub(crate) use capture::{Attempt, Trail};
pub use study::Study;

/// The tool whose arguments are a draft.
pub(crate) const DRAFTING: &str = "skill_manage";

const MAX_PATTERNS: usize = 20;

/// What a turn learns from, and where it keeps what it learns.
pub struct Learning {
    pub skills: Skills,
    pub catalog: Catalog,
    pub journal: Journal,
    pub mind: Mind,
    /// The roles that may veto a change to a standing document.
    pub judges: Vec<String>,
    /// The turn only tries a skill out, and must leave nothing behind.
    pub is_trial: bool,
    notebook: Mutex<Notebook>,
}

/// What all the roles of a turn have met.
#[derive(Default)]
struct Notebook {
    /// Of the failures, or in a review the one that recurs.
    patterns: BTreeSet<String>,
    is_telling: bool,
    has_drafted: bool,
    has_complained: bool,
    /// The one skill that may be drafted.
    only: Option<String>,
}

impl Learning {
    pub fn new(skills: Skills, journal: Journal, mind: Mind, judges: Vec<String>) -> Self {
        let (catalog, notebook) = (skills.catalog(), Mutex::default());
        Self { skills, catalog, journal, mind, judges, is_trial: false, notebook }
    }

    fn notebook(&self) -> MutexGuard<'_, Notebook> {
        locked(&self.notebook)
    }

    /// Whether the turn may draft a change to `name`.
    fn admits(&self, name: &str) -> Result<(), String> {
        let only =
            self.notebook().only.clone().filter(|only| !only.eq_ignore_ascii_case(name.trim()));
        only.map_or(Ok(()), |only| Err(format!("the user asked for changes to {only} alone")))
    }

    /// Those that a draft's author `named`, or else the recurring ones that its `text` is about, or
    /// else those of this turn.
    fn failures_behind(&self, mut named: Vec<String>, text: &str) -> Vec<String> {
        let (met, recurring) = (
            self.notebook().patterns.clone(),
            self.journal.promoted(jiff::Timestamp::now()).unwrap_or_default(),
        );
        named.retain(|id| met.contains(id) || recurring.iter().any(|pattern| pattern.id == *id));
        let akin = recurring
            .into_iter()
            .filter(|pattern| pattern.is_named_in(text))
            .map(|pattern| pattern.id);
        let choices = [named, akin.collect(), met.into_iter().collect()];
        choices
            .into_iter()
            .find(|ids| !ids.is_empty())
            .into_iter()
            .flatten()
            .take(MAX_PATTERNS)
            .collect()
    }

    /// The operator has put Savant right, which is worth a review.
    pub(crate) fn note_correction(&self) {
        self.notebook().is_telling = true;
    }
}

impl Turn<'_> {
    /// Queues the turn's review if it has anything to teach, and refreshes the agenda. No model is asked.
    pub(crate) async fn take_stock(&mut self) {
        let team = self.team.clone();
        let Notebook { patterns, is_telling, has_drafted, .. } =
            std::mem::take(&mut *team.learning.notebook());
        if team.learning.is_trial {
            return;
        }
        let is_eventful = is_telling || !patterns.is_empty();
        if is_eventful {
            let (session, turn) =
                (self.recorder.session.0.clone(), self.recorder.conversation.turns);
            let queued = Queued {
                session,
                turn,
                patterns: patterns.into_iter().collect(),
                is_telling,
                attempts: 0,
            };
            let queue = Queue::new(&team.records.0);
            queue.prune();
            self.complain(queue.add(&queued));
        }
        let is_due =
            is_eventful || has_drafted || self.fid.is_some() || team.records.has_old_agenda();
        if is_due && self.policy.mode != savant_common::Mode::Analyze {
            // A job's end would put the records back as they were when it started.
            self.tools.context().stop_jobs().await;
            self.complain(team.records.refresh_agenda(&team.learning.skills));
        }
    }

    /// Learning never fails a turn, and says only once that it is not working.
    fn complain<T>(&mut self, result: Result<T, impl ToString>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error.to_string(),
        };
        if !std::mem::replace(&mut self.team.learning.notebook().has_complained, true) {
            self.recorder.notice(format!("Savant goes on without some of its learning: {error}"));
        }
        None
    }
}
