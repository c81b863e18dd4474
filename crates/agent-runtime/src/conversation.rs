//! A conversation as a fold over its events, the same whether they are live or from the log.
//!
//! Until a compaction, messages are only appended, because editing an old one loses the provider's cache and breaks
//! signed reasoning. Every tool call gets exactly one result, even if the process died first.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use savant_audit::Rule as Found;
use savant_common::protocol::{FidId, Target};
use savant_common::{
    Answer, Block, Event, Finding, Image, Message, Mode, ModelId, Outcome, Preamble, Rule,
    SeenFile, ToolCall, ToolResult, TreeId, Verdict, Withheld,
};

/// An estimate, which the provider's own count corrects at each reply.
pub(crate) const BYTES_PER_TOKEN: u64 = 4;
const IMAGE_BYTES: usize = 6_000;

pub(crate) const INTERRUPTED: &str =
    "This call was interrupted, and may have had part of its effect. Check before you repeat it.";
pub(crate) const NOT_RUN: &str = "This call was not run, because the turn ended first.";
const IMAGE_WITHHELD: &str = "\n[An image was here. The provider rejected it, so it was left out.]";

#[derive(Debug, Default)]
pub struct Conversation {
    /// Where its last turn ran, and with which model.
    pub last_turn: Option<(PathBuf, ModelId)>,
    /// The last turn's number.
    pub turns: u32,
    pub mode: Mode,
    /// For as long as the conversation lasts.
    pub(crate) approved: Vec<Rule>,
    /// All that the operator has said, whatever became of the history.
    pub(crate) requests: Vec<Asked>,
    /// The size of `messages`.
    bytes: u64,
    preamble_bytes: u64,
    /// The tokens that the provider last counted, and `bytes` at that time.
    counted: (u64, u64),
    pub(crate) preamble: Option<Preamble>,
    pub(crate) messages: Vec<Message>,
    /// Counts the times that something already sent had to change.
    pub(crate) generation: u64,
    pub(crate) seen: HashMap<String, SeenFile>,
    /// The hash of each instruction file that the model has been given.
    pub(crate) instructions: BTreeMap<String, String>,
    /// The skills and memories that are in the history, in order.
    pub(crate) given: Vec<String>,
    /// The last judgement, if it was `failed`.
    pub(crate) failed: Option<Box<Outcome>>,
    pub(crate) proof: Proof,
    /// As that was before each turn, and when each was last undone.
    proof_before: HashMap<u32, Proof>,
    proof_undone: HashMap<u32, Proof>,
    /// The last FID whose code it worked on.
    pub(crate) fid: Option<FidId>,
    /// The files that were last judged, if they need no further review, and what the reviewers left open.
    pub(crate) reviewed: Option<(TreeId, Vec<Finding>)>,
    /// Whether the last turn had a prompt. One with none only audits, and finishes no request.
    was_prompted: bool,
    /// The last reply's calls, while any lacks a result.
    open: Vec<OpenCall>,
}

/// How much of a conversation's change is proved.
#[derive(Debug, Clone, Default)]
pub(crate) struct Proof {
    /// What the change is judged against.
    pub base: Option<TreeId>,
    /// The files as the conversation last left them, if that is known.
    pub left: Option<TreeId>,
    /// The files that were last verified.
    pub verified: Option<TreeId>,
    /// The tests that the change must pass.
    pub targets: Vec<String>,
}

/// The tokens of a conversation's next request, as an estimate. The parts add up to `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ContextUse {
    pub total: u64,
    /// The system prompt, with the project's instructions.
    pub instructions: u64,
    /// The tools' descriptions.
    pub tools: u64,
    pub messages: u64,
    /// What the tools gave back.
    pub results: u64,
}

#[derive(Debug)]
pub(crate) struct Asked {
    pub text: String,
    /// The verdict with which it was finished, if it was.
    pub ended: Option<Verdict>,
}

/// The events of a log that no rewind has taken back.
pub fn live_events(events: &[Event]) -> Vec<&Event> {
    unrewound(events, |event| event)
}

/// The same, for items that each hold an event.
pub fn unrewound<T>(items: impl IntoIterator<Item = T>, event: impl Fn(&T) -> &Event) -> Vec<T> {
    let mut live = Vec::new();
    for item in items {
        let &Event::Rewound { turn: last } = event(&item) else {
            live.push(item);
            continue;
        };
        let is_later =
            |item: &T| matches!(event(item), Event::TurnStarted { turn, .. } if *turn > last);
        live.truncate(live.iter().position(is_later).unwrap_or(live.len()));
    }
    live
}

/// Each file of an edit, with its hash before.
type Writes = Vec<(String, Option<String>)>;

