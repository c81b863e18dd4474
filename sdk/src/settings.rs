//! Reads the two settings files, and changes the user's.
//!
//! A file that cannot be understood is an error that names its line and field. It is never
//! replaced, and never read as if it were empty.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use savant_common::Mode;
use savant_common::settings::{McpServer, PROJECT_FILE, ProjectSettings, Settings};
use savant_common::text::decode;
use savant_workspace::read_regular;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, Key, Table, Value};

use crate::Error;

pub(crate) const USER_FILE: &str = "settings.toml";
pub(crate) const MCP_FILE: &str = ".mcp.json";
const VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;

pub(crate) struct Project {
    pub settings: ProjectSettings,
    /// What trust is bound to.
    pub text: String,
    pub notices: Vec<String>,
}

pub(crate) fn user(home: &Path) -> Result<Settings, Error> {
    let path = home.join(USER_FILE);
    let settings: Settings = read_toml(&path)?;
    check_version(settings.version, &path).map(|()| settings)
}

/// A project's settings, with the servers of its `.mcp.json`, and the text that they came from.
pub(crate) fn project(root: &Path) -> Result<Project, Error> {
    let (mut settings, mut text, mut notices) =
        own_file(root).map(|(settings, text)| (settings, text, Vec::new()))?;
    let path = root.join(MCP_FILE);
    // It is another tool's file, so a fault in it stops nothing else.
    match read(&path).and_then(|json| {
        Ok((
            other_tools_servers(&json, &mut notices)
                .map_err(|error| malformed(&path, Some(error.line()), error.to_string()))?,
            json,
        ))
    }) {
        Ok((servers, json)) => {
            text.extend((!servers.is_empty()).then_some(json));
            settings.mcp_servers = servers.into_iter().chain(settings.mcp_servers).collect();
        }
        Err(error) => notices.push(format!("The servers in {MCP_FILE} are off: {error}")),
    }
    Ok(Project { settings, text, notices })
}

