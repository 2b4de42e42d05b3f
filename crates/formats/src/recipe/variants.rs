//! The values that a recipe's hand-written variant files give a key.

use base::text::{self, Edit, Splice, lines_of};
use base::yaml::{Document, Node, entry_range};

use super::Recipe;
use super::variables::Definition;

pub struct VariantSite<'a> {
    pub path: &'a str,
    pub line: usize,
    /// Those for other platforms are left out.
    pub values: Vec<&'a str>,
    /// Its value, if it has just one and nothing else shares that.
    only: Option<(&'a Document, Node)>,
}

impl VariantSite<'_> {
    pub fn replaced_by(&self, new: &str) -> Option<Edit> {
        self.only.as_ref().map(|(document, node)| document.replace(node, new).into())
    }
}

impl Recipe {
    /// One site for each variant file that has the key.
    pub fn variant_sites(&self, key: &str) -> Vec<VariantSite<'_>> {
        let mut sites = Vec::new();
        for file in self.variant_files.iter().filter(|file| !file.is_generated()) {
            let document = &file.document;
            let nodes = self.variables.values_for_linux(file, key);
            let Some(first) = nodes.first().copied() else { continue };
            let is_one =
                nodes.len() == 1 && first.text().is_some() && document.appearances(first) == 1;

            sites.push(VariantSite {
                path: &file.path,
                line: document.line(first),
                values: nodes.iter().map(|node| node.text().unwrap_or_default()).collect(),
                only: is_one.then(|| (document, first.clone())),
            });
        }
        sites
    }

    /// The file and line of a variant that holds a package's version, and the edit that removes it.
    pub fn version_variant_removal(&self, name: &str) -> Option<(&str, usize, Edit)> {
        // The builders read some variants by themselves, but none that is named so.
        if !name.ends_with("_version") || name.contains("compiler") || name.contains("stdlib") {
            return None;
        }
        let Definition::Variant(values) = self.variables.definitions.get(name)? else {
            return None;
        };
        let file = &values.first()?.file;
        let (document, source) = (&file.document, &file.document.text);
        if file.is_ci_support() || document.root.entries().len() < 2 {
            return None;
        }
        let entry = document.root.entry(name)?;
        let mut lines = lines_of(source, &entry_range(entry));
        lines.start = text::above_comments(source, lines.start);
        let above = &source[..lines.start];
        if above.ends_with("\n\n") || above.ends_with("\n\r\n") {
            lines.start = text::line_start(above, above.len() - 1);
        } else if lines.start == 0 {
            lines.start = text::line_start(source, entry.0.range.start);
        }
        Some((&file.path, document.line(&entry.0), Splice::remove(lines).into()))
    }
}
