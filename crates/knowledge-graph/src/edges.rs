//! Resolves uses into edges: all of them, those out of one symbol, or those into one.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use savant_code_map::{Kind, Name, Use};
use serde::Serialize;

use crate::index::{Key, WORKERS};
use crate::resolve::{Resolver, Target, Want};
use crate::{Index, Sym};

/// Files that share a resolver. It is fixed, so that no result depends on how threads are scheduled.
const FILES_PER_BATCH: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Call,
    /// It is only named, as a callback or a type is.
    Reference,
    /// From a type to its base, or from a method to the one that it stands in for.
    Inherit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub from: Sym,
    pub line: u32,
    pub to: Sym,
    pub relation: Relation,
    pub is_guess: bool,
}

impl Index {
    /// Runs `work` on each of `files`, in parallel, and joins the results in order.
    pub(crate) fn resolving<T: Send>(
        &self,
        files: &[u32],
        work: impl Fn(&mut Resolver, u32, &mut Vec<T>) + Sync,
    ) -> Vec<T> {
        let batches = files.par_chunks(FILES_PER_BATCH).with_max_len(1).map(|files| {
            let (mut resolver, mut found) = (Resolver::new(self), Vec::new());
            files.iter().for_each(|file| work(&mut resolver, *file, &mut found));
            found
        });
        WORKERS.install(|| batches.flatten_iter().collect())
    }

    /// The edges of the uses in `files` that `is_wanted` picks.
    pub(crate) fn edges(
        &self,
        files: &[u32],
        is_wanted: impl Fn(u32, &Use) -> bool + Sync,
    ) -> Vec<Edge> {
        self.resolving(files, |resolver, file, edges| {
            let uses = self.file(file).facts.uses.iter().filter(|used| is_wanted(file, used));
            edges.extend(
                uses.filter_map(|used| self.edge(file, used, resolver.target(file, used)?)),
            );
        })
    }

    pub(crate) fn edge(
        &self,
        file: u32,
        used: &Use,
        Target { sym: to, is_guess }: Target,
    ) -> Option<Edge> {
        let from = self.node_around(Sym { file, symbol: used.within });
        let relation = if used.is_call { Relation::Call } else { Relation::Reference };
        (used.is_call || from != to).then_some(Edge {
            from,
            line: used.line,
            to,
            relation,
            is_guess,
        })
    }

    /// The nearest symbol around this one, or itself, that is a node of the graph.
    pub(crate) fn node_around(&self, mut sym: Sym) -> Sym {
        while !is_node(self.symbol(sym).kind) {
            sym = sym.sibling(self.symbol(sym).parent);
        }
        sym
    }

    /// The edges into `targets`, from just the files that mention them under some name.
    pub(crate) fn edges_into(&self, targets: &[Sym]) -> Vec<Edge> {
        let (files, names) = self.mentioning(targets);
        let mut edges = self.edges(&files, |file, used| {
            let facts = &self.file(file).facts;
            facts.name_of(facts.callee_of(used)).is_some_and(|name| names.contains(&name))
        });
        edges.retain(|edge| targets.contains(&edge.to));
        edges
    }

    /// The files that may mention any of `targets`, sorted, and each name that those go by there.
    pub(crate) fn mentioning(&self, targets: &[Sym]) -> (Vec<u32>, FxHashSet<Name>) {
        let mut names: FxHashSet<Name> = targets.iter().map(|sym| self.symbol(*sym).name).collect();
        let mut files: Vec<u32> = targets.iter().map(|sym| sym.file).collect();
        let mut pending: Vec<Name> = names.iter().copied().collect();
        // A default export is imported under any name, and a CommonJS one without a word.
        let is_default =
            |sym: &Sym| self.children(Sym::top(sym.file), Name::DEFAULT).next().is_some();
        if targets.iter().any(is_default) {
            pending.push(Name::DEFAULT);
        }
        while let Some(name) = pending.pop() {
            let holders = self.holders(Key::Mentions(name));
            let aliases = self.resolving(&holders, |resolver, file, aliases| {
                for (_, symbol) in self.symbols(file).filter(|(_, symbol)| {
                    matches!(symbol.kind, Kind::Import | Kind::Variable)
                        && !names.contains(&symbol.name)
                }) {
                    if self.file(file).facts.name_of(symbol.value) == Some(name) {
                        let named = resolver.meaning(file, symbol.value, Want::Callable);
                        aliases.extend(
                            resolver
                                .definition(&named)
                                .filter(|sym| targets.contains(sym))
                                .map(|_| symbol.name),
                        );
                    }
                }
            });
            files.extend(holders.iter());
            pending.extend(aliases.into_iter().filter(|alias| names.insert(*alias)));
        }
        files.sort_unstable();
        files.dedup();
        (files, names)
    }
}

pub(crate) fn is_node(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::File
            | Kind::Function
            | Kind::Method
            | Kind::Type
            | Kind::Interface
            | Kind::Alias
            | Kind::Variable
    )
}
