//! What the operator can ask for, and how each thing is done.

use savant_common::text::count;
use savant_common::{Event, Mode, UserMessage};
use savant_sdk::{Aim, Frontend, Resume, SavantClient, Task};

use super::slash::{self, Slash};
use super::{Judged, choices, clipboard, findings, recall, setup};
use crate::args::Shared;
use crate::console::{self, Message};
use crate::dialog::{Dialog, Field};
use crate::operator::Operator;
use crate::render::{self, BAD, DIM, harmless, paint};
use crate::run::{self, Purpose};
use crate::{Failure, client, commands, conversation, fids};

/// Of the operator's own command. The model hears less.
const MAX_OUTPUT_BYTES: usize = 200_000;
const HEARSAY: &str = "The model hears of your commands, less any secrets, with your next message.";

pub enum Request {
    /// The session's start.
    Open,
    Prompt(UserMessage),
    Slash(Slash),
    Shell(String),
    SearchHistory,
    NextMode,
    /// See whether the verdict is still on the files as they are.
    CheckFiles,
}

impl Request {
    /// A message that `is_literal` is for the model, whatever it starts with.
    pub fn parse(
        entered: &UserMessage,
        is_literal: bool,
        client: &SavantClient,
    ) -> Result<Self, String> {
        let text = if is_literal { "" } else { &entered.text };
        // `![` opens a picture in Markdown.
        if let Some(line) =
            text.strip_prefix('!').filter(|line| !line.starts_with('[') && !line.trim().is_empty())
        {
            return Ok(Self::Shell(line.trim().into()));
        }
        let Some((name, rest)) = slash::split(text) else {
            return Ok(Self::Prompt(entered.clone()));
        };
        if let Some(parsed) = slash::parse(&name, rest) {
            return parsed.map(Self::Slash);
        }
        let (saved, problems) = client.saved_prompts();
        let Some(prompt) = saved.iter().find(|prompt| prompt.name == name) else {
            let is_its_file =
                |problem: &String| problem.to_lowercase().contains(&format!("/{name}.md "));
            let is_near =
                |(known, _): &(String, String)| strsim::damerau_levenshtein(known, &name) == 1;
            let near = slash::all(client)
                .into_iter()
                .find(is_near)
                .map(|(known, _)| format!("did you mean /{known}?"));
            let advice = "/help lists them, and a space before the slash sends it to the model";
            let advice = problems.into_iter().find(is_its_file).or(near).unwrap_or(advice.into());
            return Err(render::error_text(&format!("there is no command /{name}; {advice}")));
        };
        Ok(Self::Prompt(UserMessage { text: prompt.with(rest), images: entered.images.clone() }))
    }

    /// Whether it can run beside a turn.
    pub fn only_looks(&self) -> bool {
        match self {
            Self::SearchHistory | Self::NextMode | Self::CheckFiles => true,
            Self::Open | Self::Prompt(_) | Self::Shell(_) => false,
            Self::Slash(Slash::Shared(shared)) => matches!(
                shared,
                Shared::Diff { .. }
                    | Shared::Graph { .. }
                    | Shared::Export { .. }
                    | Shared::Usage { .. }
                    | Shared::Sessions { .. }
                    | Shared::Roles { .. }
                    | Shared::Doctor { .. }
                    | Shared::Fid(fids::Command::List { .. } | fids::Command::Show { .. })
            ),
            Self::Slash(slash) => matches!(
                slash,
                Slash::Help { .. }
                    | Slash::History
                    | Slash::Expand
                    | Slash::Copy { .. }
                    | Slash::Context
                    | Slash::Cost
                    | Slash::Model { .. }
                    | Slash::Effort { .. }
                    | Slash::Mode { .. }
                    | Slash::Permissions { .. }
                    | Slash::Dev { .. }
            ),
        }
    }

    pub fn is_audit(&self) -> bool {
        matches!(self, Self::Slash(Slash::Shared(Shared::Verify { .. })))
    }

