//! Expressions and annotations.

use super::definitions::{assign, assignment, narrow, parameters, statement};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::{Document, Node, parse};
use crate::{Expr, ExprId, Kind, Name};

/// Generic forms that stand for their first argument.
const TRANSPARENT: &[&str] =
    &["Optional", "Annotated", "ClassVar", "Final", "Required", "NotRequired", "InitVar"];

pub(super) fn of(node: Option<Node>, b: &mut Builder) -> ExprId {
    node.map_or(UNKNOWN, |node| read(node, b))
}

pub(super) fn read(node: Node, b: &mut Builder) -> ExprId {
    let expr = match node.kind() {
        "identifier" => return b.read_name(node),
        "attribute" => {
            let member = callee(node, b);
            return b.mention(member, node);
        }
        "call" => return call(node, b),
        "assignment" => return assignment(node, b),
        "named_expression" => {
            let value = of(node.get("value"), b);
            node.get("name").into_iter().for_each(|name| assign(name, value, false, b));
            return value;
        }
        "parenthesized_expression" => return of(node.first(), b),
        // The grammar reads `[*a.b()]` as `[(*a).b()]`.
        "list_splat" if node.field() == "object" => return of(node.first(), b),
        "list_splat" => Expr::Element(of(node.first(), b)),
        "keyword_argument" => return of(node.get("value"), b),
        "await" => Expr::Unwrapped(of(node.first(), b)),
        "subscript" => {
            let value = of(node.get("value"), b);
            node.all("subscript").for_each(|index| _ = read(index, b));
            match node.get("subscript") {
                Some(index) if index.kind() == "slice" => return value,
                Some(index) if let Ok(place) = index.text().parse() => Expr::Nth(value, place),
                _ => Expr::Index(value),
            }
        }
        "boolean_operator" | "conditional_expression" => {
            let condition = node.get("left").or(node.children().nth(1));
            let tested = of(condition, b);
            let chosen = b.scoped(|b| {
                narrow(condition, !node.has("or"), b);
                of(node.get("right").or(node.first()), b)
            });
            let other = if node.kind() == "boolean_operator" {
                tested
            } else {
                of(node.children().nth(2), b)
            };
            return b.either(if node.has("or") { [other, chosen] } else { [chosen, other] });
        }
        "binary_operator" => return ["left", "right"].map(|side| of(node.get(side), b))[0],
        "list" | "set" => Expr::Sequence(
            node.children()
                .map(|item| read(item, b))
                .collect::<Vec<_>>()
                .first()
                .copied()
                .unwrap_or(UNKNOWN),
        ),
        "tuple" | "expression_list" => {
            Expr::Tuple(node.children().map(|item| read(item, b)).collect())
        }
        "pair" => Expr::Tuple(["key", "value"].map(|side| of(node.get(side), b)).into()),
        "dictionary"
        | "list_comprehension"
        | "set_comprehension"
        | "generator_expression"
        | "dictionary_comprehension" => return collection(node, b),
        "lambda" => return lambda(node, None, b),
        "string" | "concatenated_string" | "integer" | "float" | "true" | "false" => {
            node.children()
                .filter(|part| ["interpolation", "string"].contains(&part.kind()))
                .for_each(|part| _ = read(part, b));
            Expr::Literal
        }
        _ => {
            statement(node, b);
            return UNKNOWN;
        }
    };
    b.expr(expr)
}

fn collection(node: Node, b: &mut Builder) -> ExprId {
    let item = b.scoped(|b| {
        let outer = std::mem::replace(&mut b.in_closure, true);
        let mut first = None;
        for clause in node.children().filter(|child| child.field() != "body") {
            first.get_or_insert(read(clause, b));
            narrow(clause.first().filter(|_| clause.kind() == "if_clause"), true, b);
        }
        b.in_closure = outer;
        node.get("body").map(|body| read(body, b)).or(first).unwrap_or(UNKNOWN)
    });
    match b.get(item).clone() {
        Expr::Tuple(pair) if node.kind().starts_with("dictionary") => b.builtin("dict", pair),
        _ if node.kind().starts_with("dictionary") => b.builtin("dict", Vec::new()),
        _ => b.expr(Expr::Sequence(item)),
    }
}

fn lambda(node: Node, passed: Option<ExprId>, b: &mut Builder) -> ExprId {
    let result = b.scoped(|b| {
        parameters(node, None, passed, b);
        of(node.get("body"), b)
    });
    b.expr(Expr::Function(Vec::new(), result))
}

fn callee(node: Node, b: &mut Builder) -> ExprId {
    match (node.kind(), node.get("attribute")) {
        ("identifier", _) => b.name(node.text()),
        // An attribute that a condition has narrowed.
        ("attribute", _) if let Some(narrowed) = b.local(node.text()) => narrowed,
        (_, Some(name)) => {
            let object = of(node.get("object"), b);
            if name.text() == "__class__" {
                b.expr(Expr::TypeOf(object))
            } else {
                b.member(object, name.text())
            }
        }
        ("list_splat", _) => node.first().map_or(UNKNOWN, |inner| callee(inner, b)),
        _ => read(node, b),
    }
}

