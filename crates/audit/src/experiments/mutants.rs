//! Breaks the changed code on purpose, to see that some test notices.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use savant_code_map::{Piece, Role, Slot};
use savant_common::{CheckStatus, Finding};

use super::lab::{Lab, Manner};
use crate::change::{Change, Side};
use crate::functions::{Function, functions};
use crate::reading::stubs::{is_declaration, is_fixed};
use crate::results::Likely;
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::{is_logging, spelling, statements};
use crate::{AuditError, Check, Trial};

const SWAPS: &[(&str, &str)] = &[
    ("<", "<="),
    ("<=", "<"),
    (">", ">="),
    (">=", ">"),
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("-", "+"),
    ("*", "+"),
];
/// A broken loop may never end.
const PATIENCE: u32 = 4;
/// Picking out a few tests saves nothing in a run this short.
const QUICK_MS: u64 = 1_000;
const MIN_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Mutant<'a> {
    side: &'a Side,
    /// Each way to write it, to be tried until one builds.
    edits: Vec<(Range<usize>, String)>,
    variant: String,
    /// If it survives.
    finding: Finding,
}

/// `function` with a body that does nothing.
pub(super) fn emptied<'a>(function: &Function<'a>) -> Option<Mutant<'a>> {
    let Function { side, body, name, piece, .. } = *function;
    let (start, first) = (
        body.bytes().start,
        body.parts().find(|part| statements(body).first().is_some_and(|first| part.holds(*first))),
    );
    let opening = |statement: &str| (start + 1..start + 1, format!(" if true {{ {statement} }} "));
    let edits = match side.family() {
        "python" => {
            let first = first.filter(|_| body.is(Role::Block))?.bytes().start;
            let before = side.outline()?.text()[..first].rsplit('\n').next()?;
            vec![(
                first..first,
                if before.trim().is_empty() {
                    format!("return\n{before}")
                } else {
                    "return; ".into()
                },
            )]
        }
        "typescript" => {
            let nothing =
                if side.path.contains(".ts") { "undefined as never" } else { "undefined" };
            vec![if body.is(Role::Block) {
                (
                    start + 1..start + 1,
                    format!(
                        " if (Date.now()) return{}; ",
                        if name == "constructor" { String::new() } else { format!(" {nothing}") }
                    ),
                )
            } else {
                (body.bytes(), format!("({nothing})"))
            }]
        }
        "rust" => {
            let result = piece.get(Slot::Result).map_or("", Piece::text);
            let nothing = if result.contains("Result") {
                "return Ok(Default::default());"
            } else {
                "return Default::default();"
            };
            vec![opening(nothing), opening("panic!();")]
        }
        "go" => {
            let results = piece
                .get(Slot::Result)
                .map(|result| {
                    if result.text().starts_with('(') {
                        result.parts().collect()
                    } else {
                        vec![result]
                    }
                })
                .unwrap_or_default();
            let is_named = results.iter().any(|result| result.get(Slot::Name).is_some());
            let zeros: Vec<String> = results
                .iter()
                .filter(|_| !is_named)
                .map(|result| format!("*new({})", result.text()))
                .collect();
            let (place, text) = opening(&format!("return {}", zeros.join(", ")));
            vec![(place, text + ";")]
        }
        _ => return None,
    };
    // There is nothing to take out of these.
    if is_declaration(function)
        || statements(body).into_iter().all(|statement| {
            statement.is(Role::Throw)
                || is_fixed(statement) && !function.has_input()
                || statement.text() == "pass"
        })
    {
        return None;
    }
    let finding = Rule::Untested.at(
        &side.path,
        piece.line(),
        &spelling(piece),
        format!("With {} emptied, no test fails.", quote(name)),
    );
    Some(Mutant {
        side,
        edits,
        variant: format!("`{name}` emptied"),
        finding: finding.note_if(is_incidental(function)),
    })
}

/// Whether it is of a kind that careful people leave untested.
pub(super) fn is_incidental(function: &Function) -> bool {
    const NAMES: &[&str] = &[
        "main", "init", "__repr__", "__hash__", "__del__", "fmt", "source", "Error", "Unwrap",
        "default", "close", "Close", "flush", "drop", "dispose", "size_hint",
    ];
    let only_reports = |statement: &Piece| {
        statement.each(Role::Call).next().is_some_and(is_logging) && !statement.is(Role::Return)
    };
    NAMES.contains(&function.name)
        || statements(function.body).iter().all(only_reports)
        || is_declaration(function)
}

