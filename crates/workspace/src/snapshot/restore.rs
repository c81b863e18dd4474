//! Replays the difference between two snapshots on the files as they are now, keeping what has
//! changed since. Undo, redo and rewind are all this.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;

use git2::MergeFileInput;
use savant_common::{FileChange, FolderState};

use super::objects::{Entry, LINK, file_mode};
use super::{SnapshotError, Snapshots, compare, path_of};
use crate::transaction::Change;
use crate::{Workspace, WorkspacePath};

/// A file's bytes, or a link's target, with its git mode.
#[derive(Debug, Clone, PartialEq)]
pub struct Content {
    pub(crate) mode: u32,
    pub(crate) bytes: Vec<u8>,
}

/// One file in two states, in either of which it may not exist.
pub(crate) type Sides = [Option<Content>; 2];

/// What would change, worked out with nothing written.
#[derive(Debug, Default)]
pub struct Restoration {
    pub changes: Vec<FileChange>,
    /// Each file that cannot follow, and why. It is left as it is.
    pub conflicts: Vec<(String, &'static str)>,
    /// What would happen in git, in words.
    pub git_steps: Vec<String>,
    /// As each file is, and as it should be.
    files: BTreeMap<Vec<u8>, Sides>,
    steps: Vec<[FolderState; 2]>,
}

pub(crate) const OVERLAPS: &str = "has been changed since, in the same place";
const NOT_KEPT: &str = "was too large to keep, or its copy is gone";

/// `now` with the change from `from` to `to`, unless they overlap.
pub(crate) fn merge(
    from: &Option<Content>,
    to: &Option<Content>,
    now: &Option<Content>,
) -> Option<Option<Content>> {
    if now == from || now == to {
        return Some(to.clone());
    }
    let (from, to, now) = (from.as_ref()?, to.as_ref()?, now.as_ref()?);
    let [ancestor, ours, theirs] = [from, now, to].map(|content| {
        let mut input = MergeFileInput::new();
        input.content(&content.bytes);
        input
    });
    let is_text =
        [from, to, now].iter().all(|content| content.mode != LINK && !content.bytes.contains(&0));
    let merged = git2::merge_file(&ancestor, &ours, &theirs, None)
        .ok()
        .filter(|merged| is_text && merged.is_automergeable())?;
    Some(Some(Content {
        mode: if from.mode == to.mode { now.mode } else { to.mode },
        bytes: merged.content().to_vec(),
    }))
}

impl Snapshots {
    /// Each file that differs between two states, with its content in both. `None` if not kept.
    pub(crate) fn contents(
        &self,
        step: &[FolderState; 2],
    ) -> Result<BTreeMap<Vec<u8>, Option<Sides>>, SnapshotError> {
        if !step.iter().all(|state| self.has(&state.tree)) {
            return Err(SnapshotError::Gone);
        }
        let load = |entry: Option<Entry>| match entry {
            Some(Entry { mode, id }) => {
                self.objects.read_blob(id).map(|bytes| Some(Content { mode, bytes }))
            }
            None => Some(None),
        };
        let files = compare::differing(
            &self.objects,
            (&step[0].tree).try_into()?,
            (&step[1].tree).try_into()?,
        )?;
        Ok(files
            .into_iter()
            .map(|(path, [from, to])| (path, load(from).zip(load(to)).map(Into::into)))
            .collect())
    }

    /// Plans each step, from its first state to its second, in order.
    pub fn plan_restoration(
        &self,
        workspace: &Workspace,
        steps: Vec<[FolderState; 2]>,
    ) -> Result<Restoration, SnapshotError> {
        let (mut plan, mut conflicts) = (Restoration::default(), BTreeMap::new());
        for step in &steps {
            for (path, contents) in self.contents(step)? {
                let Some([from, to]) = contents else {
                    conflicts.insert(path, NOT_KEPT);
                    continue;
                };
                if !plan.files.contains_key(&path) {
                    let now =
                        workspace.content(&path).map_err(SnapshotError::at(path_of(&path)))?;
                    plan.files.insert(path.clone(), [now.clone(), now]);
                }
                if let Some([_, wanted]) = plan.files.get_mut(&path) {
                    match merge(&from, &to, wanted) {
                        Some(merged) => *wanted = merged,
                        None => drop(conflicts.insert(path, OVERLAPS)),
                    }
                }
            }
            if let [Some(from), Some(to)] = step.each_ref().map(|state| state.git.as_ref()) {
                plan.git_steps.extend(self.move_git(from, to, false)?);
            }
        }
        plan.files.retain(|path, [now, wanted]| now != wanted && !conflicts.contains_key(path));
        let name = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
        let described = plan.files.iter().map(|(path, sides)| {
            compare::describe(
                name(path),
                sides
                    .each_ref()
                    .map(|side| side.as_ref().map(|content| Some(content.bytes.clone()))),
            )
        });
        plan.changes = described.collect();
        plan.conflicts = conflicts.into_iter().map(|(path, why)| (name(&path), why)).collect();
        Ok(Restoration { steps, ..plan })
    }

