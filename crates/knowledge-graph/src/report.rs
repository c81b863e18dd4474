//! Answers, as data for programs and as short text for people and models.

use std::fmt::{self, Display, Formatter};

use savant_code_map::{Flags, Kind};
use savant_common::text::{count, some_of};
use serde::Serialize;

use crate::{Index, Relation, Sym};

/// A symbol.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    /// With the type or function that it is in.
    pub name: String,
    pub kind: Kind,
    pub file: String,
    pub line: u32,
    pub first_line: u32,
    pub last_line: u32,
    pub signature: String,
    pub is_test: bool,
    /// How many symbols it is inside.
    #[serde(skip)]
    pub depth: usize,
}

/// A place where one symbol uses another.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub from: Entry,
    pub to: Entry,
    pub relation: Relation,
    /// It was matched by its name alone.
    pub guess: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CallEdge<'i> {
    pub file: &'i str,
    pub line: u32,
    pub callee_file: &'i str,
    pub callee_line: u32,
    pub callee_name: &'i str,
    pub guess: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    pub name: String,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Definitions(Vec<Entry>),
    /// In the order of their files, with nesting.
    Outline(Vec<Entry>),
    Callers(Vec<Site>),
    Callees(Vec<Site>),
    Path(Vec<Site>),
    /// Nearest first.
    Impact {
        affected: Vec<Entry>,
        tests: Vec<Entry>,
    },
    Unreachable(Vec<Entry>),
    Cycles(Vec<Vec<String>>),
    Clusters(Vec<Group>),
}

impl Index {
    pub(crate) fn name(&self, sym: Sym) -> String {
        let loaded = self.file(sym.file);
        loaded.facts.qualified(sym.symbol, loaded.language.separator())
    }

    pub(crate) fn entry(&self, sym: Sym) -> Entry {
        let symbol = self.symbol(sym);
        let outwards = std::iter::successors(Some(symbol.parent), |parent| {
            Some(self.symbol(sym.sibling(*parent)).parent)
        });
        Entry {
            name: self.name(sym),
            kind: symbol.kind,
            file: self.path(sym.file).to_owned(),
            line: symbol.line,
            first_line: symbol.first_line,
            last_line: symbol.last_line,
            signature: symbol.signature.clone(),
            is_test: symbol.flags.has(Flags::TEST),
            depth: outwards
                .take_while(|parent| *parent != 0)
                .filter(|parent| !self.symbol(sym.sibling(*parent)).signature.is_empty())
                .count(),
        }
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {}", self.file, self.line, self.label())
    }
}

impl Entry {
    fn label(&self) -> &str {
        if self.kind == Kind::File { "(top level)" } else { &self.name }
    }
}

impl Site {
    fn remarks(&self) -> String {
        [
            (self.relation == Relation::Reference, " (mention)"),
            (self.relation == Relation::Inherit, " (inheritance)"),
            (self.guess, " (guess)"),
        ]
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, remark)| *remark)
        .collect()
    }
}

impl Answer {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Definitions(entries) | Self::Outline(entries) | Self::Unreachable(entries) => {
                entries.is_empty()
            }
            Self::Callers(sites) | Self::Callees(sites) | Self::Path(sites) => sites.is_empty(),
            Self::Impact { affected, tests } => affected.is_empty() && tests.is_empty(),
            Self::Cycles(cycles) => cycles.is_empty(),
            Self::Clusters(groups) => groups.is_empty(),
        }
    }
}

impl Display for Answer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let indented = |f: &mut Formatter, items: &[String]| {
            items.iter().try_for_each(|item| writeln!(f, "  {item}"))
        };
        match self {
            _ if self.is_empty() => writeln!(f, "None found."),
            Self::Definitions(entries) => entries.iter().try_for_each(|entry| {
                writeln!(
                    f,
                    "{}:{}-{} {}",
                    entry.file,
                    entry.first_line,
                    entry.last_line,
                    if entry.signature.is_empty() { &entry.name } else { &entry.signature }
                )
            }),
            Self::Outline(entries) => {
                entries.chunk_by(|a, b| a.file == b.file).try_for_each(|entries| {
                    writeln!(f, "{}", entries[0].file)?;
                    entries.iter().try_for_each(|entry| {
                        writeln!(
                            f,
                            "{}{} {}",
                            "  ".repeat(entry.depth + 1),
                            entry.line,
                            entry.signature
                        )
                    })
                })
            }
            Self::Callers(sites) => sites.chunk_by(|a, b| a.to == b.to).try_for_each(|sites| {
                writeln!(f, "{}", sites[0].to)?;
                sites.iter().try_for_each(|site| {
                    writeln!(
                        f,
                        "  {}:{} {}{}",
                        site.file,
                        site.line,
                        site.from.label(),
                        site.remarks()
                    )
                })
            }),
            Self::Callees(sites) => sites.chunk_by(|a, b| a.from == b.from).try_for_each(|sites| {
                writeln!(f, "{}", sites[0].from)?;
                sites.iter().try_for_each(|site| {
                    writeln!(f, "  line {} → {}{}", site.line, site.to, site.remarks())
                })
            }),
            Self::Path(sites) => sites.iter().try_for_each(|site| {
                writeln!(
                    f,
                    "{}:{} {} → {}{}",
                    site.file,
                    site.line,
                    site.from.label(),
                    site.to.label(),
                    site.remarks()
                )
            }),
            Self::Impact { affected, tests } => [(tests, "test"), (affected, "other symbol")]
                .into_iter()
                .try_for_each(|(entries, noun)| {
                    writeln!(f, "Reached by {}", count(entries.len(), noun))?;
                    entries.iter().try_for_each(|entry| writeln!(f, "  {entry}"))
                }),
            Self::Unreachable(entries) => {
                entries.iter().try_for_each(|entry| writeln!(f, "{entry}"))
            }
            Self::Cycles(cycles) => cycles.iter().try_for_each(|files| {
                writeln!(f, "A cycle of {}", count(files.len(), "file"))
                    .and_then(|()| indented(f, files))
            }),
            Self::Clusters(groups) => groups.iter().try_for_each(|Group { name, files }| {
                writeln!(f, "{name}: {}\n  {}", count(files.len(), "file"), some_of(files, 4))
            }),
        }
    }
}
