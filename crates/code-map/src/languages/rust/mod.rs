//! Rust: how its modules map to files.

mod expressions;
mod items;
mod types;

use toml_edit::DocumentMut;

use super::Language;
use crate::builder::Builder;
use crate::project::{folder_of, folders_above, join};
use crate::syntax::Node;
use crate::{Module, Name, Project};

const MANIFEST: &str = "Cargo.toml";
/// Each file directly in one of these is a crate of its own.
const TARGET_FOLDERS: &[&str] = &["bin", "tests", "examples", "benches"];

pub struct Rust;

impl Language for Rust {
    fn family(&self) -> &'static str {
        "rust"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn read(&self, root: Node, b: &mut Builder) {
        items::sequence(root, b);
        items::see_through_aliases(b);
    }

    fn separator(&self) -> &'static str {
        "::"
    }

    fn wraps_optionals(&self) -> bool {
        true
    }

    /// The reader writes `crate`, `super`, `mod PATH` for a declaration, and `file PATH` for `#[path]`.
    fn import(&self, written: &str, from: &str, project: &dyn Project) -> Option<Module> {
        let path = match written.split_once(' ') {
            Some(("file", path)) => Some(join(folder_of(from), path)),
            Some((_, path)) => {
                let folders = [from.trim_end_matches(".rs"), folder_of(from)];
                let candidates = folders.into_iter().flat_map(|folder| {
                    [format!("{path}.rs"), format!("{path}/mod.rs")].map(|file| join(folder, &file))
                });
                candidates.into_iter().find(|file| project.has(file))
            }
            None if written == "super" => parent(from, project),
            None => std::iter::successors(Some(from.to_owned()), |file| parent(file, project))
                .take(64)
                .last(),
        };
        path.map(Module::File)
    }

    fn ambient(&self, from: &str, project: &dyn Project) -> Vec<(Name, Module)> {
        let library = |folder| {
            let manifest = manifest(folder, project)?;
            let field = |table, key| manifest.get(table)?.get(key)?.as_str();
            let root = join(folder, field("lib", "path").unwrap_or("src/lib.rs"));
            project.has(&root).then_some((
                crate_name(field("lib", "name").or(field("package", "name"))?),
                Module::File(root),
            ))
        };
        let mut crates: Vec<_> =
            project.folders_with(MANIFEST).into_iter().filter_map(library).collect();
        let own = folders_above(from).find_map(|folder| manifest(folder, project));
        let tables = own
            .iter()
            .flat_map(|own| {
                ["dependencies", "dev-dependencies"].map(|table| own.get(table)?.as_table_like())
            })
            .flatten();
        for (key, entry) in tables.flat_map(|table| table.iter()) {
            let package = entry.get("package").and_then(|name| name.as_str()).map(crate_name);
            crates.extend(
                crates
                    .iter()
                    .find(|(name, _)| Some(*name) == package)
                    .map(|(_, root)| (crate_name(key), root.clone())),
            );
        }
        crates
    }

    fn separates_types(&self) -> bool {
        true
    }

    fn is_surface(&self, path: &str, _: &dyn Project) -> bool {
        path.rsplit('/').next() == Some("lib.rs")
    }
}

fn crate_name(package: &str) -> Name {
    Name::of(&package.replace('-', "_"))
}

fn manifest(folder: &str, project: &dyn Project) -> Option<DocumentMut> {
    project.manifest(&join(folder, MANIFEST))?.parse().ok()
}

/// The file that declares this one as a module.
fn parent(file: &str, project: &dyn Project) -> Option<String> {
    let module = file.strip_suffix("/mod.rs").unwrap_or(file.trim_end_matches(".rs"));
    let (folder, name) = module.rsplit_once('/').unwrap_or(("", module));
    let usual = [
        join(folder, "mod.rs"),
        format!("{folder}.rs"),
        join(folder, "lib.rs"),
        join(folder, "main.rs"),
    ];
    let is_target_folder = TARGET_FOLDERS.contains(&folder.rsplit('/').next().unwrap_or_default());
    let targets = project
        .below(folder)
        .iter()
        .filter(|other| is_target_folder && folder_of(other) == folder)
        .cloned();
    let declaring = usual
        .iter()
        .cloned()
        .chain(targets)
        .find(|other| other != file && project.declares(other, Name::of(name)));
    // It may be declared by a macro, or under another name with `#[path]`.
    let is_root = ["lib", "main", "build"].contains(&name) || is_target_folder;
    declaring
        .or_else(|| usual.into_iter().find(|other| !is_root && other != file && project.has(other)))
}
