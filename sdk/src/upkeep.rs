//! Work on a conversation between its turns: proving its change, compacting it, and measuring it.

use savant_agent_runtime::{Assignment, ContextUse, Conversation};
use savant_common::{Event, Mode, Outcome, Verdict};
use savant_store::Store;

use crate::{Error, Frontend, Resume, SavantClient, Task};

impl SavantClient {
    /// Runs the whole audit on the change of the conversation that `task` resumes, with no model.
    /// The last event that `frontend` gets is the same outcome.
    pub async fn verify(&self, task: Task, frontend: &mut dyn Frontend) -> Outcome {
        self.keep_up(task, Assignment::Verify, "verify", frontend).await
    }

    /// Compacts the history of the conversation that `task` resumes. Its prompt may say what the
    /// summary should keep. The last event that `frontend` gets is the same outcome.
    pub async fn compact(&self, task: Task, frontend: &mut dyn Frontend) -> Outcome {
        self.keep_up(task, Assignment::Compact, "compact", frontend).await
    }

    /// What fills the model's window, as far as the log has it. Another may hold the conversation.
    pub fn context(&self, session: &Resume) -> Result<ContextUse, Error> {
        let store = Store::open(&self.home)?;
        let history = store.history(&self.session_id(&store, session)?)?;
        Ok(Conversation::replay(&history.events).context_use())
    }

    async fn keep_up(
        &self,
        task: Task,
        assignment: Assignment,
        verb: &str,
        frontend: &mut dyn Frontend,
    ) -> Outcome {
        if task.resume.is_some() {
            return self.assign(task, assignment, frontend).await;
        }
        let outcome = Outcome::new(Verdict::Unchanged, format!("There is nothing to {verb}."));
        frontend.event(&Event::Result(outcome.clone()));
        outcome
    }
}

/// Upkeep keeps to the mode of the `last` turn, whatever the next is to be.
pub(crate) fn mode(assignment: &Assignment, last: Mode) -> Option<Mode> {
    match assignment {
        // A read-only turn judges no change.
        Assignment::Verify if last == Mode::Analyze => Some(Mode::Hybrid),
        _ => assignment.is_upkeep().then_some(last),
    }
}
