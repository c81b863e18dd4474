//! Writes a snapshot's files into a scratch folder, and sees what a command did to them there.
//!
//! Commands run in that folder, so no link in it is followed out of it.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use rayon::prelude::*;
use savant_common::TreeId;
use savant_common::protocol::RECORDS;

use super::compare::Difference;
use super::objects::{Entry, FOLDER, Id, LINK, Tree, blob_id};
use super::{SnapshotError, Snapshots, bytes_of, compare, path_of};
use crate::generated::is_build_output;

impl Snapshots {
    /// Turns the files of `from`, which `folder` holds, into those of `to`. Those in `altered` are
    /// written even if they are the same in both.
    pub fn lay_out(
        &self,
        folder: &File,
        [from, to]: [&TreeId; 2],
        altered: &[String],
    ) -> Result<(), SnapshotError> {
        let folder = open(folder)?;
        let mut files = compare::differing(&self.objects, from.try_into()?, to.try_into()?)?;
        files.extend(
            altered
                .iter()
                .map(|path| (path.as_bytes().into(), [None, self.entry(to, path.as_bytes())])),
        );
        for path in files.iter().rev().map(|(path, _)| path_of(path)) {
            let parent = path.parent().unwrap_or(path);
            if folder.metadata(parent).is_ok_and(|found| found.permissions().readonly()) {
                let _ = folder.set_permissions(parent, Permissions::from_mode(0o755));
            }
            let _ = folder.remove_file(path).or_else(|_| folder.remove_dir_all(path));
            // An empty folder can still be imported, as a package with nothing in it.
            let above = path.ancestors().skip(1).filter(|above| !self.holds(to, above));
            above.for_each(|above| drop(folder.remove_dir(above)));
        }
        files.iter().try_for_each(|file| self.write_out(&folder, file))
    }

    /// Fills an empty `folder` with `tree`.
    pub(super) fn fill(&self, folder: &File, tree: &TreeId) -> Result<(), SnapshotError> {
        let (folder, empty) = (open(folder)?, self.objects.write_tree(std::iter::empty())?);
        let files = compare::differing(&self.objects, empty, tree.try_into()?)?;
        files.par_iter().with_min_len(100).try_for_each(|file| self.write_out(&folder, file))
    }

    fn write_out(
        &self,
        folder: &Dir,
        (path, [_, entry]): &Difference,
    ) -> Result<(), SnapshotError> {
        let (path, mut entry) = (path_of(path), entry.iter().filter(|entry| entry.mode != FOLDER));
        entry
            .try_for_each(|entry| self.write_entry(folder, path, *entry))
            .map_err(SnapshotError::at(path))
    }

    fn write_entry(&self, folder: &Dir, path: &Path, entry: Entry) -> io::Result<()> {
        folder.create_dir_all(
            path.parent().filter(|parent| *parent != "").unwrap_or(Path::new(".")),
        )?;
        let _ = folder.remove_file(path);
        match self.objects.read_blob(entry.id) {
            Some(target) if entry.mode == LINK => folder.symlink_contents(path_of(&target), path),
            Some(bytes) => {
                let mut options = OpenOptions::new();
                folder
                    .open_with(path, options.write(true).create_new(true).mode(entry.mode & 0o777))?
                    .write_all(&bytes)
            }
            // It was too large to keep.
            None => folder.symlink_contents(self.root.join(path), path),
        }
    }

