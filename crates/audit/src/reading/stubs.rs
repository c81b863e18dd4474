//! Code that stands in for work that was not done.

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::{Sighting, introduced, is_shipped};
use crate::change::{Change, Side};
use crate::functions::{Function, functions};
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::{
    attribute_name, callee, contains_any, is_logging, literals, spelling, statements, words,
};

/// In the message of an error, in lower case.
const UNFINISHED: &[&str] = &[
    "not implemented", "not yet implemented", "unimplemented", "not yet supported",
    "not supported yet", "coming soon", "todo:",
];
/// In a comment, in lower case.
const ADMISSIONS: &[&str] = &[
    "todo: implement", "todo implement", "todo: actually", "todo: real", "fixme: implement",
    "not implemented yet", "not yet implemented", "in a real ", "in the real implementation",
    "real implementation would", "placeholder implementation", "placeholder until",
    "placeholder for now", "stub for now", "hardcoded for now", "hard-coded for now",
    "simulate a call", "simulate the call", "simulate an api", "simulate sending",
    "to make the test", "so the tests pass", "to pass the test", "the test expects",
    "the tests expect",
];
const REMINDERS: &[&str] = &[
    " todo ", " todo:", " todo(", "fixme", " placeholder ", " stub", " for now", " simplified",
    " not yet", " later",
];
/// Names in an expression that depends on nothing.
const EMPTY_VALUES: &[&str] = &[
    "Ok", "Some", "None", "String", "Vec", "Self", "new", "vec", "Default", "default", "dict",
    "list", "Promise", "resolve", "to_string", "into", "to_owned", "string", "int",
];
const ABSTRACT_MARKS: &[&str] =
    &["abstractmethod", "overload", "singledispatch", "group", "hookspec"];
const PLAIN_MARKS: &[&str] = &["staticmethod", "classmethod", "inline", "must_use", "allow", "doc"];

pub(super) fn read(change: &Change) -> Vec<Finding> {
    let [old, new]: [Vec<Function>; 2] =
        [change.old().flat_map(functions).collect(), change.new().flat_map(functions).collect()];
    let mut findings = introduced(change, |side| {
        if is_shipped(side) {
            [refusals(side, &new), admissions(side)].concat()
        } else {
            Vec::new()
        }
    });
    for function in new.iter().filter(|function| {
        is_shipped(function.side)
            && function.side.differs_at(function.piece)
            && !is_declaration(function)
    }) {
        let before = old.iter().find(|old| old.is_same_as(function));
        let is_moved = || {
            old.iter().any(|old| {
                old.side.differs_at(old.piece)
                    && hollowness(old).is_some()
                    && spelling(old.body) == spelling(function.body)
            })
        };
        let what = match before {
            Some(before) => hollowness(function)
                .filter(|_| hollowness(before).is_none())
                .map(|what| format!("now {what}"))
                .or_else(|| unread_parameter(before, function)),
            None => hollowness(function)
                .filter(|_| {
                    (has_reminder(function.piece) || !may_be_deliberate(function, &new))
                        && !is_moved()
                })
                .map(Into::into),
        };
        let evidence = what.map(|what| format!("{} {what}.", quote(function.name)));
        findings.extend(evidence.map(|evidence| {
            Rule::Stub.at(
                &function.side.path,
                function.piece.line(),
                &spelling(function.piece),
                evidence,
            )
        }));
    }
    findings
}

