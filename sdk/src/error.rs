//! Why Savant could not start on something.

use std::io;
use std::path::{Path, PathBuf};

use savant_common::SessionId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    /// `place` is the file, with the line where there is one.
    #[error("{place}: {problem}")]
    Settings { place: String, problem: String },
    #[error("Savant has nowhere to keep its data; set SAVANT_HOME or HOME")]
    NoHome,
    #[error("the prompt is empty; say what Savant should do")]
    EmptyPrompt,
    #[error(
        "the prompt is longer than the limit of {0} MiB; put the material in a file, and name it"
    )]
    LongPrompt(usize),
    #[error("there is no conversation in this folder; `savant sessions --all` lists the others")]
    NoConversation,
    #[error("there is nothing to {0} here")]
    NothingTo(&'static str),
    #[error("the conversation has no turn {wanted}; choose from {turns}")]
    UnknownTurn { wanted: u32, turns: String },
    #[error("the changes of turn {turn} were made before the fork; use --session {from}")]
    Inherited { turn: u32, from: SessionId },
    #[error("no keys are saved in a profile `{0}`; `savant login` lists the profiles")]
    UnknownProfile(String),
    #[error("`{0}` cannot name a profile; use letters, digits, `.`, `_` and `-`")]
    ProfileName(String),
    #[error(
        "`{0}` is no provider that takes a key; for one of your own, set its `api_key_env` first"
    )]
    TakesNoKey(String),
    #[error("that is not a key: it is empty, or holds a space or a quotation mark")]
    NotAKey,
    #[error(
        "the system keyring did not give up the key for {0}; unlock it, or run `savant login {0} --file`"
    )]
    Keyring(String),
    #[error("the last audit here has no finding `{0}`; run `savant audit` to list them")]
    UnknownFinding(String),
    #[error("finding {0} is a failing test, which can only be fixed")]
    NotAcceptable(String),
    #[error(
        "no sandbox works here, so the checks were not run; pass --no-sandbox to run them unconfined, or --static"
    )]
    NoSandbox,
    #[error("{} exists; add `savant audit --pre-push \"$1\"` to it", .0.display())]
    HookExists(PathBuf),
    #[error("git did not write this line for a pre-push hook: {0}")]
    PushLine(String),
    #[error("the receipt cannot be trusted: {0}")]
    Receipt(String),
    #[error("this turn is read-only, so it cannot start the loop; pass --mode strict")]
    ReadOnly,
    #[error("this project has no protocol.config.yaml; run `savant init` first")]
    NotInitialised,
    #[error("{0}")]
    Container(String),
    #[error("{0}")]
    Mcp(String),
    #[error("a FID needs a title")]
    NoTitle,
    #[error("the plan of {0}, as it now reads, is not approved; see `savant fid approve`")]
    NotApproved(savant_common::protocol::FidId),
    #[error(transparent)]
    Record(#[from] savant_agent_runtime::RecordError),
    #[error(transparent)]
    Memory(#[from] savant_learning::memory::MemoryError),
    #[error(transparent)]
    Mind(#[from] savant_agent_runtime::MindError),
    #[error(
        "this is one of Savant's own commands, and only the operator can trust or release anything"
    )]
    NotTheOperator,
    #[error("the trial ended early: {0}")]
    Trial(String),
    #[error(transparent)]
    Learning(#[from] savant_learning::LearningError),
    #[error(transparent)]
    Audit(#[from] savant_audit::AuditError),
    #[error(transparent)]
    Exclude(#[from] savant_workspace::ExcludeError),
    #[error(transparent)]
    Snapshot(#[from] savant_workspace::SnapshotError),
    #[error(transparent)]
    Index(#[from] savant_knowledge_graph::IndexError),
    #[error(transparent)]
    Commit(#[from] savant_workspace::CommitError),
    #[error("conversation {id} belongs to {}; use it from there", workspace.display())]
    OtherWorkspace { id: SessionId, workspace: PathBuf },
    #[error("SAVANT_MODEL: {0}")]
    ModelName(#[from] savant_common::ModelIdError),
    #[error(transparent)]
    Model(#[from] savant_llm_providers::SetupError),
    #[error(transparent)]
    Store(#[from] savant_store::StoreError),
    #[error(transparent)]
    Workspace(#[from] savant_workspace::FileError),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}
