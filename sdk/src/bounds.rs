//! What a turn may touch: the same limits, set once for the gate and once for the sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use savant_agent_runtime::{Relocate, Site};
use savant_common::Mode;
use savant_common::protocol::{RECORDS, SCRATCHPAD, SKILLS};
use savant_common::settings::{Grants, PROJECT_FILE, Settings};
use savant_echo::{Policy, Seat};
use savant_learning::skills::RELEASES;
use savant_sandbox::{Access, Backend, Container, Sandbox};
use savant_workspace::{GitLayout, Secrets, Workspace, read_variables};

use crate::trust::Effective;
use crate::{Error, SavantClient, Task, attest, credentials, settings};

/// In a project, besides git's hooks and settings.
const PROTECTED: &[&str] = &[PROJECT_FILE, SKILLS];
/// In Savant's own folder.
const OWN_DATA: &[&str] = &[
    "sessions.db", "sessions.db-wal", "sessions.db-shm", "snapshots", "caches", "locks",
    "projects", "history", "commands", "skills", "memory.db", "memory.db-wal", "memory.db-shm",
    "models", "quarantines",
];
/// Those that hold drafts, or what was said in other conversations.
const PRIVATE: &[&str] = &[
    "sessions.db", "sessions.db-wal", "projects", "history", "skills", "memory.db", "memory.db-wal",
];

pub(crate) struct Bounds {
    pub site: Site,
    pub policy: Policy,
}

impl SavantClient {
    pub(crate) fn bounds(&self, task: &Task, effective: &mut Effective) -> Result<Bounds, Error> {
        self.bounds_hiding(task, effective, &[])
    }

    /// Sets the same bounds around a worktree. The project's own secrets stay hidden there.
    pub(crate) fn relocation(&self, task: &Task, effective: &Effective, site: &Site) -> Relocate {
        let (client, effective, secrets) = (self.clone(), effective.clone(), site.secrets.clone());
        let (unsandboxed, container) = (task.unsandboxed, task.container.clone());
        Box::new(move |root| {
            let mut there = Self { root: root.into(), folder: root.into(), ..client.clone() };
            there.environment.extend([savant_audit::imports_from(root, &client.environment)]);
            let task = Task {
                mode: Some(Mode::Strict),
                unsandboxed,
                container: container.clone(),
                ..Task::default()
            };
            let bounds = there.bounds_hiding(&task, &mut effective.clone(), secrets.paths());
            bounds.map(|bounds| bounds.site).map_err(|error| error.to_string())
        })
    }

    fn bounds_hiding(
        &self,
        task: &Task,
        Effective { settings, grants, notices, mode, container, .. }: &mut Effective,
        other_secrets: &[PathBuf],
    ) -> Result<Bounds, Error> {
        let mut workspace = Workspace::open(&self.root)?;
        task.folders.iter().try_for_each(|folder| workspace.add(&self.folder.join(folder)))?;
        let folders: Vec<PathBuf> = workspace.folders().map(Into::into).collect();
        let secrets = self.secrets(folders.clone(), settings)?;

        let mode = self.mode_of(task, *mode);
        if task.mode.is_none() && self.holds_whole_home() {
            notices.push("This folder holds your whole home, so the turn is read-only; pass --mode hybrid to change files here.".into());
        }
        if task.unsandboxed {
            notices.push("There is no sandbox: commands can change anything that you can, and read your secrets.".into());
        }

        let git = GitLayout::of(&self.root);
        let mut protected = git.controls;
        protected.extend(folders[1..].iter().flat_map(|folder| GitLayout::of(folder).controls));
        protected.extend(
            folders.iter().flat_map(|folder| PROTECTED.iter().map(|name| folder.join(name))),
        );
        let scratchpad = task.scratchpad.then(|| self.open_scratchpad(&workspace)).transpose()?;
        // No verdict covers these, so nothing may be put there unseen.
        let has_records = self.root.join(PROJECT_FILE).is_file();
        let records = RECORDS.iter().filter(|_| has_records).map(|name| self.root.join(name));
        protected.extend(records.filter(|path| Some(path) != scratchpad.as_ref()));
        protected.extend(self.scripts_of(&settings.hooks, &settings.mcp_servers));
        protected.extend(
            [settings::USER_FILE, credentials::FILE, attest::KEY_FILE, RELEASES]
                .map(|name| self.home.join(name)),
        );
        let own_data = match self.root.starts_with(&self.home) {
            true => OWN_DATA.iter().map(|name| self.home.join(name)).collect(),
            false => vec![self.home.clone()],
        };

        let mut rules = settings.permissions.clone();
        rules.extend(task.permissions.clone());
        let saved =
            settings.projects.get(&self.root).into_iter().flat_map(|decisions| &decisions.allow);
        let real = protected
            .iter()
            .chain(&own_data)
            .flat_map(|path| path.canonicalize().into_iter().chain([path.clone()]));
        let policy = Policy {
            mode,
            seat: Seat::default(),
            scratchpad: task.scratchpad,
            confirm: task.confirm,
            assume_yes: task.assume_yes,
            unsandboxed: task.unsandboxed,
            rules,
            approved: saved.chain(&task.permissions.allow).cloned().collect(),
            protected: real
                .map(|path| path.strip_prefix(&self.root).unwrap_or(&path).to_owned())
                .collect(),
        };
        let (hidden, other_secrets) =
            (secrets.clone(), [other_secrets, &self.private_data(&folders)].concat());
        let engine = container.as_ref().and_then(|container| container.engine);
        let named = task
            .container
            .clone()
            .map(|image| savant_common::settings::Container { image, engine });
        let container = named
            .as_ref()
            .or(container.as_ref())
            .map(|wanted| Container::find(wanted, &self.environment));
        let sandbox = Sandbox::new(savant_sandbox::Config {
            workspace: self.root.clone(),
            folders: folders[1..].iter().cloned().chain(git.data_outside).collect(),
            read_only: mode == Mode::Analyze,
            environment: self.environment.clone(),
            secret_variables: [
                savant_llm_providers::key_variables(settings),
                vec![savant_web::SEARCH_KEY.into()],
            ]
            .concat(),
            protected,
            own_data,
            salvage: self.home.join("salvage"),
            hidden: Some(Arc::new(move || [hidden.paths(), &other_secrets].concat())),
            scratchpad,
            unjudged: has_records.then(|| self.root.join(SCRATCHPAD)).into_iter().collect(),
            container: container.transpose().map_err(Error::Container)?,
            backend: if task.unsandboxed { Some(Backend::None) } else { settings.sandbox },
        });
        let (grants, environment) = (self.access(grants, notices)?, self.environment.clone());
        Ok(Bounds {
            site: Site {
                workspace: workspace.into(),
                sandbox: sandbox.into(),
                secrets,
                grants,
                environment,
            },
            policy,
        })
    }

