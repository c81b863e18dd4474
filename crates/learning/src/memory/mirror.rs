//! Facts that follow a list which is kept elsewhere, such as in a file of lessons.

use rustc_hash::FxHashSet;
use savant_common::text::clip;

use super::database::{Cause, Memories};
use super::terms::digest;
use super::writing::unsaved;
use super::{MAX_TEXT_BYTES, Memory, MemoryError, Note, today};

impl Memories {
    /// Makes the project's facts from `source` be `texts`, less those that the operator forgot or
    /// edited. A long text is cut to the limit. Nothing is written unless something changed.
    pub fn mirror(&self, source: &str, texts: &[String]) -> Result<(), MemoryError> {
        let (gone, new) = self.read(|| self.differences(source, texts))?;
        if gone.is_empty() && new.is_empty() {
            return Ok(());
        }
        self.write(|| {
            // Another process may have been quicker.
            let (gone, new) = self.differences(source, texts)?;
            self.run("INSERT OR IGNORE INTO mirrors VALUES (?1, ?2)", (self.project, source))?;
            gone.iter().try_for_each(|memory| self.delete(memory))?;
            new.into_iter().try_for_each(|text| {
                let note = Note { text, source: source.into(), ..Note::default() };
                self.insert(&unsaved(&note, today())).map(drop)
            })
        })
    }

    fn differences(
        &self,
        source: &str,
        texts: &[String],
    ) -> Result<(Vec<Memory>, Vec<String>), Cause> {
        let texts = texts.iter().map(|text| clip(text.trim(), MAX_TEXT_BYTES - '…'.len_utf8()));
        let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
        let wanted: FxHashSet<_> = texts.iter().map(AsRef::as_ref).collect();
        let mut held =
            self.select("source = ?1 AND place = ?2 AND tier = 'fact'", (source, self.project))?;
        let dismissed =
            self.numbers("SELECT digest FROM dismissed WHERE place = ?1", [self.project])?;
        let mut known: FxHashSet<_> =
            held.iter().map(|memory| digest(&memory.text)).chain(dismissed).collect();
        held.retain(|memory| memory.superseded_by.is_none() && !wanted.contains(&memory.text[..]));
        let new = texts.iter().filter(|text| known.insert(digest(text)));
        Ok((held, new.map(ToString::to_string).collect()))
    }

    /// Keeps a mirrored text from coming back. Only its hash stays.
    pub(super) fn dismiss(&self, memory: &Memory) -> Result<(), Cause> {
        let insert = "INSERT OR IGNORE INTO dismissed
            SELECT place, ?3 FROM mirrors WHERE place = ?1 AND source = ?2";
        Ok(self.run(insert, (self.place(memory.scope), &memory.source, digest(&memory.text)))?)
    }
}
