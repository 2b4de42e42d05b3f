//! One identity for the names that a project has in conda and on PyPI.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::family;

/// Public facts about names. The file explains its columns.
const TABLE: &str = include_str!("names.txt");
const PLATFORMS: [&str; 2] = ["-linux-64", "-linux-aarch64"];

/// The conda-forge compiler packages, which share one version.
pub const COMPILER: &str = "gcc";

/// For each conda name, its name on PyPI; `None` if it has none.
static ON_PYPI: LazyLock<HashMap<&str, Option<&str>>> = LazyLock::new(|| {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
    let pair = |(conda, pypi): (&'static str, &'static str)| {
        (conda, Some(pypi.trim()).filter(|pypi| *pypi != "-"))
    };
    rows.filter_map(|row| row.split_once(' ')).map(pair).collect()
});

/// What all names of one project have in common, whatever the format, CUDA major or platform.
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

/// Whether a package is a part of the CUDA Toolkit, which the two formats cut up in different ways.
pub fn is_of_toolkit(identity: &str) -> bool {
    const IN_BOTH: [&str; 5] =
        ["cuda-bindings", "cuda-core", "cuda-python", "cuda-cccl", "cuda-tile"];
    const LIBRARIES: [&str; 12] = [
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
        || ON_PYPI.get(identity) == Some(&None)
}

/// Whether a package's versions are those of CUDA, as cuda-python's are.
pub fn follows_cuda_versions(name: &str) -> bool {
    name.starts_with("cuda-")
        || name.starts_with("nvidia-") && name != "nvidia-ml-py"
        || is_of_toolkit(name)
}
