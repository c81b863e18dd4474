//! The person or program at the other end of `savant run`.

use std::io::{self, Write};

use futures_util::future::BoxFuture;
use savant_common::{Event, Verdict};
use savant_sdk::Frontend;

use crate::render::{self, Transcript};

pub struct Operator {
    /// `None` when events are printed as JSON.
    transcript: Option<Transcript>,
    can_answer: bool,
}

impl Operator {
    pub fn new(json: bool, can_answer: bool) -> Self {
        Self { transcript: (!json).then(Transcript::new), can_answer }
    }
}

impl Frontend for Operator {
    fn event(&mut self, event: &Event) {
        match &mut self.transcript {
            Some(transcript) => transcript.show(event),
            None => render::json(event),
        }
        // Standard output may be in a file or a parser, where nobody would see why the run ended.
        if let Event::Result(outcome) = event {
            match outcome.verdict {
                Verdict::Error => render::error(&outcome.reason),
                Verdict::Stopped if !io::IsTerminal::is_terminal(&io::stdout()) => {
                    let _ =
                        writeln!(io::stderr(), "stopped: {}", render::harmless(&outcome.reason));
                }
                _ => {}
            }
        }
    }

    fn approve<'a>(&'a mut self, question: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            if !self.can_answer {
                return false;
            }
            render::print(self.transcript.as_mut().map_or("", Transcript::clear_status));
            let _ = write!(io::stderr(), "{}\nAllow? [y/N] ", render::harmless(question));
            let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
            matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
        })
    }
}
