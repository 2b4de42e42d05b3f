//! `bump`: one change to a pin, a release or a supported version, made everywhere in the manifest.

pub mod cuda;
pub mod pin;
pub mod python;
pub mod release;

use base::finding::Finding;
use base::rules::checkout::HIDDEN_PIN;
use base::rules::input::USAGE;
use fleet::model::{Fleet, Managed};

use crate::edit::{Data, KeyPath, below, entries, key_path};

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

    /// The path of everything that is written as a pin is: pins, their `lists`, and entries' `spec`.
    /// Each comes with the name that it is for.
    fn pin_paths(&self) -> Vec<(String, KeyPath)> {
        let data = &self.data;
        let of_layer = |layer: KeyPath| {
            data.keys(&below(&layer, &["pins"]))
                .into_iter()
                .map(move |key| (key.clone(), below(&layer, &["pins", &key])))
        };
        let mut all: Vec<_> = entries::layers(data).into_iter().flat_map(of_layer).collect();
        let lists = |(name, pin): &(String, KeyPath)| {
            data.keys(&below(pin, &["lists"]))
                .iter()
                .map(|list| (name.clone(), below(pin, &["lists", list])))
                .collect::<Vec<_>>()
        };
        all.extend(all.iter().flat_map(lists).collect::<Vec<_>>());
        let keyed = entries::all(data).into_iter().filter_map(|entry| {
            Some((entries::name_of(data.get(&entry)?)?.to_owned(), below(&entry, &["spec"])))
        });
        all.extend(keyed.filter(|(_, spec)| data.get(spec).is_some()));
        all
    }
}
