//! What stands between the start of a test and the failure of one of its assertions.

use savant_code_map::{Piece, Role, Slot};

use super::assertions::is_failing;
use crate::syntax::{bare, callee, contains_any, function_name, statements};

/// Calls that keep a failure in a callback from reaching the test, unless it waits for them.
const DETACHING: &[&str] = &["catch_unwind", "setTimeout", "setImmediate", "spawn", "nextTick"];
const WAITING: &[&str] = &["join", "done", "resolve", "is_err", "await", "tick"];
const WIDE_ERRORS: &[&str] = &["AssertionError", " Exception", "BaseException", "(Exception"];

/// Whether the assertion's failure cannot fail `unit`, and how many conditions it depends on.
pub(super) fn around(assertion: Piece, unit: Piece) -> (bool, usize) {
    let outers = assertion.ancestors().take_while(|outer| unit.holds(*outer));
    let steps = || [assertion].into_iter().chain(assertion.ancestors()).zip(outers.clone());
    (
        steps().any(|(inner, outer)| {
            muffles(outer, inner, unit) && !(outer.is(Role::Try) && is_failing(assertion))
        }),
        steps().map(|(inner, outer)| conditions(outer, inner)).sum(),
    )
}

fn muffles(outer: Piece, inner: Piece, unit: Piece) -> bool {
    match outer.role() {
        // A promise that nobody waits for.
        Role::Statement => {
            inner.is(Role::Call)
                && inner
                    .parts()
                    .next()
                    .is_some_and(|callee| contains_any(callee.text(), &[".rejects", ".resolves"]))
        }
        Role::Try => inner.slot() == Slot::Body && outer.parts().any(swallows_failures),
        Role::With => {
            inner.slot() == Slot::Body && contains_any(outer.text_before(inner), WIDE_ERRORS)
        }
        Role::Call => {
            inner.is(Role::Arguments)
                && DETACHING.contains(&callee(outer))
                && !contains_any(unit.text(), WAITING)
        }
        Role::Function => {
            outer != unit
                && matches!(unit.role(), Role::Function | Role::Call)
                && is_never_called(outer, unit)
        }
        Role::Block => before(outer, inner).any(leaves),
        _ => false,
    }
}

fn conditions(outer: Piece, inner: Piece) -> usize {
    let may_leave = |statement: &Piece| {
        let otherwise = statement.get(Slot::Alternative).filter(|_| statement.is(Role::Assignment));
        let exits = statement
            .get(Slot::Body)
            .filter(|_| statement.is(Role::Branch))
            .or(otherwise)
            .map(statements)
            .unwrap_or_default();
        exits.iter().copied().any(leaves) && !exits.into_iter().any(is_failing)
    };
    let is_else_if = inner.is(Role::Branch) && inner.slot() == Slot::Alternative;
    match outer.role() {
        Role::Branch | Role::Case => usize::from(inner.slot() != Slot::Condition && !is_else_if),
        Role::Block => before(outer, inner).filter(may_leave).count(),
        _ => 0,
    }
}

fn before<'a>(block: Piece<'a>, statement: Piece<'a>) -> impl Iterator<Item = Piece<'a>> {
    block.parts().take_while(move |part| *part != statement).map(bare)
}

fn leaves(statement: Piece) -> bool {
    statement.is(Role::Return)
        || ["continue", "break"].contains(&statement.text().trim_end_matches(';'))
}

fn is_never_called(function: Piece, unit: Piece) -> bool {
    let mut around = function.ancestors().take_while(|above| unit.holds(*above));
    let is_handed_over = around.any(|above| above.is(Role::Type) || above.is(Role::Pair))
        || !function.attributes().is_empty();
    let is_assigned_to_member = function.slot() == Slot::Right
        && function
            .parent()
            .and_then(|parent| parent.get(Slot::Left))
            .is_some_and(|target| target.is(Role::Member));
    let is_named_once =
        |name: &str| unit.each(Role::Name).filter(|other| other.text() == name).count() < 2;
    !is_handed_over && !is_assigned_to_member && function_name(function).is_some_and(is_named_once)
}

/// Whether this is a handler that would catch a failed assertion, and let the test go on.
fn swallows_failures(handler: Piece) -> bool {
    let head = handler.text().lines().next().unwrap_or_default().trim();
    let objects = |piece: Piece| {
        piece.is(Role::Assert)
            || is_failing(piece)
            || piece.is(Role::Call)
                && contains_any(piece.text(), &["assert", "expect(", "done(e", "reject("])
    };
    handler.is(Role::Catch)
        && (!head.starts_with("except ") || contains_any(head, WIDE_ERRORS))
        && !handler.all().any(objects)
}
