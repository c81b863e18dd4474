//! Text to the clipboard, and a picture from it.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine;
use pulldown_cmark::{Event as Markdown, Parser, Tag, TagEnd};
use savant_common::text::count;
use savant_common::{Event, Image};
use savant_sdk::SavantClient;

use crate::console::{self, Message, conversation};
use crate::{Failure, render};

/// Each with the variable that shows it to apply here, the program that copies, and the one that
/// prints a picture.
const PROGRAMS: &[(&str, &str, &str)] = &[
    ("WAYLAND_DISPLAY", "wl-copy", "wl-paste --type image/png"),
    ("DISPLAY", "xclip -selection clipboard", "xclip -selection clipboard -target image/png -out"),
    ("XPC_SERVICE_NAME", "pbcopy", "pngpaste -"),
    ("TMUX", "tmux load-buffer -w -", ""),
];

fn command(variable: &str, line: &str) -> Option<Command> {
    std::env::var_os(variable)?;
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next()?);
    command.args(words).stderr(Stdio::null());
    Some(command)
}

pub fn copy(client: &SavantClient, block: Option<usize>) -> Result<(), Failure> {
    let history = client.history(&conversation(None)?)?;
    let mut replies = history.iter().rev().filter_map(|(_, event)| match event {
        Event::Reply(reply) => Some(reply.text()).filter(|text| !text.trim().is_empty()),
        _ => None,
    });
    let reply = replies.next().ok_or("there is no reply to copy yet")?;
    let blocks = code_blocks(&reply);
    let text = match block {
        None => &reply,
        Some(number) => {
            number.checked_sub(1).and_then(|index| blocks.get(index)).ok_or_else(|| {
                format!("the last reply has {} of code", count(blocks.len(), "block"))
            })?
        }
    };
    // What is pasted into a terminal can act on it too.
    let text = render::harmless(text);
    // The terminal's own way works over SSH, but not in every terminal.
    let encoded = base64::engine::general_purpose::STANDARD.encode(&text);
    console::send(Message::Control(format!("\x1b]52;c;{encoded}\x07")));
    for mut program in PROGRAMS.iter().filter_map(|(variable, line, _)| command(variable, line)) {
        if let Ok(mut child) = program.stdin(Stdio::piped()).stdout(Stdio::null()).spawn() {
            let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
            let _ = child.wait();
        }
    }
    let more = if block.is_none() && !blocks.is_empty() {
        " /copy 1 takes its first block of code."
    } else {
        ""
    };
    render::say(&format!("Copied {}.{more}", count(text.lines().count(), "line")));
    Ok(())
}

fn code_blocks(markdown: &str) -> Vec<String> {
    let (mut blocks, mut open) = (Vec::new(), None::<String>);
    for event in Parser::new(markdown) {
        match event {
            Markdown::Start(Tag::CodeBlock(_)) => open = Some(String::new()),
            Markdown::Text(text) => open.iter_mut().for_each(|code| code.push_str(&text)),
            // A last line break would run a pasted command at once.
            Markdown::End(TagEnd::CodeBlock) => {
                blocks.extend(open.take().map(|code| code.trim_end_matches('\n').into()))
            }
            _ => {}
        }
    }
    blocks
}

pub fn paste_image() -> Result<Image, Failure> {
    let programs = PROGRAMS.iter().filter_map(|(variable, _, line)| command(variable, line));
    let mut outputs = programs.filter_map(|mut program| program.stdin(Stdio::null()).output().ok());
    let output = outputs.find(|output| output.status.success() && !output.stdout.is_empty());
    let missing = "the clipboard gave no picture, which needs wl-paste, xclip or pngpaste; paste its file's path instead";
    Ok(Image::new(&output.ok_or(missing)?.stdout)?)
}
