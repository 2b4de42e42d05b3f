//! What a recipe says besides its requirements and settings, so that a replacement can be checked.

use base::packaging::{BUILD_OPTIONS, SettingKey};
use base::yaml::{Node, Value};
use indexmap::IndexSet;

use super::Recipe;

/// The keys of a part that are compared as requirements or settings, or that only give it structure.
const COMPARED_APART: [&str; 19] = [
    "schema_version",
    "context",
    "package",
    "recipe",
    "name",
    "version",
    "outputs",
    "cache",
    "staging",
    "inherit",
    "requirements",
    "build.string",
    "build.script.env",
    "build.script.secrets",
    "build.script_env",
    "build.run_exports",
    "build.ignore_run_exports",
    "build.ignore_run_exports_from",
    "source.path",
];

impl Recipe {
    /// Each such text of these parts and of the top level, with its dotted keys.
    pub fn other_values(&self, parts: &[usize]) -> IndexSet<(String, String)> {
        let nodes = parts.iter().map(|part| &self.parts[*part].node).chain([&self.document.root]);
        let values = nodes.flat_map(|node| other_values(node, String::new()));
        values.map(|(keys, text)| (keys, self.text_spelled_out(&text))).collect()
    }

    /// Those that `new` lacks of the variants that only a builder or a script reads.
    /// The others are compared where they are used.
    pub fn variants_lost_in(&self, new: &Self) -> Vec<String> {
        let used = self.words_in_use();
        let is_used = |key: &str| {
            let is_entry =
                |node: &Node| node.text().is_some_and(|text| text.replace('-', "_") == key);
            used.contains(key)
                || self
                    .parts
                    .iter()
                    .filter_map(|part| part.node.get("requirements"))
                    .any(|lists| lists.descendants().any(is_entry))
        };
        let texts = |values: &Node| {
            let texts = values.descendants().filter_map(Node::text);
            texts.map(|text| text.trim_start_matches('=').to_owned()).collect::<Vec<_>>()
        };
        let mut lost = Vec::new();
        for file in self.variant_files.iter().filter(|file| !file.is_ci_support()) {
            let Some(successor) = new.variant_files.iter().find(|other| other.path == file.path)
            else {
                continue;
            };
            for (key, values) in file.document.root.entries() {
                let key = key.text().unwrap_or_default();
                let is_kept = successor
                    .document
                    .root
                    .get(key)
                    .is_some_and(|theirs| texts(theirs) == texts(values));
                lost.extend((!is_kept && !is_used(key)).then(|| key.to_owned()));
            }
        }
        lost
    }
}

/// Each text below `node` with its dotted keys, except those that are compared in another way.
fn other_values(node: &Node, keys: String) -> Vec<(String, String)> {
    let is_option = keys
        .strip_prefix("build.")
        .is_some_and(|key| BUILD_OPTIONS.contains(&key) || SettingKey::from_meta(key).is_some());
    match &node.value {
        _ if is_option || COMPARED_APART.contains(&keys.as_str()) => Vec::new(),
        Value::Scalar(text) => vec![(keys, text.trim().to_owned())],
        Value::Sequence(items) => {
            items.iter().flat_map(|item| other_values(item, keys.clone())).collect()
        }
        Value::Mapping(entries) => {
            let below = |key: &Node| {
                format!("{keys}.{}", key.text().unwrap_or_default())
                    .trim_start_matches('.')
                    .to_owned()
            };
            entries.iter().flat_map(|(key, value)| other_values(value, below(key))).collect()
        }
    }
}
