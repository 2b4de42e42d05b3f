//! The pins of the fleet and of each repo, and which of them speaks for a name.

use std::collections::HashMap;

use base::condition::{Cell, Condition};
use base::finding::{Finding, Position};
use base::requirement::names::{identity, is_namesake};
use base::requirement::{Amendment, Format, cuda_major_in, family};

use super::{Declaration, Fleet, PackageId, PerFormat, Repo, Version};

/// As a pin's `lift`, this stands for whichever cap an entry has.
pub const ANY_CAP: &str = "cap";

/// A version for all builds, or one for each CUDA major.
pub type Choices = Vec<(Condition, Version)>;

pub fn choose(choices: &Choices, cell: Cell) -> Option<&Version> {
    choices.iter().find(|(when, _)| when.holds(cell)).map(|(_, version)| version)
}

#[derive(Debug, Default)]
pub struct Pin {
    pub key: String,
    pub at: Position,
    pub target: Option<PackageId>,
    /// The names that it is for, with any CUDA placeholder filled in for each toolkit.
    pub names: PerFormat<Vec<String>>,
    /// `None` in a format that it says nothing about.
    pub choices: PerFormat<Option<Choices>>,
    /// Why its spec cannot be used in a format. This is reported only if something uses it there.
    pub faults: PerFormat<Vec<Finding>>,
    /// The clauses for the entries that no whole spec speaks for.
    pub amendment: Option<Amendment>,
    /// The version for `dependencies: oldest` entries, if that is not the floor.
    pub oldest: Option<String>,
    /// Lists that have a spec of their own, and lists that it leaves alone.
    pub lists: Vec<ListRule>,
}

#[derive(Debug)]
pub struct ListRule {
    /// Labels joined by `/`. It names the lists that have all of them.
    pub name: String,
    pub at: Position,
    /// `None` for a list that is left alone.
    pub choices: Option<PerFormat<Option<Choices>>>,
}

impl ListRule {
    pub fn names(&self, has_label: impl Fn(&str) -> bool) -> bool {
        self.name.split('/').all(|label| has_label(label.trim()))
    }
}

impl Pin {
    /// Whether it has this very name, in any spelling that the format takes for the same.
    pub fn is_named(&self, format: Format, name: &str) -> bool {
        let name = format.canonical(name);
        self.names[format].iter().chain([&self.key]).any(|own| format.canonical(own) == name)
    }

    /// Whether it is for this name, or for the same wheel under another CUDA suffix.
    pub fn is_for(&self, format: Format, name: &str) -> bool {
        let is_kin = || self.names.wheel.iter().any(|own| family(own) == family(name));
        self.is_named(format, name) || format == Format::Wheel && is_kin()
    }
}

/// The pins of the fleet, or of one repo.
#[derive(Debug, Default)]
pub struct Pins {
    pub all: Vec<Pin>,
    /// Each pin as the requirement that it would give.
    pub requirements: PerFormat<Vec<Declaration>>,
    by_identity: HashMap<String, Vec<usize>>,
}

impl Pins {
    /// Adds a pin, which also answers to `other_names`, such as that of its headers.
    pub fn add(&mut self, pin: Pin, other_names: &[String]) {
        let names = pin.names.conda.iter().chain(&pin.names.wheel).chain(other_names);
        // `graphviz` is one project in conda and another on PyPI. A pin for conda alone means the first.
        let in_conda = Format::Conda.identity(&pin.key);
        let is_of_namesake =
            is_namesake(&in_conda) && pin.choices.wheel.is_none() && pin.choices.conda.is_some();
        let others = names.chain([&pin.key]).filter(|_| !is_of_namesake).map(|name| identity(name));
        for identity in others.chain([in_conda]) {
            let found = self.by_identity.entry(identity).or_default();
            if found.last() != Some(&self.all.len()) {
                found.push(self.all.len());
            }
        }
        self.all.push(pin);
    }

    /// The pins for a project, those with this very name first.
    fn find(&self, format: Format, name: &str, identity: &str) -> Vec<&Pin> {
        let found = self.by_identity.get(identity).into_iter().flatten();
        let mut found: Vec<_> = found.map(|&index| &self.all[index]).collect();
        // A pin of `nvidia-nccl-cu12` says nothing about CUDA 13.
        found.retain(|pin| cuda_major_in(&pin.key).is_none() || pin.is_named(format, name));
        if found.len() > 1 {
            found.sort_by_key(|pin| !pin.is_named(format, name));
        }
        found
    }
}

impl Fleet {
    /// The pins that may speak for `name`, whose identity is given, in order of precedence.
    pub fn pins_for<'a>(
        &'a self,
        repo: Option<&'a Repo>,
        format: Format,
        name: &str,
        identity: &str,
    ) -> Vec<&'a Pin> {
        let layers = repo.map(|repo| &repo.pins).into_iter().chain([&self.pins]);
        layers.flat_map(|pins| pins.find(format, name, identity)).collect()
    }
}
