//! The user's own editor.

use std::ffi::OsStr;
use std::io::Write;
use std::process::Command;

use savant_common::text::decode;

use crate::Failure;
use crate::run::read_file;

/// `text` as it is after the editor has had it.
pub fn revise(text: &str) -> Result<String, Failure> {
    let mut file = tempfile::Builder::new().prefix("savant-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    open(&[file.path().as_os_str()])?;
    let revised = decode(&read_file(file.path())?).replace("\r\n", "\n");
    Ok(revised.trim_end_matches('\n').into())
}

pub fn open(arguments: &[&OsStr]) -> Result<(), Failure> {
    let named = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|line| !line.is_empty()));
    let editor = named.unwrap_or("vi".into());
    // As for git, the variable is a shell's line, which may hold options.
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(arguments)
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("`{editor}` failed ({status}); VISUAL or EDITOR names the editor").into())
    }
}
