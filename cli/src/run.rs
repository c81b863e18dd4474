//! `savant run`, and `plan`, `goal` and `scaffold`, which start its loop at once.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use clap::CommandFactory;
use savant_common::text::decode;
use savant_common::{Event, Image, Mode, Outcome, UserMessage, Verdict};
use savant_sdk::{Aim, Commission, Frontend, SavantClient, Task};

use crate::args::Args;
use crate::operator::Operator;
use crate::options::Run;
use crate::{Failure, client, console, keyboard};

const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Task,
    Plan,
    Goal,
    Scaffold,
}

pub async fn run(args: Run, purpose: Purpose) -> u8 {
    let (mut operator, is_present) = (Operator::new(args.json), keyboard::is_present());
    let listens = is_present || args.steer;
    operator.answers = is_present && !args.options.yes;
    let outcome = match client().and_then(|client| Ok((task(args, purpose, &client)?, client))) {
        Ok((task, client)) => {
            if listens {
                keyboard::listen(task.steering.clone());
            }
            client.run(task, &mut operator).await
        }
        Err(failure) => {
            let outcome = Outcome::new(Verdict::Error, failure.to_string());
            operator.event(&Event::Result(outcome.clone()));
            outcome
        }
    };
    outcome.exit_code()
}

fn task(args: Run, purpose: Purpose, client: &SavantClient) -> Result<Task, Failure> {
    let images = args.image.iter().map(|path| image(path)).collect::<Result<_, _>>()?;
    let has_words = !args.prompt.is_empty() || args.prompt_file.is_some();
    let goes_on = purpose == Purpose::Goal || args.fid.is_some();
    let text = if has_words || !goes_on { prompt(&args)? } else { String::new() };
    let task = Task { prompt: UserMessage { text, images }, ..console::task()? };
    let aim = Aim { pass_threshold: args.pass_threshold, max_iterations: args.max_iterations };
    commission(args.options.onto(task), purpose, args.fid, aim, client)
}

/// `task`, set to start the loop if it should. With no words, it goes on with `fid` or the last goal.
pub fn commission(
    mut task: Task,
    purpose: Purpose,
    mut fid: Option<String>,
    aim: Aim,
    client: &SavantClient,
) -> Result<Task, Failure> {
    let has_no_words = task.prompt.text.is_empty();
    if purpose == Purpose::Goal && has_no_words && fid.is_none() {
        let fids = client.fids(false).into_iter().flatten();
        let goal = fids.rev().find(|filed| filed.standing.is_goal || !filed.fid.parts.is_empty());
        fid = Some(
            goal.ok_or("there is no unfinished goal here; say what the goal is")?
                .fid
                .id
                .to_string(),
        );
    }
    if let Some(fid) = fid.as_ref().filter(|_| has_no_words) {
        task.prompt.text = format!("Go on with {}.", client.fid(fid)?[0].fid.id);
    }
    if purpose == Purpose::Scaffold {
        task.mode = Some(Mode::Scaffold);
    }
    if purpose != Purpose::Task || fid.is_some() || task.mode == Some(Mode::Scaffold) {
        let (plan_only, is_goal) = (purpose == Purpose::Plan, purpose == Purpose::Goal);
        task.commission = Some(Commission { fid, plan_only, is_goal, aim });
    }
    Ok(task)
}

pub fn image(path: &Path) -> Result<Image, Failure> {
    Ok(Image::new(&read_file(path)?).map_err(|error| format!("{}: {error}", path.display()))?)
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
