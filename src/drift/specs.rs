//! Specs that differ from what is desired. Sites are grouped by the bytes that define them, so an
//! edit is made only if everything that reads those bytes is content with it.

use indexmap::IndexMap;

use super::desired::{Desired, Wanted};
use super::{Action, Comparison, Drift, Found, Stage, Start, Subject};
use crate::checkout::{Holds, Role, Site, Slot, Source, Spec, Syntax};
use crate::condition::Cell;
use crate::finding::Position;
use crate::model::{Managed, Release};
use crate::requirement::clause::{
    at_oldest, pinned_series, respelled, with_alpha_floor, without_alpha_floor,
};
use crate::requirement::range::is_within;
use crate::requirement::{ALPHA_FLOOR, Format, check_spec, same_spec, split_build, strict_spec};
use crate::rules::checkout::UNMANAGED_COPY;
use crate::text::Splice;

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

/// Whether an entry with this spec is as wanted.
fn is_met(site: &Site, spec: &Spec, wanted: &Wanted, cell: Cell) -> bool {
    let Spec::Text(written) = spec else {
        return matches!(wanted, Wanted::Release(_) | Wanted::AsItIs);
    };
    let (versions, build) =
        if site.format == Format::Conda { split_build(written) } else { (written.as_str(), "") };
    match wanted {
        Wanted::AsItIs => *spec == site.spec,
        Wanted::Undecided | Wanted::Unreadable => false,
        Wanted::Oldest(oldest) => {
            at_oldest(site.format, versions, oldest).is_some_and(|moved| moved == versions)
        }
        Wanted::Release(release) => pinned_series(site.format, versions)
            .and_then(Release::parse)
            .is_some_and(|own| own.numbers() == release.numbers()),
        Wanted::Spec(wanted) => {
            let wanted = cell.cuda.fill(wanted);
            if wanted.contains(' ') || build.is_empty() {
                same_spec(site.format, written, &wanted)
            } else if written.contains(' ') {
                same_spec(site.format, written, &with_build(&wanted, build))
            } else {
                same_spec(site.format, versions, &wanted)
            }
        }
    }
}

/// Before a build string, conda would take `=2.5` or `2.5` as exactly 2.5.
fn with_build(versions: &str, build: &str) -> String {
    let versions = match pinned_series(Format::Conda, versions) {
        Some(series) => format!("{series}.*"),
        None if versions.is_empty() => "*".to_owned(),
        None => versions.to_owned(),
    };
    format!("{versions} {build}")
}

