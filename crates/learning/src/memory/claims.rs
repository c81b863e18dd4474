//! When two facts cannot both hold.
//!
//! Judging that is a model's job, which it does by giving a subject. Without one, only two cases are
//! plain enough for code: a sentence and its negation, and "the X is V" with another literal V.

use super::terms::{digest, stem};

const NEGATIONS: &[&str] = &["not", "never"];
/// They come and go with a negation.
const AUXILIARIES: &[&str] = &["do", "does", "always"];
/// With one of these, a sentence and its negation can both be true.
const HEDGES: &[&str] = &[
    "if", "when", "whenever", "unless", "while", "where", "that", "which", "or", "some",
    "sometimes", "often", "may", "might", "only",
];

/// The same for subjects that differ in case, punctuation, articles or endings.
pub(super) fn topic(subject: &str) -> Option<i64> {
    let subject = subject.to_lowercase();
    let words = subject.split(|c: char| !c.is_alphanumeric() && !"+#".contains(c));
    let words: Vec<_> = words.filter(|word| !["", "the"].contains(word)).map(stem).collect();
    (!words.is_empty()).then(|| digest(&words.join(" ")))
}

pub(super) struct Claim {
    /// A hash of the sentence without its negation and its value.
    pub frame: i64,
    is_negated: bool,
    value: Option<String>,
}

impl Claim {
    pub fn of(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches(['.', '!']);
        let (sentence, value) = split_value(text).map_or((text, None), |(a, b)| (a, Some(b)));
        let contractions = [
            ("’", "'"),
            ("can't", "can not"),
            ("cannot", "can not"),
            ("won't", "will not"),
            ("n't", " not"),
            ("no longer", "not"),
        ];
        let spelled = contractions
            .iter()
            .fold(sentence.to_lowercase(), |text, (short, long)| text.replace(short, long));
        let (negations, words): (Vec<_>, Vec<_>) =
            spelled.split_whitespace().partition(|word| NEGATIONS.contains(word));
        let is_hedged = words.iter().any(|word| HEDGES.contains(word));
        if negations.len() > 1 || is_hedged || spelled.contains("not always") {
            return None;
        }
        let words = words.into_iter().filter(|word| !AUXILIARIES.contains(word));
        // Only the verb's "s" may differ. Any other ending can change the sense.
        let words: Vec<_> = words.map(|word| word.strip_suffix('s').unwrap_or(word)).collect();
        let (frame, is_negated) = (digest(&words.join(" ")), !negations.is_empty());
        Some(Self { frame, is_negated, value: value.map(Into::into) })
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        self.frame == other.frame
            && match self.value == other.value {
                true => self.is_negated != other.is_negated,
                false => {
                    let asserts = |claim: &Self| !claim.is_negated && claim.value.is_some();
                    asserts(self) && asserts(other)
                }
            }
    }
}

/// "The port is 80" gives "The port is" and "80". A plain word is no value, because a build can be
/// both slow and reproducible.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let is_definite =
        ["the ", "our ", "my "].iter().any(|start| text.to_lowercase().starts_with(start));
    let links = [" is not ", " is ", " defaults to ", " is set to "];
    let links = links.into_iter().filter(|_| is_definite).chain([" = "]);
    links.filter_map(|link| Some(text.split_at(text.find(link)? + link.len()))).find(
        |(_, value)| {
            let is_quoted = |mark| {
                let inner = value.strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark));
                inner.is_some_and(|inner| !inner.contains(mark))
            };
            let is_literal = value.starts_with(|c: char| c.is_ascii_digit()) || value.contains('/');
            is_quoted('`') || is_quoted('"') || is_literal && !value.contains(' ')
        },
    )
}
