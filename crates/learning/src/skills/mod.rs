//! Skills in the open `SKILL.md` format, from draft to release.
//!
//! A skill loads only while all its files have the hash that the operator released. That decision
//! is kept outside the project, so no write in it can make text load.

mod bundle;
mod catalog;
mod drafting;
pub mod import;
mod ledger;
mod manifest;
mod needs;
mod quoting;
mod rack;
mod releases;
mod releasing;
mod shipped;
mod versions;

use std::fmt;
use std::path::{Path, PathBuf};

use savant_common::protocol::SKILLS;
use savant_workspace::Shelves;
use serde::Serialize;

use crate::LearningError;
pub use bundle::Bundle;
pub use catalog::{Catalog, Listed, Loaded};
pub use drafting::{Change, Origin};
pub use ledger::{Action, Entry};
pub(crate) use manifest::Manifest;
pub use quoting::Unreleased;
pub(crate) use rack::Rack;
pub use rack::{Draft, Proposal};
pub use releases::FOLDER as RELEASES;
pub use releasing::Offer;

const MAX_NAME_CHARS: usize = 64;

/// It is safe as a folder's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SkillName(String);

impl SkillName {
    /// Letter case is ignored, since some file systems do.
    pub fn new(name: &str) -> Result<Self, LearningError> {
        let lowered = name.trim().to_lowercase();
        let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
        match lowered.split('-').all(is_word) && lowered.chars().count() <= MAX_NAME_CHARS {
            true => Ok(Self(lowered)),
            false => Err(LearningError::Name(savant_common::text::headline(name, 100).into())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SkillName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Of two skills with one name, the earlier here is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Project,
    User,
    Shipped,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Released,
    /// It has a draft, or old versions, and nothing else.
    Absent,
    /// The operator has not seen these files.
    Untrusted,
    /// They differ from those that the operator released.
    Changed,
    /// The operator has turned it off.
    Off,
    Broken(String),
}

/// One skill, as a list shows it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub name: SkillName,
    pub scope: Scope,
    pub standing: Standing,
    pub version: Option<u32>,
    pub has_draft: bool,
    pub description: String,
}

/// All the skills that one project sees.
#[derive(Debug, Clone)]
pub struct Skills {
    shelves: Shelves,
    home: PathBuf,
}

impl Skills {
    pub fn new(root: &Path, home: &Path) -> Self {
        Self { shelves: Shelves::new(root, home), home: home.to_owned() }
    }

    fn rack_on(&self, shelf: &Path) -> Rack {
        Rack::new(Scope::Project, shelf, SKILLS, &self.home)
    }

    /// Where a new skill goes.
    pub(crate) fn rack_for(&self, scope: Scope) -> Rack {
        match scope {
            Scope::Project => self.rack_on(self.shelves.current()),
            _ => Rack::new(Scope::User, &self.home, "skills", &self.home),
        }
    }

    /// In the order of precedence.
    pub(crate) fn racks(&self) -> [Rack; 3] {
        let Shelves { root, own } = &self.shelves;
        [self.rack_on(root), self.rack_on(own), self.rack_for(Scope::User)]
    }

    /// The first that has a draft of that name, or else the skill, or else its history.
    pub(crate) fn holder(&self, name: &SkillName, scope: Option<Scope>) -> Option<Rack> {
        let racks =
            self.racks().into_iter().filter(|rack| scope.is_none_or(|own| rack.scope == own));
        let mut racks: Vec<_> =
            racks.filter(|rack| rack.has_draft(name) || rack.has(name)).collect();
        racks.sort_by_cached_key(|rack| (!rack.has_draft(name), !rack.has_files(name)));
        racks.into_iter().next()
    }

    /// This project's and the user's, whether or not they exist, and those of other projects.
    pub fn quarantines(&self) -> Vec<PathBuf> {
        let entries =
            std::fs::read_dir(self.home.join(rack::REGISTER)).into_iter().flatten().flatten();
        let others = entries
            .filter_map(|entry| std::fs::read_to_string(entry.path()).ok())
            .map(PathBuf::from);
        self.racks().iter().map(Rack::quarantine).chain(others).collect()
    }

    pub fn draft_names(&self) -> Vec<SkillName> {
        self.racks().iter().flat_map(Rack::draft_names).collect()
    }

    pub fn draft(
        &self,
        name: &SkillName,
        scope: Option<Scope>,
    ) -> Result<Option<Draft>, LearningError> {
        self.holder(name, scope).map_or(Ok(None), |rack| rack.draft(name))
    }

    /// Every version that is kept, and each decision on it, oldest first.
    pub fn ledger(
        &self,
        name: &SkillName,
        scope: Option<Scope>,
    ) -> Result<Vec<Entry>, LearningError> {
        self.holder(name, scope).map_or(Ok(Vec::new()), |rack| ledger::read(&rack.folder_of(name)))
    }

    /// The skill's files as they are, released or not.
    pub fn files(&self, name: &SkillName, scope: Option<Scope>) -> Result<Bundle, LearningError> {
        match self.holder(name, scope) {
            Some(rack) => rack.live(name),
            None => shipped::bundle(name).ok_or(LearningError::Unknown(name.to_string())),
        }
    }

    pub fn summaries(&self) -> Result<Vec<Summary>, LearningError> {
        let mut all = Vec::new();
        for rack in self.racks() {
            let releases = rack.releases()?;
            let mut names = [rack.names(), rack.draft_names()].concat();
            names.sort();
            names.dedup();
            all.extend(names.into_iter().map(|name| rack.summary(name, &releases)));
        }
        let off = self.rack_for(Scope::User).releases()?.off;
        let shipped = shipped::manifests().map(|(name, manifest)| Summary {
            standing: if off.contains(name.as_str()) { Standing::Off } else { Standing::Released },
            scope: Scope::Shipped,
            version: None,
            has_draft: false,
            description: manifest.description,
            name,
        });
        all.extend(shipped);
        Ok(all)
    }
}
