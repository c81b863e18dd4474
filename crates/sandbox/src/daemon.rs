//! One of the operator's own programs that Savant talks to for a while, outside the sandbox.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use savant_common::Environment;
use savant_common::text::{decode, settled, tail};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;

use crate::Job;
use crate::supervisor::{Launch, Launched};

const KEPT_BYTES: usize = 4_000;
const SHOWN_BYTES: usize = 1_000;
/// How long the last words of a program that has just ended may take to arrive.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Dropping it ends the program and all that it started, and so does Savant's own end.
pub struct Daemon {
    _lifeline: PipeWriter,
}

/// The end of what a program has written to standard error, and whether it may write more.
#[derive(Clone, Default)]
pub struct Stderr(Arc<watch::Sender<(Vec<u8>, bool)>>);

impl Daemon {
    /// Call it inside a Tokio runtime.
    pub fn start(
        words: &[String],
        folder: &Path,
        environment: &Environment,
        stderr: &Stderr,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let line = shlex::try_join(words.iter().map(String::as_str)).map_err(io::Error::other)?;
        let launch =
            Launch::new("/bin/sh".as_ref(), Job::new(&format!("exec {line}"), folder), environment);
        let Launched { mut child, output, lifeline } = launch.spawn(|mut command| {
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            tokio::process::Command::from(command).spawn()
        })?;
        let (stdout, stdin) =
            child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (mut errors, kept) =
            (pipe::Receiver::from_owned_fd(OwnedFd::from(output))?, stderr.0.clone());
        kept.send_replace((Vec::new(), true));
        tokio::spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = errors.read(&mut buffer).await {
                kept.send_modify(|(bytes, _)| {
                    bytes.extend(&buffer[length.saturating_sub(KEPT_BYTES)..length]);
                    bytes.drain(..bytes.len().saturating_sub(KEPT_BYTES));
                });
            }
            kept.send_modify(|(_, is_open)| *is_open = false);
            child.wait().await
        });
        Ok((Self { _lifeline: lifeline }, stdout, stdin))
    }
}

impl Stderr {
    pub async fn last_lines(&self) -> String {
        let _ =
            tokio::time::timeout(LAST_WORDS, self.0.subscribe().wait_for(|(_, is_open)| !is_open))
                .await;
        tail(&settled(&decode(&self.0.borrow().0)), SHOWN_BYTES).trim().into()
    }
}
