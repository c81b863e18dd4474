//! Java, C, C++, C# and Ruby: definitions, bases, and calls by name. Each is a row of node kinds.

use super::Language;
use crate::builder::{Builder, UNKNOWN};
use crate::syntax::Node;
use crate::{Flags, Kind};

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
        "class_declaration",
        "interface_declaration",
        "enum_declaration",
        "record_declaration",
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
        "class_declaration",
        "interface_declaration",
        "struct_declaration",
        "enum_declaration",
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
        let (kind, body) = (node.kind(), node.get("body"));
        let is_type =
            self.types.contains(&kind) && (body.is_some() || !kind.ends_with("specifier"));
        let name = node
            .get("name")
            .or(node.get("declarator"))
            .filter(|_| is_type || self.functions.contains(&kind));
        if let Some(name) = name.map(last_name) {
            let head = node.text_before(body);
            let is_member = b.context().is_type() || node.text_before(Some(name)).ends_with("::");
            let kind = if is_type {
                Kind::Type
            } else if is_member {
                Kind::Method
            } else {
                Kind::Function
            };
            let is_constructor =
                node.kind() == "constructor_declaration" || name.text() == "initialize";
            let is_implicit = is_constructor
                || name.text().eq_ignore_ascii_case("main")
                || head.starts_with(['@', '[']);
            let is_private =
                head.contains("private ") || self.family == "c" && head.starts_with("static ");
            let flags = Flags::NONE
                .with(Flags::PUBLIC, !is_private)
                .with(Flags::IMPLICIT, is_implicit)
                .with(Flags::UNSCOPED, is_constructor);
            let is_test =
                ["@Test", "[Test", "[Fact", "[Theory"].iter().any(|mark| head.contains(mark));
            let symbol = b.define(kind, name, node, body, flags.with(Flags::TEST, is_test));
            let lists = node
                .children()
                .filter(|child| BASE_LISTS.contains(&child.kind()))
                .flat_map(Node::children);
            for base in lists.flat_map(|base| {
                if base.kind() == "type_list" { base.children().collect() } else { vec![base] }
            }) {
                let base = b.name(last_name(base).text());
                let base = b.instance(base);
                b.symbol(symbol).bases.push(base);
            }
            return b.inside(symbol, |b| body.into_iter().for_each(|body| self.read(body, b)));
        }
        if let Some((_, callee, receiver)) = self.calls.iter().find(|(call, ..)| *call == kind)
            && let Some(callee) = node.get(callee)
        {
            let name = last_name(callee);
            let receiver = node
                .get(receiver)
                .filter(|_| !receiver.is_empty())
                .map_or(callee.text_before(Some(name)), Node::text);
            let target = match receiver.trim_end_matches(['.', '-', '>', ':']) {
                "" | "this" | "self" => b.name(name.text()),
                owner => {
                    let is_type = owner.starts_with(char::is_uppercase)
                        && owner.chars().all(char::is_alphanumeric);
                    let owner = if is_type { b.name(owner) } else { UNKNOWN };
                    if name.text() == "new" { owner } else { b.member(owner, name.text()) }
                }
            };
            b.call(target, Vec::new(), name.line());
        }
        // Ruby calls a method by its name alone.
        let bare = node
            .children()
            .filter(|child| kind == "body_statement" && child.kind() == "identifier");
        for name in bare {
            let target = b.name(name.text());
            b.call(target, Vec::new(), name.line());
        }
        node.children().for_each(|child| self.read(child, b));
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
