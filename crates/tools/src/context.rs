//! What the tools of one conversation work on.

use std::sync::Arc;

use savant_echo::Place;
use savant_sandbox::Sandbox;
use savant_workspace::{Editor, Location, Workspace, WorkspacePath};

use crate::shell::Shell;

const MAX_OUTPUT_BYTES: usize = 60_000;

pub struct Context {
    pub workspace: Arc<Workspace>,
    pub editor: Editor,
    pub sandbox: Arc<Sandbox>,
    pub(crate) shell: Shell,
    /// The most that one read or search returns.
    pub(crate) output_bytes: usize,
}

impl Context {
    pub fn new(
        workspace: Arc<Workspace>,
        editor: Editor,
        sandbox: Arc<Sandbox>,
        context_tokens: Option<u64>,
    ) -> Self {
        // As many bytes as the window has tokens fill about a quarter of it.
        let output_bytes = context_tokens
            .map_or(usize::MAX, |tokens| tokens as usize)
            .clamp(4_000, MAX_OUTPUT_BYTES);
        Self { workspace, editor, sandbox, shell: Shell::default(), output_bytes }
    }

    /// Ends every background job, and says how many were still running.
    pub async fn stop_jobs(&self) -> usize {
        self.shell.stop_jobs().await
    }

    pub(crate) fn locate(&self, name: &str) -> Result<Location, String> {
        self.workspace.locate(name).map_err(|error| error.to_string())
    }

    pub(crate) fn place(&self, location: &Location) -> Place {
        match location {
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
