//! Values that an alias had tied together, and that an edit of the manifest has parted.

use base::finding::Finding;
use base::rules::checkout::HIDDEN_PIN;
use base::yaml::{self, Duplicates, Node};

/// A note for each alias of `old` that `new` has written out, placed in `new`.
pub fn untied_aliases(old: &str, new: &str) -> Vec<Finding> {
    let parse = |text| yaml::parse(text, Duplicates::Keep).ok().map(|parsed| parsed.root);
    let mut pending = Vec::from_iter(parse(old).zip(parse(new)));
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
            (None, _) => pending.extend(paired_children(&was, &is)),
        }
    }
    notes
}

fn paired_children(old: &Node, new: &Node) -> Vec<(Node, Node)> {
    if old.entries().is_empty() {
        let pairs = old.items().iter().cloned().zip(new.items().iter().cloned());
        return if old.items().len() == new.items().len() { pairs.collect() } else { Vec::new() };
    }
    let pair = |(key, value): &(Node, Node)| Some((value.clone(), new.get(key.text()?)?.clone()));
    old.entries().iter().filter_map(pair).collect()
}
