//! The keys that edit a draft: those of Emacs, and if the operator likes, those of Vi.

use super::draft::{Draft, Motion, is_in_word};
use super::keys::Key;

/// It says whether the key was one of its own.
pub fn emacs(draft: &mut Draft, key: &Key) -> bool {
    match key {
        Key::Char(character) => {
            if *character == ' ' {
                draft.checkpoint();
            }
            draft.insert(character.encode_utf8(&mut [0; 4]))
        }
        Key::Paste(text) => {
            draft.checkpoint();
            draft.insert(text)
        }
        Key::NewLine => draft.insert("\n"),
        Key::Left | Key::Ctrl('b') => draft.go(Motion::Left),
        Key::Right | Key::Ctrl('f') => draft.go(Motion::Right),
        Key::Home | Key::Ctrl('a') => draft.go(Motion::LineStart),
        Key::End | Key::Ctrl('e') => draft.go(Motion::LineEnd),
        Key::Alt('b') => draft.go(Motion::WordBack),
        Key::Alt('f') => draft.go(Motion::WordEnd),
        Key::Backspace => draft.erase(Motion::Left),
        Key::Delete | Key::Ctrl('d') => draft.erase(Motion::Right),
        Key::Ctrl('k') if draft.around_cursor().1.starts_with('\n') => draft.kill(Motion::Right),
        Key::Ctrl('k') => draft.kill(Motion::LineEnd),
        Key::Ctrl('u') => draft.kill(Motion::LineStart),
        Key::Ctrl('w') => draft.kill(Motion::FieldBack),
        Key::Alt('\x7f') => draft.kill(Motion::WordBack),
        Key::Alt('d') => draft.kill(Motion::WordEnd),
        Key::Ctrl('y') => draft.yank(),
        // Without the newer keyboard protocol, Ctrl+_ arrives as Ctrl+7.
        Key::Ctrl('_' | '-' | '/' | '7') => draft.undo(),
        _ => return false,
    }
    true
}

/// Vi's normal mode.
#[derive(Default)]
pub struct Normal {
    count: usize,
    operator: Option<char>,
    /// A key that needs the next one, as `f` does.
    prefix: Option<char>,
}

/// What follows a key in normal mode.
#[derive(PartialEq)]
pub enum Next {
    Stay,
    Insert,
}

impl Normal {
    const MAX_COUNT: usize = 999;

    pub fn enter(draft: &mut Draft) -> Self {
        step_back(draft);
        Self::default()
    }

    pub fn key(&mut self, draft: &mut Draft, key: char) -> Next {
        if let Some(prefix) = self.prefix.take() {
            let (operator, _) = (self.operator.take(), std::mem::take(&mut self.count));
            let motion = reach(draft, prefix, key, operator.is_some());
            return motion.map_or(Next::Stay, |motion| along(draft, operator, motion));
        }
        if self.operator != Some('r')
            && ("fFtTg\"'`mqz".contains(key) || self.operator.is_some() && "ia".contains(key))
        {
            self.prefix = Some(key);
            return Next::Stay;
        }
        if let Some(digit) = key.to_digit(10).filter(|digit| *digit > 0 || self.count > 0)
            && self.operator != Some('r')
        {
            self.count = (self.count * 10 + digit as usize).min(Self::MAX_COUNT);
            return Next::Stay;
        }
        let (operator, key) = match (self.operator.take(), key) {
            (None, 'd' | 'c' | 'y' | 'r') => {
                self.operator = Some(key);
                return Next::Stay;
            }
            (None, 'x') => (Some('d'), 'l'),
            (None, 'X') => (Some('d'), 'h'),
            (None, 'D') => (Some('d'), '$'),
            (None, 'C') => (Some('c'), '$'),
            (None, 's') => (Some('c'), 'l'),
            (None, 'S') => (Some('c'), 'c'),
            other => other,
        };
        let times = std::mem::take(&mut self.count).max(1);
        let next = (0..times).fold(Next::Stay, |_, _| command(draft, operator, key));
        if next == Next::Stay && is_at_line_end(draft) {
            step_back(draft);
        }
        next
    }
}

fn command(draft: &mut Draft, operator: Option<char>, key: char) -> Next {
    let motion = match key {
        'h' if !is_at_line_start(draft) => Some(Motion::Left),
        'l' | ' ' if !is_at_line_end(draft) => Some(Motion::Right),
        '0' | '^' => Some(Motion::LineStart),
        '$' => Some(Motion::LineEnd),
        'w' if operator != Some('c') => Some(Motion::NextWord),
        'w' | 'e' => Some(Motion::WordEnd),
        'b' => Some(Motion::WordBack),
        'B' => Some(Motion::FieldBack),
        _ => None,
    };
    match (operator, motion, key) {
        (Some('r'), ..) if !is_at_line_end(draft) => {
            draft.kill(Motion::Right);
            draft.insert(key.encode_utf8(&mut [0; 4]));
            draft.go(Motion::Left);
        }
        (Some(operator @ ('d' | 'c' | 'y')), None, _) if operator == key => {
            draft.go(Motion::LineStart);
            command(draft, Some(operator), '$');
            if operator == 'd' {
                draft.erase(if draft.around_cursor().1.is_empty() {
                    Motion::Left
                } else {
                    Motion::Right
                });
            }
        }
        (Some('d' | 'c' | 'y'), Some(motion), _) => return along(draft, operator, motion),
        (Some(_), ..) => {}
        (None, _, 'e') => [Motion::Right, Motion::WordEnd, Motion::Left]
            .into_iter()
            .for_each(|motion| draft.go(motion)),
        (None, Some(motion), _) => draft.go(motion),
        (None, None, 'u') => draft.undo(),
        (None, None, 'i' | 'a' | 'I' | 'A' | 'o' | 'O' | 'p' | 'P') => return open(draft, key),
        _ => {}
    }
    if operator == Some('c') { Next::Insert } else { Next::Stay }
}

