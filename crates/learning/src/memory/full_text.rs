//! Search by words.

use rustc_hash::{FxHashMap, FxHashSet};

use super::database::{Cause, Memories, USER};
use super::terms::terms;
use super::{Memory, MemoryError};

const MAX_TERMS: usize = 48;
/// Of the memories that have a term, only the newest count.
const MAX_POSTINGS: i64 = 1_000;
const CANDIDATES: usize = 50;

impl Memories {
    /// The live memories that bear on `query`, best first.
    pub fn search(&self, query: &str) -> Result<Vec<Memory>, MemoryError> {
        let mut seen = FxHashSet::default();
        let asked: Vec<_> =
            terms(query).filter(|term| seen.insert(term.clone())).take(MAX_TERMS).collect();
        self.read(|| {
            let mut scores = FxHashMap::<i64, f32>::default();
            for term in &asked {
                let ids = [self.having(term, USER)?, self.having(term, self.project)?].concat();
                let weight = (1.0 + 2.0 * MAX_POSTINGS as f32 / ids.len() as f32).ln();
                ids.into_iter().for_each(|id| *scores.entry(id).or_default() += weight);
            }
            let mut ranked: Vec<_> = scores.into_iter().collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
            let best = ranked.iter().take(CANDIDATES).map(|(id, _)| self.get(*id));
            let mut found: Vec<_> = best.collect::<Result<_, _>>()?;
            found.retain(|memory| {
                let own: FxHashSet<_> = terms_of(memory).collect();
                let shared = asked.iter().filter(|term| own.contains(*term)).count();
                2 * shared >= asked.len() || shared >= 2 && 3 * shared >= asked.len().min(own.len())
            });
            Ok(found)
        })
    }

    fn having(&self, term: &str, place: i64) -> rusqlite::Result<Vec<i64>> {
        let query = "SELECT rowid & 0xffffffff FROM words
            WHERE words MATCH ?1 AND rowid >= ?2 AND rowid < ?3 ORDER BY rowid DESC LIMIT ?4";
        self.numbers(query, (format!("\"{term}\""), place << 32, (place + 1) << 32, MAX_POSTINGS))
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

fn terms_of(memory: &Memory) -> impl Iterator<Item = String> {
    terms(&memory.text).chain(memory.subject.iter().flat_map(|subject| terms(subject)))
}