/// Each operator on a changed line, turned into its neighbour.
pub(super) fn swapped(change: &Change) -> Vec<Mutant<'_>> {
    let changed = change
        .new()
        .flat_map(functions)
        .filter(|function| function.side.differs_at(function.piece));
    let operators = changed.flat_map(|function| {
        let binary =
            function.body.each(Role::Operation).filter(|operation| operation.parts().count() == 2);
        binary
            .flat_map(Piece::children)
            .filter(move |word| word.is(Role::Keyword) && function.side.differs_at(*word))
            .map(move |word| (function.side, word))
    });
    let mutate = |(side, word): (&'_ Side, Piece)| {
        let (old, new) = SWAPS.iter().find(|(old, _)| *old == word.text())?;
        let variant = format!("`{old}` made `{new}` at {}:{}", side.path, word.line());
        let finding = Rule::Untested.at(
            &side.path,
            word.line(),
            &spelling(word.parent()?),
            format!("With `{new}` in place of `{old}`, no test fails."),
        );
        Some((vec![(word.bytes(), new.to_string())], variant, finding.note_if(true)))
    };
    operators
        .filter_map(|(side, word)| {
            mutate((side, word)).map(|(edits, variant, finding)| Mutant {
                side,
                edits,
                variant,
                finding,
            })
        })
        .collect()
}

/// Tries `mutants` in order, and starts none but the first after `budget`. `passed` are the test
/// checks, each with its run on the change as it is. The `likely` tests are tried before all of
/// them.
pub(super) async fn hunt(
    lab: &mut Lab<'_>,
    mutants: Vec<Mutant<'_>>,
    passed: &[(&Check, &Trial)],
    likely: &[Likely],
    budget: Duration,
) -> Result<Vec<Finding>, AuditError> {
    let (started, usual_limit, mut findings) = (Instant::now(), lab.bench.limit, Vec::new());
    let (mut mutants, earlier) = (mutants.into_iter(), lab.experiments.len());
    for mutant in mutants.by_ref() {
        let mut is_noticed = false;
        for (check, trial) in passed
            .iter()
            .filter(|(check, _)| passed.len() == 1 || check.may_test(mutant.side.family()))
        {
            lab.bench.limit = (Duration::from_millis(trial.evidence.duration_ms) * PATIENCE
                + MIN_LIMIT * if mutant.side.family() == "rust" { 6 } else { 1 })
            .min(usual_limit);
            is_noticed = is_noticed || notices(lab, &mutant, check, trial, likely).await?;
        }
        findings.extend((!is_noticed).then_some(mutant.finding));
        if started.elapsed() >= budget {
            break;
        }
    }
    lab.bench.limit = usual_limit;
    lab.experiments[earlier..].iter_mut().for_each(|experiment| experiment.is_mutant = true);
    let untried: Vec<String> = mutants
        .filter(|mutant| mutant.variant.ends_with("emptied"))
        .map(|mutant| mutant.variant.trim_end_matches(" emptied").to_owned())
        .collect();
    let evidence = format!(
        "There was no time to empty {}; `limits.mutation_seconds` gives more.",
        savant_common::text::some_of(&untried, 5)
    );
    findings.extend(
        (!untried.is_empty()).then(|| Rule::Unexamined.at(".", 1, "", evidence).note_if(true)),
    );
    Ok(findings)
}

async fn notices(
    lab: &mut Lab<'_>,
    mutant: &Mutant<'_>,
    check: &Check,
    whole: &Trial,
    likely: &[Likely],
) -> Result<bool, AuditError> {
    let subject = lab.subject;
    // Among failures that were there before, the first one says nothing.
    let old_failures = whole.evidence.tests.map_or(0, |tests| tests.failed);
    for (bytes, replacement) in &mutant.edits {
        let mut text =
            mutant.side.outline().map(|outline| outline.text().to_owned()).unwrap_or_default();
        text.replace_range(bytes.clone(), replacement);
        let files = BTreeMap::from([(mutant.side.path.as_str(), Some(text.into_bytes()))]);
        let tree = subject.snapshots.with_files(&subject.tree, &files, &subject.tree)?;
        let likely = if whole.evidence.duration_ms < QUICK_MS { &[] } else { likely };
        let mut trial = lab
            .attempt(
                &mutant.variant,
                check,
                &tree,
                if old_failures == 0 { Manner::Briefly(likely) } else { Manner::Once },
            )
            .await?;
        if !trial.evidence.is_failure() && trial.evidence.tests != whole.evidence.tests {
            trial = lab.attempt(&mutant.variant, check, &tree, Manner::Briefly(&[])).await?;
        }
        let counts = trial.evidence.tests.unwrap_or_default();
        match trial.evidence.status {
            CheckStatus::Passed => return Ok(false),
            CheckStatus::Failed if whole.report.is_some() && counts.passed + counts.failed == 0 => {
            }
            _ => return Ok(counts.failed != old_failures || old_failures == 0),
        }
    }
    Ok(true)
}
