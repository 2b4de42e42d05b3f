//! A checkout as it reads before or after some changes, whatever is on the disk.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Change;
use crate::finding::Finding;
use crate::path::folder_of;
use crate::tree::Link;
use crate::tree::Tree;

pub struct Overlay<'a> {
    tree: &'a dyn Tree,
    /// `None` for a file that does not exist.
    texts: HashMap<&'a str, Option<&'a str>>,
}

impl<'a> Overlay<'a> {
    pub fn before(tree: &'a dyn Tree, changes: &[&'a Change]) -> Self {
        Self {
            tree,
            texts: changes
                .iter()
                .flat_map(|change| change.texts())
                .map(|(path, before, _)| (path, before))
                .collect(),
        }
    }

    pub fn after(tree: &'a dyn Tree, changes: &[&'a Change]) -> Self {
        Self {
            tree,
            texts: changes
                .iter()
                .flat_map(|change| change.texts())
                .map(|(path, _, after)| (path, after))
                .collect(),
        }
    }

    /// `paths` with the files that `is_wanted` accepts added and removed.
    fn overlaid(&self, mut paths: Vec<String>, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        paths.retain(|path| !self.texts.contains_key(path.as_str()));
        let existing = self.texts.iter().filter(|(path, text)| text.is_some() && is_wanted(path));
        paths.extend(existing.map(|(path, _)| (*path).to_owned()));
        paths.sort();
        paths
    }
}

impl Tree for Overlay<'_> {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        match self.texts.get(path) {
            Some(text) => Ok(text.map(|text| text.as_bytes().to_vec())),
            None => self.tree.bytes(path),
        }
    }

    fn files(&self) -> Cow<'_, [String]> {
        let files = self.tree.files();
        let is_listed = |path: &str| files.binary_search_by(|own| own.as_str().cmp(path)).is_ok();
        if self.texts.iter().all(|(path, text)| is_listed(path) == text.is_some()) {
            return files;
        }
        Cow::Owned(self.overlaid(files.into_owned(), |_| true))
    }

    fn links(&self) -> &[Link] {
        self.tree.links()
    }

    fn left_out(&self) -> &[String] {
        self.tree.left_out()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.overlaid(self.tree.list(folder), |path| folder_of(path) == folder)
    }
}
