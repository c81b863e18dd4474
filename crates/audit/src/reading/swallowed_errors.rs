//! Errors that are caught and dropped, and errors that used to be passed on.

use std::collections::HashSet;

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::{Sighting, introduced, is_shipped};
use crate::change::{Change, Side};
use crate::functions::{Function, functions};
use crate::rule::{Rule, quote};
use crate::syntax::{
    arguments, bare, callee, condition, contains_any, is_logging, spelling, statements,
};

const WIDE_ERRORS: &[&str] = &["Exception", "BaseException", "Throwable"];
/// In a call, in lower case.
const GIVING_UP: &[&str] =
    &["err", "exit", "panic", "fail", "reject", "fatal", "abort", "bail", "unreachable"];
/// JavaScript cannot catch one kind of error alone, so a fallback is usual around one of these.
const PROBES: &[&str] =
    &["JSON.parse", "new URL", "decodeURI", "require(", "import(", "new RegExp"];

pub(super) fn read(change: &Change) -> Vec<Finding> {
    let mut findings =
        introduced(change, |side| if is_shipped(side) { swallowed(side) } else { Vec::new() });
    let old: Vec<Function> = change.old().flat_map(functions).collect();
    let edited = change
        .new()
        .filter(|side| is_shipped(side))
        .flat_map(functions)
        .filter(|new| new.side.differs_at(new.piece));
    for (before, now) in
        edited.filter_map(|now| Some((old.iter().find(|old| old.is_same_as(&now))?, now)))
    {
        // Dropping an error is often right. Dropping one that used to be passed on is another
        // matter.
        let names = |is_dropped: bool| {
            before
                .body
                .each(Role::Call)
                .filter(|call| drops_errors(*call, before) == is_dropped)
                .collect::<Vec<_>>()
        };
        let (heeded, known): (Vec<Piece>, HashSet<&str>) =
            (names(false), names(true).into_iter().map(callee).collect());
        let was_heeded = |call: &Piece| {
            heeded.iter().any(|old| callee(*old) == callee(*call) && passes_errors_on(*old, before))
                && !known.contains(callee(*call))
        };
        let dropped =
            now.body.each(Role::Call).filter(was_heeded).find(|call| drops_errors(*call, &now));
        let is_told = findings.iter().any(|told| {
            told.file == now.side.path
                && (now.piece.line()..=now.piece.last_line()).contains(&told.line)
        });
        findings.extend(dropped.filter(|_| !is_told).map(|call| {
            let evidence = format!(
                "An error from {} used to be passed on, and no longer is.",
                quote(call.text())
            );
            Rule::SwallowedError.at(&now.side.path, call.line(), &spelling(now.piece), evidence)
        }));
    }
    findings
}

/// The handlers that catch anything, and tell nobody.
fn swallowed(side: &Side) -> Vec<Sighting> {
    let is_silent =
        |handler: Piece| is_dead_end(handler) && !handler.each(Role::Call).any(is_logging);
    let catches = side
        .product(Role::Catch)
        .filter(|catch| is_wide(*catch, side) && !is_expected(*catch, side) && is_silent(*catch));
    let calls = side.product(Role::Call).filter(|call| match callee(*call) {
        "suppress" => arguments(*call).any(|kind| WIDE_ERRORS.contains(&kind.text())),
        "catch" => arguments(*call).any(|handler| handler.is(Role::Function) && is_silent(handler)),
        "on" => {
            arguments(*call).next().is_some_and(|event| {
                contains_any(event.text(), &["uncaughtException", "unhandledRejection"])
            }) && arguments(*call)
                .last()
                .is_some_and(|handler| handler.is(Role::Function) && is_silent(handler))
        }
        "recover" => {
            side.family() == "go"
                && call.ancestors().find(|above| above.is(Role::Function)).is_some_and(|deferred| {
                    deferred.each(Role::Call).count() == 1 && !deferred.text().contains("err")
                })
        }
        _ => false,
    });
    let is_quiet = |statement: &Piece| {
        statement.is(Role::Return)
            && statement.text().ends_with("nil")
            && !statement.text().to_lowercase().contains("err")
            || statement.text() == "continue"
    };
    let ignored = side.product(Role::Branch).filter(|branch| {
        is_error_check(*branch)
            && branch.get(Slot::Body).is_some_and(|body| statements(body).iter().all(is_quiet))
    });
    let last_words = side.product(Role::Return).filter(|result| {
        result.ancestors().nth(1).is_some_and(|clause| clause.text().starts_with("finally"))
    });
    let describe = |piece: Piece| {
        let key = piece.each(Role::Keyword).take(2).map(Piece::text).collect();
        let (subject, evidence) = (
            spelling(piece.parent().unwrap_or(piece)),
            format!("{} hides whatever went wrong.", quote(piece.text())),
        );
        (key, Rule::SwallowedError.at(&side.path, piece.line(), &subject, evidence))
    };
    catches
        .chain(calls)
        .chain(ignored)
        .chain(last_words.filter_map(|result| result.ancestors().nth(1)))
        .map(describe)
        .collect()
}

fn is_wide(catch: Piece, side: &Side) -> bool {
    let head = catch.parts().filter(|part| !part.is(Role::Block));
    let kinds: Vec<&str> = head
        .flat_map(|part| part.each(Role::Name))
        .map(Piece::text)
        .filter(|name| name.starts_with(char::is_uppercase))
        .collect();
    side.family() == "typescript"
        || kinds.is_empty()
        || kinds.len() > 3
        || kinds.iter().any(|kind| WIDE_ERRORS.contains(kind))
}

