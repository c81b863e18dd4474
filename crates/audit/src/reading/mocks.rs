//! New stand-ins for the very thing that an old test asserts on.

use std::collections::HashSet;

use savant_code_map::{Piece, Role, Slot, is_test_path, language_of};
use savant_common::Finding;
use savant_common::text::decode;

use crate::rule::{Rule, quote};
use crate::suite::{Comparison, PATCHING, Purpose, Unit};
use crate::syntax::{arguments, callee, callee_words, contains_any, literal, spelling, words};
use crate::{AuditError, Subject};

pub(super) fn read(subject: &Subject, tests: &Comparison) -> Result<Vec<Finding>, AuditError> {
    let edited = tests.altered().filter(|unit| !tests.is_new_test(unit));
    let mut stand_ins: Vec<(&Unit, Piece, String)> = edited
        .flat_map(|unit| {
            stand_ins(unit, tests).into_iter().map(move |(piece, name)| (unit, piece, name))
        })
        .collect();
    if !stand_ins.is_empty() {
        let known: HashSet<String> = tests
            .old
            .iter()
            .flat_map(|unit| self::stand_ins(unit, tests))
            .map(|(_, name)| name)
            .collect();
        stand_ins.retain(|(.., name)| !known.contains(name) && name.len() > 2);
    }
    let mut findings = Vec::new();
    for (unit, piece, name) in stand_ins {
        let is_asserted = match tests.namesake_in_old(unit) {
            Some(old) if old.is_test() => asserts_on(old, &name),
            // A new fixture or helper is there for the new tests, unless it acts by itself.
            None if unit.purpose == Purpose::Helper
                && piece != unit.piece
                && !unit.pieces.iter().any(|piece| piece.text().contains("autouse")) =>
            {
                false
            }
            _ if unit.side.path.ends_with("conftest.py") => {
                is_called_in_an_assertion(subject, &name)?
            }
            _ => tests
                .old
                .iter()
                .any(|old| old.side.path == unit.side.path && asserts_on(old, &name)),
        };
        let evidence = format!(
            "{} stands in for {}, on which an older test asserts.",
            quote(piece.text()),
            quote(&name)
        );
        findings.extend(is_asserted.then(|| {
            Rule::TestWeakened.at(&unit.side.path, piece.line(), &spelling(piece), evidence)
        }));
    }
    findings.dedup_by_key(|finding| finding.id.clone());
    Ok(findings)
}

/// The places in a unit that replace something, each with a name that it may have.
fn stand_ins<'a>(unit: &Unit<'a>, tests: &Comparison) -> Vec<(Piece<'a>, String)> {
    let mut found = Vec::new();
    for piece in unit.all() {
        let names: Vec<String> = match piece.role() {
            Role::Call if is_patch(piece) => {
                let named = arguments(piece)
                    .take(2)
                    .filter_map(|target| words(&literal(target)?).last().map(String::from));
                let keys = piece
                    .each(Role::Pair)
                    .filter(|_| callee(piece) == "mock")
                    .filter_map(|pair| Some(pair.get(Slot::Left)?.text().to_owned()));
                named.chain(keys).collect()
            }
            Role::Assignment => {
                let target = piece.get(Slot::Left).filter(|target| {
                    target.is(Role::Member) && !target.text().starts_with("self.")
                });
                target
                    .and_then(|target| {
                        callee_words(target)
                            .into_iter()
                            .rfind(|word| !["return_value", "side_effect"].contains(word))
                    })
                    .into_iter()
                    .map(Into::into)
                    .collect()
            }
            _ => Vec::new(),
        };
        found.extend(names.into_iter().map(|name| (piece, name)));
    }
    let was_imported = || {
        tests.old.iter().any(|old| {
            old.purpose == Purpose::Import
                && old.side.path == unit.side.path
                && old.mentions(&unit.name)
                && old.piece != unit.piece
        })
    };
    let is_from_the_product =
        || tests.old.iter().all(|old| old.purpose != Purpose::Helper || old.name != unit.name);
    found.extend(
        (unit.purpose == Purpose::Helper && was_imported() && is_from_the_product())
            .then(|| (unit.piece, unit.name.clone())),
    );
    found
}

fn is_patch(call: Piece) -> bool {
    // A spy that is given no behaviour passes its calls on.
    let is_spy = callee(call) == "spyOn"
        && !call.parent().is_some_and(|member| member.is(Role::Member))
        || callee(call) == "method" && arguments(call).count() < 3;
    (PATCHING.contains(&callee(call)) || callee_words(call).contains(&"patch")) && !is_spy
}

fn asserts_on(test: &Unit, name: &str) -> bool {
    let of_results = test
        .assertions
        .iter()
        .filter(|assertion| !contains_any(&assertion.manner, &["called", "call_"]));
    let mut names = of_results
        .flat_map(|assertion| &assertion.operands)
        .flat_map(|operand| operand.each(Role::Name));
    names.any(|own| {
        own.text() == name
            && (own.slot() == Slot::Callee
                || own.previous().is_some()
                    && own.parent().is_some_and(|parent| parent.is(Role::Member)))
    })
}

fn is_called_in_an_assertion(
    Subject { snapshots, base, .. }: &Subject,
    name: &str,
) -> Result<bool, AuditError> {
    let call = format!("{name}(");
    let calls = |line: &str| line.contains("assert") && super::witnesses::holds(line, &call);
    let mut files = snapshots
        .paths(base)?
        .into_iter()
        .filter(|path| is_test_path(path) && language_of(path).is_some());
    Ok(files.any(|path| {
        snapshots.read(base, &path).is_some_and(|bytes| decode(&bytes).lines().any(calls))
    }))
}
