//! The commands that the shell and a session share. Each gives its exit status.

use savant_common::SessionId;
use savant_sdk::{Rewind, Task};

use crate::args::{Config, Shared};
use crate::console::{self, conversation, current};
use crate::{Failure, audit, client, decisions, export, fids, graph, render, reports, review};

pub async fn carry_out(command: Shared) -> Result<u8, Failure> {
    match command {
        Shared::Verify { session } => return crate::conversation::verify(session).await,
        Shared::Commit(args) => return crate::conversation::commit(args).await,
        Shared::Review(args) => return review::review(*args).await,
        Shared::Fid(command) => return fids::fid(&client()?, command).await,
        Shared::Memory(args) => crate::memory::memory(&client()?, args).await?,
        Shared::Roles { json } => reports::roles(client()?.roles()?, json),
        Shared::Skills { command } => return crate::skills::skills(&client()?, command).await,
        Shared::Lessons { command } => return crate::lessons::lessons(&client()?, command).await,
        Shared::Experiences { command } => crate::lessons::experiences(&client()?, command)?,
        Shared::Mcp { command } => return crate::mcp::mcp(&client()?, command).await,
        Shared::Init => reports::init(&client()?.init()?),
        Shared::Audit(args) => return audit::audit(args).await,
        Shared::Attest(args) => return audit::attest(args).await,
        Shared::Accept { ids, yes, revoke } => {
            decisions::accept(&client()?, &ids, yes, revoke).await?
        }
        Shared::Doctor { model, profile, json } => {
            let usual = console::state(|state| state.task.clone()).unwrap_or_default();
            let (model, profile) = (model.or(usual.model), profile.profile.or(usual.profile));
            let task = Task { model, profile, ..Task::default() };
            return Ok(reports::doctor(&client()?.doctor(&task).await, json));
        }
        Shared::Sessions { all, json } => reports::sessions(&client()?.sessions(all)?, all, json),
        Shared::Undo(going) => {
            decisions::reverse(client()?.undo(current().as_ref())?, going).await?
        }
        Shared::Redo(going) => {
            decisions::reverse(client()?.redo(current().as_ref())?, going).await?
        }
        Shared::Rewind { turn, session, code, conversation: words, going } => {
            let what = match (code, words) {
                (true, _) => Rewind::Code,
                (_, true) => Rewind::Conversation,
                _ => Rewind::Both,
            };
            let (client, session) = (client()?, conversation(session)?);
            let turn = match turn {
                Some(turn) => turn,
                None => crate::conversation::pick_turn(&client, &session).await?,
            };
            decisions::reverse(client.rewind(&session, turn, what)?, going).await?;
        }
        Shared::Diff { turn, session } => {
            reports::diff(&client()?.diff(session.map(SessionId).or_else(current).as_ref(), turn)?)
        }
        Shared::Fork { id, turn } => {
            render::print(&format!("{}\n", client()?.fork(&conversation(id)?, turn)?))
        }
        Shared::Index { json } => graph::index(&client()?, json)?,
        Shared::Graph { command, json } => graph::graph(&client()?, command, json)?,
        Shared::Export { id, format, output } => export::export(id, format, output).await?,
        Shared::Usage { here, json } => {
            let by_day =
                json || console::columns().is_none_or(|columns| columns >= reports::DAILY_COLUMNS);
            reports::usage(&client()?.usage(!here)?, by_day, json)
        }
        Shared::Trust { revoke: true, .. } => client()?.distrust()?,
        Shared::Trust { yes, .. } => decisions::trust(&client()?, yes).await?,
        Shared::Login { provider, profile, file } => {
            decisions::login(&client()?, provider.as_deref(), profile.profile.as_deref(), file)
                .await?
        }
        Shared::Logout { provider, profile } => {
            let was_saved = client()?.logout(&provider, profile.profile.as_deref())?;
            was_saved.then_some(()).ok_or("no such key is saved")?;
        }
        Shared::Config(Config::Path) => {
            render::print(&render::harmless(&format!("{}\n", client()?.settings_file().display())))
        }
        Shared::Config(Config::Set { key, value }) => configure(&key, Some(&value))?,
        Shared::Config(Config::Unset { key }) => configure(&key, None)?,
    }
    Ok(0)
}

fn configure(key: &str, value: Option<&str>) -> Result<(), Failure> {
    client()?.configure(key, value)?;
    if console::in_session() {
        render::say(if key.starts_with("terminal.") {
            "Saved, for the next session."
        } else {
            "Saved."
        });
    }
    Ok(())
}
