//! What the manifest wants of one dependency in one list. Hand-written and generated files both ask
//! here, so they cannot get different answers. The first of these that says something wins:
//!
//! 1. the package's own spec for that very list;
//! 2. a pin's `except` and `lists`;
//! 3. the package's own spec for a list that goes with this one;
//! 4. the repo's pin, then the fleet's;
//! 5. the single clauses that the fleet's pin has under `within` and `lift`.
//!
//! Only in a list that is not shipped does `except` come first of all.

use base::condition::{Cell, Condition};
use base::finding::Position;
use base::requirement::{Amendment, Format, Spec};

use super::{Declaration, Fleet, Package, Pin, Repo, Version, choose};

/// One dependency in one list.
pub struct Listed<'a> {
    pub format: Format,
    pub name: &'a str,
    pub identity: &'a str,
    /// The words by which `lists` and `except` can name the list, besides its format.
    pub labels: &'a [String],
    /// Whether the list ends up in a package's metadata.
    pub is_shipped: bool,
    pub declared: Declared<'a>,
}

/// What the list's package declares about the dependency.
#[derive(Clone, Copy)]
pub enum Declared<'a> {
    Nothing,
    ForThisList(&'a Declaration),
    /// For a list that this one goes with, as `host` goes with `run`.
    ForCompanion(&'a Declaration),
}

#[derive(Clone, Copy)]
pub enum Wish<'a> {
    /// Never `Unstated`, and never a version that follows from a release series.
    Version(&'a Version),
    /// The entry's own spec, with some clauses changed.
    Amended(&'a Amendment),
    /// The list is named as an exception.
    AsItIs,
    /// The pin has a spec that this format cannot read.
    Unreadable,
}

pub struct Ruling<'a> {
    pub wish: Wish<'a>,
    /// The manifest's key that says so.
    pub origin: Option<Position>,
    /// Whether it is said of this package or list, and not of all.
    pub is_specific: bool,
}

impl<'a> Declared<'a> {
    pub fn get(self) -> Option<&'a Declaration> {
        match self {
            Self::Nothing => None,
            Self::ForThisList(declared) | Self::ForCompanion(declared) => Some(declared),
        }
    }
}

impl Version {
    /// Whether the manifest states it, and it does not follow from a release series.
    pub fn is_stated(&self) -> bool {
        matches!(self, Self::Spec(_) | Self::Named(_) | Self::Undecided)
    }
}

impl Fleet {
    pub fn wanted<'a>(
        &'a self,
        repo: &'a Repo,
        listed: &Listed<'a>,
        cell: Cell,
    ) -> Option<Ruling<'a>> {
        let pins = self.pins_for(Some(repo), listed.format, listed.name, listed.identity);
        let has_own_spec =
            matches!(listed.declared, Declared::ForThisList(own) if own.has_own_spec);
        let of_list = of_list(&pins, listed, cell).filter(|ruling| {
            !has_own_spec || !listed.is_shipped && matches!(ruling.wish, Wish::AsItIs)
        });
        let of_package = || {
            let declared = listed.declared.get().filter(|declared| declared.version.is_stated())?;
            let wish = Wish::Version(&declared.version);
            Some(Ruling { wish, origin: declared.version_at, is_specific: declared.has_own_spec })
        };
        of_list
            .or_else(of_package)
            .or_else(|| of_pin(&pins, listed.format, cell))
            .or_else(|| of_clauses(&pins))
    }

    /// A declaration as a generated list has it. It is split by CUDA major if its version differs.
    /// `labels` are those that a hand-written list in the same place would have.
    pub fn as_listed(
        &self,
        package: &Package,
        format: Format,
        labels: [&str; 3],
        declared: &Declaration,
    ) -> Vec<Declaration> {
        let Some(repo) = self.repo_of(package) else { return vec![declared.clone()] };
        let is_shipped = matches!(labels[0], "run" | "constraint");
        // `host` also has the links, which are declared for `run`.
        let is_own =
            is_shipped || package.run[format].iter().all(|run| !std::ptr::eq(run, declared));
        let labels = labels.map(str::to_owned);
        let version_in = |cell: &Cell| {
            let name = cell.cuda.fill(&declared.name);
            let listed = Listed {
                format,
                name: &name,
                identity: &format.identity(&name),
                labels: &labels,
                is_shipped,
                declared: if is_own {
                    Declared::ForThisList(declared)
                } else {
                    Declared::ForCompanion(declared)
                },
            };
            // The declaration already has the spec of the pin that it names.
            let version = match self.wanted(repo, &listed, *cell) {
                Some(Ruling { wish: Wish::Version(version), is_specific: true, .. }) => {
                    version.clone()
                }
                Some(Ruling { wish: Wish::Amended(amendment), .. })
                    if declared.version == Version::Unstated
                        && amendment.within != Spec::default() =>
                {
                    Version::Spec(amendment.within.clone())
                }
                _ => declared.version.clone(),
            };
            (cell.cuda.major, version)
        };
        let cells = repo.cells();
        let mut versions: Vec<_> =
            cells.iter().filter(|cell| declared.when.holds(**cell)).map(version_in).collect();
        versions.dedup_by_key(|(major, _)| *major);
        if versions.windows(2).all(|pair| pair[0].1 == pair[1].1) {
            let version = versions.pop().map_or(declared.version.clone(), |(_, version)| version);
            return vec![Declaration { version, ..declared.clone() }];
        }
        let for_major = |(major, version)| {
            let when = declared.when.and(Condition::major(major))?;
            Some(Declaration { when, version, ..declared.clone() })
        };
        versions.into_iter().filter_map(for_major).collect()
    }
}

