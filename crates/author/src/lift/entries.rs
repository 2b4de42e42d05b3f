//! A repo's entries, grouped by dependency, and what most of them say.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use base::condition::Cell;
use base::finding::Position;
use base::requirement::names::{follows_cuda_versions, is_namesake, pin_name};
use base::requirement::{Format, Spec, check_spec, cuda_major_in};
use fleet::model::{Fleet, Pin, UNDECIDED};
use formats::{Role, Site};
use reconcile::drift::{Judged, Topic, Verdict};

use super::{Round, View};
use crate::edit::{ANY, SpecTable};

/// The entries that one repo has for one dependency.
pub(super) struct Entries<'a> {
    pub view: &'a View<'a>,
    /// The key that a new pin for them would have.
    pub key: String,
    pub judged: Vec<Judged<'a>>,
}

/// A site's spec as the manifest would write it, if it can.
pub(super) fn stated(site: &Site) -> Option<String> {
    let spec = site.versions()?.without_build().without_alpha_floor().tidy().to_string();
    if spec.is_empty() {
        Some(ANY.to_owned())
    } else {
        check_spec(site.format, &spec).is_ok().then_some(spec)
    }
}

pub(super) fn differs(judged: &Judged<'_>) -> bool {
    matches!(judged.verdict, Verdict::Differs { is_managed: true, .. })
}

/// Whether a site holds the oldest version that is tested, and not the range that is allowed.
pub(super) fn is_oldest_pin(site: &Site) -> bool {
    site.role() == Role::Oldest && site.versions().and_then(Spec::exact_pin).is_some()
}

/// For each format and CUDA major, what most of `sites` say. One that is shipped outweighs the others.
pub(super) fn majority<'s>(
    sites: impl IntoIterator<Item = &'s Site>,
    preferred: &SpecTable,
) -> SpecTable {
    let mut votes: BTreeMap<_, Vec<(String, usize)>> = BTreeMap::new();
    let sites: Vec<_> = sites
        .into_iter()
        .filter(|site| !is_oldest_pin(site))
        .filter_map(|site| Some((site, stated(site)?)))
        .collect();
    for (site, spec) in &sites {
        for cell in cells_to_vote_in(site, &sites) {
            let tally = votes.entry((site.format, cell.cuda)).or_default();
            let index = tally
                .iter()
                .position(|(other, _)| base::requirement::same_spec(site.format, other, spec))
                .unwrap_or_else(|| {
                    tally.push((spec.clone(), 0));
                    tally.len() - 1
                });
            tally[index].1 += if site.is_shipped() { 1000 } else { 1 };
        }
    }
    // A pin has one spec for each major, so the newest minor speaks for the others.
    let cells: Vec<_> = votes.keys().copied().collect();
    votes.retain(|(format, cuda), _| {
        !cells.iter().any(|(own, other)| own == format && other.major == cuda.major && other > cuda)
    });
    let winner = |((format, cuda), tally): ((Format, _), Vec<(String, usize)>)| {
        let (spec, _) = tally.into_iter().rev().max_by_key(|(spec, weight)| {
            (*weight, spec != ANY, preferred.has(format, cuda, spec))
        })?;
        // A bare entry does not settle what a person has yet to choose.
        let is_open =
            spec == ANY && preferred.get(format, cuda.major).is_some_and(|spec| spec == UNDECIDED);
        Some(((format, cuda), if is_open { UNDECIDED.to_owned() } else { spec }))
    };
    SpecTable { specs: votes.into_iter().filter_map(winner).collect(), ..SpecTable::default() }
}

