//! Where the operator writes: a draft, with its history, completion and choice of keys.

use savant_common::UserMessage;
use savant_sdk::SavantClient;

use super::completion::Completion;
use super::draft::{Draft, Motion};
use super::editing::{Next, Normal, emacs};
use super::keys::Key;

pub struct Composer {
    pub draft: Draft,
    pub completion: Completion,
    /// `Some` in Vi's normal mode.
    pub normal: Option<Normal>,
    pub columns: usize,
    client: SavantClient,
    has_vi_keys: bool,
    recall: Option<Recall>,
    /// The last key was a backslash, which makes Enter start a new line.
    is_escaping: bool,
}

/// A walk through earlier messages.
struct Recall {
    /// The last is the draft that was being written.
    messages: Vec<UserMessage>,
    at: usize,
}

impl Composer {
    pub fn new(client: SavantClient, completion: Completion, has_vi_keys: bool) -> Self {
        Self {
            draft: Draft::default(),
            completion,
            normal: None,
            columns: 80,
            client,
            has_vi_keys,
            recall: None,
            is_escaping: false,
        }
    }

    /// It says whether Esc had something to do here.
    pub fn escape(&mut self) -> bool {
        let had_menu = self.completion.open().is_some();
        self.completion.menu = None;
        let leaves_insertion = self.has_vi_keys && self.normal.is_none();
        if leaves_insertion {
            self.normal = Some(Normal::enter(&mut self.draft));
        }
        had_menu || leaves_insertion && !self.draft.is_empty()
    }

    pub fn key(&mut self, key: &Key) {
        self.is_escaping = *key == Key::Char('\\') && self.normal.is_none();
        if let Some(menu) = self.completion.open()
            && menu.list.key(key)
        {
            menu.is_touched = true;
            return;
        }
        match (key, &mut self.normal) {
            // Esc and a letter in quick succession arrive as one key.
            (Key::Alt(letter), _) if self.has_vi_keys && letter.is_ascii_graphic() => {
                self.escape();
                self.key(&Key::Char(*letter));
            }
            (Key::Up | Key::Ctrl('p'), _) | (Key::Char('k'), Some(_)) => self.go_rows(-1),
            (Key::Down | Key::Ctrl('n'), _) | (Key::Char('j'), Some(_)) => self.go_rows(1),
            (Key::Char(letter), Some(normal)) => {
                if normal.key(&mut self.draft, *letter) == Next::Insert {
                    self.normal = None;
                }
            }
            _ => drop(emacs(&mut self.draft, key)),
        }
        match (key, &self.normal) {
            (Key::Char(_) | Key::Backspace, None) => self.completion.offer(&self.draft),
            _ => self.completion.menu = None,
        }
    }

    /// Does what Enter means here, and says whether the draft is then to be sent.
    pub fn enter(&mut self) -> bool {
        if std::mem::take(&mut self.is_escaping) && self.draft.around_cursor().0.ends_with('\\') {
            self.draft.erase(Motion::Left);
            self.draft.insert("\n");
            return false;
        }
        self.completion.enter(&mut self.draft)
    }

    /// Starts afresh, once the draft has been sent.
    pub fn reset(&mut self) {
        (self.draft, self.normal, self.recall, self.completion.menu) = Default::default();
    }

    /// Puts `message` before whatever is being written.
    pub fn give_back(&mut self, message: UserMessage) {
        let written = self.draft.message();
        self.reset();
        self.draft.restore(message);
        if !written.text.is_empty() {
            self.draft.insert("\n");
            self.draft.restore(written);
        }
    }

    /// Past the first or the last row, it goes through the history.
    fn go_rows(&mut self, down: isize) {
        if self.draft.go_rows(down, self.columns) {
            return;
        }
        let Recall { messages, at } = self.recall.get_or_insert_with(|| {
            let mut messages: Vec<UserMessage> =
                self.client.past_prompts().into_iter().map(Into::into).collect();
            messages.push(UserMessage::default());
            Recall { at: messages.len() - 1, messages }
        });
        if let Some(next) = at.checked_add_signed(down).filter(|next| *next < messages.len()) {
            messages[std::mem::replace(at, next)] = std::mem::take(&mut self.draft).message();
            self.draft.restore(messages[next].clone());
        }
    }
}
