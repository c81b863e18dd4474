//! macOS: a Seatbelt profile, applied by the system's `sandbox-exec`.
#![cfg_attr(not(target_os = "macos"), allow(dead_code))]

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::scope::Scope;
use crate::supervisor::Launch;
use crate::{Access, Backend, Config, Private};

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

    pub fn layered(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub fn forget_caches(&self) {}

    pub fn socket(&self, _v6: bool) -> io::Result<std::os::fd::OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn confine(&self, launch: Launch, scope: &Scope) -> io::Result<Launch> {
        let (shell, config) = (&launch.command, scope.config);
        let protected = [config.protected.as_slice(), &config.own_data].concat();
        let mut command = Command::new("/usr/bin/sandbox-exec");
        command.args(arguments(&scope.writable, &protected, &scope.hidden, scope.access));
        command.arg("--").arg(shell.get_program()).args(shell.get_args()).env_clear();
        command.envs(shell.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
            .current_dir(shell.get_current_dir().unwrap_or(&config.workspace))
            .stdin(Stdio::null());
        Ok(Launch { command, ..launch })
    }
}

/// Paths go in as parameters, so that no name can be read as part of the profile. A later rule wins.
fn arguments(
    writable: &[PathBuf],
    protected: &[PathBuf],
    hidden: &[PathBuf],
    access: &Access,
) -> Vec<OsString> {
    let (mut profile, mut arguments) = (BASE.to_owned(), Vec::new());
    if access.network {
        profile.push_str("(allow network* system-socket mach-lookup)\n");
    } else if access.loopback || !access.ports.is_empty() {
        profile.push_str("(allow network-bind network-inbound (local ip \"localhost:*\"))\n");
        profile.push_str("(allow network-outbound (remote ip \"localhost:*\"))\n");
    }
    let rules = [
        ("allow file-write*", writable),
        ("allow network-outbound", &access.sockets),
        ("deny file-write*", protected),
        ("deny file-read-data file-write*", hidden),
    ];
    for (index, (rule, path)) in rules
        .iter()
        .flat_map(|(rule, paths)| paths.iter().map(move |path| (rule, path)))
        .enumerate()
    {
        profile.push_str(&format!("({rule} (subpath (param \"P{index}\")))\n"));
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
        let arguments =
            arguments(&["/a \"b\")".into()], &["/a/.git".into()], &[], &Access::default());
        assert_eq!(arguments[..3], ["-DP0=/a \"b\")", "-DP1=/a/.git", "-p"]);
        assert_eq!(
            arguments[3].to_str().unwrap().strip_prefix(BASE).unwrap(),
            "(allow file-write* (subpath (param \"P0\")))\n(deny file-write* (subpath (param \"P1\")))\n"
        );
    }
}
