//! Writing to the terminal. Text from a model, a file or a command goes through [`harmless`].
//!
//! A failed write is ignored: a closed pipe must not stop a turn halfway.

pub mod ci;
mod diff;
mod highlight;
mod inline;
mod markdown;
mod outcome;
mod roles;
pub mod skills;
mod steps;
mod table;
mod transcript;
pub mod wrap;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use savant_common::Verdict;
pub use savant_common::text::harmless;

use crate::console::{self, Message};
pub use diff::{diff, unabridged};
pub use highlight::Highlighter;
pub use outcome::{audit, building, cost, finding, spending, tokens};
pub use roles::plan;
pub use steps::{remark, verb};
pub use transcript::{Transcript, entered};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", harmless(text))
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Verified | Verdict::Clean => GOOD,
        Verdict::Unchanged => Style::new(),
        Verdict::Failed | Verdict::Error => BAD,
        Verdict::NeedsReview | Verdict::Stopped | Verdict::Interrupted => WARN,
    }
}

pub fn has_styles() -> bool {
    static CHOICE: std::sync::OnceLock<anstream::ColorChoice> = std::sync::OnceLock::new();
    *CHOICE.get_or_init(|| anstream::AutoStream::choice(&io::stdout()))
        != anstream::ColorChoice::Never
}

pub fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Styles are dropped unless standard output is a terminal that wants them.
pub fn print(text: &str) {
    match console::in_session() {
        _ if text.is_empty() => {}
        true => console::send(Message::Print(text.into())),
        false if has_styles() => write_out(text.as_bytes()),
        false => write_out(unstyled(text).as_bytes()),
    }
}

/// A quiet sentence.
pub fn say(text: &str) {
    print(&hanging(&paint(DIM, text), ""));
}

/// Styled text after `first`, with the rest of it in line. In a session it is wrapped.
pub fn hanging(styled: &str, first: &str) -> String {
    let (hang, columns) =
        (" ".repeat(wrap::width(first)), console::columns().unwrap_or(usize::MAX));
    let margins = std::iter::once(first).chain(std::iter::repeat(&*hang));
    let lines = styled.split('\n').zip(margins);
    lines.map(|(line, margin)| wrap::hanging(line, margin, &hang, columns)).collect()
}

pub fn json(value: &impl serde::Serialize) {
    write_out(json_line(value).as_bytes());
}

pub fn json_line(value: &impl serde::Serialize) -> String {
    // Some readers take these three for the end of a line.
    let line = serde_json::to_string(value).unwrap_or_default();
    line.replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
        + "\n"
}

/// To a file, or with none to standard output.
pub fn write_to(file: Option<&std::path::Path>, text: &str) -> Result<(), crate::Failure> {
    match file {
        Some(path) => {
            std::fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))?;
            if console::in_session() {
                say(&format!("Wrote {}.", path.display()));
            }
        }
        None => write_out(text.as_bytes()),
    }
    Ok(())
}

pub fn write_out(bytes: &[u8]) {
    if console::in_session() {
        return print(&harmless(&String::from_utf8_lossy(bytes)));
    }
    let mut out = io::stdout().lock();
    let _ = out.write_all(bytes).and_then(|()| out.flush());
}

pub fn error(message: &str) {
    complain(error_text(message));
}

pub fn error_text(message: &str) -> String {
    labelled(paint(BAD.bold(), "error:"), message)
}

pub fn warning(message: &str) {
    complain(labelled(paint(WARN.bold(), "note:"), message));
}

fn labelled(label: String, message: &str) -> String {
    wrap::block(
        &format!("{label} {}", harmless(&console::reworded(message))),
        "",
        console::columns().unwrap_or(usize::MAX),
    )
}

fn complain(text: String) {
    if console::in_session() {
        return print(&text);
    }
    let _ = write!(anstream::stderr(), "{text}");
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1} s", milliseconds as f64 / 1e3)
}
