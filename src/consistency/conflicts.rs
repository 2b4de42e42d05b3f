//! Specs that must hold together and cannot: those of a package and all that it needs, of its
//! extras, of its `host` and `run`, and of an environment.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::inventory::{Built, Environment};
use super::{Inventory, Workspace};
use crate::checkout::{Role, Site};
use crate::condition::Cell;
use crate::finding::{Finding, Severity};
use crate::requirement::Format;
use crate::requirement::names::identity;
use crate::requirement::range::{self, Versions};
use crate::rules::checkout::SPEC_CONFLICT;

/// The products of a workspace, each with the edges to those that it needs.
pub(super) struct Graph<'a> {
    workspace: &'a Workspace<'a>,
    products: HashMap<(Format, String), (&'a Inventory, usize)>,
}

/// One requirement that installing something brings in.
#[derive(Clone, Copy)]
pub(super) struct Need<'a> {
    pub inventory: &'a Inventory,
    pub site: &'a Site,
    /// The index of the need that led to the product which has it.
    pub through: Option<usize>,
}

fn versions(site: &Site) -> Option<Versions> {
    range::releases(site.format, site.versions()?)
}

impl<'a> Graph<'a> {
    pub fn new(workspace: &'a Workspace<'a>) -> Self {
        let all = workspace.inventories.iter().flat_map(|inventory| {
            let named = inventory.products.iter().enumerate();
            named.map(move |(index, built)| {
                ((built.product.format, identity(&built.product.name)), (inventory, index))
            })
        });
        Self { workspace, products: all.collect() }
    }

