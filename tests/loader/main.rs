//! Runs generated loaders in Python, against shared objects compiled here.

#[path = "../common/mod.rs"]
mod common;
mod pathfinder;
mod preloads;
mod site;
mod sources;
mod style;
