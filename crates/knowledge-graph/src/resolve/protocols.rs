//! What loops, indexing, patterns and the like take out of a value.

use savant_code_map::Name;

use super::value::List;
use super::{Resolver, Value, Want, builtins};

impl Resolver<'_> {
    /// The result of one of the methods through which a language asks something of an object.
    pub(super) fn protocol(&mut self, owner: &Value, method: &str, from: u32) -> Option<Value> {
        let Value::Symbol(sym, bindings) =
            self.member(owner, Name::of(method), Want::Callable, from)
        else {
            return None;
        };
        Some(self.value(sym.file, self.index.symbol(sym).value).substitute(&bindings))
    }

    /// The container from outside that a type of the project derives from or stands for.
    pub(super) fn container(&mut self, owner: &Value, from: u32) -> Value {
        let mut current = owner.clone();
        for _ in 0..8 {
            current = match &current {
                Value::Generic(_, options) => options.first().cloned().unwrap_or_default(),
                Value::Foreign(name, inner) if builtins::is_pointer(*name) && !inner.is_empty() => {
                    inner[0].clone()
                }
                Value::Instance(sym, arguments) => {
                    let symbol = self.index.symbol(*sym);
                    let bindings: Vec<_> =
                        symbol.generics.iter().copied().zip(arguments.iter().cloned()).collect();
                    let items = self
                        .associated(&current, "Item", from)
                        .map(builtins::sequence)
                        .or_else(|| self.associated(&current, "Target", from));
                    items.unwrap_or_else(|| {
                        self.value(sym.file, symbol.bases.first().copied().unwrap_or(symbol.value))
                            .substitute(&bindings)
                    })
                }
                _ => break,
            };
        }
        current
    }

    pub(super) fn element(&mut self, whole: &Value, from: u32) -> Value {
        let iterator = self
            .protocol(whole, "__iter__", from)
            .or_else(|| self.protocol(whole, "into_iter", from));
        builtins::element(&self.container(iterator.as_ref().unwrap_or(whole), from))
    }

    pub(super) fn indexed(&mut self, whole: &Value, from: u32) -> Value {
        // As in Python's `Box[int]`.
        if matches!(whole, Value::Type(_)) {
            return whole.clone();
        }
        let own = self
            .associated(whole, "Output", from)
            .or_else(|| self.protocol(whole, "__getitem__", from));
        own.unwrap_or_else(|| builtins::item(&self.container(whole, from)))
    }

    pub(super) fn nth(&mut self, whole: &Value, place: u8, from: u32) -> Value {
        match (whole, self.member(whole, Name::of(&place.to_string()), Want::Value, from)) {
            (Value::Tuple(_), _) => whole.argument(place.into()),
            (_, field @ Value::Symbol(..)) => self.read(&field),
            _ => self.indexed(whole, from),
        }
    }

    pub(super) fn entered(&mut self, manager: &Value, from: u32) -> Value {
        let own = self
            .protocol(manager, "__enter__", from)
            .or_else(|| self.protocol(manager, "__aenter__", from));
        // A generator that is used as one is annotated with what it yields.
        own.unwrap_or_else(|| {
            if matches!(manager, Value::Foreign(_, items) if !items.is_empty()) {
                manager.argument(0)
            } else {
                manager.clone()
            }
        })
    }

    pub(super) fn part(
        &mut self,
        matched: &Value,
        pattern: &Value,
        field: Name,
        from: u32,
    ) -> Value {
        match pattern {
            Value::Type(instance) if let Value::Instance(sym, _) = **instance => {
                let arguments = if let Value::Instance(_, arguments) = matched {
                    arguments.clone()
                } else {
                    List::default()
                };
                let member =
                    self.member(&Value::Instance(sym, arguments), field, Want::Value, from);
                self.read(&member)
            }
            Value::External { name, .. } if *name == Name::of("Err") => {
                matched.each(|result| result.argument(1))
            }
            Value::External { name, .. } if builtins::wraps_a_value(*name) => {
                matched.each(builtins::unwrapped)
            }
            _ => Value::Unknown,
        }
    }
}
