//! The whole graph, for the questions that need all of it.

use std::collections::VecDeque;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use savant_code_map::{Expr, Flags, Kind, Name};

use crate::edges::{Edge, Relation, is_node};
use crate::resolve::{Value, Want};
use crate::{Index, Sym};

pub(crate) struct Graph<'i> {
    pub index: &'i Index,
    pub inner: DiGraph<Sym, Edge>,
    nodes: FxHashMap<Sym, NodeIndex>,
    /// The members that each symbol uses on something whose type is not known.
    loose: FxHashMap<Sym, Vec<Name>>,
    /// The type of each method.
    owners: FxHashMap<Sym, Sym>,
}

enum Finding {
    Edge(Edge),
    Loose(Sym, Name),
    Owner(Sym, Sym),
}

impl<'i> Graph<'i> {
    pub fn new(index: &'i Index) -> Self {
        let findings =
            index.resolving(&index.files().collect::<Vec<_>>(), |resolver, file, found| {
                let facts = &index.file(file).facts;
                for used in &facts.uses {
                    match (
                        resolver.target(file, used),
                        &facts.exprs[facts.callee_of(used) as usize],
                    ) {
                        (Some(target), _) => {
                            found.extend(index.edge(file, used, target).map(Finding::Edge))
                        }
                        (None, Expr::Member(_, name) | Expr::Path(_, name)) => {
                            found.push(Finding::Loose(
                                index.node_around(Sym { file, symbol: used.within }),
                                *name,
                            ))
                        }
                        _ => {}
                    }
                }
                for (sym, symbol) in index.symbols(file) {
                    let mut type_of = |expr| {
                        resolver.value(file, expr).options().iter().find_map(|value| {
                            if let Value::Instance(sym, _) = value { Some(*sym) } else { None }
                        })
                    };
                    let block =
                        if symbol.kind == Kind::Method { sym.sibling(symbol.parent) } else { sym };
                    let owner = if index.symbol(block).kind == Kind::Impl {
                        type_of(index.symbol(block).value)
                    } else {
                        Some(index.node_around(block))
                    };
                    let inherit = |from, to| {
                        Finding::Edge(Edge {
                            from,
                            line: symbol.line,
                            to,
                            relation: Relation::Inherit,
                            is_guess: false,
                        })
                    };
                    found.extend(
                        symbol
                            .bases
                            .iter()
                            .filter_map(|base| Some(inherit(owner?, type_of(*base)?))),
                    );
                    if symbol.kind == Kind::Method {
                        found.extend(owner.map(|owner| Finding::Owner(sym, owner)));
                        found.extend(
                            resolver.overridden(sym).into_iter().map(|base| inherit(sym, base)),
                        );
                    }
                }
            });
        let mut graph = Self {
            index,
            inner: DiGraph::new(),
            nodes: Default::default(),
            loose: Default::default(),
            owners: Default::default(),
        };
        for (sym, _) in index
            .files()
            .flat_map(|file| index.symbols(file))
            .filter(|(_, symbol)| is_node(symbol.kind))
        {
            graph.nodes.insert(sym, graph.inner.add_node(sym));
        }
        for finding in findings {
            match finding {
                Finding::Edge(edge) => {
                    _ = graph
                        .nodes
                        .get(&edge.from)
                        .zip(graph.nodes.get(&edge.to))
                        .map(|(from, to)| graph.inner.add_edge(*from, *to, edge))
                }
                Finding::Loose(sym, name) => graph.loose.entry(sym).or_default().push(name),
                Finding::Owner(method, owner) => _ = graph.owners.insert(method, owner),
            }
        }
        graph
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.inner.edge_weights()
    }

    fn around(&self, sym: Sym, direction: Direction) -> impl Iterator<Item = &Edge> {
        self.nodes.get(&sym).into_iter().flat_map(move |node| {
            self.inner.edges_directed(*node, direction).map(|edge| edge.weight())
        })
    }

    /// What running `sym` can lead to, or what can lead to it. A call of a method may reach any that
    /// stands in for it, so those edges are followed backwards.
    fn next(&self, sym: Sym, direction: Direction) -> Vec<(Sym, &Edge)> {
        let is_dispatch = |edge: &&Edge| {
            edge.relation == Relation::Inherit && self.index.symbol(edge.from).kind == Kind::Method
        };
        let plain = self.around(sym, direction).filter(|edge| !is_dispatch(edge));
        let all = plain.chain(self.around(sym, direction.opposite()).filter(is_dispatch));
        let mut next: Vec<_> =
            all.map(|edge| (if edge.from == sym { edge.to } else { edge.from }, edge)).collect();
        next.sort();
        next
    }

