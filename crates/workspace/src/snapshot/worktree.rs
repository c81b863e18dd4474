//! A copy of the project in which one part of a goal is built beside others.
//!
//! It starts from a snapshot, so it has the user's uncommitted work. It is a repository of its own
//! that borrows the project's objects, so the user's repository is only read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use git2::Repository;
use savant_common::TreeId;

use super::{SnapshotError, Snapshots};

/// Nobody else can use or remove the folder while this lasts. Dropping it keeps the folder.
pub struct Worktree {
    root: PathBuf,
    /// Beside the folder, where no command can write. It holds the folder's first git state.
    mark: (PathBuf, File),
    /// It was made just now, and not kept from earlier work.
    pub is_new: bool,
}

impl Snapshots {
    /// The worktree at `root`, made from `tree` unless one was kept there. With `inherits`, it has
    /// links to the project's ignored dependencies.
    pub fn worktree(
        &self,
        root: &Path,
        tree: &TreeId,
        inherits: bool,
    ) -> Result<Worktree, SnapshotError> {
        let (path, failed) = (root.with_extension("made"), || SnapshotError::at(root));
        fs::create_dir_all(root.parent().unwrap_or(root)).map_err(failed())?;
        let mark = File::options().append(true).create(true).open(&path).map_err(failed())?;
        mark.try_lock().map_err(|_| SnapshotError::InUse(root.to_owned()))?;
        let is_new = !root.exists();
        if is_new {
            // It gets its name once it is whole.
            let partial = tempfile::tempdir_in(root.parent().unwrap_or(root)).map_err(failed())?;
            self.share_history(partial.path())?;
            let folder = File::open(partial.path()).map_err(failed())?;
            match inherits {
                true => self.copy_out(&folder, tree, tree)?,
                false => self.fill(&folder, tree)?,
            }
            fs::write(&path, git_state(partial.path())?).map_err(failed())?;
            fs::rename(partial.keep(), root).map_err(failed())?;
        }
        Ok(Worktree { root: root.to_owned(), mark: (path, mark), is_new })
    }

    fn share_history(&self, root: &Path) -> Result<(), SnapshotError> {
        let data = Repository::init(root)?.path().to_owned();
        let Some(checkout) = &self.checkout else { return Ok(()) };
        let objects = checkout.objects().as_os_str().as_encoded_bytes();
        let mut written = fs::write(data.join("objects/info/alternates"), objects);
        let head = checkout.open()?.head().ok().and_then(|head| head.target());
        if let Some(head) =
            head.filter(|_| checkout.top() == self.root && checkout.index().exists())
        {
            written = written
                .and_then(|()| fs::write(data.join("HEAD"), format!("{head}\n")))
                .and_then(|()| fs::copy(checkout.index(), data.join("index")).map(drop));
        }
        written.map_err(SnapshotError::at(root))
    }
}

impl Worktree {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Moves it out of the way of later work on the same part, and says where to.
    pub fn set_aside(self) -> Result<PathBuf, SnapshotError> {
        let mut names = (1..).map(|number| self.root.with_extension(format!("kept-{number}")));
        let kept = names.find(|name| !name.exists()).unwrap_or_default();
        fs::rename(&self.root, &kept)
            .and_then(|()| fs::remove_file(&self.mark.0))
            .map_err(SnapshotError::at(&self.root))?;
        Ok(kept)
    }

    /// Removes it if it holds nothing beyond `merged` but build output, and ignored files that
    /// are spare. `own` are its snapshots. The error says why it was not removed.
    pub fn remove(
        &self,
        own: &mut Snapshots,
        merged: &TreeId,
        is_spare: impl Fn(&Path) -> bool,
    ) -> Result<(), String> {
        let (path, _lock) = &self.mark;
        let first = fs::read_to_string(path).unwrap_or_default();
        let now = own.take().map_err(|error| error.to_string())?;
        let ignored = own.differing(&now.tree, &now.full).map_err(|error| error.to_string())?;
        let is_merged = now.tree == *merged
            && now
                .exposed
                .iter()
                .map(Path::new)
                .chain(ignored.iter().map(PathBuf::as_path))
                .all(is_spare);
        match git_state(&self.root) {
            _ if first.is_empty() => Err("Savant did not make it".into()),
            _ if !is_merged => Err("it has files that were not merged".into()),
            Ok(state) if state == first => fs::remove_dir_all(&self.root)
                .and_then(|()| fs::remove_file(path))
                .map_err(|error| error.to_string()),
            _ => Err("it has commits that were not merged".into()),
        }
    }
}

/// Where `HEAD`, each branch and the stash point.
fn git_state(root: &Path) -> Result<String, git2::Error> {
    let repository = Repository::open(root)?;
    let all = repository.references()?.flatten().chain(repository.head().ok());
    Ok(format!("{:?}", all.map(|reference| reference.target()).collect::<Vec<_>>()))
}
