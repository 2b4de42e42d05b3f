//! Changes a manifest's text, one small edit at a time, until it says what new data does. Comments,
//! order, quotes and flow style stay. An anchored value is edited if all its users want the same,
//! and is otherwise copied to where it must differ.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use base::finding::Position;
use base::requirement::family;
use base::text::{self, Obstacle, Splice};
use base::yaml::{self, Document, Duplicates, Node, Style, entry_range};

use super::print::{Comments, entry, flow, flow_key};
use super::{KeyPath, below, is_anchor_holder};

/// A value of the text, with what the data wants there.
#[derive(Clone)]
struct Spot<'a> {
    path: KeyPath,
    /// From the root down to the value, each node with the key that it stands under.
    trail: Vec<(Option<&'a Node>, &'a Node)>,
    wanted: &'a Value,
}

impl<'a> Spot<'a> {
    fn node(&self) -> &'a Node {
        self.trail[self.trail.len() - 1].1
    }

    fn key(&self) -> Option<&'a Node> {
        self.trail[self.trail.len() - 1].0
    }

    /// The values inside it that the data keeps, changed or not.
    fn children(&self) -> Vec<Self> {
        let child = |name: &str, key, node, wanted| Self {
            path: below(&self.path, &[name]),
            trail: [&self.trail[..], &[(key, node)]].concat(),
            wanted,
        };
        match (&self.node().value, self.wanted) {
            (yaml::Value::Mapping(entries), Value::Object(wanted)) => entries
                .iter()
                .filter_map(|(key, node)| {
                    Some(child(key.text()?, Some(key), node, wanted.get(key.text()?)?))
                })
                .collect(),
            (yaml::Value::Sequence(items), Value::Array(wanted))
                if items.len() == wanted.len() && !has_moved_item(items, wanted) =>
            {
                items
                    .iter()
                    .zip(wanted)
                    .enumerate()
                    .map(|(index, (node, wanted))| child(&index.to_string(), None, node, wanted))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The outermost place on the way here that is an alias, or a key that `<<` brings in.
    fn first_borrowed(&self) -> Option<usize> {
        let is_merged = |depth: usize| {
            self.trail[depth]
                .0
                .is_some_and(|key| !self.trail[depth - 1].1.range.contains(&key.range.start))
        };
        (1..self.trail.len())
            .find(|depth| self.trail[*depth].1.alias.is_some() || is_merged(*depth))
    }
}

fn says(node: &Node, wanted: &Value) -> bool {
    match (&node.value, wanted) {
        (yaml::Value::Sequence(items), Value::Array(wanted)) => {
            items.len() == wanted.len()
                && items.iter().zip(wanted).all(|(item, wanted)| says(item, wanted))
        }
        (yaml::Value::Mapping(entries), Value::Object(wanted)) => {
            entries.len() == wanted.len()
                && entries.iter().all(|(key, value)| {
                    wanted
                        .get(key.text().unwrap_or_default())
                        .is_some_and(|wanted| says(value, wanted))
                })
        }
        (_, Value::Null) => node.is_null(),
        (_, Value::String(text)) => node.text() == Some(text),
        (_, Value::Bool(_) | Value::Number(_)) => node.text() == Some(&wanted.to_string()),
        _ => false,
    }
}

/// Whether an item that differs from the one in its place is wanted in another.
fn has_moved_item(items: &[Node], wanted: &[Value]) -> bool {
    let differing = || items.iter().zip(wanted).filter(|(item, wanted)| !says(item, wanted));
    differing().any(|(item, _)| differing().any(|(_, wanted)| says(item, wanted)))
}

pub fn rewrite(original: &str, wanted: &Value) -> Result<String, (Obstacle, Position)> {
    let (mut text, mut tried, mut at) =
        (original.to_owned(), HashSet::new(), Position { line: 1, column: 1, width: 1 });
    loop {
        let document = Document::parse(text.clone(), Duplicates::Refuse)
            .map_err(|finding| (format!("the edit would break it ({})", finding.message), at))?;
        let root = Spot { path: Vec::new(), trail: vec![(None, &document.root)], wanted };
        let Some(spot) = first_difference(&root) else { return Ok(text) };
        at = spot.key().unwrap_or(spot.node()).position;
        let splices = Rewriter { document: &document, root: &root }
            .next_edit(&spot)
            .map_err(|obstacle| (obstacle, at))?;
        let splices: Vec<_> = splices
            .iter()
            .cloned()
            .chain(document.mend_anchors(&splices))
            .map(|splice| keeping_comments(&document, splice))
            .collect();
        let edited = text::splice(&text, &splices);
        if !tried.insert(std::mem::replace(&mut text, edited))
            || text.len() > 4 * (original.len() + wanted.to_string().len())
        {
            return Err(("its anchors undo the edit".to_owned(), at));
        }
    }
}

/// The innermost value that differs, and has no child that does.
fn first_difference<'a>(spot: &Spot<'a>) -> Option<Spot<'a>> {
    let differing = spot.children().into_iter().find(|child| !says(child.node(), child.wanted));
    let is_done = || {
        spot.path.is_empty()
            && spot
                .node()
                .entries()
                .iter()
                .filter(|(key, _)| !key.text().is_some_and(is_anchor_holder))
                .count()
                == spot.children().len()
            && spot.wanted.as_object().is_some_and(|wanted| wanted.len() == spot.children().len())
    };
    match differing {
        Some(child) => first_difference(&child),
        None if is_done() => None,
        None => Some(spot.clone()),
    }
}

