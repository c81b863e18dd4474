//! `savant memory`.

use std::path::PathBuf;

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use savant_common::text::one_line;
use savant_sdk::memory::{Memory, Note, Scope, Tier};
use savant_sdk::{Error, SavantClient};

use crate::Failure;
use crate::console::{self, spelled};
use crate::render::{self, DIM, harmless, paint};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
struct Listing {
    /// The superseded ones too
    #[arg(long)]
    all: bool,
    /// Only this tier
    #[arg(long, value_parser = tiers())]
    tier: Option<Tier>,
    /// One JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List your memories and this project's; the default
    List(Listing),
    /// Show what a prompt with these words would recall
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
        /// Use no embeddings
        #[arg(long)]
        text_only: bool,
    },
    /// Remember something
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        /// In every project
        #[arg(long)]
        user: bool,
        /// What happened, what is so, or how something is done
        #[arg(long, value_parser = tiers(), default_value = "fact")]
        tier: Tier,
        /// A short key, such as "test command"; a fact supersedes the last one with the same
        #[arg(long)]
        subject: Option<String>,
        /// The memory that this one supersedes
        #[arg(long, value_name = "ID")]
        replaces: Option<i64>,
    },
    /// Change a memory's text
    Edit {
        id: i64,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Remove memories for good
    Forget {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Add the memories in a file of JSON lines, as `list --json` prints them
    Import { file: PathBuf },
    /// Search by meaning too: choose the model, and embed what is there
    Embeddings {
        /// `local` fetches a model of 91 MB that runs on this machine
        #[arg(value_name = "local|PROVIDER/MODEL|off")]
        model: String,
    },
}

fn tiers() -> impl TypedValueParser<Value = Tier> {
    PossibleValuesParser::new(Tier::ALL.map(Tier::name))
        .try_map(|name| Tier::named(&name).ok_or("there is no such tier"))
}

impl Args {
    pub fn only_looks(&self) -> bool {
        matches!(self.command, None | Some(Command::List(_) | Command::Search { .. }))
    }
}

/// The arguments in what follows `/memory`. A sentence needs no quotes there, and keeps those it has.
pub fn arguments(line: &str) -> Vec<String> {
    const SWITCHES: &[&str] = &["--user", "--json", "--text-only", "--help"];
    const OPTIONS: &[&str] = &["--tier", "--subject", "--replaces"];
    let (command, mut rest) = next_word(line);
    let (mut arguments, mut text) = (vec![command.to_owned()], String::new());
    let has_text = ["add", "edit", "search"].contains(&command);
    while !rest.trim().is_empty() {
        let (word, mut after) = next_word(rest);
        let name = word.split('=').next().unwrap_or(word);
        let is_id = command == "edit" && arguments.len() == 1;
        if OPTIONS.contains(&word) {
            let value;
            (value, after) = next_word(after);
            arguments.push(format!("{word}={value}"));
        } else if !has_text || is_id || SWITCHES.contains(&word) || OPTIONS.contains(&name) {
            arguments.push(word.into());
        } else {
            text += &rest[..rest.len() - after.len()];
        }
        rest = after;
    }
    let text = match next_word(&text) {
        (whole, "") => whole,
        _ => text.trim(),
    };
    arguments.extend((!text.is_empty()).then(|| ["--".into(), text.into()]).into_iter().flatten());
    arguments
}

/// The first word or quotation, and what follows it.
fn next_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let quoted = ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.split_once(mark));
    quoted.unwrap_or_else(|| text.split_at(text.find(char::is_whitespace).unwrap_or(text.len())))
}

