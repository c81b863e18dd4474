//! Java, C, C++, C# and Ruby: definitions, bases, and calls by name. Each is a row of node kinds.

use super::Language;
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Name};

pub struct ByName {
    family: &'static str,
    endings: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
    types: &'static [&'static str],
    functions: &'static [&'static str],
    /// A call's kind, the field with its callee, and the field with its receiver if it has one.
    calls: &'static [(&'static str, &'static str, &'static str)],
}

pub const JAVA: ByName = ByName {
    family: "java",
    endings: &["java"],
    grammar: || tree_sitter_java::LANGUAGE.into(),
    types: &[
        "class_declaration", "interface_declaration", "enum_declaration", "record_declaration",
    ],
    functions: &["method_declaration", "constructor_declaration"],
    calls: &[("method_invocation", "name", "object"), ("object_creation_expression", "type", "")],
};
pub const C: ByName = ByName {
    family: "c",
    endings: &["c"],
    grammar: || tree_sitter_c::LANGUAGE.into(),
    types: &["struct_specifier", "union_specifier", "enum_specifier", "class_specifier"],
    functions: &["function_definition"],
    calls: &[("call_expression", "function", ""), ("new_expression", "type", "")],
};
pub const CPP: ByName = ByName {
    endings: &["h", "cc", "cpp", "cxx", "hh", "hpp"],
    grammar: || tree_sitter_cpp::LANGUAGE.into(),
    ..C
};
pub const C_SHARP: ByName = ByName {
    family: "c#",
    endings: &["cs"],
    grammar: || tree_sitter_c_sharp::LANGUAGE.into(),
    types: &[
        "class_declaration", "interface_declaration", "struct_declaration", "enum_declaration",
        "record_declaration",
    ],
    functions: &["method_declaration", "constructor_declaration", "local_function_statement"],
    calls: &[("invocation_expression", "function", ""), ("object_creation_expression", "type", "")],
};
pub const RUBY: ByName = ByName {
    family: "ruby",
    endings: &["rb"],
    grammar: || tree_sitter_ruby::LANGUAGE.into(),
    types: &["class", "module"],
    functions: &["method", "singleton_method"],
    calls: &[("call", "method", "receiver")],
};

const BASE_LISTS: &[&str] =
    &["superclass", "super_interfaces", "extends_interfaces", "base_list", "base_class_clause"];

const MAY_NAME_A_FUNCTION: &[&str] = &[
    "argument", "argument_list", "assignment_expression", "binary", "init_declarator",
    "initializer_list", "initializer_pair", "method_reference", "pointer_expression",
];

impl Language for ByName {
    fn family(&self) -> &'static str {
        self.family
    }

    fn endings(&self) -> &'static [&'static str] {
        self.endings
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        (self.grammar)()
    }

    fn is_by_name(&self) -> bool {
        true
    }

    fn read(&self, node: Node, b: &mut Builder) {
        let kind = node.kind();
        let is_type = self.types.contains(&kind)
            && (node.get("body").is_some() || !kind.ends_with("specifier"));
        let name = node.get("name").or(node.get("declarator")).map(last_name);
        if let Some(name) = name.filter(|_| is_type || self.functions.contains(&kind)) {
            // C++ defines methods apart from their class.
            let Some(owner) = node.text_before(Some(name)).strip_suffix("::") else {
                return self.define(node, name, is_type, b);
            };
            let owner = owner
                .split('<')
                .next()
                .unwrap_or(owner)
                .rsplit([' ', ':', '*', '&', '\n'])
                .next()
                .unwrap_or(owner);
            let own = instance(owner, b);
            let block = b.declare(Kind::Impl, owner, node, own, Flags::NONE);
            return b.inside(block, |b| self.define(node, name, false, b));
        }
        variables(node, b);
        self.call(node, b);
        for name in node
            .children()
            .filter(|child| child.kind() == "identifier" && b.local(child.text()).is_none())
            .collect::<Vec<_>>()
        {
            if kind == "body_statement" {
                // Ruby calls a method by its name alone.
                let target = b.name(name.text());
                b.call(target, Vec::new(), name.line());
            } else if MAY_NAME_A_FUNCTION.contains(&kind) {
                b.read_name(name);
            }
        }
        node.children().for_each(|child| self.read(child, b));
    }
}

