//! `import`, `render` and `lint` on hand-written checkouts.

mod bad_input;
mod bare;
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
mod list_mistakes;
mod managed_pins;
mod matching;
mod nothing_lost;
mod pins;
mod properties;
mod pyproject;
mod python_imports;
mod reading;
mod real_tools;
mod recipe_mistakes;
mod repo_checks;
mod requirements;
#[path = "../common/runner.rs"]
mod runner;
mod spellings;
mod variables;
mod widget;
