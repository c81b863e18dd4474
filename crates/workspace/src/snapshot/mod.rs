//! Snapshots of the workspace: its tracked and unignored files, as git trees in a store of our own.
//!
//! The user's repository is only read. Content that it already holds is not copied, so the first
//! snapshot of a clean checkout stores next to nothing. Later ones look only at what changed.

mod commit;
mod compare;
mod git;
mod lay_out;
mod objects;
mod restore;
mod revision;
mod rules;
mod scan;
mod worktree;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use savant_common::protocol::RECORDS;
use savant_common::settings::PROJECT_FILE;
use savant_common::{FileChange, TreeId};

use crate::cache::{Cache, WORTH_SAVING};
use crate::{Secrets, Workspace};
pub use compare::file_change;
pub(crate) use objects::blob_id;
use objects::{Entry, Id, Objects};
pub(crate) use rules::{Checkout, Tracked};
use scan::Folder;
pub use scan::Listed;
pub use {
    commit::CommitError,
    git::Uncommitted,
    restore::{Content, Restoration},
    revision::PushedFile,
    worktree::Worktree,
};

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("cannot snapshot {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot use the snapshot store: {0}")]
    Store(String),
    #[error(
        "this folder holds more than {} files that nothing ignores; run Savant in a project's \
         folder, or add a .gitignore",
        scan::MAX_FILES
    )]
    TooManyFiles,
    #[error("the snapshot is no longer in the store, so nothing was changed")]
    Gone,
    #[error("{0} has changed since the preview, so nothing was changed")]
    Overtaken(String),
    #[error("this folder is in no git repository, so there is no revision to compare with")]
    NoRepository,
    #[error("git knows no revision `{0}` here; in a shallow clone, fetch it first")]
    NoRevision(String),
    #[error("the worktree {} is in use by another process", .0.display())]
    InUse(PathBuf),
    #[error("{0} has a merge conflict; resolve it and stage the result")]
    Conflict(String),
}

impl From<git2::Error> for SnapshotError {
    fn from(error: git2::Error) -> Self {
        Self::Store(error.message().to_owned())
    }
}

impl SnapshotError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    /// The tracked and unignored files.
    pub tree: TreeId,
    /// Those, and the ignored files that undo should cover.
    pub full: TreeId,
    /// Files met for the first time whose content was not kept. A change to one is still seen.
    pub left_out: Vec<String>,
    /// Untracked secret files that nothing ignores, so that `git add` would take them.
    pub exposed: Vec<String>,
}

pub struct Snapshots {
    root: PathBuf,
    /// Never part of a snapshot, even inside the workspace.
    home: PathBuf,
    cache: Cache,
    checkout: Option<Checkout>,
    objects: Objects,
    secrets: Arc<Secrets>,
    last_scan: Option<Folder>,
}