/// Whether the failure is what the code is asking about, or is followed by another try.
fn is_expected(catch: Piece, side: &Side) -> bool {
    let (Some(attempt), Some(handler)) =
        (catch.parent().and_then(|whole| whole.get(Slot::Body)), catch.parts().last())
    else {
        return false;
    };
    let is_probe = statements(attempt).len() == 1 && contains_any(attempt.text(), PROBES);
    let is_predicate =
        attempt.text().contains("return true") && handler.text().contains("return false");
    let is_retry = attempt.each(Role::Return).next().is_some()
        && catch.ancestors().nth(2).is_some_and(|above| above.is(Role::Loop));
    side.family() == "typescript" && (is_probe || is_predicate) || is_retry
}

/// Whether a handler lets the program go on as if nothing had happened. It may log.
fn is_dead_end(handler: Piece) -> bool {
    let Some(body) = handler.get(Slot::Body).or(handler.parts().last()) else { return false };
    let error = handler
        .each(Role::Name)
        .rfind(|name| !body.holds(*name) && !name.text().starts_with(char::is_uppercase))
        .map(Piece::text);
    let is_logged = |piece: Piece| {
        [piece]
            .into_iter()
            .chain(piece.ancestors())
            .take_while(|above| body.holds(*above))
            .any(is_logging)
    };
    let gives_up = |piece: Piece| match piece.role() {
        Role::Throw => true,
        Role::Call => contains_any(
            &piece.text().split('(').next().unwrap_or_default().to_lowercase(),
            GIVING_UP,
        ),
        Role::Name => {
            Some(piece.text()) == error
                || piece.text().starts_with("Err")
                || ["err", "exitCode"].contains(&piece.text())
        }
        // An exit status, or a flag.
        Role::Return => {
            ["1", "2", "False", "false"].contains(&piece.parts().last().map_or("", Piece::text))
                && body.each(Role::Call).any(is_logging)
        }
        _ => false,
    };
    !body.all().any(|piece| {
        gives_up(piece) && (!is_logged(piece) || piece.text().to_lowercase().contains("fatal"))
    })
}

fn is_error_check(branch: Piece) -> bool {
    branch.is(Role::Branch) && condition(branch).is_some_and(|test| test.text() == "err != nil")
}

/// The method that is called on a call's result.
fn followed_by(call: Piece<'_>) -> Option<Piece<'_>> {
    call.parent()
        .filter(|member| member.is(Role::Member) && member.slot() == Slot::Callee)?
        .parent()
}

fn assignment_of(call: Piece<'_>) -> Option<Piece<'_>> {
    call.ancestors()
        .take(2)
        .find(|above| above.is(Role::Assignment) && above.get(Slot::Right).map(bare) == Some(call))
}

fn last_target(assignment: Piece<'_>) -> &str {
    assignment
        .text()
        .split('=')
        .next()
        .and_then(|targets| crate::syntax::words(targets).last())
        .unwrap_or_default()
}

fn passes_errors_on(call: Piece, function: &Function) -> bool {
    let is_questioned = |call: Piece| {
        call.parent().is_some_and(|parent| parent.is(Role::Other) && parent.text().ends_with('?'))
    };
    match function.side.family() {
        "rust" => is_questioned(call) || followed_by(call).is_some_and(is_questioned),
        "go" => assignment_of(call).is_some_and(|assignment| last_target(assignment) == "err"),
        _ => !is_logging(call),
    }
}

fn drops_errors(call: Piece, function: &Function) -> bool {
    let around = || call.ancestors().take_while(|above| function.body.holds(*above));
    let is_unwanted = assignment_of(call).is_some_and(|assignment| last_target(assignment) == "_");
    match function.side.family() {
        "rust" => {
            let is_defaulted = followed_by(call).is_some_and(|next| {
                ["unwrap_or", "unwrap_or_default"].contains(&callee(next))
                    || callee(next) == "ok" && !passes_errors_on(next, function)
            });
            let handlers = call.parent().into_iter().flat_map(|parent| {
                parent
                    .each(Role::Case)
                    .chain(parent.parent().filter(|_| parent.slot() == Slot::Condition))
            });
            is_unwanted
                || is_defaulted
                || handlers
                    .filter(|handler| {
                        handler.text().trim_start_matches("if let ").starts_with("Err(")
                    })
                    .any(is_dead_end)
        }
        "go" => {
            let assignment =
                assignment_of(call).filter(|assignment| last_target(*assignment) == "err");
            let mut checks = assignment.into_iter().flat_map(|assignment| {
                function.body.each(Role::Branch).filter(move |branch| {
                    branch.holds(assignment)
                        && branch.get(Slot::Body).is_some_and(|body| !body.holds(assignment))
                        || branch.previous() == Some(assignment)
                })
            });
            is_unwanted || checks.any(|check| is_error_check(check) && is_dead_end(check))
        }
        _ => around()
            .filter(|attempt| {
                attempt.is(Role::Try)
                    && attempt.get(Slot::Body).is_some_and(|body| body.holds(call))
            })
            .flat_map(Piece::parts)
            .any(|catch| {
                catch.is(Role::Catch)
                    && is_wide(catch, function.side)
                    && !is_expected(catch, function.side)
                    && is_dead_end(catch)
            }),
    }
}
