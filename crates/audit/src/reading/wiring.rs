//! New code that nothing leads to.

use std::collections::{HashMap, HashSet};

use savant_code_map::{Flags, Kind, Piece, Role, Slot, Symbol, folder_of, is_test_path};
use savant_common::Finding;
use savant_common::text::decode;
use savant_knowledge_graph::Index;

use super::definition::{Definition, definitions};
use super::{is_shipped, removals};
use crate::change::{Change, Side, file_name, module_name};
use crate::functions::{Function, functions};
use crate::rule::{Rule, Weighed, quote};
use crate::syntax::{bare, condition, contains_any, literal, literals, words};
use crate::{AuditError, Subject};

/// Where frameworks look for modules by themselves.
const SEARCHED_FOLDERS: &[&str] = &[
    "pages", "app", "routes", "api", "plugins", "commands", "middleware", "functions",
    "templatetags", "workers",
];
/// Ways to find code by a name that is only text.
const LOOK_UPS: &[&str] = &[
    "getattr(", "globals()", "import_module", "this[", "import(", "MethodByName", "new URL(",
    "Worker(",
];

pub(super) fn read(subject: &Subject, change: &Change) -> Result<Vec<Finding>, AuditError> {
    let [old, new]: [Vec<Definition>; 2] = [
        change.old().flat_map(definitions).collect(),
        change.new().flat_map(definitions).collect(),
    ];
    let removed = removals::removed(&old, &new);
    let known: HashSet<_> =
        old.iter().map(|definition| (definition.name(), definition.side.family())).collect();
    let is_new = |definition: &&Definition| {
        !known.contains(&(definition.name(), definition.side.family()))
            && !removed.iter().any(|old| has_taken_the_place_of(definition, old))
    };
    let added: Vec<Definition> = new
        .iter()
        .filter(|definition| definition.is_code() && is_shipped(definition.side))
        .filter(is_new)
        .copied()
        .collect();
    let mut findings = removals::unbound_names(change);
    if !removed.is_empty() || !added.is_empty() {
        let index = subject.index()?;
        findings.extend(
            removed.into_iter().flat_map(|definition| removals::dangling(&index, definition)),
        );
        findings.extend(Wiring::new(subject, change, &index).unwired(&added));
    }
    Ok(findings)
}

/// As a function that is only renamed has.
fn has_taken_the_place_of(new: &Definition, old: &Definition) -> bool {
    let size = |symbol: &Symbol| {
        (symbol.kind, symbol.last_line - symbol.first_line, symbol.parameters.len())
    };
    old.side.path == new.side.path
        && old.symbol().line.abs_diff(new.symbol().line) < 20
        && size(old.symbol()) == size(new.symbol())
}

struct Wiring<'a> {
    subject: &'a Subject<'a>,
    change: &'a Change,
    index: &'a Index,
    new_files: Vec<&'a str>,
    functions: Vec<Function<'a>>,
    /// Each name in the changed files' product code, wherever it stands.
    mentions: HashMap<&'a str, Vec<Piece<'a>>>,
    /// The words in settings and templates, and in texts that code may look things up by.
    look_ups: HashSet<String>,
}

impl<'a> Wiring<'a> {
    fn new(subject: &'a Subject, change: &'a Change, index: &'a Index) -> Self {
        let (mut mentions, mut look_ups) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for side in change
            .files
            .iter()
            .filter(|file| !file.is_prose() && !is_test_path(&file.path))
            .flat_map(|file| &file.new)
        {
            side.product(Role::Name)
                .for_each(|name| mentions.entry(name.text()).or_default().push(name));
            let listed = side
                .product(Role::Assignment)
                .filter(|list| list.text().starts_with("__all__"))
                .flat_map(literals);
            let texts = side
                .outline()
                .is_some_and(|outline| contains_any(outline.text(), LOOK_UPS))
                .then(|| side.product(Role::Text).filter_map(literal));
            let data = side.outline().is_none().then(|| side.text().into_owned());
            for text in texts
                .into_iter()
                .flatten()
                .filter(|text| !text.contains(' '))
                .chain(listed)
                .chain(data)
            {
                look_ups.extend(words(&text).map(String::from));
            }
        }
        let new_files = change
            .files
            .iter()
            .filter(|file| file.old.is_none())
            .map(|file| file.path.as_str())
            .collect();
        Self {
            subject,
            change,
            index,
            new_files,
            functions: change.new().flat_map(functions).collect(),
            mentions,
            look_ups,
        }
    }

