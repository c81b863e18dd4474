//! `savant run`, and `plan`, `goal` and `scaffold`, which start its loop at once.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use savant_common::settings::EditFormat;
use savant_common::text::decode;
use savant_common::{Event, Image, Mode, Outcome, Permissions, SessionId, UserMessage, Verdict};
use savant_sdk::{
    Aim, Budget, CancellationToken, Commission, Frontend, Resume, SavantClient, Steering, Task,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{self, Args, Format, Run};
use crate::operator::{self, Operator};
use crate::{Failure, client};

const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Task,
    Plan,
    Goal,
    Scaffold,
}

pub async fn run(args: Run, purpose: Purpose) -> ExitCode {
    let (mut operator, is_present) = (Operator::new(args.json), operator::is_present());
    let (listens, answers) = (is_present || args.steer, is_present && !args.yes);
    let outcome = match client().and_then(|client| Ok((task(args, purpose, &client)?, client))) {
        Ok((task, client)) => {
            if listens {
                operator.listen(task.steering.clone(), answers);
            }
            client.run(task, &mut operator).await
        }
        Err(failure) => {
            let outcome = Outcome::new(Verdict::Error, failure.to_string());
            operator.event(&Event::Result(outcome.clone()));
            outcome
        }
    };
    outcome.exit_code().into()
}

fn task(mut args: Run, purpose: Purpose, client: &SavantClient) -> Result<Task, Failure> {
    let has_no_words = args.prompt.is_empty() && args.prompt_file.is_none();
    if purpose == Purpose::Goal && has_no_words && args.fid.is_none() {
        let mut goals = client
            .fids(false)
            .into_iter()
            .flatten()
            .filter(|filed| filed.standing.is_goal || !filed.fid.parts.is_empty());
        let goal =
            goals.next_back().ok_or("there is no unfinished goal here; say what the goal is")?;
        args.fid = Some(goal.fid.id.to_string());
    }
    if let Some(fid) = args.fid.as_ref().filter(|_| has_no_words) {
        args.prompt.push(format!("Go on with {fid}."));
    }
    let mode = match (args.mode, purpose) {
        (Some(args::Mode::Scaffold), _) | (_, Purpose::Scaffold) => Some(Mode::Scaffold),
        (Some(args::Mode::Hybrid), _) => Some(Mode::Hybrid),
        (Some(args::Mode::Strict), _) => Some(Mode::Strict),
        (Some(args::Mode::Analyze), _) => Some(Mode::Analyze),
        (None, _) => None,
    };
    let commission = Commission {
        fid: args.fid.clone(),
        plan_only: purpose == Purpose::Plan,
        is_goal: purpose == Purpose::Goal,
        aim: Aim { pass_threshold: args.pass_threshold, max_iterations: args.max_iterations },
    };
    let starts_loop =
        purpose != Purpose::Task || args.fid.is_some() || mode == Some(Mode::Scaffold);
    let image = |path: &Path| -> Result<Image, Failure> {
        Ok(Image::new(&read_file(path)?).map_err(|error| format!("{}: {error}", path.display()))?)
    };
    let images = args.image.iter().map(|path| image(path)).collect::<Result<_, _>>()?;
    Ok(Task {
        prompt: UserMessage { text: prompt(&args)?, images },
        model: args.model,
        edit_format: args.edit_format.map(|format| match format {
            Format::Tools => EditFormat::Tools,
            Format::WholeFiles => EditFormat::WholeFiles,
        }),
        resume: args
            .resume
            .map(|id| Resume::Session(SessionId(id)))
            .or(args.latest.then_some(Resume::Latest)),
        profile: args.profile.profile,
        mode,
        commission: starts_loop.then_some(commission),
        scratchpad: args.dev_override,
        container: args.container,
        confirm: args.confirm,
        assume_yes: args.yes,
        unsandboxed: args.no_sandbox,
        folders: args.add_dir,
        must_pass: args.must_pass,
        permissions: Permissions { allow: args.allow, ask: Vec::new(), deny: args.deny },
        budget: Budget {
            steps: args.max_steps,
            tokens: args.max_tokens,
            cost_usd: args.max_cost,
            seconds: args.max_seconds,
        },
        cancel: cancel_on_signals()?,
        steering: Steering::default(),
    })
}

/// Standard input is read only when asked for, since a pipe that was inherited may never close.
fn prompt(args: &Run) -> Result<String, Failure> {
    let is_implied = args.prompt.is_empty() && args.prompt_file.is_none();
    if is_implied && io::stdin().is_terminal() {
        let message = "say what to do, as in: savant run \"fix the failing test\"";
        Args::command().error(clap::error::ErrorKind::MissingRequiredArgument, message).exit();
    }
    let words: Vec<&str> =
        args.prompt.iter().map(String::as_str).filter(|word| *word != "-").collect();
    let piped = (is_implied || words.len() < args.prompt.len())
        .then(|| read(io::stdin(), "standard input"));
    let inputs = args.prompt_file.as_deref().map(read_file).into_iter().chain(piped);
    let mut text = words.join(" ");
    for bytes in inputs {
        text = format!("{text}\n\n{}", decode(&bytes?).replace("\r\n", "\n")).trim().to_owned();
    }
    Ok(text)
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, Failure> {
    let name = path.display().to_string();
    read(File::open(path).map_err(|error| format!("{name}: {error}"))?, &name)
}

pub fn read(source: impl Read, name: &str) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    match source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_INPUT_BYTES => Ok(bytes),
        Ok(_) => {
            Err(format!("{name}: longer than the limit of {} MiB", MAX_INPUT_BYTES >> 20).into())
        }
        Err(error) => Err(format!("{name}: {error}").into()),
    }
}

/// The first signal ends the turn in good order, and a second one ends the process.
pub fn cancel_on_signals() -> io::Result<CancellationToken> {
    // Once it is handled, passing a limit on file size is an error to report, not a sudden death.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move {
            signals.recv().await;
            cancel.cancel();
            signals.recv().await;
            std::process::exit(130);
        });
    }
    Ok(cancel)
}