struct Rewriter<'a> {
    document: &'a Document,
    root: &'a Spot<'a>,
}

impl<'a> Rewriter<'a> {
    fn next_edit(&self, spot: &Spot<'a>) -> Result<Vec<Splice>, Obstacle> {
        let others = if self.document.appearances(spot.node()) > 1 {
            self.users_of(spot.node())
        } else {
            Vec::new()
        };
        if let Some(rival) = others.iter().find(|other| other.wanted != spot.wanted) {
            // The one that is written elsewhere gets the copy.
            let borrower =
                [spot, rival].into_iter().find_map(|spot| Some((spot, spot.first_borrowed()?)));
            let (borrower, depth) =
                borrower.ok_or("an anchor shares it with a value that must stay")?;
            return self.copy(borrower, depth);
        }
        match (&spot.node().value, spot.wanted) {
            (yaml::Value::Mapping(_), Value::Object(wanted))
                if !wanted.is_empty() || spot.node().style == Style::Flow =>
            {
                self.edit_mapping(spot, wanted)
            }
            (yaml::Value::Sequence(items), Value::Array(wanted))
                if !items.is_empty() && spot.key().is_some() =>
            {
                self.edit_list(spot, items, wanted)
            }
            (yaml::Value::Scalar(_), Value::String(text))
                if spot.node().text().is_some() && spot.node().style != Style::Block =>
            {
                Ok(vec![self.document.replace(spot.node(), text)])
            }
            _ => self.replace(spot),
        }
    }

