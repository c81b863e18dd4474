//! Runs shell commands confined to a workspace.
//!
//! Unless it is given [`Access`] to more, a command can write only in the workspace and in a private
//! temporary folder, has no network, and sees no secrets. When it ends, times out or is dropped,
//! everything that it started ends too, even if Savant itself is killed.
//!
//! This crate knows nothing of tools, models or approvals: [`Sandbox::backend`] says what holds,
//! and the caller decides whether that is enough.

mod blocked;
mod caches;
mod capture;
mod container;
mod daemon;
mod environment;
mod forward;
mod guard;
#[cfg(target_os = "linux")]
mod linux;
mod monitor;
mod process;
mod scope;
mod scratch;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod supervisor;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use savant_common::Environment;
pub use savant_common::settings::SandboxBackend as Backend;

pub use blocked::Lack;
pub use container::Container;
pub use daemon::{Daemon, Stderr};
pub use environment::{MARK, without_secrets};
use guard::Guard;
#[cfg(target_os = "linux")]
use linux as platform;
pub use monitor::Monitor;
pub use process::{Ending, Process};
use scope::{Hidden, Scope};
pub use scratch::Scratch;
#[cfg(target_os = "macos")]
use seatbelt as platform;
use supervisor::Launch;

/// All paths are canonical.
#[derive(Clone, Default)]
pub struct Config {
    pub workspace: PathBuf,
    /// Further folders that count as the workspace does.
    pub folders: Vec<PathBuf>,
    /// Writes to all of those are thrown away, or fail.
    pub read_only: bool,
    /// A folder of the workspace in which writes are real even so.
    pub scratchpad: Option<PathBuf>,
    /// Folders that no verdict covers, so that the checks must not depend on them.
    pub unjudged: Vec<PathBuf>,
    pub environment: Environment,
    /// Variables to keep from commands, besides those that look secret.
    pub secret_variables: Vec<String>,
    /// Paths that commands must not change or create, in any folder that they can write.
    pub protected: Vec<PathBuf>,
    /// Savant's own data: read-only where the back end can do that, and never put back.
    pub own_data: Vec<PathBuf>,
    /// Where a protected file goes when it is replaced by what it was before.
    pub salvage: PathBuf,
    /// Finds the files and folders that commands must not read. It is called once.
    pub hidden: Option<Arc<dyn Fn() -> Vec<PathBuf> + Send + Sync>>,
    /// `None` for the strongest that works here.
    pub backend: Option<Backend>,
    /// Where checks run instead.
    pub container: Option<Container>,
}

/// What one command may reach beyond the sandbox.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    /// The host's network, and the download folders of its package caches.
    pub network: bool,
    /// Sockets, under a back end that has no loopback of its own.
    pub loopback: bool,
    pub folders: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    /// On the host's loopback.
    pub ports: Vec<u16>,
    /// Hidden files that it may read after all.
    pub visible: Vec<PathBuf>,
    pub variables: Environment,
}

/// A command to run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    /// Run it as CI would: any failing part of the line, a pipe's too, fails it.
    pub is_check: bool,
    pub access: &'a Access,
    /// It stands in for the workspace, and nothing of the user's is writable but what `access` names.
    pub scratch: Option<&'a Scratch>,
}

impl<'a> Job<'a> {
    pub fn new(line: &'a str, folder: &'a Path) -> Self {
        static NONE: OnceLock<Access> = OnceLock::new();
        Self {
            line,
            folder,
            is_check: false,
            access: NONE.get_or_init(Access::default),
            scratch: None,
        }
    }
}

/// One conversation's sandbox. It is set up when first needed.
pub struct Sandbox {
    config: Config,
    ready: OnceLock<io::Result<Ready>>,
}

struct Ready {
    confinement: Option<Arc<platform::Confinement>>,
    /// Why each stronger back end was passed over.
    refusals: Vec<String>,
    environment: Environment,
    shell: PathBuf,
    hidden: Hidden,
    guard: Arc<Guard>,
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

