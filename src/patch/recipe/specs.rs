//! Version specs in a recipe, and in the variables that it takes them from.

use super::{Output, Review};
use crate::checkout::recipe::{Entry, Spec};
use crate::condition::Cell;
use crate::model::{Package, Reason, Requirement, Version};
use crate::requirement::{Format, same_spec, strict_spec};

/// The spec that the manifest asks for, placeholders and all. Release pins are left to release scripts.
pub(super) fn opinion(needed: &Requirement) -> Option<String> {
    match &needed.version {
        Version::Spec(spec) => Some(spec.clone()),
        Version::Named(release) => Some(release.conda_spec()),
        Version::Unstated | Version::Consumer(_) | Version::Producer(_) => None,
    }
}

/// A spec that names no build string leaves the one that an entry has, as in `pytorch >=2 *cuda*`
/// or `pytorch=2=*cuda*`.
fn with_build_string(spec: String, written: Option<&str>) -> String {
    let written = written.unwrap_or_default();
    let at_equals = || {
        let is_version = |head: &str| head.ends_with(|c: char| c.is_alphanumeric() || c == '*');
        written.rsplit_once('=').filter(|(head, _)| is_version(head))
    };
    match written.split_once(' ').or_else(at_equals).filter(|_| !spec.contains(' ')) {
        Some((version, _)) if same_spec(Format::Conda, version, &spec) => written.to_owned(),
        Some((_, build)) => format!("{} {build}", if spec.is_empty() { "*" } else { &spec }),
        None => spec,
    }
}