#[derive(Debug)]
struct OpenCall {
    writes: Writes,
    id: String,
    started: bool,
    result: Option<ToolResult>,
}

impl Conversation {
    pub fn replay(events: &[Event]) -> Self {
        let mut conversation = Self::default();
        live_events(events).into_iter().for_each(|event| conversation.apply(event));
        // A rewind takes back words. What those turns did to the files is still to be proved.
        conversation.proof = Proof::default();
        events.iter().for_each(|event| conversation.track(event));
        conversation
    }

    /// What the operator has asked for since the last turn that finished.
    pub(crate) fn open_requests(&self) -> String {
        let open = self.requests.iter().filter(|request| request.ended.is_none());
        open.map(|request| request.text.trim()).collect::<Vec<_>>().join("\n\n")
    }

    /// All that the operator has asked for in it.
    pub(crate) fn all_requests(&self) -> String {
        let texts: Vec<_> = self.requests.iter().map(|request| request.text.trim()).collect();
        texts.join("\n\nThen:\n")
    }

    pub(crate) fn last_words(&self) -> String {
        let mut replies = self.messages.iter().filter_map(|message| {
            if let Message::Assistant(reply) = message { Some(reply) } else { None }
        });
        replies.next_back().map(|reply| reply.text()).unwrap_or_default()
    }

    /// About how much of the model's window it takes.
    pub(crate) fn tokens(&self) -> u64 {
        let (counted, bytes_then) = self.counted;
        let estimated = self.preamble_tokens() + self.bytes / BYTES_PER_TOKEN;
        estimated.max(counted.saturating_add((self.bytes - bytes_then) / BYTES_PER_TOKEN))
    }

    /// The provider counts only the whole, which is shared out by size.
    pub fn context_use(&self) -> ContextUse {
        let (total, all) = (self.tokens(), (self.preamble_bytes + self.bytes).max(1));
        let share = |bytes: u64| (u128::from(total) * u128::from(bytes) / u128::from(all)) as u64;
        let system = self.preamble.as_ref().map_or(0, |preamble| preamble.system.len() as u64);
        let results =
            self.messages.iter().filter(|message| matches!(message, Message::ToolResults(_)));
        let [instructions, tools, results] =
            [system, self.preamble_bytes - system, results.map(size).sum()].map(share);
        let messages = total.saturating_sub(instructions + tools + results);
        ContextUse { total, instructions, tools, messages, results }
    }

