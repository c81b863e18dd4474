//! The graph as one offline page, or as JSON, DOT or Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use savant_code_map::Kind;
use serde::Serialize;

use crate::clusters::Cluster;
use crate::edges::Relation;
use crate::graph::Graph;
use crate::index::WORKERS;
use crate::{Index, Sym};

const PAGE: &str = include_str!("../viewer/page.html");
const STYLE: &str = include_str!("../viewer/viewer.css");
const SCRIPT: &str =
    concat!(include_str!("../viewer/layout.js"), include_str!("../viewer/viewer.js"));
/// Mermaid refuses to draw more.
const MAX_MERMAID_LINKS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Html,
    Json,
    /// Files, in their clusters.
    Dot,
    /// Files if they are few enough to draw, or else clusters.
    Mermaid,
}

#[derive(Serialize)]
struct Data<'a> {
    name: String,
    clusters: Vec<&'a str>,
    files: Vec<File<'a>>,
    symbols: Vec<Symbol>,
    edges: Vec<Link>,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    cluster: usize,
}

#[derive(Serialize)]
struct Symbol {
    name: String,
    kind: Kind,
    file: u32,
    line: u32,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    from: usize,
    to: usize,
    kind: Relation,
    guess: bool,
}

impl Index {
    pub fn export(&self, format: Format) -> String {
        WORKERS.install(|| {
            let graph = Graph::new(self);
            let clusters = graph.clusters();
            match format {
                Format::Json => data(&graph, &clusters) + "\n",
                // The data goes in last, so that no name in it can be taken for a marker.
                Format::Html => PAGE
                    .replace("/*STYLE*/", STYLE)
                    .replace("/*SCRIPT*/", SCRIPT)
                    .replacen("/*DATA*/", &data(&graph, &clusters).replace('<', "\\u003c"), 1),
                Format::Dot => dot(&graph, &clusters),
                Format::Mermaid => mermaid(&graph, &clusters),
            }
        })
    }
}

fn membership(clusters: &[Cluster]) -> FxHashMap<u32, usize> {
    clusters
        .iter()
        .enumerate()
        .flat_map(|(place, cluster)| cluster.files.iter().map(move |file| (*file, place)))
        .collect()
}

fn data(graph: &Graph, clusters: &[Cluster]) -> String {
    let (index, cluster_of) = (graph.index, membership(clusters));
    let symbol = |sym: &Sym| {
        let own = index.symbol(*sym);
        Symbol {
            name: index.name(*sym),
            kind: if own.kind == Kind::Alias { Kind::Type } else { own.kind },
            file: sym.file,
            line: own.line,
        }
    };
    let links = graph.inner.raw_edges().iter().map(|edge| Link {
        from: edge.source().index(),
        to: edge.target().index(),
        kind: edge.weight.relation,
        guess: edge.weight.is_guess,
    });
    let mut edges: Vec<Link> = links.collect();
    edges.sort();
    edges.dedup_by_key(|link| (link.from, link.to, link.kind));
    let data = Data {
        name: index.root.file_name().unwrap_or_default().display().to_string(),
        clusters: clusters.iter().map(|cluster| cluster.name.as_str()).collect(),
        files: index
            .files()
            .map(|file| File { path: index.path(file), cluster: cluster_of[&file] })
            .collect(),
        symbols: graph.inner.node_weights().map(symbol).collect(),
        edges,
    };
    serde_json::to_string(&data).unwrap_or_default()
}

fn dot(graph: &Graph, clusters: &[Cluster]) -> String {
    let (mut text, quoted) =
        ("digraph {\n  rankdir=LR\n  node [shape=box]\n".to_owned(), |name: &str| {
            serde_json::Value::from(name)
        });
    for (place, Cluster { name, files }) in clusters.iter().enumerate() {
        let _ = writeln!(text, "  subgraph cluster_{place} {{\n    label={}", quoted(name));
        files.iter().for_each(|file| {
            _ = writeln!(text, "    f{file} [label={}]", quoted(graph.index.path(*file)))
        });
        text.push_str("  }\n");
    }
    graph
        .file_links()
        .into_iter()
        .for_each(|((from, to), uses)| _ = writeln!(text, "  f{from} -> f{to} [weight={uses}]"));
    text + "}\n"
}

fn mermaid(graph: &Graph, clusters: &[Cluster]) -> String {
    let label = |name: &str| -> String {
        name.chars()
            .map(|c| {
                if c.is_alphanumeric() || " ./_-()".contains(c) {
                    c.into()
                } else {
                    format!("#{};", c as u32)
                }
            })
            .collect()
    };
    let (mut text, links) = ("flowchart LR\n".to_owned(), graph.file_links());
    if links.len() <= MAX_MERMAID_LINKS {
        for (place, Cluster { name, files }) in clusters.iter().enumerate() {
            let _ = writeln!(text, "  subgraph c{place}[\"{}\"]", label(name));
            files.iter().for_each(|file| {
                _ = writeln!(text, "    f{file}[\"{}\"]", label(graph.index.path(*file)))
            });
            text.push_str("  end\n");
        }
        links.keys().for_each(|(from, to)| _ = writeln!(text, "  f{from} --> f{to}"));
        return text;
    }
    let (cluster_of, mut between) = (membership(clusters), BTreeMap::<_, f64>::new());
    links.into_iter().for_each(|((from, to), uses)| {
        *between.entry((cluster_of[&from], cluster_of[&to])).or_default() += uses
    });
    let mut between: Vec<_> = between.into_iter().filter(|((from, to), _)| from != to).collect();
    between.sort_by(|a, b| b.1.total_cmp(&a.1));
    clusters.iter().enumerate().for_each(|(place, cluster)| {
        _ = writeln!(text, "  c{place}[\"{}\"]", label(&cluster.name))
    });
    between
        .iter()
        .take(MAX_MERMAID_LINKS)
        .for_each(|((from, to), uses)| _ = writeln!(text, "  c{from} -->|{uses}| c{to}"));
    text
}
