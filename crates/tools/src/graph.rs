//! `code_graph`, and what the graph has to say after an edit.

use std::sync::Arc;

use savant_code_map::{Facts, Kind, language_of};
use savant_common::text::{count, some_of};
use savant_echo::{Effect, Place};
use savant_knowledge_graph::{Answer, Entry, Query};
use savant_workspace::{Edited, Location};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output, read};

const MAP_TOKENS: usize = 1_500;
const MAX_LINES: usize = 150;
const MAX_SOURCES: usize = 4;
const MAX_NAMED_CALLERS: usize = 15;

/// Ask the resolved call graph, which is cheaper and surer than searching and reading whole files.
/// `map`: the signatures that matter most to `name`, here a few words about your task. `definition`:
/// a symbol's source. `outline`: a file's signatures. `path`: how `name` leads to `to`. `impact`: all
/// that reaches a symbol, with the tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CodeGraph {
    query: Question,
    /// `name`, `Type.name` or `path:name`; for `outline`, a path.
    name: Option<String>,
    to: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Question {
    Map,
    Definition,
    Outline,
    Callers,
    Callees,
    Path,
    Impact,
    Unreachable,
    Cycles,
    Clusters,
}

impl Tool for CodeGraph {
    const NAME: &str = "code_graph";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let subject = format!(
            "{} {}",
            format!("{:?}", self.query).to_lowercase(),
            self.name.as_deref().unwrap_or_default()
        );
        let name = self.name.ok_or("this query needs `name`");
        let query = match self.query {
            Question::Map => Query::Map { task: name.unwrap_or_default(), tokens: MAP_TOKENS },
            Question::Definition => Query::Definition(name?),
            Question::Outline => Query::Outline(name?),
            Question::Callers => Query::Callers(name?),
            Question::Callees => Query::Callees(name?),
            Question::Path => {
                Query::Path { from: name?, to: self.to.ok_or("this query needs `to`")? }
            }
            Question::Impact => Query::Impact(name?),
            Question::Unreachable => Query::Unreachable,
            Question::Cycles => Query::Cycles,
            Question::Clusters => Query::Clusters,
        };
        Ok(Action::blocking(
            subject.trim_end().into(),
            Effect::Read(vec![Place::Workspace("".into())]),
            move || match context.index()?.answer(&query).map_err(|error| error.to_string())? {
                Answer::Definitions(found) if found.len() <= MAX_SOURCES => {
                    sources(&found, &context)
                }
                answer => Ok(shortened(&answer.to_string(), matches!(query, Query::Map { .. }))),
            },
        ))
    }
}

/// Each definition's lines, with the comments above it.
fn sources(found: &[Entry], context: &Context) -> Result<Output, String> {
    let ranges = found.iter().map(|Entry { file, first_line, last_line, .. }| {
        let Ok(Location::Inside(path)) = context.locate(file) else { return file.clone() };
        let bytes = context.workspace.read(&path).ok().flatten().unwrap_or_default();
        let above: Vec<&[u8]> =
            bytes.split(|byte| *byte == b'\n').take(*first_line as usize - 1).collect();
        let comments = above
            .iter()
            .rev()
            .take_while(|line| matches!(line.trim_ascii_start().first(), Some(b'/' | b'*' | b'#')))
            .take(30)
            .count();
        format!("{file}:{}-{last_line}", *first_line as usize - comments)
    });
    read::ranges(&ranges.collect::<Vec<_>>(), context)
}

fn shortened(text: &str, has_own_budget: bool) -> Output {
    let (lines, most) = (text.lines().count(), if has_own_budget { usize::MAX } else { MAX_LINES });
    let mut shown: String = text.split_inclusive('\n').take(most).collect();
    shown.extend((lines > most).then(|| {
        format!("[{} more; name a narrower symbol or path]", count(lines - most, "line"))
    }));
    Output::new(shown, count(lines, "line"))
}

/// The syntax errors that an edit brought in, and the callers of each function whose signature it changed.
pub(crate) fn review(edit: &Edited, context: &Context) -> String {
    let path = edit.path.to_string();
    let facts = |text: &str| {
        language_of(&path).and_then(|_| savant_code_map::read(&path, text.as_bytes()).ok())
    };
    let Some((before, after)) =
        edit.texts.as_ref().and_then(|[before, after]| facts(before).zip(facts(after)))
    else {
        return String::new();
    };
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
