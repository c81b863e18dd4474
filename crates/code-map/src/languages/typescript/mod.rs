//! TypeScript and JavaScript, which one grammar reads: how their imports map to files.

mod declarations;
mod expressions;
mod modules;
mod types;

use std::borrow::Cow;

use serde_json::Value;

use super::Language;
use crate::builder::Builder;
use crate::project::{folder_of, folders_above, join};
use crate::syntax::Node;
use crate::{Module, Project};

const ENDINGS: &[&str] = &["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"];
const PACKAGE: &str = "package.json";
/// A package's entry often names the built file, whose source is in `src`.
const BUILD_FOLDERS: &[&str] = &["dist/esm/", "dist/cjs/", "dist/", "build/", "lib/", "out/"];

pub struct TypeScript;

impl Language for TypeScript {
    fn family(&self) -> &'static str {
        "typescript"
    }

    fn endings(&self) -> &'static [&'static str] {
        ENDINGS
    }

    fn grammar(&self, path: &str) -> tree_sitter::Language {
        if has_casts(path) {
            tree_sitter_typescript::LANGUAGE_TYPESCRIPT
        } else {
            tree_sitter_typescript::LANGUAGE_TSX
        }
        .into()
    }

    /// With no semicolon, a signature that starts with `<T>` is taken as a part of the line before.
    fn mended<'t>(&self, path: &str, text: &'t str) -> Cow<'t, str> {
        if !has_casts(path) || !text.contains(" <") && !text.contains("\t<") {
            return text.into();
        }
        let mut before = "";
        let pieces = text.split_inclusive('\n').flat_map(|line| {
            let code = line.split(" //").next().unwrap_or(line).trim();
            let is_complete = before
                .ends_with(|end: char| end.is_alphanumeric() || ">])}\"'".contains(end))
                && !before.ends_with("=>")
                && !before.ends_with("extends");
            let starts_signature = code.starts_with('<')
                && !code.starts_with("<=")
                && !code.starts_with("<<")
                && !code.starts_with("< ");
            before = if code.is_empty() || code.starts_with(['/', '*']) { before } else { code };
            [if is_complete && starts_signature { ";" } else { "" }, line]
        });
        pieces.collect::<String>().into()
    }

    fn read(&self, root: Node, b: &mut Builder) {
        modules::program(root, b);
    }

    fn import(&self, written: &str, from: &str, project: &dyn Project) -> Option<Module> {
        let found = match written.starts_with('.') {
            true => file(&join(folder_of(from), written), project),
            false => mapped(written, from, project).or_else(|| in_package(written, project)),
        };
        found.map(Module::File)
    }

    fn separates_types(&self) -> bool {
        true
    }

    fn is_surface(&self, path: &str, project: &dyn Project) -> bool {
        let folder =
            folders_above(path).find(|folder| project.manifest(&join(folder, PACKAGE)).is_some());
        let Some((folder, manifest)) = folder.map(|folder| (folder, join(folder, PACKAGE))) else {
            return true;
        };
        let entries = project.remembered(&manifest, &|| {
            json(&manifest, project)
                .iter()
                .flat_map(|manifest| entries(folder, manifest, None, project))
                .collect()
        });
        // With no entry to go by, as in an application that a framework starts, any export may be one.
        entries.is_empty() || entries.iter().any(|entry| entry == path)
    }
}

/// Only in such files can `<T>x` be a cast, and so not JSX.
fn has_casts(path: &str) -> bool {
    path.to_lowercase().ends_with("ts")
}

fn json(path: &str, project: &dyn Project) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(&project.manifest(path)?, &Default::default()).ok()
}

fn file(path: &str, project: &dyn Project) -> Option<String> {
    let stem = path
        .rsplit_once('.')
        .filter(|(_, ending)| ENDINGS.contains(ending))
        .map_or(path, |(stem, _)| stem.trim_end_matches(".d"));
    let with = |stem: String| {
        ENDINGS.iter().chain(&["d.ts"]).map(move |ending| format!("{stem}.{ending}"))
    };
    [path.to_owned()]
        .into_iter()
        .chain(with(stem.into()))
        .chain(with(join(path, "index")))
        .find(|candidate| project.has(candidate))
}

