//! A conda package beside its wheel: dependencies that only one has, or that differ in their specs.

use std::collections::HashMap;

use indexmap::IndexMap;

use base::condition::Cell;
use base::finding::{Finding, Severity};
use base::requirement::Format;
use base::requirement::names::{identity, is_of_one_format, is_of_toolkit};
use base::rules::checkout::{ONE_FORMAT_ONLY, SPEC_MISMATCH};
use fleet::model::{Declaration, Kind, Package, Version};
use formats::{Role, Site};

use super::graph::{Graph, Need, chain, shipped, sites_of};
use super::inventory::Built;
use super::{Inventory, Workspace};

/// A package in both formats, in one cell.
#[derive(Clone, Copy)]
struct Pair<'a> {
    inventory: &'a Inventory,
    conda: &'a Built,
    wheel: &'a Built,
    cell: Cell,
}

impl<'a> Workspace<'a> {
    pub(super) fn formats(&self, graph: &Graph<'a>) -> Vec<Finding> {
        let mut findings = IndexMap::new();
        for inventory in self.inventories {
            let of_format = |format| {
                inventory.products.iter().filter(move |built| built.product.format == format)
            };
            let name = |built: &Built| {
                built.package.map_or_else(
                    || identity(&built.product.name),
                    |id| self.fleet.packages[id].key.clone(),
                )
            };
            let wheels: HashMap<_, _> =
                of_format(Format::Wheel).map(|wheel| (name(wheel), wheel)).collect();
            for (conda, wheel) in of_format(Format::Conda)
                .filter_map(|conda| Some((conda, *wheels.get(&name(conda))?)))
            {
                for &cell in conda
                    .product
                    .cells
                    .iter()
                    .rev()
                    .filter(|cell| wheel.product.cells.contains(cell))
                {
                    let pair = Pair { inventory, conda, wheel, cell };
                    for (key, sites) in self.run_dependencies(pair) {
                        let finding = match sites {
                            [Some(in_conda), Some(in_wheel)] => {
                                self.mismatch(pair, &key, in_conda, in_wheel)
                            }
                            [Some(site), None] | [None, Some(site)]
                                if inventory.is_checkout
                                    && !findings.contains_key(&(
                                        name(conda),
                                        key.clone(),
                                        Severity::Warning,
                                    )) =>
                            {
                                self.one_format_only(graph, pair, &key, site)
                            }
                            _ => None,
                        };
                        let Some(finding) = finding else { continue };
                        findings
                            .entry((name(conda), key, finding.severity))
                            .or_insert_with(|| finding.package(&name(conda)));
                    }
                }
            }
        }
        findings.into_values().collect()
    }

