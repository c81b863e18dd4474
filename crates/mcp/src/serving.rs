//! Offers tools to another program, on a pair of streams.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use savant_common::ToolSpec;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

/// The library's own limit, past which it refuses a request by its id.
const MAX_LINE_BYTES: u64 = 16 << 20;

pub struct Offered {
    pub spec: ToolSpec,
    pub is_read_only: bool,
}

pub trait Service: Send + Sync + 'static {
    /// For the caller's model.
    const INSTRUCTIONS: &str;

    fn tools(&self) -> Vec<Offered>;

    /// `name` is one of the tools, and `arguments` a JSON object. An error is for the caller's model too.
    fn call(
        self: Arc<Self>,
        name: String,
        arguments: String,
        cancel: CancellationToken,
    ) -> BoxFuture<'static, Result<String, String>>;
}

struct Handler<S>(Arc<S>);

impl<S: Service> ServerHandler for Handler<S> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("savant", env!("CARGO_PKG_VERSION")))
            .with_instructions(S::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools().into_iter().map(|Offered { spec, is_read_only }| {
            let schema = spec.parameters.as_object().cloned().unwrap_or_default();
            Tool::new(spec.name, spec.description, schema)
                .with_annotations(ToolAnnotations::new().read_only(is_read_only))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.0.tools().iter().any(|tool| tool.spec.name == request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}`", savant_common::text::headline(&request.name, 100)),
                None,
            ));
        }
        let arguments =
            serde_json::Value::Object(request.arguments.unwrap_or_default()).to_string();
        Ok(match self.0.clone().call(request.name.into(), arguments, context.ct).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]).into(),
        })
    }
}

/// Until `input` ends.
pub async fn serve(
    service: Arc<impl Service>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<(), String> {
    let (near, far) = tokio::io::duplex(1 << 16);
    let serving = async {
        match Handler(service).serve(far).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    };
    let (answers, requests) = tokio::io::split(near);
    let output = Mutex::new(output);
    let mut both = pin!(async { tokio::join!(serving, pass_answers(answers, &output)).0 });
    tokio::select! {
    result = &mut both => result,
    _ = pass_requests(input, requests, &output) => both.await,
    }
}

/// The library passes over a line that is not JSON in silence, so that is answered here.
async fn pass_requests(
    input: impl AsyncRead + Unpin,
    mut requests: impl AsyncWrite + Unpin,
    output: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let (mut input, mut line, mut was_whole) = (BufReader::new(input), Vec::new(), true);
    while matches!((&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
        let is_whole = line.ends_with(b"\n");
        let text = savant_common::text::decode(&line);
        match (was_whole && is_whole && !text.trim().is_empty())
            .then(|| serde_json::from_str::<Value>(&text))
        {
            Some(Err(error)) => {
                let error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": format!("that is not JSON: {error}")}});
                write_line(output, format!("{error}\n").as_bytes()).await?
            }
            _ => requests.write_all(&line).await?,
        }
        was_whole = is_whole;
        line.clear();
    }
    requests.shutdown().await
}

async fn pass_answers(
    answers: impl AsyncRead + Unpin,
    output: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let (mut answers, mut line) = (BufReader::new(answers), Vec::new());
    while answers.read_until(b'\n', &mut line).await? > 0 {
        write_line(output, &std::mem::take(&mut line)).await?;
    }
    Ok(())
}

async fn write_line(output: &Mutex<impl AsyncWrite + Unpin>, line: &[u8]) -> io::Result<()> {
    let mut output = output.lock().await;
    output.write_all(line).await?;
    output.flush().await
}