    fn unwired(&self, added: &[Definition]) -> Vec<Finding> {
        let modules = self
            .change
            .new()
            .filter(|side| added.iter().any(|definition| definition.side.path == side.path));
        let apart: Vec<&str> =
            modules.filter(|side| self.is_apart(side)).map(|side| side.path.as_str()).collect();
        let added: Vec<&Definition> = added
            .iter()
            .filter(|definition| !apart.contains(&definition.side.path.as_str()))
            .collect();
        let places: Vec<_> =
            added.iter().map(|definition| (definition.side.path.as_str(), definition.id)).collect();
        let unreached: HashSet<_> =
            self.index.unwired(&places, &self.new_files).into_iter().collect();
        let is_unwired = |definition: &&Definition| {
            (unreached.contains(&(definition.side.path.as_str(), definition.id))
                || self.is_only_for_show(definition))
                && !self.may_be_found(definition)
        };
        let unwired: Vec<&Definition> = added.into_iter().filter(is_unwired).collect();
        let is_part = |part: &Definition| {
            part.owner()
                .is_some_and(|owner| unwired.iter().any(|whole| whole.symbol().name == owner.name))
        };
        let describe = |definition: &&Definition| {
            let name = definition.name();
            let evidence = format!(
                "No entry point or public surface leads to {}; a call from a test does not count.",
                quote(&name)
            );
            Rule::Unwired
                .at(&definition.side.path, definition.symbol().line, &name, evidence)
                .defect_if(self.is_surely_unused(definition))
        };
        let modules = apart.iter().map(|path| {
            Rule::Unwired.at(path, 1, "", "Nothing in the product brings in this new module.")
        });
        modules
            .chain(unwired.iter().filter(|definition| !is_part(definition)).map(describe))
            .collect()
    }

    /// Whether it is a new module that nothing runs or imports.
    fn is_apart(&self, side: &Side) -> bool {
        let changed = || self.change.new().map(|side| side.path.as_str()).collect::<Vec<_>>();
        self.new_files.contains(&side.path.as_str())
            && !is_program(side)
            && !self.look_ups.contains(module_name(&side.path))
            && !self.is_in_searched_folder(side)
            && !self.index.is_included(&side.path, &changed(), &self.new_files)
    }

    fn is_in_searched_folder(&self, side: &Side) -> bool {
        let (Subject { snapshots, base, tree, .. }, folder) = (self.subject, folder_of(&side.path));
        // In Python, the first is the package's own name.
        let mut parts = folder.split('/').skip(usize::from(side.family() == "python"));
        let is_exported = || {
            snapshots
                .read(tree, "package.json")
                .is_some_and(|text| decode(&text).contains(&format!("{folder}/*")))
        };
        side.family() != "rust"
            && (parts.any(|part| SEARCHED_FOLDERS.contains(&part))
                && snapshots.holds(base, folder.as_ref())
                || is_exported())
    }

    fn mentions_of(&self, definition: &Definition) -> &[Piece<'a>] {
        self.mentions.get(definition.symbol().text.as_str()).map_or(&[], Vec::as_slice)
    }