    /// Everything reached from `starts`, nearest first, each with the symbol and edge before it.
    pub fn reach(&self, starts: &[Sym], direction: Direction) -> Vec<(Sym, Sym, &Edge)> {
        let (mut seen, mut pending, mut reached) = (
            starts.iter().copied().collect::<FxHashSet<_>>(),
            VecDeque::from(starts.to_vec()),
            Vec::new(),
        );
        while let Some(sym) = pending.pop_front() {
            for (next, edge) in
                self.next(sym, direction).into_iter().filter(|(next, _)| seen.insert(*next))
            {
                reached.push((next, sym, edge));
                pending.push_back(next);
            }
        }
        reached
    }

    /// Functions and types, tests aside, that no entry point or public surface can lead to. In doubt,
    /// as with a method whose name is called on something unknown, code counts as reached.
    pub fn unreachable(&self) -> Vec<Sym> {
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

        let surface = self.surface();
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
            .chain(&surface)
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
        let is_code = |sym: &&Sym| {
            !matches!(index.symbol(**sym).kind, Kind::File | Kind::Variable | Kind::Alias)
                && !index.symbol(**sym).flags.has(Flags::SECONDARY)
        };
        self.inner
            .node_weights()
            .filter(is_product)
            .filter(is_code)
            .filter(|sym| !reached.contains(sym))
            .copied()
            .collect()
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
        let may_be_dispatched = language.folders_are_scopes() && symbol.flags.has(Flags::PUBLIC);
        symbol.flags.has(Flags::IMPLICIT)
            || self.index.symbol(block).bases.len() > own_bases
            || may_be_dispatched
    }

    /// What programs outside the project can name.
    fn surface(&self) -> Vec<Sym> {
        let index = self.index;
        let roots: Vec<u32> = index
            .files()
            .filter(|file| index.file(*file).language.is_surface(index.path(*file), index))
            .collect();
        index.resolving(&roots, |resolver, file, offered| {
            let (mut scopes, mut seen) = (vec![Sym::top(file)], FxHashSet::default());
            while let Some(scope) = scopes.pop() {
                let own = index.symbols(scope.file).skip(1).filter(|(_, symbol)| {
                    symbol.parent == scope.symbol && symbol.flags.has(Flags::PUBLIC)
                });
                for (sym, symbol) in own.filter(|(sym, _)| seen.insert(*sym)) {
                    match symbol.kind {
                        Kind::Module if symbol.value == 0 => scopes.push(sym),
                        Kind::Module | Kind::Import | Kind::Glob => {
                            for want in [Want::Type, Want::Callable] {
                                match resolver.meaning(sym.file, symbol.value, want) {
                                    Value::Scope(inner) => scopes.push(inner),
                                    named => offered.extend(resolver.definition(&named)),
                                }
                            }
                        }
                        _ => offered.push(sym),
                    }
                }
            }
        })
    }
}

impl Index {
    /// Each group of files that import one another in a circle.
    pub(crate) fn import_cycles(&self) -> Vec<Vec<u32>> {
        let imports =
            self.resolving(&self.files().collect::<Vec<_>>(), |resolver, file, imports| {
                let exprs = &self.file(file).facts.exprs;
                for (_, symbol) in self
                    .symbols(file)
                    .filter(|(_, symbol)| matches!(symbol.kind, Kind::Import | Kind::Glob))
                {
                    // The innermost module on the imported path.
                    let mut path = std::iter::successors(Some(symbol.value), |expr| {
                        match exprs[*expr as usize] {
                            Expr::Member(outer, _) | Expr::Path(outer, _) => Some(outer),
                            _ => None,
                        }
                    });
                    let modules =
                        path.find_map(|expr| match resolver.meaning(file, expr, Want::Type) {
                            Value::Scope(module) => Some(vec![module.file]),
                            Value::Folder(folder) => Some(
                                self.module(&folder)
                                    .filter(|_| self.file(file).language.folders_are_scopes())
                                    .collect(),
                            ),
                            _ => None,
                        });
                    imports.extend(modules.into_iter().flatten().map(|module| (file, module)));
                }
            });
        let groups = petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(imports));
        let mut cycles: Vec<Vec<u32>> = groups
            .into_iter()
            .filter(|group| group.len() > 1)
            .map(|group| group.iter().map(|node| node.index() as u32).collect())
            .collect();
        cycles.iter_mut().for_each(|cycle| cycle.sort_unstable());
        cycles.sort();
        cycles
    }
}
