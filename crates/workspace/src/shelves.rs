//! The two places that hold a project's records: its repository, and Savant's own folder.

use std::path::{Path, PathBuf};

use savant_common::settings::PROJECT_FILE;

use crate::content_hash;

#[derive(Debug, Clone)]
pub struct Shelves {
    pub root: PathBuf,
    /// The project's folder within Savant's.
    pub own: PathBuf,
}

impl Shelves {
    pub fn new(root: &Path, home: &Path) -> Self {
        let name = &content_hash(root.as_os_str().as_encoded_bytes())[..16];
        Self { root: root.to_owned(), own: home.join("projects").join(name) }
    }

    /// The one that gets new records.
    pub fn current(&self) -> &Path {
        match self.root.join(PROJECT_FILE).is_file() && !self.root.join("dev").is_file() {
            true => &self.root,
            false => &self.own,
        }
    }

    /// What was stored before the project had settings stays where it is, so readers need both.
    pub fn both(&self) -> [&Path; 2] {
        [&self.own, &self.root]
    }
}