    fn known(&self, site: &Site) -> Option<&'a Package> {
        Some(&self.fleet.packages[self.fleet.by_written_name(site.format, &site.name)?])
    }

    /// What both formats' names of a dependency have in common.
    fn key(&self, site: &Site) -> String {
        self.known(site).map_or_else(|| site.identity.clone(), |package| identity(&package.key))
    }

    /// Each run dependency, with its entry in conda and its entry in the wheel.
    fn run_dependencies(
        &self,
        Pair { conda, wheel, cell, .. }: Pair<'a>,
    ) -> IndexMap<String, [Option<&'a Site>; 2]> {
        let mut all: IndexMap<_, [Option<&Site>; 2]> = IndexMap::new();
        for (index, built) in [conda, wheel].into_iter().enumerate() {
            let sites = built.product.own(Role::Run).filter(|site| {
                site.may_hold(cell) && !site.name.is_empty() && !is_of_toolkit(&site.identity)
            });
            for site in
                sites.filter(|site| self.known(site).is_none_or(|package| !package.is_toolkit))
            {
                let known = &mut all.entry(self.key(site)).or_default()[index];
                if known.is_none_or(|known| known.is_bare() && !site.is_bare()) {
                    *known = Some(site);
                }
            }
        }
        all
    }

    /// What the manifest declares of a dependency in one format of the package.
    fn declared(&self, pair: Pair<'a>, format: Format, key: &str) -> Option<&'a Declaration> {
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

    fn mismatch(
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
            && self.is_native(in_conda);
        if is_exported || is_intended && !is_hopeless {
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

    /// Whether a dependency is a native library, which each format has its own way to get.
    fn is_native(&self, site: &Site) -> bool {
        match self.known(site) {
            Some(package) if package.repo.is_some() => package.kind == Kind::Library,
            known => {
                known.is_some_and(|package| !package.bundled.is_empty())
                    || is_of_one_format(&site.identity)
            }
        }
    }

    fn one_format_only(
        &self,
        graph: &Graph<'a>,
        pair: Pair<'a>,
        key: &str,
        site: &'a Site,
    ) -> Option<Finding> {
        let Pair { inventory, conda, wheel, cell } = pair;
        let (has, lacks) =
            if site.format == Format::Conda { (conda, wheel) } else { (wheel, conda) };
        let other = site.format.other();
        let is_intended = self.declared(pair, site.format, key).is_some()
            && self.declared(pair, other, key).is_none();
        let cannot_have_it = self.known(site).is_some_and(|package| !package.exists_in(other));
        let is_ours = self.known(site).is_some_and(|package| package.series.is_some());
        let is_exported = || {
            conda.product.with_role(Role::Host).any(|host| {
                self.key(host) == key
                    && conda.product.export(&host.name, &host.name, cell).is_some()
            })
        };
        // A library's wheel holds a copy of what its conda package is built against.
        let is_library =
            conda.package.is_some_and(|id| self.fleet.packages[id].kind == Kind::Library);
        let is_bundled = is_library
            && other == Format::Wheel
            && !is_ours
            && conda.product.with_role(Role::Host).any(|host| host.name == site.name);
        if !site.is_certain
            || is_bundled
            || is_intended
            || cannot_have_it
            || self.is_native(site) && (!is_ours || other == Format::Conda && is_exported())
        {
            return None;
        }
        let direct = shipped(lacks, cell).map(|site| Need { inventory, site, through: None });
        let needs = graph.closure(direct.collect(), cell);
        let arrival = needs
            .iter()
            .position(|need| need.site.role() != Role::Constraint && self.key(need.site) == key);
        let constraint = needs.iter().find(|need| {
            arrival.is_none() && need.inventory.repo == inventory.repo && self.key(need.site) == key
        });
        if let Some(mismatch) =
            constraint.and_then(|need| self.mismatch(pair, key, need.site, site))
        {
            return Some(mismatch);
        }
        let extras = inventory.environments.iter().filter(|extra| {
            extra.extra_of.is_some_and(|index| std::ptr::eq(&inventory.products[index], lacks))
        });
        let mut extras = extras.filter(|extra| {
            !extra.name.contains("test") && !["dev", "docs"].contains(&&*extra.name)
        });
        let excuse = match arrival {
            Some(index) => {
                Some(format!("gets it only through {}", chain(&needs, index).join(" -> ")))
            }
            None if constraint.is_some() => Some("only constrains it".to_owned()),
            None if let Some(extra) = extras
                .find(|extra| sites_of(inventory, extra).any(|site| self.key(site) == key)) =>
            {
                Some(format!("has it only in the extra `{}`", extra.name))
            }
            // A wheel lists each library that it loads first, where conda leaves that to the run exports below.
            None if self.is_native(site) => {
                Some("does not list it, and may get it through another library".to_owned())
            }
            None => None,
        };
        let name = |built: &Built| {
            if built.product.format == Format::Conda { "conda package" } else { "wheel" }
        };
        let list = lacks
            .product
            .own(Role::Run)
            .next()
            .map_or(format!("{}:{}", lacks.product.path, lacks.product.line), |first| {
                self.place(inventory, first)
            });
        let message = format!(
            "the {} of {} needs `{}` ({}), but its {} ({list}) {}",
            name(has),
            conda.product.name,
            site.shown(),
            self.place(inventory, site),
            name(lacks),
            excuse.as_deref().unwrap_or("does not"),
        );
        let help = format!(
            "add it to the {}, or remove it here; if the difference is intended, list it under `{}.run` in the manifest",
            name(lacks),
            site.format
        );
        let finding =
            self.finding(ONE_FORMAT_ONLY, message, (inventory, site), key.to_owned()).help(help);
        Some(if excuse.is_some() { finding.severity(Severity::Note) } else { finding })
    }
}
