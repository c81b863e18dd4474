//! Both sides of each file that differs between two trees, parsed where it is code.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::Duration;

use rayon::prelude::*;
use savant_code_map::{Facts, Flags, Kind, Outline, Piece, Role, Skip, is_test_path, language_of};
use savant_common::TreeId;
use savant_common::text::decode;
use savant_workspace::{SnapshotError, Snapshots};
use similar::{DiffTag, TextDiff};

use crate::functions::{Function, functions};
use crate::syntax::is_test_only;

/// Past this much changed code, the rest is not parsed.
const MAX_PARSED_FILES: usize = 3_000;
const PROSE: &[&str] = &["md", "rst", "txt", "adoc"];

pub(crate) struct Change {
    pub files: Vec<File>,
    /// Names in the product's code that are only in the old version, and only in the new.
    pub gone: HashSet<String>,
    pub fresh: HashSet<String>,
    /// The names of the modules between which definitions have moved.
    pub reshuffled: HashSet<String>,
}

pub(crate) struct File {
    pub path: String,
    pub old: Option<Side>,
    pub new: Option<Side>,
}

pub(crate) struct Side {
    pub path: String,
    pub bytes: Vec<u8>,
    code: Result<(Facts, Outline), Skip>,
    /// The lines, from 1, that the other side lacks.
    pub own_lines: Vec<Range<u32>>,
}

impl Change {
    pub fn between(
        snapshots: &Snapshots,
        base: &TreeId,
        tree: &TreeId,
    ) -> Result<Self, SnapshotError> {
        let (_span, paths) =
            (tracing::info_span!("parse").entered(), snapshots.differing(base, tree)?);
        let read = |(index, path): (usize, &std::path::PathBuf)| {
            let path = path.to_string_lossy();
            let side = |tree| {
                Some(Side::new(&path, snapshots.read(tree, &path)?, index < MAX_PARSED_FILES))
            };
            let (old, new) = rayon::join(|| side(base), || side(tree));
            File::new(path.to_string(), old, new)
        };
        Ok(Self::of(savant_knowledge_graph::on_workers(|| {
            paths.par_iter().enumerate().with_max_len(1).map(read).collect()
        })))
    }

    pub fn of(files: Vec<File>) -> Self {
        let mut change =
            Self { files, gone: HashSet::new(), fresh: HashSet::new(), reshuffled: HashSet::new() };
        let [old, new] = [change.old().collect::<Vec<_>>(), change.new().collect()];
        let words = |sides: &[&Side]| -> HashSet<String> {
            let names: HashSet<&str> =
                sides.iter().flat_map(|side| side.product(Role::Name)).map(Piece::text).collect();
            names
                .into_iter()
                .chain(
                    sides
                        .iter()
                        .filter(|side| side.is_product())
                        .map(|side| module_name(&side.path)),
                )
                .map(Into::into)
                .collect()
        };
        let defined = |sides: &[&Side]| -> BTreeSet<(String, String)> {
            sides
                .iter()
                .flat_map(|side| {
                    side.definitions().map(|name| (name.to_owned(), side.path.clone()))
                })
                .collect()
        };
        let (words, defined) = ([words(&old), words(&new)], [defined(&old), defined(&new)]);
        let places = |side: usize, name: &str| -> Vec<&str> {
            defined[side]
                .range((name.to_owned(), String::new())..)
                .take_while(|(other, _)| other == name)
                .map(|(_, path)| path.as_str())
                .collect()
        };
        let only = |side: usize| -> HashSet<String> {
            let undefined = defined[side]
                .iter()
                .map(|(name, _)| name)
                .filter(|name| places(1 - side, name).is_empty());
            words[side].difference(&words[1 - side]).chain(undefined).cloned().collect()
        };
        let moved = defined[0].difference(&defined[1]).flat_map(|(name, from)| {
            places(1, name).into_iter().flat_map(move |to| [from.as_str(), to])
        });
        let (gone, fresh, reshuffled) =
            (only(0), only(1), moved.map(|path| module_name(path).to_owned()).collect());
        (change.gone, change.fresh, change.reshuffled) = (gone, fresh, reshuffled);
        change
    }

    pub fn old(&self) -> impl Iterator<Item = &Side> {
        self.files.iter().filter_map(|file| file.old.as_ref())
    }

    #[expect(
        clippy::new_ret_no_self,
        clippy::wrong_self_convention,
        reason = "it is the opposite of `old`"
    )]
    pub fn new(&self) -> impl Iterator<Item = &Side> {
        self.files.iter().filter_map(|file| file.new.as_ref())
    }

    /// Whether the old version defined something that the new one does not, or not in the same
    /// place.
    pub fn renames_or_moves(&self) -> bool {
        let is_renamed = |side: &Side| {
            side.is_product() && self.gone.contains(module_name(&side.path))
                || side.product(Role::Name).any(|name| self.gone.contains(name.text()))
        };
        let has_new_owner = |old: Function| {
            self.new().flat_map(functions).any(|new| {
                new.name == old.name && new.side.differs_at(new.piece) && !new.is_same_as(&old)
            })
        };
        !self.reshuffled.is_empty()
            || self.old().any(is_renamed)
            || self
                .old()
                .flat_map(functions)
                .filter(|old| old.side.differs_at(old.piece))
                .any(has_new_owner)
    }
}

