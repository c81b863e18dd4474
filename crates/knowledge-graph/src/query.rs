//! The questions that the graph answers.

use petgraph::Direction;
use savant_code_map::{Kind, Name, Project, SymbolId, folder_of};
use savant_common::text::{count, some_of};

use crate::edges::{Edge, is_node};
use crate::graph::Graph;
use crate::index::WORKERS;
use crate::report::Group;
use crate::{Answer, CallEdge, Entry, Index, Site, Sym};

/// A symbol is written `name`, `Type.name`, `Type::name`, or any of those after `path:`. A path
/// alone stands for all that is in the file.
#[derive(Debug, Clone, PartialEq)]
pub enum Query {
    Definition(String),
    /// Of a file or a folder.
    Outline(String),
    Callers(String),
    Callees(String),
    Path {
        from: String,
        to: String,
    },
    /// Everything that can lead to the symbol, and so may be affected by a change to it.
    Impact(String),
    Unreachable,
    Cycles,
    Clusters,
    Map {
        task: String,
        tokens: usize,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum QueryError {
    #[error("the project defines no `{name}`{hint}")]
    NoSymbol { name: String, hint: String },
    #[error("`{0}` is no source file that is indexed, nor a folder with one")]
    NoFile(String),
}

impl Index {
    pub fn answer(&self, query: &Query) -> Result<Answer, QueryError> {
        WORKERS.install(|| self.work_out(query))
    }

    /// Every call whose callee the project defines, in the order of the files.
    pub fn call_edges(&self) -> Vec<CallEdge<'_>> {
        let edges = self.edges(&self.files().collect::<Vec<_>>(), |_, used| used.is_call);
        let described = edges.into_iter().map(|Edge { from, line, to, is_guess, .. }| {
            let callee = self.symbol(to);
            CallEdge {
                file: self.path(from.file),
                line,
                callee_file: self.path(to.file),
                callee_line: callee.line,
                callee_name: &callee.text,
                guess: is_guess,
            }
        });
        described.collect()
    }

    /// The test code that can lead to any of these symbols, each given with its file.
    pub fn tests_reaching(&self, symbols: &[(&str, SymbolId)]) -> Vec<Entry> {
        let starts: Vec<Sym> = symbols
            .iter()
            .filter_map(|&(path, symbol)| Some(Sym { file: self.find(path)?, symbol }))
            .collect();
        WORKERS.install(|| {
            let graph = Graph::new(self);
            let reached = graph.reach(&starts, Direction::Incoming).into_iter();
            reached.map(|(sym, ..)| self.entry(sym)).filter(|entry| entry.is_test).collect()
        })
    }

    fn work_out(&self, query: &Query) -> Result<Answer, QueryError> {
        let entries = |syms: Vec<Sym>| syms.into_iter().map(|sym| self.entry(sym)).collect();
        let paths =
            |files: Vec<u32>| files.into_iter().map(|file| self.path(file).to_owned()).collect();
        Ok(match query {
            Query::Definition(name) => Answer::Definitions(entries(self.lookup(name)?)),
            Query::Outline(path) => Answer::Outline(entries(self.outline(path)?)),
            Query::Callers(name) => Answer::Callers(self.callers(self.lookup(name)?)),
            Query::Callees(name) => Answer::Callees(self.callees(&self.lookup(name)?)),
            Query::Path { from, to } => {
                Answer::Path(self.path_between(&self.lookup(from)?, &self.lookup(to)?))
            }
            Query::Impact(name) => {
                let (starts, graph) = (self.lookup(name)?, Graph::new(self));
                let reached = graph
                    .reach(&starts, Direction::Incoming)
                    .into_iter()
                    .map(|(sym, ..)| self.entry(sym));
                let (tests, affected) = reached.partition(|entry| entry.is_test);
                Answer::Impact { affected, tests }
            }
            Query::Unreachable => Answer::Unreachable(entries(Graph::new(self).unreachable())),
            Query::Cycles => Answer::Cycles(self.import_cycles().into_iter().map(paths).collect()),
            Query::Clusters => Answer::Clusters(
                Graph::new(self)
                    .clusters()
                    .into_iter()
                    .map(|cluster| Group { name: cluster.name, files: paths(cluster.files) })
                    .collect(),
            ),
            Query::Map { task, tokens } => Answer::Outline(entries(
                Graph::new(self)
                    .map(task, *tokens)
                    .into_iter()
                    .filter(|sym| !self.symbol(*sym).signature.is_empty())
                    .collect(),
            )),
        })
    }

    fn lookup(&self, written: &str) -> Result<Vec<Sym>, QueryError> {
        let written =
            written.trim().trim_start_matches("./").trim_end_matches("()").replace("::", ".");
        // As Go and Ruby spell a method.
        let written = match self.find(&written) {
            Some(_) => written,
            None => {
                written.replace("(*", "").replace(").", ".").replace('#', ".").replace("..", ".#")
            }
        };
        if let Some(file) = self.find(&written) {
            return Ok(self
                .symbols(file)
                .filter(|(_, symbol)| is_node(symbol.kind))
                .map(|(sym, _)| sym)
                .collect());
        }
        let (path, name) = written.rsplit_once(':').unwrap_or(("", &written));
        let (owner, last) = name.rsplit_once('.').unwrap_or(("", name));
        let mut namesakes = self.named(Name::of(last));
        namesakes.retain(|sym| self.symbol(*sym).text == last);
        let is_meant = |sym: &Sym| {
            let (file, full) = (self.path(sym.file), self.name(*sym).replace("::", "."));
            // The owner may be a module, which is a part of the path.
            let with_module = format!(
                ".{}.{full}",
                file.rsplit_once('.')
                    .map_or(file, |(stem, _)| stem)
                    .trim_end_matches("/mod")
                    .trim_end_matches("/__init__")
                    .replace('/', ".")
            );
            let with_folder = format!(".{}.{full}", folder_of(file).replace('/', "."));
            format!("/{file}").ends_with(&format!("/{path}"))
                && with_module.ends_with(&format!(".{name}"))
                || path.is_empty()
                    && (owner.is_empty()
                        || [&with_module, &with_folder]
                            .iter()
                            .any(|full| full.ends_with(&format!(".{name}"))))
        };
        let mut found: Vec<Sym> = namesakes.iter().copied().filter(is_meant).collect();
        if found.iter().any(|sym| is_node(self.symbol(*sym).kind)) {
            found.retain(|sym| is_node(self.symbol(*sym).kind));
        }
        let others: Vec<_> = namesakes
            .iter()
            .map(|sym| format!("{}:{}", self.path(sym.file), self.name(*sym)))
            .collect();
        let hint = match self.summary().skipped.values().sum() {
            _ if !others.is_empty() => format!("; it does define {}", some_of(&others, 5)),
            0 => String::new(),
            skipped => format!(
                ", unless in {} that the index skips, such as generated code",
                count(skipped, "file")
            ),
        };
        if found.is_empty() {
            Err(QueryError::NoSymbol { name: written.clone(), hint })
        } else {
            Ok(found)
        }
    }

    fn outline(&self, path: &str) -> Result<Vec<Sym>, QueryError> {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let below = self.below(if path == "." { "" } else { path }).iter().map(String::as_str);
        let files: Vec<u32> = below.chain([path]).filter_map(|file| self.find(file)).collect();
        let is_shown = |sym: &Sym| {
            let (symbol, parent) =
                (self.symbol(*sym), self.symbol(sym.sibling(self.symbol(*sym).parent)));
            !symbol.signature.is_empty()
                && symbol.kind != Kind::Import
                && !parent.kind.is_callable()
        };
        let shown = files
            .iter()
            .flat_map(|file| self.symbols(*file))
            .map(|(sym, _)| sym)
            .filter(is_shown)
            .collect();
        if files.is_empty() { Err(QueryError::NoFile(path.into())) } else { Ok(shown) }
    }

    /// A call of the declaration that a method stands in for may reach it, so those are included.
    fn callers(&self, mut targets: Vec<Sym>) -> Vec<Site> {
        let mut resolver = crate::resolve::Resolver::new(self);
        for place in 0.. {
            let Some(&sym) = targets.get(place) else { break };
            let bases = if self.symbol(sym).kind == Kind::Method {
                resolver.overridden(sym)
            } else {
                Vec::new()
            };
            targets.extend(
                bases.into_iter().filter(|base| !targets.contains(base)).collect::<Vec<_>>(),
            );
        }
        let mut edges = self.edges_into(&targets);
        edges.sort_by_key(|edge| {
            (
                targets.iter().position(|sym| *sym == edge.to),
                edge.from.file,
                edge.line,
                edge.relation,
            )
        });
        edges.dedup_by_key(|edge| (edge.to, edge.from.file, edge.line));
        edges.iter().map(|edge| self.site(edge)).collect()
    }

    fn callees(&self, sources: &[Sym]) -> Vec<Site> {
        let mut files: Vec<u32> = sources.iter().map(|sym| sym.file).collect();
        files.dedup();
        let is_within = |file, line| {
            let mut own =
                sources.iter().filter(|sym| sym.file == file).map(|sym| self.symbol(*sym));
            own.any(|source| (source.first_line..=source.last_line).contains(&line))
        };
        let mut edges = self.edges(&files, |file, used| used.is_call && is_within(file, used.line));
        edges.sort();
        edges.dedup();
        edges.iter().map(|edge| self.site(edge)).collect()
    }

    /// A shortest one.
    fn path_between(&self, from: &[Sym], to: &[Sym]) -> Vec<Site> {
        let graph = Graph::new(self);
        let reached = graph.reach(from, Direction::Outgoing);
        let last = reached.iter().find(|(sym, ..)| to.contains(sym));
        let steps = std::iter::successors(last, |(_, before, _)| {
            reached.iter().find(|(sym, ..)| sym == before)
        });
        let mut sites: Vec<_> = steps
            .map(|(sym, before, edge)| Site {
                from: self.entry(*before),
                to: self.entry(*sym),
                ..self.site(edge)
            })
            .collect();
        sites.reverse();
        sites
    }

    fn site(&self, edge: &Edge) -> Site {
        let (from, to) = (self.entry(edge.from), self.entry(edge.to));
        Site {
            file: from.file.clone(),
            line: edge.line,
            from,
            to,
            relation: edge.relation,
            guess: edge.is_guess,
        }
    }
}
