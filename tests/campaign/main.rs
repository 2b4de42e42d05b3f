//! `pr open`, `pr status` and `pr close`, against servers that the tests start on loopback.

#[path = "../common/mod.rs"]
mod common;

mod branches;
mod commands;
mod faults;
mod forks;
mod gitea;
mod gitea_server;
mod github;
mod killed;
mod messages;
mod operator;
mod purpose;
mod shared_branch;
mod solve;
mod stand_in;
mod status;
mod steps;
mod workflow;
