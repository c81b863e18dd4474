//! Small operations on text that is on its way to a model or a person.

use std::borrow::Cow;

/// The start of `text` in at most `max_bytes`, with `…` after it if anything was left out.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// The first line of `text` that is not blank, clipped.
pub fn headline(text: &str, max_bytes: usize) -> Cow<'_, str> {
    clip(text.trim_start().lines().next().unwrap_or_default(), max_bytes)
}

/// The end of `text` in at most `max_bytes`, starting at a line where there is one.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
    end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
}

/// The text of a file that Savant only reads, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A program's output as a terminal would leave it: no escape sequences, and only the last state
/// of a progress line.
pub fn settled(output: &str) -> Cow<'_, str> {
    if !output.contains(['\x1b', '\r']) {
        return output.into();
    }
    // Node's progress bars go back to the first column in these ways.
    let returns = ["\x1b[G", "\x1b[0G", "\x1b[1G"];
    let output = returns.iter().fold(output.to_owned(), |text, code| text.replace(code, "\r"));
    let plain = anstream::adapter::strip_str(&output).to_string();
    let lines = plain.split('\n').map(|line| line.rsplit('\r').find(|state| !state.is_empty()));
    lines.map(Option::unwrap_or_default).collect::<Vec<_>>().join("\n").into()
}

/// The first few of `names`, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// The text between the `---` lines that open a Markdown file, and the rest. The first keeps its
/// opening line, so that YAML's line numbers are the file's.
pub fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (mut end, mut is_open) = (0, false);
    for line in text.split_inclusive('\n') {
        match line.trim() {
            "---" if is_open => return Some((&text[..end], &text[end + line.len()..])),
            "---" => is_open = true,
            words if !is_open && !words.is_empty() => return None,
            _ => {}
        }
        end += line.len();
    }
    None
}

/// `text` with no character that moves the cursor, starts a sequence or reorders what is shown.
pub fn harmless(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control() && !"\n\t".contains(c)
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().filter(|c| *c != '\r').map(|c| if is_unsafe(c) { '\u{fffd}' } else { c }).collect()
}

/// `text` with one space in place of each run of white space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At least `least` backticks, and more than any run of them in `code`.
pub fn fence(code: &str, least: usize) -> String {
    "`".repeat(code.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s5_cuts_fall_on_character_boundaries() {
        assert_eq!(clip("ab日本", 4), "ab…");
        assert_eq!(headline("\n 日本語\nmore", 7), "日本…");
        assert_eq!(tail("日本語", 4), "語");
    }

    #[test]
    fn output_settles_to_what_a_terminal_would_show() {
        assert_eq!(settled("\x1b[31mred\x1b[0m\r\n10%\r50%\r100%\ndone"), "red\n100%\ndone");
        assert_eq!(settled("10%\r\x1b[K50%\r"), "50%");
        assert_eq!(settled("10%\x1b[2K\x1b[1G50%\x1b[G90%"), "90%");
        assert_eq!(settled("\x1b[?25la\x1b[2A\x1b[3;4Hb\x1b[2J\x1b7c\x1b["), "abc");
        assert_eq!(settled("\x1b]0;title\x07a\x1b]8;;file:///x\x1b\\b\x1b]8;;\x1b\\"), "ab");
    }

    #[test]
    fn a_tail_starts_at_a_line() {
        assert_eq!(tail("first\nsecond\nthird\n", 10), "third\n");
        assert_eq!(tail("one long line\n", 5), "line\n");
    }
}
