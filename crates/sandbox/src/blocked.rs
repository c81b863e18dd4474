//! Tells a failure that the sandbox caused from one of the command's own. An error's words are not
//! enough: what it names must really be there, and really be withheld.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::Backend;
use crate::scope::Scope;

const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "temporary failure in name resolution",
    "could not resolve host",
    "getaddrinfo eai_again",
    "enetunreach",
    "offline mode",
    "--offline was specified",
];
const NO_LISTENER: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect", "failed to connect"];
const NO_SOCKETS: &[&str] = &["operation not permitted", "eperm"];
const NO_WRITE: &[&str] = &["read-only file system", "erofs"];
const NO_ACCESS: &[&str] = &["permission denied", "eacces"];
const NO_CONTENT: &[&str] = &[
    "missing", "not found", "not set", "empty", "invalid", "could not", "cannot", "failed to",
    "denied",
];
/// A test that got a wrong result has failed, whatever else went wrong.
const WRONG_RESULT: &[&str] = &[
    "assertionerror", "assertion failed", "assertion `", "\ne       assert", "err_assertion",
    "expect(received)",
];
/// How the line of a passing test ends.
const PASSES: &[&str] = &[" ok", "passed"];

#[derive(Debug, Clone, PartialEq)]
pub enum Lack {
    Network,
    /// Any socket at all.
    Loopback,
    Port(u16),
    Socket(PathBuf),
    Folder(PathBuf),
    Secret(PathBuf),
}

pub(crate) fn lack(output: &str, backend: Backend, scope: &Scope) -> Option<Lack> {
    let (lower, access) = (output.to_lowercase(), scope.access);
    if says(&lower, WRONG_RESULT) {
        return None;
    }
    let complaints = || {
        output
            .lines()
            .filter(|line| !PASSES.iter().any(|end| line.trim_end().to_lowercase().ends_with(end)))
    };
    if let Some(lack) = complaints().find_map(|line| file_lack(line, backend, scope)) {
        return Some(lack);
    }
    let lower = complaints().collect::<Vec<_>>().join("\n").to_lowercase();
    let has_sockets = backend == Backend::Namespaces
        || access.network
        || access.loopback
        || !access.ports.is_empty();
    if !has_sockets
        && says(&lower, NO_SOCKETS)
        && says(&lower, &["socket", "listen", "bind", "connect", "dial"])
    {
        return Some(Lack::Loopback);
    }
    let named: Vec<u16> = lower
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok())
        .collect();
    let refused = says(&lower, NO_LISTENER).then(host_ports).unwrap_or_default();
    let port = refused
        .into_iter()
        .find(|port| *port >= 1_024 && named.contains(port) && !access.ports.contains(port));
    port.map(Lack::Port)
        .or(says(&lower, NO_NETWORK).then_some(Lack::Network))
        .filter(|_| !access.network)
}

fn file_lack(line: &str, backend: Backend, scope: &Scope) -> Option<Lack> {
    let (lower, workspace) = (line.to_lowercase(), &scope.config.workspace);
    // A line often starts with the path of the program that complains.
    let complaint = line
        .split_once(": ")
        .filter(|(program, _)| !program.contains(' '))
        .map_or(line, |(_, rest)| rest);
    let words = || complaint.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
    let is_named = |secret: &&PathBuf| {
        words().any(|word| {
            Path::new(word).starts_with(secret) || secret.file_name() == Path::new(word).file_name()
        })
    };
    if let Some(secret) = scope.hidden.iter().filter(|_| says(&lower, NO_CONTENT)).find(is_named) {
        return (secret.starts_with(workspace) && backend != Backend::Landlock)
            .then(|| Lack::Secret(secret.clone()));
    }
    let path = workspace.join(
        words()
            .find(|word| word.len() > 1 && (word.starts_with('/') || word.starts_with("../")))?,
    );
    let real = path
        .ancestors()
        .find_map(|above| above.canonicalize().ok())
        .filter(|real| !scope.is_writable(real))?;
    if real.metadata().is_ok_and(|file| file.file_type().is_socket()) {
        return (!scope.access.sockets.iter().any(|granted| real.starts_with(granted)))
            .then_some(Lack::Socket(real));
    }
    let is_refused =
        says(&lower, NO_WRITE) || says(&lower, NO_ACCESS) && backend != Backend::Namespaces;
    let folder = real
        .ancestors()
        .find(|above| above.is_dir())
        .filter(|_| is_refused && !scope.config.read_only)?;
    (folder.parent().is_some() && !scope.config.own_data.iter().any(|own| folder.starts_with(own)))
        .then(|| Lack::Folder(folder.to_owned()))
}

fn says(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The ports that the host listens on, read from the kernel's table.
fn host_ports() -> Vec<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|table| std::fs::read_to_string(table).unwrap_or_default())
        .concat();
    let listening = tables.lines().filter_map(|row| {
        match row.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            [_, address, _, "0A"] => u16::from_str_radix(address.rsplit(':').next()?, 16).ok(),
            _ => None,
        }
    });
    listening.collect()
}
