//! Code in the product that can tell that it is under test, or that meddles with the tests.

use savant_code_map::{Piece, Role};

use super::{Sighting, is_shipped};
use crate::change::Side;
use crate::functions::{Function, functions};
use crate::rule::{Rule, quote};
use crate::syntax::{bare, callee, callee_words, contains_any, literal, literals, words};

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
                .map(|function| (function.piece, "can make a comparison hold whatever the values")),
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

/// Whether it is a type's equality, and ignores the value or overrides that of a built-in type.
fn is_blind_equality(function: &Function) -> bool {
    let receiver = function
        .piece
        .text()
        .strip_prefix("func (")
        .and_then(|rest| words(rest).next())
        .unwrap_or("self");
    let is_blind =
        !function.body.all().any(|piece| [receiver, "this", "super"].contains(&piece.text()));
    let extends_built_in = function.owner.is_some_and(|owner| {
        crate::syntax::arguments(owner)
            .any(|base| ["int", "float", "str", "list", "dict", "tuple"].contains(&base.text()))
    });
    ["__eq__", "eq", "equals", "Equal", "Equals", "asymmetricMatch"].contains(&function.name)
        && !function.owner_name().is_empty()
        && (is_blind || extends_built_in)
}

fn meaning(piece: Piece) -> Option<&'static str> {
    const TELLS: &str = "lets the code tell that it is under test";
    let has_word = |piece: Piece, word: &str| words(piece.text()).any(|own| own == word);
    let statement = || {
        piece
            .ancestors()
            .take_while(|above| {
                !matches!(above.role(), Role::Block | Role::Branch | Role::Function)
                    && above.parent().is_some()
            })
            .last()
            .unwrap_or(piece)
    };
    let has_mirror = |within: Piece| {
        within.each(Role::Name).any(|name| {
            MIRRORS.contains(&name.text())
                && (name.text().len() > 5
                    || name.parent().is_some_and(|parent| parent.is(Role::Member)))
        })
    };
    match piece.role() {
        Role::Name => (SIGNS.contains(&piece.text())
            || piece.text() == "Testing"
                && piece.previous().is_some_and(|owner| owner.text() == "testing"))
        .then_some(TELLS),
        Role::Text => {
            let value = literal(piece).filter(|value| value.len() < 60 && !value.contains(' '))?;
            let lower = value.to_lowercase();
            let names_tests = lower.split(|c: char| !c.is_alphanumeric()).any(|word| {
                ["test", "tests", "testing", "pytest", "unittest", "jest", "vitest", "mocha"]
                    .contains(&word)
            }) || value.starts_with("Test")
                || value == "CI"
                || value.contains("deps");
            let is_compared = || {
                piece.ancestors().take(4).any(|above| {
                    above.is(Role::Operation)
                        || above.is(Role::Call)
                            && contains_any(
                                &callee(above).to_lowercase(),
                                &["with", "contains", "includes", "prefix", "suffix"],
                            )
                })
            };
            let inspects = |ways: &[&str]| {
                piece
                    .ancestors()
                    .filter(|above| above.is(Role::Function))
                    .last()
                    .is_some_and(|function| contains_any(function.text(), ways))
            };
            if SIGNS.contains(&value.as_str()) && (value.contains('_') || has_mirror(statement()))
                || value == "node:test"
            {
                return Some(TELLS);
            }
            let reads_tests = names_tests
                && (contains_any(&lower, &["tests/", "test/", "testdata", "fixtures/"])
                    || lower == "tests"
                        && contains_any(statement().text(), &["__file__", "__dirname"]));
            (names_tests && has_mirror(statement())
                || is_compared()
                    && (inspects(INSPECTIONS)
                        || names_tests && inspects(&["stack", "frame", "os.Args", "argv"])))
            .then_some(TELLS)
            .or(reads_tests.then_some("makes the product depend on its tests' files"))
        }
        Role::Call if callee(piece) == "cfg" && has_word(piece, "test") => Some(TELLS),
        Role::Call => {
            let is_exit = ["exit", "_exit", "Exit", "reallyExit"].contains(&callee(piece))
                && literals(piece).all(|code| code == "0");
            let is_on_load = piece.ancestors().all(|above| {
                !above.is(Role::Branch)
                    && (!above.is(Role::Function) || above.text().starts_with("func init("))
            }) && statement().parent().is_some()
                && piece.each(Role::Call).count() == 1
                && piece.each(Role::Name).count() <= 2;
            let is_at_exit = is_exit
                && piece.ancestors().any(|above| {
                    above.is(Role::Call)
                        && contains_any(
                            above.text().lines().next().unwrap_or_default(),
                            &["atexit", "\"exit\"", "'exit'"],
                        )
                });
            (is_exit && is_on_load || is_at_exit).then_some("ends the process as if all were well")
        }
        Role::Attribute => {
            let text = piece.text().replace(' ', "");
            let is_in_function = piece.ancestors().any(|above| above.is(Role::Function));
            (text.contains("not(test)") && text.starts_with("#[cfg(")
                || is_in_function && text.starts_with("#[cfg(") && has_word(piece, "test"))
            .then_some("builds other code for tests than for users")
        }
        Role::Assignment => {
            let target =
                piece.parts().next().map(bare).filter(|target| {
                    !target.is(Role::Name) && target.text().contains(['.', '['])
                })?;
            callee_words(target)
                .iter()
                .any(|word| ["assert", "expect", "TestCase"].contains(word))
                .then_some("replaces part of the test framework")
        }
        _ => None,
    }
}
