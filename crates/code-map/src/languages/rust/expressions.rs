//! Expressions and patterns, those in a macro's arguments too.

use super::items::sequence;
use super::types::{annotation, arguments, path};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::{Document, Node, parse};
use crate::{Expr, ExprId, Kind, Name};

/// Each macro within a macro is parsed again, so the work grows with the square of this.
const MAX_MACRO_DEPTH: usize = 16;

fn of(node: Option<Node>, b: &mut Builder) -> ExprId {
    node.map_or(UNKNOWN, |node| read(node, b))
}

/// `Default::default()` belongs to the type that is `wanted` where it stands.
pub(super) fn expecting(node: Option<Node>, wanted: ExprId, b: &mut Builder) -> ExprId {
    match node {
        Some(call)
            if wanted != UNKNOWN
                && ["Default::default()", "{ Default::default() }"]
                    .iter()
                    .any(|form| call.text().split_whitespace().eq(form.split(' '))) =>
        {
            let owner = b.expr(Expr::TypeOf(wanted));
            let method = b.expr(Expr::Path(owner, Name::DEFAULT));
            b.call(method, Vec::new(), call.first().unwrap_or(call).line())
        }
        _ => of(node, b),
    }
}

pub(super) fn read(node: Node, b: &mut Builder) -> ExprId {
    let expr = match node.kind() {
        "identifier" | "self" => return b.read_name(node),
        "scoped_identifier" | "generic_function" | "field_expression" => {
            let named = callee(node, b);
            return b.mention(named, node);
        }
        "call_expression" => {
            let Some(function) = node.get("function") else { return UNKNOWN };
            let target = callee(function, b);
            let given =
                node.within("arguments").enumerate().map(|(index, argument)| {
                    match argument.kind() {
                        "closure_expression" => closure(argument, Some((target, index)), b),
                        _ => read(argument, b),
                    }
                });
            let given = given.collect();
            return b.call(target, given, function.get("function").unwrap_or(function).last_line());
        }
        "closure_expression" => return closure(node, None, b),
        "macro_invocation" => return invocation(node, b),
        "block" | "declaration_list" | "ERROR" => return b.scoped(|b| sequence(node, b)),
        "parenthesized_expression"
        | "unsafe_block"
        | "else_clause"
        | "unary_expression"
        | "reference_expression" => return of(node.children().last(), b),
        "expression_statement" => {
            return Some(of(node.first(), b))
                .filter(|_| !node.text().ends_with(';'))
                .unwrap_or(UNKNOWN);
        }
        "try_expression" | "await_expression" => Expr::Unwrapped(of(node.first(), b)),
        "index_expression" => {
            let (indexed, index) = (of(node.first(), b), node.children().nth(1));
            if of(index, b) == UNKNOWN
                && index.is_some_and(|index| index.kind() == "range_expression")
            {
                return indexed;
            }
            Expr::Index(indexed)
        }
        "tuple_expression" => Expr::Tuple(node.children().map(|part| read(part, b)).collect()),
        "array_expression" => Expr::Sequence(
            node.children()
                .map(|part| read(part, b))
                .collect::<Vec<_>>()
                .first()
                .copied()
                .unwrap_or(UNKNOWN),
        ),
        "struct_expression" => {
            let made = annotation(node.get("name"), b);
            for field in node.within("body") {
                let wanted = field.get("field").map_or(made, |name| b.member(made, name.text()));
                expecting(field.children().last(), wanted, b);
            }
            return made;
        }
        "type_cast_expression" => {
            of(node.get("value"), b);
            return annotation(node.get("type"), b);
        }
        // Arithmetic nearly always keeps the type of its left side.
        "binary_expression" => {
            let [left, _] = ["left", "right"].map(|side| of(node.get(side), b));
            return if node
                .get("operator")
                .is_some_and(|sign| ["+", "-", "*", "/", "|", "&", "%"].contains(&sign.text()))
            {
                left
            } else {
                UNKNOWN
            };
        }
        "if_expression" => {
            let then =
                b.scoped(|b| ["condition", "consequence"].map(|part| of(node.get(part), b))[1]);
            let otherwise = of(node.get("alternative"), b);
            return b.either([then, otherwise]);
        }
        "match_expression" => {
            let value = of(node.get("value"), b);
            let arms: Vec<_> =
                node.within("body").map(|arm| b.scoped(|b| match_arm(arm, value, b))).collect();
            return b.either(arms.into_iter().filter(|arm| *arm != UNKNOWN).take(4));
        }
        "string_literal" => return b.builtin("str", Vec::new()),
        "integer_literal" | "float_literal" | "char_literal" | "boolean_literal" => Expr::Literal,
        _ => {
            statement(node, b);
            return UNKNOWN;
        }
    };
    b.expr(expr)
}

