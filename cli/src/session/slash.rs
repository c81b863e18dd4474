//! The grammar of slash commands. Its doc comments are their help.

use clap::{CommandFactory, Parser, Subcommand};
use savant_common::{ModelId, Rule};
use savant_sdk::SavantClient;

use crate::args::Shared;
use crate::options::Mode;
use crate::render::{self, ACCENT, BOLD, DIM, harmless, paint};

/// These take the rest of the line as it is, with no quoting.
const FREE_TEXT: &[&str] = &["compact", "goal", "interview", "plan"];
/// The order of the help and of completion. The rest follow.
const GROUPS: &[(&str, &[&str])] = &[
    (
        "Conversation",
        &[
            "help", "new", "resume", "history", "expand", "copy", "export", "compact", "context",
            "cost", "exit",
        ],
    ),
    (
        "Proof",
        &["verify", "findings", "review", "diff", "commit", "attest", "undo", "redo", "rewind"],
    ),
    ("Planning", &["plan", "interview", "goal", "build", "fid", "graph"]),
    ("Learning", &["skills", "lessons", "experiences", "memory"]),
    (
        "Settings",
        &[
            "model", "effort", "provider", "mode", "permissions", "mcp", "dev", "init", "trust",
            "config", "doctor",
        ],
    ),
];
const KEYS: &[(&str, &str)] = &[
    ("Enter", "Send, or steer the turn; Tab sends once the turn has ended"),
    ("Ctrl+J", "A new line, as is Shift+Enter or \\ before Enter"),
    ("Esc", "Interrupt"),
    ("@  !", "Mention a file, symbol or role; run a command yourself"),
    ("Up  Ctrl+R", "Earlier messages, and a search of them"),
    ("Ctrl+G", "Write the message in your editor"),
    ("Ctrl+V", "Attach the clipboard's picture, or drop a file here"),
    ("Ctrl+O", "Expand a tool's call"),
    ("Shift+Tab", "The next mode"),
    ("Ctrl+C", "Interrupt, clear the draft, or leave"),
];

#[derive(Parser)]
#[command(multicall = true, disable_help_subcommand = true)]
pub enum Slash {
    /// List the commands and keys, or explain one command
    Help { command: Option<String> },
    /// Start a new conversation
    #[command(alias = "clear")]
    New,
    /// Go on with another conversation
    Resume {
        /// By default you choose from a list
        id: Option<String>,
    },
    /// List this conversation's turns and their verdicts
    History,
    /// Show all of a tool call's output
    Expand,
    /// Copy the last reply, or a block of code in it
    Copy {
        /// The block's number, from 1
        block: Option<usize>,
    },
    /// Summarise the conversation so far, to make room
    Compact {
        /// What the summary must keep
        guidance: Option<String>,
    },
    /// Show what fills the model's window
    Context,
    /// Show this conversation's tokens and cost
    Cost,
    /// Leave
    #[command(alias = "quit")]
    Exit,
    /// Open, accept or send back what the audit found
    Findings,
    /// Investigate, plan and review a change, and ask you before any code
    Plan { change: Option<String> },
    /// Answer the model's questions about an idea, then have it planned
    Interview { idea: Option<String> },
    /// Split a large goal into FIDs and build them; with no words, go on
    Goal { goal: Option<String> },
    /// Take a FID through the loop, from where it stands
    Build {
        /// By default you choose from a list
        fid: Option<String>,
    },
    /// Choose the model
    Model {
        /// By default you choose from the provider's list
        #[arg(value_name = "PROVIDER/NAME")]
        model: Option<ModelId>,
        /// For new sessions too
        #[arg(long)]
        default: bool,
    },
    /// Choose how hard the model reasons
    Effort {
        /// In the provider's words, such as low or high; or default
        level: Option<String>,
    },
    /// Set up a provider, and choose one of its models
    Provider { name: Option<String> },
    /// Choose how much process a change goes through
    Mode {
        #[arg(ignore_case = true)]
        mode: Option<Mode>,
    },
    /// Show the rules, or change them for this session
    Permissions {
        #[command(subcommand)]
        change: Option<Permit>,
    },
    /// Open dev/scratchpad/ to writes in any mode, or close it
    Dev {
        #[command(subcommand)]
        change: Option<Dev>,
    },
    #[command(flatten)]
    Shared(Shared),
}

#[derive(Subcommand)]
pub enum Permit {
    /// Allow something, such as: network: npm install
    Allow(Written),
    /// Ask before something, such as: edit: db/**
    Ask(Written),
    /// Forbid something, such as: git push
    Deny(Written),
    /// Drop a rule of this session, or an answer of "always"
    Forget(Written),
    /// Ask before every edit and command, or stop that
    Confirm,
}

#[derive(clap::Args)]
pub struct Written {
    #[arg(required = true, allow_hyphen_values = true)]
    rule: Vec<String>,
}

impl Written {
    pub fn rule(&self) -> Result<Rule, savant_common::RuleError> {
        self.rule.join(" ").parse()
    }
}

#[derive(Subcommand)]
pub enum Dev {
    /// Open the scratchpad
    Override,
    /// Close it
    Off,
}

