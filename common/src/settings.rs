//! The shape of the user's `settings.toml` and of a project's `protocol.config.yaml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::hook::{Hook, HookAction, HookEvent};
use crate::{Mode, ModelId, Permissions, Rule};

/// The name of a project's settings file.
pub const PROJECT_FILE: &str = "protocol.config.yaml";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The version of this format; 1 when absent.
    pub version: Option<u32>,
    pub model: Option<ModelId>,
    /// Tried in order when the model before cannot answer.
    pub fallback: Vec<ModelId>,
    /// Changes to a preset, or a new provider.
    pub providers: BTreeMap<String, ProviderSettings>,
    pub models: BTreeMap<ModelId, ModelSettings>,
    /// The model for a role, by the role's name or its tier.
    pub roles: BTreeMap<String, ModelId>,
    pub web: Web,
    pub memory: MemorySettings,
    pub limits: Limits,
    /// The strongest that works, when absent.
    pub sandbox: Option<SandboxBackend>,
    /// Whose saved keys to use.
    pub profile: Option<String>,
    pub permissions: Permissions,
    /// Files that no model may read, as `.gitignore` patterns.
    pub exclude: Vec<String>,
    pub hooks: Vec<Hook>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub learning: Learning,
    pub terminal: Terminal,
    /// The operator's decisions about each project, by its path.
    pub projects: BTreeMap<PathBuf, Decisions>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decisions {
    /// The hash of the project's settings when they were trusted.
    pub trusted: Option<String>,
    /// Saved by answering "always".
    pub allow: Vec<Rule>,
    /// The ids of findings that no longer count.
    pub accepted: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    /// Record failures.
    pub capture: bool,
    /// Have the Scribe review earlier conversations once a session has been idle for `idle_seconds`.
    pub review_when_idle: bool,
    pub idle_seconds: u64,
    /// The budget of one review.
    pub review_tokens: u64,
    /// The roles that may veto a change to a standing document.
    pub judges: Vec<String>,
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            capture: true,
            review_when_idle: true,
            idle_seconds: 30,
            review_tokens: 100_000,
            judges: Vec::new(),
        }
    }
}

/// The interactive session.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terminal {
    pub keys: Keys,
    /// Lines of text alone, with nothing redrawn.
    pub plain: bool,
    /// Ring, and raise a desktop notification, when the operator is needed.
    pub notify: bool,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { keys: Keys::Emacs, plain: false, notify: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    Emacs,
    Vi,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// When absent, search is by full text alone.
    pub embeddings: Option<Embeddings>,
    /// The most that one recall adds to a prompt. With 0, nothing is recalled unasked.
    pub recall_tokens: usize,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { embeddings: None, recall_tokens: 400 }
    }
}

/// The model that turns texts into vectors.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Embeddings {
    Local,
    Provider(ModelId),
}

impl TryFrom<String> for Embeddings {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.parse() {
            Ok(model) => Ok(Self::Provider(model)),
            Err(_) if name == "local" => Ok(Self::Local),
            Err(_) => Err(format!("`{name}` names no embeddings; write local or PROVIDER/MODEL")),
        }
    }
}

impl std::fmt::Display for Embeddings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Provider(model) => model.fmt(f),
        }
    }
}

/// The Researcher's way to the web.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    pub search: Option<SearchService>,
    /// The service's address, if not its usual one.
    pub search_url: Option<String>,
    /// Private hosts that may be read all the same, each with its port if that is not the usual one.
    pub private_hosts: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchService {
    Brave,
    Searxng,
}

/// What confines commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxBackend {
    Namespaces,
    Landlock,
    Seatbelt,
    /// Nothing does, so every command needs approval.
    None,
}

impl std::fmt::Display for SandboxBackend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// How long a stream may stay silent.
    pub idle_seconds: Option<u64>,
}

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Anthropic,
    Responses,
    Chat,
    Gemini,
    Ollama,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub edit_format: Option<EditFormat>,
    pub temperature: Option<f64>,
    /// How hard the model reasons, in the provider's words, such as `low` or `high`.
    pub effort: Option<String>,
    pub price: Option<Price>,
}

