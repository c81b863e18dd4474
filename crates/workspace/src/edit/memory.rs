//! What a model knows of each file. Contents are compared, never times.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use savant_common::SeenFile;

use super::Problem;
use crate::{WorkspacePath, content_hash};

/// Lines of a file that the model is shown in full.
#[derive(Debug, Clone)]
pub struct Excerpt {
    /// From 0.
    pub lines: Range<usize>,
    pub total_lines: usize,
}

#[derive(Debug, Default)]
struct Knowledge {
    hash: String,
    whole: bool,
    shown: Vec<Range<usize>>,
}

#[derive(Debug)]
struct Files {
    known: HashMap<String, Knowledge>,
    unreported: Vec<SeenFile>,
}

#[derive(Debug)]
pub struct FileMemory(Mutex<Files>);

impl FileMemory {
    pub(super) fn new(seen: impl IntoIterator<Item = SeenFile>) -> Self {
        let known = seen.into_iter().map(|SeenFile { path, hash, whole }| {
            (path, Knowledge { hash, whole, shown: Vec::new() })
        });
        Self(Mutex::new(Files { known: known.collect(), unreported: Vec::new() }))
    }

    /// For when the model's history is cleared.
    pub fn forget(&self) {
        self.files().known.clear();
    }

    /// What the model has learned since the last call.
    pub fn take_news(&self) -> Vec<SeenFile> {
        std::mem::take(&mut self.files().unreported)
    }

    /// Notes that the model was shown part of a file that held `bytes`.
    pub fn shown(&self, path: &WorkspacePath, bytes: &[u8], excerpt: Excerpt) {
        self.learn(path, bytes, |known| {
            known.shown.push(excerpt.lines);
            known.shown.sort_by_key(|range| range.start);
            let reach = known.shown.iter().fold(0, |reach, range| {
                if range.start <= reach { reach.max(range.end) } else { reach }
            });
            known.whole |= reach >= excerpt.total_lines;
        });
    }

    /// Whether the model has seen or written every line of `bytes`, the file's present content.
    pub fn knows(&self, path: &WorkspacePath, bytes: &[u8]) -> bool {
        self.check_whole(path, bytes).is_ok()
    }

    /// The files that the model has seen or written any part of.
    pub fn known_paths(&self) -> Vec<String> {
        self.files().known.keys().cloned().collect()
    }

    pub(super) fn written(&self, path: &WorkspacePath, bytes: &[u8], whole: bool) {
        self.learn(path, bytes, |known| known.whole = whole);
    }

    /// Succeeds if the model knows every line of `bytes`, the file's present content.
    pub(super) fn check_whole(&self, path: &WorkspacePath, bytes: &[u8]) -> Result<(), Problem> {
        match self.files().known.get(&path.to_string()) {
            None => Err(Problem::Unread),
            Some(known) if known.hash != content_hash(bytes) => Err(Problem::Stale),
            Some(known) if !known.whole => Err(Problem::PartlyRead),
            Some(_) => Ok(()),
        }
    }

    fn learn(&self, path: &WorkspacePath, bytes: &[u8], update: impl FnOnce(&mut Knowledge)) {
        let (path, hash) = (path.to_string(), content_hash(bytes));
        let mut files = self.files();
        let known = files.known.entry(path.clone()).or_default();
        if known.hash != hash {
            *known = Knowledge { hash: hash.clone(), ..Knowledge::default() };
        }
        update(known);
        let whole = known.whole;
        files.unreported.push(SeenFile { path, hash, whole });
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
