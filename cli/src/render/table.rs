//! A Markdown table, fitted to a width.

use anstyle::Style;

use super::inline::inline;
use super::wrap::{self, GLUE, width};
use super::{BOLD, DIM, paint};

const GAP: &str = "  ";

/// Whether `line` is the one under a table's heading.
pub fn is_divider(line: &str) -> bool {
    line.contains('-') && line.contains('|') && line.chars().all(|c| "|-: \t".contains(c))
}

/// `lines` are the heading, the divider and the rows.
pub fn table(lines: &[String], columns: usize) -> String {
    let to_right: Vec<bool> =
        cells(&lines[1]).iter().map(|cell| cell.ends_with(':') && !cell.starts_with(':')).collect();
    let styled = |line: &String, style| -> Vec<String> {
        cells(line).iter().map(|cell| inline(cell, style).replace(GLUE, " ")).collect()
    };
    let mut rows = vec![styled(&lines[0], BOLD)];
    rows.extend(lines[2..].iter().map(|line| styled(line, Style::new())));
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    rows.iter_mut().for_each(|row| row.resize(count, String::new()));
    let Some(widths) = fit(&rows, columns) else { return records(&rows, columns) };

    let mut text = String::new();
    for (index, row) in rows.iter().enumerate() {
        let wrapped: Vec<_> =
            row.iter().zip(&widths).map(|(cell, room)| wrap::rows(cell, *room)).collect();
        for level in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            let padded = wrapped.iter().zip(&widths).enumerate().map(|(column, (cell, room))| {
                let part = cell.get(level).map_or("", String::as_str);
                let padding = " ".repeat(room.saturating_sub(width(part)));
                if to_right.get(column) == Some(&true) {
                    padding + part
                } else {
                    format!("{part}{padding}")
                }
            });
            text.extend([padded.collect::<Vec<_>>().join(GAP).trim_end(), "\n"]);
        }
        if index == 0 {
            let rules: Vec<_> = widths.iter().map(|room| "─".repeat(*room)).collect();
            text.extend([&paint(DIM, &rules.join(GAP)), "\n"]);
        }
    }
    text
}

/// Each column's width, with the widest narrowed first. `None` if their words alone do not fit.
fn fit(rows: &[Vec<String>], columns: usize) -> Option<Vec<usize>> {
    let widest = |measure: fn(&str) -> usize| -> Vec<usize> {
        let of = |column: usize| rows.iter().map(|row| measure(&row[column])).max().unwrap_or(0);
        (0..rows[0].len()).map(of).collect()
    };
    let (mut widths, least) =
        (widest(width), widest(|cell| cell.split(' ').map(width).max().unwrap_or(0)));
    let room = columns.saturating_sub(GAP.len() * widths.len().saturating_sub(1));
    for _ in room..widths.iter().sum() {
        let column =
            (0..widths.len()).filter(|at| widths[*at] > least[*at]).max_by_key(|at| widths[*at])?;
        widths[column] -= 1;
    }
    Some(widths)
}

/// For a narrow window: each row as a list of its cells under their headings.
fn records(rows: &[Vec<String>], columns: usize) -> String {
    let record = |row: &Vec<String>| -> String {
        let fields = rows[0].iter().zip(row).map(|(name, cell)| format!("{name}: {cell}"));
        fields.map(|field| wrap::hanging(&field, "", "", columns)).collect()
    };
    rows.iter().skip(usize::from(rows.len() > 1)).map(record).collect::<Vec<_>>().join("\n")
}

fn cells(line: &str) -> Vec<String> {
    // Models seldom escape a bar that is in code.
    let spans: Vec<_> = line.trim().split('`').collect();
    let is_code = |index: usize| index % 2 == 1 && index + 1 < spans.len();
    let guarded = spans.iter().enumerate().map(|(index, span)| {
        let span = span.replace("\\|", "\0");
        if is_code(index) { span.replace('|', "\0") } else { span.replace("<br>", " ") }
    });
    let line = guarded.collect::<Vec<_>>().join("`");
    let inner = line.strip_prefix('|').unwrap_or(&line);
    let cells = inner.strip_suffix('|').unwrap_or(inner).split('|');
    cells.map(|cell| cell.trim().replace('\0', "|")).collect()
}
