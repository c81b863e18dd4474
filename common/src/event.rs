//! The events of a conversation. The log stores them, and every front end is a fold over them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::protocol::{Ending, FidId, FidStatus, Stage};
use crate::settings::EditFormat;
use crate::{
    Answer, CheckKind, Checkpoint, Evidence, Mode, ModelId, Outcome, Question, Reply, SessionId,
    ToolResult, ToolSpec, TreeId, Usage, UserMessage,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Turns are numbered from 1, and a number is never used twice.
    TurnStarted {
        session: SessionId,
        turn: u32,
        workspace: PathBuf,
        model: ModelId,
        mode: Mode,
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
    /// The model was given a skill, a list of skills or a memory, and needs it again only after a compaction.
    Given {
        what: String,
    },
    /// The call that is about to finish, or the audit that has just ended, failed in a way worth learning from.
    Captured {
        pattern: String,
        error: String,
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
    /// A request that is no part of the history, such as one for a summary.
    SideRequest {
        role: String,
        model: ModelId,
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// `text` takes the place of all messages so far.
    Compacted {
        text: String,
    },
    Asked {
        question: Question,
        answer: Answer,
    },
    ToolStarted {
        call_id: String,
        tool: String,
        subject: String,
        /// For an edit, each file's path and the hash of its content before.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        writes: Vec<(String, Option<String>)>,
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
    /// The operator has named these as tests that the change must pass.
    MustPass {
        tests: Vec<String>,
    },
    Checkpoint(Checkpoint),
    /// The operator reverted a turn's changes, applied them again, or committed them.
    Undone {
        turn: u32,
    },
    Redone {
        turn: u32,
    },
    Committed {
        turn: u32,
    },
    /// The turns after this one are no longer part of the conversation.
    Rewound {
        turn: u32,
    },
    CheckStarted {
        kind: CheckKind,
        command: String,
    },
    CheckFinished(Evidence),
    ExperimentStarted {
        variant: String,
    },
    /// The last lines of the command or check that is running. They replace those sent before.
    Output {
        text: String,
    },
    /// The loop has moved on. A change that is made directly has no `fid`.
    Phase {
        fid: Option<FidId>,
        #[serde(flatten)]
        stage: Stage,
    },
    Fid {
        id: FidId,
        title: String,
        status: FidStatus,
    },
    /// A plan for the operator to read, as Markdown.
    Plan {
        fid: FidId,
        path: PathBuf,
        text: String,
    },
    /// A role has been given work. Its number is its own within the turn, and it may get more.
    AgentStarted {
        agent: u32,
        role: String,
        model: ModelId,
        fid: Option<FidId>,
    },
    /// Something in that role's own conversation.
    Agent {
        agent: u32,
        role: String,
        event: Box<Event>,
    },
    AgentFinished {
        agent: u32,
        role: String,
        ending: Ending,
        /// Its report in a line, or why there is none.
        summary: String,
        /// As the harness saw it.
        changed: Vec<String>,
    },
    /// A line on how the loop is going, such as a reviewer's objection.
    Progress {
        fid: Option<FidId>,
        text: String,
    },
    /// Something that the operator should know.
    Notice {
        text: String,
    },
    Result(Outcome),
}

impl Event {
    /// The event itself, whichever role's it is.
    pub fn inner(&self) -> &Self {
        if let Self::Agent { event, .. } = self { event } else { self }
    }

    /// Whether the log keeps it. A reply repeats its deltas, and a result its experiments.
    pub fn is_stored(&self) -> bool {
        !matches!(
            self.inner(),
            Self::TextDelta { .. }
                | Self::ReasoningDelta { .. }
                | Self::ExperimentStarted { .. }
                | Self::Output { .. }
        )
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
