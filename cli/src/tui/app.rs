//! What each key and each message does. It touches no terminal: what needs one is an [`Errand`].

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use savant_common::{Event, Verdict};

use super::activity::Activity;
use super::composer::Composer;
use super::keys::Key;
use super::panel::{Effect, Focus, Panel};
use crate::console::Message;
use crate::render::{error_text, wrap};
use crate::session::{Delivery, Request, Session, paste_image};

/// After a shorter turn, the operator is still looking.
const LONG_TURN: Duration = Duration::from_secs(10);
/// Long enough to have edited a file elsewhere.
const AWAY: Duration = Duration::from_secs(3);
/// A second Ctrl+C this soon is meant for the same job.
const REPEAT: Duration = Duration::from_millis(400);
const IMAGE_ENDINGS: &[&str] = &["gif", "jpeg", "jpg", "png", "webp"];

pub struct App<'a> {
    pub session: &'a mut Session,
    pub composer: Composer,
    /// Only the first is shown.
    pub panels: VecDeque<Panel>,
    pub activity: Activity,
    /// For the transcript, at the next draw.
    pub settled: String,
    pub errands: Vec<Errand>,
    /// Ctrl+X, which starts a chord, was the last key.
    is_in_chord: bool,
    /// The last key asked for a list, which a draft need not be guarded from.
    is_summoning: bool,
    last_key: Instant,
    /// When Ctrl+C last stopped a job.
    interrupted: Option<Instant>,
}

pub enum Errand {
    Notify(String),
    Control(String),
    EditDraft,
    EditFile(PathBuf, u32),
    Suspend,
    /// Start at the top of an empty screen.
    Scroll,
}

impl<'a> App<'a> {
    pub fn new(session: &'a mut Session, composer: Composer) -> Self {
        let (panels, activity, settled, errands) = Default::default();
        Self {
            session,
            composer,
            panels,
            activity,
            settled,
            errands,
            is_in_chord: false,
            is_summoning: false,
            interrupted: None,
            last_key: Instant::now(),
        }
    }

    pub fn message(&mut self, job: u64, message: Message) {
        let (is_main, elapsed) = (self.session.is_main(job), self.session.elapsed());
        self.session.follow(job, &message);
        match message {
            Message::Print(text) => self.settled += &text,
            Message::Preview(rows) => self.activity.preview = rows,
            Message::Control(sequence) => self.errands.push(Errand::Control(sequence)),
            Message::Event(event) => {
                if let Event::Result(outcome) = &*event
                    && elapsed > Some(LONG_TURN)
                    && outcome.verdict != Verdict::Interrupted
                {
                    self.errands
                        .push(Errand::Notify(format!("the turn has ended: {}", outcome.verdict)));
                }
                self.activity.apply(&event);
            }
            Message::Ask(dialog, answer) => {
                if dialog.interrupts {
                    self.errands.push(Errand::Notify("a question waits for you".into()));
                }
                self.panels.push_back(Panel::new(
                    job,
                    dialog,
                    answer,
                    !self.composer.draft.is_empty() && !self.is_summoning,
                ));
            }
            Message::Draft(message) => self.composer.give_back(message),
            Message::Edit(path, line) => self.errands.push(Errand::EditFile(path, line)),
            Message::Ended { .. } if is_main => {
                (self.activity, self.composer.completion.is_fresh) = Default::default()
            }
            Message::Ended { .. } => {}
        }
        self.panels.retain(|panel| !panel.answer.is_closed());
    }

    /// When the open question will take the keys.
    pub fn deadline(&self) -> Option<Instant> {
        self.panels.front()?.deadline(!self.composer.draft.is_empty())
    }