    /// Every place that has this very node, as far as the data keeps it.
    fn users_of(&self, node: &Node) -> Vec<Spot<'a>> {
        let is_it = |other: &Node| {
            other.range == node.range
                && std::mem::discriminant(&other.value) == std::mem::discriminant(&node.value)
        };
        let (mut pending, mut users) = (vec![self.root.clone()], Vec::new());
        while let Some(spot) = pending.pop() {
            if is_it(spot.node()) {
                users.push(spot);
            } else if spot.node().descendants().any(is_it) {
                let mut children = spot.children();
                // In a list that gains or loses items, one that is kept as it is must stay so.
                if let (true, yaml::Value::Sequence(items), Value::Array(wanted)) =
                    (children.is_empty(), &spot.node().value, spot.wanted)
                {
                    let kept = items.iter().filter_map(|item| {
                        Some((item, wanted.iter().find(|wanted| says(item, wanted))?))
                    });
                    children.extend(kept.map(|(item, wanted)| Spot {
                        trail: [&spot.trail[..], &[(None, item)]].concat(),
                        wanted,
                        ..spot.clone()
                    }));
                }
                pending.extend(children);
            }
        }
        users
    }

    /// Writes out, at `depth` of a spot's trail, what an alias or `<<` has brought there.
    fn copy(&self, spot: &Spot<'a>, depth: usize) -> Result<Vec<Splice>, Obstacle> {
        let ((key, node), (owner, mapping)) = (spot.trail[depth], spot.trail[depth - 1]);
        match key.filter(|key| !mapping.range.contains(&key.range.start)) {
            Some(key) => self.insert_entry(
                owner,
                mapping,
                None,
                vec![format!(
                    "{}: {}",
                    self.document.inline(key, true),
                    self.document.inline(node, true)
                )],
            ),
            None => {
                Ok(vec![Splice { range: node.written(), text: self.document.inline(node, true) }])
            }
        }
    }

    fn edit_mapping(
        &self,
        spot: &Spot<'a>,
        wanted: &serde_json::Map<String, Value>,
    ) -> Result<Vec<Splice>, Obstacle> {
        let mapping = spot.node();
        if let Some((index, (name, value))) =
            wanted.iter().enumerate().find(|(_, (name, _))| mapping.entry(name).is_none())
        {
            if let Some(old) = self.key_renamed_to(mapping, name, wanted) {
                return Ok(vec![self.document.replace(old, name)]);
            }
            let path = below(&spot.path, &[name]);
            let lines = if mapping.style == Style::Flow {
                vec![format!("{}: {}", flow_key(name), flow(value))]
            } else {
                entry(&path, value, &Comments::new())
            };
            let after = wanted.keys().take(index).rev().find_map(|name| mapping.entry(name));
            let first = self
                .document
                .own_entries(mapping)
                .next()
                .filter(|_| index == 0 && mapping.style == Style::Block);
            return match first.zip(spot.key()).and_then(|((first, _), owner)| {
                self.document.insert_entry_before(owner, first, &lines)
            }) {
                Some(edit) => Ok(edit.splices),
                None => self.insert_entry(spot.key(), mapping, after, lines),
            };
        }
        let is_surplus = |name: &str| {
            let holds_anchors = spot.path.is_empty() && is_anchor_holder(name);
            !wanted.contains_key(name) && !holds_anchors
        };
        let surplus =
            mapping.entries().iter().find(|(key, _)| is_surplus(key.text().unwrap_or_default()));
        match surplus.map(|(key, _)| self.document.remove_entry(mapping, key)) {
            Some(Ok(edit)) => Ok(edit.splices),
            _ => self.replace(spot),
        }
    }

    /// The key of a dependency that is renamed to `new`. Its entry keeps its place and its comments.
    fn key_renamed_to<'n>(
        &self,
        mapping: &'n Node,
        new: &str,
        wanted: &serde_json::Map<String, Value>,
    ) -> Option<&'n Node> {
        let renamed = self.root.wanted.get("renamed")?.as_object()?;
        let (old, _) = renamed.iter().find(|(_, name)| *name == new)?;
        let is_old = |name: &str| family(name) == family(old) && !wanted.contains_key(name);
        self.document
            .own_entries(mapping)
            .map(|(key, _)| key)
            .find(|key| key.text().is_some_and(is_old))
    }

    fn insert_entry(
        &self,
        owner: Option<&Node>,
        mapping: &Node,
        after: Option<&(Node, Node)>,
        lines: Vec<String>,
    ) -> Result<Vec<Splice>, Obstacle> {
        if mapping.style != Style::Flow {
            return Ok(self.document.insert_entry(owner, mapping, after, &lines)?.splices);
        }
        let own: Vec<_> = self.document.own_entries(mapping).map(entry_range).collect();
        let inside = self.document.text[mapping.range.start + 1..mapping.range.end - 1].trim_end();
        if own.is_empty() {
            let comma = if inside.trim().is_empty() { "" } else { ", " };
            return Ok(vec![Splice::insert(
                mapping.range.start + 1 + inside.len(),
                format!("{comma}{}", lines.concat()),
            )]);
        }
        let place = after
            .and_then(|after| own.iter().position(|range| *range == entry_range(after)))
            .map_or(own.len(), |index| index + 1);
        Ok(text::insert_listed(&self.document.text, &own, place, &lines.concat()))
    }

    fn edit_list(
        &self,
        spot: &Spot<'a>,
        items: &[Node],
        wanted: &[Value],
    ) -> Result<Vec<Splice>, Obstacle> {
        let (key, list) = (spot.key().unwrap_or(spot.node()), spot.node());
        let index =
            items.iter().zip(wanted).take_while(|(item, wanted)| says(item, wanted)).count();
        let is_kept = items.get(index).is_some_and(|item| {
            wanted[index.min(wanted.len())..].iter().any(|wanted| says(item, wanted))
        });
        let comes_later = wanted.get(index).is_some_and(|wanted| {
            items[index.min(items.len())..].iter().any(|item| says(item, wanted))
        });
        match wanted.get(index) {
            Some(new)
                if index == items.len()
                    || is_kept && !comes_later
                    || !comes_later && items.len() < wanted.len() =>
            {
                let is_quoted = matches!(items[0].style, Style::DoubleQuoted)
                    && items.iter().all(|item| {
                        item.style == items[0].style
                            && item.text().is_some_and(|text| !text.contains(','))
                    });
                let spelled = match new.as_str() {
                    Some(text) if is_quoted => yaml::double_quoted(text, |_| false),
                    _ => flow(new),
                };
                Ok(self.document.insert_item(key, list, index, &[spelled])?.splices)
            }
            _ => Ok(self.document.remove_item(key, list, index).splices),
        }
    }

    /// Writes a value anew, where it is defined.
    fn replace(&self, spot: &Spot<'a>) -> Result<Vec<Splice>, Obstacle> {
        let (document, node, new) = (self.document, spot.node(), flow(spot.wanted));
        match spot.key() {
            _ if spot.path.is_empty() => {
                Err("it takes keys from elsewhere through `<<`".to_owned())
            }
            Some(key) if document.is_unwritten(node) => {
                Ok(vec![Splice::insert(document.after_colon(key), format!(" {new}"))])
            }
            _ if node.style != Style::Block => {
                Ok(vec![Splice { range: node.range.clone(), text: new }])
            }
            Some(key) if node.alias.is_none() => {
                let end = document.text[..node.range.end].trim_end().len();
                Ok(vec![Splice { range: document.after_colon(key)..end, text: format!(" {new}") }])
            }
            _ => spot
                .first_borrowed()
                .map_or(Ok(vec![Splice { range: node.range.clone(), text: new }]), |depth| {
                    self.copy(spot, depth)
                }),
        }
    }
}

