//! Functions, classes, interfaces and variables.

use super::expressions::{self, declared_as, of, read};
use super::modules::is_function;
use super::types::{annotation, generics};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, SymbolId};

/// Its symbol, if `node` is a declaration.
pub(super) fn declaration(node: Node, flags: Flags, b: &mut Builder) -> Option<SymbolId> {
    let kind = match node.kind() {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            Kind::Function
        }
        "class_declaration" | "abstract_class_declaration" | "class" | "enum_declaration" => {
            Kind::Type
        }
        "interface_declaration" => Kind::Interface,
        "type_alias_declaration" => Kind::Alias,
        "internal_module" | "module" => Kind::Module,
        "ambient_declaration" => return declaration(node.first()?, flags, b),
        "lexical_declaration" | "variable_declaration" => {
            node.children().for_each(|declarator| variable(declarator, flags, b));
            return Some(b.current);
        }
        _ => return None,
    };
    let name = node.get("name").or(node.find("class"))?;
    if kind == Kind::Function {
        return Some(function(node, name, node, kind, flags, b));
    }
    let symbol = b.define(
        kind,
        name,
        node,
        node.get("body").or(node.get("value")),
        flags.with(Flags::IMPLICIT, node.get("decorator").is_some()),
    );
    b.inside(symbol, |b| {
        generics(node, b);
        match kind {
            Kind::Alias => b.symbol(symbol).value = annotation(node.get("value"), b),
            Kind::Module => node.within("body").for_each(|child| _ = read(child, b)),
            _ => class(node, symbol, b),
        }
    });
    Some(symbol)
}

fn class(node: Node, symbol: SymbolId, b: &mut Builder) {
    node.all("decorator").for_each(|decorator| _ = read(decorator, b));
    for clause in node
        .find("class_heritage")
        .into_iter()
        .flat_map(Node::children)
        .chain(node.find("extends_type_clause"))
    {
        let bases = match clause.get("value") {
            Some(value) => {
                let (named, arguments) = (read(value, b), super::types::arguments(clause, b));
                vec![b.expr(Expr::Instance(named, arguments))]
            }
            None => clause.children().map(|base| annotation(Some(base), b)).collect(),
        };
        b.symbol(symbol).bases.extend(bases);
    }
    let own = b.receiver(symbol);
    b.bind("this", own);
    let mut is_decorated = false;
    for child in node.within("body") {
        let is_private =
            child.find("accessibility_modifier").is_some_and(|scope| scope.text() == "private")
                || child.text().starts_with(['#', '_']);
        let flags = Flags::NONE
            .with(Flags::PUBLIC, !is_private)
            .with(Flags::STATIC, child.has("static"))
            .with(Flags::IMPLICIT, is_decorated);
        is_decorated = child.kind() == "decorator";
        match child.get("name") {
            Some(name) => _ = member(child, name, flags, b),
            None if child.kind() == "call_signature" => {
                let function = annotation(Some(child), b);
                b.symbol(symbol).bases.insert(0, function);
            }
            None => _ = read(child, b),
        }
    }
}

/// Of a class, an interface or an object type.
pub(super) fn member(node: Node, name: Node, flags: Flags, b: &mut Builder) -> SymbolId {
    if node.kind().contains("method") {
        let flags = flags
            .with(Flags::PROPERTY, node.has("get") || node.has("set"))
            .with(Flags::SECONDARY, node.has("set"));
        return function(
            node,
            name,
            node,
            Kind::Method,
            flags.with(
                Flags::IMPLICIT,
                ["constructor", "then", "toJSON", "toString", "valueOf"].contains(&name.text())
                    || name.text().starts_with('['),
            ),
            b,
        );
    }
    if let Some(written) = node.get("value").filter(|written| is_function(*written)) {
        return function(written, name, node, Kind::Method, flags, b);
    }
    let (value, declared) = (of(node.get("value"), b), annotation(node.get("type"), b));
    b.declare(
        Kind::Field,
        name.text(),
        node,
        if node.get("type").is_some() { declared } else { value },
        flags,
    )
}

/// The function `node`, which is known by `name` and declared by `whole`.
pub(super) fn function(
    node: Node,
    name: Node,
    whole: Node,
    kind: Kind,
    flags: Flags,
    b: &mut Builder,
) -> SymbolId {
    let body = node.get("body");
    let is_overload = body.is_none() && b.context() != Kind::Interface;
    let symbol = b.define(kind, name, whole, body, flags.with(Flags::SECONDARY, is_overload));
    // An old-style constructor.
    let is_type = node.kind() == "function_declaration"
        && name.text().starts_with(char::is_uppercase)
        && body.is_some_and(|body| body.text().contains("this."));
    let (parameters, result) = b.inside(symbol, |b| {
        if is_type {
            let own = b.receiver(symbol);
            b.bind("this", own);
        }
        let passed =
            whole.get("type").map(|declared| declared_as(annotation(Some(declared), b), b));
        signature_and_body(node, passed, b)
    });
    (b.symbol(symbol).parameters, b.symbol(symbol).value) = (parameters, result);
    symbol
}

