//! macOS: a Seatbelt profile, applied by the system's `sandbox-exec`.
#![cfg_attr(not(target_os = "macos"), allow(dead_code))]

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::supervisor::Launch;
use crate::{Backend, Config, Private};

pub(crate) const BACKENDS: &[Backend] = &[Backend::Seatbelt];

const BASE: &str = r#"(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))
"#;

pub(crate) struct Confinement;

impl Confinement {
    pub fn new(backend: Backend, _: &Config, _: &Private) -> io::Result<Self> {
        (backend == Backend::Seatbelt).then_some(Self).ok_or(io::Error::other("it needs Linux"))
    }

    pub fn backend(&self) -> Backend {
        Backend::Seatbelt
    }

    pub fn layered(&self) -> &[PathBuf] {
        &[]
    }

    pub fn confine(
        &self,
        launch: Launch,
        config: &Config,
        private: &Private,
    ) -> io::Result<Launch> {
        let shell = &launch.command;
        let mut command = Command::new("/usr/bin/sandbox-exec");
        command.args(arguments(&[&config.workspace, &private.temporary], &config.protected));
        command.arg("--").arg(shell.get_program()).args(shell.get_args()).env_clear();
        command.envs(shell.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(shell.get_current_dir().unwrap_or(&config.workspace));
        Ok(Launch { command, ..launch })
    }
}

/// Paths go in as parameters, so that no name can be read as part of the profile.
fn arguments(writable: &[&Path], protected: &[PathBuf]) -> Vec<OsString> {
    let allowed = writable.iter().map(|path| ("allow", *path));
    let denied = protected.iter().map(|path| ("deny", path.as_path()));
    let (mut profile, mut arguments) = (BASE.to_owned(), Vec::new());
    for (index, (verb, path)) in allowed.chain(denied).enumerate() {
        profile.push_str(&format!("({verb} file-write* (subpath (param \"P{index}\")))\n"));
        let mut definition = OsString::from(format!("-DP{index}="));
        definition.push(path);
        arguments.push(definition);
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denials_come_last_and_paths_stay_out_of_the_profile() {
        let arguments = arguments(&[Path::new("/a \"b\")")], &["/a/.git".into()]);
        assert_eq!(arguments[..3], ["-DP0=/a \"b\")", "-DP1=/a/.git", "-p"]);
        assert_eq!(
            arguments[3].to_str().unwrap().strip_prefix(BASE).unwrap(),
            "(allow file-write* (subpath (param \"P0\")))\n(deny file-write* (subpath (param \"P1\")))\n"
        );
    }
}