impl Reader<'_> {
    fn unmet(&self, spec: &Spec) -> Option<&(Cell, Desired)> {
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
        Wanted::Spec(spec) => format!("`{}`", cell.cuda.fill(spec)),
        Wanted::Oldest(version) => format!("{version} as the oldest version"),
        Wanted::Release(release) => format!("release {release}"),
        Wanted::Undecided => {
            format!("a spec for CUDA {} that is yet to be chosen", cell.cuda.major)
        }
        Wanted::Unreadable => "a spec that cannot be written here".to_owned(),
        Wanted::AsItIs => "no change".to_owned(),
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
        let desires = cells
            .filter_map(|cell| Some((*cell, self.desired(product, site, *cell, old_release)?)));
        Reader { product, site, desires: desires.collect() }
    }

    /// Every site, grouped by the bytes that define its spec.
    fn slots(&self, old_release: Option<&Release>) -> Vec<Vec<Reader<'a>>> {
        let mut slots: IndexMap<_, Vec<_>> = IndexMap::new();
        for (product, site) in self.checkout.sites() {
            let key = match &site.slot {
                Ok(slot) => (slot.path.as_str(), slot.range.start, None),
                Err(_) => (site.path(), site.line, Some(site.entry)),
            };
            slots.entry(key).or_default().push(self.reader(product, site, old_release));
        }
        slots.into_values().map(without_yielding_desires).collect()
    }

    /// Every site with its product and verdict.
    pub fn verdicts(&self) -> Vec<Judged<'a>> {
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
        self.slots(self.checkout.release.as_ref()).into_iter().flatten().map(verdict).collect()
    }

    pub(super) fn specs(&self, start: &Start, done: &[Drift], found: &mut Found) {
        let was_patched = |identity: &str| {
            done.iter().any(|drift| matches!(&drift.subject, Subject::Spec { identity: own, .. } if own == identity))
        };
        for readers in self.slots(start.release.as_ref()) {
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
                    .map(|(reader, (cell, desired))| remedy(self.differs(reader, *cell, desired)))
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
        let pinned = site
            .versions()
            .and_then(|spec| pinned_series(site.format, spec))
            .filter(|_| matches!(desired.wanted, Wanted::Release(_)));
        Drift {
            old_release: pinned.and_then(Release::parse),
            ..Drift::at(subject, site, message).of(package).because(desired.origin)
        }
    }

    /// How the readers of one slot get what `first` lacks.
    fn mend(
        &self,
        readers: &[Reader<'a>],
        first: &Reader<'a>,
        cell: Cell,
        desired: &Desired,
    ) -> Box<dyn Fn(Drift) -> Drift> {
        let site = first.site;
        let step = |help: String| -> Box<dyn Fn(Drift) -> Drift> {
            Box::new(move |drift| drift.step(&help))
        };
        let by_hand = |why: &str| {
            step(format!(
                "change it by hand, since {why}; or give the manifest the spec that stands here"
            ))
        };
        if desired.wanted == Wanted::Undecided {
            return step(format!(
                "write a spec in place of `todo` in the manifest's pin of {}, and render again",
                site.name
            ));
        }
        if desired.wanted == Wanted::Unreadable {
            return step("give the pin a spec that both formats can read, or one for each with `{conda: ..., wheel: ...}`".to_owned());
        }
        let slot = match &site.slot {
            Ok(slot) => slot,
            Err(why) => return by_hand(why),
        };
        let rivals = first
            .product
            .iter()
            .flat_map(|product| self.checkout.products[*product].with_role(site.role()));
        let has_rival = rivals
            .filter(|other| other.identity == site.identity)
            .any(|other| other.entry != site.entry && !other.is_certain);
        if !site.is_certain && has_rival && first.is_shipped() {
            return by_hand("a condition that cannot be evaluated chooses between several entries");
        }
        let is_uniform = first.desires.iter().all(|(_, other)| other.wanted == desired.wanted);
        let can_use_variables =
            is_uniform && site.list.syntax.is_recipe() && matches!(slot.holds, Holds::Entry(_));
        let template =
            self.new_spec(site, &desired.wanted, Some(cell).filter(|_| !can_use_variables));
        let written = match first.product.map(|product| self.checkout.products[product].source) {
            Some(Source::Output { recipe, .. }) => {
                self.checkout.recipes[recipe].with_variables(&template)
            }
            _ => Some(template.clone()),
        };
        let Some(value) = written.and_then(|written| new_value(site, slot, &written)) else {
            return by_hand("the new spec does not fit the recipe's variables");
        };
        // What each reader would get, in each of its cells.
        let result = |reader: &Reader<'_>, cell: Cell| match reader
            .site
            .slot
            .as_ref()
            .map(|slot| &slot.holds)
        {
            Ok(Holds::Variable { before, after }) => Spec::Text(format!("{before}{value}{after}")),
            Ok(Holds::Variant) => Spec::Text(value.clone()),
            _ => Spec::Text(cell.cuda.fill(&template)),
        };
        let objects = |reader: &&Reader<'_>| {
            let is_unmet = |(cell, desired): &(Cell, Desired)| {
                !is_met(reader.site, &result(reader, *cell), &desired.wanted, *cell)
            };
            let is_unasked = reader.desires.is_empty()
                && (reader.is_shipped() && reader.product != first.product
                    || project(reader.site) != project(site));
            is_unasked || reader.desires.iter().any(is_unmet)
        };
        let phrase =
            format!("{} becomes {}", site.name, shown(&desired.wanted, cell).replace('`', ""));
        let (stage, action) = match readers.iter().find(objects) {
            None => {
                let splice = Splice { range: slot.range.clone(), text: slot.quotes.around(&value) };
                (Stage::Replace, Action::edit(&slot.path, Ok(splice.into())))
            }
            Some(_)
                if readers.len() == 1
                    && let Some(split) = self.split(
                        first.product,
                        site,
                        first.desires.iter().map(|(cell, desired)| (*cell, &desired.wanted)),
                    ) =>
            {
                split
            }
            Some(other) => return step(self.conflict(first, other)),
        };
        Box::new(move |drift| drift.fixed_by(stage, phrase.clone(), vec![action.clone()]))
    }

    fn conflict(&self, first: &Reader<'_>, other: &Reader<'_>) -> String {
        let who = match self.package(other.product) {
            _ if std::ptr::eq(first, other) => "other builds read this entry too".to_owned(),
            _ if other.is_at(first) && other.site.format != first.site.format => {
                format!("{} reads this entry too", other.site.format)
            }
            Some(package) if other.is_at(first) => format!("{} reads this entry too", package.key),
            _ => format!(
                "`{}` on line {} takes its value from the same place",
                other.site.shown(),
                other.site.line
            ),
        };
        let mut wishes: Vec<_> =
            other.desires.iter().map(|(cell, desired)| shown(&desired.wanted, *cell)).collect();
        wishes.dedup();
        let wish = if wishes.is_empty() {
            "must not change".to_owned()
        } else {
            format!("the manifest asks for {} there", wishes.join(" and "))
        };
        format!("{who}, and {wish}: split the entry in two, or give both one spec in the manifest")
    }

    /// The spec that a site should have, in its own spelling. With no `cell`, placeholders stay.
    fn new_spec(&self, site: &Site, wanted: &Wanted, cell: Option<Cell>) -> String {
        let Spec::Text(tidy) = &site.spec else { return String::new() };
        let as_written = match &site.slot {
            Ok(Slot { holds: Holds::Entry(range), .. }) if !site.text.contains('{') => {
                &site.text[range.clone()]
            }
            _ => tidy,
        };
        let build = if site.format == Format::Conda { split_build(tidy).1 } else { "" };
        let old = if build.is_empty() { as_written } else { split_build(tidy).0 };
        let syntax = site.list.syntax;
        let is_for_pip = matches!(syntax, Syntax::Pip | Syntax::CondaAndPip);
        let in_series = pinned_series(site.format, old);
        let new = match wanted {
            Wanted::Spec(spec) => cell.map_or(spec.clone(), |cell| cell.cuda.fill(spec)),
            Wanted::Oldest(oldest) => {
                return at_oldest(site.format, old, oldest).unwrap_or_default();
            }
            // Only a recipe keeps the zero of 26.08, unless the entry shows otherwise.
            Wanted::Release(release) => match in_series {
                Some(series) => format!(
                    "=={}.*",
                    release.in_place_of(series, syntax.is_recipe() || series.contains(".0"))
                ),
                None if syntax.is_recipe() => release.conda_spec(),
                None => release.wheel_spec(),
            },
            Wanted::Undecided | Wanted::Unreadable | Wanted::AsItIs => return tidy.clone(),
        };
        if new.contains(' ') {
            return strict_spec(&new);
        }
        let needs_operator = !syntax.is_recipe() && new.starts_with(|c: char| c.is_ascii_digit());
        let new = match pinned_series(Format::Conda, &new) {
            Some(series) if is_for_pip && check_spec(Format::Wheel, &new).is_err() => {
                format!("=={series}.*")
            }
            Some(series) if needs_operator => format!("={series}.*"),
            _ if syntax == Syntax::RattlerBuild
                && in_series.is_none_or(|_| pinned_series(Format::Conda, &new).is_none()) =>
            {
                strict_spec(&new)
            }
            _ => new,
        };
        let is_nightly = self
            .fleet
            .by_written_name(Format::Wheel, &site.name)
            .and_then(|id| self.fleet.packages[id].series.as_ref());
        let takes_floor = old.contains(ALPHA_FLOOR)
            || !syntax.is_recipe() && is_nightly.is_some_and(|series| series.owner.is_none());
        let new = if takes_floor { with_alpha_floor(&new) } else { new };
        let new = match (in_series, pinned_series(Format::Conda, &new)) {
            (Some(_), Some(_)) => respelled(Format::Conda, old, &without_alpha_floor(&new)),
            _ => respelled(site.format, old, &new),
        };
        if build.is_empty() { new } else { with_build(&new, build) }
    }
}

