//! A turn as it happens: the model's words, and one line for each call and each check.

use std::io::{self, IsTerminal};

use savant_common::text::{clip, headline};
use savant_common::{CheckStatus, Event, Mode};

use super::markdown::Markdown;
use super::roles::{self, Labels};
use super::steps::{remark, step};
use super::{ACCENT, BOLD, DIM, WARN, hanging, harmless, has_styles, outcome, paint, print, wrap};
use crate::console::{self, Message};

const CHANGING: &[&str] = &["apply_patch", "run_command", "str_replace", "write_file"];
const MAX_ENTERED_LINES: usize = 8;
const MAX_ENTERED_BYTES: usize = 1_000;
/// Short enough not to wrap, so that it can be erased.
const STATUS_BYTES: usize = 60;
const ERASE_LINE: &str = "\r\x1b[2K";

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Prompt,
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
    /// In a session that has a live area.
    markdown: Option<Markdown>,
    pub shows_diff: bool,
    /// The first prompt is on the screen already.
    pub skips_prompt: bool,
}

impl Transcript {
    pub fn live() -> Self {
        let is_live = io::stdout().is_terminal() && has_styles() && !console::in_session();
        Self {
            started_ms: 0,
            is_live,
            section: None,
            held: String::new(),
            is_mid_line: false,
            has_status: false,
            labels: Labels::default(),
            markdown: console::columns().map(Markdown::new),
            shows_diff: true,
            skips_prompt: false,
        }
    }

    /// Shows stored events, which hold whole replies in place of deltas, with the prompts.
    pub fn replay(events: &[(i64, Event)]) {
        let mut transcript = Self { is_live: false, ..Self::live() };
        for (at_ms, event) in events {
            match event {
                Event::Prompt(_) | Event::TurnStarted { .. } if transcript.markdown.is_some() => {}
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
                if console::in_session() {
                    return;
                }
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
            // Outside a turn, the result says so.
            Event::Compacted { .. } if self.started_ms == 0 => {}
            Event::Compacted { .. } => self.line(&paint(DIM, "• the history was compacted")),
            Event::Prompt(_) if std::mem::take(&mut self.skips_prompt) => {
                self.section = Some(Section::Prompt)
            }
            Event::Prompt(prompt) if self.markdown.is_some() => {
                self.end_words();
                self.section = Some(Section::Prompt);
                let images = " [image]".repeat(prompt.images.len());
                print(&format!("\n{}", entered(&(prompt.text.clone() + &images))));
            }
            Event::Notice { text } if !console::is_news(text) => {}
            // The role's own line has said it.
            Event::ToolFinished { tool, result, .. }
                if self.markdown.is_some() && tool == "delegate" && !result.is_error => {}
            // The card has them.
            Event::CheckFinished(evidence)
                if self.markdown.is_some() && evidence.status == CheckStatus::Passed => {}
            Event::Prompt(_) | Event::Note { .. } => self.status("waiting for the model"),
            Event::ReasoningDelta { .. } if !self.is_mid_line => self.status("thinking"),
            Event::TextDelta { text } => self.words(text),
            Event::Reply(_) => self.end_words(),
            Event::ToolStarted { tool, subject, .. } => self.status(&format!("{tool} {subject}")),
            Event::ToolFinished { .. } => {
                step(event, 0).into_iter().for_each(|line| self.line(&line));
                self.status("waiting for the model");
            }
            Event::Phase { fid: Some(fid), stage } => self.line(&self.labels.phase(*fid, *stage)),
            Event::Fid { id, title, status } => {
                self.labels.meet(*id);
                self.line(&paint(DIM, &format!("{id} {status}: {}", headline(title, 100))));
            }
            Event::Progress { fid, text } => self.line(&self.labels.progress(*fid, text)),
            Event::Plan { fid, path, text } => {
                self.end_words();
                print(&(self.enter(Section::Words) + &roles::plan(*fid, path, text)));
            }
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
            // The live area has shown it, and the report says what came of it.
            Event::ToolFinished { tool, result, .. }
                if self.markdown.is_some() && !result.is_error && !CHANGING.contains(&&**tool) =>
            {
                None
            }
            event => step(event, label.len() + 3)
                .or(remark(event).map(|text| paint(WARN, &format!("! {text}")))),
        };
        if let Some(line) = line {
            self.line(&format!("  {} {line}", paint(DIM, label)));
            self.status(label);
        }
    }

    fn words(&mut self, text: &str) {
        if let Some(markdown) = &mut self.markdown {
            markdown.columns = console::columns().unwrap_or(markdown.columns);
            let (rows, preview) = (markdown.push(text), markdown.preview());
            return self.settle(rows, preview);
        }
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

    fn settle(&mut self, rows: String, mut preview: Vec<String>) {
        if !rows.is_empty() {
            print(&(self.enter(Section::Words) + &rows));
        }
        if !preview.is_empty() && self.section != Some(Section::Words) {
            preview.insert(0, String::new());
        }
        console::send(Message::Preview(preview));
    }

    fn end_words(&mut self) {
        if let Some(rows) = self.markdown.as_mut().map(Markdown::finish) {
            return self.settle(rows, Vec::new());
        }
        self.held.clear();
        if std::mem::take(&mut self.is_mid_line) {
            print("\n");
        }
    }

    fn line(&mut self, line: &str) {
        self.end_words();
        let line = match console::columns() {
            Some(columns) if !line.contains('\n') && wrap::width(line) > columns => {
                let words = line.trim_start();
                let indent = &line[..line.len() - words.len()];
                wrap::hanging(words, indent, &format!("{indent}  "), columns)
            }
            _ => format!("{line}\n"),
        };
        print(&(self.enter(Section::Steps) + &line));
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

/// What the operator entered, with a long paste cut short.
pub fn entered(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(|line| clip(line, MAX_ENTERED_BYTES)).collect();
    let shown = if lines.len() > MAX_ENTERED_LINES + 1 { MAX_ENTERED_LINES } else { lines.len() };
    let mut text: Vec<_> = lines[..shown].iter().map(|line| paint(BOLD, line)).collect();
    let left_out = lines.len() - shown;
    text.extend((left_out > 0).then(|| paint(DIM, &format!("… {left_out} more lines"))));
    hanging(&text.join("\n"), &format!("{} ", paint(ACCENT.bold(), "❯")))
}
