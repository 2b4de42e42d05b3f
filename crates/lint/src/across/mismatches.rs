//! A conda package beside its wheel: the dependencies of both, and how their specs differ.

use indexmap::IndexMap;

use base::condition::Cell;
use base::finding::{Finding, Severity};
use base::requirement::modules::is_same_project;
use base::requirement::names::{exports_itself, identity};
use base::requirement::{Format, range};
use base::rules::checkout::SPEC_MISMATCH;
use fleet::model::{Declaration, Version};
use formats::{Role, Site};

use super::graph::Graph;
use super::inventory::Built;
use super::{Inventory, Workspace};

/// A package in both formats, in one cell.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub inventory: &'a Inventory,
    pub conda: &'a Built,
    pub wheel: &'a Built,
    pub cell: Cell,
}

impl<'a> Workspace<'a> {
    pub(super) fn formats(&self, graph: &Graph<'a>) -> Vec<Finding> {
        let mut findings = IndexMap::new();
        for inventory in self.inventories {
            let products = inventory.products.iter();
            for conda in products.filter(|built| built.product.format == Format::Conda) {
                let Some(wheel) = inventory.wheel_of(conda) else { continue };
                let name = self.name_of(conda);
                let cells = conda.product.cells.iter().rev();
                for &cell in cells.filter(|cell| wheel.product.cells.contains(cell)) {
                    let pair = Pair { inventory, conda, wheel, cell };
                    for (key, sites) in self.run_dependencies(pair) {
                        let is_named =
                            findings.contains_key(&(name.clone(), key.clone(), Severity::Warning));
                        let finding = match sites {
                            [Some(in_conda), Some(in_wheel)] => {
                                self.mismatch(pair, &key, in_conda, in_wheel)
                            }
                            [Some(site), None] | [None, Some(site)]
                                if inventory.is_checkout && !is_named =>
                            {
                                self.one_format_only(graph, pair, &key, site)
                            }
                            _ => None,
                        };
                        let Some(finding) = finding else { continue };
                        findings
                            .entry((name.clone(), key, finding.severity))
                            .or_insert_with(|| finding.package(&name));
                    }
                }
            }
        }
        findings.into_values().collect()
    }

    /// Each run dependency, with its entry in conda and its entry in the wheel.
    fn run_dependencies(&self, pair: Pair<'a>) -> IndexMap<String, [Option<&'a Site>; 2]> {
        let Pair { conda, wheel, cell, .. } = pair;
        let mut all: IndexMap<_, [Option<&Site>; 2]> = IndexMap::new();
        for (index, built) in [conda, wheel].into_iter().enumerate() {
            let sites = built.product.own(Role::Run);
            let sites = sites.filter(|site| site.may_hold(cell) && !site.name.is_empty());
            for site in sites.filter(|site| !self.is_of_toolkit(site)) {
                let known = &mut all.entry(self.key(site)).or_default()[index];
                if known.is_none_or(|known| known.is_bare() && !site.is_bare()) {
                    *known = Some(site);
                }
            }
        }
        let lone: Vec<_> =
            all.values().filter(|sites| sites[0].is_none()).filter_map(|sites| sites[1]).collect();
        for in_wheel in lone {
            let is_its_other_name = |sites: &&mut [Option<&Site>; 2]| matches!(sites, [Some(in_conda), None] if is_same_project(&in_conda.name, &in_wheel.name));
            if let Some(sites) = all.values_mut().find(is_its_other_name) {
                sites[1] = Some(in_wheel);
                all.shift_remove(&self.key(in_wheel));
            }
        }
        // What a run export brings is in neither list of a cell for which the wheel lacks it.
        let hosts = conda.product.with_role(Role::Host).filter(|host| host.holds(cell));
        for host in hosts.filter(|host| self.other_major_with(pair, host).is_some()) {
            if conda.product.export(&host.name, &host.name, cell).is_some() {
                all.entry(self.key(host)).or_insert([Some(host), None]);
            }
        }
        all
    }

