//! Hooks, as settings describe them.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_SECONDS: u64 = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    SubagentStart,
    SubagentStop,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookAction {
    /// Refuses whatever set it off.
    Block,
    /// Tells the model which files have uncommitted changes.
    GitStatus,
    /// Records the failure, to learn from.
    ExperienceCapture,
    #[serde(skip)]
    Command(String),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Hook {
    pub event: HookEvent,
    pub action: HookAction,
    pub timeout_seconds: u64,
    pub matcher: Option<Matcher>,
}

/// A regular expression for the whole of a tool's or a role's name.
#[derive(Debug, Clone)]
pub struct Matcher {
    pub pattern: String,
    regex: Regex,
}

impl PartialEq for Matcher {
    fn eq(&self, other: &Self) -> bool {
        self.pattern == other.pattern
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Hook")]
pub(crate) struct Written {
    event: HookEvent,
    matcher: Option<String>,
    command: Option<String>,
    action: Option<HookAction>,
    timeout_seconds: Option<u64>,
}

impl TryFrom<Written> for Hook {
    type Error = String;

    fn try_from(
        Written { event, matcher, command, action, timeout_seconds }: Written,
    ) -> Result<Self, String> {
        let action = action
            .xor(command.map(HookAction::Command))
            .ok_or("a hook needs either `command` or `action`")?;
        if action == HookAction::ExperienceCapture && event != HookEvent::PostToolUseFailure {
            return Err("`experience-capture` goes only with PostToolUseFailure".into());
        }
        let compile = |pattern: String| match Regex::new(&format!("^(?:{pattern})$")) {
            Ok(regex) => Ok(Matcher { pattern, regex }),
            Err(_) => Err(format!("`matcher` is not a regular expression: {pattern}")),
        };
        let matcher = matcher
            .filter(|pattern| !["", "*"].contains(&pattern.as_str()))
            .map(compile)
            .transpose()?;
        Ok(Self {
            event,
            action,
            matcher,
            timeout_seconds: timeout_seconds.unwrap_or(DEFAULT_SECONDS),
        })
    }
}

impl Hook {
    pub const CAPTURE: Self = Self {
        event: HookEvent::PostToolUseFailure,
        action: HookAction::ExperienceCapture,
        timeout_seconds: DEFAULT_SECONDS,
        matcher: None,
    };

    /// The matcher counts only for events that are about a tool or a role.
    pub fn applies(&self, event: HookEvent, tool: Option<&str>) -> bool {
        self.event == event
            && self
                .matcher
                .as_ref()
                .zip(tool)
                .is_none_or(|(matcher, tool)| matcher.regex.is_match(tool))
    }
}
