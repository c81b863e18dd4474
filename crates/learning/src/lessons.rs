//! The lessons in `dev/LEARNINGS.md`, which people edit too. Each is an item of a list.

use std::ops::Range;

use jiff::civil::Date;
use savant_common::text::one_line;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Lesson {
    pub date: Option<Date>,
    /// A FID or a conversation.
    pub source: Option<String>,
    pub text: String,
    /// Its bytes in the file.
    #[serde(skip)]
    pub span: Range<usize>,
}

/// What follows the bullet or the number, if `line` starts an item.
fn item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+'] };
    unnumbered.strip_prefix(marks)?.strip_prefix(char::is_whitespace)
}

pub fn parse(file: &str) -> Vec<Lesson> {
    let (mut spans, mut end, mut is_code) = (Vec::<Range<usize>>::new(), 0, false);
    for line in file.split_inclusive(['\n', '\r']) {
        let start = end;
        end += line.len();
        is_code ^= line.starts_with("```");
        match spans.last_mut() {
            _ if is_code || line.trim().is_empty() => {}
            _ if item(line).is_some() => spans.push(start..end),
            Some(open)
                if line.starts_with([' ', '\t']) && file[open.end..start].trim().is_empty() =>
            {
                open.end = end
            }
            _ => {}
        }
    }
    let lessons = spans.into_iter().map(|span| {
        let item = one_line(item(&file[span.clone()]).unwrap_or_default());
        let dated = || {
            let (head, text) = item.split_once(": ")?;
            let (date, source) = head
                .split_once(", ")
                .map_or((head, None), |(date, source)| (date, Some(source.into())));
            Some((Some(date.parse().ok()?), source, text.to_owned()))
        };
        let (date, source, text) = dated().unwrap_or((None, None, item.clone()));
        Lesson { date, source, text, span }
    });
    lessons.filter(|lesson| !lesson.text.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_item_is_a_lesson_with_or_without_its_date() {
        let file = "# Learnings\r\n\r\n- 2027-01-02, FID-1: Use: make.\r\n* By hand,\r\n\r\n  on two lines.\r\n```\r\n- code\r\n```\r\n";
        let lessons = super::parse(file);
        let texts: Vec<_> =
            lessons.iter().map(|lesson| (lesson.source.as_deref(), &*lesson.text)).collect();
        assert_eq!(texts, [(Some("FID-1"), "Use: make."), (None, "By hand, on two lines.")]);
        assert_eq!(&file[lessons[1].span.clone()], "* By hand,\r\n\r\n  on two lines.\r");
        let others = super::parse("12. Numbered.\r-\u{a0}2025-01-01: Dated.\r-1 is none\r");
        assert_eq!(
            others.iter().map(|own| (own.date.is_some(), &*own.text)).collect::<Vec<_>>(),
            [(false, "Numbered."), (true, "Dated.")]
        );
    }
}
