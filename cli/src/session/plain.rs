//! A session in lines of text, with nothing redrawn: for screen readers and pipes.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use rustix::termios::{self, LocalModes, OptionalActions};
use savant_common::text::decode;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use super::{Delivery, Inbox, Request, Session};
use crate::Failure;
use crate::console::Message;
use crate::dialog::{Dialog, Field, Reply};
use crate::render::{self, unstyled};

type Question = (Dialog, oneshot::Sender<Option<Reply>>);

/// With nobody present, each line waits for the one before, and the exit status is the last one's.
pub async fn attend(
    session: &mut Session,
    mut inbox: Inbox,
    is_present: bool,
    notifies: bool,
) -> Result<u8, Failure> {
    let (mut interrupts, mut terms, mut hangups) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    let (mut lines, mut questions, mut is_open) = (read_lines(), VecDeque::<Question>::new(), true);
    session.start(Request::Open);
    let mut exit_code = None;
    while !session.is_ending && exit_code.is_none() && (is_open || !session.is_idle()) {
        let review = session.review_due();
        tokio::select! {
            biased;
            _ = terms.recv() => exit_code = Some(130),
            _ = hangups.recv() => exit_code = Some(130),
            _ = interrupts.recv() => {
                exit_code = (!session.interrupt(None) || !is_present).then_some(130);
                questions.clear();
                echo(true);
            }
            () = tokio::time::sleep_until(review.unwrap_or_else(std::time::Instant::now).into()), if review.is_some() => session.review_if_due(),
            Some((id, message)) = inbox.recv() => {
                session.follow(id, &message);
                match message {
                    Message::Print(text) => write(&text),
                    Message::Control(sequence) if is_present => render::write_out(sequence.as_bytes()),
                    Message::Draft(draft) if is_present => write(&format!("Not sent: {}\n", render::harmless(&draft.text))),
                    Message::Edit(path, line) => write(&render::harmless(&format!("{}:{line}\n", path.display()))),
                    Message::Ask(dialog, answer) => {
                        render::write_out(if notifies && dialog.interrupts { b"\x07" } else { b"" });
                        questions.push_back((dialog, answer));
                        questions.front().filter(|_| questions.len() == 1).map(put);
                    }
                    Message::Ended { .. } if is_present && session.is_idle() => write("\n> "),
                    _ => {}
                }
            }
            line = lines.recv(), if is_open && (is_present || session.is_idle()) => match (line, questions.pop_front()) {
                (None, _) => {
                    (is_open, session.is_ending) = (false, is_present);
                }
                (Some(line), Some((dialog, answer))) => {
                    echo(true);
                    match dialog.read(&line) {
                        Ok(reply) => drop(answer.send(reply)),
                        Err(()) => {
                            // It was begun before the question came.
                            if dialog.interrupts && !line.trim().is_empty() {
                                let _ = session.enter(line.into(), true, Delivery::AtNextStep);
                                write("That is no answer, so the model will get it as a message.\n");
                            }
                            questions.push_front((dialog, answer));
                        }
                    }
                    questions.front().map(put);
                }
                (Some(line), None) => {
                    let entered = (!line.trim().is_empty()).then(|| session.enter(line.into(), false, Delivery::AtNextStep));
                    if let Some(Err(problem)) = entered {
                        session.exit_code = 2;
                        write(&problem);
                    }
                    if is_present && session.is_idle() && !session.is_ending {
                        write("> ");
                    }
                }
            },
        }
    }
    drop(questions);
    echo(true);
    session.wind_down(&mut inbox, write).await;
    Ok(exit_code.unwrap_or(if is_present { 0 } else { session.exit_code }))
}

fn write(styled: &str) {
    render::write_out(unstyled(styled).as_bytes());
}

fn put((dialog, _): &Question) {
    echo(dialog.field != Field::Secret);
    write(&(dialog.heading() + &dialog.prompt()));
}

fn echo(is_on: bool) {
    if crate::keyboard::is_present()
        && let Ok(mut modes) = termios::tcgetattr(io::stdin())
    {
        modes.local_modes.set(LocalModes::ECHO, is_on);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes);
    }
}

/// A line that ends in a backslash goes on in the next.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut message = String::new();
        for bytes in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            message += decode(&bytes).trim_end_matches('\r');
            if message.ends_with('\\') {
                message.replace_range(message.len() - 1.., "\n");
            } else if sender.blocking_send(std::mem::take(&mut message)).is_err() {
                return;
            }
        }
        let _ = (!message.is_empty()).then(|| sender.blocking_send(message));
    });
    lines
}