/// The splice, with the comments that it would remove kept on lines of their own.
fn keeping_comments(document: &Document, mut splice: Splice) -> Splice {
    let source = &document.text;
    if !source[splice.range.clone()].contains('#') {
        return splice;
    }
    let nodes = document
        .root
        .descendants()
        .flat_map(|node| node.entries().iter().map(|(key, _)| key).chain([node]));
    let scalars: Vec<Range<usize>> =
        nodes.filter(|node| node.text().is_some()).map(|node| node.range.clone()).collect();
    let (ending, margin) =
        (text::line_ending(source), text::indentation(source, splice.range.start));
    let mut comments = Vec::new();
    let mut from = splice.range.start;
    while let Some(at) = source[from..splice.range.end].find('#').map(|offset| from + offset) {
        from = at + 1;
        if !scalars.iter().any(|scalar| scalar.contains(&at)) {
            from = text::next_line(source, at).min(splice.range.end);
            comments.push(format!("{margin}{}", source[at..from].trim_end()));
        }
    }
    let ends_a_line = source[..splice.range.end].ends_with('\n');
    let is_last_on_line =
        source[splice.range.end..].trim_start_matches(' ').starts_with(['\r', '\n', '#'])
            || splice.range.end == source.len();
    if splice.range.start == text::line_start(source, splice.range.start)
        && (ends_a_line || is_last_on_line)
    {
        splice.text.extend(comments.iter().map(|comment| format!("{comment}{ending}")));
    } else if !comments.is_empty() {
        splice.text.extend(comments.iter().map(|comment| format!("{ending}{comment}")));
        splice.text += &if ends_a_line {
            ending.to_owned()
        } else if is_last_on_line {
            String::new()
        } else {
            format!("{ending}{margin}  ")
        };
    }
    splice
}
