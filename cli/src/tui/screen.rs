//! The transcript goes into the terminal's own scrollback, once. Only the rows under it are redrawn.
//!
//! Every move is relative to the cursor, so the screen is never cleared and its position is never
//! asked for.

use std::fmt::Write;

use ratatui::buffer::Buffer;
use unicode_width::UnicodeWidthStr;

use crate::render::{has_styles, unstyled, wrap};

/// Erases this row and all below. It starts from the second column, because a terminal takes an
/// erase from its very first cell for a clear, and keeps a copy in the scrollback.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";

/// The live area, as it should be.
pub struct Frame {
    pub cells: Buffer,
    /// Its row and column.
    pub cursor: (usize, usize),
}

#[derive(Default)]
pub struct Screen {
    rows: Vec<String>,
    cursor: (usize, usize),
    columns: usize,
    /// The terminal cuts its rows when it narrows, where most wrap them anew.
    pub truncates: bool,
}

impl Screen {
    /// What to write to add `settled` to the transcript and to show `frame` under it.
    ///
    /// While the window is being resized, the size that is known may be out of date. The cursor then
    /// `parks` at the top of the live area, the one place from which that can be found at any width.
    pub fn draw(&mut self, settled: &str, frame: &Frame, parks: bool) -> String {
        let (rows, columns) = (rows_of(&frame.cells), usize::from(frame.cells.area.width));
        let cursor = if parks { (0, 0) } else { frame.cursor };
        let mut out = String::new();
        if !settled.is_empty() || columns != self.columns || parks && rows != self.rows {
            out += &self.retire(settled, columns);
        } else if rows == self.rows && cursor == self.cursor {
            return out;
        }
        out += "\x1b[?7l";
        let mut at = self.cursor.0;
        for index in (0..rows.len()).filter(|index| self.rows.get(*index) != Some(&rows[*index])) {
            let _ = write!(
                out,
                "{}\r\x1b[2K{}",
                step(std::mem::replace(&mut at, index), index),
                rows[index]
            );
        }
        if rows.len() < self.rows.len() {
            out += &(step(std::mem::replace(&mut at, rows.len()), rows.len()) + ERASE_DOWN);
        }
        let _ = write!(out, "{}\x1b[{}G\x1b[?7h", step(at, cursor.0), cursor.1 + 1);
        (self.rows, self.cursor) = (rows, cursor);
        format!("\x1b[?2026h\x1b[?25l{out}{}\x1b[?2026l", if parks { "" } else { "\x1b[?25h" })
    }

    /// What to write to put `settled` in the live area's place, in a window that now has `columns`.
    pub fn retire(&mut self, settled: &str, columns: usize) -> String {
        let (row, column) = std::mem::take(&mut self.cursor);
        let rows = std::mem::take(&mut self.rows);
        let mut up = row;
        if columns < std::mem::replace(&mut self.columns, columns) && !self.truncates {
            let last_column = |row: &String| wrap::width(row).saturating_sub(1);
            up += rows.iter().take(row).map(|row| last_column(row) / columns).sum::<usize>();
            up += rows.get(row).map_or(0, |row| last_column(row).min(column) / columns);
        }
        let text = if has_styles() { settled.into() } else { unstyled(settled) };
        let end = if settled.is_empty() || settled.ends_with('\n') { "" } else { "\n" };
        format!("{}{ERASE_DOWN}{text}{end}", step(up, 0))
    }
}

/// Line feeds make room at the bottom of the screen, where a move down would stop.
fn step(from: usize, to: usize) -> String {
    if to < from { format!("\x1b[{}A", from - to) } else { "\n".repeat(to - from) }
}

/// Each row as styled text, with no padding after it.
pub fn rows_of(cells: &Buffer) -> Vec<String> {
    let rows = cells.content.chunks(usize::from(cells.area.width).max(1)).map(|row| {
        let length = row.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
        let (mut text, mut style, mut column) = (String::new(), anstyle::Style::new(), 0);
        while let Some(cell) = row[..length].get(column) {
            let colour = (cell.fg != ratatui::style::Color::Reset).then(|| cell.fg.into());
            let next = anstyle::Style::new().fg_color(colour).effects(cell.modifier.into());
            if next != style && has_styles() {
                let _ = write!(text, "{:#}{next}", std::mem::replace(&mut style, next));
            }
            text += cell.symbol();
            column += cell.symbol().width().max(1);
        }
        format!("{text}{style:#}")
    });
    rows.collect()
}
