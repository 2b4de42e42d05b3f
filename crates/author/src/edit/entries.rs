//! The entries of a package's lists of dependencies, in their short and long forms.

use serde_json::{Value, json};

use base::requirement::Requirement;

use super::{Data, KeyPath, below, key_path};

/// The lists of a package or of `defaults` that hold dependencies.
pub const LISTS: [&[&str]; 9] = [
    &["links"],
    &["run"],
    &["conda", "links"],
    &["conda", "run"],
    &["wheel", "links"],
    &["wheel", "run"],
    &["conda", "constraints"],
    &["conda", "host"],
    &["conda", "build"],
];

/// The path of each item of a list. Lists inside it count as their items, and a lone value as a list of one.
pub fn leaves(data: &Data, path: &[String]) -> Vec<KeyPath> {
    match data.get(path) {
        Some(Value::Array(items)) => (0..items.len())
            .flat_map(|index| leaves(data, &below(path, &[&index.to_string()])))
            .collect(),
        Some(_) => vec![path.to_vec()],
        None => Vec::new(),
    }
}

/// The paths of the fleet and of each repo, which may all have `pins`, `defaults` and versions.
pub fn layers(data: &Data) -> Vec<KeyPath> {
    let repos = data.keys(&key_path(["repos"])).into_iter().map(|repo| key_path(["repos", &repo]));
    [Vec::new()].into_iter().chain(repos).collect()
}

/// The path of every package, and of every `defaults`.
pub fn packages(data: &Data) -> Vec<KeyPath> {
    let of_layer = |layer: KeyPath| {
        let packages = data
            .keys(&below(&layer, &["packages"]))
            .into_iter()
            .map(|key| below(&layer, &["packages", &key]));
        packages.chain([below(&layer, &["defaults"])]).collect::<Vec<_>>()
    };
    layers(data).into_iter().flat_map(of_layer).collect()
}

/// The path of every dependency in the manifest.
pub fn all(data: &Data) -> Vec<KeyPath> {
    packages(data)
        .iter()
        .flat_map(|package| LISTS.iter().flat_map(|list| leaves(data, &below(package, list))))
        .collect()
}

/// The path of an entry, given that of the entry itself or of something in its long form.
pub fn entry_path(path: &[String]) -> KeyPath {
    let is_list = |key: &String| LISTS.iter().any(|list| list[list.len() - 1] == key);
    let start = if path.first().is_some_and(|key| key == "repos")
        && path.get(2).is_some_and(|key| key == "packages")
    {
        4
    } else {
        0
    };
    let list =
        path.iter().skip(start).position(is_list).map_or(path.len(), |index| start + index + 1);
    path[..list + path[list..].iter().take_while(|key| key.parse::<usize>().is_ok()).count()]
        .to_vec()
}

fn text_of(entry: &Value) -> Option<&str> {
    entry.as_str().or_else(|| entry.get("name")?.as_str()).map(str::trim)
}

pub fn name_of(entry: &Value) -> Option<&str> {
    Some(Requirement::parse(text_of(entry)?)?.name)
}

/// An entry's own spec, in the form of a pin.
pub fn spec_of(entry: &Value) -> Option<Value> {
    let inline = text_of(entry)
        .and_then(Requirement::parse)
        .map(|parts| parts.spec)
        .filter(|spec| !spec.is_empty());
    inline.map(Value::from).or_else(|| entry.get("spec").cloned())
}

/// An entry with `key` set, or removed if `value` is null, in the shortest form that can hold it.
pub fn with_key(entry: &Value, key: &str, value: Value) -> Value {
    let mut long = entry
        .as_object()
        .cloned()
        .unwrap_or_else(|| [("name".to_owned(), entry.clone())].into_iter().collect());
    match value {
        Value::Null => _ = long.shift_remove(key),
        value => _ = long.insert(key.to_owned(), value),
    }
    if long.len() == 1 { long["name"].clone() } else { long.into() }
}

pub fn with_spec(entry: &Value, spec: Option<Value>) -> Value {
    let Some((text, parts)) =
        text_of(entry).and_then(|text| Some((text, Requirement::parse(text)?)))
    else {
        return entry.clone();
    };
    let head = &text[..parts.spec_range.start];
    let (name, keyed) = match spec {
        Some(Value::String(spec)) if entry.get("spec").is_none() => {
            let is_joined = !parts.spec.is_empty() && spec.starts_with(['<', '>', '=', '!', '~']);
            (
                format!("{head}{}{spec}", if is_joined || head.ends_with(' ') { "" } else { " " }),
                Value::Null,
            )
        }
        spec => (head.trim_end().to_owned(), spec.unwrap_or_default()),
    };
    with_key(&with_key(entry, "name", json!(name)), "spec", keyed)
}

pub fn with_extras(entry: &Value, extras: &[String]) -> Value {
    let Some(parts) = text_of(entry).and_then(Requirement::parse) else { return entry.clone() };
    let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
    with_key(entry, "name", json!(format!("{}{extras} {}", parts.name, parts.spec).trim_end()))
}
