//! The command line's grammar. Its doc comments are the help text.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use savant_common::settings::EditFormat;
use savant_common::{ModelId, Permissions, Rule, SessionId};
use savant_sdk::{Budget, Resume, Task};

/// A coding assistant whose "done" is proved. With no command, it opens a session in this terminal.
#[derive(Parser)]
#[command(name = "savant", version, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Lines of text alone, for screen readers; the default in a pipe
    #[arg(long)]
    pub plain: bool,
    #[command(flatten)]
    pub options: Options,
    /// The session's first message.
    #[arg(skip)]
    pub message: Option<String>,
}

impl Args {
    /// A last argument of several words is a message. A single word is more likely a mistyped command.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|error| {
            let mut words: Vec<_> = std::env::args_os().collect();
            let message = words
                .pop()
                .and_then(|last| last.into_string().ok())
                .filter(|last| last.trim().contains(' '));
            match Self::try_parse_from(words) {
                Ok(args)
                    if args.command.is_none()
                        && message.is_some()
                        && !message.iter().any(|last| last.starts_with('-')) =>
                {
                    Self { message, ..args }
                }
                _ => error.exit(),
            }
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Do a task in this project, run its checks, and give a verdict
    #[command(after_help = EXIT_STATUSES)]
    Run(Box<Run>),
    /// Investigate, plan and review a change, and stop before any code
    #[command(after_help = EXIT_STATUSES)]
    Plan(Box<Run>),
    /// Split a large goal into FIDs and build them in waves; with no words, go on with the last
    #[command(after_help = EXIT_STATUSES)]
    Goal(Box<Run>),
    /// Make a new project in this folder: architecture, then tests, then code
    #[command(after_help = EXIT_STATUSES)]
    Scaffold(Box<Run>),
    #[command(flatten)]
    Shared(Shared),
    /// Show a conversation again, with no model
    Replay {
        /// By default the latest conversation
        id: Option<String>,
    },
    /// Print a script that completes these commands in your shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder, such as ~/.local/share/man/man1
    Man { folder: PathBuf },
}

