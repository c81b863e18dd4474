//! Collects a file's facts as a language's reader walks it, and keeps track of local variables.

use rustc_hash::{FxHashMap, FxHashSet};
use savant_common::text::clip;

use crate::syntax::Node;
use crate::{Expr, ExprId, Facts, Flags, Kind, Name, Symbol, SymbolId, Use};

pub(crate) const UNKNOWN: ExprId = 0;
const MAX_SIGNATURE_BYTES: usize = 240;

/// Whether a file is a test, or serves tests, by the words in its path.
pub fn is_test_path(path: &str) -> bool {
    const FOLDERS: &[&str] =
        &["test", "tests", "spec", "benches", "testdata", "testutil", "testutils", "e2e"];
    let path = path.to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let is_test = |word: &str| ["test", "tests", "conftest"].contains(&word);
    let is_for_tests = |folder: &str| {
        FOLDERS.contains(&folder)
            || ["__mocks__", "__snapshots__"].contains(&folder)
            || folder.split(['_', '-', '.']).any(is_test)
    };
    folders.split('/').any(is_for_tests)
        || name.split(['_', '.']).any(is_test)
        || name.contains(".spec.")
        || name.ends_with("_spec.rb")
}

pub struct Builder {
    facts: Facts,
    interned: FxHashMap<Expr, ExprId>,
    mentioned: FxHashSet<(ExprId, SymbolId)>,
    /// Innermost last.
    locals: Vec<(Name, ExprId)>,
    /// What the function that is being read returns.
    pub returned: Vec<ExprId>,
    /// And what it says that it returns.
    pub declared_result: ExprId,
    /// The last symbol in which each name was written that is no local variable.
    sought: FxHashMap<Name, SymbolId>,
    /// The symbol that is being read.
    pub current: SymbolId,
    /// Whether a new variable is local even outside a function, as in a closure or a comprehension.
    pub in_closure: bool,
    /// How many times the text that is being read has been taken out and parsed again.
    pub macro_depth: usize,
}

impl Builder {
    pub(crate) fn new(path: &str, lines: u32) -> Self {
        let flags = Flags::NONE.with(Flags::TEST, is_test_path(path));
        let file = Symbol {
            text: path.to_owned(),
            flags,
            line: 1,
            first_line: 1,
            last_line: lines,
            ..Symbol::default()
        };
        let facts = Facts { symbols: vec![file], exprs: vec![Expr::Unknown], ..Facts::default() };
        let (interned, mentioned, locals, returned, sought) = Default::default();
        Self {
            facts,
            interned,
            mentioned,
            locals,
            returned,
            sought,
            declared_result: UNKNOWN,
            current: 0,
            in_closure: false,
            macro_depth: 0,
        }
    }

    pub(crate) fn finish(self) -> Facts {
        self.facts
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn path(&self) -> &str {
        &self.facts.symbols[0].text
    }

    pub fn expr(&mut self, expr: Expr) -> ExprId {
        let exprs = &mut self.facts.exprs;
        *self.interned.entry(expr).or_insert_with_key(|expr| {
            exprs.push(expr.clone());
            exprs.len() as ExprId - 1
        })
    }

    pub fn get(&self, expr: ExprId) -> &Expr {
        &self.facts.exprs[expr as usize]
    }

    pub fn either(&mut self, options: impl IntoIterator<Item = ExprId>) -> ExprId {
        let mut options: Vec<_> = options.into_iter().filter(|option| *option != UNKNOWN).collect();
        options.dedup();
        if options.len() > 1 {
            self.expr(Expr::Either(options))
        } else {
            options.pop().unwrap_or(UNKNOWN)
        }
    }

    pub fn instance(&mut self, of: ExprId) -> ExprId {
        self.expr(Expr::Instance(of, Vec::new()))
    }

    /// An instance of a type that the language itself provides.
    pub fn builtin(&mut self, name: &str, arguments: Vec<ExprId>) -> ExprId {
        let name = self.expr(Expr::Name(Name::of(name), 0));
        self.expr(Expr::Instance(name, arguments))
    }

    /// The receiver of a method of the type `owner`, which may be of a subtype.
    pub fn receiver(&mut self, owner: SymbolId) -> ExprId {
        let own = self.expr(Expr::Symbol(owner));
        let own = self.instance(own);
        self.expr(Expr::Generic(Name::SELF, vec![own]))
    }

    pub fn local(&self, text: &str) -> Option<ExprId> {
        let name = Name::of(text);
        self.locals.iter().rfind(|(local, _)| *local == name).map(|(_, value)| *value)
    }

    pub fn name(&mut self, text: &str) -> ExprId {
        self.local(text).unwrap_or_else(|| {
            self.sought.insert(Name::of(text), self.current);
            self.expr(Expr::Name(Name::of(text), self.current))
        })
    }

    /// Whether the current symbol has used this name while it was no local variable.
    pub fn has_sought(&self, text: &str) -> bool {
        self.sought.get(&Name::of(text)).is_some_and(|within| *within >= self.current)
    }

    pub fn member(&mut self, of: ExprId, text: &str) -> ExprId {
        self.expr(Expr::Member(of, Name::of(text)))
    }

    pub fn bind(&mut self, text: &str, value: ExprId) {
        self.locals.push((Name::of(text), value));
    }

    /// Gives a variable that has no known value this one, in the scope where it was declared.
    pub fn fill(&mut self, text: &str, value: ExprId) {
        let name = Name::of(text);
        if let Some((_, known @ UNKNOWN)) =
            self.locals.iter_mut().rfind(|(local, _)| *local == name)
        {
            *known = value;
        }
    }

    /// Declares a type parameter of the symbol that is being read.
    pub fn generic(&mut self, text: &str, bounds: Vec<ExprId>) {
        let (name, current) = (Name::of(text), self.current);
        let instance = self.expr(Expr::Generic(name, bounds));
        let as_type = self.expr(Expr::TypeOf(instance));
        self.bind(text, as_type);
        let generics = &mut self.symbol(current).generics;
        generics.extend(Some(name).filter(|name| !generics.contains(name)));
    }

    /// Variables that `read` binds end with it.
    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = read(self);
        self.locals.truncate(outer);
        result
    }

