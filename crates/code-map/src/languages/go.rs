//! Go. A package is a folder, and each method is a block of its own for its receiver's type.

use super::Language;
use crate::builder::{Builder, UNKNOWN};
use crate::project::join;
use crate::syntax::Node;
use crate::{Expr, ExprId, Flags, Kind, Module, Project};

pub struct Go;

impl Language for Go {
    fn family(&self) -> &'static str {
        "go"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
    }

    fn read(&self, root: Node, b: &mut Builder) {
        root.children().for_each(|child| _ = read(child, b));
    }

    fn separates_types(&self) -> bool {
        true
    }

    fn folders_are_scopes(&self) -> bool {
        true
    }

    fn import(&self, written: &str, _: &str, project: &dyn Project) -> Option<Module> {
        let candidates = project.folders_with("go.mod").into_iter().filter_map(|folder| {
            let manifest = project.manifest(&join(folder, "go.mod"))?;
            let module = manifest
                .lines()
                .find_map(|line| line.trim().strip_prefix("module"))?
                .split_whitespace()
                .next()?
                .trim_matches('"');
            let rest = written
                .strip_prefix(module)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some((rest.len(), join(folder, rest)))
        });
        candidates.min().map(|(_, folder)| Module::Folder(folder))
    }

    fn is_surface(&self, path: &str, _: &dyn Project) -> bool {
        !path.split('/').any(|part| ["internal", "cmd", "main.go"].contains(&part))
    }
}

fn flags(name: Node) -> Flags {
    let is_implicit = ["main", "init"].contains(&name.text());
    Flags::NONE
        .with(Flags::PUBLIC, name.text().starts_with(char::is_uppercase))
        .with(Flags::IMPLICIT, is_implicit)
}

fn of(node: Option<Node>, b: &mut Builder) -> ExprId {
    node.map_or(UNKNOWN, |node| read(node, b))
}

fn read(node: Node, b: &mut Builder) -> ExprId {
    let expr = match node.kind() {
        "identifier" => return b.read_name(node),
        "parenthesized_expression" => return of(node.first(), b),
        "unary_expression" if node.text().starts_with("<-") => {
            Expr::Element(of(node.get("operand"), b))
        }
        "unary_expression" | "slice_expression" => {
            return node
                .children()
                .map(|child| read(child, b))
                .collect::<Vec<_>>()
                .first()
                .copied()
                .unwrap_or(UNKNOWN);
        }
        "selector_expression" => {
            let member = callee(node, b);
            return b.mention(member, node);
        }
        "index_expression" => {
            of(node.get("index"), b);
            Expr::Index(of(node.get("operand"), b))
        }
        "composite_literal" | "type_assertion_expression" | "type_conversion_expression" => {
            of(node.get("body").or(node.get("operand")), b);
            return annotation(node.get("type"), b);
        }
        "call_expression" => return call(node, b),
        "func_literal" => {
            let (parameters, result) = b.scoped(|b| function(node, b));
            Expr::Function(parameters, result)
        }
        "interpreted_string_literal" | "raw_string_literal" | "int_literal" => Expr::Literal,
        _ => {
            statement(node, b);
            return UNKNOWN;
        }
    };
    b.expr(expr)
}

fn callee(node: Node, b: &mut Builder) -> ExprId {
    match (node.kind(), node.get("field")) {
        ("identifier", _) => b.name(node.text()),
        (_, Some(field)) => {
            let operand = of(node.get("operand"), b);
            b.member(operand, field.text())
        }
        _ => read(node, b),
    }
}

fn call(node: Node, b: &mut Builder) -> ExprId {
    let Some(function) = node.get("function") else { return UNKNOWN };
    if ["new", "make"].contains(&function.text()) {
        node.within("arguments").skip(1).for_each(|size| _ = read(size, b));
        return annotation(node.within("arguments").next(), b);
    }
    let target = callee(function, b);
    let arguments: Vec<_> = node.within("arguments").map(|argument| read(argument, b)).collect();
    if function.text() == "append" {
        arguments.first().copied().unwrap_or(UNKNOWN)
    } else {
        b.call(target, arguments, function.last_line())
    }
}

