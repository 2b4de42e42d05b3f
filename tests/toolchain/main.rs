//! Hands generated files to the tools that read them.

mod builders;
#[path = "../common/mod.rs"]
mod common;
mod conda_packages;
mod example;
mod fragments;
mod published;
mod recipes;
mod text;
mod wheels;
