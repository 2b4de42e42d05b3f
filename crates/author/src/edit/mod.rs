//! The manifest as plain data, which `import`, `bump` and `sync` change. It is then printed afresh,
//! or written into the text that it came from.

mod aliases;
mod describe;
pub mod entries;
pub mod lists;
pub mod matrices;
mod pins;
mod print;
mod rewrite;
mod spec_table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::{Map, Value};

use base::finding::{Failure, Finding, Position};
use base::rules::input::UNPATCHABLE;
use base::text::help_for_failed_edit;
use base::yaml::{self, Duplicates, Node};
use fleet::model::Fleet;

pub use aliases::untied_aliases;
pub use describe::{Alteration, alterations};
pub use pins::{Holder, PinPlace};
pub use print::Comments;
pub use spec_table::{ANY, SpecTable, generalized};

/// The keys and list indexes that lead to a value.
pub type KeyPath = Vec<String>;

/// New keys take this order among the manifest's own.
const KEY_ORDER: &str = "schema requires github manage release branch other_branches cuda other_cuda python copyright base labels after kind summary \
    defaults pins renamed environments blocks elsewhere external repos packages matrix name recipe path spec cudart license links run drop \
    bundled cmake conda wheel loader constraints settings within lift oldest lists except allow";

pub fn key_path<T: ToString>(keys: impl IntoIterator<Item = T>) -> KeyPath {
    keys.into_iter().map(|key| key.to_string()).collect()
}

pub fn below(path: &[String], keys: &[&str]) -> KeyPath {
    path.iter().map(String::as_str).chain(keys.iter().copied()).map(str::to_owned).collect()
}

/// Aliases are expanded, and every scalar that was read is a string.
#[derive(Clone, PartialEq)]
pub struct Data(pub Value);

/// A fleet, and where in the data each of its positions is.
pub struct Resolved {
    pub fleet: Fleet,
    paths: HashMap<(usize, usize), KeyPath>,
}

impl Resolved {
    pub fn path_at(&self, position: Position) -> Option<&KeyPath> {
        self.paths.get(&(position.line, position.column))
    }
}

fn plain(node: &Node) -> Value {
    match &node.value {
        yaml::Value::Scalar(_) => node.text().map_or(Value::Null, Value::from),
        yaml::Value::Sequence(items) => items.iter().map(plain).collect(),
        yaml::Value::Mapping(entries) => entries
            .iter()
            .map(|(key, value)| (key.text().unwrap_or_default().to_owned(), plain(value)))
            .collect::<Map<_, _>>()
            .into(),
    }
}

/// Keys that start with `x-` only hold anchors.
fn is_anchor_holder(key: &str) -> bool {
    key.starts_with("x-")
}

impl Data {
    pub fn read(text: &str) -> Result<Self, Finding> {
        let mut value = plain(&yaml::parse(text, Duplicates::Refuse)?.root);
        if let Some(entries) = value.as_object_mut() {
            entries.retain(|key, _| !is_anchor_holder(key));
        }
        Ok(Self(value))
    }

    pub fn print(&self, comments: &Comments) -> String {
        print::print(&self.0, comments)
    }

    /// `text`, changed as little as it takes to say what the data does.
    pub fn written_into(&self, text: &str) -> Result<String, Finding> {
        rewrite::rewrite(text, &self.0).map_err(|(obstacle, at)| {
            let help =
                help_for_failed_edit(text, "write it out in full, or make the change by hand");
            Finding::new(
                UNPATCHABLE,
                format!("this part of the manifest cannot be changed safely: {obstacle}"),
            )
            .help(help)
            .at(at)
        })
    }

    /// The fleet that the data describes, without its matrices, which may take long to work out.
    pub fn resolve(&self) -> Result<Resolved, (Failure, Option<KeyPath>)> {
        let mut light = self.0.clone();
        if let Some(matrix) = light.get_mut("matrix").and_then(Value::as_object_mut) {
            matrix.retain(|key, _| key != "matrices" && key != "constraints");
        }
        let text = print::print(&light, &Comments::new());
        let mut paths = HashMap::new();
        if let Ok(parsed) = yaml::parse(&text, Duplicates::Keep) {
            note_paths(&parsed.root, &mut Vec::new(), &mut paths);
        }
        match Fleet::parse(&text) {
            Ok(fleet) => Ok(Resolved { fleet, paths }),
            Err(failure) => {
                let at = if let base::finding::Place::Manifest(at) = failure.0[0].place {
                    paths.remove(&(at.line, at.column))
                } else {
                    None
                };
                Err((failure, at))
            }
        }
    }

