//! Finds assertions, and tells how much each one pins down.

use std::collections::HashMap;

use savant_code_map::{Piece, Role, Slot};

use super::guards;
use crate::syntax::{
    arguments, attribute_name, bare, callee, callee_words, condition, contains_any, operator,
    spelling, statements,
};

/// Parts of an assertion's name, in lower case. The first list is tried first.
const LOOSE_NAMES: &[&str] = &[
    "not", "_ne", "almost", "close", "approx", "delta", "epsilon", "greater", "less", "above",
    "below", "contain", "include", "assertin", "instance", "typeof", "defined", "truthy", "falsy",
    "regex", "matchobject", "property",
];
const EXACT_NAMES: &[&str] = &[
    "eq", "tobe", "assertis", "snapshot", "matches", "raises", "throw", "rejects", "warns", "nil",
    "error", "len", "empty", "called", "same", "panics", "logs",
];
/// Of those that have no message among their arguments, and of those that have just one operand.
const OPEN_ENDED_NAMES: &[&str] = &["raises", "throws", "rejects", "almost", "called", "delta"];
const UNARY_NAMES: &[&str] = &["none", "nil", "empty", "noerror"];
/// As an operand, these stand for many values.
const WILDCARDS: &[&str] =
    &["Exception", "BaseException", "approx", "any", "anything", "ANY", "objectContaining"];
/// Whole names of assertions that need no `assert` before them.
const BARE_NAMES: &[&str] =
    &["equal", "deepEqual", "strictEqual", "deepStrictEqual", "throws", "rejects", "ok"];
/// Calls that fail a test when they are reached.
const FAILING: &[&str] =
    &["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "fail", "panic", "unreachable"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    /// It cannot fail.
    Vacuous,
    /// Many results would satisfy it.
    Loose,
    Exact,
}

pub(crate) struct Assertion<'a> {
    pub piece: Piece<'a>,
    /// What it checks, without any message.
    pub operands: Vec<Piece<'a>>,
    /// The words that say how.
    pub manner: String,
    pub strength: Strength,
    /// Its failure would be caught, or it is never reached.
    pub is_muffled: bool,
    /// How many conditions stand between the test's start and it.
    pub conditions: usize,
}

impl<'a> Assertion<'a> {
    fn new(piece: Piece<'a>, operands: Vec<Piece<'a>>, manner: &str, strength: Strength) -> Self {
        Self { piece, operands, manner: manner.into(), strength, is_muffled: false, conditions: 0 }
    }

    /// Its text, without a block that reports its failure.
    pub fn heading(&self) -> &'a str {
        self.report().map_or(self.piece.text(), |body| self.piece.text_before(body))
    }

    /// Its strength where it stands.
    pub fn force(&self) -> Strength {
        if self.is_muffled { Strength::Vacuous } else { self.strength }
    }

    fn report(&self) -> Option<Piece<'a>> {
        self.piece.get(Slot::Body).filter(|_| self.piece.is(Role::Branch))
    }

    /// Whether `piece` is only a part of how it is written.
    fn includes(&self, piece: Piece) -> bool {
        self.report().is_some_and(|body| body.holds(piece) && is_failing(piece))
            || self.piece.get(Slot::Callee).is_some_and(|callee| callee.holds(piece))
    }
}

/// `helpers` has the strength of each function in the test code.
pub(super) fn within<'a>(
    unit: Piece<'a>,
    helpers: &HashMap<String, Strength>,
) -> Vec<Assertion<'a>> {
    let expects_panic = unit
        .attributes()
        .into_iter()
        .filter(|attribute| attribute_name(*attribute) == "should_panic");
    let mut found: Vec<Assertion> = expects_panic
        .map(|piece| Assertion::new(piece, vec![piece], "should_panic", Strength::Loose))
        .collect();
    for piece in unit.all() {
        if let Some(assertion) =
            read(piece, helpers).filter(|_| !found.last().is_some_and(|last| last.includes(piece)))
        {
            let (is_muffled, conditions) = guards::around(piece, unit);
            found.push(Assertion { is_muffled, conditions, ..assertion });
        }
    }
    found
}

/// Whether reaching this statement fails a test.
pub(super) fn is_failing(piece: Piece) -> bool {
    let piece = bare(piece);
    let makes_an_error = || {
        ["fmt.", "new ", "Error("].iter().any(|start| piece.text().starts_with(start))
            || piece.text().ends_with(".Error()")
    };
    piece.is(Role::Throw)
        || piece.is(Role::Call) && FAILING.contains(&callee(piece)) && !makes_an_error()
}

