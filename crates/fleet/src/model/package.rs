//! A resolved package.

use base::condition::{Condition, PythonVersion};
use base::finding::Position;
use base::packaging::{
    Cudart, OnFailure, PYPROJECT_FILE, Prefer, Preload, Release, Returns, Settings,
};
use base::path::{folder_of, join, name_of};
use base::requirement::Format;
use base::tree::Tree;

use super::{Declaration, Kind, PackageId, PerFormat, RepoId, Text};
use crate::matrix::Builds;

#[derive(Debug, Default)]
pub struct Package {
    pub id: PackageId,
    pub key: String,
    pub at: Position,
    /// `None` for an external package.
    pub repo: Option<RepoId>,
    pub kind: Kind,
    /// `None` for a third-party package, which follows no release.
    pub series: Option<Series>,
    pub cudart: PerFormat<Cudart>,
    /// Where `cudart` was said. Hand-written files keep their runtime if it never was.
    pub cudart_at: Option<Position>,
    pub supplies_cudart: bool,
    /// What others call it. `None` in a format that it does not exist in.
    pub naming: PerFormat<Option<Naming>>,
    pub bundled: Vec<Library>,
    pub vendored: Vec<Text>,
    pub drop: Vec<Text>,
    pub cmake: PerFormat<Vec<Text>>,
    /// Everything that it needs at run time, declared and derived.
    pub run: PerFormat<Vec<Declaration>>,
    /// Declared dependencies that do not exist in the format.
    pub left_out: PerFormat<Vec<(PackageId, Position)>>,
    /// The edges of the link graph.
    pub links: PerFormat<Vec<PackageId>>,
    /// The length of the longest chain of links below it.
    pub depth: usize,
    /// The conditions under which something below it in the link graph is dynamic.
    pub over_dynamic: PerFormat<Vec<Condition>>,
    /// Whether building against its conda package adds that to `run`.
    pub has_run_export: bool,
    /// Present if the fleet builds the conda package.
    pub conda: Option<CondaBuild>,
    /// Present if the fleet builds the wheel.
    pub wheel: Option<WheelBuild>,
    pub loader: Option<Loader>,
    /// How the loaders of packages that link it load it.
    pub preloaded_as: Option<Preload>,
    pub about: About,
    pub is_toolkit: bool,
    pub follows_build: bool,
}

impl Package {
    pub fn exists_in(&self, format: Format) -> bool {
        self.naming[format].is_some()
    }

    pub fn formats(&self) -> impl Iterator<Item = Format> {
        Format::ALL.into_iter().filter(|format| self.exists_in(*format))
    }

    /// The entry of `vendored` that is the CUDA runtime.
    pub fn vendored_cudart(&self) -> Option<&Text> {
        self.vendored.iter().find(|name| name.trim_start_matches("lib").starts_with("cudart"))
    }

    pub fn vendors(&self, library: &Library) -> bool {
        self.vendored.iter().any(|name| stem(name) == stem(&library.soname))
    }

    /// Whether its wheel gets the shared runtime from another wheel.
    pub fn needs_runtime_wheel(&self) -> bool {
        self.cudart.wheel == Cudart::Dynamic && self.vendored_cudart().is_none()
    }

    pub fn builds(&self) -> Builds {
        let has_limited_api = self.wheel.as_ref().is_some_and(|wheel| wheel.py_api.is_some());
        match (self.kind, self.conda.as_ref().map(|conda| conda.python)) {
            (_, Some(Some(Python::Each))) => Builds::PerPython,
            (Kind::Pure, _) => Builds::Once,
            (_, Some(Some(_))) => Builds::ForEveryPython,
            (Kind::Extension, None) if has_limited_api => Builds::ForEveryPython,
            (Kind::Extension, None) => Builds::PerPython,
            _ => Builds::WithoutPython,
        }
    }

    /// Where the manifest states the specs that its generated recipe has.
    pub fn conda_origins(&self) -> impl Iterator<Item = Position> {
        let of_build =
            self.conda.iter().flat_map(|build| [&build.build, &build.host, &build.constraints]);
        of_build.chain([&self.run.conda]).flatten().filter_map(|needed| needed.version_at)
    }

    pub fn pyproject_path(&self) -> Option<String> {
        Some(self.wheel.as_ref()?.file(PYPROJECT_FILE))
    }

