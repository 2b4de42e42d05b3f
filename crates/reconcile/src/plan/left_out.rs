//! The files of a sparse checkout that matter to the tool, and are not there to be read.

use base::finding::{Finding, count, list};
use base::path::{folder_of, name_of};
use base::rules::checkout::FILE_LEFT_OUT;
use base::tree::Tree;
use fleet::model::{Fleet, Repo};
use fleet::render::{self, Source};
use formats::recipe::{RECIPE_FILES, is_variant_file};
use formats::{Layout, VERSION_FILE};

/// Those that would be read with any manifest, or with none.
pub fn packaging_files(tree: &dyn Tree) -> Vec<&str> {
    let layout = Layout::of_paths(tree, tree.left_out());
    let files =
        [layout.pyprojects, layout.dependency_files, layout.loaders, layout.scripts].concat();
    let is_packaging = |path: &&String| {
        let is_recipe = RECIPE_FILES.contains(&name_of(path))
            && layout.recipe_folders.iter().any(|folder| folder == folder_of(path));
        is_recipe || is_variant_file(path) || *path == VERSION_FILE || files.contains(path)
    };
    tree.left_out().iter().filter(is_packaging).map(String::as_str).collect()
}

/// Those, and the ones that the manifest names. While there is one, nothing shows that the repo
/// lacks a package, or has no use for a pin.
pub fn files<'t>(fleet: &Fleet, repo: &Repo, tree: &'t dyn Tree) -> Vec<&'t str> {
    if tree.left_out().is_empty() {
        return Vec::new();
    }
    let planned = render::planned_files(fleet, repo).into_iter();
    let planned = planned.filter(|file| !matches!(file.source, Source::Fragment(..)));
    let mut named: Vec<_> = planned.map(|file| file.path).collect();
    for package in fleet.packages_of(repo) {
        named.extend(package.pyproject_path());
        named.extend(
            package.cmake.conda.iter().chain(&package.cmake.wheel).map(|path| path.to_string()),
        );
    }
    let packaging = packaging_files(tree);
    let matters = |path: &&String| {
        packaging.contains(&path.as_str())
            || named.contains(path)
            || fleet.mentions_for(repo).any(|mention| mention.is_for(path))
    };
    tree.left_out().iter().filter(matters).map(String::as_str).collect()
}

/// The repos whose checkouts have all such files.
pub fn whole_repos<'a, 't>(
    fleet: &Fleet,
    checkouts: impl Iterator<Item = (&'a Repo, &'t dyn Tree)>,
) -> Vec<&'a Repo> {
    checkouts
        .filter(|(repo, tree)| files(fleet, repo, *tree).is_empty())
        .map(|(repo, _)| repo)
        .collect()
}

pub fn note(repo: &str, files: &[&str]) -> Option<Finding> {
    if files.is_empty() {
        return None;
    }
    let message = format!(
        "the sparse checkout of {repo} leaves out {}: {}",
        count(files.len(), "file"),
        list(files, 8)
    );
    let help = "a file that is left out is neither read nor changed, and nor is a recipe or wheel that needs it; to include it, run `git sparse-checkout add`";
    Some(Finding::new(FILE_LEFT_OUT, message).help(help).repo(repo))
}
