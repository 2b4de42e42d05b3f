//! Reads built packages, and checks their binaries against the manifest.
//!
//! `read` turns files into [`Artifact`]s, which hold only facts. `check` turns those into findings.

mod artifact;
mod check;
mod cuda;
mod python;
mod read;
mod soname;
mod view;

pub use artifact::Artifact;
pub use check::{Audited, check};
pub use read::{Progress, read_all};
pub use view::{json, table};
