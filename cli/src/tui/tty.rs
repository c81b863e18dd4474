//! The terminal's modes, which are put back however the process ends.
//!
//! The terminal is never asked anything, so no answer can be left over for the shell.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, Once, PoisonError};

use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::Interest;
use tokio::net::unix::pipe;

/// Bracketed paste, and keys such as Shift+Enter told apart.
const ENTER: &str = "\x1b[?2004h\x1b[>1u";
/// Those off again; then wrapping, the cursor, styles and synchronised output as they usually are.
const LEAVE: &str = "\x1b[<u\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[0m\x1b[?2026l";

/// The modes to go back to, while the terminal is raw.
static ORIGINAL: Mutex<Option<Termios>> = Mutex::new(None);

/// The terminal is raw for as long as this lives.
pub struct Raw(());

impl Raw {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(restore_before_a_panic_is_told);
        make_raw().map(Self)
    }

    /// Lets another program have the terminal.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        restore();
        let result = work();
        make_raw().map(|()| result)
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        restore();
    }
}

fn make_raw() -> io::Result<()> {
    let original = termios::tcgetattr(io::stdin())?;
    let mut raw = original.clone();
    raw.make_raw();
    // A line feed still starts a new row.
    raw.output_modes = original.output_modes;
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    *ORIGINAL.lock().unwrap_or_else(PoisonError::into_inner) = Some(original);
    write(ENTER);
    Ok(())
}

fn restore() {
    if let Some(original) = ORIGINAL.lock().unwrap_or_else(PoisonError::into_inner).take() {
        write(LEAVE);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &original);
    }
}

/// A panic in a job ends only that job, so it is told in the transcript.
fn restore_before_a_panic_is_told() {
    let (tell, owner) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        if crate::console::in_session() {
            return crate::render::error(&format!("this is a fault in Savant, which {panic}"));
        }
        if std::thread::current().id() == owner {
            restore();
        }
        tell(panic);
    }));
}

/// A failure means that the terminal is gone, which the next read finds out.
pub fn write(text: &str) {
    let mut out = io::stdout().lock();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

/// Columns and rows.
pub fn size() -> (u16, u16) {
    let size =
        termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col, size.ws_row))
}

/// Standard input, left in blocking mode, since the shell shares it.
pub struct Keyboard(pipe::Receiver);

impl Keyboard {
    pub fn open() -> io::Result<Self> {
        pipe::Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?).map(Self)
    }

    pub fn has_keys(&self) -> bool {
        rustix::io::ioctl_fionread(&self.0).is_ok_and(|bytes| bytes > 0)
    }

    /// At least one byte, or `None` once the terminal is gone.
    pub async fn read(&self) -> Option<Vec<u8>> {
        loop {
            let is_closed = self.0.ready(Interest::READABLE).await.ok()?.is_read_closed();
            let waiting = self.0.try_io(|| match rustix::io::ioctl_fionread(&self.0)? {
                0 if !is_closed => Err(io::ErrorKind::WouldBlock.into()),
                length => Ok(length as usize),
            });
            let mut bytes = match waiting {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                length => vec![0; length.ok()?],
            };
            let length = rustix::io::read(&self.0, &mut bytes).ok().filter(|length| *length > 0)?;
            bytes.truncate(length);
            return Some(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;

    use rustix::pty::{self, OpenptFlags};

    use super::*;

    const AS_CHILD: &str = "SAVANT_TEST_PANIC";

    /// It runs itself again on a pseudo-terminal, where it panics.
    #[test]
    fn u5_a_panic_is_told_on_a_terminal_that_is_back_to_normal() {
        if std::env::var_os(AS_CHILD).is_some() {
            let _raw = Raw::enter().unwrap();
            panic!("on purpose");
        }
        let keys =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&keys).unwrap();
        let name = pty::ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
        let screen = || File::options().read(true).write(true).open(&name).unwrap();
        let before = termios::tcgetattr(&keys).unwrap().local_modes;
        let status = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["u5_a_panic", "--nocapture"])
            .env(AS_CHILD, "1")
            .env("RUST_BACKTRACE", "0")
            .stdin(screen())
            .stdout(screen())
            .stderr(screen())
            .status();
        assert!(!status.unwrap().success());
        assert_eq!(termios::tcgetattr(&keys).unwrap().local_modes, before);
        let mut shown = Vec::new();
        let _ = File::from(keys).read_to_end(&mut shown);
        let shown = String::from_utf8(shown).unwrap();
        let places = [ENTER, LEAVE, "on purpose"].map(|part| shown.find(part).unwrap());
        assert!(places.is_sorted(), "{shown}");
    }
}
