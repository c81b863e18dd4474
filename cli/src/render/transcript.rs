//! A turn as it happens: the model's words, and one line for each call and each check.

use std::io::{self, IsTerminal};

use savant_common::text::{clip, headline};
use savant_common::{Answer, Event, Mode};

use super::{ACCENT, BAD, BOLD, DIM, WARN, harmless, outcome, paint, print, seconds};

/// Short enough not to wrap, so that it can be erased.
const STATUS_BYTES: usize = 60;
const ERASE_LINE: &str = "\r\x1b[2K";

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Words,
    Steps,
}

pub struct Transcript {
    /// When the turn began, in milliseconds on any one clock.
    started_ms: i64,
    is_live: bool,
    section: Option<Section>,
    /// White space from the model that is printed only if more words follow.
    held: String,
    /// The cursor is after the model's words, or after a status that the next output replaces.
    is_mid_line: bool,
    has_status: bool,
}

impl Transcript {
    pub fn live() -> Self {
        let is_live = io::stdout().is_terminal()
            && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        Self {
            started_ms: 0,
            is_live,
            section: None,
            held: String::new(),
            is_mid_line: false,
            has_status: false,
        }
    }

    /// Shows stored events, which hold whole replies in place of deltas, with the prompts.
    pub fn replay(events: &[(i64, Event)]) {
        let mut transcript = Self { is_live: false, ..Self::live() };
        for (at_ms, event) in events {
            match event {
                Event::TurnStarted { .. } if transcript.section.take().is_some() => print("\n"),
                Event::Prompt(prompt) => transcript
                    .line(&paint(BOLD, &format!("> {}", prompt.text.trim().replace('\n', "\n> ")))),
                Event::Reply(reply) => transcript.words(&reply.text()),
                _ => {}
            }
            transcript.show_at(*at_ms, event);
        }
    }

    pub fn show(&mut self, event: &Event) {
        self.show_at(jiff::Timestamp::now().as_millisecond(), event);
    }

    fn show_at(&mut self, at_ms: i64, event: &Event) {
        match event {
            Event::TurnStarted { turn, model, workspace, mode, .. } => {
                self.started_ms = at_ms;
                let mode = if *mode == Mode::Analyze { " · read-only" } else { "" };
                self.line(&paint(
                    DIM,
                    &format!("turn {turn} · {model} in {}{mode}", workspace.display()),
                ));
            }
            Event::Compacted { .. } => self.line(&paint(DIM, "• the history was compacted")),
            Event::Prompt(_) | Event::Note { .. } => self.status("waiting for the model"),
            Event::ReasoningDelta { .. } if !self.is_mid_line => self.status("thinking"),
            Event::TextDelta { text } => self.words(text),
            Event::Reply(_) => self.end_words(),
            Event::ToolStarted { tool, subject, .. } => self.status(&format!("{tool} {subject}")),
            Event::ToolFinished { tool, subject, summary, result } => {
                let (mark, style) = if result.is_error {
                    (paint(BAD, "✗"), BAD)
                } else {
                    (paint(ACCENT, "•"), DIM)
                };
                let line = format!("{mark} {}", paint(ACCENT, &headline(tool, 40)));
                let line = if subject.is_empty() {
                    line
                } else {
                    format!("{line} {}", harmless(&clip(subject, 100)))
                };
                self.line(&if summary.is_empty() {
                    line
                } else {
                    format!("{line}  {}", paint(style, summary))
                });
                self.status("waiting for the model");
            }
            Event::CheckStarted { command, .. } => self.status(&format!("checking: {command}")),
            Event::ExperimentStarted { variant } => self.status(&format!("trying: {variant}")),
            Event::CheckFinished(evidence) => self.line(&outcome::check_line(evidence)),
            Event::Result(result) => {
                self.end_words();
                let text = outcome::render(result, (at_ms - self.started_ms).max(0) as u64);
                print(&(self.clear_status().to_owned() + &text));
            }
            event => remark(event)
                .into_iter()
                .for_each(|text| self.line(&paint(WARN, &format!("! {text}")))),
        }
    }

    fn words(&mut self, text: &str) {
        self.held.push_str(text);
        let start =
            if self.is_mid_line { 0 } else { self.held.len() - self.held.trim_start().len() };
        let end = self.held.trim_end().len();
        if start < end {
            let words = harmless(&self.held[start..end]);
            self.held.drain(..end);
            print(&(self.enter(Section::Words) + &words));
            self.is_mid_line = true;
        }
    }

    fn end_words(&mut self) {
        self.held.clear();
        if std::mem::take(&mut self.is_mid_line) {
            print("\n");
        }
    }

    fn line(&mut self, line: &str) {
        self.end_words();
        print(&format!("{}{line}\n", self.enter(Section::Steps)));
    }

    fn status(&mut self, text: &str) {
        if self.is_live {
            self.end_words();
            self.has_status = true;
            print(&format!(
                "{ERASE_LINE}{}",
                paint(DIM, &format!("… {}", headline(text, STATUS_BYTES)))
            ));
        }
    }

    /// What to print first: it removes the status, and sets sections apart.
    fn enter(&mut self, section: Section) -> String {
        let gap = if self.section.replace(section).is_some_and(|last| last != section) {
            "\n"
        } else {
            ""
        };
        format!("{}{gap}", self.clear_status())
    }

    pub fn clear_status(&mut self) -> &'static str {
        if std::mem::take(&mut self.has_status) { ERASE_LINE } else { "" }
    }
}

/// One line for an event that is neither the model's words nor a step.
pub fn remark(event: &Event) -> Option<String> {
    Some(match event {
        Event::Notice { text } => text.clone(),
        Event::Retry { reason, wait_ms: 0 } => reason.clone(),
        Event::Retry { reason, wait_ms } => {
            format!("{reason}; trying again in {}", seconds(*wait_ms))
        }
        Event::Asked { question, answer } => {
            let span = match answer {
                Answer::Absent | Answer::No => return None,
                Answer::Once => {
                    return Some(format!("allowed once: {}", headline(&question.subject, 100)));
                }
                Answer::Conversation => "for this conversation",
                Answer::Always => "always in this project",
            };
            format!(
                "allowed {span}: {}",
                question
                    .rules
                    .iter()
                    .map(|rule| format!("`{rule}`"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Event::Undone { turn } => format!("turn {turn} was undone"),
        Event::Redone { turn } => format!("turn {turn} was redone"),
        Event::Committed { turn } => format!("turn {turn} was committed"),
        Event::Rewound { turn } => format!("the conversation was rewound to turn {turn}"),
        _ => return None,
    })
}