/// A function's parameter types and result. `passed` is the callee that it is an argument of, and its place.
pub(super) fn signature_and_body(
    node: Node,
    passed: Option<(ExprId, usize)>,
    b: &mut Builder,
) -> (Vec<ExprId>, ExprId) {
    let (mut types, mut declared) = (Vec::new(), UNKNOWN);
    let returned = b.returning(|b| {
        generics(node, b);
        for parameter in node.within("parameters").chain(node.get("parameter")) {
            let (names, default) =
                (parameter.get("pattern").unwrap_or(parameter), of(parameter.get("value"), b));
            let value = match (parameter.get("type"), passed) {
                (Some(written), _) => annotation(Some(written), b),
                (None, Some((callee, place))) if default == UNKNOWN => {
                    b.expr(Expr::Parameter(callee, place as u8, types.len() as u8))
                }
                _ => default,
            };
            pattern(names, value, None, b);
            if parameter.has("accessibility_modifier") || parameter.has("readonly") {
                let class = b.enclosing(&[Kind::Type]).unwrap_or(0);
                b.inside(class, |b| {
                    b.declare(Kind::Field, names.text(), parameter, value, Flags::NONE)
                });
            }
            types.extend((names.kind() != "this").then_some(value));
        }
        declared = annotation(node.get("return_type"), b);
        let outer = std::mem::replace(&mut b.declared_result, declared);
        let last = expressions::returned(node.get("body"), b);
        b.declared_result = outer;
        last
    });
    let result = match node.get("return_type") {
        Some(_) => declared,
        None if node.has("async") => {
            let awaited = b.expr(Expr::Unwrapped(returned));
            b.builtin("Promise", vec![awaited])
        }
        None => returned,
    };
    (types, result)
}

fn variable(declarator: Node, flags: Flags, b: &mut Builder) {
    let Some(names) = declarator.get("name") else { return };
    let is_top = matches!(b.context(), Kind::File | Kind::Module) && !b.in_closure;
    if let Some(written) = declarator
        .get("value")
        .filter(|written| is_function(*written) && names.kind() == "identifier")
    {
        // Bound first, so that it can call itself and hides an outer variable.
        let next = b.symbols().len() as SymbolId;
        let own = b.expr(Expr::Symbol(next));
        if !is_top {
            b.bind(names.text(), own);
        }
        function(written, names, declarator, Kind::Function, flags, b);
        return;
    }
    let read_value = |b: &mut Builder| {
        let (value, declared) =
            (of(declarator.get("value"), b), annotation(declarator.get("type"), b));
        if declarator.get("type").is_some() { declared } else { value }
    };
    if is_top && names.kind() == "identifier" {
        let is_import =
            declarator.get("value").is_some_and(|value| value.text().starts_with("require("));
        let symbol = b.define(
            if is_import { Kind::Import } else { Kind::Variable },
            names,
            declarator,
            declarator.get("value"),
            flags,
        );
        b.symbol(symbol).value = b.inside(symbol, read_value);
    } else {
        let value = read_value(b);
        pattern(names, value, is_top.then_some(flags), b);
        // A closure may use a variable that is declared after it.
        if b.context().is_callable() && b.has_sought(names.text()) {
            b.declare(Kind::Import, names.text(), names, value, Flags::LOCAL);
        }
    }
}

/// Binds the names in a pattern to the parts of `value`; with `flags`, as symbols.
pub(super) fn pattern(node: Node, value: ExprId, flags: Option<Flags>, b: &mut Builder) {
    match (node.kind(), flags) {
        ("identifier" | "shorthand_property_identifier_pattern", Some(flags)) => {
            _ = b.declare(Kind::Import, node.text(), node, value, flags)
        }
        ("identifier" | "shorthand_property_identifier_pattern" | "this", _) => {
            b.bind(node.text(), value)
        }
        ("object_pattern", _) => {
            for part in node.children() {
                let key = part.get("key").or(part.get("left")).unwrap_or(part);
                let member =
                    if part.kind() == "rest_pattern" { value } else { b.member(value, key.text()) };
                pattern(part.get("value").unwrap_or(part), member, flags, b);
            }
        }
        ("array_pattern", _) => {
            for part in node.children() {
                let place = node.text_before(Some(part)).matches(',').count();
                pattern(part, b.expr(Expr::Nth(value, place as u8)), flags, b);
            }
        }
        _ => {
            of(node.get("right"), b);
            node.first().into_iter().for_each(|inner| pattern(inner, value, flags, b));
        }
    }
}
