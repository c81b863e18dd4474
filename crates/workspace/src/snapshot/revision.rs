//! Commits and the index as snapshots, so that they can be compared with the files on disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::{Index, IndexEntryExtendedFlag, Oid, Repository};
use savant_common::TreeId;

use super::objects::{Entry, FOLDER, Id, SUBMODULE};
use super::{SnapshotError, Snapshots, compare, path_of};

/// A file that a commit changes, or the message of a commit or a tag.
pub struct PushedFile<'a> {
    pub commit: &'a str,
    /// Relative to the repository. `None` for the message.
    pub path: Option<&'a str>,
    pub content: &'a [u8],
    /// In each parent that has it.
    pub before: &'a [Vec<u8>],
}

impl Snapshots {
    /// The project's files at a git revision. `current` is a snapshot of them now.
    pub fn revision(&self, name: &str, current: &TreeId) -> Result<TreeId, SnapshotError> {
        let repository = self.repository().ok_or(SnapshotError::NoRepository)?;
        let find = |name: &str| repository.revparse_single(name);
        let child = name.strip_suffix("~1").or(name.strip_suffix(['^', '~']));
        let is_before_first =
            || match child.and_then(|child| find(child).ok()?.peel_to_commit().ok()) {
                Some(child) => child.parent_count() == 0 && !repository.is_shallow(),
                None => name == "HEAD",
            };
        let top = match find(name).and_then(|found| found.peel_to_tree()) {
            Ok(tree) => Some(tree),
            Err(_) if is_before_first() => None,
            Err(_) => return Err(SnapshotError::NoRevision(name.into())),
        };
        let own = top.and_then(|top| match self.prefix() {
            prefix if prefix == Path::new("") => Some(top.id()),
            prefix => top.get_path(prefix).ok().map(|entry| entry.id()),
        });
        let tree =
            own.map_or_else(|| self.objects.write_tree(std::iter::empty()), |id| Ok(Id::of(id)))?;
        self.as_checked_out(tree, current, &repository)
    }

    /// The project's files as they are staged.
    pub fn staged(&self, current: &TreeId, index: Option<&Path>) -> Result<TreeId, SnapshotError> {
        let repository = self.repository().ok_or(SnapshotError::NoRepository)?;
        let all: Vec<_> = index.map_or_else(|| repository.index(), Index::open)?.iter().collect();
        let mut entries = Vec::new();
        for entry in &all {
            let Ok(path) = path_of(&entry.path).strip_prefix(self.prefix()) else { continue };
            if entry.flags & 0x3000 != 0 {
                return Err(SnapshotError::Conflict(path.display().to_string()));
            }
            if entry.flags_extended & IndexEntryExtendedFlag::INTENT_TO_ADD.bits() == 0 {
                entries.push((
                    super::bytes_of(path),
                    Some(Entry { mode: entry.mode, id: Id::of(entry.id) }),
                ));
            }
        }
        self.as_checked_out(
            compare::with_entries(&self.objects, None, &entries)?,
            current,
            &repository,
        )
    }

    fn prefix(&self) -> &Path {
        self.checkout
            .as_ref()
            .and_then(|checkout| self.root.strip_prefix(checkout.top()).ok())
            .unwrap_or(Path::new(""))
    }

