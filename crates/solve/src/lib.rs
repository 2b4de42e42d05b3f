//! Asks conda channels and wheel indexes whether the fleet can be installed.
//!
//! A [`Catalog`] says what there is to install on each machine. The fleet's own packages are
//! followed there, so a solver sees only what they need from outside.

mod blockers;
mod catalog;
mod conda;
mod explain;
mod floors;
mod held_back;
mod machine;
mod nearest;
mod need;
mod released;
mod solver;
mod sources;
mod table;
mod uv;
mod verdict;

pub use catalog::{Catalog, Files, Selection};
pub use held_back::{HeldBack, held_back};
pub use machine::Scope;
pub use released::{Released, released};
pub use sources::{Progress, Sources};
pub use table::{Row, table};
pub use verdict::{Regression, Verdict, made_unsolvable};
