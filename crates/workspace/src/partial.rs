//! A file's new content, on its way into place.
//!
//! Where the system allows, it has no name until it is whole. The name that it then has for an
//! instant follows from the file's own, so that one left by a kill can be found and removed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;

use cap_std::fs::{Dir, OpenOptions};

use crate::generated::PARTIAL;

pub(crate) struct Partial<'a> {
    pub file: File,
    folder: &'a Dir,
    name: OsString,
    is_named: bool,
}

impl<'a> Partial<'a> {
    pub fn name_for(target: &OsStr) -> OsString {
        format!("{PARTIAL}{:.12}", crate::content_hash(target.as_encoded_bytes())).into()
    }

    pub fn new(folder: &'a Dir, target: &OsStr) -> io::Result<Self> {
        let name = Self::name_for(target);
        let _ = folder.remove_file(&name);
        let (file, is_named) = match unnamed(folder) {
            Some(file) => (file, false),
            None => (
                folder
                    .open_with(&name, OpenOptions::new().write(true).create_new(true))?
                    .into_std(),
                true,
            ),
        };
        Ok(Self { file, folder, name, is_named })
    }

    pub fn replace(mut self, target: &OsStr) -> io::Result<()> {
        if !self.is_named {
            let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.file));
            rustix::fs::linkat(
                rustix::fs::CWD,
                source,
                self.folder,
                &self.name,
                rustix::fs::AtFlags::SYMLINK_FOLLOW,
            )?;
            self.is_named = true;
        }
        self.folder.rename(&self.name, self.folder, target)?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Partial<'_> {
    fn drop(&mut self) {
        if self.is_named {
            let _ = self.folder.remove_file(&self.name);
        }
    }
}

#[cfg(target_os = "linux")]
fn unnamed(folder: &Dir) -> Option<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    rustix::fs::openat(folder, ".", flags, Mode::from_raw_mode(0o666)).ok().map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn unnamed(_: &Dir) -> Option<File> {
    None
}
