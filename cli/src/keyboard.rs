//! Lines from standard input, for a command that runs outside a session.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use savant_sdk::Steering;
use tokio::sync::oneshot;

use crate::dialog::{Dialog, Field, Reply};

/// Where the next line goes.
enum Keyboard {
    /// It is read by whoever wants it.
    Unattended,
    Steering,
    Answering(oneshot::Sender<String>),
    Closed,
}

fn keyboard() -> MutexGuard<'static, Keyboard> {
    static KEYBOARD: Mutex<Keyboard> = Mutex::new(Keyboard::Unattended);
    KEYBOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a person can type here. A job in the background that read the terminal would be stopped.
pub fn is_present() -> bool {
    io::stdin().is_terminal()
        && rustix::termios::tcgetpgrp(io::stdin())
            .is_ok_and(|group| group == rustix::process::getpgrp())
}

/// Reads standard input from now on: a line answers the open question, or else steers the turn.
pub fn listen(steering: Steering) {
    *keyboard() = Keyboard::Steering;
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            match std::mem::replace(&mut *keyboard(), Keyboard::Steering) {
                Keyboard::Answering(answer) => drop(answer.send(line)),
                _ if line.trim().is_empty() => {}
                _ => steering.send(line),
            }
        }
        *keyboard() = Keyboard::Closed;
    });
}

pub async fn ask(dialog: &Dialog) -> Option<Reply> {
    let _ = write!(anstream::stderr(), "{}", dialog.heading());
    loop {
        // Keys that were typed before the question appeared must not answer it.
        let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        let line = match dialog.field {
            Field::Secret => rpassword::prompt_password("  ").ok()?,
            _ => next_line(&dialog.prompt()).await?,
        };
        if let Ok(reply) = dialog.read(&line) {
            return reply;
        }
    }
}

async fn next_line(prompt: &str) -> Option<String> {
    let (sender, line) = oneshot::channel();
    let is_listening = {
        let mut keyboard = keyboard();
        match *keyboard {
            Keyboard::Closed => return None,
            Keyboard::Unattended => false,
            _ => {
                *keyboard = Keyboard::Answering(sender);
                true
            }
        }
    };
    let _ = write!(anstream::stderr(), "{prompt}");
    if is_listening { line.await.ok() } else { io::stdin().lines().next()?.ok() }
}
