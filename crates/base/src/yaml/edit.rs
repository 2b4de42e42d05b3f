//! Edits that remove and insert YAML in the layout that the document has.

use std::ops::Range;

use super::{Document, Node, Style, Value, spell};
use crate::text::{self, Edit, Obstacle, Splice, above_comments, line_start, lines_of};

impl Document {
    /// Gives a scalar a new value, in the quotes that it has.
    pub fn replace(&self, node: &Node, value: &str) -> Splice {
        Splice { range: node.range.clone(), text: self.quotes(node).around(value) }
    }

    /// Removes one item of the list under `key`. A list that loses its last becomes `[]`.
    pub fn remove_item(&self, key: &Node, list: &Node, index: usize) -> Edit {
        let key = self.defining_key(list).unwrap_or(key);
        let item = self.extent(&list.items()[index]);
        let splices = match (&list.value, list.style) {
            (Value::Sequence(items), Style::Flow) => {
                let items: Vec<_> = items.iter().map(|item| self.extent(item)).collect();
                return Edit::from(text::remove_listed(&self.text, &items, index))
                    .claiming(&list.range);
            }
            (Value::Sequence(items), _) if items.len() == 1 => vec![
                Splice::insert(self.after_colon(key), " []"),
                Splice::remove(self.item_lines(&item)),
            ],
            (Value::Sequence(_), _) => vec![Splice::remove(self.item_lines(&item))],
            _ => vec![Splice { range: item, text: "[]".to_owned() }],
        };
        // The first item goes on its own, after the others, so that an emptied list is noticed.
        if index == 0 { Edit::of(splices).claiming(&list.range) } else { Edit::of(splices) }
    }

    /// Removes the entry of `mapping` that has this key.
    pub fn remove_entry(&self, mapping: &Node, key: &Node) -> Result<Edit, Obstacle> {
        let own: Vec<_> = self.own_entries(mapping).collect();
        let ranges: Vec<_> = own.iter().map(|entry| entry_range(entry)).collect();
        let index = own.iter().position(|(other, _)| other.range == key.range);
        let index = index.ok_or("it comes from another mapping, through `<<`")?;
        let entry = &ranges[index];
        let starts_its_line = self.text[line_start(&self.text, entry.start)..entry.start].trim();
        let splice = match ranges.get(index + 1) {
            _ if mapping.style == Style::Flow => text::remove_listed(&self.text, &ranges, index),
            _ if starts_its_line.is_empty() => Splice::remove(lines_of(&self.text, entry)),
            // The next entry moves up behind the `-`.
            Some(next) => Splice::remove(entry.start..next.start),
            None => Splice { range: entry.clone(), text: "{}".to_owned() },
        };
        if mapping.style == Style::Flow || index == 0 {
            return Ok(Edit::from(splice).claiming(&mapping.range));
        }
        Ok(splice.into())
    }

