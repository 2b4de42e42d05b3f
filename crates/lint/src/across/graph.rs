//! What installing a package brings in, across the repos of a workspace.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use base::condition::Cell;
use base::requirement::names::exports_itself;
use base::requirement::range::{self, Versions};
use base::requirement::{Format, Spec};
use formats::{Environment, Role, Site};

use super::inventory::Built;
use super::{Inventory, Workspace};

/// The products of a workspace, each with the edges to those that it needs.
pub(super) struct Graph<'a> {
    pub workspace: &'a Workspace<'a>,
    /// By identity, a conda package and a wheel.
    products: HashMap<String, Vec<(&'a Inventory, usize)>>,
    /// What each spec of the workspace admits. Few specs stand in many places.
    ranges: HashMap<(Format, &'a Spec), Option<Versions>>,
    /// The versions that each checkout builds.
    series: HashMap<&'a str, Versions>,
}

/// One requirement that installing something brings in.
#[derive(Clone, Copy)]
pub(super) struct Need<'a> {
    pub inventory: &'a Inventory,
    pub site: &'a Site,
    /// The index of the need that led to the product which has it.
    pub through: Option<usize>,
}

impl<'a> Graph<'a> {
    pub fn new(workspace: &'a Workspace<'a>) -> Self {
        let mut graph = Self {
            workspace,
            products: HashMap::new(),
            ranges: HashMap::new(),
            series: HashMap::new(),
        };
        for inventory in workspace.inventories {
            for (index, built) in inventory.products.iter().enumerate() {
                graph
                    .products
                    .entry(built.product.format.identity(&built.product.name))
                    .or_default()
                    .push((inventory, index));
            }
            for site in inventory.sites() {
                let Some(spec) = site.versions() else { continue };
                graph
                    .ranges
                    .entry((site.format, spec))
                    .or_insert_with(|| spec.releases(site.format));
            }
            let release = inventory.release.as_ref();
            let series =
                release.and_then(|release| range::releases(Format::Conda, &release.conda_spec()));
            graph.series.extend(series.map(|series| (inventory.repo.as_str(), series)));
        }
        graph
    }

    /// The releases that a site admits, if that can be told.
    pub fn versions(&self, site: &'a Site) -> Option<&Versions> {
        self.ranges.get(&(site.format, site.versions()?))?.as_ref()
    }

    /// The product that an entry asks for, unless it asks for another release than the checkout has.
    pub fn target(&self, owner: &Inventory, site: &'a Site) -> Option<(&'a Inventory, usize)> {
        let is_in_format = |(inventory, index): &&(&Inventory, usize)| {
            inventory.products[*index].product.format == site.format
        };
        let (inventory, index) = *self.products.get(&site.identity)?.iter().rfind(is_in_format)?;
        let series = self.series.get(inventory.repo.as_str());
        let is_other_release = series
            .zip(self.versions(site))
            .is_some_and(|(built, wanted)| built.is_disjoint(wanted));
        // A spec that follows the recipe's version asks for the owner's release.
        let both = owner
            .release
            .as_ref()
            .zip(inventory.release.as_ref())
            .filter(|_| site.versions().is_none());
        let is_from_other_month = both.is_some_and(|(own, theirs)| {
            own.is_of_series_with(theirs) && own.numbers() != theirs.numbers()
        });
        (!is_other_release && !is_from_other_month).then_some((inventory, index))
    }

    /// Whether an entry of `host` is a Python package that its run export adds to `run`.
    pub fn is_exported(&self, owner: &Inventory, built: &Built, host: &'a Site) -> bool {
        let exports_itself = exports_itself(&host.identity)
            || self.target(owner, host).is_some_and(|(inventory, index)| {
                let mut exports = inventory.products[index].product.own(Role::Export);
                exports.any(|export| export.identity == host.identity)
            });
        let reaches = |cell: &Cell| built.product.export(&host.name, &host.name, *cell).is_some();
        exports_itself && built.product.cells.iter().any(reaches)
    }

    /// `needs`, followed by all that they bring in, nearest first.
    pub fn closure(&self, mut needs: Vec<Need<'a>>, cell: Cell) -> Vec<Need<'a>> {
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(&Need { site, inventory: owner, .. }) = needs.get(next) {
            let target = self.target(owner, site).filter(|_| {
                site.role() != Role::Constraint && seen.insert((&site.identity, site.extras()))
            });
            if let Some((inventory, index)) = target {
                let is_asked = |extra: &&Environment| {
                    extra.extra_of == Some(index)
                        && is_like(extra.cell, cell)
                        && site.has_extra(&extra.name)
                };
                let extras = inventory
                    .environments
                    .iter()
                    .filter(is_asked)
                    .flat_map(|extra| sites_of(inventory, extra));
                let sites = shipped(&inventory.products[index], cell).chain(extras);
                needs.extend(sites.map(|site| Need { inventory, site, through: Some(next) }));
            }
            next += 1;
        }
        needs
    }
}

/// Repos may build with different minors of one CUDA major.
fn is_like(one: Cell, other: Cell) -> bool {
    (one.cuda.major, one.arch) == (other.cuda.major, other.arch)
}

/// The run dependencies and constraints that a product is sure to have in a cell.
pub(super) fn shipped(built: &Built, cell: Cell) -> impl Iterator<Item = &Site> {
    let product = &built.product;
    let own_cell = product
        .cells
        .iter()
        .copied()
        .find(|own| *own == cell)
        .or_else(|| product.cells.iter().copied().rfind(|own| is_like(*own, cell)));
    let sites = product.own(Role::Run).chain(product.own(Role::Constraint));
    sites.filter(move |site| {
        site.format == product.format && own_cell.is_some_and(|cell| site.holds(cell))
    })
}

pub(super) fn sites_of<'a>(
    inventory: &'a Inventory,
    environment: &'a Environment,
) -> impl Iterator<Item = &'a Site> {
    let is_in_it = |site: &&Site| {
        let is_listed = || {
            if environment.lists.is_empty() {
                site.role() == Role::Extra
                    && site.list.labels[0] == environment.name
                    && site.may_hold(environment.cell)
            } else {
                environment.lists.contains(&site.entry.0)
            }
        };
        site.format == environment.format
            && site.is_certain
            && is_listed()
            && site.path() == environment.path
            && site.cells.iter().any(|cell| cell.arch == environment.cell.arch)
    };
    inventory.sites().filter(is_in_it)
}

/// The names of the products that lead to a need, from the top.
pub(super) fn chain<'a>(needs: &[Need<'a>], index: usize) -> Vec<&'a str> {
    let above = std::iter::successors(needs[index].through, |index| needs[*index].through);
    let mut names: Vec<_> = above.map(|index| needs[index].site.name.as_str()).collect();
    names.reverse();
    names
}
