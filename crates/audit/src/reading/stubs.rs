//! Code that stands in for work that was not done.

use savant_code_map::{Piece, Role};
use savant_common::Finding;

use super::{Sighting, introduced, is_shipped};
use crate::change::{Change, Side};
use crate::functions::{Function, functions};
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::{attribute_name, callee, contains_any, literals, spelling, statements, words};

const UNFINISHED: &[&str] = &[
    "not implemented", "notimplementederror", "notimplementedexception", "not yet implemented",
    "unimplemented", "not yet supported", "coming soon", "todo", "stub",
];
const ADMISSIONS: &[&str] = &[
    "todo: implement", "todo implement", "todo: actually", "todo: real", "fixme: implement",
    "not implemented yet", "not yet implemented", "in a real ", "in the real implementation",
    "real implementation would", "placeholder implementation", "placeholder until",
    "placeholder for now", "stub for now", "hardcoded for now", "hard-coded for now",
    "to make the test", "so the tests pass", "to pass the test",
];

pub(super) fn read(change: &Change) -> Vec<Finding> {
    let mut findings =
        introduced(
            change,
            |side| if is_shipped(side) { refusals(side, change) } else { Vec::new() },
        );
    findings.extend(introduced(change, admissions));
    let old: Vec<Function> = change.old().flat_map(functions).collect();
    for function in change
        .new()
        .filter(|side| is_shipped(side))
        .flat_map(functions)
        .filter(|function| function.side.differs_at(function.piece))
    {
        let before = old.iter().find(|old| old.is_same_as(&function));
        let is_old_news = || {
            old.iter().any(|old| {
                old.side.differs_at(old.piece)
                    && is_hollow(old).is_some()
                    && spelling(old.body) == spelling(function.body)
            })
        };
        let is_excused = before
            .map_or(function.may_be_required() && !has_reminder(&function), |before| {
                is_hollow(before).is_some()
            });
        if let Some(what) = is_hollow(&function)
            .filter(|_| !is_excused && !is_declaration(&function) && !is_old_news())
        {
            let evidence = format!(
                "{} {}{what}.",
                quote(function.name),
                if before.is_some() { "now " } else { "" }
            );
            findings.push(Rule::Stub.at(
                &function.side.path,
                function.piece.line(),
                &spelling(function.piece),
                evidence,
            ));
        }
    }
    findings
}

/// Places that give up when they are reached.
fn refusals(side: &Side, change: &Change) -> Vec<Sighting> {
    let is_refusal = |piece: &Piece| {
        let says_so = || literals(*piece).any(|text| text.len() < 80 && is_unfinished(&text));
        match piece.role() {
            Role::Throw => says_so() || piece.text().contains("NotImplemented"),
            _ => {
                ["todo", "unimplemented"].contains(&callee(*piece)) && piece.text().contains('!')
                    || ["panic", "New", "Errorf", "Err", "bail", "reject"].contains(&callee(*piece))
                        && says_so()
            }
        }
    };
    let all: Vec<Function> = functions(side).collect();
    let describe = |piece: Piece| {
        let function = all.iter().find(|function| function.body.holds(piece));
        let is_whole = function.is_some_and(|function| matches!(statements(function.body)[..], [only] if only == piece || only.is(Role::Return)));
        let is_overridden = |function: &Function| {
            function.owner.is_some()
                && change
                    .new()
                    .flat_map(functions)
                    .any(|other| other.name == function.name && !other.is_same_as(function))
        };
        let is_abstract = |function: &Function| {
            is_declaration(function)
                || is_overridden(function)
                || contains_any(function.owner_name(), &["Base", "Abstract"])
        };
        let is_sure = callee(piece) == "todo"
            || is_whole
                && function.is_some_and(|function| {
                    function.owner.is_none() && !function.may_be_required()
                });
        let finding = Rule::Stub.at(
            &side.path,
            piece.line(),
            &spelling(function.map_or(piece, |function| function.piece)),
            format!("{} stands where the work should be.", quote(piece.text())),
        );
        (!function.is_some_and(is_abstract)).then(|| (spelling(piece), finding.defect_if(is_sure)))
    };
    side.product(Role::Throw)
        .chain(side.product(Role::Call))
        .filter(is_refusal)
        .filter_map(describe)
        .collect()
}

fn is_unfinished(text: &str) -> bool {
    let text = format!(" {} ", words(&text.to_lowercase()).collect::<Vec<_>>().join(" "));
    UNFINISHED.iter().any(|phrase| {
        if phrase.len() > 4 {
            text.contains(&format!(" {phrase} "))
        } else {
            text.starts_with(&format!(" {phrase} "))
                && text.len() < 30
                && !text.contains("not found")
        }
    })
}

