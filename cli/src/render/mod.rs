//! Writing to the terminal. Text from a model, a file or a command goes through [`harmless`].
//!
//! A failed write is ignored: a closed pipe must not stop a turn halfway.

pub mod ci;
mod outcome;
mod roles;
mod transcript;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use savant_common::Verdict;
pub use savant_common::text::harmless;

pub use outcome::{audit, cost, diff, finding, tokens};
pub use roles::plan;
pub use transcript::{Transcript, remark};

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

/// Styles are dropped unless standard output is a terminal that wants them.
pub fn print(text: &str) {
    static CHOICE: std::sync::OnceLock<anstream::ColorChoice> = std::sync::OnceLock::new();
    let plain = *CHOICE.get_or_init(|| anstream::AutoStream::choice(&io::stdout()))
        == anstream::ColorChoice::Never;
    write_out(
        if plain { anstream::adapter::strip_str(text).to_string() } else { text.to_owned() }
            .as_bytes(),
    );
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
            std::fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => write_out(text.as_bytes()),
    }
    Ok(())
}

pub fn write_out(bytes: &[u8]) {
    let mut out = io::stdout().lock();
    let _ = out.write_all(bytes).and_then(|()| out.flush());
}

pub fn error(message: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(BAD.bold(), "error:"), harmless(message));
}

pub fn warning(message: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(WARN.bold(), "note:"), harmless(message));
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1} s", milliseconds as f64 / 1e3)
}
