//! Where several lists read one entry and want different specs, those that ship nothing may give way.

use std::collections::HashSet;

use base::condition::Cell;
use base::requirement::Clause;
use base::requirement::{Format, Spec};

use super::Reader;
use crate::drift::Wanted;

/// What pip's reading of an entry wants.
struct ForPip {
    entry: (usize, usize),
    is_met: bool,
    specs: Vec<(Cell, Spec)>,
}

impl ForPip {
    fn of(reader: &Reader<'_>) -> Self {
        let specs = reader.desires.iter().filter_map(|(cell, desired)| match &desired.wanted {
            Wanted::Spec(spec) => Some((*cell, spec.filled(cell.cuda))),
            _ => None,
        });
        let is_met = reader.unmet(&reader.site.spec).is_none();
        Self { entry: reader.site.entry, is_met, specs: specs.collect() }
    }

    /// The spec that the entry has for the wheel's sake, or is about to get, if it is the wheel's.
    fn leading_spec<'s>(
        &'s self,
        written: &'s Spec,
        for_conda: &Spec,
        cell: Cell,
    ) -> Option<&'s Spec> {
        if self.is_met {
            return Some(written);
        }
        let (_, for_wheel) = self.specs.iter().find(|(own, _)| *own == cell)?;
        let is_only_for_wheel = |clause: &Clause| {
            let alone = |clause: &Clause| Spec::of(vec![clause.clone()]);
            let has_it = |spec: &Spec| {
                spec.clauses().any(|own| alone(own).means(Format::Wheel, &alone(clause)))
            };
            has_it(for_wheel) && !has_it(for_conda)
                || for_wheel.has(clause.kind()) && !for_conda.has(clause.kind())
        };
        written.clauses().any(is_only_for_wheel).then_some(for_wheel)
    }
}

/// Takes away the desires that give way to another reader's of the same entry.
pub(super) fn without_yielding_desires(mut readers: Vec<Reader<'_>>) -> Vec<Reader<'_>> {
    if readers.len() < 2 {
        return readers;
    }
    let is_specific =
        |reader: &&Reader<'_>| reader.desires.iter().any(|(_, desired)| desired.is_specific);
    let specific: HashSet<_> = readers
        .iter()
        .filter(is_specific)
        .map(|reader| (reader.site.path(), reader.site.entry, reader.site.format))
        .collect();
    let is_for_pip =
        |reader: &&Reader<'_>| reader.site.format == Format::Wheel && !reader.desires.is_empty();
    let for_pip: Vec<_> = readers.iter().filter(is_for_pip).map(ForPip::of).collect();
    for reader in readers.iter_mut().filter(|reader| !reader.is_shipped()) {
        let site = reader.site;
        // What is said of one package wins over a pin that is said of all.
        if specific.contains(&(site.path(), site.entry, site.format)) {
            reader.desires.retain(|(_, desired)| desired.is_specific);
        }
        if site.format != Format::Conda {
            continue;
        }
        // An environment can use the wheel's spec, as long as that is within conda's.
        for (cell, desired) in &mut reader.desires {
            let Wanted::Spec(spec) = &desired.wanted else { continue };
            let (spec, Some(written)) = (spec.filled(cell.cuda), site.versions()) else { continue };
            let sharers = for_pip.iter().filter(|pip| pip.entry == site.entry);
            let mut leading = sharers.filter_map(|pip| pip.leading_spec(written, &spec, *cell));
            let is_narrower = |own: &&Spec| {
                !own.means(Format::Conda, &spec)
                    && own.is_within(Format::Wheel, (Format::Conda, &spec))
            };
            if let Some(own) = leading.find(is_narrower) {
                desired.wanted = Wanted::Spec(own.without_alpha_floor());
            }
        }
    }
    readers
}
