//! Works out what an expression stands for, on demand, loading only the files on its way.

mod builtins;
mod calls;
mod guesses;
mod members;
mod protocols;
mod scopes;
mod value;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use savant_code_map::{Expr, ExprId, Flags, Kind, Module, Name};

use crate::{Index, Sym};
pub(crate) use calls::Target;
pub(crate) use value::Value;
use value::{Bindings, List};

const MAX_DEPTH: usize = 300;
/// For one call or mention.
const MAX_STEPS: u32 = 20_000;

/// Which of several things of one name is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Want {
    Value,
    Callable,
    /// Or a module.
    Type,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Expr(u32, ExprId, Want),
    InScope(Sym, Name, Want),
}

enum Progress {
    /// At this depth.
    Asking(usize),
    Answered(Value),
}

pub(crate) struct Resolver<'i> {
    index: &'i Index,
    memory: FxHashMap<Question, Progress>,
    extensions: FxHashMap<Name, Rc<[Sym]>>,
    candidates: FxHashMap<Name, Rc<[Sym]>>,
    depth: usize,
    /// The shallowest open question that an answer in the making has run into.
    depends_on: usize,
    steps_left: u32,
}

impl<'i> Resolver<'i> {
    pub fn new(index: &'i Index) -> Self {
        let (memory, extensions, candidates) = Default::default();
        Self {
            index,
            memory,
            extensions,
            candidates,
            depth: 0,
            depends_on: usize::MAX,
            steps_left: MAX_STEPS,
        }
    }

    /// An answer that ran into a question still open is incomplete, so it is not remembered.
    fn remembering(
        &mut self,
        question: Question,
        answer: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.depth == 0 {
            (self.steps_left, self.depends_on) = (MAX_STEPS, usize::MAX);
        }
        let open_at = match self.memory.get(&question) {
            Some(Progress::Answered(value)) => return value.clone(),
            Some(Progress::Asking(depth)) => Some(*depth),
            None => (self.depth >= MAX_DEPTH || self.steps_left == 0).then_some(0),
        };
        if let Some(depth) = open_at {
            self.depends_on = self.depends_on.min(depth);
            return Value::Unknown;
        }
        self.memory.insert(question, Progress::Asking(self.depth));
        let outer = std::mem::replace(&mut self.depends_on, usize::MAX);
        (self.depth, self.steps_left) = (self.depth + 1, self.steps_left - 1);
        let value = answer(self);
        self.depth -= 1;
        if self.depends_on >= self.depth {
            self.memory.insert(question, Progress::Answered(value.clone()));
            self.depends_on = outer;
        } else {
            self.memory.remove(&question);
            self.depends_on = self.depends_on.min(outer);
        }
        value
    }

    /// The value of an expression, with any variable or field read.
    pub fn value(&mut self, file: u32, expr: ExprId) -> Value {
        let named = self.meaning(file, expr, Want::Value);
        self.read(&named)
    }

    fn values(&mut self, file: u32, exprs: &[ExprId]) -> List {
        exprs.iter().map(|expr| self.value(file, *expr)).collect()
    }

    fn read(&mut self, named: &Value) -> Value {
        named.each(|option| match option {
            Value::Symbol(sym, bindings) if self.is_data(*sym) => {
                // Through a question, so that variables which stand for each other come to an end.
                let (file, expr) = (sym.file, self.index.symbol(*sym).value);
                self.remembering(Question::InScope(*sym, Name::SELF, Want::Callable), |this| {
                    this.value(file, expr)
                })
                .substitute(bindings)
            }
            other => other.clone(),
        })
    }

    fn is_data(&self, sym: Sym) -> bool {
        let symbol = self.index.symbol(sym);
        matches!(symbol.kind, Kind::Variable | Kind::Field) || symbol.flags.has(Flags::PROPERTY)
    }

    /// What an expression names. A variable is given as itself.
    pub fn meaning(&mut self, file: u32, expr: ExprId, want: Want) -> Value {
        match &self.index.file(file).facts.exprs[expr as usize] {
            Expr::Unknown => Value::Unknown,
            Expr::Literal => Value::Outside,
            written => self.remembering(Question::Expr(file, expr, want), |this| {
                this.work_out(file, written, expr, want)
            }),
        }
    }

