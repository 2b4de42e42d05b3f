//! Keeps anchors in step with edits: none that an alias needs is lost, and none is left unused.

use std::ops::Range;

use indexmap::IndexMap;

use super::{Document, Node, Style, Value, double_quoted};
use crate::text::{Splice, line_start};

impl Document {
    /// The splices that `splices` make necessary. An anchor that they remove moves to its first
    /// remaining alias, and one whose aliases they all remove goes.
    pub fn mend_anchors(&self, splices: &[Splice]) -> Vec<Splice> {
        let is_removed =
            |range: &Range<usize>| splices.iter().any(|splice| splice.range.contains(&range.start));
        let is_rewritten =
            |token: &str| splices.iter().any(|splice| has_token(&splice.text, token));
        let mut by_anchor: IndexMap<_, Vec<&Node>> = IndexMap::new();
        for alias in &self.aliases {
            by_anchor.entry(self.anchor_of(alias)).or_default().push(alias);
        }
        let mut mended = Vec::new();
        for (anchor, aliases) in by_anchor {
            let Some(anchor) = anchor else { continue };
            let (token, alias_token) =
                (&self.text[anchor.clone()], &self.text[aliases[0].written()]);
            let left: Vec<_> =
                aliases.iter().filter(|alias| !is_removed(&alias.written())).collect();
            match left.first() {
                Some(heir) if is_removed(&anchor) && !is_rewritten(token) => {
                    let value = self.inline(heir, self.is_flow_at(heir.written().start));
                    let text = if left.len() > 1 { format!("{token} {value}") } else { value };
                    mended.push(Splice { range: heir.written(), text });
                }
                None if !is_removed(&anchor) && !is_rewritten(alias_token) => {
                    mended.push(Splice::remove(self.with_gap(anchor)));
                }
                _ => {}
            }
        }
        mended
    }

    /// The bytes of the `&name` that an alias refers to.
    pub fn anchor_of(&self, alias: &Node) -> Option<Range<usize>> {
        let token = format!("&{}", &self.text[alias.alias.clone()?][1..]);
        let start = self.text[..alias.range.start].rfind(&token)?;
        Some(start..start + token.len())
    }

    /// An anchor with the spaces that part it from its value, or else from its key.
    fn with_gap(&self, anchor: Range<usize>) -> Range<usize> {
        let after = self.text[anchor.end..].trim_start_matches(' ');
        if after.starts_with(['\r', '\n', '#']) {
            let start = self.text[..anchor.start].trim_end_matches(' ').len();
            start.max(line_start(&self.text, anchor.start))..anchor.end
        } else {
            anchor.start..self.text.len() - after.len()
        }
    }

    /// A copy of a value on one line, without anchors or aliases.
    pub fn inline(&self, node: &Node, in_flow: bool) -> String {
        let joined = |items: Vec<String>| items.join(", ");
        match &node.value {
            Value::Scalar(_) if node.is_null() => "null".to_owned(),
            Value::Scalar(value) => {
                let written = &self.text[node.range.clone()];
                let needs_quotes =
                    node.style == Style::Plain && in_flow && written.contains([',', '[', '{']);
                if needs_quotes || written.contains('\n') || node.style == Style::Block {
                    double_quoted(value, |_| false)
                } else {
                    written.to_owned()
                }
            }
            Value::Sequence(items) => {
                format!("[{}]", joined(items.iter().map(|item| self.inline(item, true)).collect()))
            }
            Value::Mapping(entries) => {
                let entry = |(key, value): &(Node, Node)| {
                    format!("{}: {}", self.inline(key, true), self.inline(value, true))
                };
                format!("{{{}}}", joined(entries.iter().map(entry).collect()))
            }
        }
    }
}

/// Whether a text holds `&name` or `*name`, and not just a longer name that starts like it.
fn has_token(text: &str, token: &str) -> bool {
    let ends_there =
        |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "_-".contains(c));
    text.match_indices(token).any(|(at, _)| ends_there(&text[at + token.len()..]))
}
