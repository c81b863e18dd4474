//! A project's files: reading, editing, searching and snapshots.
//!
//! A [`Workspace`] turns names into checked [`WorkspacePath`]s. An [`Editor`] changes files on a
//! model's behalf, and [`Snapshots`] records whole trees so that any change can be seen, whoever
//! made it. This crate knows nothing of models, tools or processes.

mod cache;
mod edit;
mod generated;
pub mod instructions;
mod partial;
mod paths;
mod repository;
pub mod search;
mod secrets;
mod shelves;
mod snapshot;
mod stamp;
mod text_file;
mod transaction;

pub use cache::Cache;
pub use edit::patch::Patch;
pub use edit::{EditError, Edited, Editor, Excerpt, FileMemory};
pub use generated::is_rebuildable;
pub use paths::{
    FileError, Location, Workspace, WorkspacePath, changed_at, created_at, expand, read_regular,
};
pub use repository::GitLayout;
pub use secrets::{ExcludeError, Secrets, has_secret_name, read_variables};
pub use shelves::Shelves;
pub use snapshot::{
    CommitError, Content, Listed, PushedFile, Restoration, Snapshot, SnapshotError, Snapshots,
    Uncommitted, Worktree, file_change,
};
pub use stamp::stamp_of;
pub use text_file::TextFile;

/// A hash that tells whether two contents are the same.
pub fn content_hash(bytes: &[u8]) -> String {
    snapshot::blob_id(bytes).to_string()
}
