//! Takes secrets out of text: those that Savant holds, and whatever has the shape of a credential.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use crate::{Block, Environment, Event, Outcome, ToolCall};

/// What stands in a secret's place.
pub const REDACTED: &str = "[redacted by Savant]";

/// What a command reads in place of a secret file: a comment, so that a program which loads it
/// finds no settings and goes on.
pub const HIDDEN_FILE: &str =
    "# Savant hides this file from commands, because it may hold secrets.\n";

/// Whole words of a variable's name, between underscores.
const SECRET_WORDS: &[&str] =
    &["AUTH", "COOKIE", "DSN", "JWT", "KEYS", "PASS", "PAT", "PWD", "WEBHOOK"];
/// Ends of words, as in `PGPASSWORD` or `APIKEY`.
const SECRET_ENDINGS: &[&str] = &[
    "CREDENTIAL", "CREDENTIALS", "KEY", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "SECRETS",
    "TOKEN",
];

/// Text that every match holds, so that a pattern is compiled only when it might match, and the
/// pattern. If it has a group, only that is secret.
const SHAPES: &[(&str, &str)] = &[
    (
        PRIVATE_KEY,
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\\n|[\r\n])([A-Za-z0-9+/=|:,\\ \r\n]{40,})",
    ),
    ("sk-", r"(?-u:\b)sk-(?:[a-z]+-)?[A-Za-z_-]*[0-9][A-Za-z0-9_-]{19,}"),
    ("k_live_", r"(?-u:\b)[sr]k_live_[A-Za-z0-9]{16,}"),
    ("AKIA", r"(?-u:\b)AKIA[A-Z0-9]{16}(?-u:\b)"),
    ("ASIA", r"(?-u:\b)ASIA[A-Z0-9]{16}(?-u:\b)"),
    ("ecret_access_key", r#"ecret_access_key[ "']*[=:][ "']*([A-Za-z0-9/+]{40})"#),
    ("ECRET_ACCESS_KEY", r#"ECRET_ACCESS_KEY[ "']*[=:][ "']*([A-Za-z0-9/+]{40})"#),
    ("AIza", r"(?-u:\b)AIza[A-Za-z0-9_-]{35}"),
    ("ghp_", GITHUB),
    ("gho_", GITHUB),
    ("ghs_", GITHUB),
    ("ghu_", GITHUB),
    ("github_pat_", r"github_pat_[A-Za-z0-9_]{40,}"),
    ("glpat-", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("gsk_", r"(?-u:\b)gsk_[A-Za-z0-9]{30,}"),
    ("xai-", r"(?-u:\b)xai-[A-Za-z0-9]{30,}"),
    ("hf_", r"(?-u:\b)hf_[A-Za-z0-9]{30,}"),
    ("npm_", r"(?-u:\b)npm_[A-Za-z0-9]{36}"),
    ("pypi-AgE", r"pypi-AgE[A-Za-z0-9_-]{40,}"),
    ("xox", r"(?-u:\b)xox[abeprs]-[0-9][A-Za-z0-9-]{15,}"),
    ("hooks.slack.com", r"hooks\.slack\.com/services/([A-Za-z0-9/]{30,})"),
    ("_authToken=", r"_authToken=([A-Za-z0-9_./+=-]{16,})"),
    (".eyJ", r"(?-u:\b)eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.([A-Za-z0-9_-]{20,})"),
    ("://", r"://[A-Za-z0-9_.%-]*:([A-Za-z_.%!*+=~-]*[0-9][A-Za-z0-9_.%!*+=~-]*)@[A-Za-z0-9]"),
];
const PRIVATE_KEY: &str = "PRIVATE KEY";
const GITHUB: &str = r"(?-u:\b)gh[opsu]_[A-Za-z0-9]{30,}";

pub fn is_secret_name(name: &str) -> bool {
    let is_secret = |word: &str| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    name.to_uppercase().split(['_', '.', '-']).any(is_secret)
}

/// The parts of `text` that have the shape of a credential, in order and apart from each other.
pub fn credentials(text: &str) -> Vec<Range<usize>> {
    static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let likely = SHAPES.iter().zip(&COMPILED).filter(|((clue, _), _)| text.contains(clue));
    let matches = likely.flat_map(|((_, pattern), compiled)| {
        compiled
            .get_or_init(|| Regex::new(pattern).expect("the patterns are tested"))
            .captures_iter(text)
    });
    let mut found: Vec<_> =
        matches.map(|all| all.get(1).unwrap_or(all.get_match()).range()).collect();
    found.sort_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    found
}

/// `text` without the values that follow a secret's name, as in `TOKEN=…` or "the password is …". It
/// is too eager for code, and is for what is written down to keep.
pub fn without_assigned_secrets(text: &str) -> String {
    text.lines()
        .flat_map(assigned_secrets)
        .fold(text.into(), |text: String, secret| text.replace(secret, REDACTED))
}

fn assigned_secrets(line: &str) -> Vec<&str> {
    let marks = ["=", ":", " is "].into_iter().flat_map(|mark| line.match_indices(mark));
    let is_edge = |c: char| c.is_whitespace() || "\"'`,;&".contains(c);
    let values = marks.filter_map(|(at, mark)| {
        let name = line[..at]
            .trim_end_matches(is_edge)
            .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
            .next()?;
        let value = line[at + mark.len()..]
            .trim_start_matches(is_edge)
            .split(is_edge)
            .next()?
            .trim_end_matches('.');
        let is_likely = value.len() >= 8
            && value.contains(|c: char| c.is_ascii_digit())
            && !value.contains('/');
        (is_secret_name(name) && is_likely).then_some(value)
    });
    values.collect()
}

fn is_telling(text: &str) -> bool {
    let is_word = text.len() < 16 && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    text.len() >= 8 && !is_word && !text.starts_with('/')
}

#[derive(Debug, Default, Clone)]
pub struct Redactor {
    /// Longest first, so that one which holds another goes whole.
    known: Vec<String>,
}

impl Redactor {
    /// Takes note of a secret, unless it is so plain that removing it would garble ordinary text.
    pub fn learn(&mut self, secret: &str) {
        if is_telling(secret) && !self.known.iter().any(|known| known == secret) {
            self.known.push(secret.to_owned());
            self.known.sort_by_key(|known| std::cmp::Reverse(known.len()));
        }
    }

    /// Takes note of the variables whose names say that they are secret.
    pub fn learn_variables<'a>(
        &mut self,
        variables: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) {
        let secret = variables
            .into_iter()
            .filter(|(name, _)| is_secret_name(name) && !name.starts_with("GIT_CONFIG_KEY_"));
        secret.for_each(|(_, value)| self.learn(value));
    }

    /// Takes note of a secret file's variables. One with an ordinary name may hold a value that
    /// occurs elsewhere, so it is known only together with its name.
    pub fn learn_settings(&mut self, variables: &Environment) {
        self.learn_variables(variables);
        let telling = variables.iter().filter(|(_, value)| is_telling(value));
        telling.for_each(|(name, value)| {
            ["", "\"", "'"].iter().for_each(|quote| self.learn(&format!("{name}={quote}{value}")))
        });
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for secret in &self.known {
            if text.contains(secret.as_str()) {
                text = text.replace(secret.as_str(), REDACTED).into();
            }
        }
        let (mut redacted, mut done) = (String::new(), 0);
        for secret in credentials(&text) {
            redacted.extend([&text[done..secret.start], REDACTED]);
            done = secret.end;
        }
        if done == 0 { text } else { (redacted + &text[done..]).into() }
    }

    /// Redacts the latest output of a command that is still printing. It starts at some line and
    /// ends anywhere, so either end may hold a part of a secret, which is left out.
    pub fn redact_excerpt<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = &text[self.torn_start(text)..];
        // Each cut may tear another secret.
        while let Some(end) = self.torn_end(text) {
            text = &text[..end];
        }
        self.redact(text)
    }

    /// The length of what may be the last lines of a secret.
    fn torn_start(&self, text: &str) -> usize {
        let rests = self
            .known
            .iter()
            .flat_map(|secret| secret.match_indices('\n').map(|(at, _)| &secret[at + 1..]));
        let known = rests.filter(|rest| text.starts_with(rest)).map(str::len).max();
        let key = text.find(PRIVATE_KEY).and_then(|at| text[..at].rfind("-----END"));
        known.max(key).unwrap_or(0)
    }

    /// Where something starts that may become a secret as more is printed.
    fn torn_end(&self, text: &str) -> Option<usize> {
        let starts =
            self.known.iter().flat_map(|secret| secret.char_indices().map(|(at, _)| &secret[..at]));
        let known =
            starts.filter(|start| text.ends_with(start)).map(|start| text.len() - start.len());
        let last_line = text.rfind('\n').map_or(0, |at| at + 1);
        let has_shape = text.contains(PRIVATE_KEY)
            || SHAPES.iter().any(|(clue, _)| text[last_line..].contains(clue));
        known.chain(has_shape.then_some(last_line)).min().filter(|end| *end < text.len())
    }

    /// Redacts whatever came from the user, a file or a command. A model's own words stay as they
    /// are: it knows only what it was sent, and providers sign them.
    pub fn redact_event(&self, event: &mut Event) {
        let texts: Vec<&mut String> = match event {
            Event::Preamble(preamble) => vec![&mut preamble.system],
            Event::Prompt(prompt) => vec![&mut prompt.text],
            Event::Note { text }
            | Event::Notice { text }
            | Event::Compacted { text }
            | Event::Plan { text, .. }
            | Event::Progress { text, .. }
            | Event::AgentFinished { summary: text, .. } => vec![text],
            Event::Agent { event, .. } => return self.redact_event(event),
            Event::ToolStarted { subject, .. } | Event::CheckStarted { command: subject, .. } => {
                vec![subject]
            }
            Event::ToolFinished { subject, summary, result, .. } => {
                vec![subject, summary, &mut result.text]
            }
            Event::CheckFinished(evidence) => vec![&mut evidence.command, &mut evidence.output],
            Event::Result(outcome) => return self.redact_outcome(outcome),
            _ => Vec::new(),
        };
        texts.into_iter().for_each(|text| self.redact_in_place(text));
    }

    /// Redacts a model's words too, and drops what only its provider can read.
    pub fn redact_for_export(&self, event: &mut Event) {
        self.redact_event(event);
        match event {
            Event::Reply(reply) => {
                for block in &mut reply.blocks {
                    let (Block::Text { text, replay }
                    | Block::Reasoning { text, replay }
                    | Block::Call(ToolCall { arguments: text, replay, .. })) = block;
                    self.redact_in_place(text);
                    *replay = None;
                }
            }
            Event::Agent { event, .. } => self.redact_for_export(event),
            Event::Asked { question, .. } => self.redact_in_place(&mut question.subject),
            _ => {}
        }
    }

    pub fn redact_outcome(&self, outcome: &mut Outcome) {
        let evidence = outcome
            .evidence
            .iter_mut()
            .flat_map(|evidence| [&mut evidence.command, &mut evidence.output]);
        let diffs = outcome.changes.iter_mut().map(|change| &mut change.diff);
        let findings = outcome.findings.iter_mut().chain(&mut outcome.notes);
        evidence
            .chain(findings.map(|finding| &mut finding.evidence))
            .chain(outcome.experiments.iter_mut().map(|experiment| &mut experiment.command))
            .chain(diffs)
            .chain([&mut outcome.reason])
            .for_each(|text| self.redact_in_place(text));
    }

    fn redact_in_place(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_excerpt_shows_a_part_of_a_secret() {
        let mut redactor = Redactor::default();
        ["QQ ZZ-QQ ZZ-Q", "ZQZQ-1\nQZQZ-2\nZZQQ-3"]
            .iter()
            .for_each(|secret| redactor.learn(secret));
        let body = "ZQ".repeat(32);
        let output = format!(
            "a QQ ZZ-QQ ZZ-Q b\nZQZQ-1\nQZQZ-2\nZZQQ-3\nghp_{body}\npostgres://app:ZQ1ZQ@db\n\
             -----BEGIN PRIVATE KEY-----\n{body}\n{body}\nZQ==\n-----END PRIVATE KEY-----\ndone"
        );
        let starts = output.match_indices('\n').map(|(at, _)| &output[at + 1..]);
        for excerpt in (0..output.len()).map(|end| &output[..end]).chain(starts) {
            let shown = redactor.redact_excerpt(excerpt);
            assert!(!shown.contains(['Q', 'Z']), "{shown}");
        }
        assert_eq!(redactor.redact_excerpt("built\ntests ... 50%"), "built\ntests ... 50%");
    }

    #[test]
    fn credentials_go_and_ordinary_text_stays() {
        assert!(SHAPES.iter().all(|(_, pattern)| Regex::new(pattern).is_ok()));
        let mut redactor = Redactor::default();
        ["password", "Correct-Horse"].iter().for_each(|secret| redactor.learn(secret));
        let filler = "a1B2".repeat(10);
        for (before, secret, after) in [
            ("x=", "Correct-Horse".to_owned(), ";"),
            ("key: ", format!("sk-ant-api03-{filler}"), "\n"),
            ("\"", format!("ghp_{filler}"), "\""),
            ("", format!("AKIA{}", "A2".repeat(8)), ""),
            ("postgres://app:", "s3cret".to_owned(), "@db/app"),
            (
                "1|-----BEGIN RSA PRIVATE KEY-----\n",
                format!("2|{filler}\n3|{filler}\n4|"),
                "-----END",
            ),
        ] {
            assert_eq!(
                redactor.redact(&format!("{before}{secret}{after}")),
                format!("{before}{REDACTED}{after}")
            );
        }
        for text in [
            "the password field",
            "task-runner-for-all-the-things-2024",
            "http://user:pass@host",
            "http://host:8080/@me",
        ] {
            assert_eq!(redactor.redact(text), text);
        }
    }
}
