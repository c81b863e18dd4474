//! A short-lived fork, for what a process with threads may not do: make or join a user namespace.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::supervisor::{close_all_but, exit_as, with_step};

/// It has done its work, and stays until it is dropped so that it can be looked at through /proc.
pub(super) struct Helper(Child);

impl Helper {
    /// `work` runs after a fork, so it may only make system calls.
    pub fn start(
        mut work: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let work_and_wait = move || {
            work()?;
            let input = rustix::stdio::stdin();
            close_all_but(Some(input));
            let _ = rustix::io::read(input, &mut [0]);
            exit_as(None)
        };
        let (errors, writer) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.stdin(Stdio::piped()).stderr(writer);
        // SAFETY: the closure only makes system calls on data prepared beforehand.
        let child = unsafe { command.pre_exec(work_and_wait) }.spawn();
        drop(command);
        child.map(Self).map_err(|error| with_step(errors, &error))
    }

    pub fn namespace(&self, kind: &str) -> PathBuf {
        format!("/proc/{}/ns/{kind}", self.0.id()).into()
    }

    /// The way from outside to the absolute `path` among its mounts.
    pub fn way_to(&self, path: &Path) -> PathBuf {
        Path::new(&format!("/proc/{}/root", self.0.id()))
            .join(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
