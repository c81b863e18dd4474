//! Runs shell commands confined to a workspace.
//!
//! A command can write only in the workspace and in a private temporary folder, has no network,
//! and sees no keys in its environment. When it ends, times out or is dropped, everything that it
//! started ends too, even if Savant itself is killed.
//!
//! This crate knows nothing of tools, models or approvals: [`Sandbox::backend`] says what holds,
//! and the caller decides whether that is enough.

mod caches;
mod capture;
mod environment;
#[cfg(target_os = "linux")]
mod linux;
mod process;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod supervisor;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use savant_common::Environment;
pub use savant_common::settings::SandboxBackend as Backend;

#[cfg(target_os = "linux")]
use linux as platform;
pub use process::{Ending, Process};
#[cfg(target_os = "macos")]
use seatbelt as platform;

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// A canonical path.
    pub workspace: PathBuf,
    pub environment: Environment,
    /// Variables to keep from commands, besides those that look secret.
    pub secret_variables: Vec<String>,
    /// Paths in the workspace that commands must not change.
    pub protected: Vec<PathBuf>,
    /// `None` for the strongest that works here.
    pub backend: Option<Backend>,
}

/// A command to run.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    /// Run it as CI would: any failing part of the line, a pipe's too, fails it.
    pub is_check: bool,
}

/// One conversation's sandbox. It is set up when first needed.
pub struct Sandbox {
    config: Config,
    ready: OnceLock<io::Result<Ready>>,
}

struct Ready {
    confinement: Option<platform::Confinement>,
    /// Why each stronger back end was passed over.
    refusals: Vec<String>,
    environment: Environment,
    shell: PathBuf,
    private: Private,
}

/// A folder that lasts as long as the sandbox.
struct Private {
    _guard: tempfile::TempDir,
    root: PathBuf,
    /// The commands' `TMPDIR`.
    temporary: PathBuf,
    /// Long output. Commands cannot write here, so it is safe for Savant to.
    output: PathBuf,
}

impl Sandbox {
    pub fn new(config: Config) -> Self {
        Self { config, ready: OnceLock::new() }
    }

    /// What confines commands. Blocks for a few milliseconds the first time.
    pub fn backend(&self) -> Backend {
        let confinement = self.ready().ok().and_then(|ready| ready.confinement.as_ref());
        confinement.map_or(Backend::None, platform::Confinement::backend)
    }

    /// Why each back end that is stronger than [`Self::backend`] could not be used.
    pub fn refusals(&self) -> Vec<String> {
        self.ready().map_or_else(|error| vec![error.to_string()], |ready| ready.refusals.clone())
    }

    /// The folder that commands know as `TMPDIR`.
    pub fn temporary_folder(&self) -> io::Result<&Path> {
        Ok(&self.ready()?.private.temporary)
    }

    /// Whether `path` is in the temporary folder or is saved output.
    pub fn is_private(&self, path: &Path) -> bool {
        matches!(self.ready.get(), Some(Ok(ready)) if path.starts_with(&ready.private.root))
    }

    /// Starts `job`. Call it inside a Tokio runtime.
    pub fn spawn(&self, job: Job) -> io::Result<Process> {
        let ready = self.ready()?;
        let launch = supervisor::Launch::new(&ready.shell, job, &ready.environment);
        let launch = match &ready.confinement {
            Some(confinement) => confinement.confine(launch, &self.config, &ready.private)?,
            None => launch,
        };
        Process::start(launch, &ready.private.output)
    }

    fn ready(&self) -> io::Result<&Ready> {
        self.ready.get_or_init(|| Ready::new(&self.config)).as_ref().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot make a temporary folder: {error}"))
        })
    }
}

impl Ready {
    fn new(config: &Config) -> io::Result<Self> {
        let private = Private::new(config)?;
        let mut environment = environment::for_commands(config, &private.temporary);
        let shell = environment::shell(&environment);
        let candidates = config.backend.as_ref().map_or(platform::BACKENDS, std::slice::from_ref);
        let (mut confinement, mut refusals) = (None, Vec::new());
        for backend in candidates.iter().filter(|backend| **backend != Backend::None) {
            let probe = |candidate: platform::Confinement| {
                let job = Job { line: "exit", folder: &config.workspace, is_check: false };
                let launch =
                    supervisor::Launch::new(Path::new("/bin/sh"), job, &Environment::new());
                candidate.confine(launch, config, &private)?.run_to_success().map(|()| candidate)
            };
            match platform::Confinement::new(*backend, config, &private).and_then(probe) {
                Ok(working) => {
                    caches::redirect(&mut environment, &private.temporary, working.layered());
                    environment.insert("CARGO_NET_OFFLINE".into(), "true".into());
                    confinement = Some(working);
                    break;
                }
                Err(error) => refusals.push(format!("{backend}: {error}")),
            }
        }
        Ok(Self { confinement, refusals, environment, shell, private })
    }
}

impl Private {
    fn new(config: &Config) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let parents = config
            .environment
            .get("TMPDIR")
            .map(String::as_str)
            .into_iter()
            .chain(["/tmp", "/var/tmp"]);
        let mut parents = parents.filter_map(|folder| Path::new(folder).canonicalize().ok());
        let parent = parents.find(|folder| !folder.starts_with(&config.workspace));
        let guard = tempfile::Builder::new()
            .prefix("savant-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or("/tmp".into()))?;
        let root = guard.path().canonicalize()?;
        let (temporary, output) = (root.join("tmp"), root.join("output"));
        fs::create_dir(&temporary)?;
        fs::create_dir(&output)?;
        Ok(Self { _guard: guard, root, temporary, output })
    }
}
