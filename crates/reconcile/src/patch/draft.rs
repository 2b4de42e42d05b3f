//! A checkout in memory, with the edits made so far.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use base::finding::Finding;
use base::tree::Link;
use base::tree::Tree;

pub struct Draft<'a> {
    tree: &'a dyn Tree,
    pub files: IndexMap<String, Edited>,
}

pub struct Edited {
    /// `None` for a new file.
    pub before: Option<String>,
    pub after: String,
    /// The indexes of the drifts that it was edited for.
    pub drifts: IndexSet<usize>,
    /// The path that it is to have. Until it is written, it is read at its old one.
    pub moved_to: Option<String>,
}

impl Tree for Draft<'_> {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        match self.files.get(path) {
            Some(edited) => Ok(Some(edited.after.clone().into_bytes())),
            None => self.tree.bytes(path),
        }
    }

    fn files(&self) -> Cow<'_, [String]> {
        self.tree.files()
    }

    fn links(&self) -> &[Link] {
        self.tree.links()
    }

    fn left_out(&self) -> &[String] {
        self.tree.left_out()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.tree.list(folder)
    }
}

impl<'a> Draft<'a> {
    pub(super) fn new(tree: &'a dyn Tree) -> Self {
        Self { tree, files: IndexMap::new() }
    }

    /// Gives a file a new text, for the drifts that have these indexes. `text` is its present one.
    pub(super) fn write(
        &mut self,
        path: &str,
        text: Option<String>,
        after: String,
        drifts: &[usize],
    ) {
        #[cfg(test)]
        let after = crate::check::asked::tests::sabotaged(path, after);
        let fresh = || Edited {
            before: text,
            after: String::new(),
            drifts: IndexSet::new(),
            moved_to: None,
        };
        let edited = self.files.entry(path.to_owned()).or_insert_with(fresh);
        edited.after = after;
        edited.drifts.extend(drifts);
    }

    /// For each line of an edited file, the line that it comes from or stands nearest to.
    pub fn original_lines(&self, path: &str) -> Option<Vec<usize>> {
        let edited = self.files.get(path)?;
        let diff = similar::TextDiff::from_lines(edited.before.as_ref()?, &edited.after);
        let of_run = |op: &similar::DiffOp| {
            let old = op.old_range();
            (0..op.new_range().len())
                .map(move |offset| old.start + offset.min(old.len().saturating_sub(1)) + 1)
        };
        Some(diff.ops().iter().flat_map(of_run).collect())
    }
}
