//! Colours for code, from the terminal's own palette, so that they suit light and dark alike.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use send_wrapper::SendWrapper;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::{DIM, harmless, paint};

/// A longer line is data, and can take a grammar very long.
const MAX_LINE_BYTES: usize = 1_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let [red, green, blue, magenta, cyan] =
        [AnsiColor::Red, AnsiColor::Green, AnsiColor::Blue, AnsiColor::Magenta, AnsiColor::Cyan]
            .map(AnsiColor::on_default);
    let styles = [
        ("comment", DIM),
        ("string", green),
        ("constant", cyan),
        ("keyword.operator", Style::new()),
        ("keyword", magenta),
        ("storage", magenta),
        ("entity.name", blue),
        ("support.function", blue),
        ("variable.function", blue),
        ("support", cyan),
        ("markup.inserted", green),
        ("markup.deleted", red),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// Takes the lines of one piece of code in order, on the thread that made it.
pub struct Highlighter(Option<(SendWrapper<ParseState>, ScopeStack)>);

impl Highlighter {
    /// `language` is a name or a file's extension. An unknown one gets no colours.
    pub fn new(language: &str) -> Self {
        let language = if ["shell", "console"].contains(&language) { "sh" } else { language };
        let syntax = (!language.is_empty()).then(|| SYNTAXES.find_syntax_by_token(language));
        Self(
            syntax
                .flatten()
                .map(|syntax| (SendWrapper::new(ParseState::new(syntax)), ScopeStack::new())),
        )
    }

    pub fn line(&mut self, line: &str) -> String {
        self.coloured(line).unwrap_or_else(|| harmless(line))
    }

    fn coloured(&mut self, line: &str) -> Option<String> {
        let (parser, scopes) = self.0.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES)?;
        let changes = parser.parse_line(&format!("{line}\n"), &SYNTAXES).ok()?;
        let (mut painted, mut start, mut style) = (String::new(), 0, Style::new());
        for (index, (at, change)) in changes.iter().enumerate() {
            scopes.apply(change).ok()?;
            if changes.get(index + 1).is_some_and(|(next, _)| next == at) {
                continue;
            }
            let (end, next) = (line.len().min(*at), style_of(scopes));
            if next != style && end > start {
                painted += &paint(style, &line[std::mem::replace(&mut start, end)..end]);
            }
            style = next;
        }
        if start < line.len() {
            painted += &paint(style, &line[start..]);
        }
        Some(painted)
    }
}

fn style_of(scopes: &ScopeStack) -> Style {
    let known = |scope: &Scope| STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(known).map(|(_, style)| *style).unwrap_or_default()
}
