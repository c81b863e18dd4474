//! Finds a name: in the functions around it, its module, its imports, and its package.

use savant_code_map::{Flags, Kind, Module, Name, folder_of};

use super::value::Bindings;
use super::{Question, Resolver, Value, Want};
use crate::Sym;
use crate::index::Key;

impl Resolver<'_> {
    /// What `name` means where it is written, inside `start`.
    pub(super) fn lexical(&mut self, start: Sym, name: Name, want: Want) -> Value {
        let (language, mut scope, mut misfit) =
            (self.index.file(start.file).language, start, Value::Unknown);
        loop {
            let symbol = self.index.symbol(scope);
            let holds_members = symbol.kind.is_type() || symbol.kind == Kind::Impl;
            let found = match holds_members {
                true if language.is_by_name() => {
                    let owner = match symbol.kind {
                        Kind::Impl => self.value(scope.file, symbol.value),
                        _ => Value::Instance(scope, Default::default()),
                    };
                    self.member(&owner, name, want, start.file)
                }
                // A class's body sees its own variables, but its methods do not.
                true if scope != start || language.wraps_optionals() => Value::Unknown,
                _ => self.declared(scope, name, want, Flags::UNSCOPED),
            };
            match found {
                Value::Unknown | Value::Builtin(..) => {}
                _ if self.fits(&found, want) => return found,
                _ => misfit = Value::either([misfit, found]),
            }
            if scope.symbol == 0 {
                break;
            }
            scope = scope.sibling(symbol.parent);
        }
        let found = match language.folders_are_scopes() {
            true => self.in_folder(folder_of(self.index.path(start.file)), name, want, start.file),
            false => self
                .index
                .ambient(start.file)
                .iter()
                .find(|(known, _)| *known == name && want == Want::Type)
                .map_or(Value::Unknown, |(_, module)| self.module_value(module.clone())),
        };
        let mut namesakes = self.index.children(Sym::top(start.file), name);
        let is_ours = namesakes.any(|sym| self.index.symbol(sym).kind != Kind::Impl);
        match Value::either([found, misfit]) {
            Value::Unknown
                if language.is_by_name()
                    && want == Want::Type
                    && let Some(sym) = self.only_type(name, start.file) =>
            {
                self.symbol_value(sym, want, Bindings::default())
            }
            Value::Unknown if !is_ours => Value::External { name, owner: None },
            found => found,
        }
    }

    /// The one type of this name in the project, or else in the folder of `from`.
    fn only_type(&self, name: Name, from: u32) -> Option<Sym> {
        let (index, mut types) = (self.index, self.index.named(name));
        types.retain(|sym| {
            index.symbol(*sym).kind == Kind::Type
                && index.file(sym.file).language.family() == index.file(from).language.family()
        });
        if types.len() > 1 {
            types.retain(|sym| folder_of(index.path(sym.file)) == folder_of(index.path(from)));
        }
        types.pop().filter(|_| types.is_empty())
    }

    /// What a module offers to others under `name`.
    pub(super) fn in_scope(&mut self, scope: Sym, name: Name, want: Want) -> Value {
        self.remembering(Question::InScope(scope, name, want), |this| {
            let (language, path) =
                (this.index.file(scope.file).language, this.index.path(scope.file));
            match this.declared(scope, name, want, Flags::LOCAL) {
                // A macro may define a type, of which only the methods are seen.
                Value::Unknown
                    if this
                        .index
                        .children(scope, name)
                        .any(|sym| this.index.symbol(sym).kind == Kind::Impl) =>
                {
                    Value::External { name, owner: None }
                }
                Value::Unknown => language
                    .submodule(&Module::File(path.into()), name, this.index)
                    .map_or(Value::Unknown, |module| this.module_value(module)),
                found => found,
            }
        })
    }

    pub(super) fn in_folder(&mut self, folder: &str, name: Name, want: Want, from: u32) -> Value {
        let language = self.index.file(from).language;
        if !language.folders_are_scopes() {
            return language
                .submodule(&Module::Folder(folder.into()), name, self.index)
                .map_or(Value::Unknown, |module| self.module_value(module));
        }
        let holders = self.index.holders(Key::Defines(name));
        let mut files = holders.iter().filter(|file| {
            folder_of(self.index.path(**file)) == folder
                && self.index.file(**file).language.family() == language.family()
        });
        let files: Vec<u32> = files.by_ref().copied().collect();
        files
            .into_iter()
            .map(|file| self.declared(Sym::top(file), name, want, Flags::LOCAL))
            .find(|found| *found != Value::Unknown)
            .unwrap_or_default()
    }

    /// Among the symbols directly in `scope` that lack the flag `hidden`, and then those of its globs.
    fn declared(&mut self, scope: Sym, name: Name, want: Want, hidden: Flags) -> Value {
        let found = self.child(scope, name, want, hidden, &Bindings::default());
        if found != Value::Unknown && self.fits(&found, want) {
            return found;
        }
        let index = self.index;
        for glob in index
            .children(scope, Name::of(""))
            .map(|glob| index.symbol(glob))
            .filter(|glob| glob.kind == Kind::Glob && !glob.flags.has(hidden))
        {
            let source = self.meaning(scope.file, glob.value, Want::Type);
            let offered = match self.read(&source) {
                source if source.is_outside() || name == Name::DEFAULT => continue,
                source => self.member(&source, name, want, scope.file),
            };
            if !matches!(offered, Value::Unknown | Value::Builtin(..) | Value::Outside)
                && self.fits(&offered, want)
            {
                return offered;
            }
        }
        found
    }

    /// The best of the symbols of this name directly in `parent`.
    pub(super) fn child(
        &mut self,
        parent: Sym,
        name: Name,
        want: Want,
        hidden: Flags,
        bindings: &Bindings,
    ) -> Value {
        let index = self.index;
        let visible = index.children(parent, name).filter(|sym| {
            !index.symbol(*sym).flags.has(hidden) && index.symbol(*sym).kind != Kind::Impl
        });
        let mut candidates: Vec<Sym> = visible.collect();
        candidates.sort_by_key(|sym| {
            let symbol = index.symbol(*sym);
            (
                symbol.kind == Kind::Import,
                symbol.kind == Kind::Field && want == Want::Callable,
                symbol.flags.has(Flags::SECONDARY),
            )
        });
        let (mut fallback, is_alone) = (Value::Unknown, candidates.len() == 1);
        for sym in candidates {
            let value = self.symbol_value(sym, want, bindings.clone());
            let kind = index.symbol(sym).kind;
            let is_type_only = matches!(kind, Kind::Interface | Kind::Alias) && want != Want::Type;
            // Of several assignments, the first that says what the variable holds.
            let is_vague = !is_alone
                && self.is_data(sym)
                && self
                    .read(&value)
                    .options()
                    .iter()
                    .all(|held| *held == Value::Unknown || held.is_outside());
            if value != Value::Unknown
                && (is_alone || self.fits(&value, want) && !is_type_only && !is_vague)
            {
                return value;
            }
            fallback = if fallback == Value::Unknown { value } else { fallback };
        }
        fallback
    }

    /// Rust and TypeScript keep types and modules apart from values of the same name.
    fn fits(&self, value: &Value, want: Want) -> bool {
        match (value, want) {
            (Value::Symbol(sym, _), Want::Type) => {
                !self.index.file(sym.file).language.separates_types()
                    || self.index.symbol(*sym).kind == Kind::Alias
            }
            (Value::Scope(scope), Want::Callable) => {
                !self.index.file(scope.file).language.wraps_optionals()
            }
            _ => true,
        }
    }
}
