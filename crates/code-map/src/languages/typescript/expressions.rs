//! Expressions and statements.

use super::declarations::{declaration, function, member, pattern, signature_and_body};
use super::modules::{assigned_definition, export, import, is_function, source};
use super::types::{annotation, arguments};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name};

pub(super) fn of(node: Option<Node>, b: &mut Builder) -> ExprId {
    node.map_or(UNKNOWN, |node| read(node, b))
}

pub(super) fn read(node: Node, b: &mut Builder) -> ExprId {
    let expr = match node.kind() {
        "identifier" | "shorthand_property_identifier" => return b.read_name(node),
        "this" => return b.local("this").unwrap_or(UNKNOWN),
        "super" => b.enclosing(&[Kind::Type]).map_or(Expr::Unknown, Expr::Super),
        "member_expression" => {
            let member = callee(node, b);
            return b.mention(member, node);
        }
        "call_expression" | "new_expression" => return call(node, b),
        "jsx_opening_element" | "jsx_self_closing_element" => {
            if let Some(name) =
                node.get("name").filter(|name| name.text().contains(char::is_uppercase))
            {
                let component = callee(name, b);
                b.call(component, Vec::new(), name.line());
            }
            node.all("attribute").for_each(|attribute| _ = read(attribute, b));
            return UNKNOWN;
        }
        _ if is_function(node) => return closure(node, None, b),
        // The grammar reads `a - b!` as `(a - b)!`.
        "non_null_expression"
            if let Some(inner) = node.first().filter(|inner| inner.get("operator").is_some()) =>
        {
            return inner.children().map(|operand| read(operand, b)).last().unwrap_or(UNKNOWN);
        }
        "parenthesized_expression" | "non_null_expression" | "satisfies_expression" => {
            return of(node.first(), b);
        }
        "as_expression" | "type_assertion" => {
            let (written, declared) = match node.find("type_arguments") {
                Some(cast) => (node.children().last(), cast.first()),
                None => (node.first(), node.children().nth(1)),
            };
            let value = of(written, b);
            return if declared.is_some() { annotation(declared, b) } else { value };
        }
        "await_expression" => Expr::Unwrapped(of(node.first(), b)),
        "spread_element" => Expr::Element(of(node.first(), b)),
        "subscript_expression" => {
            let [object, _] = ["object", "index"].map(|part| of(node.get(part), b));
            node.get("index")
                .and_then(|index| index.text().parse().ok())
                .map_or(Expr::Index(object), |place| Expr::Nth(object, place))
        }
        "array" => {
            let items: Vec<_> = node.children().map(|item| read(item, b)).collect();
            if node.has("spread_element") || items.len() > 8 {
                Expr::Sequence(items[0])
            } else {
                Expr::Tuple(items)
            }
        }
        "object" => return object(node, b),
        "ternary_expression" | "binary_expression" => return choice(node, b),
        "assignment_expression" => return assignment(node, b),
        "string" | "number" | "regex" | "true" | "false" => Expr::Literal,
        "class" => Expr::Symbol(declaration(node, Flags::LOCAL, b).unwrap_or(0)),
        _ => {
            statement(node, b);
            return UNKNOWN;
        }
    };
    b.expr(expr)
}

fn statement(node: Node, b: &mut Builder) {
    let children = |b: &mut Builder| node.children().for_each(|child| _ = read(child, b));
    match node.kind() {
        "import_statement" => import(node, b),
        "export_statement" => export(node, b),
        "statement_block" | "for_statement" | "switch_body" => b.scoped(children),
        "catch_clause" | "for_in_statement" => b.scoped(|b| {
            let sequence = of(node.get("right"), b);
            let element = if node.has("of") { b.expr(Expr::Element(sequence)) } else { UNKNOWN };
            node.get("left")
                .or(node.get("parameter"))
                .into_iter()
                .for_each(|names| pattern(names, element, None, b));
            of(node.get("body"), b);
        }),
        "if_statement" => {
            let (condition, then) = (node.get("condition"), node.get("consequence"));
            of(condition, b);
            for (truth, branch) in [(true, then), (false, node.get("alternative"))] {
                b.scoped(|b| {
                    narrow(condition, truth, b);
                    of(branch, b)
                });
            }
            let last = then.map(|then| {
                then.children().last().filter(|_| then.kind() == "statement_block").unwrap_or(then)
            });
            if last.is_some_and(|last| {
                ["return_statement", "throw_statement", "continue_statement"].contains(&last.kind())
            }) {
                narrow(condition, false, b);
            }
        }
        "return_statement" => {
            let value = returned(node.first(), b);
            b.returned.push(value);
        }
        "jsx_closing_element" => {}
        _ if declaration(node, Flags::LOCAL, b).is_some() => {}
        _ => children(b),
    }
}

