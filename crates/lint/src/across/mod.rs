//! Mistakes that packaging files show by themselves, whatever the manifest wants: a conda package
//! that differs from its wheel or from its imports, specs that cannot hold together, and stale
//! release pins.

mod conflicts;
mod graph;
mod imports;
mod inventory;
mod mismatches;
mod one_format;
mod python;
mod releases;
mod usage;

pub use inventory::Inventory;

use std::collections::HashMap;

use base::finding::{Finding, Position, Rule};
use base::requirement::Format;
use base::requirement::names::{identity, is_of_one_format, is_of_toolkit};
use fleet::model::{Fleet, Kind, Package};
use formats::Site;

use self::inventory::Built;

/// The checkouts at hand, and what the manifest says of the other repos.
struct Workspace<'a> {
    fleet: &'a Fleet,
    inventories: &'a [Inventory],
    /// Whether a person wrote the manifest, so that a difference which it declares is intended.
    is_declared: bool,
    /// The top-level modules of each product whose sources were read, by its identity.
    modules: HashMap<String, &'a [String]>,
}

pub fn check(fleet: &Fleet, inventories: &[Inventory], is_declared: bool) -> Vec<Finding> {
    let products = inventories.iter().flat_map(|inventory| &inventory.products);
    let modules = products.filter_map(|built| {
        Some((identity(&built.product.name), &built.sources.as_ref()?.own[..]))
    });
    let workspace = Workspace { fleet, inventories, is_declared, modules: modules.collect() };
    let graph = graph::Graph::new(&workspace);
    let differences = workspace.formats(&graph);
    let imports = workspace.imports(&graph, &differences);
    [differences, imports, graph.conflicts(), workspace.releases(), workspace.pythons(&graph)]
        .concat()
}

fn format_noun(built: &Built) -> &'static str {
    if built.product.format == Format::Conda { "conda package" } else { "wheel" }
}

impl<'a> Workspace<'a> {
    fn known(&self, site: &Site) -> Option<&'a Package> {
        Some(&self.fleet.packages[self.fleet.by_written_name(site.format, &site.name)?])
    }

    /// What both formats' names of a dependency have in common.
    fn key(&self, site: &Site) -> String {
        self.known(site).map_or_else(|| site.identity.clone(), |package| identity(&package.key))
    }

    /// The name by which findings and waivers know a product's package.
    fn name_of(&self, built: &Built) -> String {
        built
            .package
            .map_or_else(|| identity(&built.product.name), |id| self.fleet.packages[id].key.clone())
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

    fn is_of_toolkit(&self, site: &Site) -> bool {
        is_of_toolkit(&site.identity) || self.known(site).is_some_and(|package| package.is_toolkit)
    }

    /// A finding at a site of `inventory`. `about` tells it from others, wherever its lines move.
    fn finding(
        &self,
        rule: &'static Rule,
        message: String,
        (inventory, site): (&Inventory, &Site),
        about: String,
    ) -> Finding {
        let finding = Finding::new(rule, message).about(about);
        match site.path() {
            "" => finding.at(Position { line: site.line, column: site.entry.1, width: 1 }),
            path => finding.repo(&inventory.repo).in_file(path, site.line),
        }
    }

    /// Where a site is, for a message.
    fn place(&self, inventory: &Inventory, site: &Site) -> String {
        let checkouts = self.inventories.iter().filter(|other| other.is_checkout);
        match site.path() {
            "" => format!("line {} of the manifest", site.line),
            _ if checkouts.count() > 1 => format!("{}/{}", inventory.repo, site.place()),
            _ => site.place(),
        }
    }
}
