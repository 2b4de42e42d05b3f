//! Readers of hand-written files. None of them runs any of a checkout's code.

pub mod cmake;
pub mod dependencies;
pub mod loader;
pub mod pyproject;
pub mod recipe;
pub mod scripts;

use self::pyproject::{PYPROJECT_FILE, Pyproject};
use crate::finding::{Finding, Place};
use crate::model::Release;
use crate::rules::input::ENCODING;
use crate::text::{BOM, line_number};
use crate::tree::Tree;

/// Where a checkout keeps its packaging. Test data, examples and vendored code are not its own.
pub struct Layout {
    pub recipes: Vec<String>,
    pub loaders: Vec<String>,
    pub scripts: Vec<String>,
    pyprojects: Vec<String>,
}

impl Layout {
    pub fn read(tree: &dyn Tree) -> Self {
        const FOREIGN: [&str; 12] = [
            "test",
            "tests",
            "example",
            "examples",
            "docs",
            "thirdparty",
            "third_party",
            "3rdparty",
            "vendor",
            "build",
            "out",
            "_deps",
        ];
        let names = ["meta.yaml", "recipe.yaml", "load.py", PYPROJECT_FILE];
        let mut paths = tree.find(&|name| names.contains(&name) || scripts::is_wheel_script(name));
        let scripts = paths.iter().filter(|path| path.ends_with(".sh")).cloned().collect();
        paths.retain(|path| {
            !path.split('/').any(|part| FOREIGN.contains(&part) || part.starts_with('.'))
        });
        let ending = |end: &str| {
            paths.iter().filter(|path| path.ends_with(end)).cloned().collect::<Vec<_>>()
        };
        let mut recipes = ending(".yaml");
        recipes.retain(|path| path.contains("recipe") || path.contains("conda"));
        Self { recipes, loaders: ending(".py"), scripts, pyprojects: ending(".toml") }
    }

    /// The projects that are the repo's product, and not a tool of its CI.
    pub fn wheels(&self, tree: &dyn Tree) -> Result<Vec<Pyproject>, Finding> {
        let mut wheels = Vec::new();
        for path in self
            .pyprojects
            .iter()
            .filter(|path| !path.split('/').any(|part| matches!(part, "ci" | "scripts" | "tools")))
        {
            wheels.extend(
                Pyproject::read(tree, path)?
                    .filter(|pyproject| pyproject.string(&["project", "name"]).is_some()),
            );
        }
        Ok(wheels)
    }
}

/// The release in a checkout's `VERSION` file, if it has one.
pub fn release(tree: &dyn Tree) -> Result<Option<Release>, Finding> {
    Ok(tree
        .read("VERSION")?
        .and_then(|text| Release::parse(text.trim_start_matches(BOM).lines().next()?)))
}

/// A file that may be patched line by line, which takes line ends that every tool agrees on.
fn read_patchable(tree: &dyn Tree, path: &str) -> Result<Option<String>, Finding> {
    let Some(text) = tree.read(path)? else { return Ok(None) };
    match text.match_indices('\r').find(|(at, _)| !text[at + 1..].starts_with('\n')) {
        Some((at, _)) => Err(Finding::new(ENCODING, "this line ends in a carriage return alone")
            .help("save the file with LF or CRLF line ends")
            .in_file(path, line_number(&text, at))),
        None => Ok(Some(text)),
    }
}

/// Moves a finding of the YAML parser to the file that was being parsed.
fn in_file(finding: Finding, path: &str) -> Finding {
    match finding.place {
        Place::Manifest(at) => finding.in_file(path, at.line),
        _ => finding,
    }
}