    pub(crate) fn has_replies(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Assistant(_)))
    }

    /// Whether it left the files as its base has them.
    pub fn is_proved(&self) -> bool {
        self.proof.base == self.proof.left
    }

    pub(crate) fn preamble_tokens(&self) -> u64 {
        self.preamble_bytes / BYTES_PER_TOKEN
    }

    /// The edit that was under way when the log ends, with its files' hashes before.
    pub(crate) fn interrupted_edit(&self) -> Option<(ToolCall, Writes)> {
        let open =
            self.open.iter().find(|call| call.result.is_none() && !call.writes.is_empty())?;
        let Some(Message::Assistant(reply)) = self.messages.last() else { return None };
        Some((reply.calls().find(|call| call.id == open.id)?.clone(), open.writes.clone()))
    }

    /// Follows the turns and the files.
    fn track(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { turn, workspace, model, .. } => {
                (self.turns, self.last_turn) = (*turn, Some((workspace.clone(), model.clone())));
                self.was_prompted = false;
                self.proof_before.insert(*turn, self.proof.clone());
            }
            Event::Prompt(_) => self.was_prompted = true,
            Event::Baseline { tree } => {
                (self.proof.base, self.proof.left) = (Some(tree.clone()), None)
            }
            Event::MustPass { tests } => self.proof.targets.extend(tests.iter().cloned()),
            Event::Undone { turn } if let Some(before) = self.proof_before.get(turn) => {
                self.proof_undone.insert(*turn, std::mem::replace(&mut self.proof, before.clone()));
            }
            Event::Redone { turn } if let Some(after) = self.proof_undone.remove(turn) => {
                self.proof = after
            }
            Event::Phase { fid: Some(fid), stage } if stage.target == Target::Code => {
                self.fid = Some(*fid)
            }
            Event::Result(outcome) => {
                let is_reviewed = matches!(outcome.verdict, Verdict::NeedsReview | Verdict::Clean)
                    && !outcome.findings.iter().any(|finding| Found::Unreviewed.made(finding));
                let open = outcome.findings.iter().filter(|finding| Found::Objection.made(finding));
                // A review holds for its tree through turns that judge no change.
                let is_judged = is_reviewed
                    || matches!(
                        outcome.verdict,
                        Verdict::Verified | Verdict::Failed | Verdict::NeedsReview
                    );
                if is_judged && self.was_prompted {
                    self.reviewed = outcome
                        .tree
                        .clone()
                        .filter(|_| is_reviewed)
                        .map(|tree| (tree, open.cloned().collect()));
                }
                if is_judged {
                    self.failed = (outcome.verdict == Verdict::Failed)
                        .then(|| Outcome { changes: Vec::new(), ..outcome.clone() }.into());
                }
                let left = outcome.tree.clone().or(self.proof.left.take());
                self.proof.left = left.clone();
                if outcome.verdict == Verdict::Verified {
                    self.proof = Proof {
                        base: left.clone(),
                        verified: left.clone(),
                        left,
                        targets: Vec::new(),
                    };
                }
            }
            _ => {}
        }
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        self.track(event);
        match event {
            Event::TurnStarted { mode, .. } => {
                self.close_calls();
                self.mode = *mode;
            }
            Event::Preamble(preamble) => {
                self.preamble_bytes =
                    serde_json::to_string(preamble).map_or(0, |text| text.len() as u64);
                self.preamble = Some(preamble.clone());
                self.generation += 1;
            }
            Event::Prompt(prompt) => {
                self.requests.push(Asked { text: prompt.text.clone(), ended: None });
                self.push(Message::User(prompt.clone()));
            }
            Event::Compacted { text } => {
                (self.messages, self.open, self.seen, self.given) = Default::default();
                (self.bytes, self.counted, self.generation) = (0, (0, 0), self.generation + 1);
                self.push(Message::User(text.into()));
            }
            Event::Asked { question, answer: Answer::Conversation } => {
                self.approved.extend(question.rules.iter().cloned())
            }
            Event::Agent { event, .. } if matches!(**event, Event::Asked { .. }) => {
                self.apply(event)
            }
            Event::Undone { turn } => self
                .push(Message::User(format!("The user undid the changes of turn {turn}.").into())),
            Event::Redone { turn } => self
                .push(Message::User(format!("The user redid the changes of turn {turn}.").into())),
            Event::Note { text } => self.push(Message::User(text.into())),
            Event::Reply(reply) => {
                self.push(Message::Assistant(reply.clone()));
                self.counted = (
                    reply.usage.input_tokens.saturating_add(reply.usage.output_tokens),
                    self.bytes,
                );
                let open = reply.calls().map(|call| OpenCall {
                    id: call.id.clone(),
                    writes: Vec::new(),
                    started: false,
                    result: None,
                });
                self.open = open.collect();
            }
            Event::ToolStarted { call_id, writes, .. } => {
                self.open
                    .iter_mut()
                    .filter(|call| call.id == *call_id)
                    .for_each(|call| (call.started, call.writes) = (true, writes.clone()));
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
            Event::Given { what } => self.given.push(what.clone()),
            Event::Withheld { item } => self.withhold(*item),
            Event::Result(outcome)
                if self.was_prompted
                    && matches!(
                        outcome.verdict,
                        Verdict::Verified
                            | Verdict::Clean
                            | Verdict::Unchanged
                            | Verdict::NeedsReview
                    ) =>
            {
                self.requests
                    .iter_mut()
                    .for_each(|request| _ = request.ended.get_or_insert(outcome.verdict));
            }
            _ => {}
        }
    }

    fn push(&mut self, message: Message) {
        self.close_calls();
        self.bytes += size(&message);
        self.messages.push(message);
    }

    fn close_calls(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let results = self.open.drain(..).map(|OpenCall { id, started, result, .. }| {
            let text = if started { INTERRUPTED } else { NOT_RUN };
            result.unwrap_or_else(|| ToolResult {
                call_id: id,
                text: text.into(),
                is_error: true,
                images: Vec::new(),
            })
        });
        let results = results.collect();
        self.push(Message::ToolResults(results));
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
                        Block::Text { replay, .. } | Block::Call(ToolCall { replay, .. }) => {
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

fn size(message: &Message) -> u64 {
    let sized = |text: &str, images: &[Image]| text.len() + images.len() * IMAGE_BYTES;
    let block_size = |block: &Block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len(),
        Block::Call(call) => call.name.len() + call.arguments.len(),
    };
    let bytes = match message {
        Message::User(user) => sized(&user.text, &user.images),
        Message::Assistant(reply) => reply.blocks.iter().map(block_size).sum(),
        Message::ToolResults(results) => {
            results.iter().map(|result| sized(&result.text, &result.images)).sum()
        }
    };
    bytes as u64
}

#[cfg(test)]
mod tests {
    use savant_common::{Reply, StopReason, Usage};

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
                2 => Event::ToolStarted {
                    call_id: id,
                    tool: text(),
                    subject: text(),
                    writes: Vec::new(),
                },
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