    /// Git keeps some things in another form than the disk does. Those are taken from `current`.
    fn as_checked_out(
        &self,
        tree: Id,
        current: &TreeId,
        repository: &Repository,
    ) -> Result<TreeId, SnapshotError> {
        let differing = compare::differing(&self.objects, tree, current.try_into()?)?;
        let opened = |(path, [kept, _]): &'_ compare::Difference| {
            Some(Entry { mode: FOLDER, id: self.submodule_tree(path_of(path), (*kept)?)? })
        };
        let mut inner: Vec<_> = differing
            .iter()
            .filter_map(|file| Some((file.0.as_slice(), Some(opened(file)?))))
            .collect();
        if !inner.is_empty() {
            inner.sort_by_key(|(path, _)| *path);
            return self.as_checked_out(
                compare::with_entries(&self.objects, Some(tree), &inner)?,
                current,
                repository,
            );
        }
        let setting = |name| repository.config().and_then(|config| config.get_bool(name)).ok();
        let converts = setting("core.autocrlf") == Some(true)
            || self.checkout.iter().any(|checkout| checkout.top().join(".gitattributes").exists());
        let keeps_modes = setting("core.filemode") != Some(false);
        let index = std::cell::LazyCell::new(|| repository.index().ok());
        let staged = |path: &Path| index.as_ref()?.get_path(&self.prefix().join(path), 0);
        let is_sparse = |path: &Path| {
            staged(path).is_some_and(|entry| {
                entry.flags_extended & IndexEntryExtendedFlag::SKIP_WORKTREE.bits() != 0
            })
        };
        // Filters are programs, so what git last saw of such a file has to do.
        let is_filtered = |path: &Path, kept: &Entry| {
            let has_filter = repository
                .get_attr(&self.prefix().join(path), "filter", Default::default())
                .is_ok_and(|name| name.is_some());
            let seen = staged(path)
                .filter(|entry| has_filter && Id::of(entry.id) == kept.id)
                .zip(self.root.join(path).metadata().ok());
            seen.is_some_and(|(entry, file)| {
                (i64::from(entry.mtime.seconds()), entry.file_size)
                    == (file.mtime(), file.len() as u32)
            })
        };
        // These are not checked out, or lack the commit.
        let submodules: Vec<&Path> = differing
            .iter()
            .filter(|(_, [kept, _])| kept.is_some_and(|kept| kept.mode == SUBMODULE))
            .map(|(path, _)| path_of(path))
            .collect();
        let is_excluded = |full: &Path| {
            full.exists() && full.ancestors().any(|above| self.secrets.names(above, above != full))
        };
        let mut taken = Vec::new();
        for (bytes, [kept, now]) in &differing {
            let (path, full) = (path_of(bytes), self.root.join(path_of(bytes)));
            let is_same = match (kept, now) {
                _ if submodules.iter().any(|submodule| path.starts_with(submodule)) => true,
                (Some(_), None) => is_excluded(&full) || is_sparse(path),
                (Some(kept), Some(now)) if kept.id == now.id => !keeps_modes,
                (Some(kept), Some(_)) if is_filtered(path, kept) => true,
                (Some(kept), Some(now)) if !self.objects.has_already(now.id) => {
                    self.objects.size(kept.id) == full.metadata().ok().map(|found| found.len())
                }
                (Some(kept), Some(now)) => converts && self.differs_by_returns(*kept, *now),
                (None, _) => false,
            };
            taken.extend(is_same.then_some((bytes.as_slice(), *now)));
        }
        taken.sort_by_key(|(path, _)| *path);
        self.without_records(compare::with_entries(&self.objects, Some(tree), &taken)?)
    }

    /// The files of the commit that `entry` names, if it is a submodule that is checked out.
    fn submodule_tree(&self, path: &Path, entry: Entry) -> Option<Id> {
        let inner =
            (entry.mode == SUBMODULE).then(|| Repository::open(self.root.join(path)))?.ok()?;
        let tree = inner.find_commit(entry.id.to_string().parse().ok()?).ok()?.tree_id();
        self.objects.borrow_from(&inner.commondir().join("objects")).ok().map(|()| Id::of(tree))
    }

    fn differs_by_returns(&self, kept: Entry, now: Entry) -> bool {
        let [kept, now] =
            [kept, now].map(|entry| self.objects.read_blob(entry.id).unwrap_or_default());
        now.into_iter().filter(|byte| *byte != b'\r').eq(kept)
    }

    /// Visits what each commit brings that is reached from `tips`, but neither from `known` nor
    /// from what was last seen of `remote`. It says how many commits there were.
    pub fn each_pushed(
        &self,
        tips: &[&str],
        known: &[&str],
        remote: &str,
        mut visit: impl FnMut(PushedFile),
    ) -> Result<usize, SnapshotError> {
        let repository = self.repository().ok_or(SnapshotError::NoRepository)?;
        let commit = |name: &str| {
            repository.revparse_single(name)?.peel_to_commit().map(|commit| commit.id())
        };
        let mut walk = repository.revwalk()?;
        for tip in tips {
            let object = repository.revparse_single(tip).ok();
            if let Some(content) =
                object.as_ref().and_then(|object| object.as_tag()?.message_bytes())
            {
                visit(PushedFile { commit: tip, path: None, content, before: &[] });
            }
            walk.push(commit(tip).map_err(|_| SnapshotError::NoRevision(tip.to_string()))?)?;
        }
        // The other side may be ahead of anything here.
        known.iter().filter_map(|name| commit(name).ok()).try_for_each(|id| walk.hide(id))?;
        if repository.find_remote(remote).is_ok() {
            walk.hide_glob(&format!("refs/remotes/{remote}/*"))?;
        }
        let commits = walk.collect::<Result<Vec<Oid>, _>>()?;
        for id in &commits {
            let (commit, name) = (repository.find_commit(*id)?, id.to_string());
            visit(PushedFile {
                commit: &name,
                path: None,
                content: commit.message_bytes(),
                before: &[],
            });
            let parents: Vec<TreeId> =
                commit.parents().map(|parent| Id::of(parent.tree_id()).into()).collect();
            let first = parents
                .first()
                .map_or_else(|| self.objects.write_tree(std::iter::empty()), Id::try_from)?;
            for (path, [_, new]) in
                compare::differing(&self.objects, first, Id::of(commit.tree_id()))?
            {
                let Some(new) = new.filter(|entry| entry.mode != SUBMODULE) else { continue };
                let content = self
                    .objects
                    .read_blob(new.id)
                    .ok_or(SnapshotError::Store(format!("{} is missing", new.id)))?;
                let path = String::from_utf8_lossy(&path);
                let before: Vec<_> =
                    parents.iter().filter_map(|parent| self.read(parent, &path)).collect();
                visit(PushedFile {
                    commit: &name,
                    path: Some(&path),
                    content: &content,
                    before: &before,
                });
            }
        }
        Ok(commits.len())
    }

    /// Where git looks for hooks.
    pub fn hooks_folder(&self) -> Result<PathBuf, SnapshotError> {
        let (repository, checkout) =
            self.repository().zip(self.checkout.as_ref()).ok_or(SnapshotError::NoRepository)?;
        let chosen = repository.config().and_then(|config| config.get_path("core.hooksPath"));
        Ok(chosen
            .map_or(repository.commondir().join("hooks"), |folder| checkout.top().join(folder)))
    }
}
