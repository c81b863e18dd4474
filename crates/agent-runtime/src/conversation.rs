//! A conversation as a fold over its events, the same whether they are live or from the log.
//!
//! Messages are only appended, because editing an old one loses the provider's cache and breaks
//! signed reasoning. Every tool call gets exactly one result, even if the process died first.

use std::collections::HashMap;
use std::path::PathBuf;

use savant_common::{
    Block, Event, Image, Message, ModelId, Preamble, SeenFile, ToolResult, TreeId, Verdict,
    Withheld,
};

pub(crate) const INTERRUPTED: &str =
    "This call was interrupted, and may have had part of its effect. Check before you repeat it.";
pub(crate) const NOT_RUN: &str = "This call was not run, because the turn ended first.";
const IMAGE_WITHHELD: &str = "\n[An image was here. The provider rejected it, so it was left out.]";

#[derive(Debug, Default)]
pub struct Conversation {
    /// Where its last turn ran, and with which model.
    pub last_turn: Option<(PathBuf, ModelId)>,
    pub(crate) preamble: Option<Preamble>,
    pub(crate) messages: Vec<Message>,
    /// Counts the times that something already sent had to change.
    pub(crate) generation: u64,
    pub(crate) seen: HashMap<String, SeenFile>,
    /// The hash of each instruction file that the model has been given.
    pub(crate) instructions: HashMap<String, String>,
    /// What its change is judged against.
    pub(crate) base: Option<TreeId>,
    /// The files as it last left them, if that is known.
    pub(crate) left: Option<TreeId>,
    /// The last reply's calls, while any lacks a result.
    open: Vec<OpenCall>,
}

#[derive(Debug)]
struct OpenCall {
    id: String,
    started: bool,
    result: Option<ToolResult>,
}

impl Conversation {
    pub fn replay(events: &[Event]) -> Self {
        let mut conversation = Self::default();
        events.iter().for_each(|event| conversation.apply(event));
        conversation
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { workspace, model, .. } => {
                self.close_calls();
                self.last_turn = Some((workspace.clone(), model.clone()));
            }
            Event::Preamble(preamble) => {
                self.preamble = Some(preamble.clone());
                self.generation += 1;
            }
            Event::Prompt(prompt) => self.push(Message::User(prompt.clone())),
            Event::Note { text } => self.push(Message::User(text.into())),
            Event::Reply(reply) => {
                self.push(Message::Assistant(reply.clone()));
                let open = reply.calls().map(|call| OpenCall {
                    id: call.id.clone(),
                    started: false,
                    result: None,
                });
                self.open = open.collect();
            }
            Event::ToolStarted { call_id, .. } => {
                self.open
                    .iter_mut()
                    .filter(|call| call.id == *call_id)
                    .for_each(|call| call.started = true);
            }
            Event::ToolFinished { result, .. } => {
                if let Some(call) = self.open.iter_mut().find(|call| call.id == result.call_id) {
                    call.result = Some(result.clone());
                }
                if self.open.iter().all(|call| call.result.is_some()) {
                    self.close_calls();
                }
            }
            Event::Seen { files } => {
                self.seen.extend(files.iter().map(|file| (file.path.clone(), file.clone())))
            }
            Event::Instructions { path, hash } => {
                drop(self.instructions.insert(path.clone(), hash.clone()))
            }
            Event::Withheld { item } => self.withhold(*item),
            Event::Baseline { tree } => (self.base, self.left) = (Some(tree.clone()), None),
            Event::Result(outcome) => {
                self.left = outcome.tree.clone().or(self.left.take());
                if outcome.verdict == Verdict::Verified {
                    self.base = self.left.clone();
                }
            }
            _ => {}
        }
    }

    fn push(&mut self, message: Message) {
        self.close_calls();
        self.messages.push(message);
    }

    fn close_calls(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let results = self.open.drain(..).map(|OpenCall { id, started, result }| {
            let text = if started { INTERRUPTED } else { NOT_RUN };
            result.unwrap_or_else(|| ToolResult {
                call_id: id,
                text: text.into(),
                is_error: true,
                images: Vec::new(),
            })
        });
        self.messages.push(Message::ToolResults(results.collect()));
    }

    fn withhold(&mut self, item: Withheld) {
        self.generation += 1;
        let drop_images = |text: &mut String, images: &mut Vec<Image>| {
            let any = !std::mem::take(images).is_empty();
            text.push_str(if any { IMAGE_WITHHELD } else { "" });
            any
        };
        for message in self.messages.iter_mut().rev() {
            let found_images = match (item, message) {
                (Withheld::Images, Message::User(user)) => {
                    drop_images(&mut user.text, &mut user.images)
                }
                (Withheld::Images, Message::ToolResults(results)) => {
                    results.iter_mut().fold(false, |any, result| {
                        any | drop_images(&mut result.text, &mut result.images)
                    })
                }
                (Withheld::Reasoning, Message::Assistant(reply)) => {
                    reply.blocks.retain_mut(|block| match block {
                        Block::Reasoning { .. } => false,
                        Block::Text { replay, .. }
                        | Block::Call(savant_common::ToolCall { replay, .. }) => {
                            *replay = None;
                            true
                        }
                    });
                    false
                }
                _ => false,
            };
            if found_images {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use savant_common::{Reply, StopReason, ToolCall, Usage};

    use super::*;

    #[test]
    fn whatever_is_lost_from_the_log_each_call_has_one_result_and_history_only_grows() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut conversation = Conversation::default();
        for _ in 0..1_000 {
            let (id, text) = (random.u8(..3).to_string(), String::new);
            let call = |id: u8| {
                Block::Call(ToolCall {
                    id: id.to_string(),
                    name: text(),
                    arguments: text(),
                    replay: None,
                })
            };
            let before = conversation.messages.clone();
            conversation.apply(&match random.u8(..5) {
                0 => Event::Note { text: text() },
                1 => Event::Reply(Reply {
                    model: "a/b".parse().unwrap(),
                    blocks: (0..random.u8(..4)).map(call).collect(),
                    stop: StopReason::Finished,
                    usage: Usage::default(),
                    cost_usd: None,
                }),
                2 => Event::ToolStarted { call_id: id, tool: text(), subject: text() },
                _ => {
                    let result = ToolResult { call_id: id, ..ToolResult::default() };
                    Event::ToolFinished { tool: text(), subject: text(), summary: text(), result }
                }
            });
            assert!(conversation.messages.starts_with(&before));
        }
        for pair in conversation.messages.windows(2) {
            let calls = if let Message::Assistant(reply) = &pair[0] {
                reply.calls().map(|c| &c.id).collect()
            } else {
                Vec::new()
            };
            let results = if let Message::ToolResults(all) = &pair[1] {
                all.iter().map(|r| &r.call_id).collect()
            } else {
                Vec::new()
            };
            assert_eq!(calls, results);
        }
    }
}