/// What `except` or `lists` says. A repo's own spec hides the fleet's `lists`.
fn of_list<'a>(pins: &[&'a Pin], listed: &Listed<'_>, cell: Cell) -> Option<Ruling<'a>> {
    let has_label = |label: &str| {
        label == listed.format.to_string() || listed.labels.iter().any(|own| own == label)
    };
    let mut is_hidden = false;
    for pin in pins {
        for rule in pin.lists.iter().filter(|rule| rule.names(has_label)) {
            let ruling = |wish| Some(Ruling { wish, origin: Some(rule.at), is_specific: true });
            let Some(choices) = &rule.choices else { return ruling(Wish::AsItIs) };
            let version = choices[listed.format].as_ref().and_then(|choices| choose(choices, cell));
            if let (Some(version), false) = (version, is_hidden) {
                return ruling(Wish::Version(version));
            }
        }
        is_hidden |= pin.choices[listed.format].is_some();
    }
    None
}

fn of_clauses<'a>(pins: &[&'a Pin]) -> Option<Ruling<'a>> {
    pins.iter().find_map(|pin| {
        let wish = Wish::Amended(pin.amendment.as_ref()?);
        Some(Ruling { wish, origin: Some(pin.at), is_specific: false })
    })
}

fn of_pin<'a>(pins: &[&'a Pin], format: Format, cell: Cell) -> Option<Ruling<'a>> {
    let speaks = |pin: &&&Pin| pin.choices[format].is_some() || !pin.faults[format].is_empty();
    let pin = pins.iter().find(speaks)?;
    let wish = match &pin.choices[format] {
        Some(choices) => Wish::Version(choose(choices, cell)?),
        None => Wish::Unreadable,
    };
    Some(Ruling { wish, origin: Some(pin.at), is_specific: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The specs that a generated `host` list gets, each with its condition.
    fn in_host(pin: &str, conda: &str) -> Vec<String> {
        let text = format!(
            "schema: 1\nrelease: '1.0'\npins: {{torch: {pin}}}\nrepos:\n  a:\n    packages:\n      \
             a: {{conda: {{recipe: r, {conda}}}}}\n"
        );
        let fleet = Fleet::parse(&text).unwrap();
        let package = &fleet.packages[0];
        let declared = package.conda.as_ref().unwrap().host.first().or(package.run.conda.first());
        let listed =
            fleet.as_listed(package, Format::Conda, ["host", "a", "recipe"], declared.unwrap());
        let shown = |one: &Declaration| match &one.version {
            Version::Spec(spec) => format!("{spec} {}", one.when).trim().to_owned(),
            other => format!("{other:?}"),
        };
        listed.iter().map(shown).collect()
    }

    #[test]
    fn the_most_specific_key_wins() {
        let pin = "{spec: '>=1', lists: {host: '>=2'}}";
        assert_eq!(in_host(pin, "host: ['torch ==3']"), ["==3"]);
        assert_eq!(in_host(pin, "host: [torch]"), [">=2"]);
        assert_eq!(in_host(pin, "run: ['torch ==3']"), [">=2"]);
        assert_eq!(in_host("'>=1'", "run: ['torch ==3']"), ["==3"]);
    }

    #[test]
    fn a_list_that_names_one_major_leaves_the_others_to_the_pin() {
        let pin = "{spec: '>=1', lists: {host: {cuda: {13: '>=2'}}}}";
        assert_eq!(in_host(pin, "host: [torch]"), [">=1 CUDA 12", ">=2 CUDA 13"]);
    }
}
