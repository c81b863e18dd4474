//! The packages that a change adds, and how to ask a registry about each.

use std::collections::BTreeSet;

use toml_edit::{DocumentMut, Item};

use crate::change::{Change, Side, file_name};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub(crate) registry: Registry,
    pub(crate) name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Registry {
    Crates,
    Npm,
    PyPi,
    Go,
}

impl std::str::FromStr for Package {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (registry, name) = text.trim().split_once(':').unwrap_or_default();
        let registry = match registry.to_lowercase().as_str() {
            "crates" => Some(Registry::Crates),
            "npm" => Some(Registry::Npm),
            "pypi" => Some(Registry::PyPi),
            "go" => Some(Registry::Go),
            _ => None,
        };
        let package = registry.map(|registry| Self { registry, name: name.trim().into() });
        package.filter(Self::is_plain).ok_or_else(|| {
            format!("`{text}` is not `crates:NAME`, `npm:NAME`, `pypi:NAME` or `go:NAME`, with no version")
        })
    }
}

impl Package {
    /// Whether a package manager would take it for a name, and not for an address or a path.
    fn is_plain(&self) -> bool {
        let name = match self.registry {
            Registry::Npm if let Some(scoped) = self.name.strip_prefix('@') => {
                scoped.replacen('/', "", 1)
            }
            Registry::Go => self.name.replace('/', ""),
            _ => self.name.clone(),
        };
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() < 200
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
    }

    /// The package manager's own command, which knows of private registries and proxies. Unless it
    /// runs `in_project`, nothing that a model wrote can steer it to another host.
    pub(crate) fn query(&self, in_project: bool) -> Option<String> {
        let name = self.is_plain().then_some(&self.name)?;
        let start = if in_project { "" } else { "cd /;" };
        Some(match self.registry {
            Registry::Crates => format!("cd /; cargo info {name}"),
            Registry::Npm => format!(
                "{start} npm view --fetch-retries=0 {name} name version description deprecated"
            ),
            Registry::PyPi => format!(
                "python3 -I -m pip index versions --pre --retries 1 --ignore-requires-python {name}"
            ),
            // Without its proxy, Go would ask the host that the name begins with.
            Registry::Go => format!(
                r#"cd /; GOPROXY=$(go env GOPROXY | sed 's/[,|]direct//') go list -m {name}@latest"#
            ),
        })
    }

    /// Whether the output of a query that failed says that there is no such package.
    pub(crate) fn is_denied_by(&self, output: &str) -> bool {
        match self.registry {
            Registry::Crates => output.contains("could not find `"),
            Registry::Npm => output.contains("E404"),
            Registry::PyPi => {
                output.contains("No matching distribution")
                    && !output.contains("Retrying")
                    && !output.contains("Could not fetch")
            }
            Registry::Go => output.contains("404 Not Found") || output.contains("410 Gone"),
        }
    }
}

/// Each with the file and line that name it.
pub(crate) fn added(change: &Change) -> Vec<(Package, &str, u32)> {
    let mut known: BTreeSet<Package> = change.old().flat_map(packages).collect();
    let line_of = |side: &Side, name: &str| {
        side.own_text()
            .into_iter()
            .find(|(_, text)| {
                text.to_lowercase()
                    .replace('_', "-")
                    .contains(&name.to_lowercase().replace('_', "-"))
            })
            .map_or(1, |(line, _)| line)
    };
    let manifests = change.new().filter(|side| !savant_code_map::is_test_path(&side.path));
    let all =
        manifests.flat_map(|side| packages(side).into_iter().map(move |package| (package, side)));
    all.filter(|(package, _)| known.insert(package.clone()))
        .map(|(package, side)| (package.clone(), side.path.as_str(), line_of(side, &package.name)))
        .collect()
}

/// Those that a manifest takes from a registry.
fn packages(side: &Side) -> Vec<Package> {
    let (name, text) = (file_name(&side.path), std::cell::LazyCell::new(|| side.text()));
    let toml = || text.parse::<DocumentMut>().unwrap_or_default();
    let (registry, names): (_, Vec<String>) = match name {
        "Cargo.toml" => (Registry::Crates, crates(toml().as_item())),
        "package.json" => (Registry::Npm, npm(&serde_json::from_str(&text).unwrap_or_default())),
        "pyproject.toml" => (Registry::PyPi, python(toml().as_item())),
        "go.mod" => {
            let required = text
                .lines()
                .map(|line| line.trim().trim_start_matches("require "))
                .filter_map(|line| line.split_once(" v"))
                .map(|(path, _)| path);
            (
                Registry::Go,
                required
                    .filter(|path| !path.contains(' ') && !text.contains(&format!("{path} =>")))
                    .map(Into::into)
                    .collect(),
            )
        }
        _ if name.starts_with("requirements") && name.ends_with(".txt") => {
            (Registry::PyPi, text.lines().filter_map(requirement).collect())
        }
        _ => return Vec::new(),
    };
    names.into_iter().map(|name| Package { registry, name }).collect()
}

fn entries(item: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    item.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

fn crates(manifest: &Item) -> Vec<String> {
    let holders = [manifest]
        .into_iter()
        .chain(manifest.get("workspace"))
        .chain(entries(manifest.get("target")).map(|(_, target)| target));
    let tables = holders.flat_map(|holder| {
        ["dependencies", "dev-dependencies", "build-dependencies"].map(|table| holder.get(table))
    });
    let own = tables.flat_map(entries).filter(|(_, entry)| {
        ["path", "git", "workspace", "registry"].iter().all(|key| entry.get(key).is_none())
    });
    own.map(|(key, entry)| entry.get("package").and_then(Item::as_str).unwrap_or(key).into())
        .collect()
}

fn npm(manifest: &serde_json::Value) -> Vec<String> {
    let tables = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"]
        .into_iter()
        .filter_map(|table| manifest[table].as_object());
    let is_published = |version: &serde_json::Value| {
        version.as_str().is_some_and(|version| !version.contains([':', '/']) && version != "*")
    };
    tables
        .flatten()
        .filter(|(_, version)| is_published(version))
        .map(|(name, _)| name.clone())
        .collect()
}

fn python(manifest: &Item) -> Vec<String> {
    let at = |path: &str| path.split('.').try_fold(manifest, |item, key| item.get(key));
    let groups = entries(at("project.optional-dependencies"))
        .chain(entries(at("dependency-groups")))
        .map(|(_, list)| list);
    let listed = at("project.dependencies")
        .into_iter()
        .chain(groups)
        .filter_map(Item::as_array)
        .flatten()
        .filter_map(|entry| entry.as_str());
    let poetry = entries(at("tool.poetry.dependencies"))
        .filter(|(name, entry)| *name != "python" && entry.is_str())
        .map(|(name, _)| name);
    let local: Vec<String> = entries(at("tool.uv.sources"))
        .map(|(name, _)| name)
        .chain(at("project.name").and_then(Item::as_str))
        .filter_map(requirement)
        .collect();
    listed.chain(poetry).filter_map(requirement).filter(|name| !local.contains(name)).collect()
}

fn requirement(line: &str) -> Option<String> {
    let line = line.split('#').next()?.trim();
    let name = line.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next()?;
    (name.starts_with(char::is_alphanumeric) && !line.contains(['@', '/']))
        .then(|| name.to_lowercase().replace(['_', '.'], "-"))
}
