//! Boils a failure down to one line that is the same on any machine, and to a key for its kind.

use std::path::Path;

use savant_common::redact::without_assigned_secrets;
use savant_common::text::{clip, one_line};
use savant_workspace::content_hash;

const MAX_ERROR_BYTES: usize = 240;
/// A longer line is data, or a build's progress.
const MAX_LINE_BYTES: usize = 2_000;
/// Of the places where one clue occurs.
const MAX_CLUES: usize = 20;
/// The most telling first.
const CLUES: &[&[&str]] = &[
    &[
        "error:", "error[", "error ts", "exception:", "fatal:", "panic:", "panicked",
        "undefined reference",
    ],
    &["not found", "no such", "denied", "cannot", "can't", "unknown", "no module", "invalid"],
    &["error", "fail", "expected", "missing", "must "],
];
/// Exit status 1 is how these say "no".
const QUESTIONS: &[&str] = &[
    "[", "[[", "ack", "ag", "cmp", "diff", "egrep", "fd", "fgrep", "grep", "hash", "lsof", "pgrep",
    "pidof", "pkill", "rg", "test", "type", "which", "zgrep",
];
const GIT_QUESTIONS: &[&str] = &["--get", "--verify", "check-ignore", "diff", "grep", "merge-base"];

#[derive(Debug, Clone, PartialEq)]
pub struct Symptom {
    pub pattern: String,
    pub tool: String,
    pub error: String,
}

impl Symptom {
    /// From a message of Savant's own, whose first line says what went wrong. It holds no secrets.
    pub fn of_message(tool: &str, message: &str, root: &Path) -> Self {
        let line = message.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        let line = clip(line, MAX_LINE_BYTES).replace(&format!("{}/", root.display()), "");
        let line = line.replace(&*root.to_string_lossy(), ".");
        let error = clip(&one_line(&portable(&without_assigned_secrets(&line))), MAX_ERROR_BYTES)
            .into_owned();
        let words: Vec<&str> = error.split(' ').collect();
        let earlier = [""].into_iter().chain(words.iter().copied());
        let mut kind: Vec<String> =
            earlier.zip(&words).map(|(before, word)| generic(before, word)).collect();
        kind.dedup();
        Self {
            pattern: short_hash(&format!("{tool} {}", kind.join(" "))),
            tool: tool.into(),
            error,
        }
    }

    /// From what a program printed, or else from its `ending`.
    pub fn of_output(tool: &str, output: &str, ending: &str, root: &Path) -> Self {
        let line =
            telling_line(output).or_else(|| output.lines().map(str::trim).rfind(is_programs));
        // The shell's own complaints start with its path and the line's number.
        let unsigned = line
            .and_then(|line| line.split_once("sh: line ")?.1.split_once(": "))
            .map(|(_, rest)| rest);
        Self::of_message(tool, unsigned.or(line).unwrap_or(ending), root)
    }
}

/// Savant's own remarks are in brackets, and make and the linker's driver only say that another failed.
fn is_programs(line: &&str) -> bool {
    (1..MAX_LINE_BYTES).contains(&line.len())
        && !(line.starts_with("make") && line.contains("*** [") || line.starts_with("collect2:"))
        && !(line.starts_with('[') && line.ends_with(']'))
}

/// The first line of `output` that sounds most like an error, if any does.
pub fn telling_line(output: &str) -> Option<&str> {
    let lowered = output.to_ascii_lowercase();
    let line_at = |at: usize| {
        let start = output[..at].rfind('\n').map_or(0, |end| end + 1);
        (start, output[start..].lines().next().unwrap_or_default().trim())
    };
    let first = |clue: &&str| {
        let places = memchr::memmem::find_iter(lowered.as_bytes(), clue.as_bytes());
        places.take(MAX_CLUES).map(line_at).find(|(_, line)| is_programs(line))
    };
    CLUES.iter().find_map(|clues| clues.iter().filter_map(first).min()).map(|(_, line)| line)
}

/// Whether exit status 1 is an answer from this program, as "no match" is from `grep`.
pub fn answers_by_status(program: &str, arguments: &[&str]) -> bool {
    QUESTIONS.contains(&program)
        || program == "git" && arguments.iter().any(|word| GIT_QUESTIONS.contains(word))
}

pub(super) fn short_hash(text: &str) -> String {
    content_hash(text.as_bytes())[..12].into()
}

