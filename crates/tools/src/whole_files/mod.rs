//! The edit format for small models: the relevant files are shown, and the reply holds whole files.
//!
//! Each file in a reply becomes an ordinary `write_file` call, so it meets the same gate and the
//! same guards as any other edit.

mod choose;
mod parse;

use savant_common::ToolCall;
use savant_workspace::{Location, TextFile};

use crate::Context;
use crate::edit::WriteFile;
use crate::toolbox::Tool;
pub use choose::show_relevant;

/// What a reply that breaks the format is told.
pub const REMINDER: &str = "Write each changed file as its path on a line of its own, then all of \
    its content between two lines of ```.";

/// The writes that a reply asks for, or `None` if it holds code that belongs to no named file.
pub fn calls(reply: &str, context: &Context) -> Option<Vec<ToolCall>> {
    let current = |name: &str| match context.locate(name) {
        Ok(Location::Inside(path)) => TextFile::decode(&context.workspace.read(&path).ok()??),
        _ => None,
    };
    let files = parse::files(reply, |name| current(name).is_some())?;
    let calls = files.into_iter().enumerate().map(|(index, (path, mut content))| {
        // A fence cannot show how a file ends, so the file keeps the ending that it has.
        if let Some(file) = current(&path).filter(|file| !file.text().is_empty()) {
            content.truncate(content.trim_end_matches('\n').len());
            content.push_str(&file.text()[file.text().trim_end_matches('\n').len()..]);
        }
        let arguments = serde_json::json!({ "path": path, "content": content }).to_string();
        ToolCall {
            id: format!("file_{index}"),
            name: WriteFile::NAME.into(),
            arguments,
            replay: None,
        }
    });
    Some(calls.collect())
}