    /// The entries that are written in a mapping, and not merged into it.
    pub fn own_entries<'a>(&self, mapping: &'a Node) -> impl Iterator<Item = &'a (Node, Node)> {
        mapping.entries().iter().filter(|(key, _)| mapping.range.contains(&key.range.start))
    }

    /// Inserts an item before `index` of the list under `key`. Its first line follows the `-`.
    pub fn insert_item(
        &self,
        key: &Node,
        list: &Node,
        index: usize,
        lines: &[String],
    ) -> Result<Edit, Obstacle> {
        let key = self.defining_key(list).unwrap_or(key);
        let items = list.items();
        let laid_out = |dash: &str| {
            let margins =
                std::iter::once(dash.to_owned()).chain(std::iter::repeat(" ".repeat(dash.len())));
            let with_margin = |(margin, line): (String, &String)| match line.as_str() {
                "" => String::new(),
                line => margin + line,
            };
            margins.zip(lines).map(with_margin).collect::<Vec<_>>()
        };
        let splices = match (&list.value, list.style, lines) {
            (Value::Sequence(_), Style::Block, _) => {
                let neighbour = self.item_lines(&self.extent(&items[index.min(items.len() - 1)]));
                let at = if index < items.len() {
                    above_comments(&self.text, neighbour.start)
                } else {
                    neighbour.end
                };
                let dash = format!("{}- ", text::indentation(&self.text, neighbour.start));
                let at = self.outside_blocks(at, key);
                return Ok(Splice::lines(&self.text, at, laid_out(&dash)).into());
            }
            (Value::Sequence(_), _, [line]) if !items.is_empty() => {
                let items: Vec<_> = items.iter().map(|item| self.extent(item)).collect();
                text::insert_listed(&self.text, &items, index, &flow_item(line))
            }
            (_, _, [line]) if list.style == Style::Flow && self.is_in_flow(key) => {
                vec![Splice::insert(list.range.start + 1, flow_item(line))]
            }
            (Value::Mapping(_), ..) => return Err("it should be a list".to_owned()),
            _ if self.is_in_flow(key) || list.style == Style::Flow && !items.is_empty() => {
                return Err("it is written in brackets, where this entry does not fit".to_owned());
            }
            _ if list.alias.is_some() => return Err("it is an alias of one value".to_owned()),
            _ => self.open_list(key, list, laid_out)?,
        };
        Ok(Edit::of(splices).claiming(&list.range))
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
        let old = start..if self.is_unwritten(list) { start } else { list.range.end.max(start) };
        if self.text[old.clone()].contains('#') {
            return Err("a comment stands where the list would have to be rewritten".to_owned());
        }
        let kept =
            lone.map(|lone| format!("{}{dash}{}", text::line_ending(&self.text), &self.text[lone]));
        let below =
            Splice::lines(&self.text, text::next_line(&self.text, old.end), laid_out(&dash));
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
        let is_own = |(key, _): &&(Node, Node)| mapping.range.contains(&key.range.start);
        let (column, end, anchor) = match (mapping.entries().first(), owner) {
            (Some(_), _) if mapping.style == Style::Block => {
                let end =
                    after.filter(is_own).map_or(mapping.range.end, |own| entry_range(own).end);
                (self.column_at(mapping.range.start), end, mapping)
            }
            (None, Some(owner)) if self.is_unwritten(mapping) => {
                (self.column(owner) + self.layout().step, owner.range.end, owner)
            }
            _ => return Err("it is not a block mapping that an entry can be added to".to_owned()),
        };
        let below = lines_of(&self.text, &(anchor.range.start..end)).end;
        let at = self.outside_blocks(below, self.defining_key(mapping).or(owner).unwrap_or(anchor));
        let indented = lines.iter().map(|line| match line.as_str() {
            "" => String::new(),
            line => format!("{}{line}", " ".repeat(column)),
        });
        Ok(Splice::lines(&self.text, at, indented).into())
    }

    /// Inserts `lines` above the entry that has this key, if that starts a line of its own.
    pub fn insert_entry_before(&self, owner: &Node, next: &Node, lines: &[String]) -> Option<Edit> {
        let start = line_start(&self.text, next.range.start);
        let margin = text::indentation(&self.text, next.range.start);
        let at = above_comments(&self.text, start);
        let fits = next.range.start == start + margin.len()
            && !self.is_in_flow(next)
            && self.outside_blocks(at, owner) == at;
        let indented = lines.iter().map(|line| format!("{margin}{line}"));
        fits.then(|| Splice::lines(&self.text, at, indented).into())
    }

    /// The bytes of an item, with its anchor.
    pub fn extent(&self, item: &Node) -> Range<usize> {
        let Range { start, end } = item.written();
        let before = self.text[..start].trim_end_matches(' ');
        let word = before.rfind([' ', '[', ',', '\n']).map_or(0, |space| space + 1);
        (if before[word..].starts_with('&') { word } else { start })..end
    }

    /// The lines of a block item, from that of its `-`.
    pub fn item_lines(&self, item: &Range<usize>) -> Range<usize> {
        let dash = self.text[..item.start].trim_end().len().saturating_sub(1);
        let start = if self.text.as_bytes().get(dash) == Some(&b'-') { dash } else { item.start };
        lines_of(&self.text, &(start..item.end))
    }

    pub fn column(&self, key: &Node) -> usize {
        self.column_at(key.range.start)
    }

    fn column_at(&self, offset: usize) -> usize {
        offset - line_start(&self.text, offset)
    }

    /// Whether nothing at all follows a key, not even `null`.
    pub fn is_unwritten(&self, value: &Node) -> bool {
        value.is_null() && !self.text[value.range.clone()].starts_with(['~', 'n', 'N'])
    }

    /// Where a value would start on the line of its key: past the colon, and past an anchor.
    pub fn after_colon(&self, key: &Node) -> usize {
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

/// From the start of an entry's key to the end of its value.
pub fn entry_range((key, value): &(Node, Node)) -> Range<usize> {
    key.range.start..value.written().end.max(key.range.end)
}

/// A line that was spelled for a block list, as an item between brackets.
fn flow_item(line: &str) -> String {
    let is_ready =
        line.starts_with(['"', '\'', '*', '[']) || line.starts_with('{') && !line.starts_with("{{");
    if is_ready { line.to_owned() } else { spell(line, true) }
}
