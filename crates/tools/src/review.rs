//! What the code graph has to say after an edit.

use savant_code_map::{Facts, Kind, language_of};
use savant_common::text::some_of;
use savant_knowledge_graph::{Answer, Query};
use savant_workspace::Edited;

use crate::Context;

const MAX_NAMED_CALLERS: usize = 15;

/// The syntax errors that an edit brought in, and the callers of each function whose signature it changed.
pub(crate) fn review(edit: &Edited, context: &Context) -> String {
    let path = edit.path.to_string();
    let Some([before, after]) = edit.texts.as_ref().filter(|_| language_of(&path).is_some()) else {
        return String::new();
    };
    let facts = |[before, after]: [&str; 2]| {
        let read = |text: &str| savant_code_map::read(&path, text.as_bytes()).ok();
        read(before).zip(read(after))
    };
    // Most edits do neither, which shows in the items that they touch.
    let is_harmless = |(before, after): (Facts, Facts)| {
        after.error_lines.is_empty() && signatures(&before) == signatures(&after)
    };
    if facts(touched_items(before, after)).is_some_and(is_harmless) {
        return String::new();
    }
    let Some((before, after)) = facts([before, after]) else { return String::new() };
    // Valid code can puzzle a grammar, so only an increase counts, and it never blocks the edit.
    if after.error_lines.len() > before.error_lines.len() {
        let new = after.error_lines.iter().filter(|line| {
            **line as usize >= edit.first_line || !before.error_lines.contains(line)
        });
        return format!(
            "\n{path} now seems to have a syntax error at line {}.",
            some_of(&new.map(u32::to_string).collect::<Vec<_>>(), 5)
        );
    }
    let (old, new, mut remarks) = (signatures(&before), signatures(&after), String::new());
    let changed = new
        .iter()
        .filter(|pair| !old.contains(pair) && old.iter().any(|(name, _)| *name == pair.0));
    let index = std::cell::LazyCell::new(|| context.index());
    for (name, _) in changed.take(5) {
        let answer = index
            .as_ref()
            .ok()
            .and_then(|index| index.answer(&Query::Callers(format!("{path}:{name}"))).ok());
        if let Some(Answer::Callers(sites)) = answer.filter(|answer| !answer.is_empty()) {
            let places: Vec<_> =
                sites.iter().map(|site| format!("{}:{}", site.file, site.line)).collect();
            remarks += &format!(
                "\nThe signature of {name} changed. It is used at {}.",
                some_of(&places, MAX_NAMED_CALLERS)
            );
        }
    }
    remarks
}

/// Both texts, without the top-level items at their start and end that are the same.
fn touched_items<'t>(before: &'t str, after: &'t str) -> [&'t str; 2] {
    let (old, new) = (before.as_bytes(), after.as_bytes());
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail =
        old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    // An item starts at the margin, after a blank line.
    let starts_item = |window: &[u8]| matches!(window, [b'\n', b'\n', first] | [b'\n', b'\r', b'\n', first] if first.is_ascii_alphabetic());
    let width = if before.contains('\r') { 4 } else { 3 };
    let start = old[..head].windows(width).rposition(starts_item).map_or(0, |place| place + 1);
    let rest = old[old.len() - tail..]
        .windows(width)
        .position(starts_item)
        .map_or(0, |place| tail - place - 1);
    [before, after].map(|text| &text[start..text.len() - rest])
}

/// Each function's name and signature. A constructor goes by its class, which is what is called.
fn signatures(facts: &Facts) -> Vec<(String, &str)> {
    let functions = facts
        .symbols
        .iter()
        .zip(0..)
        .filter(|(symbol, _)| matches!(symbol.kind, Kind::Function | Kind::Method));
    let named = functions.map(|(symbol, id)| {
        let is_constructor = ["__init__", "constructor"].contains(&symbol.text.as_str());
        (
            facts.qualified(if is_constructor { symbol.parent } else { id }, "."),
            symbol.signature.as_str(),
        )
    });
    named.collect()
}