    /// What the manifest declares of a dependency in one format of the package.
    pub(super) fn declared(
        &self,
        pair: Pair<'a>,
        format: Format,
        key: &str,
    ) -> Option<&'a Declaration> {
        let package = &self.fleet.packages[pair.conda.package.filter(|_| self.is_declared)?];
        let key_of = |needed: &Declaration| {
            identity(
                needed
                    .target
                    .map_or(&pair.cell.cuda.fill(&needed.name), |id| &self.fleet.packages[id].key),
            )
        };
        package.run[format]
            .iter()
            .find(|needed| needed.when.holds(pair.cell) && key_of(needed) == key)
    }

    pub(super) fn mismatch(
        &self,
        pair: Pair<'a>,
        key: &str,
        in_conda: &Site,
        in_wheel: &Site,
    ) -> Option<Finding> {
        let Pair { inventory, conda, cell, .. } = pair;
        if in_conda.versions() == in_wheel.versions()
            || !in_conda.is_certain
            || !in_wheel.is_certain
            || is_one_pin(in_conda, in_wheel)
        {
            return None;
        }
        let versions = |site: &Site| site.versions()?.releases(site.format);
        let (for_conda, for_wheel) =
            versions(in_conda).zip(versions(in_wheel)).filter(|(one, other)| one != other)?;
        let is_hopeless = for_conda.is_disjoint(&for_wheel);
        let is_as_declared =
            |site: &Site| match self.declared(pair, site.format, key).map(|needed| &needed.version)
            {
                Some(Version::Spec(spec)) => {
                    spec.filled(cell.cuda).releases(site.format) == versions(site)
                }
                Some(Version::Unstated) => site.is_bare(),
                _ => false,
            };
        let is_intended = [in_conda, in_wheel].into_iter().all(is_as_declared)
            || inventory.is_excepted(in_conda)
                && in_conda.list.syntax.is_recipe()
                && self.is_declared
                && is_as_declared(in_wheel);
        // A run export narrows a bare entry to the version that the package was built with.
        let is_exported = in_conda.is_bare()
            && conda.product.export(&in_conda.name, &in_conda.name, cell).is_some()
            && (self.is_native(in_conda) || exports_itself(&in_conda.identity));
        if is_exported
            || in_conda.is_bare() && may_be_exported(conda, in_conda)
            || is_intended && !is_hopeless
        {
            return None;
        }
        let [one, other] = [in_conda, in_wheel]
            .map(|site| format!("`{}` ({})", site.shown(), self.place(inventory, site)));
        let consequence = if is_hopeless { ", and no version fits both" } else { "" };
        let message = format!(
            "the conda package {} {} {one}, but its wheel needs {other}{consequence}",
            conda.product.name,
            if in_conda.role() == Role::Constraint { "is held to" } else { "needs" }
        );
        let finding = self.finding(SPEC_MISMATCH, message, (inventory, in_conda), key.to_owned());
        Some(match is_hopeless {
            true => finding.severity(Severity::Error).help("change one of the two specs"),
            false => finding.help("give both one spec; if the difference is intended, declare it in the manifest as `{conda: ..., wheel: ...}`"),
        })
    }
}

/// Whether a `host` list that Jinja fills may have the dependency, and so its run export.
pub(super) fn may_be_exported(conda: &Built, dependency: &Site) -> bool {
    exports_itself(&dependency.identity) && !conda.product.shows_all(Role::Host)
}

/// Conda's `=1.2.3` and pip's `==1.2.3` are how people write one pin, though the first admits 1.2.3.1.
fn is_one_pin(in_conda: &Site, in_wheel: &Site) -> bool {
    let series = in_conda.versions().and_then(|spec| spec.series(Format::Conda));
    series.filter(|series| series.matches('.').count() >= 2).is_some_and(|series| {
        let for_wheel = in_wheel.versions().and_then(|spec| spec.releases(Format::Wheel));
        for_wheel.is_some() && for_wheel == range::releases(Format::Wheel, &format!("=={series}"))
    })
}
