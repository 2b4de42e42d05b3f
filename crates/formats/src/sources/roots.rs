//! Where the modules of a package are.

use indexmap::IndexSet;

use base::packaging::PYPROJECT_FILE;
use base::path::{folder_of, inside, join, name_of, normalize};
use base::requirement::modules::{Provider, is_within};
use base::tree::Tree;

use crate::layout::is_foreign;
use crate::{Checkout, Product, Source};

const ENDINGS: [&str; 4] = [".py", ".pyx", ".pxd", ".pxi"];
/// A folder with one of these is a project, whose packages lie below it.
const PROJECT_FILES: [&str; 2] = [PYPROJECT_FILE, "setup.py"];
/// Where a project keeps its top-level packages, unless it says otherwise.
const USUAL_FOLDERS: [&str; 4] = ["", "src", "python", "lib"];
/// A folder or a module of such a name is not what the users of a package import.
const NOT_FOR_USERS: [&str; 11] = [
    "test",
    "tests",
    "testing",
    "conftest",
    "benchmark",
    "benchmarks",
    "example",
    "examples",
    "doc",
    "docs",
    "setup",
];

/// A top-level package or module.
pub(super) struct Root {
    /// The folder that it is imported from.
    pub folder: String,
    /// Dotted, if it lies in a namespace.
    pub name: String,
}

impl Root {
    /// The other modules and packages in its folder, which the backend may well ship too.
    pub fn neighbours(&self, files: &[String]) -> impl Iterator<Item = String> {
        importable(files, &self.folder).into_iter().filter(|name| !is_within(&self.name, name))
    }

    /// Its modules among `files`, which are sorted.
    pub fn modules<'a>(&self, files: &'a [String]) -> impl Iterator<Item = &'a str> {
        let start = join(&self.folder, &self.name.replace('.', "/"));
        let paths = starting_with(files, &start).iter().map(String::as_str);
        paths.filter(move |path| {
            stem(path)
                .is_some_and(|stem| stem == start || inside(&start, stem).is_some_and(is_for_users))
        })
    }
}

/// The top-level packages that `pyproject.toml` names, and those that are named like the product.
/// A conda package's are looked for beside each `pyproject.toml` and `setup.py`.
pub(super) fn find(
    tree: &dyn Tree,
    files: &[String],
    checkout: &Checkout,
    product: &Product,
) -> Vec<Root> {
    let (projects, named) = match product.source {
        Source::Wheel { pyproject, .. } => {
            let file = &checkout.pyprojects[pyproject];
            (vec![file.path.clone()], file.source_paths())
        }
        _ => {
            let mut found = tree.find(&|name| PROJECT_FILES.contains(&name));
            found.retain(|path| !is_foreign(path));
            (found, Vec::new())
        }
    };
    let provider = Provider::new(product.format, &product.name);
    let mut roots: Vec<Root> = Vec::new();
    for project in projects.iter().map(|path| folder_of(path)) {
        let parents = named.iter().flat_map(|path| [path, folder_of(path)]);
        let folders = USUAL_FOLDERS.into_iter().chain(parents);
        for folder in folders.filter_map(|folder| normalize(&join(project, folder))) {
            let is_a_package = has_module(files, &join(&folder, "__init__"));
            for name in importable(files, &folder).into_iter().filter(|_| !is_a_package) {
                let is_named = named.iter().any(|path| name_of(path) == name);
                if (is_named || provider.gives(&name))
                    && roots.iter().all(|root| !is_within(&name, &root.name))
                {
                    roots.push(Root { folder: folder.clone(), name });
                }
            }
        }
    }
    roots
}

/// The modules and packages in a folder. A package without `__init__.py` may be a namespace, so
/// those in it follow it.
fn importable(files: &[String], folder: &str) -> IndexSet<String> {
    let below = starting_with(files, folder).iter().filter_map(|path| inside(folder, stem(path)?));
    let mut names = IndexSet::new();
    for stem in below.filter(|stem| is_for_users(stem)) {
        let (top, rest) = stem.split_once('/').unwrap_or((stem, ""));
        let has = |name| files.binary_search(&join(&join(folder, top), name)).is_ok();
        let inner = rest.strip_suffix("/__init__").filter(|inner| !inner.contains('/'));
        if names.contains(top) && inner.is_none()
            || PROJECT_FILES.into_iter().any(has) && !has("__init__.py")
        {
            continue;
        }
        names.insert(top.to_owned());
        names.extend(inner.filter(|_| !has("__init__.py")).map(|inner| format!("{top}.{inner}")));
    }
    names
}

/// Whether a module or a package has this path, without its ending.
pub(super) fn has_module(files: &[String], path: &str) -> bool {
    let mut stems = starting_with(files, path).iter().filter_map(|file| stem(file));
    stems.any(|stem| stem == path || inside(path, stem).is_some())
}

fn starting_with<'a>(files: &'a [String], start: &str) -> &'a [String] {
    let rest = &files[files.partition_point(|path| path.as_str() < start)..];
    &rest[..rest.partition_point(|path| path.starts_with(start))]
}

fn stem(path: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| path.strip_suffix(ending))
}

/// A file in a folder such as `my-scripts` cannot be imported at all.
fn is_for_users(stem: &str) -> bool {
    stem.split('/').all(|part| {
        !NOT_FOR_USERS.contains(&part.trim_matches('_'))
            && !part.starts_with("test_")
            && !["_test", "_tests", "_testing"].iter().any(|ending| part.ends_with(ending))
            && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}
