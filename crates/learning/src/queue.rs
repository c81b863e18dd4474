//! The turns that wait for the Scribe's review. Each is a file, so no process loses another's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use savant_workspace::Shelves;
use serde::{Deserialize, Serialize};

use crate::experience::{Pattern, WINDOW_DAYS};
use crate::{LearningError, files};

/// A review that spends tokens and gives no report is not tried for ever.
const MAX_ATTEMPTS: u32 = 2;
const MAX_TURNS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub session: String,
    pub turn: u32,
    /// The failures in it.
    pub patterns: Vec<String>,
    /// It is worth a review even if none of those recurs.
    pub is_telling: bool,
    #[serde(default)]
    pub attempts: u32,
}

#[derive(Debug, Clone)]
pub struct Queue(PathBuf);

impl Queue {
    pub fn new(shelves: &Shelves) -> Self {
        Self(shelves.own.join("reviews"))
    }

    pub fn add(&self, queued: &Queued) -> Result<(), LearningError> {
        let path = self.path(queued);
        // It is written as a turn ends, and is not worth a wait for the disk.
        fs::create_dir_all(&self.0)
            .and_then(|()| fs::write(&path, files::line(queued)))
            .map_err(LearningError::at(&path))
    }

    /// The conversations that are telling, or in which one of the `recurring` failures was met.
    pub fn worth_a_review(&self, recurring: &[Pattern]) -> Vec<Vec<Queued>> {
        let recurs = |id: &String| recurring.iter().any(|pattern| pattern.id == *id);
        let is_worth = |queued: &Queued| queued.is_telling || queued.patterns.iter().any(recurs);
        self.waiting().into_values().filter(|turns| turns.iter().any(is_worth)).collect()
    }

    /// Forgets the turns whose failures are too old to recur, and the oldest past a limit.
    pub fn prune(&self) {
        let window = Duration::from_secs(WINDOW_DAYS as u64 * 24 * 3_600);
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut turns: Vec<_> = entries
            .filter_map(|entry| {
                Some((entry.metadata().ok()?.modified().ok()?.elapsed().ok()?, entry.path()))
            })
            .collect();
        turns.sort();
        let spare = turns
            .into_iter()
            .enumerate()
            .filter(|(place, (age, _))| *place >= MAX_TURNS || *age > window);
        spare.for_each(|(_, (_, path))| drop(fs::remove_file(path)));
    }

    pub fn is_empty(&self) -> bool {
        fs::read_dir(&self.0).into_iter().flatten().next().is_none()
    }

    /// By conversation, with the turns in order.
    fn waiting(&self) -> BTreeMap<String, Vec<Queued>> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut turns: Vec<Queued> =
            entries.filter_map(|entry| files::load(&entry.path()).ok()?).collect();
        turns.sort_by_key(|queued| queued.turn);
        let mut conversations = BTreeMap::<_, Vec<_>>::new();
        for queued in turns {
            conversations.entry(queued.session.clone()).or_default().push(queued);
        }
        conversations
    }

    /// No other process reviews for as long as what it gives is kept.
    pub fn claim(&self) -> Result<File, LearningError> {
        let latch = files::latch(&self.0.with_extension("lock"))?;
        latch.try_lock().map(|()| latch).map_err(|_| LearningError::Busy("at work on the review"))
    }

    pub fn remove(&self, queued: &Queued) {
        let _ = fs::remove_file(self.path(queued));
    }

    pub fn count_attempt(&self, queued: &Queued) -> Result<(), LearningError> {
        if queued.attempts + 1 < MAX_ATTEMPTS {
            return self.add(&Queued { attempts: queued.attempts + 1, ..queued.clone() });
        }
        self.remove(queued);
        Ok(())
    }

    fn path(&self, Queued { session, turn, .. }: &Queued) -> PathBuf {
        self.0.join(format!("{session}.{turn}.json"))
    }
}
