//! Groups failures that are alike, and follows them over time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Journal;
use crate::LearningError;
use crate::evolution::stems;

pub const PROMOTED_AT: usize = 3;
pub const WINDOW_DAYS: i64 = 14;
const COMMONPLACES: &str = "after argument before change command directory edit error exit fail file found line other run status succeeded such test this try verified";
const WINDOW_MS: i64 = WINDOW_DAYS * 24 * 3_600_000;
/// Some 60,000 records, which is far more than a fortnight brings.
const RECENT_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pattern {
    pub id: String,
    pub tool: String,
    /// As it read the first time.
    pub error: String,
    pub count: usize,
    /// Within the window.
    pub recent: usize,
    pub promoted: bool,
    pub last: Timestamp,
    /// What ended it most recently.
    pub fix: Option<String>,
}

impl Pattern {
    /// Whether `text` names something that is particular to this failure or its fix.
    pub fn is_named_in(&self, text: &str) -> bool {
        let own = &stems(&format!("{} {}", self.error, self.fix.as_deref().unwrap_or_default()))
            - &stems(COMMONPLACES);
        own.intersection(&stems(text)).any(|word| word.len() > 2)
    }
}

#[derive(Debug, Default)]
pub struct Grouping {
    /// The most pressing first.
    pub patterns: Vec<Pattern>,
    /// Lines that could not be read.
    pub damaged: usize,
}

/// Failures and conversations, in the fortnight before a release and since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Trend {
    pub failures: [usize; 2],
    pub conversations: [usize; 2],
}

impl Trend {
    /// One or two returns prove nothing.
    pub fn is_worse(&self) -> bool {
        let ([before, since], [earlier, later]) = (self.failures, self.conversations);
        since >= PROMOTED_AT && since * earlier.max(1) > before * later.max(1)
    }
}

impl Journal {
    pub fn group(&self, now: Timestamp) -> Result<Grouping, LearningError> {
        self.group_last(u64::MAX, now)
    }

    /// It takes a bounded time, however long the file.
    pub fn promoted(&self, now: Timestamp) -> Result<Vec<Pattern>, LearningError> {
        let mut patterns = self.group_last(RECENT_BYTES, now)?.patterns;
        patterns.retain(|pattern| pattern.promoted);
        Ok(patterns)
    }

    fn group_last(&self, bytes: u64, now: Timestamp) -> Result<Grouping, LearningError> {
        let (mut places, mut patterns) = (FxHashMap::<u64, usize>::default(), Vec::new());
        let start = now.as_millisecond() - WINDOW_MS;
        let damaged = self.visit(bytes, |experience| {
            let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(&experience.pattern);
            let place = *places.entry(key).or_insert_with(|| {
                patterns.push(Pattern {
                    id: experience.pattern.into(),
                    tool: experience.tool.into(),
                    error: experience.error.into(),
                    count: 0,
                    recent: 0,
                    promoted: false,
                    last: Timestamp::MIN,
                    fix: None,
                });
                patterns.len() - 1
            });
            let pattern = &mut patterns[place];
            if experience.fix.is_some() {
                pattern.fix = experience.fix;
                return;
            }
            pattern.count += 1;
            pattern.recent += usize::from(experience.at.as_millisecond() >= start);
            pattern.promoted = pattern.recent >= PROMOTED_AT;
            pattern.last = pattern.last.max(experience.at);
        })?;
        patterns.retain(|pattern| pattern.count > 0);
        patterns.sort_by_cached_key(|own| std::cmp::Reverse((own.recent, own.count, own.last)));
        Ok(Grouping { patterns, damaged })
    }

    /// `conversations_ms` says when each of the project's conversations was last at work.
    pub fn trend(
        &self,
        patterns: &[String],
        release: Timestamp,
        conversations_ms: impl Iterator<Item = i64>,
    ) -> Result<Trend, LearningError> {
        let (mut trend, release) = (Trend::default(), release.as_millisecond());
        let tally = |counts: &mut [usize; 2], at: i64| {
            counts[usize::from(at > release)] += usize::from(at >= release - WINDOW_MS)
        };
        conversations_ms.for_each(|at| tally(&mut trend.conversations, at));
        self.visit(u64::MAX, |experience| {
            if experience.fix.is_none() && patterns.iter().any(|id| *id == experience.pattern) {
                tally(&mut trend.failures, experience.at.as_millisecond());
            }
        })?;
        Ok(trend)
    }
}