    pub fn tick(&mut self, now: Instant) {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.panels[0].focus = Focus::Taken;
        }
    }

    pub fn key(&mut self, key: Key) {
        self.session.active = Instant::now();
        if std::mem::replace(&mut self.last_key, Instant::now()).elapsed() > AWAY {
            self.composer.completion.is_fresh = false;
            self.session.check_files();
        }
        let Some(panel) = self.panels.front_mut() else { return self.compose(key) };
        match (key, panel.focus) {
            (Key::Esc | Key::Ctrl('c'), _) => {
                if panel.dialog.interrupts {
                    self.session.interrupt(Some(panel.job));
                }
                self.close_panel();
            }
            (Key::Tab, Focus::Taken) if panel.dialog.interrupts => panel.focus = Focus::Left,
            (Key::Tab, _) => panel.focus = Focus::Taken,
            (key @ Key::Ctrl('z' | 'l'), _) | (key, Focus::Left) => self.compose(key),
            (key, Focus::Waiting(_)) => self.type_past_panel(vec![key]),
            (key, Focus::Taken) => match panel.key(key) {
                Effect::None => {}
                Effect::Answered(reply) => {
                    drop(self.close_panel().map(|panel| panel.answer.send(reply)))
                }
                Effect::Spilled(keys) => self.type_past_panel(keys),
            },
        }
    }

    /// Keys that were meant for the one must not answer the next.
    fn close_panel(&mut self) -> Option<Panel> {
        let panel = self.panels.pop_front();
        self.panels
            .front_mut()
            .into_iter()
            .for_each(|next| next.focus = Focus::Waiting(Instant::now()));
        panel
    }

    /// An Enter among them sends nothing, since the operator may not have seen the question yet.
    fn type_past_panel(&mut self, keys: Vec<Key>) {
        self.panels[0].focus = Focus::Waiting(Instant::now());
        keys.into_iter().filter(|key| *key != Key::Enter).for_each(|key| self.compose(key));
    }

    fn compose(&mut self, key: Key) {
        let (is_empty, is_busy) =
            (self.composer.draft.is_empty(), self.session.elapsed().is_some());
        let is_in_chord = std::mem::replace(&mut self.is_in_chord, key == Key::Ctrl('x'));
        self.is_summoning = matches!(key, Key::Ctrl('r' | 'o'));
        match key {
            Key::Enter if self.composer.enter() => self.send(Delivery::AtNextStep),
            Key::Enter => {}
            Key::Tab if self.composer.completion.open().is_some() => {
                self.composer.completion.accept(&mut self.composer.draft);
                self.composer.completion.offer(&self.composer.draft);
            }
            Key::Tab if is_busy => self.send(Delivery::Afterwards),
            Key::Tab => self.composer.completion.offer(&self.composer.draft),
            Key::BackTab => self.session.start(Request::NextMode),
            Key::Esc => drop(self.composer.escape() || self.session.interrupt(None)),
            Key::Ctrl('c') if self.session.interrupt(None) => {
                self.interrupted = Some(Instant::now())
            }
            Key::Ctrl('c') if self.interrupted.is_some_and(|then| then.elapsed() < REPEAT) => {}
            Key::Ctrl('c' | 'd') if is_empty => self.session.end(),
            Key::Ctrl('c') => {
                self.session.remember(self.composer.draft.message().text);
                self.composer.reset();
            }
            Key::Up if is_empty && let Some(waiting) = self.session.take_back() => {
                self.composer.give_back(waiting)
            }
            Key::Ctrl('r') if self.panels.is_empty() => self.session.start(Request::SearchHistory),
            Key::Ctrl('o') if self.panels.is_empty() => {
                self.session.start(Request::Slash(crate::session::slash::Slash::Expand))
            }
            Key::Ctrl('g') => self.errands.push(Errand::EditDraft),
            Key::Ctrl('e') if is_in_chord => self.errands.push(Errand::EditDraft),
            Key::Ctrl('z') => self.errands.push(Errand::Suspend),
            Key::Ctrl('l') => self.errands.push(Errand::Scroll),
            Key::Ctrl('v') => self.attach(paste_image()),
            Key::Paste(text) if let Some(path) = dropped_image(&text) => {
                self.attach(crate::run::image(&path))
            }
            key => self.composer.key(&key),
        }
    }

    fn attach(&mut self, image: Result<savant_common::Image, crate::Failure>) {
        self.composer.completion.menu = None;
        match image {
            Ok(image) => self.composer.draft.attach(image),
            Err(failure) => self.complain(&error_text(&failure.to_string())),
        }
    }

    pub fn complain(&mut self, text: &str) {
        self.settled += &format!("\n{}", wrap::block(text, "", self.composer.columns));
    }

    fn send(&mut self, delivery: Delivery) {
        let (message, (before, after)) =
            (self.composer.draft.message(), self.composer.draft.around_cursor());
        if message.text.trim().is_empty() {
            return;
        }
        // What is folded away cannot be seen to be a command.
        let is_literal = !(if before.is_empty() { after } else { before }).starts_with(['/', '!']);
        match self.session.enter(message, is_literal, delivery) {
            Ok(()) => self.composer.reset(),
            Err(problem) => {
                self.composer.completion.menu = None;
                self.complain(&problem);
            }
        }
    }
}

/// A terminal pastes the path of a file that is dropped on it, quoted as for a shell.
fn dropped_image(text: &str) -> Option<PathBuf> {
    let text = Some(text.trim()).filter(|text| text.len() < 4_096)?;
    let unquoted = shlex::split(text).filter(|words| words.len() == 1).map(|words| words.concat());
    let is_image = |path: &&Path| {
        path.extension()
            .is_some_and(|end| IMAGE_ENDINGS.iter().any(|known| end.eq_ignore_ascii_case(known)))
    };
    let paths = [Some(text), unquoted.as_deref()]
        .into_iter()
        .flatten()
        .map(|path| Path::new(path.trim_start_matches("file://")));
    paths.filter(is_image).find(|path| path.is_absolute() && path.is_file()).map(Into::into)
}
