//! Files that list an environment's requirements, and build no package.

mod conda;
mod pip;
mod tools;

use std::sync::Arc;

use base::condition::Grid;
use base::finding::Finding;
use base::packaging::header::is_machine_written;
use base::path::{folder_of, name_of};
use base::requirement::cuda_major_in;
use base::text::with_line_feeds;
use base::tree::Tree;

use crate::layout::is_foreign;
use crate::{FileFormat, List, Role, Site, Syntax, with_marker};

/// One kind of environment file.
struct Kind {
    /// Whether a file at this path is of this kind.
    has_path: fn(&str) -> bool,
    parse: Parser,
}

/// Reads a file from its path and its text.
type Parser = fn(&str, String) -> Result<Box<dyn FileFormat>, Finding>;

/// A new kind needs only its module, and a line here.
const KINDS: [Kind; 3] = [
    Kind { has_path: conda::has_path, parse: conda::parse },
    Kind { has_path: pip::has_path, parse: pip::parse },
    Kind { has_path: tools::has_path, parse: tools::parse },
];

pub fn is_environment_file(path: &str) -> bool {
    KINDS.iter().any(|kind| (kind.has_path)(path))
}

/// Reads an environment file, unless a tool has written it.
pub(crate) fn read(tree: &dyn Tree, path: &str) -> Result<Option<Box<dyn FileFormat>>, Finding> {
    let Some(kind) = KINDS.iter().find(|kind| (kind.has_path)(path)) else { return Ok(None) };
    match crate::read_patchable(tree, path)? {
        Some(text) if !is_machine_written(&text) => (kind.parse)(path, text).map(Some),
        _ => Ok(None),
    }
}

/// The entries of pip's hand-written constraints files. No pin reaches them.
pub fn constraints(tree: &dyn Tree, grid: &Grid) -> Vec<Site> {
    let paths = tree.find(&|name| name.contains("constraints") && name.ends_with(".txt"));
    let read = |path: &String| {
        let text = tree.scan(path).filter(|text| !is_machine_written(text))?;
        Some(pip::parse(path, with_line_feeds(text)).ok()?.sites(grid))
    };
    paths.iter().filter(|path| !is_foreign(path)).filter_map(read).flatten().collect()
}

/// A list of the file at `path`. `labels` tell it from the file's other lists.
fn list(path: &str, syntax: Syntax, labels: &[&str]) -> Arc<List> {
    let of_file = [name_of(path), name_of(folder_of(path))];
    let labels = labels.iter().chain(&of_file).filter(|label| !label.is_empty());
    Arc::new(List {
        path: path.to_owned(),
        role: Role::Environment,
        syntax,
        labels: labels.map(|label| (*label).to_owned()).collect(),
        is_shared_build: false,
    })
}

/// An entry holds in every cell, unless its name has a CUDA major or its marker says otherwise.
fn in_its_cells(mut site: Site, grid: &Grid) -> Vec<Site> {
    let major = cuda_major_in(&site.name);
    site.cells = grid.cells.clone();
    site.cells.retain(|cell| major.is_none_or(|major| cell.cuda.major == major));
    with_marker(site, grid)
}
