//! Type annotations.

use super::declarations::{member, signature_and_body};
use super::expressions::read;
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name};

/// Utility types whose members are those of their first argument.
const TRANSPARENT: &[&str] =
    &["Partial", "Required", "Readonly", "NonNullable", "Omit", "Pick", "Exclude", "Extract"];

pub(super) fn arguments(node: Node, b: &mut Builder) -> Vec<ExprId> {
    node.within("type_arguments").map(|argument| annotation(Some(argument), b)).collect()
}

pub(super) fn generics(node: Node, b: &mut Builder) {
    for (parameter, name) in node
        .within("type_parameters")
        .filter_map(|parameter| Some((parameter, parameter.get("name")?)))
    {
        let bounds =
            parameter.within("constraint").map(|bound| annotation(Some(bound), b)).collect();
        b.generic(name.text(), bounds);
    }
}

fn path(node: Node, b: &mut Builder) -> ExprId {
    let mut names = node.text().split('.').map(str::trim);
    let first = b.name(names.next().unwrap_or_default());
    let named = names.fold(first, |outer, name| b.expr(Expr::Path(outer, Name::of(name))));
    b.mention(named, node)
}

/// An instance of the type that `node` writes.
pub(super) fn annotation(node: Option<Node>, b: &mut Builder) -> ExprId {
    let Some(node) = node else { return UNKNOWN };
    let expr = match node.kind() {
        "type_annotation" | "parenthesized_type" | "readonly_type" | "optional_type" => {
            return annotation(node.first(), b);
        }
        "type_identifier" | "nested_type_identifier" => Expr::Instance(path(node, b), Vec::new()),
        "generic_type" => {
            let (Some(name), arguments) = (node.get("name"), arguments(node, b)) else {
                return UNKNOWN;
            };
            match (name.text(), arguments.first().copied().unwrap_or(UNKNOWN)) {
                (name, first) if TRANSPARENT.contains(&name) => return first,
                ("ReturnType", first) => Expr::Call(first, Vec::new()),
                ("InstanceType", first) => Expr::Instance(first, Vec::new()),
                ("Awaited", first) => Expr::Unwrapped(first),
                _ => Expr::Instance(path(name, b), arguments),
            }
        }
        "union_type" | "intersection_type" => {
            let options: Vec<_> =
                node.children().map(|option| annotation(Some(option), b)).collect();
            return b.either(options);
        }
        // A type guard is noted as the type that it tests for, which no call can return.
        "type_predicate_annotation" | "type_predicate" => {
            let tested =
                annotation(node.first().unwrap_or(node).get("type").or(node.get("type")), b);
            return b.builtin("is", vec![tested]);
        }
        "array_type" => Expr::Sequence(annotation(node.first(), b)),
        "tuple_type" => Expr::Tuple(
            node.children().map(|part| annotation(part.get("type").or(Some(part)), b)).collect(),
        ),
        "function_type" | "call_signature" => {
            let (parameters, result) = signature_and_body(node, None, b);
            Expr::Function(parameters, result)
        }
        "constructor_type" => Expr::TypeOf(annotation(node.get("type"), b)),
        "type_query" => return node.first().map_or(UNKNOWN, |named| read(named, b)),
        "this_type" => {
            return b
                .enclosing(&[Kind::Type, Kind::Interface])
                .map_or(UNKNOWN, |owner| b.receiver(owner));
        }
        "lookup_type" => {
            let (of, key) =
                (annotation(node.first(), b), node.children().nth(1).map_or("", Node::text));
            if key.starts_with(['"', '\'']) {
                Expr::Member(of, Name::of(key.trim_matches(['"', '\''])))
            } else {
                Expr::Index(of)
            }
        }
        "object_type" => return object(node, b),
        "predefined_type" if ["string", "number", "boolean"].contains(&node.text()) => {
            Expr::Literal
        }
        _ => return UNKNOWN,
    };
    b.expr(expr)
}

fn object(node: Node, b: &mut Builder) -> ExprId {
    let (mut members, mut others) = (Vec::new(), Vec::new());
    for part in node.children() {
        match (part.kind(), part.get("name")) {
            ("property_signature", Some(name)) => {
                members.push((Name::of(name.text()), annotation(part.get("type"), b)))
            }
            ("method_signature", Some(name)) => {
                let symbol = member(part, name, Flags::UNSCOPED.with(Flags::IMPLICIT, true), b);
                members.push((Name::of(name.text()), b.expr(Expr::Symbol(symbol))));
            }
            ("index_signature", _) => {
                let value = annotation(part.get("type"), b);
                others.push(b.builtin("Record", vec![UNKNOWN, value]));
            }
            // Of several overloads, the last is the most general.
            _ => others = vec![annotation(Some(part), b)],
        }
    }
    let object = (!members.is_empty()).then(|| b.expr(Expr::Object(members)));
    b.either(object.into_iter().chain(others))
}