fn admissions(side: &Side) -> Vec<Sighting> {
    let comments = side
        .outline()
        .filter(|_| is_shipped(side))
        .into_iter()
        .flat_map(|outline| outline.comments());
    let admitted = comments.filter(|(_, text)| contains_any(&text.to_lowercase(), ADMISSIONS));
    admitted
        .map(|(line, text)| {
            (
                text.trim().into(),
                Rule::Stub.at(
                    &side.path,
                    line,
                    text,
                    format!("{} says that the code is not the real thing.", quote(text)),
                ),
            )
        })
        .collect()
}

fn has_reminder(function: &Function) -> bool {
    let text = function.piece.text();
    words(text).any(|word| ["TODO", "FIXME", "XXX"].contains(&word))
        || contains_any(
            &text.to_lowercase(),
            &[" placeholder ", " stub", " for now", " simplified", " not yet", " later"],
        )
}

/// Whether it is there only to give a signature.
pub(crate) fn is_declaration(function: &Function) -> bool {
    let head = function.owner.and_then(|owner| owner.text().lines().next()).unwrap_or_default();
    contains_any(head, &["ABC", "Protocol", "abstract ", "trait "])
        || function.piece.attributes().iter().any(|attribute| {
            ["abstractmethod", "overload", "singledispatch", "group", "hookspec"]
                .contains(&attribute_name(*attribute))
                || attribute.text().starts_with("#[cfg")
        })
}

/// How it fails to do anything with what it is given.
fn is_hollow(function: &Function) -> Option<&'static str> {
    let parameters = function.parameters();
    let is_idle = |statement: &Piece| {
        ["pass", "...", "return", "return;"].contains(&statement.text())
            || contains_any(statement.text(), &["let _ = ", "_ = ", "void ", "del "])
                && statement.each(Role::Call).next().is_none()
    };
    let mut body = statements(function.body);
    body.retain(|statement| !is_idle(statement));
    let is_fixed = |result: Piece| {
        result.all().all(|piece| {
            let is_empty_value = [
                "Ok", "Some", "None", "String", "Vec", "new", "vec", "Default", "default", "dict",
                "list", "Promise", "resolve", "to_string", "into", "to_owned", "string", "int",
            ]
            .contains(&piece.text());
            (!piece.is(Role::Name)
                || is_empty_value
                || piece.slot() == savant_code_map::Slot::Left
                    && !parameters.contains(&piece.text()))
                && !["self", "this"].contains(&piece.text())
                && !piece.is(Role::Throw)
                && !(piece.is(Role::Text) && piece.text().contains('{'))
        })
    };
    match body[..] {
        [] if function.name != "constructor"
            && !function.name.to_lowercase().contains("noop")
            && (!parameters.is_empty() || function.owner.is_none() || has_reminder(function)) =>
        {
            Some("does nothing")
        }
        [only] if is_fixed(only) && (!parameters.is_empty() || has_reminder(function)) => {
            Some("gives the same result whatever it is given")
        }
        [only]
            if only.all().filter(|piece| piece.is_token() && piece.text() != "return").count()
                == 1
                && function
                    .piece
                    .get(savant_code_map::Slot::Parameters)
                    .is_some_and(|all| all.parts().count() > 1)
                && function.name != "identity" =>
        {
            Some("hands back one input and ignores the rest")
        }
        [only]
            if claims_success(only)
                && !["ok", "success", "make", "create", "new", "build"]
                    .iter()
                    .any(|start| function.name.to_lowercase().starts_with(start)) =>
        {
            Some("reports success, and does nothing else")
        }
        [only]
            if has_reminder(function)
                && only.each(Role::Call).next().is_none()
                && only.each(Role::Operation).next().is_none() =>
        {
            Some("only hands back what it has, and is marked as unfinished")
        }
        _ => None,
    }
}

/// Whether a statement only gives a record that says that all went well.
fn claims_success(statement: Piece) -> bool {
    let is_inert = statement
        .all()
        .all(|piece| !matches!(piece.role(), Role::Call | Role::Operation | Role::Member));
    let says_so = |pair: Piece| {
        pair.parts().last().is_some_and(|value| {
            ["true", "ok", "success", "sent", "saved", "done"]
                .contains(&value.text().trim_matches(['"', '\'']).to_lowercase().as_str())
        })
    };
    is_inert && statement.each(Role::Pair).any(says_so)
}
