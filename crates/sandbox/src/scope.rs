//! What one command can see and change, in terms that every back end understands.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Access, Config, Job, Private, caches};

/// Past this many, hidden files are known by name alone, so that descriptors do not run out.
const MAX_FOLLOWED: usize = 200;

pub(crate) struct Scope<'a> {
    pub config: &'a Config,
    pub private: &'a Private,
    pub access: &'a Access,
    /// Where writes are real.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// A mount to show in place of the workspace.
    pub stand_in: Option<&'a Path>,
}

impl<'a> Scope<'a> {
    pub fn new(
        config: &'a Config,
        private: &'a Private,
        hidden: &Hidden,
        access: &'a Access,
    ) -> Self {
        let own = config
            .folders
            .iter()
            .chain([&config.workspace])
            .chain(&access.folders)
            .filter(|_| !config.read_only);
        let mut writable: Vec<_> =
            own.chain([&private.temporary]).chain(&config.scratchpad).cloned().collect();
        if access.network && !config.read_only {
            writable.extend(caches::download_folders(&config.environment));
        }
        let hidden = hidden.paths().filter(|path| !access.visible.contains(path)).collect();
        Self { config, private, access, writable, hidden, stand_in: None }
    }

    pub fn for_job(mut self, job: Job<'a>) -> Self {
        let unjudged = self
            .config
            .unjudged
            .iter()
            .filter(|path| job.is_check && path.is_dir() && !path.is_symlink());
        for folder in unjudged {
            self.hidden.retain(|path| !path.starts_with(folder));
            self.hidden.push(folder.clone());
            self.writable.retain(|path| path != folder);
        }
        if let Some(scratch) = job.scratch {
            let Config { workspace, folders, .. } = self.config;
            self.writable.retain(|path| !path.starts_with(workspace) && !folders.contains(path));
            self.writable.extend(scratch.mount.is_none().then(|| scratch.folder.clone()));
            self.stand_in = scratch.mount.as_deref();
        }
        self
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}

/// Files and folders to hide. Each is held open, so that moving its folder does not uncover it.
#[derive(Default)]
pub(crate) struct Hidden(Mutex<BTreeMap<PathBuf, Option<OwnedFd>>>);

impl Hidden {
    pub fn add(&self, paths: impl Iterator<Item = PathBuf>) {
        #[cfg(target_os = "linux")]
        use rustix::fs::{Mode, OFlags};
        // Closing any other kind of handle would drop this process's locks on a database.
        #[cfg(target_os = "linux")]
        let open = |path: &Path| {
            rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
        };
        #[cfg(not(target_os = "linux"))]
        let open = |_: &Path| None;
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for path in paths.filter_map(|path| path.canonicalize().ok()) {
            let handle = (held.len() < MAX_FOLLOWED).then(|| open(&path)).flatten();
            held.insert(path, handle);
        }
    }

    /// Where they were and where they are, outermost first, without any that lie in another.
    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let moved = |handle: &OwnedFd| {
            std::fs::read_link(format!("/proc/self/fd/{}", handle.as_raw_fd())).ok()
        };
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let places = held.iter().flat_map(|(path, handle)| {
            handle.as_ref().and_then(moved).into_iter().chain([path.clone()])
        });
        let mut paths: Vec<_> = places.collect();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths.into_iter().filter(|path| path.exists() && !path.is_symlink())
    }
}
