//! Where a command's output goes and its answers come from.
//!
//! A command is written once. From the shell it prints and reads as usual. In a session it runs on
//! a thread of its own with a [`Console`] attached, and the same calls become messages.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use savant_common::{Event, Mode, SessionId, UserMessage};
use savant_sdk::{CancellationToken, ModelInUse, Resume, Steering, Task};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::dialog::{Dialog, Reply};
use crate::session::Meter;
use crate::{Failure, keyboard};

/// From a command to the session that runs it.
pub enum Message {
    /// Styled text for the transcript.
    Print(String),
    /// The rows of a reply that are still to settle.
    Preview(Vec<String>),
    /// A sequence for the terminal itself.
    Control(String),
    Event(Box<Event>),
    Ask(Dialog, oneshot::Sender<Option<Reply>>),
    /// For the composer.
    Draft(UserMessage),
    /// Open this file at this line in the user's editor.
    Edit(PathBuf, u32),
    Ended {
        exit_code: u8,
    },
}

/// What a session's commands share.
#[derive(Default)]
pub struct State {
    /// Each turn starts as a copy of it.
    pub task: Task,
    pub model: Option<ModelInUse>,
    pub mode: Mode,
    pub meter: Meter,
    /// The window's width. `None` where nothing is laid out.
    pub columns: Option<usize>,
    /// The audit was cancelled for the operator's next message.
    pub gave_way: bool,
    /// How long the session must be idle before a review, if one may be due.
    pub review_delay: Option<std::time::Duration>,
    /// Hashes of what the transcript has, and need not have again.
    pub shown: HashSet<u64>,
}

#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<State>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One running command's line to its session.
#[derive(Clone)]
pub struct Console {
    pub job: u64,
    pub outbox: mpsc::UnboundedSender<(u64, Message)>,
    pub shared: Shared,
    pub cancel: CancellationToken,
    pub steering: Steering,
    pub can_ask: bool,
}

thread_local! {
    static CONSOLE: OnceCell<Console> = const { OnceCell::new() };
}

fn attached<T>(read: impl FnOnce(&Console) -> T) -> Option<T> {
    CONSOLE.with(|console| console.get().map(read))
}

/// For the rest of this thread's life.
pub fn attach(console: Console) {
    CONSOLE.with(|cell| drop(cell.set(console)));
}

pub fn in_session() -> bool {
    attached(|_| ()).is_some()
}

/// Outside a session, nobody gets it.
pub fn send(message: Message) {
    attached(|console| drop(console.outbox.send((console.job, message))));
}

/// `None` outside a session.
pub fn state<T>(change: impl FnOnce(&mut State) -> T) -> Option<T> {
    attached(|console| change(&mut console.shared.lock()))
}

pub fn columns() -> Option<usize> {
    state(|state| state.columns).flatten()
}

/// False if this session has shown `thing` before.
pub fn is_news(thing: impl Hash) -> bool {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(thing);
    state(|state| state.shown.insert(hash)).unwrap_or(true)
}

pub fn can_ask() -> bool {
    attached(|console| console.can_ask).unwrap_or_else(keyboard::is_present)
}

/// `None` if there is nobody to ask, or no answer.
pub async fn ask(dialog: Dialog) -> Option<Reply> {
    if !can_ask() {
        return None;
    }
    let Some(cancel) = attached(|console| console.cancel.clone()) else {
        return keyboard::ask(&dialog).await;
    };
    let ((answer, reply), is_from_a_turn) = (oneshot::channel(), dialog.interrupts);
    if !cancel.is_cancelled() {
        send(Message::Ask(dialog, answer));
    }
    let reply = cancel.run_until_cancelled(reply).await.and_then(Result::ok).flatten();
    if is_from_a_turn && cancel.is_cancelled() {
        // The turn is about to notice. An answer of "none" would say that nobody was there.
        std::future::pending::<()>().await;
    }
    reply
}

/// A task with the session's choices, or else the defaults, which the operator can interrupt.
pub fn task() -> io::Result<Task> {
    let own = attached(|Console { shared, cancel, steering, .. }| Task {
        cancel: cancel.clone(),
        steering: steering.clone(),
        ..shared.lock().task.clone()
    });
    own.map_or_else(|| Ok(Task { cancel: cancel_on_signals()?, ..Task::default() }), Ok)
}

/// The session's, once it has had a turn.
pub fn current() -> Option<SessionId> {
    state(|state| state.meter.session.clone()).flatten()
}

/// The one that `id` names. By default it is the session's, or else the project's latest.
pub fn conversation(id: Option<String>) -> Result<Resume, Failure> {
    match id.map(SessionId).or_else(current) {
        Some(id) => Ok(Resume::Session(id)),
        None if in_session() => Err("this conversation has had no turn yet".into()),
        None => Ok(Resume::Latest),
    }
}

/// How the operator would write `command` here.
pub fn spelled(command: &str) -> String {
    format!("{}{command}", if in_session() { "/" } else { "savant " })
}

/// The harness's advice, which is written for the shell, as it applies here.
pub fn reworded(advice: &str) -> String {
    if in_session() { slashed(advice) } else { advice.into() }
}

pub fn slashed(advice: &str) -> String {
    let ways = [("`savant ", "`/"), ("pass --mode ", "use /mode "), ("with --mode", "with /mode")];
    ways.iter().fold(advice.into(), |text, (shell, slash)| text.replace(shell, slash))
}

/// Once it is handled, passing a limit on file size is an error to report, not a sudden death.
pub fn survive_size_limits() -> io::Result<()> {
    signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

/// The first signal ends the turn in good order, and a second one ends the process.
fn cancel_on_signals() -> io::Result<CancellationToken> {
    survive_size_limits()?;
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
            signals.recv().await;
            std::process::exit(130);
        });
    }
    Ok(cancel)
}
