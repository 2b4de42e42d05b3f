//! The settings of a package. Every one is optional, so that defaults can fill it in.

use schemars::JsonSchema;
use serde::Deserialize;

use base::packaging::{Dialect, OnFailure, Prefer, Returns};
use base::yaml::Spanned;

use super::{
    Block, ByMajor, CudartSetting, Dependency, Either, Library, Map, Preload, Text, Waivers,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Package {
    /// What the package holds. The default is `library`.
    pub kind: Option<Kind>,
    /// How its own binaries link the CUDA runtime, for both formats or for each.
    pub cudart: Option<CudartSetting>,
    /// Keep `cuda-cudart` in conda's `run` while anything that it links is dynamic.
    pub supplies_cudart: Option<bool>,
    /// Native link edges, to fleet or external packages.
    pub links: Option<Vec<Dependency>>,
    /// Other run dependencies.
    pub run: Option<Vec<Dependency>>,
    /// Dependencies that must be absent from hand-written files.
    pub drop: Option<Vec<Text>>,
    /// Its own shared libraries, in load order.
    pub bundled: Option<Vec<Library>>,
    /// Third-party libraries that are copied into the wheel, such as `libcudart.so.12`.
    pub vendored: Option<Vec<Text>>,
    /// The CMake files that choose its CUDA runtime, for both formats.
    pub cmake: Option<Vec<Text>>,
    /// An SPDX licence expression.
    pub license: Option<Text>,
    /// One line about the package.
    pub summary: Option<Text>,
    /// Its home page. The default is the repo on GitHub.
    pub homepage: Option<Text>,
    /// The conda package. Without this key there is none.
    pub conda: Option<Conda>,
    /// The wheel. Without this key there is none.
    pub wheel: Option<Wheel>,
    /// The wheel's `load.py`.
    pub loader: Loader,
    /// Waivers for this package: rule id and reason.
    pub allow: Waivers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Native libraries or headers.
    #[default]
    Library,
    /// A compiled Python package.
    Extension,
    /// Python only.
    Pure,
    /// Executables, such as tests and examples.
    Programs,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Library => "library",
            Self::Extension => "extension",
            Self::Pure => "pure",
            Self::Programs => "programs",
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conda {
    /// The conda name, if not the package's key.
    pub name: Option<Text>,
    /// The recipe's folder in the repo. Packages that share one are its outputs.
    pub recipe: Option<Text>,
    /// Links in conda only.
    pub links: Option<Vec<Dependency>>,
    /// Run dependencies in conda only.
    pub run: Option<Vec<Dependency>>,
    /// Run constraints.
    pub constraints: Option<Vec<Dependency>>,
    /// Build requirements, besides the compilers.
    pub build: Option<Vec<Dependency>>,
    /// Host requirements, besides the links. An entry replaces a derived one of its name.
    pub host: Option<Vec<Dependency>>,
    /// The CMake files that choose the CUDA runtime of the conda package only.
    pub cmake: Option<Vec<Text>>,
    /// Replace a hand-written recipe in a checkout with the generated one.
    pub generate: Option<bool>,
    /// Write the recipe for one builder only.
    pub dialect: Option<Dialect>,
    /// How the outputs of a `recipe.yaml` share their build.
    pub shared_build: Option<SharedBuild>,
    /// Compiler languages. The default is c and cxx, and cuda unless `cudart` is `none`.
    pub compilers: Option<Vec<Text>>,
    /// The script beside the recipe: `build.sh`, or `install-<name>.sh` for one of several outputs.
    pub script: Option<Text>,
    /// Names of blocks in `environments`.
    pub env: Option<Vec<Text>>,
    /// Names of groups in `blocks`. A later one wins.
    pub blocks: Option<Vec<Text>>,
    /// Recipe settings of its own, which win over those of its blocks.
    pub settings: Block,
    /// A build string, which may hold `{cuda_major}`, `{py}`, `{date}` and `{hash}`.
    pub build_string: Option<Text>,
    /// One build serves every Python from the oldest on.
    pub abi3: Option<bool>,
    /// Build once for each CUDA major, and pin `cuda-version`. By default, whatever involves CUDA does.
    pub per_cuda: Option<bool>,
    /// `noarch: python`. The default for a pure package.
    pub noarch: Option<bool>,
    /// Pin packages that build against this one to its release. The default for a library.
    pub run_export: Option<bool>,
    /// Run exports to ignore by name, besides the derived ones.
    pub ignore_run_exports: Option<Vec<Text>>,
    /// Entries of `conda_build_config.yaml`.
    pub variants: Map<Vec<Text>>,
    /// What the builder checks after building.
    pub tests: Tests,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SharedBuild {
    /// A `staging` output, for rattler-build 0.58 and later.
    #[default]
    Staging,
    /// A top-level `cache`, for earlier versions.
    Cache,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tests {
    /// Modules to import. The default for a Python package is its import name.
    pub imports: Option<Vec<Text>>,
    /// Shell commands, one line each.
    pub commands: Option<Vec<Text>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wheel {
    /// The wheel's name without `-cuNN`, if not the package's key.
    pub name: Option<Text>,
    /// The folder of its `pyproject.toml` in the repo.
    pub path: Option<Text>,
    /// The import name. The default is the key, with `_` for `-`.
    pub import: Option<Text>,
    /// Whether the name takes `-cuNN`. The default is true.
    pub suffix: Option<bool>,
    /// The build backend. Only `scikit-build`, the default for compiled code, gets settings.
    pub backend: Option<Backend>,
    /// Links in the wheel only.
    pub links: Option<Vec<Dependency>>,
    /// Run dependencies in the wheel only.
    pub run: Option<Vec<Dependency>>,
    /// The CMake files that choose the CUDA runtime of the wheel only.
    pub cmake: Option<Vec<Text>>,
    /// auditwheel excludes, besides the derived ones.
    pub excludes: Option<Vec<Text>>,
    /// Declare a `cmake.prefix` entry point. The default for a library.
    pub entry_point: Option<bool>,
    /// Supported Pythons that its classifiers leave out.
    pub unlisted_pythons: Option<Vec<Text>>,
    /// scikit-build's `wheel.packages`. The default is the import name; `[]` leaves it alone.
    pub packages: Option<Vec<Text>>,
    /// scikit-build's `wheel.install-dir`. A library's default is its import name; `false` leaves it alone.
    #[schemars(with = "Option<Either<String, bool>>")]
    pub install_dir: Option<Text>,
    /// scikit-build's `wheel.py-api`. A library's default is `py3`; `abi3` is the oldest Python's tag; `false` leaves it alone.
    #[schemars(with = "Option<Either<String, bool>>")]
    pub py_api: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    #[serde(alias = "scikit-build-core")]
    ScikitBuild,
    Setuptools,
    Other,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Loader {
    /// The copy to load first. The default is `wheel`.
    pub prefer: Option<Prefer>,
    /// The variable that overrides `prefer`. The default is RAPIDS_<IMPORT NAME>_PREFER_SYSTEM_LIBRARY.
    pub env: Option<Text>,
    /// The libraries' folder in the package, tried before `lib64` and `lib`.
    pub folder: Option<Text>,
    /// What `load_library()` returns. The default is `handle` for one library and `list` for several.
    pub returns: Option<Returns>,
    /// What happens when the wheel's copy fails to load. The default is `warn`.
    pub on_failure: Option<OnFailure>,
    /// What to load first, besides the links: package keys, modules, pathfinder names or SONAMEs.
    pub preload: Option<Vec<Preload>>,
}

impl Loader {
    pub fn is_given(&self) -> bool {
        let Self { prefer, env, folder, returns, on_failure, preload } = self;
        [prefer.is_some(), env.is_some(), folder.is_some(), returns.is_some(), on_failure.is_some()]
            .contains(&true)
            || preload.is_some()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct External {
    /// How its binaries link the CUDA runtime. The default is `none`.
    pub cudart: Option<CudartSetting>,
    /// The external packages that it links in turn.
    pub links: Vec<Dependency>,
    /// Its shared libraries. A SONAME may end in `*`.
    pub bundled: Vec<Library>,
    /// Third-party libraries that are copied into its wheel.
    pub vendored: Vec<Text>,
    /// Pin it as a fleet package is pinned: `fleet` for the fleet's series, else its own release.
    pub release: Option<Text>,
    /// It ships with the CUDA Toolkit, so its run export would pin the CUDA minor and is ignored.
    pub toolkit: bool,
    /// It must be at least as new as the toolkit that built its consumer, which `lint` checks.
    pub follows_build: bool,
    /// How a loader that links it loads it. Without this key it is left to RPATH.
    pub preload: Option<Preload>,
    /// Its conda package, or `false` if it has none.
    pub conda: Option<Spanned<Either<bool, ExternalConda>>>,
    /// Its wheel, or `false` if it has none.
    pub wheel: Option<Spanned<Either<bool, ExternalWheel>>>,
    /// Waivers for this package: rule id and reason.
    pub allow: Waivers,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExternalConda {
    /// The conda name, if not the key.
    pub name: Option<ByMajor>,
    /// The package that a consumer builds against, such as `libcublas-dev`.
    pub dev: Option<Text>,
    /// Whether building against it adds it to `run`. The default is true.
    pub run_export: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExternalWheel {
    /// The wheel's name, if not the key. It may hold `{cuda_major}`, or differ by CUDA major.
    pub name: Option<ByMajor>,
    /// Extras that every consumer asks for.
    pub extras: Vec<Text>,
    /// Whether the name takes `-cuNN`. The default is true if it has a `release`.
    pub suffix: Option<bool>,
}
