//! Starts the history afresh from a summary when it outgrows the model's window.
//!
//! The summary is trusted with nothing that matters word for word: the harness itself carries over
//! the user's messages and the project's instructions. The log keeps everything.

use std::fmt::Write;

use savant_common::settings::EditFormat;
use savant_common::text::{clip, tail};
use savant_common::{Block, Event, Message, Mode, StopReason};
use savant_llm_providers::{ErrorKind, Request};
use tracing::Instrument;

use crate::conversation::{Asked, BYTES_PER_TOKEN};
use crate::learning::DRAFTING;
use crate::turn::Turn;
use crate::{Halt, briefing};

/// The share of the window at which a history is compacted, in percent.
const CROWDED: u64 = 80;
const MAX_IN_A_ROW: u32 = 3;
const MAX_SUMMARY_BYTES: usize = 12_000;
/// Of one call or result, as the summariser sees it.
const MAX_ITEM_BYTES: usize = 3_000;
const MIN_TRANSCRIPT_BYTES: usize = 500;
/// Summaries are the Scribe's work.
const ROLE: &str = "scribe";

#[derive(Default)]
pub(crate) struct Compactions {
    /// With no roomy reply between them.
    pub in_a_row: u32,
    /// The history's size when a summary last failed, so that it is not asked for at every step.
    failed_at_tokens: u64,
}

impl Turn<'_> {
    pub(crate) fn is_crowded(&self) -> bool {
        let tokens = self.recorder.conversation.tokens();
        self.client.model().context_tokens.is_some_and(|window| tokens * 100 > window * CROWDED)
    }

    /// Compacts a crowded history, if there is any to summarise.
    pub(crate) async fn make_room(&mut self) -> Result<(), Halt> {
        let has_grown =
            self.recorder.conversation.tokens() * 100 > self.compactions.failed_at_tokens * 105;
        if self.is_crowded() && has_grown && self.recorder.conversation.has_replies() {
            self.compact().await?;
        }
        Ok(())
    }

    /// Says whether the history was replaced.
    pub(crate) async fn compact(&mut self) -> Result<bool, Halt> {
        let conversation = &self.recorder.conversation;
        let is_only_the_prompt = conversation.messages.len() == 1 && self.compactions.in_a_row == 0;
        if self.compactions.in_a_row == MAX_IN_A_ROW || is_only_the_prompt {
            return Err(Halt::Stopped(self.what_fills_the_window()));
        }
        // The window may be unknown or overstated, so the history that did not fit is a bound too.
        let window = self
            .client
            .model()
            .context_tokens
            .unwrap_or(u64::MAX)
            .min(conversation.tokens().max(4_000));
        if let Err(why) = self.start_afresh(window, "").await? {
            self.compactions.failed_at_tokens = self.recorder.conversation.tokens();
            self.recorder.notice(why);
            return Ok(false);
        }
        if self.format == EditFormat::WholeFiles {
            let last = self.trials.last().map(|trial| trial.evidence.clone());
            self.show_files(&briefing::brief_failures(last.as_slice()));
        }
        self.compactions =
            Compactions { in_a_row: self.compactions.in_a_row + 1, failed_at_tokens: 0 };
        Ok(true)
    }

    /// Replaces the history with a summary that suits `window`, or says why not. `guidance` is the
    /// operator's.
    pub(crate) async fn start_afresh(
        &mut self,
        window: u64,
        guidance: &str,
    ) -> Result<Result<(), String>, Halt> {
        let room = ((window * BYTES_PER_TOKEN) as usize) >> self.compactions.in_a_row;
        let most = (room / 8).min(MAX_SUMMARY_BYTES);
        let summary = match self
            .summarise(room * 2 / 3, most, guidance)
            .instrument(tracing::info_span!("compaction"))
            .await?
        {
            Ok(summary) => summary,
            Err(cause) => {
                return Ok(Err(format!(
                    "The history could not be summarised, and stays as it is: {cause}"
                )));
            }
        };
        let nested = self.instructor.all_nested(&mut self.recorder);
        let requests = requests(&self.recorder.conversation.requests, room / 4);
        let text = format!(
            "Your history was cleared to make room. Your notes on it:\n\n{}\n{nested}\n{requests}\
             Carry on from your notes. Read a file again before you rely on its content. {}",
            clip(&summary, most),
            briefing::mode_change(
                self.recorder.agent.as_ref().map_or(Mode::default(), |_| self.policy.mode),
                self.policy.mode
            ),
        );
        self.recorder.record(Event::Compacted { text });
        self.tools.context().editor.memory().forget();
        self.write_preamble();
        Ok(Ok(()))
    }

    /// The summary, or why there is none. Its input shrinks until the provider takes it.
    async fn summarise(
        &mut self,
        mut room: usize,
        most: usize,
        guidance: &str,
    ) -> Result<Result<String, String>, Halt> {
        let transcript = transcript(&self.recorder.conversation.messages);
        let wish = match guidance {
            "" => String::new(),
            _ => format!(" The user says this of what it should keep:\n{guidance}"),
        };
        loop {
            self.check_budgets()?;
            self.recorder.save()?;
            let text = format!(
                "<transcript>\n{}\n</transcript>\n\nWrite the summary, in at most {} words.{wish}",
                ends(&transcript, room),
                most / 8
            );
            let (system, messages) =
                (include_str!("../prompts/summary.md"), &[Message::User(text.into())]);
            // A generation of its own, since it extends no other request.
            self.recorder.conversation.generation += 2;
            let generation = self.recorder.conversation.generation - 1;
            let request = Request { system, tools: &[], messages, generation, cache_key: ROLE };
            let result =
                self.cancel.run_until_cancelled(self.client.complete(request, &mut |_| {})).await;
            match result.ok_or(Halt::Interrupted)? {
                Ok(reply) => {
                    self.team.tally().spending.add(reply.usage, reply.cost_usd);
                    let summary = reply.text().trim().to_owned();
                    let is_usable = !summary.is_empty() && reply.stop != StopReason::Refused;
                    self.recorder.record(Event::SideRequest {
                        role: ROLE.into(),
                        model: reply.model,
                        usage: reply.usage,
                        cost_usd: reply.cost_usd,
                    });
                    return Ok(if is_usable {
                        Ok(summary)
                    } else {
                        Err("the summary came back empty".into())
                    });
                }
                Err(error)
                    if error.kind == ErrorKind::ContextOverflow && room > MIN_TRANSCRIPT_BYTES =>
                {
                    room = room.min(transcript.len()) / 2
                }
                Err(error) => return Ok(Err(error.to_string())),
            }
        }
    }

    fn what_fills_the_window(&self) -> String {
        let conversation = &self.recorder.conversation;
        let requests =
            conversation.requests.iter().map(|request| request.text.len() as u64).sum::<u64>()
                / BYTES_PER_TOKEN;
        let window = self
            .client
            .model()
            .context_tokens
            .map_or(String::new(), |window| format!(" of {window} tokens"));
        format!(
            "The conversation does not fit the model's window{window}, even compacted. It takes about {} tokens: \
             {} for the system prompt, project instructions and tools, and {requests} for your own messages. \
             Shorten those, or use a model with a larger window.",
            conversation.tokens(),
            conversation.preamble_tokens(),
        )
    }
}

