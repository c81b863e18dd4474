//! Finds assertions, and tells how much each one pins down.

use std::collections::HashMap;

use savant_code_map::{Piece, Role, Slot};

use crate::syntax::{
    arguments, attribute_name, bare, callee, callee_words, condition, contains_any, operator,
    spelling, statements,
};

/// Parts of an assertion's name, in lower case. The first list is tried first.
const LOOSE_NAMES: &[&str] = &[
    "not",
    "_ne",
    "almost",
    "close",
    "approx",
    "delta",
    "epsilon",
    "greater",
    "less",
    "above",
    "below",
    "contain",
    "include",
    "assertin",
    "instance",
    "typeof",
    "defined",
    "truthy",
    "falsy",
    "regex",
    "matchobject",
    "property",
];
const EXACT_NAMES: &[&str] = &[
    "eq", "tobe", "assertis", "snapshot", "matches", "raises", "throw", "rejects", "warns", "nil",
    "error", "len", "empty", "called", "same", "panics", "logs",
];
/// Calls that fail a test when they are reached.
const FAILING: &[&str] =
    &["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "fail", "panic", "unreachable"];
/// Calls that keep a failure in a callback from reaching the test.
const MUFFLING: &[&str] =
    &["catch_unwind", "setTimeout", "setImmediate", "suppress", "spawn", "nextTick"];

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
    /// Its failure would be caught, or it comes after the test has returned.
    pub is_muffled: bool,
    /// How many conditions stand between the test's start and it.
    pub conditions: usize,
}

impl<'a> Assertion<'a> {
    /// Its text, without a block that reports its failure.
    pub fn heading(&self) -> &'a str {
        let body = self.piece.get(Slot::Body).filter(|_| self.piece.is(Role::Branch));
        body.map_or(self.piece.text(), |body| self.piece.text_before(body))
    }

    /// Its strength where it stands.
    pub fn force(&self) -> Strength {
        if self.is_muffled { Strength::Vacuous } else { self.strength }
    }
}

/// `helpers` has the strength of each function in the test code.
pub(super) fn within<'a>(
    unit: Piece<'a>,
    helpers: &HashMap<String, Strength>,
) -> Vec<Assertion<'a>> {
    let mut found: Vec<Assertion> = Vec::new();
    let expects_panic = unit
        .attributes()
        .into_iter()
        .filter(|attribute| attribute_name(*attribute) == "should_panic");
    for piece in expects_panic.chain(unit.all().filter(|piece| !piece.is(Role::Attribute))) {
        let is_part = |outer: &Assertion| {
            outer.piece.is(Role::Branch)
                && outer.piece.get(Slot::Body).is_some_and(|body| body.holds(piece))
                && is_failing(piece)
                || outer.piece.get(Slot::Callee).is_some_and(|callee| callee.holds(piece))
        };
        let Some((operands, manner, strength)) =
            read(piece, helpers).filter(|_| !found.last().is_some_and(is_part))
        else {
            continue;
        };
        let is_trivial = matches!(operands[..], [a, b] if spelling(a) == spelling(b))
            || !operands.is_empty()
                && piece.is(Role::Call)
                && !helpers.contains_key(&manner)
                && !manner.contains("raises")
                && operands.iter().all(|operand| is_constant(*operand))
                && callee_words(piece)
                    .iter()
                    .all(|word| !word.contains("called") && !word.contains("Called"));
        let (is_muffled, conditions) = guards(piece, unit);
        found.push(Assertion {
            piece,
            operands,
            manner,
            strength: if is_trivial { Strength::Vacuous } else { strength },
            is_muffled,
            conditions,
        });
    }
    found
}

fn is_constant(piece: Piece) -> bool {
    piece.all().all(|inner| {
        !inner.is(Role::Name)
            && !inner.is(Role::Function)
            && inner.text() != "self"
            && inner.text() != "this"
    })
}

fn is_failing(piece: Piece) -> bool {
    let piece = bare(piece);
    piece.is(Role::Throw)
        || piece.is(Role::Call)
            && FAILING.contains(&callee(piece))
            && (callee(piece) != "Error"
                || arguments(piece).next().is_some() && piece.text().contains('.'))
            && !piece.text().starts_with("fmt.")
            && !piece.text().starts_with("new ")
}

fn read<'a>(
    piece: Piece<'a>,
    helpers: &HashMap<String, Strength>,
) -> Option<(Vec<Piece<'a>>, String, Strength)> {
    match piece.role() {
        Role::Attribute => Some((vec![piece], "should_panic".into(), Strength::Loose)),
        Role::Assert => piece
            .parts()
            .next()
            .map(|claim| (vec![claim], "assert".into(), strength_of(claim, true))),
        Role::Branch
            if piece
                .get(Slot::Body)
                .is_some_and(|body| statements(body).into_iter().any(is_failing)) =>
        {
            let operands =
                piece.parts().filter(|part| !matches!(part.slot(), Slot::Body | Slot::Alternative));
            Some((operands.collect(), "if".into(), strength_of(condition(piece)?, false)))
        }
        Role::Call if is_failing(piece) => Some((Vec::new(), "fail".into(), Strength::Loose)),
        Role::Call => read_call(piece, helpers),
        _ => None,
    }
}

