//! A change's purpose as a sentence.

use indexmap::{IndexMap, IndexSet};

use base::change::{Change, Done};
use base::finding::{count, in_words};
use base::path::name_of;

use super::Purpose;

impl Purpose {
    /// One line of at most `width` characters, such as "Require numpy 2.1". What does not fit is
    /// counted. `None` if not even the first aim fits, or nothing changes.
    pub fn sentence(&self, changes: &[Change], width: usize) -> Option<String> {
        let aims = if self.aims.is_empty() { &edits_as_aims(changes) } else { &self.aims };
        let naming = |named: usize| {
            let mut verbs = IndexMap::<_, Vec<_>>::new();
            for (verb, object) in aims.iter().take(named) {
                verbs.entry(*verb).or_default().push(object.as_str());
            }
            let mut parts: Vec<_> = verbs
                .iter()
                .map(|(verb, objects)| format!("{verb} {}", in_words(objects)))
                .collect();
            let rest = aims.len() - named;
            parts.extend((rest > 0).then(|| format!("and {}", count(rest, "more change"))));
            let mut sentence = parts.join(", ").replace(char::is_control, " ");
            sentence[..1].make_ascii_uppercase();
            sentence
        };
        // Each aim takes more than one character.
        (1..=aims.len().min(width)).rev().map(naming).find(|line| line.chars().count() <= width)
    }
}

/// For a change of no known kind: the edits themselves, and the files that are written whole.
fn edits_as_aims(changes: &[Change]) -> IndexSet<(&'static str, String)> {
    let of_edit = |edit: &Done| match edit.phrase.split_once(" becomes ") {
        Some((what, value)) => ("change", format!("{what} to {value}")),
        None => ("update packaging:", edit.phrase.clone()),
    };
    let mut aims = IndexSet::new();
    for change in changes {
        aims.extend(change.edits.iter().map(of_edit));
        if change.edits.is_empty() {
            let verb = if change.before.is_none() { "generate" } else { change.action() };
            aims.insert((verb, name_of(&change.path).to_owned()));
        }
    }
    aims
}