/// Rebinds what is known to be of a type when `condition` is `truth`.
fn narrow(condition: Option<Node>, truth: bool, b: &mut Builder) {
    let Some(node) = condition else { return };
    let (subject, known) = match (node.kind(), node.get("operator").map_or("", Node::text)) {
        ("parenthesized_expression", _) => return narrow(node.first(), truth, b),
        ("unary_expression", "!") => return narrow(node.get("argument"), !truth, b),
        (_, operator) if operator == if truth { "&&" } else { "||" } => {
            return ["left", "right"].into_iter().for_each(|side| narrow(node.get(side), truth, b));
        }
        (_, "instanceof") if truth => (
            node.get("left"),
            node.get("right").map(|class| Expr::Instance(callee(class, b), Vec::new())),
        ),
        ("call_expression", _) if truth => {
            let guard = node.get("function").filter(|name| name.kind() == "identifier");
            (
                node.within("arguments").next(),
                guard.map(|guard| Expr::Guarded(b.name(guard.text()))),
            )
        }
        _ => return,
    };
    let is_plain =
        |subject: &Node| subject.text().chars().all(|c| c.is_alphanumeric() || "._$?".contains(c));
    if let Some((subject, known)) = subject.filter(is_plain).zip(known) {
        let (known, before) = (b.expr(known), callee(subject, b));
        let narrowed = b.either([known, before]);
        b.bind(subject.text(), narrowed);
    }
}

fn choice(node: Node, b: &mut Builder) -> ExprId {
    let (condition, operator) =
        (node.get("condition").or(node.get("left")), node.get("operator").map_or("?", Node::text));
    let tested = of(condition, b);
    let mut branch = |truth, branch| {
        b.scoped(|b| {
            narrow(condition.filter(|_| ["?", "&&", "||"].contains(&operator)), truth, b);
            of(branch, b)
        })
    };
    let (chosen, other) = (
        branch(operator != "||", node.get("consequence").or(node.get("right"))),
        branch(false, node.get("alternative")),
    );
    match operator {
        "?" | "&&" => b.either([chosen, other]),
        "||" | "??" => b.either([tested, chosen]),
        _ => b.expr(Expr::Literal),
    }
}

fn assignment(node: Node, b: &mut Builder) -> ExprId {
    let Some((left, right)) = node.get("left").zip(node.get("right")) else { return UNKNOWN };
    if assigned_definition(left, right, b) {
        return UNKNOWN;
    }
    let value = read(right, b);
    if node.has("using") {
        b.bind(left.text(), value)
    } else {
        b.fill(left.text(), value)
    }
    // JavaScript declares a field by assigning it.
    if let Some(name) = left
        .text()
        .strip_prefix("this.")
        .filter(|name| !name.contains(['.', '[']) && !b.path().ends_with(".ts"))
        && let Some(class) = b.enclosing(&[Kind::Type]).or(b.enclosing(&[Kind::Function]))
    {
        b.inside(class, |b| b.declare(Kind::Field, name, left, value, Flags::SECONDARY));
    } else {
        read(left, b);
    }
    value
}

