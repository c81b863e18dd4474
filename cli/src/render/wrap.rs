//! Fits styled text to a width.

use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Stands for a space at which no row may end, such as one in a command that is there to be copied.
pub const GLUE: char = '\u{e0ff}';
const RESET: &str = "\x1b[0m";

pub fn width(styled: &str) -> usize {
    anstream::adapter::strip_str(styled).map(UnicodeWidthStr::width).sum()
}

/// Rows that end between words. A longer word is left to the terminal, which copies it unbroken.
pub fn rows(styled: &str, columns: usize) -> Vec<String> {
    // The wrapper counts each character of a joined emoji.
    let columns = if width(styled) <= columns { usize::MAX } else { columns };
    let options = Options::new(columns.max(1))
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    let mut open = String::new();
    let rows = textwrap::wrap(styled, options).into_iter().map(|row| {
        let row = format!("{open}{row}");
        // Each row sets and ends its own style, since a margin may come between them.
        let since_reset = row.rsplit(RESET).next().unwrap_or_default();
        open = since_reset
            .split('\x1b')
            .skip(1)
            .filter_map(|rest| Some(format!("\x1b{}m", rest.split_once('m')?.0)))
            .collect();
        row + if open.is_empty() { "" } else { RESET }
    });
    rows.collect()
}

/// One line, after `first` and then after `hang`, which is at least as wide.
pub fn hanging(styled: &str, first: &str, hang: &str, columns: usize) -> String {
    let rows = rows(styled, columns.saturating_sub(display_width(hang)));
    let margins = std::iter::once(first).chain(std::iter::repeat(hang));
    margins.zip(rows).map(|(margin, row)| format!("{margin}{}\n", row.replace(GLUE, " "))).collect()
}

/// Each line after `margin`, with further rows under its own first word.
pub fn block(styled: &str, margin: &str, columns: usize) -> String {
    let lines = styled.lines().map(|line| {
        let words = line.trim_start_matches(' ');
        let margin = format!("{margin}{}", &line[..line.len() - words.len()]);
        hanging(words, &margin, &margin, columns)
    });
    lines.collect()
}

/// The start of plain `text` in at most `columns`, ending in `…` if it was longer.
pub fn shorten(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 1;
    let fitting = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used <= columns
    });
    fitting.chain(["…"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::{BOLD, paint};

    #[test]
    fn a_style_goes_on_in_the_next_row_and_not_in_the_margin() {
        let wrapped = block(&paint(BOLD, "one two"), "| ", 6);
        assert_eq!(wrapped, "| \x1b[1mone\x1b[0m\n| \x1b[1mtwo\x1b[0m\n");
    }

    #[test]
    fn a_wide_character_takes_two_columns() {
        assert_eq!(shorten("日本語です", 6), "日本…");
    }
}
