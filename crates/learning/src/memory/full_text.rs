//! Search by words. Its work is bounded, however long the query and however common its words.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Memory;
use super::database::{Cause, Memories, USER};
use super::search::best;
use super::terms::terms;

const MAX_TERMS: usize = 32;
/// Shared among a query's terms. Of the memories that have a term, the newest are read.
const MAX_POSTINGS: usize = 16_000;
const MAX_COMMON_TERMS: usize = 4;

/// A query's terms, each with a weight that is higher the rarer it is.
pub(super) struct Wording {
    weights: Vec<(String, f32)>,
    pub candidates: Vec<i64>,
}

/// What a memory and a query have in common.
pub(super) struct Overlap {
    pub terms: usize,
    /// The share of the query's weight.
    pub of_query: f32,
    /// The share of the memory's terms.
    pub of_memory: f32,
}

impl Wording {
    pub fn overlap(&self, memory: &Memory) -> Overlap {
        let own: FxHashSet<_> = terms_of(memory).collect();
        let shared: Vec<_> = self.weights.iter().filter(|(term, _)| own.contains(term)).collect();
        let whole: f32 = self.weights.iter().map(|(_, weight)| weight).sum();
        Overlap {
            terms: shared.len(),
            of_query: shared.iter().map(|(_, weight)| weight / whole).sum(),
            of_memory: shared.len() as f32 / own.len().max(1) as f32,
        }
    }
}

impl Memories {
    pub(super) fn wording(&self, query: &str, candidates: usize) -> Result<Wording, Cause> {
        let asked = distinct_terms(query);
        let newest = self.numbers("SELECT coalesce(max(id), 0) FROM memories", [])?[0];
        let (most, mut scores) = (MAX_POSTINGS / asked.len().max(4), FxHashMap::default());
        let (mut weights, mut common) = (Vec::new(), Vec::new());
        for term in asked {
            let ids = self.having(&[&term], most)?;
            let mut count = ids.len().max(1) as f32;
            if ids.len() >= most {
                // The rest are taken to be as dense as those that were read.
                count *= newest as f32 / (newest + 1 - ids[most - 1]) as f32;
                common.push((count, term.clone()));
            }
            let weight = (1.0 + newest as f32 / count).ln();
            ids.into_iter().for_each(|id| *scores.entry(id).or_default() += weight);
            weights.push((term, weight));
        }
        let mut ids = best(scores.into_iter().collect(), candidates);
        // An old memory can be made of common words alone, and still be the only one with them all.
        common.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rarest: Vec<_> =
            common.iter().take(MAX_COMMON_TERMS).map(|(_, term)| &term[..]).collect();
        if rarest.len() > 1 {
            ids.extend(self.having(&rarest, candidates)?);
        }
        Ok(Wording { weights, candidates: ids })
    }

    /// Up to `most` of the project's memories that have all of `terms`, and as many of the user's.
    fn having(&self, terms: &[&str], most: usize) -> rusqlite::Result<Vec<i64>> {
        let query = "SELECT rowid & 0xffffffff FROM words
            WHERE words MATCH ?1 AND rowid >= ?2 AND rowid < ?3 ORDER BY rowid DESC LIMIT ?4";
        let pattern = format!("\"{}\"", terms.join("\" \""));
        let within = |place: i64| {
            self.numbers(query, (&pattern, place << 32, (place + 1) << 32, most as i64))
        };
        Ok([within(self.project)?, within(USER)?].concat())
    }

    pub(super) fn index(&self, id: i64, memory: &Memory) -> Result<(), Cause> {
        let terms = terms_of(memory).collect::<Vec<_>>().join(" ");
        let key = self.place(memory.scope) << 32 | id;
        Ok(self.run("INSERT INTO words (rowid, terms) VALUES (?1, ?2)", (key, terms))?)
    }

    pub(super) fn unindex(&self, memory: &Memory) -> Result<(), Cause> {
        let key = self.place(memory.scope) << 32 | memory.id;
        Ok(self.run("DELETE FROM words WHERE rowid = ?1", [key])?)
    }
}

/// Too many lose their middle, because a request comes before pasted material or after it.
fn distinct_terms(query: &str) -> Vec<String> {
    let (all, mut distinct) = (terms(query).collect::<Vec<_>>(), Vec::new());
    for term in all.iter().zip(all.iter().rev()).flat_map(|(early, late)| [early, late]) {
        if distinct.len() < MAX_TERMS && !distinct.contains(term) {
            distinct.push(term.clone());
        }
    }
    distinct
}

fn terms_of(memory: &Memory) -> impl Iterator<Item = String> {
    terms(&memory.text).chain(memory.subject.iter().flat_map(|subject| terms(subject)))
}
