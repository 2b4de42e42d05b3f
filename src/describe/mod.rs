//! The fleet in words and pictures.

mod explain;
mod graph;

pub use explain::Explanation;
pub use graph::{Graph, Notation};
