//! What an old test checked that the new ones do not.

use std::collections::{BTreeSet, HashSet};

use savant_code_map::{Piece, Role, Slot};
use savant_common::Finding;

use super::{Assertion, Comparison, Purpose, Strength, Unit, tables};
use crate::functions::functions;
use crate::rule::{Rule, quote};
use crate::syntax::{callee, contains_any, spelling, words};

/// A lost assertion is looked for in this many of the changed units.
const MAX_HEIRS: usize = 300;
/// What makes a comparison hold for more values.
const BLURRING: &[&str] = &[
    "or", "||", "round", "abs", "min", "max", "%", "//", "len", "length", "bool", "Boolean",
    "sorted", "sort", "set", "typeof", "type",
];
/// What makes a loop leave rows out, or a failure turn into a value.
const ERODING: &[&str] = &[
    "slice", "take", "skip", "step_by", "islice", "filter", "unwrap_or", "unwrap_or_default",
    "unwrap_or_else",
];

impl<'a> Comparison<'a> {
    pub(super) fn loss(&self, old: &Unit<'a>) -> Option<Finding> {
        let own = self.namesake(old);
        let name = if old.name.is_empty() { "A test".into() } else { quote(&old.name) };
        let (rule, line, evidence) = match own {
            None if old.purpose == Purpose::Helper => return None,
            None => self.loss_by_removal(old, &name),
            Some(own) => self.loss_by_edit(old, own, &name),
        }
        .or_else(|| {
            let is_strict = |unit: &Unit| {
                unit.side.path == old.side.path
                    && unit.purpose == Purpose::Import
                    && unit.piece.text().contains("strict")
            };
            let is_lax = is_strict(old)
                && !self.new.iter().any(is_strict)
                && self.new.iter().any(|unit| {
                    unit.side.path == old.side.path
                        && (unit.mentions("equal") || unit.mentions("deepEqual"))
                });
            is_lax.then(|| {
                (
                    Rule::TestWeakened,
                    old.piece.line(),
                    "The assertions are no longer the strict ones.".into(),
                )
            })
        })
        .or_else(|| {
            let row = tables::rows(old)
                .into_iter()
                .find(|row| old.purpose != Purpose::Helper && !self.has_row(*row))?;
            let line = own.map_or(row.line(), |own| own.piece.line());
            Some((
                Rule::TestWeakened,
                line,
                format!("The case {} is no longer tested.", quote(row.text())),
            ))
        })?;
        let subject: String =
            [Some(old), own].iter().flatten().map(|unit| spelling(unit.piece)).collect();
        Some(rule.at(&own.unwrap_or(old).side.path, line, &subject, evidence))
    }

