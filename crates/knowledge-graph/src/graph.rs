//! The whole graph, for the questions that need all of it.

use std::collections::VecDeque;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use savant_code_map::{Expr, Kind, Name};

use crate::edges::{Edge, Relation, is_node};
use crate::resolve::Value;
use crate::{Index, Sym};

/// A call of a type runs these.
const CONSTRUCTORS: &[&str] = &["__init__", "__new__", "constructor", "initialize"];

pub(crate) struct Graph<'i> {
    pub index: &'i Index,
    pub files: Vec<u32>,
    pub inner: DiGraph<Sym, Edge>,
    nodes: FxHashMap<Sym, NodeIndex>,
    /// The members that each symbol uses on something whose type is not known.
    pub loose: FxHashMap<Sym, Vec<Name>>,
    /// The type of each method.
    pub owners: FxHashMap<Sym, Sym>,
}

enum Finding {
    Edge(Edge),
    Loose(Sym, Name),
    Owner(Sym, Sym),
}

impl<'i> Graph<'i> {
    pub fn new(index: &'i Index) -> Self {
        Self::part(index, &index.files().collect::<Vec<_>>(), |_| true)
    }

    /// The symbols of `files`, with just the uses of the names that are wanted.
    pub fn part(
        index: &'i Index,
        files: &[u32],
        is_wanted: impl Fn(Option<Name>) -> bool + Sync,
    ) -> Self {
        let findings = index.resolving(files, |resolver, file, found| {
            let facts = &index.file(file).facts;
            for used in
                facts.uses.iter().filter(|used| is_wanted(facts.name_of(facts.callee_of(used))))
            {
                match (resolver.target(file, used), &facts.exprs[facts.callee_of(used) as usize]) {
                    (Some(target), _) => {
                        found.extend(index.edge(file, used, target).map(Finding::Edge))
                    }
                    (None, Expr::Member(_, name) | Expr::Path(_, name)) => found.push(
                        Finding::Loose(index.node_around(Sym { file, symbol: used.within }), *name),
                    ),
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
                    symbol.bases.iter().filter_map(|base| Some(inherit(owner?, type_of(*base)?))),
                );
                if symbol.kind == Kind::Method {
                    found.extend(owner.map(|owner| Finding::Owner(sym, owner)));
                    let constructs = |owner: &Sym| {
                        CONSTRUCTORS.contains(&symbol.text.as_str())
                            || index.symbol(*owner).name == symbol.name
                                && index.file(file).language.is_by_name()
                    };
                    found.extend(owner.filter(constructs).map(|from| {
                        Finding::Edge(Edge {
                            from,
                            line: symbol.line,
                            to: sym,
                            relation: Relation::Reference,
                            is_guess: false,
                        })
                    }));
                    found.extend(
                        resolver.overridden(sym).into_iter().map(|base| inherit(sym, base)),
                    );
                }
            }
        });
        let mut graph = Self {
            index,
            files: files.to_vec(),
            inner: DiGraph::new(),
            nodes: Default::default(),
            loose: Default::default(),
            owners: Default::default(),
        };
        for (sym, _) in files
            .iter()
            .flat_map(|file| index.symbols(*file))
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

    pub fn around(&self, sym: Sym, direction: Direction) -> impl Iterator<Item = &Edge> {
        self.nodes.get(&sym).into_iter().flat_map(move |node| {
            self.inner.edges_directed(*node, direction).map(|edge| edge.weight())
        })
    }

    /// What running `sym` can lead to, or what can lead to it. A call of a method may reach any that
    /// stands in for it, so those edges are followed backwards.
    pub fn next(&self, sym: Sym, direction: Direction) -> Vec<(Sym, &Edge)> {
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
}
