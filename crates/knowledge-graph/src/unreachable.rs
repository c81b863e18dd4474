//! Code that nothing leads to.

use petgraph::Direction;
use rustc_hash::{FxHashMap, FxHashSet};
use savant_code_map::{Expr, Flags, Kind, Name, folder_of};

use crate::graph::Graph;
use crate::resolve::{Value, Want};
use crate::{Index, Relation, Sym};

impl Graph<'_> {
    /// Functions and types, tests aside, that no entry point or public surface can lead to. In doubt,
    /// as with a method whose name is called on something unknown, code counts as reached.
    pub fn unreachable(&self) -> Vec<Sym> {
        let index = self.index;
        let roots =
            index.files().filter(|file| index.language(*file).is_surface(index.path(*file), index));
        self.unreachable_from(&index.surface(&roots.collect::<Vec<_>>()))
    }

    /// The same, given what counts as the public surface.
    pub fn unreachable_from(&self, surface: &[Sym]) -> Vec<Sym> {
        let (index, mut members, mut by_name) = (
            self.index,
            FxHashMap::<Sym, Vec<Sym>>::default(),
            FxHashMap::<Name, Vec<Sym>>::default(),
        );
        self.owners
            .iter()
            .for_each(|(method, owner)| members.entry(*owner).or_default().push(*method));
        let is_product = |sym: &&Sym| !index.symbol(**sym).flags.has(Flags::TEST);
        self.inner
            .node_weights()
            .filter(is_product)
            .for_each(|sym| by_name.entry(index.symbol(*sym).name).or_default().push(*sym));

        let offered = surface
            .iter()
            .flat_map(|owner| members.get(owner))
            .flatten()
            .filter(|method| index.symbol(**method).flags.has(Flags::PUBLIC));
        // Whatever code at a file's top does happens when the file is loaded.
        let is_entry = |sym: &&Sym| {
            let symbol = index.symbol(**sym);
            matches!(symbol.kind, Kind::File | Kind::Variable)
                || !self.owners.contains_key(sym)
                    && (symbol.flags.has(Flags::IMPLICIT) || symbol.kind == Kind::Method)
        };
        let mut pending: Vec<Sym> = self
            .inner
            .node_weights()
            .filter(is_entry)
            .chain(surface)
            .chain(offered)
            .filter(is_product)
            .copied()
            .collect();
        let mut reached = FxHashSet::default();
        while let Some(sym) = pending.pop() {
            if !reached.insert(sym) {
                continue;
            }
            pending.extend(self.next(sym, Direction::Outgoing).into_iter().map(|(next, _)| next));
            pending.extend(self.owners.get(&sym));
            pending.extend(
                self.loose
                    .get(&sym)
                    .into_iter()
                    .flatten()
                    .flat_map(|name| by_name.remove(name))
                    .flatten(),
            );
            pending.extend(
                members
                    .get(&sym)
                    .into_iter()
                    .flatten()
                    .filter(|method| self.is_called_implicitly(**method)),
            );
        }
        // Of twins for different platforms, or overloads, calls go to just one.
        let twin = |sym: &Sym| {
            let (path, is_shared) = (
                index.path(sym.file),
                index.file(sym.file).language.folders_are_scopes()
                    || index.symbol(sym.sibling(index.symbol(*sym).parent)).kind == Kind::Impl,
            );
            (if is_shared { folder_of(path) } else { path }, index.name(*sym))
        };
        let reached: FxHashSet<_> = reached.iter().map(twin).collect();
        let switched_off = self.switched_off();
        let is_code = |sym: &&Sym| {
            !matches!(index.symbol(**sym).kind, Kind::File | Kind::Variable | Kind::Alias)
                && !index.symbol(**sym).flags.has(Flags::SECONDARY)
                && !switched_off.contains(&sym.file)
        };
        self.inner
            .node_weights()
            .filter(is_product)
            .filter(is_code)
            .filter(|sym| !reached.contains(&twin(sym)))
            .copied()
            .collect()
    }

    /// The files of modules that are built only for tests or for another platform.
    fn switched_off(&self) -> Vec<u32> {
        let index = self.index;
        index.resolving(&self.files, |resolver, file, files| {
            for (_, module) in index.symbols(file).filter(|(_, symbol)| {
                symbol.kind == Kind::Module && symbol.flags.has(Flags::SECONDARY)
            }) {
                if let Value::Scope(scope) = resolver.meaning(file, module.value, Want::Type) {
                    files.push(scope.file);
                }
            }
        })
    }

    /// By the language, or by a base from outside, which may know of any method.
    fn is_called_implicitly(&self, method: Sym) -> bool {
        let symbol = self.index.symbol(method);
        let (block, language) =
            (method.sibling(symbol.parent), self.index.file(method.file).language);
        let own_bases = self
            .around(block, Direction::Outgoing)
            .filter(|edge| edge.relation == Relation::Inherit)
            .count();
        let mut onward = self.around(method, Direction::Outgoing);
        let may_be_dispatched = language.folders_are_scopes()
            && (symbol.flags.has(Flags::PUBLIC)
                || onward.any(|edge| edge.relation == Relation::Inherit));
        symbol.flags.has(Flags::IMPLICIT)
            || self.index.symbol(block).bases.len() > own_bases
            || may_be_dispatched
    }
}

impl Index {
    /// What programs outside the project can name, starting from the files `roots`.
    pub(crate) fn surface(&self, roots: &[u32]) -> Vec<Sym> {
        let index = self;
        index.resolving(roots, |resolver, file, offered| {
            let (mut scopes, mut seen, before) =
                (vec![Sym::top(file)], FxHashSet::default(), offered.len());
            while let Some(scope) = scopes.pop() {
                let own = index.symbols(scope.file).skip(1).filter(|(_, symbol)| {
                    symbol.parent == scope.symbol && symbol.flags.has(Flags::PUBLIC)
                });
                for (sym, symbol) in own.filter(|(sym, _)| seen.insert(*sym)) {
                    match symbol.kind {
                        Kind::Module if symbol.value == 0 => scopes.push(sym),
                        Kind::Module | Kind::Import | Kind::Glob => {
                            // CommonJS offers the members of an object.
                            let values =
                                match &index.file(sym.file).facts.exprs[symbol.value as usize] {
                                    Expr::Object(members) => {
                                        members.iter().map(|(_, value)| *value).collect()
                                    }
                                    _ => vec![symbol.value],
                                };
                            for (value, want) in values
                                .into_iter()
                                .flat_map(|value| [(value, Want::Type), (value, Want::Callable)])
                            {
                                match resolver.meaning(sym.file, value, want) {
                                    Value::Scope(inner) => scopes.push(inner),
                                    named => offered.extend(resolver.definition(&named)),
                                }
                            }
                        }
                        _ => offered.push(sym),
                    }
                }
            }
            // Whoever can call a function can use the methods of what it gives.
            let functions =
                offered[before..].iter().filter(|sym| index.symbol(**sym).kind == Kind::Function);
            let results: Vec<Value> =
                functions.map(|sym| resolver.value(sym.file, index.symbol(*sym).value)).collect();
            offered.extend(results.iter().flat_map(Value::options).filter_map(|result| {
                if let Value::Instance(class, _) = result { Some(*class) } else { None }
            }));
        })
    }
}
