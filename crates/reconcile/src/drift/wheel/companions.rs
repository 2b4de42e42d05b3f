//! What goes with a link that an edit has just added: its build requirement, and its entry in the
//! conda environments.

use base::requirement::{Format, Requirement, family};
use base::rules::checkout::BUILD_REQUIREMENT;
use fleet::model::{Package, PackageId};
use formats::Role;
use formats::dependencies::{BUILD_TABLE, CONDA, Dependencies, NewGroup};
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

impl<'a> Comparison<'a> {
    pub(super) fn companions(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        if done.is_empty() {
            return;
        }
        self.unmanaged_release_pins(done, drifts);
        let mut seen = std::collections::HashSet::new();
        for drift in done {
            let (Some(package), Subject::Missing { identity, format, link: Some(link) }) =
                (drift.package, &drift.subject)
            else {
                continue;
            };
            if !seen.insert((package, *format, *link)) {
                continue;
            }
            let wheel = self.declared_wheels().find(|wheel| wheel.package.id == package);
            drifts.extend(match format {
                Format::Wheel => {
                    wheel.and_then(|wheel| self.build_requirement(wheel, identity, *link))
                }
                Format::Conda if self.repo.managed.is_empty() => None,
                Format::Conda => self.environment_entry(&self.fleet.packages[package], *link),
            });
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
        let build = file
            .file_for(&wheel.build.path, BUILD_TABLE)
            .filter(|build| !file.files[*build].includes.is_empty())?;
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
            "{} now links {}, which the conda environment `{}` lacks",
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
