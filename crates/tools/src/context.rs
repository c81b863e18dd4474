//! What the tools of one conversation work on.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use savant_echo::{Confinement, Place, Run, Script};
use savant_knowledge_graph::{Answer, Index, Query};

use savant_sandbox::{Access, Backend, Monitor, Sandbox};
use savant_web::Web;
use savant_workspace::search::{Scope, SearchError};
use savant_workspace::{Editor, Location, Secrets, Workspace, WorkspacePath};

use crate::shell::Shell;

const MAX_OUTPUT_BYTES: usize = 60_000;
const MAX_NAMESAKES: usize = 3;

pub struct Context {
    pub workspace: Arc<Workspace>,
    pub editor: Editor,
    pub sandbox: Arc<Sandbox>,
    /// On the command in the foreground.
    pub monitor: Monitor,
    pub(crate) shell: Shell,
    pub(crate) web: Arc<Web>,
    /// How many `sequentialthinking` has had.
    pub(crate) thoughts: AtomicUsize,
    secrets: Arc<Secrets>,
    /// Savant's own folder.
    home: PathBuf,
    /// Of skills. No command may read them.
    quarantines: Vec<PathBuf>,
    /// What the checks may reach, and their commands.
    grants: (Access, Vec<String>),
    shares_loopback: AtomicBool,
    /// The most that one read or search returns.
    pub(crate) output_bytes: usize,
}

impl Context {
    pub fn new(
        workspace: Arc<Workspace>,
        editor: Editor,
        sandbox: Arc<Sandbox>,
        secrets: Arc<Secrets>,
        home: PathBuf,
        web: Arc<Web>,
        context_tokens: Option<u64>,
    ) -> Self {
        // As many bytes as the window has tokens fill about a quarter of it.
        let output_bytes = context_tokens
            .map_or(usize::MAX, |tokens| tokens as usize)
            .clamp(4_000, MAX_OUTPUT_BYTES);
        let (shell, grants, shares_loopback, thoughts) = Default::default();
        Self {
            workspace,
            editor,
            sandbox,
            monitor: Monitor::default(),
            shell,
            web,
            thoughts,
            secrets,
            home,
            quarantines: Vec::new(),
            grants,
            shares_loopback,
            output_bytes,
        }
    }

    /// Gives `access` to the checks, whether the harness or the model runs their `commands`.
    pub fn granting(self, access: Access, commands: Vec<String>) -> Self {
        Self { grants: (access, commands), ..self }
    }

    pub fn hiding(self, quarantines: Vec<PathBuf>) -> Self {
        Self { quarantines, ..self }
    }

    /// From now on every command has loopback, even where that is the host's.
    pub fn share_loopback(&self) {
        self.shares_loopback.store(true, Relaxed);
    }

    pub fn access_for_checks(&self) -> Access {
        Access { loopback: self.shares_loopback.load(Relaxed), ..self.grants.0.clone() }
    }

    /// What a line gets without asking. One that is a check, with at most more arguments, gets the checks'.
    pub(crate) fn access_for(&self, line: &str) -> Access {
        let is_plain = |rest: &str| {
            rest.is_empty() || rest.starts_with(' ') && !rest.contains(|c| ";&|<>$`\n(".contains(c))
        };
        let is_check = self
            .grants
            .1
            .iter()
            .any(|check| line.trim().strip_prefix(check.as_str()).is_some_and(is_plain));
        let granted = self.access_for_checks();
        // The network is never given unasked to a line of the model's own making.
        if is_check {
            Access { network: false, ..granted }
        } else {
            Access { loopback: granted.loopback, ..Access::default() }
        }
    }

    /// A shell line as the gate sees it, asking for nothing beyond `access`.
    pub fn describe(&self, line: &str, folder: &Path, access: &Access) -> Run {
        let name = |path: &PathBuf| {
            path.strip_prefix(self.workspace.root()).unwrap_or(path).display().to_string()
        };
        // Another role or process may have made one since the last command.
        self.sandbox.hide(self.quarantines.iter().filter(|folder| folder.exists()).cloned());
        let is_worth_asking = |path: &&PathBuf| {
            let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
            !self.quarantines.contains(path) || entries.any(|entry| entry.path().is_dir())
        };
        let confinement = match self.sandbox.backend() {
            Backend::Namespaces => Confinement::Full,
            Backend::Landlock | Backend::Seatbelt => Confinement::Partial {
                exposed: self
                    .sandbox
                    .exposed(access)
                    .iter()
                    .filter(is_worth_asking)
                    .map(name)
                    .collect(),
            },
            Backend::None => Confinement::None,
        };
        let mut script = Script::parse(line);
        for file in &mut script.redirections {
            if let Ok(Location::Inside(path)) =
                self.workspace.locate(&folder.join(&file).to_string_lossy())
            {
                *file = path.as_path().to_owned();
            }
        }
        Run { script, folder: folder.to_owned(), confinement, ..Run::default() }
    }

    pub(crate) fn scope(&self, start: PathBuf, glob: Option<&str>) -> Result<Scope, SearchError> {
        Scope::new(self.workspace.root(), start, glob, self.secrets.clone())
    }

    /// Up to date with the files as they are now.
    pub(crate) fn index(&self) -> Result<Index, String> {
        Index::open(self.workspace.root(), &self.home, self.secrets.clone())
            .map_err(|error| error.to_string())
    }

    /// For each name, what `read_files` takes for that file, range in one, or symbol's definitions.
    pub fn places_named(&self, names: &[&str]) -> Vec<Vec<String>> {
        let index = LazyCell::new(|| self.index());
        let places = names.iter().map(|&name| {
            let is_range = |end: &str| end.starts_with(|c: char| c.is_ascii_digit());
            let file = name.rsplit_once(':').filter(|(_, end)| is_range(end));
            if self.workspace.root().join(file.map_or(name, |(file, _)| file)).is_file() {
                return vec![name.into()];
            }
            match index.as_ref().map(|index| index.answer(&Query::Definition(name.into()))) {
                Ok(Ok(Answer::Definitions(found))) => found
                    .iter()
                    .take(MAX_NAMESAKES)
                    .map(|entry| format!("{}:{}-{}", entry.file, entry.first_line, entry.last_line))
                    .collect(),
                _ => Vec::new(),
            }
        });
        places.collect()
    }

    pub fn has_jobs(&self) -> bool {
        !self.shell.running().is_empty()
    }

    /// Ends every background job, and says how many were still running.
    pub async fn stop_jobs(&self) -> usize {
        self.shell.stop_jobs().await
    }

    pub fn locate(&self, name: &str) -> Result<Location, String> {
        self.workspace.locate(name).map_err(|error| error.to_string())
    }

    pub fn place(&self, location: &Location) -> Place {
        match location {
            Location::Inside(path) if self.secrets.covers(&self.workspace.absolute(path)) => {
                Place::Secret(path.as_path().to_owned())
            }
            Location::Inside(path) => Place::Workspace(path.as_path().to_owned()),
            Location::Outside(path) if self.sandbox.is_private(path) => Place::Scratch,
            Location::Outside(path) => Place::Outside(path.clone()),
        }
    }
}

/// For work that the gate has already confined to the workspace.
pub(crate) fn inside(location: Location) -> Result<WorkspacePath, String> {
    match location {
        Location::Inside(path) => Ok(path),
        Location::Outside(path) => Err(format!("{} is outside the project", path.display())),
    }
}
