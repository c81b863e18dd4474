//! Uses of a definition that is no longer there.

use savant_code_map::{Expr, ExprId, Flags, Kind, Module, Name, Project, folder_of};

use crate::index::Key;
use crate::resolve::{Resolver, Value, Want};
use crate::{Index, Sym};

/// Something that a file used to define or offer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Removal<'a> {
    pub path: &'a str,
    pub name: &'a str,
    /// For a method, the name of its type.
    pub owner: Option<&'a str>,
    /// Its own file may still have the name, from the language itself.
    pub may_be_built_in: bool,
}

impl Index {
    /// The file and line of each use that would lead to what was removed, and now leads nowhere.
    pub fn dangling(&self, removal: Removal) -> Vec<(&str, u32)> {
        let name = Name::of(removal.name);
        let mut sites =
            self.resolving(&self.holders(Key::Mentions(name)), |resolver, file, sites| {
                let facts = &self.file(file).facts;
                let uses = facts.uses.iter().map(|used| (facts.callee_of(used), used.line));
                let imports = facts.symbols.iter().filter(|symbol| symbol.kind == Kind::Import);
                for (expr, line) in uses.chain(imports.map(|symbol| (symbol.value, symbol.line))) {
                    if facts.exprs[expr as usize].name() == Some(name)
                        && self.led_to(resolver, file, expr, removal)
                    {
                        let is_lost = |want| {
                            matches!(
                                resolver.meaning(file, expr, want),
                                Value::Unknown
                                    | Value::External { .. }
                                    | Value::Builtin(..)
                                    | Value::Outside
                            )
                        };
                        sites.extend(
                            [Want::Callable, Want::Type]
                                .into_iter()
                                .all(is_lost)
                                .then_some((self.path(file), line)),
                        );
                    }
                }
            });
        sites.sort_unstable();
        sites.dedup();
        sites
    }

    fn led_to(
        &self,
        resolver: &mut Resolver,
        file: u32,
        expr: ExprId,
        Removal { path, name, owner, may_be_built_in }: Removal,
    ) -> bool {
        let (facts, language) = (&self.file(file).facts, self.language(file));
        // What a glob brings in from outside the project is not known.
        let is_closed = |file: u32| {
            self.symbols(file).all(|(_, symbol)| {
                symbol.parent != 0
                    || (symbol.text != name || symbol.flags.has(Flags::LOCAL))
                        && symbol.text != "__getattr__"
                        && (symbol.kind != Kind::Glob
                            || language.family() != "python" && !language.wraps_optionals())
            })
        };
        match (&facts.exprs[expr as usize], owner) {
            (Expr::Name(..), None) => {
                let shares_scope =
                    language.folders_are_scopes() && folder_of(self.path(file)) == folder_of(path);
                (self.path(file) == path || shares_scope) && is_closed(file) && !may_be_built_in
            }
            (Expr::Member(outer, _) | Expr::Path(outer, _), None) => {
                match resolver.meaning(file, *outer, Want::Type) {
                    Value::Scope(scope) => {
                        scope.symbol == 0 && self.path(scope.file) == path && is_closed(scope.file)
                    }
                    Value::Folder(folder) => {
                        language.folders_are_scopes() && *folder == *folder_of(path)
                    }
                    _ => match &facts.exprs[*outer as usize] {
                        Expr::Import(written) if !self.has(path) => {
                            language.import(written, self.path(file), &Restored(self, path))
                                == Some(Module::File(path.into()))
                        }
                        _ => false,
                    },
                }
            }
            (Expr::Member(outer, _), Some(owner)) => match resolver.value(file, *outer) {
                // A base or a trait may supply it.
                Value::Instance(class, _) => {
                    self.symbol(class).text == owner
                        && self.path(class.file) == path
                        && self.stands_alone(class, name)
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn stands_alone(&self, class: Sym, member: &str) -> bool {
        let mut symbols = self.symbols(class.file);
        self.symbol(class).bases.is_empty()
            && symbols.all(|(_, symbol)| {
                !["__getattr__", "deref", member].contains(&symbol.text.as_str())
                    && (symbol.kind != Kind::Impl
                        || symbol.bases.is_empty()
                        || symbol.name != self.symbol(class).name)
            })
    }
}

/// The project, as if it still had one more file.
struct Restored<'a>(&'a Index, &'a str);

impl Project for Restored<'_> {
    fn has(&self, path: &str) -> bool {
        path == self.1 || self.0.has(path)
    }

    fn below(&self, folder: &str) -> &[String] {
        self.0.below(folder)
    }

    fn manifest(&self, path: &str) -> Option<std::sync::Arc<str>> {
        self.0.manifest(path)
    }

    fn folders_with(&self, manifest: &str) -> Vec<&str> {
        self.0.folders_with(manifest)
    }

    fn remembered(&self, _: &str, work_out: &dyn Fn() -> Vec<String>) -> std::sync::Arc<[String]> {
        work_out().into()
    }

    fn declares(&self, path: &str, module: Name) -> bool {
        self.0.declares(path, module)
    }
}
