//! Linux: namespaces where the kernel grants them, else Landlock. Both add a seccomp filter.

mod mounts;
mod namespaces;
mod restrictions;

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use namespaces::Namespaces;
use restrictions::Restrictions;

use crate::supervisor::{Launch, step};
use crate::{Backend, Config, Private};

pub(crate) const BACKENDS: &[Backend] = &[Backend::Namespaces, Backend::Landlock];

pub(crate) struct Confinement {
    namespaces: Option<Arc<Namespaces>>,
    restrictions: Arc<Restrictions>,
}

impl Confinement {
    pub fn new(backend: Backend, config: &Config, private: &Private) -> io::Result<Self> {
        let writable = [config.workspace.as_path(), &private.temporary];
        let (namespaces, restrictions) = match backend {
            Backend::Namespaces => (
                Some(Namespaces::new(config, private)?),
                Restrictions::within_namespaces(&writable)?,
            ),
            Backend::Landlock => (None, Restrictions::on_their_own(&writable)?),
            _ => return Err(io::Error::other("it needs macOS")),
        };
        Ok(Self { namespaces: namespaces.map(Arc::new), restrictions: Arc::new(restrictions) })
    }

    pub fn backend(&self) -> Backend {
        if self.namespaces.is_some() { Backend::Namespaces } else { Backend::Landlock }
    }

    /// The folders whose writes go to a throw-away layer.
    pub fn layered(&self) -> &[PathBuf] {
        self.namespaces.as_ref().map_or(&[], |namespaces| namespaces.layered())
    }

    pub fn confine(
        &self,
        launch: Launch,
        config: &Config,
        private: &Private,
    ) -> io::Result<Launch> {
        let restrictions = self.restrictions.clone();
        let Some(namespaces) = self.namespaces.clone() else {
            return Ok(Launch { in_child: Box::new(move || restrictions.apply()), ..launch });
        };
        let mut view = namespaces.view(config, private)?;
        let folder = c_path(launch.command.get_current_dir().unwrap_or(&config.workspace))?;
        let in_child = move || {
            namespaces::become_init(&mut view)?;
            step(&[folder.as_bytes()], rustix::process::chdir(&folder))?;
            restrictions.apply()
        };
        let in_supervisor = Box::new(move || namespaces.enter());
        Ok(Launch { command: launch.command, in_supervisor, in_child: Box::new(in_child) })
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
