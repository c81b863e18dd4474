//! Test code as the audit sees it: tests, what supports them, and their assertions.

mod assertions;
mod comparison;
mod emptiness;
mod guards;
mod loss;
mod marks;
mod rigging;
mod tables;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use savant_code_map::{Name, Piece, Role, Slot};

use crate::change::Side;
use crate::syntax::{arguments, attribute_name, callee, callee_words, function_name, literal};
pub(crate) use assertions::{Assertion, Strength};
pub(crate) use comparison::{Comparison, Fate};
pub(crate) use rigging::PATCHING;

const TEST_ATTRIBUTES: &[&str] =
    &["Test", "ParameterizedTest", "Fact", "Theory", "TestMethod", "test_case", "quickcheck"];
const TEST_CALLS: &[&str] = &["it", "test", "specify", "xit", "xtest", "fit"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Test,
    /// Any other function, a fixture too.
    Helper,
    Import,
    /// What is left: data, set-up, and the heads of groups.
    Support,
}

pub(crate) struct Unit<'a> {
    pub side: &'a Side,
    pub purpose: Purpose,
    /// Empty if it has none, or if that is made when the tests run.
    pub name: String,
    /// With the attributes before it.
    pub pieces: Vec<Piece<'a>>,
    pub piece: Piece<'a>,
    pub assertions: Vec<Assertion<'a>>,
    names: OnceLock<HashSet<Name>>,
}

impl<'a> Unit<'a> {
    pub fn all(&self) -> impl Iterator<Item = Piece<'a>> {
        self.pieces.iter().flat_map(|piece| piece.all())
    }

    pub fn is_test(&self) -> bool {
        self.purpose == Purpose::Test
    }

    /// One of Go's, which is checked against a comment.
    pub fn is_example(&self) -> bool {
        self.is_test() && self.name.starts_with("Example") && self.side.family() == "go"
    }

    /// Whether any of its lines is one that the other side of the change lacks.
    pub fn differs(&self) -> bool {
        self.pieces.iter().any(|piece| self.side.differs_at(*piece))
    }

    /// A helper's name, or that of the variable which it assigns.
    pub fn defined_name(&self) -> Option<&str> {
        let assigned = || Some(self.piece.each(Role::Assignment).next()?.get(Slot::Left)?.text());
        Some(self.name.as_str()).filter(|name| !name.is_empty()).or_else(assigned)
    }

    /// What names it, which may change freely.
    pub fn title(&self) -> Option<Piece<'a>> {
        match self.piece.role() {
            Role::Call if self.purpose == Purpose::Test => arguments(self.piece).next(),
            _ => self.piece.get(Slot::Name),
        }
    }

    /// The values in it, apart from the titles of tests and the messages of failures.
    pub fn literals(&self) -> impl Iterator<Item = String> {
        const LABELLED: &[&str] = &[
            "Run", "it", "test", "subTest", "Error", "Errorf", "Fatal", "Fatalf", "fail", "expect",
        ];
        let is_label = |piece: &Piece| {
            let call = piece
                .parent()
                .filter(|list| list.is(Role::Arguments) && piece.previous().is_none())
                .and_then(Piece::parent);
            piece.is(Role::Text)
                && call.is_some_and(|call| {
                    LABELLED.contains(&callee(call))
                        && (callee(call) != "expect" || self.side.family() == "rust")
                })
        };
        let title = self.title();
        self.all()
            .filter(move |piece| Some(*piece) != title && !is_label(piece))
            .filter_map(literal)
    }

    pub fn mentions(&self, name: &str) -> bool {
        let title = self.title();
        self.names
            .get_or_init(|| {
                self.all()
                    .filter(|piece| piece.is(Role::Name) && Some(*piece) != title)
                    .map(|piece| Name::of(piece.text()))
                    .collect()
            })
            .contains(&Name::of(name))
    }
}

/// The test code in `sides`.
pub(crate) fn units<'a>(sides: impl Iterator<Item = &'a Side>) -> Vec<Unit<'a>> {
    let mut units = Vec::new();
    for side in sides {
        side.items()
            .filter(|(_, is_test)| *is_test)
            .for_each(|(item, _)| collect(side, item, &mut units));
    }
    drop_shadowed(&mut units);
    // A call of a helper asserts what the helper does, through another helper too.
    let mut helpers: HashMap<String, Strength> = HashMap::new();
    for is_last in [false, false, true] {
        for unit in units.iter_mut().filter(|unit| is_last || unit.purpose == Purpose::Helper) {
            unit.assertions = assertions::within(unit.piece, &helpers);
        }
        let own = units.iter().filter(|unit| unit.purpose == Purpose::Helper);
        helpers = own
            .map(|unit| {
                (
                    unit.name.clone(),
                    unit.assertions.iter().map(Assertion::force).max().unwrap_or(Strength::Vacuous),
                )
            })
            .collect();
    }
    units
}

