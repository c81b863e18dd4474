//! Search by meaning.
//!
//! A query is first compared with one bit for each dimension, which are stored in blocks so that
//! they can be read quickly. Only the nearest are then compared with the vectors themselves.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use rusqlite::OptionalExtension;

use super::database::{Cause, Memories, USER};
use super::search::best;
use super::{Memory, MemoryError};

const BLOCK_IDS: i64 = 256;
/// Further dimensions would add more to the time than to the first choice.
const MAX_CODE_BITS: usize = 512;
const SHORTLIST: usize = 256;
/// As two ranges, because `!=` would read the whole index.
const LACKING: &str = "SELECT id FROM vectors WHERE place IN (0, ?1) AND model < ?2
    UNION ALL SELECT id FROM vectors WHERE place IN (0, ?1) AND model > ?2";

/// A query as a vector of length 1.
pub struct Meaning<'a> {
    /// Only the vectors that this model made are compared with it.
    pub model: &'a str,
    pub vector: &'a [f32],
    /// The cosine that the model gives to unrelated texts.
    pub baseline: f32,
}

impl Memories {
    /// Up to `most` live memories that have no vector from `model`.
    pub fn without_vectors(&self, model: &str, most: usize) -> Result<Vec<Memory>, MemoryError> {
        let condition = format!("id IN ({LACKING} LIMIT ?3)");
        self.read(|| self.select(&condition, (self.project, model, most as i64)))
    }

    pub fn count_without_vectors(&self, model: &str) -> Result<usize, MemoryError> {
        self.read(|| Ok(self.numbers(LACKING, (self.project, model))?.len()))
    }

    /// A memory that has changed since it was read is left without.
    pub fn attach(&self, model: &str, vectors: &[(Memory, Vec<f32>)]) -> Result<(), MemoryError> {
        let update = "UPDATE vectors SET model = ?2, vector = ?3
            WHERE id = ?1 AND (SELECT text FROM memories WHERE id = ?1) = ?4";
        self.write(|| {
            let mut blocks = BTreeSet::new();
            for (memory, vector) in vectors {
                self.run(update, (memory.id, model, quantised(vector), &memory.text))?;
                blocks.insert((self.place(memory.scope), memory.id / BLOCK_IDS));
            }
            blocks.into_iter().try_for_each(|(place, block)| self.encode_block(place, block))
        })
    }

    /// Those of every project.
    pub fn drop_vectors(&self) -> Result<(), MemoryError> {
        let statements = "DELETE FROM codes; UPDATE vectors SET model = '', vector = NULL";
        self.erase(|| Ok(self.connection.execute_batch(statements)?))
    }

    pub(super) fn await_vector(&self, id: i64, memory: &Memory) -> Result<(), Cause> {
        Ok(self.run(
            "INSERT INTO vectors (id, place) VALUES (?1, ?2)",
            [id, self.place(memory.scope)],
        )?)
    }

    pub(super) fn drop_vector(&self, memory: &Memory) -> Result<(), Cause> {
        let delete = "DELETE FROM vectors WHERE id = ?1 RETURNING vector IS NOT NULL";
        match self.numbers(delete, [memory.id])?[..] {
            [1] => self.encode_block(self.place(memory.scope), memory.id / BLOCK_IDS),
            _ => Ok(()),
        }
    }

    /// A block's entries are each the id's offset in one byte, and then the code.
    fn encode_block(&self, place: i64, block: i64) -> Result<(), Cause> {
        let mut query = self.connection.prepare_cached(
            "SELECT id, model, vector FROM vectors
             WHERE id >= ?2 AND id < ?3 AND +place = ?1 AND vector IS NOT NULL",
        )?;
        let mut rows = query.query([place, block * BLOCK_IDS, (block + 1) * BLOCK_IDS])?;
        let mut codes = BTreeMap::<(String, i64), Vec<u8>>::new();
        while let Some(row) = rows.next()? {
            let vector = row.get_ref(2)?.as_blob()?;
            let entries = codes.entry((row.get(1)?, vector.len() as i64)).or_default();
            entries.push((row.get::<_, i64>(0)? % BLOCK_IDS) as u8);
            entries.extend(code(vector).into_iter().flat_map(u64::to_le_bytes));
        }
        self.run("DELETE FROM codes WHERE place = ?1 AND block = ?2", [place, block])?;
        Ok(codes.into_iter().try_for_each(|((model, dimensions), entries)| {
            let insert = "INSERT INTO codes VALUES (?1, ?2, ?3, ?4, ?5)";
            self.run(insert, (place, block, model, dimensions, entries))
        })?)
    }

    /// The ids of the `most` memories that are most like `meaning`.
    pub(super) fn nearest(&self, meaning: &Meaning<'_>, most: usize) -> Result<Vec<i64>, Cause> {
        let mut query = self.connection.prepare(
            "SELECT block, entries FROM codes
             WHERE place IN (?1, ?2) AND model = ?3 AND dimensions = ?4",
        )?;
        let mut rows =
            query.query((USER, self.project, meaning.model, meaning.vector.len() as i64))?;
        let (wanted, mut shortlist) = (code(&quantised(meaning.vector)), BinaryHeap::new());
        while let Some(row) = rows.next()? {
            let first = row.get::<_, i64>(0)? * BLOCK_IDS;
            for entry in row.get_ref(1)?.as_blob()?.chunks_exact(1 + 8 * wanted.len()) {
                let words = entry[1..].as_chunks().0.iter().zip(&wanted);
                let distance: u32 =
                    words.map(|(a, b)| (u64::from_le_bytes(*a) ^ b).count_ones()).sum();
                let near = (distance, first + i64::from(entry[0]));
                if shortlist.len() < SHORTLIST {
                    shortlist.push(near);
                } else if let Some(mut worst) = shortlist.peek_mut().filter(|worst| near < **worst)
                {
                    *worst = near;
                }
            }
        }
        let scored = shortlist
            .into_iter()
            .map(|(_, id)| Ok((id, self.likeness(id, meaning)?.unwrap_or(0.0))));
        Ok(best(scored.collect::<Result<_, Cause>>()?, most))
    }

    /// About 0 for an unrelated memory and 1 for the same words. `None` if it has no such vector.
    pub(super) fn likeness(&self, id: i64, meaning: &Meaning<'_>) -> Result<Option<f32>, Cause> {
        let mut query = self
            .connection
            .prepare_cached("SELECT vector FROM vectors WHERE id = ?1 AND model = ?2")?;
        let vector: Option<Vec<u8>> =
            query.query_row((id, meaning.model), |row| row.get(0)).optional()?;
        Ok(vector.filter(|vector| vector.len() == meaning.vector.len()).map(|vector| {
            let values = || vector.iter().map(|byte| f32::from(byte.cast_signed()));
            let dot: f32 = values().zip(meaning.vector).map(|(a, b)| a * b).sum();
            let cosine = dot / values().map(|value| value * value).sum::<f32>().sqrt();
            (cosine - meaning.baseline) / (1.0 - meaning.baseline).max(0.01)
        }))
    }
}

/// One signed byte for each dimension. Only the direction is kept.
fn quantised(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(0.0, |largest, value| value.abs().max(largest));
    vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect()
}

/// The signs of a quantised vector.
fn code(vector: &[u8]) -> Vec<u64> {
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 1 | u64::from(byte >> 7));
    vector.chunks(64).take(MAX_CODE_BITS / 64).map(word).collect()
}