    /// Whether it makes an audit that is under way pointless. The others wait for its verdict.
    pub fn ends_an_audit(&self) -> bool {
        matches!(
            self,
            Self::Prompt(_)
                | Self::Slash(
                    Slash::New
                        | Slash::Resume { .. }
                        | Slash::Plan { .. }
                        | Slash::Interview { .. }
                        | Slash::Goal { .. }
                        | Slash::Build { .. }
                        | Slash::Shared(Shared::Undo(_) | Shared::Rewind { .. })
                )
        )
    }

    /// `entered` is what the operator entered for it, if anything.
    pub async fn perform(self, entered: UserMessage) -> Result<u8, Failure> {
        let (client, changes_files) = (client()?, !self.only_looks());
        if !entered.text.is_empty()
            && !matches!(self, Self::Prompt(_))
            && console::columns().is_some()
        {
            render::print(&format!("\n{}", render::entered(&entered.text)));
        }
        let result = async {
            match self {
                Self::Open => setup::open(&client).await?,
                Self::Prompt(prompt) => return turn(&client, asking(prompt)?, entered).await,
                Self::Slash(slash) => return command(&client, slash, entered).await,
                Self::Shell(line) => shell(&client, &line).await?,
                Self::SearchHistory => recall::search_history(&client).await,
                Self::NextMode => choices::next_mode(),
                Self::CheckFiles => check_files(&client),
            }
            Ok(0)
        };
        let result = result.await;
        if changes_files {
            check_files(&client);
        }
        result
    }
}

async fn command(client: &SavantClient, slash: Slash, entered: UserMessage) -> Result<u8, Failure> {
    let looping = |text: String, purpose, fid| {
        let task = asking(UserMessage { text, images: entered.images.clone() })?;
        run::commission(task, purpose, fid, Aim::default(), client)
    };
    match slash {
        Slash::Help { command } => slash::help(client, command.as_deref())?,
        Slash::New => recall::start_afresh(client).await,
        Slash::Resume { id } => recall::resume(client, id).await?,
        Slash::History => conversation::list_turns(client)?,
        Slash::Expand => recall::expand(client).await?,
        Slash::Copy { block } => clipboard::copy(client, block)?,
        Slash::Compact { guidance } => {
            let (resume, prompt) =
                (Some(console::conversation(None)?), guidance.unwrap_or_default().into());
            let mut operator = Operator { is_metered: true, ..Operator::new(false) };
            return Ok(client
                .compact(Task { resume, prompt, ..console::task()? }, &mut operator)
                .await
                .exit_code());
        }
        Slash::Context => recall::context(client)?,
        Slash::Cost => recall::cost(client)?,
        Slash::Exit => {}
        Slash::Findings => return findings::triage(client).await,
        Slash::Plan { change } => {
            let change = given(change, "What should be planned?").await?;
            let mut task = looping(change, Purpose::Plan, None)?;
            // With the operator at hand, the plan is put to them at once.
            let is_asked = console::can_ask() && !task.assume_yes;
            task.commission.iter_mut().for_each(|commission| commission.plan_only = !is_asked);
            return turn(client, task, entered).await;
        }
        Slash::Interview { idea } => {
            let mut task = looping(given(idea, "What is the idea?").await?, Purpose::Task, None)?;
            task.background += include_str!("../../prompts/interview.md");
            return turn(client, task, entered).await;
        }
        Slash::Goal { goal } => {
            return turn(client, looping(goal.unwrap_or_default(), Purpose::Goal, None)?, entered)
                .await;
        }
        Slash::Build { fid } => {
            let fid = match fid {
                Some(fid) => fid,
                None => fids::pick_open(client).await?,
            };
            return turn(client, looping(String::new(), Purpose::Task, Some(fid))?, entered).await;
        }
        Slash::Model { model, default } => choices::model(client, model, default).await?,
        Slash::Effort { level } => choices::effort(client, level).await,
        Slash::Provider { name } => setup::provider(client, name).await?,
        Slash::Mode { mode } => choices::mode(mode).await,
        Slash::Permissions { change } => choices::permissions(client, change)?,
        Slash::Dev { change } => choices::scratchpad(client, change)?,
        Slash::Shared(shared) => {
            let moves_back =
                matches!(shared, Shared::Undo(_) | Shared::Redo(_) | Shared::Rewind { .. });
            let changes_settings =
                matches!(shared, Shared::Config(_) | Shared::Login { .. } | Shared::Trust { .. });
            let exit_code = commands::carry_out(shared).await?;
            if let Some(id) = console::current().filter(|_| moves_back) {
                recall::take_up(client, id)?;
            }
            if moves_back || changes_settings {
                choices::refresh(client).await?;
            }
            return Ok(exit_code);
        }
    }
    Ok(0)
}

