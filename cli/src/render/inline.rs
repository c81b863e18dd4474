//! The Markdown within a line: emphasis, code and links.

use anstyle::{Effects, Style};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::wrap::GLUE;
use super::{ACCENT, DIM, paint};

/// Makes the parser take what follows for the middle of a paragraph.
const LEAD: &str = "a ";

pub fn inline(source: &str, base: Style) -> String {
    let source = format!("{LEAD}{source}");
    let (mut painted, mut styles, mut links) = (String::new(), vec![base], Vec::new());
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter()
    {
        let style = styles.last().copied().unwrap_or(base);
        match event {
            Event::Start(Tag::Emphasis) => styles.push(style | Effects::ITALIC),
            // `__init__` is a name far more often than it is bold.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                if source[range.clone()].starts_with('_') =>
            {
                painted += &paint(style, "__")
            }
            Event::Start(Tag::Strong) => styles.push(style | Effects::BOLD),
            Event::Start(Tag::Strikethrough) => styles.push(style | Effects::STRIKETHROUGH),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                styles.push(style | Effects::UNDERLINE);
                links.push(dest_url);
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) => {
                styles.pop();
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                styles.pop();
                // The address is shown, so that a link cannot say one thing and lead to another.
                let address = links.pop().filter(|_| !source[range].starts_with('<'));
                painted.extend(address.map(|address| paint(DIM, &format!(" ({address})"))));
            }
            Event::Code(code) => {
                let code = code.replace(' ', GLUE.encode_utf8(&mut [0; 4]));
                painted += &paint(ACCENT | style.get_effects(), &code)
            }
            Event::Text(text) | Event::InlineHtml(text) => {
                let words = text.strip_prefix(LEAD).or(text.strip_prefix(LEAD.trim_end()));
                painted += &paint(style, words.filter(|_| range.start == 0).unwrap_or(&text))
            }
            _ => {}
        }
    }
    painted
}

/// The last space in `source` before which no emphasis, code or link is still open.
pub fn last_safe_cut(source: &str) -> Option<usize> {
    let (mut cut, mut in_code, mut stars, mut brackets) = (None, false, false, 0u32);
    let (mut characters, mut before) = (source.char_indices().peekable(), ' ');
    while let Some((at, character)) = characters.next() {
        let after = characters.peek().map(|(_, next)| *next);
        match character {
            '`' if before != '`' => in_code = !in_code,
            _ if in_code => {}
            '*' if before != '*' && (before, after) != (' ', Some(' ')) => stars = !stars,
            '[' => brackets += 1,
            ']' => brackets = brackets.saturating_sub(1),
            ' ' if !stars && brackets == 0 && before != ' ' => cut = Some(at),
            _ => {}
        }
        before = character;
    }
    cut
}
