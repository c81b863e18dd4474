//! Where a conversation stands, as a fold over its events.

use std::collections::HashMap;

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
    pub standing: Standing,
    /// As that was before each turn, and when each was last undone.
    before: HashMap<u32, Standing>,
    undone: HashMap<u32, Standing>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Standing {
    #[default]
    Unchanged,
    /// There is a change that no audit has seen to its end.
    Unproved,
    Judged(Judged),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Judged {
    pub verdict: Verdict,
    pub tree: TreeId,
    /// The files have not been looked at since. The checks may have added some, such as a lock file.
    pub is_fresh: bool,
    /// The files are no longer `tree`.
    pub is_outdated: bool,
}

impl Meter {
    pub fn judged(&mut self) -> Option<&mut Judged> {
        if let Standing::Judged(judged) = &mut self.standing { Some(judged) } else { None }
    }

    pub fn apply(&mut self, event: &Event) {
        match event.inner() {
            Event::Reply(reply) => self.spending.add(reply.usage, reply.cost_usd),
            Event::SideRequest { usage, cost_usd, .. } => self.spending.add(*usage, *cost_usd),
            Event::ToolStarted { writes, .. } if !writes.is_empty() => {
                self.standing = Standing::Unproved
            }
            _ => {}
        }
        match event {
            Event::TurnStarted { session, turn, model, mode, .. } => {
                // A fork's first turns carry the id of the conversation that it was made from.
                self.session.get_or_insert_with(|| session.clone());
                (self.model, self.mode) = (Some(model.clone()), *mode);
                self.judged().into_iter().for_each(|judged| judged.is_fresh = false);
                self.before.insert(*turn, self.standing.clone());
            }
            Event::Reply(reply) => {
                self.context_tokens =
                    reply.usage.input_tokens.saturating_add(reply.usage.output_tokens)
            }
            Event::Compacted { .. } => self.context_tokens = 0,
            Event::Undone { turn } if let Some(before) = self.before.get(turn) => {
                self.undone.insert(*turn, std::mem::replace(&mut self.standing, before.clone()));
            }
            Event::Redone { turn } => {
                self.standing = self.undone.remove(turn).unwrap_or(Standing::Unproved)
            }
            Event::Result(outcome) => match (outcome.verdict, outcome.tree.clone()) {
                (
                    verdict @ (Verdict::Verified
                    | Verdict::Clean
                    | Verdict::Failed
                    | Verdict::NeedsReview),
                    Some(tree),
                ) => {
                    self.standing = Standing::Judged(Judged {
                        verdict,
                        tree,
                        is_fresh: true,
                        is_outdated: false,
                    })
                }
                _ if !outcome.changes.is_empty() => self.standing = Standing::Unproved,
                // The files are back at the base. A read-only turn does not compare them with it.
                (_, Some(_))
                    if self.mode != Mode::Analyze
                        && self
                            .judged()
                            .is_none_or(|judged| judged.verdict != Verdict::Verified) =>
                {
                    self.standing = Standing::Unchanged
                }
                _ => {}
            },
            _ => {}
        }
    }
}
