//! The list of tools, and the way from a call's JSON to its typed arguments.

use std::sync::Arc;

use savant_common::{ToolCall, ToolSpec};
use savant_mcp::Server;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Action, Context, edit, explore, foreign, graph, learning, planning, rare, read, shell, team,
    web,
};

/// A tool is the type of its arguments. Its doc comments are what the model reads.
pub(crate) trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;

    fn plan(self, context: Arc<Context>) -> Result<Action, String>;
}

struct Entry {
    name: &'static str,
    spec: fn() -> ToolSpec,
    plan: fn(&str, Arc<Context>) -> Result<Action, String>,
}

const fn entry<T: Tool>() -> Entry {
    Entry {
        name: T::NAME,
        spec: || spec::<T>(T::NAME),
        plan: |arguments, context| parse::<T>(arguments)?.plan(context),
    }
}

const TOOLS: &[Entry] = &[
    entry::<read::ReadFiles>(),
    entry::<explore::ListFiles>(),
    entry::<explore::CodeSearch>(),
    entry::<graph::CodeGraph>(),
    entry::<edit::StrReplace>(),
    entry::<edit::WriteFile>(),
    entry::<edit::ApplyPatch>(),
    entry::<shell::RunCommand>(),
    entry::<shell::Jobs>(),
    entry::<planning::TodoList>(),
    entry::<planning::SequentialThinking>(),
    entry::<planning::MustPass>(),
    entry::<team::AskUser>(),
    entry::<team::Delegate>(),
    entry::<team::StartLoop>(),
    entry::<web::WebSearch>(),
    entry::<web::ReadUrl>(),
    entry::<web::PackageLookup>(),
    entry::<learning::Skill>(),
    entry::<learning::SkillManage>(),
    entry::<learning::Memory>(),
    entry::<planning::GiveUp>(),
];

pub struct Toolbox {
    context: Arc<Context>,
    tools: Vec<&'static Entry>,
    /// The names of those that are not listed.
    rare: Vec<String>,
    servers: Vec<Arc<Server>>,
}

impl Toolbox {
    /// With the tools that have these `names`.
    pub fn new(
        context: Context,
        names: &[String],
        rare: &[String],
        servers: &[Arc<Server>],
    ) -> Self {
        let servers =
            if names.iter().any(|name| name == "mcp") { servers.into() } else { Vec::new() };
        let tools = TOOLS.iter().filter(|tool| names.iter().any(|name| name == tool.name));
        Self { context: Arc::new(context), tools: tools.collect(), rare: rare.into(), servers }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        let mut listed = self.specs_where(false);
        listed.extend(self.has_unlisted().then(rare::specs).into_iter().flatten());
        listed
    }

    fn has_unlisted(&self) -> bool {
        !self.rare.is_empty() || !self.servers.is_empty()
    }

    pub fn server_names(&self) -> Vec<&str> {
        self.servers.iter().map(|server| &*server.name).collect()
    }

    /// Like [`Self::plan`], for an MCP server's tool too. That may have to wait for the server.
    pub async fn plan_any(&self, call: &ToolCall) -> Result<Action, String> {
        foreign::plan(&self.servers, call, self.context.output_bytes)
            .await
            .unwrap_or_else(|| self.plan(call))
    }

    fn specs_where(&self, is_rare: bool) -> Vec<ToolSpec> {
        let tools = self
            .tools
            .iter()
            .filter(|tool| self.rare.iter().any(|name| name == tool.name) == is_rare);
        tools.map(|tool| (tool.spec)()).collect()
    }

    /// A call by way of `call_tool` becomes the call itself, for the gate, the hooks and the log.
    pub fn unwrap(&self, call: &ToolCall) -> Option<ToolCall> {
        (call.name == rare::CALL).then(|| rare::unwrap(call).ok())?
    }

    /// The error tells the model how to put the call right.
    pub fn plan(&self, call: &ToolCall) -> Result<Action, String> {
        match call.name.as_str() {
            _ if !self.has_unlisted() => {}
            rare::FIND => {
                return rare::find(&call.arguments, self.specs_where(true), self.servers.clone());
            }
            rare::CALL => return self.plan(&rare::unwrap(call)?),
            _ => {}
        }
        let Some(tool) = self.tools.iter().find(|tool| tool.name == call.name) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
            return Err(format!(
                "there is no tool `{}`; the tools are {}",
                call.name,
                names.join(", ")
            ));
        };
        (tool.plan)(&call.arguments, self.context.clone())
    }
}

/// The error tells the model how to put the arguments right.
pub fn parse<T: DeserializeOwned + JsonSchema>(arguments: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(arguments);
    let parsed = serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string());
    parsed.and_then(|tool| reader.end().map(|()| tool).map_err(|error| error.to_string())).map_err(
        |error| {
            format!(
                "the arguments are not valid: {error}. Send one JSON object that fits {}",
                spec::<T>("").parameters
            )
        },
    )
}

/// Keeps to the small part of JSON Schema that every provider takes.
pub fn spec<T: JsonSchema>(name: &str) -> ToolSpec {
    let simplify = |schema: &mut Schema| {
        for key in ["$schema", "title", "format", "minimum", "default", "additionalProperties"] {
            schema.remove(key);
        }
        if let Some(Value::Array(types)) = schema.get("type").cloned() {
            schema.insert("type".into(), types[0].clone());
        }
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = text.replace('\n', " ");
        }
    };
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>();
    let description =
        schema.remove("description").and_then(|text| text.as_str().map(str::to_owned));
    ToolSpec {
        name: name.into(),
        description: description.unwrap_or_default(),
        parameters: schema.to_value(),
    }
}
