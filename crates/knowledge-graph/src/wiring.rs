//! Whether new code is reached, worked out from just the files on the way to it.

use petgraph::Direction;
use rustc_hash::FxHashSet;
use savant_code_map::{Expr, Flags, Kind, Module, Name, Project, SymbolId, folder_of};

use crate::graph::Graph;
use crate::index::Key;
use crate::{Index, Sym};

/// Older code this many callers away is taken to be in use.
const MAX_OLD_STEPS: usize = 3;

impl Index {
    /// Those of the `new` symbols that no entry point or public surface leads to. `added` are the
    /// new files.
    pub fn unwired<'a>(
        &self,
        new: &[(&'a str, SymbolId)],
        added: &[&str],
    ) -> Vec<(&'a str, SymbolId)> {
        let sym = |&(path, symbol): &(&str, SymbolId)| {
            let file = self
                .find(path)
                .filter(|file| (symbol as usize) < self.file(*file).facts.symbols.len())?;
            Some(Sym { file, symbol })
        };
        let all: FxHashSet<Sym> = new.iter().filter_map(sym).collect();
        let (mut doubtful, mut sought, mut old_steps) = (all.clone(), all.clone(), 0);
        while !doubtful.is_empty() {
            let (mut files, names) = self.mentioning(&sought.iter().copied().collect::<Vec<_>>());
            // What only tests mention is not wired in.
            files.retain(|file| !savant_code_map::is_test_path(self.path(*file)));
            let graph =
                Graph::part(self, &files, |name| name.is_some_and(|name| names.contains(&name)));
            let mut entries = self.surface(&self.offering(&files, added));
            let mut unreached: FxHashSet<Sym> =
                graph.unreachable_from(&entries).into_iter().collect();
            if old_steps == MAX_OLD_STEPS {
                entries.extend(unreached.iter().filter(|sym| !all.contains(sym)));
                unreached = graph.unreachable_from(&entries).into_iter().collect();
            }
            doubtful.retain(|sym| unreached.contains(sym));
            let loose_users =
                graph.loose.iter().filter(|(_, used)| used.iter().any(|name| names.contains(name)));
            let callers = sought.iter().filter(|sym| unreached.contains(sym)).flat_map(|sym| {
                let callers =
                    graph.next(*sym, Direction::Incoming).into_iter().map(|(caller, _)| caller);
                let bases = self.bases_named_by(*sym);
                callers.chain(graph.owners.get(sym).copied()).chain(bases)
            });
            let further: Vec<Sym> = callers
                .chain(loose_users.map(|(user, _)| *user))
                .filter(|sym| !sought.contains(sym) && !self.symbol(*sym).flags.has(Flags::TEST))
                .collect();
            if further.is_empty() || old_steps == MAX_OLD_STEPS {
                break;
            }
            sought.extend(further);
            old_steps += 1;
        }
        new.iter()
            .filter(|one| sym(one).is_some_and(|sym| doubtful.contains(&sym)))
            .copied()
            .collect()
    }

    /// The files in which `name` may be mentioned, whatever it means there.
    pub fn files_mentioning(&self, name: &str) -> impl Iterator<Item = &str> {
        self.holders(Key::Mentions(Name::of(name))).to_vec().into_iter().map(|file| self.path(file))
    }

    /// The methods that a method stands in for.
    fn bases_named_by(&self, sym: Sym) -> Vec<Sym> {
        let is_method = self.symbol(sym).kind == Kind::Method;
        self.resolving(&[sym.file], |resolver, _, bases| {
            bases.extend(is_method.then(|| resolver.overridden(sym)).into_iter().flatten())
        })
    }

    /// The files from which the public surface could lead to something in `files`. Where a package
    /// picks what it offers from a module, or the module is new to such a package, the rest is
    /// private.
    fn offering(&self, files: &[u32], added: &[&str]) -> Vec<u32> {
        let folders: FxHashSet<&str> =
            files.iter().map(|file| folder_of(self.path(*file))).collect();
        let is_near = |file: u32| {
            let (folder, language) = (folder_of(self.path(file)), self.language(file));
            let is_above = |inner: &&str| {
                folder.is_empty()
                    || inner
                        .strip_prefix(folder)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            files.binary_search(&file).is_ok()
                || language.front(self.path(file)).is_none()
                    && !language.folders_are_scopes()
                    && !language.is_by_name()
                    && folders.iter().any(is_above)
        };
        let is_picked_from = |file: u32| {
            let path = self.path(file);
            let Some(front) = self.language(file).front(path).and_then(|front| self.find(&front))
            else {
                return false;
            };
            let mut modules =
                self.imports(front).filter(|inner| folder_of(inner) == folder_of(path));
            match added.contains(&path) {
                true => {
                    modules.next().is_some()
                        || self.has(&format!("{}/__main__.py", folder_of(path)))
                }
                false => modules.any(|inner| inner == path),
            }
        };
        let is_offered = |file: u32| {
            self.language(file).is_surface(self.path(file), self)
                && !is_picked_from(file)
                && !self.is_of_an_application(file)
                || self.is_loose(file, added)
        };
        self.files().filter(|file| is_near(*file) && is_offered(*file)).collect()
    }

    /// Whether it is a module in no package that stands on its own: it is no program, and none of
    /// its neighbours imports it, or for a new one, imports any other.
    fn is_loose(&self, file: u32, added: &[&str]) -> bool {
        let (path, language) = (self.path(file), self.language(file));
        let is_in_use = |used: String| used == path || added.contains(&path);
        let mut neighbours = self
            .module(folder_of(path))
            .filter(|other| !savant_code_map::is_test_path(self.path(*other)));
        language.front(path).is_some_and(|front| !self.has(&front))
            && !self.is_program(file)
            && !neighbours.any(|other| self.imports(other).any(is_in_use))
    }

    /// Whether its package is not made for others to install, and a program here uses it.
    fn is_of_an_application(&self, file: u32) -> bool {
        let path = self.path(file);
        let (package, top) = (folder_of(path), folder_of(folder_of(path)));
        let is_published = || {
            self.folders_with("setup.py").into_iter().any(|folder| path.starts_with(folder))
                || self.folders_with("pyproject.toml").into_iter().any(|folder| {
                    let manifest =
                        self.manifest(format!("{folder}/pyproject.toml").trim_start_matches('/'));
                    path.starts_with(folder)
                        && manifest.is_some_and(|text| {
                            text.contains("[project") || text.contains("[tool.poetry")
                        })
                })
        };
        let is_ours = |used: String| folder_of(&used) == package;
        let mut programs = self.module(top).chain(self.module(package)).filter(|other| {
            !savant_code_map::is_test_path(self.path(*other)) && self.is_program(*other)
        });
        self.language(file).front(path).is_some()
            && !is_published()
            && programs.any(|program| self.imports(program).any(is_ours))
    }

    fn is_program(&self, file: u32) -> bool {
        let reads_arguments =
            self.file(file).facts.exprs.iter().any(|expr| expr.name() == Some(Name::of("argv")));
        reads_arguments || self.children(Sym::top(file), Name::of("main")).next().is_some()
    }

    /// The project's files that a file imports or declares.
    fn imports(&self, file: u32) -> impl Iterator<Item = String> {
        self.file(file).facts.exprs.iter().filter_map(move |expr| {
            let Expr::Import(written) = expr else { return None };
            match self.language(file).import(written, self.path(file), self)? {
                Module::File(path) => Some(path),
                Module::Folder(_) => None,
            }
        })
    }

    /// Whether anything but a test brings in the file at `path`, or other programs can. Only
    /// `candidates` are looked at: a new file can be brought in only by one that has changed.
    pub fn is_included(&self, path: &str, candidates: &[&str], added: &[&str]) -> bool {
        let Some(file) = self.find(path) else { return true };
        let language = self.language(file);
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').next()).map(Name::of);
        let brings_in = |other: u32| {
            let facts = &self.file(other).facts;
            self.imports(other).any(|used| used == path)
                || language.front(path).is_some()
                    && facts.exprs.iter().any(|expr| expr.name().is_some() && expr.name() == stem)
        };
        let others = candidates
            .iter()
            .filter(|other| **other != path && !savant_code_map::is_test_path(other));
        language.folders_are_scopes()
            || language.is_by_name()
            || self.offering(&[file], added).contains(&file)
            || others.filter_map(|other| self.find(other)).any(brings_in)
    }
}
