//! The rules about the files of one checkout.

pub mod excludes;
mod loaders;
mod recipes;
mod undeclared;
mod wheels;

use base::finding::Finding;
use base::tree::Tree;
use fleet::model::{Fleet, Repo};
use formats::cmake::Project;
use formats::scripts::{Scripts, is_wheel_script};

use crate::Paired;

pub use undeclared::undeclared;

struct Check<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    paired: &'a Paired<'a>,
    project: Project,
    scripts: Scripts,
}

/// The mistakes in a checkout's recipes, loaders and wheel scripts, before any waiver.
pub fn check(paired: &Paired<'_>, tree: &dyn Tree) -> Result<Vec<Finding>, Finding> {
    let check = Check {
        fleet: paired.fleet,
        repo: paired.repo,
        tree,
        paired,
        project: Project::read(tree),
        scripts: Scripts::read(tree, &tree.find(&is_wheel_script)),
    };
    Ok([check.recipes(), check.wheels()?].concat())
}
