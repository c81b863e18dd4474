//! The interactive session, on a pseudo-terminal whose output goes through a terminal emulator.

mod commands;
mod composer;
mod faults;
mod plain;
mod screens;
mod tmux;
mod turns;

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::termios::{Winsize, tcsetwinsize};
use savant_scripted_model::{Response, Server, chat};
use serde_json::json;

use crate::harness::*;
use crate::terminal::on_a_terminal;

const ESC: &str = "\x1b[27u";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const LEFT: &str = "\x1b[D";
const IDLE: &str = "Ask for a change";
/// A question has the keys.
const ASKING: &str = "then Enter · Esc";
const PICKING: &str = "↑↓ and Enter";

struct Window {
    keys: File,
    child: Child,
    shown: Arc<Mutex<Shown>>,
    reader: Option<JoinHandle<()>>,
}

struct Shown {
    terminal: avt::Terminal,
    raw: String,
}

impl Window {
    /// With the prompt ready.
    fn open(project: &Project, server: &Server, args: &[&str]) -> Self {
        let window =
            Self::start(project, |command| _ = command.args(args).envs(model_variables(server)));
        window.sees("· test");
        window
    }

    /// It has 80 columns and 24 rows.
    fn start(project: &Project, prepare: impl FnOnce(&mut Command)) -> Self {
        let (keys, child) =
            on_a_terminal(project, |command| prepare(command.env("TERM", "xterm-256color")));
        let terminal = avt::Terminal::with_scrollback(80, 24, None).unwrap();
        let shown = Arc::new(Mutex::new(Shown { terminal, raw: String::new() }));
        let (mut output, sink) = (keys.try_clone().unwrap(), shown.clone());
        let reader = std::thread::spawn(move || {
            let (mut buffer, mut bytes) = ([0; 1 << 16], Vec::new());
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                bytes.extend(&buffer[..length]);
                // As a terminal would, it shows a synchronised frame only once that is whole.
                let Ok(text) = str::from_utf8(&bytes) else { continue };
                if text.rfind("\x1b[?2026h") <= text.rfind("\x1b[?2026l") {
                    let mut shown = sink.lock().unwrap();
                    shown.terminal.feed(text);
                    shown.raw += text;
                    bytes.clear();
                }
            }
        });
        Self { keys, child, shown, reader: Some(reader) }
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn screen(&self) -> String {
        let shown = self.shown();
        let rows =
            shown.terminal.screen().visible_rows().map(|row| row.text().trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The scrollback and the screen, as they would be copied: a row that the terminal wrapped is whole.
    fn text(&self) -> String {
        self.shown().terminal.screen().text().join("\n").trim_end().into()
    }

    fn raw(&self) -> String {
        self.shown().raw.clone()
    }

    /// The cursor's column, and the row that it is in.
    fn cursor(&self) -> (usize, String) {
        let shown = self.shown();
        let cursor = shown.terminal.cursor();
        let row = shown.terminal.screen().visible_rows().nth(cursor.row).unwrap().text();
        (cursor.col, if cursor.visible { row.trim_end().into() } else { "hidden".into() })
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) -> &Self {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !holds(self) {
            assert!(Instant::now() < deadline, "still waiting for {what} in:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    #[track_caller]
    fn sees(&self, text: &str) -> &Self {
        self.until(text, |window| window.text().contains(text))
    }

    /// Waits for `text`, and then until nothing is at work.
    #[track_caller]
    fn rests_at(&self, text: &str) -> &Self {
        self.sees(text).until("rest", |window| {
            window.screen().contains(IDLE) && !window.screen().contains(is_spinner)
        })
    }

    #[track_caller]
    fn drafts(&self, draft: &str) -> &Self {
        self.until(draft, |window| window.cursor().1 == draft)
    }

    fn press(&self, keys: &str) -> &Self {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// An empty paste follows, so that no later key makes the Enter part of one.
    fn say(&self, line: &str) -> &Self {
        self.press(line).press("\r\x1b[200~\x1b[201~")
    }

    fn paste(&self, text: &str) -> &Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    fn resize(&self, columns: u16, rows: u16) {
        let mut shown = self.shown();
        shown.terminal.resize(columns.into(), rows.into());
        tcsetwinsize(
            &self.keys,
            Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
    }

    fn exit_code(&mut self) -> Option<i32> {
        let status = self.child.wait().unwrap();
        self.reader.take().map(JoinHandle::join);
        status.code()
    }

    /// The screen, less what differs from run to run.
    fn picture(&self) -> String {
        let varying = [
            (r"[⠀-⣿]", "⠿"),
            (r"\b[0-9a-f]{12}\b", "0123456789ab"),
            (r"\b\d+(\.\d)? s\b", "N s"),
            (r"FID-\d{4}-\d{4}", "FID-YYYY-MMDD"),
            (r"\d{4}-\d\d-\d\d \d\d:\d\d", "YYYY-MM-DD HH:MM"),
            (r"Savant \S+ in \S+", "Savant in PROJECT"),
        ];
        let settle = |text: String, (pattern, fixed)| {
            regex::Regex::new(pattern).unwrap().replace_all(&text, fixed).into()
        };
        varying.into_iter().fold(self.screen(), settle)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn is_spinner(character: char) -> bool {
    ('⠁'..='⣿').contains(&character)
}

/// A reply in `pieces` that never ends.
fn streams(pieces: impl IntoIterator<Item = String>) -> Response {
    let deltas = pieces
        .into_iter()
        .map(|piece| json!({"choices": [{"index": 0, "delta": {"content": piece}}]}));
    Response::sse(deltas).then_hang()
}

/// A command that runs until the project has a file of this name.
fn waits_for(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.01; done")
}

/// What the user has said, as of request `index`.
fn said(server: &Server, index: usize) -> Vec<String> {
    server.wait_for_requests(index + 1);
    let request = server.requests()[index].json();
    let messages =
        request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user");
    messages
        .map(|message| {
            message["content"].as_str().map_or(message["content"].to_string(), Into::into)
        })
        .collect()
}

fn answering() -> Server {
    Server::answering(|index, _| chat::text(&format!("Reply {index}.")))
}

fn fixing() -> Server {
    Server::start([read("answer"), fix(), done()])
}

/// Its only test is about to be rewritten.
fn rewritten_test() -> (Project, [Response; 3]) {
    let test = "import unittest\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 42)\n";
    let settings = "commands:\n  test: python3 -m unittest\n";
    let files = [
        ("cart.py", "def total():\n    return 41\n"),
        ("test_cart.py", test),
        ("protocol.config.yaml", settings),
    ];
    (
        Project::committed(&files),
        [read("test_cart.py"), replace("test_cart.py", "42", "41"), done()],
    )
}

/// 500 numbered lines, in pieces that end anywhere.
fn long_answer(pause: Duration) -> Response {
    let text: String = (0..500)
        .map(|number| format!("L{number:03} is a line of the long answer, which wraps\n"))
        .collect();
    streams(text.as_bytes().chunks(31).map(|piece| String::from_utf8_lossy(piece).into()))
        .paced(pause)
}

#[track_caller]
fn has_each_line_once(text: &str) {
    let numbers: Vec<_> = regex::Regex::new(r"L\d{3}")
        .unwrap()
        .find_iter(text)
        .map(|found| found.as_str().to_owned())
        .collect();
    assert_eq!(numbers, (0..500).map(|number| format!("L{number:03}")).collect::<Vec<_>>());
    assert_eq!(text.matches("wraps").count(), 500);
}

const HEREDOC: &str = "cat <<'END' >notes.txt\n  two spaces in\n\nEND";

fn long_command() -> String {
    format!("deploy{}", " --some-long-option".repeat(8))
}

/// It gives the command inline, and then that and the heredoc as code in a list.
fn reply_to_copy() -> Response {
    let code = format!("{}\n{HEREDOC}", long_command()).replace('\n', "\n   ");
    chat::text(&format!(
        "Run `{}` first.\n\n1. Then:\n   ```sh\n   {code}\n   ```\nThe end.",
        long_command()
    ))
}
