//! The values that a change has moved on from, as the checkout shows before and after.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use base::change::Change;
use base::condition::{CudaVersion, PythonVersion};
use base::packaging::MAIN_BRANCH;
use base::packaging::{CUDA_VERSION, Release};
use base::requirement::names::follows_cuda_versions;
use base::requirement::{ClauseKind, Format, Spec, family};
use formats::{Checkout, Meaning, Role, Site, Versions};

use crate::drift::{Comparison, Verdict};

#[derive(Default)]
pub struct Moves {
    pub(super) specs: Vec<MovedSpec>,
    pub(super) releases: Vec<MovedRelease>,
    /// Each CUDA version that is gone or no longer built with, and whether the lists still have it.
    pub(super) cuda_minors: Vec<(CudaVersion, bool)>,
    pub(crate) cuda_majors: Vec<u32>,
    pub(crate) pythons: Vec<PythonVersion>,
    /// The Python that was the newest, if a newer one has come.
    pub(super) newest_python: Option<PythonVersion>,
    pub(crate) has_new_branch: bool,
    /// The branches that it replaces.
    pub(super) branches: Vec<String>,
    /// The old names of dependencies.
    pub(crate) names: Vec<String>,
}

pub(super) struct MovedSpec {
    pub identity: String,
    /// Its names in either format, without a CUDA suffix.
    pub names: Vec<String>,
    pub format: Format,
    pub old: Spec,
    pub new: Spec,
}

pub(super) struct MovedRelease {
    pub old: Release,
    /// The repos and packages that were on it.
    pub names: Vec<String>,
}

impl Moves {
    pub fn between(before: &Checkout, after: &Comparison<'_>) -> Self {
        let mut moves = Self::default();
        moves.add_specs(before, after.checkout, after);
        moves.add_own_release(before, after);
        let had = |name: &&String| before.sites().any(|(_, site)| family(&site.name) == **name);
        moves.names = after.fleet.renamed.keys().filter(had).cloned().collect();
        moves.add_versions(&before.versions(), &after.checkout.versions());
        moves
    }

    /// Adds the branches that `changes` replace. Links to the main branch stay good, so it is not one.
    pub fn add_branches(&mut self, changes: &[&Change], after: &Comparison<'_>) {
        for mention in after.fleet.branch_mentions_for(after.repo) {
            let changed = changes.iter().filter(|change| mention.is_for(change.old_path()));
            for text in changed.filter_map(|change| change.before.as_deref()) {
                for (range, wanted) in after.wanted_in(mention, text) {
                    let old = text[range].to_owned();
                    self.has_new_branch |= old != wanted;
                    if old != wanted && old != MAIN_BRANCH && !self.branches.contains(&old) {
                        self.branches.push(old);
                    }
                }
            }
        }
    }

    /// Adds the entries that have another spec in `after`. `whole` is the checkout after the change.
    pub fn add_specs(&mut self, before: &Checkout, after: &Checkout, whole: &Comparison<'_>) {
        let had = before.versions().cuda_majors;
        for (old, new, major) in respecified(before, after) {
            self.add_spec(old, new, !had.is_empty() && !had.contains(&major), whole);
        }
    }

    fn add_spec(&mut self, site: &Site, new: &Site, is_new_major: bool, whole: &Comparison<'_>) {
        // A new CUDA major only borrowed the old entry, which stays right for the other majors.
        // At most its cap is outdated, if the versions are those of CUDA.
        if is_new_major && !follows_cuda_versions(&site.identity) {
            return;
        }
        let Some((old, new_spec)) = site.versions().zip(new.versions()) else { return };
        let package = Format::ALL
            .into_iter()
            .find_map(|format| whole.fleet.by_written_name(format, &site.name));
        let follows_releases = site.has_alpha_floor()
            || package.is_some_and(|id| whole.fleet.packages[id].series.is_some());
        if let Some(release) =
            site.pinned_release().filter(|_| follows_releases && new.pinned_release().is_some())
        {
            return self.add_release(release, [family(&site.name)]);
        }
        let [old, new] = [old, new_spec].map(|spec| spec.without_build().without_alpha_floor());
        let is_version = ["python", CUDA_VERSION].contains(&site.name.as_str())
            || site.role() == Role::Versioned;
        let is_known = |moved: &MovedSpec| {
            (&moved.identity, &moved.old, &moved.new) == (&site.identity, &old, &new)
        };
        if is_version
            || old.is_empty()
            || old.means(site.format, &new)
            || self.specs.iter().any(is_known)
        {
            return;
        }
        // One package may change alone, while the pin that all others follow stays.
        let verdicts = whole.verdicts(|other| other.identity == site.identity);
        let is_still_pinned = verdicts.iter().any(|judged| {
            let has_it = judged.site.versions().is_some_and(|spec| spec.means(site.format, &old));
            has_it && judged.verdict == Verdict::Agrees && !judged.is_specific
        });
        let old = if is_new_major { old.only(ClauseKind::Cap) } else { old };
        if !is_still_pinned && !old.is_empty() {
            let names = verdicts.iter().map(|judged| family(&judged.site.name));
            let names: BTreeSet<_> =
                names.chain([family(&site.name), site.identity.clone()]).collect();
            let (identity, names) = (site.identity.clone(), Vec::from_iter(names));
            self.specs.push(MovedSpec { identity, names, format: site.format, old, new });
        }
    }