pub async fn memory(client: &SavantClient, args: Args) -> Result<(), Failure> {
    match args.command.unwrap_or(Command::List(args.listing)) {
        Command::List(Listing { all, tier, json }) => {
            let mut memories = client.memories(all)?;
            memories.retain(|memory| tier.is_none_or(|tier| tier == memory.tier));
            let none =
                format!("There are no such memories. `{}` makes one.", spelled("memory add"));
            show(&memories, json, &none);
        }
        Command::Search { words, json, text_only } => {
            let recall = client.recall(&words.join(" "), text_only).await?;
            recall.problem.iter().for_each(|problem| render::warning(problem));
            show(&recall.memories, json, "No memory bears on that.");
        }
        Command::Add { text, user, tier, subject, replaces } => {
            let scope = if user { Scope::User } else { Scope::Project };
            let (text, source) = (text.join(" "), "operator".into());
            let added =
                client.remember(Note { tier, scope, text, subject, replaces, source }).await?;
            let how = if added.is_new { "Remembered" } else { "Already remembered" };
            render::print(&format!("{how} as {}.\n", added.id));
            render::print(&added.superseded.iter().map(entry).collect::<String>());
        }
        Command::Edit { id, text } => {
            render::print(&entry(&client.edit_memory(id, &text.join(" "))?))
        }
        Command::Forget { ids } => {
            client.forget(&ids)?;
            render::print("Forgotten.\n");
        }
        Command::Import { file } => {
            let imported = client.import_memories(&file)?;
            let new = imported.iter().filter(|memory| memory.is_new).count();
            render::print(&format!("{new} new, {} already known.\n", imported.len() - new));
            embed(client).await?;
        }
        Command::Embeddings { model } if model == "off" => {
            client.choose_embeddings(None, &mut |_, _| {}).await?;
            render::print("Memory is searched by full text alone.\n");
        }
        Command::Embeddings { model } => {
            let (choice, mut progress) =
                (Some(model.clone().try_into()?), tenths("Fetched", 1_000_000, "MB"));
            interruptible(client.choose_embeddings(choice, &mut progress)).await?;
            embed(client).await?;
            render::print(&harmless(&format!(
                "Memory is searched by full text and {model} embeddings.\n"
            )));
        }
    }
    Ok(())
}

async fn embed(client: &SavantClient) -> Result<(), Failure> {
    let embedded =
        interruptible(client.embed_memories(&mut tenths("Embedded", 1, "memories"))).await;
    let advice = format!(
        "Later recalls embed the rest, or `{}` at once.",
        spelled("memory embeddings MODEL")
    );
    Ok(embedded.map_err(|error| format!("{error}\n{advice}"))?)
}

async fn interruptible(work: impl Future<Output = Result<(), Error>>) -> Result<(), Failure> {
    Ok(console::task()?.cancel.run_until_cancelled(work).await.ok_or("interrupted")??)
}

/// Prints a line each time that another tenth of the work is done.
fn tenths(verb: &str, scale: usize, unit: &str) -> impl FnMut(usize, usize) + Send {
    let mut shown = 0;
    move |done, total| {
        let tenth = done * 10 / total.max(1);
        if std::mem::replace(&mut shown, tenth) < tenth {
            render::say(&format!(
                "{verb} {} of {} {unit}.",
                done.div_ceil(scale),
                total.div_ceil(scale)
            ));
        }
    }
}

fn show(memories: &[Memory], json: bool, none: &str) {
    match memories {
        _ if json => memories.iter().for_each(render::json),
        [] => render::print(&format!("{none}\n")),
        _ => render::print(&memories.iter().map(entry).collect::<String>()),
    }
}

fn entry(memory: &Memory) -> String {
    let Memory { id, tier, source, date, .. } = memory;
    let scope = if memory.scope == Scope::User { "user" } else { "project" };
    let subject = memory.subject.as_ref().map(|subject| format!(" on {subject}"));
    let fate = memory.superseded_by.map(|by| format!(", superseded by {by}"));
    let (subject, fate) = (subject.unwrap_or_default(), fate.unwrap_or_default());
    let about = format!("{scope} {}{subject}, {date}, from {source}{fate}", tier.name());
    let shown = |text: &str| harmless(&one_line(text));
    render::hanging(&shown(&memory.text), &format!("{id:>4}  "))
        + &render::hanging(&paint(DIM, &shown(&about)), "      ")
}