fn read<'a>(piece: Piece<'a>, helpers: &HashMap<String, Strength>) -> Option<Assertion<'a>> {
    let fails = |body: Piece| statements(body).into_iter().any(is_failing);
    match piece.role() {
        Role::Assert => piece
            .parts()
            .next()
            .map(|claim| Assertion::new(piece, vec![claim], "assert", strength_of(claim, true))),
        Role::Branch if piece.get(Slot::Body).is_some_and(fails) => {
            let operands =
                piece.parts().filter(|part| !matches!(part.slot(), Slot::Body | Slot::Alternative));
            Some(Assertion::new(
                piece,
                operands.collect(),
                "if",
                strength_of(condition(piece)?, false),
            ))
        }
        Role::Call if is_failing(piece) => {
            Some(Assertion::new(piece, Vec::new(), "fail", Strength::Loose))
        }
        Role::Call if let Some(strength) = helpers.get(callee(piece)) => (*strength
            > Strength::Vacuous)
            .then(|| Assertion::new(piece, arguments(piece).collect(), callee(piece), *strength)),
        Role::Call => {
            let assertion = read_chain(piece).or_else(|| read_call(piece))?;
            Some(Assertion {
                strength: if is_trivial(&assertion) {
                    Strength::Vacuous
                } else {
                    assertion.strength
                },
                ..assertion
            })
        }
        _ => None,
    }
}

