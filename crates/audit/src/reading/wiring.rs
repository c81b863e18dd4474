//! New code that nothing leads to, and uses of code that is gone.

use std::collections::HashSet;

use savant_code_map::{Facts, Flags, Kind, Piece, Role, Symbol, SymbolId};
use savant_common::Finding;
use savant_knowledge_graph::{Index, Removal};

use super::is_shipped;
use crate::change::{Change, Side, file_name, module_name};
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::{contains_any, literal, literals, words};
use crate::{AuditError, Subject};

/// Names that projects define for themselves until their language has them.
const BUILT_IN: &[&str] = &[
    "min", "max", "clear", "any", "all", "abs", "sum", "round", "open", "input", "format", "next",
    "filter", "map", "range", "zip", "print", "str", "anext", "fetch", "structuredClone", "atob",
    "btoa", "crypto", "Request", "Response", "URL", "Result", "Option", "Error", "Event",
    "TimeoutError", "ExceptionGroup",
];
/// Of the uses of one removed definition.
const MAX_SITES: usize = 5;

pub(super) fn read(subject: &Subject, change: &Change) -> Result<Vec<Finding>, AuditError> {
    let key = |(side, facts, id): &Definition| facts.qualified(*id, ".") + side.family();
    let [old, new]: [Vec<Definition>; 2] = [
        change.old().flat_map(definitions).collect(),
        change.new().flat_map(definitions).collect(),
    ];
    let known: HashSet<String> = old.iter().map(key).collect();
    let remaining: HashSet<(&str, String)> =
        new.iter().map(|definition| (definition.0.path.as_str(), key(definition))).collect();
    let removed: Vec<&Definition> = old
        .iter()
        .filter(|definition| !remaining.contains(&(definition.0.path.as_str(), key(definition))))
        .collect();
    let is_renamed = |(side, facts, id): &Definition| {
        let symbol = &facts.symbols[*id as usize];
        let size = |symbol: &Symbol| {
            (symbol.kind, symbol.last_line - symbol.first_line, symbol.parameters.len())
        };
        removed.iter().any(|(old, facts, id)| {
            old.path == side.path
                && facts.symbols[*id as usize].line.abs_diff(symbol.line) < 20
                && size(&facts.symbols[*id as usize]) == size(symbol)
        })
    };
    let added: Vec<&Definition> = new
        .iter()
        .filter(|definition @ (side, facts, id)| {
            is_shipped(side)
                && !matches!(facts.symbols[*id as usize].kind, Kind::Import | Kind::Variable)
                && !known.contains(&key(definition))
                && !is_renamed(definition)
        })
        .collect();
    let new_files: Vec<&Side> = change
        .files
        .iter()
        .filter(|file| file.old.is_none())
        .filter_map(|file| file.new.as_ref())
        .filter(|side| is_shipped(side))
        .collect();
    if removed.is_empty() && added.is_empty() {
        return Ok(Vec::new());
    }
    let index = subject.index()?;
    let mut findings: Vec<Finding> =
        removed.into_iter().flat_map(|definition| dangling(&index, definition)).collect();

    let new_paths: Vec<&str> = new_files.iter().map(|side| side.path.as_str()).collect();
    let changed: Vec<&str> = change.new().map(|side| side.path.as_str()).collect();
    let is_apart = |side: &&Side| {
        added.iter().any(|(own, ..)| own.path == side.path)
            && !is_program(side)
            && !index.is_included(&side.path, &changed, &new_paths)
            && !is_named_elsewhere(change, module_name(&side.path), &side.path)
            && !is_found_by_name(subject, side)
    };
    let apart: Vec<&Side> = new_files.into_iter().filter(is_apart).collect();
    findings.extend(apart.iter().map(|side| {
        Rule::Unwired.at(&side.path, 1, "", "Nothing in the product brings in this new module.")
    }));

    let candidates: Vec<(&str, SymbolId)> = added
        .iter()
        .filter(|(side, ..)| apart.iter().all(|other| other.path != side.path))
        .map(|(side, _, id)| (side.path.as_str(), *id))
        .collect();
    let unwired = index.unwired(&candidates, &new_paths);
    for (side, facts, id) in
        added.iter().filter(|(side, _, id)| unwired.contains(&(side.path.as_str(), *id)))
    {
        let symbol = &facts.symbols[*id as usize];
        let owner = &facts.symbols[symbol.parent as usize];
        let is_part = symbol.parent != 0
            && unwired.iter().any(|(path, other)| {
                *path == side.path && facts.symbols[*other as usize].name == owner.name
            });
        let is_listed = |list: Piece| {
            list.text().starts_with("__all__") && literals(list).any(|name| name == symbol.text)
        };
        if is_part
            || is_named_elsewhere(change, &symbol.text, "")
            || side.product(Role::Assignment).any(is_listed)
        {
            continue;
        }
        let mentions = change
            .new()
            .flat_map(|side| side.product(Role::Name))
            .filter(|name| name.text() == symbol.text)
            .count();
        let is_private = match side.family() {
            "python" => symbol.text.starts_with('_'),
            _ => !symbol.flags.has(Flags::PUBLIC) && !symbol.signature.starts_with("pub"),
        };
        let is_sure = is_private
            && mentions == 1
            && symbol.kind == Kind::Function
            && facts.error_lines.is_empty()
            && !side.text().contains("macro_rules")
            && !is_mentioned_nearby(&index, symbol, side);
        let evidence = format!(
            "No entry point or public surface leads to {}; a call from a test does not count.",
            quote(&facts.qualified(*id, "."))
        );
        findings.push(
            Rule::Unwired
                .at(&side.path, symbol.line, &facts.qualified(*id, "."), evidence)
                .defect_if(is_sure),
        );
    }
    Ok(findings)
}

