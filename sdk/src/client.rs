//! Turns settings and a task into the parts that a turn needs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use savant_agent_runtime::{Conversation, Setup};
use savant_common::settings::{EditFormat, Settings};
use savant_common::text::count;
use savant_common::{
    Environment, Event, ModelId, Outcome, SessionId, SessionSummary, UserMessage, Verdict,
};
use savant_llm_providers::{Client, Model};
use savant_sandbox::Sandbox;
use savant_store::{History, Log, Store};
use savant_workspace::Workspace;

use crate::{CancellationToken, Error, Frontend, places, settings};

const MAX_PROMPT_BYTES: usize = 8 << 20;

/// Savant, in one project.
pub struct SavantClient {
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) home: PathBuf,
    pub(crate) environment: Environment,
    /// Where the operator is, which can be below the project's root.
    folder: PathBuf,
}

/// One turn's worth of work.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub prompt: UserMessage,
    /// By default `SAVANT_MODEL`, the conversation's model, the settings' model, or one that is found.
    pub model: Option<ModelId>,
    /// By default the model's own.
    pub edit_format: Option<EditFormat>,
    pub resume: Option<Resume>,
    /// Cancelling it ends the turn as `interrupted`.
    pub cancel: CancellationToken,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Resume {
    /// The project's latest conversation.
    Latest,
    Session(SessionId),
}

impl Task {
    pub fn new(prompt: impl Into<UserMessage>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }
}

impl SavantClient {
    /// For the project that `folder` is in. Keys and `SAVANT_HOME` come from `environment`.
    pub fn new(folder: &Path, environment: Environment) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::at(folder))?;
        let workspace = Arc::new(Workspace::open(places::project_root(&folder, &environment))?);
        Ok(Self { workspace, home: places::home(&environment)?, environment, folder })
    }

    /// Runs a task to its verdict. The last event that `frontend` gets is the same outcome.
    pub async fn run(&self, mut task: Task, frontend: &mut dyn Frontend) -> Outcome {
        match self.prepare(&task).await {
            Ok(setup) => {
                if let Some(below) = self
                    .folder
                    .strip_prefix(self.workspace.root())
                    .ok()
                    .filter(|below| *below != "")
                {
                    task.prompt.text +=
                        &format!("\n\n(Asked from the folder {}.)", below.display());
                }
                savant_agent_runtime::run(setup, task.prompt, frontend).await
            }
            Err(error) => {
                let outcome = Outcome::new(Verdict::Error, error.to_string());
                frontend.event(&Event::Result(outcome.clone()));
                outcome
            }
        }
    }

    /// This project's conversations, or with `everywhere` all of them, newest first.
    pub fn sessions(&self, everywhere: bool) -> Result<Vec<SessionSummary>, Error> {
        Ok(Store::open(&self.home)?.sessions((!everywhere).then(|| self.workspace.root()))?)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.home.join(settings::USER_FILE)
    }

    /// Sets one of the user's settings, such as `limits.steps`, or with `None` removes it.
    pub fn configure(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        settings::update(&self.home, key, value)
    }

    async fn prepare(&self, task: &Task) -> Result<Setup, Error> {
        if task.prompt.text.trim().is_empty() {
            return Err(Error::EmptyPrompt);
        }
        if task.prompt.text.len() > MAX_PROMPT_BYTES {
            return Err(Error::LongPrompt(MAX_PROMPT_BYTES >> 20));
        }
        let (settings, project) =
            (settings::user(&self.home)?, settings::project(self.workspace.root())?);
        let (log, history) = self.open_log(task.resume.as_ref())?;
        let conversation = Conversation::replay(&history.events);
        let (last_workspace, last_model) = conversation.last_turn.clone().unzip();
        // A folder that is gone has been moved, presumably to here.
        if let Some(workspace) =
            last_workspace.filter(|last| last != self.workspace.root() && last.exists())
        {
            return Err(Error::OtherWorkspace { id: log.id().clone(), workspace });
        }
        let mut models = self.models(task.model.clone(), last_model, &settings).await?;
        models[0].edit_format = task.edit_format.unwrap_or(models[0].edit_format);
        let damage = format!(
            "{} of this conversation could not be read, and is left out.",
            count(history.damaged, "record")
        );
        Ok(Setup {
            conversation,
            log,
            client: Client::new(models, settings.limits.retries),
            workspace: self.workspace.clone(),
            sandbox: Arc::new(self.sandbox(&settings)),
            home: self.home.clone(),
            environment: self.environment.clone(),
            project,
            limits: settings.limits,
            notices: (history.damaged > 0).then_some(damage).into_iter().collect(),
            cancel: task.cancel.clone(),
        })
    }

    fn open_log(&self, resume: Option<&Resume>) -> Result<(Log, History), Error> {
        let store = Store::open(&self.home)?;
        let id = match resume {
            None => return Ok((store.create()?, History::default())),
            Some(Resume::Session(id)) => id.clone(),
            Some(Resume::Latest) => {
                store
                    .sessions(Some(self.workspace.root()))?
                    .into_iter()
                    .next()
                    .ok_or(Error::NothingToContinue)?
                    .id
            }
        };
        Ok(store.resume(&id)?)
    }

    /// The model to use, then its fallbacks.
    pub(crate) async fn models(
        &self,
        chosen: Option<ModelId>,
        last: Option<ModelId>,
        settings: &Settings,
    ) -> Result<Vec<Model>, Error> {
        let named = self
            .environment
            .get("SAVANT_MODEL")
            .filter(|name| !name.is_empty() && chosen.is_none());
        let primary = match chosen
            .or(named.map(|name| name.parse()).transpose()?)
            .or(last)
            .or(settings.model.clone())
        {
            Some(model) => model,
            None => savant_llm_providers::discover(settings, &self.environment).await?,
        };
        let chain = [&primary]
            .into_iter()
            .chain(settings.fallback.iter().filter(|model| **model != primary));
        Ok(chain
            .map(|id| savant_llm_providers::resolve(id, settings, &self.environment))
            .collect::<Result<_, _>>()?)
    }

    pub(crate) fn sandbox(&self, settings: &Settings) -> Sandbox {
        let root = self.workspace.root();
        let own_data =
            Some(self.home.clone()).filter(|home| home.starts_with(root) && home != root);
        Sandbox::new(savant_sandbox::Config {
            workspace: root.to_owned(),
            environment: self.environment.clone(),
            secret_variables: savant_llm_providers::key_variables(settings),
            protected: savant_echo::PROTECTED
                .iter()
                .map(|name| root.join(name))
                .chain(own_data)
                .collect(),
            backend: settings.sandbox,
        })
    }
}
