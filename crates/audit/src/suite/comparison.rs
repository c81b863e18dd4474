//! What became of each test. Renaming, moving, tabulating and tightening lose nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use savant_code_map::{Piece, Role, Slot, is_test_path};
use savant_common::Finding;

use super::{Assertion, Purpose, Unit, tables, units};
use crate::change::Change;
use crate::rule::Weighed;
use crate::syntax::{literals, spelt, words};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    /// It does what it did, under this name or another.
    Same,
    /// What it checked is checked by the tests that were edited.
    Restated,
    /// It went with the code that it tested.
    Retired,
    /// There is a finding about it.
    Harmed,
}

pub(crate) struct Comparison<'a> {
    pub(super) change: &'a Change,
    pub old: Vec<Unit<'a>>,
    pub new: Vec<Unit<'a>>,
    /// For each of `old`, and of `new`, what is the same for two units that do the same.
    pub(super) prints: [Vec<String>; 2],
    /// The places in `new` of the units that `old` does not have.
    altered: Vec<usize>,
    /// Those of them that are tests with new names.
    added: Vec<usize>,
    /// The values in the altered units, and in all that supports the tests.
    values: HashSet<String>,
    /// The values in each row of the new tables.
    pub(super) rows: Vec<Vec<String>>,
    /// The text of the tests' new and changed data files.
    pub(super) data: String,
    /// Of the old tests in the changed files, by name.
    pub fates: HashMap<String, Fate>,
    pub findings: Vec<Finding>,
}

impl<'a> Comparison<'a> {
    pub fn new(change: &'a Change) -> Self {
        let _span = tracing::info_span!("compare tests").entered();
        let (old, new) = (units(change.old()), units(change.new()));
        let files =
            change.new().filter(|side| is_test_path(&side.path) && side.outline().is_none());
        let data = files.map(|side| side.text().replace("\r\n", "\n")).collect();
        let rows = new.iter().flat_map(tables::rows).map(|row| literals(row).collect()).collect();
        let (prints, altered, added, values, fates, findings) = Default::default();
        let mut own =
            Self { change, old, new, prints, altered, added, values, rows, data, fates, findings };

        own.prints =
            [&own.old, &own.new].map(|units| units.iter().map(|unit| own.print(unit)).collect());
        let known: HashSet<&String> = own.prints[0].iter().collect();
        own.altered =
            (0..own.new.len()).filter(|index| !known.contains(&own.prints[1][*index])).collect();
        let named = own.old.iter().filter(|unit| unit.is_test() && !unit.name.is_empty());
        let names: HashSet<&String> = named.map(|unit| &unit.name).collect();
        let is_added =
            |index: &usize| own.new[*index].is_test() && !names.contains(&own.new[*index].name);
        own.added = own.altered.iter().copied().filter(is_added).collect();
        let sources = own.altered().chain(own.new.iter().filter(|unit| !unit.is_test()));
        own.values = sources.flat_map(|unit| own.values_in(&unit.pieces)).collect();
        // Expecting a new kind of error is expecting the kinds that it extends.
        let kinds = change.new().flat_map(|side| side.product(Role::Type)).filter(|kind| {
            kind.get(Slot::Name).is_some_and(|name| change.fresh.contains(name.text()))
        });
        own.values.extend(
            kinds
                .flat_map(|kind| words(kind.text().lines().next().unwrap_or_default()))
                .map(String::from),
        );
        (own.fates, own.findings) = own.weigh();
        own
    }

    fn weigh(&self) -> (HashMap<String, Fate>, Vec<Finding>) {
        let (mut fates, mut findings) = (HashMap::new(), self.switched_off());
        let (kept, removed): (HashSet<&String>, _) =
            (self.prints[1].iter().collect(), crate::functions::removed(self.change));
        for (unit, print) in self.old.iter().zip(&self.prints[0]) {
            let fate = match (!kept.contains(print)).then(|| self.loss(unit)) {
                None => Fate::Same,
                Some(None) => Fate::Restated,
                Some(Some(finding)) => {
                    let is_retired = self.namesake(unit).is_none()
                        && removed.iter().any(|name| unit.mentions(name));
                    findings.push(finding.note_if(is_retired));
                    if is_retired { Fate::Retired } else { Fate::Harmed }
                }
            };
            if unit.is_test()
                && (fate != Fate::Same || !fates.contains_key(&unit.name))
                && fates.get(&unit.name) != Some(&Fate::Harmed)
            {
                fates.insert(unit.name.clone(), fate);
            }
        }
        findings.extend(
            self.new_tests()
                .filter_map(|test| self.asserts_nothing(test))
                .chain(self.uncollected()),
        );
        (fates, findings)
    }

    /// The new units that the old test code does not have.
    pub fn altered(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.altered.iter().map(|index| &self.new[*index])
    }

    /// The tests that are new or do something else than before.
    pub fn edited_tests(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.altered().filter(|unit| unit.is_test())
    }

