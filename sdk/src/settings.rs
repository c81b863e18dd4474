//! Reads the two settings files, and changes the user's.
//!
//! A file that cannot be understood is an error that names its line and field. It is never
//! replaced, and never read as if it were empty.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use savant_common::settings::{PROJECT_FILE, ProjectSettings, Settings};
use savant_common::text::decode;
use savant_workspace::read_regular;
use toml_edit::{DocumentMut, Item, Key, Table, Value};

use crate::Error;

pub(crate) const USER_FILE: &str = "settings.toml";
const VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;

pub(crate) fn user(home: &Path) -> Result<Settings, Error> {
    let path = home.join(USER_FILE);
    parse_user(&read(&path)?, &path)
}

pub(crate) fn project(root: &Path) -> Result<ProjectSettings, Error> {
    let path = root.join(PROJECT_FILE);
    let text = read(&path)?;
    if text.is_empty() {
        return Ok(ProjectSettings::default());
    }
    let parsed: Option<ProjectSettings> = serde_yaml::from_str(&text).map_err(|error| {
        malformed(&path, error.location().map(|at| at.line()), error.to_string())
    })?;
    let settings = parsed.unwrap_or_default();
    check_version(settings.version, &path).map(|()| settings)
}

/// Sets the dotted `key` to `value`, or removes it. Comments and other keys stay as they are.
pub(crate) fn update(home: &Path, key: &str, value: Option<&str>) -> Result<(), Error> {
    let path = home.join(USER_FILE);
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
    let invalid =
        || Error::Settings { place: key.into(), problem: "there is no such setting".into() };
    let keys = Key::parse(key).map_err(|_| invalid())?;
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
    match value.map(|value| value.parse::<Value>().unwrap_or_else(|_| value.into())) {
        Some(mut value) => {
            let item = table.entry(last).or_insert(Item::None);
            *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            *item = value.into();
        }
        None => drop(table.remove(last)),
    }
    document.entry("version").or_insert(toml_edit::value(i64::from(VERSION)));
    let text = document.to_string();
    parse_user(&text, &path)?;
    // The file may be a link into the user's dotfiles.
    replace(&path.canonicalize().unwrap_or(path.clone()), &text).map_err(Error::at(&path))
}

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

fn parse_user(text: &str, path: &Path) -> Result<Settings, Error> {
    let describe = |field: String, error: &toml_edit::de::Error| {
        malformed(path, error.span().map(|span| line_at(text, span.start)), field + error.message())
    };
    let document = toml_edit::de::Deserializer::parse(text)
        .map_err(|error| describe(String::new(), &error))?;
    let settings: Settings = serde_path_to_error::deserialize(document)
        .map_err(|error| describe(format!("{}: ", error.path()), error.inner()))?;
    check_version(settings.version, path).map(|()| settings)
}

fn check_version(version: Option<u32>, path: &Path) -> Result<(), Error> {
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
