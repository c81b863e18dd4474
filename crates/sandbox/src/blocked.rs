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
    let says = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let (lower, access) = (output.to_lowercase(), scope.access);
    let has_sockets = backend == Backend::Namespaces
        || access.network
        || access.loopback
        || !access.ports.is_empty();
    for line in output.lines() {
        let lower = line.to_lowercase();
        let is_denied = says(&lower, NO_ACCESS);
        for path in paths(line) {
            let is_socket = path.metadata().is_ok_and(|file| file.file_type().is_socket());
            if is_socket
                && !scope.is_writable(path)
                && !access.sockets.iter().any(|granted| path.starts_with(granted))
            {
                return Some(Lack::Socket(path.to_owned()));
            }
            let is_refused = says(&lower, NO_WRITE) || is_denied && backend != Backend::Namespaces;
            if is_refused && !scope.is_writable(path) && !scope.config.read_only {
                return path
                    .ancestors()
                    .find(|folder| folder.is_dir())
                    .map(|folder| Lack::Folder(folder.to_owned()));
            }
        }
        // A failure that merely mentions the file, as a loader's log does, is not caused by it.
        let is_about_reading = says(
            &lower,
            &[
                "missing",
                "not found",
                "not set",
                "empty",
                "invalid",
                "could not",
                "cannot",
                "failed to",
                "denied",
            ],
        );
        let words = || line.split(|c: char| c.is_whitespace() || "'\"`:,()/".contains(c));
        let names = |secret: &&PathBuf| {
            is_about_reading && words().any(|word| secret.file_name() == Some(word.as_ref()))
        };
        if let Some(secret) =
            scope.hidden.iter().filter(|path| path.starts_with(&scope.config.workspace)).find(names)
        {
            return (backend != Backend::Landlock).then(|| Lack::Secret(secret.clone()));
        }
    }
    if !has_sockets
        && says(&lower, NO_SOCKETS)
        && says(&lower, &["socket", "listen", "bind", "connect", "dial"])
    {
        return Some(Lack::Loopback);
    }
    if access.network {
        return None;
    }
    let named: Vec<u16> = lower
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok())
        .collect();
    let refused = says(&lower, NO_LISTENER).then(host_ports).unwrap_or_default();
    let port = refused
        .into_iter()
        .find(|port| *port >= 1_024 && named.contains(port) && !access.ports.contains(port));
    port.map(Lack::Port).or(says(&lower, NO_NETWORK).then_some(Lack::Network))
}

/// The absolute paths in a line, the last first: a line often starts with the program's own.
fn paths(line: &str) -> impl Iterator<Item = &Path> {
    line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c))
        .filter(|word| word.len() > 1 && word.starts_with('/'))
        .map(Path::new)
        .take(1)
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
