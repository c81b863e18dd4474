//! The text that is being written, and its cursor, which moves by grapheme.
//!
//! A long paste or a picture is one private character in the text, and is shown as a label.

use std::ops::Range;

use savant_common::text::count;
use savant_common::{Image, UserMessage};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::render::{ACCENT, harmless, paint};

const FIRST_MARK: u32 = 0x10_f000;
const MAX_MARKS: usize = 4_000;
const MAX_SHOWN_LINES: usize = 12;
const MAX_SHOWN_BYTES: usize = 2_000;
const MAX_UNDOS: usize = 100;

#[derive(Default)]
pub struct Draft {
    text: String,
    cursor: usize,
    folded: Vec<Folded>,
    earlier: Vec<(String, usize)>,
    killed: String,
}

enum Folded {
    Text { text: String, lines: usize },
    Image(Image),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motion {
    Left,
    Right,
    LineStart,
    LineEnd,
    /// To the start of this word or the one before.
    WordBack,
    /// The same, where only spaces part words.
    FieldBack,
    WordEnd,
    NextWord,
    /// This many bytes away.
    By(isize),
}

/// The draft in rows of at most some width.
pub struct Layout {
    pub rows: Vec<String>,
    /// The row and column of each place where the cursor can be.
    places: Vec<(usize, (usize, usize))>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// As it is typed, with a mark for each thing that is folded.
    pub fn around_cursor(&self) -> (&str, &str) {
        self.text.split_at(self.cursor)
    }

    /// With everything unfolded.
    pub fn message(&self) -> UserMessage {
        let mut message = UserMessage::default();
        for character in self.text.chars() {
            match self.folded_as(character) {
                Some(Folded::Text { text, .. }) => message.text += text,
                Some(Folded::Image(image)) => {
                    message.images.push(image.clone());
                    message.text += &format!("[image {}]", message.images.len());
                }
                None => message.text.push(character),
            }
        }
        message
    }

    pub fn insert(&mut self, text: &str) {
        let lines = text.lines().count();
        let has_mark = text.chars().any(|character| u32::from(character) >= FIRST_MARK);
        if lines > MAX_SHOWN_LINES || text.len() > MAX_SHOWN_BYTES || has_mark {
            return self.fold(Folded::Text { text: text.into(), lines });
        }
        self.put(text);
    }

    pub fn attach(&mut self, image: Image) {
        self.fold(Folded::Image(image));
    }

    /// Puts in a message that [`Self::message`] gave.
    pub fn restore(&mut self, UserMessage { text, images }: UserMessage) {
        let mut rest = &*text;
        for (image, number) in images.into_iter().zip(1..) {
            let before;
            (before, rest) = rest.split_once(&format!("[image {number}]")).unwrap_or(("", rest));
            self.insert(before);
            self.attach(image);
        }
        self.insert(rest);
    }

    fn fold(&mut self, item: Folded) {
        if self.folded.len() < MAX_MARKS
            && let Some(mark) = char::from_u32(FIRST_MARK + self.folded.len() as u32)
        {
            self.folded.push(item);
            self.put(mark.encode_utf8(&mut [0; 4]));
        }
    }

    fn folded_as(&self, character: char) -> Option<&Folded> {
        self.folded.get(u32::from(character).checked_sub(FIRST_MARK)? as usize)
    }

    fn put(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.around_cursor();
        let is_word = |grapheme: &str| grapheme.starts_with(is_in_word);
        let is_field = |grapheme: &str| !grapheme.trim().is_empty();
        let back = |within: &dyn Fn(&str) -> bool| {
            let graphemes = before.grapheme_indices(true).rev().skip_while(|(_, g)| !within(g));
            graphemes.take_while(|(_, g)| within(g)).last().map_or(0, |(at, _)| at)
        };
        let forward = |starts_in_word: bool| {
            let mut graphemes =
                after.grapheme_indices(true).skip_while(|(_, g)| is_word(g) == starts_in_word);
            self.cursor
                + graphemes
                    .find(|(_, g)| is_word(g) == starts_in_word)
                    .map_or(after.len(), |(at, _)| at)
        };
        match motion {
            Motion::Left => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
            Motion::WordBack => back(&is_word),
            Motion::FieldBack => back(&is_field),
            Motion::WordEnd => forward(false),
            Motion::NextWord => forward(true),
            Motion::By(bytes) => self.cursor.saturating_add_signed(bytes),
        }
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor = self.target(motion);
    }

    /// Up or down a row. It says whether there was one.
    pub fn go_rows(&mut self, down: isize, columns: usize) -> bool {
        let layout = self.layout(columns);
        let (row, column) = layout.cursor(self);
        let there =
            layout.places.iter().filter(|(_, place)| Some(place.0) == row.checked_add_signed(down));
        there
            .min_by_key(|(_, place)| place.1.abs_diff(column))
            .map(|(at, _)| self.cursor = *at)
            .is_some()
    }

