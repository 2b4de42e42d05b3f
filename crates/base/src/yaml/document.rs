//! A YAML text with its tree. Edits are made together, and checked by parsing the result.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use super::{Duplicates, Node, Parsed, Quotes, Style, Value, parse};
use crate::finding::Finding;
use crate::text::{self, LineStarts, Obstacle, Splice};

pub struct Document {
    pub text: String,
    pub root: Node,
    pub(super) aliases: Vec<Node>,
    /// Conditional stretches of lines, which new lines must stay out of.
    pub(super) blocks: Vec<Range<usize>>,
    lines: LineStarts,
    index: OnceCell<Index>,
}

/// What only a walk of the whole tree can tell about a node.
#[derive(Default)]
struct Index {
    /// For each anchored node and each node inside one: how often the document holds it.
    appearances: HashMap<(Range<usize>, bool), usize>,
    /// The key that each anchored list or mapping is written under.
    keys: HashMap<Range<usize>, Node>,
    /// The outermost collections in brackets or braces, in order.
    flows: Vec<Range<usize>>,
    layout: Layout,
}

/// How far a document indents a nested mapping, and a list under its key.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub step: usize,
    pub dash: usize,
}

/// Tells a node from any other. A block list of one item has that item's bytes.
fn identity(node: &Node) -> (Range<usize>, bool) {
    (node.range.clone(), matches!(node.value, Value::Scalar(_)))
}

impl Document {
    pub fn parse(text: String, duplicates: Duplicates) -> Result<Self, Finding> {
        let parsed = parse(&text, duplicates)?;
        Ok(Self::new(text, parsed, Vec::new()))
    }

    /// `parsed` may come from a masked copy of `text` that has the same offsets.
    pub fn new(text: String, parsed: Parsed, blocks: Vec<Range<usize>>) -> Self {
        let (Parsed { root, aliases, .. }, lines) = (parsed, LineStarts::of(&text));
        Self { text, root, aliases, blocks, lines, index: OnceCell::new() }
    }

    /// The line where a node stands: that of its alias, if it was reached through one.
    pub fn line(&self, node: &Node) -> usize {
        self.line_at(node.written().start)
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.lines.number(offset)
    }

    pub fn quotes(&self, node: &Node) -> Quotes {
        match node.style {
            Style::SingleQuoted => Quotes::Single,
            Style::Plain if self.is_in_flow(node) => Quotes::PlainInFlow,
            Style::Plain => Quotes::Plain,
            _ => Quotes::Double,
        }
    }

    /// Whether a node is written inside brackets or braces.
    pub fn is_in_flow(&self, node: &Node) -> bool {
        self.is_flow_at(node.range.start)
    }

    pub(super) fn is_flow_at(&self, offset: usize) -> bool {
        let flows = &self.index().flows;
        let next = flows.partition_point(|flow| flow.start < offset);
        next > 0 && flows[next - 1].end > offset
    }

    /// How often the document holds a value: once, and once more for each alias that leads to it.
    pub fn appearances(&self, node: &Node) -> usize {
        if self.aliases.is_empty() {
            return 1;
        }
        self.index().appearances.get(&identity(node)).copied().unwrap_or(1)
    }

    /// For a list or mapping that was reached through an alias, the key that it is written under.
    pub(super) fn defining_key(&self, node: &Node) -> Option<&Node> {
        node.alias.as_ref()?;
        self.index().keys.get(&node.range)
    }