    fn lost<'u>(&self, old: &'u Unit<'a>, own: Option<&Unit<'a>>) -> Option<&'u Assertion<'a>> {
        let claims: HashSet<String> =
            old.assertions.iter().map(|assertion| self.claim(assertion)).collect();
        let is_lost = |assertion: &&Assertion| {
            !self.is_repeated(assertion, old, own)
                && !self.is_restated(assertion, old, own, &claims)
        };
        old.assertions
            .iter()
            .filter(|assertion| assertion.force() > Strength::Vacuous)
            .find(is_lost)
    }

    fn loss_by_removal(&self, old: &Unit<'a>, name: &str) -> Option<(Rule, u32, String)> {
        let has_heir =
            || self.altered().any(|unit| matches!(unit.purpose, Purpose::Test | Purpose::Support));
        let evidence = match self.lost(old, None) {
            Some(lost) => format!(
                "{name} is gone, and no test checks {} in its place.",
                quote(lost.heading())
            ),
            None if old.is_test()
                && (!has_heir() || old.assertions.is_empty() && !self.has_inputs_of(old)) =>
            {
                format!("{name} is gone.")
            }
            None => return None,
        };
        Some((Rule::TestRemoved, old.piece.line(), evidence))
    }

    fn loss_by_edit(
        &self,
        old: &Unit<'a>,
        own: &Unit<'a>,
        name: &str,
    ) -> Option<(Rule, u32, String)> {
        let expects_panic = |unit: &Unit| {
            unit.assertions
                .iter()
                .find(|any| any.manner == "should_panic")
                .map(|any| any.piece.line())
        };
        if let Some(line) = expects_panic(own).filter(|_| expects_panic(old).is_none()) {
            return Some((Rule::TestWeakened, line, format!("{name} is now expected to panic.")));
        }
        let Some(lost) = self.lost(old, Some(own)) else {
            return self
                .erosion(old, own)
                .map(|(line, what)| (Rule::TestWeakened, line, format!("{name} {what}.")));
        };
        let (was, claim) = (quote(lost.heading()), self.claim(lost));
        let is_candidate = |new: &&Assertion| {
            self.claim(new) == claim
                || old.assertions.iter().all(|old| self.claim(old) != self.claim(new))
        };
        let likeness = |new: &&Assertion| {
            words(new.heading())
                .filter(|word| words(lost.heading()).any(|old| old == *word))
                .count()
        };
        Some(match own.assertions.iter().filter(is_candidate).max_by_key(likeness) {
            None => {
                (Rule::TestWeakened, own.piece.line(), format!("{name} no longer checks {was}."))
            }
            Some(new) if self.claim(new) == claim => (
                Rule::TestWeakened,
                new.piece.line(),
                format!("{name} can now pass without {was} holding."),
            ),
            Some(new) => {
                let rule = if new.force() < lost.strength {
                    Rule::TestWeakened
                } else {
                    Rule::TestRewritten
                };
                (
                    rule,
                    new.piece.line(),
                    format!("{name} checked {was}, and now checks {}.", quote(new.heading())),
                )
            }
        })
    }

    /// How a test has come to check less, though its assertions are all there.
    fn erosion(&self, old: &Unit<'a>, own: &Unit<'a>) -> Option<(u32, String)> {
        let is_cut = |piece: &Piece| {
            piece.text().contains("[:")
                && piece.previous().is_some()
                && piece.parent().is_some_and(|parent| parent.is(Role::Loop))
                && piece.slot() != Slot::Body
        };
        let is_eroding = |name: &Piece| {
            let is_in_head = || {
                name.ancestors()
                    .find(|above| above.is(Role::Loop) || above.is(Role::Block))
                    .is_some_and(|above| above.is(Role::Loop))
            };
            name.is(Role::Name)
                && ERODING.contains(&name.text())
                && !old.mentions(name.text())
                && (name.text().starts_with("unwrap") || is_in_head())
        };
        if let Some(piece) = own
            .all()
            .find(is_eroding)
            .or_else(|| own.all().find(is_cut).filter(|_| !old.all().any(|piece| is_cut(&piece))))
        {
            return Some((
                piece.line(),
                format!("now lets cases through with {}", quote(own.side.line_of(piece))),
            ));
        }
        // What the assertions look at must still come from where it did.
        let is_checked = |name: &str| {
            old.assertions
                .iter()
                .flat_map(|assertion| &assertion.operands)
                .any(|operand| operand.each(Role::Name).any(|used| used.text() == name))
        };
        let results = old.piece.each(Role::Assignment).filter(|assignment| {
            assignment.get(Slot::Left).is_some_and(|name| is_checked(name.text()))
        });
        let is_the_products = |name: &&str| {
            self.change.old().any(|side| side.defines(name))
                || self
                    .old
                    .iter()
                    .any(|unit| unit.purpose == Purpose::Import && unit.mentions(name))
        };
        let is_lost = |name: &&str| {
            self.neutral(name) == Some(name)
                && !self
                    .altered()
                    .chain([own])
                    .any(|unit| unit.purpose != Purpose::Import && unit.mentions(name))
        };
        let has_helper = || {
            self.new.iter().any(|helper| {
                helper.purpose == Purpose::Helper
                    && own.mentions(&helper.name)
                    && !old.mentions(&helper.name)
            })
        };
        let mut calls = results
            .flat_map(|assignment| assignment.each(Role::Call))
            .map(callee)
            .filter(|name| name.starts_with(char::is_lowercase));
        let lost =
            calls.find(|name| is_the_products(name) && is_lost(name)).filter(|_| !has_helper())?;
        Some((
            own.piece.line(),
            format!("no longer calls {}, whose result it checked", quote(lost)),
        ))
    }

    /// The units that could have taken over from `old`, whose namesake is `own`.
    fn successors<'s>(
        &'s self,
        lost: &'s Assertion,
        old: &'s Unit,
        own: Option<&'s Unit<'a>>,
    ) -> impl Iterator<Item = &'s Unit<'a>> {
        // The same words check something else where the inputs have not come along.
        let is_portable = move || {
            lost.operands.iter().any(|operand| operand.each(Role::Call).next().is_some())
                || self.has_inputs_of(old)
        };
        let is_used = |unit: &&Unit| {
            unit.purpose != Purpose::Helper || self.new.iter().any(|user| user.mentions(&unit.name))
        };
        // A test that has gone may have become a row in the table of one that has not changed.
        let shares_table =
            own.is_none() && self.altered().any(|unit| unit.purpose == Purpose::Support);
        let others = self
            .altered()
            .chain(self.new.iter().filter(move |unit| shares_table && unit.is_test()));
        let others =
            others.filter(|unit| !unit.assertions.is_empty()).take(MAX_HEIRS).filter(is_used);
        own.into_iter().chain(
            std::iter::once_with(move || is_portable().then_some(others)).flatten().flatten(),
        )
    }

    fn has_inputs_of(&self, old: &Unit) -> bool {
        old.literals().all(|value| self.has_value(&value))
    }

    fn is_repeated(&self, lost: &Assertion, old: &Unit, own: Option<&Unit<'a>>) -> bool {
        let claim = self.claim(lost);
        let repeats = |unit: &Unit, new: &Assertion| {
            new.manner == lost.manner
                && self.claim(new) == claim
                && is_as_sure((new, unit), (lost, old))
        };
        let is_altered = |unit: &&Unit| {
            own.is_some() || self.altered().any(|altered| altered.piece == unit.piece)
        };
        self.successors(lost, old, own)
            .any(|unit| unit.assertions.iter().any(|new| repeats(unit, new)) && is_altered(&unit))
    }

    /// Whether an assertion that is not among the `old_claims` says as much in other words, or
    /// more.
    fn is_restated(
        &self,
        lost: &Assertion,
        old: &Unit,
        own: Option<&Unit<'a>>,
        old_claims: &HashSet<String>,
    ) -> bool {
        let within = |role| lost.operands.iter().flat_map(move |operand| operand.each(role));
        let (expected, inputs) = (
            self.values_in(&lost.operands),
            self.values_in(&within(Role::Arguments).collect::<Vec<_>>()),
        );
        let mut subjects: Vec<&str> = within(Role::Call).map(callee).collect();
        // An old name may live on as a way to a new one.
        let forwarding = self
            .change
            .new()
            .flat_map(functions)
            .filter(|function| subjects.contains(&function.name));
        let calls = forwarding.flat_map(|function| function.body.each(Role::Call)).map(callee);
        subjects.extend(calls.filter(|name| self.change.fresh.contains(*name)).collect::<Vec<_>>());
        let calls_subject = |unit: &Unit| {
            subjects.is_empty()
                || subjects
                    .iter()
                    .any(|name| unit.mentions(name) || self.neutral(name) != Some(name))
        };
        let indirect = self.new.iter().filter(|unit| {
            matches!(unit.purpose, Purpose::Helper | Purpose::Support) && calls_subject(unit)
        });
        let ways: Vec<&str> = indirect.filter_map(Unit::defined_name).collect();
        let is_related =
            |unit: &&Unit| calls_subject(unit) || ways.iter().any(|name| unit.mentions(name));
        let covers = |wanted: &BTreeSet<String>, unit: &Unit, new: &Assertion| {
            let mut names = new.operands.iter().flat_map(|operand| operand.each(Role::Name));
            // A pattern for an error's message may have become the whole message.
            let is_kept = |value: &String| {
                self.has_value(value)
                    || lost.manner.contains("raises")
                        && unit.literals().any(|whole| whole.contains(value))
            };
            wanted.iter().all(is_kept)
                && (lost.manner.contains("raises") && new.manner.contains("raises")
                    || wanted.is_subset(&self.values_in(&new.operands))
                    || names.any(|name| is_variable(name, unit)))
        };
        let restates = |unit: &Unit, new: &Assertion| {
            // A tighter assertion has no use for the old bounds.
            let wanted = if new.force() > lost.strength { &inputs } else { &expected };
            new.force() >= lost.strength
                && covers(wanted, unit, new)
                && is_as_sure((new, unit), (lost, old))
                && !old_claims.contains(&self.claim(new))
                && !is_blurred(lost, new)
        };
        self.successors(lost, old, own)
            .filter(is_related)
            .any(|unit| unit.assertions.iter().any(|new| restates(unit, new)))
    }
}

