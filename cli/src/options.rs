//! The options of a turn. Their doc comments are the help text.

use std::path::PathBuf;

use clap::ValueEnum;
use savant_common::settings::EditFormat;
use savant_common::{ModelId, Permissions, Rule, SessionId};
use savant_sdk::{Budget, Resume, Task};

use crate::args::Profile;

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

    /// Approve plans and what stays inside the sandbox and can be undone; only a session asks about the rest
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
