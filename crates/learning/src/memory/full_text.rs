//! Search by words. Its work is bounded, however long the query and however common its words.

use rustc_hash::{FxHashMap, FxHashSet};

use super::database::{Cause, Memories, USER};
use super::search::{CANDIDATES, best};
use super::terms::terms;
use super::{Memory, MemoryError};

const MAX_TERMS: usize = 32;
/// Shared among a query's terms. Of the memories that have a term, the newest are read.
const MAX_POSTINGS: usize = 8_000;
const MAX_COMMON_TERMS: usize = 4;

/// What a query's words lead to. It can be made while the query is still being embedded.
pub struct Wording {
    /// Higher for a rarer term.
    weights: Vec<(String, f32)>,
    pub(super) candidates: Vec<i64>,
}

/// What a memory and a query have in common.
pub(super) struct Overlap {
    pub terms: usize,
    /// The share of the query's weight.
    pub of_query: f32,
    /// The share of the memory's terms.
    pub of_memory: f32,
}

impl Memories {
    pub fn wording(&self, query: &str) -> Result<Wording, MemoryError> {
        self.read(|| self.look_up(distinct_terms(query)))
    }

    fn look_up(&self, asked: Vec<String>) -> Result<Wording, Cause> {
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
        let mut ids = best(scores.into_iter().collect(), CANDIDATES);
        // An old memory can be made of common words alone, and still be the only one with them all.
        common.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rarest: Vec<_> =
            common.iter().take(MAX_COMMON_TERMS).map(|(_, term)| &term[..]).collect();
        if rarest.len() > 1 {
            ids.extend(self.having(&rarest, CANDIDATES)?);
        }
        Ok(Wording { weights, candidates: ids })
    }

    pub(super) fn overlap(&self, wording: &Wording, memory: &Memory) -> Result<Overlap, Cause> {
        let mut query =
            self.connection.prepare_cached("SELECT terms FROM words WHERE rowid = ?1")?;
        let own: String = query.query_row([self.key(memory.id, memory)], |row| row.get(0))?;
        let own: FxHashSet<_> = own.split(' ').collect();
        let shared: Vec<_> =
            wording.weights.iter().filter(|(term, _)| own.contains(&term[..])).collect();
        let whole: f32 = wording.weights.iter().map(|(_, weight)| weight).sum();
        Ok(Overlap {
            terms: shared.len(),
            of_query: shared.iter().map(|(_, weight)| weight / whole).sum(),
            of_memory: shared.len() as f32 / own.len() as f32,
        })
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
        let subject = memory.subject.as_deref().unwrap_or_default();
        let terms = terms(&memory.text).chain(terms(subject)).collect::<Vec<_>>().join(" ");
        Ok(self.run(
            "INSERT INTO words (rowid, terms) VALUES (?1, ?2)",
            (self.key(id, memory), terms),
        )?)
    }

    pub(super) fn unindex(&self, memory: &Memory) -> Result<(), Cause> {
        Ok(self.run("DELETE FROM words WHERE rowid = ?1", [self.key(memory.id, memory)])?)
    }

    fn key(&self, id: i64, memory: &Memory) -> i64 {
        self.place(memory.scope) << 32 | id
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
