//! Prints manifest data as a person would lay it out: on one line where that fits.

use std::collections::HashMap;

use serde_json::Value;

use base::yaml;

use super::{KeyPath, below};

const WIDTH: usize = 120;

/// The lines of comment that go above a key.
pub type Comments = HashMap<KeyPath, Vec<String>>;

pub fn print(manifest: &Value, comments: &Comments) -> String {
    let mut text = String::new();
    for (key, value) in manifest.as_object().into_iter().flatten() {
        text.push_str(if value.is_object() { "\n" } else { "" });
        text.extend(
            entry(std::slice::from_ref(key), value, comments).into_iter().map(|line| line + "\n"),
        );
    }
    text
}

/// Whether the entries of the mapping at `path` always get a line each.
fn is_listing(path: &[String]) -> bool {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    matches!(
        path[..],
        [_] | ["repos", _] | ["repos", _, "pins" | "packages"] | ["repos", _, "packages", _]
    )
}

/// The lines of the entry at `path`, from the column of its key.
pub fn entry(path: &[String], value: &Value, comments: &Comments) -> Vec<String> {
    let head = format!("{}:", flow_key(&path[path.len() - 1]));
    let (line, room) =
        (format!("{head} {}", flow(value)), WIDTH.saturating_sub(2 * (path.len() - 1)));
    let mut lines: Vec<_> =
        comments.get(path).into_iter().flatten().map(|comment| format!("# {comment}")).collect();
    let mut inner = Vec::new();
    match value {
        Value::Object(entries)
            if !entries.is_empty() && (is_listing(path) || line.len() > room) =>
        {
            for (index, (key, value)) in entries.iter().enumerate() {
                inner.extend((path == ["repos"] && index > 0).then(String::new));
                inner.extend(entry(&below(path, &[key]), value, comments));
            }
            lines.push(head);
        }
        Value::Array(items)
            if line.len() > room
                && items.iter().all(Value::is_string)
                && (line.len() < 30 * items.len() || path.iter().any(|key| key == "elsewhere")) =>
        {
            let mut filled = vec![format!("{head} [")];
            for (index, item) in items.iter().enumerate() {
                let (word, last) = (
                    flow(item) + if index + 1 < items.len() { "," } else { "]" },
                    filled.len() - 1,
                );
                match index {
                    0 => filled[last] += &word,
                    _ if filled[last].len() + word.len() + 3 > room => filled.push(word),
                    _ => filled[last] += &format!(" {word}"),
                }
            }
            inner = filled.split_off(1);
            lines.extend(filled);
        }
        Value::Array(items) if line.len() > room => {
            inner.extend(items.iter().flat_map(|item| list_item(path, item, room)));
            lines.push(head);
        }
        _ => lines.push(line),
    }
    lines.extend(
        inner.into_iter().map(|line| if line.is_empty() { line } else { format!("  {line}") }),
    );
    lines
}

/// An item of a block list. A mapping that is too long for one line gets a line for each key.
fn list_item(path: &[String], item: &Value, room: usize) -> Vec<String> {
    let line = format!("- {}", flow(item));
    let Some(entries) =
        item.as_object().filter(|_| line.len() > room && path.ends_with(&["elsewhere".to_owned()]))
    else {
        return vec![line];
    };
    let lines = entries
        .iter()
        .flat_map(|(key, value)| entry(&below(path, &["-", key]), value, &Comments::new()));
    lines
        .enumerate()
        .map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' }))
        .collect()
}

pub fn flow_key(key: &str) -> String {
    if key.parse::<u8>().is_ok() { key.to_owned() } else { yaml::flow_scalar(key) }
}

pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => yaml::flow_scalar(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            let entries =
                entries.iter().map(|(key, value)| format!("{}: {}", flow_key(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
