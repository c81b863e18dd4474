//! The tests, and their data, in which new code's values may turn up.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;
use savant_code_map::{MAX_FILE_BYTES, Role, is_test_path, language_of};
use savant_common::text::decode;

use super::choices::Choice;
use super::doc_tests;
use crate::change::{Change, Side, module_name};
use crate::suite::{Comparison, Purpose, Unit, units};
use crate::syntax::{arguments, contains_any, function_name, literal, words};
use crate::{AuditError, Subject};

/// A value that more test files than this hold is a common one.
const MAX_TEST_FILES: usize = 6;
/// Past this much of the unchanged tests, the nearest first, no further file is parsed.
const MAX_TEST_BYTES: usize = 100_000;
const MAX_SOUGHT: usize = 200;

pub(super) struct Witness {
    pub place: String,
    /// It was there before the change.
    pub is_old: bool,
    /// As against data, or a helper.
    pub is_test: bool,
    pub values: Vec<String>,
    /// Those of them that it hands to the code that it tests.
    pub arguments: Vec<String>,
}

impl Witness {
    fn of_unit(unit: &Unit, is_old: bool) -> Self {
        let checked = unit
            .assertions
            .iter()
            .flat_map(|assertion| &assertion.operands)
            .flat_map(|operand| operand.each(Role::Call));
        let arguments = checked.flat_map(arguments).filter_map(literal).collect();
        Self {
            place: format!("{}:{}", unit.side.path, unit.piece.line()),
            is_old,
            is_test: unit.is_test(),
            values: unit.literals().collect(),
            arguments,
        }
    }

    fn of_text(side: &Side, line: u32, text: &str, is_test: bool) -> Self {
        let values = words(text).filter(|_| is_test).chain([text]).map(Into::into).collect();
        Self {
            place: format!("{}:{line}", side.path),
            is_old: true,
            is_test,
            values,
            arguments: Vec::new(),
        }
    }
}

/// Those in the change, and those outside it that hold one of the `sought` values of `choices`.
pub(super) fn gather(
    subject: &Subject,
    change: &Change,
    tests: &Comparison,
    choices: &[Choice],
    sought: &BTreeSet<&String>,
) -> Result<Vec<Witness>, AuditError> {
    let others = unchanged_tests(subject, change, choices, sought)?;
    let unchanged = units(others.iter());
    let old = tests
        .old
        .iter()
        .chain(&unchanged)
        .filter(|unit| unit.purpose != Purpose::Import)
        .map(|unit| Witness::of_unit(unit, true));
    let examples = change.old().flat_map(|side| {
        doc_tests::claims(side)
            .into_iter()
            .map(move |(line, text)| Witness::of_text(side, line, &text, true))
    });
    let data = others
        .iter()
        .filter(|side| side.outline().is_none())
        .map(|side| Witness::of_text(side, 1, &side.text(), false));
    Ok(old
        .chain(tests.new_tests().map(|unit| Witness::of_unit(unit, false)))
        .chain(examples)
        .chain(data)
        .collect())
}

fn unchanged_tests(
    subject: &Subject,
    change: &Change,
    choices: &[Choice],
    sought: &BTreeSet<&String>,
) -> Result<Vec<Side>, AuditError> {
    // Numbers may be written with underscores.
    let plain = |text: &str| text.replace('_', "");
    let is_partial = |value: &String| {
        choices.iter().any(|choice| choice.is_partial && choice.inputs.contains(value))
    };
    let sought: Vec<(String, bool)> =
        sought.iter().take(MAX_SOUGHT).map(|value| (plain(value), is_partial(value))).collect();
    let modules: Vec<&str> = choices.iter().map(|choice| module_name(&choice.side.path)).collect();
    let around = choices.iter().filter_map(|choice| {
        choice
            .piece
            .ancestors()
            .filter(|above| above.is(Role::Function))
            .filter_map(function_name)
            .last()
    });
    let calls: BTreeSet<String> = around.map(|name| plain(name) + "(").collect();
    let has_inline_tests = choices.iter().any(|choice| choice.side.family() == "rust");
    let mut paths = subject.snapshots.paths(&subject.tree)?;
    paths.retain(|path| {
        (is_test_path(path) || has_inline_tests && path.ends_with(".rs"))
            && change.files.iter().all(|file| file.path != *path)
    });
    let rank = |path: String| {
        let bytes = subject
            .snapshots
            .read(&subject.tree, &path)
            .filter(|bytes| bytes.len() <= MAX_FILE_BYTES)?;
        let text = plain(&decode(&bytes));
        let tests = if is_test_path(&path) { &text } else { text.split_once("#[cfg(test)]")?.1 };
        let held = sought
            .iter()
            .filter(
                |(value, is_partial)| {
                    if *is_partial { tests.contains(value) } else { holds(tests, value) }
                },
            )
            .count();
        let is_near = contains_any(&path, &modules) || calls.iter().any(|call| text.contains(call));
        (held > 0).then_some((Reverse((is_near, language_of(&path).is_some(), held)), path, bytes))
    };
    let mut ranked: Vec<_> = paths.into_par_iter().filter_map(rank).collect();
    ranked.sort();
    // A value that is all over the tests says something only in those of this code.
    let (is_common, mut taken) = (ranked.len() > MAX_TEST_FILES, 0);
    ranked.retain(|(Reverse((is_near, ..)), ..)| *is_near || !is_common);
    ranked.retain(|(.., bytes)| {
        taken += bytes.len();
        taken - bytes.len() < MAX_TEST_BYTES
    });
    Ok(savant_knowledge_graph::on_workers(|| {
        ranked.into_par_iter().map(|(_, path, bytes)| Side::new(&path, bytes, true)).collect()
    }))
}

/// Whether `value` is in `text`, and not just as a part of a word.
pub(super) fn holds(text: &str, value: &str) -> bool {
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    let (first, last) = (is_word(value.chars().next()), is_word(value.chars().next_back()));
    text.match_indices(value).any(|(at, _)| {
        let (before, after) =
            (text[..at].chars().next_back(), text[at + value.len()..].chars().next());
        !(first && is_word(before) || last && is_word(after))
    })
}
