//! One folder of skills, with its quarantine.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savant_common::protocol::QUARANTINE;
use savant_workspace::content_hash;
use serde::{Deserialize, Serialize};

use super::releases::{self, Releases};
use super::{Bundle, Scope, SkillName, Standing, Summary, bundle};
use crate::{LearningError, files};

/// In Savant's own folder. It names each project's quarantine that holds a draft.
pub(super) const REGISTER: &str = "quarantines";
const PATIENCE: Duration = Duration::from_secs(5);

/// Who asks for a change, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub at: Timestamp,
    /// A role, or `import`.
    pub author: String,
    /// A conversation, or where it was imported from.
    pub source: String,
    pub reason: String,
    /// The failures that it is meant to end.
    pub patterns: Vec<String>,
    /// The hash of the released files that it was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The files that were written whole, on which the limit for patches does not hold.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub rewritten: BTreeSet<String>,
    /// What it needs that was not here when it was imported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
    /// The hash of the files that were last tried, and what came of it in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<(String, String)>,
}

impl Proposal {
    pub(super) const IMPORT: &str = "import";

    pub fn is_import(&self) -> bool {
        self.author == Self::IMPORT
    }
}

/// With no files, it asks for the skill to be deleted.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    pub bundle: Bundle,
    pub proposal: Proposal,
}

