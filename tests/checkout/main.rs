//! `import`, `render` and `lint` on hand-written checkouts.

mod bad_input;
mod case;
mod cmake;
#[path = "../common/mod.rs"]
mod common;
mod cudart;
mod dependencies;
mod differential;
mod environment_files;
mod generated;
mod import;
mod inherited;
mod layouts;
mod lint;
mod managed_pins;
mod matching;
mod nothing_lost;
mod pins;
mod properties;
mod pyproject;
mod reading;
mod real_tools;
mod repo_checks;
mod requirements;
mod spellings;
mod variables;
mod widget;
