//! The MCP servers that a project uses: where they are set, and what each offers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use savant_common::redact::{Redactor, is_secret_name};
use savant_common::settings::{McpServer, Settings};
use savant_common::{Environment, Event, UserMessage};
pub use savant_mcp::{Hub, Prompt};
use savant_mcp::{Server, Spec, Way, server_of};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Resume, SavantClient, settings};

/// The variable that stands for the project's folder.
const PROJECT: &str = "SAVANT_PROJECT";
const DEFAULT_SECONDS: u64 = 300;
const MAX_NAME_BYTES: usize = 32;
const BYTES_PER_TOKEN: usize = 4;

/// By the name of each server that is set wrongly, why it is off.
type Problems = BTreeMap<String, String>;

/// One server, as it answers now.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ServerSummary {
    pub name: String,
    /// Its command or address, as the settings have it.
    pub target: String,
    /// Why it cannot be used.
    pub problem: Option<String>,
    /// As a model calls them.
    pub tools: Vec<String>,
    #[serde(skip)]
    pub prompts: Vec<Prompt>,
    /// What all its definitions would take. They load only on demand.
    pub definition_tokens: usize,
    /// What its definitions and results take in the conversation.
    pub context_tokens: usize,
}

/// As a tool's name can hold it.
pub(crate) fn plain_name(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    name[..name.len().min(MAX_NAME_BYTES)].trim_end_matches('_').into()
}

pub(crate) fn target(server: &McpServer) -> String {
    server
        .command
        .iter()
        .chain(&server.args)
        .chain(&server.url)
        .cloned()
        .collect::<Vec<_>>()
        .join(" ")
}

