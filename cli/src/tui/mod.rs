//! A session in the terminal. This loop owns the keys, the screen and the clocks, and wakes only when
//! something has happened.

mod activity;
mod app;
mod completion;
mod composer;
mod draft;
mod editing;
mod editor;
mod keys;
mod list;
mod panel;
mod screen;
mod status;
mod tty;
mod view;

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_current_process_group};
use savant_common::UserMessage;
use savant_common::settings::{Keys as KeyStyle, Terminal};

use tokio::signal::unix::{SignalKind, signal};

use crate::session::{Inbox, Request, Session};
use crate::{Failure, render};
use app::{App, Errand};
use completion::Completion;
use composer::Composer;
use keys::{Key, Keys};
use screen::Screen;
use tty::{Keyboard, Raw};

/// The least time between two draws for a job's sake. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
/// tmux holds back news of a further resize for 250 ms.
const RESIZING: Duration = Duration::from_millis(350);
const MESSAGES_AT_ONCE: usize = 500;

struct Window {
    raw: Raw,
    screen: Screen,
    size: (u16, u16),
    resizing_until: Option<Instant>,
    drawn: Instant,
    notifies: bool,
}

pub async fn attend(
    session: &mut Session,
    mut inbox: Inbox,
    settings: Terminal,
) -> Result<u8, Failure> {
    let [mut resizes, mut interrupts, mut terms, mut hangups] = {
        let [a, b, c, d] = [
            SignalKind::window_change(),
            SignalKind::interrupt(),
            SignalKind::terminate(),
            SignalKind::hangup(),
        ]
        .map(signal);
        [a?, b?, c?, d?]
    };
    let keyboard = Keyboard::open()?;
    let (completion, mut names) = Completion::new(session.client.clone());
    let composer = Composer::new(session.client.clone(), completion, settings.keys == KeyStyle::Vi);
    let (mut app, mut keys, mut window) =
        (App::new(session, composer), Keys::default(), Window::open(settings.notify)?);
    window.measure(&mut app);
    app.session.start(Request::Open);

    let (mut exit_code, mut is_urgent, mut has_early_keys) = (0, true, keyboard.has_keys());
    while !app.session.is_ending {
        let is_due = std::mem::take(&mut is_urgent) || window.drawn.elapsed() >= FRAME;
        if is_due {
            window.draw(&mut app)?;
        }
        let is_spinning = app.session.elapsed().is_some() && app.panels.is_empty();
        let next_frame = [(!is_due, FRAME), (is_spinning, status::SPIN)]
            .map(|(is_wanted, wait)| is_wanted.then(|| window.drawn + wait));
        let wake =
            [keys.deadline(), app.deadline(), window.resizing_until, app.session.review_due()]
                .into_iter()
                .chain(next_frame)
                .flatten()
                .min();
        let mut pressed = Vec::new();
        tokio::select! {
            biased;
            Some(()) = async { tokio::select! { end = terms.recv() => end, end = hangups.recv() => end } } => {
                exit_code = 130;
                app.session.end();
            }
            bytes = keyboard.read() => match bytes {
                Some(mut bytes) => {
                    // An Enter that was typed before the terminal became raw has turned into a line feed.
                    if std::mem::take(&mut has_early_keys) && let Some(last @ b'\n') = bytes.last_mut() {
                        *last = b'\r';
                    }
                    pressed = keys.feed(&bytes, Instant::now());
                }
                None => app.session.end(),
            },
            _ = interrupts.recv() => pressed.push(Key::Ctrl('c')),
            _ = resizes.recv() => is_urgent = true,
            () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now).into()), if wake.is_some() => {
                pressed = keys.flush(Instant::now());
            }
            Some(found) = names.recv() => app.composer.completion.learn(found, &app.composer.draft),
            Some(first) = inbox.recv() => {
                let more = std::iter::from_fn(|| inbox.try_recv().ok()).take(MESSAGES_AT_ONCE);
                [first].into_iter().chain(more).for_each(|(job, message)| app.message(job, message));
            }
        }
        app.tick(Instant::now());
        is_urgent |= !pressed.is_empty();
        pressed.into_iter().for_each(|key| app.key(key));
        app.session.review_if_due();
    }

    app.panels.clear();
    let App { session, settled, .. } = app;
    let mut show = |text: &str| tty::write(&window.screen.retire(text, tty::size().0.into()));
    show(&settled);
    session.wind_down(&mut inbox, show).await;
    Ok(exit_code)
}

impl Window {
    fn open(notifies: bool) -> io::Result<Self> {
        let is_set = |name| std::env::var_os(name).is_some();
        let mut screen = Screen::default();
        screen.truncates = is_set("XTERM_VERSION") && !is_set("TMUX");
        Ok(Self {
            raw: Raw::enter()?,
            screen,
            size: tty::size(),
            resizing_until: None,
            drawn: Instant::now(),
            notifies,
        })
    }

    /// The size is read for each frame, since the signal of a change comes later.
    fn measure(&mut self, app: &mut App) {
        let (size, now) = (tty::size(), Instant::now());
        if std::mem::replace(&mut self.size, size) != size {
            self.resizing_until = Some(now + RESIZING);
        }
        self.resizing_until.take_if(|until| *until <= now);
        app.composer.columns = usize::from(size.0).saturating_sub(view::MARGINS);
        app.session.shared.lock().columns = Some(size.0.into());
    }

    fn draw(&mut self, app: &mut App) -> io::Result<()> {
        for errand in std::mem::take(&mut app.errands) {
            self.run(errand, app)?;
        }
        self.measure(app);
        let (columns, height) = (self.size.0.into(), self.size.1.into());
        app.settled
            .extend(app.panels.front_mut().and_then(|panel| panel.overflow(columns, height)));
        let is_resizing = self.resizing_until.is_some();
        let frame = view::frame(app, self.size, is_resizing);
        tty::write(&self.screen.draw(&std::mem::take(&mut app.settled), &frame, is_resizing));
        self.drawn = Instant::now();
        Ok(())
    }

    fn run(&mut self, errand: Errand, app: &mut App) -> io::Result<()> {
        let result = match errand {
            Errand::Notify(text) if self.notifies => {
                return self.run(Errand::Control(format!("\x1b]9;Savant: {text}\x07\x07")), app);
            }
            Errand::Notify(_) => Ok(()),
            Errand::Control(sequence) => {
                tty::write(&sequence);
                Ok(())
            }
            Errand::Scroll => {
                let feeds = "\n".repeat(usize::from(self.size.1) - 1);
                Ok(self.lend(app, || tty::write(&(feeds + "\x1b[H")))?)
            }
            Errand::Suspend => {
                self.lend(app, || kill_current_process_group(Signal::TSTP))?.map_err(Into::into)
            }
            Errand::EditFile(path, line) => {
                self.lend(app, || editor::open(&[format!("+{line}").as_ref(), path.as_ref()]))?
            }
            Errand::EditDraft => {
                let draft = app.composer.draft.message();
                self.lend(app, || editor::revise(&draft.text))?.map(|text| {
                    app.composer.reset();
                    app.composer.draft.restore(UserMessage { text, ..draft });
                })
            }
        };
        result.unwrap_or_else(|failure| app.complain(&render::error_text(&failure.to_string())));
        Ok(())
    }

    /// Takes the live area away while `work` has the terminal.
    fn lend<T>(&mut self, app: &mut App, work: impl FnOnce() -> T) -> io::Result<T> {
        tty::write(&self.screen.retire(&std::mem::take(&mut app.settled), tty::size().0.into()));
        self.raw.lend(work)
    }
}
