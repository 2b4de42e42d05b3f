//! What the manifest wants at a site. The order of precedence is decided here and nowhere else:
//!
//! 1. a package's own spec, for its run dependencies and constraints;
//! 2. a pin's `except` and `lists`;
//! 3. a package's own spec, for the other lists that go with it;
//! 4. the repo's pin, then the fleet's;
//! 5. the release of the package's series.

use std::collections::HashMap;

use base::condition::{Cell, CudaVersion};
use base::finding::Position;
use base::packaging::Release;
use base::path::folder_of;
use base::requirement::names::COMPILER;
use base::requirement::{Format, Spec};
use fleet::model::{Declaration, Managed, Package, Pin, Reason, Version, choose};
use formats::{Holds, Role, Site};

use super::Comparison;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// It may hold CUDA placeholders. Empty for no spec.
    Spec(Spec),
    /// An exact pin to this version, which is the oldest that is allowed.
    Oldest(String),
    Release(Release),
    /// A person has yet to choose the spec.
    Undecided,
    /// The pin has a spec that this format cannot read.
    Unreadable,
    /// The list is named as an exception, so what it says must not change.
    AsItIs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Desired {
    pub wanted: Wanted,
    /// The manifest's key that says so.
    pub origin: Option<Position>,
    /// False where the manifest would have to `manage` more for the site to be changed.
    pub is_managed: bool,
    /// Whether it is said of this package or list, and not of all.
    pub is_specific: bool,
}

/// A package's requirements, by role, format and identity.
pub(super) type Declarations<'a> = HashMap<String, Vec<(Role, Format, &'a Declaration)>>;

pub(super) fn declarations<'a>(
    package: Option<&'a Package>,
    toolkits: &[CudaVersion],
) -> Declarations<'a> {
    let mut all = Declarations::new();
    let Some(package) = package else { return all };
    let of_build = package.conda.iter().flat_map(|build| {
        [
            (Role::Constraint, &build.constraints),
            (Role::Host, &build.host),
            (Role::Build, &build.build),
        ]
    });
    let run = Format::ALL.map(|format| (Role::Run, format, &package.run[format]));
    for (role, format, list) in of_build.map(|(role, list)| (role, Format::Conda, list)).chain(run)
    {
        for needed in list {
            let mut names: Vec<_> =
                toolkits.iter().map(|toolkit| toolkit.fill(&needed.name)).collect();
            names.dedup();
            let mut identities: Vec<_> = names.iter().map(|name| format.identity(name)).collect();
            identities.dedup();
            identities
                .into_iter()
                .for_each(|identity| all.entry(identity).or_default().push((role, format, needed)));
        }
    }
    all
}

fn wanted(version: &Version) -> Option<Wanted> {
    match version {
        Version::Spec(spec) => Some(Wanted::Spec(spec.clone())),
        Version::Named(release) => Some(Wanted::Release(release.clone())),
        Version::Undecided => Some(Wanted::Undecided),
        Version::Unstated | Version::Consumer(_) | Version::Producer(_) => None,
    }
}