    /// Reads a function's body, and gives what `read` gives with all that the body returns.
    pub fn returning(&mut self, read: impl FnOnce(&mut Self) -> ExprId) -> ExprId {
        let outer = std::mem::take(&mut self.returned);
        let last = self.scoped(read);
        let returned = std::mem::replace(&mut self.returned, outer);
        self.either(returned.into_iter().take(4).chain([last]))
    }

    pub fn inside<T>(&mut self, symbol: SymbolId, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.current, symbol);
        let result = self.scoped(read);
        self.current = outer;
        result
    }

    /// A new symbol in the current one. Its signature is `whole` up to its `body`.
    pub fn define(
        &mut self,
        kind: Kind,
        name: Node,
        whole: Node,
        body: Option<Node>,
        flags: Flags,
    ) -> SymbolId {
        let head = clip(whole.text_before(body), 4 * MAX_SIGNATURE_BYTES);
        let head = head
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace("( ", "(")
            .replace(", )", ")")
            .replace(" )", ")");
        let signature =
            clip(head.trim_end_matches([':', '=', ';', ' ']), MAX_SIGNATURE_BYTES).into_owned();
        // As in `exports.name = function () {}`.
        let signature = if head.contains(name.text()) {
            signature
        } else {
            format!("{} = {signature}", name.text())
        };
        let id = self.declare(kind, name.text(), whole, UNKNOWN, flags);
        let symbol = self.symbol(id);
        (symbol.signature, symbol.line) = (signature, name.line());
        id
    }

    /// A new symbol with no signature, such as an import.
    pub fn declare(
        &mut self,
        kind: Kind,
        text: &str,
        whole: Node,
        value: ExprId,
        flags: Flags,
    ) -> SymbolId {
        let parent = self.current;
        let flags = flags.with(Flags::TEST, self.symbol(parent).flags.has(Flags::TEST));
        let (name, text, line, last_line) =
            (Name::of(text), text.to_owned(), whole.line(), whole.last_line());
        self.facts.symbols.push(Symbol {
            name,
            text,
            kind,
            flags,
            parent,
            line,
            first_line: line,
            last_line,
            value,
            ..Symbol::default()
        });
        self.facts.symbols.len() as SymbolId - 1
    }

    pub fn symbol(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.facts.symbols[id as usize]
    }

    pub fn symbols(&mut self) -> &mut [Symbol] {
        &mut self.facts.symbols
    }

    /// The kind of the symbol that is being read.
    pub fn context(&self) -> Kind {
        self.facts.symbols[self.current as usize].kind
    }

    /// The innermost symbol of one of these kinds, from the current one outwards.
    pub fn enclosing(&self, kinds: &[Kind]) -> Option<SymbolId> {
        let mut outwards = std::iter::successors(Some(self.current), |id| {
            (*id != 0).then(|| self.facts.symbols[*id as usize].parent)
        });
        outwards.find(|id| kinds.contains(&self.facts.symbols[*id as usize].kind))
    }

    /// Notes a call whose callee's name is on `line`, and gives its result.
    pub fn call(&mut self, callee: ExprId, arguments: Vec<ExprId>, line: u32) -> ExprId {
        let expr = self.expr(Expr::Call(callee, arguments));
        if self.facts.name_of(callee).is_some() {
            self.facts.uses.push(Use { expr, within: self.current, line, is_call: true });
        }
        expr
    }

    /// Notes that `target` is mentioned, once for each symbol.
    pub fn mention(&mut self, target: ExprId, at: Node) -> ExprId {
        if self.facts.name_of(target).is_some() && self.mentioned.insert((target, self.current)) {
            self.facts.uses.push(Use {
                expr: target,
                within: self.current,
                line: at.line(),
                is_call: false,
            });
        }
        target
    }

    /// A name that is read and not called. Reading a local variable mentions nothing new.
    pub fn read_name(&mut self, name: Node) -> ExprId {
        match self.local(name.text()) {
            Some(value) if !matches!(self.get(value), Expr::Symbol(_)) => value,
            _ => {
                let target = self.name(name.text());
                self.mention(target, name)
            }
        }
    }
}