/// The commands that a session has too, after a slash.
#[derive(Subcommand)]
pub enum Shared {
    /// Run the whole audit on a conversation's change, with no model
    #[command(after_help = AUDIT_STATUSES)]
    Verify {
        /// By default the latest conversation
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Audit a change by anyone, and put it before the Verifier and the Adversary
    #[command(after_help = EXIT_STATUSES)]
    Review(Box<crate::review::Review>),
    /// List, show, start, approve and close FIDs, the records of planned changes
    #[command(subcommand)]
    Fid(crate::fids::Command),
    /// List the roles, with their tools and models
    Roles {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Write this project's settings file, and keep the team's records in the repository
    Init,
    /// Judge a change by anyone, with no model: run the checks, experiment, and read it
    #[command(after_help = AUDIT_STATUSES)]
    Audit(crate::audit::Audit),
    /// Accept findings of the last audit, so that they no longer count
    Accept {
        /// By default all of them
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Take acceptances back
        #[arg(long, conflicts_with = "yes")]
        revoke: bool,
    },
    /// Audit a change and sign a receipt for it, or check a receipt
    #[command(after_help = AUDIT_STATUSES)]
    Attest(crate::audit::Attest),
    /// List this project's conversations
    Sessions {
        /// Those of every project
        #[arg(long)]
        all: bool,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Revert the last turn's changes in this folder, keeping your own
    Undo(Going),
    /// Bring back what was undone last
    Redo(Going),
    /// Show the last turn's changes
    Diff {
        /// Those of this turn instead
        #[arg(long)]
        turn: Option<u32>,
        /// The conversation that the turn is in; by default the latest
        #[arg(long, value_name = "ID", requires = "turn")]
        session: Option<String>,
    },
    /// Go back to the end of a turn, or with 0 to the start
    Rewind {
        /// By default you choose from a list
        turn: Option<u32>,
        /// By default the latest conversation
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Only the code
        #[arg(long, conflicts_with = "conversation")]
        code: bool,
        /// Only the conversation
        #[arg(long)]
        conversation: bool,
        #[command(flatten)]
        going: Going,
    },
    /// Copy a conversation, and print the copy's id
    Fork {
        /// By default the latest conversation
        id: Option<String>,
        /// Only up to the end of this turn
        #[arg(long)]
        turn: Option<u32>,
    },
    /// Audit Savant's changes and commit them alone, through your git and hooks
    Commit(crate::conversation::Commit),
    /// Bring the code index up to date; queries do this by themselves
    Index {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Ask who calls what
    Graph {
        #[command(subcommand)]
        command: crate::graph::Graph,
        /// Print one JSON object
        #[arg(long, global = true)]
        json: bool,
    },
    /// Write a conversation to standard output or a file
    Export {
        /// By default the latest conversation; a name with a dot is taken for the file
        id: Option<String>,
        /// By default as the file's name ends, or Markdown
        #[arg(long, value_enum)]
        format: Option<ExportFormat>,
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Report tokens and cost by day, model and role
    Usage {
        /// Only this project's
        #[arg(long)]
        here: bool,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Show what this project's settings would do, and allow it
    Trust {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Take the trust back
        #[arg(long, conflicts_with = "yes")]
        revoke: bool,
    },
    /// Save a provider's key, from the keyboard or standard input; with no provider, list them
    Login {
        provider: Option<String>,
        #[command(flatten)]
        profile: Profile,
        /// Use a private file, even where there is a keyring
        #[arg(long)]
        file: bool,
    },
    /// Forget a provider's key
    Logout {
        provider: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Name what is missing here, and how to fix it
    Doctor {
        /// The model to try
        #[arg(long, value_name = "PROVIDER/NAME")]
        model: Option<ModelId>,
        #[command(flatten)]
        profile: Profile,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Change your settings
    #[command(subcommand)]
    Config(Config),
}

const EXIT_STATUSES: &str = "Exit status: 0 verified or unchanged, 1 error, 2 wrong usage, 3 failed, \
    4 needs review, 5 stopped, 130 interrupted.";

const AUDIT_STATUSES: &str = "Exit status: 0 verified, clean or unchanged, 1 error, 2 wrong usage, \
    3 failed, 4 needs review, 130 interrupted.";

#[derive(clap::Args)]
pub struct Run {
    /// What to do; read from standard input if absent or `-`
    pub prompt: Vec<String>,
    /// Read the prompt from a file, after any words given
    #[arg(short = 'f', long, value_name = "FILE", visible_alias = "description-file")]
    pub prompt_file: Option<PathBuf>,
    /// Attach a picture
    #[arg(long, value_name = "FILE")]
    pub image: Vec<PathBuf>,
    /// Take this FID through the loop, from where it stands
    #[arg(long, value_name = "ID")]
    pub fid: Option<String>,
    /// Print one event a line, ending with the result
    #[arg(long)]
    pub json: bool,
    /// Send each line of standard input to the model mid-turn, as at a terminal
    #[arg(long)]
    pub steer: bool,
    #[command(flatten)]
    pub options: Options,

    /// Stop once this share of the tests pass; below 100 nothing is verified
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value = "100", help_heading = SCAFFOLDS)]
    pub pass_threshold: f64,
    /// Rounds of writing code and measuring it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), default_value = "10", help_heading = SCAFFOLDS)]
    pub max_iterations: u32,
}

/// What a session and a single run both take.
#[derive(clap::Args)]
pub struct Options {
    /// The model; by default SAVANT_MODEL, your settings, or one that is found
    #[arg(short, long, value_name = "PROVIDER/NAME")]
    pub model: Option<ModelId>,
    /// How hard the model reasons, in its provider's words, such as low or high
    #[arg(long, value_name = "LEVEL")]
    pub effort: Option<String>,
    #[command(flatten)]
    pub profile: Profile,
    /// By default the project's or hybrid, but analyze in your home folder
    #[arg(long, value_enum)]
    pub mode: Option<Mode>,
    /// How the model changes files; by default small models write whole files
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub edit_format: Option<Format>,
    /// A test that must pass, even if it failed before
    #[arg(long, value_name = "TEST")]
    pub must_pass: Vec<String>,
    /// Run the checks in a Docker or Podman container of this image
    #[arg(long, value_name = "IMAGE")]
    pub container: Option<String>,
    /// Go on with a conversation
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    pub resume: Option<String>,
    /// Go on with this project's latest conversation
    #[arg(short = 'c', long = "continue")]
    pub latest: bool,

    /// Never ask: approve plans and what stays inside the sandbox and can be undone, and nothing else
    #[arg(short, long, help_heading = PERMISSIONS)]
    pub yes: bool,
    /// Ask before every edit and command
    #[arg(long, conflicts_with = "yes", help_heading = PERMISSIONS)]
    pub confirm: bool,
    /// Allow something, such as 'network: npm install'
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    pub allow: Vec<Rule>,
    /// Forbid something, such as 'git push' or 'edit: db/**'
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    pub deny: Vec<Rule>,
    /// Let the model change another folder too
    #[arg(long, value_name = "FOLDER", help_heading = PERMISSIONS)]
    pub add_dir: Vec<PathBuf>,
    /// Open dev/scratchpad/ to writes, in any mode
    #[arg(long, help_heading = PERMISSIONS)]
    pub dev_override: bool,
    /// Run commands unconfined and unasked, as in a container of your own
    #[arg(long, help_heading = PERMISSIONS)]
    pub no_sandbox: bool,

    /// Model requests; 1000 by default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = BUDGETS)]
    pub max_steps: Option<u32>,
    /// Tokens in and out
    #[arg(long, value_name = "N", help_heading = BUDGETS)]
    pub max_tokens: Option<u64>,
    /// US dollars
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = BUDGETS)]
    pub max_cost: Option<f64>,
    /// Time on the clock
    #[arg(long, value_name = "N", help_heading = BUDGETS)]
    pub max_seconds: Option<u64>,
}

const PERMISSIONS: &str = "Permissions";
const BUDGETS: &str = "Budgets for the turn, over all roles";
const SCAFFOLDS: &str = "For a scaffold";

fn percent(text: &str) -> Result<f64, &'static str> {
    let share = text.trim_end_matches('%').parse().ok();
    share.filter(|share| (1.0..=100.0).contains(share)).ok_or("write a percentage, from 1 to 100")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|amount| *amount >= 0.0)
        .ok_or("write an amount, such as 2.50")
}

#[derive(clap::Args)]
pub struct Profile {
    /// The account whose saved keys to use
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

#[derive(clap::Args)]
pub struct Going {
    /// Do not ask after the preview
    #[arg(short, long)]
    pub yes: bool,
    /// Leave files with conflicts as they are, and change the rest
    #[arg(long)]
    pub skip_conflicts: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// The model edits, and the harness checks
    Hybrid,
    /// Only Forge writes, to a plan that has converged and been approved
    Strict,
    /// A new project: architecture, then tests, then code
    Scaffold,
    /// Read-only
    Analyze,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Format {
    Tools,
    WholeFiles,
}

#[derive(Subcommand)]
pub enum Config {
    /// Set a value, as in `savant config set model ollama/qwen3`
    Set { key: String, value: String },
    /// Remove a value
    Unset { key: String },
    /// Print where the settings file is
    Path,
}

impl From<Mode> for savant_common::Mode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Hybrid => Self::Hybrid,
            Mode::Strict => Self::Strict,
            Mode::Scaffold => Self::Scaffold,
            Mode::Analyze => Self::Analyze,
        }
    }
}

impl Options {
    /// `base`, with these in it.
    pub fn onto(self, base: Task) -> Task {
        let resume = self.resume.map(|id| Resume::Session(SessionId(id)));
        Task {
            model: self.model,
            effort: self.effort,
            edit_format: self.edit_format.map(|format| match format {
                Format::Tools => EditFormat::Tools,
                Format::WholeFiles => EditFormat::WholeFiles,
            }),
            resume: resume.or(self.latest.then_some(Resume::Latest)),
            profile: self.profile.profile,
            mode: self.mode.map(Into::into),
            scratchpad: self.dev_override,
            container: self.container,
            confirm: self.confirm,
            assume_yes: self.yes,
            unsandboxed: self.no_sandbox,
            folders: self.add_dir,
            must_pass: self.must_pass,
            permissions: Permissions { allow: self.allow, ask: Vec::new(), deny: self.deny },
            budget: Budget {
                steps: self.max_steps,
                tokens: self.max_tokens,
                cost_usd: self.max_cost,
                seconds: self.max_seconds,
            },
            ..base
        }
    }
}