/// The new text of a slot. `None` if a variable cannot give the entry that spec.
fn new_value(site: &Site, slot: &Slot, spec: &str) -> Option<String> {
    match &slot.holds {
        Holds::Entry(range) => {
            let (head, tail) = (&site.text[..range.start], &site.text[range.end..]);
            let is_joined = !range.is_empty() && spec.starts_with(['<', '>', '=', '!', '~']);
            let needs_gap = site.list.syntax.is_recipe() && !is_joined
                || spec.starts_with(|c: char| c.is_ascii_digit() || c == '*');
            let gap = if needs_gap && !head.ends_with(' ') { " " } else { "" };
            match (spec, head.trim_end().strip_suffix('('), tail.trim_start().strip_prefix(')')) {
                ("", Some(head), Some(tail)) => Some(format!("{}{tail}", head.trim_end())),
                _ => Some(format!("{}{tail}", format!("{head}{gap}{spec}").trim_end())),
            }
        }
        Holds::Variant => Some(if spec.is_empty() { "*" } else { spec }.to_owned()),
        Holds::Variable { before, after }
            if before.is_empty() && after.is_empty() && spec.is_empty() =>
        {
            Some("*".to_owned())
        }
        Holds::Variable { before, after } => {
            let value = spec.strip_prefix(before.as_str())?.strip_suffix(after.as_str())?;
            let is_one_version =
                before.is_empty() || value.starts_with(|c: char| c.is_ascii_digit());
            (is_one_version && !value.is_empty() && !value.contains('{')).then(|| value.to_owned())
        }
    }
}