impl<'a> Review<'a> {
    /// Those of `requirements` that `entry` stands for.
    fn for_entry(
        &self,
        entry: &Entry,
        requirements: impl IntoIterator<Item = &'a Requirement>,
    ) -> Vec<&'a Requirement> {
        let is_named = |needed: &&Requirement| match needed.name.contains('{') {
            true => self
                .repo
                .toolkits
                .iter()
                .any(|toolkit| toolkit.fill(&needed.name).eq_ignore_ascii_case(&entry.name)),
            false => needed.name.eq_ignore_ascii_case(&entry.name),
        };
        requirements.into_iter().filter(is_named).collect()
    }

    /// What the manifest declares for an entry, or else its named pin, if the entry has a spec.
    fn declared_or_pinned(
        &self,
        entry: &Entry,
        declared: impl IntoIterator<Item = &'a Requirement>,
    ) -> Vec<&'a Requirement> {
        let pins = [&self.repo.pins.conda, &self.fleet.pins.conda]
            .into_iter()
            .filter(|_| !entry.is_bare());
        let mut layers = std::iter::once(self.for_entry(entry, declared))
            .chain(pins.map(|pins| self.for_entry(entry, pins)));
        layers.find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub(super) fn run_specs(&mut self, output: Output<'a>) {
        let Output { package, build, part, .. } = output;
        for (entries, declared) in
            [(&part.run, &package.run.conda), (&part.constraints, &build.constraints)]
        {
            for entry in entries {
                // A host entry that said the same goes on saying the same.
                let is_twin = |host: &&Entry| {
                    let agrees = |cell: usize| {
                        host.values[cell]
                            .as_ref()
                            .zip(entry.values[cell].as_ref())
                            .is_some_and(|(one, other)| same_spec(Format::Conda, one, other))
                    };
                    let cells: Vec<_> =
                        (0..self.recipe.cells.len()).filter(|cell| host.may_hold(*cell)).collect();
                    host.name == entry.name
                        && !host.is_bare()
                        && !cells.is_empty()
                        && cells.iter().all(|cell| entry.may_hold(*cell) && agrees(*cell))
                        && self.for_entry(host, &build.host).is_empty()
                };
                let twins: Vec<_> = self.recipe.hosts(part).filter(is_twin).collect();
                let has_alternatives =
                    entries.iter().filter(|other| other.name == entry.name).count() > 1;
                self.check_spec(
                    package,
                    entry,
                    &self.declared_or_pinned(entry, declared),
                    &twins,
                    Some(output).filter(|_| !has_alternatives),
                );
            }
        }
    }

    /// `build` and `host` entries that have a spec, and no run entry to follow.
    pub(super) fn build_specs(&mut self) {
        for (index, part) in self.recipe.parts.iter().enumerate() {
            let served: Vec<_> = self
                .outputs
                .iter()
                .copied()
                .filter(|output| output.index == index || output.part.shared == Some(index))
                .collect();
            let Some(first) = served.first() else { continue };
            for entry in part
                .build
                .iter()
                .filter(|entry| !entry.is_bare() && entry.values.iter().any(Option::is_some))
            {
                self.check_spec(
                    first.package,
                    entry,
                    &self.declared_or_pinned(entry, &first.build.build),
                    &[],
                    None,
                );
            }
            for entry in part.host.iter().filter(|entry| !entry.is_bare()) {
                let wishes: Vec<_> =
                    served.iter().filter_map(|output| self.host_wish(*output, entry)).collect();
                let spelled = |wish: &Vec<&Requirement>| {
                    wish.iter().map(|needed| opinion(needed)).collect::<Vec<_>>()
                };
                let runs_with_it = |output: &Output<'_>| output.part.has_spec_for(&entry.name);
                match wishes.first() {
                    Some(wish) if wishes.iter().all(|other| spelled(other) == spelled(wish)) => {
                        self.check_spec(first.package, entry, wish, &[], None)
                    }
                    None if !served.iter().any(runs_with_it) => self.check_spec(
                        first.package,
                        entry,
                        &self.declared_or_pinned(entry, []),
                        &[],
                        None,
                    ),
                    _ => {}
                }
            }
        }
    }

    /// What an output itself says about a host entry.
    fn host_wish(&self, output: Output<'a>, entry: &Entry) -> Option<Vec<&'a Requirement>> {
        let links = output.package.run.conda.iter().filter(|needed| {
            needed.reason == Reason::Link && opinion(needed).is_some_and(|spec| !spec.is_empty())
        });
        let links = links.filter(|_| !output.part.has_spec_for(&entry.name));
        [self.for_entry(entry, &output.build.host), self.for_entry(entry, links)]
            .into_iter()
            .find(|found| !found.is_empty())
    }

    /// `splittable` is the output whose entry may give way to one for each CUDA major.
    fn check_spec(
        &mut self,
        package: &Package,
        entry: &Entry,
        wanted: &[&Requirement],
        twins: &[&Entry],
        splittable: Option<Output<'_>>,
    ) {
        let cells =
            self.recipe.cells.iter().enumerate().filter(|(index, _)| entry.may_hold(*index));
        let wishes: Vec<_> = cells
            .filter_map(|(index, cell)| {
                let spec = opinion(wanted.iter().find(|needed| needed.when.holds(*cell))?)?;
                Some((index, cell, with_build_string(spec, entry.values[index].as_deref())))
            })
            .collect();
        let is_met = |(index, cell, spec): &(usize, &Cell, String)| {
            let is_spelled = |spec: &str| {
                entry.values[*index]
                    .as_ref()
                    .is_some_and(|value| same_spec(Format::Conda, value, &cell.cuda.fill(spec)))
            };
            is_spelled(spec) || is_spelled(&strict_spec(spec))
        };
        let Some((_, _, spec)) = wishes.iter().find(|wish| !is_met(wish)) else { return };
        let is_release = wanted.iter().all(|needed| matches!(needed.version, Version::Named(_)));
        if is_release && entry.values.iter().all(Option::is_none) {
            return;
        }

        let is_certain = entry.holds.iter().all(Option::is_some);
        let is_uniform = wishes.iter().all(|(_, _, other)| other == spec);
        if let Some(output) = splittable.filter(|_| {
            !is_uniform && is_certain && entry.spec == Spec::Literal && twins.is_empty()
        }) {
            let declared = output.package.run.conda.iter().chain(&output.build.constraints);
            if wanted.iter().all(|needed| {
                declared.clone().any(|own| std::ptr::eq(own, *needed))
                    && self.new_line(needed, &needed.name).is_some()
            }) {
                // The next look finds them missing, and adds each under its condition.
                return self.remove(output, "run", entry);
            }
        }
        // Under a condition that nobody can evaluate, another entry may be the one that is meant.
        let has_rival = !is_certain && splittable.is_none();
        let new_spec = self.spelled(spec).filter(|_| is_uniform && !has_rival);
        let actions = new_spec.and_then(|new| {
            let own = self.respell(entry, &new)?;
            Some(twins.iter().filter_map(|twin| self.respell(twin, &new)).chain([own]).collect())
        });
        let shown = if spec.is_empty() { "any version" } else { spec };
        match actions {
            Some(actions) => self.propose(
                package,
                entry.line,
                format!("{} becomes {shown}", entry.name),
                actions,
            ),
            None => {
                let message = format!(
                    "`{}` should be {} {shown}, and cannot be changed with certainty",
                    entry.text, entry.name
                );
                self.leave(
                    package,
                    entry.line,
                    message,
                    "change it by hand, or give the manifest the spec that the recipe has",
                );
            }
        }
    }
}
