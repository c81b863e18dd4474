//! What Savant offers other assistants as an MCP server. Nothing here makes an [`Operator`](crate::Operator).

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use savant_common::text::{clip, tail};
use savant_common::{Event, Mode, Outcome, SessionId};
use savant_mcp::{Offered, Service};
use savant_tools::{CodeGraph, parse, spec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{oneshot, watch};

use crate::{Audit, CancellationToken, Depth, Error, Frontend, Resume, SavantClient, Task};

const MAX_RUNNING: usize = 8;
const MAX_WAIT_SECONDS: u64 = 300;
const MAX_LINES: usize = 200;
const MAX_LISTED: usize = 50;
/// An audit walks deep syntax trees.
const STACK_BYTES: usize = 8 << 20;

/// Judge the project's uncommitted change, whoever made it: run the checks, and look for weakened tests,
/// stubs, special cases and unwired code. It asks no model, and changes no file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AuditChange {
    /// The revision to judge it against; HEAD by default.
    base: Option<String>,
    /// Only read the change, which takes milliseconds and can at best give `clean`.
    r#static: Option<bool>,
}

/// Search what Savant remembers of this project and its user.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MemorySearch {
    query: String,
}

/// List the open FIDs, which are Savant's records of planned changes, or read one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fids {
    id: Option<String>,
}

/// List Savant's conversations in this project, or read what happened in one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct History {
    session: Option<String>,
}

/// The project's folder, checks and trust, and the tasks that were started here.
#[derive(Deserialize, JsonSchema)]
struct Status {}

/// Have Savant do a task with its own model, in its sandbox, to a verdict. It returns at once.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StartTask {
    prompt: String,
    /// Change no file.
    read_only: Option<bool>,
    /// A conversation to go on with.
    session: Option<String>,
}

/// Wait for a task, and get its steps since the last call, and its result once it has one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FollowTask {
    task: usize,
    /// 30 by default.
    wait_seconds: Option<u64>,
    /// Interrupt it first.
    cancel: Option<bool>,
}

struct Offering {
    client: SavantClient,
    /// Each task starts as a copy of it.
    usual: Task,
    tasks: Mutex<Vec<Started>>,
}

#[derive(Clone)]
struct Started {
    progress: watch::Sender<Progress>,
    cancel: CancellationToken,
}

#[derive(Default)]
struct Progress {
    unread: Vec<String>,
    outcome: Option<Outcome>,
}

impl Frontend for Started {
    fn event(&mut self, event: &Event) {
        self.progress.send_modify(|Progress { unread, outcome }| match event {
            Event::Result(last) => *outcome = Some(last.clone()),
            event => {
                unread.extend(line(event));
                unread.drain(..unread.len().saturating_sub(MAX_LINES));
            }
        });
    }
}

impl Started {
    fn new(cancel: CancellationToken) -> Self {
        Self { progress: watch::Sender::default(), cancel }
    }

    async fn ended(&self) {
        let _ = self.progress.subscribe().wait_for(|progress| progress.outcome.is_some()).await;
    }
}

impl SavantClient {
    /// Serves MCP until `input` ends or `usual` is cancelled, and then interrupts the tasks that are
    /// under way. Each is a copy of `usual`, so only the operator sets its model and its rights.
    pub async fn serve_mcp(
        &self,
        usual: Task,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Error> {
        let end = usual.cancel.clone();
        let offering = Arc::new(Offering { client: self.clone(), usual, tasks: Mutex::default() });
        let result =
            end.run_until_cancelled(savant_mcp::serve(offering.clone(), input, output)).await;
        end.cancel();
        let tasks = offering.tasks().clone();
        let _ = tokio::time::timeout(
            Duration::from_secs(5),
            futures_util::future::join_all(tasks.iter().map(Started::ended)),
        )
        .await;
        result.unwrap_or(Ok(())).map_err(Error::Mcp)
    }
}

/// Runs `work` with a thread and a runtime of its own, so that it holds up no other call.
fn apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Result<oneshot::Receiver<T>, String> {
    let (sender, result) = oneshot::channel();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?;
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(runtime.block_on(work()))));
    thread.map(|_| result).map_err(|error| error.to_string())
}

