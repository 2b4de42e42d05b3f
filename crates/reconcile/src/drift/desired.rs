//! What is desired at a site: what the manifest wants of its list, or else the release of its
//! package's series, in the form that the site can hold.

use std::collections::HashMap;

use base::condition::{Cell, CudaVersion};
use base::finding::Position;
use base::packaging::Release;
use base::path::folder_of;
use base::requirement::names::COMPILER;
use base::requirement::{Format, Spec};
use fleet::model::{
    Declaration, Declared, Listed, Managed, Package, Pin, Reason, Ruling, Version, Wish,
};
use formats::{Holds, Role, Site};

use super::Comparison;
use super::clauses::amended;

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
    /// The manifest's change cannot be made to this entry's own spec.
    Disputed {
        asked: String,
        help: &'static str,
    },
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
        matching.map(|(.., needed)| *needed).min_by_key(|needed| !needed.version.is_stated())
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

    /// What the manifest alone desires, whatever an older one did.
    pub(super) fn desired(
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
        let (declared, is_reached) = self.declaration_for(product, site, cell, &pins);
        let listed = Listed {
            format: site.format,
            name: &site.name,
            identity: &site.identity,
            labels: &site.list.labels,
            is_shipped: site.is_shipped(),
            declared,
        };
        let ruling = self.fleet.wanted(self.repo, &listed, cell);
        let holds_back = matches!(&ruling, Some(Ruling { wish: Wish::Amended(amendment), .. }) if amendment.holds_back());
        let ruled = ruling.and_then(|ruling| {
            Some((wanted_at(site, cell, ruling.wish)?, ruling.origin, ruling.is_specific))
        });
        let Some((wanted, origin, is_specific)) = ruled.or_else(|| self.compiler_version(site))
        else {
            return self.series_release(site, old_release);
        };
        let is_release = matches!(wanted, Wanted::Release(_));
        let is_managed = is_reached
            || self.repo.manages(Managed::Pins)
            || is_release && self.repo.manages(Managed::Release);
        // A spec on a bare `host` or `build` entry would switch off the pin of a variant file.
        let is_pinned_by_builder =
            site.list.syntax.is_recipe() && matches!(role, Role::Host | Role::Build);
        let is_beyond_reach = role == Role::Export && !is_release
            || role == Role::Variant && self.declares_variant(site)
            || site.takes_any_version()
                && !(site.is_shipped() && declared.get().is_some())
                && (!holds_back || is_pinned_by_builder)
                && self.stays_bare(site, cell);
        if is_beyond_reach && wanted != Wanted::AsItIs {
            return None;
        }
        for_one_version(Desired { wanted, origin, is_managed, is_specific }, site, cell, &pins)
    }

    /// The package's requirement that speaks for a site, and whether the site is changed even if
    /// the manifest manages nothing.
    fn declaration_for(
        &self,
        product: Option<usize>,
        site: &Site,
        cell: Cell,
        pins: &[&Pin],
    ) -> (Declared<'a>, bool) {
        if self.package(product).is_none() {
            return (Declared::Nothing, false);
        }
        let own = self
            .declared(product, site.role(), site, cell)
            .map_or(Declared::Nothing, Declared::ForThisList);
        let of_run = || {
            self.declared(product, Role::Run, site, cell)
                .map_or(Declared::Nothing, Declared::ForCompanion)
        };
        let has_pin = !site.is_bare() && pins.iter().any(|pin| pin.is_for(site.format, &site.name));
        let (is_declared, is_readable) = (own.get().is_some(), site.versions().is_some());
        match site.role() {
            Role::Run | Role::Constraint => (own, is_declared || has_pin && is_readable),
            Role::Build => (own, !site.is_bare() && is_readable && (has_pin || is_declared)),
            Role::Host if site.is_pinned_by_variant() => (own, false),
            Role::Host if site.is_bare() => (Declared::Nothing, false),
            Role::Host if is_declared => (own, true),
            Role::Host => self.companion_of_host(product, site, cell, has_pin),
            Role::Fallback => {
                let follows = self.twin(product, site, cell).is_some();
                (of_run(), follows && (has_pin || of_run().get().is_some()))
            }
            Role::Environment | Role::Oldest => (of_run(), false),
            _ => (Declared::Nothing, false),
        }
    }

    /// A `host` entry goes with a shipped entry that has the same spec, or else with a link.
    fn companion_of_host(
        &self,
        product: Option<usize>,
        site: &Site,
        cell: Cell,
        has_pin: bool,
    ) -> (Declared<'a>, bool) {
        let declared = |role| self.declared(product, role, site, cell);
        let mut sites = product.iter().flat_map(|product| &self.checkout.products[*product].sites);
        let runs_with_spec =
            sites.any(|other| other.is_shipped() && other.name == site.name && !other.is_bare());
        let twin = self.twin(product, site, cell);
        let is_opinion = |link: &&Declaration| {
            link.reason == Reason::Link
                && link.version.is_stated()
                && link.version != Version::Spec(Spec::default())
        };
        let link = if runs_with_spec { None } else { declared(Role::Run).filter(is_opinion) };
        match twin.and_then(|twin| declared(twin.role())).or(link) {
            Some(found) => (Declared::ForCompanion(found), true),
            None => (Declared::Nothing, has_pin && (twin.is_some() || !runs_with_spec)),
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

fn wanted_at(site: &Site, cell: Cell, wish: Wish<'_>) -> Option<Wanted> {
    Some(match wish {
        Wish::Version(Version::Spec(spec)) => Wanted::Spec(spec.clone()),
        Wish::Version(Version::Named(release)) => Wanted::Release(release.clone()),
        Wish::Version(_) => Wanted::Undecided,
        Wish::Amended(amendment) => amended(site, &amendment.filled(cell.cuda))?,
        Wish::AsItIs => Wanted::AsItIs,
        Wish::Unreadable => Wanted::Unreadable,
    })
}

/// Some places hold one version, and not a range. Those get the range's floor.
fn for_one_version(desired: Desired, site: &Site, cell: Cell, pins: &[&Pin]) -> Option<Desired> {
    let (Wanted::Spec(range), Some(written)) = (&desired.wanted, site.versions()) else {
        return Some(desired);
    };
    let is_oldest = site.role() == Role::Oldest && written.exact_pin().is_some();
    if !is_oldest && !site.slot.as_ref().is_ok_and(|slot| slot.holds == Holds::PlainVariant) {
        return Some(desired);
    }
    let range = range.filled(cell.cuda);
    let floor = range.floor().map(|floor| Wanted::Oldest(floor.to_owned()));
    if is_oldest {
        let named = pins.iter().find_map(|pin| Some((pin.oldest.clone()?, pin.at)));
        return Some(match named {
            Some((oldest, at)) if !desired.is_specific => {
                Desired { wanted: Wanted::Oldest(oldest), origin: Some(at), ..desired }
            }
            _ => Desired { wanted: floor?, ..desired },
        });
    }
    // A series such as 2.0 will do as long as some version of it fits.
    let both = written.releases(site.format).zip(range.releases(site.format));
    let fits = both.is_some_and(|(written, range)| !written.is_disjoint(&range));
    let wanted =
        if fits { Wanted::Spec(written.clone()) } else { floor.unwrap_or(Wanted::Unreadable) };
    Some(Desired { wanted, ..desired })
}
