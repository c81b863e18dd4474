//! The turn loop: from the operator's prompt to a verdict.
//!
//! `machine` decides what happens next, as a pure function. `turn` carries that out, and
//! records each thing that happens as an event before it has any further effect. This crate knows
//! nothing of any one tool or provider.

mod asking;
mod briefing;
mod calls;
mod changes;
mod checking;
mod conversation;
mod machine;
mod recorder;
mod turn;

use futures_util::future::BoxFuture;
use savant_common::Event;

pub use conversation::Conversation;
pub use turn::{Setup, run};

/// Whoever watches a turn and answers for the operator.
pub trait Frontend: Send {
    fn event(&mut self, event: &Event);

    /// Whether the operator allows what `question` describes. With nobody there, the answer is no.
    fn approve<'a>(&'a mut self, _question: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}

/// Why a turn ends before it is judged.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error("Interrupted.")]
    Interrupted,
    #[error("{0}")]
    Stopped(String),
    #[error(transparent)]
    Provider(#[from] savant_llm_providers::ProviderError),
    #[error(transparent)]
    Store(#[from] savant_store::StoreError),
    #[error(transparent)]
    Snapshot(#[from] savant_workspace::SnapshotError),
}
