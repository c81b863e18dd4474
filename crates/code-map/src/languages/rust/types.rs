//! Paths, types and bounds. A reference is read as the type that it refers to.

use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Kind, Name};

/// `node` as a path, after `prefix` if that is given.
pub(super) fn path(node: Node, prefix: Option<ExprId>, b: &mut Builder) -> ExprId {
    let module = b.enclosing(&[Kind::Module]);
    let expr = match (node.kind(), prefix) {
        ("scoped_identifier" | "scoped_type_identifier", _) => {
            let outer = node.get("path").map(|outer| match b.local(outer.text()) {
                // A variable does not hide a module.
                Some(local)
                    if prefix.is_none()
                        && outer.kind() == "identifier"
                        && !matches!(b.get(local), Expr::TypeOf(_)) =>
                {
                    b.expr(Expr::Name(Name::of(outer.text()), b.current))
                }
                _ => path(outer, prefix, b),
            });
            let outer = outer.or(prefix);
            return node.get("name").map_or(UNKNOWN, |name| path(name, outer, b));
        }
        ("generic_type" | "generic_type_with_turbofish" | "generic_function", _) => {
            let named = node
                .get("type")
                .or(node.get("function"))
                .map_or(UNKNOWN, |named| path(named, prefix, b));
            Expr::Apply(named, arguments(node, b))
        }
        ("bracketed_type", _) => {
            let inner = node.first().map(|inner| {
                inner.get("type").filter(|_| inner.kind() == "qualified_type").unwrap_or(inner)
            });
            Expr::TypeOf(annotation(inner, b))
        }
        ("self", Some(prefix)) => return prefix,
        (_, Some(prefix)) => Expr::Path(prefix, Name::of(node.text())),
        ("self", _) => Expr::Symbol(module.unwrap_or(0)),
        ("super", _) if let Some(module) = module => Expr::Symbol(b.symbol(module).parent),
        ("super" | "crate", _) => Expr::Import(node.text().into()),
        _ => return b.name(node.text()),
    };
    b.expr(expr)
}

pub(super) fn arguments(node: Node, b: &mut Builder) -> Vec<ExprId> {
    node.within("type_arguments")
        .filter(|argument| argument.kind() != "lifetime")
        .map(|argument| annotation(Some(argument), b))
        .collect()
}

/// An instance of the type that `node` writes.
pub(super) fn annotation(node: Option<Node>, b: &mut Builder) -> ExprId {
    let Some(node) = node else { return UNKNOWN };
    let expr = match node.kind() {
        "type_identifier" if node.text() == "_" => return UNKNOWN,
        "type_identifier"
        | "scoped_type_identifier"
        | "primitive_type"
        | "generic_type"
        | "generic_type_with_turbofish" => {
            let named = path(node.get("type").unwrap_or(node), None, b);
            Expr::Instance(b.mention(named, node), arguments(node, b))
        }
        "pointer_type" => {
            let target = annotation(node.get("type"), b);
            return b.builtin("pointer", vec![target]);
        }
        "reference_type" | "type_binding" | "higher_ranked_trait_bound" => {
            return annotation(node.get("type"), b);
        }
        "abstract_type" | "dynamic_type" => return annotation(node.get("trait"), b),
        "bounded_type" => {
            let all = bounds(Some(node), b);
            return b.either(all);
        }
        "array_type" => Expr::Sequence(annotation(node.get("element"), b)),
        "tuple_type" => {
            Expr::Tuple(node.children().map(|part| annotation(Some(part), b)).collect())
        }
        "function_type" => {
            let parameters =
                node.within("parameters").map(|parameter| annotation(Some(parameter), b)).collect();
            Expr::Function(parameters, annotation(node.get("return_type"), b))
        }
        _ => return UNKNOWN,
    };
    b.expr(expr)
}

pub(super) fn bounds(list: Option<Node>, b: &mut Builder) -> Vec<ExprId> {
    list.into_iter()
        .flat_map(Node::children)
        .map(|bound| annotation(Some(bound), b))
        .filter(|bound| *bound != UNKNOWN)
        .collect()
}

/// Declares an item's type parameters, with the bounds of its `where` clause.
pub(super) fn generics(item: Node, b: &mut Builder) {
    let declared =
        || item.within("type_parameters").filter(|parameter| parameter.kind() == "type_parameter");
    // A bound may name a parameter that comes after it.
    declared()
        .filter_map(|parameter| parameter.get("name"))
        .for_each(|name| b.generic(name.text(), Vec::new()));
    if b.context() == Kind::Type
        && declared().any(|parameter| parameter.get("default_type").is_some())
    {
        let (own, defaults) = (
            b.current,
            declared().map(|parameter| annotation(parameter.get("default_type"), b)).collect(),
        );
        b.symbol(own).parameters = defaults;
    }
    let predicates = item.find("where_clause").into_iter().flat_map(Node::children);
    for bounded in declared().chain(predicates) {
        let Some(name) = bounded.get("name").or(bounded.get("left")).map(Node::text) else {
            continue;
        };
        let Some(&Expr::TypeOf(instance)) = b.local(name).map(|known| b.get(known)) else {
            continue;
        };
        let Expr::Generic(own_name, mut all) = b.get(instance).clone() else { continue };
        all.extend(bounds(bounded.get("bounds"), b));
        let bounded = b.expr(Expr::Generic(own_name, all));
        let as_type = b.expr(Expr::TypeOf(bounded));
        b.bind(name, as_type);
    }
}
