//! A question in the live area.
//!
//! One from a turn can appear in the middle of a sentence. So it takes keys only after a pause or a
//! Tab, nothing is chosen for the operator, and a choice needs its key and then Enter.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::draft::Draft;
use super::editing::emacs;
use super::keys::Key;
use super::list::List;
use crate::dialog::{Dialog, Field, Reply};
use crate::render::{ACCENT, BOLD, DIM, paint, wrap};

const PAUSE: Duration = Duration::from_millis(500);
/// With a draft, a pause is more likely to be for thought.
const PAUSE_IN_A_DRAFT: Duration = Duration::from_millis(1_500);
const MAX_CHOICES: usize = 8;
/// Of the live area, besides the panel.
const OTHER_ROWS: usize = 8;

pub struct Panel {
    pub job: u64,
    pub dialog: Dialog,
    pub answer: oneshot::Sender<Option<Reply>>,
    pub focus: Focus,
    list: List,
    field: Draft,
    is_in_transcript: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    /// The composer has the keys until there is a pause, which began at this time.
    Waiting(Instant),
    Taken,
    /// The operator has gone back to the composer.
    Left,
}

/// What came of a key.
pub enum Effect {
    None,
    Answered(Option<Reply>),
    /// It was no answer, but the start of a message: these keys are the composer's.
    Spilled(Vec<Key>),
}

impl Panel {
    pub fn new(
        job: u64,
        dialog: Dialog,
        answer: oneshot::Sender<Option<Reply>>,
        is_typing: bool,
    ) -> Self {
        let mut list = List::search(&dialog.choices, "");
        list.selected.take_if(|_| dialog.field != Field::Filter);
        let focus = if dialog.interrupts || is_typing {
            Focus::Waiting(Instant::now())
        } else {
            Focus::Taken
        };
        Self { job, dialog, answer, focus, list, field: Draft::default(), is_in_transcript: false }
    }

    /// When it will take the keys, unless another is pressed first.
    pub fn deadline(&self, has_draft: bool) -> Option<Instant> {
        match self.focus {
            // The rest of the draft would become the answer.
            Focus::Waiting(_) if has_draft && self.dialog.field != Field::Keys => None,
            Focus::Waiting(since) => Some(since + if has_draft { PAUSE_IN_A_DRAFT } else { PAUSE }),
            _ => None,
        }
    }

    pub fn key(&mut self, key: Key) -> Effect {
        let has_own_words = self.dialog.field == Field::Words
            && self.list.selected.is_none()
            && !self.field.is_empty();
        if !has_own_words && !self.dialog.choices.is_empty() && self.list.key(&key) {
            if self.dialog.field != Field::Filter {
                self.field = Draft::default();
            }
            return Effect::None;
        }
        if key == Key::Enter {
            return match (self.list.chosen(), self.dialog.read(&self.field.message().text)) {
                (Some((index, _)), _) => Effect::Answered(Some(Reply::Choice(*index))),
                (None, Ok(Some(reply))) => Effect::Answered(Some(reply)),
                _ => Effect::None,
            };
        }
        let before = self.field.message().text;
        if self.dialog.field == Field::Keys && before.is_empty() && !matches!(key, Key::Char(_)) {
            return Effect::Spilled(vec![key]);
        }
        emacs(&mut self.field, &key);
        let typed = self.field.message().text;
        if self.dialog.field == Field::Filter {
            self.list = List::search(&self.dialog.choices, &typed);
            return Effect::None;
        }
        self.list.selected = match self.dialog.read(&typed) {
            Ok(Some(Reply::Choice(index))) if typed == typed.trim() => Some(index),
            _ => None,
        };
        if self.dialog.field == Field::Keys
            && self.list.selected.is_none()
            && !["", "ye"].contains(&&*typed)
        {
            self.field = Draft::default();
            return Effect::Spilled(before.chars().map(Key::Char).chain([key]).collect());
        }
        Effect::None
    }

