//! Linux: namespaces where the kernel grants them, else Landlock. Both add a seccomp filter.

mod helper;
mod mounts;
mod namespaces;
mod restrictions;
mod view;

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mounts::Plan;
use namespaces::Namespaces;
use restrictions::Restrictions;
use view::Stage;

use crate::scope::Scope;
use crate::supervisor::{Launch, step};
use crate::{Backend, Config, Private, Scratch};

pub(crate) const BACKENDS: &[Backend] = &[Backend::Namespaces, Backend::Landlock];

/// `None` under Landlock, which keeps nothing from one command to the next.
pub(crate) struct Confinement(Option<(Namespaces, Stage)>);

impl Confinement {
    pub fn new(backend: Backend, config: &Config, private: &Private) -> io::Result<Self> {
        match backend {
            Backend::Namespaces => Stage::new(config, private).map(|made| Self(Some(made))),
            Backend::Landlock => Ok(Self(None)),
            _ => Err(io::Error::other("it needs macOS")),
        }
    }

    pub fn backend(&self) -> Backend {
        if self.0.is_some() { Backend::Namespaces } else { Backend::Landlock }
    }

    /// The folders whose writes go to a throw-away layer.
    pub fn layered(&self) -> Vec<PathBuf> {
        self.0.as_ref().map(|(_, stage)| stage.layered()).unwrap_or_default()
    }

    /// Call it when the real caches have changed, since a layer remembers what it did not find.
    pub fn forget_caches(&self) {
        if let Some((namespaces, stage)) = &self.0 {
            // The old layers stay in use if this fails, and at worst hide the new downloads.
            let _ = stage.renew_caches(namespaces);
        }
    }

    /// Turns `scratch` into a layer over `workspace`, if the kernel allows. What is written goes to
    /// disk where that can hold a layer, since a build may write gigabytes, and else to memory.
    pub fn make_layer(&self, scratch: &mut Scratch, workspace: &Path) {
        let Some((namespaces, _)) = &self.0 else { return };
        let mut attempt = |in_memory: bool| -> io::Result<()> {
            let (mut plan, mut removal) = (Plan::default(), Plan::default());
            let layer = scratch.storage.join(if in_memory { "copy/layer" } else { "layer" });
            let (merged, holder) = (layer.join("merged"), scratch.storage.join("copy"));
            if in_memory {
                plan.mount(c"tmpfs", &holder, "mode=0700")?;
            }
            plan.try_overlay(workspace, &layer)?;
            removal.unmount(if in_memory { &holder } else { &merged })?;
            let helper = namespaces.mount(plan)?;
            let open = |path: &Path| File::open(helper.way_to(path));
            let opened = open(&merged).and_then(|files| Ok((files, open(&layer.join("upper"))?)));
            let namespaces = namespaces.clone();
            let unmount = move || drop(namespaces.mount(removal));
            match opened {
                Ok((files, written)) => {
                    (scratch.files, scratch.written) = (files, Some(written));
                    (scratch.folder, scratch.mount) = (workspace.to_owned(), Some(merged));
                    scratch.unmount = Some(Box::new(unmount));
                    Ok(())
                }
                Err(error) => {
                    unmount();
                    Err(error)
                }
            }
        };
        let _ = attempt(false).or_else(|_| attempt(true));
    }

    /// A TCP socket that belongs to the sandbox's network.
    pub fn socket(&self, v6: bool) -> io::Result<OwnedFd> {
        self.0.as_ref().ok_or(io::ErrorKind::Unsupported)?.0.socket(v6)
    }

    pub fn confine(&self, launch: Launch, scope: &Scope) -> io::Result<Launch> {
        let Some((namespaces, stage)) = &self.0 else {
            let restrictions = Restrictions::on_their_own(scope)?;
            return Ok(Launch { in_child: Box::new(move || restrictions.apply()), ..launch });
        };
        let shares_network = scope.access.network;
        if shares_network {
            self.forget_caches();
        }
        let (namespaces, mut view, restrictions) =
            (namespaces.clone(), stage.view(scope)?, Restrictions::within_namespaces(scope)?);
        let folder = c_path(launch.command.get_current_dir().unwrap_or(&scope.config.workspace))?;
        let in_child = move || {
            namespaces::become_init(&mut view)?;
            step(&[folder.as_bytes()], rustix::process::chdir(&folder))?;
            restrictions.apply()
        };
        let in_supervisor = Box::new(move || namespaces.enter_for_command(shares_network));
        Ok(Launch { command: launch.command, in_supervisor, in_child: Box::new(in_child) })
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
