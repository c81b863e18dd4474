//! A syntax tree laid out flat, so that asking a node for a child costs no call into the parser.

use std::ops::{ControlFlow, Range};

use tree_sitter::{ParseOptions, Parser, Tree};

/// Readers recurse, so a deeper tree is not read.
const MAX_DEPTH: usize = 400;
/// The parser reports about once in a hundred steps, and ordinary code takes under one step a byte.
const MAX_REPORTS: usize = 100_000;

pub(crate) fn parse(grammar: &tree_sitter::Language, text: &str) -> Option<Tree> {
    let (mut parser, mut reports) = (Parser::new(), 0);
    parser.set_language(grammar).ok()?;
    let mut watch = |_: &_| {
        reports += 1;
        if reports > MAX_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    parser.parse_with_options(
        &mut |offset, _| text.as_bytes().get(offset..).unwrap_or_default(),
        None,
        Some(options),
    )
}

struct Record<'t> {
    kind: &'t str,
    field: &'t str,
    is_named: bool,
    bytes: Range<u32>,
    lines: [u32; 2],
    /// The index after its last descendant.
    end: u32,
}

/// Named nodes, keywords and operators, in the order of the text. Comments are left out.
pub struct Document<'t> {
    pub(crate) text: &'t str,
    records: Vec<Record<'t>>,
    error_lines: Vec<u32>,
    /// Each with its first line.
    pub(crate) comments: Vec<(Range<u32>, u32)>,
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    document: &'t Document<'t>,
    index: u32,
}

impl<'t> Document<'t> {
    /// `lines_before` is for text that was taken from the middle of a file.
    pub(crate) fn new(tree: &'t Tree, text: &'t str, lines_before: u32) -> Option<Self> {
        let (mut cursor, has_errors) = (tree.walk(), tree.root_node().has_error());
        let (mut records, mut open, mut error_lines, mut comments) =
            (Vec::with_capacity(text.len() / 8), Vec::new(), Vec::new(), Vec::new());
        loop {
            let node = cursor.node();
            let (is_named, kind) = (node.is_named(), node.kind());
            let line = |row: usize| row as u32 + 1 + lines_before;
            if has_errors && (node.is_error() || node.is_missing()) {
                error_lines.push(line(node.start_position().row));
            }
            let is_kept = if is_named {
                !kind.ends_with("comment")
            } else {
                !matches!(kind, "(" | ")" | "{" | "}" | "[" | "]" | "," | ";" | "." | ":" | "::")
            };
            if is_kept {
                let (field, range) = (cursor.field_name().unwrap_or_default(), node.range());
                let (bytes, lines) = (
                    range.start_byte as u32..range.end_byte as u32,
                    [line(range.start_point.row), line(range.end_point.row)],
                );
                records.push(Record {
                    kind,
                    field,
                    is_named,
                    bytes,
                    lines,
                    end: records.len() as u32 + 1,
                });
                if cursor.goto_first_child() {
                    open.push(records.len() - 1);
                    if open.len() > MAX_DEPTH {
                        return None;
                    }
                    continue;
                }
            } else if is_named {
                comments.push((
                    node.start_byte() as u32..node.end_byte() as u32,
                    line(node.start_position().row),
                ));
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else {
                    return Some(Self { text, records, error_lines, comments });
                };
                records[parent].end = records.len() as u32;
                cursor.goto_parent();
            }
        }
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    pub(crate) fn error_lines(&self) -> Vec<u32> {
        let mut lines = self.error_lines.clone();
        lines.dedup();
        lines
    }
}

impl<'t> Node<'t> {
    fn record(self) -> &'t Record<'t> {
        &self.document.records[self.index as usize]
    }

    pub fn kind(self) -> &'t str {
        self.record().kind
    }

    pub fn text(self) -> &'t str {
        let bytes = &self.record().bytes;
        self.document.text.get(bytes.start as usize..bytes.end as usize).unwrap_or_default()
    }

    pub(crate) fn bytes(self) -> Range<u32> {
        self.record().bytes.clone()
    }

    /// Its text up to where `inner` starts.
    pub fn text_before(self, inner: Option<Self>) -> &'t str {
        inner
            .and_then(|inner| {
                self.text().get(..(inner.record().bytes.start - self.record().bytes.start) as usize)
            })
            .unwrap_or(self.text())
    }

    pub fn line(self) -> u32 {
        self.record().lines[0]
    }

    pub fn last_line(self) -> u32 {
        self.record().lines[1]
    }

    /// Its role in its parent, or nothing.
    pub fn field(self) -> &'t str {
        self.record().field
    }

    pub fn is_named(self) -> bool {
        self.record().is_named
    }

    pub(crate) fn all_children(self) -> impl Iterator<Item = Self> {
        let (first, end) = (Self { index: self.index + 1, ..self }, self.record().end);
        let within = move |node: Self| (node.index < end).then_some(node);
        std::iter::successors(within(first), move |node| {
            within(Self { index: node.record().end, ..self })
        })
    }

    /// The named ones.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.all_children().filter(|child| child.is_named())
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn all(self, field: &str) -> impl Iterator<Item = Self> {
        self.all_children().filter(move |child| child.field() == field)
    }

    pub fn get(self, field: &str) -> Option<Self> {
        self.all(field).next()
    }

    /// The named children of the child in `field`.
    pub fn within(self, field: &str) -> impl Iterator<Item = Self> {
        self.get(field).into_iter().flat_map(Self::children)
    }

    /// The first child of this kind, which may be a keyword.
    pub fn find(self, kind: &str) -> Option<Self> {
        self.all_children().find(|child| child.kind() == kind)
    }

    pub fn has(self, kind: &str) -> bool {
        self.find(kind).is_some()
    }
}
