//! Walks the workspace, reading only the folders and files whose stamps moved since the last scan.
//!
//! One walk gives two trees: the project, which a verdict is about, and a fuller one for undo, with
//! the ignored files that no build would make again.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirEntryExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{fs, io};

use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::objects::{Entry, FOLDER, Id, LINK, blob_id, file_mode, git_mode};
use super::rules::{Checkout, Rules, Tracked};
use super::{SnapshotError, Snapshots};
use crate::generated::{has_generated_name, has_rebuildable_name, is_marked_generated};
use crate::stamp::{ABSENT, Stamp, UNSURE, combine, digest, mix, now_ns, same, stamp};
use crate::{has_secret_name, read_regular};

pub(super) const MAX_FILES: u64 = 1_000_000;
const MAX_KEPT_FILE_BYTES: u64 = 16 << 20;
const MAX_KEPT_SCAN_BYTES: u64 = 512 << 20;
/// Ignored files and folders past this many are left out, and so is content past this size.
const MAX_IGNORED: u64 = 5_000;
const MAX_KEPT_IGNORED_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 200;

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Standing {
    #[default]
    Project,
    /// In the fuller tree alone. A folder can still hold tracked files.
    Ignored,
    /// Ignored and rebuildable, so looked at only for the tracked files in it.
    Disposable,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Folder {
    /// The project's tree and the fuller one. Git has no tree for a folder with no files.
    pub trees: [Option<Id>; 2],
    stamp: Stamp,
    /// Of every ignore file that holds here, and of git's index.
    rules: Stamp,
    has_own_rules: bool,
    /// As its parent's rules have it, and as it marks itself from within.
    standing: [Standing; 2],
    files: Vec<(Vec<u8>, File)>,
    folders: Vec<(Vec<u8>, Folder)>,
    /// The secret files that nothing ignores. They are in neither tree.
    exposed: Vec<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct File {
    is_ignored: bool,
    stamp: Stamp,
    /// 0 for what cannot be in a tree, such as a socket.
    mode: u32,
    id: Id,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub path: String,
    /// It differs once the file has changed. `None` if that was too recent to tell.
    pub stamp: Option<u64>,
    pub is_link: bool,
}

impl Folder {
    pub fn exposed(&self) -> Vec<String> {
        let inner = self.folders.iter().flat_map(|(name, child)| {
            child
                .exposed()
                .into_iter()
                .map(|path| format!("{}/{path}", String::from_utf8_lossy(name)))
        });
        inner.chain(self.exposed.iter().cloned()).collect()
    }

    pub fn collect(&self, prefix: &str, all: &mut Vec<Listed>) {
        for (name, file) in self.files.iter().filter(|(_, file)| file.mode != 0) {
            let path = format!("{prefix}{}", String::from_utf8_lossy(name));
            all.push(Listed {
                path,
                stamp: Some(file.stamp).filter(|stamp| *stamp != UNSURE),
                is_link: file.mode == LINK,
            });
        }
        self.folders.iter().for_each(|(name, child)| {
            child.collect(&format!("{prefix}{}/", String::from_utf8_lossy(name)), all)
        });
    }
}

pub(super) type NameFilter<'a> = dyn Fn(&str) -> bool + Sync + 'a;

pub(super) struct Report {
    /// How many files and folders the scan read that the next one need not.
    pub learned: u64,
    pub left_out: Vec<String>,
}

pub(super) struct Scanner<'a> {
    of: &'a Snapshots,
    /// For a scan that only lists the project's files of certain names, and reads none.
    only: Option<&'a NameFilter<'a>>,
    started_ns: i128,
    tracked: OnceLock<Tracked>,
    files_seen: AtomicU64,
    ignored_seen: AtomicU64,
    /// Of the project's files, and of ignored ones.
    bytes_kept: [AtomicU64; 2],
    learned: AtomicU64,
    left_out: Mutex<Vec<String>>,
}

impl<'a> Scanner<'a> {
    pub fn new(of: &'a Snapshots, only: Option<&'a NameFilter>) -> Self {
        let started_ns = now_ns();
        let (tracked, files_seen, ignored_seen, bytes_kept, learned, left_out) = Default::default();
        Self {
            of,
            only,
            started_ns,
            tracked,
            files_seen,
            ignored_seen,
            bytes_kept,
            learned,
            left_out,
        }
    }

    pub fn scan(self, last: Option<Folder>) -> Result<(Folder, Report), SnapshotError> {
        let Snapshots { root, checkout, secrets, .. } = self.of;
        fs::read_dir(root).map_err(SnapshotError::at(root))?;
        let sources = checkout.iter().flat_map(Checkout::sources);
        let stamps = sources.map(|path| {
            rustix::fs::stat(path).map_or(ABSENT, |stat| stamp(&stat, self.started_ns))
        });
        let exclusions = secrets.patterns().join("\n").bytes().map(u64::from).fold(ABSENT, mix);
        let outer = checkout.as_ref().map(Checkout::rules).unwrap_or_default();
        let mut folder = last.unwrap_or_default();
        self.refresh(
            root,
            &mut folder,
            &Rules::Outer(&outer),
            stamps.fold(exclusions, combine),
            0,
        )?;
        let mut left_out = self.left_out.into_inner().unwrap_or_else(PoisonError::into_inner);
        left_out.sort();
        Ok((folder, Report { learned: self.learned.into_inner(), left_out }))
    }

    /// Brings `folder` up to date, and says whether either of its trees changed.
    fn refresh(
        &self,
        path: &Path,
        folder: &mut Folder,
        above: &Rules,
        rules_above: Stamp,
        depth: usize,
    ) -> Result<bool, SnapshotError> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let is_wanted = depth < MAX_DEPTH
            && (folder.standing[0] != Standing::Ignored
                || self.has_room()
                || self.is_tracked(path, true));
        // What cannot be opened cannot be changed by a tool either, or has just been removed.
        let Some(handle) =
            is_wanted.then(|| rustix::fs::open(path, flags, Mode::empty()).ok()).flatten()
        else {
            let old = std::mem::replace(
                folder,
                Folder { standing: folder.standing, ..Folder::default() },
            );
            return Ok(old.trees != folder.trees);
        };
        let own_stamp =
            rustix::fs::fstat(&handle).map_or(UNSURE, |stat| stamp(&stat, self.started_ns));
        let may_have_rules = folder.has_own_rules || !same(own_stamp, folder.stamp);
        let own_rules = may_have_rules
            .then(|| rustix::fs::statat(&handle, ".gitignore", AtFlags::empty()).ok())
            .flatten();
        let rules_stamp =
            combine(rules_above, own_rules.map_or(ABSENT, |stat| stamp(&stat, self.started_ns)));
        let relisted = !same(own_stamp, folder.stamp) || !same(rules_stamp, folder.rules);
        if relisted {
            folder.standing[1] = if depth > 0 && is_marked_generated(path) {
                Standing::Disposable
            } else {
                folder.standing[0]
            };
        }
        let rules = match folder.standing[1] {
            Standing::Project if own_rules.is_some() => {
                &Rules::Folder { path, own: OnceLock::new(), above }
            }
            Standing::Project => above,
            _ => &Rules::Everything,
        };
        if relisted {
            self.list(path, folder, rules).map_err(SnapshotError::at(path))?;
            (folder.stamp, folder.rules, folder.has_own_rules) =
                (own_stamp, rules_stamp, own_rules.is_some());
            self.learned.fetch_add(1, Relaxed);
        }
        if self.files_seen.fetch_add(folder.files.len() as u64, Relaxed) > MAX_FILES {
            return Err(SnapshotError::TooManyFiles);
        }
        let either = |a, b| Ok(a || b);
        let files = folder.files.par_iter_mut().with_min_len(256);
        let files_changed = files
            .map(|(name, file)| self.refresh_file(path, &handle, name, file))
            .try_reduce(|| false, either)?;
        drop(handle);
        let folders = folder.folders.par_iter_mut();
        let folders = folders.map(|(name, child)| {
            self.refresh(&path.join(OsStr::from_bytes(name)), child, rules, rules_stamp, depth + 1)
        });
        if !(folders.try_reduce(|| false, either)? || files_changed || relisted)
            || self.only.is_some()
        {
            return Ok(false);
        }
        let trees = self.write_trees(folder)?;
        Ok(std::mem::replace(&mut folder.trees, trees) != trees)
    }

    fn write_trees(&self, folder: &Folder) -> Result<[Option<Id>; 2], SnapshotError> {
        let [project, full] = [false, true].map(|is_full| {
            let files = folder
                .files
                .iter()
                .filter(|(_, file)| file.mode != 0 && (is_full || !file.is_ignored));
            let files = files.map(|(name, file)| {
                (
                    name.as_slice(),
                    Entry {
                        mode: if is_full { file.mode } else { git_mode(file.mode) },
                        id: file.id,
                    },
                )
            });
            let folders = folder.folders.iter().filter_map(|(name, child)| {
                Some((
                    name.as_slice(),
                    Entry { mode: FOLDER, id: child.trees[usize::from(is_full)]? },
                ))
            });
            files.chain(folders).collect::<Vec<_>>()
        });
        let write = |entries: &[(&[u8], Entry)]| {
            (!entries.is_empty())
                .then(|| self.of.objects.write_tree(entries.iter().copied()))
                .transpose()
        };
        let id = write(&project)?;
        Ok([id, if full == project { id } else { write(&full)? }])
    }

    fn list(&self, path: &Path, folder: &mut Folder, rules: &Rules) -> io::Result<()> {
        let mut files: HashMap<_, _> = folder.files.drain(..).collect();
        let mut folders: HashMap<_, _> = folder.folders.drain(..).collect();
        let mut room = MAX_IGNORED;
        folder.exposed.clear();
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        // The kernel keeps neighbouring inodes together, so later scans are quicker in this order.
        entries.sort_by_key(DirEntryExt::ino);
        for entry in entries {
            let (child, name) = (entry.path(), entry.file_name().into_vec());
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
            let is_unwanted =
                is_file && self.only.is_some_and(|wanted| !str::from_utf8(&name).is_ok_and(wanted));
            if is_unwanted || name == b".git" || child == self.of.home {
                continue;
            }
            if self.of.secrets.names(&child, is_folder) {
                let is_exposed = is_file
                    && has_secret_name(&child)
                    && !rules.ignores(&child, false)
                    && !self.is_tracked(&child, false);
                folder.exposed.extend(is_exposed.then(|| String::from_utf8_lossy(&name).into()));
                continue;
            }
            let standing = match rules.ignores(&child, is_folder) || has_generated_name(&child) {
                false => Standing::Project,
                true if folder.standing[1] == Standing::Disposable
                    || has_rebuildable_name(&child)
                    || room == 0
                    || self.only.is_some() =>
                {
                    Standing::Disposable
                }
                true => Standing::Ignored,
            };
            let is_tracked = standing != Standing::Project && self.is_tracked(&child, is_folder);
            room -= u64::from(standing == Standing::Ignored);
            if standing == Standing::Disposable && !is_tracked {
                continue;
            }
            if is_folder {
                let known = folders.remove(&name).filter(|known| known.standing[0] == standing);
                folder.folders.push((
                    name,
                    known.unwrap_or(Folder { standing: [standing; 2], ..Folder::default() }),
                ));
            } else {
                let is_ignored = standing != Standing::Project && !is_tracked;
                let known = files.remove(&name).filter(|known| known.is_ignored == is_ignored);
                folder.files.push((name, known.unwrap_or(File { is_ignored, ..File::default() })));
            }
        }
        Ok(())
    }

    fn is_tracked(&self, path: &Path, is_folder: bool) -> bool {
        self.tracked
            .get_or_init(|| self.of.checkout.as_ref().map(Checkout::tracked).unwrap_or_default())
            .holds(path, is_folder)
    }

    /// Counts one more ignored entry.
    fn has_room(&self) -> bool {
        self.ignored_seen.fetch_add(1, Relaxed) < MAX_IGNORED
    }

    fn refresh_file(
        &self,
        folder: &Path,
        handle: &OwnedFd,
        name: &[u8],
        file: &mut File,
    ) -> Result<bool, SnapshotError> {
        let absent = File { is_ignored: file.is_ignored, ..File::default() };
        let is_wanted = !file.is_ignored || self.has_room();
        let Some(stat) = is_wanted
            .then(|| rustix::fs::statat(handle, name, AtFlags::SYMLINK_NOFOLLOW).ok())
            .flatten()
        else {
            return Ok(std::mem::replace(file, absent).mode != 0);
        };
        let stamp = stamp(&stat, self.started_ns);
        if same(stamp, file.stamp) {
            return Ok(false);
        }
        if self.only.is_some() {
            let mode = if FileType::from_raw_mode(stat.st_mode) == FileType::Symlink {
                LINK
            } else {
                file_mode(0)
            };
            self.learned.fetch_add(u64::from(file.mode == 0), Relaxed);
            *file = File { stamp, mode, ..absent };
            return Ok(false);
        }
        let path = folder.join(OsStr::from_bytes(name));
        let fits = stat.st_size as u64 <= MAX_KEPT_FILE_BYTES
            && !(file.is_ignored && self.bytes_kept[1].load(Relaxed) > MAX_KEPT_IGNORED_BYTES);
        let (mode, content) = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Symlink => {
                (LINK, fs::read_link(&path).ok().map(|to| to.into_os_string().into_vec()))
            }
            FileType::RegularFile => {
                (file_mode(stat.st_mode as _), fits.then(|| read_regular(&path).ok()).flatten())
            }
            _ => (0, None),
        };
        if mode == 0 || file.is_ignored && content.is_none() {
            return Ok(std::mem::replace(file, File { stamp, ..absent }).mode != 0);
        }
        let id = content
            .as_deref()
            .map_or_else(|| blob_id(format!("not kept: {}", digest(&stat)).as_bytes()), blob_id);
        if id != file.id && !self.keep(id, content.as_deref(), file.is_ignored)? {
            let name = path.strip_prefix(&self.of.root).unwrap_or(&path).display().to_string();
            self.left_out.lock().unwrap_or_else(PoisonError::into_inner).push(name);
        }
        // A large file counts for as many small ones as take as long to read.
        self.learned.fetch_add(1 + content.map_or(0, |bytes| bytes.len() as u64 / 8_192), Relaxed);
        let old = std::mem::replace(file, File { stamp, mode, id, ..absent });
        Ok((old.mode, old.id) != (mode, id))
    }

    /// Whether the content is in a store, now or already.
    fn keep(
        &self,
        id: Id,
        content: Option<&[u8]>,
        is_ignored: bool,
    ) -> Result<bool, SnapshotError> {
        let Some(bytes) = content else { return Ok(false) };
        if self.of.objects.has_already(id) {
            return Ok(true);
        }
        let fits = self.bytes_kept[usize::from(is_ignored)].fetch_add(bytes.len() as u64, Relaxed)
            < MAX_KEPT_SCAN_BYTES;
        fits.then(|| self.of.objects.write_blob(bytes)).transpose().map(|kept| kept.is_some())
    }
}