fn collect<'a>(side: &'a Side, piece: Piece<'a>, units: &mut Vec<Unit<'a>>) {
    let is_group = || {
        piece.is(Role::Type)
            || piece.is(Role::Module)
            || piece.is(Role::Block)
            || piece.all().any(|inner| {
                test_name(inner, side).is_some()
                    || inner.is(Role::Function) && inner.get(Slot::Name).is_some()
            })
    };
    let helper = || {
        let mut values = piece.each(Role::Function).next().filter(|function| {
            function.ancestors().take_while(|above| piece.holds(*above)).count() <= 3
                && function.slot() == Slot::Right
        });
        values = values
            .filter(|_| !piece.is(Role::Block) && !piece.is(Role::Type) && !piece.is(Role::Module));
        Some(piece).filter(|piece| piece.is(Role::Function)).or(values).and_then(function_name)
    };
    let is_import = piece.is(Role::Import)
        || piece.each(Role::Call).next().is_some_and(|call| callee(call) == "require")
            && piece.each(Role::Function).next().is_none();
    let (purpose, name) = match test_name(piece, side) {
        Some(name) => (Purpose::Test, name),
        None if piece.is(Role::Attribute) && !piece.text().starts_with("#!") => return,
        None if let Some(name) = helper() => (Purpose::Helper, name.to_owned()),
        None if is_group() => {
            let attributes = piece.attributes().into_iter().filter(|_| !piece.is(Role::Other));
            units.extend(attributes.map(|piece| Unit {
                side,
                purpose: Purpose::Support,
                name: String::new(),
                pieces: vec![piece],
                piece,
                assertions: Vec::new(),
                names: OnceLock::new(),
            }));
            return piece.parts().for_each(|part| collect(side, part, units));
        }
        None => (if is_import { Purpose::Import } else { Purpose::Support }, String::new()),
    };
    let pieces = piece
        .attributes()
        .into_iter()
        .filter(|attribute| !piece.holds(*attribute))
        .chain([piece])
        .collect();
    units.push(Unit {
        side,
        purpose,
        name,
        pieces,
        piece,
        assertions: Vec::new(),
        names: OnceLock::new(),
    });
}

fn test_name(piece: Piece, side: &Side) -> Option<String> {
    match piece.role() {
        Role::Call => {
            let words = callee_words(piece);
            let is_test = words.first().is_some_and(|word| TEST_CALLS.contains(word))
                && !words.iter().any(|word| {
                    ["describe", "before", "after", "suite"]
                        .iter()
                        .any(|start| word.starts_with(start))
                });
            let title = arguments(piece)
                .next()
                .filter(|_| is_test && (arguments(piece).count() > 1 || words.contains(&"todo")))?;
            Some(
                literal(title)
                    .filter(|_| title.parts().next().is_none() && !words.contains(&"each"))
                    .unwrap_or_default(),
            )
        }
        Role::Function => {
            let name = piece.get(Slot::Name)?.text();
            let is_marked = |attribute: &Piece| {
                attribute_name(*attribute).ends_with("test")
                    || TEST_ATTRIBUTES.contains(&attribute_name(*attribute))
            };
            let is_test = match side.family() {
                "python" | "ruby" => {
                    let class = piece.ancestors().find(|above| above.is(Role::Type));
                    let is_collected = |class: Piece| {
                        class.get(Slot::Name).is_some_and(|name| name.text().contains("Test"))
                            || arguments(class).any(|base| base.text() != "object")
                    };
                    name.starts_with("test")
                        && class.is_none_or(is_collected)
                        && piece
                            .attributes()
                            .iter()
                            .all(|attribute| attribute_name(*attribute) != "fixture")
                }
                "go" => {
                    name != "TestMain"
                        && ["Test", "Example", "Fuzz"].iter().any(|start| {
                            name.strip_prefix(start)
                                .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
                        })
                }
                _ => piece.attributes().iter().any(is_marked),
            };
            is_test.then(|| name.to_owned())
        }
        _ => None,
    }
}

/// In Python, a later definition takes the place of an earlier one.
fn drop_shadowed(units: &mut Vec<Unit>) {
    let mut seen = HashSet::new();
    units.reverse();
    units.retain(|unit| {
        let class = unit
            .piece
            .ancestors()
            .find(|above| above.is(Role::Type) || above.is(Role::Branch))
            .map(|class| class.bytes().start);
        unit.purpose != Purpose::Test
            || unit.side.family() != "python"
            || seen.insert((unit.side.path.as_str(), class, unit.name.clone()))
    });
    units.reverse();
}
