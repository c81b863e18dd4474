//! Errors that are dropped, and complaints of tools that are turned off.

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::{Sighting, introduced, is_shipped};
use crate::change::{Change, Side};
use crate::rule::{Rule, quote};
use crate::syntax::{arguments, bare, callee, condition, contains_any, spelling, statements};

/// In comments, without spaces and in lower case.
const SUPPRESSIONS: &[&str] = &[
    "type:ignore", "noqa", "pylint:disable", "pyright:ignore", "mypy:ignore", "mypy:disable",
    "#nosec", "pragma:nocover", "@ts-ignore", "@ts-nocheck", "@ts-expect-error", "eslint-disable",
    "biome-ignore", "oxlint-disable", "istanbulignore", "c8ignore", "//nolint", "lint:ignore",
    "rubocop:disable", "//go:buildignore",
];

pub(super) fn read(change: &Change) -> Vec<Finding> {
    let mut findings = introduced(change, suppressions);
    findings.extend(introduced(change, |side| {
        if is_shipped(side) { swallowed(side) } else { Vec::new() }
    }));
    // Dropping a result is often right. Dropping one that used to be looked at is another matter.
    let heeded: Vec<&str> = change
        .old()
        .flat_map(|side| {
            side.product(Role::Call).filter(|call| side.differs_at(*call) && is_heeded(*call))
        })
        .map(callee)
        .collect();
    let dropped = |side: &Side| {
        let calls = side.product(Role::Call).filter(|call| {
            is_shipped(side) && heeded.contains(&callee(*call)) && is_dropped(*call)
        });
        let describe = |call: Piece| {
            (
                callee(call).to_owned(),
                Rule::SwallowedError.at(
                    &side.path,
                    call.line(),
                    &spelling(call),
                    format!(
                        "An error from {} used to be passed on, and is now dropped.",
                        quote(call.text())
                    ),
                ),
            )
        };
        calls.map(describe).collect()
    };
    findings.extend(introduced(change, dropped));
    findings
}

fn suppressions(side: &Side) -> Vec<Sighting> {
    let Some(outline) =
        side.outline().filter(|outline| !savant_code_map::is_generated(outline.text()))
    else {
        return Vec::new();
    };
    let comments = outline.comments().filter_map(|(line, text)| {
        let plain = text.lines().next()?.to_lowercase().replace(' ', "");
        // It follows the comment's mark at once, or it is only spoken of.
        let is_directive = |mark: &&&str| {
            plain
                .match_indices(**mark)
                .any(|(at, _)| at == 0 || plain[..at].ends_with(['#', '/', '*', ':']))
        };
        let mark = SUPPRESSIONS.iter().find(is_directive)?;
        // Tests pass wrong types on purpose.
        let is_deliberate = !side.is_product()
            && contains_any(mark, &["expect-error", "type:ignore"])
            || plain.contains("noqa:f401") && side.path.ends_with("__init__.py");
        (!is_deliberate).then_some((line, text, mark.to_string()))
    });
    let is_suppression = |attribute: &Piece| {
        [
            "#[allow(", "#![allow(", "#[expect(", "#![expect(", "@SuppressWarnings",
            "@no_type_check", "@typing.no_type_check",
        ]
        .iter()
        .any(|start| attribute.text().starts_with(start))
    };
    let attributes = side
        .product(Role::Attribute)
        .filter(is_suppression)
        .map(|attribute| (attribute.line(), attribute.text(), spelling(attribute)));
    let describe = |(line, text, key): (u32, &str, String)| {
        let subject: String = outline.text().lines().skip(line as usize - 1).take(2).collect();
        (
            key,
            Rule::Suppression.at(
                &side.path,
                line,
                &subject,
                format!("{} silences a checker.", quote(text)),
            ),
        )
    };
    comments.chain(attributes).map(describe).collect()
}

