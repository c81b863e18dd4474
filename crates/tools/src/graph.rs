//! `code_graph`.

use std::collections::BTreeSet;
use std::sync::Arc;

use savant_common::text::{count, some_of};
use savant_echo::{Effect, Place};
use savant_knowledge_graph::{Answer, Entry, Query};
use savant_workspace::Location;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output, read};

const MAP_TOKENS: usize = 1_500;
const MAX_LINES: usize = 150;
const MAX_IMPACTED: usize = 8;
const MAX_SOURCES: usize = 4;

/// Ask the resolved call graph, which is cheaper and surer than searching and reading whole files.
/// `map`: the signatures that matter most to `name`, here a few words about your task. `definition`:
/// a symbol's source. `outline`: a file's signatures. `path`: how `name` leads to `to`. `impact`: all
/// that reaches a symbol, with the tests.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CodeGraph {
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

impl CodeGraph {
    pub fn into_query(self) -> Result<Query, &'static str> {
        let name = self.name.ok_or("this query needs `name`");
        Ok(match self.query {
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
        })
    }
}

impl Tool for CodeGraph {
    const NAME: &str = "code_graph";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let subject = format!(
            "{} {}",
            format!("{:?}", self.query).to_lowercase(),
            self.name.as_deref().unwrap_or_default()
        );
        let query = self.into_query()?;
        Ok(Action::blocking(
            subject.trim_end().into(),
            Effect::Read(vec![Place::Workspace("".into())]),
            move || match context.index()?.answer(&query).map_err(|error| error.to_string())? {
                Answer::Definitions(found) if found.len() <= MAX_SOURCES => {
                    sources(&found, &context)
                }
                answer => Ok(shortened(&answer, &query)),
            },
        ))
    }
}

impl Context {
    /// For each of `files` that the graph knows, the other files and the tests that lead to it.
    pub fn impact(&self, files: &[String]) -> String {
        let Ok(index) = self.index() else { return String::new() };
        let describe = |file: &String| {
            let Ok(Answer::Impact { affected, tests }) = index.answer(&Query::Impact(file.clone()))
            else {
                return None;
            };
            let others = |entries: Vec<Entry>| {
                let mut names: Vec<String> = Vec::new();
                for entry in entries.into_iter().filter(|entry| entry.file != *file) {
                    names.extend((!names.contains(&entry.file)).then_some(entry.file));
                }
                if names.is_empty() { "none".into() } else { some_of(&names, MAX_IMPACTED) }
            };
            Some(format!(
                "- `{file}`. Files that reach it: {}. Test code: {}.\n",
                others(affected),
                others(tests)
            ))
        };
        let sources = files.iter().filter(|file| !savant_code_map::is_test_path(file));
        sources
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(describe)
            .collect::<String>()
            .trim_end()
            .into()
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

/// An answer as a model gets it.
pub fn shortened(answer: &Answer, query: &Query) -> Output {
    let (text, has_own_budget) = (answer.to_string(), matches!(query, Query::Map { .. }));
    let (lines, most) = (text.lines().count(), if has_own_budget { usize::MAX } else { MAX_LINES });
    let mut shown: String = text.split_inclusive('\n').take(most).collect();
    shown.extend((lines > most).then(|| {
        format!("[{} more; name a narrower symbol or path]", count(lines - most, "line"))
    }));
    Output::new(shown, count(lines, "line"))
}
