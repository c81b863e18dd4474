//! `dev/agenda.md`: what needs the team's attention, written with no model.

use jiff::civil::Date;
use savant_common::text::{count, harmless, one_line};

use crate::experience::{Pattern, WINDOW_DAYS};

/// A file that lacks it is somebody's own.
const MARK: &str = "Savant rewrites this file";
/// With the headings, two such lists stay within 50 lines.
const MAX_ITEMS: usize = 18;

#[derive(Debug, Default)]
pub struct Agenda {
    pub recurring: Vec<Pattern>,
    /// Each as a line.
    pub open_fids: Vec<String>,
    /// Only their number, since a model may read the file.
    pub drafts: usize,
    pub unreviewed: usize,
}

impl Agenda {
    pub fn is_empty(&self) -> bool {
        self.recurring.len() + self.open_fids.len() + self.drafts + self.unreviewed == 0
    }

    pub fn to_markdown(&self, today: Date) -> String {
        let recurring =
            self.recurring.iter().map(|Pattern { id, tool, error, recent, fix, .. }| {
                let fix = fix.as_ref().map_or(String::new(), |fix| format!(" Last fix: {fix}"));
                format!("{recent} times, {tool}: {error} ({id}).{fix}")
            });
        let waiting = [
            (self.drafts, "draft", "in quarantine: `savant skills list`"),
            (self.unreviewed, "conversation", "to learn from: `savant lessons review`"),
        ];
        let waiting = waiting.into_iter().filter(|(number, ..)| *number > 0);
        let sections = [
            (
                "For the operator",
                waiting.map(|(n, noun, how)| format!("{} {how}", count(n, noun))).collect(),
            ),
            (&*format!("Failures that recur, in {WINDOW_DAYS} days"), recurring.collect()),
            ("Open FIDs", self.open_fids.clone()),
        ]
        .map(section);
        let body = if self.is_empty() { "\nNothing waits.\n".into() } else { sections.concat() };
        format!("# Agenda\n\n{}\n{body}", dateline(today))
    }

    /// Whether `text` is an agenda of Savant's, which it may replace.
    pub fn is_own(text: &str) -> bool {
        text.to_lowercase().contains(&MARK.to_lowercase())
    }

    pub fn is_current(text: &str, today: Date) -> bool {
        text.contains(&dateline(today))
    }
}

fn dateline(today: Date) -> String {
    format!("As of {today}. {MARK}.")
}

fn section((title, items): (&str, Vec<String>)) -> String {
    let more = items.len().checked_sub(MAX_ITEMS + 1).map(|rest| format!("and {} more", rest + 1));
    let lines = items.iter().take(MAX_ITEMS).chain(&more);
    let list: String = lines.map(|item| format!("- {}\n", one_line(&harmless(item)))).collect();
    if list.is_empty() { list } else { format!("\n## {title}\n{list}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_never_passes_fifty_lines() {
        let pattern = Pattern {
            id: "a".into(),
            tool: "audit".into(),
            error: "two\nlines".into(),
            count: 3,
            recent: 3,
            promoted: true,
            last: jiff::Timestamp::UNIX_EPOCH,
            fix: None,
        };
        let (recurring, open_fids) = (vec![pattern; 500], vec!["a\nb".into(); 19]);
        let text =
            Agenda { recurring, open_fids, drafts: 1, unreviewed: 2 }.to_markdown(Date::ZERO);
        assert!(
            text.lines().count() <= 50
                && text.contains("and 482 more")
                && text.contains("and 1 more"),
            "{text}"
        );
    }
}
