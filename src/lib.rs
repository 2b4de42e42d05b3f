//! Renders, patches and audits the packaging of a fleet of CUDA libraries from one manifest.
//!
//! The command line is the interface, and [`run`] is the whole Rust API.

mod cli;

pub use cli::run;

// Clippy sees it too, so that an ordinary check keeps it compiling.
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing;
