//! The keys of a wheel's fragment, in its hand-written `pyproject.toml`.

use serde_json::json;
use toml_edit::Item;

use base::packaging::PYPROJECT_FILE;
use base::path::name_of;
use base::requirement::{Format, split_cuda_suffix};
use fleet::model::WheelTarget;
use formats::pyproject::{SCIKIT_BUILD, data};

use super::Wheel;
use crate::drift::{Action, Comparison, Drift, Stage, Subject, Work};

impl Comparison<'_> {
    pub(super) fn wheel_settings(
        &self,
        Wheel { package, build: wheel, pyproject: file, product, .. }: Wheel<'_>,
        drifts: &mut Vec<Drift>,
    ) {
        let target = WheelTarget {
            cuda: product.cells[product.cells.len() - 1].cuda,
            ..self.job.renderer.wheel_target()
        };
        let skbuild = |key| vec!["tool", "scikit-build", "wheel", key];
        let name = target.name(&wheel.name, wheel.takes_suffix);
        let unsuffixed =
            split_cuda_suffix(&product.name).filter(|_| !target.suffixed && wheel.takes_suffix);
        let has_name = Format::Wheel.canonical(unsuffixed.map_or(&product.name, |(base, _)| base))
            == Format::Wheel.canonical(&name);
        // A licence in the older table form, or in classifiers, is the repo's own business.
        let takes_license = !file.is_dynamic("license")
            && file
                .get(&["project", "license"])
                .map_or_else(|| !file.text().contains("License ::"), Item::is_str);
        let license = package.about.license.as_ref().filter(|_| takes_license);
        let entry_points = ["project", "entry-points", "cmake.prefix"];
        let listed = file.get(&entry_points).and_then(Item::as_table_like);
        let has_entry_point = listed.is_some_and(|table| {
            table.iter().any(|(_, value)| value.as_str() == Some(&wheel.import))
        });
        let mut wanted = vec![
            (!has_name).then(|| ("name", vec!["project", "name"], json!(name))),
            license.map(|license| ("license", vec!["project", "license"], json!(license.value))),
            (wheel.entry_point && !has_entry_point).then(|| {
                (
                    "entry_point",
                    [&entry_points[..], &[&*wheel.import]].concat(),
                    json!(wheel.import),
                )
            }),
        ];
        if file.backend().is_none_or(|backend| {
            backend.starts_with(SCIKIT_BUILD) || file.get(&["tool", "scikit-build"]).is_some()
        }) {
            // The default says only that the import name is among the packages, in whichever folder.
            let listed = file.strings(&skbuild("packages"));
            let is_listed =
                |package: &String| listed.iter().any(|(path, _)| name_of(path) == package);
            let has_packages = wheel.packages.is_empty()
                || wheel.has_default_packages && wheel.packages.iter().all(is_listed);
            let in_place = |package: &String| {
                let below_src = format!("src/{package}");
                let is_there = wheel.has_default_packages
                    && !self.tree.list(&wheel.file(&below_src)).is_empty();
                if is_there { below_src } else { package.clone() }
            };
            wanted.extend([
                wheel
                    .install_dir
                    .as_ref()
                    .map(|folder| ("install_dir", skbuild("install-dir"), json!(folder))),
                (!has_packages).then(|| {
                    ("packages", skbuild("packages"), wheel.packages.iter().map(in_place).collect())
                }),
                wheel.py_api.as_ref().map(|tag| ("py_api", skbuild("py-api"), json!(tag))),
            ]);
        }
        for (setting, keys, value) in wanted.into_iter().flatten() {
            let (found, key) = (file.get(&keys).map(data), keys[1..].join("."));
            if found.as_ref() == Some(&value) {
                continue;
            }
            let found = found.map_or("not set".to_owned(), |found| found.to_string());
            let message =
                format!("`{key}` of {} is {found}, but the manifest asks for {value}", package.key);
            let line =
                (0..=keys.len()).rev().find_map(|depth| file.line(&keys[..depth])).unwrap_or(1);
            let origin = if setting == "license" {
                license.map(|license| license.at)
            } else {
                Some(wheel.path_at)
            };
            let drift = Drift::new(Subject::WheelSetting(setting), &file.path, line, message)
                .of(Some(package))
                .because(origin);
            drifts.push(drift.edited(
                Stage::Replace,
                format!("{key} becomes {value}"),
                file.set(&keys, &value),
            ));
        }
    }

    /// The wheels that have no `pyproject.toml`, or one without `[project]`.
    pub(super) fn missing_projects(&self, drifts: &mut Vec<Drift>) {
        let found: Vec<_> = self.declared_wheels().map(|wheel| wheel.package.id).collect();
        for package in
            self.fleet.packages_of(self.repo).iter().filter(|package| !found.contains(&package.id))
        {
            let (Some(path), Some(wheel)) = (package.pyproject_path(), &package.wheel) else {
                continue;
            };
            let drift = |what: &str| {
                let message = format!(
                    "{} has no {what} here, so its wheel's settings are not applied",
                    package.key
                );
                Drift::new(Subject::Product, &path, None, message)
                    .of(Some(package))
                    .because(wheel.path_at)
            };
            let has_other_metadata = self
                .tree
                .list(&wheel.path)
                .iter()
                .any(|file| matches!(name_of(file), "setup.py" | "setup.cfg"));
            // A wheel of this name in another folder has moved, and is not new.
            let is_elsewhere = self.checkout.products.iter().any(|product| {
                product.format == Format::Wheel
                    && self.fleet.by_written_name(Format::Wheel, &product.name) == Some(package.id)
            });
            let text = if self.repo.managed.is_empty() || has_other_metadata || is_elsewhere {
                None
            } else {
                self.job.renderer.new_project(self.repo, package, wheel).ok()
            };
            drifts.push(match text {
                _ if self.checkout.pyprojects.iter().any(|file| file.path == path) => {
                    drift("`[project]`")
                        .step("move its metadata into this file, or correct `wheel.path`")
                }
                Some(text) => {
                    let create =
                        Action { path: path.clone(), work: Work::Create(text), share: None };
                    drift(PYPROJECT_FILE).fixed_by(
                        Stage::Versions,
                        format!("gets a {PYPROJECT_FILE}"),
                        vec![create],
                    )
                }
                None => drift(PYPROJECT_FILE).step("create it, or correct `wheel.path`"),
            });
        }
    }
}
