//! `bump`, `sync`, and the commands that follow a manifest and its checkouts through their history.

mod bump_pin;
mod bump_versions;
mod checks;
mod clauses;
#[path = "../common/mod.rs"]
mod common;
mod discovery;
mod elsewhere;
mod folders;
mod git_url;
mod history;
mod hook;
mod mistakes;
mod output;
mod properties;
mod renames;
#[path = "../common/runner.rs"]
mod runner;
mod shore;
mod sync;
mod writers;
