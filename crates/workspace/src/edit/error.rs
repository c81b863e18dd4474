//! Why an edit was refused, in words that a model can act on.

use crate::{FileError, WorkspacePath};

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{path}: {problem}")]
    Refused { path: WorkspacePath, problem: Problem },
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("there is no such file")]
    Missing,
    #[error("the file exists already; update it, or choose another name")]
    Exists,
    #[error("the patch names this file twice; put all its hunks under one header")]
    Repeated,
    #[error("this is a binary file, which cannot be read or edited as text")]
    Binary,
    #[error("the file exists and you have not read it; read it first, or edit part of it")]
    Unread,
    #[error("you have read only part of the file; read the rest first, or edit part of it")]
    PartlyRead,
    #[error("the file has changed since read; read it again, and keep what changed")]
    Stale,
    #[error(
        "the file is not UTF-8, and `{0}` may not exist in its encoding; use ASCII or an escape"
    )]
    Encoding(char),
    #[error("the text to replace is empty; give text that occurs once in the file")]
    EmptyOld,
    #[error("the text to replace occurs at lines {}; add a neighbouring line to pick one", list(.0))]
    Ambiguous(Vec<usize>),
    #[error("the text to replace is not in the file. {0}")]
    NotFound(String),
    #[error("`{0}` stands where there was real code; write that code out in full")]
    Placeholder(String),
    #[error(
        "that would overwrite a secret with the mark that hid it from you; edit around that line"
    )]
    Redacted,
    #[error(
        "the file is indented with {file} and your new text with {new}; indent with {file}, or write the whole file if you mean to mix them"
    )]
    Indentation { file: &'static str, new: &'static str },
}

fn list(numbers: &[usize]) -> String {
    let shown: Vec<String> = numbers.iter().take(20).map(usize::to_string).collect();
    shown.join(", ") + if numbers.len() > shown.len() { ", …" } else { "" }
}
