//! Changes one value of a `pyproject.toml`, and leaves every other byte alone.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value as Data, json};
use toml_edit::{Item, Key, Table, Value};

use base::text::{self, Edit, Obstacle, Splice};

use super::Pyproject;

/// A string, in the quotes that `like` has where it can be.
fn quoted(value: &str, like: &str) -> String {
    if like.starts_with('\'') && !value.contains('\'') {
        format!("'{value}'")
    } else {
        json!(value).to_string()
    }
}

impl Pyproject {
    /// Sets a string or an array of strings, in place or as a new key.
    pub fn set(&self, keys: &[&str], value: &Data) -> Result<Edit, Obstacle> {
        let edit = Edit::of(set(self, keys, value)?);
        // Another new key may need the same new table.
        Ok(if self.get(keys).is_some() { edit } else { edit.claiming(&(0..self.text().len())) })
    }

    /// Inserts a string before item `index` of an array, which may be empty or missing.
    pub fn insert_string(&self, keys: &[&str], index: usize, new: &str) -> Result<Edit, Obstacle> {
        let ranges: Vec<_> = self.strings(keys).into_iter().map(|(_, range)| range).collect();
        let (Some(first), Some(array)) = (ranges.first(), self.get(keys).and_then(Item::span))
        else {
            return Ok(self.set(keys, &json!([new]))?.claiming(&(0..self.text().len())));
        };
        let new = quoted(new, &self.text()[first.clone()]);
        Ok(Edit::of(text::insert_listed(self.text(), &ranges, index, &new)).claiming(&array))
    }

    pub fn remove_string(&self, keys: &[&str], index: usize) -> Edit {
        let ranges: Vec<_> = self.strings(keys).into_iter().map(|(_, range)| range).collect();
        let array = self.get(keys).and_then(Item::span).unwrap_or_default();
        Edit::from(text::remove_listed(self.text(), &ranges, index)).claiming(&array)
    }

    /// The new text, if it has every value that no splice touched, under its old keys.
    pub fn apply(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        let edited = Self::parse(&self.path, text::splice(self.text(), splices))
            .map_err(|finding| format!("the edit would break the file ({})", finding.message))?;
        let is_touched = |span: &Range<usize>| {
            splices
                .iter()
                .any(|splice| splice.range.start < span.end && span.start < splice.range.end)
        };
        let after = edited.leaves(&|_| false);
        if self.leaves(&is_touched).is_subset(&after) {
            Ok(edited.text().to_owned())
        } else {
            Err("the edit would change other values too".to_owned())
        }
    }

    /// Each plain value with the keys that lead to it, except where `skip` names its bytes.
    fn leaves(&self, skip: &dyn Fn(&Range<usize>) -> bool) -> HashSet<String> {
        let (mut leaves, mut pending) =
            (HashSet::new(), vec![(String::new(), self.document.as_item())]);
        while let Some((keys, item)) = pending.pop() {
            let values: Vec<_> = match (item.as_table_like(), item.as_value()) {
                (Some(table), _) => {
                    pending.extend(table.iter().map(|(key, item)| (format!("{keys}/{key}"), item)));
                    continue;
                }
                (_, Some(Value::Array(items))) => items.iter().collect(),
                (_, value) => value.into_iter().collect(),
            };
            let spans = values.into_iter().filter_map(Value::span).filter(|span| !skip(span));
            leaves.extend(spans.map(|span| format!("{keys}={}", &self.text()[span])));
        }
        leaves
    }
}

/// The data in an item, without its layout.
pub fn data(item: &Item) -> Data {
    fn of_value(value: &Value) -> Data {
        match value {
            Value::String(text) => json!(text.value()),
            Value::Array(items) => items.iter().map(of_value).collect(),
            Value::InlineTable(table) => {
                table.iter().map(|(key, value)| (key, of_value(value))).collect()
            }
            Value::Integer(number) => json!(number.value()),
            Value::Float(number) => json!(number.value()),
            Value::Boolean(flag) => json!(flag.value()),
            Value::Datetime(moment) => json!(moment.value().to_string()),
        }
    }
    let of_table = |table: &Table| table.iter().map(|(key, item)| (key, data(item))).collect();
    match item {
        Item::None => Data::Null,
        Item::Value(value) => of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(of_table).collect::<Vec<Data>>().into(),
    }
}