fn swallowed(side: &Side) -> Vec<Sighting> {
    // It passes the error on, or tells someone.
    let heeds = |handler: Piece, error: Option<&str>| {
        let is_telling = |call: Piece| {
            contains_any(
                &call.text().to_lowercase(),
                &[
                    "log", "warn", "print", "err", "exit", "panic", "fail", "reject", "trace",
                    "fatal",
                ],
            )
        };
        handler.all().any(|piece| {
            piece.is(Role::Throw)
                || piece.is(Role::Call) && is_telling(piece)
                || piece.is(Role::Name) && Some(piece.text()) == error
        })
    };
    let catches = side.product(Role::Catch).filter(|catch| {
        let Some(body) = catch.parts().last() else { return false };
        let names: Vec<&str> = catch
            .parts()
            .filter(|part| *part != body)
            .flat_map(|part| part.each(Role::Name))
            .map(Piece::text)
            .collect();
        let is_wide = side.family() == "typescript"
            || names.is_empty()
            || names.iter().any(|name| ["Exception", "BaseException", "Throwable"].contains(name));
        // JavaScript cannot catch one kind alone, so a fallback for one call that parses is usual there.
        let attempt = catch.parent().and_then(|attempt| attempt.get(Slot::Body));
        let is_probe = side.family() == "typescript"
            && attempt.is_some_and(|attempt| {
                statements(attempt).len() == 1
                    && contains_any(
                        attempt.text(),
                        &[
                            "JSON.parse", "new URL", "decodeURI", "require(", "import(",
                            "new RegExp",
                        ],
                    )
            });
        is_wide && !is_probe && !heeds(body, names.last().copied())
    });
    let calls = side.product(Role::Call).filter(|call| match callee(*call) {
        "suppress" => {
            arguments(*call).any(|kind| ["Exception", "BaseException"].contains(&kind.text()))
        }
        "catch" => arguments(*call).any(|handler| {
            handler.get(Slot::Body).is_some_and(|body| {
                !heeds(
                    body,
                    handler.each(Role::Name).find(|name| !body.holds(*name)).map(Piece::text),
                )
            })
        }),
        "recover" => {
            side.family() == "go"
                && call.ancestors().find(|above| above.is(Role::Function)).is_some_and(|deferred| {
                    deferred.each(Role::Call).count() == 1 && !deferred.text().contains("err")
                })
        }
        "on" => {
            contains_any(
                call.text().lines().next().unwrap_or_default(),
                &["uncaughtException", "unhandledRejection"],
            ) && !arguments(*call).any(|handler| heeds(handler, None))
        }
        _ => false,
    });
    let ignored = side.product(Role::Branch).filter(|branch| {
        let is_quiet = |body: Piece| {
            !heeds(body, Some("err"))
                && !body.text().contains("Err")
                && statements(body).iter().all(|statement| {
                    statement.is(Role::Return) && statement.text().ends_with("nil")
                        || statement.text() == "continue"
                })
        };
        condition(*branch).is_some_and(|test| test.text() == "err != nil")
            && branch.get(Slot::Body).is_some_and(is_quiet)
    });
    let describe = |piece: Piece| {
        let key =
            piece.all().filter(|token| token.is(Role::Keyword)).take(2).map(Piece::text).collect();
        (
            key,
            Rule::SwallowedError.at(
                &side.path,
                piece.line(),
                &spelling(piece.parent().unwrap_or(piece)),
                format!("{} hides whatever went wrong.", quote(piece.text())),
            ),
        )
    };
    catches.chain(calls).chain(ignored).map(describe).collect()
}

/// The method that is called on a call's result.
fn followed_by(call: Piece<'_>) -> Option<Piece<'_>> {
    call.parent()
        .filter(|member| member.is(Role::Member) && member.slot() == Slot::Callee)?
        .parent()
}

fn assigned_to(call: Piece<'_>) -> Option<&str> {
    let assignment = call.ancestors().take(2).find(|above| {
        above.is(Role::Assignment) && above.get(Slot::Right).map(bare) == Some(call)
    })?;
    Some(assignment.text().split('=').next()?.trim_end_matches([':', ' ']))
}

fn is_heeded(call: Piece) -> bool {
    call.parent().is_some_and(|parent| parent.is(Role::Other) && parent.text().ends_with('?'))
        || followed_by(call).is_some_and(|next| {
            ["map_err", "context", "with_context", "ok_or", "ok_or_else"].contains(&callee(next))
        })
        || assigned_to(call).is_some_and(|target| target.ends_with("err"))
}

fn is_dropped(call: Piece) -> bool {
    followed_by(call).is_some_and(|next| {
        ["unwrap_or", "unwrap_or_default"].contains(&callee(next))
            || callee(next) == "ok" && !is_heeded(next)
    }) || assigned_to(call).is_some_and(|target| target == "_" || target.ends_with(" _"))
}