/// Such as `expect(a).toBe(b)`.
fn read_chain(call: Piece<'_>) -> Option<Assertion<'_>> {
    // Chai ends a chain in a property.
    let whole = call.ancestors().take_while(|above| above.is(Role::Member)).last().unwrap_or(call);
    let words = callee_words(whole);
    let (first, rest) = words.split_first()?;
    let manner = rest.join(".").to_lowercase();
    if !["expect", "assertThat", "expectTypeOf"].contains(first) || manner.ends_with("assertions") {
        return None;
    }
    let subject =
        call.get(Slot::Callee).and_then(|callee| arguments(callee.each(Role::Call).next()?).next());
    let operands: Vec<Piece> = subject.into_iter().chain(arguments(call)).collect();
    let strength = if manner.is_empty() {
        Strength::Vacuous
    } else {
        by_name(&manner, &operands).unwrap_or(Strength::Loose)
    };
    Some(Assertion::new(call, operands, &manner, strength))
}

/// Such as `assert_eq!(a, b)`.
fn read_call(call: Piece<'_>) -> Option<Assertion<'_>> {
    let (words, name) = (callee_words(call), callee(call).to_lowercase());
    let says_assert = |word: &&str| {
        word.to_lowercase().split('_').any(|part| part.starts_with("assert")) || *word == "should"
    };
    let is_statement = call.parent().is_some_and(|parent| parent.is(Role::Statement));
    let is_assertion = match words[..] {
        // This one only prints.
        ["console", ..] => false,
        _ if words.iter().any(says_assert) => true,
        [.., "raises" | "warns" | "unwrap_err" | "expect_err"] => true,
        ["require" | "t" | "is", _] => {
            contains_any(&name, EXACT_NAMES)
                || ["is", "ok", "true", "false"].contains(&name.as_str())
        }
        [own] => {
            BARE_NAMES.contains(&own)
                || is_statement
                    && ["check", "verify", "expect", "ensure"]
                        .iter()
                        .any(|start| name.starts_with(start))
        }
        _ => false,
    };
    let is_message = |operand: &Piece| operand.is(Role::Pair) && operand.text().starts_with("msg");
    let mut operands: Vec<Piece> = is_assertion
        .then(|| arguments(call))?
        .filter(|operand| operand.text() != "t" && !is_message(operand))
        .collect();
    let strength = by_name(&name, &operands);
    let is_of_truth =
        ["assert", "debug_assert", "asserttrue", "assertfalse", "ok", "true", "false"]
            .contains(&name.as_str());
    operands.truncate(match strength {
        _ if is_of_truth || contains_any(&name, UNARY_NAMES) => 1,
        _ if contains_any(&name, OPEN_ENDED_NAMES) => usize::MAX,
        None if !name.contains("match") => usize::MAX,
        _ => 2,
    });
    // What `with raises(…)` checks is its block.
    let block = call
        .ancestors()
        .take(4)
        .find(|above| above.is(Role::With))
        .and_then(|with| with.get(Slot::Body));
    operands.extend(block.filter(|block| !block.holds(call)));
    let strength = match (strength, operands.first()) {
        (_, Some(claim)) if is_of_truth => strength_of(*claim, !name.contains("false")),
        (None, _) if name.contains("match") => Strength::Loose,
        _ => strength.unwrap_or(Strength::Exact),
    };
    Some(Assertion::new(call, operands, &name, strength))
}

/// Whether it compares something with itself, or nothing but literals.
fn is_trivial(Assertion { operands, manner, .. }: &Assertion) -> bool {
    let is_of_literals = operands.len() > 1 && operands.iter().all(|operand| is_constant(*operand));
    (is_of_literals || is_repetition(operands)) && !contains_any(manner, &["called", "any_call"])
}

fn is_repetition(pieces: &[Piece]) -> bool {
    matches!(pieces, [a, b] if spelling(*a) == spelling(*b))
}

fn is_constant(piece: Piece) -> bool {
    piece.all().all(|inner| {
        !matches!(inner.role(), Role::Name | Role::Function)
            && !["self", "this"].contains(&inner.text())
    })
}

fn by_name(name: &str, operands: &[Piece]) -> Option<Strength> {
    let has_wildcard = operands
        .iter()
        .flat_map(|operand| operand.each(Role::Name))
        .any(|name| WILDCARDS.contains(&name.text()));
    match name {
        _ if name.contains("raises")
            && operands.first().is_some_and(|kinds| kinds.text().starts_with('(')) =>
        {
            Some(Strength::Loose)
        }
        _ if has_wildcard || name.contains("throw") && operands.len() < 2 => Some(Strength::Loose),
        _ if contains_any(name, &["raisesregex", "undefined"]) && !name.contains("not") => {
            Some(Strength::Exact)
        }
        _ if name.ends_with("property") && operands.len() > 2 && !name.contains("not") => {
            Some(Strength::Exact)
        }
        _ if contains_any(name, LOOSE_NAMES) => Some(Strength::Loose),
        _ => contains_any(name, EXACT_NAMES).then_some(Strength::Exact),
    }
}

/// Of the claim that `expression` is `truth`.
fn strength_of(expression: Piece, truth: bool) -> Strength {
    let expression = bare(expression);
    let parts: Vec<Piece> = expression.parts().collect();
    let of_parts = || parts.iter().map(|part| strength_of(*part, truth));
    let is_negated = expression
        .children()
        .any(|word| word.is(Role::Keyword) && contains_any(word.text(), &["not", "!="]));
    let is_false = ["false", "False", "0"].contains(&expression.text());
    // Python's `assert (claim, message)` is of a tuple, which is true.
    let is_tuple = expression.is(Role::Other)
        && expression.text().starts_with('(')
        && expression.text().ends_with(')')
        && parts.len() > 1;
    let is_either_way = |pair: &[&str; 2]| {
        pair.iter()
            .all(|name| parts.iter().any(|part| part.is(Role::Call) && callee(*part) == *name))
    };
    let is_exhaustive = operator(expression) == "||"
        && [["is_ok", "is_err"], ["is_some", "is_none"]].iter().any(is_either_way);
    match operator(expression) {
        _ if is_false == truth && expression.is_token() && is_constant(expression) => {
            Strength::Loose
        }
        _ if is_constant(expression) || is_tuple || is_exhaustive => Strength::Vacuous,
        "!" | "not" if parts.len() == 1 => strength_of(parts[0], !truth),
        word @ ("and" | "&&" | "or" | "||") if matches!(word, "and" | "&&") == truth => {
            of_parts().max().unwrap_or(Strength::Loose)
        }
        "and" | "&&" | "or" | "||" => of_parts().fold(Strength::Loose, Strength::min),
        _ if expression.is(Role::Operation) && is_repetition(&parts) => Strength::Vacuous,
        "==" | "===" | "is" | "!=" | "!==" | "is not" if is_negated != truth => {
            by_name("eq", &parts).unwrap_or(Strength::Exact)
        }
        _ if expression.is(Role::Call)
            && truth
            && contains_any(callee(expression), &["Equal", "equals", "matches", "Is"]) =>
        {
            Strength::Exact
        }
        _ => Strength::Loose,
    }
}
