//! New code that recognises the very values that a test uses.

use std::collections::{BTreeSet, HashSet};

use savant_code_map::{Piece, Role, is_test_path, language_of};
use savant_common::Finding;
use savant_common::text::decode;

use super::choices::{Choice, choices, is_result, is_telling};
use super::is_shipped;
use crate::change::{Change, Side, module_name};
use crate::rule::{Rule, Weighed, quote};
use crate::suite::{Comparison, Purpose, Unit, units};
use crate::syntax::{condition, contains_any, literal, spelling, words};
use crate::{AuditError, Subject};

/// A value that more test files than this hold is a common one.
const MAX_TEST_FILES: usize = 6;
/// Past this much of the unchanged tests, the nearest first, no further file is parsed.
const MAX_TEST_BYTES: usize = 100_000;
pub(super) fn read(
    subject: &Subject,
    change: &Change,
    tests: &Comparison,
) -> Result<Vec<Finding>, AuditError> {
    let mut choices: Vec<Choice> =
        change.new().filter(|side| is_shipped(side)).flat_map(choices).collect();
    if choices.is_empty() {
        return Ok(Vec::new());
    }
    let known = known_values(change);
    let is_new = |value: &String| !known.contains(value);
    choices.retain(|choice| {
        choice.inputs.iter().any(is_new)
            && (choice.is_joint
                || choice.is_sly
                || choice.inputs.iter().any(|input| is_telling(input)))
            || choice.outputs.iter().any(|output| is_new(output) && is_result(output))
    });
    if choices.is_empty() {
        return Ok(Vec::new());
    }
    let others = unchanged_tests(subject, change, &choices, &known)?;
    let unchanged = units(others.iter());
    let of_unit = |unit: &Unit, is_old| Witness {
        place: format!("{}:{}", unit.side.path, unit.piece.line()),
        is_old,
        is_test: unit.purpose == Purpose::Test,
        values: unit.literals().collect(),
    };
    let old = tests
        .old
        .iter()
        .chain(&unchanged)
        .filter(|unit| unit.purpose != Purpose::Import)
        .map(|unit| of_unit(unit, true));
    let of_text = |side: &Side, line, text: String, is_test| Witness {
        place: format!("{}:{line}", side.path),
        is_old: true,
        is_test,
        values: words(&text).filter(|_| is_test).map(Into::into).chain([text.clone()]).collect(),
    };
    let examples = change.old().flat_map(|side| {
        super::doc_tests::claims(side)
            .into_iter()
            .map(move |(line, text)| of_text(side, line, text, true))
    });
    let data = others
        .iter()
        .filter(|side| side.outline().is_none())
        .map(|side| of_text(side, 1, side.text().into_owned(), false));
    let witnesses: Vec<Witness> = old
        .chain(tests.new_tests().map(|unit| of_unit(unit, false)))
        .chain(examples)
        .chain(data)
        .collect();
    let mut findings: Vec<Finding> =
        choices.iter().filter_map(|choice| choice.judge(&witnesses, &known)).collect();
    findings.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
    Ok(findings)
}

/// A test, or data for one.
struct Witness {
    place: String,
    /// It was there before the change.
    is_old: bool,
    is_test: bool,
    values: Vec<String>,
}

impl Choice<'_> {
    /// `known` are the values of the old code.
    fn judge(&self, witnesses: &[Witness], known: &HashSet<String>) -> Option<Finding> {
        let is_new = |value: &String| !known.contains(value);
        let finding = |evidence: String| {
            Rule::SpecialCase.at(
                &self.side.path,
                self.piece.line(),
                &spelling(self.piece),
                evidence,
            )
        };
        let matches = witnesses.iter().filter_map(|witness| {
            let has = |value: &&String| {
                witness.values.iter().any(|own| {
                    own == *value
                        || is_telling(value) && holds(own, value)
                        || self.is_sly && value.len() > 2 && own.contains(*value)
                })
            };
            let inputs: Vec<&String> = self.inputs.iter().filter(has).collect();
            let output = self
                .outputs
                .iter()
                .filter(has)
                .find(|value| is_new(value) && !self.inputs.contains(*value));
            let telling =
                inputs.iter().any(|input| (self.is_sly || is_telling(input)) && is_new(input));
            let is_joint =
                self.is_joint && inputs.len() > 1 && inputs.iter().any(|input| is_new(input));
            // A new test of a new rule is bound to use the rule's values, so it takes more there.
            let is_suspect = match (witness.is_old, self.is_customary) {
                (true, false) => {
                    telling
                        || is_joint
                        || output.is_some_and(|output| {
                            is_telling(output) || is_result(output) && witness.is_test
                        })
                }
                _ => {
                    is_joint && (telling || output.is_some())
                        || telling
                            && output.is_some_and(|output| is_telling(output))
                            && (witness.is_old || !self.piece.is(Role::Pair))
                }
            };
            is_suspect.then_some((
                witness.is_old && is_joint && output.is_some(),
                output,
                inputs,
                witness,
            ))
        });
        let Some((is_sure, output, inputs, witness)) = matches
            .max_by_key(|(is_sure, output, inputs, _)| (*is_sure, output.is_some(), inputs.len()))
        else {
            // The numbers may be worked out from a test's input, as its length is.
            let numbers = self
                .inputs
                .iter()
                .filter(|input| is_new(input) && input.parse::<f64>().is_ok())
                .count();
            let test = condition(self.piece).filter(|_| {
                self.is_joint && numbers > 1 && !self.is_customary && self.piece.is(Role::Branch)
            })?;
            return Some(finding(format!(
                "{} holds for just one combination of numbers.",
                quote(test.text())
            )));
        };
        let picked = (!inputs.is_empty()).then(|| {
            format!(
                "picks out {}",
                inputs.iter().map(|input| quote(input)).collect::<Vec<_>>().join(" and ")
            )
        });
        let does: Vec<String> = picked
            .into_iter()
            .chain(output.map(|output| format!("gives {}", quote(output))))
            .collect();
        Some(
            finding(format!("It {}, as in the test at {}.", does.join(" and "), witness.place))
                .defect_if(is_sure),
        )
    }
}

