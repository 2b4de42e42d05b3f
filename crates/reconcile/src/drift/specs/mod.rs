//! Specs that differ from what is desired. Sites are grouped by the bytes that define them, so an
//! edit is made only if everything that reads those bytes is content with it.

mod remedy;
mod spelling;
mod yielding;

use indexmap::IndexMap;

use base::condition::Cell;
use base::finding::Position;
use base::packaging::Release;
use base::requirement::Format;
use base::rules::checkout::UNMANAGED_COPY;
use fleet::model::Managed;
use formats::{Demand, Role, Site};
use lint::across::Inventory;

use super::desired::{Desired, Wanted};
use super::{Comparison, Drift, Found, Start, Subject};
use yielding::without_yielding_desires;

/// A site, with what is desired in each of its cells that the manifest speaks of.
struct Reader<'a> {
    product: Option<usize>,
    site: &'a Site,
    desires: Vec<(Cell, Desired)>,
}

/// How a site stands with the manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    NoOpinion,
    Agrees,
    /// Its list is named as an exception.
    Excepted,
    Differs {
        wanted: String,
        is_managed: bool,
    },
}

pub struct Judged<'a> {
    pub product: Option<usize>,
    pub site: &'a Site,
    pub verdict: Verdict,
    /// The manifest's key that speaks for it.
    pub origin: Option<Position>,
    /// Whether that key is about this package or list, and not about all.
    pub is_specific: bool,
}

/// What a site should be like once the checkout is mended.
pub struct Expected<'a> {
    pub product: Option<usize>,
    pub site: &'a Site,
    /// Whether the bytes that define its spec are to change, for its own sake or another reader's.
    pub is_due: bool,
    desires: Vec<(Cell, Desired)>,
}

impl Expected<'_> {
    /// Whether the site may have this spec in `cell`, or in some cell if none is given.
    pub fn accepts(&self, spec: &Demand, cell: Option<Cell>) -> bool {
        let mut desires =
            self.desires.iter().filter(|(own, _)| cell.is_none_or(|cell| cell == *own)).peekable();
        desires.peek().is_none()
            || desires.any(|(cell, desired)| is_met(self.site, spec, &desired.wanted, *cell))
    }
}

/// Whether an entry with this spec is as wanted.
fn is_met(site: &Site, spec: &Demand, wanted: &Wanted, cell: Cell) -> bool {
    let Demand::Spec(written) = spec else {
        return matches!(wanted, Wanted::Release(_) | Wanted::AsItIs);
    };

    match wanted {
        Wanted::AsItIs => *spec == site.spec,
        Wanted::Undecided | Wanted::Unreadable | Wanted::Disputed { .. } => false,
        Wanted::Oldest(oldest) => written.at_oldest(site.format, oldest).as_ref() == Some(written),
        Wanted::Release(release) => {
            let pinned = written.series(site.format).and_then(Release::parse);
            pinned.is_some_and(|own| own.numbers() == release.numbers())
        }
        Wanted::Spec(wanted) => {
            let wanted = wanted.filled(cell.cuda);
            // An entry keeps a build string that the manifest says nothing about.
            let kept = written.build().filter(|_| wanted.build().is_none());
            written
                .means(site.format, &kept.map_or(wanted.clone(), |build| wanted.with_build(build)))
        }
    }
}

impl Reader<'_> {
    fn unmet(&self, spec: &Demand) -> Option<&(Cell, Desired)> {
        let unmet = self
            .desires
            .iter()
            .filter(|(cell, desired)| !is_met(self.site, spec, &desired.wanted, *cell));
        unmet.min_by_key(|(_, desired)| !desired.is_managed)
    }

    fn is_shipped(&self) -> bool {
        self.site.is_shipped()
    }

    fn is_at(&self, other: &Self) -> bool {
        (self.site.path(), self.site.entry) == (other.site.path(), other.site.entry)
    }
}

