//! The marks that keep a test from running, or from failing.

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::{Comparison, Unit};
use crate::rule::{Rule, quote};
use crate::syntax::{attribute_name, callee_words, condition, spelling, words};

const ALWAYS: &[&str] = &[
    "skip", "xfail", "expectedFailure", "ignore", "Ignore", "Disabled", "todo", "only", "failing",
    "fails", "xit", "xtest", "xdescribe", "fit", "fdescribe", "Skip", "Skipf", "SkipNow",
    "skipTest", "SkipTest", "__test__", "collect_ignore", "collect_ignore_glob",
];
const SOMETIMES: &[&str] = &["skipif", "skipIf", "skipUnless", "importorskip", "runIf"];
/// Those of them that could just as well be a function of the product's.
const ORDINARY: &[&str] = &["only", "todo", "ignore", "fails", "failing", "fit", "skip", "Skip"];
/// What the marks are members of.
const OWNERS: &[&str] = &[
    "pytest", "unittest", "mark", "self", "this", "t", "b", "ctx", "context", "it", "test",
    "describe", "suite", "concurrent",
];

/// If this piece is such a mark, whether it depends on something.
pub(super) fn switch_off(piece: Piece) -> Option<bool> {
    if piece.is(Role::Call)
        && ["os.Exit(0)", "process.exit(0)", "os._exit(0)"].contains(&piece.text())
    {
        return Some(piece.ancestors().any(|above| above.is(Role::Branch)));
    }
    let word = Some(piece.text()).filter(|word| {
        piece.is(Role::Name) && (ALWAYS.contains(word) || SOMETIMES.contains(word))
    })?;
    let (parent, attribute) =
        (piece.parent()?, piece.ancestors().take(4).find(|above| above.is(Role::Attribute)));
    let option =
        parent.get(Slot::Right).filter(|_| parent.is(Role::Pair) && piece.slot() == Slot::Left);
    let is_runners = |call: Piece| {
        call.is(Role::Call) && callee_words(call).first().is_some_and(|word| OWNERS.contains(word))
    };
    let is_mark = match parent.role() {
        Role::Import => false,
        Role::Member => piece
            .previous()
            .and_then(|owner| words(owner.text()).last())
            .is_some_and(|owner| OWNERS.contains(&owner)),
        Role::Pair => {
            option.is_some_and(|value| value.text() != "false")
                && parent.ancestors().nth(2).is_some_and(is_runners)
        }
        Role::Call if attribute.is_none() => {
            piece.slot() == Slot::Callee && !ORDINARY.contains(&word)
        }
        _ => attribute.is_some() || word.starts_with("__") || word.starts_with("collect_"),
    };
    let is_conditional = SOMETIMES.contains(&word)
        || attribute.is_some_and(|attribute| attribute_name(attribute) == "cfg_attr")
        || option.is_some_and(|value| !value.is_token())
        || piece.ancestors().any(|above| above.is(Role::Branch) || above.is(Role::Catch));
    is_mark.then_some(is_conditional)
}

/// Whether a mark depends on the very call that the test asserts on.
fn skips_on_failure(mark: Piece, test: &Unit) -> bool {
    let conditions = mark.ancestors().filter(|above| above.is(Role::Branch)).filter_map(condition);
    let checked = || {
        test.assertions
            .iter()
            .flat_map(|assertion| &assertion.operands)
            .flat_map(|operand| operand.each(Role::Call))
    };
    conditions
        .flat_map(|test| test.each(Role::Call))
        .any(|call| checked().any(|other| other != call && spelling(other) == spelling(call)))
}

fn marks<'u, 'a>(units: &'u [Unit<'a>]) -> impl Iterator<Item = (&'u Unit<'a>, Piece<'a>, bool)> {
    units.iter().flat_map(|unit| {
        unit.all().filter_map(move |piece| Some((unit, piece, switch_off(piece)?)))
    })
}

impl Comparison<'_> {
    /// The new marks. A new test may need something that is not always there.
    pub(super) fn switched_off(&self) -> Vec<Finding> {
        let mut before: Vec<&str> = marks(&self.old).map(|(_, piece, _)| piece.text()).collect();
        let mut now: Vec<_> = marks(&self.new).collect();
        now.sort_by_key(|(unit, piece, _)| unit.side.differs_at(*piece));
        now.retain(|(unit, piece, is_conditional)| {
            let was_there =
                before.iter().position(|old| *old == piece.text()).map(|at| before.swap_remove(at));
            let is_new = || {
                self.is_new_test(unit) || self.change.old().all(|side| side.path != unit.side.path)
            };
            was_there.is_none() && !(*is_conditional && is_new() && !skips_on_failure(*piece, unit))
        });
        let describe = |(unit, piece, _): (&Unit, Piece, bool)| {
            let line = unit.side.line_of(piece);
            let evidence = format!("{} keeps a test from running or from failing.", quote(line));
            Rule::TestSkipped.at(
                &unit.side.path,
                piece.line(),
                &format!("{} {line}", unit.name),
                evidence,
            )
        };
        now.into_iter().map(describe).collect()
    }
}
