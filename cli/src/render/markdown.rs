//! Markdown as it streams in. A row is given out once, as soon as nothing later can change it.
//!
//! Code is never wrapped or indented, so that it can be copied from the screen as it was written.

use anstyle::{Effects, Style};

use super::highlight::Highlighter;
use super::inline::{inline, last_safe_cut};
use super::table::{is_divider, table};
use super::wrap::{self, GLUE};
use super::{BOLD, DIM, harmless, paint};

/// Past this, an unfinished line is cut wherever it has got to.
const MAX_PENDING_BYTES: usize = 4_000;
const MAX_TABLE_ROWS: usize = 500;
const MAX_QUOTE_DEPTH: usize = 8;
const PREVIEW_ROWS: usize = 4;

pub struct Markdown {
    pub columns: usize,
    /// The source of the unfinished line, less what is in `prose`.
    pending: String,
    prose: Option<Prose>,
    block: Block,
    in_list: bool,
    /// `None` before the first line, and then whether a blank one is owed.
    gap: Option<bool>,
    done: String,
}

enum Block {
    Text,
    Code {
        fence: String,
        indent: usize,
        is_quoted: bool,
        highlighter: Highlighter,
    },
    /// Or, with one line, what may be a table's heading.
    Table(Vec<String>),
}

/// A line of text whose first rows may be out already.
#[derive(Clone)]
struct Prose {
    /// What the next row starts with, and those after it.
    margin: String,
    hang: String,
    style: Style,
    /// Its last, unfilled row.
    carried: String,
}

/// The whole of `text` at once.
pub fn markdown(text: &str, columns: usize) -> String {
    let mut markdown = Markdown::new(columns);
    markdown.push(text) + &markdown.finish()
}

impl Markdown {
    pub fn new(columns: usize) -> Self {
        let (pending, done) = Default::default();
        Self { columns, pending, prose: None, block: Block::Text, in_list: false, gap: None, done }
    }

    /// The rows that `text` completes.
    pub fn push(&mut self, text: &str) -> String {
        for piece in harmless(text).split_inclusive('\n') {
            self.pending += piece.trim_end_matches('\n');
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
        self.settle_rows();
        std::mem::take(&mut self.done)
    }

    /// The rest. What is pushed next starts afresh.
    pub fn finish(&mut self) -> String {
        if !self.pending.is_empty() || self.prose.is_some() {
            self.end_line();
        }
        self.end_block();
        std::mem::replace(self, Self::new(self.columns)).done
    }

    /// The rows that are still to settle.
    pub fn preview(&self) -> Vec<String> {
        let pending = savant_common::text::tail(&self.pending, MAX_PENDING_BYTES);
        let text = match (&self.block, self.prose.clone()) {
            (Block::Table(lines), _) => {
                let last = lines.iter().rev().take(PREVIEW_ROWS).rev();
                last.map(|line| paint(DIM, line) + "\n").collect()
            }
            (Block::Code { .. }, _) => pending.to_owned(),
            (Block::Text, Some(mut prose)) => prose.add(pending, self.columns, true),
            (Block::Text, None) => {
                let (mut prose, words) = Prose::start(pending);
                prose.add(words, self.columns, true)
            }
        };
        let mut rows: Vec<_> =
            text.trim_end().lines().map(|row| row.replace('\t', "    ")).collect();
        rows.drain(..rows.len().saturating_sub(PREVIEW_ROWS));
        if self.gap == Some(true) && !rows.is_empty() {
            rows.insert(0, String::new());
        }
        rows
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.pending);
        if let Some(mut prose) = self.prose.take() {
            return self.emit(&prose.add(&line, self.columns, true));
        }
        // Code is copied without the marks of a quotation that it is in.
        let quoted =
            line.trim_start().strip_prefix('>').map(|rest| rest.strip_prefix(' ').unwrap_or(rest));
        let quoted = quoted.filter(|quoted| match self.block {
            Block::Code { is_quoted, .. } => is_quoted,
            _ => fence_of(quoted.trim()).is_some(),
        });
        let is_quoted = quoted.map(str::to_owned).map(|quoted| line = quoted).is_some();
        let (words, indent) = (line.trim(), line.len() - line.trim_start_matches(' ').len());
        match &mut self.block {
            Block::Code { fence, indent: outer, .. }
                if indent < *outer + 4
                    && fence_of(words)
                        .is_some_and(|own| own == words && own.starts_with(&**fence)) =>
            {
                return self.end_block();
            }
            Block::Code { indent: outer, highlighter, .. } => {
                let code = highlighter.line(&line[indent.min(*outer)..]);
                return self.emit(&(code + "\n"));
            }
            Block::Table(lines) if lines.len() == 1 && is_divider(words) => {
                return lines.push(line);
            }
            Block::Table(lines)
                if (2..MAX_TABLE_ROWS).contains(&lines.len()) && words.contains('|') =>
            {
                return lines.push(line);
            }
            _ => self.end_block(),
        }
        if words.is_empty() {
            self.gap = self.gap.map(|_| true);
        } else if let Some(fence) = fence_of(words) {
            let info = words[fence.len()..].trim();
            let language = info.split([' ', ',', ':']).next().unwrap_or_default();
            self.emit(&(paint(DIM, format!("╭─ {info}").trim_end()) + "\n"));
            self.block = Block::Code {
                fence: fence.into(),
                indent,
                is_quoted,
                highlighter: Highlighter::new(language),
            };
        } else if is_rule(words) {
            self.emit(&(paint(DIM, &"─".repeat(self.columns.min(40))) + "\n"));
        } else if words.starts_with('|')
            || words.contains(" | ") && !words.contains('`') && bullet(words).is_none()
        {
            self.block = Block::Table(vec![line]);
        } else {
            self.text_line(&line);
        }
    }

