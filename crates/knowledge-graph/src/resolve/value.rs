//! What an expression stands for, and how type parameters are filled in.

use std::rc::Rc;

use savant_code_map::{ExprId, Name};

use crate::Sym;

pub(crate) type List = Rc<[Value]>;
/// What each type parameter stands for. A later entry wins.
pub(crate) type Bindings = Rc<[(Name, Value)]>;

/// Types that mention themselves could otherwise grow without end.
const MAX_NESTING: u32 = 12;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Value {
    /// It may be anything, one of the project's own things too.
    #[default]
    Unknown,
    /// It is surely not the project's.
    Outside,
    /// A module, type or function from outside, with the name before it in its path.
    External {
        name: Name,
        owner: Option<Name>,
    },
    /// A file or an inline module.
    Scope(Sym),
    Folder(Rc<str>),
    /// A function, or a variable or field that has not been read yet.
    Symbol(Sym, Bindings),
    /// The type of an instance.
    Type(Rc<Value>),
    Instance(Sym, List),
    /// An instance of a type from outside.
    Foreign(Name, List),
    /// A method that the project does not define, on this receiver.
    Builtin(Rc<Value>, Name),
    /// An instance of a type parameter, with its bounds.
    Generic(Name, List),
    /// Parameters and result.
    Function(List, Rc<Value>),
    Tuple(List),
    Either(List),
    /// An object literal or type, by its file and expression.
    Object(u32, ExprId, Bindings),
}

impl Value {
    pub fn foreign(name: &str, arguments: impl Into<List>) -> Self {
        Self::Foreign(Name::of(name), arguments.into())
    }

    /// Any of the options that say something.
    pub fn either(options: impl IntoIterator<Item = Self>) -> Self {
        let mut known = Vec::new();
        for option in options {
            for option in option.options().iter().filter(|option| **option != Self::Unknown) {
                known.extend((!known.contains(option) && known.len() < 8).then(|| option.clone()));
            }
        }
        if known.len() > 1 { Self::Either(known.into()) } else { known.pop().unwrap_or_default() }
    }

    pub fn options(&self) -> &[Self] {
        if let Self::Either(options) = self { options } else { std::slice::from_ref(self) }
    }

    /// Applies `change` to each option.
    pub fn each(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        if let Self::Either(options) = self {
            Self::either(options.iter().map(change))
        } else {
            change(self)
        }
    }

    pub fn argument(&self, place: usize) -> Self {
        match self {
            Self::Instance(_, all) | Self::Foreign(_, all) | Self::Tuple(all) => {
                all.get(place).cloned().unwrap_or_default()
            }
            _ => Self::Unknown,
        }
    }

    /// Whether it says that something is not the project's, and nothing more.
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Outside | Self::External { .. } | Self::Builtin(..))
            || matches!(self, Self::Foreign(_, all) if all.is_empty())
    }

    fn parts(&self) -> impl Iterator<Item = &Self> {
        let (list, last): (&[Self], _) = match self {
            Self::Instance(_, list)
            | Self::Foreign(_, list)
            | Self::Tuple(list)
            | Self::Either(list) => (list, None),
            Self::Function(list, result) => (list, Some(&**result)),
            Self::Type(instance) => (&[], Some(&**instance)),
            _ => (&[], None),
        };
        list.iter().chain(last)
    }

    pub fn has_generics(&self) -> bool {
        matches!(self, Self::Generic(..) | Self::Object(..)) || self.parts().any(Self::has_generics)
    }

    pub fn substitute(&self, bindings: &[(Name, Self)]) -> Self {
        if bindings.is_empty() || !self.has_generics() {
            self.clone()
        } else {
            self.substitute_within(bindings, MAX_NESTING)
        }
    }

    fn substitute_within(&self, bindings: &[(Name, Self)], room: u32) -> Self {
        let Some(room) = room.checked_sub(1) else { return Self::Unknown };
        let all =
            |list: &List| list.iter().map(|part| part.substitute_within(bindings, room)).collect();
        match self {
            Self::Generic(name, bounds) => match bindings
                .iter()
                .rfind(|(bound, value)| bound == name && *value != Self::Unknown)
            {
                Some((_, value)) => value.substitute_within(&[], room),
                None => Self::Generic(*name, all(bounds)),
            },
            Self::Instance(sym, list) => Self::Instance(*sym, all(list)),
            Self::Foreign(name, list) => Self::Foreign(*name, all(list)),
            Self::Tuple(list) => Self::Tuple(all(list)),
            Self::Either(list) => Self::Either(all(list)),
            Self::Function(list, result) => {
                Self::Function(all(list), result.substitute_within(bindings, room).into())
            }
            Self::Type(instance) => Self::Type(instance.substitute_within(bindings, room).into()),
            Self::Object(file, expr, own) if own.is_empty() => {
                Self::Object(*file, *expr, bindings.into())
            }
            other => other.clone(),
        }
    }

    /// Learns what the type parameters in `self` stand for, from a value of that type.
    pub fn unify(&self, actual: &Self, bindings: &mut Vec<(Name, Self)>) {
        match (self, actual) {
            (_, Self::Unknown) => {}
            (Self::Generic(name, bounds), _) => {
                bindings.extend(
                    bindings
                        .iter()
                        .all(|(bound, _)| bound != name)
                        .then(|| (*name, actual.clone())),
                );
                bounds.iter().for_each(|bound| bound.unify(actual, bindings));
            }
            (Self::Either(options), _) => {
                options.iter().for_each(|option| option.unify(actual, bindings))
            }
            (Self::Function(_, result), Self::Function(_, given) | Self::Type(given)) => {
                result.unify(given, bindings)
            }
            (Self::Foreign(_, item), Self::Tuple(given)) => {
                item.iter().zip(given.iter()).for_each(|(part, given)| part.unify(given, bindings))
            }
            _ if std::mem::discriminant(self) == std::mem::discriminant(actual) => {
                self.parts()
                    .zip(actual.parts())
                    .for_each(|(part, given)| part.unify(given, bindings));
            }
            _ => {}
        }
    }
}