    fn span(&self, motion: Motion) -> Range<usize> {
        let target = self.target(motion);
        self.cursor.min(target)..self.cursor.max(target)
    }

    pub fn erase(&mut self, motion: Motion) {
        let span = self.span(motion);
        self.cursor = span.start;
        self.text.drain(span);
    }

    /// Erases, and keeps the text for [`Self::yank`].
    pub fn kill(&mut self, motion: Motion) {
        self.checkpoint();
        self.copy(motion);
        self.erase(motion);
    }

    pub fn copy(&mut self, motion: Motion) {
        if let Some(text) = self.text.get(self.span(motion)).filter(|text| !text.is_empty()) {
            self.killed = text.into();
        }
    }

    pub fn yank(&mut self) {
        self.checkpoint();
        self.put(&self.killed.clone());
    }

    /// Puts `text` in place of the last `bytes` before the cursor.
    pub fn complete(&mut self, bytes: usize, text: &str) {
        self.cursor -= bytes;
        self.text.drain(self.cursor..self.cursor + bytes);
        self.put(text);
    }

    pub fn checkpoint(&mut self) {
        self.earlier.drain(..self.earlier.len().saturating_sub(MAX_UNDOS));
        self.earlier.push((self.text.clone(), self.cursor));
    }

    pub fn undo(&mut self) {
        let earlier =
            std::iter::from_fn(|| self.earlier.pop()).find(|(text, _)| *text != self.text);
        if let Some(earlier) = earlier {
            (self.text, self.cursor) = earlier;
        }
    }

    pub fn layout(&self, columns: usize) -> Layout {
        let (mut rows, mut places, mut used) = (vec![String::new()], Vec::new(), 0);
        let mut offset = 0;
        for word in self.text.split_inclusive([' ', '\n']) {
            let cells: Vec<_> =
                word.graphemes(true).map(|grapheme| (grapheme, self.shown(grapheme))).collect();
            let width: usize = cells.iter().map(|(_, (_, width))| width).sum();
            let mut needed = if width <= columns { width } else { 0 };
            for (grapheme, (shown, width)) in cells {
                if used > 0 && used + std::mem::take(&mut needed).max(width) > columns {
                    rows.push(String::new());
                    used = 0;
                }
                needed = 0;
                places.push((offset, (rows.len() - 1, used)));
                (offset, used) = (offset + grapheme.len(), used + width);
                rows.last_mut().into_iter().for_each(|row| row.push_str(&shown));
                if grapheme.ends_with('\n') {
                    rows.push(String::new());
                    used = 0;
                }
            }
        }
        places.push((offset, (rows.len() - 1, used)));
        Layout { rows, places }
    }

    /// With its width.
    fn shown(&self, grapheme: &str) -> (String, usize) {
        let label = match grapheme.chars().next().and_then(|first| self.folded_as(first)) {
            Some(Folded::Text { text, lines: 1 }) => {
                format!("[pasted {}]", count(text.len(), "byte"))
            }
            Some(Folded::Text { lines, .. }) => format!("[pasted {lines} lines]"),
            Some(Folded::Image(_)) => "[image]".into(),
            None => {
                let text = harmless(grapheme).replace('\t', "    ").replace('\n', "");
                return (text.clone(), text.width());
            }
        };
        (paint(ACCENT, &label), label.width())
    }
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Layout {
    /// The cursor's row and column.
    pub fn cursor(&self, draft: &Draft) -> (usize, usize) {
        self.places.iter().find(|(at, _)| *at >= draft.cursor).map_or((0, 0), |(_, place)| *place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_done_the_rows_fit_and_the_cursor_is_in_one() {
        use Motion::*;
        let motions = [Left, Right, LineStart, LineEnd, WordBack, FieldBack, WordEnd, NextWord];
        let texts = [
            "a", " ", "word ", "\n", "\t", "日本", "o\u{302}\u{303}", "\u{301}", "👨‍👩‍👧", "\x1b",
            "\u{10f000}",
        ];
        for seed in 0..200 {
            let (mut random, mut draft) = (fastrand::Rng::with_seed(seed), Draft::default());
            let columns = random.usize(20..40);
            for _ in 0..100 {
                let motion = motions[random.usize(..motions.len())];
                match random.u8(..10) {
                    0 | 1 => draft.go(motion),
                    2 => draft.kill(motion),
                    3 => draft.yank(),
                    4 => draft.undo(),
                    5 => drop(draft.go_rows(random.isize(-1..2), columns)),
                    _ => draft.insert(texts[random.usize(..texts.len())]),
                }
                let layout = draft.layout(columns);
                let (row, column) = layout.cursor(&draft);
                assert!(row < layout.rows.len() && column <= columns, "{seed}");
                assert!(
                    layout.rows.iter().all(|row| crate::render::wrap::width(row) <= columns),
                    "{seed}"
                );
            }
        }
    }
}
