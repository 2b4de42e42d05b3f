//! What every other crate stands on: findings, text, YAML, files, git, versions and requirements.

pub mod change;
pub mod condition;
pub mod credentials;
pub mod finding;
pub mod git;
pub mod lock;
pub mod packaging;
pub mod parallel;
pub mod path;
pub mod python;
pub mod requirement;
pub mod rules;
pub mod text;
pub mod tree;
pub mod yaml;
