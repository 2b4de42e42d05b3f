//! Changes to the manifest: `bump`, `import` and `sync`.

pub mod bump;
pub mod edit;
pub mod idle_edits;
pub mod import;
pub mod lift;
pub mod sync;
