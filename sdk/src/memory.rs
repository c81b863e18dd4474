//! The operator's own dealings with memory.

use std::path::Path;

use savant_agent_runtime::Mind;
pub use savant_agent_runtime::Recall;
use savant_common::Environment;
use savant_common::redact::Redactor;
use savant_common::settings::{MemorySettings, Settings};
use savant_common::text::decode;
use savant_learning::memory::{Date, Memories, MemoryError, today};
pub use savant_learning::memory::{Memory, Note, Remembered, Scope, Tier};
use serde::Deserialize;

use crate::{Error, SavantClient};

/// A line of a file to import. It is a [`Memory`] in which only the text is required.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `text`")]
struct Line {
    text: String,
    #[serde(default)]
    tier: Tier,
    #[serde(default)]
    scope: Scope,
    subject: Option<String>,
    source: Option<String>,
    date: Option<Date>,
    superseded_by: Option<i64>,
    #[serde(rename = "id")]
    _id: Option<i64>,
}

impl SavantClient {
    pub(crate) fn mind(&self, settings: &Settings, _keys: &Environment) -> Mind {
        Mind::new(&self.home, &self.root, settings)
    }

    /// The user's and this project's, oldest first.
    pub fn memories(&self, with_superseded: bool) -> Result<Vec<Memory>, Error> {
        let memories = Memories::existing(&self.home, &self.root)?;
        Ok(memories.map_or(Ok(Vec::new()), |memories| memories.list(with_superseded))?)
    }

    /// What a turn with this prompt would be given, even where automatic recall is off.
    pub async fn recall(&self, query: &str, text_only: bool) -> Result<Recall, Error> {
        let mut settings = self.effective_settings()?.settings;
        if settings.memory.recall_tokens == 0 {
            settings.memory.recall_tokens = MemorySettings::default().recall_tokens;
        }
        settings.memory.embeddings.take_if(|_| text_only);
        Ok(self.mind(&settings, &self.environment).recall(query, &[]).await?)
    }

    pub async fn remember(&self, note: Note) -> Result<Remembered, Error> {
        let note = redacted(note, &self.redactor_with_secrets()?);
        let mind = self.mind(&self.effective_settings()?.settings, &self.environment);
        Ok(mind.remember(vec![note]).await?.remove(0))
    }

    pub fn edit_memory(&self, id: i64, text: &str) -> Result<Memory, Error> {
        let memories =
            Memories::existing(&self.home, &self.root)?.ok_or(MemoryError::Unknown(id))?;
        Ok(memories.edit(id, &self.redactor_with_secrets()?.redact(text))?)
    }

    pub fn forget(&self, ids: &[i64]) -> Result<(), Error> {
        let Some(first) = ids.first() else { return Ok(()) };
        let memories = Memories::existing(&self.home, &self.root)?;
        Ok(memories.ok_or(MemoryError::Unknown(*first))?.forget(ids)?)
    }

    /// Stores each line of JSON in `file` that is not marked as superseded, or none of them.
    pub fn import_memories(&self, file: &Path) -> Result<Vec<Remembered>, Error> {
        let bytes = savant_workspace::read_regular(file)?;
        let (redactor, today, mut notes) = (self.redactor_with_secrets()?, today(), Vec::new());
        for (number, text) in (1..).zip(decode(&bytes).lines()) {
            let malformed = |problem| Error::Settings {
                place: format!("{}:{number}", file.display()),
                problem,
            };
            if text.trim().is_empty() {
                continue;
            }
            let Line { text, tier, scope, subject, source, date, superseded_by, .. } =
                serde_json::from_str(text)
                    .map_err(|error| malformed(error.to_string().replace("line 1 ", "")))?;
            let source = source.unwrap_or_else(|| "import".into());
            let note =
                redacted(Note { tier, scope, text, subject, replaces: None, source }, &redactor);
            note.check().map_err(|error| malformed(error.to_string()))?;
            notes.extend(superseded_by.is_none().then_some((note, date.unwrap_or(today))));
        }
        Ok(Memories::open(&self.home, &self.root)?.remember(&notes)?)
    }
}

fn redacted(note: Note, redactor: &Redactor) -> Note {
    let redact = |text: String| redactor.redact(&text).into_owned();
    let Note { text, subject, source, .. } = note;
    Note { text: redact(text), subject: subject.map(redact), source: redact(source), ..note }
}