    /// What commands must not read in Savant's own folder: all of it, unless they have work there.
    fn private_data(&self, folders: &[PathBuf]) -> Vec<PathBuf> {
        let usual =
            ["HOME", "TMPDIR"].iter().filter_map(|name| self.environment.get(*name)).map(Path::new);
        let mut needed = folders.iter().map(PathBuf::as_path).chain(usual).chain(["/tmp".as_ref()]);
        match needed.any(|folder| folder.starts_with(&self.home)) {
            true => PRIVATE.iter().map(|name| self.home.join(name)).collect(),
            false => vec![self.home.clone()],
        }
    }

    pub(crate) fn mode_of(&self, task: &Task, usual: Option<Mode>) -> Mode {
        task.mode
            .or_else(|| self.holds_whole_home().then_some(Mode::Analyze))
            .or(usual)
            .unwrap_or_default()
    }

    fn holds_whole_home(&self) -> bool {
        let user_home =
            self.environment.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        self.root.parent().is_none() || user_home.is_some_and(|home| home.starts_with(&self.root))
    }

    fn open_scratchpad(&self, workspace: &Workspace) -> Result<PathBuf, Error> {
        if !self.root.join(PROJECT_FILE).is_file() {
            return Err(Error::NotInitialised);
        }
        let folder = workspace.absolute(&workspace.plain(SCRATCHPAD)?);
        std::fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        Ok(folder)
    }

    pub(crate) fn secrets(
        &self,
        folders: Vec<PathBuf>,
        settings: &Settings,
    ) -> Result<Arc<Secrets>, Error> {
        let saved_keys =
            [credentials::FILE, attest::KEY_FILE].map(|name| self.home.join(name)).into();
        Ok(Secrets::new(
            folders,
            settings.exclude.clone(),
            saved_keys,
            &self.home,
            &self.environment,
        )?
        .into())
    }

    fn access(
        &self,
        Grants { network, ports, sockets, folders, env_files }: &Grants,
        notices: &mut Vec<String>,
    ) -> Result<Access, Error> {
        let mut resolve = |paths: &[PathBuf]| -> Vec<PathBuf> {
            let real = paths.iter().map(|path| {
                let in_home = path.strip_prefix("~").ok().zip(self.environment.get("HOME"));
                let real = in_home
                    .map_or(self.root.join(path), |(rest, home)| Path::new(home).join(rest))
                    .canonicalize();
                real.map_err(|error| {
                    notices.push(format!("The grant of {} has no effect: {error}", path.display()))
                })
            });
            real.flatten().collect()
        };
        let (sockets, folders, visible) = (resolve(sockets), resolve(folders), resolve(env_files));
        let variables = visible
            .iter()
            .map(|path| read_variables(path))
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect();
        Ok(Access {
            network: *network,
            loopback: false,
            ports: ports.clone(),
            sockets,
            folders,
            visible,
            variables,
        })
    }
}