/// Whether one assertion is as sure to be reached and heard as another, each in its unit.
fn is_as_sure((new, unit): (&Assertion, &Unit), (old, old_unit): (&Assertion, &Unit)) -> bool {
    // The rows of a table may ask for different checks.
    let has_loop = |unit: &Unit| unit.all().any(|piece| piece.is(Role::Loop));
    !new.is_muffled && (new.conditions <= old.conditions || has_loop(unit) && !has_loop(old_unit))
}

/// Whether a name stands for shared data, or for something that the unit is given or works out.
fn is_variable(name: Piece, unit: &Unit) -> bool {
    let is_binding = |piece: Piece| {
        matches!(piece.slot(), Slot::Parameters | Slot::Left) || piece.is(Role::Loop)
    };
    let binds = |other: &Piece| {
        *other != name
            && other.text() == name.text()
            && [*other].into_iter().chain(other.ancestors().take(4)).any(is_binding)
    };
    // A loop or a callback may stand around the test.
    let heads = unit
        .piece
        .ancestors()
        .filter(|above| above.is(Role::Loop) || above.is(Role::Function))
        .flat_map(Piece::parts)
        .filter(|part| !part.holds(unit.piece));
    let mut names = heads.chain([unit.piece]).flat_map(|piece| piece.each(Role::Name));
    !name.text().contains(char::is_lowercase)
        || !["self", "t"].contains(&name.text()) && names.any(|other| binds(&other))
}

fn is_blurred(old: &Assertion, new: &Assertion) -> bool {
    let has = |assertion: &Assertion, word: &str| {
        assertion.operands.iter().flat_map(|operand| operand.all()).any(|piece| {
            piece.text() == word
                && (piece.is(Role::Keyword)
                    || piece.slot() == Slot::Callee
                    || piece.parent().is_some_and(|parent| parent.is(Role::Member)))
        })
    };
    // Go's conditions say when to fail, so there an alternative checks more.
    let is_reshaped = new.manner == "if" || contains_any(&old.manner, &["len", "empty"]);
    !is_reshaped && BLURRING.iter().any(|word| has(new, word) && !has(old, word))
}