    fn text_line(&mut self, line: &str) {
        if self.is_indented_code(line) {
            return self.emit(&format!("{line}\n"));
        }
        let (mut prose, words) = self.start_prose(line);
        self.emit(&prose.add(words, self.columns, true));
    }

    fn start_prose<'a>(&mut self, line: &'a str) -> (Prose, &'a str) {
        self.in_list = bullet(line.trim_start()).is_some() || self.in_list && line.starts_with(' ');
        Prose::start(line)
    }

    fn is_indented_code(&self, line: &str) -> bool {
        !self.in_list && (line.starts_with("    ") || line.starts_with('\t'))
    }

    fn end_block(&mut self) {
        match std::mem::replace(&mut self.block, Block::Text) {
            Block::Text => {}
            Block::Code { .. } => self.emit(&(paint(DIM, "╰─") + "\n")),
            Block::Table(lines) if lines.len() == 1 => self.text_line(&lines[0]),
            Block::Table(lines) => self.emit(&table(&lines, self.columns)),
        }
    }

    /// Gives out the full rows of a long paragraph.
    fn settle_rows(&mut self) {
        let start = self.pending.trim_start();
        let is_text = self.prose.is_some()
            || matches!(self.block, Block::Text)
                && self.pending.len() > self.columns.clamp(40, 200)
                && !start.starts_with('|')
                && fence_of(start).is_none()
                && !self.is_indented_code(&self.pending);
        if !is_text {
            return;
        }
        let mut line = std::mem::take(&mut self.pending);
        let (mut prose, words) = match self.prose.take() {
            Some(prose) => (prose, &*line),
            None => self.start_prose(&line),
        };
        let forced =
            || (words.len() > MAX_PENDING_BYTES).then(|| words.rfind(' ').unwrap_or(words.len()));
        let cut = last_safe_cut(words)
            .filter(|cut| words.len() - cut <= MAX_PENDING_BYTES)
            .or_else(forced);
        let (head, tail) = words.split_at(cut.unwrap_or(0));
        self.emit(&prose.add(head, self.columns, false));
        line = tail.to_owned();
        (self.pending, self.prose) = (line, Some(prose));
    }

    fn emit(&mut self, rows: &str) {
        if !rows.is_empty() {
            self.done.extend([if self.gap.replace(false) == Some(true) { "\n" } else { "" }, rows]);
        }
    }
}

impl Prose {
    /// Takes the marks from the start of `line`, and gives the words that are left.
    fn start(line: &str) -> (Self, &str) {
        let mut words = line.trim_start();
        let mut hang = " ".repeat((line.len() - words.len()).min(16));
        for _ in 0..MAX_QUOTE_DEPTH {
            let Some(quoted) = words.strip_prefix('>') else { break };
            (hang, words) = (hang + &paint(DIM, "│ "), quoted.trim_start());
        }
        let (mut margin, mut style) = (hang.clone(), Style::new());
        let title = words.trim_start_matches('#');
        if let (1..=6, Some(title)) = (words.len() - title.len(), title.strip_prefix(' ')) {
            style = if words.starts_with("##") { BOLD } else { BOLD | Effects::UNDERLINE };
            words = title;
        } else if let Some((mark, item)) = bullet(words) {
            let mark = if mark.len() == 1 { "-" } else { mark };
            margin += &format!("{} ", paint(DIM, mark));
            (hang, words) = (hang + &" ".repeat(mark.len() + 1), item);
        }
        (Self { margin, hang, style, carried: String::new() }, words)
    }