    /// A sandbox like this one that cannot change the workspace. It may not see later changes to it.
    pub fn for_reading(&self, keeps_scratchpad: bool) -> Self {
        let scratchpad = self.config.scratchpad.clone().filter(|_| keeps_scratchpad);
        Self::new(Config { read_only: true, scratchpad, ..self.config.clone() })
    }

    /// A sandbox in which checks can write, and change nothing, where the back end can do that.
    pub fn discarding_writes(&self) -> Option<Self> {
        let has_layers = self.config.container.is_none() && self.backend() == Backend::Namespaces;
        let twin = has_layers.then(|| self.for_reading(false))?;
        let layered = twin.ready().ok()?.confinement.as_ref()?.layered();
        layered.iter().any(|over| self.config.workspace.starts_with(over)).then_some(twin)
    }

    /// A new sandbox for reading, in which no program of the workspace's is found by its name.
    pub fn for_own_commands(&self) -> Self {
        let mut own = self.for_reading(false);
        let Config { environment, workspace, folders, .. } = &mut own.config;
        let is_installed = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|real| {
                !folders.iter().chain([&*workspace]).any(|folder| real.starts_with(folder))
            })
        };
        let path = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        let path =
            std::env::join_paths(path.filter(|path| path.is_absolute()).filter(is_installed));
        environment.insert("PATH".into(), path.unwrap_or_default().to_string_lossy().into());
        own
    }

    /// Whether anything holds the checks.
    pub fn confines_checks(&self) -> bool {
        self.config.container.is_some() || self.backend() != Backend::None
    }

    /// What confines commands. Blocks for a few milliseconds the first time.
    pub fn backend(&self) -> Backend {
        let confinement = self.ready().ok().and_then(|ready| ready.confinement.as_deref());
        confinement.map_or(Backend::None, platform::Confinement::backend)
    }

    /// Why each back end that is stronger than [`Self::backend`] could not be used.
    pub fn refusals(&self) -> Vec<String> {
        self.ready().map_or_else(|error| vec![error.to_string()], |ready| ready.refusals.clone())
    }

    /// The hidden paths that a command with `access` could read all the same.
    pub fn exposed(&self, access: &Access) -> Vec<PathBuf> {
        let Some(ready) = self.ready().ok().filter(|_| self.backend() == Backend::Landlock) else {
            return Vec::new();
        };
        let scope = Scope::new(&self.config, &ready.private, &ready.hidden, access);
        scope.hidden.iter().filter(|path| scope.is_writable(path)).cloned().collect()
    }

    /// Hides more files, from the next command on.
    pub fn hide(&self, paths: impl Iterator<Item = PathBuf>) {
        if let Ok(ready) = self.ready() {
            ready.hidden.add(paths);
        }
    }

    /// The folder that commands know as `TMPDIR`.
    pub fn temporary_folder(&self) -> io::Result<&Path> {
        Ok(&self.ready()?.private.temporary)
    }

    /// A folder that commands can read, and cannot write.
    pub fn output_folder(&self) -> io::Result<&Path> {
        Ok(&self.ready()?.private.output)
    }

    /// Whether `path` is in the temporary folder or is saved output.
    pub fn is_private(&self, path: &Path) -> bool {
        matches!(self.ready.get(), Some(Ok(ready)) if path.starts_with(&ready.private.root))
    }

    pub fn scratch(&self) -> io::Result<Scratch> {
        Scratch::new(&self.config, self.ready()?)
    }

    /// Starts `job`. Call it inside a Tokio runtime.
    pub fn spawn(&self, job: Job) -> io::Result<Process> {
        let ready = self.ready()?;
        if let Some(container) = self.config.container.as_ref().filter(|_| job.is_check) {
            let scope =
                Scope::new(&self.config, &ready.private, &ready.hidden, job.access).for_job(job);
            let (launch, watch) =
                (container.launch(job, &scope, &ready.shell)?, ready.guard.watch());
            return Process::start(launch, &ready.private.output, || watch.restore());
        }
        let mut launch = Launch::new(&ready.shell, job, &ready.environment);
        launch.command.envs(&job.access.variables);
        if job.access.network || ready.confinement.is_none() {
            launch.command.envs(environment::proxies(&self.config));
        } else {
            // Cargo would otherwise spend a while retrying before it used its cache.
            launch.command.env("CARGO_NET_OFFLINE", "true");
        }
        let Some(confinement) = ready.confinement.clone() else {
            return Process::start(launch, &ready.private.output, String::new);
        };
        let scope =
            Scope::new(&self.config, &ready.private, &ready.hidden, job.access).for_job(job);
        let launch = confinement.confine(launch, &scope)?;
        let relays = forward::to_host(&confinement, job.access)?;
        let (watch, fetched) = (ready.guard.watch(), job.access.network);
        Process::start(launch, &ready.private.output, move || {
            drop(relays);
            if fetched {
                confinement.forget_caches();
            }
            watch.restore()
        })
    }

    /// Starts one of the user's own commands outside the sandbox, reading `input`. It has the
    /// user's environment, less provider keys.
    pub fn spawn_unconfined(&self, line: &str, input: &[u8]) -> io::Result<Process> {
        let ready = self.ready()?;
        let mut environment = self.config.environment.clone();
        environment.retain(|name, _| !self.config.secret_variables.contains(name));
        let mut launch =
            Launch::new(&ready.shell, Job::new(line, &self.config.workspace), &environment);
        let file = tempfile::tempfile_in(&ready.private.output)?;
        std::os::unix::fs::FileExt::write_all_at(&file, input, 0)?;
        launch.command.stdin(file);
        Process::start(launch, &ready.private.output, String::new)
    }

    /// Makes a `port` of the sandbox's loopback reachable on the host's for as long as `process`
    /// runs, and says at which address.
    pub fn forward(&self, port: u16, process: &Process) -> io::Result<SocketAddr> {
        forward::from_host(self.ready()?.confinement.clone(), port, process)
    }

    /// What the sandbox withheld from a failed command that had `access`, going by its output.
    pub fn lack(&self, output: &str, access: &Access) -> Option<Lack> {
        let ready = self.ready().ok().filter(|ready| ready.confinement.is_some())?;
        blocked::lack(
            output,
            self.backend(),
            &Scope::new(&self.config, &ready.private, &ready.hidden, access),
        )
    }

    fn ready(&self) -> io::Result<&Ready> {
        let ready = self.ready.get_or_init(|| Ready::new(&self.config)).as_ref();
        ready.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot set up the sandbox's files: {error}"))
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
                let job = Job::new("exit", &config.workspace);
                let launch = Launch::new(Path::new("/bin/sh"), job, &Environment::new());
                let scope = Scope::new(config, &private, &Hidden::default(), job.access);
                candidate.confine(launch, &scope)?.run_to_success().map(|()| candidate)
            };
            match platform::Confinement::new(*backend, config, &private).and_then(probe) {
                Ok(working) => {
                    caches::redirect(&mut environment, &private.temporary, &working.layered());
                    confinement = Some(Arc::new(working));
                    break;
                }
                Err(error) => refusals.push(format!("{backend}: {error}")),
            }
        }
        let hidden = Hidden::default();
        hidden.add(
            config
                .hidden
                .iter()
                .filter(|_| confinement.is_some() || config.container.is_some())
                .flat_map(|find| find()),
        );
        let mounts_protect =
            confinement.as_ref().is_none_or(|working| working.backend() != Backend::Landlock);
        let guard = Arc::new(Guard::new(config, mounts_protect));
        Ok(Self { confinement, refusals, environment, shell, hidden, guard, private })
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
