//! Turns settings and a task into the parts that a turn needs.

use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use savant_agent_runtime::{
    Assignment, Commission, Conversation, Learning, Setup, Standards, Steering,
};
use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::redact::Redactor;
use savant_common::settings::{EditFormat, Embeddings, Limits, Settings};
use savant_common::text::count;
use savant_common::{
    Answer, Environment, Event, Mode, ModelId, Outcome, Permissions, Question, SessionId,
    UserMessage, Verdict,
};
use savant_llm_providers::{Client, Model};
use savant_store::{History, Log, Store};

use crate::{CancellationToken, Error, Frontend, places, settings};

const MAX_PROMPT_BYTES: usize = 8 << 20;

/// Savant, in one project.
#[derive(Clone)]
pub struct SavantClient {
    pub(crate) root: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) environment: Environment,
    /// Where the operator is, which can be below the project's root.
    pub(crate) folder: PathBuf,
    pub(crate) hub: savant_mcp::Hub,
}

/// One turn's worth of work.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub prompt: UserMessage,
    /// By default `SAVANT_MODEL`, the conversation's model, the settings' model, or one that is found.
    pub model: Option<ModelId>,
    /// How hard the model reasons, in its provider's words; by default as the settings say.
    pub effort: Option<String>,
    /// What the model should hear before the prompt, such as a command that the operator ran.
    pub background: String,
    /// By default the model's own.
    pub edit_format: Option<EditFormat>,
    /// Whose saved keys to use; by default the settings' profile.
    pub profile: Option<String>,
    pub resume: Option<Resume>,
    /// By default `Strict` if the conversation was, then the project's, and then `Hybrid`. In the
    /// user's home folder or above it, by default `Analyze`.
    pub mode: Option<Mode>,
    /// Start the whole loop at once, without asking the Orchestrator. `Scaffold` always does.
    pub commission: Option<Commission>,
    /// Open `dev/scratchpad/` to writes, whatever the mode.
    pub scratchpad: bool,
    /// An image to run the checks in, in place of the project's setting.
    pub container: Option<String>,
    /// Ask before every change.
    pub confirm: bool,
    /// Approve whatever stays inside the sandbox and can be undone.
    pub assume_yes: bool,
    /// Run commands with no sandbox, and no question about that.
    pub unsandboxed: bool,
    /// Further folders that count as part of the project.
    pub folders: Vec<PathBuf>,
    /// Rules for this turn, besides the settings'.
    pub permissions: Permissions,
    /// Tests that must pass, even if they failed before.
    pub must_pass: Vec<String>,
    pub budget: Budget,
    /// A person is waiting: show commands' output as it comes, and where the checks are slow, audit
    /// only in part.
    pub is_interactive: bool,
    /// Cancelling it ends the turn as `interrupted`.
    pub cancel: CancellationToken,
    pub steering: Steering,
}

