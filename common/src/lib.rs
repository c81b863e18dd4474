//! The vocabulary that all of Savant's crates share: ids, messages, events and settings.
//!
//! Everything here is plain data. [`Event`] and the types inside it are also the stored format of
//! a conversation and the output of `--json`, so a change to them needs a migration in the store.

mod checkpoint;
mod event;
mod finding;
mod hook;
mod ids;
mod image;
mod message;
mod outcome;
mod permission;
pub mod protocol;
pub mod redact;
pub mod settings;
pub mod text;

pub use checkpoint::{Checkpoint, FolderState, GitState};
pub use event::{Event, Preamble, SeenFile, Withheld};
pub use finding::{Experiment, Finding, Severity};
pub use ids::{ModelId, ModelIdError, SessionId, TreeId};
pub use image::{Image, ImageError};
pub use message::{
    Block, Message, Replay, Reply, StopReason, ToolCall, ToolResult, ToolSpec, Usage, UserMessage,
};
pub use outcome::{
    ChangeKind, CheckKind, CheckStatus, Evidence, FileChange, Outcome, SessionSummary, Spending,
    TestCounts, Verdict,
};
pub use permission::{Answer, Mode, Permissions, Question, Rule, RuleError, Scope};

/// The variables that Savant was started with. Libraries read these, never the process's own.
pub type Environment = std::collections::BTreeMap<String, String>;

/// The proxy that `environment` names for a URL's `scheme`, and the hosts that go without it.
pub fn proxy<'a>(environment: &'a Environment, scheme: &str) -> Option<(&'a str, &'a str)> {
    let set = |name: &str| {
        environment.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    };
    let either_case = |name: &str| set(name).or_else(|| set(&name.to_uppercase()));
    Some((either_case(&format!("{scheme}_proxy"))?, either_case("no_proxy").unwrap_or_default()))
}