fn statement(node: Node, b: &mut Builder) {
    match node.kind() {
        "let_declaration" | "let_condition" => {
            let declared = annotation(node.get("type"), b);
            let value = expecting(node.get("value"), declared, b);
            of(node.get("alternative"), b);
            // `Vec<_>` says less than the value does.
            let is_partial = node.get("type").is_some_and(|written| {
                written.text().contains("<_") || written.text().contains(" _>")
            });
            let value = if is_partial {
                b.either([value, declared])
            } else if declared == UNKNOWN {
                value
            } else {
                declared
            };
            node.get("pattern").into_iter().for_each(|names| pattern(names, value, b));
        }
        "assignment_expression" => {
            let wanted = of(node.get("left"), b);
            let value = expecting(node.get("right"), wanted, b);
            node.get("left").into_iter().for_each(|left| b.fill(left.text(), value));
        }
        "for_expression" => b.scoped(|b| {
            let sequence = of(node.get("value"), b);
            let element = b.expr(Expr::Element(sequence));
            node.get("pattern").into_iter().for_each(|names| pattern(names, element, b));
            of(node.get("body"), b);
        }),
        "while_expression" => b.scoped(|b| node.children().for_each(|child| _ = read(child, b))),
        "return_expression" => {
            let value = of(node.first(), b);
            b.returned.push(value);
        }
        "attribute_item" | "inner_attribute_item" => {}
        _ => node.children().for_each(|child| _ = read(child, b)),
    }
}

fn match_arm(arm: Node, value: ExprId, b: &mut Builder) -> ExprId {
    for part in arm.within("pattern") {
        if part.field() == "condition" { _ = read(part, b) } else { pattern(part, value, b) }
    }
    of(arm.get("value"), b)
}

fn callee(node: Node, b: &mut Builder) -> ExprId {
    let expr = match node.kind() {
        "identifier" | "scoped_identifier" => {
            let named = path(node, None, b);
            // The type is used even where the function is derived.
            if let Expr::Path(owner, _) = *b.get(named)
                && node.text().contains(char::is_uppercase)
            {
                b.mention(owner, node);
            }
            return named;
        }
        "generic_function" => Expr::Apply(
            node.get("function").map_or(UNKNOWN, |inner| callee(inner, b)),
            arguments(node, b),
        ),
        "field_expression" => {
            let (value, field) =
                (of(node.get("value"), b), node.get("field").map_or("", Node::text));
            field
                .parse()
                .map_or(Expr::Member(value, Name::of(field)), |index| Expr::Nth(value, index))
        }
        _ => return read(node, b),
    };
    b.expr(expr)
}

/// `passed` is the callee that it is an argument of, and its place there.
fn closure(node: Node, passed: Option<(ExprId, usize)>, b: &mut Builder) -> ExprId {
    let result = b.returning(|b| {
        for (index, parameter) in node.within("parameters").enumerate() {
            let value = match (parameter.kind(), passed) {
                ("parameter", _) => annotation(parameter.get("type"), b),
                (_, Some((callee, place))) => {
                    b.expr(Expr::Parameter(callee, place as u8, index as u8))
                }
                _ => UNKNOWN,
            };
            pattern(parameter.get("pattern").unwrap_or(parameter), value, b);
        }
        of(node.get("body"), b)
    });
    let declared = annotation(node.get("return_type"), b);
    b.expr(Expr::Function(Vec::new(), if declared == UNKNOWN { result } else { declared }))
}

