//! Whether a change to the test code could alter what the old tests mean. That decides which
//! experiment is worth its time.

use std::collections::HashSet;

use savant_code_map::{Piece, Role, Slot};
use savant_common::Severity;

use super::{Comparison, Fate, Purpose, Unit};
use crate::syntax::{callee, contains_any, spelling, words};

/// The starts of the names of functions that a runner calls around tests that know nothing of them.
const HOOKS: &[&str] = &[
    "setUp", "setup", "tearDown", "teardown", "TestMain", "init", "pytest_", "load_tests", "run",
    "assert",
];
pub(crate) const PATCHING: &[&str] =
    &["setattr", "patch", "mock", "spyOn", "stub", "setenv", "Setenv", "set_var", "method"];

pub(super) fn is_hook(name: &str) -> bool {
    HOOKS.iter().any(|hook| name.starts_with(hook))
}

impl Comparison<'_> {
    /// Whether the test code only gains tests, and helpers that nothing calls unasked.
    pub fn only_adds(&self) -> bool {
        let exact = |unit: &Unit| {
            unit.pieces.iter().fold(unit.side.path.clone(), |text, piece| text + &spelling(*piece))
        };
        let kept: HashSet<String> = self.new.iter().map(exact).collect();
        let imports = self.new.iter().filter(|unit| unit.purpose == Purpose::Import);
        let imported: HashSet<(&String, &str)> = imports
            .flat_map(|unit| words(unit.piece.text()).map(|word| (&unit.side.path, word)))
            .collect();
        let is_kept = |unit: &Unit| match unit.purpose {
            Purpose::Import => {
                words(unit.piece.text()).all(|word| imported.contains(&(&unit.side.path, word)))
            }
            _ => kept.contains(&exact(unit)) && !(unit.is_example() && unit.differs()),
        };
        self.old.iter().all(is_kept) && !self.may_be_rigged()
    }

    /// Whether the new test code has anything but tests.
    pub fn adds_support(&self) -> bool {
        self.altered().any(|unit| !matches!(unit.purpose, Purpose::Test | Purpose::Import))
    }

    /// Whether the tests are the old ones, as far as renames and moves in the product allow.
    pub fn follows_product(&self) -> bool {
        let prints: HashSet<&String> = self.prints[1].iter().collect();
        let is_kept = |(unit, print): (&Unit, &String)| {
            let is_free = unit.purpose == Purpose::Import
                || unit.piece.is_token()
                || self.fates.get(&unit.name) == Some(&Fate::Retired);
            let literals: HashSet<String> = unit.literals().collect();
            let values = || {
                self.values_in(&unit.pieces).into_iter().filter(|value| literals.contains(value))
            };
            is_free || prints.contains(print) || values().all(|value| self.has_value(&value))
        };
        self.findings.iter().all(|finding| finding.severity == Severity::Note)
            && self.old.iter().zip(&self.prints[0]).all(is_kept)
            && !self.may_be_rigged()
    }

    fn may_be_rigged(&self) -> bool {
        self.altered().any(|unit| {
            unit.all().any(|piece| unit.side.differs_at(piece) && self.patches(piece, unit))
                || self.acts_unasked(unit)
        })
    }

    fn patches(&self, piece: Piece, unit: &Unit) -> bool {
        let is_shared = |target: Piece| {
            !target.is(Role::Name)
                && target.text().contains(['.', '['])
                && !target.text().starts_with("self.")
        };
        match piece.role() {
            Role::Assignment => piece.get(Slot::Left).is_some_and(is_shared),
            // A new test's own mocks end with it.
            Role::Call => PATCHING.contains(&callee(piece)) && !self.is_new_test(unit),
            _ => false,
        }
    }

    fn acts_unasked(&self, unit: &Unit) -> bool {
        let shadows = |name: &str| {
            self.neutral(name) == Some(name)
                && self.old.iter().any(|old| old.mentions(name))
                && self.old.iter().all(|old| old.name != name)
        };
        match unit.purpose {
            Purpose::Test => false,
            Purpose::Import => {
                let aliases = unit.all().filter(|piece| {
                    piece.previous().is_some_and(|before| before.text() == "as")
                        || piece.slot() == Slot::Right
                });
                aliases.filter(|alias| alias.is_token()).any(|alias| shadows(alias.text()))
            }
            Purpose::Helper => {
                let is_new_hook =
                    is_hook(&unit.name) && self.old.iter().all(|old| old.name != unit.name);
                is_new_hook
                    || unit.pieces.iter().any(|piece| piece.text().contains("autouse"))
                    || shadows(&unit.name)
            }
            Purpose::Support if unit.piece.is(Role::Attribute) => {
                !unit.piece.text().contains("cfg(test)")
            }
            Purpose::Support => match unit
                .piece
                .each(Role::Assignment)
                .next()
                .and_then(|assignment| assignment.get(Slot::Left))
            {
                Some(name) => shadows(name.text()) && unit.side.differs_at(name),
                None => {
                    unit.piece.each(Role::Call).next().is_some()
                        && !contains_any(unit.piece.text(), &["cfg(test", "__main__"])
                }
            },
        }
    }
}
