//! YAML as a tree that remembers where each node was written.
//!
//! Scalars keep their spelling (`3.10` stays `3.10`), aliases and `<<` are resolved, and byte
//! ranges let a caller change one node without touching the bytes around it.

mod anchors;
mod de;
mod document;
mod edit;
mod parse;
mod quote;

use std::ops::Range;
use std::rc::Rc;

use crate::finding::Position;

pub use de::{Spanned, choice, deserialize};
pub use document::{Document, Layout};
pub use edit::entry_range;
pub use parse::{Duplicates, MAX_NODES, Parsed, parse};
pub use quote::{Quotes, double_quoted, flow_scalar, is_keyword, scalar, spell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// `|` and `>` scalars, and collections laid out by indentation.
    Block,
    Flow,
}

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Rc<str>),
    Sequence(Rc<[Node]>),
    Mapping(Rc<[(Node, Node)]>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub style: Style,
    /// The bytes that define the value, quotes and brackets included, an anchor left out.
    pub range: Range<usize>,
    pub position: Position,
    /// Where the `*alias` stands, if the value was reached through one.
    pub alias: Option<Range<usize>>,
}

impl Node {
    pub fn is_null(&self) -> bool {
        self.style == Style::Plain
            && matches!(&self.value, Value::Scalar(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// The text of a scalar that is not null.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A mapping's entries; none for anything else.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Mapping(entries) => entries,
            _ => &[],
        }
    }

    /// A sequence's items. Null is an empty list, and any other lone value a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Sequence(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The entry of a mapping. Of several with one key, the last.
    pub fn entry(&self, key: &str) -> Option<&(Node, Node)> {
        self.entries().iter().rfind(|(name, _)| name.text() == Some(key))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The value that `keys` lead to, one inside the other.
    pub fn at(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The items of the list under `key`; none if there is no such key.
    pub fn items_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The entries of the mapping under `key`; none if there is no such key.
    pub fn entries_of(&self, key: &str) -> &[(Node, Node)] {
        self.get(key).map_or(&[], Self::entries)
    }

    /// The node and all values below it, in the order written.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            match &node.value {
                Value::Sequence(items) => pending.extend(items.iter().rev()),
                _ => pending.extend(node.entries().iter().rev().map(|(_, value)| value)),
            }
            Some(node)
        })
    }

    /// How many values it holds, with aliases expanded. A long text counts as several.
    pub fn size(&self) -> usize {
        1 + match &self.value {
            Value::Scalar(text) => text.len() / 64,
            Value::Sequence(items) => items.iter().map(Self::size).sum(),
            Value::Mapping(entries) => {
                entries.iter().map(|(key, value)| key.size() + value.size()).sum()
            }
        }
    }

    /// The bytes that stand at this place in the document: the alias, or else the value.
    pub fn written(&self) -> Range<usize> {
        self.alias.clone().unwrap_or_else(|| self.range.clone())
    }
}
