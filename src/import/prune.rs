//! A checkout may say things that no manifest can. Each is left out with a note.

use serde_json::Value;

use super::print::print;
use crate::finding::{Failure, Finding, Place, Position};
use crate::model::Fleet;
use crate::rules::checkout::NOT_IMPORTED;
use crate::yaml::{self, Duplicates, Node};

/// Reads `data`, after removing each value that the manifest's own checks refuse.
pub fn until_valid(data: &mut Value, notes: &mut Vec<Finding>) -> Result<Fleet, Finding> {
    loop {
        let text = print(data);
        let fault = match Fleet::parse(&text) {
            Ok(fleet) => return Ok(fleet),
            Err(Failure(mut faults)) => faults.remove(0),
        };
        let keys = match (&fault.place, yaml::parse(&text, Duplicates::Keep)) {
            (Place::Manifest(at), Ok(root)) => remove(&root, data, *at),
            _ => None,
        };
        let keys = keys.unwrap_or_default();
        let (repo, keys) = match &keys[..] {
            [repos, repo, inner @ ..] if repos == "repos" => (Some(repo), inner),
            keys => (None, keys),
        };
        // Nothing can stand in for a whole repo.
        if keys.is_empty() {
            let message = format!("the checkouts do not make a valid manifest: {}", fault.message);
            return Err(
                Finding::new(fault.rule, message).help(fault.help.clone().unwrap_or_default())
            );
        }
        let note = Finding::new(
            NOT_IMPORTED,
            format!("left out of `{}`: {}", keys.join("."), fault.message),
        );
        notes.push(match repo {
            Some(repo) => note.repo(repo),
            None => note,
        });
    }
}

/// Removes the innermost item or entry that `node`, the printed form of `data`, has at `at`.
/// Returns the keys that lead there.
fn remove(node: &Node, data: &mut Value, at: Position) -> Option<Vec<String>> {
    let is_at = |node: &Node| {
        let Position { line, column, width } = node.position;
        line == at.line && (column..column + width.max(1)).contains(&at.column)
    };
    match data {
        Value::Array(items) => node.items().iter().enumerate().find_map(|(index, item)| {
            remove(item, &mut items[index], at)
                .or_else(|| is_at(item).then(|| items.remove(index)).map(|_| Vec::new()))
        }),
        Value::Object(entries) => node.entries().iter().find_map(|(key, value)| {
            let name = key.text()?;
            let mut keys = remove(value, entries.get_mut(name)?, at).or_else(|| {
                (is_at(key) || is_at(value)).then(|| entries.shift_remove(name)).map(|_| Vec::new())
            })?;
            keys.insert(0, name.to_owned());
            Some(keys)
        }),
        _ => None,
    }
}
