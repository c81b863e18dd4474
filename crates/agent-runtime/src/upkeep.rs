//! What the operator asks of a conversation between its turns: to prove its change, or to compact it.
//!
//! Neither adds a request or a checkpoint, or runs a hook. Only an audit is a turn in the log.

use savant_audit::lower;
use savant_common::{Outcome, Verdict};

use crate::Halt;
use crate::conversation::Proof;
use crate::protocol::unreviewed;
use crate::turn::Turn;

const PROVED: &str = "The conversation has no change that is still to be proved.";

impl Turn<'_> {
    pub(crate) async fn verify_change(&mut self, notices: Vec<String>) -> Result<Outcome, Halt> {
        let Proof { verified, targets, .. } = self.recorder.conversation.proof.clone();
        let is_proved = self.recorder.conversation.is_proved();
        let edited_since = match verified.filter(|_| is_proved) {
            Some(tree) if !self.changes.are_at(&tree)? => Some(tree),
            // With no turn in the log, the listing keeps the verdict that it has.
            _ if is_proved => return Ok(Outcome::new(Verdict::Unchanged, PROVED)),
            _ => None,
        };
        self.changes.is_undoable = false;
        self.standards.targets.extend(targets);
        // The model is told of a change of mode at its own next turn.
        self.start(self.recorder.conversation.mode, notices);
        // The user's edits are judged this once. They do not become the conversation's to prove.
        let watch = self.watch().await?;
        if let Some(tree) = edited_since.filter(|tree| watch.snapshots().has(tree)) {
            watch.base = tree;
        }
        let mut outcome = self.judge().await?;
        if !is_proved && self.awaits_review(&mut outcome, false) {
            let cause = "The conversation's next turn gives it one.";
            let finding = unreviewed(outcome.tree.as_ref(), cause);
            lower(&mut outcome, [finding], &self.standards.accepted);
        }
        Ok(outcome)
    }

    pub(crate) async fn compact_now(&mut self, guidance: &str) -> Result<Outcome, Halt> {
        if !self.recorder.conversation.has_replies() {
            return Ok(Outcome::new(Verdict::Unchanged, "There is nothing to compact."));
        }
        self.settle_interrupted_edit();
        let (before, guidance) =
            (self.recorder.conversation.tokens(), self.recorder.redact(guidance));
        // This history may well fit, so the summariser is offered all of it.
        let window = self.client.model().context_tokens.unwrap_or(2 * before.max(4_000));
        Ok(match self.start_afresh(window, guidance.trim()).await? {
            Ok(()) => {
                let after = self.recorder.conversation.tokens();
                let reason =
                    format!("The history was compacted, from about {before} tokens to {after}.");
                Outcome::new(Verdict::Unchanged, reason)
            }
            Err(why) => Outcome::new(Verdict::Error, why),
        })
    }
}
