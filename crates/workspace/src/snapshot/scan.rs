//! Walks the workspace, reading only the folders and files whose stamps moved since the last scan.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};

use super::objects::{Entry, FOLDER, Id, LINK, Objects, blob_id, file_mode};
use super::rules::{Checkout, Rules, Tracked};
use super::{SnapshotError, Snapshots};
use crate::generated::{has_generated_name, is_marked_generated};
use crate::{Secrets, read_regular};

pub(super) const MAX_FILES: u64 = 1_000_000;
const MAX_KEPT_FILE_BYTES: u64 = 16 << 20;
const MAX_KEPT_SCAN_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 200;

/// A digest of a file's identity, size and times. `UNSURE` equals no later stamp.
type Stamp = u64;
const UNSURE: Stamp = 0;
const ABSENT: Stamp = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Folder {
    pub id: Id,
    stamp: Stamp,
    /// Of every ignore file that holds here, and of git's index.
    rules: Stamp,
    /// Ignored, and listed only for the tracked files in it.
    ignored: bool,
    /// Marked from within as a tool's output, and treated the same way.
    generated: bool,
    /// It holds no file at any depth, so git has no tree for it.
    empty: bool,
    files: Vec<(Vec<u8>, File)>,
    folders: Vec<(Vec<u8>, Folder)>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct File {
    stamp: Stamp,
    /// 0 for what cannot be in a tree, such as a socket.
    mode: u32,
    id: Id,
}

pub(super) struct Report {
    /// The scan read something that the next one need not.
    pub learned: bool,
    pub left_out: Vec<String>,
}

pub(super) struct Scanner<'a> {
    root: &'a Path,
    home: &'a Path,
    checkout: Option<&'a Checkout>,
    objects: &'a Objects,
    secrets: &'a Secrets,
    started_ns: i128,
    tracked: OnceLock<Tracked>,
    files_seen: AtomicU64,
    bytes_kept: AtomicU64,
    learned: AtomicBool,
    left_out: Mutex<Vec<String>>,
}