/// The name by which other code imports a file.
pub(crate) fn module_name(path: &str) -> &str {
    let mut parts = path.rsplit('/').map(|part| part.split('.').next().unwrap_or(part));
    let is_by_folder =
        |name: &str| path.ends_with(".go") || ["__init__", "index", "mod"].contains(&name);
    parts.next().filter(|name| !is_by_folder(name)).or_else(|| parts.next()).unwrap_or_default()
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl File {
    pub fn new(path: String, mut old: Option<Side>, mut new: Option<Side>) -> Self {
        let [before, after] = [&old, &new]
            .map(|side| side.as_ref().map(|side| side.text().into_owned()).unwrap_or_default());
        let [before, after]: [Vec<&str>; 2] =
            [&before, &after].map(|text| text.lines().map(str::trim_end).collect());
        let diff =
            TextDiff::configure().timeout(Duration::from_millis(500)).diff_slices(&before, &after);
        let lines = |range: Range<usize>| range.start as u32 + 1..range.end as u32 + 1;
        for op in diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal) {
            for (side, range) in [(&mut old, op.old_range()), (&mut new, op.new_range())] {
                side.iter_mut()
                    .filter(|_| !range.is_empty())
                    .for_each(|side| side.own_lines.push(lines(range.clone())));
            }
        }
        Self { path, old, new }
    }

    pub fn is_prose(&self) -> bool {
        let (stem, ending) = file_name(&self.path).rsplit_once('.').unwrap_or_default();
        let is_listing = ["requirements", "CMakeLists", "constraints"]
            .iter()
            .any(|start| stem.starts_with(start));
        PROSE.contains(&ending.to_lowercase().as_str()) && !is_listing && !is_test_path(&self.path)
    }

    pub fn is_code(&self) -> bool {
        self.sides().any(|side| side.outline().is_some())
    }

    /// Where the change to it starts.
    pub fn first_line(&self) -> u32 {
        self.new
            .iter()
            .chain(&self.old)
            .find_map(|side| side.own_lines.first())
            .map_or(1, |lines| lines.start)
    }

    pub fn sides(&self) -> impl Iterator<Item = &Side> {
        self.old.iter().chain(&self.new)
    }
}

impl Side {
    pub fn new(path: &str, bytes: Vec<u8>, is_parsed: bool) -> Self {
        let code =
            if is_parsed { savant_code_map::read_closely(path, &bytes) } else { Err(Skip::Huge) };
        Self { path: path.into(), bytes, code, own_lines: Vec::new() }
    }

    /// Empty for a binary file.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        Some(decode(&self.bytes)).filter(|text| !text.contains('\0')).unwrap_or_default()
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.code.as_ref().ok().map(|(facts, _)| facts)
    }

    pub fn outline(&self) -> Option<&Outline> {
        self.code.as_ref().ok().map(|(_, outline)| outline)
    }

    /// Why it was not parsed, though its name says that it is code.
    pub fn skipped(&self) -> Option<Skip> {
        language_of(&self.path).and(self.code.as_ref().err().copied())
    }

    pub fn family(&self) -> &'static str {
        language_of(&self.path).map_or("", |language| language.family())
    }

    /// Whether it is code, and no test file.
    pub fn is_product(&self) -> bool {
        self.code.is_ok() && !is_test_path(&self.path)
    }

    /// What stands at its top, each with whether it is there only for tests.
    pub fn items(&self) -> impl Iterator<Item = (Piece<'_>, bool)> {
        let is_test = is_test_path(&self.path);
        let items = self.outline().into_iter().flat_map(|outline| outline.root().parts());
        items
            .filter(|item| !item.is(Role::Attribute) || item.text().starts_with("#!"))
            .map(move |item| (item, is_test || is_test_only(item)))
    }

    /// The pieces with this role, apart from tests.
    pub fn product(&self, role: Role) -> impl Iterator<Item = Piece<'_>> {
        let items = self.items().filter(|(_, is_test)| !is_test).map(|(item, _)| item);
        items
            .flat_map(|item| {
                item.attributes()
                    .into_iter()
                    .filter(move |before| !item.holds(*before))
                    .chain([item])
            })
            .flat_map(move |item| item.each(role))
    }

    /// Whether the product's code in it defines this name.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions().any(|own| own == name)
    }

    fn definitions(&self) -> impl Iterator<Item = &str> {
        let symbols = self.facts().into_iter().flat_map(|facts| &facts.symbols);
        let own = symbols.filter(|symbol| {
            !symbol.flags.has(Flags::TEST)
                && !matches!(symbol.kind, Kind::File | Kind::Import | Kind::Glob | Kind::Impl)
        });
        // `const { a } = require(…)` defines nothing.
        own.filter(|symbol| symbol.kind != Kind::Variable || !symbol.signature.contains("require("))
            .map(|symbol| symbol.text.as_str())
    }

    /// Whether any of its lines from `first` to `last` is one that the other side lacks.
    pub fn differs_in(&self, first: u32, last: u32) -> bool {
        self.own_lines
            .get(self.own_lines.partition_point(|lines| lines.end <= first))
            .is_some_and(|lines| lines.start <= last)
    }

    pub fn differs_at(&self, piece: Piece) -> bool {
        self.differs_in(piece.line(), piece.last_line())
    }

    /// The whole line on which a piece of it starts.
    pub fn line_of(&self, piece: Piece) -> &str {
        let (text, start) = (self.outline().map_or("", Outline::text), piece.bytes().start);
        text[text[..start].rfind('\n').map_or(0, |end| end + 1)..]
            .lines()
            .next()
            .unwrap_or_default()
    }

    /// The lines that the other side lacks, each with its number.
    pub fn own_text(&self) -> Vec<(u32, String)> {
        (1..)
            .zip(self.text().lines())
            .filter(|(number, _)| self.differs_in(*number, *number))
            .map(|(number, line)| (number, line.to_owned()))
            .collect()
    }
}
