//! One live connection to a server.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, RoleClient};
use savant_common::ToolSpec;
use savant_sandbox::{Daemon, Stderr};
use serde_json::{Value, json};

use crate::{Kind, Prompt, Reply, Spec, Tool, Way, names};

const MAX_PAGES: usize = 100;

pub(crate) struct Connection {
    service: RunningService<RoleClient, Listener>,
    _program: Option<Daemon>,
}

#[derive(Clone, Default)]
struct Listener {
    tools_have_changed: Arc<AtomicBool>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let own = Implementation::new("savant", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(Default::default(), own)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_have_changed.store(true, Relaxed);
    }
}

fn said(error: impl ToString) -> String {
    error.to_string()
}

impl Connection {
    /// What a program writes to standard error is kept in `stderr`.
    pub async fn open(spec: &Spec, stderr: &Stderr) -> Result<Self, String> {
        // Most servers know only the handshake, and some leave any other first message unanswered.
        let newest =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        match Self::attempt(spec, stderr, ClientLifecycleMode::Initialize).await? {
            Err(first @ ClientInitializeError::JsonRpcError(_)) => {
                Self::attempt(spec, stderr, newest).await?.map_err(|_| explain(first))
            }
            result => result.map_err(explain),
        }
    }

    async fn attempt(
        spec: &Spec,
        stderr: &Stderr,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Self, ClientInitializeError>, String> {
        let listener = Listener::default();
        let (service, program) = match &spec.way {
            Way::Program { words, folder } => {
                let (program, output, input) =
                    Daemon::start(words, folder, &spec.environment, stderr).map_err(said)?;
                (serve_client_with_lifecycle(listener, (output, input), mode).await, Some(program))
            }
            Way::Http { url, headers } => {
                let client = savant_web::client_for(url, &spec.environment).map_err(said)?;
                let headers = headers.iter().map(|(name, value)| {
                    let mut value = HeaderValue::try_from(value).ok()?;
                    value.set_sensitive(true);
                    Some((HeaderName::try_from(name).ok()?, value))
                });
                let headers = headers
                    .collect::<Option<_>>()
                    .ok_or("a header has a character that none may have")?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers);
                let transport = StreamableHttpClientTransport::with_client(client, config);
                (serve_client_with_lifecycle(listener, transport, mode).await, None)
            }
        };
        Ok(service.map(|service| Self { service, _program: program }))
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Whether the server has said so since this was last asked.
    pub fn tools_have_changed(&self) -> bool {
        self.service.service().tools_have_changed.swap(false, Relaxed)
    }

    fn offers(&self, capability: &str) -> bool {
        self.service.peer_info().is_some_and(|info| !json!(info.capabilities)[capability].is_null())
    }

    /// Each once, even if the pages overlap.
    pub async fn tools(&self, server: &str) -> Result<Vec<Tool>, String> {
        let listed = match self.service.list_all_tools_with_max_pages(MAX_PAGES).await {
            Err(_) if !self.offers("tools") => Vec::new(),
            listed => listed.map_err(said)?.items,
        };
        let tool = |own_name: &str, description: &str, parameters, kind| Tool {
            spec: ToolSpec {
                name: names::public(server, own_name),
                description: description.into(),
                parameters,
            },
            own_name: own_name.into(),
            is_read_only: kind != Kind::Call,
            is_destructive: false,
            kind,
        };
        let mut tools: Vec<_> = listed
            .into_iter()
            .map(|own| {
                let (hints, schema) = (
                    own.annotations.unwrap_or_default(),
                    Value::Object((*own.input_schema).clone()),
                );
                let is_read_only = hints.read_only_hint == Some(true);
                let is_destructive = !is_read_only && hints.destructive_hint == Some(true);
                Tool {
                    is_read_only,
                    is_destructive,
                    ..tool(
                        &own.name,
                        own.description.as_deref().unwrap_or_default(),
                        schema,
                        Kind::Call,
                    )
                }
            })
            .collect();
        if self.offers("resources") {
            let uri = json!({"type": "object", "required": ["uri"], "properties": {"uri": {"type": "string"}}});
            tools.push(tool(
                "list_resources",
                "List this server's resources.",
                json!({"type": "object"}),
                Kind::ListResources,
            ));
            tools.push(tool(
                "read_resource",
                "Read one of this server's resources.",
                uri,
                Kind::ReadResource,
            ));
        }
        let mut seen = HashSet::new();
        tools.retain(|tool| seen.insert(tool.spec.name.clone()));
        Ok(tools)
    }

    pub async fn call(&self, tool: &Tool, arguments: Value) -> Result<Reply, String> {
        let result = match tool.kind {
            Kind::Call => {
                let call =
                    serde_json::from_value(json!({"name": tool.own_name, "arguments": arguments}))
                        .map_err(said)?;
                json!(self.service.call_tool(call).await.map_err(said)?)
            }
            Kind::ReadResource => {
                let read = serde_json::from_value(json!({"uri": arguments["uri"]}))
                    .map_err(|_| "this needs a `uri`")?;
                json!(self.service.read_resource(read).await.map_err(said)?)
            }
            Kind::ListResources => {
                let resources = json!(
                    self.service
                        .list_all_resources_with_max_pages(MAX_PAGES)
                        .await
                        .map_err(said)?
                        .items
                );
                let templates = self
                    .service
                    .list_all_resource_templates_with_max_pages(MAX_PAGES)
                    .await
                    .map(|all| all.items)
                    .unwrap_or_default();
                let patterns = templates.into_iter().map(|template| json!(template)).map(|own| {
                    json!({"uri": own["uriTemplate"], "name": own["name"], "description": own["description"]})
                });
                json!({"content": resources.as_array().into_iter().flatten().cloned().chain(patterns).collect::<Value>()})
            }
        };
        Ok(Reply::of(&result))
    }

    pub async fn prompts(&self) -> Result<Vec<Prompt>, String> {
        if !self.offers("prompts") {
            return Ok(Vec::new());
        }
        let prompts =
            self.service.list_all_prompts_with_max_pages(MAX_PAGES).await.map_err(said)?;
        let plain = prompts.items.into_iter().map(|prompt| Prompt {
            arguments: prompt
                .arguments
                .into_iter()
                .flatten()
                .map(|own| (own.name, own.required == Some(true)))
                .collect(),
            description: prompt.description.unwrap_or_default(),
            name: prompt.name,
        });
        Ok(plain.collect())
    }

    pub async fn prompt(&self, name: &str, arguments: Value) -> Result<Reply, String> {
        let request =
            serde_json::from_value(json!({"name": name, "arguments": arguments})).map_err(said)?;
        Ok(Reply::of(&json!(self.service.get_prompt(request).await.map_err(said)?)))
    }
}

fn explain(error: ClientInitializeError) -> String {
    match error {
        error if error.is_authorization_required() => {
            "it wants a token, or another one; set `bearer_token_env`".into()
        }
        ClientInitializeError::ConnectionClosed(_) => "it ended before it answered".into(),
        ClientInitializeError::TransportError { error, .. } => {
            let first: &(dyn std::error::Error + 'static) = &*error.error;
            std::iter::successors(Some(first), |cause| cause.source())
                .last()
                .map(said)
                .unwrap_or_default()
        }
        error => said(error),
    }
}