fn object(node: Node, b: &mut Builder) -> ExprId {
    let (mut members, mut spread) = (Vec::new(), Vec::new());
    // Whoever is given the object may call them.
    let flags = Flags::UNSCOPED.with(Flags::IMPLICIT, true);
    for part in node.children() {
        let (name, written) =
            (part.get("key").or(part.get("name")).unwrap_or(part), part.get("value"));
        let symbol = match (part.kind(), written) {
            ("spread_element", _) => {
                spread.push(of(part.first(), b));
                continue;
            }
            ("method_definition", _) => Some(b.scoped(|b| {
                let is_named = b.context() == Kind::Variable && b.local("this").is_none();
                let own = if is_named { b.expr(Expr::Symbol(b.current)) } else { UNKNOWN };
                b.bind("this", own);
                member(part, name, flags, b)
            })),
            (_, Some(written)) if is_function(written) => {
                Some(function(written, name, part, Kind::Method, flags, b))
            }
            _ => None,
        };
        of(Some(name).filter(|name| name.kind() == "computed_property_name"), b);
        let value = match symbol {
            Some(symbol) => b.expr(Expr::Symbol(symbol)),
            None => read(written.unwrap_or(part), b),
        };
        members.push((Name::of(name.text().trim_matches(['"', '\''])), value));
    }
    let own = b.expr(Expr::Object(members));
    b.either([own].into_iter().chain(spread))
}

/// Reads an argument. `passed` is its callee and its place, which give a closure's parameters their types.
fn passing(node: Node, passed: (ExprId, usize), b: &mut Builder) -> ExprId {
    match node.kind() {
        _ if is_function(node) => closure(node, Some(passed), b),
        "ternary_expression" if node.children().any(is_function) => {
            let parts: Vec<_> = node.children().map(|part| passing(part, passed, b)).collect();
            b.either(parts.into_iter().skip(1))
        }
        _ => read(node, b),
    }
}

/// A value with a declared type is read like the argument of a function that takes that type.
pub(super) fn declared_as(declared: ExprId, b: &mut Builder) -> (ExprId, usize) {
    (b.expr(Expr::Function(vec![declared], UNKNOWN)), 0)
}

/// Reads what a function returns.
pub(super) fn returned(node: Option<Node>, b: &mut Builder) -> ExprId {
    match node {
        Some(node) if is_function(node) && b.declared_result != UNKNOWN => {
            closure(node, Some(declared_as(b.declared_result, b)), b)
        }
        _ => of(node, b),
    }
}

fn closure(node: Node, passed: Option<(ExprId, usize)>, b: &mut Builder) -> ExprId {
    let outer = std::mem::replace(&mut b.in_closure, true);
    let (parameters, result) = signature_and_body(node, passed, b);
    b.in_closure = outer;
    b.expr(Expr::Function(parameters, result))
}

fn callee(node: Node, b: &mut Builder) -> ExprId {
    match (node.kind(), node.get("property")) {
        ("identifier", _) => b.name(node.text()),
        // A property that a condition has narrowed.
        (_, Some(_))
            if node.text().len() < 80
                && let Some(narrowed) = b.local(node.text()) =>
        {
            narrowed
        }
        (_, Some(name)) => {
            let object = of(node.get("object"), b);
            b.member(object, name.text())
        }
        ("non_null_expression", _) => node.first().map_or(UNKNOWN, |inner| callee(inner, b)),
        // The grammar reads `await f<T>(x)` as a call of `await f`.
        ("await_expression", _) => node.first().map_or(UNKNOWN, |inner| callee(inner, b)),
        _ => read(node, b),
    }
}

fn call(node: Node, b: &mut Builder) -> ExprId {
    let Some(function) = node.get("function").or(node.get("constructor")) else { return UNKNOWN };
    if let Some(string) = node.within("arguments").next().filter(|first| {
        first.kind() == "string" && ["require", "import"].contains(&function.text())
    }) {
        return source(string, b);
    }
    let (mut target, types) = (callee(function, b), arguments(node, b));
    if !types.is_empty() {
        target = b.expr(Expr::Apply(target, types.clone()));
    }
    let given = node
        .within("arguments")
        .enumerate()
        .map(|(place, argument)| passing(argument, (target, place), b));
    let given = given.collect();
    let result = b.call(target, given, function.last_line());
    match (node.kind(), function.kind()) {
        ("new_expression", _) => {
            let instance = b.expr(Expr::Instance(target, types));
            b.either([result, instance])
        }
        (_, "await_expression") => b.expr(Expr::Unwrapped(result)),
        _ => result,
    }
}
