//! `bump`, `sync`, and the commands that follow a manifest and its checkouts through their history.

mod bump_pin;
mod bump_versions;
#[path = "../common/mod.rs"]
mod common;
mod git_url;
mod history;
mod mistakes;
mod properties;
mod shore;
mod sync;
