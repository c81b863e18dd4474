//! Rules about what may happen, and the questions that the operator answers.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a rule is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Running a command.
    Run,
    /// Changing the files that match a glob.
    Edit,
    /// A command's use of the network.
    Network,
    /// A command's writing in a folder outside the project.
    Folder,
    /// A command's discarding of the user's uncommitted work.
    Discard,
    /// A command's destroying of what undo cannot restore.
    Destroy,
    /// What a weaker sandbox cannot do: keep `loopback` private, or hide `secrets`.
    Expose,
    /// Reading pages from a host, or from one of its subdomains.
    Web,
    /// Calling the tools of an MCP server, or one of them.
    Mcp,
}

const SCOPES: &[(Scope, &str)] = &[
    (Scope::Edit, "edit"),
    (Scope::Network, "network"),
    (Scope::Folder, "folder"),
    (Scope::Discard, "discard"),
    (Scope::Destroy, "destroy"),
    (Scope::Expose, "expose"),
    (Scope::Web, "web"),
    (Scope::Mcp, "mcp"),
];

/// Written as the first words of a command, or as `SCOPE: PATTERN`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    pub scope: Scope,
    pub pattern: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a rule; write a command's first words, such as `git clean`, or one of `edit: GLOB`, \
     `network: COMMAND`, `discard: COMMAND`, `destroy: COMMAND`, `folder: /PATH`, `web: HOST`, \
     `mcp: SERVER`, `mcp: SERVER/TOOL`, `expose: loopback` and `expose: secrets`"
)]
pub struct RuleError(String);

impl Rule {
    pub fn new(scope: Scope, pattern: impl Into<String>) -> Self {
        Self { scope, pattern: pattern.into() }
    }
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scoped = text.split_once(':').filter(|(name, _)| !name.trim().contains(' '));
        let scope =
            |name: &str| SCOPES.iter().find(|(_, known)| name.trim().eq_ignore_ascii_case(known));
        let rule = match scoped {
            Some((name, pattern)) => {
                scope(name).map(|(scope, _)| Self::new(*scope, pattern.trim()))
            }
            None => Some(Self::new(Scope::Run, text.trim())),
        };
        let is_valid = |Rule { scope, pattern }: &Rule| match scope {
            Scope::Edit => !pattern.is_empty() && globset::Glob::new(pattern).is_ok(),
            Scope::Web => !pattern.is_empty() && !pattern.contains(['/', ' ']),
            Scope::Mcp => !pattern.is_empty(),
            Scope::Folder => pattern.starts_with('/'),
            Scope::Expose => ["loopback", "secrets"].contains(&pattern.as_str()),
            _ => shlex::split(pattern).is_some_and(|words| !words.is_empty()),
        };
        rule.filter(is_valid).ok_or_else(|| RuleError(text.to_owned()))
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SCOPES.iter().find(|(scope, _)| *scope == self.scope) {
            Some((_, name)) => write!(f, "{name}: {}", self.pattern),
            None => f.write_str(&self.pattern),
        }
    }
}

/// A denial outranks a question, and a question outranks an allowance that was not its answer.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

impl Permissions {
    pub fn extend(&mut self, other: Self) {
        self.allow.extend(other.allow);
        self.ask.extend(other.ask);
        self.deny.extend(other.deny);
    }
}

/// How much process a change goes through.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The Orchestrator edits, and the harness checks.
    #[default]
    Hybrid,
    /// Only Forge writes, and only to a plan that has converged and been approved.
    Strict,
    /// A new project: architecture, then tests, then code.
    Scaffold,
    /// No file changes.
    Analyze,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The command, or the files.
    pub subject: String,
    /// Each thing that a yes would grant.
    pub grants: Vec<String>,
    /// What a lasting yes would save. Empty if the call can only be approved once.
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// There was nobody to ask.
    Absent,
    No,
    Once,
    Conversation,
    Always,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_reads_back_as_it_is_written() {
        for text in [
            "git clean", "npm run test:unit", "network: npm install", "edit: db/**",
            "expose: secrets",
        ] {
            assert_eq!(text.parse::<Rule>().unwrap().to_string(), text);
        }
        for text in ["", "netwrok: curl", "network:", "folder: relative", "edit: [", "echo 'open"] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}
