//! Picks the tests that a change affects: those in changed test files, and those that reach changed
//! code by the graph. The graph misses some, which is why a run of these verifies nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use savant_code_map::{Flags, Symbol, SymbolId, is_test_path, language_of};
use savant_common::text::{decode, headline};
use savant_common::{CheckKind, Environment};

use crate::change::{Change, File, Side};
use crate::results::{Extent, Invocation, Likely};
use crate::suite::{Unit, units};
use crate::{AuditError, Check, Subject, Trial};

/// The names of more would not fit on a command line.
const MAX_TESTS: usize = 1_000;

/// What a partial audit is to run.
#[derive(Debug)]
pub struct Affected {
    pub selections: Vec<Selection>,
    /// Each other check's command, with why it is left out if it is a test command.
    left_out: Vec<(String, &'static str)>,
}

/// A test command, and those of its tests that the change affects.
#[derive(Debug, Clone)]
pub struct Selection {
    pub check: Check,
    tests: Vec<Likely>,
}

impl Selection {
    pub(crate) fn extent(&self) -> Extent<'_> {
        Extent::Only(&self.tests)
    }
}

impl Affected {
    pub fn by(
        subject: &Subject,
        checks: &[Check],
        environment: &Environment,
    ) -> Result<Self, AuditError> {
        let tests =
            tests(subject, &Change::between(subject.snapshots, &subject.base, &subject.tree)?)?;
        let package = subject.snapshots.read(&subject.tree, "package.json").unwrap_or_default();
        let (mut selections, mut left_out) = (Vec::new(), Vec::new());
        for check in checks {
            let own = tests.iter().filter(|test| {
                language_of(&test.file).is_some_and(|language| check.may_test(language.family()))
            });
            let selection = Selection { check: check.clone(), tests: own.cloned().collect() };
            let invocation = Invocation::new(
                &check.command,
                &decode(&package),
                "".into(),
                selection.extent(),
                environment,
            );
            let why = match selection.tests.len() {
                _ if check.kind != CheckKind::Test => "",
                0 => " (no test is known to be affected)",
                MAX_TESTS.. => " (too many tests are affected to pick them)",
                _ if !invocation.is_narrowed() => " (it cannot be narrowed to the affected tests)",
                _ => {
                    selections.push(selection);
                    continue;
                }
            };
            left_out.push((check.command.clone(), why));
        }
        Ok(Self { selections, left_out })
    }

    /// What was and was not run, for the verdict's reason.
    pub fn account(&self, runs: &[(Selection, Trial)]) -> String {
        let quoted = |command: &str| format!("`{}`", headline(command, 80));
        let ran = runs.iter().map(|(_, Trial { evidence, .. })| {
            let result = match evidence.tests.filter(|tests| tests.passed + tests.failed > 0) {
                Some(tests) => tests.to_string(),
                None => evidence.status.to_string(),
            };
            format!("{} ({result})", quoted(&evidence.command))
        });
        let (ran, left_out): (Vec<_>, Vec<_>) = (
            ran.collect(),
            self.left_out.iter().map(|(command, why)| quoted(command) + why).collect(),
        );
        let mut text = match ran.is_empty() {
            true => " The checks are slow, so this audit is partial.".into(),
            false => format!(
                " The checks are slow, so only the affected tests were run, by {}.",
                ran.join(", ")
            ),
        };
        text.extend((!left_out.is_empty()).then(|| format!(" Not run: {}.", left_out.join(", "))));
        text
    }
}

fn tests(subject: &Subject, change: &Change) -> Result<Vec<Likely>, AuditError> {
    // The lines of each file's test code that is changed or leads to the change.
    let mut spans = BTreeMap::<String, Vec<RangeInclusive<u32>>>::new();
    let mut starts = Vec::new();
    for file in &change.files {
        for (id, symbol) in changed_symbols(file) {
            starts.push((file.path.as_str(), id));
            if symbol.flags.has(Flags::TEST) {
                spans
                    .entry(file.path.clone())
                    .or_default()
                    .push(symbol.first_line..=symbol.last_line);
            }
        }
        if file.is_code() && is_test_path(&file.path) {
            spans.entry(file.path.clone()).or_default().push(0..=u32::MAX);
        }
    }
    if !starts.is_empty() {
        for entry in subject.index()?.tests_reaching(&starts) {
            spans.entry(entry.file).or_default().push(entry.first_line..=entry.last_line);
        }
    }
    let mut found = BTreeSet::new();
    for (path, spans) in spans {
        let Some(bytes) = subject.snapshots.read(&subject.tree, &path) else { continue };
        let side = Side::new(&path, bytes, true);
        let mut all = units([&side].into_iter());
        all.retain(|unit| unit.is_test() && !unit.name.is_empty());
        let holds =
            |span: &RangeInclusive<u32>, test: &Unit| span.contains(&test.piece.last_line());
        // What holds no test may be a fixture or set-up, which tests use without a call.
        let is_shared = spans.iter().any(|span| !all.iter().any(|test| holds(span, test)));
        let reached =
            all.iter().filter(|test| is_shared || spans.iter().any(|span| holds(span, test)));
        found.extend(reached.map(|test| (path.clone(), test.name.clone())));
    }
    Ok(found.into_iter().map(|(file, name)| Likely { name, file }).collect())
}

/// The file's changed functions with their types, or all that is in it if the change goes beyond its
/// functions: an import, or a statement at the top, may concern any of them.
fn changed_symbols(file: &File) -> impl Iterator<Item = (SymbolId, &Symbol)> {
    fn symbols(side: &Side) -> impl Iterator<Item = &Symbol> {
        side.facts().into_iter().flat_map(|facts| &facts.symbols)
    }
    let is_local = file.sides().all(|side| {
        side.own_text().iter().filter(|(_, text)| !text.trim().is_empty()).all(|(line, _)| {
            symbols(side).any(|symbol| {
                symbol.kind.is_callable() && (symbol.first_line..=symbol.last_line).contains(line)
            })
        })
    });
    // Lines that were only taken out show on the old side alone.
    let names: BTreeSet<&str> = file
        .sides()
        .flat_map(|side| {
            symbols(side).filter(|symbol| side.differs_in(symbol.first_line, symbol.last_line))
        })
        .filter(|symbol| symbol.kind.is_callable() || symbol.kind.is_type())
        .map(|symbol| symbol.text.as_str())
        .collect();
    (0..)
        .zip(file.new.iter().flat_map(symbols))
        .filter(move |(_, symbol)| !is_local || names.contains(symbol.text.as_str()))
}
