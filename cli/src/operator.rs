//! The person or program at the other end of `savant run`.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::{Answer, Event, Question, Verdict};
use savant_sdk::{Frontend, Steering};
use tokio::sync::oneshot;

use crate::Failure;
use crate::render::{self, BOLD, DIM, Transcript, WARN, paint};

pub struct Operator {
    /// `None` when events are printed as JSON.
    pub transcript: Option<Transcript>,
    /// `None` with nobody to ask.
    keyboard: Option<Arc<Mutex<Keyboard>>>,
}

/// Where the next line of input goes.
enum Keyboard {
    Steering,
    Answering(oneshot::Sender<String>),
    Closed,
}

/// Whether a person can type here. A job in the background that read the terminal would be stopped.
pub fn is_present() -> bool {
    io::stdin().is_terminal()
        && rustix::termios::tcgetpgrp(io::stdin())
            .is_ok_and(|group| group == rustix::process::getpgrp())
}

/// Asks before a step that `--yes` did not approve.
pub fn confirm(question: &str, assume_yes: bool) -> Result<(), Failure> {
    if assume_yes {
        return Ok(());
    }
    if !is_present() {
        return Err("nothing was changed; pass --yes to go ahead".into());
    }
    let _ = write!(io::stderr(), "{question} [y/N] ");
    match io::stdin().lines().next() {
        Some(Ok(line)) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err("nothing was changed".into()),
    }
}

impl Operator {
    pub fn new(json: bool) -> Self {
        Self { transcript: (!json).then(Transcript::live), keyboard: None }
    }

    /// Reads standard input from now on: a line answers the open question, or else steers the turn.
    pub fn listen(&mut self, steering: Steering, answers_questions: bool) {
        let keyboard = Arc::new(Mutex::new(Keyboard::Steering));
        self.keyboard = answers_questions.then(|| keyboard.clone());
        std::thread::spawn(move || {
            let switch = |next| {
                std::mem::replace(
                    &mut *keyboard.lock().unwrap_or_else(PoisonError::into_inner),
                    next,
                )
            };
            for line in io::stdin().lines().map_while(Result::ok) {
                match switch(Keyboard::Steering) {
                    Keyboard::Answering(answer) => drop(answer.send(line)),
                    _ if line.trim().is_empty() => {}
                    _ => steering.send(line),
                }
            }
            switch(Keyboard::Closed);
        });
    }

    async fn next_line(&self, prompt: &str) -> Option<String> {
        let (sender, line) = oneshot::channel();
        {
            let mut keyboard =
                self.keyboard.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
            if matches!(*keyboard, Keyboard::Closed) {
                return None;
            }
            // Keys that were typed before the question appeared must not answer it.
            let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
            *keyboard = Keyboard::Answering(sender);
        }
        let _ = write!(anstream::stderr(), "{prompt}");
        line.await.ok()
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
                Verdict::Stopped if !io::stdout().is_terminal() => {
                    let _ =
                        writeln!(io::stderr(), "stopped: {}", render::harmless(&outcome.reason));
                }
                _ => {}
            }
        }
    }

    fn rule_on_plan(&mut self, fid: FidId) -> BoxFuture<'_, Ruling> {
        Box::pin(async move {
            render::print(self.transcript.as_mut().map_or("", Transcript::clear_status));
            let choices = "  [y] approve  [r] revise  [n] cancel: ";
            let question = format!("Carry out {fid}, and run its acceptance checks?");
            let mut prompt =
                format!("\n{} {}\n{choices}", paint(WARN, "?"), paint(BOLD, &question));
            loop {
                match self
                    .next_line(&prompt)
                    .await
                    .map(|line| line.trim().to_lowercase())
                    .as_deref()
                {
                    Some("y" | "yes") => return Ruling::Approve,
                    Some("n" | "no") | None => return Ruling::Cancel,
                    Some("r") => {
                        let wish = self.next_line("  What should change? ").await;
                        if let Some(wish) = wish.filter(|wish| !wish.trim().is_empty()) {
                            return Ruling::Revise(wish);
                        }
                    }
                    _ => {}
                }
                prompt = choices.into();
            }
        })
    }

    fn interview<'a>(
        &'a mut self,
        Inquiry { question, choices }: &'a Inquiry,
    ) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move {
            render::print(self.transcript.as_mut().map_or("", Transcript::clear_status));
            let mut prompt = format!(
                "\n{} {}\n",
                paint(WARN, "?"),
                paint(BOLD, &question.replace('\n', "\n  "))
            );
            prompt.extend(choices.iter().zip(1..).map(|(choice, number)| {
                format!("  {number}. {}\n", render::harmless(choice).replace('\n', " "))
            }));
            prompt += if choices.is_empty() {
                "  Your answer, or Enter to leave it open: "
            } else {
                "  A number, your own words, or Enter to leave it open: "
            };
            let line = self.next_line(&prompt).await?;
            let chosen = line
                .trim()
                .parse::<usize>()
                .ok()
                .and_then(|number| choices.get(number.checked_sub(1)?));
            Some(chosen.map_or(line.trim(), String::as_str).to_owned())
                .filter(|answer| !answer.is_empty())
        })
    }

    fn ask<'a>(
        &'a mut self,
        Question { subject, grants, rules }: &'a Question,
    ) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            render::print(self.transcript.as_mut().map_or("", Transcript::clear_status));
            let mut prompt =
                format!("\n{} {}\n", paint(WARN, "?"), paint(BOLD, &subject.replace('\n', "\n  ")));
            prompt.extend(
                grants.iter().map(|grant| {
                    format!("  would {}\n", render::harmless(grant).replace('\n', " "))
                }),
            );
            let mut choices = "  Allow? [y] once  [n] no: ";
            if !rules.is_empty() {
                let rules: Vec<_> = rules.iter().map(|rule| format!("`{rule}`")).collect();
                prompt += &paint(DIM, &format!("  [c] and [a] save: {}\n", rules.join(", ")));
                choices = "  Allow? [y] once  [c] this conversation  [a] always here  [n] no: ";
            }
            prompt += choices;
            loop {
                let Some(line) = self.next_line(&prompt).await else { return Answer::Absent };
                match line.trim().to_lowercase().as_str() {
                    "y" | "yes" => return Answer::Once,
                    "c" if !rules.is_empty() => return Answer::Conversation,
                    "a" if !rules.is_empty() => return Answer::Always,
                    "n" | "no" => return Answer::No,
                    _ => prompt = choices.to_owned(),
                }
            }
        })
    }
}
