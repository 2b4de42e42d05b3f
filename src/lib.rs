//! Renders, patches and audits the packaging of a fleet of CUDA libraries from one manifest.
//!
//! The command line is the interface, and [`run`] is the whole Rust API.

mod audit;
mod bump;
mod campaign;
mod change;
mod checkout;
mod cli;
mod condition;
mod describe;
mod diff;
mod drift;
mod edit;
mod finding;
mod git;
mod history;
mod idle_edits;
mod import;
mod inspect;
mod lift;
mod lint;
mod lock;
mod manifest;
mod matrix;
mod model;
mod packaging;
mod parallel;
mod patch;
mod path;
mod plan;
mod render;
mod requirement;
mod rules;
mod sync;
mod text;
mod tree;
mod yaml;

pub use cli::run;

// Clippy sees it too, so that an ordinary check keeps it compiling.
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
