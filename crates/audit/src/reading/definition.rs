//! The definitions of a changed file, as the code graph knows them.

use savant_code_map::{Facts, Flags, Kind, Symbol, SymbolId};

use crate::change::Side;

#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    pub side: &'a Side,
    pub facts: &'a Facts,
    pub id: SymbolId,
}

impl<'a> Definition<'a> {
    pub fn symbol(&self) -> &'a Symbol {
        &self.facts.symbols[self.id as usize]
    }

    /// With that of its type.
    pub fn name(&self) -> String {
        self.facts.qualified(self.id, ".")
    }

    pub fn owner(&self) -> Option<&'a Symbol> {
        self.parent().map(|parent| parent.symbol())
    }

    fn parent(&self) -> Option<Self> {
        Some(Self { id: self.symbol().parent, ..*self }).filter(|parent| parent.id != 0)
    }

    /// Whether it is a function, a method or a type.
    pub fn is_code(&self) -> bool {
        matches!(self.symbol().kind, Kind::Function | Kind::Method | Kind::Type | Kind::Interface)
    }
}

/// The product's functions, methods and types that are in no function, and whatever else it offers.
pub(super) fn definitions(side: &Side) -> impl Iterator<Item = Definition<'_>> {
    let all = side.facts().into_iter().flat_map(move |facts| {
        (0..facts.symbols.len() as SymbolId).map(move |id| Definition { side, facts, id })
    });
    all.filter(|definition| {
        let symbol = definition.symbol();
        let is_offered = matches!(symbol.kind, Kind::Import | Kind::Variable)
            && symbol.parent == 0
            && symbol.flags.has(Flags::PUBLIC);
        let mut around = std::iter::successors(definition.parent(), Definition::parent)
            .map(|outer| outer.symbol().kind);
        (definition.is_code() || is_offered)
            && !symbol.flags.has(Flags::TEST)
            && !around.any(|kind| kind.is_callable() || kind == Kind::Variable)
    })
}