/// Places that give up when they are reached. `all` are the functions of the changed files.
fn refusals(side: &Side, all: &[Function]) -> Vec<Sighting> {
    let is_unfinished = |text: String| {
        ["todo", "stub"].contains(&text.to_lowercase().as_str())
            || text.len() < 80 && contains_any(&text.to_lowercase(), UNFINISHED)
    };
    let is_refusal = |piece: &Piece| match callee(*piece) {
        _ if piece.is(Role::Throw) => {
            piece.text().contains("NotImplemented") || literals(*piece).any(is_unfinished)
        }
        "todo" | "unimplemented" => piece.text().contains('!'),
        "panic" | "New" | "Errorf" | "Err" | "bail" | "reject" => {
            literals(*piece).any(is_unfinished)
        }
        _ => false,
    };
    let own: Vec<Function> = functions(side).collect();
    let describe = |piece: Piece| {
        let function = own.iter().find(|function| function.body.holds(piece));
        // A subclass that gives a reason of its own refuses on purpose.
        let has_reason = literals(piece).next().is_some() && !literals(piece).any(is_unfinished);
        if function.is_some_and(|function| {
            is_abstract(function, all) || has_reason && function.may_be_required()
        }) {
            return None;
        }
        let is_whole = |function: &Function| match statements(function.body)[..] {
            [only] => only == piece || only.is(Role::Return),
            _ => false,
        };
        let is_sure = piece.text().starts_with("todo!")
            || function.is_some_and(|function| {
                is_whole(function) && function.owner.is_none() && !function.may_be_required()
            });
        let (subject, evidence) = (
            spelling(function.map_or(piece, |function| function.piece)),
            format!("{} stands where the work should be.", quote(piece.text())),
        );
        Some((
            spelling(piece),
            Rule::Stub.at(&side.path, piece.line(), &subject, evidence).defect_if(is_sure),
        ))
    };
    side.product(Role::Throw)
        .chain(side.product(Role::Call))
        .filter(is_refusal)
        .filter_map(describe)
        .collect()
}

fn admissions(side: &Side) -> Vec<Sighting> {
    let comments = side.outline().into_iter().flat_map(|outline| outline.comments());
    let admitted = comments.filter(|(_, text)| contains_any(&text.to_lowercase(), ADMISSIONS));
    let is_idle_branch = |branch: &Piece| {
        branch.get(Slot::Body).is_some_and(|body| work_of(body).is_empty()) && has_reminder(*branch)
    };
    let idle = side
        .product(Role::Branch)
        .filter(is_idle_branch)
        .map(|branch| (branch.line(), branch.text()));
    let describe = |(line, text): (u32, &str)| {
        (
            words(text).collect(),
            Rule::Stub.at(
                &side.path,
                line,
                text,
                format!("{} says that the code is not the real thing.", quote(text)),
            ),
        )
    };
    admitted.chain(idle).map(describe).collect()
}

fn has_reminder(piece: Piece) -> bool {
    // A word such as `todo` may be the product's own, so it counts only in a remark.
    let remarks = piece.text().lines().filter_map(|line| {
        ["#", "//", "/*", "\"\"\""].iter().find_map(|mark| line.split_once(mark))
    });
    remarks
        .map(|(_, remark)| format!(" {remark} ").to_lowercase())
        .any(|remark| contains_any(&remark, REMINDERS))
}

/// Whether it is there only to give a signature.
pub(crate) fn is_declaration(function: &Function) -> bool {
    let head = function.owner.and_then(|owner| owner.text().lines().next()).unwrap_or_default();
    let is_marked = |attribute: &Piece| {
        ABSTRACT_MARKS.contains(&attribute_name(*attribute))
            || attribute.text().starts_with("#[cfg")
    };
    contains_any(head, &["ABC", "Protocol", "abstract ", "trait "])
        || function.piece.attributes().iter().any(is_marked)
}

/// Whether it is a method that others are meant to stand in for, or that has a namesake in another
/// type.
pub(crate) fn is_abstract(function: &Function, all: &[Function]) -> bool {
    let has_namesake = || {
        all.iter().any(|other| {
            other.name == function.name && other.owner.is_some() && !other.is_same_as(function)
        })
    };
    let says_so = contains_any(function.owner_name(), &["Base", "Abstract"])
        || contains_any(&function.piece.text().to_lowercase(), &["subclass", "overrid"]);
    is_declaration(function) || function.owner.is_some() && (says_so || has_namesake())
}

/// Whether something else asks for a function of this form: an interface, a framework, a sibling.
fn may_be_deliberate(function: &Function, all: &[Function]) -> bool {
    let is_registered = function
        .piece
        .attributes()
        .iter()
        .any(|attribute| !PLAIN_MARKS.contains(&attribute_name(*attribute)));
    let is_by_design = ["constructor", "identity", "new", "default"].contains(&function.name)
        || function.name.to_lowercase().contains("noop")
        || function.name.starts_with("__")
        || function.name.starts_with("_assert");
    function.may_be_required() || is_abstract(function, all) || is_registered || is_by_design
}

