//! The events of a conversation. The log stores them, and every front end is a fold over them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::settings::EditFormat;
use crate::{
    CheckKind, Evidence, ModelId, Outcome, Reply, SessionId, ToolResult, ToolSpec, TreeId,
    UserMessage,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    TurnStarted {
        session: SessionId,
        workspace: PathBuf,
        model: ModelId,
    },
    Preamble(Preamble),
    /// What the operator asked.
    Prompt(UserMessage),
    /// What the harness told the model.
    Note {
        text: String,
    },
    /// The model was given the instruction file at `path`, whose content has this hash.
    Instructions {
        path: String,
        hash: String,
    },
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    /// A request failed and will be sent again. The deltas since the last reply are void.
    Retry {
        reason: String,
        wait_ms: u64,
    },
    Reply(Reply),
    ToolStarted {
        call_id: String,
        tool: String,
        subject: String,
    },
    ToolFinished {
        tool: String,
        /// What the call was about, such as a path or a command.
        subject: String,
        /// A few words on how it went.
        summary: String,
        result: ToolResult,
    },
    /// What the model knows of some files, by reading or writing them.
    Seen {
        files: Vec<SeenFile>,
    },
    /// The provider rejected part of the history, which is left out from here on.
    Withheld {
        item: Withheld,
    },
    /// The tree that the conversation's change is judged against.
    Baseline {
        tree: TreeId,
    },
    CheckStarted {
        kind: CheckKind,
        command: String,
    },
    CheckFinished(Evidence),
    /// Something that the operator should know.
    Notice {
        text: String,
    },
    Result(Outcome),
}

impl Event {
    /// Whether the log keeps it. The reply that follows deltas repeats them.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::TextDelta { .. } | Self::ReasoningDelta { .. })
    }
}

/// What opens every request. It is stored because caches and signed reasoning need it unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preamble {
    pub edit_format: EditFormat,
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

/// The content of a file when the model last saw or wrote it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenFile {
    /// Relative to the workspace.
    pub path: String,
    pub hash: String,
    /// Whether the model has seen every line of that content.
    pub whole: bool,
}

/// A kind of item in the history that a provider can reject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withheld {
    /// The images of the latest message that has any.
    Images,
    /// All reasoning and signatures so far.
    Reasoning,
}
