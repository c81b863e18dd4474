//! Snapshots of the workspace: its tracked and unignored files, as git trees in a store of our own.
//!
//! The user's repository is only read. Content that it already holds is not copied, so the first
//! snapshot of a clean checkout stores next to nothing. Later ones look only at what changed.

mod compare;
mod objects;
mod rules;
mod scan;

use std::path::{Path, PathBuf};
use std::{fs, io};

use savant_common::{FileChange, TreeId};

pub(crate) use objects::blob_id;
use objects::{Id, Objects};
use rules::Checkout;
use scan::Folder;

/// Names the layout of the scan cache, which is dropped when it cannot be read.
const CACHE_FORMAT: &str = "scans-1";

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
    pub tree: TreeId,
    /// Files met for the first time whose content was not kept. A change to one is still seen.
    pub left_out: Vec<String>,
}

pub struct Snapshots {
    root: PathBuf,
    /// Never part of a snapshot, even inside the workspace.
    home: PathBuf,
    cache_file: PathBuf,
    checkout: Option<Checkout>,
    objects: Objects,
    last_scan: Option<Folder>,
}

impl Snapshots {
    /// Snapshots of the folder `root`, kept under Savant's `home`. Both paths are canonical.
    pub fn open(root: &Path, home: &Path) -> Result<Self, SnapshotError> {
        let store = home.join("snapshots");
        let checkout = Checkout::containing(root);
        let objects = Objects::open(&store, checkout.as_ref().map(Checkout::objects))?;
        let key = blob_id(root.as_os_str().as_encoded_bytes());
        let cache_file = store.join(CACHE_FORMAT).join(key.to_string());
        let last_scan =
            fs::read(&cache_file).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        Ok(Self {
            root: root.to_owned(),
            home: home.to_owned(),
            cache_file,
            checkout,
            objects,
            last_scan,
        })
    }

    pub fn take(&mut self) -> Result<Snapshot, SnapshotError> {
        // The user's repository may have been replaced, and with it the content that we point to.
        let last = self.last_scan.take().filter(|last| self.objects.has(last.id));
        let scanner =
            scan::Scanner::new(&self.root, &self.home, self.checkout.as_ref(), &self.objects);
        let (folder, report) = scanner.scan(last)?;
        if report.learned {
            // Only a cache: without it the next scan is slower, and no less right.
            let _ = self.save(&folder);
        }
        let tree = folder.id.into();
        self.last_scan = Some(folder);
        Ok(Snapshot { tree, left_out: report.left_out })
    }

    fn save(&self, folder: &Folder) -> io::Result<()> {
        let cache = self.cache_file.parent().unwrap_or(&self.home);
        fs::create_dir_all(cache)?;
        let cache = cap_std::fs::Dir::open_ambient_dir(cache, cap_std::ambient_authority())?;
        let mut file = cap_tempfile::TempFile::new(&cache)?;
        io::Write::write_all(&mut file, &postcard::to_stdvec(folder).map_err(io::Error::other)?)?;
        file.replace(self.cache_file.file_name().unwrap_or_default())
    }

    /// Whether the snapshot is still in the store.
    pub fn has(&self, tree: &TreeId) -> bool {
        Id::try_from(tree).is_ok_and(|id| self.objects.has(id))
    }

    /// The content of the file at `path` in a snapshot, if it has one.
    pub fn read(&self, tree: &TreeId, path: &str) -> Option<Vec<u8>> {
        let descend =
            |id, name: &str| Some(self.objects.read_tree(id).ok()?.get(name.as_bytes())?.id);
        self.objects.read_blob(path.split('/').try_fold(tree.try_into().ok()?, descend)?)
    }

    /// How `new` differs from `old`, by path.
    pub fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<FileChange>, SnapshotError> {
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
