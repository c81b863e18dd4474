//! Statements: definitions, imports, assignments, and the conditions that narrow a variable.

use super::expressions::{annotation, of, read};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name, SymbolId};

/// Decorators that say nothing of who calls a function.
const PLAIN_DECORATORS: &[&str] = &[
    "abstractmethod", "asynccontextmanager", "cache", "cached_property", "classmethod",
    "contextmanager", "dataclass", "final", "lru_cache", "overload", "property", "staticmethod",
    "wraps",
];

pub(super) fn statement(node: Node, b: &mut Builder) {
    match node.kind() {
        "function_definition" | "class_definition" => define(node, node, b),
        "decorated_definition" => {
            node.get("definition").into_iter().for_each(|inner| define(inner, node, b))
        }
        "import_statement" | "import_from_statement" => import(node, b),
        "for_statement" | "for_in_clause" => {
            let sequence = of(node.get("right"), b);
            let element = b.expr(Expr::Element(sequence));
            node.get("left").into_iter().for_each(|left| assign(left, element, false, b));
            node.children()
                .filter(|child| !["left", "right"].contains(&child.field()))
                .for_each(|child| _ = read(child, b));
        }
        "with_item" | "except_clause" => {
            for child in node.children() {
                let Some(alias) = child.get("alias").filter(|_| child.kind() == "as_pattern")
                else {
                    read(child, b);
                    continue;
                };
                let value = match node.kind() {
                    "with_item" => Expr::Entered(of(child.first(), b)),
                    _ => Expr::Either(vec![annotation(child.first(), b)]),
                };
                let value = b.expr(value);
                assign(alias.first().unwrap_or(alias), value, false, b);
            }
        }
        "if_statement" | "elif_clause" | "while_statement" => branch(node, b),
        "assert_statement" => {
            node.children().for_each(|child| _ = read(child, b));
            narrow(node.first(), true, b);
        }
        "return_statement" => {
            let value = of(node.first(), b);
            b.returned.push(value);
        }
        _ => node.children().for_each(|child| _ = read(child, b)),
    }
}

fn branch(node: Node, b: &mut Builder) {
    let (condition, body) = (node.get("condition"), node.get("consequence").or(node.get("body")));
    of(condition, b);
    // Variables outlive a block, so what the condition narrowed is put back by hand.
    let narrowed = narrow(condition, true, b);
    of(body, b);
    for (name, before, during) in
        narrowed.into_iter().filter(|_| !b.context().is_type()).collect::<Vec<_>>()
    {
        if b.local(name) == Some(during) {
            b.bind(name, before);
        }
    }
    node.all("alternative").for_each(|other| _ = read(other, b));
    let last = body.and_then(|body| body.children().last()).map_or("", Node::kind);
    if ["return_statement", "raise_statement", "continue_statement", "break_statement"]
        .contains(&last)
    {
        narrow(condition, false, b);
    }
}

/// Rebinds what is known to be an instance when `condition` is `truth`. It gives each variable, with
/// its value before and after.
pub(super) fn narrow<'t>(
    condition: Option<Node<'t>>,
    truth: bool,
    b: &mut Builder,
) -> Vec<(&'t str, ExprId, ExprId)> {
    let Some(node) = condition else { return Vec::new() };
    let mut arguments = node.within("arguments");
    match node.kind() {
        "not_operator" => narrow(node.get("argument"), !truth, b),
        "parenthesized_expression" => narrow(node.first(), truth, b),
        "boolean_operator" if node.has(if truth { "and" } else { "or" }) => ["left", "right"]
            .into_iter()
            .flat_map(|side| narrow(node.get(side), truth, b))
            .collect(),
        "call" if truth && node.get("function").is_some_and(|name| name.text() == "isinstance") => {
            let Some((subject, class)) = arguments.next().zip(arguments.next()) else {
                return Vec::new();
            };
            let (before, class) = (read(subject, b), annotation(Some(class), b));
            let narrowed = b.either([class, before]);
            b.bind(subject.text(), narrowed);
            vec![(subject.text(), before, narrowed)]
        }
        _ => Vec::new(),
    }
}