    fn add_own_release(&mut self, before: &Checkout, after: &Comparison<'_>) {
        let stated = |checkout: &Checkout| -> Vec<_> {
            let sites = checkout.version_sites().into_iter();
            let own = sites
                .filter(|site| matches!(site.meaning, Meaning::Release | Meaning::PackageVersion));
            own.filter_map(|site| Some((site.path, Release::parse(&site.written)?))).collect()
        };
        let now = stated(after.checkout);
        for (path, old) in stated(before) {
            if !now.iter().any(|(own, new)| *own == path && new.numbers() == old.numbers()) {
                let products = before.products.iter().map(|product| family(&product.name));
                self.add_release(old, products.chain([after.repo.name.to_lowercase()]));
            }
        }
    }

    fn add_release(&mut self, old: Release, names: impl IntoIterator<Item = String>) {
        let names = names.into_iter().filter(|name| !name.is_empty());
        match self.releases.iter_mut().find(|known| known.old.numbers() == old.numbers()) {
            Some(known) => known.names.extend(names),
            None => self.releases.push(MovedRelease { old, names: names.collect() }),
        }
    }

    fn add_versions(&mut self, before: &Versions, after: &Versions) {
        self.cuda_majors = before.cuda_majors.difference(&after.cuda_majors).copied().collect();
        let replaced = before.toolkits.iter().filter(|toolkit| !after.toolkits.contains(toolkit));
        let minors: BTreeSet<_> =
            replaced.chain(before.cuda_minors.difference(&after.cuda_minors)).collect();
        let of_staying_majors =
            minors.into_iter().filter(|minor| !self.cuda_majors.contains(&minor.major));
        self.cuda_minors =
            of_staying_majors.map(|minor| (*minor, after.cuda_minors.contains(minor))).collect();

        let (old, new) = (before.pythons.last(), after.pythons.last());
        self.newest_python = old.copied().filter(|_| new > old);
        let mut pythons: BTreeSet<_> = before.pythons.difference(&after.pythons).copied().collect();
        let first_floor = before.python_floors.difference(&after.python_floors).next();
        if let Some((old, new)) = first_floor.zip(after.python_floors.last()) {
            pythons.extend(
                old.and_later()
                    .into_iter()
                    .take_while(|python| python < new && python.major == new.major),
            );
        }
        self.pythons =
            pythons.into_iter().filter(|python| !after.pythons.contains(python)).collect();
    }
}

/// The entries that have another spec in `after`, each as it was and as it is, with the CUDA major
/// that reads them.
pub fn respecified<'a>(
    before: &'a Checkout,
    after: &'a Checkout,
) -> Vec<(&'a Site, &'a Site, u32)> {
    let only_in = |one: &[&'a Site], other: &[&Site]| -> Vec<_> {
        one.iter().copied().filter(|own| other.iter().all(|site| site.spec != own.spec)).collect()
    };
    let (new, mut pairs) = (by_place(after), Vec::new());
    for (place, old) in by_place(before) {
        let Some(new) = new.get(&place) else { continue };
        let changed = only_in(&old, new).into_iter().zip(only_in(new, &old));
        pairs.extend(changed.map(|(old, new)| (old, new, place.1)));
    }
    pairs
}

/// The entries of each dependency in each list and CUDA major.
fn by_place(checkout: &Checkout) -> IndexMap<(impl std::hash::Hash + Eq + use<>, u32), Vec<&Site>> {
    let mut places: IndexMap<_, Vec<_>> = IndexMap::new();
    for (product, site) in checkout.sites() {
        let product = product.map(|product| checkout.products[product].name.clone());
        let list = (
            site.path().to_owned(),
            product,
            site.role(),
            site.format,
            site.list.labels.first().cloned(),
        );
        let majors: BTreeSet<_> = site.cells.iter().map(|cell| cell.cuda.major).collect();
        for major in majors {
            places.entry(((list.clone(), site.identity.clone()), major)).or_default().push(site);
        }
    }
    places
}
