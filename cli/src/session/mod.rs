//! An interactive session: what the operator enters, and the commands that it sets going.
//!
//! [`Session`] decides what runs when, and knows nothing of keys or screens. `tui` and `plain` are
//! its two views.

mod choices;
mod clipboard;
mod findings;
mod jobs;
mod meter;
mod plain;
mod recall;
mod requests;
mod setup;
mod shell;
pub mod slash;
mod turns;

use std::io::{self, IsTerminal};

use savant_sdk::{Resume, Task};

use crate::console::{self, Shared};
use crate::options::Options;
use crate::{Failure, client, keyboard, tui};
pub use clipboard::paste_image;
pub use jobs::{Delivery, Inbox, Session};
pub use meter::{Judged, Meter, Standing};
pub use requests::Request;

pub async fn open(options: Options, plain: bool, message: Option<String>) -> Result<u8, Failure> {
    let (client, shared) = (client()?, Shared::default());
    let settings = client.terminal_settings()?;
    console::survive_size_limits()?;
    let mut task = Task { is_interactive: true, ..options.onto(Task::default()) };
    task.resume =
        task.resume.map(|which| client.resumable(&which)).transpose()?.map(Resume::Session);
    shared.lock().task = task;
    let is_present = keyboard::is_present();
    let can_draw = io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
    let (mut session, inbox) = Session::new(client, shared, is_present);
    session.queue_first(message);
    let exit_code = if is_present && can_draw && !plain && !settings.plain {
        tui::attend(&mut session, inbox, settings).await?
    } else {
        plain::attend(&mut session, inbox, is_present, settings.notify).await?
    };
    if let Some(id) = session.shared.lock().meter.session.clone().filter(|_| is_present) {
        crate::render::say(&format!("\nTo go on with this conversation: savant --resume {id}"));
    }
    Ok(exit_code)
}