    pub fn get(&self, path: &[String]) -> Option<&Value> {
        let found = path.iter().try_fold(&self.0, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        });
        found.filter(|value| !value.is_null())
    }

    pub fn get_mut(&mut self, path: &[String]) -> Option<&mut Value> {
        path.iter().try_fold(&mut self.0, |value, key| match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            _ => value.get_mut(key),
        })
    }

    /// The path of the default that the package at `package` gets for `keys`: its repo's, or else
    /// the fleet's.
    pub fn default_for(&self, package: &[String], keys: &[&str]) -> Option<KeyPath> {
        let layers = [below(&package[..2], &["defaults"]), key_path(["defaults"])];
        layers.iter().map(|layer| below(layer, keys)).find(|path| self.get(path).is_some())
    }

    /// The value of that default.
    pub fn inherited(&self, package: &[String], keys: &[&str]) -> Option<&Value> {
        self.get(&self.default_for(package, keys)?)
    }

    /// The texts of a list, or of a lone value that stands for one.
    pub fn texts(&self, path: &[String]) -> Vec<String> {
        let leaves = entries::leaves(self, path).into_iter();
        leaves.filter_map(|leaf| Some(self.get(&leaf)?.as_str()?.to_owned())).collect()
    }

    /// The keys of a mapping.
    pub fn keys(&self, path: &[String]) -> Vec<String> {
        self.get(path)
            .and_then(Value::as_object)
            .map(|entries| entries.keys().cloned().collect())
            .unwrap_or_default()
    }

    /// Sets a value, and adds the mappings that lead there.
    pub fn set(&mut self, path: &[String], value: impl Into<Value>) {
        let Some((key, above)) = path.split_last() else { return };
        if let Some(known) = self.get_mut(path) {
            *known = value.into();
            return;
        }
        if !self.get(above).is_some_and(Value::is_object) {
            self.set(above, Map::new());
        }
        let Some(entries) = self.get_mut(above).and_then(Value::as_object_mut) else { return };
        let rank = |key: &str| KEY_ORDER.split(' ').position(|own| own == key);
        let place = match above.last().map(String::as_str) {
            Some("pins" | "external") => base::text::nearly_sorted_place(
                &entries.keys().map(|key| Some(key.to_lowercase())).collect::<Vec<_>>(),
                &key.to_lowercase(),
            ),
            Some("repos" | "packages" | "blocks" | "lists" | "env" | "context") => entries.len(),
            _ => entries
                .keys()
                .position(|other| rank(key).is_some() && rank(other) > rank(key))
                .unwrap_or(entries.len()),
        };
        entries.shift_insert(place, key.clone(), value.into());
    }

    /// Gives a value another key, in the same place.
    pub fn rename_key(&mut self, path: &[String], new: &str) -> Option<()> {
        let (key, above) = path.split_last()?;
        let entries = self.get_mut(above)?.as_object_mut()?;
        let place = entries.keys().position(|own| own == key)?;
        let value = entries.shift_remove(key)?;
        entries.shift_insert(place, new.to_owned(), value);
        Some(())
    }

    /// Removes a value, and up to `levels` lists and mappings above it that hold nothing else.
    pub fn remove(&mut self, path: &[String], levels: usize) -> Option<Value> {
        let (key, above) = path.split_last()?;
        let (removed, is_emptied) = match self.get_mut(above)? {
            Value::Array(items) => (
                items.remove(key.parse().ok().filter(|index| *index < items.len())?),
                items.is_empty(),
            ),
            Value::Object(entries) => (entries.shift_remove(key)?, entries.is_empty()),
            _ => return None,
        };
        if is_emptied && levels > 0 {
            self.remove(above, levels - 1);
        }
        Some(removed)
    }

    /// Adds an item to a list, which may be absent or a lone value so far.
    pub fn push(&mut self, path: &[String], item: Value) {
        let mut items = match self.get(path).cloned() {
            Some(Value::Array(items)) => items,
            other => Vec::from_iter(other),
        };
        let name = |item: &Value| entries::name_of(item).map(str::to_lowercase);
        let names: Vec<_> = items.iter().map(name).collect();
        let is_ordered_by_name = names.len() > 1 && !path.ends_with(&["links".to_owned()]);
        items.insert(
            if is_ordered_by_name {
                base::text::sorted_place(&names, &name(&item).unwrap_or_default())
            } else {
                items.len()
            },
            item,
        );
        self.set(path, items);
    }
}

fn note_paths(node: &Node, path: &mut KeyPath, paths: &mut HashMap<(usize, usize), KeyPath>) {
    paths.insert((node.position.line, node.position.column), path.clone());
    let items = if let yaml::Value::Sequence(items) = &node.value { &items[..] } else { &[] };
    let listed = items.iter().enumerate().map(|(index, item)| (index.to_string(), item, item));
    for (name, key, value) in listed.chain(
        node.entries()
            .iter()
            .map(|(key, value)| (key.text().unwrap_or_default().to_owned(), key, value)),
    ) {
        path.push(name);
        note_paths(value, path, paths);
        paths.insert((key.position.line, key.position.column), path.clone());
        path.pop();
    }
}

/// A mapping without its empty values.
pub fn table<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    let is_empty = |value: &Value| {
        value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(Map::is_empty)
    };
    entries
        .into_iter()
        .filter(|(_, value)| !is_empty(value))
        .map(|(key, value)| (key.into(), value))
        .collect::<Map<_, _>>()
        .into()
}

/// Where the last key of `path` that exists stands in a manifest's text.
pub fn position_of(text: &str, path: &[String]) -> Option<Position> {
    let root = yaml::parse(text, Duplicates::Keep).ok()?.root;
    let (mut node, mut found) = (&root, None);
    for name in path {
        let item = || {
            name.parse()
                .ok()
                .and_then(|index: usize| node.items().get(index))
                .map(|item| (item, item))
        };
        let Some((key, value)) = node.entry(name).map(|(key, value)| (key, value)).or_else(item)
        else {
            break;
        };
        (node, found) = (value, Some(key.position));
    }
    found
}
