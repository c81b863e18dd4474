//! Work on a conversation between its turns: proving its change, compacting it, and measuring it.

use savant_agent_runtime::{Assignment, ContextUse, Conversation};
use savant_common::{Event, Mode, Outcome, TreeId, Verdict};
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
        Ok(self.conversation(session)?.context_use())
    }

    /// The project's files as they are now.
    pub fn tree(&self) -> Result<TreeId, Error> {
        Ok(self.snapshots(None)?.take()?.tree)
    }

    /// Whether `later` has each file of `earlier` as it was.
    pub fn only_adds(&self, earlier: &TreeId, later: &TreeId) -> Result<bool, Error> {
        let snapshots = self.snapshots(None)?;
        Ok(!snapshots.differing(earlier, later)?.iter().any(|path| snapshots.holds(earlier, path)))
    }

    /// Whether all that the conversation has changed is verified.
    pub fn is_proved(&self, session: &Resume) -> Result<bool, Error> {
        Ok(self.conversation(session)?.is_proved())
    }

    fn conversation(&self, session: &Resume) -> Result<Conversation, Error> {
        let store = Store::open(&self.home)?;
        Ok(Conversation::replay(&store.history(&self.session_id(&store, session)?)?.events))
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
        Assignment::Study(_) => None,
        _ => assignment.is_upkeep().then_some(last),
    }
}
