//! Builds the tree from parser events, within limits.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StructureStyle};

use super::{Node, Style, Value};
use crate::finding::{Finding, Position};
use crate::rules::input::{DUPLICATE_KEY, LIMIT, SYNTAX};
use crate::text::BOM;

const MAX_DEPTH: usize = 64;
pub const MAX_NODES: usize = 2_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duplicates {
    Refuse,
    /// For `meta.yaml`, where selectors choose between entries with one key, and for
    /// `dependencies.yaml`, where the last one counts.
    Keep,
}

/// What a node amounts to once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Weight {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

struct Open {
    start: Span,
    is_mapping: bool,
    style: Style,
    anchor: usize,
    children: Vec<Node>,
    weight: Weight,
}

#[derive(Default)]
struct Builder {
    /// The length of the byte order mark, which the parser does not see.
    offset: usize,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Weight)>,
    total: Weight,
    root: Option<Node>,
    aliases: Vec<Node>,
    first_tag: Option<Position>,
}

pub struct Parsed {
    pub root: Node,
    /// Every alias in the order written, those behind `<<` included.
    pub aliases: Vec<Node>,
    /// The first value that has a `!tag`.
    pub first_tag: Option<Position>,
}

/// Parses one document. A failure is placed as if in the manifest.
pub fn parse(text: &str, duplicates: Duplicates) -> Result<Parsed, Finding> {
    let body = text.strip_prefix(BOM).unwrap_or(text);
    let mut builder = Builder { offset: text.len() - body.len(), ..Builder::default() };
    for event in Parser::new_from_str(body) {
        let (event, span) = event.map_err(|error| syntax_error(body, &error))?;
        builder.take(event, span, duplicates)?;
    }
    let root = builder.root.unwrap_or_else(|| Node {
        value: Value::Scalar("".into()),
        style: Style::Plain,
        range: 0..0,
        position: Position { line: 1, column: 1, width: 0 },
        alias: None,
    });
    Ok(Parsed { root, aliases: builder.aliases, first_tag: builder.first_tag })
}

fn syntax_error(text: &str, error: &ScanError) -> Finding {
    let marker = error.marker();
    let mut at = Position { line: marker.line(), column: marker.col() + 1, width: 1 };
    let line_at = |number: usize| text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
    let has_tab = |number: usize| line_at(number).trim_start_matches(' ').starts_with('\t');
    // The parser blames a plain scalar for a tab on the line after it.
    if error.info().contains("tab") && !has_tab(at.line) && has_tab(at.line + 1) {
        at = Position { line: at.line + 1, column: 1, width: 1 };
    }
    let cause = error.info();
    let finding = if has_tab(at.line) {
        Finding::new(SYNTAX, "this line is indented with a tab")
            .help("YAML indents with spaces only")
    } else if [at.line, at.line.saturating_sub(1)]
        .iter()
        .any(|line| line_at(*line).contains('\u{a0}'))
    {
        Finding::new(SYNTAX, "this line or the one above holds a no-break space")
            .help("replace it with an ordinary space")
    } else if line_at(at.line).starts_with("```") {
        Finding::new(SYNTAX, "this line is a Markdown fence").help("remove it")
    } else if cause.contains("recursion") || cause.contains("nesting") {
        too_deep()
    } else if ["<<<<<<<", "=======", ">>>>>>>"]
        .iter()
        .any(|mark| text.lines().any(|line| line.starts_with(mark)))
    {
        Finding::new(SYNTAX, "the file holds merge conflict markers")
            .help("resolve the conflict first")
    } else {
        Finding::new(SYNTAX, format!("invalid YAML: {cause}"))
            .help("check the indentation, and quote a value that starts with or holds one of `> * ! , [ {` or `: `")
    };
    finding.at(at)
}

fn too_deep() -> Finding {
    Finding::new(LIMIT, format!("values nest deeper than the limit of {MAX_DEPTH} levels"))
        .help("flatten the structure")
}

fn position(span: Span) -> Position {
    let width = if span.end.line() == span.start.line() { span.len() } else { 1 };
    Position { line: span.start.line(), column: span.start.col() + 1, width }
}

