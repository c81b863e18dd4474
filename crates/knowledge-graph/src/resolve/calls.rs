//! What a call returns, and which definition it reaches.

use std::rc::Rc;

use savant_code_map::{Expr, ExprId, Flags, Kind, Name, Use, folder_of};

use super::builtins::{self, Gives};
use super::value::List;
use super::{Resolver, Value, Want};
use crate::Sym;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Target {
    pub sym: Sym,
    /// It was matched by its name alone.
    pub is_guess: bool,
}

impl Resolver<'_> {
    pub(super) fn result(&mut self, file: u32, callee: ExprId, arguments: &[ExprId]) -> Value {
        let named = self.callee(file, callee, arguments);
        let loaded = self.index.file(file);
        // As in `text.parse::<T>()`, an outside function gives what it is asked for, wrapped or not.
        if let Expr::Apply(_, types) = &loaded.facts.exprs[callee as usize]
            && let [asked] = types[..]
            && loaded.language.wraps_optionals()
            && (named == Value::Unknown || named.is_outside())
            && loaded.facts.name_of(callee) != Some(Name::of("collect"))
        {
            return Value::foreign("Guard", [self.value(file, asked)]);
        }
        self.read(&named).each(|callee| self.apply(callee, file, arguments))
    }

    /// Of the methods of several traits, the one that takes the first argument.
    fn callee(&mut self, file: u32, callee: ExprId, arguments: &[ExprId]) -> Value {
        let named = self.meaning(file, callee, Want::Callable);
        let (Value::Either(options), Some(first)) = (&named, arguments.first()) else {
            return named;
        };
        let given = self.value(file, *first);
        let mut fitting = options.iter().filter(|option| match option {
            Value::Symbol(sym, _) => {
                self.index.symbol(*sym).parameters.first().is_some_and(|declared| {
                    builtins::may_be(&given, &self.value(sym.file, *declared))
                })
            }
            _ => false,
        });
        fitting.next().filter(|_| fitting.next().is_none()).cloned().unwrap_or(named)
    }

    fn apply(&mut self, callee: &Value, file: u32, arguments: &[ExprId]) -> Value {
        match callee {
            Value::Symbol(sym, bindings) => {
                let function = self.index.symbol(*sym);
                let declared = self.value(sym.file, function.value).substitute(bindings);
                let mut learned = Vec::new();
                for (parameter, given) in
                    function.parameters.iter().zip(arguments).filter(|_| declared.has_generics())
                {
                    let parameter = self.value(sym.file, *parameter).substitute(bindings);
                    if parameter.has_generics() {
                        parameter.unify(&self.argument(file, *given), &mut learned);
                    }
                }
                learned.retain(|(name, _)| *name != Name::SELF);
                declared.substitute(&learned)
            }
            Value::Type(instance) => match &**instance {
                Value::Instance(sym, given) if self.index.symbol(*sym).kind == Kind::Variant => {
                    Value::Instance(sym.sibling(self.index.symbol(*sym).parent), given.clone())
                }
                instance => instance.clone(),
            },
            Value::Function(_, result) => (**result).clone(),
            Value::Generic(_, bounds) => Value::either(
                bounds.iter().map(|bound| self.apply(bound, file, arguments)).collect::<Vec<_>>(),
            ),
            Value::Foreign(name, inner) if builtins::is_pointer(*name) && !inner.is_empty() => {
                self.apply(&inner[0], file, arguments)
            }
            Value::Foreign(name, _) if *name == Name::of("Decorator") && !arguments.is_empty() => {
                self.argument(file, arguments[0])
            }
            Value::External { name, owner } => builtins::function_result(*name, *owner, |place| {
                arguments.get(place).map_or(Value::Unknown, |given| self.argument(file, *given))
            }),
            Value::Builtin(receiver, method) => {
                self.apply_builtin(receiver, *method, file, arguments)
            }
            Value::Outside => Value::Outside,
            _ => Value::Unknown,
        }
    }

    /// A named function that is passed counts as a closure with the same result.
    fn argument(&mut self, file: u32, expr: ExprId) -> Value {
        match self.value(file, expr) {
            function @ Value::Symbol(..) => {
                Value::Function(List::default(), self.apply(&function, file, &[]).into())
            }
            other => other,
        }
    }

    fn apply_builtin(
        &mut self,
        receiver: &Value,
        method: Name,
        file: u32,
        arguments: &[ExprId],
    ) -> Value {
        let is = |names: &[&str]| names.iter().any(|name| Name::of(name) == method);
        if let Value::Type(instance) = receiver {
            // Such as `default`, `from` and `try_from`, which are derived or inherited.
            return if is(&["try_from", "from_str", "deserialize"]) {
                Value::foreign("Result", [(**instance).clone()])
            } else {
                (**instance).clone()
            };
        }
        let is_guard = matches!(receiver, Value::Foreign(name, _) if *name == Name::of("Guard"));
        if is(&["clone", "to_owned", "bind"])
            || is_guard && is(&["unwrap", "expect", "unwrap_or_else"])
        {
            return receiver.clone();
        }
        let whole = self.container(receiver, file);
        let wraps_optionals = self.index.file(file).language.wraps_optionals();
        match builtins::gives(method) {
            Some(gives)
                if matches!(whole, Value::Tuple(_))
                    || matches!(&whole, Value::Foreign(_, items) if !items.is_empty()) =>
            {
                builtins::method_result(&whole, gives, wraps_optionals, |place| {
                    arguments.get(place).map_or(Value::Unknown, |given| self.argument(file, *given))
                })
            }
            Some(Gives::Same | Gives::Item) if matches!(receiver, Value::Instance(..)) => {
                receiver.clone()
            }
            Some(_) => Value::Unknown,
            None if is(&["into", "try_into", "parse", "with", "call", "apply"]) => Value::Unknown,
            None => Value::Outside,
        }
    }

    pub(super) fn closure_parameter(
        &mut self,
        file: u32,
        callee: ExprId,
        argument: usize,
        place: usize,
    ) -> Value {
        let callee = self.meaning(file, callee, Want::Callable);
        let declared = self.read(&callee).each(|callee| match callee {
            Value::Symbol(sym, bindings) => {
                let declared = self.index.symbol(*sym).parameters.get(argument);
                declared.map_or(Value::Unknown, |declared| {
                    self.value(sym.file, *declared).substitute(bindings)
                })
            }
            Value::Function(parameters, _) => parameters.get(argument).cloned().unwrap_or_default(),
            Value::Builtin(receiver, method) => {
                let given =
                    builtins::closure_parameter(&self.container(receiver, file), *method, place);
                Value::Function(vec![given; place + 1].into(), Rc::default())
            }
            _ => Value::Unknown,
        });
        declared.each(|declared| match self.container(declared, file) {
            Value::Function(parameters, _) => parameters.get(place).cloned().unwrap_or_default(),
            _ => Value::Unknown,
        })
    }

    /// The definition that a call or a mention reaches. No answer is better than a wrong one.
    pub fn target(&mut self, file: u32, used: &Use) -> Option<Target> {
        let facts = &self.index.file(file).facts;
        let named = match &facts.exprs[used.expr as usize] {
            Expr::Call(callee, arguments) if used.is_call => self.callee(file, *callee, arguments),
            _ => match self.meaning(file, used.expr, Want::Value) {
                Value::External { .. } | Value::Unknown => {
                    self.meaning(file, used.expr, Want::Type)
                }
                named => named,
            },
        };
        let own: Vec<Sym> =
            named.options().iter().filter_map(|option| self.definition(option)).collect();
        match own[..] {
            [] if used.is_call => self
                .guess(file, facts.callee_of(used), &named)
                .map(|sym| Target { sym, is_guess: true }),
            [sym] => Some(Target { sym, is_guess: false }),
            _ => own
                .first()
                .filter(|_| !self.index.file(file).language.wraps_optionals())
                .map(|sym| Target { sym: *sym, is_guess: true }),
        }
    }

    pub fn definition(&mut self, named: &Value) -> Option<Sym> {
        match named {
            Value::Symbol(sym, _) => match self.index.symbol(*sym).kind {
                Kind::Field => None,
                // A variable that only renames a function or a class stands for it.
                Kind::Variable => match self.read(named) {
                    renamed @ (Value::Symbol(..) | Value::Type(_)) => {
                        self.definition(&renamed).or(Some(*sym))
                    }
                    _ => Some(*sym),
                },
                _ => Some(*sym),
            },
            Value::Type(instance) => match &**instance {
                Value::Instance(sym, _) if self.index.symbol(*sym).kind == Kind::Variant => {
                    Some(sym.sibling(self.index.symbol(*sym).parent))
                }
                Value::Instance(sym, _) => Some(*sym),
                Value::Generic(Name::SELF, own) => {
                    self.definition(&Value::Type(own.first()?.clone().into()))
                }
                _ => None,
            },
            // CommonJS modules can be called.
            Value::Scope(scope) if scope.symbol == 0 => {
                match self.in_scope(*scope, Name::DEFAULT, Want::Callable) {
                    Value::Scope(_) => None,
                    default => self.definition(&default),
                }
            }
            _ => None,
        }
    }

    /// The project's only method of that name, if nothing is known of the receiver.
    fn guess(&mut self, file: u32, callee: ExprId, named: &Value) -> Option<Sym> {
        let (index, loaded) = (self.index, self.index.file(file));
        let (name, by_name) = (loaded.facts.name_of(callee)?, loaded.language.is_by_name());
        let is_method = matches!(loaded.facts.exprs[callee as usize], Expr::Member(..));
        if !by_name && !is_method
            || is_method
                && builtins::is_common(name)
                && !matches!(named, Value::External { .. } if by_name)
        {
            return None;
        }
        let all = self.candidates.entry(name).or_insert_with(|| index.named(name).into()).clone();
        let is_test = |file| index.symbol(Sym::top(file)).flags.has(Flags::TEST);
        let mut fitting: Vec<Sym> = all
            .iter()
            .copied()
            .filter(|sym| index.file(sym.file).language.family() == loaded.language.family())
            .filter(|sym| sym.file == file || !is_test(sym.file) || is_test(file))
            .collect();
        let parent = |sym: &Sym| index.symbol(sym.sibling(index.symbol(*sym).parent));
        if by_name {
            fitting.retain(|sym| !index.symbol(*sym).flags.has(Flags::UNSCOPED));
            fitting.retain(|sym| !matches!(named, Value::External { owner: Some(owner), .. } if parent(sym).name != *owner && index.symbol(*sym).parent != 0));
            fitting.dedup_by_key(|sym| (sym.file, index.symbol(*sym).parent));
            if fitting
                .iter()
                .filter(|sym| folder_of(index.path(sym.file)) == folder_of(index.path(file)))
                .count()
                == 1
            {
                fitting
                    .retain(|sym| folder_of(index.path(sym.file)) == folder_of(index.path(file)));
            }
        } else {
            // Where types are declared, a receiver that is still unknown is nearly always from outside.
            let mut declared = loaded.facts.symbols.iter().flat_map(|symbol| &symbol.parameters);
            let is_unknown = *named == Value::Unknown
                && !loaded.language.wraps_optionals()
                && !declared
                    .any(|expr| matches!(loaded.facts.exprs[*expr as usize], Expr::Instance(..)));
            // A receiver from outside can still have a method that the project adds with a trait.
            let mut is_added = |sym: &Sym| {
                parent(sym).kind == Kind::Impl
                    && !matches!(self.value(sym.file, parent(sym).value), Value::Instance(..))
                    && self.sees_trait(file, sym.sibling(index.symbol(*sym).parent))
            };
            fitting.retain(|sym| {
                index.symbol(*sym).kind == Kind::Method
                    && !index.symbol(*sym).flags.has(Flags::STATIC)
                    && !index.symbol(*sym).flags.has(Flags::UNSCOPED)
            });
            if fitting.iter().any(&mut is_added) {
                fitting.retain(is_added);
            } else if !is_unknown {
                return None;
            }
        }
        if let [only] = fitting[..] { Some(only) } else { None }
    }
}
