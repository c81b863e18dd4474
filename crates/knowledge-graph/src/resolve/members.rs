//! Finds a field or method: on the type itself, its blocks of methods, its bases, or what it wraps.

use std::rc::Rc;

use savant_code_map::{Expr, Flags, Kind, Name};

use super::value::{Bindings, List};
use super::{Resolver, Value, Want, builtins};
use crate::Sym;
use crate::index::Key;

/// Of bases and wrappers, which may well form a cycle in broken code.
const MAX_ANCESTORS: u32 = 64;

/// One search for a member.
struct Search {
    name: Name,
    want: Want,
    /// The file that asks.
    from: u32,
    /// What `Self` stands for.
    receiver: Value,
    room: u32,
}

impl Resolver<'_> {
    pub(super) fn member(&mut self, owner: &Value, name: Name, want: Want, from: u32) -> Value {
        match owner {
            Value::Unknown | Value::Outside => owner.clone(),
            Value::Scope(scope) => self.in_scope(*scope, name, want),
            Value::Folder(folder) => self.in_folder(folder, name, want, from),
            Value::Either(options) => {
                let found: Vec<_> =
                    options.iter().map(|option| self.member(option, name, want, from)).collect();
                let own =
                    found.iter().find(|member| **member != Value::Unknown && !member.is_outside());
                own.cloned().unwrap_or_else(|| Value::either(found))
            }
            _ => {
                let receiver = match owner {
                    Value::Type(instance) => (**instance).clone(),
                    Value::External { name, .. } => Value::Foreign(*name, List::default()),
                    Value::Symbol(function, _) => Value::Instance(*function, List::default()),
                    other => other.clone(),
                };
                let mut search =
                    Search { name, want, from, receiver: receiver.clone(), room: MAX_ANCESTORS };
                self.search(&receiver, &mut search).unwrap_or_else(|| match owner {
                    Value::External { name: outer, .. } => {
                        Value::External { name, owner: Some(*outer) }
                    }
                    Value::Generic(_, bounds) if bounds.is_empty() => Value::Unknown,
                    _ if receiver == Value::Unknown => Value::Unknown,
                    _ => Value::Builtin(owner.clone().into(), name),
                })
            }
        }
    }

    fn search(&mut self, owner: &Value, search: &mut Search) -> Option<Value> {
        search.room = search.room.checked_sub(1)?;
        match owner {
            Value::Instance(sym, arguments) => self.on_type(*sym, arguments, owner, search),
            Value::Generic(_, bases) => self.in_bases(bases, search),
            Value::Either(options) => options.iter().find_map(|option| self.search(option, search)),
            Value::Object(file, expr, bindings) => {
                let Expr::Object(members) = &self.index.file(*file).facts.exprs[*expr as usize]
                else {
                    return None;
                };
                let (_, member) = members.iter().rfind(|(name, _)| *name == search.name)?;
                Some(self.meaning(*file, *member, search.want).substitute(bindings))
            }
            Value::Foreign(name, arguments) => {
                self.in_extensions(*name, owner, search).or_else(|| {
                    let inner =
                        arguments.first().filter(|_| builtins::may_deref(*name, search.name))?;
                    self.search_wrapped(inner, search)
                })
            }
            _ => None,
        }
    }

    /// The first base's member, unless a later base overrides that very one, as in a diamond.
    fn in_bases(&mut self, bases: &[Value], search: &mut Search) -> Option<Value> {
        let found: Vec<_> = bases.iter().filter_map(|base| self.search(base, search)).collect();
        found.into_iter().reduce(|first, later| match (&first, &later) {
            (Value::Symbol(a, _), Value::Symbol(b, _))
                if a != b
                    && self.derives(
                        b.sibling(self.index.symbol(*b).parent),
                        a.sibling(self.index.symbol(*a).parent),
                        4,
                    ) =>
            {
                later
            }
            _ => first,
        })
    }

    fn derives(&mut self, class: Sym, ancestor: Sym, room: u8) -> bool {
        room > 0 && self.values(class.file, &self.index.symbol(class).bases).iter().any(|base| {
            matches!(base, Value::Instance(base, _) if *base == ancestor || self.derives(*base, ancestor, room - 1))
        })
    }

    fn search_wrapped(&mut self, inner: &Value, search: &mut Search) -> Option<Value> {
        search.receiver = inner.clone();
        let is_container = matches!(inner, Value::Foreign(..) | Value::Tuple(_));
        self.search(inner, search)
            .or_else(|| is_container.then(|| Value::Builtin(inner.clone().into(), search.name)))
    }

    fn on_type(
        &mut self,
        sym: Sym,
        arguments: &List,
        owner: &Value,
        search: &mut Search,
    ) -> Option<Value> {
        let symbol = self.index.symbol(sym);
        let generics = if symbol.kind == Kind::Variant {
            &self.index.symbol(sym.sibling(symbol.parent)).generics
        } else {
            &symbol.generics
        };
        let bindings: Bindings = generics
            .iter()
            .copied()
            .zip(arguments.iter().cloned())
            .chain([(Name::SELF, search.receiver.clone())])
            .collect();
        let own = Some(self.child(sym, search.name, search.want, Flags::UNSCOPED, &bindings))
            .filter(|own| *own != Value::Unknown);
        // A method in a block of its own may share its name with a field.
        let is_field = |own: &Value| matches!(own, Value::Symbol(field, _) if self.index.symbol(*field).kind == Kind::Field);
        if own.as_ref().is_some_and(|own| search.want != Want::Callable || !is_field(own)) {
            return own;
        }
        if symbol.kind == Kind::Variant {
            search.receiver = Value::Instance(sym.sibling(symbol.parent), arguments.clone());
            return self.search(&search.receiver.clone(), search);
        }
        let added = self.in_extensions(symbol.name, owner, search).or(own);
        added.or_else(|| self.in_namesakes(sym, search, &bindings)).or_else(|| {
            let bases: Vec<_> = symbol
                .bases
                .iter()
                .map(|base| self.value(sym.file, *base).substitute(&bindings))
                .collect();
            self.in_bases(&bases, search).or_else(|| {
                let target = self
                    .associated(owner, "Target", search.from)
                    .filter(|_| search.want != Want::Type)?;
                self.search_wrapped(&target, search)
            })
        })
    }

    /// TypeScript merges a namespace or an interface into what has the same name.
    fn in_namesakes(&mut self, sym: Sym, search: &Search, bindings: &Bindings) -> Option<Value> {
        let (index, symbol) = (self.index, self.index.symbol(sym));
        let merges = |other: &Sym| {
            *other != sym
                && matches!(index.symbol(*other).kind, Kind::Module | Kind::Interface)
                && !index.file(sym.file).language.wraps_optionals()
        };
        index
            .children(sym.sibling(symbol.parent), symbol.name)
            .filter(merges)
            .map(|other| self.child(other, search.name, search.want, Flags::UNSCOPED, bindings))
            .find(|found| *found != Value::Unknown)
    }

    /// The blocks of methods whose type has this name.
    pub(super) fn extensions(&mut self, name: Name) -> Rc<[Sym]> {
        let index = self.index;
        let find = || {
            let holders = index.holders(Key::Extends(name));
            holders
                .iter()
                .flat_map(|file| index.symbols(*file))
                .filter(|(_, symbol)| symbol.kind == Kind::Impl && symbol.name == name)
                .map(|(sym, _)| sym)
                .collect()
        };
        self.extensions.entry(name).or_insert_with(find).clone()
    }

    /// A type's own method comes first. Several traits' are all given, for a call to choose from.
    fn in_extensions(
        &mut self,
        type_name: Name,
        owner: &Value,
        search: &mut Search,
    ) -> Option<Value> {
        let (mut of_traits, mut traits) = (Vec::new(), Vec::new());
        let mut blocks = self.extensions(type_name).to_vec();
        blocks.sort_by_key(|block| self.index.symbol(*block).flags.has(Flags::SECONDARY));
        for block in blocks {
            let symbol = self.index.symbol(block);
            let has_it = self.index.children(block, search.name).next().is_some();
            if !has_it && symbol.bases.is_empty()
                || self.index.file(block.file).language.family()
                    != self.index.file(search.from).language.family()
            {
                continue;
            }
            let subject = self.value(block.file, symbol.value);
            if !builtins::may_be(owner, &subject)
                || matches!(owner, Value::Foreign(..)) && !self.sees_trait(search.from, block)
            {
                continue;
            }
            let mut bindings = vec![(Name::SELF, search.receiver.clone())];
            subject.unify(owner, &mut bindings);
            match self.child(
                block,
                search.name,
                search.want,
                Flags::NONE,
                &bindings.as_slice().into(),
            ) {
                Value::Unknown => traits.extend(
                    symbol
                        .bases
                        .iter()
                        .map(|base| self.value(block.file, *base).substitute(&bindings)),
                ),
                found if symbol.bases.is_empty() => return Some(found),
                found => of_traits.push(found),
            }
        }
        Some(Value::either(of_traits)).filter(|found| *found != Value::Unknown).or_else(|| {
            traits
                .iter()
                .filter(|base| matches!(base, Value::Instance(..)))
                .find_map(|base| self.search(base, search))
        })
    }

    /// An instance of an associated type, such as an iterator's `Item`.
    pub(super) fn associated(&mut self, owner: &Value, name: &str, from: u32) -> Option<Value> {
        let Value::Instance(sym, _) = owner else { return None };
        let mut search = Search {
            name: Name::of(name),
            want: Want::Type,
            from,
            receiver: owner.clone(),
            room: 4,
        };
        let found = self.in_extensions(self.index.symbol(*sym).name, owner, &mut search)?;
        Some(found.each(|option| self.instantiate(option, List::default())))
    }

    /// An instance of what a class derives from, whose `Self` is still the class.
    pub(super) fn inherited(&mut self, class: Sym) -> Value {
        let bases = self.values(class.file, &self.index.symbol(class).bases);
        if bases.is_empty() { Value::Outside } else { Value::Generic(Name::of("super"), bases) }
    }

    /// The same for Go, where a type implements each interface whose methods it has.
    fn satisfied(&mut self, method: Sym) -> Vec<Sym> {
        let (index, symbol) = (self.index, self.index.symbol(method));
        let owner = self.value(method.file, index.symbol(method.sibling(symbol.parent)).value);
        let mut declared = self.named(symbol.name).to_vec();
        declared.retain(|sym| {
            let interface = index.symbol(*sym).parent;
            let mut wanted = index
                .symbols(sym.file)
                .filter(|(_, other)| other.parent == interface && other.kind == Kind::Method);
            index.symbol(sym.sibling(interface)).kind == Kind::Interface
                && index.file(sym.file).language.folders_are_scopes()
                && index.symbol(*sym).parameters.len() == symbol.parameters.len()
                && wanted.all(|(_, other)| {
                    matches!(
                        self.member(&owner, other.name, Want::Callable, method.file),
                        Value::Symbol(..)
                    )
                })
        });
        declared
    }

    /// The declarations in its type's bases that a method stands in for.
    pub fn overridden(&mut self, method: Sym) -> Vec<Sym> {
        let symbol = self.index.symbol(method);
        let block = self.index.symbol(method.sibling(symbol.parent));
        if self.index.file(method.file).language.folders_are_scopes() && block.kind == Kind::Impl {
            return self.satisfied(method);
        }
        let bases = self.values(method.file, &block.bases);
        let found =
            bases.iter().map(|base| self.member(base, symbol.name, Want::Callable, method.file));
        found
            .filter_map(|member| if let Value::Symbol(sym, _) = member { Some(sym) } else { None })
            .filter(|sym| *sym != method)
            .collect()
    }
}