fn call(node: Node, b: &mut Builder) -> ExprId {
    let Some((function, list)) = node.get("function").zip(node.get("arguments")) else {
        return UNKNOWN;
    };
    let written: Vec<Node> =
        if list.kind() == "argument_list" { list.children().collect() } else { vec![list] };
    let (target, mut arguments) = (callee(function, b), Vec::new());
    for argument in &written {
        let value = argument
            .get("value")
            .filter(|_| argument.kind() == "keyword_argument")
            .unwrap_or(*argument);
        // As in `sorted(items, key=lambda item: …)`.
        let over = arguments
            .first()
            .filter(|_| value.kind() == "lambda" && argument.text().starts_with("key"))
            .map(|items| b.member(*items, "map"));
        arguments.push(if value.kind() == "lambda" {
            lambda(value, over.or(Some(target)), b)
        } else {
            read(value, b)
        });
    }
    let expr = match function.text().trim_start_matches("typing.") {
        "super" => b.enclosing(&[Kind::Type]).map_or(Expr::Unknown, Expr::Super),
        "cast" => return annotation(written.first().copied(), b),
        "object.__new__" | "super().__new__" if !arguments.is_empty() => {
            Expr::Instance(arguments[0], Vec::new())
        }
        "type" if arguments.len() == 1 => Expr::TypeOf(arguments[0]),
        "TypeVar" if let Some(name) = written.first() => {
            let bounds = written[1..]
                .iter()
                .map(|bound| annotation(bound.get("value").or(Some(*bound)), b))
                .collect();
            Expr::TypeOf(
                b.expr(Expr::Generic(Name::of(name.text().trim_matches(['"', '\''])), bounds)),
            )
        }
        _ => return b.call(target, arguments, function.last_line()),
    };
    b.expr(expr)
}

/// An instance of the type that `node` writes.
pub(super) fn annotation(node: Option<Node>, b: &mut Builder) -> ExprId {
    let Some(node) = node else { return UNKNOWN };
    match node.kind() {
        "type" | "expression_statement" | "parenthesized_expression" => annotation(node.first(), b),
        "binary_operator" | "union_type" | "tuple" => {
            let options: Vec<_> =
                node.children().map(|option| annotation(Some(option), b)).collect();
            b.either(options)
        }
        "string" => {
            let text = node.find("string_content").map_or("", Node::text);
            let tree = parse(&tree_sitter_python::LANGUAGE.into(), text);
            let document =
                tree.as_ref().and_then(|tree| Document::new(tree, text, node.line() - 1));
            annotation(document.as_ref().and_then(|document| document.root().first()), b)
        }
        _ if ["Any", "object", "typing.Any"].contains(&node.text()) => UNKNOWN,
        _ if node.text().rsplit('.').next() == Some("Self") => {
            b.enclosing(&[Kind::Type]).map_or(UNKNOWN, |class| b.receiver(class))
        }
        "identifier" | "attribute" => {
            let named = read(node, b);
            b.instance(named)
        }
        "subscript" | "generic_type" => generic(node, b),
        _ => UNKNOWN,
    }
}

fn generic(node: Node, b: &mut Builder) -> ExprId {
    let Some(head) = node.first() else { return UNKNOWN };
    let written: Vec<Node> = node
        .find("type_parameter")
        .map_or(node.all("subscript").collect(), |list| list.children().collect());
    let name = head.text().rsplit('.').next().unwrap_or_default();
    if name == "Literal" {
        return b.expr(Expr::Literal);
    }
    let arguments: Vec<_> = written.iter().map(|argument| annotation(Some(*argument), b)).collect();
    let first = arguments.first().copied().unwrap_or(UNKNOWN);
    let expr = match name {
        _ if TRANSPARENT.contains(&name) => return first,
        "Union" => return b.either(arguments),
        "type" | "Type" => Expr::TypeOf(first),
        "tuple" | "Tuple" if written.last().is_some_and(|last| last.text() == "...") => {
            Expr::Sequence(first)
        }
        "tuple" | "Tuple" => Expr::Tuple(arguments),
        "Callable" => {
            let list = written
                .first()
                .map(|list| list.first().filter(|_| list.kind() == "type").unwrap_or(*list));
            let parameters = list
                .into_iter()
                .flat_map(Node::children)
                .map(|parameter| annotation(Some(parameter), b))
                .collect();
            Expr::Function(parameters, arguments.last().copied().unwrap_or(UNKNOWN))
        }
        _ => Expr::Instance(read(head, b), arguments),
    };
    b.expr(expr)
}
