//! What goes with a link that an edit has just added: its build requirement, and its entry in the
//! conda environments.

use base::requirement::{Format, Requirement, family};
use base::rules::checkout::BUILD_REQUIREMENT;
use fleet::model::{Declaration, Reason};
use fleet::model::{Package, PackageId};
use formats::Role;
use formats::dependencies::{BUILD_TABLE, CONDA, Dependencies, NewGroup};
use formats::dependencies::{DEPENDENCIES_FILE, RUN_TABLE};
use formats::pyproject::BUILD_REQUIRES;

use super::Wheel;
use super::additions::{GROUP_PREFIX, for_includes, include};
use crate::drift::{Comparison, Drift, Stage, Subject};

/// The groups that have an entry whose name `is_it` accepts, among their lists for one output.
fn groups_with(file: &Dependencies, output: &str, is_it: impl Fn(&str) -> bool) -> Vec<usize> {
    let lists = file.lists.iter().filter(|list| file.sections[list.section].is_for(output));
    let having = lists
        .filter(|list| list.texts().filter_map(Requirement::parse).any(|parts| is_it(parts.name)));
    having.map(|list| file.sections[list.section].group).collect()
}

/// A build that somebody has given no requirements at all is taken to need none.
fn has_empty_build_feed(wheel: Wheel<'_>) -> bool {
    wheel.feed.is_some_and(|(file, _)| {
        file.file_for(&wheel.build.path, BUILD_TABLE)
            .is_some_and(|build| file.files[build].includes.is_empty())
    })
}

impl<'a> Comparison<'a> {
    pub(super) fn companions(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        if done.is_empty() {
            return;
        }
        self.unmanaged_release_pins(done, drifts);
        self.feeds_of_new_wheels(done, drifts);
        let mut seen = std::collections::HashSet::new();
        for drift in done {
            let (Some(id), Subject::Missing { identity, format, link }) =
                (drift.package, &drift.subject)
            else {
                continue;
            };
            if !seen.insert((id, *format, identity)) {
                continue;
            }
            let package = &self.fleet.packages[id];
            if let (Format::Wheel, Some(link)) = (format, link) {
                let wheel = self.declared_wheels().find(|wheel| wheel.package.id == id);
                let is_new = done
                    .iter()
                    .any(|drift| drift.subject == Subject::Product && drift.package == Some(id));
                let wheel = wheel.filter(|wheel| is_new || !has_empty_build_feed(*wheel));
                drifts
                    .extend(wheel.and_then(|wheel| self.build_requirement(wheel, identity, *link)));
            }
            if *format == Format::Conda || package.conda.is_none() {
                let is_it = |needed: &&Declaration| format.identity(&needed.name) == *identity;
                let target = link.filter(|_| !self.repo.managed.is_empty());
                let target = target
                    .or_else(|| self.for_environments(package.run[*format].iter().find(is_it)?));
                drifts.extend(target.and_then(|target| self.environment_entry(package, target)));
            }
        }
    }

    /// rapids-build-backend takes the names that depend on CUDA from `dependencies.yaml`. So a new wheel
    /// that has such names gets its entries of `files`, which the next look fills.
    fn feeds_of_new_wheels(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        for Wheel { package, build, pyproject, .. } in self.declared_wheels() {
            let is_new = done
                .iter()
                .any(|drift| drift.subject == Subject::Product && drift.path == pyproject.path);
            let mut by_cuda =
                package.run.wheel.iter().filter(|needed| needed.depends_on_cuda()).peekable();
            if !is_new || !build.takes_suffix || by_cuda.peek().is_none() {
                continue;
            }
            let message = format!(
                "the wheel of {} takes its dependencies from {DEPENDENCIES_FILE}",
                package.key
            );
            let drift = Drift::new(Subject::Consequence, DEPENDENCIES_FILE, None, message)
                .of(Some(package));
            let Some(file) =
                self.checkout.dependency_files.iter().find(|file| file.path == DEPENDENCIES_FILE)
            else {
                drifts
                    .push(drift.step(
                        "create that file, so that the build can add `-cuNN` to their names",
                    ));
                continue;
            };
            let has_links =
                by_cuda.any(|needed| needed.reason == Reason::Link && needed.takes_suffix);
            let name = |prefix: &str| format!("{prefix}_{}", build.import.replace('.', "_"));
            let edit = if has_links && file.file_for(&build.path, BUILD_TABLE).is_none() {
                file.add_feed(
                    &name("py_rapids_build"),
                    &build.path,
                    "tool.rapids-build-backend",
                    Some("requires"),
                )
            } else if file.file_for(&build.path, RUN_TABLE).is_none() {
                file.add_feed(&name("py_run"), &build.path, "project", None)
            } else {
                continue;
            };
            drifts.push(drift.edited(
                Stage::Versions,
                format!("feeds the wheel of {}", package.key),
                edit,
            ));
        }
    }

