//! The views behind a wheel's files.

use serde::Serialize;

use base::packaging::{OnFailure, Prefer, Preload, Returns};
use base::path::folder_of;
use base::requirement::Format;

use super::Renderer;
use crate::model::{
    Declaration, Fleet, Kind, Library, Package, Reason, Repo, Version, WheelBuild, WheelTarget,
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
    fleet: &Fleet,
    target: WheelTarget<'_>,
    package: &'a Package,
    wheel: &'a WheelBuild,
) -> Fragment<'a> {
    let labels = ["run", &wheel.name, "pyproject"];
    let as_listed = |declared| fleet.as_listed(package, Format::Wheel, labels, declared);
    let listed: Vec<_> = package.run.wheel.iter().flat_map(as_listed).collect();
    Fragment {
        name: target.name(&wheel.name, wheel.takes_suffix),
        license: package.about.license.as_ref().map(|license| &*license.value),
        dependencies: target.dependencies(&listed).iter().map(ToString::to_string).collect(),
        entry_point: wheel.entry_point.then_some(&wheel.import),
        packages: &wheel.packages,
        install_dir: wheel.install_dir.as_deref(),
        py_api: wheel.py_api.as_deref(),
    }
}

#[derive(Serialize)]
pub struct Project<'a> {
    #[serde(flatten)]
    fragment: Fragment<'a>,
    version: String,
    /// The checkout's `VERSION` as seen from the wheel's folder, if the backend can read it there.
    version_file: Option<String>,
    summary: Option<&'a str>,
    requires_python: String,
    build_requires: Vec<String>,
    is_compiled: bool,
    /// The folder of its `CMakeLists.txt`, as seen from the wheel's.
    source_dir: Option<String>,
    /// Set for a wheel whose name takes `-cuNN`, which rapids-build-backend adds.
    suffixing: Option<Suffixing>,
}

#[derive(Serialize)]
struct Suffixing {
    /// The repo's `dependencies.yaml`, as seen from the wheel's folder.
    dependencies_file: String,
    /// The build requirements that the backend chooses by CUDA version.
    requires: Vec<String>,
}

/// A build tool, with the spec that the manifest pins it to.
fn pinned(fleet: &Fleet, repo: &Repo, name: &str) -> String {
    let pins = fleet.pins_for(Some(repo), Format::Wheel, name, name);
    let spec = pins.iter().find_map(|pin| match pin.choices.wheel.as_ref()?.last()? {
        (_, Version::Spec(spec)) => Some(spec.to_string()),
        _ => None,
    });
    let spec = spec
        .or_else(|| pins.iter().find_map(|pin| Some(pin.amendment.as_ref()?.within.to_string())));
    format!("{name}{}", spec.unwrap_or_default())
}

pub fn project<'a>(
    renderer: &Renderer<'_>,
    repo: &Repo,
    package: &'a Package,
    wheel: &'a WheelBuild,
) -> Project<'a> {
    let (target, is_compiled) = (renderer.wheel_target(), package.kind != Kind::Pure);
    let is_built_against = |needed: &&Declaration| {
        needed.reason == Reason::Link
            && needed.target.is_some_and(|id| renderer.fleet.packages[id].series.is_some())
    };
    let links = target.dependencies(package.run.wheel.iter().filter(is_built_against));
    let backend = if is_compiled { "scikit-build-core" } else { "setuptools" };
    let up = wheel.path.split('/').filter(|part| !part.is_empty()).map(|_| "..");
    let mut build_requires: Vec<_> = links.iter().map(ToString::to_string).collect();
    let suffixing = wheel.takes_suffix.then(|| Suffixing {
        dependencies_file: up.clone().chain(["dependencies.yaml"]).collect::<Vec<_>>().join("/"),
        requires: std::mem::take(&mut build_requires),
    });
    let tools = [backend].into_iter().chain(wheel.takes_suffix.then_some("rapids-build-backend"));
    build_requires.extend(tools.map(|name| pinned(renderer.fleet, repo, name)));
    build_requires.sort();
    let source = package
        .cmake
        .wheel
        .first()
        .map(|file| folder_of(file))
        .filter(|folder| *folder != wheel.path);
    Project {
        fragment: fragment(renderer.fleet, target, package, wheel),
        version: renderer.release.version(),
        version_file: (renderer.has_version_file && is_compiled)
            .then(|| up.clone().chain(["VERSION"]).collect::<Vec<_>>().join("/")),
        summary: package.about.summary.as_ref().map(|summary| summary.trim()),
        requires_python: format!(">={}", repo.oldest_python()),
        build_requires,
        is_compiled,
        suffixing,
        source_dir: source.map(|folder| {
            up.chain(folder.split('/').filter(|part| !part.is_empty()))
                .collect::<Vec<_>>()
                .join("/")
        }),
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
