//! Runs checks in a Docker or Podman container, with the same bounds as the sandbox sets.

use std::io;
use std::path::Path;
use std::process::Command;

use savant_common::Environment;
use savant_common::settings::{self, Engine};
use savant_common::text::headline;

use crate::Job;
use crate::scope::Scope;
use crate::supervisor::Launch;

/// As the built-in sandbox runs a check, where the image has bash.
const SHELL: &str =
    r#"command -v bash >/dev/null && exec bash --norc -eo pipefail -c "$1"; exec sh -ec "$1""#;

const RUN: [&str; 8] = [
    "run",
    "--rm",
    "--init",
    "--pull=never",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",
    "--entrypoint=sh",
];

/// An image that is known to start here.
#[derive(Debug, Clone)]
pub struct Container {
    engine: &'static str,
    image: String,
}

impl Container {
    /// Nothing is pulled. The error says what is missing.
    pub fn find(settings: &settings::Container, environment: &Environment) -> Result<Self, String> {
        let mut folders = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        let engine = match settings.engine {
            Some(Engine::Podman) => "podman",
            None if folders.any(|folder| folder.join("podman").is_file()) => "podman",
            _ => "docker",
        };
        let image = settings.image.clone();
        // Otherwise a failure of the engine would pass for one of the checks.
        let mut probe = Command::new(engine);
        probe
            .args(RUN)
            .args(["--network=none", "--", &image, "-c", ":"])
            .env_clear()
            .envs(environment);
        match probe.output() {
            Ok(output) if output.status.success() => Ok(Self { engine, image }),
            Ok(output) => Err(format!(
                "{engine} cannot start the image {image}; if it is not here yet, run `{engine} pull {image}`. It said: {}",
                headline(&String::from_utf8_lossy(&output.stderr), 300)
            )),
            Err(error) => Err(format!(
                "the checks are to run in a container, but {engine} cannot be started: {error}"
            )),
        }
    }

    /// The engine passes on the signal that ends a command, and the container goes with its shell.
    pub(crate) fn launch(&self, job: Job, scope: &Scope, shell: &Path) -> io::Result<Launch> {
        let Scope { config, private, access, writable, hidden, .. } = scope;
        let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
        let mut words: Vec<String> = [self.engine].into_iter().chain(RUN).map(Into::into).collect();
        words.push(format!("--network={}", if access.network { "host" } else { "none" }));
        words.push(match self.engine {
            "podman" if !user.is_root() => "--userns=keep-id".into(),
            _ => format!("--user={}:{}", user.as_raw(), group.as_raw()),
        });
        let own = || config.folders.iter().chain([&config.workspace]);
        let is_mounted = |path: &&std::path::PathBuf| {
            own().chain(writable).any(|folder| path.starts_with(folder))
        };
        let guarded = config
            .protected
            .iter()
            .chain(&config.own_data)
            .filter(|path| path.exists() && !path.is_symlink() && scope.is_writable(path));
        let closed =
            own().filter(|folder| !writable.contains(folder)).chain(guarded).chain(&access.sockets);
        let volume = |from: &Path, to: &Path, mode| {
            format!("--volume={}:{}:{mode}", from.display(), to.display())
        };
        words.extend(writable.iter().map(|path| volume(path, path, "rw")));
        words.extend(closed.map(|path| volume(path, path, "ro")));
        words.extend(hidden.iter().filter(is_mounted).map(|path| match path.is_dir() {
            true => format!("--tmpfs={}", path.display()),
            false => volume(Path::new("/dev/null"), path, "ro"),
        }));
        let temporary = private.temporary.display();
        words.extend([format!("--env=HOME={temporary}"), format!("--env=TMPDIR={temporary}")]);
        words.extend(["--env=CI=true", "--env=PYTHONDONTWRITEBYTECODE=1"].map(Into::into));
        // By name, since a command line is there for any user to read.
        words.extend(access.variables.keys().map(|name| format!("--env={name}")));
        words.push(format!("--workdir={}", job.folder.display()));
        words.extend(["--", &self.image, "-c", SHELL, "sh", job.line].map(Into::into));
        let line = shlex::try_join(words.iter().map(String::as_str)).map_err(io::Error::other)?;
        let mut launch =
            Launch::new(shell, Job::new(&format!("exec {line}"), job.folder), &config.environment);
        launch.command.envs(&access.variables);
        Ok(launch)
    }
}
