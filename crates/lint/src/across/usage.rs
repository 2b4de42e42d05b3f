//! What a package's modules say about one of its dependencies.

use base::requirement::modules::{Provider, is_within};
use base::requirement::names::{is_of_one_format, is_of_toolkit};
use base::requirement::{Format, Requirement};
use formats::sources::{Imported, Sources};
use formats::{Environment, Site};

use super::graph::sites_of;
use super::inventory::Built;
use super::{Inventory, Workspace};

/// An extra with one of these words in its name is for those who work on the package.
const FOR_DEVELOPERS: [&str; 12] = [
    "test",
    "tests",
    "testing",
    "dev",
    "devel",
    "develop",
    "development",
    "doc",
    "docs",
    "lint",
    "typing",
    "benchmark",
];

/// A dependency, with the modules that it gives.
pub(super) struct Supplier {
    provider: Provider,
    /// The modules that the workspace or the manifest shows for it. `None` if neither has it.
    known: Option<Vec<String>>,
    /// Whether its name is that of a native library, whose likeness to a module means nothing.
    is_native: bool,
    /// `dask[distributed]` gives `distributed`.
    extras: Vec<String>,
}

impl Supplier {
    pub fn gives(&self, module: &str) -> bool {
        let mut others = self.known.iter().flatten().chain(&self.extras);
        self.provider.gives(module) || others.any(|other| is_within(module, other))
    }

    /// The import that needs it most. A likeness counts only if no import is surely its own.
    pub fn imported_by<'s>(&self, sources: &'s Sources) -> Option<&'s Imported> {
        let mut imports = sources.imports.iter();
        let sure = imports.clone().find(|import| self.gives(&import.module));
        sure.or_else(|| imports.find(|import| self.resembles(&import.module)))
    }

    /// Whether it gives a module, or may do so since nothing else explains why it is there.
    pub fn may_give(&self, module: &str, sources: &Sources) -> bool {
        self.gives(module)
            || self.resembles(module)
                && !sources.imports.iter().any(|other| self.gives(&other.module))
    }

    pub fn is_mentioned(&self, sources: &Sources) -> bool {
        self.imported_by(sources).is_some()
            || sources.strings.iter().any(|string| self.gives(string))
    }

    /// Whether it is a package of the fleet that has no modules, such as one of programs.
    pub fn has_no_modules(&self) -> bool {
        self.known.as_ref().is_some_and(Vec::is_empty)
    }

    fn resembles(&self, module: &str) -> bool {
        self.known.is_none() && !self.is_native && self.provider.resembles(module)
    }
}

impl Workspace<'_> {
    pub(super) fn supplier(&self, format: Format, name: &str, extras: &[&str]) -> Supplier {
        let identity = format.identity(name);
        let declared = self.fleet.by_written_name(format, name).map(|id| &self.fleet.packages[id]);
        let imported_as = declared
            .filter(|package| package.repo.is_some())
            .map(|package| package.wheel.iter().map(|wheel| wheel.import.clone()).collect());
        let known = self.modules.get(&identity).map(|own| own.to_vec());
        Supplier {
            provider: Provider::new(format, name),
            known: known.or(imported_as),
            is_native: is_of_toolkit(&identity)
                || format == Format::Conda && is_of_one_format(&identity),
            extras: extras.iter().map(|extra| extra.replace('-', "_")).collect(),
        }
    }

    pub(super) fn supplier_at(&self, site: &Site) -> Supplier {
        let extras = if site.text.contains('[') { site.extras() } else { Vec::new() };
        self.supplier(site.format, &site.name, &extras)
    }

    /// The name of each extra of a wheel, with each of its entries. `dependencies.yaml` may have
    /// more than the generator has written to `pyproject.toml` yet.
    pub(super) fn extras<'i>(
        &self,
        inventory: &'i Inventory,
        wheel: &'i Built,
    ) -> Vec<(&'i str, Requirement<'i>)> {
        let is_of_wheel = |extra: &&Environment| {
            extra.extra_of.is_some_and(|index| std::ptr::eq(&inventory.products[index], wheel))
        };
        let fed = inventory.environments.iter().filter(is_of_wheel);
        let fed =
            fed.flat_map(|extra| sites_of(inventory, extra).map(|site| (&extra.name, &site.text)));
        let listed = wheel.extras.iter().flatten().map(|(extra, entry)| (extra, entry));
        let all: indexmap::IndexSet<_> = listed.chain(fed).collect();
        let parsed =
            |(extra, entry): (&'i String, &'i String)| Some((&**extra, Requirement::parse(entry)?));
        all.into_iter().filter_map(parsed).collect()
    }
}

pub(super) fn is_for_developers(extra: &str) -> bool {
    extra.split(['-', '_']).any(|word| FOR_DEVELOPERS.contains(&word))
}
