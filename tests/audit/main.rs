//! `audit`, on packages that the tests compile and on published ones.

#[path = "../common/mod.rs"]
mod common;
#[path = "../loader/pathfinder.rs"]
mod pathfinder;

mod bad_input;
mod cudart;
mod differential;
mod fixtures;
mod inputs;
mod libraries;
mod published;
mod routes;
mod scripts;
