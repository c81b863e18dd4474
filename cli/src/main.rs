//! Savant's command line. It reaches everything through `SavantClient`.

mod args;
mod operator;
mod render;
mod reports;
mod run;

use std::process::ExitCode;

use clap::Parser;
use savant_sdk::SavantClient;

use args::{Args, Command, Config};

/// A failure outside a turn, as it is shown.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let command = Args::parse().command;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(dispatch(command));
        // A question that nobody answered would otherwise keep the process alive.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|failure| {
        render::error(&failure.to_string());
        ExitCode::FAILURE
    })
}

async fn dispatch(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Run(args) => return Ok(run::run(args).await),
        Command::Doctor { model, json } => {
            return Ok(reports::doctor(&client()?.doctor(model).await, json));
        }
        Command::Sessions { all, json } => reports::sessions(&client()?.sessions(all)?, all, json),
        Command::Config(Config::Path) => {
            render::print(&format!("{}\n", client()?.settings_file().display()))
        }
        Command::Config(Config::Set { key, value }) => client()?.configure(&key, Some(&value))?,
        Command::Config(Config::Unset { key }) => client()?.configure(&key, None)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn client() -> Result<SavantClient, Failure> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Ok(SavantClient::new(".".as_ref(), variables.collect())?)
}
