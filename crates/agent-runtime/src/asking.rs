//! Asks the model, and works out what kind of reply came back.

use savant_common::settings::EditFormat;
use savant_common::{Event, Mode, Reply, Spending, StopReason, ToolCall, ToolSpec, Withheld};
use savant_llm_providers::{ErrorKind, Progress, Request};
use savant_tools::whole_files;
use tracing::Instrument;

use crate::Halt;
use crate::machine::{Flaw, Input};
use crate::recorder::Recorder;
use crate::turn::Turn;

/// A provider that still objects after this many items were left out is objecting to something else.
const MAX_WITHHELD: u32 = 20;

impl Turn<'_> {
    /// The model's next reply. A history that is too long is compacted first, and an item in it
    /// that the provider rejects is left out.
    pub(crate) async fn ask(&mut self) -> Result<Reply, Halt> {
        let (mut withheld, team) = (0, self.team.clone());
        let _slot =
            self.cancel.run_until_cancelled(team.slots.acquire()).await.ok_or(Halt::Interrupted)?;
        team.take_step()?;
        self.make_room().await?;
        loop {
            self.hear_steering().await;
            self.check_budgets()?;
            self.recorder.save()?;
            let span = tracing::info_span!("request", model = %self.client.model().id, role = self.role.name);
            let recorder @ Recorder { conversation, session, agent, .. } = &self.recorder;
            let (system, tools) =
                conversation.preamble.as_ref().map_or(("", &[][..]), |p| (&p.system, &p.tools));
            let (messages, generation) = (&conversation.messages, conversation.generation);
            let key =
                agent.as_ref().map_or(session.0.clone(), |(_, role)| format!("{session}-{role}"));
            let request = Request { system, tools, messages, generation, cache_key: &key };
            let mut news = Vec::new();
            let mut report = |progress: Progress| {
                let event = event_for(progress);
                news.extend(event.is_stored().then(|| event.clone()));
                recorder.show(event);
            };
            let result = self
                .cancel
                .run_until_cancelled(self.client.complete(request, &mut report).instrument(span))
                .await;
            news.into_iter().for_each(|event| self.recorder.keep(event));
            match result.ok_or(Halt::Interrupted)? {
                Ok(reply) => {
                    team.tally().spending.add(reply.usage, reply.cost_usd);
                    return Ok(reply);
                }
                Err(error) if error.kind == ErrorKind::ContextOverflow => {
                    if !self.compact().await? {
                        return Err(error.into());
                    }
                }
                Err(error) => {
                    let (ErrorKind::Rejected(item), 0..MAX_WITHHELD) = (error.kind, withheld)
                    else {
                        return Err(error.into());
                    };
                    withheld += 1;
                    let what =
                        if item == Withheld::Images { "An image" } else { "Earlier reasoning" };
                    self.recorder.notice(format!(
                        "{what} was rejected and is left out from here on ({error})."
                    ));
                    self.recorder.record(Event::Withheld { item });
                }
            }
        }
    }

    /// The Orchestrator takes the operator's words. Other roles overhear them meanwhile.
    async fn hear_steering(&mut self) {
        let texts = match self.recorder.agent {
            None => self.team.steering.take(),
            Some(_) if self.policy.seat.rights.read => self.team.steering.since(self.duty.heard),
            Some(_) => Vec::new(),
        };
        self.duty.heard += texts.len();
        for text in texts {
            self.team.learning.note_correction();
            if let Some(objection) = self.submit(text.into(), String::new()).await {
                self.recorder.notice(format!("Your message was not sent, because {objection}"));
            }
        }
    }

    /// No request starts once a budget is spent.
    pub(crate) fn check_budgets(&self) -> Result<(), Halt> {
        let Spending { usage, cost_usd, .. } = self.team.tally().spending;
        if let Some(most) = self
            .team
            .limits
            .tokens
            .filter(|most| usage.input_tokens.saturating_add(usage.output_tokens) >= *most)
        {
            return Err(Halt::over_budget(format!("{most} tokens"), "tokens"));
        }
        match (self.team.limits.cost_usd, cost_usd) {
            (Some(most), Some(spent)) if spent >= most => {
                Err(Halt::over_budget(format!("${most}"), "cost_usd"))
            }
            (Some(_), None) => Err(Halt::OverBudget(format!(
                "The cost budget cannot be kept, because the price of {} is unknown; set its `price` in the settings.",
                self.client.model().id
            ))),
            _ => Ok(()),
        }
    }

    /// What kind of reply this is, and its calls.
    pub(crate) fn interpret(&self, reply: &Reply) -> (Input, Vec<ToolCall>) {
        let (text, mut calls) = (reply.text(), reply.calls().cloned().collect::<Vec<_>>());
        let tools = self
            .recorder
            .conversation
            .preamble
            .as_ref()
            .map_or(&[][..], |preamble| &preamble.tools);
        let input = match (reply.stop, self.format) {
            (StopReason::Length, _) => Input::Unusable(Flaw::CutOff),
            (StopReason::Refused, _) => Input::Declined,
            _ if !calls.is_empty() => Input::Called,
            (StopReason::ToolCalls, _) => Input::Unusable(Flaw::NoRealCall),
            _ if text.trim().is_empty() => Input::Unusable(Flaw::Empty),
            (_, EditFormat::Tools) if imitates_a_call(&text, tools) => {
                Input::Unusable(Flaw::NoRealCall)
            }
            _ if self.policy.mode == Mode::Analyze => Input::Answered,
            (_, EditFormat::Tools) => Input::Answered,
            (_, EditFormat::WholeFiles) => {
                match whole_files::calls(&text, &self.task, self.tools.context()) {
                    None => Input::Unusable(Flaw::UnplacedCode),
                    Some(writes) => {
                        calls = writes;
                        if calls.is_empty() { Input::Answered } else { Input::Called }
                    }
                }
            }
        };
        (input, calls)
    }
}

fn event_for(progress: Progress) -> Event {
    match progress {
        Progress::Text(text) => Event::TextDelta { text: text.into() },
        Progress::Reasoning(text) => Event::ReasoningDelta { text: text.into() },
        Progress::Retry { reason, wait } => {
            Event::Retry { reason, wait_ms: wait.as_millis() as u64 }
        }
        Progress::Warning(text) => Event::Notice { text },
    }
}

/// Whether `text` holds a call in one of the forms that models fall back on.
fn imitates_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let dense: String = text.split_whitespace().collect();
    tools.iter().any(|ToolSpec { name, .. }| {
        let tagged = [
            "\"name\":\"", "\"tool\":\"", "<function=", "<invokename=\"", "<tool_call>",
            "[TOOL_CALLS]",
        ];
        tagged.iter().any(|tag| dense.contains(&format!("{tag}{name}")))
            || text.lines().any(|line| {
                line.trim().strip_prefix(name).is_some_and(|rest| rest.starts_with(['(', '{']))
            })
    })
}