/// `target` with what the `*` of `pattern` matches in `written`.
fn substitute(pattern: &str, written: &str, target: &str) -> Option<String> {
    let Some((before, after)) = pattern.split_once('*') else {
        return (pattern == written).then(|| target.into());
    };
    Some(target.replacen('*', written.strip_prefix(before)?.strip_suffix(after)?, 1))
}

/// By `paths` and `baseUrl` in the nearest `tsconfig.json`, and in those that it extends.
fn mapped(written: &str, from: &str, project: &dyn Project) -> Option<String> {
    let mut nearest = folders_above(from).flat_map(|folder| {
        ["tsconfig.json", "tsconfig.app.json", "jsconfig.json"].map(|name| join(folder, name))
    });
    nearest.find_map(|path| {
        let load = |path: String| Some((json(&path, project)?, path));
        let extended = |(config, path): &(Value, String)| {
            load(join(
                folder_of(path),
                &format!("{}.json", config["extends"].as_str()?.trim_end_matches(".json")),
            ))
        };
        let chain: Vec<_> = std::iter::successors(load(path), extended).take(8).collect();
        let option = |name| {
            chain.iter().find_map(|(config, path)| {
                Some((config["compilerOptions"].get(name)?, folder_of(path)))
            })
        };
        let base = option("baseUrl").and_then(|(url, folder)| Some(join(folder, url.as_str()?)));
        let by_paths = option("paths").and_then(|(paths, folder)| {
            let targets = paths.as_object()?.iter().flat_map(|(pattern, targets)| {
                targets.as_array().into_iter().flatten().map(move |target| (pattern, target))
            });
            let mut paths = targets
                .filter_map(|(pattern, target)| substitute(pattern, written, target.as_str()?));
            paths.find_map(|path| file(&join(base.as_deref().unwrap_or(folder), &path), project))
        });
        by_paths.or_else(|| file(&join(base.as_deref()?, written), project))
    })
}

/// In a package of the same repository.
fn in_package(written: &str, project: &dyn Project) -> Option<String> {
    project.folders_with(PACKAGE).into_iter().find_map(|folder| {
        let path = join(folder, PACKAGE);
        let name = written
            .split('/')
            .take(if written.starts_with('@') { 2 } else { 1 })
            .collect::<Vec<_>>()
            .join("/");
        let manifest = project
            .manifest(&path)
            .filter(|text| text.contains(&name))
            .and_then(|_| json(&path, project))?;
        let inner = written.strip_prefix(manifest["name"].as_str().filter(|own| *own == name)?)?;
        let plain =
            || ["src", ""].iter().find_map(|root| file(&join(&join(folder, root), inner), project));
        entries(folder, &manifest, Some(&format!(".{inner}")), project)
            .into_iter()
            .next()
            .or_else(plain)
    })
}

/// The source files that a package offers as `subpath`, or as anything.
fn entries(
    folder: &str,
    manifest: &Value,
    subpath: Option<&str>,
    project: &dyn Project,
) -> Vec<String> {
    fn leaves(value: &Value) -> Vec<&str> {
        value.as_object().map_or(value.as_str().into_iter().collect(), |conditions| {
            conditions.values().flat_map(leaves).collect()
        })
    }
    let exports = manifest["exports"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (if key.starts_with('.') { key.as_str() } else { "." }, value));
    let main = ["exports", "source", "module", "main", "types"]
        .into_iter()
        .map(|key| (".", &manifest[key]))
        .filter(|(_, value)| value.is_string());
    let targets = exports
        .chain(main)
        .flat_map(|(key, value)| leaves(value).into_iter().map(move |target| (key, target)));
    let targets = targets.filter_map(|(key, target)| {
        subpath.map_or(Some(target.into()), |subpath| substitute(key, subpath, target))
    });
    let sources = targets.filter_map(|target| {
        let target = target.trim_start_matches("./");
        let built = BUILD_FOLDERS
            .iter()
            .filter_map(|built| target.strip_prefix(built))
            .map(|rest| format!("src/{}", rest.trim_start_matches("src/")));
        built.chain([target.into()]).find_map(|source| file(&join(folder, &source), project))
    });
    sources.collect()
}
