//! Uses of what the change takes away, or of what was never there.

use std::collections::{BTreeMap, HashSet};

use savant_code_map::{Flags, Kind, Piece, Role, Slot};
use savant_common::Finding;
use savant_knowledge_graph::{Index, Removal};

use super::definition::Definition;
use crate::change::{Change, Side};
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::contains_any;

/// Names that projects define or import until their language has them.
const BUILT_IN: &[&str] = &[
    "min", "max", "clear", "any", "all", "abs", "sum", "round", "open", "input", "format", "next",
    "filter", "map", "range", "zip", "print", "str", "anext", "int", "bytes", "object", "super",
    "reduce", "TimeoutError", "ExceptionGroup", "fetch", "structuredClone", "atob", "btoa",
    "crypto", "Request", "Response", "URL", "Result", "Option", "Error", "Event",
];
const PYTHON_BUILT_IN: &str = "abs aiter all anext any ascii basestring bin bool breakpoint bytearray \
    bytes callable chr classmethod compile complex copyright credits delattr \
    dict dir display divmod enumerate eval exec exit filter float format \
    frozenset get_ipython getattr gettext globals hasattr hash help hex id \
    input int isinstance issubclass iter len license list locals long map \
    max memoryview min next ngettext object oct open ord pow print property \
    quit range raw_input repr reveal_type reversed round set setattr slice \
    sorted staticmethod str sum super tuple type unichr unicode vars xrange \
    zip";
/// Of the uses of one removed definition.
const MAX_SITES: usize = 5;

/// The definitions that are gone from their files, or that those no longer offer.
pub(super) fn removed<'d, 'a>(
    old: &'d [Definition<'a>],
    new: &[Definition],
) -> Vec<&'d Definition<'a>> {
    let key = |definition: &Definition| {
        (
            definition.side.path.clone(),
            definition.name(),
            definition.symbol().flags.has(Flags::LOCAL),
        )
    };
    let remaining: HashSet<_> = new.iter().map(key).collect();
    let remains = |(path, name, is_local): (String, String, bool)| {
        remaining.contains(&(path.clone(), name.clone(), false))
            || is_local && remaining.contains(&(path, name, true))
    };
    old.iter().filter(|definition| !remains(key(definition))).collect()
}

pub(super) fn dangling(index: &Index, definition: &Definition) -> Vec<Finding> {
    let (symbol, path) = (definition.symbol(), &definition.side.path);
    let owner = definition.owner().map(|owner| owner.text.as_str());
    let may_be_built_in = symbol.kind == Kind::Import || BUILT_IN.contains(&symbol.text.as_str());
    let sites = index.dangling(Removal { path, name: &symbol.text, owner, may_be_built_in });
    let evidence = format!("It uses {}, which {path} no longer offers.", quote(&definition.name()));
    // A type may get a method in ways that cannot be seen.
    let describe = |(path, line)| {
        Rule::DanglingUse.at(path, line, &symbol.text, &evidence).defect_if(owner.is_none())
    };
    sites.into_iter().take(MAX_SITES).map(describe).collect()
}

/// Python finds out only when it gets there that a name is bound to nothing.
pub(super) fn unbound_names(change: &Change) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (file, side) in change.files.iter().filter_map(|file| Some((file, file.new.as_ref()?))) {
        if side.family() != "python"
            || contains_any(&side.text(), &["import *", "globals()"])
            || side.facts().is_none_or(|facts| !facts.error_lines.is_empty())
        {
            continue;
        }
        let mut mentions: BTreeMap<&str, Vec<Piece>> = BTreeMap::new();
        let is_in_member =
            |name: Piece| name.parent().is_some_and(|parent| parent.is(Role::Member));
        side.product(Role::Name)
            .filter(|name| !(is_in_member(*name) && name.previous().is_some()))
            .for_each(|name| mentions.entry(name.text()).or_default().push(name));
        let is_read = |name: &Piece| name.slot() == Slot::Callee || is_in_member(*name);
        let is_given = |name: &str| {
            PYTHON_BUILT_IN.split(' ').any(|known| known == name)
                || !name.starts_with(char::is_lowercase)
        };
        for (name, uses) in
            mentions.iter().filter(|(name, uses)| uses.iter().all(is_read) && !is_given(name))
        {
            let old_symbols =
                file.old.iter().filter_map(Side::facts).flat_map(|facts| &facts.symbols);
            let evidence = match old_symbols
                .filter(|symbol| symbol.text == *name)
                .map(|symbol| symbol.kind)
                .next()
            {
                Some(Kind::Import) => {
                    format!("It uses {}, which is no longer imported.", quote(name))
                }
                None if uses.iter().all(|used| side.differs_at(*used)) => {
                    format!("It uses {}, which is neither defined nor imported.", quote(name))
                }
                _ => continue,
            };
            findings.push(
                Rule::DanglingUse.at(&side.path, uses[0].line(), name, evidence).defect_if(true),
            );
        }
    }
    findings
}
