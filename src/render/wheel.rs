//! The views behind a wheel's files.

use serde::Serialize;

use crate::model::{
    Fleet, Library, OnFailure, Package, Prefer, Preload, Returns, WheelBuild, WheelTarget,
};

#[derive(Serialize)]
pub struct Fragment<'a> {
    name: String,
    license: Option<&'a str>,
    dependencies: Vec<String>,
    entry_point: Option<&'a str>,
    packages: &'a [String],
    install_dir: Option<&'a str>,
    py_api: Option<&'a str>,
}

pub fn fragment<'a>(
    target: WheelTarget<'_>,
    package: &'a Package,
    wheel: &'a WheelBuild,
) -> Fragment<'a> {
    Fragment {
        name: target.name(&wheel.name, wheel.takes_suffix),
        license: package.about.license.as_ref().map(|license| &*license.value),
        dependencies: target
            .dependencies(&package.run.wheel)
            .iter()
            .map(ToString::to_string)
            .collect(),
        entry_point: wheel.entry_point.then_some(&wheel.import),
        packages: &wheel.packages,
        install_dir: wheel.install_dir.as_deref(),
        py_api: wheel.py_api.as_deref(),
    }
}

#[derive(Serialize)]
pub struct Loader<'a> {
    variable: &'a str,
    prefer: Prefer,
    folders: &'a [String],
    libraries: Vec<&'a Library>,
    returns: Returns,
    on_failure: OnFailure,
    imports_modules: bool,
    uses_pathfinder: bool,
    preloads: Vec<Preload>,
}

pub fn loader<'a>(fleet: &Fleet, package: &'a Package) -> Option<Loader<'a>> {
    let loader = package.loader.as_ref()?;
    let preloads = fleet.preloads(package);
    Some(Loader {
        variable: &loader.variable,
        prefer: loader.prefer,
        folders: &loader.folders,
        libraries: package.bundled.iter().filter(|library| library.preload).collect(),
        returns: loader.returns,
        on_failure: loader.on_failure,
        imports_modules: preloads.iter().any(|preload| !matches!(preload, Preload::Soname { .. })),
        uses_pathfinder: preloads
            .iter()
            .any(|preload| matches!(preload, Preload::Pathfinder { .. })),
        preloads,
    })
}

#[derive(Serialize)]
pub struct Excludes<'a> {
    patterns: std::collections::BTreeSet<&'a str>,
}

pub fn excludes<'a>(fleet: &'a Fleet, package: &'a Package) -> Excludes<'a> {
    Excludes { patterns: fleet.excludes(package) }
}