impl Snapshots {
    /// Snapshots of the folder `root`, kept under Savant's `home`. Both paths are canonical.
    pub fn open(root: &Path, home: &Path, secrets: Arc<Secrets>) -> Result<Self, SnapshotError> {
        let store = home.join("snapshots");
        let checkout = Checkout::containing(root);
        let objects = Objects::open(&store, checkout.as_ref().map(Checkout::objects))?;
        let cache = Cache::new(home, "scans-2", root);
        Ok(Self {
            root: root.to_owned(),
            home: home.to_owned(),
            cache,
            checkout,
            objects,
            secrets,
            last_scan: None,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn take(&mut self) -> Result<Snapshot, SnapshotError> {
        // The user's repository may have been replaced, and with it the content that we point to.
        let last = self.last_scan.take().or_else(|| self.cache.load());
        let (folder, report) = scan::Scanner::new(self, None).scan(
            last.filter(|last| last.trees.iter().flatten().all(|id| self.objects.has(*id))),
        )?;
        if report.learned > WORTH_SAVING || !report.left_out.is_empty() {
            self.cache.save(&folder);
        }
        let [tree, full] = folder
            .trees
            .map(|id| id.map_or_else(|| self.objects.write_tree(std::iter::empty()), Ok));
        let exposed = folder.exposed();
        self.last_scan = Some(folder);
        let (tree, full) = (self.without_records(tree?)?, self.without_records(full?)?);
        Ok(Snapshot { tree, full, left_out: report.left_out, exposed })
    }

    /// Keeping Savant's own records must not void the evidence that they record.
    fn without_records(&self, tree: Id) -> Result<TreeId, SnapshotError> {
        let whole = TreeId::from(tree);
        let Some(dev) = self
            .entry(&whole, b"dev")
            .filter(|dev| dev.mode == objects::FOLDER && self.root.join(PROJECT_FILE).is_file())
        else {
            return Ok(whole);
        };
        let (mut top, mut inner) = (self.objects.read_tree(tree)?, self.objects.read_tree(dev.id)?);
        inner.retain(|name, _| {
            !RECORDS.iter().any(|record| Path::new(record) == Path::new("dev").join(path_of(name)))
        });
        let write = |tree: &objects::Tree| {
            self.objects.write_tree(tree.iter().map(|(name, entry)| (name.as_slice(), *entry)))
        };
        match inner.is_empty() {
            true => top.remove(&b"dev"[..]),
            false => top.insert(b"dev".into(), Entry { id: write(&inner)?, ..dev }),
        };
        Ok(write(&top)?.into())
    }

    /// The project's links, and its files whose names are `wanted`, sorted. Nothing is read or stored.
    /// What it remembers of each folder is kept under `format`, which must change when `wanted` does.
    pub fn list(
        &self,
        wanted: &scan::NameFilter,
        format: &str,
    ) -> Result<Vec<Listed>, SnapshotError> {
        let (cache, mut files) = (Cache::new(&self.home, format, &self.root), Vec::new());
        let (folder, report) = scan::Scanner::new(self, Some(wanted)).scan(cache.load())?;
        if report.learned > WORTH_SAVING {
            cache.save(&folder);
        }
        folder.collect("", &mut files);
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Whether the snapshot is still in the store.
    pub fn has(&self, tree: &TreeId) -> bool {
        Id::try_from(tree).is_ok_and(|id| self.objects.has(id))
    }

    /// The content of the file at `path` in a snapshot, if it has one.
    pub fn read(&self, tree: &TreeId, path: &str) -> Option<Vec<u8>> {
        self.objects.read_blob(self.entry(tree, path.as_bytes())?.id)
    }

    /// The hash of what a snapshot has at `path`.
    pub fn id_of(&self, tree: &TreeId, path: &str) -> Option<String> {
        self.entry(tree, path.as_bytes()).map(|entry| entry.id.to_string())
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        self.secrets.clone()
    }

    fn entry(&self, tree: &TreeId, path: &[u8]) -> Option<Entry> {
        let top = Entry { mode: objects::FOLDER, id: tree.try_into().ok()? };
        path.split(|byte| *byte == b'/').try_fold(top, |folder, name| {
            self.objects.read_tree(folder.id).ok()?.get(name).copied()
        })
    }

    /// Whether a snapshot has a file or a folder at `path`.
    pub fn holds(&self, tree: &TreeId, path: &Path) -> bool {
        path == "" || self.entry(tree, bytes_of(path)).is_some()
    }

    /// Whether undo could bring back the file at `path`, as a snapshot has it.
    pub fn keeps(&self, tree: &TreeId, path: &Path) -> bool {
        self.entry(tree, bytes_of(path)).is_some_and(|entry| {
            entry.mode != objects::FOLDER && self.objects.has_already(entry.id)
        })
    }

    /// The paths of the files that differ.
    pub fn differing(&self, old: &TreeId, new: &TreeId) -> Result<Vec<PathBuf>, SnapshotError> {
        let files = compare::differing(&self.objects, old.try_into()?, new.try_into()?)?;
        Ok(files.iter().map(|(path, _)| path_of(path).to_owned()).collect())
    }

    /// `tree` with the file at `path` as `other` has it.
    pub fn with_file_of(
        &self,
        tree: &TreeId,
        path: &Path,
        other: &TreeId,
    ) -> Result<TreeId, SnapshotError> {
        let entry = self.entry(other, bytes_of(path)).filter(|entry| entry.mode != objects::FOLDER);
        Ok(compare::with_entries(
            &self.objects,
            Some(tree.try_into()?),
            &[(bytes_of(path), entry)],
        )?
        .into())
    }

    /// `tree` with these bytes in each file, or without the file. One that is new to it gets the
    /// mode that it has in `other`.
    pub fn with_files(
        &self,
        tree: &TreeId,
        files: &BTreeMap<&str, Option<Vec<u8>>>,
        other: &TreeId,
    ) -> Result<TreeId, SnapshotError> {
        let mut entries = Vec::new();
        for (path, bytes) in files.iter().map(|(path, bytes)| (path.as_bytes(), bytes.as_deref())) {
            let known = [tree, other].into_iter().filter_map(|tree| self.entry(tree, path));
            let mode = known.map(|entry| entry.mode).find(|mode| *mode != objects::FOLDER);
            let entry = bytes.map(|bytes| Entry {
                mode: mode.unwrap_or(objects::file_mode(0o644)),
                id: blob_id(bytes),
            });
            if let Some((bytes, _)) =
                bytes.zip(entry).filter(|(_, entry)| !self.objects.has_already(entry.id))
            {
                self.objects.write_blob(bytes)?;
            }
            entries.push((path, entry));
        }
        Ok(compare::with_entries(&self.objects, Some(tree.try_into()?), &entries)?.into())
    }

    /// The path of each file in a snapshot.
    pub fn paths(&self, tree: &TreeId) -> Result<Vec<String>, SnapshotError> {
        let files = compare::differing(
            &self.objects,
            self.objects.write_tree(std::iter::empty())?,
            tree.try_into()?,
        )?;
        Ok(files.iter().map(|(path, _)| String::from_utf8_lossy(path).into_owned()).collect())
    }

    /// `tree` with `content` at `path`, or with nothing there.
    pub fn with_content(
        &self,
        tree: &TreeId,
        path: &Path,
        content: Option<&Content>,
    ) -> Result<TreeId, SnapshotError> {
        content.iter().try_for_each(|content| self.objects.write_blob(&content.bytes))?;
        let entry =
            content.map(|content| Entry { mode: content.mode, id: blob_id(&content.bytes) });
        Ok(compare::with_entries(
            &self.objects,
            Some(tree.try_into()?),
            &[(bytes_of(path), entry)],
        )?
        .into())
    }

    /// The file at `path` as it is now, even if it is ignored.
    pub fn content(&self, path: &Path) -> Result<Option<Content>, SnapshotError> {
        let workspace = Workspace::open(&self.root).map_err(|error| error.source);
        workspace.and_then(|all| all.content(bytes_of(path))).map_err(SnapshotError::at(path))
    }

    /// Makes the way between two snapshots independent of the user's repository.
    pub fn adopt(&self, old: &TreeId, new: &TreeId) -> Result<(), SnapshotError> {
        compare::adopt(&self.objects, [Some(old.try_into()?), Some(new.try_into()?)])
    }

    /// Whether `new` has at `path` what `old` has at one of `paths`.
    pub fn is_moved(&self, new: &TreeId, path: &Path, old: &TreeId, paths: &[PathBuf]) -> bool {
        let id = self.entry(new, bytes_of(path)).map(|entry| entry.id);
        let alike = paths
            .iter()
            .filter(|other| other.file_name() == path.file_name())
            .chain(paths.iter().take(100));
        alike.into_iter().any(|other| self.entry(old, bytes_of(other)).map(|entry| entry.id) == id)
    }

    /// How `new` differs from `old`, by path.
    pub fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<FileChange>, SnapshotError> {
        if !self.has(old) || !self.has(new) {
            return Err(SnapshotError::Gone);
        }
        compare::changes(&self.objects, old.try_into()?, new.try_into()?)
    }

    /// `base` with what changed from `old` to `new`, in the files where `base` and `old` agree.
    pub fn carry_over(
        &self,
        base: &TreeId,
        old: &TreeId,
        new: &TreeId,
    ) -> Result<TreeId, SnapshotError> {
        let trees = [base.try_into()?, old.try_into()?, new.try_into()?];
        Ok(compare::carry_over(&self.objects, trees.map(Some))?.into())
    }
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes))
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