    /// Its rows, and where in them the cursor is.
    pub fn rows(&self, columns: usize, height: usize) -> (Vec<String>, (usize, usize)) {
        let Dialog { field, interrupts, choices, lead, .. } = &self.dialog;
        let mut rows = if self.is_in_transcript { Vec::new() } else { self.heading(columns) };
        rows.extend((!lead.is_empty()).then(|| format!("  {}", paint(BOLD, lead.trim_end()))));
        let most = MAX_CHOICES.min(height.saturating_sub(OTHER_ROWS + 4)).max(1);
        let listed = match field {
            Field::Words => self.numbered(columns),
            _ => self.list.rows(most, columns),
        };
        let (typed, (row, column)) = self.typed(columns.saturating_sub(3));
        let hint = match (self.focus, field) {
            (Focus::Waiting(_), _) => "Tab to answer; no draft is sent meanwhile",
            (Focus::Left, _) => "Tab to answer · Enter sends your message",
            (_, Field::Keys) => "a key or ↑↓, then Enter",
            (_, Field::Filter) => "↑↓ and Enter",
            _ if choices.is_empty() => "Enter",
            _ => "a number, ↑↓ or your own words, then Enter",
        };
        let hint = format!("  {hint} · Esc {}", if *interrupts { "interrupts" } else { "cancels" });
        let (above, below, cursor) = match field {
            Field::Filter => (typed, listed, (row, column + 2)),
            // Beside a choice, the cursor would seem to select it.
            Field::Keys => (Vec::new(), listed.clone(), (listed.len(), wrap::width(&hint) + 1)),
            _ => (listed.clone(), typed, (listed.len() + row, column + 2)),
        };
        let cursor = (rows.len() + cursor.0, cursor.1);
        rows.extend(above.into_iter().chain(below).chain([paint(DIM, &hint)]));
        (rows, cursor)
    }

    fn heading(&self, columns: usize) -> Vec<String> {
        let heading = self.dialog.heading();
        let (title, rest) = heading.trim_start().split_once('\n').unwrap_or_default();
        let rows = wrap::hanging(title, "", "  ", columns) + &wrap::block(rest, "", columns);
        rows.lines().map(|row| row.replace('\t', "    ")).collect()
    }

    /// Nothing may be approved unseen, so a heading that the live area would cut is for the transcript.
    pub fn overflow(&mut self, columns: usize, height: usize) -> Option<String> {
        let fits = |row: &String| wrap::width(row) <= columns;
        let rows = self.rows(columns, height).0;
        let is_cut = rows.len() + OTHER_ROWS > height || !self.heading(columns).iter().all(fits);
        (is_cut && !std::mem::replace(&mut self.is_in_transcript, true))
            .then(|| self.dialog.heading())
    }

    /// A model's choices are sentences, so they are shown whole.
    fn numbered(&self, columns: usize) -> Vec<String> {
        let rows = self.list.items.iter().map(|(index, choice)| {
            let (mark, style) = if self.list.selected == Some(*index) {
                ('›', ACCENT.bold())
            } else {
                (' ', Default::default())
            };
            let first = paint(ACCENT | style.get_effects(), &format!("{mark} {:<3}", index + 1));
            wrap::hanging(&paint(style, &choice.label), &first, "     ", columns)
        });
        rows.collect::<String>().lines().map(Into::into).collect()
    }

    fn typed(&self, columns: usize) -> (Vec<String>, (usize, usize)) {
        let layout = self.field.layout(columns);
        let (rows, cursor) = match self.dialog.field {
            Field::Filter if self.field.is_empty() => (vec![paint(DIM, "type to search")], (0, 0)),
            Field::Words if self.field.is_empty() => (vec![paint(DIM, "your answer")], (0, 0)),
            Field::Secret => {
                let length = self.field.message().text.chars().count().min(columns);
                (vec!["•".repeat(length)], (0, length))
            }
            _ => (layout.rows.clone(), layout.cursor(&self.field)),
        };
        (rows.into_iter().map(|row| paint(DIM, "│ ") + &row).collect(), cursor)
    }
}
