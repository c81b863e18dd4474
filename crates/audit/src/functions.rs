//! The product's functions on each side of a change.

use std::collections::HashSet;

use savant_code_map::{Piece, Role, Slot};

use crate::change::{Change, Side};
use crate::syntax::{function_name, spelt};

/// Code counts as moved when most of its runs of this many tokens were in what the change removed.
const RUN: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Function<'a> {
    pub side: &'a Side,
    pub name: &'a str,
    pub piece: Piece<'a>,
    pub body: Piece<'a>,
    /// The class, trait or block of methods that it is in.
    pub owner: Option<Piece<'a>>,
}

impl<'a> Function<'a> {
    pub fn owner_name(&self) -> &'a str {
        let head = self.owner.map(|owner| self.head_of(owner)).unwrap_or_default();
        let named = self.owner.and_then(|owner| owner.get(Slot::Name)).map(Piece::text);
        let receiver =
            self.piece.text().strip_prefix("func (").and_then(|rest| rest.split(')').next());
        named
            .or(receiver.and_then(|receiver| crate::syntax::words(receiver).last()))
            .unwrap_or(head.trim())
    }

    fn head_of(&self, owner: Piece<'a>) -> &'a str {
        owner.get(Slot::Body).map_or("", |body| owner.text_before(body))
    }

    /// Whether something else may dictate that it exists: a trait, an interface or a base class.
    pub fn may_be_required(&self) -> bool {
        let inherits = |owner| {
            crate::syntax::contains_any(
                self.head_of(owner),
                &[
                    "(", " for ", " extends ", " implements ", "trait ", "interface ", "abstract ",
                    " < ", " : ",
                ],
            )
        };
        self.owner.is_some_and(inherits)
            || self.piece.text().starts_with("func (")
            || self.piece.ancestors().take(2).any(|above| {
                above.is(Role::Pair) || above.is(Role::Other) && above.text().starts_with('{')
            })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.owner_name() == other.owner_name()
    }

    pub fn has_input(&self) -> bool {
        let mut all = self.piece.get(Slot::Parameters).into_iter().flat_map(Piece::parts);
        all.any(|parameter| !parameter.text().ends_with("self") && parameter.text() != "cls")
    }

    /// Without the receiver, and those that are marked as unused.
    pub fn parameters(&self) -> Vec<&'a str> {
        let all = self.piece.get(Slot::Parameters).into_iter().flat_map(Piece::parts);
        let names = all.filter_map(|parameter| parameter.each(Role::Name).next()).map(Piece::text);
        names.filter(|name| !["self", "cls"].contains(name) && !name.starts_with('_')).collect()
    }
}

/// Those with a name and a body that are in no other function.
pub(crate) fn functions(side: &Side) -> impl Iterator<Item = Function<'_>> {
    let outermost = side.product(Role::Function).filter(|piece| {
        !piece
            .ancestors()
            .any(|above| above.is(Role::Function) || crate::syntax::is_test_only(above))
            && !crate::syntax::is_test_only(*piece)
    });
    outermost.filter_map(move |piece| {
        let owner = piece.ancestors().find(|above| above.is(Role::Type));
        Some(Function {
            side,
            name: function_name(piece)?,
            piece,
            body: piece.get(Slot::Body)?,
            owner,
        })
    })
}

/// The functions that the change brings, apart from those that it made of code that was there.
pub(crate) fn novel(change: &Change) -> Vec<Function<'_>> {
    let old: Vec<Function> = change.old().flat_map(functions).collect();
    let mut new: Vec<Function> = change
        .new()
        .flat_map(functions)
        .filter(|new| new.side.differs_at(new.piece) && !old.iter().any(|old| old.is_same_as(new)))
        .collect();
    let removed: HashSet<String> = old
        .iter()
        .filter(|old| !new.is_empty() && old.side.differs_at(old.piece))
        .flat_map(|old| runs(old.body))
        .collect();
    new.retain(|function| !is_mostly_in(function, &removed));
    new
}

/// The names of the functions and types that the change takes out, and does not just rename.
pub(crate) fn removed(change: &Change) -> HashSet<&str> {
    let old = change.old().filter(|_| !change.gone.is_empty()).flat_map(functions);
    let gone: Vec<(&str, Function)> = old
        .flat_map(|old| [old.name, old.owner_name()].map(|name| (name, old)))
        .filter(|(name, _)| change.gone.contains(*name))
        .collect();
    let new = change
        .new()
        .filter(|_| !gone.is_empty())
        .flat_map(functions)
        .filter(|function| function.side.differs_at(function.piece));
    let added: HashSet<String> = new.flat_map(|function| runs(function.body)).collect();
    let renamed: HashSet<&str> =
        gone.iter().filter(|(_, old)| is_mostly_in(old, &added)).map(|(name, _)| *name).collect();
    gone.into_iter().map(|(name, _)| name).filter(|name| !renamed.contains(name)).collect()
}

fn is_mostly_in(function: &Function, known: &HashSet<String>) -> bool {
    let own = runs(function.body);
    own.iter().filter(|run| known.contains(*run)).count() * 2 >= own.len().max(1)
}

/// Variables go without their names, since extracting a function often renames them.
fn runs(body: Piece) -> Vec<String> {
    let is_kept = |name: Piece| {
        name.slot() == Slot::Callee
            || name.parent().is_some_and(|parent| parent.is(Role::Member))
                && name.previous().is_some()
    };
    let tokens = body.all().filter(|piece| piece.is_token() && piece.text() != "return");
    let tokens: Vec<String> = tokens
        .map(|token| spelt(token, &|name| Some(if is_kept(token) { name } else { "_" })))
        .filter(|token| !token.is_empty())
        .collect();
    tokens.windows(RUN.min(tokens.len()).max(1)).map(<[String]>::concat).collect()
}
