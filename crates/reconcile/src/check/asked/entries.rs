//! The requirements before and after, list by list and cell by cell.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use base::condition::Cell;
use base::packaging::PATHFINDER_WHEEL;
use base::requirement::names::{follows_cuda_versions, identity, project};
use base::requirement::{Format, Requirement, Spec, cuda_major_in};
use fleet::model::Fleet;
use formats::{Checkout, Role, Site};

use super::{Asked, Excess};
use crate::drift::{Comparison, Expected, Subject, Verdict};
use crate::patch::Patched;

/// A list, by what stays the same when lines move or a selector splits it.
#[derive(PartialEq, Eq, Hash)]
struct ListKey<'a> {
    path: &'a str,
    product: Option<&'a str>,
    role: Role,
    format: Format,
    label: Option<&'a String>,
}

/// Whether an entry is in a list that no package ships. It stays the same whichever wheel includes its group.
fn is_shared(site: &Site) -> bool {
    !site.is_shipped() && !site.list.syntax.is_recipe()
}

fn names_cuda_major(site: &Site) -> bool {
    cuda_major_in(&site.name).is_some() || site.extras().iter().any(|extra| extra.starts_with("cu"))
}

impl<'a> ListKey<'a> {
    fn of(checkout: &'a Checkout, product: Option<usize>, site: &'a Site) -> Self {
        let product = product
            .filter(|_| !is_shared(site))
            .map(|product| checkout.products[product].name.as_str());
        let label = site.list.labels.first();
        Self {
            path: site.path(),
            product,
            role: if is_shared(site) { Role::Environment } else { site.role() },
            format: site.format,
            label,
        }
    }
}

#[derive(Default)]
struct Sides<'a> {
    old: Vec<&'a Expected<'a>>,
    new: Vec<&'a Site>,
}

/// What the mended drifts of one file allow there.
struct Leeway<'a> {
    /// The projects whose entries may come and go.
    listed: HashSet<String>,
    /// The dependencies whose wheels have a CUDA major in their name or an extra. A major that has
    /// no list of its own reads their fallback.
    with_major: HashSet<&'a str>,
    changes_runtime: bool,
    changes_cuda: bool,
    changes_python: bool,
    /// Whether a value has changed that any entry may read.
    changes_values: bool,
    asked: Asked<'a>,
}

impl<'a> Leeway<'a> {
    /// An entry may take its spec from another file, and a new link brings entries to several. So
    /// this counts the drifts of the whole checkout.
    fn new(fleet: &Fleet, patched: &'a Patched<'_>) -> Self {
        let asked = Asked(patched.done.iter().collect());
        let mut listed = HashSet::new();
        for drift in &asked.0 {
            if let Subject::Name { old, new } = &drift.subject {
                listed.extend([old, new].map(|name| project(name).to_owned()));
            }
            let (Subject::Missing { identity: own, link: package, .. }
            | Subject::Surplus { identity: own, target: package, .. }) = &drift.subject
            else {
                continue;
            };
            let package = package.or_else(|| fleet.by_key(own)).map(|id| &fleet.packages[id]);
            let namings = package
                .into_iter()
                .flat_map(|package| package.naming.conda.iter().chain(&package.naming.wheel));
            let names = namings
                .flat_map(|naming| naming.names.iter().map(|(_, name)| name).chain(&naming.dev));
            let filled = names.flat_map(|name| {
                fleet.toolkits.iter().map(|toolkit| identity(&toolkit.fill(name)))
            });
            listed.extend(filled.chain([own.clone()]).map(|name| project(&name).to_owned()));
        }
        Self {
            changes_runtime: !listed.is_empty()
                || asked.any(|subject| matches!(subject, Subject::Runtime { .. })),
            listed,
            with_major: patched
                .before
                .sites()
                .filter(|(_, site)| names_cuda_major(site))
                .map(|(_, site)| site.identity.as_str())
                .collect(),
            changes_cuda: asked.any(|subject| *subject == Subject::Cuda),
            changes_python: asked.any(|subject| *subject == Subject::Python),
            changes_values: asked.any(|subject| {
                matches!(
                    subject,
                    Subject::Mention
                        | Subject::Variant(_)
                        | Subject::Block(_)
                        | Subject::Release
                        | Subject::Python
                )
            }),
            asked,
        }
    }

    /// Whether an entry may have come, gone or changed in any way.
    fn frees(&self, site: &Site) -> bool {
        let is_chosen_by = |key: &str| site.list.labels.iter().any(|label| label.starts_with(key));
        let is_of_cuda = follows_cuda_versions(&site.identity) || site.identity == PATHFINDER_WHEEL;
        let has_major = names_cuda_major(site)
            || site.format == Format::Wheel && self.with_major.contains(site.identity.as_str());
        let is_by_version =
            site.cells.is_empty() || matches!(site.role(), Role::Versioned | Role::Fallback);
        self.listed.contains(project(&site.identity))
            || self.changes_runtime && is_of_cuda
            || self.changes_cuda
                && (is_of_cuda || has_major || is_by_version || is_chosen_by("cuda="))
            || self.changes_python
                && (site.name == "python" || is_by_version || is_chosen_by("py="))
    }

    /// Whether a list may be new, or gone, as a whole.
    fn frees_whole_lists(&self) -> bool {
        self.asked.any(|subject| {
            matches!(
                subject,
                Subject::Product | Subject::Consequence | Subject::Variant(_) | Subject::Cuda
            )
        })
    }
}

