//! Small changes to a YAML text. Each is parsed again, and refused unless nothing else changed.

use std::ops::Range;

use super::{Node, Style, Value, double_quoted};
use crate::finding::Finding;
use crate::text::{self, Splice, above_comments, line_start, lines_of};

/// Why an edit cannot be made.
pub type Obstacle = String;

pub struct Edit {
    pub splices: Vec<Splice>,
    intent: Intent,
    /// In how many places the change is meant to show, when aliases repeat what it edits.
    pub copies: usize,
}

enum Intent {
    /// Scalars change, wherever aliases repeat them.
    Replace,
    /// The values in these ranges go.
    Remove(Vec<Range<usize>>),
    /// The values of this YAML text appear, once.
    Add(String),
}

impl Edit {
    pub fn replacing(splices: Vec<Splice>) -> Self {
        Self::new(splices, Intent::Replace)
    }

    /// Two removals as one edit.
    pub fn and(&self, other: &Self) -> Option<Self> {
        let (Intent::Remove(ours), Intent::Remove(theirs)) = (&self.intent, &other.intent) else {
            return None;
        };
        Some(Self::new(
            [&self.splices[..], &other.splices].concat(),
            Intent::Remove([&ours[..], theirs].concat()),
        ))
    }

    fn new(splices: Vec<Splice>, intent: Intent) -> Self {
        Self { splices, intent, copies: 1 }
    }
}

pub struct Editor<'a> {
    pub text: &'a str,
    pub root: &'a Node,
    /// Conditional stretches of lines, which new lines must stay out of.
    pub blocks: &'a [Range<usize>],
}

