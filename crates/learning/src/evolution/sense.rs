//! What code can tell of a line's meaning: its words, and whether it says yes or no to them.

use std::collections::BTreeSet;

const DENIALS: &[&str] = &["avoid", "cannot", "don", "doesn", "never", "no", "not", "stop"];
const FILLERS: &[&str] = &[
    "a", "all", "always", "an", "and", "any", "are", "as", "be", "by", "can", "do", "does", "ever",
    "for", "in", "is", "it", "may", "must", "of", "on", "or", "please", "prefer", "prefers", "s",
    "should", "t", "that", "the", "to", "use", "user", "uses", "using", "wants", "with", "you",
    "your",
];
/// What follows one of these is denied.
const CONTRASTS: &[&str] = &[", not ", " instead of ", " rather than "];
const BREAKS: &[&str] = &[". ", "; ", " but ", ", never "];

pub(crate) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub(super) fn is_same(one: &str, other: &str) -> bool {
    words(one) == words(other) && !words(one).is_empty()
}

/// The lines of `new` that `old` lacks.
pub(super) fn added(old: &str, new: &str) -> Vec<String> {
    let known: BTreeSet<_> = old.lines().map(words).collect();
    new.lines()
        .filter(|line| !line.trim().is_empty() && !known.contains(&words(line)))
        .map(Into::into)
        .collect()
}

pub(crate) fn telling_words(text: &str) -> Vec<String> {
    words(text).into_iter().filter(|word| !FILLERS.contains(&&**word)).collect()
}

/// Those that carry meaning, without their endings.
pub(crate) fn stems(text: &str) -> BTreeSet<String> {
    let telling = telling_words(text).into_iter().filter(|word| !DENIALS.contains(&&**word));
    let stem = |word: String| {
        let root = ["ing", "ed", "es", "s", "e"]
            .iter()
            .find_map(|end| word.strip_suffix(end).filter(|root| root.len() > 2));
        let mut letters: Vec<char> = root.unwrap_or(&word).chars().collect();
        letters.dedup();
        letters.into_iter().collect()
    };
    telling.map(stem).collect()
}

pub(super) struct Clause {
    pub text: String,
    pub is_denial: bool,
}

pub(super) fn clauses(line: &str) -> Vec<Clause> {
    let line = BREAKS
        .iter()
        .fold(line.to_lowercase(), |line, mark| line.replace(mark, &format!("\n{}", &mark[1..])));
    let line = CONTRASTS.iter().fold(line, |line, mark| line.replace(mark, "\nnot "));
    let clause = |text: &str| Clause {
        is_denial: words(text).iter().any(|word| DENIALS.contains(&&**word)),
        text: text.into(),
    };
    line.lines().map(clause).collect()
}

/// Whether `line` says no to all that a clause of `rule` says yes to, or the other way round.
pub(super) fn opposes(line: &str, rule: &str) -> bool {
    let rules = clauses(rule);
    clauses(line).iter().any(|own| {
        let said = stems(&own.text);
        rules.iter().filter(|rule| rule.is_denial != own.is_denial).any(|rule| {
            let ruled = stems(&rule.text);
            !ruled.is_empty() && ruled.is_subset(&said) || said.len() > 1 && said.is_subset(&ruled)
        })
    })
}
