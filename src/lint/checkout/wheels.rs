//! Hand-written wheels: dependencies and auditwheel excludes.

use super::Check;
use crate::checkout::dependencies::{Declared, declared};
use crate::checkout::pyproject::{PYPROJECT_FILE, Pyproject};
use crate::finding::{Finding, Severity};
use crate::model::{Package, WheelBuild};
use crate::patch::excludes::{repair_by_hand, unexcluded};
use crate::patch::wheel_entry::{Dropped, Wish};
use crate::path::folder_of;
use crate::render::{EXCLUDES_FILE, header};
use crate::requirement::{Format, Parts, family};
use crate::rules::checkout::{UNDECLARED_PACKAGE, WHEEL_DEPENDENCY};

impl Check<'_> {
    pub(super) fn wheels(&self) -> Result<Vec<Finding>, Finding> {
        let packages = self.fleet.packages_of(self.repo);
        let mut findings = Vec::new();
        for pyproject in self.layout.wheels(self.tree)? {
            let folder = folder_of(&pyproject.path);
            if !packages
                .iter()
                .any(|package| package.wheel.as_ref().is_some_and(|wheel| wheel.path == folder))
            {
                let name = pyproject.string(&["project", "name"]).unwrap_or_default();
                let finding = Finding::new(
                    UNDECLARED_PACKAGE,
                    format!(
                        "this folder builds the wheel `{name}`, which the manifest does not declare"
                    ),
                );
                let help = format!("add it to {} with `wheel: {{path: {folder}}}`", self.repo.name);
                findings.push(
                    finding
                        .help(help)
                        .in_file(&pyproject.path, pyproject.line(&["project", "name"])),
                );
            }
        }
        for package in packages {
            let Some(wheel) = &package.wheel else { continue };
            let Some(pyproject) = Pyproject::read(self.tree, &wheel.file(PYPROJECT_FILE))? else {
                continue;
            };
            let (listed, is_fed) = declared(self.tree, &pyproject, &self.repo.cells())?;
            let found = [
                self.dependencies(package, &pyproject, &listed, is_fed),
                self.loader(package, &listed)?,
                self.excludes(package, wheel)?,
            ];
            findings
                .extend(found.into_iter().flatten().map(|finding| finding.package(&package.key)));
        }
        Ok(findings)
    }

    fn dependencies(
        &self,
        package: &Package,
        pyproject: &Pyproject,
        listed: &[Declared],
        is_fed: bool,
    ) -> Vec<Finding> {
        let key = &package.key;
        let cells = self.repo.cells();
        // A checked-in list is written for one toolkit alone.
        let toolkit = pyproject.toolkit(&self.repo.toolkits);
        let checked =
            cells.iter().enumerate().filter(|(_, cell)| is_fed || Some(cell.cuda) == toolkit);
        let mut findings = indexmap::IndexMap::new();
        let mut report =
            |name: String, message: String, help: &str, place: (&str, Option<usize>)| {
                findings.entry((name, place.1)).or_insert_with(|| {
                    Finding::new(WHEEL_DEPENDENCY, message).help(help).in_file(place.0, place.1)
                });
            };
        for (index, cell) in checked.rev() {
            let here: Vec<_> = listed
                .iter()
                .filter(|entry| entry.cells.contains(&index))
                .filter_map(|entry| Some((entry, Parts::split(&entry.text)?)))
                .collect();
            let wanted = package.wheel_dependencies(*cell, &self.release);
            for dependency in &wanted {
                let name = family(&dependency.name);
                let kin: Vec<_> =
                    here.iter().filter(|(_, parts)| family(parts.name) == name).collect();
                let Some((entry, parts)) = kin.first() else {
                    let line = pyproject.line(&["project", "dependencies"]);
                    let place = (&*pyproject.path, line.or(pyproject.line(&["project", "name"])));
                    report(
                        name,
                        format!("the wheel of {key} lacks `{dependency}`"),
                        "`render` adds it, or says why it cannot",
                        place,
                    );
                    continue;
                };
                let wish = Wish::of(dependency);
                let has_extras = wish
                    .extras
                    .iter()
                    .all(|extra| kin.iter().any(|(_, parts)| parts.extras.contains(&&**extra)));
                let has_name = !is_fed
                    || !pyproject.builds_suffixed()
                    || Format::Wheel.canonical(parts.name)
                        == Format::Wheel.canonical(&dependency.name);
                if !has_extras || !has_name || !kin.iter().any(|(_, parts)| wish.has_spec_of(parts))
                {
                    let message = format!(
                        "the wheel of {key} has `{}` for CUDA {}, and the manifest `{dependency}`",
                        entry.text, cell.cuda
                    );
                    let help = if has_name {
                        "`render` updates it, or says why it cannot"
                    } else {
                        "correct the name here, or its `suffix` in the manifest"
                    };
                    report(name, message, help, (&entry.path, Some(entry.line)));
                }
            }
            let target = crate::model::WheelTarget {
                cuda: cell.cuda,
                suffixed: true,
                release: &self.release,
            };
            let dropped = Dropped::of(self.fleet, package, target);
            for (entry, parts) in here.iter().filter(|(_, parts)| {
                wanted.iter().all(|dependency| family(&dependency.name) != family(parts.name))
            }) {
                let name = family(parts.name);
                let is_ours = self
                    .fleet
                    .by_name(Format::Wheel, &name)
                    .is_some_and(|id| self.fleet.packages[id].repo.is_some());
                let (says, help) = match Wish::of_pin(self.fleet, self.repo, target, parts) {
                    _ if dropped.families.contains(&name) => {
                        ("drops".to_owned(), "`render` removes it, or says why it cannot")
                    }
                    _ if is_ours => {
                        ("does not list".to_owned(), "add it to `links` or `run`, or to `drop`")
                    }
                    Some(wish) if !wish.has_spec_of(parts) => (
                        format!("pins to `{}`", wish.spec.unwrap_or_default()),
                        "`render` updates it, or says why it cannot",
                    ),
                    _ => continue,
                };
                report(
                    name,
                    format!("the wheel of {key} has `{}`, which the manifest {says}", entry.text),
                    help,
                    (&entry.path, Some(entry.line)),
                );
            }
        }
        findings.into_values().collect()
    }

    /// The direct links; and as a note the others, once there is a generated list that the script ignores.
    fn excludes(&self, package: &Package, wheel: &WheelBuild) -> Result<Vec<Finding>, Finding> {
        let Some(repair) = repair_by_hand(&self.scripts, self.fleet, self.repo, package) else {
            return Ok(Vec::new());
        };
        let is_adopted = self
            .tree
            .read(&wheel.file(EXCLUDES_FILE))?
            .is_some_and(|text| header::is_generated(&text));
        let below = self.fleet.links_below(Format::Wheel, package);
        let (direct, indirect): (Vec<_>, _) =
            below.into_iter().partition(|link| package.links.wheel.contains(&link.id));
        let note = unexcluded(&repair, package, indirect, false).filter(|_| is_adopted);
        let warning = unexcluded(&repair, package, direct, package.needs_runtime_wheel());
        Ok(warning.into_iter().chain(note.map(|note| note.severity(Severity::Note))).collect())
    }
}
