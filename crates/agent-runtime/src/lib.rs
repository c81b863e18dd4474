//! The turn loop: from the operator's prompt to a verdict.
//!
//! `machine` decides what happens next, as a pure function. `orchestrator` carries that out, and
//! records each thing that happens as an event before it has any further effect. Each role at work
//! is a turn of its own within the Orchestrator's, and `protocol` takes them through the loop. This
//! crate knows nothing of any one tool or provider.

mod approvals;
mod asking;
mod briefing;
mod calls;
mod changes;
mod checking;
mod compaction;
mod conversation;
mod delegation;
mod hooks;
mod learning;
mod losses;
mod machine;
mod memory;
mod mentions;
mod orchestrator;
mod ownership;
mod partial;
mod protocol;
mod recorder;
mod records;
mod roles;
mod team;
mod turn;
mod upkeep;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use savant_audit::AuditError;
use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::{Answer, Event, Question};

pub use checking::Standards;
pub use conversation::{ContextUse, Conversation, live_events, unrewound};
pub use learning::{Learning, Study};
pub use memory::{Mind, MindError, Recall};
pub use protocol::{Aim, Assignment, Commission, exhibit, objection};
pub use records::{Filed, RecordError, Records, check_plans, unclosed};
pub use team::{Relocate, Site};
pub use turn::{Setup, run};

/// Whoever watches a turn and answers for the operator.
pub trait Frontend: Send {
    fn event(&mut self, event: &Event);

    /// The operator's answer. It is the only way that a call is ever approved during a turn.
    fn ask<'a>(&'a mut self, _question: &'a Question) -> BoxFuture<'a, Answer> {
        Box::pin(async { Answer::Absent })
    }

    /// The operator's word on the plan that was just shown.
    fn rule_on_plan(&mut self, _fid: FidId) -> BoxFuture<'_, Ruling> {
        Box::pin(async { Ruling::Cancel })
    }

    /// The operator's answer to a model's question. With `None`, the model chooses.
    fn interview<'a>(&'a mut self, _inquiry: &'a Inquiry) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }
}

/// Carries the operator's words to a turn that is under way. The model gets them at its next step.
#[derive(Debug, Clone, Default)]
pub struct Steering(Arc<Mutex<Vec<String>>>);

impl Steering {
    pub fn send(&self, text: impl Into<String>) {
        self.waiting().push(text.into());
    }

    fn is_waiting(&self) -> bool {
        !self.waiting().is_empty()
    }

    /// What the Orchestrator has not been given yet.
    pub fn unheard(&self) -> Vec<String> {
        self.since(0)
    }

    /// The same, and it will not be given it.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.waiting())
    }

    /// Those after the first `heard`, which stay there for the other roles.
    fn since(&self, heard: usize) -> Vec<String> {
        self.waiting().iter().skip(heard).cloned().collect()
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a turn ends before it is judged.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error("Interrupted.")]
    Interrupted,
    #[error("{0}")]
    Stopped(String),
    /// It stops every role.
    #[error("{0}")]
    OverBudget(String),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Provider(#[from] savant_llm_providers::ProviderError),
    #[error(transparent)]
    Store(#[from] savant_store::StoreError),
    #[error(transparent)]
    Snapshot(#[from] savant_workspace::SnapshotError),
    #[error(transparent)]
    Audit(AuditError),
}

impl From<AuditError> for Halt {
    fn from(error: AuditError) -> Self {
        if matches!(error, AuditError::Interrupted) {
            Self::Interrupted
        } else {
            Self::Audit(error)
        }
    }
}

impl Halt {
    /// Whether it ends one role's work, and the others can go on.
    fn is_local(&self) -> bool {
        matches!(self, Self::Stopped(_) | Self::Provider(_))
    }

    fn out_of_steps(most: u32) -> Self {
        Self::OverBudget(format!(
            "The turn reached its limit of {most} steps; resume it, or raise `limits.steps`."
        ))
    }

    fn over_budget(budget: String, setting: &str) -> Self {
        Self::OverBudget(format!(
            "The turn reached its budget of {budget}; resume it, or raise `limits.{setting}`."
        ))
    }
}
