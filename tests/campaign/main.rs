//! `pr open`, `pr status` and `pr close`, against servers that the tests start on loopback.

#[path = "../common/mod.rs"]
mod common;

mod branches;
mod commands;
mod faults;
mod gitea;
mod github;
mod killed;
mod operator;
mod shared_branch;
mod stand_in;
mod steps;
mod workflow;