fn along(draft: &mut Draft, operator: Option<char>, motion: Motion) -> Next {
    match operator {
        None => draft.go(motion),
        Some('y') => draft.copy(motion),
        Some(_) => draft.kill(motion),
    }
    if operator == Some('c') { Next::Insert } else { Next::Stay }
}

/// Where a pair of keys such as `fx` or `iw` leads. For a word, the cursor goes to its start first.
fn reach(draft: &mut Draft, prefix: char, key: char, is_inclusive: bool) -> Option<Motion> {
    let (before, after) = draft.around_cursor();
    let (before, after) = (before.rsplit('\n').next()?, after.split('\n').next()?);
    let width = |character: Option<char>| character.map_or(0, char::len_utf8);
    let ahead = || after.match_indices(key).map(|(at, _)| at).find(|at| *at > 0);
    let bytes = match (prefix, key) {
        ('f', _) => ahead()? + if is_inclusive { key.len_utf8() } else { 0 },
        ('t', _) if is_inclusive => ahead()?,
        ('t', _) => ahead()? - width(after[..ahead()?].chars().next_back()),
        ('F' | 'T', _) => {
            let at = before.rfind(key)? + if prefix == 'T' { key.len_utf8() } else { 0 };
            return Some(Motion::By(at as isize - before.len() as isize));
        }
        ('i' | 'a', 'w') => {
            let (back, rest) = (
                before.len() - before.trim_end_matches(is_in_word).len(),
                after.trim_start_matches(is_in_word),
            );
            let length = back + after.len()
                - if prefix == 'a' { rest.trim_start().len() } else { rest.len() };
            draft.go(Motion::By(-(back as isize)));
            length
        }
        _ => return None,
    };
    Some(Motion::By(bytes as isize))
}

fn open(draft: &mut Draft, key: char) -> Next {
    draft.checkpoint();
    match key {
        'a' | 'p' if !is_at_line_end(draft) => draft.go(Motion::Right),
        'I' | 'O' => draft.go(Motion::LineStart),
        'A' | 'o' => draft.go(Motion::LineEnd),
        _ => {}
    }
    match key {
        'o' | 'O' => draft.insert("\n"),
        'p' | 'P' => draft.yank(),
        _ => {}
    }
    if "OpP".contains(key) {
        draft.go(Motion::Left);
    }
    if "pP".contains(key) { Next::Stay } else { Next::Insert }
}

fn is_at_line_start(draft: &Draft) -> bool {
    draft.around_cursor().0.chars().next_back().is_none_or(|before| before == '\n')
}

fn is_at_line_end(draft: &Draft) -> bool {
    draft.around_cursor().1.chars().next().is_none_or(|after| after == '\n')
}

fn step_back(draft: &mut Draft) {
    if !is_at_line_start(draft) {
        draft.go(Motion::Left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_cursor(draft: &Draft) -> String {
        let (before, after) = draft.around_cursor();
        format!("{before}|{after}")
    }

    #[test]
    fn vi_commands_leave_what_vi_would() {
        for (keys, expected) in [
            ("0dw", "|two three"),
            ("02wD", "one two| "),
            ("bbcw", "one | three"),
            ("0xp", "n|oe two three"),
            ("0erX", "on|X two three"),
            ("ddu", "|one two three"),
            ("03x", "| two three"),
            ("0ftD", "one| "),
            ("0dth", "|hree"),
            ("Fwciw", "one | three"),
            ("0wdaw", "one |three"),
            ("0gx", "|one two three"),
            ("O", "|\none two three"),
        ] {
            let mut draft = Draft::default();
            draft.insert("one two three");
            let mut normal = Normal::enter(&mut draft);
            keys.chars().for_each(|key| _ = normal.key(&mut draft, key));
            assert_eq!(with_cursor(&draft), expected, "{keys}");
        }
    }

    #[test]
    fn emacs_keys_kill_yank_and_undo() {
        let mut draft = Draft::default();
        for key in [
            Key::Paste("one two".into()),
            Key::Ctrl('w'),
            Key::Ctrl('a'),
            Key::Ctrl('y'),
            Key::Alt('d'),
        ] {
            emacs(&mut draft, &key);
        }
        assert_eq!(with_cursor(&draft), "two| ");
        emacs(&mut draft, &Key::Ctrl('_'));
        assert_eq!(with_cursor(&draft), "two|one ");
    }
}