/// `text` with the value of each `${NAME}` or `${NAME:-default}`.
fn expanded(text: &str, environment: &Environment) -> Result<String, String> {
    let Some((before, (reference, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return Ok(text.into());
    };
    let (name, default) = reference
        .split_once(":-")
        .map_or((reference, None), |(name, default)| (name, Some(default)));
    let value = environment
        .get(name)
        .map(String::as_str)
        .filter(|value| !value.is_empty() || default.is_none())
        .or(default);
    Ok(format!(
        "{before}{}{}",
        value.ok_or(format!("the variable {name} is not set"))?,
        expanded(after, environment)?
    ))
}

impl SavantClient {
    /// Has this client use the servers of `hub`, so that they stay up from one client to the next.
    pub fn sharing(self, hub: Hub) -> Self {
        Self { hub, ..self }
    }

    fn spec(&self, server: &McpServer, settings: &Settings) -> Result<Spec, String> {
        let mut known = self.environment.clone();
        known.insert(PROJECT.into(), self.root.display().to_string());
        let expand = |text: &String| expanded(text, &known);
        let expand_all = |values: &BTreeMap<String, String>| {
            values
                .iter()
                .map(|(name, value)| Ok((name.clone(), expand(value)?)))
                .collect::<Result<BTreeMap<_, _>, String>>()
        };
        let (way, environment) = match (&server.command, &server.url) {
            (Some(command), None) => {
                let words = [command]
                    .into_iter()
                    .chain(&server.args)
                    .map(expand)
                    .collect::<Result<_, _>>()?;
                let mut own = savant_sandbox::without_secrets(
                    self.environment.clone(),
                    &savant_llm_providers::key_variables(settings),
                );
                own.insert(savant_sandbox::MARK.into(), "1".into());
                own.extend(expand_all(&server.env)?);
                // In a project, `npx` and `python -m` would run its code in place of the user's server.
                let folder = if server.is_projects { self.root.clone() } else { "/".into() };
                (Way::Program { words, folder }, own)
            }
            (None, Some(url)) => {
                let mut headers = expand_all(&server.headers)?;
                let token = server
                    .bearer_token_env
                    .as_ref()
                    .map(|name| expand(&format!("Bearer ${{{name}}}")))
                    .transpose()?;
                headers.extend(token.map(|token| ("Authorization".into(), token)));
                (Way::Http { url: expand(url)?, headers }, self.environment.clone())
            }
            _ => return Err("it needs either `command` or `url`".into()),
        };
        Ok(Spec {
            way,
            environment,
            timeout: Duration::from_secs(server.timeout_seconds.unwrap_or(DEFAULT_SECONDS)),
        })
    }

    /// Sets those of `settings` starting.
    pub(crate) fn start_servers(
        &self,
        settings: &Settings,
        redactor: &mut Redactor,
    ) -> Result<(Vec<Arc<Server>>, Problems), Error> {
        let (mut specs, mut problems) = (BTreeMap::new(), BTreeMap::new());
        for (name, server) in &settings.mcp_servers {
            match self.spec(server, settings) {
                Ok(spec) => drop(specs.insert(name.clone(), spec)),
                Err(why) => {
                    drop(problems.insert(
                        name.clone(),
                        format!("The MCP server {name} is off, because {why}."),
                    ))
                }
            }
        }
        for Spec { way, environment, .. } in specs.values() {
            redactor.learn_variables(environment);
            let Way::Http { headers, .. } = way else { continue };
            let secret = headers.iter().filter(|(name, _)| {
                is_secret_name(name) || name.eq_ignore_ascii_case("authorization")
            });
            secret.for_each(|(_, value)| redactor.learn(value.rsplit(' ').next().unwrap_or(value)));
        }
        Ok((self.hub.configure(specs).map_err(Error::at(&self.root))?, problems))
    }

    /// Starts each server, and says what it offers and what it takes in `conversation`. It also gives
    /// what the operator should know of the settings.
    pub async fn mcp_servers(
        &self,
        conversation: Option<&Resume>,
    ) -> Result<(Vec<ServerSummary>, Vec<String>), Error> {
        let (effective, mut redactor) = (self.effective_settings()?, self.redactor());
        let (servers, mut problems) = self.start_servers(&effective.settings, &mut redactor)?;
        let shares = conversation
            .map(|which| self.history(which))
            .transpose()?
            .map(shares)
            .unwrap_or_default();
        let summaries = effective.settings.mcp_servers.iter().map(|(name, server)| {
            let mut summary = ServerSummary {
                name: name.clone(),
                target: redactor.redact(&target(server)).into(),
                problem: problems.remove(name),
                context_tokens: shares.get(name).map_or(0, |bytes| bytes / BYTES_PER_TOKEN),
                ..ServerSummary::default()
            };
            let (server, redactor) =
                (servers.iter().find(|server| server.name == *name), &redactor);
            async move {
                let Some(server) = server else { return summary };
                match server.tools().await {
                    Ok(tools) => {
                        summary.tools = tools.iter().map(|tool| tool.spec.name.clone()).collect();
                        let bytes = tools.iter().map(|tool| {
                            serde_json::to_string(&tool.spec).map_or(0, |text| text.len())
                        });
                        summary.definition_tokens = bytes.sum::<usize>() / BYTES_PER_TOKEN;
                        summary.prompts = server.prompts().await.unwrap_or_default();
                    }
                    Err(problem) => summary.problem = Some(redactor.redact(&problem).into()),
                }
                server.take_news();
                summary
            }
        });
        Ok((join_all(summaries.collect::<Vec<_>>()).await, effective.notices))
    }

    /// One of a server's prompts, filled in.
    pub async fn mcp_prompt(
        &self,
        server: &str,
        name: &str,
        arguments: BTreeMap<String, String>,
    ) -> Result<UserMessage, Error> {
        let mut redactor = self.redactor();
        let (servers, _) =
            self.start_servers(&self.effective_settings()?.settings, &mut redactor)?;
        let server = servers
            .iter()
            .find(|own| own.name == server)
            .ok_or(Error::Mcp(format!("there is no MCP server `{server}` in use")))?;
        let arguments: Map<_, _> =
            arguments.into_iter().map(|(name, value)| (name, value.into())).collect();
        let reply = server
            .prompt(name.into(), Value::Object(arguments))
            .await
            .map_err(|problem| Error::Mcp(redactor.redact(&problem).into()))?;
        Ok(UserMessage { text: redactor.redact(&reply.text).into(), images: reply.images })
    }

    /// Ends every server. Each starts afresh when it is next needed.
    pub fn reload_mcp_servers(&self) {
        let _ = self.hub.configure(BTreeMap::new());
    }

    /// Adds a server to the user's settings, for every project.
    pub fn add_mcp_server(&self, name: &str, server: &McpServer) -> Result<(), Error> {
        if name.is_empty() || plain_name(name) != name {
            return Err(Error::Mcp(format!(
                "a server's name has up to {MAX_NAME_BYTES} letters, digits, `-` and single `_`"
            )));
        }
        if settings::user(&self.home)?.mcp_servers.contains_key(name) {
            return Err(Error::Mcp(format!("you have a server `{name}` already; remove it first")));
        }
        // It will not start in this folder.
        let placed = |word: &String| {
            let path: PathBuf = self.folder.join(word).components().collect();
            let is_path = path.is_file() || word.starts_with('.') && path.exists();
            if is_path { path.display().to_string() } else { word.clone() }
        };
        let table = |values: &BTreeMap<String, String>| {
            (!values.is_empty())
                .then(|| values.iter().map(|(name, value)| (name.as_str(), value)).collect())
        };
        let fields: [(&str, Option<toml_edit::Value>); 6] = [
            (
                "command",
                server.command.as_ref().map(|name| {
                    if name.contains('/') { placed(name) } else { name.clone() }.into()
                }),
            ),
            ("args", (!server.args.is_empty()).then(|| server.args.iter().map(placed).collect())),
            ("env", table(&server.env)),
            ("url", server.url.as_ref().map(Into::into)),
            ("headers", table(&server.headers)),
            ("bearer_token_env", server.bearer_token_env.as_ref().map(Into::into)),
        ];
        let value = fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        settings::update::<Settings>(
            &self.home,
            settings::USER_FILE,
            &["mcp_servers", name],
            |_| Some(value),
        )
    }

    pub fn remove_mcp_server(&self, name: &str) -> Result<(), Error> {
        if !settings::user(&self.home)?.mcp_servers.contains_key(name) {
            return Err(Error::Mcp(format!(
                "your settings have no server `{name}`; a project's is removed from its own file"
            )));
        }
        settings::update::<Settings>(
            &self.home,
            settings::USER_FILE,
            &["mcp_servers", name],
            |_| None,
        )
    }
}

/// For each server, the bytes of its definitions and results since the last compaction.
fn shares(events: Vec<(i64, Event)>) -> BTreeMap<String, usize> {
    let mut shares = BTreeMap::<String, usize>::new();
    let mut add = |tool: &str, text: &str| {
        server_of(tool).map(|server| *shares.entry(server.into()).or_default() += text.len())
    };
    let start = events.iter().rposition(|(_, event)| matches!(event, Event::Compacted { .. }));
    for (_, event) in &events[start.unwrap_or(0)..] {
        let Event::ToolFinished { tool, result, .. } = event else { continue };
        add(tool, &result.text);
        for line in result.text.lines().filter(|_| tool == "find_tools") {
            line.strip_prefix(r#"{"name":""#).map(|name| add(name, line));
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let environment =
            [("A", "${B}"), ("EMPTY", "")].map(|(name, value)| (name.into(), value.into())).into();
        assert_eq!(
            expanded("x${A}-${B:-d}${EMPTY:-e}${EMPTY} ${", &environment).unwrap(),
            "x${B}-de ${"
        );
        assert_eq!(expanded("${B}", &environment).unwrap_err(), "the variable B is not set");
    }
}