pub(super) fn excess(
    patched: &Patched<'_>,
    expected: &[Expected<'_>],
    new: &Comparison<'_>,
) -> Option<Excess> {
    let leeway = Leeway::new(new.fleet, patched);
    let edited_file = |site: &Site| {
        let paths = site.slot.iter().map(|slot| slot.path.as_str()).chain([site.path()]);
        paths.into_iter().find(|path| patched.draft.files.contains_key(*path)).map(str::to_owned)
    };
    let mut lists: IndexMap<_, Sides<'_>> = IndexMap::new();
    for old in expected.iter().filter(|old| !leeway.frees(old.site)) {
        lists.entry(ListKey::of(&patched.before, old.product, old.site)).or_default().old.push(old);
    }
    for (product, site) in new.checkout.sites().filter(|(_, site)| !leeway.frees(site)) {
        lists.entry(ListKey::of(new.checkout, product, site)).or_default().new.push(site);
    }
    lists.into_values().find_map(|mut list| {
        let is_new_or_gone = list.old.is_empty() || list.new.is_empty();
        if is_new_or_gone && leeway.frees_whole_lists() {
            return None;
        }
        list.old.sort_by_key(|old| old.site.line);
        list.new.sort_by_key(|site| site.line);
        let (site, what) = list.changed_entry(&leeway, new).or_else(|| list.changed_order())?;
        let path = edited_file(site).or_else(|| patched.draft.files.keys().next().cloned())?;
        Some(Excess { path, what })
    })
}

impl<'a> Sides<'a> {
    fn changed_entry(
        &self,
        leeway: &Leeway<'_>,
        after: &Comparison<'_>,
    ) -> Option<(&'a Site, String)> {
        // With other CUDA versions, the same text is read for other cells.
        let cells = |site: &Site| -> Vec<Option<Cell>> {
            if leeway.changes_cuda || site.cells.is_empty() || is_shared(site) {
                vec![None]
            } else {
                site.cells.iter().copied().map(Some).collect()
            }
        };
        let mut readings: IndexMap<_, Sides<'a>> = IndexMap::new();
        for old in &self.old {
            cells(old.site).into_iter().for_each(|cell| {
                readings.entry((&old.site.identity, cell)).or_default().old.push(old)
            });
        }
        for new in &self.new {
            cells(new)
                .into_iter()
                .for_each(|cell| readings.entry((&new.identity, cell)).or_default().new.push(new));
        }
        readings.iter().find_map(|((_, cell), Sides { old, new })| {
            let becomes =
                |old: &Expected<'_>, new: &Site| may_become(old, new, *cell, leeway, after);
            if let Some(lost) = old.iter().find(|old| !new.iter().any(|new| becomes(old, new))) {
                let what = match new.iter().find(|new| !old.iter().any(|old| becomes(old, new))) {
                    Some(new) => format!("turn `{}` into `{}`", lost.site.shown(), new.shown()),
                    None => format!("remove `{}`", lost.site.shown()),
                };
                return Some((lost.site, what));
            }
            let is_twice = new.len() > old.len() && cell.is_some();
            let added =
                new.iter().find(|new| is_twice || !old.iter().any(|old| becomes(old, new)))?;
            Some((*added, format!("add `{}`", added.shown())))
        })
    }

    fn changed_order(&self) -> Option<(&'a Site, String)> {
        // An entry that is split by CUDA major may move to a list of its own.
        let due: HashSet<_> =
            self.old.iter().filter(|old| old.is_due).map(|old| &old.site.identity).collect();
        let order = |sites: Vec<&'a Site>| -> IndexSet<_> {
            sites
                .into_iter()
                .map(|site| &site.identity)
                .filter(|identity| !due.contains(identity))
                .collect()
        };
        let (old, new) =
            (order(self.old.iter().map(|old| old.site).collect()), order(self.new.clone()));
        let (_, moved) = old.iter().zip(&new).find(|(old, new)| old != new)?;
        let site = self.new.iter().find(|site| site.identity == **moved)?;
        Some((site, format!("move `{}`", site.shown())))
    }
}

/// Whether `new` is the entry `old` as it was, or as it was wanted.
fn may_become(
    old: &Expected<'_>,
    new: &Site,
    cell: Option<Cell>,
    leeway: &Leeway<'_>,
    after: &Comparison<'_>,
) -> bool {
    if (&old.site.text, &old.site.spec) == (&new.text, &new.spec) {
        return true;
    }
    if besides_spec(old.site) != besides_spec(new) {
        return false;
    }
    let reads_a_value = old.site.has_expression()
        || old.site.is_pinned_by_variant()
        || old.site.role() == Role::Variant;
    if leeway.changes_values
        && (reads_a_value || leeway.asked.any(|subject| *subject == Subject::Mention))
    {
        return true;
    }
    if old.is_due {
        let keeps_build = old.site.versions().and_then(Spec::build).is_none()
            || new.versions().and_then(Spec::build).is_some();
        return keeps_build && old.accepts(&new.spec, cell);
    }
    // An entry may become due only once another has changed.
    let verdicts = after.verdicts(|site| std::ptr::eq(site, new));
    let is_asked = leeway.asked.any(
        |subject| matches!(subject, Subject::Spec { identity, .. } if *identity == new.identity),
    );
    is_asked && verdicts.iter().all(|judged| judged.verdict == Verdict::Agrees)
}

/// The parts of an entry that a new spec leaves as they are.
fn besides_spec(site: &Site) -> impl PartialEq {
    let parts = Requirement::parse(&site.text).filter(|_| !site.list.syntax.is_recipe());
    (&site.name, parts.map(|parts| (parts.channel, parts.extras, parts.marker, parts.brackets)))
}