impl Service for Offering {
    const INSTRUCTIONS: &str = "Call `audit` before you say that a change is done, and mend what it finds. \
        `code_graph` answers who calls what more surely than a search.";

    fn tools(&self) -> Vec<Offered> {
        let reading = [
            spec::<AuditChange>("audit"),
            spec::<CodeGraph>("code_graph"),
            spec::<MemorySearch>("memory_search"),
            spec::<Fids>("fids"),
            spec::<History>("history"),
            spec::<Status>("status"),
        ];
        let others = [spec::<StartTask>("start_task"), spec::<FollowTask>("follow_task")];
        let offer = |is_read_only| move |spec| Offered { spec, is_read_only };
        reading.map(offer(true)).into_iter().chain(others.map(offer(false))).collect()
    }

    fn call(
        self: Arc<Self>,
        name: String,
        arguments: String,
        cancel: CancellationToken,
    ) -> BoxFuture<'static, Result<String, String>> {
        let answer = apart(async move || {
            let result = self.answer(&name, &arguments, cancel).await;
            let redactor = self.client.redactor();
            result
                .map(|text| redactor.redact(&text).into())
                .map_err(|error| redactor.redact(&error.to_string()).into())
        });
        Box::pin(async { answer?.await.unwrap_or(Err("the call failed inside Savant".into())) })
    }
}

impl Offering {
    fn tasks(&self) -> MutexGuard<'_, Vec<Started>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(
        &self,
        name: &str,
        arguments: &str,
        cancel: CancellationToken,
    ) -> Result<String, Box<dyn std::error::Error>> {
        let client = &self.client;
        Ok(match name {
            "audit" => {
                let AuditChange { base, r#static } = parse(arguments)?;
                let depth = if r#static == Some(true) { Depth::Static } else { Depth::Usual };
                let Task { unsandboxed, permissions, .. } = self.usual.clone();
                let request = Audit {
                    base,
                    depth,
                    unsandboxed,
                    permissions,
                    cancel: cancel.clone(),
                    ..Audit::default()
                };
                result(&client.audit(&request, &mut Started::new(cancel)).await?).to_string()
            }
            "code_graph" => {
                let query = parse::<CodeGraph>(arguments)?.into_query()?;
                savant_tools::shortened(&client.index()?.answer(&query)?, &query).text
            }
            "memory_search" => json!(
                client.recall(&parse::<MemorySearch>(arguments)?.query, false).await?.memories
            )
            .to_string(),
            "fids" => match parse::<Fids>(arguments)?.id {
                Some(id) => client
                    .fid(&id)?
                    .iter()
                    .map(|filed| filed.fid.to_markdown())
                    .collect::<Vec<_>>()
                    .join("\n"),
                None => {
                    let open = client.fids(false).into_iter().flatten();
                    open.map(|filed| json!({"id": filed.fid.id, "status": filed.fid.status, "title": filed.fid.plan.title})).collect::<Value>().to_string()
                }
            },
            "history" => match parse::<History>(arguments)?.session {
                Some(id) => {
                    let id = client.resumable(&Resume::Session(SessionId(id)))?;
                    let lines: Vec<_> = client
                        .history(&Resume::Session(id))?
                        .iter()
                        .filter_map(|(_, event)| line(event))
                        .collect();
                    client
                        .library()
                        .unreleased()
                        .left_out_of(&lines[lines.len().saturating_sub(MAX_LINES)..].join("\n"))
                }
                None => json!(client.sessions(false)?.iter().take(MAX_LISTED).collect::<Vec<_>>())
                    .to_string(),
            },
            "status" => {
                let (effective, trust) = (client.effective_settings()?, client.trust_request()?);
                let checks = savant_audit::checks(
                    &client.root,
                    effective.standards.commands.as_ref(),
                    &client.environment,
                );
                let tasks = self.tasks().iter().zip(1..).map(|(started, task): (_, usize)| {
                    json!({"task": task, "verdict": started.progress.borrow().outcome.as_ref().map(|outcome| outcome.verdict)})
                }).collect::<Value>();
                json!({
                    "project": client.root.to_string_lossy(),
                    "checks": checks.iter().map(|check| &check.command).collect::<Vec<_>>(),
                    "awaits_trust": !trust.is_trusted && !trust.powers.is_empty(),
                    "tasks": tasks,
                })
                .to_string()
            }
            "start_task" => json!({"task": self.start(parse(arguments)?)?}).to_string(),
            _ => self.follow(parse(arguments)?, cancel).await?.to_string(),
        })
    }

    /// Gives the task's number.
    fn start(&self, StartTask { prompt, read_only, session }: StartTask) -> Result<usize, String> {
        let mut tasks = self.tasks();
        if tasks.iter().filter(|task| task.progress.borrow().outcome.is_none()).count()
            >= MAX_RUNNING
        {
            return Err(format!(
                "{MAX_RUNNING} tasks are under way already; follow one to its end first"
            ));
        }
        let (client, started) =
            (self.client.clone(), Started::new(self.usual.cancel.child_token()));
        let task = Task {
            prompt: prompt.into(),
            mode: if read_only == Some(true) { Some(Mode::Analyze) } else { self.usual.mode },
            resume: session.map(|id| Resume::Session(SessionId(id))),
            cancel: started.cancel.clone(),
            ..self.usual.clone()
        };
        let mut frontend = started.clone();
        apart(async move || client.run(task, &mut frontend).await)?;
        tasks.push(started);
        Ok(tasks.len())
    }

    async fn follow(
        &self,
        FollowTask { task, wait_seconds, cancel }: FollowTask,
        given_up: CancellationToken,
    ) -> Result<Value, String> {
        let started = task.checked_sub(1).and_then(|place| self.tasks().get(place).cloned());
        let started = started.ok_or(format!("there is no task {task}; `status` lists them"))?;
        if cancel == Some(true) {
            started.cancel.cancel();
        }
        let wait = Duration::from_secs(wait_seconds.unwrap_or(30).min(MAX_WAIT_SECONDS));
        given_up.run_until_cancelled(tokio::time::timeout(wait, started.ended())).await;
        let mut steps = Vec::new();
        started.progress.send_modify(|progress| steps = std::mem::take(&mut progress.unread));
        let (unreleased, outcome) =
            (self.client.library().unreleased(), started.progress.borrow().outcome.clone());
        steps.retain(|step| !unreleased.is_quoted_by(step));
        Ok(json!({"steps": steps, "result": outcome.as_ref().map(result)}))
    }
}

