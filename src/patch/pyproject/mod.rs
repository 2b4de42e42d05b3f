//! Merges the keys of a wheel's fragment into its hand-written `pyproject.toml`.

mod dependencies;
mod edit;

use serde_json::{Value as Data, json};
use toml_edit::Item;

use super::{Draft, Purpose, step};
use crate::checkout::pyproject::{Pyproject, SCIKIT_BUILD};
use crate::finding::Finding;
use crate::model::{Fleet, Package, Repo, WheelBuild, WheelTarget};
use crate::path::name_of;
use crate::requirement::{Format, split_cuda_suffix};
use crate::text::{self, Splice};
use edit::{data, set};

pub struct Merge<'a> {
    pub fleet: &'a Fleet,
    pub repo: &'a Repo,
    pub package: &'a Package,
    pub wheel: &'a WheelBuild,
    pub target: WheelTarget<'a>,
    /// Whether `project.dependencies` is the way to the wheel's dependencies.
    pub owns_dependencies: bool,
}

/// Splices, and the value that they are meant to leave at `keys`.
struct Fix<'a> {
    keys: Vec<&'a str>,
    value: Data,
    splices: Result<Vec<Splice>, &'static str>,
    phrase: String,
}

impl<'a> Merge<'a> {
    pub fn apply(&self, draft: &mut Draft<'_>, mut file: Pyproject) -> Result<(), Finding> {
        let (key, path) = (&self.package.key, file.path.clone());
        draft.consider(&path);
        if file.get(&["project"]).is_none() {
            let message =
                format!("{key} has no `[project]` here, so its wheel's settings are not applied");
            let help = "move its metadata into this file, or correct `wheel.path`";
            draft.findings.push(step(key, &path, None, message, help));
            return Ok(());
        }
        let mut steps = Vec::new();
        while let Some(Fix { keys, value, splices, phrase }) =
            self.setting(&file).or_else(|| self.dependency(&file, &mut steps))
        {
            let line =
                (0..=keys.len()).rev().find_map(|depth| file.line(&keys[..depth])).unwrap_or(1);
            let purposes = [Purpose::new(key, phrase, line)];
            let refuse = |obstacle: &str| purposes[0].refusal(&path, obstacle);
            let edited =
                Pyproject::parse(&path, text::splice(file.text(), &splices.map_err(refuse)?));
            let edited = edited.map_err(|finding| {
                refuse(&format!("the edit would break the file ({})", finding.message))
            })?;
            let mut expected = data(file.document.as_item());
            *keys.iter().fold(&mut expected, |table, key| &mut table[*key]) = value;
            if data(edited.document.as_item()) != expected {
                return Err(refuse("the edit would change other values too"));
            }
            draft.edit(&path, file.text(), edited.text().to_owned(), &purposes)?;
            file = edited;
            steps.clear();
        }
        draft.findings.extend(steps);
        Ok(())
    }

    /// The first key, other than the dependencies, that differs from the fragment's.
    fn setting(&self, file: &Pyproject) -> Option<Fix<'a>> {
        let wheel = self.wheel;
        let skbuild = |key| vec!["tool", "scikit-build", "wheel", key];
        let name = self.target.name(&wheel.name, wheel.takes_suffix);
        let is_that_name = |found: &str| {
            let found = split_cuda_suffix(found)
                .filter(|_| !self.target.suffixed && wheel.takes_suffix)
                .map_or(found, |(base, _)| base);
            Format::Wheel.canonical(found) == Format::Wheel.canonical(&name)
        };
        let is_dynamic = |key: &str| {
            file.strings(&["project", "dynamic"]).iter().any(|(dynamic, _)| *dynamic == key)
        };
        // A licence in the older table form, or in classifiers, is the repo's own business.
        let takes_license = !is_dynamic("license")
            && file
                .get(&["project", "license"])
                .map_or_else(|| !file.text().contains("License ::"), Item::is_str);
        let entry_points = ["project", "entry-points", "cmake.prefix"];
        let has_entry_point =
            file.get(&entry_points).and_then(Item::as_table_like).is_some_and(|table| {
                table.iter().any(|(_, value)| value.as_str() == Some(&wheel.import))
            });
        let wanted = [
            (!file.string(&["project", "name"]).is_some_and(is_that_name))
                .then(|| (vec!["project", "name"], json!(name))),
            self.package
                .about
                .license
                .as_ref()
                .filter(|_| takes_license)
                .map(|license| (vec!["project", "license"], json!(license.value))),
            (wheel.entry_point && !has_entry_point)
                .then(|| ([&entry_points[..], &[&*wheel.import]].concat(), json!(wheel.import))),
        ];
        // The default says only that the import name is among the packages, in whichever folder.
        let listed = file.strings(&skbuild("packages"));
        let is_listed = |package: &String| listed.iter().any(|(path, _)| name_of(path) == package);
        let has_packages = wheel.packages.is_empty()
            || wheel.has_default_packages && wheel.packages.iter().all(is_listed);
        let for_scikit_build = [
            wheel.install_dir.as_ref().map(|folder| (skbuild("install-dir"), json!(folder))),
            (!has_packages).then(|| (skbuild("packages"), json!(wheel.packages))),
            wheel.py_api.as_ref().map(|tag| (skbuild("py-api"), json!(tag))),
        ];
        let may_be_scikit_build = file.backend().is_none_or(|backend| {
            backend.starts_with(SCIKIT_BUILD) || file.get(&["tool", "scikit-build"]).is_some()
        });
        let (keys, value) = wanted
            .into_iter()
            .chain(for_scikit_build.into_iter().filter(|_| may_be_scikit_build))
            .flatten()
            .find(|(keys, value)| file.get(keys).map(data).as_ref() != Some(value))?;
        let phrase = format!("{} becomes {value}", keys[1..].join("."));
        Some(Fix { splices: set(file, &keys, &value), keys, value, phrase })
    }
}
