//! Changes to the mount table, listed before a fork and carried out after it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags};

use super::c_path;
use crate::supervisor::step;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Bind {
    /// With the mounts below it, each as writable as it is.
    Tree,
    ReadOnlyTree,
    /// Without the mounts below it.
    ReadOnlyTop,
}

enum Action {
    Folder(Mode),
    File,
    Link(CString),
    Mount {
        kind: &'static CStr,
        options: CString,
    },
    /// Leaves no folder at the target if the kernel refuses.
    TryOverlay {
        lower: CString,
        options: CString,
    },
    /// Copies the mount at the target, for the next `Attach` in order.
    Detach(Bind),
    Attach(usize),
    /// The same, unless the target has gone.
    Cover(usize),
    ReadOnly,
    Unmount,
}

#[derive(Default)]
pub(super) struct Plan {
    steps: Vec<(CString, Action)>,
    /// What each `Detach` took. It has its room already, since `apply` must not allocate.
    detached: Vec<Option<OwnedFd>>,
}

/// A copy of a mount, taken before later steps cover it or make it read-only.
pub(super) struct Detached(usize);

impl Plan {
    fn add(&mut self, target: &Path, action: Action) -> io::Result<()> {
        self.steps.push((c_path(target)?, action));
        Ok(())
    }

    pub fn folder(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        self.add(path, Action::Folder(Mode::from_raw_mode(mode)))
    }

    pub fn file(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, Action::File)
    }

    pub fn link(&mut self, path: &Path, to: &Path) -> io::Result<()> {
        self.add(path, Action::Link(c_path(to)?))
    }

    pub fn mount(&mut self, kind: &'static CStr, target: &Path, options: &str) -> io::Result<()> {
        self.add(target, Action::Mount { kind, options: CString::new(options)? })
    }

    /// Shows `lower` at `layer/merged`, with writes going to `layer/upper`.
    pub fn try_overlay(&mut self, lower: &Path, layer: &Path) -> io::Result<()> {
        use std::os::unix::fs::MetadataExt;
        let [upper, work, merged] = ["upper", "work", "merged"].map(|name| layer.join(name));
        for folder in [layer, &work, &merged] {
            self.folder(folder, 0o700)?;
        }
        self.folder(&upper, lower.metadata()?.mode() & 0o7777 | 0o700)?;
        let escape =
            |path: &Path| path.display().to_string().replace('\\', r"\\").replace(',', r"\,");
        // The lower folder is given as the working directory, so that its name needs no escaping.
        let options = format!(
            "lowerdir=.,upperdir={},workdir={},userxattr,volatile",
            escape(&upper),
            escape(&work)
        );
        self.add(
            &merged,
            Action::TryOverlay { lower: c_path(lower)?, options: CString::new(options)? },
        )
    }

    pub fn detach(&mut self, source: &Path, bind: Bind) -> io::Result<Detached> {
        self.add(source, Action::Detach(bind))?;
        self.detached.push(None);
        Ok(Detached(self.detached.len() - 1))
    }

    pub fn attach(&mut self, tree: Detached, target: &Path) -> io::Result<()> {
        self.add(target, Action::Attach(tree.0))
    }

    pub fn bind(&mut self, source: &Path, target: &Path, bind: Bind) -> io::Result<()> {
        let tree = self.detach(source, bind)?;
        self.attach(tree, target)
    }

    /// Puts `source` over `target`, read-only, if that still exists.
    pub fn cover(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        let tree = self.detach(source, Bind::ReadOnlyTop)?;
        self.add(target, Action::Cover(tree.0))
    }

    /// The mount at `path` and all below it.
    pub fn read_only(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, Action::ReadOnly)
    }

    pub fn unmount(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, Action::Unmount)
    }

    pub fn apply(&mut self) -> io::Result<()> {
        let mut taken = 0;
        for (target, action) in &self.steps {
            let target = target.as_c_str();
            let flags = MountFlags::NOSUID;
            let result = match action {
                Action::Folder(mode) => {
                    rustix::fs::mkdir(target, *mode).and_then(|()| rustix::fs::chmod(target, *mode))
                }
                Action::File => rustix::fs::open(target, OFlags::CREATE, Mode::empty()).map(drop),
                Action::Link(to) => rustix::fs::symlink(to.as_c_str(), target),
                Action::Mount { kind, options } => {
                    mount::mount(*kind, target, *kind, flags, options.as_c_str())
                }
                Action::TryOverlay { lower, options } => rustix::process::chdir(lower.as_c_str())
                    .and_then(|()| {
                        mount::mount(c"overlay", target, c"overlay", flags, options.as_c_str())
                    })
                    .or_else(|_| rustix::fs::rmdir(target)),
                Action::Detach(bind) => {
                    taken += 1;
                    detach(target, *bind).map(|tree| self.detached[taken - 1] = Some(tree))
                }
                Action::Attach(index) | Action::Cover(index) => {
                    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
                    match self.detached[*index]
                        .take()
                        .map(|tree| mount::move_mount(tree, c"", CWD, target, flags))
                    {
                        Some(Err(rustix::io::Errno::NOENT))
                            if matches!(action, Action::Cover(_)) =>
                        {
                            Ok(())
                        }
                        result => result.unwrap_or(Ok(())),
                    }
                }
                Action::ReadOnly => make_read_only(CWD, target),
                Action::Unmount => mount::unmount(target, mount::UnmountFlags::DETACH),
            };
            step(&[b"mounting ", target.to_bytes()], result)?;
        }
        Ok(())
    }
}

fn detach(source: &CStr, bind: Bind) -> rustix::io::Result<OwnedFd> {
    let mut flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    flags.set(OpenTreeFlags::AT_RECURSIVE, bind != Bind::ReadOnlyTop);
    let tree = mount::open_tree(CWD, source, flags)?;
    if bind != Bind::Tree {
        make_read_only(std::os::fd::AsFd::as_fd(&tree), c"")?;
    }
    Ok(tree)
}

fn make_read_only(folder: BorrowedFd, path: &CStr) -> rustix::io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_RECURSIVE | libc::AT_EMPTY_PATH;
    let (folder, size) = (folder.as_raw_fd(), size_of::<libc::mount_attr>());
    // SAFETY: the path ends in a NUL, and the attributes have the size that is passed with them.
    match unsafe {
        libc::syscall(libc::SYS_mount_setattr, folder, path.as_ptr(), flags, &attributes, size)
    } {
        0 => Ok(()),
        _ => Err(rustix::io::Errno::from_io_error(&io::Error::last_os_error())
            .unwrap_or(rustix::io::Errno::INVAL)),
    }
}
