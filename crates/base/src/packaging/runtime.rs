//! The CUDA runtime: the ways to link it, and the packages that hold it.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

/// The shared CUDA runtime's conda package.
pub const CUDART: &str = "cuda-cudart";
/// Its headers and static library. Exports [`CUDART`] to `run` unless that is ignored.
pub const CUDART_DEV: &str = "cuda-cudart-dev";
pub const CUDA_VERSION: &str = "cuda-version";
/// The shared runtime's wheel, which takes `-cuNN` up to CUDA 12.
pub const RUNTIME_WHEEL: &str = "nvidia-cuda-runtime";
pub const PATHFINDER_WHEEL: &str = "cuda-pathfinder";
pub const TOOLKIT_WHEEL: &str = "cuda-toolkit";
/// The extra by which the toolkit's wheel brings in the runtime's.
pub const RUNTIME_EXTRA: &str = "cudart";

/// How a package's own binaries link the CUDA runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cudart {
    Static,
    Dynamic,
    #[default]
    None,
}

impl fmt::Display for Cudart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Static => "static",
            Self::Dynamic => "dynamic",
            Self::None => "none",
        })
    }
}
