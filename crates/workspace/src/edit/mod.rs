//! Changes files on a model's behalf.
//!
//! The editor remembers what the model has seen of each file, and refuses a write that would
//! discard anything else. An edit either happens whole or leaves every file as it was.

mod error;
mod guards;
mod matching;
mod memory;
pub(crate) mod patch;

use std::sync::Arc;

use savant_common::redact::REDACTED;
use savant_common::{ChangeKind, SeenFile};
use similar::DiffTag;

use crate::text_file::{diff, lines};
use crate::transaction::Change;
use crate::{TextFile, Workspace, WorkspacePath};
pub use error::EditError;
use error::Problem;
pub use memory::{Excerpt, FileMemory};
use patch::{FilePatch, Patch, PatchAction};

/// What an edit did to one file.
#[derive(Debug, Clone, PartialEq)]
pub struct Edited {
    pub path: WorkspacePath,
    pub kind: ChangeKind,
    pub added_lines: usize,
    pub removed_lines: usize,
    /// Where the first difference is, from 1; 0 if the content is as it was.
    pub first_line: usize,
    /// The old text matched only with whitespace ignored.
    pub inexact: bool,
    /// Before and after, unless the file was deleted.
    pub texts: Option<[String; 2]>,
}

#[derive(Debug)]
pub struct Editor {
    workspace: Arc<Workspace>,
    memory: FileMemory,
}

/// One file's part in an edit, worked out but not yet written.
struct Plan {
    change: Change,
    edited: Edited,
    /// Whether the model knows every line of the new content.
    known: bool,
}

impl Editor {
    /// `seen` is what the model learned in earlier turns, oldest first.
    pub fn new(workspace: Arc<Workspace>, seen: impl IntoIterator<Item = SeenFile>) -> Self {
        Self { workspace, memory: FileMemory::new(seen) }
    }

    pub fn memory(&self) -> &FileMemory {
        &self.memory
    }

    /// Creates a file, or replaces one that the model has read whole.
    pub fn write(&self, path: &WorkspacePath, content: &str) -> Result<Edited, EditError> {
        let plan = self.plan(path, |before| {
            let Some(before) = before else { return Ok((content.to_owned(), false)) };
            if !before.file.text().is_empty() {
                self.memory.check_whole(path, before.bytes)?;
            }
            Ok((before.file.normalize(content), false))
        })?;
        Ok(self.commit(vec![Plan { known: true, ..plan }])?.remove(0))
    }

    /// Replaces the one occurrence of `old`, or with `all` every exact one.
    pub fn replace(
        &self,
        path: &WorkspacePath,
        old: &str,
        new: &str,
        all: bool,
    ) -> Result<Edited, EditError> {
        let plan = self.plan(path, |before| {
            let file = before.ok_or(Problem::Missing)?.file;
            let (text, inexact) =
                matching::replace(file.text(), &file.normalize(old), &file.normalize(new), all)?;
            guards::check_indentation(file.text(), &text)?;
            Ok((text, inexact))
        })?;
        Ok(self.commit(vec![plan])?.remove(0))
    }

    /// Applies every part of a patch, or none.
    pub fn patch(&self, Patch(parts): &Patch<WorkspacePath>) -> Result<Vec<Edited>, EditError> {
        let mut plans: Vec<Plan> = Vec::new();
        for FilePatch { path, action } in parts {
            match action {
                PatchAction::Add(content) => {
                    let plan = self.plan(path, |before| match before {
                        Some(_) => Err(Problem::Exists),
                        None => Ok((content.clone(), false)),
                    })?;
                    plans.push(Plan { known: true, ..plan });
                }
                PatchAction::Delete => plans.push(self.plan_delete(path)?),
                PatchAction::Update { hunks, move_to } => {
                    let mut plan = self.plan(path, |before| {
                        let file = before.ok_or(Problem::Missing)?.file;
                        let (text, inexact) = patch::apply(file.text(), hunks)?;
                        guards::check_indentation(file.text(), &text)?;
                        Ok((text, inexact))
                    })?;
                    if let Some(target) = move_to.as_ref().filter(|target| *target != path) {
                        if self.workspace.read(target)?.is_some() {
                            return Err(refused(target, Problem::Exists));
                        }
                        plans.push(Plan::deletion(path, plan.change.before.take()));
                        plan.change.path = target.clone();
                        plan.edited.path = target.clone();
                        plan.edited.kind = ChangeKind::Added;
                    }
                    plans.push(plan);
                }
            }
        }
        for (index, Plan { change, .. }) in plans.iter().enumerate() {
            if plans[..index].iter().any(|earlier| earlier.change.path == change.path) {
                return Err(refused(&change.path, Problem::Repeated));
            }
        }
        self.commit(plans)
    }

