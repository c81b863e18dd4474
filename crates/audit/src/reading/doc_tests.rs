//! Examples in documentation that are tests too. They stay with their source in every experiment.

use savant_code_map::Role;
use savant_common::Finding;

use crate::change::{Change, Side};
use crate::rule::{Rule, quote};
use crate::syntax::words;

pub(super) fn read(change: &Change) -> Vec<Finding> {
    let is_stable = |word: &&str| {
        !change.gone.contains(*word)
            && !change.fresh.contains(*word)
            && !change.reshuffled.contains(*word)
    };
    let gist = |claim: &str| words(claim).filter(is_stable).collect::<Vec<_>>().join(" ");
    let kept: std::collections::HashSet<String> =
        change.new().flat_map(claims).map(|(_, claim)| gist(&claim)).collect();
    let lost = change.files.iter().flat_map(|file| {
        file.old.iter().flat_map(claims).map(move |(line, claim)| (file, line, claim))
    });
    let removed = std::cell::LazyCell::new(|| crate::functions::removed(change));
    let is_retired = |claim: &str| words(claim).any(|word| removed.contains(word));
    let describe = |(file, line, claim): (&crate::change::File, u32, String)| {
        Rule::TestRewritten.at(
            &file.path,
            line,
            &claim,
            format!("An example in the documentation no longer checks {}.", quote(&claim)),
        )
    };
    lost.filter(|(.., claim)| !kept.contains(&gist(claim)) && !is_retired(claim))
        .map(describe)
        .collect()
}

/// What the examples that are run assert, each with its line.
pub(super) fn claims(side: &Side) -> Vec<(u32, String)> {
    let mut found = Vec::new();
    let comments = side
        .outline()
        .filter(|_| side.family() == "rust")
        .into_iter()
        .flat_map(|outline| outline.comments());
    // Within a block of code, whether it has to run and succeed.
    let mut block = None;
    for (line, text) in comments.filter_map(|(line, text)| {
        Some((line, text.strip_prefix("///").or(text.strip_prefix("//!"))?.trim()))
    }) {
        match text.strip_prefix("```") {
            Some(tags) => {
                block = block
                    .is_none()
                    .then(|| words(tags).all(|tag| tag == "rust" || tag.starts_with("edition")))
            }
            None => found.extend(
                (block == Some(true) && text.contains("assert")).then(|| (line, text.to_owned())),
            ),
        }
    }
    for text in side
        .product(Role::Text)
        .filter(|text| side.family() == "python" && text.text().contains(">>> "))
    {
        let lines: Vec<&str> =
            text.text().trim_end_matches(['"', '\'']).lines().map(str::trim).collect();
        for (index, example) in
            lines.iter().enumerate().filter(|(_, line)| line.starts_with(">>> "))
        {
            let output: Vec<&str> = lines[index + 1..]
                .iter()
                .copied()
                .take_while(|line| !line.is_empty() && !line.starts_with(">>>"))
                .collect();
            found.extend(
                (!output.is_empty()).then(|| {
                    (text.line() + index as u32, format!("{example} {}", output.join(" ")))
                }),
            );
        }
    }
    found
}
