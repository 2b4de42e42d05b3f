//! The fleet in words and pictures.

mod explain;
mod graph;
mod places;

pub use explain::Explanation;
pub use graph::{Graph, Notation};
pub use places::{Places, places};