impl<'a> Comparison<'a> {
    /// The requirement of a role that a product's package declares for a site's name in `cell`.
    fn declared(
        &self,
        product: Option<usize>,
        role: Role,
        site: &Site,
        cell: Cell,
    ) -> Option<&'a Declaration> {
        let candidates = self.declared[product?].get(&site.identity)?.iter();
        let has_name = |needed: &Declaration| match site.format {
            Format::Conda if site.list.syntax.is_recipe() => {
                site.is_named(&cell.cuda.fill(&needed.name))
            }
            _ => true,
        };
        let matching = candidates.filter(|(own, format, needed)| {
            (*own, *format) == (role, site.format) && needed.when.holds(cell) && has_name(needed)
        });
        matching.map(|(.., needed)| *needed).min_by_key(|needed| wanted(&needed.version).is_none())
    }

    /// Whether the package of a product declares what a site names, in any cell.
    pub fn declares(&self, product: usize, site: &Site) -> bool {
        self.declared[product].get(&site.identity).is_some_and(|all| {
            all.iter().any(|(role, format, _)| (*role, *format) == (site.role(), site.format))
        })
    }

    /// The run entry or constraint of the same product that has the same spec as this one.
    fn twin(&self, product: Option<usize>, site: &Site, cell: Cell) -> Option<&'a Site> {
        let is_twin = |other: &&Site| {
            matches!(other.role(), Role::Run | Role::Constraint)
                && (other.format, &other.identity) == (site.format, &site.identity)
                && other.cells.iter().any(|own| own.cuda.major == cell.cuda.major)
                && (site.role() == Role::Host || other.list.labels[0] == site.list.labels[0])
                && site.versions().zip(other.versions()).is_some_and(|(one, other)| {
                    one.without_build().means(site.format, &other.without_build())
                })
        };
        self.checkout.products[product?].sites.iter().find(is_twin)
    }

    pub fn desired(
        &self,
        product: Option<usize>,
        site: &Site,
        cell: Cell,
        old_release: Option<&Release>,
    ) -> Option<Desired> {
        let role = site.role();
        if site.name.is_empty()
            || matches!(role, Role::IgnoredName | Role::IgnoredPackage | Role::Versioned)
            || product.is_none() && self.of_unread_wheels.contains(&site.identity)
        {
            return None;
        }
        let pins = self.fleet.pins_for(Some(self.repo), site.format, &site.name, &site.identity);
        let is_shipped = matches!(role, Role::Run | Role::Constraint);
        let (declared, is_reached) = self.declaration_for(product, site, cell, &pins);
        let manages_pins = self.repo.manages(Managed::Pins);
        let desire = |wanted: Wanted, origin: Option<Position>, is_specific: bool| {
            let is_of_release =
                matches!(wanted, Wanted::Release(_)) && self.repo.manages(Managed::Release);
            Some(Desired {
                wanted,
                origin,
                is_specific,
                is_managed: is_reached || manages_pins || is_of_release,
            })
        };

        let own = declared.filter(|needed| needed.has_own_spec);
        let rule = if is_shipped && own.is_some() { None } else { list_rule(&pins, site, cell) };
        let of_pin = || {
            let pin = pins.iter().find(|pin| {
                pin.choices[site.format].is_some() || !pin.faults[site.format].is_empty()
            })?;
            let wanted = pin.choices[site.format]
                .as_ref()
                .map_or(Some(Wanted::Unreadable), |choices| wanted(choose(choices, cell)?))?;
            Some((wanted, Some(pin.at), false))
        };
        let of_package = declared.and_then(|needed| {
            Some((wanted(&needed.version)?, needed.version_at, needed.has_own_spec))
        });
        let stated =
            rule.map(|(wanted, at)| (wanted, Some(at), true)).or(of_package).or_else(of_pin);
        let Some((wanted, origin, is_specific)) = stated.or_else(|| self.compiler_version(site))
        else {
            return self.series_release(site, old_release);
        };
        match wanted {
            Wanted::AsItIs => desire(wanted, origin, true),
            _ if role == Role::Export && !matches!(wanted, Wanted::Release(_)) => None,
            _ if role == Role::Variant && self.declares_variant(site) => None,
            _ if site.takes_any_version()
                && !(is_shipped && declared.is_some())
                && self.stays_bare(site, cell) =>
            {
                None
            }
            Wanted::Spec(spec)
                if role == Role::Oldest && site.versions().and_then(Spec::exact_pin).is_some() =>
            {
                let named = pins
                    .iter()
                    .find_map(|pin| Some((pin.oldest.clone()?, Some(pin.at))))
                    .filter(|_| !is_specific);
                let (oldest, origin) =
                    named.or_else(|| Some((spec.filled(cell.cuda).floor()?.to_owned(), origin)))?;
                desire(Wanted::Oldest(oldest), origin, is_specific)
            }
            _ => desire(wanted, origin, is_specific),
        }
    }

    /// The package's requirement that speaks for a site, and whether the site is changed even if
    /// the manifest manages nothing.
    fn declaration_for(
        &self,
        product: Option<usize>,
        site: &Site,
        cell: Cell,
        pins: &[&Pin],
    ) -> (Option<&'a Declaration>, bool) {
        if self.package(product).is_none() {
            return (None, false);
        }
        let declared = |role| self.declared(product, role, site, cell);
        let has_pin = !site.is_bare() && pins.iter().any(|pin| pin.is_for(site.format, &site.name));
        let is_by_variant = site.slot.as_ref().is_ok_and(|slot| slot.holds == Holds::Variant);
        match site.role() {
            role @ (Role::Run | Role::Constraint) => {
                (declared(role), declared(role).is_some() || has_pin && site.versions().is_some())
            }
            Role::Build => (
                declared(Role::Build),
                !site.is_bare()
                    && site.versions().is_some()
                    && (has_pin || declared(Role::Build).is_some()),
            ),
            Role::Host if site.is_bare() => (declared(Role::Host).filter(|_| is_by_variant), false),
            Role::Host => {
                let own = self.checkout.products[product.unwrap_or_default()].sites.iter();
                let mut shipped =
                    own.filter(|other| matches!(other.role(), Role::Run | Role::Constraint));
                let runs_with_spec =
                    shipped.any(|other| other.name == site.name && !other.is_bare());
                let twin = self.twin(product, site, cell);
                let is_opinion = |link: &&Declaration| {
                    link.reason == Reason::Link
                        && wanted(&link.version)
                            .is_some_and(|wanted| wanted != Wanted::Spec(Spec::default()))
                };
                let link =
                    if runs_with_spec { None } else { declared(Role::Run).filter(is_opinion) };
                let found = declared(Role::Host).or_else(|| declared(twin?.role())).or(link);
                (found, found.is_some() || has_pin && (twin.is_some() || !runs_with_spec))
            }
            Role::Fallback => {
                let follows = self.twin(product, site, cell).is_some();
                (declared(Role::Run), follows && (has_pin || declared(Role::Run).is_some()))
            }
            Role::Environment | Role::Oldest => (declared(Role::Run), false),
            _ => (None, false),
        }
    }

    /// A bare entry takes a spec only if no entry of its file has one for that package.
    fn stays_bare(&self, site: &Site, cell: Cell) -> bool {
        site.list.syntax.is_recipe()
            || self.with_spec.contains(&(site.path(), site.identity.as_str(), cell.cuda.major))
    }

    fn declares_variant(&self, site: &Site) -> bool {
        let mut recipes =
            self.repo.recipes.iter().filter(|recipe| recipe.folder == folder_of(site.path()));
        recipes.any(|recipe| recipe.variants.keys().any(|key| site.has_label(key)))
    }

    /// Without a pin, the compiler of an environment is the one that all the repo's recipes declare.
    fn compiler_version(&self, site: &Site) -> Option<(Wanted, Option<Position>, bool)> {
        if site.identity != COMPILER || site.list.syntax.is_recipe() {
            return None;
        }
        let mut declared =
            self.repo.recipes.iter().filter_map(|recipe| recipe.variants.get("c_compiler_version"));
        let first = declared.next()?;
        let [version] = &first[..] else { return None };
        let spec = Spec::parse(version)?;
        declared.all(|other| other == first).then_some((
            Wanted::Spec(spec),
            Some(self.repo.at),
            false,
        ))
    }

    /// The release of a package that follows releases, for an entry that is pinned to one.
    fn series_release(&self, site: &Site, old_release: Option<&Release>) -> Option<Desired> {
        let pinned = Release::parse(site.versions()?.series(site.format)?)?;
        let known = Format::ALL
            .into_iter()
            .find_map(|format| self.fleet.by_written_name(format, &site.name));
        let (release, origin) = match known.and_then(|id| self.fleet.packages[id].series.as_ref()) {
            Some(series) => (&series.release, series.at),
            // The alpha floor marks a pin to a release, also on a package that the manifest lacks.
            None if site.has_alpha_floor() && old_release?.numbers() == pinned.numbers() => {
                (&self.repo.release, self.repo.release_at)
            }
            None => return None,
        };
        let is_managed = self.repo.manages(Managed::Release);
        Some(Desired {
            wanted: Wanted::Release(release.clone()),
            origin,
            is_managed,
            is_specific: false,
        })
    }
}

/// What `except` or `lists` says about a site. A repo's own spec hides the fleet's `lists`.
fn list_rule(pins: &[&Pin], site: &Site, cell: Cell) -> Option<(Wanted, Position)> {
    let mut is_hidden = false;
    for pin in pins {
        for rule in pin.lists.iter().filter(|rule| rule.names(|label| site.has_label(label))) {
            let Some(choices) = &rule.choices else { return Some((Wanted::AsItIs, rule.at)) };
            let version = choices[site.format].as_ref().and_then(|choices| choose(choices, cell));
            if let (Some(wanted), false) = (version.and_then(wanted), is_hidden) {
                return Some((wanted, rule.at));
            }
        }
        is_hidden |= pin.choices[site.format].is_some();
    }
    None
}