/// What `libnvcomp-dev` and `nvcomp` have in common.
fn project(site: &Site) -> &str {
    let base =
        ["-dev", "-devel", "-static"].into_iter().find_map(|end| site.identity.strip_suffix(end));
    base.unwrap_or(&site.identity).trim_start_matches("lib")
}

/// Takes away the desires that give way to another reader's of the same entry.
fn without_yielding_desires(mut readers: Vec<Reader<'_>>) -> Vec<Reader<'_>> {
    if readers.len() < 2 {
        return readers;
    }
    let is_specific =
        |reader: &&Reader<'_>| reader.desires.iter().any(|(_, desired)| desired.is_specific);
    let specific: std::collections::HashSet<_> = readers
        .iter()
        .filter(is_specific)
        .map(|reader| (reader.site.path(), reader.site.entry, reader.site.format))
        .collect();
    let is_right_for_pip = |reader: &&Reader<'_>| {
        reader.site.format == Format::Wheel
            && !reader.desires.is_empty()
            && reader.unmet(&reader.site.spec).is_none()
    };
    let right_for_pip: Vec<_> =
        readers.iter().filter(is_right_for_pip).map(|reader| reader.site.entry).collect();
    for reader in readers.iter_mut().filter(|reader| !reader.is_shipped()) {
        let site = reader.site;
        // What is said of one package wins over a pin that is said of all.
        if specific.contains(&(site.path(), site.entry, site.format)) {
            reader.desires.retain(|(_, desired)| desired.is_specific);
        }
        // An environment can use the wheel's spec, as long as that is within conda's.
        if site.format == Format::Conda && right_for_pip.contains(&site.entry) {
            for (cell, desired) in &mut reader.desires {
                let Wanted::Spec(spec) = &desired.wanted else { continue };
                let (spec, own) = (cell.cuda.fill(spec), site.versions().unwrap_or_default());
                if !same_spec(Format::Conda, own, &spec)
                    && is_within((Format::Wheel, own), (Format::Conda, &spec))
                {
                    desired.wanted = Wanted::Spec(without_alpha_floor(own));
                }
            }
        }
    }
    readers
}
