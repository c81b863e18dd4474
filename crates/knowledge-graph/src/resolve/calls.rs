//! What a call returns, and which definition it reaches.

use std::rc::Rc;

use savant_code_map::{Expr, ExprId, Flags, Kind, Name, Use};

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
        // `Trait::method(value)` reaches the value's own.
        if let (Value::Symbol(sym, _), Some(first)) = (&named, arguments.first())
            && let Expr::Path(_, name) = self.index.file(file).facts.exprs[callee as usize]
            && self.index.symbol(sym.sibling(self.index.symbol(*sym).parent)).kind
                == Kind::Interface
            && !self.index.symbol(*sym).flags.has(Flags::STATIC)
            && let receiver @ Value::Instance(..) = self.value(file, *first)
            && let Value::Symbol(own, bindings) = self.member(&receiver, name, Want::Callable, file)
            && self.overridden(own).contains(sym)
        {
            return Value::Symbol(own, bindings);
        }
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
            Value::Instance(..) => match self.container(callee, file) {
                Value::Function(_, result) => (*result).clone(),
                _ => self.protocol(callee, "__call__", file).unwrap_or_default(),
            },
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
            None if matches!(whole, Value::Foreign(name, _) if name == Name::of("Into")) => {
                whole.argument(0)
            }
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
        let callee = self.read(&callee).each(|callee| match callee {
            Value::Type(made) => Value::either(
                ["constructor", "__init__"]
                    .map(|name| self.member(made, Name::of(name), Want::Callable, file)),
            ),
            other => other.clone(),
        });
        let declared = callee.each(|callee| match callee {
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
}
