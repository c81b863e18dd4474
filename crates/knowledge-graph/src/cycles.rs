//! Import cycles.

use petgraph::graph::DiGraph;
use savant_code_map::{Expr, Kind};

use crate::Index;
use crate::resolve::{Value, Want};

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
