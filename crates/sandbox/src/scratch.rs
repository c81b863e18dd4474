//! A throw-away stand-in for the workspace, in which other versions of its files can be tried.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::{Config, Ready};

/// Where mounts are possible, it is a layer over the workspace, seen at the workspace's own path. It
/// then starts out with all of the workspace's files, ignored ones too. Elsewhere it is an empty folder.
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
    storage: tempfile::TempDir,
}

impl Scratch {
    pub(crate) fn new(config: &Config, ready: &Ready) -> io::Result<Self> {
        let storage =
            tempfile::Builder::new().prefix("scratch-").tempdir_in(&ready.private.root)?;
        // Some projects go by the name of their folder.
        let folder =
            storage.path().join("copy").join(config.workspace.file_name().unwrap_or_default());
        fs::create_dir_all(&folder)?;
        #[allow(unused_mut, reason = "only Linux has layers")]
        let mut scratch = Self {
            files: File::open(&folder)?,
            written: None,
            folder,
            mount: None,
            unmount: None,
            storage,
        };
        #[cfg(target_os = "linux")]
        if let Some(confinement) = &ready.confinement {
            confinement.make_layer(&mut scratch, &config.workspace);
        }
        Ok(scratch)
    }

    pub(crate) fn storage(&self) -> &Path {
        self.storage.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        use std::os::unix::fs::PermissionsExt;
        self.unmount.take().into_iter().for_each(|unmount| unmount());
        // The kernel leaves this folder closed even to its owner.
        let _ = fs::set_permissions(
            self.storage().join("layer/work/work"),
            fs::Permissions::from_mode(0o700),
        );
    }
}