fn flags(name: &str) -> Flags {
    let is_special = name.starts_with("__") && name.ends_with("__");
    Flags::NONE.with(Flags::PUBLIC, !name.starts_with('_')).with(Flags::IMPLICIT, is_special)
}

fn define(node: Node, whole: Node, b: &mut Builder) {
    let Some(name) = node.get("name") else { return };
    let (mut flags, mut decorators) = (flags(name.text()), Vec::new());
    for decorator in whole.children().filter(|child| child.kind() == "decorator") {
        of(decorator.first(), b);
        let called = decorator
            .text()
            .split('(')
            .next()
            .unwrap_or_default()
            .rsplit(['.', '@'])
            .next()
            .unwrap_or_default()
            .trim();
        flags = flags
            .with(Flags::IMPLICIT, !PLAIN_DECORATORS.contains(&called))
            .with(
                Flags::PROPERTY,
                called.ends_with("property") || ["setter", "deleter"].contains(&called),
            )
            .with(Flags::SECONDARY, ["overload", "setter", "deleter"].contains(&called))
            .with(Flags::STATIC, ["staticmethod", "classmethod"].contains(&called));
        decorators.push(called);
    }
    let owner = (b.context() == Kind::Type).then_some(b.current);
    let kind = match node.kind() {
        "class_definition" => Kind::Type,
        _ if owner.is_some() => Kind::Method,
        _ => Kind::Function,
    };
    let symbol = b.define(kind, name, node, node.get("body"), flags);
    b.symbol(symbol).first_line = whole.line();
    if b.context().is_callable() {
        let own = b.expr(Expr::Symbol(symbol));
        b.bind(name.text(), own);
    }
    if kind == Kind::Type {
        return class(node, symbol, b);
    }
    b.inside(symbol, |b| {
        let is_of_class = decorators.contains(&"classmethod")
            || ["__new__", "__init_subclass__"].contains(&name.text());
        let receiver =
            owner.filter(|_| !decorators.contains(&"staticmethod")).map(|owner| b.receiver(owner));
        let receiver =
            receiver.map(|own| if is_of_class { b.expr(Expr::TypeOf(own)) } else { own });
        b.symbol(symbol).parameters = parameters(node, receiver, None, b);
        let declared = annotation(node.get("return_type"), b);
        let returned = b.returning(|b| of(node.get("body"), b));
        b.symbol(symbol).value =
            if node.get("return_type").is_some() { declared } else { returned };
    });
}

fn class(node: Node, symbol: SymbolId, b: &mut Builder) {
    for base in node.within("superclasses").filter(|base| base.kind() != "keyword_argument") {
        let written = annotation(Some(base), b);
        b.symbol(symbol).bases.push(written);
        // Without a list of its own, a class takes those of its bases, known by their usual names.
        let is_list = base.text().contains("Generic[") || base.text().contains("Protocol[");
        let is_variable = |name: &&str| {
            is_list || name.len() == 1 || ["T", "Type", "_co"].iter().any(|end| name.ends_with(end))
        };
        let names = base.all("subscript").map(Node::text).filter(is_variable).map(Name::of);
        if is_list || b.symbol(symbol).generics.is_empty() {
            b.symbol(symbol).generics = names.collect();
        }
    }
    b.inside(symbol, |b| {
        node.within("type_parameters").for_each(|parameter| {
            b.generic(parameter.text().split(':').next().unwrap_or_default().trim(), Vec::new())
        });
        of(node.get("body"), b);
    });
}

/// Binds them, and gives their types. `passed` is the callee of which a lambda is an argument.
pub(super) fn parameters(
    function: Node,
    mut receiver: Option<ExprId>,
    passed: Option<ExprId>,
    b: &mut Builder,
) -> Vec<ExprId> {
    let mut types = Vec::new();
    for parameter in function.within("parameters") {
        let name = parameter
            .get("name")
            .or(parameter.first().filter(|_| parameter.kind() == "typed_parameter"))
            .unwrap_or(parameter)
            .text();
        let (default, declared) =
            (of(parameter.get("value"), b), annotation(parameter.get("type"), b));
        let own = receiver.take();
        let inferred =
            passed.map_or(default, |callee| b.expr(Expr::Parameter(callee, 0, types.len() as u8)));
        let value =
            own.unwrap_or(if parameter.get("type").is_some() { declared } else { inferred });
        let value = match name.len() - name.trim_start_matches('*').len() {
            0 => value,
            1 => b.expr(Expr::Sequence(value)),
            _ => b.builtin("dict", vec![UNKNOWN, value]),
        };
        b.bind(name.trim_start_matches('*'), value);
        types.extend(own.is_none().then_some(declared));
    }
    types
}

