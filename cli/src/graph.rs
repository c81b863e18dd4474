//! `savant index` and `savant graph`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use savant_common::text::count;
use savant_sdk::SavantClient;
use savant_sdk::graph::{Format, Query, Summary};

use crate::{Failure, render};

/// A symbol is written `name`, `Type.name` or `path:name`; a path alone means all that is in the file.
#[derive(Subcommand)]
pub enum Graph {
    /// Where a symbol is defined
    Definition { name: String },
    /// The signatures in a file or folder
    Outline { path: String },
    /// What calls or mentions a symbol
    Callers { name: String },
    /// What a symbol calls
    Callees { name: String },
    /// A shortest chain of calls from one symbol to another
    Path { from: String, to: String },
    /// The blast radius of a change to a symbol, with the tests that reach it
    #[command(alias = "blast-radius")]
    Impact { name: String },
    /// Code that no entry point or public surface leads to
    Unreachable,
    /// Files that import one another in a circle
    Cycles,
    /// Groups of files that belong together
    Clusters,
    /// The signatures that matter most, to a task if one is given
    Map {
        task: Vec<String>,
        /// About how long it may be
        #[arg(long, default_value_t = 1_500)]
        tokens: usize,
    },
    /// Every call, as one JSON object a line
    Edges,
    /// Write the whole graph to standard output or a file
    Export {
        /// By default as the file's name ends, or HTML
        #[arg(long, value_enum)]
        format: Option<Export>,
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Export {
    Html,
    Json,
    #[value(alias = "gv")]
    Dot,
    #[value(alias = "mmd")]
    Mermaid,
}

pub fn index(client: &SavantClient, json: bool) -> Result<(), Failure> {
    let index = client.verified_index()?;
    let summary @ Summary { files, lines, parsed, skipped, unsaved } = index.summary();
    if let Some(cause) = unsaved {
        return Err(format!("cannot save the index: {cause}").into());
    }
    let reasons: Vec<_> = skipped
        .iter()
        .map(|(reason, files)| format!("{files} {reason:?}").to_lowercase())
        .collect();
    let skipped = if reasons.is_empty() {
        String::new()
    } else {
        format!("; skipped {}", reasons.join(", "))
    };
    let text = format!(
        "{}, {}; {parsed} read afresh{skipped}\n",
        count(*files, "file"),
        count(*lines as usize, "line")
    );
    if json {
        render::json(summary)
    } else {
        render::print(&text)
    }
    Ok(())
}

pub fn graph(client: &SavantClient, command: Graph, json: bool) -> Result<(), Failure> {
    let index = client.index()?;
    let query = match command {
        Graph::Definition { name } => Query::Definition(name),
        Graph::Outline { path } => Query::Outline(client.relative(&path)),
        Graph::Callers { name } => Query::Callers(name),
        Graph::Callees { name } => Query::Callees(name),
        Graph::Path { from, to } => Query::Path { from, to },
        Graph::Impact { name } => Query::Impact(name),
        Graph::Unreachable => Query::Unreachable,
        Graph::Cycles => Query::Cycles,
        Graph::Clusters => Query::Clusters,
        Graph::Map { task, tokens } => Query::Map { task: task.join(" "), tokens },
        Graph::Edges => {
            return render::write_to(
                None,
                &index.call_edges().iter().map(render::json_line).collect::<String>(),
            );
        }
        Graph::Export { format, output } => {
            let implied = || Export::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
            let format = match format
                .or(json.then_some(Export::Json))
                .or_else(implied)
                .unwrap_or(Export::Html)
            {
                Export::Html => Format::Html,
                Export::Json => Format::Json,
                Export::Dot => Format::Dot,
                Export::Mermaid => Format::Mermaid,
            };
            // A page is of no use on a terminal.
            let is_for_a_browser =
                format == Format::Html && std::io::IsTerminal::is_terminal(&std::io::stdout());
            if output.is_none() && is_for_a_browser {
                return Err(
                    "name a file for the page, as in: savant graph export -o graph.html".into()
                );
            }
            return render::write_to(output.as_deref(), &index.export(format));
        }
    };
    let answer = index.answer(&query)?;
    if json {
        render::json(&answer)
    } else {
        render::write_out(render::harmless(&answer.to_string()).as_bytes())
    }
    if !crate::console::in_session() {
        // The process is about to end, which frees it far more quickly.
        std::mem::forget(index);
    }
    Ok(())
}
