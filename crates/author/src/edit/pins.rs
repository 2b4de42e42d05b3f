//! The places where the manifest states a spec in the form of a pin.

use super::{Data, KeyPath, below, entries};

#[derive(Clone, Debug, PartialEq)]
pub struct PinPlace {
    /// The dependency that it is for.
    pub name: String,
    pub path: KeyPath,
    pub holder: Holder,
}

/// Whose spec a place states.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Fleet,
    Repo(String),
    /// A list that a pin names under `lists`.
    List(String),
    /// A package's dependency, under its key `spec`.
    Dependency,
}

impl Data {
    /// The fleet's and the repos' pins, then their `lists`, then the dependencies' `spec`.
    pub fn pins(&self) -> Vec<PinPlace> {
        let mut places = Vec::new();
        for layer in entries::layers(self) {
            let holder = layer.last().cloned().map_or(Holder::Fleet, Holder::Repo);
            for name in self.keys(&below(&layer, &["pins"])) {
                let path = below(&layer, &["pins", &name]);
                places.push(PinPlace { name, path, holder: holder.clone() });
            }
        }
        for pin in places.clone() {
            for list in self.keys(&below(&pin.path, &["lists"])) {
                let path = below(&pin.path, &["lists", &list]);
                places.push(PinPlace { name: pin.name.clone(), path, holder: Holder::List(list) });
            }
        }
        for entry in entries::all(self) {
            let path = below(&entry, &["spec"]);
            if let Some(name) = self.get(&entry).and_then(entries::name_of)
                && self.get(&path).is_some()
            {
                places.push(PinPlace { name: name.to_owned(), path, holder: Holder::Dependency });
            }
        }
        places
    }
}
