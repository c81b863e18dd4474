//! Remembering, editing and forgetting.

use jiff::civil::Date;
use rusqlite::params;

use super::claims::{Claim, topic};
use super::database::{Cause, Memories};
use super::terms::digest;
use super::{MAX_TEXT_BYTES, Memory, MemoryError, Note, Remembered, Tier, check, today};

const EDITED: &str = ", edited";

impl Memories {
    /// Stores all of `notes`, each with its date, or none.
    pub fn remember(&self, notes: &[(Note, Date)]) -> Result<Vec<Remembered>, MemoryError> {
        self.write(|| notes.iter().map(|(note, date)| self.add(note, *date)).collect())
    }

    /// The old text leaves the file, as if it were forgotten.
    pub fn edit(&self, id: i64, text: &str) -> Result<Memory, MemoryError> {
        check("text", text, MAX_TEXT_BYTES)?;
        self.erase(|| {
            let old = self.get(id)?;
            let source = format!("{}{EDITED}", old.source.trim_end_matches(EDITED));
            let new = Memory { text: text.trim().into(), source, date: today(), ..old.clone() };
            if let Some(twin) = self.twin(&new)?.filter(|twin| *twin != id) {
                return Err(MemoryError::Duplicate(twin).into());
            }
            self.dismiss(&old)?;
            self.delete(&old)?;
            self.insert(&new)?;
            Ok(new)
        })
    }

    /// Removes all of `ids`, or none. What they superseded stays superseded.
    pub fn forget(&self, ids: &[i64]) -> Result<(), MemoryError> {
        self.erase(|| {
            let memories: Vec<_> = ids.iter().map(|id| self.get(*id)).collect::<Result<_, _>>()?;
            memories
                .iter()
                .try_for_each(|memory| self.dismiss(memory).and_then(|()| self.delete(memory)))
        })
    }

    fn add(&self, note: &Note, date: Date) -> Result<Remembered, Cause> {
        note.check()?;
        let new = unsaved(note, date);
        let mut superseded = self.contradicted(&new)?;
        superseded.extend(note.replaces.map(|id| self.get(id)).transpose()?);
        let twin = self.twin(&new)?;
        let id = twin.map_or_else(|| self.insert(&new), Ok)?;
        if twin.is_some() && new.subject.is_some() {
            // The next fact on this subject must find it.
            let update = "UPDATE memories SET subject = ?2, topic = ?3 WHERE id = ?1";
            self.run(update, params![id, new.subject, topic_of(&new)])?;
        }
        superseded.retain(|old| old.id != id && old.superseded_by.is_none());
        superseded.sort_by_key(|old| old.id);
        superseded.dedup();
        for old in &mut superseded {
            self.retire(old)?;
            self.run("UPDATE memories SET superseded_by = ?2 WHERE id = ?1", [old.id, id])?;
            old.superseded_by = Some(id);
        }
        Ok(Remembered { id, is_new: twin.is_none(), superseded })
    }

    fn contradicted(&self, new: &Memory) -> Result<Vec<Memory>, Cause> {
        let live = |column, hash| {
            let condition = format!("{column} = ?1 AND place = ?2 AND superseded_by IS NULL");
            self.select(&condition, [hash, self.place(new.scope)])
        };
        if let Some(topic) = topic_of(new) {
            return live("topic", topic);
        }
        let Some(claim) = claim_of(new) else { return Ok(Vec::new()) };
        let mut alike = live("frame", claim.frame)?;
        alike.retain(|old| claim_of(old).is_some_and(|old| old.contradicts(&claim)));
        Ok(alike)
    }

    /// The live memory that says just the same.
    fn twin(&self, new: &Memory) -> Result<Option<i64>, Cause> {
        let query = "SELECT id FROM memories
            WHERE digest = ?1 AND place = ?2 AND tier = ?3 AND text = ?4 AND superseded_by IS NULL";
        let values = params![digest(&new.text), self.place(new.scope), new.tier.name(), new.text];
        Ok(self.numbers(query, values)?.pop())
    }

    /// An id of 0 stands for the next one.
    pub(super) fn insert(&self, memory: &Memory) -> Result<i64, Cause> {
        self.run(
            "INSERT INTO memories VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
            params![
                memory.id,
                self.place(memory.scope),
                memory.tier.name(),
                memory.text,
                memory.subject,
                memory.source,
                memory.date.to_string(),
                memory.superseded_by,
                digest(&memory.text),
                topic_of(memory),
                claim_of(memory).map(|claim| claim.frame),
            ],
        )?;
        let id = self.connection.last_insert_rowid();
        if memory.superseded_by.is_none() {
            self.index(id, memory)?;
            self.await_vector(id, memory)?;
        }
        Ok(id)
    }

    pub(super) fn delete(&self, memory: &Memory) -> Result<(), Cause> {
        self.retire(memory)?;
        Ok(self.run("DELETE FROM memories WHERE id = ?1", [memory.id])?)
    }

    /// No search finds it afterwards.
    fn retire(&self, memory: &Memory) -> Result<(), Cause> {
        self.unindex(memory)?;
        self.drop_vector(memory)
    }
}

pub(super) fn unsaved(note: &Note, date: Date) -> Memory {
    let subject = note.subject.as_deref().map(str::trim).filter(|subject| !subject.is_empty());
    Memory {
        id: 0,
        tier: note.tier,
        scope: note.scope,
        text: note.text.trim().into(),
        subject: subject.map(Into::into),
        source: note.source.trim().into(),
        date,
        superseded_by: None,
    }
}

fn topic_of(memory: &Memory) -> Option<i64> {
    memory.subject.as_deref().filter(|_| memory.tier == Tier::Fact).and_then(topic)
}

fn claim_of(memory: &Memory) -> Option<Claim> {
    (memory.tier == Tier::Fact).then(|| Claim::of(&memory.text))?
}
