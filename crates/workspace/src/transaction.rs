//! Writes several files, all or none.
//!
//! Every new content is first written in full to an unnamed file, so a full disk or a kill leaves
//! the old files whole. Only then is each one moved into place.

use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};

use crate::partial::Partial;
use crate::{FileError, Workspace, WorkspacePath};

/// What a file holds and what it should hold. `None` means that it does not exist.
#[derive(Debug)]
pub(crate) struct Change {
    pub path: WorkspacePath,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The file whose mode and owner the new content gets: itself, unless it is being moved.
    pub modelled_on: WorkspacePath,
}

enum Staged<'a> {
    Replace(Partial<'a>),
    /// A new file would break a hard link or change the owner.
    Overwrite(std::fs::File),
    Delete,
}

impl Workspace {
    /// Gives the file `name` these bytes, or removes it. No link on the way to it is followed.
    pub fn save(&self, name: &str, bytes: Option<&[u8]>) -> Result<(), FileError> {
        let path = self.plain(name)?;
        let (before, after) = (self.read(&path)?, bytes.map(Into::into));
        self.commit(&[Change { modelled_on: path.clone(), path, before, after }])
    }

    pub(crate) fn commit(&self, changes: &[Change]) -> Result<(), FileError> {
        let mut new_folders = Vec::new();
        let result = self.stage_and_apply(changes, &mut new_folders);
        if result.is_err() {
            for (dir, folder) in new_folders.iter().rev() {
                let _ = dir.remove_dir(folder);
            }
        }
        result
    }

    fn stage_and_apply<'a>(
        &'a self,
        changes: &'a [Change],
        new_folders: &mut Vec<(&'a Dir, &'a Path)>,
    ) -> Result<(), FileError> {
        let mut folders = Vec::new();
        for Change { path, .. } in changes {
            folders.push(self.folder(path, new_folders).map_err(FileError::at(path))?);
        }
        let mut staged = Vec::new();
        for (change, folder) in changes.iter().zip(&folders) {
            let step =
                self.stage(folder, &change.path, &change.modelled_on, change.after.as_deref());
            staged.push((change, folder, step.map_err(FileError::at(&change.path))?));
        }
        // Steps that can still run out of space go first, and those that lose most go last.
        staged.sort_by_key(|(.., step)| match step {
            Staged::Overwrite(_) => 0,
            Staged::Replace(_) => 1,
            Staged::Delete => 2,
        });
        let mut done: Vec<(&Change, &Dir)> = Vec::new();
        for (change, folder, step) in staged {
            if let Err(error) = apply(folder, &change.path, step, change.after.as_deref()) {
                return Err(self.roll_back(&done, FileError::at(&change.path)(error)));
            }
            done.push((change, folder));
        }
        Ok(())
    }

    fn roll_back(&self, done: &[(&Change, &Dir)], mut cause: FileError) -> FileError {
        for (Change { path, before, .. }, folder) in done.iter().rev() {
            let staged = self.stage(folder, path, path, before.as_deref());
            if let Err(error) = staged.and_then(|step| apply(folder, path, step, before.as_deref()))
            {
                let both = format!("{}; {path} could not be put back: {error}", cause.source);
                cause.source = io::Error::other(both);
            }
        }
        cause
    }

    fn folder<'a>(
        &'a self,
        path: &'a WorkspacePath,
        created: &mut Vec<(&'a Dir, &'a Path)>,
    ) -> io::Result<Dir> {
        let (dir, path) = self.handle(path);
        let missing = path.ancestors().take_while(|folder| *folder != "" && !dir.exists(folder));
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            dir.create_dir(folder)?;
            created.push((dir, folder));
        }
        dir.open_dir(path)
    }

    /// Removes what a process that was killed while writing `path` may have left beside it.
    pub fn tidy_after_kill(&self, path: &WorkspacePath) {
        let (dir, folder) = self.handle(path);
        let _ = dir.remove_file(folder.join(Partial::name_for(path.name())));
    }

    fn stage<'a>(
        &self,
        folder: &'a Dir,
        path: &WorkspacePath,
        model: &WorkspacePath,
        content: Option<&[u8]>,
    ) -> io::Result<Staged<'a>> {
        let Some(content) = content else { return Ok(Staged::Delete) };
        let (dir, model_folder) = self.handle(model);
        let existing =
            match dir.open_with(model_folder.join(model.name()), OpenOptions::new().write(true)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                file => Some(file?.into_std()),
            };
        let mut temporary = Partial::new(folder, path.name())?;
        if let Some(file) = existing {
            let old = file.metadata()?;
            if old.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
            let new = &temporary.file;
            let owned = std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid())).is_ok();
            if path == model && (old.nlink() > 1 || !owned) {
                return Ok(Staged::Overwrite(file));
            }
            new.set_permissions(old.permissions())?;
        }
        temporary.file.write_all(content)?;
        Ok(Staged::Replace(temporary))
    }
}

fn apply(
    folder: &Dir,
    path: &WorkspacePath,
    step: Staged,
    content: Option<&[u8]>,
) -> io::Result<()> {
    match step {
        Staged::Replace(temporary) => temporary.replace(path.name()),
        Staged::Overwrite(file) => overwrite(&file, content.unwrap_or_default()),
        Staged::Delete => folder.remove_file(path.name()),
    }
}

/// Grows the file before touching what it holds, so that a full disk is met while it is whole.
fn overwrite(file: &std::fs::File, content: &[u8]) -> io::Result<()> {
    let old_len = file.metadata()?.len();
    let (within, beyond) = content.split_at(content.len().min(old_len as usize));
    if let Err(error) = file.write_all_at(beyond, old_len) {
        file.set_len(old_len)?;
        return Err(error);
    }
    file.write_all_at(within, 0)?;
    file.set_len(content.len() as u64)
}
