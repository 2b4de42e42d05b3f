//! Hands generated and patched files to the tools that read them.

mod blocks;
mod builders;
#[path = "../common/mod.rs"]
mod common;
mod conda_packages;
#[path = "../checkout/differential/dice.rs"]
mod dice;
mod example;
mod fragments;
mod kiln;
mod new_packages;
mod published;
mod recipes;
mod replacement;
mod repo_checks;
mod specs;
mod text;
mod wheels;
