//! Savant's command line. It reaches everything through `SavantClient`.

mod args;
mod audit;
mod decisions;
mod export;
mod fids;
mod graph;
mod operator;
mod render;
mod reports;
mod review;
mod run;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, ValueEnum};
use savant_common::SessionId;
use savant_sdk::{Resume, Rewind, SavantClient, Task};

use args::{Args, Command, Config, ExportFormat};
use run::Purpose;

/// A failure outside a turn, as it is shown.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let command = Args::parse().command;
    trace_if_asked();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(dispatch(command));
        // A search that was interrupted would otherwise keep the process alive.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|failure| {
        render::error(&failure.to_string());
        ExitCode::FAILURE
    })
}

async fn dispatch(command: Command) -> Result<ExitCode, Failure> {
    let named = |id: Option<String>| id.map_or(Resume::Latest, |id| Resume::Session(SessionId(id)));
    match command {
        Command::Run(args) => return Ok(run::run(*args, Purpose::Task).await),
        Command::Plan(args) => return Ok(run::run(*args, Purpose::Plan).await),
        Command::Goal(args) => return Ok(run::run(*args, Purpose::Goal).await),
        Command::Scaffold(args) => return Ok(run::run(*args, Purpose::Scaffold).await),
        Command::Review(args) => return review::review(*args).await,
        Command::Fid(command) => return fids::fid(&client()?, command).await,
        Command::Roles { json } => reports::roles(client()?.roles()?, json),
        Command::Init => reports::init(&client()?.init()?),
        Command::Audit(args) => return audit::audit(args).await,
        Command::Attest(args) => return audit::attest(args).await,
        Command::Accept { ids, yes, revoke } => decisions::accept(&client()?, &ids, yes, revoke)?,
        Command::Doctor { model, profile, json } => {
            let task = Task { model, profile: profile.profile, ..Task::default() };
            return Ok(reports::doctor(&client()?.doctor(&task).await, json));
        }
        Command::Sessions { all, json } => reports::sessions(&client()?.sessions(all)?, all, json),
        Command::Undo(going) => decisions::reverse(client()?.undo()?, going)?,
        Command::Redo(going) => decisions::reverse(client()?.redo()?, going)?,
        Command::Rewind { turn, session, code, conversation, going } => {
            let what = if code {
                Rewind::Code
            } else if conversation {
                Rewind::Conversation
            } else {
                Rewind::Both
            };
            decisions::reverse(client()?.rewind(&named(session), turn, what)?, going)?;
        }
        Command::Diff { turn, session } => {
            reports::diff(&client()?.diff(Some(&named(session)).zip(turn))?)
        }
        Command::Fork { id, turn } => {
            render::print(&format!("{}\n", client()?.fork(&named(id), turn)?))
        }
        Command::Commit { message, session, .. } => {
            render::print(&render::harmless(
                &client()?.commit(session.map(SessionId).as_ref(), message.as_deref())?,
            ));
        }
        Command::Index { json } => graph::index(&client()?, json)?,
        Command::Graph { command, json } => graph::graph(&client()?, command, json)?,
        Command::Replay { id } => render::Transcript::replay(&client()?.events(&named(id))?),
        Command::Export { id, format, output } => {
            let implied =
                || ExportFormat::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
            let text = export::export(
                &client()?.events(&named(id))?,
                format.or_else(implied).unwrap_or(ExportFormat::Markdown),
            );
            render::write_to(output.as_deref(), &text)?;
        }
        Command::Usage { here, json } => reports::usage(&client()?.usage(!here)?, json),
        Command::Trust { revoke: true, .. } => client()?.distrust()?,
        Command::Trust { yes, .. } => decisions::trust(&client()?, yes)?,
        Command::Login { provider, profile, file } => {
            decisions::login(&client()?, provider.as_deref(), &profile, file)?
        }
        Command::Logout { provider, profile } => {
            client()?
                .logout(&provider, profile.profile.as_deref())?
                .then_some(())
                .ok_or("no such key is saved")?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "savant", &mut script);
            render::write_out(&script);
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Args::command(), &folder))
            .map_err(|error| format!("{}: {error}", folder.display()))?,
        Command::Config(Config::Path) => {
            render::print(&format!("{}\n", client()?.settings_file().display()))
        }
        Command::Config(Config::Set { key, value }) => client()?.configure(&key, Some(&value))?,
        Command::Config(Config::Unset { key }) => client()?.configure(&key, None)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// With `SAVANT_TRACE` set, each span is printed with its duration when it closes.
fn trace_if_asked() {
    use tracing_subscriber::fmt::format::FmtSpan;
    if std::env::var_os("SAVANT_TRACE").is_some_and(|value| !value.is_empty()) {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_span_events(FmtSpan::CLOSE)
            .init();
    }
}

fn client() -> Result<SavantClient, Failure> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Ok(SavantClient::new(".".as_ref(), variables.collect())?)
}
