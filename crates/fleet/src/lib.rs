//! The manifest, its resolved model, what it wants, its CI matrices, and the files that it generates.

pub mod history;
pub mod manifest;
pub mod matrix;
pub mod model;
pub mod render;
