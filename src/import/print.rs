//! Prints manifest data as a person would lay it out: on one line where that fits.

use serde_json::Value;

use crate::yaml;

const WIDTH: usize = 110;
/// Mappings whose entries always get a line each.
const LISTINGS: [&str; 5] = ["defaults", "pins", "external", "repos", "packages"];

pub fn print(manifest: &Value) -> String {
    let mut text = String::new();
    for (key, value) in manifest.as_object().into_iter().flatten() {
        text.push_str(if value.is_object() { "\n" } else { "" });
        entry(&mut text, 0, "", key, value);
    }
    text
}

fn entry(text: &mut String, indent: usize, parent: &str, key: &str, value: &Value) {
    let head = format!("{}{}:", " ".repeat(indent), flow_key(key));
    let line = format!("{head} {}\n", flow(value));
    let is_listing = LISTINGS.contains(&key) && indent <= 4
        || parent == "repos" && indent == 2
        || parent == "packages";
    match value {
        Value::Object(entries) if !entries.is_empty() && (is_listing || line.len() > WIDTH) => {
            text.push_str(&format!("{head}\n"));
            for (index, (inner, value)) in entries.iter().enumerate() {
                text.push_str(if indent == 0 && key == "repos" && index > 0 { "\n" } else { "" });
                entry(text, indent + 2, key, inner, value);
            }
        }
        Value::Array(items) if line.len() > WIDTH => {
            text.push_str(&format!("{head}\n"));
            items.iter().for_each(|item| {
                text.push_str(&format!("{}  - {}\n", " ".repeat(indent), flow(item)))
            });
        }
        _ => text.push_str(&line),
    }
}

fn flow_key(key: &str) -> String {
    if key.parse::<u8>().is_ok() { key.to_owned() } else { flow(&key.into()) }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => yaml::flow_scalar(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            format!(
                "{{{}}}",
                entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", flow_key(key), flow(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        other => other.to_string(),
    }
}
