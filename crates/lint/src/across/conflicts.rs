//! Specs that must hold together and cannot: those of a package and all that it needs, of its
//! extras, of its `host` and `run`, and of an environment.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use indexmap::IndexMap;

use base::finding::{Finding, Severity};
use base::parallel;
use base::requirement::Format;
use base::requirement::range::Versions;
use base::rules::checkout::SPEC_CONFLICT;
use formats::{Role, Site};

use super::Inventory;
use super::graph::{Graph, Need, chain, shipped, sites_of};

/// The repo, file and line of two entries.
type Places<'a> = [(&'a str, &'a str, usize); 2];

impl<'a> Graph<'a> {
    pub fn conflicts(&self) -> Vec<Finding> {
        let contested = self.contested();
        if contested.is_empty() {
            return Vec::new();
        }
        let inventories = self.workspace.inventories;
        let of_each = parallel::map(inventories, parallel::cores(), |inventory| {
            self.conflicts_in(inventory, &contested)
        });
        let mut found: Vec<_> = of_each.into_iter().flatten().collect();
        found.sort_by_key(|(_, (length, _))| *length);
        // A pair of entries is named once, and so is an entry that is at odds with several others.
        let (mut pairs, mut named) = (HashSet::new(), HashSet::new());
        found.retain(|(places, (_, finding))| {
            pairs.insert(*places) && named.insert((finding.repo.clone(), finding.place.clone()))
        });
        found.into_iter().map(|(_, (_, finding))| finding).collect()
    }

    /// For each pair of entries that one repo brings together, the finding with the shortest chains,
    /// and their length.
    fn conflicts_in(
        &self,
        inventory: &'a Inventory,
        contested: &HashSet<&str>,
    ) -> IndexMap<Places<'a>, (usize, Finding)> {
        let mut found = IndexMap::new();
        let mut check = |subject: String, needs: &[Need<'a>]| {
            for (one, other) in self.disjoint_pairs(needs, contested) {
                let mut places = [one, other].map(|index| {
                    let Need { inventory, site, .. } = needs[index];
                    (inventory.repo.as_str(), site.path(), site.line)
                });
                places.sort();
                let length = chain(needs, one).len() + chain(needs, other).len();
                if found.get(&places).is_none_or(|(known, _)| length < *known) {
                    found.insert(places, (length, self.conflict(&subject, needs, one, other)));
                }
            }
        };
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
            let excludes_it = |site: &&'a Site| {
                self.versions(site)
                    .zip(self.versions(oldest))
                    .is_some_and(|(one, other)| one.is_disjoint(other))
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
        found
    }

    /// The dependencies of which no version fits every entry anywhere. Only these can conflict.
    fn contested(&self) -> HashSet<&'a str> {
        let sites = self
            .workspace
            .inventories
            .iter()
            .flat_map(Inventory::sites)
            .filter(|site| site.role() != Role::Versioned);
        let mut specs: HashMap<&str, HashMap<_, &Versions>> = HashMap::new();
        for (site, range) in sites.filter_map(|site| Some((site, self.versions(site)?))) {
            specs.entry(&site.identity).or_default().insert((site.format, site.versions()), range);
        }
        specs.retain(|_, ranges| {
            ranges.len() > 1
                && ranges
                    .values()
                    .fold(Versions::full(), |common, next| common.intersection(next))
                    .is_empty()
        });
        specs.into_keys().collect()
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

    /// For each dependency whose needs have no version in common, the indexes of two that show it.
    fn disjoint_pairs(&self, needs: &[Need<'a>], contested: &HashSet<&str>) -> Vec<(usize, usize)> {
        let mut by_name: IndexMap<_, Vec<_>> = IndexMap::new();
        for (index, need) in needs
            .iter()
            .enumerate()
            .filter(|(_, need)| contested.contains(need.site.identity.as_str()))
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
                .filter_map(|index| Some((**index, self.versions(needs[**index].site)?)))
                .collect();
            let mut common = Versions::full();
            let last = ranges.iter().position(|(_, range)| {
                common = common.intersection(range);
                common.is_empty()
            })?;
            // Where it takes three specs to leave nothing, the one before stands for the others.
            let earlier = ranges[..last]
                .iter()
                .find(|(_, range)| range.is_disjoint(ranges[last].1))
                .or(ranges[..last].last())?;
            Some((earlier.0, ranges[last].0))
        };
        by_name.values().filter_map(pair).collect()
    }
}