/// The splices that set a string or an array of strings, in place or as a new key.
fn set(file: &Pyproject, keys: &[&str], value: &Data) -> Result<Vec<Splice>, &'static str> {
    let text = file.text();
    let spell = |like: &str| match value {
        Data::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(|item| quoted(item.as_str().unwrap_or_default(), like))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        _ => quoted(value.as_str().unwrap_or_default(), like),
    };
    if let Some(existing) = file.get(keys) {
        let range = existing
            .as_value()
            .and_then(Value::span)
            .filter(|_| !existing.is_inline_table())
            .ok_or("it is a table")?;
        let old = &text[range.clone()];
        return match old.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')) {
            Some(inside)
                if inside.contains('#')
                    && existing.as_array().is_some_and(|array| array.is_empty()) =>
            {
                Ok(vec![Splice::insert(
                    range.start + 1,
                    spell("").trim_matches(['[', ']']).to_owned() + ",",
                )])
            }
            Some(inside) if inside.contains('#') => {
                Err("the array holds comments, which would be lost")
            }
            inside => Ok(vec![Splice { text: spell(inside.unwrap_or(old).trim_start()), range }]),
        };
    }
    let dotted = |keys: &[&str]| {
        keys.iter().map(|key| Key::new(*key).to_string()).collect::<Vec<_>>().join(".")
    };
    let depth =
        (0..keys.len()).rev().find(|depth| file.get(&keys[..*depth]).is_some()).unwrap_or(0);
    if let Some(table) = file.get(&keys[..depth]).and_then(Item::as_inline_table) {
        let braces = table
            .span()
            .filter(|_| !table.is_dotted())
            .ok_or("its table has no braces of its own")?;
        let inside = text[..braces.end - 1].trim_end();
        let comma = if inside.ends_with([',', '{']) { "" } else { ", " };
        let entry = format!("{comma}{} = {}", dotted(&keys[depth..]), spell(""));
        return Ok(vec![Splice::insert(inside.len(), entry)]);
    }
    let nearest =
        file.get(&keys[..depth]).and_then(Item::as_table).ok_or("it has no table to go in")?;
    // The table that a new header would name: all but the last key, and never `wheel`.
    let section = if keys[0] == "tool" { 2 } else { keys.len() - 1 };
    if depth < section && !nearest.is_dotted() || nearest.is_implicit() && !nearest.is_dotted() {
        let section = section.max(depth);
        let lines = [
            String::new(),
            format!("[{}]", dotted(&keys[..section])),
            format!("{} = {}", dotted(&keys[section..]), spell("")),
        ];
        return Ok(vec![Splice::lines(
            text,
            text.len(),
            lines.into_iter().skip(usize::from(text.trim().is_empty())),
        )]);
    }
    let is_headed = |depth: &usize| {
        file.get(&keys[..*depth]).and_then(Item::as_table).is_some_and(|table| !table.is_dotted())
    };
    let header = (0..=depth).rev().find(is_headed).unwrap_or(0);
    let last = last_value_end(nearest)
        .or(nearest.span().map(|span| span.start))
        .ok_or("its table has no place in the file")?;
    let line =
        format!("{}{} = {}", text::indentation(text, last), dotted(&keys[header..]), spell(""));
    Ok(vec![Splice::lines(text, text::next_line(text, last), [line])])
}

/// The end of the last value that is written under a table's own header.
fn last_value_end(table: &Table) -> Option<usize> {
    let end = |item: &Item| match item {
        Item::Value(value) => value.span().map(|span| span.end),
        Item::Table(inner) if inner.is_dotted() => last_value_end(inner),
        _ => None,
    };
    table.iter().filter_map(|(_, item)| end(item)).max()
}