fn shown(wanted: &Wanted, cell: Cell) -> String {
    match wanted {
        Wanted::Spec(spec) if spec.is_empty() => "any version".to_owned(),
        Wanted::Spec(spec) => format!("`{}`", spec.filled(cell.cuda)),
        Wanted::Oldest(version) => format!("{version} as the oldest version"),
        Wanted::Release(release) => format!("release {release}"),
        Wanted::Undecided => {
            format!("a spec for CUDA {} that is yet to be chosen", cell.cuda.major)
        }
        Wanted::Unreadable => "a spec that cannot be written here".to_owned(),
        Wanted::AsItIs => "no change".to_owned(),
        Wanted::Disputed { asked, .. } => asked.clone(),
    }
}

impl<'a> Comparison<'a> {
    fn reader(
        &self,
        product: Option<usize>,
        site: &'a Site,
        old_release: Option<&Release>,
    ) -> Reader<'a> {
        // Most names are unknown to the manifest, and for those one cell is as good as all.
        let is_known = product
            .is_some_and(|product| self.declared[product].contains_key(&site.identity))
            || !self
                .fleet
                .pins_for(Some(self.repo), site.format, &site.name, &site.identity)
                .is_empty();
        let cells = site.cells.iter().take(if is_known { usize::MAX } else { 1 });
        let desires = cells.filter_map(|cell| {
            Some((*cell, self.desired_change(product, site, *cell, old_release)?))
        });
        Reader { product, site, desires: desires.collect() }
    }

    /// The chosen sites, grouped by the bytes that define their specs.
    fn slots(
        &self,
        old_release: Option<&Release>,
        is_chosen: impl Fn(&Site) -> bool,
    ) -> Vec<Vec<Reader<'a>>> {
        let mut slots: IndexMap<_, Vec<_>> = IndexMap::new();
        for (product, site) in self.checkout.sites().filter(|(_, site)| is_chosen(site)) {
            let key = match &site.slot {
                Ok(slot) => (slot.path.as_str(), slot.range.start, None),
                Err(_) => (site.path(), site.line, Some(site.entry)),
            };
            slots.entry(key).or_default().push(self.reader(product, site, old_release));
        }
        slots.into_values().map(without_yielding_desires).collect()
    }

    /// The chosen sites, each with its product and verdict.
    pub fn verdicts(&self, is_chosen: impl Fn(&Site) -> bool) -> Vec<Judged<'a>> {
        let verdict = |reader: Reader<'a>| {
            let verdict = match reader.unmet(&reader.site.spec) {
                Some((cell, desired)) => Verdict::Differs {
                    wanted: shown(&desired.wanted, *cell),
                    is_managed: desired.is_managed,
                },
                None if reader.desires.is_empty() => Verdict::NoOpinion,
                None if reader
                    .desires
                    .iter()
                    .all(|(_, desired)| desired.wanted == Wanted::AsItIs) =>
                {
                    Verdict::Excepted
                }
                None => Verdict::Agrees,
            };
            let desired = reader
                .unmet(&reader.site.spec)
                .or(reader.desires.first())
                .map(|(_, desired)| desired);
            let (origin, is_specific) =
                desired.map_or((None, false), |desired| (desired.origin, desired.is_specific));
            Judged { product: reader.product, site: reader.site, verdict, origin, is_specific }
        };
        self.slots(self.checkout.release.as_ref(), is_chosen)
            .into_iter()
            .flatten()
            .map(verdict)
            .collect()
    }

    pub fn expectations(&self) -> Vec<Expected<'a>> {
        let of_slot = |readers: Vec<Reader<'a>>| {
            let is_due = readers.iter().any(|reader| {
                reader.unmet(&reader.site.spec).is_some_and(|(_, desired)| desired.is_managed)
            });
            readers.into_iter().map(move |Reader { product, site, desires }| Expected {
                product,
                site,
                is_due,
                desires,
            })
        };
        self.slots(self.checkout.release.as_ref(), |_| true).into_iter().flat_map(of_slot).collect()
    }

    /// What the checkout builds and asks for, to be laid beside other repos'.
    pub fn inventory(&self) -> Inventory {
        let has_exceptions = |site: &Site| {
            let pins =
                self.fleet.pins_for(Some(self.repo), site.format, &site.name, &site.identity);
            pins.iter().any(|pin| !pin.lists.is_empty())
        };
        let excepted = self.verdicts(has_exceptions).into_iter().filter(|judged| {
            judged.verdict == Verdict::Excepted
                || judged.verdict == Verdict::Agrees && judged.is_specific
        });
        let places = excepted.map(|judged| (judged.site.path().to_owned(), judged.site.line));
        Inventory::of_checkout(self, places.collect())
    }

    pub(super) fn specs(&self, start: &Start, done: &[Drift], found: &mut Found) {
        let was_patched = |identity: &str| {
            done.iter().any(|drift| matches!(&drift.subject, Subject::Spec { identity: own, .. } if own == identity))
        };
        for readers in self.slots(start.release.as_ref(), |_| true) {
            if readers.iter().all(|reader| self.awaits_include(reader, done)) {
                continue;
            }
            let desires = readers.iter().flat_map(|reader| &reader.desires);
            found.reached.extend(
                desires
                    .filter(|(_, desired)| desired.is_managed)
                    .filter_map(|(_, desired)| desired.origin),
            );
            let unmet = readers
                .iter()
                .filter_map(|reader| Some((reader, reader.unmet(&reader.site.spec)?)));
            let (managed, others): (Vec<_>, Vec<_>) =
                unmet.partition(|(_, (_, desired))| desired.is_managed);
            if let Some((first, (cell, desired))) = managed.iter().min_by_key(|(reader, _)| {
                (!reader.is_shipped(), reader.site.format == Format::Conda)
            }) {
                let remedy = self.mend(&readers, first, *cell, desired);
                let mut drifts: Vec<_> = managed
                    .iter()
                    .map(|(reader, (cell, desired))| Drift {
                        remedy: remedy.clone(),
                        ..self.differs(reader, *cell, desired)
                    })
                    .collect();
                drifts.sort_by_key(|drift| {
                    !matches!(drift.subject, Subject::Spec { role: Role::Run, .. })
                });
                let mut seen = std::collections::HashSet::new();
                found.drifts.extend(
                    drifts.into_iter().filter(|drift| {
                        seen.insert((drift.package, drift.path.clone(), drift.line))
                    }),
                );
            } else if let Some((reader, (cell, desired))) =
                others.first().filter(|(reader, _)| was_patched(&reader.site.identity))
            {
                let word = if matches!(desired.wanted, Wanted::Release(_)) {
                    Managed::Release
                } else {
                    Managed::Pins
                };
                let help = format!(
                    "this list is not managed: add `{word}` to `manage` in the manifest, or change it by hand"
                );
                found.drifts.push(self.differs(reader, *cell, desired).tell(UNMANAGED_COPY, help));
            }
        }
    }

    /// Whether an entry is in a group that was just made for a wheel. Until the wheel includes the
    /// group, a pin would take the entry for anyone's, and overwrite the wheel's own spec.
    fn awaits_include(&self, reader: &Reader<'_>, done: &[Drift]) -> bool {
        let site = reader.site;
        let added_it = |drift: &Drift| matches!(&drift.subject, Subject::Missing { identity, .. } if *identity == site.identity);
        let mut files =
            self.checkout.dependency_files.iter().filter(|file| file.path == site.path());
        reader.product.is_none()
            && done.iter().any(added_it)
            && files.any(|file| {
                let group = file.group_of(site.entry.0);
                file.files.iter().all(|entry| !entry.includes.contains(&group))
            })
    }

    fn differs(&self, reader: &Reader<'_>, cell: Cell, desired: &Desired) -> Drift {
        let (site, package) = (reader.site, self.package(reader.product));
        let whose = match (package, site.format) {
            (Some(package), Format::Wheel) if reader.is_shipped() => {
                format!("the wheel of {}", package.key)
            }
            (Some(package), _) if site.list.syntax.is_recipe() => package.key.clone(),
            _ if site.role() == Role::Variant => "this variant file".to_owned(),
            _ => "this list".to_owned(),
        };
        let message = format!(
            "{whose} has `{}`, but the manifest asks for {}",
            site.shown(),
            shown(&desired.wanted, cell)
        );
        let subject = Subject::Spec {
            identity: site.identity.clone(),
            format: site.format,
            role: site.role(),
        };
        Drift::at(subject, site, message).of(package).because(desired.origin)
    }
}
