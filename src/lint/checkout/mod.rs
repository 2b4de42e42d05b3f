//! A checkout held against the manifest, and against itself.

mod loaders;
mod recipes;
mod wheels;

use crate::checkout::cmake::Project;
use crate::checkout::scripts::Scripts;
use crate::checkout::{self, Layout};
use crate::finding::{Failure, Finding};
use crate::model::{Fleet, Release, Repo};
use crate::tree::Tree;

struct Check<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    release: Release,
    layout: Layout,
    project: Project,
    scripts: Scripts,
}

/// The findings in one checkout, before waivers.
pub fn check(fleet: &Fleet, repo: &Repo, tree: &dyn Tree) -> Result<Vec<Finding>, Failure> {
    let run = || {
        let layout = Layout::read(tree);
        let release = checkout::release(tree)?.unwrap_or_else(|| repo.release.clone());
        let check = Check {
            fleet,
            repo,
            tree,
            release,
            project: Project::read(tree),
            scripts: Scripts::read(tree, &layout.scripts)?,
            layout,
        };
        Ok([check.recipes()?, check.wheels()?].concat())
    };
    let in_repo = |finding: Finding| finding.repo(&repo.name);
    run()
        .map(|findings: Vec<Finding>| findings.into_iter().map(in_repo).collect())
        .map_err(|finding| in_repo(finding).into())
}
