//! A running command, seen from Savant.

use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::capture::Capture;
use crate::supervisor::{Launch, Launched};

/// No build prints this much; a command that does is in a loop.
const MAX_OUTPUT_BYTES: usize = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A signal counts as 128 and its number, as in a shell.
    Exited(i32),
    TimedOut,
    Stopped,
    /// It was stopped for printing without end.
    Flooded,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit status {code}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("interrupted"),
            Self::Flooded => f.write_str("stopped for printing without end"),
        }
    }
}

/// Dropping it ends the command and all that it started.
pub struct Process {
    shared: Arc<Mutex<Shared>>,
    ending: watch::Receiver<Option<Ending>>,
}

/// Reads a command's output, and neither takes it nor keeps the command alive.
#[derive(Clone, Default)]
pub(crate) struct Tap(Weak<Mutex<Shared>>);

impl Tap {
    pub fn recent_output(&self) -> Option<String> {
        self.0.upgrade().map(|shared| lock(&shared).capture.recent())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

struct Shared {
    capture: Capture,
    /// The supervisor ends the command when this closes.
    lifeline: Option<PipeWriter>,
    stopped_as: Option<Ending>,
}

impl Process {
    /// `afterwards` runs once all of it has ended, and returns what to add to its output.
    pub(crate) fn start(
        launch: Launch,
        output_folder: &Path,
        afterwards: impl FnOnce() -> String + Send + 'static,
    ) -> io::Result<Self> {
        let Launched { child, output, lifeline } =
            launch.spawn(|command| tokio::process::Command::from(command).spawn())?;
        let output = pipe::Receiver::from_owned_fd(OwnedFd::from(output))?;
        let capture = Capture::new(output_folder.to_owned());
        let shared =
            Arc::new(Mutex::new(Shared { capture, lifeline: Some(lifeline), stopped_as: None }));
        let (report, ending) = watch::channel(None);
        let watched = shared.clone();
        tokio::spawn(async move {
            let ending = watch(child, output, &watched).await;
            let remarks = afterwards();
            lock(&watched).capture.push(remarks.as_bytes());
            report.send(Some(ending))
        });
        Ok(Self { shared, ending })
    }

    /// Waits for the command, and ends it after `limit` or on `cancel`.
    pub async fn finish(&self, limit: Duration, cancel: &CancellationToken) -> Ending {
        let reason = tokio::select! {
            ending = self.ended() => return ending,
            () = tokio::time::sleep(limit) => Ending::TimedOut,
            () = cancel.cancelled() => Ending::Stopped,
        };
        lock(&self.shared).stop(reason);
        self.ended().await
    }

    pub async fn stop(&self) -> Ending {
        lock(&self.shared).stop(Ending::Stopped);
        self.ended().await
    }

    pub fn ended(&self) -> impl Future<Output = Ending> + use<> {
        let mut ending = self.ending.clone();
        async move {
            ending
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|ending| *ending)
                .unwrap_or(Ending::Stopped)
        }
    }

    pub(crate) fn tap(&self) -> Tap {
        Tap(Arc::downgrade(&self.shared))
    }

    /// `None` while it runs.
    pub fn ending(&self) -> Option<Ending> {
        *self.ending.borrow()
    }

    /// What it printed since the last call, with the middle of long output left out.
    pub fn take_output(&self) -> String {
        lock(&self.shared).capture.take()
    }

    /// All that [`Self::take_output`] has not taken yet, unless that was too much to keep.
    pub fn whole_output(&self) -> Option<String> {
        lock(&self.shared).capture.whole()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        lock(&self.shared).stop(Ending::Stopped);
    }
}

impl Shared {
    fn stop(&mut self, reason: Ending) {
        if self.lifeline.take().is_some() {
            self.stopped_as = Some(reason);
        }
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn watch(
    mut child: tokio::process::Child,
    mut output: pipe::Receiver,
    shared: &Mutex<Shared>,
) -> Ending {
    let mut buffer = Vec::with_capacity(64 << 10);
    let (mut total, mut open) = (0, true);
    let status = loop {
        buffer.clear();
        tokio::select! {
            status = child.wait() => break status,
            read = output.read_buf(&mut buffer), if open => {
                open = read.is_ok_and(|bytes| bytes > 0);
                total += buffer.len();
                let mut shared = lock(shared);
                shared.capture.push(&buffer);
                if total > MAX_OUTPUT_BYTES {
                    shared.stop(Ending::Flooded);
                }
            }
        }
    };
    // What the pipe holds now is all there is: a writer that escaped the supervisor is not awaited.
    buffer.resize(rustix::io::ioctl_fionread(&output).unwrap_or(0) as usize, 0);
    let left = rustix::io::read(&output, &mut buffer).unwrap_or(0);
    let mut shared = lock(shared);
    shared.capture.push(&buffer[..left]);
    shared.lifeline = None;
    let exited = status.ok().and_then(|status| status.code()).map(Ending::Exited);
    shared.stopped_as.or(exited).unwrap_or(Ending::Stopped)
}