    /// The product that an entry asks for, unless it asks for another release than the checkout has.
    pub fn target(&self, owner: &Inventory, site: &Site) -> Option<(&'a Inventory, usize)> {
        let (inventory, index) = *self.products.get(&(site.format, site.identity.clone()))?;
        let series = inventory
            .release
            .as_ref()
            .and_then(|release| range::releases(Format::Conda, &release.conda_spec()));
        let is_other_release =
            series.zip(versions(site)).is_some_and(|(built, wanted)| built.is_disjoint(&wanted));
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

    /// `needs`, followed by all that they bring in, nearest first.
    pub fn closure(&self, mut needs: Vec<Need<'a>>, cell: Cell) -> Vec<Need<'a>> {
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(&Need { site, inventory: owner, .. }) = needs.get(next) {
            let is_new =
                site.role() != Role::Constraint && seen.insert((&site.identity, site.extras()));
            if let Some((inventory, index)) = is_new.then(|| self.target(owner, site)).flatten() {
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

    pub fn conflicts(&self) -> Vec<Finding> {
        let contested = self.contested();
        if contested.is_empty() {
            return Vec::new();
        }
        // For each pair of entries, the finding with the shortest chains.
        let mut found: IndexMap<_, (usize, Finding)> = IndexMap::new();
        let mut check = |subject: String, needs: &[Need<'a>]| {
            for (one, other) in disjoint_pairs(needs, &contested) {
                let mut places = [one, other].map(|index| {
                    (&needs[index].inventory.repo, needs[index].site.path(), needs[index].site.line)
                });
                places.sort();
                let length = chain(needs, one).len() + chain(needs, other).len();
                if found.get(&places).is_none_or(|(known, _)| length < *known) {
                    found.insert(places, (length, self.conflict(&subject, needs, one, other)));
                }
            }
        };
        for inventory in self.workspace.inventories {
            let own = |site| Need { inventory, site, through: None };
            for built in &inventory.products {
                let product = &built.product;
                for &cell in &product.cells {
                    let kind = if product.format == Format::Wheel {
                        "the wheel of"
                    } else {
                        "the conda package"
                    };
                    check(
                        format!("{kind} {} cannot be installed", product.name),
                        &self.closure(shipped(built, cell).map(own).collect(), cell),
                    );
                    let hosted = product
                        .own(Role::Host)
                        .filter(|site| site.holds(cell))
                        .chain(shipped(built, cell));
                    check(
                        format!(
                            "{} is built against a version that it refuses to run with",
                            product.name
                        ),
                        &hosted.map(own).collect::<Vec<_>>(),
                    );
                }
            }
            for environment in &inventory.environments {
                let base = environment.extra_of.map(|index| &inventory.products[index]);
                let sites = sites_of(inventory, environment)
                    .chain(base.into_iter().flat_map(|built| shipped(built, environment.cell)));
                let subject = match base {
                    Some(built) => {
                        format!("{}[{}] cannot be installed", built.product.name, environment.name)
                    }
                    None => format!("the environment `{}` cannot be solved", environment.name),
                };
                check(subject, &self.closure(sites.map(own).collect(), environment.cell));
            }
            for oldest in inventory.sites().filter(|site| site.role() == Role::Oldest) {
                let is_floor = |site: &&Site| {
                    site.role() == Role::Run
                        && site.identity == oldest.identity
                        && oldest.cells.iter().any(|cell| site.holds(*cell))
                };
                let floors: Vec<_> =
                    inventory.sites().filter(is_floor).filter(|site| !site.is_bare()).collect();
                let excludes_it = |site: &&Site| {
                    versions(site)
                        .zip(versions(oldest))
                        .is_some_and(|(one, other)| one.is_disjoint(&other))
                };
                if let Some(floor) = floors
                    .iter()
                    .find(|site| site.format == oldest.format)
                    .filter(|_| floors.iter().all(excludes_it))
                {
                    check(
                        "the oldest version that is tested is not allowed".to_owned(),
                        &[own(oldest), own(floor)],
                    );
                }
            }
        }
        // An entry that is at odds with several others is named once.
        let mut named = HashSet::new();
        found.sort_by_cached_key(|_, (length, _)| *length);
        let findings = found.into_values().map(|(_, finding)| finding);
        findings
            .filter(|finding| named.insert((finding.repo.clone(), finding.place.clone())))
            .collect()
    }

    /// The dependencies of which no version fits every entry anywhere. Only these can conflict.
    fn contested(&self) -> HashSet<&'a str> {
        let sites = self
            .workspace
            .inventories
            .iter()
            .flat_map(Inventory::sites)
            .filter(|site| site.role() != Role::Versioned);
        let mut specs: HashMap<&str, HashSet<_>> = HashMap::new();
        for (site, spec) in
            sites.filter_map(|site| Some((site, site.versions().filter(|spec| !spec.is_empty())?)))
        {
            specs.entry(&site.identity).or_default().insert((site.format, spec));
        }
        let has_none_in_common = |specs: &HashSet<(Format, &str)>| {
            let ranges = specs.iter().filter_map(|(format, spec)| range::releases(*format, spec));
            ranges
                .reduce(|common, next| common.intersection(&next))
                .is_some_and(|common| common.is_empty())
        };
        specs
            .into_iter()
            .filter(|(_, specs)| specs.len() > 1 && has_none_in_common(specs))
            .map(|(name, _)| name)
            .collect()
    }

    fn conflict(&self, subject: &str, needs: &[Need<'a>], one: usize, other: usize) -> Finding {
        let described = |index: usize| {
            let (Need { inventory, site, .. }, chain) = (needs[index], chain(needs, index));
            let through = if chain.is_empty() {
                String::new()
            } else {
                format!(", through {}", chain.join(" -> "))
            };
            format!("`{}` ({}{through})", site.shown(), self.workspace.place(inventory, site))
        };
        let message =
            format!("{subject}: no version fits both {} and {}", described(one), described(other));
        let Need { inventory, site, .. } =
            if needs[one].inventory.is_checkout || !needs[other].inventory.is_checkout {
                needs[one]
            } else {
                needs[other]
            };
        let finding = self.workspace.finding(
            SPEC_CONFLICT,
            message,
            (inventory, site),
            format!("{} {}", site.format, site.identity),
        );
        let owner = inventory
            .products
            .iter()
            .find(|built| built.product.sites.iter().any(|own| std::ptr::eq(own, site)));
        let finding =
            finding.help("change one of the two specs, so that they have a version in common");
        // Release pins move one repo after another, so two checkouts may only be from different days.
        let [one, other] = [needs[one], needs[other]];
        let follows_releases = self
            .workspace
            .fleet
            .by_written_name(site.format, &site.name)
            .is_some_and(|id| self.workspace.fleet.packages[id].series.is_some());
        let is_under_way = follows_releases
            && one.inventory.repo != other.inventory.repo
            && [one, other].iter().all(|need| need.site.pinned_release().is_some());
        let finding = if is_under_way {
            finding
                .severity(Severity::Warning)
                .help("pin both to one release, or update the checkout that is behind")
        } else {
            finding
        };
        match owner.and_then(|built| built.package) {
            Some(id) => finding.package(&self.workspace.fleet.packages[id].key),
            None => finding,
        }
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
        let is_listed = if environment.lists.is_empty() {
            site.role() == Role::Extra
                && site.list.labels[0] == environment.name
                && site.may_hold(environment.cell)
        } else {
            environment.lists.contains(&site.entry.0)
        };
        site.format == environment.format
            && site.is_certain
            && is_listed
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

/// For each dependency whose needs have no version in common, the indexes of two that show it.
fn disjoint_pairs(needs: &[Need<'_>], contested: &HashSet<&str>) -> Vec<(usize, usize)> {
    let mut by_name: IndexMap<_, Vec<_>> = IndexMap::new();
    for (index, need) in
        needs.iter().enumerate().filter(|(_, need)| contested.contains(need.site.identity.as_str()))
    {
        by_name.entry(need.site.format.canonical(&need.site.name)).or_default().push(index);
    }
    let pair = |indexes: &Vec<usize>| {
        let is_installed =
            indexes.iter().any(|index| needs[*index].site.role() != Role::Constraint);
        let mut seen = HashSet::new();
        let distinct: Vec<_> = indexes
            .iter()
            .filter(|index| is_installed && seen.insert(needs[**index].site.versions()))
            .collect();
        let ranges: Vec<_> = distinct
            .iter()
            .filter(|_| distinct.len() > 1)
            .filter_map(|index| Some((**index, versions(needs[**index].site)?)))
            .collect();
        let mut common = Versions::full();
        let last = ranges.iter().position(|(_, range)| {
            common = common.intersection(range);
            common.is_empty()
        })?;
        // Where it takes three specs to leave nothing, the one before stands for the others.
        let earlier = ranges[..last]
            .iter()
            .find(|(_, range)| range.is_disjoint(&ranges[last].1))
            .or(ranges[..last].last())?;
        Some((earlier.0, ranges[last].0))
    };
    by_name.values().filter_map(pair).collect()
}