/// An array of a `pyproject.toml` is read for one CUDA major, but says the same for all. If the other
/// entries hold everywhere too, it votes wherever they do, or they would win the other majors.
fn cells_to_vote_in<'s>(site: &'s Site, all: &[(&'s Site, String)]) -> &'s [Cell] {
    let is_plain = |site: &Site| {
        site.path().ends_with("pyproject.toml") && cuda_major_in(&site.name).is_none()
    };
    if !is_plain(site) || follows_cuda_versions(&site.identity) {
        return &site.cells;
    }
    let rivals = all.iter().map(|(other, _)| *other);
    let mut rivals = rivals.filter(|other| other.format == site.format && !is_plain(other));
    let Some(first) = rivals.next() else { return &site.cells };
    let covers = site.cells.iter().all(|cell| first.cells.contains(cell));
    if covers && rivals.all(|other| other.cells == first.cells) {
        &first.cells
    } else {
        &site.cells
    }
}

fn pin_key(fleet: &Fleet, view: &View<'_>, site: &Site) -> String {
    let pins = fleet.pins_for(Some(view.repo()), site.format, &site.name, &site.identity);
    let known = fleet
        .by_written_name(site.format, &site.name)
        .map(|id| &fleet.packages[id])
        .filter(|package| !package.is_toolkit || site.format == Format::Conda);
    pins.first()
        .map(|pin| pin.key.clone())
        .or(known.map(|package| package.key.clone()))
        .unwrap_or_else(|| pin_name(&site.identity))
}

pub(super) fn entries<'a>(round: &'a Round<'a>) -> Vec<Entries<'a>> {
    let mut all = Vec::new();
    for view in &round.views {
        let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
        let takes_pins = |judged: &Judged<'_>| {
            !judged.site.name.is_empty()
                && !matches!(
                    judged.site.role(),
                    Role::IgnoredName | Role::IgnoredPackage | Role::Versioned
                )
        };
        for judged in view.comparison.verdicts(|_| true).into_iter().filter(takes_pins) {
            by_key.entry(pin_key(round.fleet(), view, judged.site)).or_default().push(judged);
        }
        all.extend(by_key.into_iter().map(|(key, judged)| Entries { view, key, judged }));
    }
    all
}

impl<'a> Entries<'a> {
    /// The repo's pins for it, and then the fleet's.
    pub fn pins(&self) -> Vec<&'a Pin> {
        let mut pins: Vec<&Pin> = Vec::new();
        for site in self.judged.iter().map(|judged| judged.site) {
            let found = self.view.comparison.fleet.pins_for(
                Some(self.view.repo()),
                site.format,
                &site.name,
                &site.identity,
            );
            pins.extend(
                found
                    .into_iter()
                    .filter(|pin| pins.iter().all(|known| known.at != pin.at))
                    .collect::<Vec<_>>(),
            );
        }
        pins
    }

    /// Whether a pin for them must keep out of wheels, where their name means another project.
    pub fn are_of_namesake(&self) -> bool {
        self.judged.iter().all(|judged| is_namesake(&judged.site.identity))
    }

    pub fn follows_releases(&self) -> bool {
        let fleet = self.view.comparison.fleet;
        fleet.by_key(&self.key).is_some_and(|id| fleet.packages[id].series.is_some())
    }

    pub fn is_behind(&self) -> bool {
        let behind = &self.view.source.behind;
        !behind.is_empty()
            && self
                .judged
                .iter()
                .filter(|judged| differs(judged))
                .any(|Judged { site, .. }| behind.contains(&Topic::of_site(site)))
    }

    /// What the entries that take their spec from `origin` say, by and large.
    pub fn seen(&self, origin: Position, old: &SpecTable) -> SpecTable {
        let counts = |judged: &&Judged<'_>| {
            judged.origin == Some(origin)
                && !matches!(judged.verdict, Verdict::Differs { is_managed: false, .. })
        };
        SpecTable {
            follows_releases: self.follows_releases(),
            ..majority(self.judged.iter().filter(counts).map(|judged| judged.site), old)
        }
    }

    /// Whether it is a package of the manifest that an entry pins to a release, as the tool would.
    pub fn is_release_pin(&self, site: &Site) -> bool {
        self.follows_releases() && site.pinned_release().is_some()
    }
}
