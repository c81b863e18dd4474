//! Fuses the search by words with the search by meaning, and keeps only what is relevant.
//!
//! It adds scores, not ranks, since a rank cannot say that even the best match is a poor one. The
//! weight and the floors were chosen on the tuning half of `evals/memory`.

use rustc_hash::FxHashSet;

use super::full_text::{Overlap, Wording};
use super::{Meaning, Memories, Memory, MemoryError};

/// From each kind of search.
pub(super) const CANDIDATES: usize = 40;
const WORDS_WEIGHT: f32 = 0.2;
/// The least score at which a memory with a vector is relevant.
const FLOOR: f32 = 0.35;
/// A memory must score this share of the best one's score.
const NEAR_BEST: f32 = 0.75;

impl Memories {
    /// The live memories that bear on a query, best first.
    pub fn search(
        &self,
        wording: &Wording,
        meaning: Option<&Meaning<'_>>,
    ) -> Result<Vec<Memory>, MemoryError> {
        self.read(|| {
            let nearest = meaning.map(|meaning| self.nearest(meaning, CANDIDATES)).transpose()?;
            let ids: FxHashSet<_> =
                wording.candidates.iter().chain(nearest.iter().flatten()).collect();
            let mut found = Vec::new();
            for &id in ids {
                // Another process may have taken it away since the words were looked up.
                let live = "id = ?1 AND place IN (0, ?2) AND superseded_by IS NULL";
                let Some(memory) = self.select(live, [id, self.project])?.pop() else { continue };
                let likeness = meaning.map_or(Ok(None), |meaning| self.likeness(id, meaning))?;
                found.extend(
                    score(&self.overlap(wording, &memory)?, likeness).map(|score| (score, memory)),
                );
            }
            found.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.id.cmp(&a.1.id)));
            let (least, mut texts) =
                (found.first().map_or(0.0, |best| best.0 * NEAR_BEST), FxHashSet::default());
            found.retain(|(score, memory)| *score >= least && texts.insert(memory.text.clone()));
            Ok(found.into_iter().map(|(_, memory)| memory).collect())
        })
    }
}

/// `None` if the memory is not relevant.
fn score(overlap: &Overlap, likeness: Option<f32>) -> Option<f32> {
    // A long prompt is mostly about other things, but can hold much of a memory.
    let is_held = overlap.terms >= 3 && overlap.of_memory >= 0.5;
    let words = overlap.of_query.max(if is_held { overlap.of_memory } else { 0.0 });
    let Some(likeness) = likeness else {
        return (words >= if overlap.terms >= 2 { 0.3 } else { 0.4 }).then_some(words);
    };
    let fused = likeness + WORDS_WEIGHT * words;
    // A model knows little of rare names, or of languages that it was not trained on.
    Some(if words >= 0.75 { fused.max(FLOOR) } else { fused }).filter(|score| *score >= FLOOR)
}

/// The ids with the `most` highest scores, in no order. The newer wins a tie.
pub(super) fn best(mut scores: Vec<(i64, f32)>, most: usize) -> Vec<i64> {
    if scores.len() > most {
        scores.select_nth_unstable_by(most, |a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    }
    scores.into_iter().take(most).map(|(id, _)| id).collect()
}