    fn work_out(&mut self, file: u32, written: &Expr, expr: ExprId, want: Want) -> Value {
        match written {
            Expr::Unknown | Expr::Literal => Value::Unknown,
            Expr::Name(name, scope) => self.lexical(Sym { file, symbol: *scope }, *name, want),
            Expr::Symbol(symbol) => {
                self.symbol_value(Sym { file, symbol: *symbol }, want, Bindings::default())
            }
            Expr::Import(written) => {
                let module = self.index.file(file).language.import(
                    written,
                    self.index.path(file),
                    self.index,
                );
                let name = Name::of(written.rsplit(['/', '.']).next().unwrap_or_default());
                module.map_or(Value::External { name, owner: None }, |module| {
                    self.module_value(module)
                })
            }
            Expr::Member(owner, name) => {
                let owner = self.value(file, *owner);
                self.member(&owner, *name, want, file)
            }
            Expr::Path(owner, name) => {
                let owner = self.meaning(file, *owner, Want::Type);
                self.member(&owner, *name, want, file)
            }
            Expr::Call(callee, arguments) => self.result(file, *callee, arguments),
            Expr::Apply(named, arguments) => {
                let (named, arguments) =
                    (self.meaning(file, *named, want), self.values(file, arguments));
                match &named {
                    Value::Symbol(sym, bindings) => {
                        let given = self
                            .index
                            .symbol(*sym)
                            .generics
                            .iter()
                            .copied()
                            .zip(arguments.iter().cloned());
                        Value::Symbol(*sym, bindings.iter().cloned().chain(given).collect())
                    }
                    Value::Type(_) | Value::External { .. } if want == Want::Type => {
                        Value::Type(self.instantiate(&named, arguments).into())
                    }
                    _ => named,
                }
            }
            Expr::Instance(named, arguments) => self.instance(file, *named, arguments),
            Expr::TypeOf(instance) => Value::Type(self.value(file, *instance).into()),
            Expr::Generic(name, bounds) => Value::Generic(*name, self.values(file, bounds)),
            Expr::Super(class) => self.inherited(Sym { file, symbol: *class }),
            Expr::Either(options) => Value::either(
                options.iter().map(|option| self.meaning(file, *option, want)).collect::<Vec<_>>(),
            ),
            Expr::Narrowed(declared, given) => match self.value(file, *given) {
                given @ Value::Instance(..) => given,
                given if *declared == 0 => given,
                _ => self.value(file, *declared),
            },
            Expr::Guarded(guard) => Some(self.result(file, *guard, &[]))
                .filter(
                    |result| matches!(result, Value::Foreign(name, _) if *name == Name::of("is")),
                )
                .map_or(Value::Unknown, |result| result.argument(0)),
            Expr::Tuple(parts) => Value::Tuple(self.values(file, parts)),
            Expr::Sequence(item) => builtins::sequence(self.value(file, *item)),
            Expr::Object(_) => Value::Object(file, expr, Bindings::default()),
            Expr::Function(parameters, result) => {
                Value::Function(self.values(file, parameters), self.value(file, *result).into())
            }
            Expr::Parameter(callee, argument, place) => {
                self.closure_parameter(file, *callee, usize::from(*argument), usize::from(*place))
            }
            Expr::Nth(whole, place) => {
                self.value(file, *whole).each(|whole| self.nth(whole, *place, file))
            }
            Expr::Element(whole) => {
                self.value(file, *whole).each(|whole| self.element(whole, file))
            }
            Expr::Index(whole) => self.value(file, *whole).each(|whole| self.indexed(whole, file)),
            Expr::Unwrapped(wrapped) => self.value(file, *wrapped).each(builtins::unwrapped),
            Expr::Entered(manager) => {
                self.value(file, *manager).each(|manager| self.entered(manager, file))
            }
            Expr::Part { value, pattern, field } => {
                let (pattern, matched) =
                    (self.meaning(file, *pattern, Want::Type), self.value(file, *value));
                self.part(&matched, &pattern, *field, file)
            }
        }
    }

    fn module_value(&self, module: Module) -> Value {
        match module {
            Module::File(path) => {
                self.index.find(&path).map_or(Value::Unknown, |file| Value::Scope(Sym::top(file)))
            }
            Module::Folder(folder) => Value::Folder(folder.into()),
        }
    }

    fn symbol_value(&mut self, sym: Sym, want: Want, bindings: Bindings) -> Value {
        let symbol = self.index.symbol(sym);
        match symbol.kind {
            Kind::File | Kind::Module if symbol.value == 0 => Value::Scope(sym),
            Kind::Type | Kind::Interface | Kind::Variant => {
                Value::Type(Value::Instance(sym, List::default()).into())
            }
            Kind::Alias if symbol.generics.is_empty() => {
                Value::Type(self.value(sym.file, symbol.value).substitute(&bindings).into())
            }
            Kind::Import | Kind::Module => self.meaning(sym.file, symbol.value, want),
            _ => Value::Symbol(sym, bindings),
        }
    }

    fn instance(&mut self, file: u32, named: ExprId, arguments: &[ExprId]) -> Value {
        let (named, arguments) =
            (self.meaning(file, named, Want::Type), self.values(file, arguments));
        self.read(&named).each(|named| self.instantiate(named, arguments.clone()))
    }

    fn instantiate(&mut self, named: &Value, arguments: List) -> Value {
        match named {
            Value::Type(instance) => match &**instance {
                Value::Instance(sym, _) if !arguments.is_empty() => {
                    Value::Instance(*sym, arguments)
                }
                Value::Instance(sym, given)
                    if given.is_empty() && self.index.symbol(*sym).kind == Kind::Type =>
                {
                    Value::Instance(
                        *sym,
                        self.values(sym.file, &self.index.symbol(*sym).parameters),
                    )
                }
                other => other.clone(),
            },
            Value::Symbol(sym, _) if self.index.symbol(*sym).kind == Kind::Alias => {
                let alias = self.index.symbol(*sym);
                self.value(sym.file, alias.value).substitute(
                    &alias
                        .generics
                        .iter()
                        .copied()
                        .zip(arguments.iter().cloned())
                        .collect::<Vec<_>>(),
                )
            }
            // A function that is used as a constructor.
            Value::Symbol(sym, _) => Value::Instance(*sym, arguments),
            Value::External { name, .. } => Value::Foreign(*name, arguments),
            Value::Scope(file) => Some(self.in_scope(*file, Name::DEFAULT, Want::Type))
                .filter(|default| !matches!(default, Value::Scope(_)))
                .map_or(Value::Unknown, |default| self.instantiate(&default, arguments)),
            other if other.is_outside() => Value::Outside,
            _ => Value::Unknown,
        }
    }
}