type Definition<'a> = (&'a Side, &'a Facts, SymbolId);

/// The product's functions, methods and types that are in no function, and whatever else it offers.
fn definitions(side: &Side) -> impl Iterator<Item = Definition<'_>> {
    side.facts().into_iter().flat_map(move |facts| {
        let is_outer = |symbol: &Symbol| {
            std::iter::successors(Some(symbol.parent), |id| {
                (*id != 0).then(|| facts.symbols[*id as usize].parent)
            })
            .all(|id| {
                !facts.symbols[id as usize].kind.is_callable()
                    && facts.symbols[id as usize].kind != Kind::Variable
            })
        };
        let is_code = move |symbol: &Symbol| {
            (matches!(symbol.kind, Kind::Function | Kind::Method | Kind::Type | Kind::Interface)
                || matches!(symbol.kind, Kind::Import | Kind::Variable)
                    && symbol.parent == 0
                    && symbol.flags.has(Flags::PUBLIC))
                && !symbol.flags.has(Flags::TEST)
                && is_outer(symbol)
        };
        facts
            .symbols
            .iter()
            .zip(0..)
            .filter(move |(symbol, _)| is_code(symbol))
            .map(move |(_, id)| (side, facts, id))
    })
}

fn dangling(index: &Index, (side, facts, id): &Definition) -> Vec<Finding> {
    let symbol = &facts.symbols[*id as usize];
    let owner = (symbol.parent != 0).then(|| facts.symbols[symbol.parent as usize].text.as_str());
    let may_be_built_in = symbol.kind == Kind::Import || BUILT_IN.contains(&symbol.text.as_str());
    let sites =
        index.dangling(Removal { path: &side.path, name: &symbol.text, owner, may_be_built_in });
    let evidence = format!(
        "It uses {}, which the change removes from {}.",
        quote(&facts.qualified(*id, ".")),
        side.path
    );
    sites
        .into_iter()
        .take(MAX_SITES)
        .map(|(path, line)| {
            Rule::DanglingUse.at(path, line, &symbol.text, &evidence).defect_if(owner.is_none())
        })
        .collect()
}

fn is_mentioned_nearby(index: &Index, symbol: &Symbol, side: &Side) -> bool {
    index
        .files_mentioning(&symbol.text)
        .any(|path| path != side.path && !savant_code_map::is_test_path(path))
}

/// Whether it is started by itself, as a script or a build target is.
fn is_program(side: &Side) -> bool {
    let has_entry = side.facts().is_some_and(|facts| {
        facts.symbols.iter().any(|symbol| symbol.parent == 0 && symbol.text == "main")
    });
    has_entry
        || side.text().starts_with("#!")
        || contains_any(&side.text(), &["__main__", "require.main", "process.argv"])
        || side.path.split('/').any(|part| part == "bin")
        || file_name(&side.path).starts_with("__")
}

/// Whether it is in a folder where frameworks look for modules by themselves.
fn is_found_by_name(subject: &Subject, side: &Side) -> bool {
    const FOUND_BY_NAME: &[&str] = &[
        "pages", "app", "routes", "api", "plugins", "commands", "middleware", "functions",
        "templatetags", "workers",
    ];
    let folder = savant_code_map::folder_of(&side.path);
    side.family() != "rust"
        && folder
            .split('/')
            .skip(usize::from(side.family() == "python"))
            .any(|part| FOUND_BY_NAME.contains(&part))
        && subject.snapshots.holds(&subject.base, folder.as_ref())
}

/// Whether a setting, a template or a text in the code names it, as for a look-up at run time.
fn is_named_elsewhere(change: &Change, name: &str, except: &str) -> bool {
    let files = change.files.iter().filter(|file| {
        !file.is_prose() && file.path != except && !savant_code_map::is_test_path(&file.path)
    });
    files.filter_map(|file| file.new.as_ref()).any(|side| match side.outline() {
        None => words(&side.text()).any(|word| word == name),
        Some(outline) => {
            let looks_up = contains_any(
                outline.text(),
                &[
                    "getattr(", "globals()", "import_module", "this[", "import(", "MethodByName",
                    "new URL(", "Worker(",
                ],
            );
            let is_prefix =
                |text: &str| text.len() > 2 && text.ends_with('_') && name.starts_with(text);
            side.product(Role::Text).filter(|_| looks_up).filter_map(literal).any(|text| {
                !text.contains(' ') && words(&text).any(|word| word == name || is_prefix(word))
            })
        }
    })
}