    /// Works out a file's new content with `edit`, which also says whether its match was inexact.
    fn plan(
        &self,
        path: &WorkspacePath,
        edit: impl FnOnce(Option<Before>) -> Result<(String, bool), Problem>,
    ) -> Result<Plan, EditError> {
        let bytes = self.workspace.read(path)?;
        let refuse = |problem| refused(path, problem);
        let decoded = bytes.as_deref().map(|bytes| TextFile::decode(bytes).ok_or(Problem::Binary));
        let file = decoded.transpose().map_err(refuse)?;
        let before =
            file.as_ref().zip(bytes.as_deref()).map(|(file, bytes)| Before { file, bytes });
        let (text, inexact) = edit(before).map_err(refuse)?;

        let (old, new) = (lines(file.as_ref().map_or("", TextFile::text)), lines(&text));
        let mut ops = diff(&old, &new);
        ops.retain(|op| op.tag() != DiffTag::Equal);
        guards::check_placeholders(&old, &new, &ops).map_err(refuse)?;
        if ops.iter().any(|op| new[op.new_range()].iter().any(|line| line.contains(REDACTED)))
            && !old.iter().any(|line| line.contains(REDACTED))
            && file.is_some()
        {
            return Err(refuse(Problem::Redacted));
        }
        let edited = Edited {
            path: path.clone(),
            kind: if file.is_some() { ChangeKind::Modified } else { ChangeKind::Added },
            added_lines: ops.iter().map(|op| op.new_range().len()).sum(),
            removed_lines: ops.iter().map(|op| op.old_range().len()).sum(),
            first_line: ops.first().map_or(0, |op| op.new_range().start + 1),
            inexact,
            texts: Some([old.concat(), text.clone()]),
        };
        let after = match &file {
            Some(file) => file.encode(&text).map_err(|c| refuse(Problem::Encoding(c)))?,
            None => text.into_bytes(),
        };
        let known =
            bytes.as_ref().is_some_and(|bytes| self.memory.check_whole(path, bytes).is_ok());
        let (path, modelled_on) = (path.clone(), path.clone());
        Ok(Plan {
            change: Change { path, before: bytes, after: Some(after), modelled_on },
            edited,
            known,
        })
    }

    fn plan_delete(&self, path: &WorkspacePath) -> Result<Plan, EditError> {
        if self.workspace.absolute(path).is_symlink() {
            return Ok(Plan::deletion(path, None));
        }
        let bytes = self.workspace.read(path)?.ok_or_else(|| refused(path, Problem::Missing))?;
        if let Err(Problem::Stale) = self.memory.check_whole(path, &bytes) {
            return Err(refused(path, Problem::Stale));
        }
        Ok(Plan::deletion(path, Some(bytes)))
    }

    fn commit(&self, plans: Vec<Plan>) -> Result<Vec<Edited>, EditError> {
        let (mut changes, mut known, mut edits) = (Vec::new(), Vec::new(), Vec::new());
        for plan in plans {
            if plan.change.after.is_none() || plan.change.before != plan.change.after {
                changes.push(plan.change);
                known.push(plan.known);
            }
            edits.push(plan.edited);
        }
        self.workspace.commit(&changes)?;
        for (Change { path, before, after, .. }, known) in changes.iter().zip(known) {
            // An edit to a file that changed behind the model's back teaches it nothing of that.
            let stale = |bytes: &Vec<u8>| {
                matches!(self.memory.check_whole(path, bytes), Err(Problem::Stale))
            };
            if let Some(after) = after.as_ref().filter(|_| known || !before.iter().any(stale)) {
                self.memory.written(path, after, known);
            }
        }
        Ok(edits)
    }
}

/// A file as an edit finds it.
struct Before<'a> {
    file: &'a TextFile,
    bytes: &'a [u8],
}

impl Plan {
    fn deletion(path: &WorkspacePath, before: Option<Vec<u8>>) -> Self {
        let text = before.as_deref().and_then(TextFile::decode);
        let edited = Edited {
            path: path.clone(),
            kind: ChangeKind::Deleted,
            added_lines: 0,
            removed_lines: text.map_or(0, |file| file.text().lines().count()),
            first_line: 1,
            inexact: false,
            texts: None,
        };
        let change = Change { path: path.clone(), before, after: None, modelled_on: path.clone() };
        Self { change, edited, known: false }
    }
}

fn refused(path: &WorkspacePath, problem: Problem) -> EditError {
    EditError::Refused { path: path.clone(), problem }
}
