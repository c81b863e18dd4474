//! A turn as it happens: the model's words, and one line for each call and each check.

use std::io::{self, IsTerminal};
use std::time::Instant;

use savant_common::Event;
use savant_common::text::{clip, headline};

use super::{ACCENT, BAD, DIM, WARN, harmless, outcome, paint, print, seconds};

/// Short enough not to wrap, so that it can be erased.
const STATUS_BYTES: usize = 60;
const ERASE_LINE: &str = "\r\x1b[2K";

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Words,
    Steps,
}

pub struct Transcript {
    started: Instant,
    is_live: bool,
    section: Option<Section>,
    /// White space from the model that is printed only if more words follow.
    held: String,
    /// The cursor is after the model's words, or after a status that the next output replaces.
    is_mid_line: bool,
    has_status: bool,
}

impl Transcript {
    pub fn new() -> Self {
        let is_live = io::stdout().is_terminal()
            && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        Self {
            started: Instant::now(),
            is_live,
            section: None,
            held: String::new(),
            is_mid_line: false,
            has_status: false,
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { model, workspace, .. } => {
                self.line(&paint(DIM, &format!("{model} in {}", workspace.display())))
            }
            Event::Prompt(_) | Event::Note { .. } => self.status("waiting for the model"),
            Event::ReasoningDelta { .. } if !self.is_mid_line => self.status("thinking"),
            Event::TextDelta { text } => self.words(text),
            Event::Reply(_) => self.end_words(),
            Event::Retry { reason, wait_ms: 0 } => self.line(&paint(WARN, &format!("! {reason}"))),
            Event::Retry { reason, wait_ms } => self
                .line(&paint(WARN, &format!("! {reason}; trying again in {}", seconds(*wait_ms)))),
            Event::Notice { text } => self.line(&paint(WARN, &format!("! {text}"))),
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
            Event::CheckFinished(evidence) => self.line(&outcome::check_line(evidence)),
            Event::Result(result) => {
                self.end_words();
                let text = outcome::render(result, self.started.elapsed().as_millis() as u64);
                print(&(self.clear_status().to_owned() + &text));
            }
            _ => {}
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
