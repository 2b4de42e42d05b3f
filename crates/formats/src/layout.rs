//! Where a checkout keeps its packaging files.

use crate::is_environment_file;
use base::packaging::PYPROJECT_FILE;
use base::path::{folder_of, name_of};
use base::text::BOM;
use base::tree::{Link, Tree};

use crate::dependencies::DEPENDENCIES_FILE;
use crate::recipe::RECIPE_FILES;
use crate::scripts::is_wheel_script;

/// What is packaged in these folders is test data, an example or somebody else's.
const FOREIGN: [&str; 11] = [
    "test",
    "tests",
    "example",
    "examples",
    "docs",
    "thirdparty",
    "third_party",
    "3rdparty",
    "vendor",
    "out",
    "_deps",
];
/// These may hold a helper of the repo's CI or a build's output, or else a real package.
const DOUBTFUL: [&str; 4] = ["build", "ci", "scripts", "tools"];

#[derive(Default)]
pub struct Layout {
    pub recipe_folders: Vec<String>,
    pub pyprojects: Vec<String>,
    /// Every `dependencies.yaml`, those of tests too.
    pub dependency_files: Vec<String>,
    /// Those of the docs too.
    pub environment_files: Vec<String>,
    pub loaders: Vec<String>,
    pub scripts: Vec<String>,
}

fn is_in(path: &str, folders: &[&str]) -> bool {
    folder_of(path).split('/').any(|part| folders.contains(&part))
}

/// Whether a file lies among tests, examples or vendored code.
pub(crate) fn is_foreign(path: &str) -> bool {
    is_in(path, &FOREIGN)
}

/// Whether a `pyproject.toml` lies where it may be no product of the repo.
pub fn is_doubtful(path: &str) -> bool {
    is_in(path, &DOUBTFUL)
}

/// The symlinks that are named like a recipe, a `pyproject.toml` or a `dependencies.yaml`.
pub fn packaging_links(tree: &dyn Tree) -> impl Iterator<Item = &Link> {
    tree.links().iter().filter(|link| {
        let name = name_of(&link.path);
        let is_packaging =
            RECIPE_FILES.contains(&name) || [PYPROJECT_FILE, DEPENDENCIES_FILE].contains(&name);
        is_packaging && !is_foreign(&link.path)
    })
}

impl Layout {
    pub fn read(tree: &dyn Tree) -> Self {
        // A link to a file of its own name adds nothing, since that file is found by itself.
        let links = packaging_links(tree).filter(|link| {
            link.target.as_ref().is_some_and(|target| name_of(target) != name_of(&link.path))
        });
        let mut paths = tree.files();
        for link in links {
            paths.to_mut().push(link.path.clone());
        }
        Self::of_paths(tree, &paths)
    }

    pub fn of_paths(tree: &dyn Tree, paths: &[String]) -> Self {
        let mut layout = Self::default();
        for path in paths {
            let name = name_of(path);
            let is_hidden = || path.starts_with('.') || path.contains("/.");
            let is_own = || !is_hidden() && !is_foreign(path);
            let is_own_or_of_docs =
                || !is_hidden() && !is_in(path, &FOREIGN[..4]) && !is_in(path, &FOREIGN[5..]);
            if is_environment_file(path) && is_own_or_of_docs() {
                layout.environment_files.push(path.clone());
            }
            match name {
                DEPENDENCIES_FILE if !is_hidden() && !is_in(path, &FOREIGN[4..]) => {
                    layout.dependency_files.push(path.clone())
                }
                PYPROJECT_FILE if is_own() => layout.pyprojects.push(path.clone()),
                "load.py" if is_own() => layout.loaders.push(path.clone()),
                _ if is_wheel_script(name) => layout.scripts.push(path.clone()),
                _ if RECIPE_FILES.contains(&name)
                    && is_own()
                    && !is_in(path, &["build"])
                    && looks_like_recipe(tree, path) =>
                {
                    layout.recipe_folders.push(folder_of(path).to_owned());
                }
                _ => {}
            }
        }
        layout.recipe_folders.dedup();
        layout
    }

    pub fn is_empty(&self) -> bool {
        self.recipe_folders.is_empty() && self.pyprojects.is_empty()
    }
}

/// Other tools have a `meta.yaml` too, so one in a folder with no telling name must show what it is.
fn looks_like_recipe(tree: &dyn Tree, path: &str) -> bool {
    let starts_a_package =
        |line: &str| line.starts_with("package:") || line.starts_with("outputs:");
    path.contains("recipe")
        || path.contains("conda")
        || tree
            .scan(path)
            .is_some_and(|text| text.trim_start_matches(BOM).lines().any(starts_a_package))
}
