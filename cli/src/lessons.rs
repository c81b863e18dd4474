//! `savant experiences` and `savant lessons`.

use clap::Subcommand;
use savant_common::protocol::Ending;
use savant_common::text::count;
use savant_common::{Event, Mode, ModelId, Outcome, Verdict};
use savant_sdk::learning::{Lesson, PROMOTED_AT, WINDOW_DAYS};
use savant_sdk::{Frontend, SavantClient, Task};

use crate::Failure;
use crate::args::Profile;
use crate::console::{self, spelled};
use crate::operator::Operator;
use crate::render::{self, DIM, harmless, paint};

const PATTERNS_SHOWN: usize = 30;

#[derive(Subcommand)]
pub enum Experiences {
    /// Group the failures that are alike, and show which recur
    Dedup {
        /// Every group, and not only the most pressing
        #[arg(long)]
        all: bool,
        /// Every group, as one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

#[derive(Subcommand)]
pub enum Command {
    /// List the lessons, with their numbers
    List {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Have the Scribe learn from the conversations that wait for it
    Review {
        #[command(flatten)]
        asking: Asking,
    },
    /// Have the Scribe draft skills from lessons
    ToSkills {
        /// By default all of them
        #[arg(value_name = "NUMBER")]
        numbers: Vec<usize>,
        #[command(flatten)]
        asking: Asking,
    },
    /// Move lessons to the archive
    Retire {
        /// By default the old ones
        #[arg(value_name = "NUMBER")]
        numbers: Vec<usize>,
        /// How old those are
        #[arg(long, value_name = "DAYS", default_value_t = 180, conflicts_with = "numbers")]
        older_than: u16,
    },
}

/// For a command that asks a model.
#[derive(clap::Args)]
pub struct Asking {
    /// The model; by default SAVANT_MODEL, your settings, or one that is found
    #[arg(short, long, value_name = "PROVIDER/NAME")]
    model: Option<ModelId>,
    #[command(flatten)]
    profile: Profile,
    /// Stop the Scribe, or one run of a task, after this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Print the Scribe's events, or a trial's result, as JSON
    #[arg(long)]
    pub json: bool,
}

impl Asking {
    pub fn task(&self) -> Result<Task, Failure> {
        let mut task = console::task()?;
        task.budget.tokens = self.max_tokens.or(task.budget.tokens);
        Ok(Task {
            model: self.model.clone().or(task.model),
            profile: self.profile.profile.clone().or(task.profile),
            ..task
        })
    }
}

/// Shows the Scribe at work. It is no turn of the conversation, so it has no prompt and no verdict.
pub struct Scribing(Operator);

impl Scribing {
    pub fn new(json: bool) -> Self {
        Self(Operator { answers: false, ..Operator::new(json) })
    }

    /// Gives the exit status.
    pub fn conclude(mut self, outcome: Outcome) -> u8 {
        let (exit_code, spent) = (outcome.exit_code(), render::spending(&outcome.spending));
        let Some(transcript) = &mut self.0.transcript else {
            self.0.event(&Event::Result(outcome));
            return exit_code;
        };
        render::print(transcript.clear_status());
        match outcome.verdict {
            Verdict::Error | Verdict::Stopped => render::error(&outcome.reason),
            Verdict::Interrupted => {
                render::say("The Scribe was interrupted, and will take this up again.")
            }
            _ => render::print(&render::hanging(
                &format!("{} {}", harmless(&outcome.reason), paint(DIM, &spent)),
                "",
            )),
        }
        exit_code
    }
}

impl Frontend for Scribing {
    fn event(&mut self, event: &Event) {
        match event {
            Event::Result(_) => {}
            _ if self.0.transcript.is_none() => self.0.event(event),
            Event::TurnStarted { .. } | Event::AgentFinished { ending: Ending::Incomplete, .. } => {
            }
            Event::Prompt(title) => render::say(&format!(
                "{}{}",
                if console::in_session() { "\n" } else { "" },
                title.text
            )),
            _ => self.0.event(event),
        }
    }
}

pub fn experiences(client: &SavantClient, command: Option<Experiences>) -> Result<(), Failure> {
    let Experiences::Dedup { all, json } =
        command.unwrap_or(Experiences::Dedup { all: false, json: false });
    let grouping = client.experiences()?;
    if grouping.damaged > 0 {
        render::warning(&format!(
            "{} of raw-traces.jsonl could not be read",
            count(grouping.damaged, "line")
        ));
    }
    let patterns = grouping.patterns;
    if json {
        patterns.chunks(1_000).for_each(|some| {
            render::print(&some.iter().map(render::json_line).collect::<String>())
        });
        return Ok(());
    }
    let shown = patterns.iter().take(if all { usize::MAX } else { PATTERNS_SHOWN });
    let totals = format!(
        "{} in {}; {} promoted, which takes {PROMOTED_AT} in {WINDOW_DAYS} days.{}\n",
        count(patterns.iter().map(|pattern| pattern.count).sum(), "failure"),
        count(patterns.len(), "group"),
        patterns.iter().filter(|pattern| pattern.promoted).count(),
        if shown.len() < patterns.len() { " --all shows the rest." } else { "" },
    );
    render::print(&match patterns.is_empty() {
        true => "No failure is recorded here.\n".into(),
        false => shown.map(render::skills::pattern).collect::<String>() + "\n" + &totals,
    });
    Ok(())
}

pub async fn lessons(client: &SavantClient, command: Option<Command>) -> Result<u8, Failure> {
    match command.unwrap_or(Command::List { json: false }) {
        Command::List { json: true } => client.lessons()?.iter().for_each(render::json),
        Command::List { json: false } => render::print(&match client.lessons()? {
            none if none.is_empty() => {
                format!("There are no lessons yet. `{}` draws them.\n", spelled("lessons review"))
            }
            all => all
                .iter()
                .zip(1..)
                .map(|(lesson, number)| line(lesson, &format!("{number:3}  ")))
                .collect(),
        }),
        Command::Review { asking } => {
            let mut scribing = Scribing::new(asking.json);
            let outcome = client.review_lessons(asking.task()?, None, &mut scribing).await?;
            return Ok(scribing.conclude(
                outcome.unwrap_or(Outcome::new(Verdict::Unchanged, "There is nothing to learn.")),
            ));
        }
        Command::ToSkills { numbers, asking } => {
            let (mut scribing, all) = (Scribing::new(asking.json), client.lessons()?);
            let lessons = if numbers.is_empty() { all } else { chosen(&all, &numbers)? };
            let outcome = client.lessons_to_skills(&lessons, asking.task()?, &mut scribing).await?;
            return Ok(scribing.conclude(outcome));
        }
        Command::Retire { numbers, older_than } => {
            let (all, today) = (client.lessons()?, jiff::ZonedDateTime::now().date());
            let is_old = |lesson: &Lesson| {
                lesson.date.is_some_and(|date| {
                    today.duration_since(date).as_hours() >= i64::from(older_than) * 24
                })
            };
            let lessons = if numbers.is_empty() {
                all.into_iter().filter(is_old).collect()
            } else {
                chosen(&all, &numbers)?
            };
            client.retire_lessons(&lessons)?;
            let lines: String = lessons.iter().map(|lesson| line(lesson, "  ")).collect();
            render::print(&match lessons.len() {
                0 => format!(
                    "No lesson is {older_than} days old. Name others by their numbers in `{}`.\n",
                    spelled("lessons list")
                ),
                some => format!(
                    "{lines}{} moved to {}.\n",
                    count(some, "lesson"),
                    savant_common::protocol::RETIRED
                ),
            });
        }
    }
    Ok(0)
}

/// What an idle session does. With nothing to learn it says nothing.
pub async fn review_while_idle(client: &SavantClient) -> Result<(), Failure> {
    if console::state(|state| state.mode) == Some(Mode::Analyze) {
        return Ok(());
    }
    let mut scribing = Scribing::new(false);
    match client.review_lessons(console::task()?, console::current().as_ref(), &mut scribing).await
    {
        Ok(Some(outcome)) => {
            let delay = client.review_delay().filter(|_| outcome.verdict == Verdict::Interrupted);
            console::state(|state| state.review_delay = delay);
            scribing.conclude(outcome);
        }
        Ok(None)
        | Err(savant_sdk::Error::Learning(savant_sdk::learning::LearningError::Busy(_))) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn line(Lesson { date, text, .. }: &Lesson, start: &str) -> String {
    let date = date.map_or(String::new(), |date| paint(DIM, &format!("  {date}")));
    render::hanging(&(harmless(text) + &date), start)
}

fn chosen(all: &[Lesson], numbers: &[usize]) -> Result<Vec<Lesson>, Failure> {
    let find = |number: &usize| {
        let lesson = number.checked_sub(1).and_then(|place| all.get(place));
        lesson.cloned().ok_or(
            format!("there is no lesson {number}; `{}` numbers them", spelled("lessons list"))
                .into(),
        )
    };
    numbers.iter().collect::<std::collections::BTreeSet<_>>().into_iter().map(find).collect()
}