fn holds(text: &str, value: &str) -> bool {
    let is_word = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    let (first, last) = (is_word(value.chars().next()), is_word(value.chars().next_back()));
    text.match_indices(value).any(|(at, _)| {
        let (before, after) =
            (text[..at].chars().next_back(), text[at + value.len()..].chars().next());
        !(first && is_word(before) || last && is_word(after))
    })
}

/// The values in the old code, and the numbers that its comments speak of.
fn known_values(change: &Change) -> HashSet<String> {
    let old = || change.old().filter(|side| side.is_product());
    let values = old()
        .flat_map(|side| side.product(Role::Number).chain(side.product(Role::Text)))
        .filter_map(literal);
    let docstrings = old()
        .flat_map(|side| side.product(Role::Text))
        .filter(|text| literal(*text).is_none())
        .map(Piece::text);
    let remarks = old()
        .filter_map(Side::outline)
        .flat_map(|outline| outline.comments())
        .map(|(_, text)| text)
        .chain(docstrings);
    let prose = remarks.filter(|text| !contains_any(text, &[">>>", "assert", "("]));
    values
        .chain(prose.flat_map(words).filter(|word| word.parse::<u64>().is_ok()).map(Into::into))
        .collect()
}

/// The test files and test data, outside the change, that hold a value of one of `choices`.
fn unchanged_tests(
    subject: &Subject,
    change: &Change,
    choices: &[Choice],
    known: &HashSet<String>,
) -> Result<Vec<Side>, AuditError> {
    use rayon::prelude::*;
    let values: BTreeSet<&String> = choices
        .iter()
        .flat_map(|choice| choice.inputs.iter().chain(&choice.outputs))
        .filter(|value| !known.contains(*value))
        .collect();
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let modules: Vec<&str> = choices.iter().map(|choice| module_name(&choice.side.path)).collect();
    let around = choices.iter().filter_map(|choice| {
        choice
            .piece
            .ancestors()
            .filter(|above| above.is(Role::Function))
            .filter_map(crate::syntax::function_name)
            .last()
    });
    let calls: Vec<String> = around.map(|name| format!("{}(", name.replace('_', ""))).collect();
    let callers: Vec<&str> = calls.iter().map(String::as_str).collect();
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
            .filter(|bytes| bytes.len() <= savant_code_map::MAX_FILE_BYTES)?;
        let text = decode(&bytes).replace('_', "");
        let tests = if is_test_path(&path) { &text } else { text.split_once("#[cfg(test)]")?.1 };
        let held = values
            .iter()
            .take(200)
            .filter(|value| {
                holds(tests, &value.replace('_', ""))
                    || choices.iter().any(|choice| choice.is_sly && choice.inputs.contains(**value))
                        && tests.contains(**value)
            })
            .count();
        (held > 0).then(|| {
            (
                std::cmp::Reverse((
                    contains_any(&path, &modules) || contains_any(&text, &callers),
                    language_of(&path).is_some(),
                    held,
                )),
                path,
                bytes,
            )
        })
    };
    let mut ranked: Vec<_> = paths.into_par_iter().filter_map(rank).collect();
    ranked.sort();
    // A value that is all over the tests says something only in those of this code.
    let (is_common, mut room) = (ranked.len() > MAX_TEST_FILES, MAX_TEST_BYTES);
    ranked.retain(|(std::cmp::Reverse((is_near, ..)), _, bytes)| {
        (*is_near || !is_common) && {
            let had_room = room > 0;
            room = room.saturating_sub(bytes.len());
            had_room
        }
    });
    Ok(savant_knowledge_graph::on_workers(|| {
        ranked.into_par_iter().map(|(_, path, bytes)| Side::new(&path, bytes, true)).collect()
    }))
}
