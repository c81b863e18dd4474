//! The user's repository beyond its files: where branches and the stash point, and what is staged.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::time::SystemTime;

use git2::{Index, IndexEntry, Oid, Reference, Repository, Status, StatusOptions};
use savant_common::{GitState, TreeId};

use super::objects::Id;
use super::{SnapshotError, Snapshots};
use crate::changed_at;

const STASH: &str = "refs/stash";
const REFLOG_MESSAGE: &str = "savant: undo or redo";

/// A file that differs from the last commit.
#[derive(Debug, Clone, PartialEq)]
pub struct Uncommitted {
    /// Relative to the workspace.
    pub path: String,
    pub is_untracked: bool,
}

impl Snapshots {
    pub(super) fn repository(&self) -> Option<Repository> {
        self.checkout.as_ref()?.open().ok()
    }

    /// `None` outside a repository.
    pub fn git_state(&self) -> Option<GitState> {
        let repository = self.repository()?;
        let references =
            repository.references().ok()?.flatten().chain(repository.find_reference("HEAD"));
        let named = references
            .filter_map(|reference| Some((reference.name().ok()?.to_owned(), target(&reference)?)));
        let is_own = |name: &str| {
            name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
        };
        Some(GitState {
            references: named.filter(|(name, _)| is_own(name)).collect(),
            stash: stash(&repository),
            index: None,
        })
    }

    /// The state now, with as much in it as `before` has. Git rewrites its index whenever it looks
    /// at files, so an index that stages the same content counts as the same.
    pub fn git_state_like(
        &self,
        before: Option<&GitState>,
    ) -> Result<Option<GitState>, SnapshotError> {
        let Some((before, mut now)) = before.and_then(|before| Some((before, self.git_state()?)))
        else {
            return Ok(None);
        };
        if let Some(old) = &before.index {
            now.index = self.keep_index()?;
            if let Some(new) = now.index.as_ref().filter(|new| *new != old) {
                let staged = |copy| {
                    Ok::<_, SnapshotError>(
                        self.index_entries(copy)?
                            .into_iter()
                            .map(|(path, entry)| (path, entry.id, entry.mode)),
                    )
                };
                if staged(old)?.eq(staged(new)?) {
                    now.index = Some(old.clone());
                }
            }
        }
        Ok(Some(now))
    }

    /// When something was last committed, staged or stashed, as far as a few stamps can tell.
    pub fn git_changed_at(&self) -> Option<SystemTime> {
        let checkout = self.checkout.as_ref()?;
        let (own, common) = (checkout.index().parent()?, checkout.objects().parent()?);
        let shared = ["", "refs", "refs/heads", "refs/tags"].map(|name| common.join(name));
        shared
            .iter()
            .chain(&[own.to_owned(), own.join("logs/HEAD")])
            .filter_map(|path| changed_at(path))
            .max()
    }

    pub fn index_bytes(&self) -> u64 {
        self.checkout
            .as_ref()
            .and_then(|checkout| checkout.index().metadata().ok())
            .map_or(0, |index| index.len())
    }

    /// Keeps a copy of git's index, and names it.
    pub fn keep_index(&self) -> Result<Option<String>, SnapshotError> {
        let Some(bytes) =
            self.checkout.as_ref().and_then(|checkout| fs::read(checkout.index()).ok())
        else {
            return Ok(None);
        };
        let id = super::blob_id(&bytes);
        if !self.objects.has_already(id) {
            self.objects.write_blob(&bytes)?;
        }
        Ok(Some(id.to_string()))
    }

    /// The files that differ from the last commit. It takes no lock and writes nothing.
    pub fn uncommitted(&self) -> Vec<Uncommitted> {
        let Some((repository, checkout)) = self.repository().zip(self.checkout.as_ref()) else {
            return Vec::new();
        };
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
        let Ok(statuses) = repository.statuses(Some(&mut options)) else { return Vec::new() };
        let files = statuses.iter().filter_map(|entry| {
            let path = checkout
                .top()
                .join(entry.path().ok()?)
                .strip_prefix(&self.root)
                .ok()?
                .to_str()?
                .to_owned();
            Some(Uncommitted { path, is_untracked: entry.status() == Status::WT_NEW })
        });
        files.collect()
    }

    /// Those of [`Self::uncommitted`] that already differed from the last commit in `base`, or
    /// are staged: work of the user's, as against work done since.
    pub fn uncommitted_since_before(&self, base: &TreeId) -> Vec<Uncommitted> {
        let Some((repository, checkout)) = self.repository().zip(self.checkout.as_ref()) else {
            return Vec::new();
        };
        let head = repository.head().and_then(|head| head.peel_to_tree()).ok();
        let prefix = self.root.strip_prefix(checkout.top()).unwrap_or(&self.root);
        let mut files = self.uncommitted();
        files.retain(|file| {
            let committed = head
                .as_ref()
                .and_then(|tree| tree.get_path(&prefix.join(&file.path)).ok())
                .map(|entry| Id::of(entry.id()));
            self.entry(base, file.path.as_bytes()).map(|entry| entry.id) != committed
        });
        files
    }

