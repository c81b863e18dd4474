//! Keys, tokens and passwords in files. A finding never repeats one.

use savant_code_map::is_test_path;
use savant_common::redact::{credentials, is_secret_name};
use savant_common::text::decode;
use savant_common::{Finding, Severity};

use super::Sighting;
use crate::Subject;
use crate::change::Side;
use crate::rule::{Rule, Weighed};
use crate::syntax::contains_any;

/// In lower case.
const MADE_UP: &[&str] = &[
    "example", "xxxx", "your", "changeme", "placeholder", "dummy", "fake", "sample", "test",
    "redacted",
];
/// Words before `key` or `token` with which those name no secret.
const HARMLESS: &[&str] = &[
    "public", "cache", "sort", "primary", "foreign", "storage", "partition", "idempotency", "page",
    "_env", "_var", "_header", "_name", "_url", "_path", "_file",
];

pub(super) fn sightings(side: &Side) -> Vec<Sighting> {
    within(&side.path, &side.text())
}

/// The credentials in new secret files that nothing ignores.
pub(super) fn exposed(subject: &Subject) -> Vec<Finding> {
    let first = |path: &String| {
        let bytes = savant_workspace::read_regular(&subject.snapshots.root().join(path)).ok()?;
        let (_, finding) = within(path, &decode(&bytes)).into_iter().next()?;
        let (evidence, remedy) = (
            "It holds a credential, and git does not ignore it.".into(),
            "Add it to .gitignore, or take it out.".into(),
        );
        Some(Finding { severity: Severity::Review, evidence, remedy, ..finding })
    };
    subject.exposed.iter().filter_map(first).collect()
}

/// The credentials that `content` has and none of the versions `before` it had.
pub fn brought_by(path: &str, content: &[u8], before: &[Vec<u8>]) -> Vec<Finding> {
    let mut found = within(path, &decode(content));
    for old in
        before.iter().filter(|_| !found.is_empty()).map(|bytes| decode(bytes)).collect::<Vec<_>>()
    {
        found.retain(|(secret, _)| !old.contains(secret));
    }
    found.into_iter().map(|(_, finding)| finding).collect()
}

fn within(path: &str, text: &str) -> Vec<Sighting> {
    let is_aside = is_test_path(path)
        || contains_any(&path.to_lowercase(), &[".md", ".rst", "example", "sample", "fixture"]);
    let is_made_up = |secret: &str| contains_any(&secret.to_lowercase(), MADE_UP);
    let (mut line, mut counted) = (1, 0);
    let shaped = credentials(text).into_iter().filter_map(|range| {
        line += text[std::mem::replace(&mut counted, range.start)..range.start]
            .matches('\n')
            .count() as u32;
        let (before, secret) = (&text[..range.start], &text[range.clone()]);
        let is_in_address = before.ends_with(':') && text[range.end..].starts_with('@');
        let is_for_tests = is_aside || path.ends_with(".rs") && before.contains("#[cfg(test)]");
        let finding = Rule::Credential
            .at(path, line, secret, "This has the shape of a credential.")
            .defect_if(!is_for_tests && !is_in_address);
        (!(is_for_tests && (is_made_up(secret) || is_in_address)))
            .then(|| (secret.to_owned(), finding))
    });
    let mut found: Vec<Sighting> = shaped.collect();
    let is_env = savant_workspace::has_secret_name(path.as_ref());
    let product = text
        .split("#[cfg(test)]")
        .next()
        .filter(|_| !is_aside && !path.contains("lock"))
        .unwrap_or_default();
    for (line, text) in (1..).zip(product.lines()).filter(|(_, text)| text.len() < 400) {
        if let Some((name, secret)) = assigned(text, is_env).filter(|_| {
            found.last().is_none_or(|(_, last)| last.line != line) && credentials(text).is_empty()
        }) {
            found.push((
                secret.into(),
                Rule::Credential.at(
                    path,
                    line,
                    secret,
                    format!("`{name}` is given a fixed secret."),
                ),
            ));
        }
    }
    found
}

/// A name that says it holds a secret, with a value that looks like one.
fn assigned(line: &str, is_unquoted: bool) -> Option<(&str, &str)> {
    let is_likely = contains_any(
        line,
        &["KEY", "Key", "key", "TOKEN", "oken", "SECRET", "ecret", "PASS", "assw", "Bearer "],
    );
    let parts: Vec<&str> = is_likely.then(|| line.split(['"', '\'', '`']).collect())?;
    let quoted = (1..parts.len().saturating_sub(1)).step_by(2).map(|index| {
        (&line[..parts[..index].iter().map(|part| part.len() + 1).sum::<usize>() - 1], parts[index])
    });
    let mut candidates = quoted.chain(
        line.split_once('=')
            .filter(|_| is_unquoted)
            .map(|(name, value)| (&line[..=name.len()], value.trim())),
    );
    candidates.find_map(|(before, value)| {
        let (is_bearer, value) =
            value.strip_prefix("Bearer ").map_or((false, value), |token| (true, token));
        let has = |test: fn(&char) -> bool| value.chars().any(|c| test(&c));
        let is_random = value.len() >= 8
            && !value.contains([' ', '{', '<', '(', '\\'])
            && !value.starts_with(['/', '.', '$'])
            && !value.contains("://")
            && has(char::is_ascii_digit)
            && has(char::is_ascii_alphabetic)
            && has(char::is_ascii_lowercase) | !value.contains('_');
        let follows_name = before.trim_end().ends_with(['=', ':', ',', '|', '?'])
            || before.ends_with(" or ")
            || before.ends_with("from(");
        let name = crate::syntax::words(before)
            .filter(|word| names_a_secret(word))
            .last()
            .filter(|_| follows_name);
        name.or(is_bearer.then_some("Authorization"))
            .filter(|_| is_random && !contains_any(&value.to_lowercase(), &MADE_UP[..5]))
            .map(|name| (name, value))
    })
}

fn names_a_secret(name: &str) -> bool {
    let lower = name.to_lowercase();
    let is_plain = ["key", "keys", "auth", "cookie", "pat", "pass"].contains(&lower.as_str());
    is_secret_name(name) && !is_plain && !contains_any(&lower, HARMLESS)
}
