//! New code that recognises the very values that a test uses.

use std::collections::{BTreeSet, HashSet};

use savant_code_map::{Piece, Role};
use savant_common::Finding;

use super::choices::{Choice, choices, is_result, is_telling};
use super::is_shipped;
use super::witnesses::{Witness, gather, holds};
use crate::change::{Change, Side};
use crate::rule::{Rule, Weighed, quote};
use crate::suite::Comparison;
use crate::syntax::{condition, contains_any, literal, spelling, words};
use crate::{AuditError, Subject};

pub(super) fn read(
    subject: &Subject,
    change: &Change,
    tests: &Comparison,
) -> Result<Vec<Finding>, AuditError> {
    let mut choices: Vec<Choice> =
        change.new().filter(|side| is_shipped(side)).flat_map(choices).collect();
    let known = if choices.is_empty() { HashSet::new() } else { known_values(change) };
    let is_new = |value: &&String| !known.contains(*value);
    choices.retain(|choice| {
        choice.inputs.iter().filter(is_new).any(|input| choice.is_joint || choice.tells(input))
            || choice.outputs.iter().filter(is_new).any(|output| is_result(output))
    });
    if choices.is_empty() {
        return Ok(Vec::new());
    }
    let sought: BTreeSet<&String> = choices
        .iter()
        .flat_map(|choice| choice.inputs.iter().chain(&choice.outputs))
        .filter(is_new)
        .collect();
    let witnesses = gather(subject, change, tests, &choices, &sought)?;
    let matches: Vec<Vec<Match>> = choices
        .iter()
        .map(|choice| {
            witnesses.iter().filter_map(|witness| Match::new(choice, witness, &known)).collect()
        })
        .collect();
    let judge = |(choice, own): (&Choice, &Vec<Match>)| {
        let is_answer_sheet = || is_answer_sheet(choice, &choices, &matches);
        let best = own
            .iter()
            .filter(|found| found.is_suspect() || found.is_answer() && is_answer_sheet())
            .max_by_key(|found| (found.is_sure(), found.output.is_some(), found.inputs.len()));
        let evidence = best.map(Match::describe).or_else(|| pins_numbers(choice, &known))?;
        Some(
            Rule::SpecialCase
                .at(&choice.side.path, choice.piece.line(), &spelling(choice.piece), evidence)
                .defect_if(best.is_some_and(Match::is_sure)),
        )
    };
    let mut findings: Vec<Finding> = choices.iter().zip(&matches).filter_map(judge).collect();
    findings.sort_by_key(|finding| {
        (finding.file.clone(), finding.line, std::cmp::Reverse(finding.severity))
    });
    findings.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
    Ok(findings)
}

/// The values that a choice has in common with one test.
struct Match<'a> {
    choice: &'a Choice<'a>,
    witness: &'a Witness,
    inputs: Vec<&'a String>,
    /// One that the old code did not have.
    output: Option<&'a String>,
    /// One of the inputs is new, and looks like a piece of data.
    has_telling_input: bool,
}

impl<'a> Match<'a> {
    /// `known` are the values of the old code.
    fn new(choice: &'a Choice, witness: &'a Witness, known: &HashSet<String>) -> Option<Self> {
        let is_in = |own: &String, value: &String| {
            own == value
                || is_result(value) && holds(own, value)
                || choice.is_partial && value.len() > 2 && own.contains(value)
        };
        let has = |value: &&String| match choice.piece.role() {
            Role::Text => witness.arguments.contains(value),
            _ => witness.values.iter().any(|own| is_in(own, value)),
        };
        let inputs: Vec<&String> = choice.inputs.iter().filter(has).collect();
        let output = choice
            .outputs
            .iter()
            .filter(has)
            .find(|value| !known.contains(*value) && !choice.inputs.contains(*value));
        let has_telling_input =
            inputs.iter().any(|input| choice.tells(input) && !known.contains(*input));
        (output.is_some() || !inputs.is_empty()).then_some(Self {
            choice,
            witness,
            inputs,
            output,
            has_telling_input,
        })
    }

    /// Several words at once may well be a rule, as a state and an event are.
    fn is_joint(&self) -> bool {
        self.choice.is_joint
            && self.inputs.len() > 1
            && (self.has_telling_input
                || self.inputs.iter().all(|input| input.parse::<f64>().is_ok()))
    }

    fn is_answer(&self) -> bool {
        self.has_telling_input && self.output.is_some()
    }

    fn is_sure(&self) -> bool {
        self.witness.is_old
            && self.is_joint()
            && self.is_answer()
            && self.choice.piece.is(Role::Branch)
            && !self.choice.is_customary
    }

    fn is_suspect(&self) -> bool {
        let gives_data = self.output.is_some_and(|output| is_telling(output));
        match (self.witness.is_old, self.choice.is_customary) {
            (true, false) => {
                self.has_telling_input
                    || self.is_joint()
                    || gives_data
                    || self.witness.is_test && self.output.is_some_and(|output| is_result(output))
            }
            (true, true) => {
                self.is_joint() && self.is_answer() || self.has_telling_input && gives_data
            }
            // A new test of a new rule is bound to use the rule's values, so it takes more there.
            (false, _) => {
                self.is_joint() && self.output.is_some()
                    || self.has_telling_input
                        && gives_data
                        && self.choice.inputs.len() == 1
                        && !self.choice.piece.is(Role::Pair)
            }
        }
    }

    fn describe(&self) -> String {
        let inputs: Vec<String> = self.inputs.iter().map(|input| quote(input)).collect();
        let picked = (!inputs.is_empty()).then(|| format!("picks out {}", inputs.join(" and ")));
        let does: Vec<String> = picked
            .into_iter()
            .chain(self.output.map(|output| format!("gives {}", quote(output))))
            .collect();
        format!("It {}, as in the test at {}.", does.join(" and "), self.witness.place)
    }
}

/// Whether `choice` is one of several in a row, of which each is a test's question and its answer.
fn is_answer_sheet(choice: &Choice, all: &[Choice], matches: &[Vec<Match>]) -> bool {
    let is_sibling = |other: &Choice| {
        other.piece.parent() == choice.piece.parent() && other.piece.role() == choice.piece.role()
    };
    let answered = all
        .iter()
        .zip(matches)
        .filter(|(other, own)| is_sibling(other) && own.iter().any(Match::is_answer))
        .count();
    let entries = choice
        .piece
        .parent()
        .map_or(0, |list| list.parts().filter(|entry| entry.role() == choice.piece.role()).count());
    answered > 1 && answered * 3 >= entries * 2 && !choice.piece.is(Role::Case)
}

/// The numbers may be worked out from a test's input, as its length is, and so be in no test.
fn pins_numbers(choice: &Choice, known: &HashSet<String>) -> Option<String> {
    let numbers = choice
        .inputs
        .iter()
        .filter(|input| !known.contains(*input) && input.parse::<f64>().is_ok());
    let test = if choice.piece.is(Role::Pair) {
        choice.piece.parts().next()
    } else {
        condition(choice.piece)
    };
    let test = test.filter(|_| {
        choice.is_joint
            && numbers.count() > 1
            && !choice.is_customary
            && matches!(choice.piece.role(), Role::Branch | Role::Pair)
    })?;
    Some(format!("{} holds for just one combination of numbers.", quote(test.text())))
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
