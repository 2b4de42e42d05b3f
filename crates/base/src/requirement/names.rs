//! One identity for the names that a project has in conda and on PyPI.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Format, family};
use crate::condition::Arch;

/// Public facts about names. The file explains its columns.
const TABLE: &str = include_str!("names.txt");
const PLATFORMS: [&str; 2] = ["-linux-64", "-linux-aarch64"];

/// The conda-forge compiler packages, which share one version.
pub const COMPILER: &str = "gcc";

/// Conda packages that are another project than the wheel of their name, each with its identity.
/// Conda calls the Python packages `python-graphviz` and so on.
const NAMESAKES: [(&str, &str); 3] =
    [("graphviz", "graphviz (conda)"), ("tzdata", "tzdata (conda)"), ("xxhash", "xxhash (conda)")];

/// For each conda name, its name on PyPI; `None` if it has none.
static ON_PYPI: LazyLock<HashMap<&str, Option<&str>>> = LazyLock::new(|| {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
    let pair = |(conda, pypi): (&'static str, &'static str)| {
        (conda, Some(pypi.trim()).filter(|pypi| *pypi != "-"))
    };
    rows.filter_map(|row| row.split_once(' ')).map(pair).collect()
});

impl Format {
    /// The identity of the project that this format means by `name`.
    pub fn identity(self, name: &str) -> String {
        let namesake = NAMESAKES.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        match namesake {
            Some((_, identity)) if self == Self::Conda => (*identity).to_owned(),
            _ => identity(name),
        }
    }
}

/// Whether an identity is that of a conda package which only shares its name with a wheel.
pub fn is_namesake(identity: &str) -> bool {
    NAMESAKES.iter().any(|(_, own)| *own == identity)
}

/// The name by which a pin means this project and no other.
pub fn pin_name(identity: &str) -> String {
    let of_namesake = NAMESAKES.iter().find_map(|(name, own)| match identity {
        _ if identity == *own => Some((*name).to_owned()),
        _ => (identity == *name).then(|| format!("python-{name}")),
    });
    of_namesake.unwrap_or_else(|| identity.to_owned())
}

/// A conda name without the platform that `cuda-cudart-dev_linux-64` has.
pub fn without_platform(name: &str) -> &str {
    name.strip_suffix("_linux-64").or(name.strip_suffix("_linux-aarch64")).unwrap_or(name)
}

/// The architecture that a name such as `gcc_linux-64` is for.
pub fn platform_arch(name: &str) -> Option<Arch> {
    match &name[without_platform(name).len()..] {
        "" => None,
        "_linux-64" => Some(Arch::X86_64),
        _ => Some(Arch::Aarch64),
    }
}

/// What all names of one project have in common, whatever the CUDA major or platform. A name that
/// the formats use for two projects is taken as PyPI's; [`Format::identity`] tells them apart.
pub fn identity(name: &str) -> String {
    let mut name = family(name);
    if let Some(base) = PLATFORMS.iter().find_map(|platform| name.strip_suffix(platform)) {
        name.truncate(base.len());
    }
    match (name.as_str(), ON_PYPI.get(name.as_str())) {
        ("gxx" | "gfortran" | "gcc-impl" | "gxx-impl", _) => COMPILER.to_owned(),
        (_, Some(Some(on_pypi))) => (*on_pypi).to_owned(),
        _ => name,
    }
}

/// What the identities `libnvcomp-dev` and `nvcomp` have in common.
pub fn project(identity: &str) -> &str {
    let base = ["-dev", "-devel", "-static"].into_iter().find_map(|end| identity.strip_suffix(end));
    base.unwrap_or(identity).trim_start_matches("lib")
}

/// Whether a package is a part of the CUDA Toolkit, which the two formats cut up in different ways.
pub fn is_of_toolkit(identity: &str) -> bool {
    const IN_BOTH: [&str; 6] =
        ["nvtx", "cuda-bindings", "cuda-core", "cuda-python", "cuda-cccl", "cuda-tile"];
    const LIBRARIES: [&str; 14] = [
        "cublas",
        "cuda",
        "cudatoolkit",
        "cufft",
        "cufile",
        "curand",
        "cusolver",
        "cusparse",
        "npp",
        "nvfatbin",
        "nvjitlink",
        "nvjpeg",
        "nvtx",
        "nvvm",
    ];
    let name = identity.trim_start_matches("nvidia-").trim_start_matches("lib");
    !IN_BOTH.contains(&identity) && LIBRARIES.contains(&name.split('-').next().unwrap_or(name))
}

/// Whether a name is that of a native library, of headers or of the system. A wheel bundles these
/// or does without them, where a conda package depends on them.
pub fn is_of_one_format(identity: &str) -> bool {
    let is_for_building = identity
        .split('-')
        .skip(1)
        .any(|word| ["dev", "devel", "headers", "static"].contains(&word));
    let is_library = identity.starts_with("lib") && !["librosa", "libcst"].contains(&identity)
        || identity.starts_with("nvidia-") && identity != "nvidia-ml-py";
    is_for_building
        || is_library
        || identity.starts_with('-')
        || is_namesake(identity)
        || ON_PYPI.get(identity) == Some(&None)
}

/// Whether a Python package in `host` is known to add itself to `run`, by its run export.
pub fn exports_itself(identity: &str) -> bool {
    ["numpy", "petsc4py", "pyqt", "slepc4py", "torch", "vtk"].contains(&identity)
}

/// Whether a package's versions are those of CUDA, as cuda-python's are.
pub fn follows_cuda_versions(name: &str) -> bool {
    name.starts_with("cuda-")
        || name.starts_with("nvidia-") && name != "nvidia-ml-py"
        || is_of_toolkit(name)
}