    pub fn layout(&self) -> Layout {
        self.index().layout
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index { layout: self.find_layout(), ..Index::default() };
            let flows = self.root.descendants().filter(|node| node.style == Style::Flow);
            index.flows = flows.map(|node| node.range.clone()).collect();
            index.flows.sort_by_key(|flow| flow.start);
            index.flows.dedup_by(|inner, outer| inner.start < outer.end);
            let mut anchored: Vec<_> =
                self.aliases.iter().map(|alias| alias.range.clone()).collect();
            anchored.sort_by_key(|range| (range.start, usize::MAX - range.end));
            anchored.dedup_by(|inner, outer| inner.start < outer.end);
            let is_anchored = |node: &Node| {
                let next = anchored.partition_point(|range| range.start <= node.range.start);
                next > 0 && anchored[next - 1].end >= node.range.end
            };
            for node in self.root.descendants() {
                if is_anchored(node) {
                    *index.appearances.entry(identity(node)).or_default() += 1;
                }
                let defined = node.entries().iter().filter(|(_, value)| value.alias.is_none());
                for (key, value) in defined.filter(|(_, value)| is_anchored(value)) {
                    index.keys.insert(value.range.clone(), key.clone());
                }
            }
            index
        })
    }

    fn find_layout(&self) -> Layout {
        let nested = |wanted: fn(&Value) -> bool| {
            let mut entries = self.root.descendants().flat_map(Node::entries);
            let (key, value) = entries.find(|(_, value)| {
                value.style == Style::Block && value.alias.is_none() && wanted(&value.value)
            })?;
            let first = value.entries().first().map(|(key, _)| key).or(value.items().first())?;
            let margin = text::indentation(&self.text, first.written().start);
            margin.len().checked_sub(self.column(key))
        };
        let step = nested(|value| matches!(value, Value::Mapping(_))).filter(|step| *step > 0);
        let step = step.unwrap_or(2);
        Layout { step, dash: nested(|value| matches!(value, Value::Sequence(_))).unwrap_or(step) }
    }

    /// As `apply`. An anchor that a splice removes moves to the first alias that still needs it.
    pub fn apply_keeping_anchors(
        &self,
        splices: &[Splice],
        parse: impl Fn(&str) -> Result<Parsed, Finding>,
    ) -> Result<String, Obstacle> {
        self.apply(&[splices, &self.mend_anchors(splices)].concat(), parse)
    }

    /// The new text, if `parse` finds in it every value that no splice touched, under its old keys.
    pub fn apply(
        &self,
        splices: &[Splice],
        parse: impl Fn(&str) -> Result<Parsed, Finding>,
    ) -> Result<String, Obstacle> {
        let text = text::splice(&self.text, splices);
        let reparsed = parse(&text)
            .map_err(|finding| format!("the edit would break the file ({})", finding.message))?;
        let mut changed: Vec<_> = splices.iter().map(|splice| splice.range.clone()).collect();
        changed.retain(|range| !range.is_empty());
        changed.sort_by_key(|range| range.start);
        let is_touched = |range: &Range<usize>| {
            let next = changed.partition_point(|changed| changed.start < range.end);
            next > 0 && changed[next - 1].end > range.start
        };
        let mut found = leaves(&reparsed.root, &|_| false).into_iter();
        let kept = leaves(&self.root, &is_touched);
        if kept.iter().all(|old| found.any(|new| new == *old)) {
            Ok(text)
        } else {
            Err("the edit would change other values too".to_owned())
        }
    }
}

type Leaf<'a> = (Vec<Option<&'a str>>, &'a str);

/// Each text in the tree with the keys that lead to it, except where `skip` names its bytes.
fn leaves<'a>(root: &'a Node, skip: &dyn Fn(&Range<usize>) -> bool) -> Vec<Leaf<'a>> {
    let (mut leaves, mut pending) = (Vec::new(), vec![(root, Vec::new())]);
    while let Some((node, keys)) = pending.pop() {
        match &node.value {
            _ if node.is_null() || node.alias.as_ref().is_some_and(skip) => {}
            Value::Scalar(_) if skip(&node.range) => {}
            Value::Scalar(text) => leaves.push((keys, &**text)),
            Value::Sequence(items) => {
                pending.extend(items.iter().rev().map(|item| (item, keys.clone())));
            }
            Value::Mapping(entries) => {
                let entries = entries.iter().rev().filter(|(key, _)| !skip(&key.range));
                pending.extend(
                    entries.map(|(key, value)| (value, [&keys[..], &[key.text()]].concat())),
                );
            }
        }
    }
    leaves
}