impl Builder {
    fn take(
        &mut self,
        event: Event<'_>,
        span: Span,
        duplicates: Duplicates,
    ) -> Result<(), Finding> {
        if let Event::Scalar { tag: Some(_), .. }
        | Event::SequenceStart { tag: Some(_), .. }
        | Event::MappingStart { tag: Some(_), .. } = event
        {
            self.first_tag.get_or_insert(position(span));
        }
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let weight = Weight { nodes: 1, bytes: value.len(), depth: 0 };
                // The parser spells a value that was left out as `~`.
                let is_blank = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let style = match style {
                    ScalarStyle::Plain { .. } => Style::Plain,
                    ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
                    ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
                    _ => Style::Block,
                };
                let value = Value::Scalar(if is_blank { "" } else { &value }.into());
                let node = Node {
                    value,
                    style,
                    range: self.range(span),
                    position: position(span),
                    alias: None,
                };
                self.charge(weight, span)?;
                self.place(node, weight, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, weight)) = self.anchors.get(&anchor_id).cloned() else {
                    let finding =
                        Finding::new(SYNTAX, "this alias stands inside the value that it names");
                    return Err(finding.help("a value cannot contain itself").at(position(span)));
                };
                self.charge(weight, span)?;
                let alias = Node { alias: Some(self.range(span)), ..node };
                self.aliases.push(alias.clone());
                self.place(alias, weight, 0)
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                self.begin(span, false, style, anchor_id)
            }
            Event::MappingStart { style, anchor_id, .. } => {
                self.begin(span, true, style, anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span, duplicates),
            _ => Ok(()),
        }
    }

    fn range(&self, span: Span) -> std::ops::Range<usize> {
        let range = span.byte_range().unwrap_or_default();
        range.start + self.offset..range.end + self.offset
    }

    fn charge(&mut self, weight: Weight, span: Span) -> Result<(), Finding> {
        self.total.nodes += weight.nodes;
        self.total.bytes += weight.bytes;
        if self.open.len() + weight.depth > MAX_DEPTH {
            return Err(too_deep().at(position(span)));
        }
        if self.total.nodes > MAX_NODES || self.total.bytes > MAX_TEXT_BYTES {
            let message = format!(
                "with aliases expanded, the file is past the limit of {MAX_NODES} values or {} MiB of text",
                MAX_TEXT_BYTES >> 20
            );
            return Err(Finding::new(LIMIT, message)
                .help("look for aliases of aliases")
                .at(position(span)));
        }
        Ok(())
    }

    fn begin(
        &mut self,
        start: Span,
        is_mapping: bool,
        style: StructureStyle,
        anchor: usize,
    ) -> Result<(), Finding> {
        let weight = Weight { nodes: 1, bytes: 0, depth: 1 };
        self.charge(weight, start)?;
        let style = if matches!(style, StructureStyle::Flow) { Style::Flow } else { Style::Block };
        self.open.push(Open { start, is_mapping, style, anchor, children: Vec::new(), weight });
        Ok(())
    }

    fn end(&mut self, span: Span, duplicates: Duplicates) -> Result<(), Finding> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let start = self.range(open.start).start;
        // A block ends with its last value; the parser's mark is past any comments that follow.
        let end = match open.style {
            Style::Flow => self.range(span).end,
            _ => open.children.iter().map(|child| child.written().end).max().unwrap_or(start),
        };
        let value = if open.is_mapping {
            Value::Mapping(entries(open.children, duplicates)?.into())
        } else {
            Value::Sequence(open.children.into())
        };
        let position = Position { width: 1, ..position(open.start) };
        let node = Node { value, style: open.style, range: start..end, position, alias: None };
        self.place(node, open.weight, open.anchor)
    }

    fn place(&mut self, node: Node, weight: Weight, anchor: usize) -> Result<(), Finding> {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.weight.nodes += weight.nodes;
            parent.weight.bytes += weight.bytes;
            parent.weight.depth = parent.weight.depth.max(weight.depth + 1);
            parent.children.push(node);
        } else if !node.is_null() {
            if self.root.is_some() {
                let finding = Finding::new(SYNTAX, "the file holds a second YAML document");
                return Err(finding.help("remove the `---` above this line").at(node.position));
            }
            self.root = Some(node);
        }
        Ok(())
    }
}

/// Pairs keys with values and applies `<<`, whose entries yield to those written beside it.
fn entries(children: Vec<Node>, duplicates: Duplicates) -> Result<Vec<(Node, Node)>, Finding> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        if key.style != Style::Plain || key.text() != Some("<<") {
            entries.push((key, value));
        } else if value.items().iter().all(|source| matches!(source.value, Value::Mapping(_))) {
            merged.extend(value.items().iter().flat_map(Node::entries).cloned());
        } else {
            let finding = Finding::new(SYNTAX, "`<<` takes a mapping, or a list of mappings");
            return Err(finding
                .help("point it at an anchored mapping: `<<: *name`")
                .at(key.position));
        }
    }
    if merged.is_empty() && (duplicates == Duplicates::Keep || entries.len() < 2) {
        return Ok(entries);
    }
    let mut first_lines = HashMap::with_capacity(entries.len());
    for (key, _) in &entries {
        let Some(name) = key.text() else { continue };
        if let (Some(first), Duplicates::Refuse) =
            (first_lines.insert(name, key.position.line), duplicates)
        {
            let finding = Finding::new(
                DUPLICATE_KEY,
                format!("duplicate key `{name}`, first given on line {first}"),
            );
            return Err(finding.help("merge the two, or remove one").at(key.position));
        }
    }
    let mut taken = HashSet::new();
    merged.retain(|(key, _)| {
        key.text()
            .is_none_or(|name| !first_lines.contains_key(name) && taken.insert(name.to_owned()))
    });
    merged.append(&mut entries);
    Ok(merged)
}
