//! Where a conversation stands, as a fold over its events.

use savant_common::{Event, Mode, ModelId, SessionId, Spending, TreeId, Verdict};

#[derive(Debug, Clone, Default)]
pub struct Meter {
    pub session: Option<SessionId>,
    /// Those of the last turn.
    pub model: Option<ModelId>,
    pub mode: Mode,
    pub spending: Spending,
    /// As the provider last counted them.
    pub context_tokens: u64,
    /// On the files as Savant left them. Any change of its own since then voids it.
    pub verdict: Option<Verdict>,
    /// The files that it is on, and whether someone else has edited them since.
    pub tree: Option<TreeId>,
    pub is_outdated: bool,
    /// There is a change that no audit has seen to its end.
    pub is_unproved: bool,
}

impl Meter {
    pub fn apply(&mut self, event: &Event) {
        match event.inner() {
            Event::Reply(reply) => self.spending.add(reply.usage, reply.cost_usd),
            Event::SideRequest { usage, cost_usd, .. } => self.spending.add(*usage, *cost_usd),
            Event::ToolStarted { writes, .. } if !writes.is_empty() => {
                (self.verdict, self.is_unproved) = (None, true)
            }
            _ => {}
        }
        match event {
            Event::TurnStarted { session, model, mode, .. } => {
                // A fork's first turns carry the id of the conversation that it was made from.
                self.session.get_or_insert_with(|| session.clone());
                (self.model, self.mode) = (Some(model.clone()), *mode);
            }
            Event::Reply(reply) => {
                self.context_tokens =
                    reply.usage.input_tokens.saturating_add(reply.usage.output_tokens)
            }
            Event::Compacted { .. } => self.context_tokens = 0,
            Event::Undone { .. } => (self.verdict, self.is_unproved) = (None, false),
            Event::Redone { .. } => (self.verdict, self.is_unproved) = (None, true),
            Event::Result(outcome) => match outcome.verdict {
                Verdict::Verified | Verdict::Clean | Verdict::Failed | Verdict::NeedsReview => {
                    (self.verdict, self.is_unproved) = (Some(outcome.verdict), false);
                    (self.tree, self.is_outdated) = (outcome.tree.clone(), false);
                }
                Verdict::Unchanged
                    if outcome.tree.is_some() && self.verdict != Some(Verdict::Verified) =>
                {
                    (self.verdict, self.is_unproved) = (None, false)
                }
                _ if !outcome.changes.is_empty() => (self.verdict, self.is_unproved) = (None, true),
                _ => {}
            },
            _ => {}
        }
    }
}
