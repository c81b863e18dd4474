//! Choices to move among, narrowed by a fuzzy search.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::keys::Key;
use crate::dialog::Choice;
use crate::render::wrap::{shorten, width};
use crate::render::{ACCENT, DIM, paint};

const MAX_MATCHES: usize = 200;

#[derive(Default)]
pub struct List {
    /// Each with its place among those that were searched.
    pub items: Vec<(usize, Choice)>,
    pub selected: Option<usize>,
}

impl List {
    /// Best first, and among equals in their own order.
    pub fn search<'a>(choices: impl IntoIterator<Item = &'a Choice>, query: &str) -> Self {
        let pattern =
            Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let scored = choices.into_iter().enumerate().filter_map(|(index, choice)| {
            let score = pattern.score(Utf32Str::new(&choice.label, &mut buffer), &mut matcher)?;
            let (is_exact, is_start) = (choice.label == query, choice.label.starts_with(query));
            Some((std::cmp::Reverse((is_exact, is_start, score)), index, choice))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|(rank, ..)| *rank);
        let items: Vec<_> = scored
            .into_iter()
            .take(MAX_MATCHES)
            .map(|(_, index, choice)| (index, choice.clone()))
            .collect();
        Self { selected: (!items.is_empty()).then_some(0), items }
    }

    pub fn chosen(&self) -> Option<&(usize, Choice)> {
        self.items.get(self.selected?)
    }

    /// It says whether the key was one that moves.
    pub fn key(&mut self, key: &Key) -> bool {
        let length = self.items.len().max(1);
        self.selected = Some(match key {
            Key::Down | Key::Ctrl('n') => self.selected.map_or(0, |at| (at + 1) % length),
            Key::Up | Key::Ctrl('p') => (self.selected.unwrap_or(0) + length - 1) % length,
            _ => return false,
        });
        true
    }

    /// At most `most` choices around the selected one.
    pub fn rows(&self, most: usize, columns: usize) -> Vec<String> {
        let first = (self.selected.unwrap_or(0) + 1).saturating_sub(most);
        let shown =
            || self.items.iter().map(|(_, choice)| choice).enumerate().skip(first).take(most);
        let has_notes = shown().any(|(_, choice)| !choice.note.is_empty());
        let room = if has_notes { columns * 3 / 5 } else { columns.saturating_sub(5) };
        let widest = shown().map(|(_, choice)| width(&choice.label)).max().unwrap_or(0).min(room);
        let mut rows: Vec<_> = shown()
            .map(|(at, Choice { key, label, note })| {
                let key = key.map(|key| format!("{key}  ")).unwrap_or_default();
                let label = shorten(label, widest);
                let padding = " ".repeat(widest.saturating_sub(width(&label)));
                let note =
                    paint(DIM, &shorten(note, columns.saturating_sub(widest + key.len() + 5)));
                match self.selected == Some(at) {
                    true => format!(
                        "{}{padding}  {note}",
                        paint(ACCENT.bold(), &format!("› {key}{label}"))
                    ),
                    false => format!("  {}{label}{padding}  {note}", paint(ACCENT, &key)),
                }
            })
            .collect();
        let below = self.items.len().saturating_sub(first + most);
        rows.extend((self.items.len() > most).then(|| match below {
            0 => String::new(),
            _ => paint(DIM, &format!("  ↓ {below} more")),
        }));
        rows
    }
}
