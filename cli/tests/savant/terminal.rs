//! Savant on a pseudo-terminal, with a person at the keys.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::pty::{self, OpenptFlags};
use savant_scripted_model::Server;

use crate::harness::*;

pub struct Terminal {
    keys: File,
    child: Child,
}

/// Starts `savant` with a new terminal as its own, and gives the terminal's other end.
pub fn on_a_terminal(project: &Project, prepare: impl FnOnce(&mut Command)) -> (File, Child) {
    let keys = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&keys).unwrap();
    let name = pty::ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
    let screen = || File::options().read(true).write(true).open(&name).unwrap();
    let mut command = project.program("setsid");
    prepare(command.args(["--ctty", "--wait", SAVANT]));
    (keys.into(), command.stdin(screen()).stdout(screen()).stderr(screen()).spawn().unwrap())
}

impl Terminal {
    pub fn start(project: &Project, server: &Server, args: &[&str]) -> Self {
        let (keys, child) =
            on_a_terminal(project, |command| _ = command.args(args).envs(model_variables(server)));
        Self { keys, child }
    }

    /// What appears up to and including `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(text.as_bytes()) {
            assert!(
                self.keys.read_exact(&mut byte).is_ok(),
                "no `{text}` in {}",
                String::from_utf8_lossy(&shown)
            );
            shown.extend(byte);
        }
        String::from_utf8(shown).unwrap().replace('\r', "")
    }

    pub fn type_in(&mut self, text: &str) {
        self.keys.write_all(text.as_bytes()).unwrap();
    }

    /// The rest of what appears.
    pub fn finish(mut self) -> String {
        let mut shown = Vec::new();
        let _ = self.keys.read_to_end(&mut shown);
        self.child.wait().unwrap();
        String::from_utf8(shown).unwrap()
    }
}
