//! `solve`, `outdated` and `diff --solve`, against an index and a channel that the tests make.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/runner.rs"]
mod runner;

/// Runs each function once for conda, and once for wheels, which need uv.
macro_rules! in_both_formats {
    ($($name:ident),* $(,)?) => {
        mod conda {
            $(#[test]
            fn $name() {
                super::$name("conda");
            })*
        }
        mod wheel {
            $(#[test]
            #[ignore = "needs scripts/provision.py"]
            fn $name() {
                super::$name("wheel");
            })*
        }
    };
}

mod blockers;
mod change;
mod checkouts;
mod differential;
mod outdated;
mod server;
mod sources;
mod world;