/// US dollars for a million tokens. The cache prices default to that of input.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// How a model changes files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditFormat {
    /// It calls tools.
    Tools,
    /// It is shown the relevant files, and answers with whole files.
    WholeFiles,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model requests in one turn, by all roles together.
    pub steps: u32,
    /// How often failing checks go back to the model in one turn.
    pub repairs: u32,
    /// Reviews of one plan or one change.
    pub passes: u32,
    /// New approaches to a part of a goal that has failed.
    pub replans: u32,
    /// Model requests for one role's piece of work.
    pub role_steps: u32,
    /// Roles started in one turn, how many are at work at once, and how deep they may delegate.
    pub agents: u32,
    pub agents_at_once: u32,
    pub depth: u32,
    /// How often a failed request is sent again to the same model.
    pub retries: u32,
    /// How long one check may run.
    pub check_seconds: u64,
    /// Where all the checks take longer than this, an interactive turn runs only the affected tests.
    pub slow_check_seconds: u64,
    /// After this long, one audit starts no further run on code that it broke on purpose.
    pub mutation_seconds: u64,
    /// Budgets for one turn. Tokens count input and output.
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub seconds: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 1_000,
            repairs: 3,
            passes: 3,
            replans: 1,
            role_steps: 200,
            agents: 100,
            agents_at_once: 4,
            depth: 2,
            retries: 4,
            check_seconds: 1_800,
            slow_check_seconds: 30,
            mutation_seconds: 30,
            tokens: None,
            cost_usd: None,
            seconds: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    /// The version of this format; 1 when absent.
    pub version: Option<u32>,
    /// When no mode is asked for.
    pub mode: Option<Mode>,
    /// The checks. They are detected if none is given.
    pub commands: Option<Commands>,
    pub review: Review,
    /// JUnit XML files that the test command writes, or folders of them.
    pub test_reports: Vec<PathBuf>,
    pub quality: Quality,
    pub exclude: Vec<String>,
    /// Its `allow` rules, and everything below, count only once the project is trusted.
    pub permissions: Permissions,
    #[schemars(with = "Vec<crate::hook::Written>")]
    pub hooks: Vec<Hook>,
    pub grants: Grants,
    pub container: Option<Container>,
    pub providers: BTreeMap<String, ProviderSettings>,
    pub mcp_servers: BTreeMap<String, McpServer>,
}

/// When a change in `hybrid` goes before the Verifier.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// From this many added or removed lines of source, not counting tests.
    pub min_lines: usize,
    /// On any change to a path that matches one of these globs, in any letter case.
    pub sensitive: Vec<String>,
}

impl Default for Review {
    fn default() -> Self {
        let names = "auth,authentication,authorization,billing,crypto,migrations,payments,security";
        let sensitive = vec![
            format!("**/{{{names}}}/**"),
            format!("**/{{{names}}}.*"),
            ".github/workflows/**".into(),
        ];
        Self { min_lines: 20, sensitive }
    }
}

/// Where the checks run, in place of the sandbox.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Container {
    pub image: String,
    /// By default Podman if it is installed, and else Docker.
    pub engine: Option<Engine>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Docker,
    Podman,
}

/// Sizes that a change must not take a source file or a function past.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quality {
    pub max_file_lines: Option<usize>,
    pub max_function_lines: Option<usize>,
    pub max_line_length: Option<usize>,
}

/// What the checks may reach beyond the sandbox. Paths may be relative to the project.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub network: bool,
    /// On the host's loopback.
    pub ports: Vec<u16>,
    pub sockets: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// Readable, with their variables set.
    pub env_files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// A program that speaks on its standard input and output.
    pub command: Option<String>,
    pub args: Vec<String>,
    /// For the program, besides your own less secrets. In any value, `${NAME}` stands for a variable.
    pub env: BTreeMap<String, String>,
    /// Or the address of a server that speaks Streamable HTTP.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The variable that holds the token for `url`.
    pub bearer_token_env: Option<String>,
    /// For one call; 300 by default.
    pub timeout_seconds: Option<u64>,
    /// A trusted project named it.
    #[serde(skip)]
    pub is_projects: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    /// Installs dependencies in a new worktree, which otherwise shares the project's.
    pub setup: Option<String>,
    pub build: Option<String>,
    pub type_check: Option<String>,
    pub lint: Option<String>,
    pub test: Option<String>,
}
