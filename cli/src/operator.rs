//! The person or program at the other end of a turn.

use std::io::{self, IsTerminal, Write};

use futures_util::future::BoxFuture;
use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::{Answer, Event, Question, Verdict};
use savant_sdk::Frontend;

use crate::console::{self, Message};
use crate::dialog;
use crate::render::{self, Transcript};

pub struct Operator {
    /// `None` when events are printed as JSON.
    pub transcript: Option<Transcript>,
    /// Whether questions are put to the person.
    pub answers: bool,
    /// The turn is in the session's own conversation.
    pub is_metered: bool,
    /// The prompt has entered the conversation.
    pub was_heard: bool,
}

impl Operator {
    pub fn new(json: bool) -> Self {
        let (transcript, answers) = ((!json).then(Transcript::live), console::in_session());
        Self { transcript, answers, is_metered: false, was_heard: false }
    }

    fn put<'a, T: Send + 'a>(
        &mut self,
        asking: impl Future<Output = T> + Send + 'a,
        otherwise: T,
    ) -> BoxFuture<'a, T> {
        if !self.answers {
            return Box::pin(async { otherwise });
        }
        render::print(self.transcript.as_mut().map_or("", Transcript::clear_status));
        Box::pin(asking)
    }
}

impl Frontend for Operator {
    fn event(&mut self, event: &Event) {
        self.was_heard |= matches!(event, Event::Prompt(_));
        if console::in_session() {
            console::state(|state| self.is_metered.then(|| state.meter.apply(event)));
            console::send(Message::Event(event.clone().into()));
        }
        match &mut self.transcript {
            Some(transcript) => transcript.show(event),
            None => render::json(event),
        }
        // Standard output may be in a file or a parser, where nobody would see why the run ended.
        if let Event::Result(outcome) = event {
            match outcome.verdict {
                Verdict::Error => render::error(&outcome.reason),
                Verdict::Stopped if !io::stdout().is_terminal() => {
                    let _ =
                        writeln!(io::stderr(), "stopped: {}", render::harmless(&outcome.reason));
                }
                _ => {}
            }
        }
    }

    fn rule_on_plan(&mut self, fid: FidId) -> BoxFuture<'_, Ruling> {
        self.put(dialog::ruling(fid), Ruling::Cancel)
    }

    fn interview<'a>(&'a mut self, inquiry: &'a Inquiry) -> BoxFuture<'a, Option<String>> {
        self.put(dialog::inquiry(inquiry), None)
    }

    fn ask<'a>(&'a mut self, question: &'a Question) -> BoxFuture<'a, Answer> {
        self.put(dialog::permission(question), Answer::Absent)
    }
}