impl Editor<'_> {
    /// Gives a scalar a new value, in the quotes that it has.
    pub fn replace(&self, node: &Node, value: &str) -> Splice {
        let text = match node.style {
            Style::SingleQuoted => format!("'{}'", value.replace('\'', "''")),
            Style::Plain => spell(value, self.is_in_flow(node)),
            _ => double_quoted(value, |_| false),
        };
        Splice { range: node.range.clone(), text }
    }

    fn is_in_flow(&self, wanted: &Node) -> bool {
        descendants(self.root)
            .any(|node| node.style == Style::Flow && node.range.contains(&wanted.range.start))
    }

    /// Removes one item of the list under `key`. A list that loses its last becomes `[]`.
    pub fn remove_item(&self, key: &Node, list: &Node, index: usize) -> Result<Edit, Obstacle> {
        self.check_own(list)?;
        let items: Vec<_> = list.items().iter().map(|item| self.extent(item)).collect();
        let splices = match (&list.value, list.style) {
            (Value::Sequence(_), Style::Flow) => {
                vec![text::remove_listed(self.text, &items, index)]
            }
            (Value::Sequence(_), _) => {
                let emptied =
                    (items.len() == 1).then(|| Splice::insert(self.after_colon(key), " []"));
                emptied
                    .into_iter()
                    .chain([Splice::remove(self.item_lines(&items[index]))])
                    .collect()
            }
            _ => vec![Splice { range: items[index].clone(), text: "[]".to_owned() }],
        };
        Ok(Edit::new(splices, Intent::Remove(vec![items[index].clone()])))
    }

    /// Removes an entry of a block mapping, other than one on the line of a `-`.
    pub fn remove_entry(&self, key: &Node, value: &Node) -> Edit {
        let entry = key.range.start..value.written().end.max(key.range.end);
        Edit::new(vec![Splice::remove(lines_of(self.text, &entry))], Intent::Remove(vec![entry]))
    }

    /// Inserts an item before `index` of the list under `key`. Its first line follows the `-`.
    pub fn insert_item(
        &self,
        key: &Node,
        list: &Node,
        index: usize,
        lines: &[String],
    ) -> Result<Edit, Obstacle> {
        self.check_own(list)?;
        let items: Vec<_> = list.items().iter().map(|item| self.extent(item)).collect();
        let laid_out = |dash: &str| {
            let margins =
                std::iter::once(dash.to_owned()).chain(std::iter::repeat(" ".repeat(dash.len())));
            margins.zip(lines).map(|(margin, line)| margin + line).collect::<Vec<_>>()
        };
        let splices = match (&list.value, list.style, lines) {
            (Value::Sequence(_), Style::Block, _) => {
                let neighbour = self.item_lines(&items[index.min(items.len() - 1)]);
                let at = if index < items.len() {
                    above_comments(self.text, neighbour.start)
                } else {
                    neighbour.end
                };
                let dash = format!("{}- ", text::indentation(self.text, neighbour.start));
                vec![Splice::lines(self.text, self.outside_blocks(at, key), laid_out(&dash))]
            }
            (Value::Sequence(_), _, [line]) if !items.is_empty() => {
                text::insert_listed(self.text, &items, index, &spell(line, true))
            }
            (_, _, [line]) if list.style == Style::Flow && self.is_in_flow(key) => {
                vec![Splice::insert(list.range.start + 1, spell(line, true))]
            }
            (Value::Mapping(_), ..) => return Err("it should be a list".to_owned()),
            _ if self.is_in_flow(key) || list.style == Style::Flow && !items.is_empty() => {
                return Err("it is written in brackets, where this entry does not fit".to_owned());
            }
            _ => self.open_list(key, list, laid_out)?,
        };
        Ok(Edit::new(splices, Intent::Add(laid_out("- ").join("\n"))))
    }

    /// Turns null, `[]` or a lone value into a block list, which ends with the new item.
    fn open_list(
        &self,
        key: &Node,
        list: &Node,
        laid_out: impl Fn(&str) -> Vec<String>,
    ) -> Result<Vec<Splice>, Obstacle> {
        let dash = format!("{}- ", " ".repeat(self.column(key) + self.layout().dash));
        let lone = list.items().first().map(|lone| self.extent(lone));
        // The anchor of a lone value moves with it.
        let start =
            lone.as_ref().map_or(usize::MAX, |lone| self.text[..lone.start].trim_end().len());
        let start = start.min(self.after_colon(key));
        let is_unwritten =
            list.is_null() && !self.text[list.range.clone()].starts_with(['~', 'n', 'N']);
        let old = start..if is_unwritten { start } else { list.range.end.max(start) };
        if self.text[old.clone()].contains('#') {
            return Err("a comment stands where the list would have to be rewritten".to_owned());
        }
        let kept =
            lone.map(|lone| format!("{}{dash}{}", text::line_ending(self.text), &self.text[lone]));
        let below = Splice::lines(self.text, text::next_line(self.text, old.end), laid_out(&dash));
        Ok(vec![Splice { range: old, text: kept.unwrap_or_default() }, below])
    }

    /// Inserts `lines`, which hold whole entries, into a block mapping: after `after`, or at its end.
    /// `owner` is the key that the mapping stands under.
    pub fn insert_entry(
        &self,
        owner: Option<&Node>,
        mapping: &Node,
        after: Option<&(Node, Node)>,
        lines: &[String],
    ) -> Result<Edit, Obstacle> {
        self.check_own(mapping)?;
        let own = |(key, _): &&(Node, Node)| mapping.range.contains(&key.range.start);
        let (column, end, anchor) = match (mapping.entries().iter().find(own), owner) {
            (Some((first, _)), _) if mapping.style == Style::Block => {
                let end = after.filter(own).map_or(mapping.range.end, |(key, value)| {
                    value.written().end.max(key.range.end)
                });
                (self.column(first), end, owner.unwrap_or(first))
            }
            (None, Some(owner)) if mapping.is_null() => {
                (self.column(owner) + self.layout().step, owner.range.end, owner)
            }
            _ => return Err("it is not a block mapping that an entry can be added to".to_owned()),
        };
        let at = self.outside_blocks(lines_of(self.text, &(anchor.range.start..end)).end, anchor);
        let indented = lines.iter().map(|line| format!("{}{line}", " ".repeat(column)));
        Ok(Edit::new(vec![Splice::lines(self.text, at, indented)], Intent::Add(lines.join("\n"))))
    }

    /// Inserts `lines` above the first entry of a block mapping, if that starts a line of its own.
    pub fn insert_first_entry(
        &self,
        owner: &Node,
        mapping: &Node,
        lines: &[String],
    ) -> Option<Edit> {
        let (first, _) = mapping.entries().first()?;
        let (start, margin) = (
            line_start(self.text, first.range.start),
            text::indentation(self.text, first.range.start),
        );
        let at = above_comments(self.text, start);
        let fits = mapping.style == Style::Block
            && mapping.alias.is_none()
            && mapping.range.start == start + margin.len()
            && self.outside_blocks(at, owner) == at;
        let splice =
            Splice::lines(self.text, at, lines.iter().map(|line| format!("{margin}{line}")));
        fits.then(|| Edit::new(vec![splice], Intent::Add(lines.join("\n"))))
    }

    /// How far the document indents a nested mapping, and a list under its key.
    pub fn layout(&self) -> Layout {
        let nested = |wanted: fn(&Value) -> bool| {
            let mut entries = descendants(self.root).flat_map(Node::entries);
            let (key, value) = entries.find(|(_, value)| {
                value.style == Style::Block && value.alias.is_none() && wanted(&value.value)
            })?;
            let first = value
                .entries()
                .first()
                .map_or_else(|| value.items().first(), |(key, _)| Some(key))?;
            text::indentation(self.text, first.written().start).len().checked_sub(self.column(key))
        };
        let step = nested(|value| matches!(value, Value::Mapping(_)))
            .filter(|step| *step > 0)
            .unwrap_or(2);
        Layout { step, dash: nested(|value| matches!(value, Value::Sequence(_))).unwrap_or(step) }
    }

    /// The new text, if parsing it with `parse` shows the intended change and no other.
    pub fn apply(
        &self,
        edit: &Edit,
        parse: impl Fn(&str) -> Result<Node, Finding>,
    ) -> Result<String, Obstacle> {
        let text = text::splice(self.text, &edit.splices);
        let broken =
            |finding: Finding| format!("the edit would break the file ({})", finding.message);
        let reparsed = parse(&text).map_err(broken)?;
        let is_spliced = |range: &Range<usize>| {
            edit.splices
                .iter()
                .any(|splice| splice.range.start <= range.start && range.end <= splice.range.end)
        };
        let (before, after) = (leaves(self.root), leaves(&reparsed));
        let (kept, new): (Vec<_>, _) = match &edit.intent {
            Intent::Replace => {
                let kept: Vec<_> =
                    before.iter().filter(|leaf| !is_spliced(&leaf.node.range)).collect();
                let replaced = before.len() - kept.len();
                (kept, replaced)
            }
            Intent::Remove(ranges) => {
                let is_meant =
                    |leaf: &Range<usize>| ranges.iter().any(|range| range.contains(&leaf.start));
                let is_gone = |leaf: &Leaf<'_>| {
                    is_meant(&leaf.place) || edit.copies > 1 && is_meant(&leaf.node.range)
                };
                (before.iter().filter(|leaf| !is_gone(leaf)).collect(), 0)
            }
            Intent::Add(added) => (
                before.iter().collect(),
                leaves(&parse(added).map_err(broken)?).len() * edit.copies,
            ),
        };
        let mut found = after.iter();
        let is_intact = kept
            .iter()
            .all(|old| found.any(|new| new.keys == old.keys && new.node.text() == old.node.text()));
        if is_intact && after.len() == kept.len() + new {
            Ok(text)
        } else {
            Err("the edit would change other values too, as through an anchor".to_owned())
        }
    }

    /// How often the document holds a value: once, and once more for each alias that leads to it.
    pub fn appearances(&self, wanted: &Node) -> usize {
        let is_it = |node: &&Node| node.range == wanted.range && node.style == wanted.style;
        descendants(self.root).filter(is_it).count()
    }

    fn check_own(&self, node: &Node) -> Result<(), Obstacle> {
        node.alias.as_ref().map_or(Ok(()), |alias| {
            Err(format!(
                "it is the alias `{}`, shared with other places",
                &self.text[alias.clone()]
            ))
        })
    }

    /// The bytes of an item, with its anchor.
    fn extent(&self, item: &Node) -> Range<usize> {
        let Range { start, end } = item.written();
        let before = self.text[..start].trim_end_matches(' ');
        let word = before.rfind([' ', '[', ',', '\n']).map_or(0, |space| space + 1);
        (if before[word..].starts_with('&') { word } else { start })..end
    }

    /// The lines of a block item, from that of its `-`.
    fn item_lines(&self, item: &Range<usize>) -> Range<usize> {
        let dash = self.text[..item.start].trim_end().len().saturating_sub(1);
        let start = if self.text.as_bytes().get(dash) == Some(&b'-') { dash } else { item.start };
        lines_of(self.text, &(start..item.end))
    }

    fn column(&self, key: &Node) -> usize {
        key.range.start - line_start(self.text, key.range.start)
    }

    /// Where a value would start on the line of its key: past the colon, and past an anchor.
    fn after_colon(&self, key: &Node) -> usize {
        let colon = key.range.end + self.text[key.range.end..].find(':').map_or(0, |at| at + 1);
        let anchor = self.text[colon..].trim_start_matches(' ').strip_prefix('&');
        anchor.map_or(colon, |rest| {
            self.text.len() - rest.trim_start_matches(|c: char| !c.is_whitespace()).len()
        })
    }

    /// `at`, or the end of the blocks around it that `anchor` is not in.
    fn outside_blocks(&self, at: usize, anchor: &Node) -> usize {
        let around = self.blocks.iter().filter(|block| {
            block.start < at && at < block.end && !block.contains(&anchor.range.start)
        });
        around.map(|block| block.end).max().unwrap_or(at)
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub step: usize,
    pub dash: usize,
}

