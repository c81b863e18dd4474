//! What the operator can ask for, and how each thing is done.

use savant_common::UserMessage;
use savant_sdk::SavantClient;

use super::slash::{self, Slash};
use super::{choices, clipboard, findings, recall, setup, shell, turns};
use crate::args::Shared;
use crate::{Failure, client, commands, console, conversation, fids, lessons, render, skills};

pub enum Request {
    /// The session's start.
    Open,
    /// These words, with any pictures that were entered.
    Prompt(String),
    Slash(Slash),
    Shell(String),
    /// A command's help.
    Explain(String),
    SearchHistory,
    NextMode,
    /// See whether the verdict is still on the files as they are.
    CheckFiles,
    /// Review the conversations that have ended.
    Learn,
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
            return Ok(Self::Prompt(entered.text.clone()));
        };
        if let Some(parsed) = slash::parse(&name, rest) {
            let wants_help = rest.ends_with("--help");
            return parsed
                .map(Self::Slash)
                .or_else(|text| if wants_help { Ok(Self::Explain(text)) } else { Err(text) });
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
        Ok(Self::Prompt(prompt.with(rest)))
    }

    /// Whether it can run beside a turn.
    pub fn only_looks(&self) -> bool {
        match self {
            Self::SearchHistory | Self::NextMode | Self::CheckFiles | Self::Explain(_) => true,
            Self::Open | Self::Prompt(_) | Self::Shell(_) | Self::Learn => false,
            Self::Slash(Slash::Shared(Shared::Skills { command })) => {
                matches!(
                    command,
                    None | Some(skills::Command::List { .. } | skills::Command::Show { .. })
                )
            }
            Self::Slash(Slash::Shared(Shared::Lessons { command })) => {
                matches!(command, None | Some(lessons::Command::List { .. }))
            }
            Self::Slash(Slash::Shared(Shared::Memory(args))) => args.only_looks(),
            Self::Slash(Slash::Shared(shared)) => matches!(
                shared,
                Shared::Diff { .. }
                    | Shared::Graph { .. }
                    | Shared::Export { .. }
                    | Shared::Usage { .. }
                    | Shared::Sessions { .. }
                    | Shared::Roles { .. }
                    | Shared::Doctor { .. }
                    | Shared::Mcp { command: None | Some(crate::mcp::Command::List { .. }) }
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
        let ends_a_conversation =
            matches!(self, Self::Open | Self::Slash(Slash::New | Slash::Resume { .. }));
        let result = async {
            match self {
                Self::Open => setup::open(&client).await?,
                Self::Prompt(prompt) => return turns::say(&client, prompt, entered).await,
                Self::Slash(slash) => return command(&client, slash, entered).await,
                Self::Shell(line) => shell::run(&client, &line).await?,
                Self::SearchHistory => recall::search_history(&client).await,
                Self::Explain(help) => render::print(&help),
                Self::NextMode => choices::next_mode(),
                Self::CheckFiles => turns::check_files(&client),
                Self::Learn => lessons::review_while_idle(&client).await?,
            }
            Ok(0)
        };
        let result = result.await;
        if ends_a_conversation {
            let delay = client.review_delay();
            console::state(|state| state.review_delay = delay);
        }
        if changes_files {
            turns::check_files(&client);
        }
        result
    }
}

async fn command(client: &SavantClient, slash: Slash, entered: UserMessage) -> Result<u8, Failure> {
    match slash {
        Slash::Help { command } => slash::help(client, command.as_deref())?,
        Slash::New => recall::start_afresh(client).await,
        Slash::Resume { id } => recall::resume(client, id).await?,
        Slash::History => conversation::list_turns(client)?,
        Slash::Expand => recall::expand(client).await?,
        Slash::Copy { block } => clipboard::copy(client, block)?,
        Slash::Compact { guidance } => return turns::compact(client, guidance).await,
        Slash::Context => recall::context(client)?,
        Slash::Cost => recall::cost(client)?,
        Slash::Exit => {}
        Slash::Findings => return findings::triage(client).await,
        Slash::Plan { change } => return turns::plan(client, change, entered).await,
        Slash::Interview { idea } => return turns::interview(client, idea, entered).await,
        Slash::Goal { goal } => return turns::goal(client, goal, entered).await,
        Slash::Build { fid } => return turns::build(client, fid, entered).await,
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
