//! The keys of a wheel's fragment, in its hand-written `pyproject.toml`.

use serde_json::{Value, json};

use base::packaging::PYPROJECT_FILE;
use base::path::name_of;
use base::requirement::{Format, split_cuda_suffix};
use fleet::model::WheelTarget;
use formats::pyproject::WheelSetting;

use super::Wheel;
use crate::drift::{Action, Comparison, Drift, Stage, Subject, Work};

impl Comparison<'_> {
    pub(super) fn wheel_settings(&self, wheel: Wheel<'_>, drifts: &mut Vec<Drift>) {
        let Wheel { package, build, pyproject, .. } = wheel;
        for (setting, value) in
            self.wanted_metadata(wheel).chain(self.wanted_of_scikit_build(wheel))
        {
            let site = pyproject.setting(setting, &build.import);
            if site.value.as_ref() == Some(&value) {
                continue;
            }
            let (key, found) =
                (site.name(), site.value.as_ref().map_or("not set".to_owned(), Value::to_string));
            let message =
                format!("`{key}` of {} is {found}, but the manifest asks for {value}", package.key);
            let origin = match (setting, &package.about.license) {
                (WheelSetting::License, Some(license)) => license.at,
                _ => build.path_at,
            };
            let drift =
                Drift::new(Subject::WheelSetting(setting), &pyproject.path, site.line(), message);
            let drift = drift.of(Some(package)).because(origin);
            drifts.push(drift.edited(
                Stage::Replace,
                format!("{key} becomes {value}"),
                site.set(&value),
            ));
        }
    }

    fn wanted_metadata(
        &self,
        Wheel { package, build, pyproject, product, .. }: Wheel<'_>,
    ) -> impl Iterator<Item = (WheelSetting, Value)> {
        let cuda = product.cells[product.cells.len() - 1].cuda;
        let target = WheelTarget { cuda, ..self.job.renderer.wheel_target() };
        let name = target.name(&build.name, build.takes_suffix);
        let written = match split_cuda_suffix(&product.name) {
            Some((base, _)) if !target.suffixed && build.takes_suffix => base,
            _ => &product.name,
        };
        let mut wanted = Vec::new();
        if Format::Wheel.canonical(written) != Format::Wheel.canonical(&name) {
            wanted.push((WheelSetting::Name, json!(name)));
        }
        if let (Some(license), true) =
            (&package.about.license, pyproject.takes_license_expression())
        {
            wanted.push((WheelSetting::License, json!(license.value)));
        }
        if build.entry_point && !pyproject.has_entry_point(&build.import) {
            wanted.push((WheelSetting::EntryPoint, json!(build.import)));
        }
        wanted.into_iter()
    }

    fn wanted_of_scikit_build(
        &self,
        Wheel { build, pyproject, .. }: Wheel<'_>,
    ) -> Vec<(WheelSetting, Value)> {
        if !pyproject.takes_scikit_build_settings() {
            return Vec::new();
        }
        // The default says only that the import name is among the packages, in whichever folder.
        let listed = pyproject.setting(WheelSetting::Packages, &build.import).texts();
        let is_listed = |package: &String| listed.iter().any(|path| name_of(path) == package);
        let has_packages = build.packages.is_empty()
            || build.has_default_packages && build.packages.iter().all(is_listed);
        let in_place = |package: &String| {
            let below_src = format!("src/{package}");
            let is_there =
                build.has_default_packages && !self.tree.list(&build.file(&below_src)).is_empty();
            if is_there { below_src } else { package.clone() }
        };
        let wanted = [
            build.install_dir.as_ref().map(|folder| (WheelSetting::InstallDir, json!(folder))),
            (!has_packages)
                .then(|| (WheelSetting::Packages, build.packages.iter().map(in_place).collect())),
            build.py_api.as_ref().map(|tag| (WheelSetting::PyApi, json!(tag))),
        ];
        wanted.into_iter().flatten().collect()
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