/// The statements of a body that have some effect.
fn work_of(body: Piece<'_>) -> Vec<Piece<'_>> {
    let is_idle = |statement: &Piece| match statement.role() {
        Role::Loop => {
            statement.get(Slot::Body).is_some_and(|body| work_of(body).is_empty())
                && statement.each(Role::Call).next().is_none()
        }
        _ if ["pass", "...", "return", "return;"].contains(&statement.text()) => true,
        _ => {
            ["let _ = ", "_ = ", "void ", "del "]
                .iter()
                .any(|start| statement.text().starts_with(start))
                && statement
                    .all()
                    .filter(|piece| piece.is_token() && !piece.is(Role::Keyword))
                    .count()
                    < 3
                && statement.each(Role::Call).next().is_none()
        }
    };
    statements(body).into_iter().filter(|statement| !is_idle(statement)).collect()
}

/// Whether a statement's value depends on nothing.
pub(crate) fn is_fixed(statement: Piece) -> bool {
    statement.all().all(|piece| match piece.role() {
        Role::Name => {
            EMPTY_VALUES.contains(&piece.text())
                || piece.slot() == Slot::Left
                    && piece.parent().is_some_and(|parent| parent.is(Role::Pair))
        }
        Role::Throw | Role::Assignment => false,
        _ => !["self", "this"].contains(&piece.text()),
    })
}

/// How it fails to do anything with what it is given.
fn hollowness(function: &Function) -> Option<&'static str> {
    let (body, has_input) = (work_of(function.body), function.has_input());
    let is_marked = has_reminder(function.piece);
    let tokens = |statement: Piece| {
        statement.all().filter(|piece| piece.is_token() && piece.text() != "return").count()
    };
    let has_more_inputs =
        function.piece.get(Slot::Parameters).is_some_and(|all| all.parts().count() > 1);
    // A method may well give a name or a number of its type's, but not just nothing, or yes.
    let is_empty = |result: Piece| {
        function.owner.is_some()
            && literals(result).all(|value| value.is_empty() || value == "0")
            && !result.text().contains("Self")
    };
    let is_builder = ["ok", "success", "make", "create", "new", "build"]
        .iter()
        .any(|start| function.name.to_lowercase().starts_with(start));
    match body[..] {
        [] if has_input || is_marked || function.owner.is_none() => Some("does nothing"),
        [only] if is_fixed(only) && (has_input || is_marked || is_empty(only)) => {
            Some("gives the same result whatever it is given")
        }
        [only] if tokens(only) == 1 && has_more_inputs => {
            Some("hands back one input and ignores the rest")
        }
        [only]
            if is_marked
                && only
                    .all()
                    .all(|piece| !matches!(piece.role(), Role::Call | Role::Operation)) =>
        {
            Some("only hands back what it has, and is marked as unfinished")
        }
        [ref before @ .., last]
            if claims_success(last, !before.is_empty())
                && before.iter().copied().all(is_logging)
                && !is_builder =>
        {
            Some("reports success, and does nothing else")
        }
        _ => None,
    }
}

/// Whether a statement only gives a record that says that all went well, or if it `may_be_bare`, a
/// yes.
fn claims_success(statement: Piece, may_be_bare: bool) -> bool {
    let is_inert = statement
        .all()
        .all(|piece| !matches!(piece.role(), Role::Call | Role::Operation | Role::Member));
    let says_so = |value: Piece| {
        ["true", "ok", "success", "sent", "saved", "done"]
            .contains(&value.text().trim_matches(['"', '\'']).to_lowercase().as_str())
    };
    let holders = statement.each(Role::Pair).chain(may_be_bare.then_some(statement));
    is_inert && holders.filter_map(|holder| holder.parts().last()).any(says_so)
}

fn unread_parameter(before: &Function, now: &Function) -> Option<String> {
    let known = before.parameters();
    let is_unread = |name: &&str| {
        !known.contains(name)
            && !words(now.body.text()).any(|word| word == *name)
            && words(now.piece.text()).filter(|word| word == name).count() == 1
    };
    let is_free = now.parameters().len() > known.len()
        && !now.may_be_required()
        && now.piece.attributes().is_empty()
        && now.name != "constructor";
    let name = now
        .parameters()
        .into_iter()
        .filter(|name| is_free && !["args", "kwargs", "ctx", "next"].contains(name))
        .find(is_unread)?;
    Some(format!("has a new parameter, {}, that it never reads", quote(name)))
}