impl<'a> Scanner<'a> {
    pub fn new(Snapshots { root, home, checkout, objects, secrets, .. }: &'a Snapshots) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            root,
            home,
            checkout: checkout.as_ref(),
            objects,
            secrets,
            started_ns: now.as_nanos() as i128,
            tracked: OnceLock::new(),
            files_seen: AtomicU64::new(0),
            bytes_kept: AtomicU64::new(0),
            learned: AtomicBool::new(false),
            left_out: Mutex::default(),
        }
    }

    pub fn scan(self, last: Option<Folder>) -> Result<(Folder, Report), SnapshotError> {
        fs::read_dir(self.root).map_err(SnapshotError::at(self.root))?;
        let sources = self.checkout.iter().flat_map(|checkout| checkout.sources());
        let stamps = sources.map(|path| rustix::fs::stat(path).map_or(ABSENT, |s| self.stamp(&s)));
        let rules_stamp = stamps.fold(
            self.secrets.patterns().join("\n").bytes().map(u64::from).fold(ABSENT, mix),
            combine,
        );
        let outer = self.checkout.map(Checkout::rules).unwrap_or_default();
        let mut folder = last.unwrap_or_default();
        self.refresh(self.root, &mut folder, &Rules::Outer(&outer), rules_stamp, 0)?;
        let mut left_out = self.left_out.into_inner().unwrap_or_else(PoisonError::into_inner);
        left_out.sort();
        Ok((folder, Report { learned: self.learned.into_inner(), left_out }))
    }

    /// Brings `folder` up to date, and says whether its tree changed.
    fn refresh(
        &self,
        path: &Path,
        folder: &mut Folder,
        above: &Rules,
        rules_above: Stamp,
        depth: usize,
    ) -> Result<bool, SnapshotError> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::open(path, flags, Mode::empty());
        // What cannot be opened cannot be changed by a tool either, or has just been removed.
        let Some(handle) = opened.ok().filter(|_| depth < MAX_DEPTH) else {
            let had_files = !folder.empty;
            *folder = Folder { empty: true, ignored: folder.ignored, ..Folder::default() };
            return Ok(had_files);
        };
        let stamp = rustix::fs::fstat(&handle).map_or(UNSURE, |stat| self.stamp(&stat));
        let own_rules = rustix::fs::statat(&handle, ".gitignore", AtFlags::empty());
        let rules_stamp = combine(rules_above, own_rules.map_or(ABSENT, |stat| self.stamp(&stat)));
        let relisted = !same(stamp, folder.stamp) || !same(rules_stamp, folder.rules);
        if relisted {
            folder.generated = depth > 0 && !folder.ignored && is_marked_generated(path);
        }
        let rules = match folder.ignored || folder.generated {
            true => Rules::Everything,
            false => Rules::Folder { path, own: OnceLock::new(), above },
        };
        if relisted {
            self.list(path, folder, &rules).map_err(SnapshotError::at(path))?;
            (folder.stamp, folder.rules) = (stamp, rules_stamp);
            self.learned.store(true, Relaxed);
        }
        if self.files_seen.fetch_add(folder.files.len() as u64, Relaxed) > MAX_FILES {
            return Err(SnapshotError::TooManyFiles);
        }
        let either = |a, b| Ok(a || b);
        let files = folder.files.par_iter_mut().with_min_len(256);
        let files = files.map(|(name, file)| self.refresh_file(path, &handle, name, file));
        let files_changed = files.try_reduce(|| false, either)?;
        drop(handle);
        let folders = folder.folders.par_iter_mut().map(|(name, child)| {
            self.refresh(&path.join(OsStr::from_bytes(name)), child, &rules, rules_stamp, depth + 1)
        });
        if !(folders.try_reduce(|| false, either)? || files_changed || relisted) {
            return Ok(false);
        }
        let files = folder.files.iter().filter(|(_, file)| file.mode != 0);
        let files =
            files.map(|(name, file)| (name.as_slice(), Entry { mode: file.mode, id: file.id }));
        let folders = folder.folders.iter().filter(|(_, child)| !child.empty);
        let folders =
            folders.map(|(name, child)| (name.as_slice(), Entry { mode: FOLDER, id: child.id }));
        let mut entries = files.chain(folders).peekable();
        folder.empty = entries.peek().is_none();
        let id = self.objects.write_tree(entries)?;
        Ok(std::mem::replace(&mut folder.id, id) != id)
    }

    fn list(&self, path: &Path, folder: &mut Folder, rules: &Rules) -> io::Result<()> {
        let mut files: HashMap<_, _> = folder.files.drain(..).collect();
        let mut folders: HashMap<_, _> = folder.folders.drain(..).collect();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let (child, name) = (entry.path(), entry.file_name().into_vec());
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if name == b".git" || child == self.home || self.secrets.names(&child, is_folder) {
                continue;
            }
            let ignored = rules.ignores(&child, is_folder) || has_generated_name(&child);
            let tracked = || {
                self.tracked
                    .get_or_init(|| self.checkout.map(Checkout::tracked).unwrap_or_default())
            };
            if ignored && !tracked().holds(&child, is_folder) {
                continue;
            }
            if is_folder {
                let known = folders.remove(&name).filter(|known| known.ignored == ignored);
                folder
                    .folders
                    .push((name, known.unwrap_or(Folder { ignored, ..Folder::default() })));
            } else {
                let known = files.remove(&name).unwrap_or_default();
                folder.files.push((name, known));
            }
        }
        Ok(())
    }

    fn refresh_file(
        &self,
        folder: &Path,
        handle: &OwnedFd,
        name: &[u8],
        file: &mut File,
    ) -> Result<bool, SnapshotError> {
        let Ok(stat) = rustix::fs::statat(handle, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return Ok(std::mem::take(file).mode != 0);
        };
        let stamp = self.stamp(&stat);
        if same(stamp, file.stamp) {
            return Ok(false);
        }
        let path = folder.join(OsStr::from_bytes(name));
        let (mode, content) = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Symlink => {
                (LINK, fs::read_link(&path).ok().map(|to| to.into_os_string().into_vec()))
            }
            FileType::RegularFile => {
                let mode = file_mode(stat.st_mode as _);
                let small = stat.st_size as u64 <= MAX_KEPT_FILE_BYTES;
                (mode, small.then(|| read_regular(&path).ok()).flatten())
            }
            _ => return Ok(std::mem::replace(file, File { stamp, ..File::default() }).mode != 0),
        };
        let id = match &content {
            Some(bytes) => blob_id(bytes),
            None => blob_id(format!("not kept: {}", digest(&stat)).as_bytes()),
        };
        if id != file.id && !self.keep(id, content.as_deref())? {
            let name = path.strip_prefix(self.root).unwrap_or(&path).display().to_string();
            self.left_out.lock().unwrap_or_else(PoisonError::into_inner).push(name);
        }
        self.learned.store(true, Relaxed);
        let old = std::mem::replace(file, File { stamp, mode, id });
        Ok((old.mode, old.id) != (mode, id))
    }

    /// Whether the content is in a store, now or already.
    fn keep(&self, id: Id, content: Option<&[u8]>) -> Result<bool, SnapshotError> {
        let Some(bytes) = content else { return Ok(false) };
        if self.objects.has_already(id) {
            return Ok(true);
        }
        let fits = self.bytes_kept.fetch_add(bytes.len() as u64, Relaxed) < MAX_KEPT_SCAN_BYTES;
        fits.then(|| self.objects.write_blob(bytes)).transpose().map(|kept| kept.is_some())
    }

    /// A file changed within a tick of the file system's clock could change again unseen.
    fn stamp(&self, stat: &Stat) -> Stamp {
        let tick_ns = if stat.st_ctime_nsec == 0 { 2_000_000_000 } else { 20_000_000 };
        let changed_ns = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
        if changed_ns + tick_ns > self.started_ns { UNSURE } else { digest(stat) }
    }
}

fn digest(stat: &Stat) -> Stamp {
    let times = [stat.st_ctime as u64, stat.st_mtime as u64];
    let fractions = [stat.st_ctime_nsec, stat.st_mtime_nsec].map(|ns| i128::from(ns) as u64);
    [stat.st_ino, stat.st_size as u64].into_iter().chain(times).chain(fractions).fold(ABSENT, mix)
}

fn mix(digest: Stamp, value: u64) -> Stamp {
    (digest.rotate_left(26) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).max(ABSENT + 1)
}

fn combine(a: Stamp, b: Stamp) -> Stamp {
    if a == UNSURE || b == UNSURE { UNSURE } else { mix(a, b) }
}

fn same(now: Stamp, before: Stamp) -> bool {
    now != UNSURE && now == before
}