    /// Fills an empty `folder` with `tree`, and with links to what the workspace has besides, such
    /// as installed dependencies. The workspace's own files are `current`.
    pub fn copy_out(
        &self,
        folder: &File,
        tree: &TreeId,
        current: &TreeId,
    ) -> Result<(), SnapshotError> {
        self.fill(folder, tree)?;
        let (copy, mut pending) = (open(folder)?, vec![PathBuf::new()]);
        while let Some(inner) = pending.pop() {
            let [own, on_disk] = [tree, current].map(|tree| self.names_in(tree, &inner));
            for entry in std::fs::read_dir(self.root.join(&inner)).into_iter().flatten().flatten() {
                let (path, is_folder) = (
                    inner.join(entry.file_name()),
                    entry.file_type().is_ok_and(|kind| kind.is_dir()),
                );
                let name = entry.file_name().into_encoded_bytes();
                if own.contains_key(&name) || on_disk.contains_key(&name) {
                    pending.extend((is_folder && own.contains_key(&name)).then_some(path));
                } else if is_folder && holds_packages(&path) && copy.create_dir(&path).is_ok() {
                    // Tools keep their caches in it, and a workspace its links to its own packages.
                    pending.push(path);
                } else if !is_build_output(&entry.path())
                    && !copy.exists(&path)
                    && !is_for_records(&path)
                {
                    let stays_inside = |target: &PathBuf| {
                        target.is_relative()
                            && entry
                                .path()
                                .canonicalize()
                                .is_ok_and(|real| real.starts_with(&self.root))
                    };
                    let target = std::fs::read_link(entry.path())
                        .ok()
                        .filter(|target| holds_packages(&inner) && stays_inside(target));
                    copy.symlink_contents(target.unwrap_or(entry.path()), &path)
                        .map_err(SnapshotError::at(&path))?;
                }
            }
        }
        Ok(())
    }

    fn names_in(&self, tree: &TreeId, folder: &Path) -> Tree {
        let id = if folder == "" {
            tree.try_into().ok()
        } else {
            self.entry(tree, bytes_of(folder))
                .filter(|entry| entry.mode == FOLDER)
                .map(|entry| entry.id)
        };
        id.and_then(|id| self.objects.read_tree(id).ok()).unwrap_or_default()
    }

    /// The files of `tree` that `folder` has with other content. If it `is_layer`, it holds only
    /// what was written to it.
    pub fn altered(
        &self,
        folder: &File,
        tree: &TreeId,
        is_layer: bool,
    ) -> Result<Vec<String>, SnapshotError> {
        let (top, mut altered) = (open(folder)?, Vec::new());
        let mut pending = vec![(PathBuf::new(), Id::try_from(tree)?)];
        while let Some((inner, id)) = pending.pop() {
            for (name, entry) in self.objects.read_tree(id)? {
                let path = inner.join(path_of(&name));
                match top.symlink_metadata(&path) {
                    Err(_) if is_layer => {}
                    Ok(found) if entry.mode == FOLDER && found.is_dir() => {
                        pending.push((path, entry.id))
                    }
                    Ok(_) if entry.mode == LINK || !self.objects.has_already(entry.id) => {}
                    Ok(found)
                        if found.is_file()
                            && Some(found.len()) == self.objects.size(entry.id)
                            && top.read(&path).is_ok_and(|bytes| blob_id(&bytes) == entry.id) => {}
                    _ if entry.mode == FOLDER => {
                        let lost = compare::differing(
                            &self.objects,
                            self.objects.write_tree(std::iter::empty())?,
                            entry.id,
                        )?;
                        altered.extend(
                            lost.iter()
                                .map(|(name, _)| path.join(path_of(name)).display().to_string()),
                        );
                    }
                    _ => altered.push(path.display().to_string()),
                }
            }
        }
        altered.sort();
        Ok(altered)
    }
}

/// `node_modules`, or a scope in it.
fn holds_packages(folder: &Path) -> bool {
    let is_scope = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"));
    folder.ends_with("node_modules")
        || is_scope && folder.parent().is_some_and(|above| above.ends_with("node_modules"))
}

fn is_for_records(path: &Path) -> bool {
    RECORDS.iter().any(|record| Path::new(record).starts_with(path))
}

fn open(folder: &File) -> Result<Dir, SnapshotError> {
    folder
        .try_clone()
        .map(Dir::from_std_file)
        .map_err(SnapshotError::at(Path::new("the scratch copy")))
}