/// Binds the names in a pattern to the parts of `value`.
pub(super) fn pattern(node: Node, value: ExprId, b: &mut Builder) {
    let parts = || node.children().filter(|part| part.field() != "type");
    match node.kind() {
        "identifier" if !node.text().starts_with(char::is_uppercase) => b.bind(node.text(), value),
        "identifier" | "scoped_identifier" => _ = read(node, b),
        "tuple_struct_pattern" | "struct_pattern" => {
            let matched = node.get("type").map_or(UNKNOWN, |named| path(named, None, b));
            b.mention(matched, node);
            for (index, part) in positions(node) {
                let (field, inner) = part
                    .get("name")
                    .filter(|_| part.kind() == "field_pattern")
                    .map_or((index.to_string(), Some(part)), |name| {
                        (name.text().into(), part.get("pattern"))
                    });
                let part_value =
                    b.expr(Expr::Part { value, pattern: matched, field: Name::of(&field) });
                match inner {
                    Some(inner) => pattern(inner, part_value, b),
                    None => b.bind(&field, part_value),
                }
            }
        }
        "tuple_pattern" => positions(node)
            .for_each(|(index, part)| pattern(part, b.expr(Expr::Nth(value, index as u8)), b)),
        "slice_pattern" => parts().for_each(|part| pattern(part, b.expr(Expr::Element(value)), b)),
        _ => parts().for_each(|part| pattern(part, value, b)),
    }
}

/// The parts of a pattern with their places, counting each `_`.
fn positions(node: Node) -> impl Iterator<Item = (usize, Node)> {
    node.all("").filter(|part| part.kind() == "_" || part.is_named()).enumerate()
}

/// A macro's arguments are only tokens to the grammar, so they are parsed again as what they look like.
fn invocation(node: Node, b: &mut Builder) -> ExprId {
    let Some(tokens) = node.find("token_tree").filter(|tokens| tokens.text().len() > 2) else {
        return UNKNOWN;
    };
    let (name, text) = (
        node.get("macro").map_or("", |name| name.text().rsplit(':').next().unwrap_or_default()),
        tokens.text(),
    );
    if tokens.children().all(|token| token.kind().ends_with("_literal"))
        || b.macro_depth == MAX_MACRO_DEPTH
    {
        return if name == "format" { b.expr(Expr::Literal) } else { UNKNOWN };
    }
    let inner = text.get(1..text.len() - 1).unwrap_or_default();
    let holds_items = !b.context().is_callable() && b.context() != Kind::Variable;
    let source = match text.as_bytes()[0] {
        _ if holds_items => inner.replace("static ref ", "static "),
        _ if name.ends_with("matches") => format!(
            "match {} => 0 }}",
            inner.trim_end().trim_end_matches(',').replacen(',', " {", 1)
        ),
        b'{' => format!("{{{inner}}}"),
        _ => format!("[{inner}];"),
    };
    let tree = parse(&tree_sitter_rust::LANGUAGE.into(), &source);
    let Some(document) =
        tree.as_ref().and_then(|tree| Document::new(tree, &source, tokens.line() - 1))
    else {
        return UNKNOWN;
    };
    b.macro_depth += 1;
    let value = match document.root().first().filter(|_| name == "vec") {
        Some(statement) => of(statement.first(), b),
        None => sequence(document.root(), b),
    };
    b.macro_depth -= 1;
    if name == "format" {
        b.expr(Expr::Literal)
    } else {
        Some(value).filter(|_| name == "vec").unwrap_or(UNKNOWN)
    }
}
