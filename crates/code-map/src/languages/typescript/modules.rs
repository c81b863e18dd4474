//! Imports and exports, in both module systems.

use super::declarations::{declaration, function};
use super::expressions::{of, read};
use crate::builder::Builder;
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name};

pub(super) fn program(root: Node, b: &mut Builder) {
    root.children().for_each(|child| _ = read(child, b));
    // What a plain script defines is global, for any other script or page to call.
    let is_script = b.path().ends_with(".js")
        && !root.has("export_statement")
        && !root.has("import_statement")
        && !["require(", "exports"].iter().any(|word| root.text().contains(word));
    for symbol in b.symbols().iter_mut().skip(1).filter(|symbol| symbol.parent == 0) {
        symbol.flags = symbol.flags.with(Flags::IMPLICIT, is_script);
    }
    // `export { name }` may come before or after what it names.
    let lists = root
        .children()
        .filter(|child| child.get("source").is_none())
        .filter_map(|child| child.find("export_clause"));
    let named: Vec<_> = lists
        .flat_map(Node::children)
        .filter(|entry| entry.get("alias").is_none())
        .map(|entry| Name::of(entry.text().trim_start_matches("type ")))
        .collect();
    for symbol in
        b.symbols().iter_mut().filter(|symbol| symbol.parent == 0 && named.contains(&symbol.name))
    {
        symbol.flags = symbol.flags.without(Flags::LOCAL).with(Flags::PUBLIC, true);
    }
}

pub(super) fn source(string: Node, b: &mut Builder) -> ExprId {
    b.expr(Expr::Import(string.text().trim_matches(['"', '\'', '`']).into()))
}

pub(super) fn import(node: Node, b: &mut Builder) {
    let clause = node.find("import_clause").or(node.find("import_require_clause"));
    let Some(module) = node
        .get("source")
        .or(clause.and_then(|clause| clause.get("source")))
        .map(|string| source(string, b))
    else {
        return;
    };
    for part in clause.into_iter().flat_map(Node::children) {
        let (name, value) = match part.kind() {
            "identifier" if node.get("source").is_some() => (part, b.member(module, "default")),
            "identifier" | "namespace_import" => (part.first().unwrap_or(part), module),
            _ => {
                specifiers(part, Some(module), Flags::LOCAL, b);
                continue;
            }
        };
        b.declare(Kind::Import, name.text(), node, value, Flags::LOCAL);
    }
}

fn specifiers(list: Node, module: Option<ExprId>, flags: Flags, b: &mut Builder) {
    for (entry, name) in list.children().filter_map(|entry| Some((entry, entry.get("name")?))) {
        let alias = entry.get("alias").unwrap_or(name).text();
        let value = match module {
            Some(module) => b.member(module, name.text()),
            None if alias == name.text() => continue,
            None => b.name(name.text()),
        };
        b.declare(Kind::Import, alias, entry, value, flags);
    }
}

pub(super) fn export(node: Node, b: &mut Builder) {
    let (module, offered) = (
        node.get("source").map(|string| source(string, b)),
        Flags::PUBLIC.with(Flags::UNSCOPED, true),
    );
    node.all("decorator").for_each(|decorator| _ = read(decorator, b));
    if let Some(declared) = node.get("declaration") {
        let first = b.symbols().len() as u32;
        declaration(
            declared,
            Flags::PUBLIC.with(Flags::IMPLICIT, node.get("decorator").is_some()),
            b,
        );
        if node.has("default") && b.symbols().len() as u32 > first {
            let value = b.symbol(first).name;
            let value = b.expr(Expr::Name(value, b.current));
            b.declare(Kind::Import, "default", node, value, offered);
        }
    } else if let Some(list) = node.find("export_clause") {
        specifiers(list, module, offered, b);
    } else if let Some(module) = module {
        let name = node.find("namespace_export").and_then(Node::first);
        b.declare(
            if name.is_some() { Kind::Import } else { Kind::Glob },
            name.map_or("", Node::text),
            node,
            module,
            offered,
        );
    } else if let Some(written) = node.get("value").or(node.first()) {
        offer("default", node.find("default").unwrap_or(node), written, b);
    }
}

fn offer(name: &str, name_node: Node, written: Node, b: &mut Builder) -> ExprId {
    let offered = Flags::PUBLIC.with(Flags::UNSCOPED, true);
    if is_function(written) {
        let symbol = function(written, name_node, written, Kind::Function, offered, b);
        (b.symbol(symbol).name, b.symbol(symbol).text) = (Name::of(name), name.into());
        return b.expr(Expr::Symbol(symbol));
    }
    let value = read(written, b);
    b.declare(Kind::Import, name, written, value, offered);
    value
}

pub(super) fn is_function(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
}

/// `module.exports = …`, `exports.name = …` and `Type.prototype.name = function …`. Says whether it was one.
pub(super) fn assigned_definition(left: Node, right: Node, b: &mut Builder) -> bool {
    let Some((object, name)) =
        left.get("object").zip(left.get("property")).filter(|_| b.context() == Kind::File)
    else {
        return false;
    };
    if left.text() == "module.exports" {
        let value = offer("default", name, right, b);
        b.declare(Kind::Glob, "", left, value, Flags::PUBLIC);
    } else if ["exports", "module.exports"].contains(&object.text()) {
        offer(name.text(), name, right, b);
    } else if is_function(right) {
        let owner = object
            .get("object")
            .filter(|_| object.text().ends_with(".prototype"))
            .unwrap_or(object);
        let named = of(Some(owner), b);
        let own = b.instance(named);
        let block = b.declare(Kind::Impl, owner.text(), left, own, Flags::NONE);
        b.inside(block, |b| {
            b.bind("this", own);
            function(right, name, right, Kind::Method, Flags::PUBLIC, b);
        });
    } else {
        return false;
    }
    true
}