/// In the form that Claude Code and others read. Their own fields are passed over.
fn other_tools_servers(
    json: &str,
    notices: &mut Vec<String>,
) -> serde_json::Result<BTreeMap<String, McpServer>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default, rename = "mcpServers")]
        servers: BTreeMap<String, Entry>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Entry {
        r#type: String,
        disabled: bool,
        command: Option<String>,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        url: Option<String>,
        headers: BTreeMap<String, String>,
    }
    let file: File = serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })?;
    let servers = file.servers.into_iter().filter_map(
        |(name, Entry { r#type, disabled, command, args, env, url, headers })| {
            let is_old = ["sse", "ws"].contains(&&*r#type.to_lowercase());
            notices.extend((is_old && !disabled).then(|| {
                format!(
                    "The MCP server {name} is off: Savant speaks Streamable HTTP, and not `{type}`."
                )
            }));
            (!is_old && !disabled).then(|| {
                (name, McpServer { command, args, env, url, headers, ..McpServer::default() })
            })
        },
    );
    Ok(servers.collect())
}

fn own_file(root: &Path) -> Result<(ProjectSettings, String), Error> {
    let path = root.join(PROJECT_FILE);
    let text = read(&path)?;
    let parsed: Option<ProjectSettings> = serde_yaml::from_str(&text).map_err(|error| {
        malformed(&path, error.location().map(|at| at.line()), error.to_string())
    })?;
    let settings = parsed.unwrap_or_default();
    if let Some(error) =
        settings.review.sensitive.iter().find_map(|glob| globset::Glob::new(glob).err())
    {
        return Err(malformed(&path, None, format!("review.sensitive: {error}")));
    }
    if settings.mode == Some(Mode::Scaffold) {
        return Err(malformed(
            &path,
            None,
            "mode: `scaffold` is for one run; use `savant scaffold`".into(),
        ));
    }
    check_version(settings.version, &path).map(|()| (settings, text))
}

/// Sets the dotted `key` to `value`, or removes it.
pub(crate) fn set(home: &Path, key: &str, value: Option<&str>) -> Result<(), Error> {
    let keys = Key::parse(key).map_err(|_| no_such_setting(key))?;
    let keys: Vec<&str> = keys.iter().map(Key::get).collect();
    update::<Settings>(home, USER_FILE, &keys, |_| {
        value.map(|value| value.parse().unwrap_or_else(|_| value.into()))
    })
}

/// Adds `entries` to one of the lists of decisions about the project at `root`, or takes them out.
pub(crate) fn decide(
    home: &Path,
    root: &Path,
    list: &str,
    entries: &[impl ToString],
    holds: bool,
) -> Result<(), Error> {
    let entries: Vec<String> = entries.iter().map(ToString::to_string).collect();
    update::<Settings>(home, USER_FILE, &["projects", &root.to_string_lossy(), list], |old| {
        let mut all = old.and_then(Value::as_array).cloned().unwrap_or_default();
        all.retain(|old| entries.iter().all(|entry| old.as_str() != Some(entry)));
        all.extend(entries.iter().filter(|_| holds));
        Some(all.into())
    })
}

pub(crate) fn trust(home: &Path, root: &Path, hash: Option<&str>) -> Result<(), Error> {
    update::<Settings>(home, USER_FILE, &["projects", &root.to_string_lossy(), "trusted"], |_| {
        hash.map(Value::from)
    })
}

/// Changes one value of a file that must then still be a `T`. Comments and other keys stay as they are.
pub(crate) fn update<T: DeserializeOwned>(
    home: &Path,
    file: &str,
    keys: &[&str],
    change: impl FnOnce(Option<&Value>) -> Option<Value>,
) -> Result<(), Error> {
    let path = home.join(file);
    let lock = File::create(home.join("settings.lock")).and_then(|file| file.lock().map(|()| file));
    let _lock = lock.map_err(Error::at(&path))?;
    let text = read(&path)?;
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        malformed(
            &path,
            error.span().map(|span| line_at(&text, span.start)),
            error.message().into(),
        )
    })?;
    let version =
        document.entry("version").or_insert(toml_edit::value(i64::from(VERSION))).as_integer();
    check_version(version.map(|version| version as u32), &path)?;
    let invalid = || no_such_setting(&keys.join("."));
    let (last, parents) = keys.split_last().ok_or_else(invalid)?;
    let mut table = document.as_item_mut().as_table_like_mut().ok_or_else(invalid)?;
    for parent in parents {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        table = table
            .entry(parent)
            .or_insert(Item::Table(implicit))
            .as_table_like_mut()
            .ok_or_else(invalid)?;
    }
    let old = table.get(last).and_then(Item::as_value).cloned();
    match change(old.as_ref()) {
        Some(mut value) => {
            *value.decor_mut() = old.map(|old| old.decor().clone()).unwrap_or_default();
            *table.entry(last).or_insert(Item::None) = value.into();
        }
        None => drop(table.remove(last)),
    }
    let text = document.to_string();
    parse::<T>(&text, &path)?;
    // The file may be a link into the user's dotfiles.
    replace(&path.canonicalize().unwrap_or(path.clone()), &text).map_err(Error::at(&path))
}

fn no_such_setting(key: &str) -> Error {
    Error::Settings { place: key.into(), problem: "there is no such setting".into() }
}

/// A new file can be read by its owner alone.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Empty if there is no such file.
fn read(path: &Path) -> Result<String, Error> {
    match read_regular(path) {
        Ok(bytes) if bytes.len() > MAX_BYTES => {
            Err(malformed(path, None, "the file is larger than 1 MiB".into()))
        }
        Ok(bytes) => Ok(decode(&bytes).into_owned()),
        Err(error) if error.source.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    parse(&read(path)?, path)
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T, Error> {
    let describe = |field: String, error: &toml_edit::de::Error| {
        malformed(path, error.span().map(|span| line_at(text, span.start)), field + error.message())
    };
    let document = toml_edit::de::Deserializer::parse(text)
        .map_err(|error| describe(String::new(), &error))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| describe(format!("{}: ", error.path()), error.inner()))
}

pub(crate) fn check_version(version: Option<u32>, path: &Path) -> Result<(), Error> {
    match version {
        None | Some(VERSION) => Ok(()),
        Some(other) => Err(malformed(
            path,
            None,
            format!("version: this Savant reads version {VERSION}, not {other}"),
        )),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

fn malformed(path: &Path, line: Option<usize>, problem: String) -> Error {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    Error::Settings { place: format!("{}{line}", path.display()), problem }
}
