//! A project's instructions for assistants. Each folder can have its own.

use std::fs;
use std::path::{Path, PathBuf};

use savant_common::text::{clip, decode};

use crate::{Secrets, content_hash, read_regular};

/// In order of preference, in any letter case. Projects that have several keep them alike.
const NAMES: &[&str] = &["AGENTS.md", "knowledge.md", "CLAUDE.md"];
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Instructions {
    /// Relative to the workspace.
    pub path: String,
    pub text: String,
    pub hash: String,
}

/// Those that hold for all of the workspace at `root`, from the top of its repository down.
pub fn for_workspace(root: &Path, secrets: &Secrets) -> Vec<Instructions> {
    let depth = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let top = root.ancestors().nth(depth).unwrap_or(root);
    let folders = (0..=depth).rev().map(|up| PathBuf::from("../".repeat(up)));
    folders.filter_map(|folder| load(top, root, &folder, secrets)).collect()
}

/// Those of one folder inside the workspace at `root`.
pub fn for_folder(root: &Path, folder: &Path, secrets: &Secrets) -> Option<Instructions> {
    load(root, root, folder, secrets)
}

fn load(boundary: &Path, root: &Path, folder: &Path, secrets: &Secrets) -> Option<Instructions> {
    let mut candidates = Vec::new();
    for entry in fs::read_dir(root.join(folder)).ok()?.flatten() {
        let name = entry.file_name();
        let rank = NAMES.iter().position(|wanted| name.eq_ignore_ascii_case(wanted));
        candidates.extend(rank.map(|rank| (rank, folder.join(name))));
    }
    candidates.sort();
    candidates.into_iter().find_map(|(_, path)| {
        // A link in a cloned project must not send the user's other files to a model.
        let real =
            root.join(&path).canonicalize().ok().filter(|real| real.starts_with(boundary))?;
        if secrets.names(&real, false) || root.join(&path).is_symlink() && secrets.covers(&real) {
            return None;
        }
        let text = decode(&read_regular(&real).ok()?).replace("\r\n", "\n");
        let text = clip(text.trim(), MAX_BYTES).into_owned();
        let (path, hash) = (path.display().to_string(), content_hash(text.as_bytes()));
        (!text.is_empty()).then_some(Instructions { path, text, hash })
    })
}