/// What a model needs of an outcome.
fn result(
    Outcome { verdict, reason, session, findings, changes, evidence, .. }: &Outcome,
) -> Value {
    let checks = evidence.iter().map(|check| {
        json!({"command": check.command, "status": check.status, "output": check.is_failure().then(|| tail(&check.output, 4_000))})
    });
    json!({
        "verdict": verdict,
        "reason": reason,
        "session": session,
        "findings": findings.iter().take(MAX_LISTED).collect::<Vec<_>>(),
        "changed": changes.iter().take(MAX_LINES).map(|change| &change.path).collect::<Vec<_>>(),
        "checks": checks.collect::<Value>(),
    })
}

fn line(event: &Event) -> Option<String> {
    let text = match event {
        Event::Prompt(prompt) => format!("user: {}", prompt.text),
        Event::Reply(reply) if !reply.text().trim().is_empty() => {
            format!("savant: {}", reply.text())
        }
        Event::ToolFinished { tool, .. } if tool == "skill_manage" => return None,
        Event::ToolFinished { tool, subject, summary, .. } => {
            format!("{tool} {subject}: {summary}")
        }
        Event::CheckFinished(check) => format!("check `{}`: {}", check.command, check.status),
        Event::AgentFinished { role, summary, .. } => format!("{role}: {summary}"),
        Event::Result(outcome) => format!("{}: {}", outcome.verdict, outcome.reason),
        _ => return None,
    };
    Some(clip(&text, 2_000).into())
}
