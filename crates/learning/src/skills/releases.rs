//! The operator's decisions on one folder of skills. They are kept in Savant's own folder.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Bundle, Entry, Manifest, SkillName, Standing};

/// In Savant's own folder.
pub const FOLDER: &str = "releases";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Releases {
    pub skills: BTreeMap<String, Release>,
    pub off: BTreeSet<String>,
    /// The hash of each version that a skill had before.
    pub earlier: BTreeMap<String, BTreeSet<String>>,
    /// A release that is decided, and whose files may not all be in place yet.
    pub unsettled: Option<Unsettled>,
}

/// It holds all that a prompt needs, so that start-up parses no skill.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Release {
    pub hash: String,
    pub version: Option<u32>,
    pub description: String,
    /// Of the files with which it is loaded unasked.
    pub extensions: String,
    /// Only the operator calls for it.
    pub is_manual: bool,
    /// It came with the project's trust, and goes with it.
    pub by_project: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Unsettled {
    pub name: String,
    /// The last is the release itself.
    pub entries: Vec<Entry>,
    pub ends_draft: bool,
}

impl Release {
    pub fn new(hash: String, manifest: &Manifest) -> Self {
        Self {
            hash,
            description: manifest.description.clone(),
            extensions: manifest.words("extensions"),
            is_manual: manifest.flag("disable-model-invocation"),
            ..Self::default()
        }
    }
}

impl Releases {
    pub fn standing(&self, name: &SkillName, live: &Bundle) -> Standing {
        match self.skills.get(name.as_str()) {
            _ if live.is_empty() => Standing::Absent,
            Some(release) if release.hash == live.hash() => Standing::Released,
            Some(_) => Standing::Changed,
            None if self.off.contains(name.as_str()) => Standing::Off,
            None => Standing::Untrusted,
        }
    }

    pub fn set(&mut self, name: &SkillName, release: Option<Release>) {
        let name = name.to_string();
        let old = self.skills.remove(&name);
        self.earlier.entry(name.clone()).or_default().extend(old.map(|old| old.hash));
        self.earlier.retain(|_, hashes| !hashes.is_empty());
        self.off.remove(&name);
        self.skills.extend(release.map(|release| (name, release)));
    }
}
