//! A file's whole syntax, in terms that are the same for every language. It owns its text.

mod roles;

use std::ops::Range;

pub use roles::{Role, Slot};

use crate::syntax::{self, Document, Node};

struct Record {
    role: Role,
    slot: Slot,
    bytes: Range<u32>,
    lines: [u32; 2],
    parent: u32,
    /// The index after its last descendant.
    end: u32,
}

/// Brackets, commas and comments are no pieces, so formatting does not change an outline.
pub struct Outline {
    text: String,
    records: Vec<Record>,
    comments: Vec<(Range<u32>, u32)>,
}

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    outline: &'a Outline,
    index: u32,
}

impl PartialEq for Piece<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.outline, other.outline) && self.index == other.index
    }
}

impl Outline {
    pub(crate) fn new(document: &Document, path: &str) -> Self {
        let mut outline = Self {
            text: document.text.to_owned(),
            records: Vec::new(),
            comments: document.comments.clone(),
        };
        outline.add(document.root(), 0, 0, path.to_ascii_lowercase().ends_with(".rs"));
        outline
    }

    /// `shift` is added to the node's offsets, with wrapping. Rust's macros are read if
    /// `has_macros`.
    fn add(&mut self, node: Node, parent: u32, shift: u32, has_macros: bool) {
        let (index, parent_role) = (
            self.records.len(),
            self.records.get(parent as usize).map_or(Role::Other, |record| record.role),
        );
        let role = match node.kind() {
            _ if !node.is_named() => Role::Keyword,
            // Only Python's is a member.
            "attribute" if parent_role == Role::Attribute && has_macros => Role::Other,
            "block" if parent_role == Role::Call => Role::Function,
            kind => roles::role(kind),
        };
        let is_arm_result = has_macros && parent_role == Role::Case && node.field() == "value";
        let slot = if is_arm_result { Slot::Body } else { roles::slot(node.field(), parent_role) };
        let bytes = node.bytes().start.wrapping_add(shift)..node.bytes().end.wrapping_add(shift);
        self.records.push(Record {
            role,
            slot,
            bytes,
            lines: [node.line(), node.last_line()],
            parent,
            end: 0,
        });
        let is_read_again = has_macros
            && node.kind() == "token_tree"
            && parent_role == Role::Call
            && self.add_arguments(node, index as u32, shift);
        let is_inner = |child: &Node| match role {
            Role::Text => ["interpolation", "template_substitution"].contains(&child.kind()),
            Role::Constant | Role::Number | Role::Name => false,
            _ => !is_read_again,
        };
        for child in node.all_children().filter(is_inner) {
            // Go wraps a block's statements in a list.
            let spread = (child.kind() == "statement_list").then(|| child.all_children());
            match spread {
                Some(statements) => {
                    statements.for_each(|inner| self.add(inner, index as u32, shift, has_macros))
                }
                None => self.add(child, index as u32, shift, has_macros),
            }
        }
        self.records[index].end = self.records.len() as u32;
    }

    /// Reads the tokens of an assertion's macro as arguments, and says whether they are such.
    fn add_arguments(&mut self, tokens: Node, index: u32, shift: u32) -> bool {
        const HEAD: &str = "fn f(){f";
        let call = self.records[index as usize].parent as usize;
        let name = &self.text[self.records[call].bytes.start as usize
            ..self.records[index as usize].bytes.start as usize];
        let is_nested = std::iter::successors(Some(call), |at| {
            (*at > 0).then(|| self.records[*at].parent as usize)
        })
        .nth(100)
        .is_some();
        if !name.contains("assert") || is_nested || !tokens.text().starts_with('(') {
            return false;
        }
        let text = format!("{HEAD}{}}}", tokens.text());
        let tree = syntax::parse(&tree_sitter_rust::LANGUAGE.into(), &text)
            .filter(|tree| !tree.root_node().has_error());
        let Some(document) =
            tree.as_ref().and_then(|tree| Document::new(tree, &text, tokens.line() - 1))
        else {
            return false;
        };
        let Some(arguments) = document
            .root()
            .first()
            .and_then(|function| function.get("body")?.first()?.get("arguments"))
        else {
            return false;
        };
        let shift = shift.wrapping_add(tokens.bytes().start).wrapping_sub(HEAD.len() as u32);
        arguments.all_children().for_each(|argument| self.add(argument, index, shift, true));
        true
    }

