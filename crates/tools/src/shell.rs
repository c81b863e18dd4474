//! `run_command` and `jobs`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use savant_common::text::{decode, headline};
use savant_echo::{Effect, Run};
use savant_sandbox::{Ending, Job, Lack, Process};
use savant_workspace::read_regular;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::toolbox::Tool;
use crate::{Action, Context, Output};

const DEFAULT_SECONDS: u64 = 300;
const MAX_SECONDS: u64 = 3_600;
const MAX_RUNNING_JOBS: usize = 16;
/// Long enough to catch a job that fails at once.
const JOB_START: Duration = Duration::from_millis(300);
/// The kernel's limit for one argument is 128 KiB.
const MAX_LINE_BYTES: usize = 120_000;

const PIPE_FAILED: &str = "but an earlier command in the pipe failed";
/// Records the statuses of the last pipe and the folder that the line ends in.
const TRACE: &str = r#"trap '{ echo "${BASH:+${PIPESTATUS[*]}}"; pwd -P; } 2>/dev/null >"$TMPDIR/.trace" || :' EXIT; "#;

/// Run a bash command with no input, in a sandbox: it can write only in the project and under
/// $TMPDIR, and has no network but its own loopback. A `cd` lasts; variables do not. What it leaves running is ended.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunCommand {
    #[serde(alias = "cmd")]
    command: String,
    /// 300 by default.
    timeout_seconds: Option<u64>,
    /// Start it as a job and return at once, for servers and watchers.
    background: Option<bool>,
    /// With `background`: a port of the job's that the user's browser should reach.
    forward_port: Option<u16>,
    /// More than the sandbox gives, which the user is asked for: `network` (as to fetch dependencies),
    /// or the absolute path of a folder to write in.
    access: Option<Vec<String>>,
    /// It is meant to fail.
    expect_failure: Option<bool>,
}

/// List background jobs, read a job's new output, or stop a job.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Jobs {
    action: JobAction,
    id: Option<usize>,
    /// With `read`: first wait up to this long for the job to end.
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
enum JobAction {
    List,
    Read,
    Stop,
}

/// What lasts from one command to the next.
#[derive(Default)]
pub(crate) struct Shell(Mutex<State>);

#[derive(Default)]
struct State {
    /// `None` at the project root.
    folder: Option<PathBuf>,
    /// A job's id is its place here, from 1.
    jobs: Vec<(String, Arc<Process>)>,
}

impl Shell {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn running(&self) -> Vec<Arc<Process>> {
        let state = self.state();
        state.jobs.iter().map(|(_, job)| job.clone()).filter(|job| job.ending().is_none()).collect()
    }

    pub async fn stop_jobs(&self) -> usize {
        futures_util::future::join_all(self.running().iter().map(|job| job.stop())).await.len()
    }
}

impl Tool for RunCommand {
    const NAME: &str = "run_command";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        if self.command.trim().is_empty() || self.command.len() > MAX_LINE_BYTES {
            return Err(format!(
                "`command` must have 1 to {MAX_LINE_BYTES} bytes; put long text in a file"
            ));
        }
        let root = context.workspace.root().to_owned();
        let folder = context
            .shell
            .state()
            .folder
            .clone()
            .filter(|folder| folder.is_dir())
            .unwrap_or(root.clone());
        let mut access = context.access_for(&self.command);
        let mut run = Run {
            loopback: self.forward_port.is_some(),
            ..context.describe(&self.command, &folder, &access)
        };
        for wanted in self.access.iter().flatten() {
            match wanted.as_str() {
                "network" => run.network = true,
                "loopback" => run.loopback = true,
                name => {
                    let real = folder.join(name).canonicalize().ok().filter(|real| real.is_dir());
                    let real = real.ok_or_else(|| {
                        format!("`access`: {name} is neither `network` nor a folder that exists")
                    })?;
                    run.folders.extend(Some(real).filter(|real| {
                        !context.workspace.folders().any(|own| real.starts_with(own))
                    }));
                }
            }
        }
        (access.network, access.loopback) = (run.network, access.loopback || run.loopback);
        access.folders.extend(run.folders.clone());
        Ok(Action::new(self.command.clone(), run.into(), |cancel| async move {
            let (root, job) =
                (root.as_path(), Job { access: &access, ..Job::new(&self.command, &folder) });
            let gone = context.shell.state().folder.take_if(|folder| !folder.is_dir());
            let result = match self.background {
                Some(true) => self.start_job(&context, job).await,
                _ => self.run(&context, job, &cancel).await,
            };
            let mut output = result.unwrap_or_else(|error| {
                Output::error(format!("the command could not be started: {error}"))
            });
            output.is_expected |= self.expect_failure == Some(true);
            if let Some(lack) = (output.is_error || output.text.contains(PIPE_FAILED))
                .then(|| context.sandbox.lack(&output.text, &access))
                .flatten()
            {
                output.text += &format!("\n[{}]", explain(&lack));
            }
            if output.text.contains("could not write config file") {
                output.text += "\n[git's settings are protected, so that part was not done; tell the user if it matters]";
            }
            let relative =
                |folder: &Path| folder.strip_prefix(root).unwrap_or(folder).display().to_string();
            if let Some(gone) = gone {
                output.text +=
                    &format!("\n[{} is gone, so this ran in the project root]", relative(&gone));
            }
            if let Some(folder) = &context.shell.state().folder {
                output.text += &format!("\n[commands now run in {}]", relative(folder));
            }
            output
        }))
    }
}