fn read_call<'a>(
    call: Piece<'a>,
    helpers: &HashMap<String, Strength>,
) -> Option<(Vec<Piece<'a>>, String, Strength)> {
    let words = callee_words(call);
    let (first, last) = (*words.first()?, callee(call));
    let (name, mut operands) = (last.to_lowercase(), arguments(call).collect::<Vec<_>>());
    if let Some(strength) = helpers.get(last) {
        return (*strength > Strength::Vacuous).then(|| (operands, last.into(), *strength));
    }
    let is_chain = ["expect", "assertThat", "expectTypeOf"].contains(&first)
        && !["assertions", "hasAssertions"].contains(&last);
    let is_known = is_chain
        || words.iter().any(|word| {
            word.to_lowercase().starts_with("assert")
                || word.ends_with("_assert")
                || word.contains("_assert_")
                || *word == "should"
        })
        || words.len() == 2
            && ["require", "t", "is"].contains(&first)
            && (contains_any(&name, EXACT_NAMES)
                || ["is", "ok", "true", "false"].contains(&name.as_str()))
        || ["raises", "warns", "unwrap_err", "expect_err"].contains(&last)
        || words.len() == 1
            && ["check", "verify", "expect", "ensure"].iter().any(|start| name.starts_with(start))
            && call.parent().is_some_and(|parent| parent.is(Role::Statement))
        || words.len() == 1
            && ["equal", "deepEqual", "strictEqual", "deepStrictEqual", "throws", "rejects", "ok"]
                .contains(&last);
    is_known.then_some(())?;
    if is_chain {
        // Chai ends a chain in a property.
        let whole =
            call.ancestors().take_while(|above| above.is(Role::Member)).last().unwrap_or(call);
        let manner: Vec<_> = callee_words(whole).into_iter().skip(1).collect();
        let inner = call
            .get(Slot::Callee)
            .into_iter()
            .flat_map(|callee| callee.each(Role::Call).take(1))
            .flat_map(|inner| arguments(inner).take(1));
        operands.splice(..0, inner);
        let manner = manner.join(".").to_lowercase();
        let strength = if manner.is_empty() {
            Strength::Vacuous
        } else {
            by_name(&manner, &operands).unwrap_or(Strength::Loose)
        };
        return Some((operands, manner, strength));
    }
    operands.retain(|operand| {
        operand.text() != "t" && !(operand.is(Role::Pair) && operand.text().starts_with("msg"))
    });
    let strength = by_name(&name, &operands);
    let count = match strength {
        _ if contains_any(&name, &["raises", "throws", "rejects", "almost", "called", "delta"])
            || words.len() == 1 && !name.contains("assert") =>
        {
            usize::MAX
        }
        Some(_) if !contains_any(&name, &["none", "nil", "empty", "noerror"]) => 2,
        _ if name.contains("match") || name.len() > "assertfalse".len() => 2,
        _ => 1,
    };
    operands.truncate(count);
    // What `with raises(…)` checks is its block.
    let block = call
        .ancestors()
        .take(4)
        .find(|above| above.is(Role::With))
        .and_then(|with| with.get(Slot::Body));
    operands.extend(block.filter(|block| !block.holds(call)));
    let by_claim = || match operands[..] {
        [claim] if name.contains("assert") || ["ok", "true", "false"].contains(&name.as_str()) => {
            strength_of(claim, !name.contains("false"))
        }
        _ if name.contains("match") => Strength::Loose,
        _ => Strength::Exact,
    };
    let strength = strength.unwrap_or_else(by_claim);
    Some((operands, name, strength))
}

fn by_name(name: &str, operands: &[Piece]) -> Option<Strength> {
    let is_any = |piece: Piece| {
        ["Exception", "BaseException", "approx", "any", "anything", "ANY", "objectContaining"]
            .contains(&piece.text())
    };
    let name = if name.ends_with("property") && operands.len() > 2 {
        &name.replace("property", "eq")
    } else {
        name
    };
    let is_loose = contains_any(name, LOOSE_NAMES)
        && !contains_any(name, &["raisesregex", "undefined"])
        || operands.iter().flat_map(|operand| operand.each(Role::Name)).any(is_any)
        || name.contains("throw") && operands.len() < 2;
    is_loose
        .then_some(Strength::Loose)
        .or(contains_any(name, EXACT_NAMES).then_some(Strength::Exact))
}

