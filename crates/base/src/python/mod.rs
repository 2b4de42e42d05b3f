//! The one reader of Python and Cython source. It runs nothing, and never refuses a text: the full
//! parsers of Python cannot read Cython, and only statements, blocks and imports matter here.

mod imports;
mod scopes;
mod statements;
mod tokens;

pub use imports::Import;
pub use scopes::{Scope, in_scopes};
pub use statements::{Statement, statements};
pub use tokens::{Token, tokens};

/// Whether a top-level module comes with some Python from 3.8 on.
pub fn is_standard(module: &str) -> bool {
    static NAMES: std::sync::LazyLock<std::collections::HashSet<&str>> =
        std::sync::LazyLock::new(|| include_str!("standard.txt").split_whitespace().collect());
    NAMES.contains(module)
}
