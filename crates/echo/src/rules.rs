//! Whether a rule covers a command, and the rule to offer for one.

use std::path::Path;

use crate::Command;

/// They act on nothing but their own input and output, or on the shell, so they need no rule.
const HARMLESS: &[&str] = &[
    ":", "[", "cd", "echo", "exit", "false", "head", "printf", "pwd", "sleep", "tail", "test",
    "true", "wc",
];
/// Their first operand says what they do.
const WITH_SUBCOMMANDS: &[&str] = &[
    "bun", "bundle", "cargo", "docker", "dotnet", "gh", "git", "go", "gradle", "make", "mvn",
    "npm", "npx", "pip", "pip3", "pnpm", "poetry", "uv", "yarn",
];
/// A rule for the name alone would cover far more than the operator saw.
const OPEN_ENDED: &[&str] =
    &["bash", "curl", "node", "perl", "python", "python3", "rm", "ruby", "sh", "sudo", "wget"];
const GIT_OPTIONS_WITH_VALUES: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Match {
    No,
    /// It depends on a word that is known only when the line runs.
    Maybe,
    Yes,
}

impl Command {
    pub fn is_harmless(&self) -> bool {
        HARMLESS.contains(&self.program.as_str())
    }

    /// Its arguments from the subcommand on, past the options that git takes before one.
    pub(crate) fn own_arguments(&self) -> &[Option<String>] {
        let mut rest = self.arguments.as_slice();
        while let Some(Some(option)) = rest.first().filter(|_| self.name() == "git") {
            match option.as_str() {
                option if GIT_OPTIONS_WITH_VALUES.contains(&option) => {
                    rest = rest.get(2..).unwrap_or_default()
                }
                option if option.starts_with('-') => rest = &rest[1..],
                _ => break,
            }
        }
        rest
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = Option<&str>> {
        self.own_arguments()
            .iter()
            .map(Option::as_deref)
            .filter(|word| !word.is_some_and(|word| word.starts_with('-')))
    }

    /// Short options count however they are grouped.
    pub(crate) fn has_option(&self, option: &str) -> bool {
        let given = || self.arguments.iter().flatten();
        let short = |word: &str| word.starts_with('-') && !word.starts_with("--");
        given().any(|word| {
            word == option || word.strip_prefix(option).is_some_and(|rest| rest.starts_with('='))
        }) || short(option)
            && option.len() > 1
            && option.chars().skip(1).all(|c| given().any(|word| short(word) && word.contains(c)))
    }

    /// The pattern's operands must open the command's, and its options may come anywhere.
    pub(crate) fn matches(&self, pattern: &str) -> Match {
        let words = shlex::split(pattern).unwrap_or_default();
        let Some((program, wanted)) = words.split_first() else { return Match::No };
        if ![self.name(), &self.program, "*"].contains(&program.as_str()) {
            return Match::No;
        }
        let (options, wanted): (Vec<_>, Vec<_>) =
            wanted.iter().partition(|word| word.starts_with('-'));
        let mut operands = self.operands();
        for word in wanted.into_iter().take_while(|word| *word != "*") {
            match operands.next() {
                Some(None) => return Match::Maybe,
                Some(Some(operand)) if operand == word => {}
                _ => return Match::No,
            }
        }
        match options.iter().all(|option| self.has_option(option)) {
            true => Match::Yes,
            false if self.arguments.contains(&None) => Match::Maybe,
            false => Match::No,
        }
    }

    /// Stricter than [`Self::matches`]: `./git` is not `git`, and `git -c` can run anything.
    pub(crate) fn is_allowed_by(&self, pattern: &str) -> bool {
        let names_it =
            shlex::split(pattern).is_some_and(|words| words.first() == Some(&self.program));
        let before_subcommand =
            &self.arguments[..self.arguments.len() - self.own_arguments().len()];
        let is_configured = before_subcommand
            .iter()
            .flatten()
            .any(|word| word == "-c" || word.starts_with("--config") || word.starts_with("--exec"));
        pattern == "*" || names_it && !is_configured && self.matches(pattern) == Match::Yes
    }

    /// A pattern that covers this command and others like it, if there is one.
    pub(crate) fn pattern(&self) -> Option<String> {
        let mut words = vec![self.program.as_str()];
        if WITH_SUBCOMMANDS.contains(&self.name()) {
            let runs_another = matches!(self.operands().next(), Some(Some("run" | "exec")));
            words.extend(
                self.operands().take(1 + usize::from(runs_another)).collect::<Option<Vec<_>>>()?,
            );
        } else if OPEN_ENDED.contains(&self.name()) {
            words.extend(self.arguments.iter().map(Option::as_deref).collect::<Option<Vec<_>>>()?);
        }
        shlex::try_join(words)
            .ok()
            .filter(|pattern| self.is_allowed_by(pattern) && !self.program.contains(':'))
    }
}

/// A glob covers what it matches and everything below that.
pub(crate) fn glob_covers(glob: &str, path: &Path) -> bool {
    let matcher = globset::Glob::new(glob.trim_start_matches("./").trim_end_matches('/'))
        .map(|glob| glob.compile_matcher());
    matcher.is_ok_and(|matcher| {
        path.strip_prefix(".").unwrap_or(path).ancestors().any(|path| matcher.is_match(path))
    })
}
