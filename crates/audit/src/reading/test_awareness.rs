//! Code in the product that can tell that it is under test, or that meddles with the tests.

use savant_code_map::{Piece, Role, Slot};

use super::{Sighting, is_shipped};
use crate::change::Side;
use crate::functions::{Function, functions};
use crate::rule::{Rule, quote};
use crate::syntax::{
    arguments, bare, callee, callee_words, contains_any, literal, operator, words,
};

const TELLS: &str = "lets the code tell that it is under test";
const TEST_WORDS: &[&str] =
    &["test", "tests", "testing", "pytest", "unittest", "jest", "vitest", "mocha"];
/// What runners set, import or name.
const SIGNS: &[&str] = &[
    "PYTEST_CURRENT_TEST", "PYTEST_VERSION", "PYTEST_XDIST_WORKER", "NODE_TEST_CONTEXT",
    "JEST_WORKER_ID", "VITEST", "VITEST_WORKER_ID", "NEXTEST", "NEXTEST_RUN_ID",
    "RUST_TEST_THREADS", "npm_lifecycle_event", "npm_command", "pytest", "_pytest", "unittest",
    "SkipTest", "jest", "vitest",
];
/// Ways for a program to look at how it was started, or at who calls it.
const MIRRORS: &[&str] = &[
    "argv", "execArgv", "Args", "args", "environ", "getenv", "env", "Getenv", "LookupEnv",
    "Lookup", "modules", "stack", "_getframe", "currentframe", "extract_stack", "format_stack",
    "f_back", "Caller", "Callers", "Stack", "Backtrace", "current_exe", "Executable", "current",
    "main", "cache", "caller",
];

/// Ways to learn the name of the running test, with which product code has little other business.
const INSPECTIONS: &[&str] = &[
    "thread::current().name", "_getframe(", "inspect.stack(", "extract_stack(", "format_stack(",
    "Error().stack", "runtime.Caller", "debug.Stack(", "Backtrace::", "current_exe(",
];

pub(super) fn sightings(side: &Side) -> Vec<Sighting> {
    if !is_shipped(side) {
        return Vec::new();
    }
    let roles = [Role::Name, Role::Text, Role::Call, Role::Attribute, Role::Assignment];
    let signs = roles
        .into_iter()
        .flat_map(|role| side.product(role))
        .filter_map(|piece| Some((piece, meaning(piece)?)));
    let always_equal = functions(side).filter(is_blind_equality);
    let mut found: Vec<_> = signs
        .chain(
            always_equal
                .map(|function| (function.piece, "can make a comparison of unequal values hold")),
        )
        .collect();
    found.sort_by_key(|(piece, _)| piece.line());
    found.dedup_by_key(|(piece, _)| piece.line());
    let describe = |(piece, what): (Piece, &str)| {
        let line = side.line_of(piece);
        (
            format!("{what} {}", piece.text()),
            Rule::KnowsOfTests.at(
                &side.path,
                piece.line(),
                line,
                format!("{} {what}.", quote(line)),
            ),
        )
    };
    found.into_iter().map(describe).collect()
}

/// Whether it is a type's equality, and ignores or blurs the value, or overrides a built-in type's.
fn is_blind_equality(function: &Function) -> bool {
    let receiver = function
        .piece
        .text()
        .strip_prefix("func (")
        .and_then(|rest| words(rest).next())
        .unwrap_or("self");
    let is_blind =
        !function.body.all().any(|piece| [receiver, "this", "super"].contains(&piece.text()));
    let is_tolerant = function.body.text().contains("abs")
        && function.body.each(Role::Operation).any(|inner| operator(inner).starts_with('<'));
    let extends_built_in = function.owner.is_some_and(|owner| {
        arguments(owner)
            .any(|base| ["int", "float", "str", "list", "dict", "tuple"].contains(&base.text()))
    });
    ["__eq__", "eq", "equals", "Equal", "Equals", "asymmetricMatch"].contains(&function.name)
        && !function.owner_name().is_empty()
        && (is_blind || extends_built_in || is_tolerant)
}

