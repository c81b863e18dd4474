//! A reply while it streams in. Each attempt has its own, so a failed one leaves nothing behind.

use std::collections::HashSet;

use savant_common::{Block, Replay, Reply, StopReason, ToolCall, Usage};
use serde_json::Value;

use crate::failure::{Failure, Held};
use crate::{Model, Progress};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Open,
    /// The reply is whole, though its usage or a signature may follow.
    Finished,
    /// The end marker has arrived.
    Ended,
}

pub(crate) struct Draft<'a> {
    pub stage: Stage,
    pub stop: StopReason,
    pub usage: Usage,
    /// Whether `usage` may leave out the cached part of the prompt.
    pub may_omit_cached: bool,
    pub reported_cost: Option<f64>,
    /// Each block, with the index or id by which the stream refers to it, or null.
    pub blocks: Vec<(Value, Block)>,
    format: &'static str,
    held: Held,
    on: &'a mut (dyn FnMut(Progress<'_>) + Send),
}

impl<'a> Draft<'a> {
    pub fn new(
        format: &'static str,
        held: Held,
        on: &'a mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Self {
        Self {
            stage: Stage::Open,
            stop: StopReason::Finished,
            usage: Usage::default(),
            may_omit_cached: false,
            reported_cost: None,
            blocks: Vec::new(),
            format,
            held,
            on,
        }
    }

    /// What an error inside the stream means.
    pub fn failure(&self, event: &Value) -> Failure {
        Failure::from_event(event, self.held)
    }

    pub fn open_text(&mut self, key: &Value) -> usize {
        self.open(key, Block::Text { text: String::new(), replay: None })
    }

    pub fn open_reasoning(&mut self, key: &Value) -> usize {
        self.open(key, Block::Reasoning { text: String::new(), replay: None })
    }

    pub fn open_call(&mut self, key: &Value, id: &str, name: &str) -> usize {
        let (id, name) = (id.to_owned(), name.to_owned());
        self.open(key, Block::Call(ToolCall { id, name, arguments: String::new(), replay: None }))
    }

    fn open(&mut self, key: &Value, block: Block) -> usize {
        self.blocks.push((key.clone(), block));
        self.blocks.len() - 1
    }

    /// The latest block that was opened with `key`.
    pub fn find(&self, key: &Value) -> Option<usize> {
        self.blocks.iter().rposition(|(opened, _)| opened == key)
    }

    /// The last block if it is text, or else a new one.
    pub fn current_text(&mut self) -> usize {
        match self.blocks.last() {
            Some((_, Block::Text { .. })) => self.blocks.len() - 1,
            _ => self.open_text(&Value::Null),
        }
    }

    /// The last block if it is reasoning, or else a new one.
    pub fn current_reasoning(&mut self) -> usize {
        match self.blocks.last() {
            Some((_, Block::Reasoning { .. })) => self.blocks.len() - 1,
            _ => self.open_reasoning(&Value::Null),
        }
    }

    /// Continues the answer, in a format whose deltas name no block.
    pub fn text(&mut self, delta: &str) {
        if !delta.is_empty() {
            let at = self.current_text();
            self.append(at, delta);
        }
    }

    /// Adds to a block's text or arguments, and reports the progress.
    pub fn append(&mut self, at: usize, delta: &str) {
        self.content(at).push_str(delta);
        match self.blocks[at].1 {
            _ if delta.is_empty() => {}
            Block::Text { .. } => (self.on)(Progress::Text(delta)),
            Block::Reasoning { .. } => (self.on)(Progress::Reasoning(delta)),
            Block::Call(_) => {}
        }
    }

    /// A block's text or arguments.
    pub fn content(&mut self, at: usize) -> &mut String {
        match &mut self.blocks[at].1 {
            Block::Text { text, .. } | Block::Reasoning { text, .. } => text,
            Block::Call(call) => &mut call.arguments,
        }
    }

    /// The object that will be sent back with a block.
    pub fn replay(&mut self, at: usize) -> &mut Value {
        let replay = match &mut self.blocks[at].1 {
            Block::Text { replay, .. } | Block::Reasoning { replay, .. } => replay,
            Block::Call(call) => &mut call.replay,
        };
        let empty = || Replay { format: self.format.into(), data: serde_json::json!({}) };
        &mut replay.get_or_insert_with(empty).data
    }

    pub fn finish(&mut self, stage: Stage, stop: StopReason) {
        (self.stage, self.stop) = (stage, stop);
    }

    pub fn into_reply(self, model: &Model) -> Reply {
        let is_empty = |block: &Block| match block {
            Block::Text { text, .. } => text.is_empty(),
            Block::Reasoning { text, replay } => text.is_empty() && replay.is_none(),
            Block::Call(_) => false,
        };
        let blocks = self.blocks.into_iter().map(|(_, block)| block);
        let mut blocks: Vec<_> = blocks.filter(|block| !is_empty(block)).collect();
        let ran_its_course = matches!(self.stop, StopReason::Finished | StopReason::ToolCalls);
        let mut ids = HashSet::new();
        for block in &mut blocks {
            let Block::Call(call) = block else { continue };
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = format!("call_{:012x}", fastrand::u64(..1 << 48));
            }
            if ran_its_course && call.arguments.trim().is_empty() {
                call.arguments = "{}".to_owned();
            }
        }
        let stop =
            if ran_its_course && !ids.is_empty() { StopReason::ToolCalls } else { self.stop };
        let reported = self.reported_cost.filter(|cost| model.quirks.reports_cost && *cost >= 0.0);
        let cost_usd = reported.or_else(|| model.cost_usd(self.usage));
        Reply { model: model.id.clone(), blocks, stop, usage: self.usage, cost_usd }
    }
}
