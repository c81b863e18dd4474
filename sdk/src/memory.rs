//! The operator's own dealings with memory.

use std::path::Path;

pub use savant_agent_runtime::Recall;
use savant_agent_runtime::{Mind, MindError};
use savant_common::Environment;
use savant_common::redact::Redactor;
use savant_common::settings::{Embeddings, MemorySettings, Settings};
use savant_common::text::decode;
use savant_learning::memory::{Date, Memories, MemoryError, today};
pub use savant_learning::memory::{Memory, Note, Remembered, Scope, Tier};
use savant_llm_providers::{Embedder, fetch_local_model};
use serde::Deserialize;

use crate::{Error, SavantClient};

const LINE_FORM: &str = r#"each line is one object, such as {"text": "…", "date": "2026-01-31"}"#;

/// It is told how much is done, and how much there is.
pub type Progress<'a> = &'a mut (dyn FnMut(usize, usize) + Send);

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
    pub(crate) fn mind(&self, settings: &Settings, keys: &Environment) -> Mind {
        Mind::new(&self.home, &self.root, settings, keys)
    }

    /// The environment, with the saved key of the embeddings' provider.
    fn embedding_keys(&self, settings: &Settings) -> Result<Environment, Error> {
        let Some(Embeddings::Provider(model)) = &settings.memory.embeddings else {
            return Ok(self.environment.clone());
        };
        self.with_saved_keys(None, settings, |provider| provider == model.provider)
    }

    fn operators_mind(&self, settings: &Settings) -> Result<Mind, Error> {
        Ok(self.mind(settings, &self.embedding_keys(settings)?))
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
        let query = match settings.memory.embeddings {
            Some(Embeddings::Provider(_)) => self.redactor_with_secrets()?.redact(query),
            _ => query.into(),
        };
        Ok(self.operators_mind(&settings)?.recall(&query, &[]).await?)
    }

    pub async fn remember(&self, note: Note) -> Result<Remembered, Error> {
        let note = redacted(note, &self.redactor_with_secrets()?);
        let mind = self.operators_mind(&self.effective_settings()?.settings)?;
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
                serde_json::from_str(text).map_err(|error| {
                    let cause = error.to_string().replace("line 1 ", "");
                    malformed(format!("{cause}; {LINE_FORM}"))
                })?;
            let source = source.unwrap_or_else(|| "import".into());
            let note =
                redacted(Note { tier, scope, text, subject, replaces: None, source }, &redactor);
            note.check().map_err(|error| malformed(error.to_string()))?;
            notes.extend(superseded_by.is_none().then_some((note, date.unwrap_or(today))));
        }
        Ok(Memories::open(&self.home, &self.root)?.remember(&notes)?)
    }

    /// Fetches the model if it is the local one, tries it, and only then saves the setting. With
    /// `None` it removes the setting and the vectors. `progress` gets the bytes fetched and in all.
    pub async fn choose_embeddings(
        &self,
        choice: Option<Embeddings>,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        const KEY: &str = "memory.embeddings";
        let Some(choice) = choice else {
            self.configure(KEY, None)?;
            let memories = Memories::existing(&self.home, &self.root)?;
            return Ok(memories.map_or(Ok(()), |memories| memories.drop_vectors())?);
        };
        let mut settings = self.effective_settings()?.settings;
        settings.memory.embeddings = Some(choice.clone());
        let keys = self.embedding_keys(&settings)?;
        let trial = async {
            if choice == Embeddings::Local {
                fetch_local_model(&self.home, &keys, progress).await?;
            }
            Embedder::new(&choice, &self.home, &settings, &keys)?.probe("Does it work?").await
        };
        trial.await.map_err(MindError::from)?;
        self.configure(KEY, Some(&choice.to_string()))
    }

    /// Embeds the user's and this project's memories that lack a vector, if embeddings are set.
    pub async fn embed_memories(&self, progress: Progress<'_>) -> Result<(), Error> {
        Ok(self.operators_mind(&self.effective_settings()?.settings)?.embed_all(progress).await?)
    }
}

fn redacted(note: Note, redactor: &Redactor) -> Note {
    let redact = |text: String| redactor.redact(&text).into_owned();
    let Note { text, subject, source, .. } = note;
    Note { text: redact(text), subject: subject.map(redact), source: redact(source), ..note }
}
