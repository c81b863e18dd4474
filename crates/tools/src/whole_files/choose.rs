//! Chooses the files to show a model that cannot ask for them.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use savant_echo::Place;
use savant_workspace::{Excerpt, Location, TextFile, WorkspacePath};

use crate::Context;

/// Only so many files are opened to compare their words with the task's.
const MAX_CANDIDATES: usize = 5_000;
const MAX_NAMED_OTHERS: usize = 40;
const SOURCE_ENDINGS: &[&str] = &[
    "c", "cc", "cjs", "cpp", "cs", "css", "go", "h", "hpp", "html", "java", "js", "jsx", "kt",
    "lua", "mjs", "php", "py", "rb", "rs", "sh", "sql", "swift", "ts", "tsx",
];

struct Candidate {
    name: String,
    path: WorkspacePath,
    bytes: Vec<u8>,
    file: TextFile,
    /// The words of the clues that occur in it.
    hits: BTreeSet<usize>,
    score: f64,
}

/// The files that `clues` (the task, and any failure) point to, as far as they fit and `may_read`
/// allows. A file that the model already knows as it is now is not shown again.
pub fn show_relevant(context: &Context, clues: &str, may_read: impl Fn(Place) -> bool) -> String {
    let root = context.workspace.root();
    let names = context.scope(root.to_owned(), None).map(|scope| scope.files()).unwrap_or_default();
    let mentioned: HashSet<&str> = clues
        .split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))
        .map(|word| word.trim_end_matches('.'))
        .collect();
    let is_mentioned = |name: &str| mentioned.contains(name.rsplit('/').next().unwrap_or(name));
    let is_source = |name: &str| {
        name.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
    };
    let mut eligible: Vec<&String> =
        names.iter().filter(|name| is_mentioned(name) || is_source(name)).collect();
    eligible.sort_by_key(|name| !is_mentioned(name));

    let vocabulary: Vec<&str> = words(clues).collect::<BTreeSet<_>>().into_iter().collect();
    let load = |name: &String| {
        let location =
            context.locate(name).ok().filter(|location| may_read(context.place(location)))?;
        let Location::Inside(path) = location else { return None };
        let bytes = context
            .workspace
            .read(&path)
            .ok()?
            .filter(|bytes| bytes.len() <= context.output_bytes)?;
        let file = TextFile::decode(&bytes)?;
        let hits = words(name)
            .chain(words(file.text()))
            .filter_map(|word| vocabulary.binary_search(&word).ok())
            .collect();
        Some(Candidate { name: name.clone(), path, bytes, file, hits, score: 0.0 })
    };
    let mut candidates: Vec<Candidate> =
        eligible.into_iter().take(MAX_CANDIDATES).filter_map(load).collect();
    // A word says more about a file the fewer files have it.
    let mut spread = vec![0.0; vocabulary.len()];
    candidates.iter().flat_map(|candidate| &candidate.hits).for_each(|word| spread[*word] += 1.0);
    for candidate in &mut candidates {
        let mention = if is_mentioned(&candidate.name) { 100.0 } else { 0.0 };
        candidate.score =
            mention + candidate.hits.iter().map(|word| 1.0 / spread[*word]).sum::<f64>();
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));

    let (mut text, mut room, mut chosen) = (String::new(), context.output_bytes, HashSet::new());
    for Candidate { name, path, bytes, file, .. } in &candidates {
        let Some(left) = room.checked_sub(bytes.len() + name.len() + 16) else { continue };
        room = left;
        chosen.insert(name);
        if !context.editor.memory().knows(path, bytes) {
            let total_lines = file.text().lines().count();
            context.editor.memory().shown(
                path,
                bytes,
                Excerpt { lines: 0..total_lines, total_lines },
            );
            let fence = if file.text().contains("```") { "````" } else { "```" };
            let _ = write!(
                text,
                "{name}\n{fence}\n{}\n{fence}\n\n",
                file.text().trim_end_matches('\n')
            );
        }
    }
    let others = names.iter().filter(|name| !chosen.contains(name) && !name.starts_with('.'));
    let others: Vec<&str> = others.take(MAX_NAMED_OTHERS).map(String::as_str).collect();
    if !text.is_empty() && !others.is_empty() {
        let _ = write!(text, "Other files, not shown: {}\n\n", others.join(", "));
    }
    text
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() >= 3)
}
