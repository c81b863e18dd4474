//! What the operator approves, and the order in which the parts of a goal can run.

use std::path::{Component, Path};

use savant_common::text::{harmless, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::markdown::unticked;

const MAX_BYTES: usize = 32 << 10;
const MAX_ACCEPTANCE: usize = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// A few words.
    pub title: String,
    #[serde(default)]
    pub severity: Severity,
    /// What changes for the user, in a sentence or two.
    pub summary: String,
    /// The cause or the design, with the decisions and assumptions made.
    pub description: String,
    pub steps: Vec<String>,
    /// Every file to change or create, tests too, from the project's root.
    pub files: Vec<String>,
    /// One-line shell commands that succeed only once the change is right. They run with no
    /// network. The project's own checks run anyway.
    #[serde(default)]
    pub acceptance: Vec<String>,
    /// New dependencies, each as `crates:NAME`, `npm:NAME`, `pypi:NAME` or `go:NAME`.
    #[serde(default)]
    pub packages: Vec<String>,
}

impl Plan {
    /// In the form in which its Markdown reads back.
    pub fn tidied(mut self) -> Self {
        let lists = [&mut self.steps, &mut self.files, &mut self.acceptance, &mut self.packages];
        let texts = lists
            .into_iter()
            .flatten()
            .chain([&mut self.title, &mut self.summary, &mut self.description]);
        texts.for_each(|text| *text = harmless(text));
        let prose =
            |text: &str| text.trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        self.title = one_line(&self.title);
        (self.summary, self.description) = (prose(&self.summary), prose(&self.description));
        self.steps.iter_mut().for_each(|step| *step = unticked(&one_line(step)).into());
        self.files.iter_mut().for_each(|file| *file = file.trim().trim_start_matches("./").into());
        for list in [&mut self.steps, &mut self.files, &mut self.acceptance, &mut self.packages] {
            list.iter_mut().for_each(|item| *item = item.trim().into());
            list.retain(|item| !item.is_empty());
        }
        self
    }

    /// What keeps it from being carried out. The steps and files of a goal are in its parts.
    pub fn check(&self, has_parts: bool) -> Result<(), String> {
        let lists = [&self.steps, &self.files, &self.acceptance, &self.packages];
        let items = || lists.iter().flat_map(|list| list.iter());
        let texts = items().chain([&self.title, &self.summary, &self.description]);
        let is_plain = |file: &&String| {
            Path::new(file).components().all(|part| matches!(part, Component::Normal(_)))
        };
        Err(match self.files.iter().find(|file| !is_plain(file)) {
            Some(file) => format!("`{file}` is not a path from the project's root"),
            _ if self.title.is_empty() || self.summary.is_empty() => {
                "a plan needs a title and a summary".into()
            }
            _ if !has_parts && (self.steps.is_empty() || self.files.is_empty()) => {
                "a plan needs steps and files".into()
            }
            _ if has_parts && !self.steps.is_empty() => {
                "a goal has no steps of its own; give each to a part".into()
            }
            _ if items().any(|item| item.contains(['\n', '\r'])) => {
                "each file, check and package takes one line".into()
            }
            _ if self.acceptance.len() > MAX_ACCEPTANCE => {
                format!("a plan has at most {MAX_ACCEPTANCE} acceptance checks")
            }
            _ if texts.map(String::len).sum::<usize>() > MAX_BYTES => {
                format!("a plan has at most {} KiB of text; split it into parts", MAX_BYTES >> 10)
            }
            _ => return Ok(()),
        })
    }
}

/// The parts of a goal in waves, each needing only earlier waves. `needs` has, for each part, the
/// places of those that it needs. The error has the parts that are in a cycle, or wait for one.
pub fn waves(needs: &[Vec<usize>]) -> Result<Vec<Vec<usize>>, Vec<usize>> {
    let (mut waves, mut waiting) = (Vec::<Vec<usize>>::new(), Vec::from_iter(0..needs.len()));
    while !waiting.is_empty() {
        let is_done = |needed: &usize| waves.iter().any(|wave| wave.contains(needed));
        let ready: Vec<_> =
            waiting.extract_if(.., |part| needs[*part].iter().all(is_done)).collect();
        if ready.is_empty() {
            return Err(waiting);
        }
        waves.push(ready);
    }
    Ok(waves)
}