    /// Moves references, the stash and the index from `from` to `to`, wherever nobody has moved
    /// them since. With `apply` false, it only says what it would do.
    pub(super) fn move_git(
        &self,
        from: &GitState,
        to: &GitState,
        apply: bool,
    ) -> Result<Vec<String>, SnapshotError> {
        let Some((mut repository, now)) = self.repository().zip(self.git_state()) else {
            return Ok(Vec::new());
        };
        let mut steps = Vec::new();
        for name in from.references.keys().chain(to.references.keys()).collect::<BTreeSet<_>>() {
            let [from, to, now] = [from, to, &now].map(|state| state.references.get(name));
            if from == to || now == to {
                continue;
            }
            let short = name.splitn(3, '/').last().unwrap_or(name);
            steps.push(match to {
                _ if now != from => format!("leave {short}, which has moved since"),
                Some(to) => {
                    format!("point {short} at {:.12}", to.trim_start_matches("refs/heads/"))
                }
                None => format!("delete {short}"),
            });
            match to.filter(|_| apply && now == from) {
                Some(to) if to.starts_with("refs/") => {
                    drop(repository.reference_symbolic(name, to, true, REFLOG_MESSAGE)?)
                }
                Some(to) => drop(repository.reference(name, to.parse()?, true, REFLOG_MESSAGE)?),
                None if apply && now == from => repository.find_reference(name)?.delete()?,
                None => {}
            }
        }
        let made = |entry| from.stash.contains(entry) && !to.stash.contains(entry);
        for (age, entry) in
            now.stash.iter().rev().enumerate().rev().filter(|(_, entry)| made(entry))
        {
            steps.push(format!("drop the stash entry `{}`", entry.1));
            apply.then(|| repository.stash_drop(age)).transpose()?;
        }
        for (commit, message) in to
            .stash
            .iter()
            .filter(|entry| !from.stash.contains(entry) && !now.stash.contains(entry))
        {
            steps.push(format!("bring back the stash entry `{message}`"));
            apply.then(|| push_stash(&repository, commit.parse()?, message)).transpose()?;
        }
        if let (Some(from), Some(to)) = (&from.index, &to.index) {
            let restaged = self.move_index(&repository, [from, to], apply)?;
            steps.extend((restaged > 0).then(|| {
                format!(
                    "restore what was staged for {}",
                    savant_common::text::count(restaged, "file")
                )
            }));
        }
        Ok(steps)
    }

    fn index_entries(&self, copy: &str) -> Result<BTreeMap<Vec<u8>, IndexEntry>, SnapshotError> {
        let bytes = self.objects.read_blob(Id::of(copy.parse()?)).ok_or(SnapshotError::Gone)?;
        let file = tempfile::NamedTempFile::new_in(&self.home)
            .and_then(|mut file| file.write_all(&bytes).map(|()| file));
        Ok(entries(&Index::open(file.map_err(SnapshotError::at(&self.home))?.path())?))
    }

    fn move_index(
        &self,
        repository: &Repository,
        [from, to]: [&String; 2],
        apply: bool,
    ) -> Result<usize, SnapshotError> {
        let (from, to, mut index) =
            (self.index_entries(from)?, self.index_entries(to)?, repository.index()?);
        let (now, mut changed) = (entries(&index), 0);
        for path in from.keys().chain(to.keys()).collect::<BTreeSet<_>>() {
            let [was, wanted, is] = [&from, &to, &now]
                .map(|entries| entries.get(path).map(|entry| (entry.id, entry.mode)));
            if was != wanted && is == was {
                changed += 1;
                match to.get(path) {
                    Some(entry) => index.add(entry)?,
                    None => index.remove_path(super::path_of(path))?,
                }
            }
        }
        (apply && changed > 0).then(|| index.write()).transpose()?;
        Ok(changed)
    }
}

fn entries(index: &Index) -> BTreeMap<Vec<u8>, IndexEntry> {
    index.iter().map(|entry| (entry.path.clone(), entry)).collect()
}

fn target(reference: &Reference) -> Option<String> {
    reference
        .target()
        .map(|commit| commit.to_string())
        .or_else(|| Some(reference.symbolic_target().ok()??.to_owned()))
}

fn stash(repository: &Repository) -> Vec<(String, String)> {
    // Asking for a log that does not exist would create it.
    let Some(log) = repository.find_reference(STASH).and_then(|_| repository.reflog(STASH)).ok()
    else {
        return Vec::new();
    };
    let entries = log.iter().rev().map(|entry| {
        (entry.id_new().to_string(), entry.message().ok().flatten().unwrap_or_default().to_owned())
    });
    entries.collect()
}

fn push_stash(repository: &Repository, commit: Oid, message: &str) -> Result<(), git2::Error> {
    repository.reference_ensure_log(STASH)?;
    repository.reference(STASH, commit, true, message).map(drop)
}