impl ByName {
    fn define(&self, node: Node, name: Node, is_type: bool, b: &mut Builder) {
        let (body, head) = (node.get("body"), node.text_before(node.get("body")));
        let kind = match b.context() {
            _ if is_type => Kind::Type,
            Kind::Type | Kind::Impl => Kind::Method,
            _ => Kind::Function,
        };
        let is_constructor = node.kind() == "constructor_declaration"
            || name.text() == "initialize"
            || kind == Kind::Method && b.facts().symbols[b.current as usize].text == name.text();
        let is_implicit = is_constructor
            || name.text().eq_ignore_ascii_case("main")
            || head.starts_with(['@', '[']);
        let is_private =
            head.contains("private ") || self.family == "c" && head.starts_with("static ");
        let is_test = ["@Test", "[Test", "[Fact", "[Theory"].iter().any(|mark| head.contains(mark));
        let flags = Flags::NONE
            .with(Flags::PUBLIC, !is_private)
            .with(Flags::IMPLICIT, is_implicit)
            .with(Flags::UNSCOPED, is_constructor)
            .with(Flags::TEST, is_test);
        let symbol = b.define(kind, name, node, body, flags);
        let lists = node
            .children()
            .filter(|child| BASE_LISTS.contains(&child.kind()))
            .flat_map(Node::children);
        for base in lists.flat_map(|base| {
            if base.kind() == "type_list" { base.children().collect() } else { vec![base] }
        }) {
            let base = instance(last_name(base).text(), b);
            b.symbol(symbol).bases.push(base);
        }
        let parts = node
            .children()
            .filter(|part| ["parameters", "declarator", "body"].contains(&part.field()));
        b.inside(symbol, |b| parts.for_each(|part| self.read(part, b)));
    }

    fn call(&self, node: Node, b: &mut Builder) {
        let Some((_, callee, receiver)) = self.calls.iter().find(|(call, ..)| *call == node.kind())
        else {
            return;
        };
        let Some(callee) = node.get(callee) else { return };
        let name = last_name(callee);
        let receiver = node
            .get(receiver)
            .filter(|_| !receiver.is_empty())
            .map_or(callee.text_before(Some(name)), Node::text);
        let target =
            match receiver.trim_end_matches(['.', '-', '>', ':']).trim_start_matches("this.") {
                "" | "this" | "self" => b.expr(Expr::Name(Name::of(name.text()), b.current)),
                variable if let Some(typed) = b.local(variable) => b.member(typed, name.text()),
                owner
                    if owner.starts_with(char::is_uppercase)
                        && owner.chars().all(char::is_alphanumeric) =>
                {
                    let owner = b.name(owner);
                    if name.text() == "new" {
                        owner
                    } else {
                        b.expr(Expr::Path(owner, Name::of(name.text())))
                    }
                }
                _ => b.member(UNKNOWN, name.text()),
            };
        b.call(target, Vec::new(), name.line());
    }
}

fn instance(type_name: &str, b: &mut Builder) -> ExprId {
    let named = b.expr(Expr::Name(Name::of(type_name), b.current));
    b.instance(named)
}

/// Binds the variables, fields or parameters that `node` declares with a plain type.
fn variables(node: Node, b: &mut Builder) {
    let is_declaration = node.kind().ends_with("declaration") || node.kind().ends_with("parameter");
    let Some(written) = node.get("type").filter(|_| is_declaration) else { return };
    let is_plain =
        !["var", "auto", "dynamic"].contains(&written.text()) && !written.text().contains("_ptr<");
    let value = if is_plain { instance(last_name(written).text(), b) } else { UNKNOWN };
    let declared = node.children().filter(|part| {
        ["name", "declarator"].contains(&part.field()) || part.kind() == "variable_declarator"
    });
    for name in declared.filter(|part| part.get("parameters").is_none()) {
        b.bind(last_name(name).text(), value);
    }
}

/// The identifier in a qualified, generic or pointer declarator.
fn last_name(node: Node) -> Node {
    let named = ["name", "field", "declarator"].iter().find_map(|field| node.get(field));
    let is_wrapper =
        ["generic_name", "generic_type", "reference_declarator", "parenthesized_declarator"]
            .contains(&node.kind());
    let inner = named
        .or(node.first().filter(|_| is_wrapper))
        .or(node.children().last().filter(|_| node.kind().starts_with("scoped")));
    inner.map_or(node, last_name)
}