    /// Where its `load.py` is, or belongs: below `src` if its Python code is there.
    pub fn loader_path_in(&self, tree: &dyn Tree) -> Option<String> {
        let (path, wheel) = self.loader_path().zip(self.wheel.as_ref())?;
        let module = wheel.import.replace('.', "/");
        let below_src = wheel.file(&join("src", &module));
        let has_code = |folder: &str| tree.list(folder).iter().any(|file| file.ends_with(".py"));
        let is_src_layout = !has_code(folder_of(&path)) && has_code(&below_src);
        Some(if is_src_layout { join(&below_src, "load.py") } else { path })
    }

    pub fn loader_path(&self) -> Option<String> {
        let wheel = self.wheel.as_ref().filter(|_| self.loader.is_some())?;
        let module = wheel.import.replace('.', "/");
        let top = module.split('/').next().unwrap_or_default();
        let listed = wheel.packages.iter().find(|folder| name_of(folder) == top);
        let above = listed.map_or("", |folder| folder_of(folder));
        Some(wheel.file(&join(above, &format!("{module}/load.py"))))
    }
}

/// `cublas` for `libcublas.so.12`.
pub fn stem(name: &str) -> &str {
    let name = name.strip_prefix("lib").unwrap_or(name);
    name.split_once(".so").map_or(name, |(stem, _)| stem)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series {
    /// The repo or external package that has the series to itself; `None` for the fleet's.
    pub owner: Option<String>,
    pub release: Release,
    /// Where the manifest states the release.
    pub at: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct Naming {
    /// One name, or one for each CUDA major. A name may hold placeholders.
    pub names: Vec<(Condition, String)>,
    /// The conda package to build against, if it is another.
    pub dev: Option<String>,
    pub extras: Vec<String>,
    pub takes_suffix: bool,
}

impl Naming {
    pub fn plain(name: &str) -> Self {
        Self { names: vec![(Condition::default(), name.to_owned())], ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Library {
    pub file: String,
    pub soname: String,
    pub preload: bool,
}

#[derive(Debug, Default)]
pub struct About {
    pub license: Option<Text>,
    pub summary: Option<Text>,
    pub homepage: Option<Text>,
}

#[derive(Debug, Default)]
pub struct CondaBuild {
    pub name: String,
    pub recipe: String,
    pub compilers: Vec<String>,
    pub build: Vec<Declaration>,
    /// As declared. The links and the CUDA runtime come on top.
    pub host: Vec<Declaration>,
    pub constraints: Vec<Declaration>,
    pub python: Option<Python>,
    /// Whether it is built once for each CUDA major, and so pins `cuda-version`.
    pub is_cuda_specific: bool,
    pub script: Option<String>,
    pub settings: Settings,
    pub run_export: bool,
    pub ignore_run_exports: Vec<String>,
    pub test_imports: Vec<String>,
    pub test_commands: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Python {
    /// Built for each Python.
    Each,
    Abi3,
    Noarch,
}

#[derive(Debug, Default)]
pub struct WheelBuild {
    pub name: String,
    pub takes_suffix: bool,
    pub path: String,
    pub path_at: Position,
    pub import: String,
    pub excludes: Vec<String>,
    pub entry_point: bool,
    /// Supported Pythons that its classifiers leave out.
    pub unlisted_pythons: Vec<PythonVersion>,
    pub packages: Vec<String>,
    pub has_default_packages: bool,
    pub install_dir: Option<String>,
    pub py_api: Option<String>,
    /// Where `py_api` is stated, unless it is derived.
    pub py_api_at: Option<Position>,
}

impl WheelBuild {
    /// The path in the repo of a file in the wheel's folder.
    pub fn file(&self, name: &str) -> String {
        join(&self.path, name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loader {
    pub prefer: Prefer,
    pub variable: String,
    pub folders: Vec<String>,
    pub returns: Returns,
    pub on_failure: OnFailure,
    /// As declared. `Fleet::preloads` adds the links, and orders them.
    pub preload: Vec<DeclaredPreload>,
}

/// The variable that chooses a loader's copy, unless the manifest names another.
pub fn default_variable(import: &str) -> String {
    format!("RAPIDS_{}_PREFER_SYSTEM_LIBRARY", import.replace('.', "_").to_ascii_uppercase())
}

#[derive(Clone, Debug)]
pub struct DeclaredPreload {
    pub preload: Preload,
    /// The package that it loads, if the manifest knows it.
    pub package: Option<PackageId>,
    pub at: Position,
}

impl PartialEq for DeclaredPreload {
    fn eq(&self, other: &Self) -> bool {
        self.preload == other.preload
    }
}

impl Eq for DeclaredPreload {}