    fn function_of(&self, definition: &Definition) -> Option<&Function<'a>> {
        let symbol = definition.symbol();
        self.functions.iter().find(|function| {
            function.name == symbol.text
                && function.side.path == definition.side.path
                && function.piece.last_line() == symbol.last_line
        })
    }

    /// Whether something that the graph does not show may call it.
    fn may_be_found(&self, definition: &Definition) -> bool {
        let name = definition.symbol().text.as_str();
        // As in `getattr(self, "do_" + verb)`.
        let mut prefixes =
            name.match_indices('_').map(|(at, _)| &name[..=at]).filter(|prefix| prefix.len() > 2);
        let is_in_macro = |mention: &Piece| {
            mention
                .ancestors()
                .any(|above| above.parent().is_some() && above.text().starts_with("macro_rules"))
        };
        self.look_ups.contains(name)
            || prefixes.any(|prefix| self.look_ups.contains(prefix))
            || name.starts_with('_') && name.ends_with('_')
            || self.mentions_of(definition).iter().any(is_in_macro)
            || self.is_in_searched_folder(definition.side)
                && definition.symbol().flags.has(Flags::PUBLIC)
                && definition.side.family() == "typescript"
            || self.function_of(definition).is_some_and(|function| {
                function.side.family() != "rust"
                    && super::stubs::is_abstract(function, &self.functions)
            })
    }

    /// Whether the product does mention it, but never to any effect.
    fn is_only_for_show(&self, definition: &Definition) -> bool {
        let (symbol, function) = (definition.symbol(), self.function_of(definition));
        let is_within_itself = |mention: &&Piece| match function {
            Some(function) => function.piece.holds(**mention),
            None => mention.ancestors().any(|above| {
                above.is(Role::Type)
                    && words(above.text().lines().next().unwrap_or_default())
                        .any(|word| word == symbol.text)
            }),
        };
        let uses: Vec<&Piece> = self
            .mentions_of(definition)
            .iter()
            .filter(|mention| !is_within_itself(mention))
            .collect();
        match function {
            Some(function) => {
                !uses.is_empty()
                    && uses.iter().all(|mention| self.has_no_effect(**mention, function))
            }
            None => {
                uses.is_empty()
                    && symbol.kind == Kind::Type
                    && definition.side.family() == "rust"
                    && !symbol.signature.contains("pub")
            }
        }
    }

    fn has_no_effect(&self, mention: Piece, function: &Function) -> bool {
        let is_false = |test: Piece| ["False", "false", "0"].contains(&test.text());
        let mentions = |name: Piece| {
            self.mentions
                .get(name.text())
                .filter(|_| name.is(Role::Name))
                .map_or(&[][..], Vec::as_slice)
        };
        let value_of = |name: &Piece<'a>| {
            name.parent()
                .filter(|_| name.slot() == Slot::Left)
                .and_then(|assignment| assignment.get(Slot::Right))
        };
        let is_off = |test: Piece| {
            is_false(test)
                || !test.text().contains(char::is_lowercase)
                    && matches!(mentions(test).iter().filter_map(value_of).collect::<Vec<_>>()[..], [only] if is_false(only))
        };
        let is_dead = |inner: Piece| match inner.parent() {
            Some(branch) if branch.is(Role::Branch) => {
                inner.slot() == Slot::Body && condition(branch).is_some_and(is_off)
            }
            Some(block) if block.is(Role::Block) => {
                !inner.is(Role::Function)
                    && inner.previous().is_some_and(|before| bare(before).is(Role::Return))
            }
            _ => false,
        };
        // A function that calls and changes nothing is there only for its result.
        let is_pure = function.body.all().all(|piece| {
            !matches!(piece.role(), Role::Call | Role::Throw | Role::Assignment | Role::Assert)
        }) && function.body.each(Role::Return).next().is_some();
        let value =
            mention.parent().filter(|call| call.is(Role::Call) && is_pure).unwrap_or(mention);
        let holder = value
            .ancestors()
            .take(3)
            .take_while(|above| !matches!(above.role(), Role::Call | Role::Arguments | Role::Block))
            .find(|above| above.is(Role::Assignment));
        let is_kept_for_nothing = |assignment: Piece| {
            let mut around = assignment.ancestors().filter(|above| above.parent().is_some());
            let is_private = match function.side.family() {
                "typescript" => around
                    .all(|above| above.is(Role::Function) || !above.text().starts_with("export")),
                _ => around.any(|above| above.is(Role::Function)),
            };
            let is_unread = assignment
                .get(Slot::Left)
                .is_some_and(|target| mentions(target).len() == 1 && is_private);
            is_unread || assignment.text().trim_start_matches("let ").starts_with("_ = ")
        };
        let is_discarded = value != mention
            && value.parent().is_some_and(|parent| {
                parent.is(Role::Statement)
                    || parent.is(Role::Block) && function.side.family() == "python"
            });
        mention.ancestors().any(is_dead) || is_discarded || holder.is_some_and(is_kept_for_nothing)
    }

    fn is_surely_unused(&self, definition: &Definition) -> bool {
        let Definition { side, facts, .. } = definition;
        let symbol = definition.symbol();
        let is_private = !symbol.flags.has(Flags::PUBLIC) && !symbol.signature.starts_with("pub");
        let is_named_by_others = || {
            self.index
                .files_mentioning(&symbol.text)
                .any(|path| path != side.path && !is_test_path(path))
        };
        is_private
            && symbol.kind == Kind::Function
            && self.mentions_of(definition).len() == 1
            && facts.error_lines.is_empty()
            && !is_named_by_others()
    }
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