/// A dependency or spec, quoted only if it must be. Jinja is left to the recipe's reader.
pub fn spell(value: &str, in_flow: bool) -> String {
    let is_number = value.contains('.') && value.parse::<f64>().is_ok();
    let is_plain = (value.starts_with(|c: char| c.is_ascii_alphanumeric() || "_$".contains(c))
        || value.starts_with("{{"))
        && !(in_flow && value.contains([',', '[', ']', '{', '}']))
        && !is_number
        && ![": ", " #"].iter().any(|mark| value.contains(mark));
    match value {
        _ if is_plain => value.to_owned(),
        _ if value.contains('"') && !value.contains('\'') => format!("'{value}'"),
        _ => double_quoted(value, |_| false),
    }
}

/// A node and all below it, in the order written.
fn descendants(root: &Node) -> impl Iterator<Item = &Node> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        match &node.value {
            Value::Sequence(items) => pending.extend(items.iter().rev()),
            _ => pending.extend(node.entries().iter().rev().map(|(_, value)| value)),
        }
        Some(node)
    })
}

struct Leaf<'a> {
    keys: Vec<Option<&'a str>>,
    node: &'a Node,
    /// Where it stands: the outermost alias on the way to it, or itself.
    place: Range<usize>,
}

fn leaves(root: &Node) -> Vec<Leaf<'_>> {
    fn walk<'a>(
        node: &'a Node,
        keys: &mut Vec<Option<&'a str>>,
        alias: Option<&Range<usize>>,
        leaves: &mut Vec<Leaf<'a>>,
    ) {
        let alias = alias.or(node.alias.as_ref());
        match &node.value {
            Value::Scalar(_) if node.is_null() => {}
            Value::Scalar(_) => leaves.push(Leaf {
                keys: keys.clone(),
                node,
                place: alias.unwrap_or(&node.range).clone(),
            }),
            Value::Sequence(items) => items.iter().for_each(|item| walk(item, keys, alias, leaves)),
            Value::Mapping(entries) => {
                for (key, value) in entries.iter() {
                    keys.push(key.text());
                    walk(value, keys, alias, leaves);
                    keys.pop();
                }
            }
        }
    }
    let mut leaves = Vec::new();
    walk(root, &mut Vec::new(), None, &mut leaves);
    leaves
}
