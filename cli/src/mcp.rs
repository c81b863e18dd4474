//! `savant mcp`.

use clap::Subcommand;
use savant_common::settings::McpServer;
use savant_common::text::count;
use savant_sdk::mcp::ServerSummary;
use savant_sdk::{Resume, SavantClient};

use crate::Failure;
use crate::console::{self, Message, spelled};
use crate::options::Options;
use crate::render::{self, BAD, BOLD, DIM, hanging, harmless, paint};

#[derive(Subcommand)]
pub enum Command {
    /// Start each server, and show what it offers and its share of the context
    List {
        /// One JSON object a line, with each tool's name
        #[arg(long)]
        json: bool,
    },
    /// Add a server to your settings, for every project
    Add {
        name: String,
        /// The address of a server that speaks Streamable HTTP
        #[arg(long, required_unless_present = "command", conflicts_with = "command")]
        url: Option<String>,
        /// The variable that holds its token
        #[arg(long, value_name = "VARIABLE", requires = "url")]
        bearer_token_env: Option<String>,
        /// A header to send it
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair, requires = "url")]
        header: Vec<(String, String)>,
        /// A variable for the program
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair, conflicts_with = "url")]
        env: Vec<(String, String)>,
        /// Or its program, with any arguments
        #[arg(trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Take a server out of your settings
    Remove { name: String },
    /// Fill in one of a server's prompts; in a session it becomes your next message's draft
    Prompt {
        server: String,
        name: String,
        #[arg(value_name = "NAME=VALUE", value_parser = pair)]
        arguments: Vec<(String, String)>,
    },
    /// Start this session's servers afresh
    Reload,
    /// Offer the audit, the graph, memory and tasks to another assistant, on standard input and output
    Serve(Box<Options>),
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write NAME=VALUE")
}

pub async fn mcp(client: &SavantClient, command: Option<Command>) -> Result<u8, Failure> {
    match command.unwrap_or(Command::List { json: false }) {
        Command::List { json } => return list(client, json).await,
        Command::Add { name, url, bearer_token_env, header, env, command } => {
            let (mut words, headers, env) =
                (command.into_iter(), header.into_iter().collect(), env.into_iter().collect());
            let server = McpServer {
                command: words.next(),
                args: words.collect(),
                env,
                url,
                headers,
                bearer_token_env,
                ..McpServer::default()
            };
            client.add_mcp_server(&name, &server)?;
            render::print(&format!("Added. `{}` tries it.\n", spelled("mcp list")));
        }
        Command::Remove { name } => {
            client.remove_mcp_server(&name)?;
            render::print("Removed.\n");
        }
        Command::Prompt { server, name, arguments } => {
            let message =
                client.mcp_prompt(&server, &name, arguments.into_iter().collect()).await?;
            match console::columns() {
                Some(_) => console::send(Message::Draft(message)),
                None => render::print(&(harmless(&message.text) + "\n")),
            }
        }
        Command::Reload => {
            client.reload_mcp_servers();
            return list(client, false).await;
        }
        Command::Serve(_) if console::in_session() => {
            return Err("`savant mcp serve` is for another program to start".into());
        }
        Command::Serve(options) => {
            client
                .serve_mcp(options.onto(console::task()?), tokio::io::stdin(), tokio::io::stdout())
                .await?
        }
    }
    Ok(0)
}

async fn list(client: &SavantClient, json: bool) -> Result<u8, Failure> {
    let conversation = console::current().map(Resume::Session);
    let (servers, notices) = client.mcp_servers(conversation.as_ref()).await?;
    notices.iter().for_each(|notice| render::warning(&console::reworded(notice)));
    match json {
        true => servers.iter().for_each(render::json),
        false if servers.is_empty() => {
            render::print(&format!("No MCP server is in use. `{}` adds one.\n", spelled("mcp add")))
        }
        false => render::print(
            &servers
                .iter()
                .map(|server| describe(server, conversation.is_some()))
                .collect::<String>(),
        ),
    }
    Ok(u8::from(servers.iter().any(|server| server.problem.is_some())))
}

fn describe(server: &ServerSummary, has_conversation: bool) -> String {
    let ServerSummary { name, target, problem, tools, prompts, definition_tokens, context_tokens } =
        server;
    let share = format!("; {} tokens of this conversation", render::tokens(*context_tokens as u64));
    let offer = format!(
        "{}, of {} tokens that load on demand{}",
        count(tools.len(), "tool"),
        render::tokens(*definition_tokens as u64),
        if has_conversation { &share } else { "" },
    );
    let prompts = prompts.iter().map(|prompt| {
        let arguments = prompt.arguments.iter().map(|(name, is_required)| {
            if *is_required { format!(" {name}=") } else { format!(" [{name}=]") }
        });
        hanging(
            &format!(
                "{}  {}",
                harmless(&(prompt.name.clone() + &arguments.collect::<String>())),
                paint(DIM, &prompt.description)
            ),
            "  prompt ",
        )
    });
    hanging(&format!("{}  {}", paint(BOLD, name), paint(DIM, target)), "")
        + &hanging(&problem.as_ref().map_or(offer, |problem| paint(BAD, problem)), "  ")
        + &prompts.collect::<String>()
}
