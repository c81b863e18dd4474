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
    #[error(
        "there is no conversation to continue in this folder; `savant sessions --all` lists the others"
    )]
    NothingToContinue,
    #[error("conversation {id} belongs to {}; resume it from there", workspace.display())]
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
