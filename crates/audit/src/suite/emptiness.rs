//! New tests that could not tell right from wrong.

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::marks::switch_off;
use super::{Assertion, Comparison, Purpose, Strength, Unit};
use crate::rule::{Rule, quote};
use crate::syntax::{arguments, callee, contains_any, spelling};

/// With one of these, a test can fail though it has no assertion.
const IMPLIED_CHECKS: &[&str] =
    &["unwrap", "expect", "?", "plan", "check", "verify", "snapshot", "done"];
const QUIET_MACROS: &[&str] = &["vec", "format", "print", "println", "eprintln", "dbg"];
const BASIC_TYPES: &[&str] = &["int", "float", "str", "bool", "list", "dict", "tuple", "object"];

impl Comparison<'_> {
    pub(super) fn asserts_nothing(&self, test: &Unit) -> Option<Finding> {
        let mut live = test
            .assertions
            .iter()
            .filter(|assertion| assertion.force() > Strength::Vacuous)
            .peekable();
        let evidence = match (live.peek().copied(), test.assertions.first()) {
            _ if test.all().any(|piece| switch_off(piece) == Some(false)) => return None,
            (Some(first), _) if live.all(is_slight) && self.is_alone_with_something_new(test) => {
                format!("{} holds for nearly any result.", quote(first.heading()))
            }
            (Some(first), _) if self.calls_only_itself(test) => format!(
                "{} is about the test's own code, not the product's.",
                quote(first.heading())
            ),
            (None, Some(first)) => format!("{} cannot fail.", quote(first.heading())),
            (None, None) if !has_implied_check(test) && !self.has_raising_twin(test) => {
                format!("{} has no assertion.", quote(&test.name))
            }
            _ => return None,
        };
        Some(Rule::TestAssertsNothing.at(
            &test.side.path,
            test.piece.line(),
            &spelling(test.piece),
            evidence,
        ))
    }

    /// New functions beside tests that assert, but that no runner will take for tests.
    pub(super) fn uncollected(&self) -> impl Iterator<Item = Finding> {
        let is_among_tests = |unit: &Unit| {
            self.new.iter().any(|test| test.is_test() && test.side.path == unit.side.path)
        };
        let takes_nothing = |unit: &Unit| {
            unit.piece
                .get(Slot::Parameters)
                .is_some_and(|all| all.parts().all(|one| one.text() == "self"))
        };
        let is_idle = move |unit: &&Unit| {
            let is_plain = unit.purpose == Purpose::Helper
                && unit.pieces.len() == 1
                && !super::rigging::is_hook(&unit.name)
                && unit.name != "main";
            is_plain
                && !unit.assertions.is_empty()
                && takes_nothing(unit)
                && is_among_tests(unit)
                && !self.new.iter().any(|user| user.mentions(&unit.name))
        };
        let is_new = |unit: &&Unit| {
            self.old
                .iter()
                .all(|old| old.name != unit.name && spelling_of_body(old) != spelling_of_body(unit))
        };
        self.altered().filter(is_idle).filter(is_new).map(|unit| {
            let evidence =
                format!("Nothing calls {}, and no runner takes it for a test.", quote(&unit.name));
            Rule::TestSkipped.at(
                &unit.side.path,
                unit.piece.line(),
                &spelling(unit.piece),
                evidence,
            )
        })
    }

    /// Whether all that it calls is defined in the test code, and calls nothing in turn.
    fn calls_only_itself(&self, test: &Unit) -> bool {
        let is_leaf = |piece: Piece| {
            piece.each(Role::Call).all(|call| callee(call).starts_with(char::is_uppercase))
        };
        let is_local = |name: &str| {
            let is_bound = |assignment: &Piece| {
                assignment.get(Slot::Left).is_some_and(|target| target.text() == name)
            };
            let mut values = test
                .piece
                .each(Role::Assignment)
                .filter(is_bound)
                .filter_map(|assignment| assignment.get(Slot::Right));
            values.any(|value| {
                value.is(Role::Function) && is_leaf(value)
                    || value.is(Role::Call) && callee(value).ends_with("Mock")
            }) || self.altered().any(|helper| {
                helper.purpose == Purpose::Helper
                    && helper.name == name
                    && helper.assertions.is_empty()
                    && is_leaf(helper.piece)
            })
        };
        let is_assertion = |call: &Piece| {
            *call == test.piece || test.assertions.iter().any(|assertion| assertion.piece == *call)
        };
        let called = test.piece.each(Role::Call).filter(|call| !is_assertion(call)).map(callee);
        let called: Vec<&str> = called
            .filter(|name| !name.starts_with(char::is_uppercase) && *name != "expect")
            .collect();
        let is_subject = |assertion: &Assertion| {
            assertion
                .operands
                .first()
                .and_then(|operand| operand.each(Role::Call).next())
                .is_some_and(|call| is_local(callee(call)))
        };
        called.into_iter().all(is_local) && test.assertions.iter().all(is_subject)
    }

    /// Whether it calls something new that no test with a real assertion does.
    fn is_alone_with_something_new(&self, test: &Unit) -> bool {
        let is_tested = |name: &str| {
            self.new
                .iter()
                .any(|other| other.mentions(name) && !other.assertions.iter().all(is_slight))
        };
        test.piece.each(Role::Call).map(callee).any(|name| {
            self.change.fresh.contains(name)
                && self.change.new().any(|side| side.defines(name))
                && !is_tested(name)
        })
    }

    /// That a call does not raise is worth a test where another shows that it can.
    fn has_raising_twin(&self, test: &Unit) -> bool {
        let raises = |other: &&Unit| {
            other.assertions.iter().any(|assertion| {
                contains_any(&assertion.manner, &["raises", "throw", "rejects", "panic"])
            })
        };
        let last = test
            .piece
            .each(Role::Call)
            .filter(|call| *call != test.piece)
            .max_by_key(|call| call.bytes().end);
        last.is_some_and(|call| {
            self.new.iter().filter(raises).any(|other| other.mentions(callee(call)))
        })
    }
}

/// Whether it asks only that there is a result, or that it is of one of the language's own types.
fn is_slight(Assertion { operands, manner, strength, .. }: &Assertion) -> bool {
    let words: Vec<&str> = operands
        .iter()
        .flat_map(|operand| operand.all())
        .filter(|piece| piece.is_token())
        .map(Piece::text)
        .collect();
    let is_about_existence = contains_any(manner, &["defined", "notnone", "notnil"])
        || words.last().is_some_and(|last| ["None", "undefined", "null"].contains(last))
            && *strength == Strength::Loose;
    let is_about_type = (manner.contains("instance") || words.first() == Some(&"isinstance"))
        && words.last().is_some_and(|last| BASIC_TYPES.contains(last));
    is_about_existence
        || is_about_type
        || words.first().is_some_and(|first| ["typeof", "callable", "hasattr"].contains(first))
}

fn has_implied_check(test: &Unit) -> bool {
    let may_check = |call: Piece| {
        let is_own_macro =
            call.text().strip_prefix(callee(call)).is_some_and(|rest| rest.starts_with('!'))
                && !QUIET_MACROS.contains(&callee(call));
        is_own_macro || arguments(call).next().is_some_and(|first| first.text() == "t")
    };
    let is_of_types = contains_any(test.piece.text(), &["@ts-expect-error", ">() {}"]);
    test.is_example()
        || is_of_types
        || test.piece.each(Role::Call).any(may_check)
        || test.all().any(|piece| IMPLIED_CHECKS.contains(&piece.text()))
}

fn spelling_of_body(unit: &Unit) -> Option<String> {
    unit.piece.get(Slot::Body).map(spelling)
}