/// Limits for one turn, each in place of the settings'.
#[derive(Debug, Clone, Copy, Default)]
pub struct Budget {
    pub steps: Option<u32>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub seconds: Option<u64>,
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

impl Budget {
    fn over(self, limits: Limits) -> Limits {
        Limits {
            steps: self.steps.unwrap_or(limits.steps),
            tokens: self.tokens.or(limits.tokens),
            cost_usd: self.cost_usd.or(limits.cost_usd),
            seconds: self.seconds.or(limits.seconds),
            ..limits
        }
    }
}

impl SavantClient {
    /// For the project that `folder` is in. Keys and `SAVANT_HOME` come from `environment`.
    pub fn new(folder: &Path, environment: Environment) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::at(folder))?;
        let root = places::project_root(&folder, &environment).to_owned();
        Ok(Self {
            root,
            home: places::home(&environment)?,
            environment,
            folder,
            hub: Default::default(),
        })
    }

    /// Runs a task to its verdict. The last event that `frontend` gets is the same outcome.
    pub async fn run(&self, mut task: Task, frontend: &mut dyn Frontend) -> Outcome {
        // A new project starts where the operator is, even within another.
        let own = (task.mode == Some(Mode::Scaffold))
            .then(|| Self { root: self.folder.clone(), ..self.clone() });
        let assignment = task.commission.take().map(Assignment::Change).unwrap_or_default();
        own.as_ref().unwrap_or(self).assign(task, assignment, frontend).await
    }

    pub(crate) async fn assign(
        &self,
        mut task: Task,
        assignment: Assignment,
        frontend: &mut dyn Frontend,
    ) -> Outcome {
        match self.prepare(&mut task, assignment).await {
            Ok(setup) => {
                if let Some(below) =
                    self.folder.strip_prefix(&self.root).ok().filter(|below| *below != "")
                    && !setup.assignment.is_upkeep()
                {
                    task.prompt.text +=
                        &format!("\n\n(Asked from the folder {}.)", below.display());
                }
                let mut frontend = Remembering { frontend, client: self };
                let outcome = savant_agent_runtime::run(setup, task.prompt, &mut frontend).await;
                if outcome.base.is_some() {
                    self.keep_findings(&outcome.findings);
                }
                outcome
            }
            Err(error) => {
                let outcome = Outcome::new(Verdict::Error, error.to_string());
                frontend.event(&Event::Result(outcome.clone()));
                outcome
            }
        }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.home.join(settings::USER_FILE)
    }

    /// Sets one of the user's settings, such as `limits.steps`, or with `None` removes it.
    pub fn configure(&self, key: &str, value: Option<&str>) -> Result<(), Error> {
        settings::set(&self.home, key, value)
    }

    pub(crate) async fn prepare(
        &self,
        task: &mut Task,
        mut assignment: Assignment,
    ) -> Result<Setup, Error> {
        if task.prompt.text.trim().is_empty() && !assignment.is_upkeep() {
            return Err(Error::EmptyPrompt);
        }
        if task.prompt.text.len() > MAX_PROMPT_BYTES {
            return Err(Error::LongPrompt(MAX_PROMPT_BYTES >> 20));
        }
        let mut effective = self.effective_settings()?;
        let (log, history) = self.open_log(task.resume.as_ref())?;
        let conversation = Conversation::replay(&history.events);
        let last_model = conversation.last_turn.clone().map(|(_, model)| model);
        let (mut models, keys) = match assignment {
            Assignment::Verify => {
                effective.settings.roles.clear();
                (
                    vec![Model::absent(last_model.ok_or(Error::NothingTo("verify"))?)],
                    self.environment.clone(),
                )
            }
            _ => self.models(task, last_model, &effective.settings).await?,
        };
        task.mode = crate::upkeep::mode(&assignment, conversation.mode).or(task.mode);
        models[0].edit_format = task.edit_format.unwrap_or(models[0].edit_format);
        let roster = self.roster(&mut effective.notices);
        let role_models = crate::roles::models(&roster, &effective.settings, &keys)?;
        effective = effective.after(conversation.mode);
        let bounds = self.bounds(task, &mut effective)?;
        match (bounds.policy.mode, &assignment) {
            (Mode::Scaffold, Assignment::Converse) => {
                assignment = Assignment::Change(Commission::default())
            }
            (Mode::Analyze, Assignment::Change(_)) => return Err(Error::ReadOnly),
            _ => {}
        }
        let mut redactor = Redactor::default();
        redactor.learn_variables(keys.iter().chain(&bounds.site.grants.variables));
        savant_llm_providers::key_variables(&effective.settings)
            .iter()
            .filter_map(|name| keys.get(name))
            .for_each(|key| redactor.learn(key));
        let damage = format!(
            "{} of this conversation could not be read, and is left out.",
            count(history.damaged, "record")
        );
        effective.notices.extend((history.damaged > 0).then_some(damage));
        // Upkeep calls no tool.
        let (servers, problems) = if assignment.is_upkeep() {
            Default::default()
        } else {
            self.start_servers(&effective.settings, &mut redactor)?
        };
        effective.notices.extend(problems.into_values());
        let mind = self.mind(&effective.settings, &keys);
        let mut learning = Learning::new(
            self.library(),
            self.journal(),
            mind,
            effective.settings.learning.judges.clone(),
        );
        effective.notices.append(&mut learning.catalog.notices);
        Ok(Setup {
            learning,
            servers,
            conversation,
            log,
            client: Client::new(models, effective.settings.limits.retries),
            assignment,
            roster,
            models: role_models,
            web: savant_web::Web::new(effective.settings.web.clone(), self.environment.clone()),
            relocate: self.relocation(task, &effective, &bounds.site),
            site: bounds.site,
            policy: bounds.policy,
            redactor,
            home: self.home.clone(),
            standards: Standards { targets: task.must_pass.clone(), ..effective.standards },
            hooks: effective.settings.hooks,
            limits: task.budget.over(effective.settings.limits),
            is_interactive: task.is_interactive,
            notices: effective.notices,
            background: task.background.clone(),
            cancel: task.cancel.clone(),
            steering: task.steering.clone(),
        })
    }

    /// Takes hold of a conversation of this project, or with `None` starts one.
    pub(crate) fn open_log(&self, resume: Option<&Resume>) -> Result<(Log, History), Error> {
        let store = Store::open(&self.home)?;
        let Some(resume) = resume else { return Ok((store.create()?, History::default())) };
        let id = self.own_session(&store, resume)?;
        let (mut log, mut history) = store.resume(&id)?;
        self.settle_killed_turn(&mut log, &mut history)?;
        Ok((log, history))
    }

    /// The id of a conversation that can go on in this project.
    pub fn resumable(&self, which: &Resume) -> Result<SessionId, Error> {
        self.own_session(&Store::open(&self.home)?, which)
    }

    fn own_session(&self, store: &Store, which: &Resume) -> Result<SessionId, Error> {
        let id = self.session_id(store, which)?;
        let workspace = store.workspace(&id)?;
        // A folder that is gone has been moved, presumably to here.
        if workspace != self.root && workspace.exists() {
            return Err(Error::OtherWorkspace { id, workspace });
        }
        Ok(id)
    }

    pub(crate) fn session_id(&self, store: &Store, which: &Resume) -> Result<SessionId, Error> {
        match which {
            Resume::Session(id) => Ok(id.clone()),
            Resume::Latest => Ok(store
                .sessions(Some(&self.root))?
                .into_iter()
                .next()
                .ok_or(Error::NoConversation)?
                .id),
        }
    }

    /// The model to use and then its fallbacks, with the variables that hold their keys.
    pub(crate) async fn models(
        &self,
        task: &Task,
        last: Option<ModelId>,
        settings: &Settings,
    ) -> Result<(Vec<Model>, Environment), Error> {
        let named = self
            .environment
            .get("SAVANT_MODEL")
            .filter(|name| !name.is_empty() && task.model.is_none());
        let chosen = task
            .model
            .clone()
            .or(named.map(|name| name.parse()).transpose()?)
            .or(last)
            .or(settings.model.clone());
        let embedder = match &settings.memory.embeddings {
            Some(Embeddings::Provider(model)) => Some(model),
            _ => None,
        };
        let is_wanted = |provider: &str| {
            chosen.as_ref().is_none_or(|model| {
                settings
                    .fallback
                    .iter()
                    .chain(settings.roles.values())
                    .chain(embedder)
                    .chain([model])
                    .any(|id| id.provider == provider)
            })
        };
        let keys = self.with_saved_keys(task.profile.as_deref(), settings, is_wanted)?;
        let primary = match chosen {
            Some(model) => model,
            None => savant_llm_providers::discover(settings, &keys).await?,
        };
        let chain = [&primary]
            .into_iter()
            .chain(settings.fallback.iter().filter(|model| **model != primary));
        let mut models: Vec<Model> = chain
            .map(|id| savant_llm_providers::resolve(id, settings, &keys))
            .collect::<Result<_, _>>()?;
        models[0].effort = task.effort.clone().or(models[0].effort.take());
        Ok((models, keys))
    }

    /// It also knows the keys that are saved in a file, and what the project's secret files hold.
    pub(crate) fn redactor_with_secrets(&self) -> Result<Redactor, Error> {
        let mut redactor = self.redactor();
        self.saved()?.filter_map(|(_, key)| key).for_each(|key| redactor.learn(&key));
        self.project_secrets()?.teach(&mut redactor);
        Ok(redactor)
    }

    /// It knows the keys in the environment.
    pub(crate) fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn_variables(&self.environment);
        redactor
    }
}

/// Saves the rules of each question that the operator answers with "always".
struct Remembering<'a> {
    frontend: &'a mut dyn Frontend,
    client: &'a SavantClient,
}

impl Frontend for Remembering<'_> {
    fn event(&mut self, event: &Event) {
        self.frontend.event(event);
    }

    fn rule_on_plan(&mut self, fid: FidId) -> BoxFuture<'_, Ruling> {
        self.frontend.rule_on_plan(fid)
    }

    fn interview<'a>(&'a mut self, inquiry: &'a Inquiry) -> BoxFuture<'a, Option<String>> {
        self.frontend.interview(inquiry)
    }

    fn ask<'a>(&'a mut self, question: &'a Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let answer = self.frontend.ask(question).await;
            if answer == Answer::Always
                && let Err(error) = settings::decide(
                    &self.client.home, &self.client.root, "allow", &question.rules, true,
                )
            {
                self.frontend.event(&Event::Notice {
                    text: format!("That holds for this conversation only: {error}"),
                });
                return Answer::Conversation;
            }
            answer
        })
    }
}
