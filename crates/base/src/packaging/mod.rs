//! The terms that hand-written files and the manifest have in common.

mod dialect;
pub mod header;
mod loader;
mod release;
mod runtime;
mod settings;
mod template;

pub use dialect::Dialect;
pub use loader::{OnFailure, Prefer, Preload, Returns};
pub use release::{MAIN_BRANCH, RELEASE_BRANCH, Release};
pub use runtime::*;
pub use settings::*;
pub use template::*;

pub const VARIANTS_FILE: &str = "conda_build_config.yaml";
pub const PYPROJECT_FILE: &str = "pyproject.toml";
pub const FRAGMENT_FILE: &str = "pyproject.fragment.toml";
pub const EXCLUDES_FILE: &str = "auditwheel-excludes.txt";
