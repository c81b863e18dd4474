//! What a call would do.

use std::path::PathBuf;

use crate::Script;

/// Where a path leads, with links followed.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// Relative to the project, or absolute in a folder that was added to it.
    Workspace(PathBuf),
    /// A file that no model may read.
    Secret(PathBuf),
    /// The sandbox's temporary folder, or saved output.
    Scratch,
    Outside(PathBuf),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// It touches only the conversation's own state.
    None,
    Read(Vec<Place>),
    Write(Vec<Place>),
    Run(Box<Run>),
    /// It reads from this host. With none, from the operator's search service or a package registry.
    Web(Option<String>),
    /// It sets another role to work.
    Delegate,
    /// It starts the loop, which keeps records and leads to writes.
    Plan,
    /// It drafts a skill, or stores a memory.
    Learn,
    /// It calls a tool of one of the operator's MCP servers, which no sandbox holds.
    Foreign(Foreign),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Foreign {
    pub server: String,
    pub tool: String,
    /// As the server says, which the operator has chosen to trust.
    pub is_read_only: bool,
    pub is_destructive: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub script: Script,
    /// Where it starts.
    pub folder: PathBuf,
    pub confinement: Confinement,
    /// It is one of the project's checks, run by the harness.
    pub is_check: bool,
    /// What it asks for beyond the sandbox.
    pub network: bool,
    pub loopback: bool,
    pub folders: Vec<PathBuf>,
    pub losses: Vec<Loss>,
}

/// How well the sandbox would hold it.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Confinement {
    #[default]
    Full,
    /// Loopback is the host's, and these secrets cannot be hidden.
    Partial {
        exposed: Vec<String>,
    },
    None,
}

/// What one command of a script would take from the user.
#[derive(Debug, Clone, PartialEq)]
pub struct Loss {
    /// Its place among the script's commands.
    pub command: usize,
    pub names: Vec<String>,
    pub undoable: bool,
}

impl From<Run> for Effect {
    fn from(run: Run) -> Self {
        Self::Run(Box::new(run))
    }
}
