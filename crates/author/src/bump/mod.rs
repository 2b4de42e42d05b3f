//! `bump`: one change to a pin, a release or a supported version, made everywhere in the manifest.

pub mod cuda;
mod pin;
mod pin_change;
pub mod python;
pub mod release;
mod rename;
mod within;

pub use pin_change::PinChange;

use base::finding::Finding;
use base::rules::checkout::HIDDEN_PIN;
use base::rules::input::USAGE;
use fleet::model::{Fleet, Managed};

use crate::edit::{Data, KeyPath, key_path};

/// A manifest that is being changed.
#[derive(Clone)]
pub struct Bump<'a> {
    /// As it was before.
    pub fleet: &'a Fleet,
    pub data: Data,
    /// What was left behind, each with the key that it is about.
    pub notes: Vec<(KeyPath, Finding)>,
}

fn refusal(message: String, help: impl Into<String>) -> Finding {
    Finding::new(USAGE, message).help(help)
}

impl Bump<'_> {
    fn leave(&mut self, path: &[String], message: String, help: &str) {
        self.notes.push((path.to_vec(), Finding::new(HIDDEN_PIN, message).help(help)));
    }

    /// Says which repos will not follow, since they do not manage `what`.
    pub fn note_unmanaged(&mut self, what: Managed) {
        let repos =
            self.fleet.repos.iter().filter(|repo| !repo.packages.is_empty() && !repo.manages(what));
        let names: Vec<_> = repos.map(|repo| &repo.name).collect();
        if let Some(first) = names.first() {
            let own = key_path(["repos", first, "manage"]);
            let reach = if what == Managed::Pins {
                "follow only where a package declares the dependency"
            } else {
                "will not follow"
            };
            let message = format!(
                "the hand-written files of {} {reach}, since their `manage` lacks `{what}`",
                base::finding::list(names, 8)
            );
            let note = Finding::new(base::rules::checkout::UNMANAGED_COPY, message)
                .help(format!("add `{what}` to `manage`"));
            self.notes.push((
                if self.data.get(&own).is_some() { own } else { key_path(["manage"]) },
                note,
            ));
        }
    }
}
