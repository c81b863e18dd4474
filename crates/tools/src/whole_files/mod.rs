//! The edit format for small models: the relevant files are shown, and the reply holds whole files
//! or whole definitions.
//!
//! Each file that a reply changes becomes an ordinary `write_file` call, so it meets the same gate
//! and the same guards as any other edit.

mod choose;
mod definitions;
mod parse;

use std::collections::BTreeMap;

use savant_common::ToolCall;
use savant_workspace::{Location, TextFile};

use crate::Context;
use crate::edit::WriteFile;
use crate::toolbox::Tool;
pub use choose::show_relevant;
use parse::Block;

/// Ends each request: a small model follows what it read last.
pub const INSTRUCTION: &str = "First say in one or two sentences what must change, and why. Then \
    write the name of the file to change, and the complete new file, including the parts that \
    stay the same, in one code block.";

/// The writes that a reply to `task` asks for, or `None` if it holds code that cannot be placed.
pub fn calls(reply: &str, task: &str, context: &Context) -> Option<Vec<ToolCall>> {
    let on_disk = |name: &str| match context.locate(name) {
        Ok(Location::Inside(path)) => {
            Some(TextFile::decode(&context.workspace.read(&path).ok()??)?.text().to_owned())
        }
        _ => None,
    };
    let blocks = parse::blocks(reply, |name| on_disk(name).is_some())?;
    // Code with no name is never taken for a test: models quote those to explain themselves.
    let shown = context.editor.memory().known_paths().into_iter().filter(|name| !is_test(name));
    let shown: Vec<(String, String)> =
        shown.filter_map(|name| on_disk(&name).map(|text| (name, text))).collect();
    let mut files = BTreeMap::<String, String>::new();
    for block in &blocks {
        let Some(name) = block.name.clone().or_else(|| owner(&block.code, &shown)) else {
            continue;
        };
        let content = match files.get(&name).cloned().or_else(|| on_disk(&name)) {
            Some(old) => rewritten(&old, block, task),
            None => Some(block.code.clone()),
        };
        if content.is_none() && block.name.is_some() {
            return None;
        }
        files.extend(content.map(|content| (name, content)));
    }
    let calls = files.iter().enumerate().map(|(index, (path, content))| {
        let arguments = serde_json::json!({ "path": path, "content": content }).to_string();
        ToolCall {
            id: format!("file_{index}"),
            name: WriteFile::NAME.into(),
            arguments,
            replay: None,
        }
    });
    (blocks.is_empty() || !files.is_empty()).then(|| calls.collect())
}

fn is_test(name: &str) -> bool {
    name.split(['/', '_', '.']).any(|word| ["test", "tests", "spec"].contains(&word))
}

/// The only file that defines any of what `code` defines.
fn owner(code: &str, shown: &[(String, String)]) -> Option<String> {
    let shares_a_name = |text: &str| {
        definitions::names(text).any(|name| definitions::names(code).any(|new| new == name))
    };
    let mut owners = shown.iter().filter(|(_, text)| shares_a_name(text));
    owners.next().filter(|_| owners.next().is_none()).map(|(name, _)| name.clone())
}

/// The file after `block`, unless that would lose a definition that the task does not name.
fn rewritten(old: &str, block: &Block, task: &str) -> Option<String> {
    let lost = |new: &str| -> Vec<&str> {
        definitions::names(old)
            .filter(|name| definitions::names(new).all(|kept| kept != *name))
            .collect()
    };
    let is_meant = |name: &&str| {
        task.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == *name)
    };
    let left_out = lost(&block.code);
    let removes = block.name.is_some() && !left_out.is_empty() && left_out.iter().all(is_meant);
    let has_it_all = block.name.is_some()
        && left_out.is_empty()
        && block.code.lines().any(definitions::is_import);
    let spliced = definitions::splice(old, &block.code).filter(|_| !removes && !has_it_all);
    // Without a name, code stands for a whole file only if it starts as that file does.
    let is_whole = block.name.is_some()
        || old.trim_start().lines().next() == block.code.trim_start().lines().next();
    let new = spliced
        .or_else(|| is_whole.then(|| block.code.clone()))
        .filter(|new| removes || lost(new).is_empty())?;
    // A fence cannot show how a file ends, so the file keeps the ending that it has.
    let ending = if old.is_empty() { "\n" } else { &old[old.trim_end_matches('\n').len()..] };
    Some(new.trim_end_matches('\n').to_owned() + ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_never_passes_for_the_whole_file() {
        let old = "import os\n\ndef a():\n    return 0\n\ndef b():\n    return 0";
        let after = |name: Option<&str>, code: &str, task| {
            rewritten(old, &Block { name: name.map(Into::into), code: code.into() }, task)
        };
        let only_a = "def a():\n    return 1\n";
        assert_eq!(after(Some("f"), only_a, "fix it"), Some(old.replacen('0', "1", 1)));
        assert_eq!(after(None, only_a, "fix a, like b"), Some(old.replacen('0', "1", 1)));
        assert_eq!(after(Some("f"), &format!("X = 1\n{only_a}"), "fix it"), None);
        assert_eq!(after(None, &format!("{only_a}def b(): pass\nprint(a())\n"), "fix it"), None);
        assert_eq!(after(Some("f"), only_a, "remove b").as_deref(), Some(only_a.trim_end()));
    }
}