    /// Carries out a plan. If it fails halfway, planning and applying again finishes it.
    pub fn restore(&self, workspace: &Workspace, plan: &Restoration) -> Result<(), SnapshotError> {
        for (path, [now, _]) in &plan.files {
            if workspace.content(path).map_err(SnapshotError::at(path_of(path)))? != *now {
                return Err(SnapshotError::Overtaken(String::from_utf8_lossy(path).into()));
            }
        }
        let is_plain = |content: &Option<Content>| {
            content.as_ref().is_some_and(|content| content.mode != LINK)
        };
        // What goes must go first, since a file may be giving its name to a folder or a link.
        for (path, _) in plan
            .files
            .iter()
            .filter(|(_, [now, wanted])| now.is_some() && !(is_plain(now) && is_plain(wanted)))
        {
            workspace.dir.remove_file(path_of(path)).map_err(SnapshotError::at(path_of(path)))?;
            path_of(path)
                .ancestors()
                .skip(1)
                .all(|folder| workspace.dir.remove_dir(folder).is_ok());
        }
        let plain = plan.files.iter().filter(|(_, [_, wanted])| is_plain(wanted)).map(
            |(path, [now, wanted])| {
                let path = WorkspacePath::from_snapshot(path_of(path));
                let [before, after] = [now, wanted].map(|side| {
                    side.clone().filter(|content| content.mode != LINK).map(|content| content.bytes)
                });
                Change { modelled_on: path.clone(), path, before, after }
            },
        );
        // In batches, since each holds a descriptor until it is in place.
        for batch in plain.collect::<Vec<_>>().chunks(100) {
            workspace.commit(batch).map_err(|error| SnapshotError::File {
                path: error.path.into(),
                source: error.source,
            })?;
        }
        for (path, wanted) in plan
            .files
            .iter()
            .filter_map(|(path, [_, wanted])| Some((path_of(path), wanted.as_ref()?)))
        {
            workspace.finish(path, wanted).map_err(SnapshotError::at(path))?;
        }
        for step in &plan.steps {
            if let [Some(from), Some(to)] = step.each_ref().map(|state| state.git.as_ref()) {
                self.move_git(from, to, true)?;
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// `None` if there is no file or link at `path`.
    pub(crate) fn content(&self, path: &[u8]) -> io::Result<Option<Content>> {
        let path = path_of(path);
        let Some(metadata) =
            self.dir.symlink_metadata(path).ok().filter(|file| file.is_symlink() || file.is_file())
        else {
            return Ok(None);
        };
        Ok(Some(match metadata.is_symlink() {
            true => Content {
                mode: LINK,
                bytes: self.dir.read_link_contents(path)?.into_os_string().into_encoded_bytes(),
            },
            false => Content {
                mode: file_mode(cap_std::fs::MetadataExt::mode(&metadata)),
                bytes: self.dir.read(path)?,
            },
        }))
    }

    /// Makes a link, or gives a file that is in place its mode.
    fn finish(&self, path: &std::path::Path, wanted: &Content) -> io::Result<()> {
        if wanted.mode == LINK {
            self.dir.create_dir_all(path.parent().unwrap_or(path))?;
            return self.dir.symlink_contents(path_of(&wanted.bytes), path);
        }
        let file = self.dir.open(path)?.into_std();
        // The mode that it has stays, as far as a snapshot would record the same.
        match file_mode(file.metadata()?.permissions().mode()) == wanted.mode {
            true => Ok(()),
            false => file.set_permissions(std::fs::Permissions::from_mode(wanted.mode)),
        }
    }
}