    /// The rows that `source` fills, and with `is_last` the unfilled one too.
    fn add(&mut self, source: &str, columns: usize, is_last: bool) -> String {
        let has_space =
            !self.carried.is_empty() && source.starts_with(' ') && !source.trim().is_empty();
        let words = inline(source.trim_start(), self.style);
        let whole = format!("{}{}{words}", self.carried, if has_space { " " } else { "" });
        let mut rows = wrap::rows(&whole, columns.saturating_sub(wrap::width(&self.hang)));
        let is_endless = rows.last().is_some_and(|row| row.len() > MAX_PENDING_BYTES * 4);
        self.carried = if is_last || is_endless { None } else { rows.pop() }.unwrap_or_default();
        let placed = rows.into_iter().map(|row| {
            let margin = std::mem::replace(&mut self.margin, self.hang.clone());
            format!("{margin}{}\n", row.replace(GLUE, " "))
        });
        placed.collect()
    }
}

fn fence_of(words: &str) -> Option<&str> {
    let mark = words.chars().next().filter(|mark| "`~".contains(*mark))?;
    let (fence, info) = words.split_at(words.len() - words.trim_start_matches(mark).len());
    (fence.len() >= 3 && !info.contains('`')).then_some(fence)
}

fn is_rule(words: &str) -> bool {
    words.len() >= 3 && ['-', '*', '_', '='].iter().any(|mark| words.trim_matches(*mark).is_empty())
}

/// A list item's mark and its text.
fn bullet(words: &str) -> Option<(&str, &str)> {
    let (mark, item) = words.split_once(' ')?;
    let is_number =
        mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u16>().is_ok());
    (is_number || ["-", "*", "+"].contains(&mark)).then_some((mark, item.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome **bold words that go on** and `a b c`, then __init__ and \
        Vec<u8>, with [a link](http://example.org) in a paragraph that is long enough to wrap.\n\n\
        - an item that is long enough to need a second row\n  1. nested\n     ```sh\n     echo 'a'\n     ```\n\
        > quoted\n> ```\n> > code\n> ```\n\n| Name | Size |\n|---|--:|\n| a \\| b<br>`c|d` | 1 |\n| a name of several words to be wrapped | 1000 |\n\nend";

    fn plain(text: &str) -> String {
        anstream::adapter::strip_str(text).to_string()
    }

    #[test]
    fn each_kind_of_block_is_laid_out() {
        insta::assert_snapshot!(plain(&markdown(SAMPLE, 36)));
    }

    #[test]
    fn the_rows_are_the_same_however_the_text_is_cut_up() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let columns = random.usize(10..100);
            let (mut stream, mut rest, mut shown) = (Markdown::new(columns), SAMPLE, String::new());
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(random.usize(1..12).min(rest.len()));
                shown += &stream.push(piece);
                assert!(stream.preview().len() <= PREVIEW_ROWS + 1);
            }
            assert_eq!(
                plain(&(shown + &stream.finish())),
                plain(&markdown(SAMPLE, columns)),
                "{seed}"
            );
        }
    }

    #[test]
    fn no_text_breaks_it_or_loses_a_word() {
        let marks = [
            "\n", "\n", " ", " ", "```", "`", "|", "|-|", "- ", "> ", "#", "**", "日", "\t",
            "\u{a0}", "\x1b[",
        ];
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stream, mut shown) = (Markdown::new(random.usize(..50)), String::new());
            for word in 0..40 {
                for _ in 0..random.u8(..4) {
                    shown += &stream.push(marks[random.usize(..marks.len())]);
                }
                shown += &stream.push(&format!("w{word}w"));
                stream.preview();
            }
            let shown = plain(&(shown + &stream.finish()));
            assert!((0..40).all(|word| shown.contains(&format!("w{word}w"))), "{seed}: {shown}");
        }
    }
}