impl Draft {
    /// Whether it would undo, unasked, what has happened to the skill since it was made.
    pub(crate) fn is_stale(&self, live: &Bundle) -> bool {
        let is_whole =
            self.bundle.is_empty() || self.proposal.rewritten.contains(self.bundle.main_name());
        !is_whole && self.proposal.base.as_ref().is_some_and(|base| *base != live.hash())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Rack {
    pub scope: Scope,
    top: PathBuf,
    within: &'static str,
    record: PathBuf,
    /// Its entry in the register, unless it is in Savant's own folder.
    entry: Option<PathBuf>,
}

impl Rack {
    pub fn new(scope: Scope, top: &Path, within: &'static str, home: &Path) -> Self {
        // Savant's own folder can be moved.
        let place = top.strip_prefix(home).unwrap_or(top).join(within);
        let id = content_hash(place.as_os_str().as_encoded_bytes());
        let record = home.join(releases::FOLDER).join(format!("{}.json", &id[..16]));
        let entry = (!top.starts_with(home)).then(|| home.join(REGISTER).join(&id[..16]));
        Self { scope, top: top.to_owned(), within, record, entry }
    }

    pub fn folder(&self) -> PathBuf {
        self.top.join(self.within)
    }

    pub fn quarantine(&self) -> PathBuf {
        self.folder().join(QUARANTINE)
    }

    /// Each skill's name and folder, which may differ in letter case.
    pub fn folders(&self) -> Vec<(SkillName, PathBuf)> {
        named_folders(&self.folder())
    }

    pub fn folder_of(&self, name: &SkillName) -> PathBuf {
        let usual = self.folder().join(name.as_str());
        let other =
            || self.folders().into_iter().find(|(own, _)| own == name).map(|(_, path)| path);
        if usual.exists() { usual } else { other().unwrap_or(usual) }
    }

    pub fn names(&self) -> Vec<SkillName> {
        self.folders().into_iter().map(|(name, _)| name).collect()
    }

    pub fn draft_names(&self) -> Vec<SkillName> {
        named_folders(&self.quarantine()).into_iter().map(|(name, _)| name).collect()
    }

    pub fn has(&self, name: &SkillName) -> bool {
        self.folder_of(name).is_dir()
    }

    pub fn has_files(&self, name: &SkillName) -> bool {
        !bundle::list(&self.folder_of(name)).is_ok_and(|listing| listing.files.is_empty())
    }

    pub fn has_draft(&self, name: &SkillName) -> bool {
        self.quarantine().join(name.as_str()).is_dir()
    }

    /// The files of the skill at `folder`. A project's links may not lead out of the project.
    pub fn read(&self, folder: &Path) -> Result<Bundle, LearningError> {
        match folder.canonicalize() {
            Ok(real) if self.scope == Scope::Project && !real.starts_with(&self.top) => {
                Err(LearningError::at(folder)(
                    "a link leads out of the project; import the skill instead",
                ))
            }
            _ => Bundle::read(folder),
        }
    }

    pub fn live(&self, name: &SkillName) -> Result<Bundle, LearningError> {
        self.read(&self.folder_of(name))
    }

    /// Makes `inner`, a folder in this one. Only the user's own links are followed on the way.
    pub fn make(&self, inner: &Path) -> Result<PathBuf, LearningError> {
        if self.scope == Scope::User {
            return fs::create_dir_all(inner)
                .map(|()| inner.to_owned())
                .map_err(LearningError::at(inner));
        }
        files::folder(&self.top, &inner.strip_prefix(&self.top).unwrap_or(inner).to_string_lossy())
    }

    pub fn make_quarantine(&self) -> Result<PathBuf, LearningError> {
        let folder = self.make(&self.quarantine())?;
        // Git would otherwise keep drafts where any command can read them.
        if !folder.join(".gitignore").is_file() {
            files::put(&folder.join(".gitignore"), b"*\n", false)?;
        }
        Ok(folder)
    }

    pub fn cache_key(&self) -> &Path {
        &self.record
    }

    fn proposal_file(&self, name: &SkillName) -> PathBuf {
        self.quarantine().join(format!("{name}.json"))
    }

    pub fn draft(&self, name: &SkillName) -> Result<Option<Draft>, LearningError> {
        if !self.has_draft(name) {
            return Ok(None);
        }
        let bundle = Bundle::read(&self.make(&self.quarantine().join(name.as_str()))?)?;
        Ok(Some(Draft {
            bundle,
            proposal: files::load(&self.proposal_file(name))?.unwrap_or_default(),
        }))
    }

    pub fn save_draft(&self, name: &SkillName, draft: &Draft) -> Result<(), LearningError> {
        let quarantine = self.make_quarantine()?;
        let place = quarantine.as_os_str().as_encoded_bytes();
        self.entry
            .iter()
            .filter(|entry| !entry.exists())
            .try_for_each(|entry| files::put(entry, place, false))?;
        files::save(&self.proposal_file(name), &draft.proposal)?;
        match self.has_draft(name) {
            true => draft.bundle.write(&self.make(&quarantine.join(name.as_str()))?),
            false => draft.bundle.write_new(&quarantine.join(name.as_str()), &quarantine),
        }
    }

    pub fn remove_draft(&self, name: &SkillName) -> Result<(), LearningError> {
        if self.has_draft(name) {
            // Half of a draft would pass for a whole one.
            let (quarantine, at) = (self.make_quarantine()?, || LearningError::at(&self.top));
            let bin = tempfile::tempdir_in(&quarantine).map_err(at())?;
            fs::rename(quarantine.join(name.as_str()), bin.path().join("old")).map_err(at())?;
            let _ = fs::remove_file(self.proposal_file(name));
            self.entry
                .iter()
                .filter(|_| self.draft_names().is_empty())
                .for_each(|entry| drop(fs::remove_file(entry)));
        }
        Ok(())
    }

    /// Changes are made one at a time, and each first finishes any release that a kill cut short.
    pub fn lock(&self) -> Result<(File, Releases), LearningError> {
        let (latch, started) = (files::latch(&self.record.with_extension("lock"))?, Instant::now());
        while latch.try_lock().is_err() {
            if started.elapsed() > PATIENCE {
                return Err(LearningError::Busy("changing these skills"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut releases = files::load(&self.record)?.unwrap_or_default();
        self.settle(&mut releases)?;
        Ok((latch, releases))
    }

    pub fn releases(&self) -> Result<Releases, LearningError> {
        match files::load::<Releases>(&self.record)?.unwrap_or_default() {
            releases if releases.unsettled.is_none() => Ok(releases),
            _ => self.lock().map(|(_, releases)| releases),
        }
    }

    pub fn save(&self, releases: &Releases) -> Result<(), LearningError> {
        files::save(&self.record, releases)
    }

    pub fn summary(&self, name: SkillName, releases: &Releases) -> Summary {
        let examine = || -> Result<_, LearningError> {
            let live = self.live(&name)?;
            let standing = releases.standing(&name, &live);
            let shown = if live.is_empty() {
                self.draft(&name)?.map(|draft| draft.bundle)
            } else {
                Some(live)
            };
            let manifest =
                shown.filter(|bundle| !bundle.is_empty()).map(|bundle| bundle.manifest(&name));
            Ok((standing, manifest.transpose()?.unwrap_or_default().description))
        };
        let (standing, description) =
            examine().unwrap_or_else(|error| (Standing::Broken(error.to_string()), String::new()));
        let version = releases.skills.get(name.as_str()).and_then(|release| release.version);
        Summary {
            has_draft: self.has_draft(&name),
            scope: self.scope,
            standing,
            version,
            description,
            name,
        }
    }
}

fn named_folders(folder: &Path) -> Vec<(SkillName, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    let mut named: Vec<_> = folders
        .filter_map(|entry| Some((SkillName::new(entry.file_name().to_str()?).ok()?, entry.path())))
        .collect();
    // Of two that differ only in letter case, the usual one counts.
    named.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
    named.dedup_by(|a, b| a.0 == b.0);
    named
}
