//! `str_replace`, `write_file` and `apply_patch`.

use std::sync::Arc;

use savant_common::ChangeKind;
use savant_echo::Effect;
use savant_workspace::{EditError, Edited, Editor, Location, Patch, WorkspacePath};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::context::inside;
use crate::review::review;
use crate::toolbox::Tool;
use crate::{Action, Context, Output};

/// Replace a piece of text in a file. The best way to make a small change.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StrReplace {
    #[serde(alias = "file_path")]
    path: String,
    /// Copied exactly from the file, and long enough to occur only once.
    #[serde(alias = "old_string", alias = "old_str")]
    old: String,
    #[serde(alias = "new_string", alias = "new_str")]
    new: String,
    /// Replace every occurrence.
    #[serde(alias = "replace_all")]
    all: Option<bool>,
}

/// Create a file and its folders, or replace a file that you have read whole.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteFile {
    #[serde(alias = "file_path")]
    path: String,
    /// The whole text, with nothing left out.
    content: String,
}

/// Change, add, move or delete several files at once. All of the patch applies, or none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApplyPatch {
    /// A unified diff, or sections that start `*** Update File: PATH` (then `*** Move to: PATH` if
    /// wanted, and hunks), `*** Add File: PATH` (then `+` lines) or `*** Delete File: PATH`. A hunk
    /// starts `@@`, and each of its lines with a space, `-` or `+`. Give enough context to be unique.
    #[serde(alias = "input")]
    patch: String,
}

impl Tool for StrReplace {
    const NAME: &str = "str_replace";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let Self { path, old, new, all } = self;
        edit_one(path, context, move |editor, path| {
            editor.replace(path, &old, &new, all.unwrap_or(false))
        })
    }
}

impl Tool for WriteFile {
    const NAME: &str = "write_file";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        edit_one(self.path, context, move |editor, path| editor.write(path, &self.content))
    }
}

fn edit_one(
    name: String,
    context: Arc<Context>,
    edit: impl FnOnce(&Editor, &WorkspacePath) -> Result<Edited, EditError> + Send + 'static,
) -> Result<Action, String> {
    let location = context.locate(&name)?;
    Ok(Action::blocking(name, Effect::Write(vec![context.place(&location)]), move || {
        let edited = edit(&context.editor, &inside(location)?);
        Ok(report(&[edited.map_err(|error| format!("{error}\nNothing was written."))?], &context))
    }))
}

impl Tool for ApplyPatch {
    const NAME: &str = "apply_patch";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let patch = Patch::parse(&self.patch).map_err(|error| error.to_string())?;
        let (mut names, mut places) = (Vec::new(), Vec::new());
        let patch = patch.try_map(|name, deleted| {
            let workspace = &context.workspace;
            let location =
                if deleted { workspace.locate_entry(&name) } else { workspace.locate(&name) };
            let location = location.map_err(|error| error.to_string())?;
            names.push(name);
            places.push(context.place(&location));
            Ok::<Location, String>(location)
        })?;
        Ok(Action::blocking(names.join(" "), Effect::Write(places), move || {
            let edits = context.editor.patch(&patch.try_map(|location, _| inside(location))?);
            Ok(report(
                &edits.map_err(|error| format!("{error}\nNo part of the patch was applied."))?,
                &context,
            ))
        }))
    }
}

fn report(edits: &[Edited], context: &Context) -> Output {
    let lines = edits.iter().map(|edit| {
        let Edited { path, added_lines: added, removed_lines: removed, first_line: line, .. } =
            edit;
        let inexact = if edit.inexact {
            " The match was inexact: whitespace differed, and the file's was kept."
        } else {
            ""
        };
        match edit.kind {
            ChangeKind::Added => format!("Created {path}.{inexact}"),
            ChangeKind::Deleted => format!("Deleted {path}."),
            ChangeKind::Modified if *line == 0 => format!("{path} already has this content."),
            ChangeKind::Modified => {
                format!("Edited {path} from line {line} (+{added} -{removed}).{inexact}")
            }
        }
    });
    let added: usize = edits.iter().map(|edit| edit.added_lines).sum();
    let removed: usize = edits.iter().map(|edit| edit.removed_lines).sum();
    Output::new(
        lines.collect::<Vec<_>>().join("\n")
            + &edits.iter().map(|edit| review(edit, context)).collect::<String>(),
        format!("+{added} -{removed}"),
    )
}
