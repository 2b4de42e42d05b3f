//! The settings of a wheel that its `pyproject.toml` states.

use base::text::{Edit, Obstacle};
use serde_json::Value;
use toml_edit::Item;

use super::Pyproject;
use super::write::data;

const ENTRY_POINTS: [&str; 3] = ["project", "entry-points", "cmake.prefix"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WheelSetting {
    Name,
    License,
    /// The `cmake.prefix` entry point.
    EntryPoint,
    InstallDir,
    Packages,
    PyApi,
}

/// What a `pyproject.toml` says about one setting.
pub struct SettingSite<'a> {
    file: &'a Pyproject,
    keys: Vec<&'a str>,
    pub value: Option<Value>,
}

impl SettingSite<'_> {
    /// Its key, for messages.
    pub fn name(&self) -> String {
        self.keys[1..].join(".")
    }

    pub fn text(&self) -> Option<&str> {
        self.value.as_ref()?.as_str()
    }

    /// The texts of a setting that is a list.
    pub fn texts(&self) -> Vec<String> {
        let items = self.value.as_ref().and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Its line, or that of the table where it would go.
    pub fn line(&self) -> usize {
        (0..=self.keys.len())
            .rev()
            .find_map(|depth| self.file.line(&self.keys[..depth]))
            .unwrap_or(1)
    }

    pub fn set(&self, value: &Value) -> Result<Edit, Obstacle> {
        self.file.set(&self.keys, value)
    }
}

impl Pyproject {
    /// `import` is the wheel's import name, which is the key of its entry point.
    pub fn setting<'a>(&'a self, setting: WheelSetting, import: &'a str) -> SettingSite<'a> {
        let of_scikit_build = |key| vec!["tool", "scikit-build", "wheel", key];
        let keys = match setting {
            WheelSetting::Name => vec!["project", "name"],
            WheelSetting::License => vec!["project", "license"],
            WheelSetting::EntryPoint => [&ENTRY_POINTS[..], &[import]].concat(),
            WheelSetting::InstallDir => of_scikit_build("install-dir"),
            WheelSetting::Packages => of_scikit_build("packages"),
            WheelSetting::PyApi => of_scikit_build("py-api"),
        };
        SettingSite { value: self.get(&keys).map(data), file: self, keys }
    }

    /// Whether some `cmake.prefix` entry point, under whatever key, names this module.
    pub fn has_entry_point(&self, import: &str) -> bool {
        let names = self.keys_of(&ENTRY_POINTS);
        names.iter().any(|name| self.string(&[&ENTRY_POINTS[..], &[name]].concat()) == Some(import))
    }

    /// A licence in the older table form, or in classifiers, cannot be given as an SPDX expression.
    pub fn takes_license_expression(&self) -> bool {
        let license = self.get(&["project", "license"]);
        !self.is_dynamic("license")
            && license.map_or_else(|| !self.text().contains("License ::"), Item::is_str)
    }

    pub fn is_built_by_scikit_build(&self) -> bool {
        self.backend().is_some_and(|backend| backend.starts_with("scikit_build_core"))
    }

    /// Whether scikit-build's settings belong in it. They may if it names no backend.
    pub fn takes_scikit_build_settings(&self) -> bool {
        self.is_built_by_scikit_build()
            || self.backend().is_none()
            || self.get(&["tool", "scikit-build"]).is_some()
    }

    /// Whether rapids-build-backend adds `-cuNN` to its name.
    pub fn gets_suffix(&self) -> bool {
        self.get(&["tool", "rapids-build-backend"]).is_some() && !self.has_cuda_disabled()
    }
}