    /// Without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn root(&self) -> Piece<'_> {
        Piece { outline: self, index: 0 }
    }

    /// Each with its first line.
    pub fn comments(&self) -> impl Iterator<Item = (u32, &str)> {
        self.comments.iter().map(|(bytes, line)| (*line, self.slice(bytes)))
    }

    fn slice(&self, bytes: &Range<u32>) -> &str {
        self.text.get(bytes.start as usize..bytes.end as usize).unwrap_or_default()
    }
}

impl<'a> Piece<'a> {
    fn record(self) -> &'a Record {
        &self.outline.records[self.index as usize]
    }

    fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    pub fn role(self) -> Role {
        self.record().role
    }

    pub fn is(self, role: Role) -> bool {
        self.role() == role
    }

    pub fn slot(self) -> Slot {
        self.record().slot
    }

    pub fn text(self) -> &'a str {
        self.outline.slice(&self.record().bytes)
    }

    /// Its text up to where `inner` starts.
    pub fn text_before(self, inner: Self) -> &'a str {
        self.outline.slice(&(self.record().bytes.start..inner.record().bytes.start))
    }

    /// In the outline's text.
    pub fn bytes(self) -> Range<usize> {
        self.record().bytes.start as usize..self.record().bytes.end as usize
    }

    pub fn line(self) -> u32 {
        self.record().lines[0]
    }

    pub fn last_line(self) -> u32 {
        self.record().lines[1]
    }

    pub fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.record().parent))
    }

    /// The nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(self.parent(), |piece| piece.parent())
    }

    /// Whether `other` is this piece or lies within it.
    pub fn holds(self, other: Self) -> bool {
        std::ptr::eq(self.outline, other.outline)
            && (self.index..self.record().end).contains(&other.index)
    }

    /// Keywords and operators too.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index: u32| (index < self.record().end).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |child| within(child.record().end))
    }

    /// The children that are no keywords or operators.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| !child.is(Role::Keyword))
    }

    pub fn get(self, slot: Slot) -> Option<Self> {
        self.parts().find(|child| child.slot() == slot)
    }

    /// Itself and all within it, in the order of the text.
    pub fn all(self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (self.index..self.record().end).map(move |index| self.at(index))
    }

    /// Those of [`Self::all`] that have a role.
    pub fn each(self, role: Role) -> impl DoubleEndedIterator<Item = Self> + Clone {
        self.all().filter(move |piece| piece.is(role))
    }

    /// Whether it is one word, literal or operator. A text counts even if expressions are set into
    /// it.
    pub fn is_token(self) -> bool {
        self.is(Role::Text)
            || self.record().end == self.index + 1
                && !matches!(self.role(), Role::Block | Role::Arguments)
                && self.slot() != Slot::Parameters
    }

    /// The attributes that stand before it or at its start.
    pub fn attributes(self) -> Vec<Self> {
        // Java keeps them among the modifiers.
        let leading = self.parts().take_while(|part| {
            matches!(self.role(), Role::Function | Role::Type) && part.slot() == Slot::None
        });
        let mut found: Vec<_> = leading
            .flat_map(|part| [part].into_iter().chain(part.parts()))
            .filter(|part| part.is(Role::Attribute))
            .collect();
        let mut next = self;
        while let Some(before) = next
            .previous()
            .filter(|before| before.is(Role::Attribute) && !before.text().starts_with("#!"))
        {
            found.insert(0, before);
            next = before;
        }
        found
    }

    /// The sibling before it.
    pub fn previous(self) -> Option<Self> {
        let parent = self.parent()?;
        let last = self.at(self.index - 1);
        std::iter::once(last).chain(last.ancestors()).take_while(|piece| *piece != parent).last()
    }
}