/// Of a path outside the project, only the last name is kept.
fn portable(line: &str) -> String {
    let line = line.replace("file:///", "/");
    let (mut kept, mut rest, mut before) = (String::new(), line.as_str(), ' ');
    while let Some(first) = rest.chars().next() {
        let is_outside = ["/", "~/", "../"].iter().any(|start| rest.starts_with(start))
            && !rest.starts_with("//");
        // In quotes, it can have spaces.
        let closing =
            Some(before).filter(|quote| "\"'`".contains(*quote)).and_then(|quote| rest.find(quote));
        let starts_here = is_outside && (before.is_whitespace() || "\"'`([<=,:".contains(before));
        let end = || closing.or(rest.find(char::is_whitespace)).unwrap_or(rest.len());
        match starts_here.then(|| rest[..end()].rfind('/')).flatten().filter(|last| *last > 0) {
            Some(last) => (kept, rest, before) = (kept + "…/", &rest[last + 1..], '/'),
            None => {
                (kept, rest, before) =
                    (kept + &rest[..first.len_utf8()], &rest[first.len_utf8()..], first)
            }
        }
    }
    kept
}

/// The same for any file's name, number or id, unless the word `before` says that it is a code.
fn generic(before: &str, word: &str) -> String {
    let core = word.trim_matches(|c: char| !c.is_alphanumeric());
    let name = core.split([':', '(']).next().unwrap_or_default();
    let is_file = name.rsplit_once('.').is_some_and(|(_, end)| {
        (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    let has_digit = core.contains(|c: char| c.is_ascii_digit());
    let is_id = core.len() >= 7 && core.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let is_code = ["code", "errno", "http", "status"]
        .contains(&&*before.trim_end_matches(':').to_lowercase());
    match core {
        _ if is_code && core.len() <= 4 => core.to_lowercase(),
        _ if is_file || word.contains('/') => "<path>".into(),
        _ if core.starts_with(|c: char| c.is_ascii_digit()) || has_digit && is_id => "#".into(),
        _ => core.to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(output: &str) -> Symptom {
        Symptom::of_output("run_command", output, "exit status 2", Path::new("/home/me/app"))
    }

    #[test]
    fn the_telling_line_is_kept_with_no_path_of_this_machine() {
        for (output, error) in [
            ("Compiling a\nerror[E0432]: no `x`\nerror: could not compile", "error[E0432]: no `x`"),
            ("Traceback:\n  File \"a.py\"\nKeyError: 'id'\n[exit status 1]", "KeyError: 'id'"),
            ("cat: /home/me/app/src/a.rs: No such file", "cat: src/a.rs: No such file"),
            ("cannot open '/home/me/.cache/x/y.db'", "cannot open '…/y.db'"),
            ("/bin/bash: line 1: tsc: command not found", "tsc: command not found"),
            (
                "open:/home/bob/x.db at https://a.example/b failed",
                "open:…/x.db at https://a.example/b failed",
            ),
            (
                "DB_PASSWORD=hunter2hunter2 is invalid",
                "DB_PASSWORD=[redacted by Savant] is invalid",
            ),
            (
                "no ../other/a.txt, ~/b/c or '/home/My Clients/x.txt'",
                "no …/a.txt, …/c or '…/x.txt'",
            ),
            ("Set API_HOST first\nmake: *** [Makefile:8: env] Error 1", "Set API_HOST first"),
            ("one\ntwo\n[exit status 2]", "two"),
            ("[exit status 2]", "exit status 2"),
        ] {
            assert_eq!(of(output).error, error);
        }
    }

    #[test]
    fn failures_are_alike_whatever_their_files_numbers_and_ids() {
        let is_alike = |[one, other]: [&str; 2]| of(one).pattern == of(other).pattern;
        assert!(is_alike(["a.c:3:1: error: no `;`", "src/b.c:90:12: error: no `;`"]));
        assert!(is_alike(["failed after 3.2s in job f00ba12", "failed after 41s in job a1b2c3d4"]));
        assert!(!is_alike(["No module named 'yaml'", "No module named 'toml'"]));
        assert!(!is_alike(["error: HTTP 401", "error: HTTP 503"]));
        assert!(!is_alike(["error[E0432]: bad", "error[E0599]: bad"]));
    }
}
