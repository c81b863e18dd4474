//! Items: what a module, an `impl` or a trait holds.

use rustc_hash::FxHashMap;

use super::expressions::{self, pattern};
use super::types::{annotation, bounds, generics, path};
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name, SymbolId};

/// Attributes that say nothing of who calls a function.
const PLAIN_ATTRIBUTES: &[&str] = &[
    "allow", "cfg", "cfg_attr", "cold", "deny", "deprecated", "derive", "doc", "expect", "inline",
    "instrument", "must_use", "rustfmt", "track_caller", "tracing", "warn",
];
const OTHER_PLATFORMS: &[&str] = &["windows", "macos", "wasm", "loom", "test"];

/// Reads items and statements in order, and gives the value of the last.
pub(super) fn sequence(node: Node, b: &mut Builder) -> ExprId {
    let (mut attributes, mut last) = (Vec::new(), UNKNOWN);
    for child in node.children() {
        if child.kind() == "attribute_item" {
            mention_words(child, b);
            attributes.push(child);
        } else {
            last = if item(child, &attributes, b) { UNKNOWN } else { expressions::read(child, b) };
            attributes.clear();
        }
    }
    last
}

/// An attribute may name a function, as in `#[serde(default = "none")]`.
fn mention_words(attribute: Node, b: &mut Builder) {
    let (name, arguments) = attribute.text().split_once('(').unwrap_or_default();
    if PLAIN_ATTRIBUTES.contains(&name.trim_start_matches(['#', '['])) {
        return;
    }
    let named = arguments
        .split('=')
        .skip(1)
        .map(|value| value.trim_start_matches([' ', '"']).split(['"', ',', ')', '(']).next());
    let called = arguments
        .split_inclusive('(')
        .filter_map(|head| head.strip_suffix('('))
        .map(|head| head.rsplit([' ', '.', ',']).next());
    for written in named.chain(called).flatten().filter(|written| !written.contains(' ')) {
        let mut words = written.split("::");
        let first = b.name(words.next().unwrap_or_default());
        let target = words.fold(first, |outer, word| b.expr(Expr::Path(outer, Name::of(word))));
        b.mention(target, attribute);
    }
}

fn flags(node: Node, attributes: &[Node], b: &Builder) -> Flags {
    let mut flags = Flags::NONE.with(
        Flags::PUBLIC,
        node.find("visibility_modifier").is_some_and(|scope| scope.text() == "pub")
            || b.context() == Kind::Interface,
    );
    for attribute in attributes {
        let text = attribute.text().trim_start_matches(['#', '[']);
        let name = text.split(['(', ']', '=', ' ']).next().unwrap_or_default();
        let is_elsewhere =
            OTHER_PLATFORMS.iter().any(|other| text.contains(other) && !text.contains("any(unix"))
                || text.contains("linux") && text.contains("not(")
                || text.contains("not(unix");
        let is_negated =
            text.contains("not(") && !text.contains("not(unix") && !text.contains("linux");
        flags = flags
            .with(
                Flags::TEST,
                name.ends_with("test")
                    || name == "bench"
                    || text.starts_with("cfg(test")
                    || text.starts_with("cfg(all(test"),
            )
            .with(Flags::SECONDARY, name == "cfg" && (is_elsewhere != is_negated))
            .with(
                Flags::IMPLICIT,
                node.kind() == "function_item"
                    && !PLAIN_ATTRIBUTES.contains(&name.split(':').next().unwrap_or(name)),
            );
    }
    flags
}

/// Whether `node` is an item.
fn item(node: Node, attributes: &[Node], b: &mut Builder) -> bool {
    let kind = match node.kind() {
        "function_item" | "function_signature_item"
            if matches!(b.context(), Kind::Impl | Kind::Interface) =>
        {
            Kind::Method
        }
        "function_item" | "function_signature_item" => Kind::Function,
        "struct_item" | "enum_item" | "union_item" => Kind::Type,
        "enum_variant" => Kind::Variant,
        "trait_item" => Kind::Interface,
        "type_item" | "associated_type" => Kind::Alias,
        "const_item" | "static_item" => Kind::Variable,
        "mod_item" => Kind::Module,
        "impl_item" => Kind::Impl,
        "use_declaration" | "extern_crate_declaration" => Kind::Import,
        other => return other == "macro_definition",
    };
    let (flags, body) = (flags(node, attributes, b), node.get("body"));
    if kind == Kind::Import {
        import(node.get("argument").unwrap_or(node), None, flags, b);
        return true;
    }
    let Some(name) = node.get("name").or_else(|| node.get("type").map(type_name)) else {
        return true;
    };
    let symbol = b.define(
        kind,
        name,
        node,
        body.or(node.get("value")),
        flags.with(Flags::IMPLICIT, name.text() == "main"),
    );
    b.symbol(symbol).first_line = attributes.first().unwrap_or(&node).line();
    if kind == Kind::Module && body.is_none() {
        b.symbol(symbol).value = module_file(name.text(), attributes, b);
        return true;
    }
    b.inside(symbol, |b| {
        generics(node, b);
        match kind {
            Kind::Function | Kind::Method => return function(node, symbol, b),
            Kind::Alias if node.kind() == "associated_type" => {
                let bounds = bounds(node.get("bounds"), b);
                b.symbol(symbol).value = b.expr(Expr::Generic(Name::of(name.text()), bounds));
            }
            Kind::Alias | Kind::Variable => {
                b.symbol(symbol).value = annotation(node.get("type"), b)
            }
            Kind::Impl | Kind::Interface | Kind::Type => {
                let own = if kind == Kind::Impl {
                    annotation(node.get("type"), b)
                } else {
                    b.receiver(symbol)
                };
                let as_type = b.expr(Expr::TypeOf(own));
                b.bind("Self", as_type);
                let bases = node
                    .get("trait")
                    .map(|named| vec![annotation(Some(named), b)])
                    .unwrap_or_else(|| bounds(node.get("bounds"), b));
                (b.symbol(symbol).value, b.symbol(symbol).bases) =
                    (if kind == Kind::Impl { own } else { UNKNOWN }, bases);
            }
            _ => {}
        }
        if let Some(contents) = body.or(node.get("value")) {
            contents_of(contents, b);
        }
    });
    true
}

