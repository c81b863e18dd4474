//! Savant's command line. It reaches everything through `SavantClient`.

mod args;
mod audit;
mod commands;
mod console;
mod conversation;
mod decisions;
mod dialog;
mod export;
mod fids;
mod graph;
mod keyboard;
mod lessons;
mod mcp;
mod memory;
mod operator;
mod options;
mod render;
mod reports;
mod review;
mod run;
mod session;
mod skills;
mod tui;

use std::process::ExitCode;
use std::sync::LazyLock;

use clap::CommandFactory;
use savant_sdk::SavantClient;
use savant_sdk::mcp::Hub;

use args::{Args, Command};
use run::Purpose;

/// A failure outside a turn, as it is shown.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let args = Args::read();
    trace_if_asked();
    complete(dispatch(args)).into()
}

/// Runs `work` on this thread, shows any failure, and gives the exit status.
fn complete(work: impl Future<Output = Result<u8, Failure>>) -> u8 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(Box::pin(work));
        // A search that was interrupted would otherwise keep the process alive.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|failure| {
        render::error(&failure.to_string());
        1
    })
}

async fn dispatch(Args { command, plain, options, message }: Args) -> Result<u8, Failure> {
    let Some(command) = command else { return session::open(options, plain, message).await };
    match command {
        Command::Run(args) => return Ok(run::run(*args, Purpose::Task).await),
        Command::Plan(args) => return Ok(run::run(*args, Purpose::Plan).await),
        Command::Goal(args) => return Ok(run::run(*args, Purpose::Goal).await),
        Command::Scaffold(args) => return Ok(run::run(*args, Purpose::Scaffold).await),
        Command::Shared(command) => return commands::carry_out(command).await,
        Command::Replay { id } => {
            render::Transcript::replay(&client()?.events(&console::conversation(id)?)?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "savant", &mut script);
            render::write_out(&script);
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Args::command(), &folder))
            .map_err(|error| format!("{}: {error}", folder.display()))?,
    }
    Ok(0)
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
    // A session makes a client for each command, and they share its servers.
    static HUB: LazyLock<Hub> = LazyLock::new(Hub::default);
    Ok(SavantClient::new(".".as_ref(), variables.collect())?.sharing(HUB.clone()))
}
