//! Conda's `environment.yml`, with its list for pip.

use base::condition::Grid;
use base::finding::Finding;
use base::path::{folder_of, name_of};
use base::requirement::Format;
use base::text::{Obstacle, Splice};
use base::yaml::{self, Document, Duplicates, Node};

use super::{in_its_cells, list};
use crate::{FileFormat, Site, Syntax};

struct CondaEnvironment {
    path: String,
    document: Document,
}

pub(super) fn has_path(path: &str) -> bool {
    let Some(name) = path.strip_suffix(".yml").or(path.strip_suffix(".yaml")) else { return false };
    name_of(name).contains("environment") || name_of(folder_of(path)) == "environments"
}

pub(super) fn parse(path: &str, text: String) -> Result<Box<dyn FileFormat>, Finding> {
    let document =
        Document::parse(text, Duplicates::Keep).map_err(|fault| crate::in_file(fault, path))?;
    Ok(Box::new(CondaEnvironment { path: path.to_owned(), document }))
}

impl CondaEnvironment {
    fn sites_of(&self, items: &[Node], format: Format, syntax: Syntax) -> Vec<Site> {
        let list = list(&self.path, syntax, &[]);
        let site = |item: &Node| {
            let place = (item.range.clone(), self.document.quotes(item), self.document.line(item));
            Site::of_text(&list, format, item.text()?, place, (item.written().start, 0))
        };
        items.iter().filter_map(site).collect()
    }
}

impl FileFormat for CondaEnvironment {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.document.apply(splices, |text| yaml::parse(text, Duplicates::Keep))
    }

    fn sites(&self, grid: &Grid) -> Vec<Site> {
        let items = self.document.root.items_of("dependencies");
        let mut sites = self.sites_of(items, Format::Conda, Syntax::Conda);
        for item in items {
            sites.extend(self.sites_of(item.items_of("pip"), Format::Wheel, Syntax::Pip));
        }
        sites.into_iter().flat_map(|site| in_its_cells(site, grid)).collect()
    }
}