fn contents_of(body: Node, b: &mut Builder) {
    let fields: Vec<(String, Node)> = match body.kind() {
        "ordered_field_declaration_list" => body
            .all("type")
            .enumerate()
            .map(|(index, declared)| (index.to_string(), declared))
            .collect(),
        "field_declaration_list" => body
            .children()
            .filter_map(|field| Some((field.get("name")?.text().into(), field.get("type")?)))
            .collect(),
        "declaration_list" | "enum_variant_list" => {
            sequence(body, b);
            return;
        }
        _ => {
            expressions::read(body, b);
            return;
        }
    };
    body.children()
        .filter(|child| child.kind() == "attribute_item")
        .for_each(|attribute| mention_words(attribute, b));
    for (name, declared) in fields {
        let value = annotation(Some(declared), b);
        b.declare(Kind::Field, &name, declared, value, Flags::NONE);
    }
}

/// An `impl` is found by the name of its type, so one for an alias takes the name behind that.
pub(super) fn see_through_aliases(b: &mut Builder) {
    let facts = b.facts();
    let renames = facts.symbols.iter().filter(|symbol| {
        matches!(symbol.kind, Kind::Alias | Kind::Import)
            && facts.symbols[symbol.parent as usize].kind != Kind::Impl
    });
    let behind: FxHashMap<_, _> = renames
        .filter_map(|alias| Some(((alias.parent, alias.name), facts.name_of(alias.value)?)))
        .collect();
    for block in b.symbols().iter_mut().filter(|symbol| symbol.kind == Kind::Impl) {
        block.name = behind.get(&(block.parent, block.name)).copied().unwrap_or(block.name);
    }
}

/// The identifier that names a type, past its path, references and arguments.
fn type_name(node: Node) -> Node {
    ["name", "type", "trait"].iter().find_map(|field| node.get(field)).map_or(node, type_name)
}

fn module_file(name: &str, attributes: &[Node], b: &mut Builder) -> ExprId {
    let explicit = attributes
        .iter()
        .find(|attribute| attribute.text().starts_with("#[path"))
        .and_then(|attribute| attribute.text().split('"').nth(1));
    let (mut path, mut outer) = (name.to_owned(), b.current);
    while b.symbol(outer).kind == Kind::Module {
        (path, outer) = (format!("{}/{path}", b.symbol(outer).text), b.symbol(outer).parent);
    }
    b.expr(Expr::Import(explicit.map_or(format!("mod {path}"), |file| format!("file {file}"))))
}

fn function(node: Node, symbol: SymbolId, b: &mut Builder) {
    let mut has_receiver = false;
    for parameter in
        node.within("parameters").filter(|parameter| parameter.kind() != "attribute_item")
    {
        if parameter.kind() == "self_parameter"
            || parameter.get("pattern").is_some_and(|name| name.text() == "self")
        {
            let own = b.name("Self");
            let own = b.instance(own);
            b.bind("self", own);
            has_receiver = true;
        } else {
            let declared = annotation(parameter.get("type"), b);
            parameter.get("pattern").into_iter().for_each(|names| pattern(names, declared, b));
            b.symbol(symbol).parameters.push(declared);
        }
    }
    let result = annotation(node.get("return_type"), b);
    let is_async = node.find("function_modifiers").is_some_and(|modifiers| modifiers.has("async"));
    b.symbol(symbol).value = if is_async { b.builtin("Future", vec![result]) } else { result };
    b.symbol(symbol).flags = b.symbol(symbol).flags.with(Flags::STATIC, !has_receiver);
    b.returning(|b| expressions::expecting(node.get("body"), result, b));
}

/// One branch of a `use`, below the path `outer` and its last name.
fn import(node: Node, outer: Option<(ExprId, &str)>, flags: Flags, b: &mut Builder) {
    let prefix = outer.map(|(path, _)| path);
    let named = |part: Node<'_>| part.get("name").unwrap_or(part).text().to_owned();
    let target = |part: Option<Node>, b: &mut Builder| {
        part.map_or(prefix.unwrap_or(UNKNOWN), |part| path(part, prefix, b))
    };
    let (kind, name, value) = match node.kind() {
        "use_list" => return node.children().for_each(|branch| import(branch, outer, flags, b)),
        "scoped_use_list" => {
            let inner = node.get("path").map(|part| (target(Some(part), b), named(part)));
            return node.within("list").for_each(|branch| {
                import(branch, inner.as_ref().map(|(path, name)| (*path, name.as_str())), flags, b)
            });
        }
        "use_wildcard" => (Kind::Glob, String::new(), target(node.first(), b)),
        "use_as_clause" | "extern_crate_declaration" => {
            let Some(alias) = node.get("alias") else { return };
            (
                Kind::Import,
                alias.text().to_owned(),
                target(node.get("path").or(node.get("name")), b),
            )
        }
        "self" => (Kind::Import, outer.map_or("", |(_, name)| name).to_owned(), target(None, b)),
        "scoped_identifier" => (Kind::Import, named(node), target(Some(node), b)),
        // `use name;` on its own brings in nothing new.
        _ if outer.is_none() => return,
        _ => (Kind::Import, named(node), target(Some(node), b)),
    };
    b.declare(kind, &name, node, value, flags);
}
