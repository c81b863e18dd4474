//! The servers that are in use. Each has one connection, however many turns and roles share it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use savant_sandbox::Stderr;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::connection::Connection;
use crate::{Prompt, Reply, Spec, Tool};

/// A package manager may first have to fetch the server.
const START_LIMIT: Duration = Duration::from_secs(30);
const MAX_STARTS: u32 = 3;

/// Its servers end when the last clone of it is dropped, or the process ends in any way.
#[derive(Clone, Default)]
pub struct Hub(Arc<Inner>);

#[derive(Default)]
struct Inner {
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
    /// Connections outlast the runtime of any one turn, so they have a thread of their own.
    runtime: OnceLock<std::io::Result<(Handle, DropGuard)>>,
}

pub struct Server {
    pub name: String,
    spec: Spec,
    runtime: Handle,
    /// Held while the server starts.
    state: tokio::sync::Mutex<State>,
    stderr: Stderr,
    /// For the operator.
    news: Mutex<Vec<String>>,
    /// Cancelled once the server is out of use.
    retired: CancellationToken,
}

#[derive(Default)]
struct State {
    live: Option<(Arc<Connection>, Arc<[Tool]>)>,
    starts: u32,
    problem: String,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Hub {
    /// Ends the servers that are not among `specs` as they are, and sets the new ones starting. It does not wait.
    pub fn configure(&self, specs: BTreeMap<String, Spec>) -> std::io::Result<Vec<Arc<Server>>> {
        let mut servers = locked(&self.0.servers);
        let stale = servers.extract_if(.., |name, server| specs.get(name) != Some(&server.spec));
        stale.for_each(|(_, server)| server.retired.cancel());
        for (name, spec) in specs {
            if !servers.contains_key(&name) {
                servers.insert(name.clone(), Server::start(name, spec, self.runtime()?));
            }
        }
        Ok(servers.values().cloned().collect())
    }

    fn runtime(&self) -> std::io::Result<Handle> {
        let started = self.0.runtime.get_or_init(|| {
            let (runtime, end) = (
                tokio::runtime::Builder::new_current_thread().enable_all().build()?,
                CancellationToken::new(),
            );
            let kept = (runtime.handle().clone(), end.clone().drop_guard());
            std::thread::Builder::new()
                .name("mcp".into())
                .spawn(move || runtime.block_on(end.cancelled()))
                .map(|_| kept)
        });
        started.as_ref().map(|(handle, _)| handle.clone()).map_err(|error| error.kind().into())
    }
}

impl Server {
    fn start(name: String, spec: Spec, runtime: Handle) -> Arc<Self> {
        let (state, stderr, news, retired) = Default::default();
        let server = Arc::new(Self { name, spec, runtime, state, stderr, news, retired });
        let own = server.clone();
        server.runtime.spawn(async move {
            own.retired.run_until_cancelled(own.live()).await;
            own.retired.cancelled().await;
            own.state.lock().await.live = None;
        });
        server
    }

    /// What the operator has not been told yet.
    pub fn take_news(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.news))
    }

    /// It waits a bounded time for a server that is starting, and does not start a failed one again.
    pub async fn tools(self: &Arc<Self>) -> Result<Arc<[Tool]>, String> {
        self.run(|server| async move {
            let state = server.state.lock().await;
            if state.live.is_none() && state.starts > 0 {
                return Err(state.problem.clone());
            }
            drop(state);
            server.live().await.map(|(_, tools)| tools)
        })
        .await
    }

    /// The same, but a server that has failed gets another try.
    pub async fn tool(self: &Arc<Self>, name: &str) -> Result<Option<Tool>, String> {
        let (_, tools) = self.run(|server| async move { server.live().await }).await?;
        Ok(tools.iter().find(|tool| tool.spec.name == name).cloned())
    }

    pub async fn call(self: &Arc<Self>, tool: Tool, arguments: Value) -> Result<Reply, String> {
        self.ask(|connection| async move { connection.call(&tool, arguments).await }).await
    }

    pub async fn prompts(self: &Arc<Self>) -> Result<Vec<Prompt>, String> {
        self.ask(|connection| async move { connection.prompts().await }).await
    }

    pub async fn prompt(self: &Arc<Self>, name: String, arguments: Value) -> Result<Reply, String> {
        self.ask(|connection| async move { connection.prompt(&name, arguments).await }).await
    }

    async fn ask<T: Send + 'static, F: Future<Output = Result<T, String>> + Send>(
        self: &Arc<Self>,
        request: impl FnOnce(Arc<Connection>) -> F + Send + 'static,
    ) -> Result<T, String> {
        self.run(|server| async move {
            let (connection, limit) = (server.live().await?.0, server.spec.timeout);
            match timeout(limit, request(connection.clone())).await {
                Ok(Err(_)) if connection.is_closed() => {
                    Err(server.report("ended in the middle of a call").await)
                }
                Ok(result) => result,
                Err(_) => Err(format!(
                    "the MCP server {} gave no answer in {} s",
                    server.name,
                    limit.as_secs()
                )),
            }
        })
        .await
    }

    /// On the hub's thread. Dropping the future gives the work up.
    async fn run<T: Send + 'static, F: Future<Output = Result<T, String>> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, String> {
        let (wanted, work) = (self.retired.child_token(), work(self.clone()));
        let _guard = wanted.clone().drop_guard();
        let result = self.runtime.spawn(wanted.run_until_cancelled_owned(work)).await;
        result
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(format!("the MCP server {} is no longer in use", self.name)))
    }

    async fn live(&self) -> Result<(Arc<Connection>, Arc<[Tool]>), String> {
        let mut state = self.state.lock().await;
        if state.live.take_if(|(connection, _)| connection.is_closed()).is_some() {
            state.problem = format!("the MCP server {} keeps ending", self.name);
        }
        if let Some((connection, tools)) = &mut state.live {
            if connection.tools_have_changed()
                && let Ok(Ok(now)) = timeout(START_LIMIT, connection.tools(&self.name)).await
            {
                *tools = now.into();
            }
            return Ok((connection.clone(), tools.clone()));
        }
        if state.starts == MAX_STARTS {
            return Err(format!(
                "{}\nIt was started {MAX_STARTS} times, and is now left off.",
                state.problem
            ));
        }
        state.starts += 1;
        let start = async {
            let connection = Connection::open(&self.spec, &self.stderr).await?;
            let tools = connection.tools(&self.name).await?;
            Ok((Arc::new(connection), tools.into()))
        };
        match timeout(START_LIMIT, start)
            .await
            .unwrap_or_else(|_| Err(format!("no answer in {} s", START_LIMIT.as_secs())))
        {
            Ok(live) => Ok(state.live.insert(live).clone()),
            Err(cause) => {
                state.problem = self.report(&format!("did not start: {cause}")).await;
                Err(state.problem.clone())
            }
        }
    }

    async fn report(&self, what: &str) -> String {
        let last = self.stderr.last_lines().await;
        let words = if last.is_empty() { last } else { format!(". Its last words:\n{last}") };
        let problem = format!("The MCP server {} {what}{words}", self.name);
        let mut news = locked(&self.news);
        news.retain(|earlier| *earlier != problem);
        news.push(problem.clone());
        problem
    }
}
