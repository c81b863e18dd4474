//! A throw-away stand-in for the workspace, in which other versions of its files can be tried.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::{Config, Ready};

/// In a sandbox's private folder. It is locked for as long as a scratch is in use there.
const LOCK: &str = "scratch.lock";

/// Where mounts are possible, it is a layer over the workspace, seen at the workspace's own path,
/// and starts out with all of its files, ignored ones too. Elsewhere it is an empty folder.
pub struct Scratch {
    /// The files as a command sees them. A command may have left links here, so follow none.
    pub files: File,
    /// For a layer, just what was written to it, with a device in place of each deleted file.
    pub written: Option<File>,
    /// Where a command finds it.
    pub folder: PathBuf,
    /// For a layer, where it is mounted between commands.
    pub(crate) mount: Option<PathBuf>,
    pub(crate) unmount: Option<Box<dyn FnOnce() + Send + Sync>>,
    pub(crate) storage: PathBuf,
    lock: (PathBuf, File),
}

impl Scratch {
    pub(crate) fn new(config: &Config, ready: &Ready) -> io::Result<Self> {
        let (private, workspace) = (&ready.private.root, &config.workspace);
        let locked = tempfile::NamedTempFile::new_in(private)?;
        locked.as_file().lock()?;
        let lock = (private.join(LOCK), locked.persist(private.join(LOCK))?);
        sweep(private)?;
        let storage = tempfile::Builder::new().prefix("scratch-").tempdir_in(private)?.keep();
        // Some projects go by the name of their folder, or use others in their repository.
        let top =
            workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        let copy_of = |path: &Path| {
            storage
                .join("copy")
                .join(path.strip_prefix(top.parent().unwrap_or(top)).unwrap_or(path))
        };
        let folder = copy_of(workspace);
        fs::create_dir_all(&folder)?;
        let neighbours: Vec<_> = workspace
            .ancestors()
            .skip(1)
            .take_while(|above| above.starts_with(top))
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .collect();
        for entry in neighbours.iter().filter(|entry| !workspace.starts_with(entry.path())) {
            symlink(entry.path(), copy_of(&entry.path()))?;
        }
        #[allow(unused_mut, reason = "only Linux has layers")]
        let mut scratch = Self {
            files: File::open(&folder)?,
            written: None,
            folder,
            mount: None,
            unmount: None,
            storage,
            lock,
        };
        #[cfg(target_os = "linux")]
        // A container cannot see a layer in our namespaces.
        if let Some(confinement) = ready.confinement.as_ref().filter(|_| config.container.is_none())
        {
            confinement.make_layer(&mut scratch, workspace);
        }
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.unmount.take().into_iter().for_each(|unmount| unmount());
        remove(&self.storage);
        let _ = fs::remove_file(&self.lock.0);
    }
}

/// Removes what a process that was killed left beside `private`, which may be a whole build.
fn sweep(private: &Path) -> io::Result<()> {
    let owner = private.metadata()?.uid();
    for entry in private.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with("savant-")
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == owner);
        let lock = entry.path().join(LOCK);
        // Its owner removes the lock before letting go of it.
        if is_ours && File::open(&lock).is_ok_and(|file| file.try_lock().is_ok()) && lock.exists() {
            remove(&entry.path());
        }
    }
    Ok(())
}

/// The kernel and some builds leave folders that are closed even to their owner.
fn remove(folder: &Path) {
    let mut closed = Vec::from_iter(fs::remove_dir_all(folder).is_err().then(|| folder.to_owned()));
    while let Some(inner) = closed.pop() {
        let _ = fs::set_permissions(&inner, Permissions::from_mode(0o700));
        let entries = fs::read_dir(inner).into_iter().flatten().flatten();
        closed.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    let _ = fs::remove_dir_all(folder);
}
