//! Commits the changes of some turns and nothing else, through the user's own `git`, so that their
//! hooks, signing and filters apply.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use savant_common::text::{decode, some_of};
use savant_common::{Environment, FolderState};

use super::restore::{Content, Sides, merge};
use super::{SnapshotError, Snapshots, path_of};
use crate::Workspace;

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this folder is in no git repository")]
    NoRepository,
    #[error("git is in the middle of a merge or a rebase; finish that first")]
    Busy,
    #[error("Savant has changed nothing that is not committed already")]
    Nothing,
    #[error(
        "Savant's change to {0} builds on uncommitted work of yours; commit that first, or commit both with git"
    )]
    Entangled(String),
    #[error("{0} is in a repository of its own; commit there with git")]
    Nested(String),
    #[error("`git {command}` failed, and nothing was committed:\n{output}")]
    Git { command: String, output: String },
    #[error("cannot run git: {0}")]
    Start(#[from] io::Error),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

struct Git<'a> {
    top: &'a Path,
    environment: &'a Environment,
    /// `None` for the user's own.
    index: Option<PathBuf>,
}

impl Snapshots {
    /// Commits each step's difference, in order, and returns what git said.
    pub fn commit(
        &self,
        workspace: &Workspace,
        steps: &[[FolderState; 2]],
        message: &str,
        environment: &Environment,
    ) -> Result<String, CommitError> {
        let checkout = self.checkout.as_ref().ok_or(CommitError::NoRepository)?;
        let repository = checkout.open().map_err(SnapshotError::from)?;
        if repository.state() != git2::RepositoryState::Clean {
            return Err(CommitError::Busy);
        }
        let scratch = tempfile::tempdir_in(&self.home)?;
        let users = Git { top: checkout.top(), environment, index: None };
        let ours = Git { index: Some(scratch.path().join("index")), ..users };
        ours.run(&["read-tree", if repository.head().is_ok() { "HEAD" } else { "--empty" }], b"")?;

        let mut history = BTreeMap::<Vec<u8>, Vec<Option<Sides>>>::new();
        for step in steps {
            self.contents(step)?.into_iter().for_each(|(path, change)| {
                history.entry(path).or_default().push(change.map(|sides| sides.map(as_git_has_it)))
            });
        }
        let (mut entangled, mut for_ours, mut for_users) = (Vec::new(), Vec::new(), Vec::new());
        for (path, changes) in &history {
            let name =
                self.root.strip_prefix(checkout.top()).unwrap_or(&self.root).join(path_of(path));
            if name
                .ancestors()
                .skip(1)
                .any(|folder| folder != "" && checkout.top().join(folder).join(".git").exists())
            {
                return Err(CommitError::Nested(name.display().to_string()));
            }
            let (committed, on_disk) =
                (ours.staged(&name)?, as_git_has_it(workspace.content(path)?));
            if committed == on_disk
                || committed.is_none() && repository.is_path_ignored(&name).unwrap_or(false)
            {
                continue;
            }
            let replay = |start: &Option<Content>| {
                changes.iter().try_fold(start.clone(), |now, change| {
                    change.as_ref().and_then(|[from, to]| merge(from, to, &now))
                })
            };
            match replay(&committed) {
                None => entangled.push(name.display().to_string()),
                Some(wanted) if wanted == committed => {}
                Some(wanted) => {
                    for_ours.extend(ours.entry(&name, &wanted)?);
                    // What the user staged in the same file stays staged, on top of the new commit.
                    for_users.extend(
                        replay(&users.staged(&name)?)
                            .map(|staged| users.entry(&name, &staged))
                            .transpose()?
                            .unwrap_or_default(),
                    );
                }
            }
        }
        if !entangled.is_empty() {
            return Err(CommitError::Entangled(some_of(&entangled, 10)));
        }
        if for_ours.is_empty() {
            return Err(CommitError::Nothing);
        }
        ours.run(&["update-index", "-z", "--index-info"], &for_ours)?;
        let said = ours.run(&["commit", "--file", "-"], message.as_bytes())?;
        users.run(&["update-index", "-z", "--index-info"], &for_users)?;
        Ok(decode(&said).into_owned())
    }
}

impl Git<'_> {
    fn run(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>, CommitError> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(self.top)
            .env_clear()
            .envs(self.environment)
            .stdin(file);
        let output =
            command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index))).output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = decode(&[output.stdout, output.stderr].concat()).trim().to_owned();
        Err(CommitError::Git { command: arguments[0].as_ref().display().to_string(), output: said })
    }

    /// A file in the index, as a checkout would write it.
    fn staged(&self, name: &Path) -> Result<Option<Content>, CommitError> {
        let literal = [OsStr::new(":(literal)"), name.as_os_str()].join(OsStr::new(""));
        let listed = self.run(
            &["ls-files".as_ref(), "--stage".as_ref(), "-z".as_ref(), literal.as_os_str()],
            b"",
        )?;
        let row = listed.split(|byte| *byte == 0).find(|row| {
            row.splitn(2, |byte| *byte == b'\t').nth(1) == Some(name.as_os_str().as_encoded_bytes())
        });
        let row = decode(row.unwrap_or_default());
        let mut fields = row.split(' ');
        let Some((mode, id)) =
            fields.next().and_then(|mode| u32::from_str_radix(mode, 8).ok()).zip(fields.next())
        else {
            return Ok(None);
        };
        let bytes = self.run(
            &[
                "cat-file".as_ref(),
                "--filters".as_ref(),
                path_option(name).as_os_str(),
                id.as_ref(),
            ],
            b"",
        )?;
        Ok(Some(Content { mode, bytes }))
    }

    /// The record for `update-index` that stages `content`, or a deletion.
    fn entry(&self, name: &Path, content: &Option<Content>) -> Result<Vec<u8>, CommitError> {
        let head = match content {
            Some(Content { mode, bytes }) => {
                let id = self.run(
                    &[
                        "hash-object".as_ref(),
                        "-w".as_ref(),
                        "--stdin".as_ref(),
                        path_option(name).as_os_str(),
                    ],
                    bytes,
                )?;
                format!("{mode:o} {}\t", decode(&id).trim())
            }
            None => format!("0 {}\t", "0".repeat(40)),
        };
        Ok([head.as_bytes(), name.as_os_str().as_encoded_bytes(), b"\0"].concat())
    }
}

fn as_git_has_it(content: Option<Content>) -> Option<Content> {
    content.map(|content| Content { mode: super::objects::git_mode(content.mode), ..content })
}

fn path_option(name: &Path) -> std::ffi::OsString {
    [OsStr::new("--path="), name.as_os_str()].join(OsStr::new(""))
}
