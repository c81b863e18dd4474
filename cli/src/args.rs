//! The command line's grammar. Its doc comments are the help text.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use savant_common::ModelId;

use crate::options::{Options, Run};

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
    /// List, search, add, edit and forget what Savant remembers
    Memory(crate::memory::Args),
    /// List the roles, with their tools and models
    Roles {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// List, release, roll back, import and try out skills
    Skills {
        #[command(subcommand)]
        command: Option<crate::skills::Command>,
    },
    /// List lessons, have the Scribe draw them, and make skills of them
    Lessons {
        #[command(subcommand)]
        command: Option<crate::lessons::Command>,
    },
    /// Show the failures that Savant has recorded
    Experiences {
        #[command(subcommand)]
        command: Option<crate::lessons::Experiences>,
    },
    /// List, add and remove MCP servers, or be one
    Mcp {
        #[command(subcommand)]
        command: Option<crate::mcp::Command>,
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

#[derive(Subcommand)]
pub enum Config {
    /// Set a value, as in `savant config set model ollama/qwen3`
    Set { key: String, value: String },
    /// Remove a value
    Unset { key: String },
    /// Print where the settings file is
    Path,
}