    fn build_requirement(
        &self,
        wheel: Wheel<'a>,
        identity: &str,
        link: PackageId,
    ) -> Option<Drift> {
        let site = wheel.product.with_role(Role::Run).find(|site| site.identity == identity)?;
        let (key, name) = (&self.fleet.packages[link].key, family(&site.name));
        let message = format!(
            "{} now links {key}, which is not among its wheel's build requirements",
            wheel.package.key
        );
        let drift =
            Drift::new(Subject::Consequence, site.path(), None, message).of(Some(wheel.package));
        let (is_managed, phrase) =
            (!self.repo.managed.is_empty(), format!("the wheel's build requires {name}"));
        let Some((file, _)) = wheel.feed else {
            // Only a list that has other links is known to be where they go.
            let keys = BUILD_REQUIRES;
            let names: Vec<_> = wheel
                .pyproject
                .strings(&keys)
                .into_iter()
                .map(|(text, _)| Some(family(Requirement::parse(text)?.name)))
                .collect();
            let is_link = |name: &String| {
                self.fleet
                    .by_written_name(Format::Wheel, name)
                    .is_some_and(|id| wheel.package.links.wheel.contains(&id))
            };
            let has_links =
                names.iter().flatten().any(is_link) || wheel.package.links.wheel == [link];
            let is_needed = is_managed
                && has_links
                && !names.contains(&Some(name.clone()))
                && !names.is_empty()
                && self.fleet.packages[link].series.is_some();
            let edit = || {
                wheel.pyproject.insert_string(
                    &keys,
                    base::text::sorted_place(&names, &name),
                    &site.text,
                )
            };
            return (is_needed && !wheel.pyproject.is_generated(&keys))
                .then(|| drift.edited(Stage::Tidy, phrase, edit()));
        };
        let build = file.file_for(&wheel.build.path, BUILD_TABLE)?;
        let having = groups_with(file, "pyproject", |own| family(own) == name);
        if file.files[build].includes.iter().any(|group| having.contains(group)) {
            return None;
        }
        let group = &file.groups[file.group_of(site.entry.0)].name;
        Some(if is_managed && group.starts_with(GROUP_PREFIX) {
            drift.fixed_by(Stage::Tidy, phrase, vec![include(file, build, group)])
        } else {
            drift.tell(BUILD_REQUIREMENT, "if the build needs it, include its group there too")
        })
    }

    /// Conda environments that are written to disk get a link that the repo does not build itself.
    fn environment_entry(&self, package: &Package, link: PackageId) -> Option<Drift> {
        let file = self.checkout.dependency_files.iter().find(|file| !file.path.contains('/'))?;
        let linked = &self.fleet.packages[link];
        let section = self.conda_section(package, link).filter(|_| linked.repo != package.repo)?;
        let name = Requirement::parse(section.lists[0].1.as_ref()?)?.name.to_owned();
        let having = groups_with(file, CONDA, |own| own == name);
        // The environments for this package are those that have its other links, or else the largest.
        let others = package.run.conda.iter().filter(|needed| {
            needed
                .target
                .is_some_and(|id| id != link && self.fleet.packages[id].repo != package.repo)
        });
        let others: Vec<_> = others.map(|needed| needed.name.as_str()).collect();
        let neighbours = groups_with(file, CONDA, |own| others.contains(&own));
        let written = || file.files.iter().enumerate().filter(|(_, entry)| entry.writes(CONDA));
        let largest = written().max_by_key(|(_, entry)| entry.includes.len())?.0;
        let is_for_it = |(index, entry): &(usize, &formats::dependencies::FileEntry)| {
            *index == largest || entry.includes.iter().any(|group| neighbours.contains(group))
        };
        let (entry, environment) = written()
            .filter(is_for_it)
            .find(|(_, entry)| entry.includes.iter().all(|group| !having.contains(group)))?;
        let message = format!(
            "{} now needs {}, which the conda environment `{}` lacks",
            package.key, linked.key, environment.name
        );
        let drift = Drift::new(Subject::Consequence, &file.path, environment.line, message)
            .of(Some(package));
        let phrase = format!("the conda environment {} gains {name}", environment.name);
        let own_group = having
            .iter()
            .map(|group| &file.groups[*group].name)
            .find(|group| group.starts_with(GROUP_PREFIX));
        let new_name = format!("{GROUP_PREFIX}{}", name.replace('-', "_"));
        Some(match own_group {
            Some(group) => drift.fixed_by(Stage::Tidy, phrase, vec![include(file, entry, group)]),
            None if file.groups.iter().any(|group| group.name == new_name) => {
                drift.step(format!("add a conda list to the group `{new_name}`"))
            }
            None => {
                let group = NewGroup { name: new_name, sections: vec![section] };
                let edit = file.add_group(&group, GROUP_PREFIX);
                drift.fixed_by(Stage::Tidy, phrase, vec![for_includes(file, entry, &name, edit)])
            }
        })
    }
}
