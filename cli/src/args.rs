//! The command line's grammar. Its doc comments are the help text.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use savant_common::ModelId;

/// A coding assistant whose "done" is proved.
#[derive(Parser)]
#[command(name = "savant", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Do a task in this project, run its checks, and give a verdict
    #[command(after_help = EXIT_STATUSES)]
    Run(Run),
    /// List this project's conversations
    Sessions {
        /// Those of every project
        #[arg(long)]
        all: bool,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Name what is missing here, and how to fix it
    Doctor {
        /// The model to try
        #[arg(long, value_name = "PROVIDER/NAME")]
        model: Option<ModelId>,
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

#[derive(clap::Args)]
pub struct Run {
    /// What to do; read from standard input if absent or `-`
    pub prompt: Vec<String>,
    /// Read the prompt from a file, after any words given
    #[arg(short = 'f', long, value_name = "FILE")]
    pub prompt_file: Option<PathBuf>,
    /// Attach a picture
    #[arg(long, value_name = "FILE")]
    pub image: Vec<PathBuf>,
    /// The model; by default SAVANT_MODEL, your settings, or one that is found
    #[arg(short, long, value_name = "PROVIDER/NAME")]
    pub model: Option<ModelId>,
    /// How the work is organised
    #[arg(long, value_enum, default_value = "hybrid")]
    pub mode: Mode,
    /// How the model changes files; by default small models write whole files
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub edit_format: Option<Format>,
    /// Go on with a conversation
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    pub resume: Option<String>,
    /// Go on with this project's latest conversation
    #[arg(short = 'c', long = "continue")]
    pub latest: bool,
    /// Never ask: approve what stays inside the sandbox, and nothing else
    #[arg(short, long)]
    pub yes: bool,
    /// Print one event a line, ending with the result
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// The model edits, and the harness checks
    Hybrid,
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