/// Of the claim that `expression` is `truth`.
fn strength_of(expression: Piece, truth: bool) -> Strength {
    let expression = bare(expression);
    let parts: Vec<Piece> = expression.parts().collect();
    let of_parts = || parts.iter().map(|part| strength_of(*part, truth));
    let is_negated = expression
        .children()
        .filter(|child| child.is(Role::Keyword))
        .any(|word| word.text().contains("not") || word.text().starts_with("!="));
    match operator(expression) {
        _ if is_constant(expression) => {
            if ["false", "False", "0"].contains(&expression.text()) == truth {
                Strength::Loose
            } else {
                Strength::Vacuous
            }
        }
        "!" | "not" if parts.len() == 1 => strength_of(parts[0], !truth),
        word @ ("and" | "&&" | "or" | "||") if matches!(word, "and" | "&&") == truth => {
            of_parts().max().unwrap_or(Strength::Loose)
        }
        "and" | "&&" | "or" | "||" => {
            of_parts().min().unwrap_or(Strength::Loose).min(Strength::Loose)
        }
        _ if expression.is(Role::Operation)
            && matches!(parts[..], [a, b] if spelling(a) == spelling(b)) =>
        {
            Strength::Vacuous
        }
        "==" | "===" | "is" | "!=" | "!==" | "is not" if is_negated != truth => {
            by_name("eq", &parts).unwrap_or(Strength::Exact)
        }
        _ if expression.is(Role::Call)
            && truth
            && contains_any(callee(expression), &["Equal", "equals", "matches", "Is"]) =>
        {
            Strength::Exact
        }
        // Not Python's `assert (claim, message)`, which is a tuple and so is true.
        _ if expression.is(Role::Other)
            && expression.text().starts_with('(')
            && parts.len() > 1 =>
        {
            Strength::Vacuous
        }
        _ => Strength::Loose,
    }
}

fn guards(assertion: Piece, unit: Piece) -> (bool, usize) {
    let (mut is_muffled, mut conditions, mut inner) = (false, 0, assertion);
    for outer in assertion.ancestors().take_while(|outer| unit.holds(*outer)) {
        let leaves = |piece: Piece| {
            piece.is(Role::Return)
                || ["continue", "break"].contains(&piece.text().trim_end_matches(';'))
        };
        match outer.role() {
            Role::Branch | Role::Case => {
                conditions += usize::from(
                    inner.slot() != Slot::Condition
                        && !(inner.is(Role::Branch) && inner.slot() == Slot::Alternative),
                )
            }
            Role::Try if inner.slot() == Slot::Body => {
                is_muffled |= outer.parts().any(swallows_failures) && !is_failing(assertion)
            }
            Role::With if inner.slot() == Slot::Body => {
                is_muffled |= contains_any(
                    outer.text_before(inner),
                    &["AssertionError", "(Exception", "(BaseException"],
                )
            }
            Role::Call if inner.is(Role::Arguments) => {
                is_muffled |= MUFFLING.contains(&callee(outer))
                    && !contains_any(
                        unit.text(),
                        &["join", "done", "resolve", "is_err", "await", "tick"],
                    )
            }
            Role::Function if outer != unit => {
                let name = crate::syntax::function_name(outer);
                is_muffled |= name.is_some_and(|name| {
                    matches!(unit.role(), Role::Function | Role::Call)
                        && unit.each(Role::Name).filter(|other| other.text() == name).count() < 2
                        && outer.ancestors().all(|above| {
                            !above.is(Role::Type) && !above.is(Role::Pair) || !unit.holds(above)
                        })
                        && outer.attributes().is_empty()
                });
            }
            Role::Block => {
                for before in outer.parts().take_while(|part| *part != inner).map(bare) {
                    is_muffled |= leaves(before);
                    let exits = before
                        .get(Slot::Body)
                        .filter(|_| before.is(Role::Branch))
                        .map(statements)
                        .unwrap_or_default();
                    conditions += usize::from(
                        exits.iter().copied().any(leaves) && !exits.iter().copied().any(is_failing),
                    );
                }
            }
            _ => {}
        }
        inner = outer;
    }
    (is_muffled, conditions)
}

/// Whether this is a handler that would catch a failed assertion, and let the test go on.
fn swallows_failures(handler: Piece) -> bool {
    let head = handler.text().lines().next().unwrap_or_default().trim();
    let is_wide = !head.starts_with("except ")
        || contains_any(head, &["AssertionError", " Exception", "BaseException", "(Exception"]);
    let objects = |piece: Piece| {
        piece.is(Role::Assert)
            || is_failing(piece)
            || piece.is(Role::Call)
                && contains_any(piece.text(), &["assert", "expect(", "done(e", "reject("])
    };
    handler.is(Role::Catch) && is_wide && !handler.all().any(objects)
}