fn statement(node: Node, b: &mut Builder) {
    match node.kind() {
        "import_spec" => import(node, b),
        "function_declaration" | "method_elem" => define_function(node, b),
        "method_declaration" => method(node, b),
        "type_spec" | "type_alias" => define_type(node, b),
        "var_spec" | "const_spec" | "short_var_declaration" | "receive_statement" => {
            variables(node, b)
        }
        "range_clause" => {
            let ranged = of(node.get("right"), b);
            let values = [b.expr(Expr::Element(ranged)), b.expr(Expr::Index(ranged))];
            node.within("left").zip(values).for_each(|(name, value)| b.bind(name.text(), value));
        }
        "type_switch_statement" => {
            let value = of(node.get("value"), b);
            for case in node.children().filter(|case| case.kind().ends_with("_case")) {
                b.scoped(|b| {
                    let narrowed =
                        case.get("type").map_or(value, |wanted| annotation(Some(wanted), b));
                    node.within("alias").for_each(|alias| b.bind(alias.text(), narrowed));
                    case.children()
                        .filter(|child| child.field() != "type")
                        .for_each(|child| _ = read(child, b));
                });
            }
        }
        "block"
        | "if_statement"
        | "for_statement"
        | "expression_switch_statement"
        | "expression_case"
        | "communication_case" => {
            b.scoped(|b| node.children().for_each(|child| _ = read(child, b)));
        }
        _ => node.children().for_each(|child| _ = read(child, b)),
    }
}

fn import(node: Node, b: &mut Builder) {
    let path = node.get("path").map_or("", |path| path.text().trim_matches(['"', '`']));
    let is_version =
        |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let implied =
        path.rsplit('/').find(|part| !is_version(part)).unwrap_or(path).trim_start_matches("go-");
    let (name, value) =
        (node.get("name").map_or(implied, Node::text), b.expr(Expr::Import(path.into())));
    b.declare(if name == "." { Kind::Glob } else { Kind::Import }, name, node, value, Flags::LOCAL);
}

fn variables(node: Node, b: &mut Builder) {
    let names: Vec<_> = node
        .all("name")
        .filter(|name| name.kind() == "identifier")
        .chain(node.within("left"))
        .collect();
    let written: Vec<_> = node.get("value").or(node.get("right")).map_or(Vec::new(), |list| {
        if list.kind() == "expression_list" { list.children().collect() } else { vec![list] }
    });
    let values: Vec<_> = written.iter().map(|value| read(*value, b)).collect();
    for (index, name) in names.iter().enumerate() {
        let value = match (node.get("type"), &values[..]) {
            (Some(declared), _) => annotation(Some(declared), b),
            (_, [all]) if names.len() > 1 && written[0].kind() == "call_expression" => {
                b.expr(Expr::Nth(*all, index as u8))
            }
            _ => values.get(index).copied().unwrap_or(UNKNOWN),
        };
        if b.context() == Kind::File {
            let symbol = b.define(Kind::Variable, *name, node, node.get("value"), flags(*name));
            b.symbol(symbol).value = value;
        } else {
            b.bind(name.text(), value);
        }
    }
}

fn method(node: Node, b: &mut Builder) {
    let Some((receiver, written)) =
        node.within("receiver").next().and_then(|receiver| Some((receiver, receiver.get("type")?)))
    else {
        return;
    };
    let type_name = written
        .text()
        .trim_start_matches(['*', '(', ' '])
        .split(['[', ')'])
        .next()
        .unwrap_or_default();
    let block = b.declare(Kind::Impl, type_name, node, UNKNOWN, Flags::NONE);
    b.inside(block, |b| {
        let parameters = written
            .text()
            .split_once('[')
            .map_or("", |(_, rest)| rest)
            .split([',', ']'])
            .map(str::trim);
        parameters.filter(|name| !name.is_empty()).for_each(|name| b.generic(name, Vec::new()));
        let own = annotation(Some(written), b);
        b.symbol(block).value = own;
        receiver.all("name").for_each(|name| b.bind(name.text(), own));
        define_function(node, b);
    });
}

fn define_function(node: Node, b: &mut Builder) {
    let Some(name) = node.get("name") else { return };
    let kind = if b.context() == Kind::File { Kind::Function } else { Kind::Method };
    let symbol = b.define(kind, name, node, node.get("body"), flags(name));
    let (parameters, result) = b.inside(symbol, |b| function(node, b));
    (b.symbol(symbol).parameters, b.symbol(symbol).value) = (parameters, result);
}