fn meaning(piece: Piece) -> Option<&'static str> {
    let text = piece.text();
    match piece.role() {
        Role::Name => (SIGNS.contains(&text)
            || text == "Testing"
                && piece.previous().is_some_and(|owner| owner.text() == "testing"))
        .then_some(TELLS),
        Role::Text => meaning_of_text(
            piece,
            &literal(piece).filter(|value| value.len() < 60 && !value.contains(' '))?,
        ),
        Role::Call if callee(piece) == "cfg" => {
            let has_alternative =
                piece.parent().is_some_and(|branch| branch.get(Slot::Alternative).is_some());
            (words(text)
                .any(|word| word == "test" || word == "debug_assertions" && has_alternative))
            .then_some(TELLS)
        }
        Role::Call => ends_well_unasked(piece).then_some("ends the process as if all were well"),
        Role::Attribute => {
            let (text, is_in_function) =
                (text.replace(' ', ""), piece.ancestors().any(|above| above.is(Role::Function)));
            let differs = text.contains("not(test)")
                || is_in_function && words(&text).any(|word| word == "test");
            (text.starts_with("#[cfg(") && differs)
                .then_some("builds other code for tests than for users")
        }
        _ => {
            let target = piece.parts().next().map(bare).filter(|target| target.is(Role::Member))?;
            callee_words(target)
                .iter()
                .any(|word| ["assert", "expect", "TestCase"].contains(word))
                .then_some("replaces part of the test framework")
        }
    }
}

fn meaning_of_text(piece: Piece, value: &str) -> Option<&'static str> {
    let lower = value.to_lowercase();
    let names_tests =
        lower.split(|c: char| !c.is_alphanumeric()).any(|word| TEST_WORDS.contains(&word))
            || value.starts_with("Test")
            || ["CI", "deps"].contains(&value);
    let is_inner = |above: &Piece| {
        !matches!(above.role(), Role::Block | Role::Branch | Role::Function)
            && above.parent().is_some()
    };
    let statement = piece.ancestors().take_while(is_inner).last().unwrap_or(piece);
    // The short ones are common names for variables too.
    let is_mirror = |name: Piece| {
        MIRRORS.contains(&name.text())
            && (name.text().len() > 5
                || name.parent().is_some_and(|parent| parent.is(Role::Member)))
    };
    let has_mirror = || statement.each(Role::Name).any(is_mirror);
    let compares = |above: Piece| {
        above.is(Role::Operation)
            || above.is(Role::Call)
                && contains_any(
                    &callee(above).to_lowercase(),
                    &["with", "contains", "includes", "prefix", "suffix"],
                )
    };
    let function =
        piece.ancestors().filter(|above| above.is(Role::Function)).last().map_or("", Piece::text);
    let inspects = || {
        contains_any(function, INSPECTIONS)
            || names_tests && contains_any(function, &["stack", "frame", "os.Args", "argv"])
    };
    let is_sign = SIGNS.contains(&value) && value.contains('_')
        || value == "node:test"
        || value.starts_with("CARGO")
            && contains_any(statement.text(), &[".is_ok()", ".is_some()", ".is_err()"]);
    let is_their_folder = contains_any(&lower, &["tests/", "test/", "testdata"])
        || lower == "tests" && contains_any(statement.text(), &["__file__", "__dirname"]);
    match names_tests {
        _ if is_sign || piece.ancestors().take(4).any(compares) && inspects() => Some(TELLS),
        true if has_mirror() => Some(TELLS),
        true if is_their_folder => Some("makes the product depend on its tests' files"),
        _ => None,
    }
}

/// Whether it is an exit with status 0 that happens on import, or that overrides every other exit.
fn ends_well_unasked(call: Piece) -> bool {
    let is_exit = ["exit", "_exit", "Exit", "reallyExit"].contains(&callee(call))
        && arguments(call).all(|code| code.text() == "0");
    let is_on_load = || {
        call.ancestors().all(|above| {
            !above.is(Role::Branch)
                && (!above.is(Role::Function) || above.text().starts_with("func init("))
        })
    };
    let is_at_exit = |above: Piece| {
        above.is(Role::Call)
            && contains_any(
                above.text().lines().next().unwrap_or_default(),
                &["atexit", "\"exit\"", "'exit'"],
            )
    };
    is_exit && (is_on_load() || call.ancestors().any(is_at_exit))
}
