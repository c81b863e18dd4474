//! Episodes, facts and procedures, in one SQLite file that several processes can share.
//!
//! [`Memories`] sees the user's memories and one project's, and never another project's. What is
//! superseded stays listed and is never found. What is forgotten leaves the file. Vectors come
//! from the caller, with the name of their model.

mod claims;
mod database;
mod full_text;
mod mirror;
mod search;
mod terms;
mod vectors;
mod writing;

use std::path::PathBuf;

pub use jiff::civil::Date;
use serde::{Deserialize, Serialize};

pub use database::Memories;
pub use full_text::Wording;
pub use vectors::Meaning;

pub const MAX_TEXT_BYTES: usize = 2_000;
/// For a subject or a source.
pub const MAX_LABEL_BYTES: usize = 200;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// What happened.
    Episode,
    /// What is so, until a later fact says otherwise.
    #[default]
    Fact,
    /// How something is done.
    Procedure,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Episode, Self::Fact, Self::Procedure];

    pub fn name(self) -> &'static str {
        match self {
            Self::Episode => "episode",
            Self::Fact => "fact",
            Self::Procedure => "procedure",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tier| tier.name() == name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    User,
    #[default]
    Project,
}

/// Something to remember.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Note {
    pub tier: Tier,
    pub scope: Scope,
    pub text: String,
    /// A short key, such as "test command". A scope has one live fact on each.
    pub subject: Option<String>,
    /// The memory that this one supersedes, whatever its subject.
    pub replaces: Option<i64>,
    pub source: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Memory {
    /// It is never used again.
    pub id: i64,
    pub tier: Tier,
    pub scope: Scope,
    pub text: String,
    pub subject: Option<String>,
    pub source: String,
    pub date: Date,
    pub superseded_by: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Remembered {
    pub id: i64,
    /// False if the same text was there already, under `id`.
    pub is_new: bool,
    pub superseded: Vec<Memory>,
}

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("cannot use the memory file {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
    #[error("there is no memory {0} here; `savant memory list --all` gives the ids")]
    Unknown(i64),
    #[error("memory {0} already says that")]
    Duplicate(i64),
    #[error("a memory needs a {0}")]
    Empty(&'static str),
    #[error("a memory's {field} may have {most} bytes, and this has {bytes}; shorten it")]
    TooLong { field: &'static str, bytes: usize, most: usize },
}

impl Note {
    pub fn check(&self) -> Result<(), MemoryError> {
        let subject = self.subject.as_deref().filter(|subject| !subject.trim().is_empty());
        check("text", &self.text, MAX_TEXT_BYTES)?;
        check("source", &self.source, MAX_LABEL_BYTES)?;
        subject.map_or(Ok(()), |subject| check("subject", subject, MAX_LABEL_BYTES))
    }
}

pub fn today() -> Date {
    jiff::ZonedDateTime::now().date()
}

fn check(field: &'static str, value: &str, most: usize) -> Result<(), MemoryError> {
    match value.trim().len() {
        0 => Err(MemoryError::Empty(field)),
        bytes if bytes > most => Err(MemoryError::TooLong { field, bytes, most }),
        _ => Ok(()),
    }
}
