//! What undo needs to know about a turn.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::TreeId;

/// One folder before and after one turn. A later checkpoint for the same two replaces it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub turn: u32,
    /// A folder added to the project; `None` for the project itself.
    pub folder: Option<PathBuf>,
    pub before: FolderState,
    /// `None` until the turn ends, and for good if the process is killed first.
    pub after: Option<FolderState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FolderState {
    pub tree: TreeId,
    /// `None` outside a repository, and in a turn that ran no command.
    pub git: Option<GitState>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    /// `HEAD`, branches and tags: a commit, or the name of another reference.
    pub references: BTreeMap<String, String>,
    /// Each entry's commit and message, oldest first.
    pub stash: Vec<(String, String)>,
    /// A blob that holds the index file, in a turn that ran git.
    pub index: Option<String>,
}
