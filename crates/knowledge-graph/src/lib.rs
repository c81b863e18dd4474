//! Who calls what, with no compiler.
//!
//! An [`Index`] keeps each file's facts, and reads again only the files that changed. Nothing that
//! depends on two files is stored: a query resolves just the calls that it needs, so an index is
//! never out of step with itself and the same tree always gives the same graph. This crate knows
//! nothing of syntax trees.

mod clusters;
mod cycles;
mod dangling;
mod edges;
mod export;
mod graph;
mod index;
mod map;
mod query;
mod report;
mod resolve;
mod unreachable;
mod wiring;

pub use dangling::Removal;
pub use edges::Relation;
pub use export::Format;
pub use index::{Index, IndexError, Overrides, Summary, on_workers};
pub use query::{Query, QueryError};
pub use report::{Answer, CallEdge, Entry, Site};

/// One symbol of one file, by their places in the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Sym {
    file: u32,
    symbol: u32,
}

impl Sym {
    fn top(file: u32) -> Self {
        Self { file, symbol: 0 }
    }

    /// Another symbol of the same file.
    fn sibling(self, symbol: u32) -> Self {
        Self { symbol, ..self }
    }
}