/// The name and the rest, if `text` is a command and not, say, a path.
pub fn split(text: &str) -> Option<(String, &str)> {
    let line = text.strip_prefix('/')?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    is_name.then(|| (name.to_lowercase(), rest.trim()))
}

/// `None` if there is no such command.
pub fn parse(name: &str, rest: &str) -> Option<Result<Slash, String>> {
    Slash::command().find_subcommand(name)?;
    let words = match rest {
        "" if name == "fid" => vec!["list".into()],
        "" => Vec::new(),
        _ if FREE_TEXT.contains(&name) && rest != "--help" => vec!["--".into(), rest.into()],
        _ if name == "memory" => crate::memory::arguments(rest),
        // A shell would drop these, and here they are part of a sentence.
        _ if !rest.contains('"') && !rest.contains(" '") && !rest.starts_with('\'') => words(rest),
        _ => shlex::split(rest).unwrap_or_else(|| words(rest)),
    };
    let parsed = Slash::try_parse_from([name.to_owned()].into_iter().chain(words));
    let explain = |error: clap::Error| {
        let text =
            crate::console::slashed(&harmless(&error.to_string())).replace("Usage: ", "Usage: /");
        text.replace(
            "\n\nFor more information, try '--help'.",
            &format!("\n/help {name} says more."),
        )
    };
    Some(parsed.map_err(explain))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

fn about(command: &clap::Command) -> (String, String) {
    (command.get_name().into(), command.get_about().map(ToString::to_string).unwrap_or_default())
}

/// Each command's name and purpose, the operator's own last.
pub fn all(client: &SavantClient) -> Vec<(String, String)> {
    let mut commands: Vec<_> = Slash::command().get_subcommands().map(about).collect();
    let order = || GROUPS.iter().flat_map(|(_, names)| *names);
    commands.sort_by_key(|(name, _)| order().position(|own| own == name).unwrap_or(usize::MAX));
    let mut saved = client.saved_prompts().0;
    saved.retain(|prompt| commands.iter().all(|(name, _)| *name != prompt.name));
    commands.extend(saved.into_iter().map(|prompt| (prompt.name, prompt.description)));
    commands
}

/// The words that can follow `name`, with their purposes.
pub fn continuations(name: &str) -> Vec<(String, String)> {
    let grammar = Slash::command();
    let Some(command) = grammar.find_subcommand(name) else { return Vec::new() };
    let values = command.get_positionals().take(1).flat_map(clap::Arg::get_possible_values);
    let values = values.map(|value| {
        (value.get_name().into(), value.get_help().map(ToString::to_string).unwrap_or_default())
    });
    command.get_subcommands().map(about).chain(values).collect()
}

pub fn help(client: &SavantClient, topic: Option<&str>) -> Result<(), String> {
    let (commands, built_in) = (all(client), Slash::command().get_subcommands().count());
    let entry = |name: &str, purpose: &str| {
        render::hanging(&harmless(purpose), &format!("  {} ", paint(ACCENT, &format!("{name:12}"))))
    };
    let line = |(name, purpose): &(String, String)| entry(&format!("/{name}"), purpose);
    if let Some(name) = topic.map(|name| name.trim_start_matches('/')) {
        let own = || commands.iter().find(|(own, _)| own == name).map(line);
        let text = parse(name, "--help").and_then(Result::err).or_else(own);
        let text = text.ok_or_else(|| format!("there is no command /{name}"))?;
        render::print(&render::wrap::block(
            &text,
            "",
            crate::console::columns().unwrap_or(usize::MAX),
        ));
        return Ok(());
    }
    let mut rest = commands.iter();
    let mut section = |title: &str, length: usize| {
        format!(
            "{}\n{}",
            paint(BOLD, title),
            rest.by_ref().take(length).map(line).collect::<String>()
        )
    };
    let mut text: String =
        GROUPS.iter().map(|(title, names)| section(title, names.len())).collect();
    let grouped = GROUPS.iter().map(|(_, names)| names.len()).sum();
    let others: Vec<_> =
        commands[grouped..built_in].iter().map(|(name, _)| format!("/{name}")).collect();
    text += &render::hanging(&paint(DIM, &format!("Also {}", others.join(" "))), "  ");
    if commands.len() > built_in {
        text.extend(
            [paint(BOLD, "Your own") + "\n"]
                .into_iter()
                .chain(commands[built_in..].iter().map(line)),
        );
    }
    text.extend(
        [paint(BOLD, "Keys") + "\n"]
            .into_iter()
            .chain(KEYS.iter().map(|(key, purpose)| entry(key, purpose))),
    );
    render::print(&text);
    client.saved_prompts().1.iter().for_each(|problem| render::warning(problem));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_in_the_help_is_a_command() {
        let mut names = GROUPS.iter().flat_map(|(_, names)| *names).chain(FREE_TEXT);
        assert_eq!(names.find(|name| parse(name, "").is_none()), None);
    }

    #[test]
    fn a_path_is_no_command_and_a_sentence_needs_no_quotes() {
        assert_eq!(split("/usr/bin/env fails"), None);
        let (name, rest) = split("/Plan --force isn't \"safe\"").unwrap();
        assert!(
            matches!(parse(&name, rest), Some(Ok(Slash::Plan { change })) if change.as_deref() == Some(rest))
        );
    }
}
