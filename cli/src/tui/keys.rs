//! From the terminal's bytes to keys and pastes.
//!
//! Not every terminal marks a paste. An Enter or a Tab that comes in a rush of text is held for a
//! moment: if more follows, it was pasted.

use std::time::{Duration, Instant};

use termina::event::{KeyCode, KeyEvent, KeyEventKind, Modifiers};
use termina::{Event, Parser};

/// Nobody types this fast.
const RUSH: Duration = Duration::from_millis(20);
/// How long a paste that is under way may stall.
const STALL: Duration = Duration::from_millis(120);
/// More keys than this at once are a paste, even on one line.
const LONGEST_BURST: usize = 1_000;
const PASTE_START: &[u8] = b"\x1b[200~";

#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Paste(String),
    Enter,
    NewLine,
    Tab,
    BackTab,
    Esc,
    Backspace,
    Delete,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
}

#[derive(Default)]
pub struct Keys {
    parser: Parser,
    is_in_paste: bool,
    last_bytes: Option<Instant>,
    last_text: Option<Instant>,
    /// From the first Enter or Tab that may have been pasted.
    held: String,
}

impl Keys {
    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> Vec<Key> {
        let mut keys = self.flush(now);
        // Alt and `]` look like the start of a sequence, whose end would never come.
        if self.last_bytes.replace(now).is_some_and(|last| now - last > STALL)
            && !self.is_in_paste
            && bytes[0].is_ascii()
        {
            self.parser = Parser::default();
        }
        self.is_in_paste |= bytes.windows(PASTE_START.len()).any(|window| window == PASTE_START);
        self.parser.parse(bytes, false);
        let events: Vec<_> = std::iter::from_fn(|| self.parser.pop()).collect();
        for (index, event) in events.iter().enumerate() {
            let is_rushed =
                index + 1 < events.len() || self.last_text.is_some_and(|last| now - last < RUSH);
            match (typed(event), event) {
                (Some(character), _)
                    if !self.held.is_empty()
                        || is_rushed && (character.is_control() || index == LONGEST_BURST) =>
                {
                    self.held.push(character)
                }
                (_, Event::Key(key)) => keys.extend(self.release().into_iter().chain(named(key))),
                (_, Event::Paste(text)) => {
                    self.is_in_paste = false;
                    keys.extend(
                        self.release().into_iter().chain((!text.is_empty()).then(|| paste(text))),
                    );
                }
                _ => {}
            }
            self.last_text = typed(event).filter(|character| !character.is_control()).map(|_| now);
        }
        keys
    }

    /// When to call [`Self::flush`].
    pub fn deadline(&self) -> Option<Instant> {
        let wait = if self.held.len() > 2 { STALL } else { RUSH };
        self.last_bytes.filter(|_| !self.held.is_empty()).map(|last| last + wait)
    }

    pub fn flush(&mut self, now: Instant) -> Vec<Key> {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.release()
        } else {
            Vec::new()
        }
    }

    fn release(&mut self) -> Vec<Key> {
        match &*std::mem::take(&mut self.held) {
            "" => Vec::new(),
            "\r" => vec![Key::Enter],
            "\t" => vec![Key::Tab],
            "\t\r" => vec![Key::Tab, Key::Enter],
            text => vec![paste(text)],
        }
    }
}

fn paste(text: &str) -> Key {
    Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The character of a paste that would arrive as this event.
fn typed(event: &Event) -> Option<char> {
    let Event::Key(key) = event else { return None };
    match named(key)? {
        Key::Char(character) => Some(character),
        Key::Enter => Some('\r'),
        Key::Tab => Some('\t'),
        Key::NewLine => Some('\n'),
        _ => None,
    }
}

fn named(key: &KeyEvent) -> Option<Key> {
    let [control, alt, shift] = [Modifiers::CONTROL, Modifiers::ALT, Modifiers::SHIFT]
        .map(|held| key.modifiers.contains(held));
    Some(match key.code {
        _ if key.kind == KeyEventKind::Release => return None,
        KeyCode::Char('j') if control => Key::NewLine,
        KeyCode::Char('h') if control => Key::Backspace,
        KeyCode::Char('[') if control => Key::Esc,
        KeyCode::Char(character) if control => Key::Ctrl(character),
        KeyCode::Char(character) if alt => Key::Alt(character),
        KeyCode::Char(character) => Key::Char(character),
        KeyCode::Enter if control || alt || shift => Key::NewLine,
        KeyCode::Enter => Key::Enter,
        KeyCode::Tab if !shift => Key::Tab,
        KeyCode::Tab | KeyCode::BackTab => Key::BackTab,
        KeyCode::Escape => Key::Esc,
        KeyCode::Backspace if control || alt => Key::Alt('\x7f'),
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete => Key::Delete,
        KeyCode::Left if control || alt => Key::Alt('b'),
        KeyCode::Right if control || alt => Key::Alt('f'),
        KeyCode::Left => Key::Left,
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys from `chunks` that arrive `gap` apart.
    fn keys_of(chunks: &[&[u8]], gap: Duration) -> Vec<Key> {
        let (mut keys, mut now, mut all) = (Keys::default(), Instant::now(), Vec::new());
        for chunk in chunks {
            now += gap;
            all.extend(keys.feed(chunk, now));
        }
        all.extend(keys.flush(now + STALL));
        all
    }

    #[test]
    fn u3_a_paste_comes_through_whole_however_it_is_cut_up() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let parts = ["a", "b c", "\t", "\\", "\n", "日本", "É"];
            let middle: String =
                (0..random.usize(..60)).map(|_| parts[random.usize(..parts.len())]).collect();
            let text = format!("x\ny{middle}");
            let sent = text.replace('\n', ["\r", "\n", "\r\n"][random.usize(..3)]);
            let sent = if random.bool() { format!("\x1b[200~{sent}\x1b[201~") } else { sent };
            let chunks: Vec<_> = sent.as_bytes().chunks(random.usize(6..30)).collect();
            let got =
                keys_of(&chunks, Duration::from_millis(random.u64(..10))).into_iter().map(|key| {
                    match key {
                        Key::Char(character) => character.to_string(),
                        Key::Paste(text) => text,
                        key => panic!("{seed}: {key:?}"),
                    }
                });
            assert_eq!(got.collect::<String>(), text, "{seed}");
        }
    }

    #[test]
    fn an_enter_that_ends_a_single_line_is_a_key() {
        for chunks in [&[&b"a\r"[..]][..], &[b"a", b"\r"]] {
            assert_eq!(keys_of(chunks, STALL), [Key::Char('a'), Key::Enter]);
        }
    }

    #[test]
    fn a_sequence_that_never_ends_swallows_nothing() {
        assert_eq!(keys_of(&[b"\x1b]", b"a"], 2 * STALL), [Key::Char('a')]);
    }
}
