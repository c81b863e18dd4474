//! Why something could not be learned, read or released.

use std::path::{Path, PathBuf};

use savant_workspace::FileError;

use crate::evolution::Gate;

#[derive(Debug, thiserror::Error)]
pub enum LearningError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}: {problem}", path.display())]
    Unusable { path: PathBuf, problem: String },
    #[error(
        "`{0}` cannot name a skill; use up to 64 lower-case letters and digits, with single hyphens between them"
    )]
    Name(String),
    #[error("there is no skill `{0}`")]
    Unknown(String),
    #[error("the skill `{0}` is immutable, so it takes no change")]
    Immutable(String),
    #[error("the skill `{0}` is not as the operator released it, so it is off")]
    Unreleased(String),
    #[error("the skill `{0}` has changed since it was shown, so nothing was released")]
    Moved(String),
    #[error("another process is {0}; try again when it is done")]
    Busy(&'static str),
    #[error(
        "that would change more than a tenth of the released {file}, counting earlier patches; \
         patch less, or rewrite it with `edit`"
    )]
    PatchTooLarge { file: String },
    #[error("the {gate} gate refuses it: {why}")]
    Gate { gate: Gate, why: String },
    /// It says what to do instead.
    #[error("{0}")]
    Refused(String),
}

impl LearningError {
    pub(crate) fn at<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |problem| Self::Unusable { path: path.to_owned(), problem: problem.to_string() }
    }
}
