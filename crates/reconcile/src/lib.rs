//! From the manifest to checkouts: compare, patch, check and report.

pub mod check;
pub mod describe;
pub mod diff;
pub mod drift;
pub mod inspect;
mod patch;
pub mod plan;
pub mod purpose;
