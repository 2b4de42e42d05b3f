//! `import`, `render` and `lint` on hand-written checkouts.

mod bad_input;
mod case;
mod cmake;
#[path = "../common/mod.rs"]
mod common;
mod cudart;
mod dependencies;
mod differential;
mod generated;
mod import;
mod layouts;
mod lint;
mod matching;
mod pins;
mod properties;
mod pyproject;
mod real_tools;
mod requirements;
mod widget;
