//! `savant skills`.

use std::path::PathBuf;

use clap::Subcommand;
use savant_common::text::count;
use savant_sdk::learning::{Extent, Offer, Scope};
use savant_sdk::{Operator, SavantClient};
use serde_json::json;

use crate::Failure;
use crate::console::spelled;
use crate::dialog::confirm;
use crate::lessons::{Asking, Scribing};
use crate::render::{self, harmless, skills as show};

#[derive(Subcommand)]
pub enum Command {
    /// List the skills, and the drafts that wait for you
    List {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Show a skill, its draft, its versions, and whether its failure has come back
    Show {
        #[command(flatten)]
        skill: Named,
    },
    /// Show a draft with the failures behind it, and release it
    Trust {
        #[command(flatten)]
        skill: Named,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Turn a skill off, and leave its files
    Untrust {
        #[command(flatten)]
        skill: Named,
    },
    /// Go back to the version before
    Rollback {
        #[command(flatten)]
        skill: Named,
        /// To this version instead; 0 takes the skill away
        #[arg(long, value_name = "VERSION", value_parser = |text: &str| text.trim_start_matches('v').parse::<u32>())]
        to: Option<u32>,
        /// Do not ask, even about a version that you never released
        #[arg(short, long)]
        yes: bool,
    },
    /// Throw a draft away
    Discard {
        #[command(flatten)]
        skill: Named,
    },
    /// Take skills of Claude Code, Codex and OpenClaw into quarantine
    Import {
        /// Skills, or folders of them; by default wherever those tools keep theirs
        #[arg(value_name = "FOLDER")]
        places: Vec<PathBuf>,
        #[command(flatten)]
        whose: Whose,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Run the tasks that failed again, with and without a draft
    Eval {
        #[command(flatten)]
        skill: Named,
        /// At most this many, the latest first
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
        tasks: u16,
        /// How often each is run in both ways
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
        runs: u16,
        #[command(flatten)]
        asking: Asking,
    },
    /// Have the Scribe propose changes to the skills, persona, user-profile and project-knowledge
    Evolve {
        /// Only to this one
        name: Option<String>,
        #[command(flatten)]
        asking: Asking,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// A skill, or persona, user-profile, project-knowledge or constitution
    name: String,
    #[command(flatten)]
    whose: Whose,
}

#[derive(clap::Args)]
pub struct Whose {
    /// Among your own skills, which all projects share
    #[arg(long)]
    user: bool,
    /// Among this project's
    #[arg(long, conflicts_with = "user")]
    project: bool,
}

impl Whose {
    fn scope(&self) -> Option<Scope> {
        self.user.then_some(Scope::User).or(self.project.then_some(Scope::Project))
    }
}

pub async fn skills(client: &SavantClient, command: Option<Command>) -> Result<u8, Failure> {
    match command.unwrap_or(Command::List { json: false }) {
        Command::List { json: true } => client.skills()?.iter().for_each(render::json),
        Command::List { json: false } => render::print(&show::list(&client.skills()?)),
        Command::Show { skill: Named { name, whose } } => {
            let report = client.skill(&name, whose.scope())?;
            render::print(&show::report(&report));
            match report.draft {
                Some(Ok(offer)) => present(client, &offer)?,
                Some(Err(error)) => {
                    render::warning(&format!("its draft cannot be released: {error}"))
                }
                None => {}
            }
            report.ledger?;
        }
        Command::Trust { skill: Named { name, whose }, yes } => {
            let offer = client.offer_skill(&name, whose.scope())?;
            if !offer.is_known {
                present(client, &offer)?;
                let verb = if offer.bundle.is_empty() { "Delete" } else { "Release" };
                confirm(&format!("{verb} {}?", offer.name), yes).await?;
            }
            release(client, &offer)?;
        }
        Command::Untrust { skill: Named { name, whose } } => {
            client.untrust_skill(&name, whose.scope())?;
            render::print(&harmless(&format!(
                "{name} is off. `{} {name}` turns it on again.\n",
                spelled("skills trust")
            )));
        }
        Command::Rollback { skill: Named { name, whose }, to, yes } => {
            let offer = client.offer_rollback(&name, whose.scope(), to)?;
            render::print(&render::unabridged(&offer.changes));
            confirm(
                "You have not released that version here. Go back to it?",
                yes || offer.is_known,
            )
            .await?;
            release(client, &offer)?;
        }
        Command::Discard { skill: Named { name, whose } } => {
            client.discard_draft(&name, whose.scope())?;
            render::print("The draft is gone.\n");
        }
        Command::Import { places, whose, json } => {
            return import(client, &places, whose.scope(), json);
        }
        Command::Eval { skill: Named { name, whose }, tasks, runs, asking } => {
            let extent = Extent { tasks: tasks.into(), runs: runs.into() };
            let mut done = 0;
            let progress = |run: &_| {
                let is_first = done % (2 * extent.runs) == 0;
                done += 1;
                render::print(&if asking.json { String::new() } else { show::rerun(run, is_first) })
            };
            let trial =
                client.try_skill((&name, whose.scope()), extent, asking.task()?, progress).await?;
            let skipped = format!(" {} had no snapshot.", count(trial.skipped, "other task"));
            match asking.json {
                true => render::json(&trial),
                false => render::print(&render::hanging(
                    &format!(
                        "\n{}{}",
                        trial.conclusion,
                        if trial.skipped > 0 { &skipped } else { "" }
                    ),
                    "",
                )),
            }
        }
        Command::Evolve { name, asking } => {
            let mut scribing = Scribing::new(asking.json);
            let outcome = client.evolve(name.as_deref(), asking.task()?, &mut scribing).await?;
            return Ok(scribing.conclude(outcome));
        }
    }
    Ok(0)
}

fn present(client: &SavantClient, offer: &Offer) -> Result<(), Failure> {
    let ids = offer.proposal.as_ref().map_or(&[][..], |proposal| &proposal.patterns);
    let is_untied = ids.is_empty() && offer.proposal.as_ref().is_some_and(|own| !own.is_import());
    let patterns = if is_untied { client.recurring_failures()? } else { client.failures(ids)? };
    render::print(&show::offer(offer, &patterns));
    Ok(())
}

fn release(client: &SavantClient, offer: &Offer) -> Result<(), Failure> {
    let name = &offer.name;
    render::print(&match client.release_skill(offer, &Operator::agreed())? {
        Some(0) => format!("{name} is gone. Its versions are kept.\n"),
        Some(version) if offer.restores.is_some() => {
            format!("{name} is back at version {version}.\n")
        }
        Some(version) => {
            format!("{name} is released as version {version}, until any file of it changes.\n")
        }
        None => format!("{name} is on.\n"),
    });
    Ok(())
}

fn import(
    client: &SavantClient,
    places: &[PathBuf],
    scope: Option<Scope>,
    json: bool,
) -> Result<u8, Failure> {
    let results = client.import_skills(places, scope)?;
    if results.is_empty() {
        let place = if places.is_empty() {
            "where Claude Code, Codex or OpenClaw keep theirs; name a folder"
        } else {
            "there"
        };
        return Err(format!("no SKILL.md was found {place}").into());
    }
    for (folder, result) in &results {
        match result {
            Ok(imported) if json => render::json(imported),
            Err(error) if json => render::json(
                &json!({"folder": folder.to_string_lossy(), "error": error.to_string()}),
            ),
            Ok(imported) => render::print(&show::imported(imported)),
            Err(error) => render::error(&format!(
                "{} was not imported: {error}",
                folder.file_name().unwrap_or_default().display()
            )),
        }
    }
    let waiting = results
        .iter()
        .filter(|(_, result)| result.as_ref().is_ok_and(|own| !own.is_released))
        .count();
    if waiting > 0 && !json {
        render::print(&format!(
            "\n{} in quarantine. `{} NAME` shows one and releases it.\n",
            count(waiting, "skill"),
            spelled("skills trust")
        ));
    }
    Ok(u8::from(results.iter().any(|(_, result)| result.is_err())))
}