/// The user's messages. Those of this turn come whole; earlier ones share `room` if they must.
fn requests(requests: &[Asked], room: usize) -> String {
    let mut lengths: Vec<usize> = requests
        .iter()
        .filter(|request| request.ended.is_some())
        .map(|request| request.text.len())
        .collect();
    lengths.sort_unstable();
    // Short messages, which is where constraints are, take what they need before long ones share the rest.
    let mut left = room;
    let share = lengths.iter().enumerate().find_map(|(index, length)| {
        let fair = left / (lengths.len() - index);
        left = left.saturating_sub(*length);
        (*length > fair).then_some(fair.max(300))
    });
    let mut text =
        "The user's messages so far, word for word. Their constraints still hold:\n\n".to_owned();
    for Asked { text: words, ended } in requests {
        let _ = match ended {
            Some(verdict) => write!(
                text,
                "<earlier status=\"finished: {verdict}\">\n{}\n</earlier>\n\n",
                ends(words, share.unwrap_or(usize::MAX))
            ),
            None => write!(text, "<current>\n{words}\n</current>\n\n"),
        };
    }
    text
}

fn transcript(messages: &[Message]) -> String {
    let mut text = String::new();
    for message in messages {
        let items: Vec<(&str, &str, usize)> = match message {
            Message::User(user) => vec![("user", &user.text, 2 * MAX_SUMMARY_BYTES)],
            Message::ToolResults(results) => {
                results.iter().map(|result| ("result", &*result.text, MAX_ITEM_BYTES)).collect()
            }
            Message::Assistant(reply) => reply
                .blocks
                .iter()
                .filter_map(|block| match block {
                    Block::Text { text, .. } => Some(("assistant", &**text, MAX_SUMMARY_BYTES)),
                    // A summary outlasts the drafting.
                    Block::Call(call) if is_draft(call) => Some((DRAFTING, "", 0)),
                    Block::Call(call) => Some((&*call.name, &*call.arguments, MAX_ITEM_BYTES)),
                    Block::Reasoning { .. } => None,
                })
                .collect(),
        };
        items.into_iter().for_each(|(speaker, words, room)| {
            _ = writeln!(text, "[{speaker}] {}", ends(words, room))
        });
    }
    text
}

fn is_draft(call: &savant_common::ToolCall) -> bool {
    call.name == DRAFTING || call.name == "call_tool" && call.arguments.contains(DRAFTING)
}

/// `text` in about `room` bytes: its start, and more of its end.
fn ends(text: &str, room: usize) -> String {
    if text.len() <= room {
        text.to_owned()
    } else {
        format!("{}\n[left out]\n{}", clip(text, room / 3), tail(text, room * 2 / 3))
    }
}
