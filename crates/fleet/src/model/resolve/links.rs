//! The link graph, and the dependencies that follow from it.

use indexmap::IndexSet;

use base::condition::{Condition, CudaVersion};
use base::packaging::{CUDART, Cudart, PATHFINDER_WHEEL, RUNTIME_WHEEL};
use base::requirement::{Format, family};
use base::rules::input::{CONFLICT, LINK_CYCLE};

use super::Resolver;
use crate::manifest::{self, External};
use crate::model::{Declaration, PackageId, Reason, graph};

/// From this version on, NVIDIA's wheels have no `-cuNN`.
const UNSUFFIXED_FROM: CudaVersion = CudaVersion { major: 13, minor: 0 };

impl Resolver<'_> {
    pub(super) fn declare_dependencies(&mut self, id: PackageId, settings: &manifest::Package) {
        let conda = settings.conda.as_ref().map(|conda| (&conda.links, &conda.run));
        let wheel = settings.wheel.as_ref().map(|wheel| (&wheel.links, &wheel.run));
        // A package in neither format is still checked, and still part of the graph.
        let conda = conda.or(wheel.is_none().then_some((&None, &None)));
        for (format, own) in [(Format::Conda, conda), (Format::Wheel, wheel)] {
            let Some((links, run)) = own else { continue };
            let mut all = self.requirements(
                id,
                format,
                Reason::Link,
                settings.links.iter().chain(links).flatten(),
            );
            all.extend(self.requirements(
                id,
                format,
                Reason::Declared,
                settings.run.iter().chain(run).flatten(),
            ));
            self.set_run(id, format, all);
        }
    }

    pub(super) fn declare_external_links(&mut self, id: PackageId, external: &External) {
        for format in Format::ALL {
            let links = self.requirements(id, format, Reason::Link, &external.links);
            self.set_run(id, format, links);
        }
    }

    fn set_run(&mut self, id: PackageId, format: Format, requirements: Vec<Declaration>) {
        let package = &mut self.fleet.packages[id];
        let links = requirements.iter().filter(|requirement| requirement.reason == Reason::Link);
        package.links[format] =
            links.filter_map(|link| link.target).collect::<IndexSet<_>>().into_iter().collect();
        package.run[format] = requirements;
    }

    /// Refuses cycles, and records for each package what lies below it.
    pub(super) fn link(&mut self) {
        let edges: Vec<Vec<_>> = self
            .fleet
            .packages
            .iter()
            .map(|package| {
                let linked = package.links.conda.iter().chain(&package.links.wheel).copied();
                linked.collect::<IndexSet<_>>().into_iter().collect()
            })
            .collect();
        let (order, cycles) = graph::sort(&edges);
        for cycle in cycles {
            self.report_cycle(&cycle);
        }
        let packages = &mut self.fleet.packages;
        for id in order {
            packages[id].depth =
                edges[id].iter().map(|&link| packages[link].depth + 1).max().unwrap_or(0);
            for format in Format::ALL {
                let mut conditions = IndexSet::new();
                for link in
                    packages[id].run[format].iter().filter(|link| link.reason == Reason::Link)
                {
                    let Some(below) = link.target.map(|target| &packages[target]) else { continue };
                    let itself = (below.cudart[format] == Cudart::Dynamic).then(Condition::default);
                    let ways = below.over_dynamic[format].iter().copied().chain(itself);
                    conditions.extend(ways.filter_map(|way| way.and(link.declared_when)));
                }
                let all = Vec::from_iter(conditions);
                let is_implied = |one: &Condition| {
                    all.iter().any(|other| other != one && one.and(*other) == Some(*one))
                };
                packages[id].over_dynamic[format] =
                    all.iter().copied().filter(|one| !is_implied(one)).collect();
            }
        }
    }

    fn report_cycle(&mut self, cycle: &[PackageId]) {
        const SHOWN: usize = 12;
        let (Some(&first), Some(&last)) = (cycle.first(), cycle.last()) else { return };
        let packages = &self.fleet.packages;
        let closing = Format::ALL
            .iter()
            .flat_map(|format| &packages[last].run[*format])
            .find(|link| link.target == Some(first));
        let mut names: Vec<_> = cycle.iter().take(SHOWN).map(|&id| &*packages[id].key).collect();
        names.extend((cycle.len() > SHOWN).then_some("..."));
        names.push(&packages[first].key);
        let (at, message) = (
            closing.map_or(packages[last].at, |link| link.at),
            format!("link cycle: {}", names.join(" -> ")),
        );
        self.fault(
            LINK_CYCLE,
            at,
            message,
            "remove one link, or move it to `run` if it is not a native link",
        );
    }

    pub(super) fn derive_dependencies(&mut self, id: PackageId) {
        let package = &self.fleet.packages[id];
        let has_python = package.conda.as_ref().is_some_and(|conda| conda.python.is_some());
        let needs_runtime_wheel = package.exists_in(Format::Wheel) && package.needs_runtime_wheel();
        let preloads_runtime = needs_runtime_wheel && package.loader.is_some();
        let (reason, conditions) = match package.cudart.conda {
            _ if !package.exists_in(Format::Conda) => (Reason::SharedRuntime, Vec::new()),
            Cudart::Dynamic => (Reason::SharedRuntime, vec![Condition::default()]),
            _ if package.supplies_cudart => {
                (Reason::SuppliesCudart, package.over_dynamic.conda.clone())
            }
            _ => (Reason::SuppliesCudart, Vec::new()),
        };
        for when in conditions {
            self.add_derived(id, Format::Conda, reason, CUDART, when);
        }
        if has_python {
            self.add_derived(id, Format::Conda, Reason::Python, "python", Condition::default());
        }
        if needs_runtime_wheel {
            let (older, newer) = (
                Condition { below: Some(UNSUFFIXED_FROM), ..Condition::default() },
                Condition { from: Some(UNSUFFIXED_FROM), ..Condition::default() },
            );
            self.add_derived(
                id,
                Format::Wheel,
                Reason::SharedRuntime,
                &format!("{RUNTIME_WHEEL}-cu{{cuda_major}}"),
                older,
            );
            self.add_derived(
                id,
                Format::Wheel,
                Reason::SharedRuntime,
                &format!("{RUNTIME_WHEEL} =={{cuda_major}}.*"),
                newer,
            );
        }
        if preloads_runtime {
            self.add_derived(
                id,
                Format::Wheel,
                Reason::SharedRuntime,
                PATHFINDER_WHEEL,
                Condition::default(),
            );
        }
        self.check_drops(id);
    }

    /// Adds a requirement, unless the package declares one of that name itself.
    fn add_derived(
        &mut self,
        id: PackageId,
        format: Format,
        reason: Reason,
        text: &str,
        when: Condition,
    ) {
        let mut derived = self.derived(id, format, reason, text);
        let run = &mut self.fleet.packages[id].run[format];
        let named = |needed: &Declaration| family(&UNSUFFIXED_FROM.fill(&needed.name));
        derived.retain(|new| {
            run.iter().all(|declared| declared.reason == reason || named(declared) != named(new))
        });
        run.extend(derived.into_iter().filter_map(|new| {
            Some(Declaration { when: new.when.and(when)?, declared_when: when, ..new })
        }));
    }

    fn check_drops(&mut self, id: PackageId) {
        let package = &self.fleet.packages[id];
        let is_needed = |name: &str| {
            Format::ALL.into_iter().any(|format| {
                package.run[format].iter().any(|needed| {
                    needed.key == name || format.canonical(&needed.name) == format.canonical(name)
                })
            })
        };
        let key = package.key.clone();
        for name in package.drop.iter().filter(|name| is_needed(name)).cloned().collect::<Vec<_>>()
        {
            let message = format!("`{key}` drops `{name}`, but also depends on it");
            self.fault(
                CONFLICT,
                name.at,
                message,
                "remove it from `drop`, or from what brings it in; `explain` says what does",
            );
        }
    }
}