pub(super) fn assignment(node: Node, b: &mut Builder) -> ExprId {
    let (right, declared) = (
        node.get("right"),
        node.get("type").filter(|declared| !declared.text().ends_with("TypeAlias")),
    );
    let is_alias = !b.context().is_callable()
        && right.is_some_and(|right| {
            ["subscript", "binary_operator"].contains(&right.kind())
                && right.text().starts_with(char::is_uppercase)
                && right.text().contains(char::is_lowercase)
        });
    let (mut value, written) = (of(right, b), annotation(declared, b));
    if is_alias || declared.is_none() && node.get("type").is_some() {
        let meant = annotation(right, b);
        value = b.expr(Expr::TypeOf(meant));
    }
    // In a function, a declared variable still takes the type of what it is given.
    let value = if b.context().is_callable()
        && node.get("left").is_some_and(|left| left.kind() == "identifier")
    {
        b.expr(Expr::Narrowed(written, value))
    } else {
        b.either([written, value])
    };
    node.get("left").into_iter().for_each(|left| assign(left, value, declared.is_some(), b));
    value
}

pub(super) fn assign(target: Node, value: ExprId, is_declared: bool, b: &mut Builder) {
    match target.kind() {
        "identifier" if b.context().is_callable() || target.field() != "left" || b.in_closure => {
            // Where the new value says nothing, as `None` does, the old one still says what it can be.
            let value = b.either([value].into_iter().chain(b.local(target.text())));
            b.bind(target.text(), value);
        }
        "identifier" => {
            let kind = if b.context() == Kind::Type { Kind::Field } else { Kind::Variable };
            b.declare(
                kind,
                target.text(),
                target,
                value,
                flags(target.text()).with(Flags::SECONDARY, !is_declared && kind == Kind::Field),
            );
        }
        "attribute" => {
            let (object, name) =
                (of(target.get("object"), b), target.get("attribute").map_or("", Node::text));
            let own = if let Expr::TypeOf(instance) = b.get(object) { *instance } else { object };
            if let Some(class) = b
                .enclosing(&[Kind::Type])
                .filter(|_| matches!(b.get(own), Expr::Generic(Name::SELF, _)))
            {
                b.inside(class, |b| {
                    b.declare(
                        Kind::Field,
                        name,
                        target,
                        value,
                        Flags::NONE.with(Flags::SECONDARY, !is_declared),
                    )
                });
            }
        }
        "pattern_list" | "tuple_pattern" | "list_pattern" | "tuple" | "expression_list" => {
            target.children().enumerate().for_each(|(index, part)| {
                assign(part, b.expr(Expr::Nth(value, index as u8)), false, b)
            });
        }
        _ => _ = read(target, b),
    }
}

fn import(node: Node, b: &mut Builder) {
    let module = node.get("module_name").map(|name| b.expr(Expr::Import(name.text().into())));
    if let Some(module) = module.filter(|_| node.has("wildcard_import")) {
        b.declare(Kind::Glob, "", node, module, Flags::NONE);
    }
    for imported in node.all("name") {
        let (dotted, alias) = (
            imported.get("name").unwrap_or(imported).text(),
            imported.get("alias").map(Node::text),
        );
        let top = dotted.split('.').next().unwrap_or(dotted);
        let value = match module {
            Some(module) => b.member(module, dotted),
            None => {
                // The whole path is what the file depends on, though only its top is bound.
                let whole = b.expr(Expr::Import(dotted.into()));
                if alias.is_some() { whole } else { b.expr(Expr::Import(top.into())) }
            }
        };
        let is_offered = b.path().ends_with("__init__.py");
        b.declare(
            Kind::Import,
            alias.unwrap_or(top),
            node,
            value,
            Flags::NONE.with(Flags::PUBLIC, is_offered),
        );
    }
}