impl RunCommand {
    async fn run(
        &self,
        context: &Context,
        job: Job<'_>,
        cancel: &CancellationToken,
    ) -> std::io::Result<Output> {
        // The trap costs a fork, so only a line that might move or hide a status gets it.
        let is_traced = ["cd", "pushd", "|"].iter().any(|part| self.command.contains(part));
        let trap = if is_traced { TRACE } else { "" };
        let started = Instant::now();
        let process =
            context.sandbox.spawn(Job { line: &format!("{trap}{}", self.command), ..job })?;
        context.monitor.follow(&process);
        let limit = Duration::from_secs(
            self.timeout_seconds.unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS),
        );
        let ending = process.finish(limit, cancel).await;
        let mut output = report(&process, Some(ending));
        let record = context.sandbox.temporary_folder()?.join(".trace");
        if is_traced && let Ok(bytes) = read_regular(&record) {
            let _ = std::fs::remove_file(record);
            let trace = decode(&bytes);
            let (statuses, last) = trace.split_once('\n').unwrap_or_default();
            let (root, last) = (context.workspace.root(), Path::new(last.trim_end_matches('\n')));
            if last.is_dir() {
                context.shell.state().folder =
                    (last.starts_with(root) && last != root).then(|| last.to_owned());
            }
            // 141 is a writer whose reader had enough, as in `yes | head`.
            let mut earlier =
                statuses.split(' ').rev().skip(1).filter_map(|status| status.parse::<u8>().ok());
            if let Some(status) =
                earlier.find(|status| ![0, 141].contains(status) && !output.is_error)
            {
                output.text += &format!("\n[{PIPE_FAILED} with exit status {status}]");
                output.summary += &format!(", but {status} earlier in the pipe");
            }
        }
        if ending == Ending::TimedOut {
            output.text += "\n[raise `timeout_seconds`, or set `background`]";
        }
        if started.elapsed() >= Duration::from_secs(1) {
            output.summary += &format!(", {:.1} s", started.elapsed().as_secs_f64());
        }
        Ok(output)
    }

    async fn start_job(&self, context: &Context, job: Job<'_>) -> std::io::Result<Output> {
        if context.shell.running().len() >= MAX_RUNNING_JOBS {
            return Ok(Output::error(format!(
                "{MAX_RUNNING_JOBS} jobs are running already; stop one first"
            )));
        }
        let process = Arc::new(context.sandbox.spawn(job)?);
        let id = {
            let mut state = context.shell.state();
            state.jobs.push((self.command.clone(), process.clone()));
            state.jobs.len()
        };
        let address =
            self.forward_port.map(|port| context.sandbox.forward(port, &process)).transpose()?;
        let mut output =
            report(&process, tokio::time::timeout(JOB_START, process.ended()).await.ok());
        if let Some(address) = address {
            output.text +=
                &format!("\n[the user can open http://{address} until the job or the turn ends]");
            output.summary += &format!(" at http://{address}");
        }
        Ok(Output {
            text: format!("Started job {id}.\n{}", output.text),
            summary: format!("job {id}, {}", output.summary),
            ..output
        })
    }
}

impl Tool for Jobs {
    const NAME: &str = "jobs";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let state = context.shell.state();
        let lines = state.jobs.iter().zip(1..).map(|((line, job), id)| {
            format!("job {id} ({}): {}", describe(job.ending()), headline(line, 200))
        });
        let list = Some(lines.collect::<Vec<_>>().join("\n")).filter(|list| !list.is_empty());
        let list = list.unwrap_or("There are no jobs.".into());
        if self.action == JobAction::List {
            return Ok(Action::new("list".into(), Effect::None, |_| async {
                Output::new(list, "")
            }));
        }
        let found =
            self.id.and_then(|id| Some((id, state.jobs.get(id.checked_sub(1)?)?.1.clone())));
        let (id, job) = found.ok_or_else(|| format!("`id` must name a job. {list}"))?;
        let subject = format!("{:?} {id}", self.action).to_lowercase();
        Ok(Action::new(subject, Effect::None, move |cancel| async move {
            if self.action == JobAction::Stop {
                job.stop().await;
            }
            let wait = Duration::from_secs(self.wait_seconds.unwrap_or(0).min(MAX_SECONDS));
            cancel.run_until_cancelled(tokio::time::timeout(wait, job.ended())).await;
            Output { is_error: false, ..report(&job, job.ending()) }
        }))
    }
}

fn explain(lack: &Lack) -> String {
    match lack {
        Lack::Network => r#"the sandbox has no network; if this needs it, run it again with "access": ["network"]"#.into(),
        Lack::Loopback => r#"this sandbox has no sockets; if this needs them, run it again with "access": ["loopback"]"#.into(),
        Lack::Folder(path) => format!(r#"the sandbox cannot write there; if this must, run it again with "access": ["{}"]"#, path.display()),
        Lack::Port(port) => format!("port {port} of the user's machine is outside the sandbox; only the user can grant it to the checks"),
        Lack::Socket(path) | Lack::Secret(path) => format!("the sandbox withholds {}; only the user can grant it to the checks", path.display()),
    }
}

fn report(process: &Process, ending: Option<Ending>) -> Output {
    let (mut text, status) = (process.take_output(), describe(ending));
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let is_error = ending.is_some_and(|ending| ending != Ending::Exited(0));
    let exit_code = if let Some(Ending::Exited(code)) = ending { Some(code) } else { None };
    let is_expected = ending == Some(Ending::Stopped);
    Output { is_error, is_expected, exit_code, ..Output::new(format!("{text}[{status}]"), status) }
}

fn describe(ending: Option<Ending>) -> String {
    ending.map_or("running".into(), |ending| ending.to_string())
}