/// Its parameters' types and its result.
fn function(node: Node, b: &mut Builder) -> (Vec<ExprId>, ExprId) {
    generics(node, b);
    let list = |list: Option<Node>, b: &mut Builder| {
        let mut types = Vec::new();
        for parameter in list.into_iter().flat_map(Node::children) {
            let each = annotation(parameter.get("type"), b);
            let value = if parameter.kind().starts_with("variadic") {
                b.expr(Expr::Sequence(each))
            } else {
                each
            };
            parameter.all("name").for_each(|name| b.bind(name.text(), value));
            types.extend(std::iter::repeat_n(each, parameter.all("name").count().max(1)));
        }
        types
    };
    let parameters = list(node.get("parameters"), b);
    let result = match node.get("result") {
        Some(results) if results.kind() == "parameter_list" => match list(Some(results), b) {
            one if one.len() == 1 => one[0],
            several => b.expr(Expr::Tuple(several)),
        },
        result => annotation(result, b),
    };
    of(node.get("body"), b);
    (parameters, result)
}

fn generics(node: Node, b: &mut Builder) {
    for parameter in node.within("type_parameters") {
        let bound = annotation(parameter.get("type"), b);
        parameter.all("name").for_each(|name| b.generic(name.text(), vec![bound]));
    }
}

fn define_type(node: Node, b: &mut Builder) {
    let Some((name, written)) = node.get("name").zip(node.get("type")) else { return };
    let kind = match (node.kind(), written.kind()) {
        ("type_alias", _) => Kind::Alias,
        (_, "interface_type") => Kind::Interface,
        _ => Kind::Type,
    };
    let symbol = b.define(
        kind,
        name,
        node,
        written.children().next().filter(|_| written.text().contains('{')),
        flags(name),
    );
    b.inside(symbol, |b| {
        generics(node, b);
        if !["struct_type", "interface_type"].contains(&written.kind()) {
            b.symbol(symbol).value = annotation(Some(written), b);
            return;
        }
        for member in written.find("field_declaration_list").unwrap_or(written).children() {
            if member.kind() == "method_elem" {
                define_function(member, b);
                continue;
            }
            let declared = member.get("type").unwrap_or(member);
            let (value, mut names) = (
                annotation(Some(declared), b),
                member.all("name").map(Node::text).collect::<Vec<_>>(),
            );
            if names.is_empty() {
                b.symbol(symbol).bases.push(value);
                names.extend(declared.text().rsplit('.').next());
            }
            names
                .into_iter()
                .for_each(|name| _ = b.declare(Kind::Field, name, member, value, Flags::NONE));
        }
    });
}

fn annotation(node: Option<Node>, b: &mut Builder) -> ExprId {
    let Some(node) = node else { return UNKNOWN };
    let expr = match node.kind() {
        "type_identifier" | "identifier" => Expr::Instance(b.read_name(node), Vec::new()),
        "qualified_type" | "selector_expression" => {
            let (package, name) = node.text().split_once('.').unwrap_or_default();
            let package = b.name(package);
            let named = b.member(package, name);
            Expr::Instance(b.mention(named, node), Vec::new())
        }
        "generic_type" => {
            let plain = annotation(node.get("type"), b);
            let Expr::Instance(named, _) = *b.get(plain) else { return plain };
            Expr::Instance(
                named,
                node.within("type_arguments")
                    .map(|argument| annotation(Some(argument), b))
                    .collect(),
            )
        }
        "slice_type" | "array_type" | "implicit_length_array_type" | "channel_type" => {
            Expr::Sequence(annotation(node.get("element").or(node.get("value")), b))
        }
        "map_type" => {
            let arguments = ["key", "value"].map(|field| annotation(node.get(field), b));
            return b.builtin("map", arguments.into());
        }
        "function_type" => {
            let (parameters, result) = b.scoped(|b| function(node, b));
            Expr::Function(parameters, result)
        }
        "pointer_type" | "parenthesized_type" | "type_elem" | "type_constraint" => {
            return annotation(node.first(), b);
        }
        _ => return UNKNOWN,
    };
    b.expr(expr)
}