/// `words`, or else the operator's answer to `question`.
async fn given(words: Option<String>, question: &str) -> Result<String, Failure> {
    match words {
        Some(words) => Ok(words),
        None => {
            Ok(Dialog::new(question, Field::Words).words().await.ok_or("nothing was started")?)
        }
    }
}

/// The next turn of the session's conversation.
pub fn asking(prompt: UserMessage) -> Result<Task, Failure> {
    Ok(Task { prompt, resume: console::current().map(Resume::Session), ..console::task()? })
}

/// If the turn cannot start, what was `entered` for it goes back to the composer.
pub async fn turn(client: &SavantClient, task: Task, entered: UserMessage) -> Result<u8, Failure> {
    let mut operator = Operator { is_metered: true, ..Operator::new(false) };
    // A built-in command has been shown as it was entered.
    let is_shown = task.commission.is_some()
        || slash::split(&entered.text).is_some_and(|(name, _)| name == "interview");
    operator.transcript.iter_mut().for_each(|transcript| transcript.skips_prompt = is_shown);
    let outcome = client.run(task, &mut operator).await;
    if !operator.was_heard {
        console::send(Message::Draft(entered));
        return Ok(outcome.exit_code());
    }
    let is_stale = console::state(|state| {
        state.task.background.clear();
        let was_scaffold = state.task.mode.take_if(|mode| *mode == Mode::Scaffold).is_some();
        was_scaffold || state.model.as_ref().map(|model| &model.id) != state.meter.model.as_ref()
    });
    if is_stale == Some(true) {
        choices::refresh(client).await?;
    }
    Ok(outcome.exit_code())
}

fn check_files(client: &SavantClient) {
    let Some(was) = console::state(|state| state.meter.judged().cloned()).flatten() else { return };
    let mut tree = was.tree.clone();
    let now = client.tree().ok();
    if let Some(now) =
        now.as_ref().filter(|now| was.is_fresh && client.only_adds(&tree, now).unwrap_or(false))
    {
        tree = now.clone();
    }
    let checked = Judged { is_outdated: now.as_ref() != Some(&tree), is_fresh: false, tree, ..was };
    console::state(|state| {
        state.meter.judged().filter(|judged| **judged == was).map(|judged| *judged = checked)
    });
}

async fn shell(client: &SavantClient, line: &str) -> Result<(), Failure> {
    struct Printer;
    impl Frontend for Printer {
        fn event(&mut self, event: &Event) {
            console::send(Message::Event(event.clone().into()));
            let Event::ToolFinished { summary, result, .. } = event else { return };
            let output = savant_common::text::tail(&result.text, MAX_OUTPUT_BYTES).trim_end();
            let left_out =
                result.text.trim_end().lines().count().saturating_sub(output.lines().count());
            let lines = [
                (left_out > 0)
                    .then(|| paint(DIM, &format!("… {} before these", count(left_out, "line")))),
                (!output.is_empty()).then(|| harmless(output)),
                result.is_error.then(|| paint(BAD, summary)),
            ];
            render::print(&lines.into_iter().flatten().map(|text| text + "\n").collect::<String>());
        }
    }
    let (cancel, operator) = (console::task()?.cancel, savant_sdk::Operator::agreed());
    let account = client.shell(line, &cancel, &mut Printer, &operator).await?;
    if console::is_news(HEARSAY) {
        render::say(HEARSAY);
    }
    console::state(|state| {
        let news = &mut state.task.background;
        *news = savant_common::text::tail(&format!("{news}{account}"), MAX_OUTPUT_BYTES / 4).into();
    });
    Ok(())
}
