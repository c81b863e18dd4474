//! A skill's `VERSIONS.jsonl`: each version, and each decision on it.
//!
//! It travels with the project, so it is history and gives no trust.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Proposal;
use crate::{LearningError, files};

pub(crate) const LEDGER: &str = "VERSIONS.jsonl";
pub(crate) const VERSIONS: &str = "versions";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Release,
    Rollback,
    Delete,
    /// Files that were about to be replaced, and that no version held.
    Keep,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub action: Action,
    /// 0 stands for no files.
    pub version: u32,
    /// The version in use before, if that is known.
    pub replaces: Option<u32>,
    pub hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
}

pub(crate) fn version_folder(skill: &Path, version: u32) -> PathBuf {
    skill.join(VERSIONS).join(format!("v{version}"))
}

pub(crate) fn read(skill: &Path) -> Result<Vec<Entry>, LearningError> {
    let path = skill.join(LEDGER);
    let text = files::text(&path)?.unwrap_or_default();
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let entries = lines.map(|(line, number)| {
        files::parse(line).map_err(|why| {
            format!("line {number} is torn or damaged ({why}); mend or remove that line")
        })
    });
    entries.collect::<Result<_, _>>().map_err(LearningError::at(&path))
}

/// Those that are there already are not added again.
pub(crate) fn append(skill: &Path, entries: &[Entry]) -> Result<(), LearningError> {
    let (path, known) = (skill.join(LEDGER), read(skill)?);
    let mut text = files::text(&path)?.unwrap_or_default();
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    text.extend(entries.iter().filter(|entry| !known.contains(entry)).map(files::line));
    files::put(&path, text.as_bytes(), false)
}