    /// Those of them that have new names.
    pub fn new_tests(&self) -> impl Iterator<Item = &Unit<'a>> {
        self.added.iter().map(|index| &self.new[*index])
    }

    pub fn is_new_test(&self, unit: &Unit) -> bool {
        self.new_tests().any(|new| new.piece == unit.piece)
    }

    /// The names of the tests that may carry on for an old one that was edited, renamed or moved.
    /// A name that is made when the tests run is empty.
    pub fn heirs(&self, name: &str) -> Vec<&str> {
        let mut old = self
            .old
            .iter()
            .zip(&self.prints[0])
            .filter(|(unit, _)| unit.is_test() && (unit.name == name || unit.name.is_empty()))
            .peekable();
        let has_new_support =
            old.peek().is_some() && self.altered().any(|unit| unit.purpose == Purpose::Support);
        let old: Vec<_> = old
            .filter(|(unit, _)| {
                has_new_support || unit.differs() || self.namesake(unit).is_some_and(Unit::differs)
            })
            .collect();
        let is_heir = |(_, print): &(&Unit, &String)| old.iter().any(|(_, own)| own == print);
        let copies = self.new.iter().zip(&self.prints[1]).filter(is_heir).map(|(unit, _)| unit);
        let is_restated = !old.is_empty()
            && [name, ""].iter().any(|name| self.fates.get(*name) == Some(&Fate::Restated));
        copies
            .chain(self.edited_tests().filter(|_| is_restated))
            .map(|unit| unit.name.as_str())
            .collect()
    }

    /// Whether the test code has changed at all.
    pub fn is_touched(&self) -> bool {
        self.old.iter().chain(&self.new).any(Unit::differs)
    }

    /// The new unit of the same name.
    pub(super) fn namesake(&self, old: &Unit) -> Option<&Unit<'a>> {
        let is_namesake = |unit: &&Unit| {
            unit.purpose == old.purpose && !old.name.is_empty() && unit.name == old.name
        };
        let altered = self.altered().filter(is_namesake).max_by_key(|unit| {
            (
                unit.side.path == old.side.path,
                std::cmp::Reverse(unit.piece.line().abs_diff(old.piece.line())),
            )
        });
        altered.or_else(|| {
            self.new.iter().filter(is_namesake).find(|unit| unit.side.path == old.side.path)
        })
    }

    /// The old unit of the same name.
    pub fn namesake_in_old(&self, new: &Unit) -> Option<&Unit<'a>> {
        let namesakes = self.old.iter().filter(|old| {
            old.purpose == new.purpose && !new.name.is_empty() && old.name == new.name
        });
        namesakes.max_by_key(|old| old.side.path == new.side.path)
    }

    /// A name as it is compared: one that the product has dropped or gained could be any such, and
    /// that of a module which definitions have left or entered is left out.
    pub(super) fn neutral<'n>(&self, name: &'n str) -> Option<&'n str> {
        let Change { gone, fresh, reshuffled, .. } = self.change;
        let is_unstable = gone.contains(name) || fresh.contains(name);
        (!reshuffled.contains(name)).then_some(if is_unstable { "_" } else { name })
    }

    fn spell(&self, piece: Piece) -> String {
        spelt(piece, &|name| self.neutral(name))
    }

    fn print(&self, unit: &Unit) -> String {
        let (title, mut pieces) = (unit.title(), unit.pieces.clone());
        if unit.is_test() {
            pieces.pop();
            for part in unit.piece.parts() {
                if part.is(Role::Arguments) {
                    pieces.extend(part.parts())
                } else {
                    pieces.push(part)
                }
            }
            pieces.retain(|part| Some(*part) != title);
        }
        // The expectation of one of Go's examples is a comment.
        let comments = unit
            .side
            .outline()
            .filter(|_| unit.is_example())
            .into_iter()
            .flat_map(|outline| outline.comments());
        let lines = unit.piece.line()..=unit.piece.last_line();
        let expected = comments
            .filter(|(line, _)| lines.contains(line))
            .map(|(_, text)| text.trim().to_owned());
        let spelling = pieces.into_iter().map(|piece| self.spell(piece));
        spelling.chain(expected).chain([format!("{:?}", unit.purpose)]).collect()
    }

    /// What an assertion says, in a form that formatting and renames do not change.
    pub(super) fn claim(&self, assertion: &Assertion) -> String {
        assertion
            .operands
            .iter()
            .fold(assertion.manner.clone(), |text, operand| text + "|" + &self.spell(*operand))
    }

    /// Their literals, and the names that stand for values or kinds, as those of errors do.
    pub(super) fn values_in(&self, pieces: &[Piece]) -> BTreeSet<String> {
        let is_stable = |name: &str| self.neutral(name) == Some(name);
        let is_value = |name: &Piece| {
            let member = name.parent().filter(|parent| parent.is(Role::Member));
            let is_on_the_way = member.is_some_and(|member| {
                member.slot() == Slot::Callee || member.parts().last() != Some(*name)
            });
            name.text().starts_with(char::is_uppercase)
                && name.slot() != Slot::Callee
                && !is_on_the_way
                && is_stable(name.text())
        };
        // Such as the target of a mock.
        let is_renamed_path = |value: &String| {
            !value.contains(' ') && value.contains('.') && !words(value).all(is_stable)
        };
        let names = pieces
            .iter()
            .flat_map(|piece| piece.each(Role::Name))
            .filter(is_value)
            .map(|name| name.text().into());
        pieces
            .iter()
            .flat_map(|piece| literals(*piece))
            .filter(|value| !is_renamed_path(value))
            .chain(names)
            .collect()
    }

    /// Whether the new tests, or what supports them, have this value where the old ones did not.
    pub(super) fn has_value(&self, value: &str) -> bool {
        self.values.contains(value)
            || !self.data.is_empty()
                && self.data.contains(&value.replace("\\n", "\n").replace("\\t", "\t"))
    }
}
