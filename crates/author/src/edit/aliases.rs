//! Values that an alias had tied together, and that an edit of the manifest has parted.

use base::finding::Finding;
use base::rules::checkout::HIDDEN_PIN;
use base::yaml::{self, Duplicates, Node, Value};

/// A note for each alias of `old` that `new` has written out, placed in `new`.
pub fn untied_aliases(old: &str, new: &str) -> Vec<Finding> {
    let parse = |text| yaml::parse(text, Duplicates::Keep).ok().map(|parsed| parsed.root);
    let roots = (parse(old), parse(new));
    let mut pending = Vec::from_iter(roots.0.as_ref().zip(roots.1.as_ref()));
    let mut notes = Vec::new();
    while let Some((was, is)) = pending.pop() {
        match (&was.alias, &is.alias) {
            (Some(alias), None) => {
                let message = format!(
                    "this value was `{}`, and is now written out, because only one of the two has changed",
                    &old[alias.clone()]
                );
                let help = "if they belong together, make the same change to the other";
                notes.push(Finding::new(HIDDEN_PIN, message).help(help).at(is.position));
            }
            (Some(_), Some(_)) => {}
            (None, _) => pending.extend(paired_children(was, is)),
        }
    }
    notes
}

fn paired_children<'a>(old: &'a Node, new: &'a Node) -> Vec<(&'a Node, &'a Node)> {
    match (&old.value, &new.value) {
        (Value::Sequence(old), Value::Sequence(new)) if old.len() == new.len() => {
            old.iter().zip(new.iter()).collect()
        }
        (Value::Mapping(old), _) => {
            old.iter().filter_map(|(key, value)| Some((value, new.get(key.text()?)?))).collect()
        }
        _ => Vec::new(),
    }
}
