//! A turn as it happens: the model's words, and one line for each call and each check.

use std::io::{self, IsTerminal};

use savant_common::text::{clip, headline};
use savant_common::{Answer, Event, Mode};

use super::roles::{self, Labels};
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
    labels: Labels,
    pub shows_diff: bool,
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
            labels: Labels::default(),
            shows_diff: true,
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
                (self.started_ms, self.labels) = (at_ms, Labels::default());
                let mode = match mode {
                    Mode::Hybrid => String::new(),
                    Mode::Analyze => " · read-only".into(),
                    mode => format!(" · {mode}"),
                };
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
            Event::ToolFinished { .. } => {
                step(event).into_iter().for_each(|line| self.line(&line));
                self.status("waiting for the model");
            }
            Event::Phase { fid: Some(fid), stage } => self.line(&self.labels.phase(*fid, *stage)),
            Event::Fid { id, title, status } => {
                self.labels.meet(*id);
                self.line(&paint(DIM, &format!("{id} {status}: {}", headline(title, 100))));
            }
            Event::Progress { fid, text } => self.line(&self.labels.progress(*fid, text)),
            Event::Plan { fid, path, text } => self.line(roles::plan(*fid, path, text).trim_end()),
            Event::AgentStarted { agent, role, fid, .. } => {
                self.labels.assign(*agent, *fid);
                self.status(&self.labels.agent(*agent, role));
            }
            Event::Agent { agent, role, event } => {
                self.show_agent(&self.labels.agent(*agent, role), event)
            }
            Event::AgentFinished { agent, role, ending, summary, changed } => {
                self.line(&roles::finished(
                    &self.labels.agent(*agent, role),
                    *ending,
                    summary,
                    changed,
                ));
            }
            Event::CheckStarted { command, .. } => self.status(&format!("checking: {command}")),
            Event::ExperimentStarted { variant } => self.status(&format!("trying: {variant}")),
            Event::CheckFinished(evidence) => self.line(&outcome::check_line(evidence)),
            Event::Result(result) => {
                self.end_words();
                let text = outcome::render(
                    result,
                    (at_ms - self.started_ms).max(0) as u64,
                    self.shows_diff,
                );
                print(&(self.clear_status().to_owned() + &text));
            }
            event => remark(event)
                .into_iter()
                .for_each(|text| self.line(&paint(WARN, &format!("! {text}")))),
        }
    }

    /// A role's words are left out, since its report is what counts.
    fn show_agent(&mut self, label: &str, event: &Event) {
        let line = match event {
            Event::ToolStarted { tool, subject, .. } => {
                return self.status(&format!("{label}: {tool} {subject}"));
            }
            Event::CheckStarted { command, .. } => {
                return self.status(&format!("checking: {command}"));
            }
            Event::ToolFinished { tool, result, .. } if tool == "report" && !result.is_error => {
                None
            }
            Event::CheckFinished(evidence) => Some(outcome::check_line(evidence)),
            event => step(event).or(remark(event).map(|text| paint(WARN, &format!("! {text}")))),
        };
        if let Some(line) = line {
            self.line(&format!("  {} {line}", paint(DIM, label)));
            self.status(label);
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

fn step(event: &Event) -> Option<String> {
    let Event::ToolFinished { tool, subject, summary, result } = event else { return None };
    let (mark, style) =
        if result.is_error { (paint(BAD, "✗"), BAD) } else { (paint(ACCENT, "•"), DIM) };
    let mut line = format!("{mark} {}", paint(ACCENT, &headline(tool, 40)));
    line.extend((!subject.is_empty()).then(|| format!(" {}", harmless(&clip(subject, 100)))));
    line.extend((!summary.is_empty()).then(|| format!("  {}", paint(style, summary))));
    Some(line)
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
