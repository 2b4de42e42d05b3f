//! A checkout held against the manifest, and against itself.

mod drift;
mod loaders;
mod recipes;
mod wheels;

use std::collections::HashSet;

use crate::checkout::Checkout;
use crate::checkout::cmake::Project;
use crate::checkout::scripts::{Scripts, is_wheel_script};
use crate::consistency::Inventory;
use crate::drift::Comparison;
use crate::finding::{Failure, Finding, Position};
use crate::model::{Fleet, Repo};
use crate::plan::{Options, Planner};
use crate::tree::Tree;

struct Check<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    comparison: Comparison<'a>,
    project: Project,
    scripts: Scripts,
}

pub struct Checked {
    /// Before waivers.
    pub findings: Vec<Finding>,
    pub inventory: Inventory,
    /// The manifest's pins and texts that speak for some place.
    pub reached: HashSet<Position>,
}

/// Without a manifest that a person wrote, `fleet` is what `import` makes of the checkouts, and
/// `is_declared` is false.
pub fn check(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
    is_declared: bool,
) -> Result<Checked, Failure> {
    let run = || -> Result<Checked, Failure> {
        let planner = Planner::new(fleet, repo, tree, options)?;
        let selection = planner.whole_selection();
        let checkout = Checkout::read(tree, &selection, &repo.grid())?;
        let comparison = Comparison::new(planner.job(), tree, &checkout);
        let check = Check {
            fleet,
            repo,
            tree,
            comparison,
            project: Project::read(tree),
            scripts: Scripts::read(tree, &tree.find(&is_wheel_script)),
        };
        let mut checked = Checked {
            findings: [check.recipes(), check.wheels()?].concat(),
            inventory: Inventory::of_checkout(&check.comparison),
            reached: HashSet::new(),
        };
        if is_declared {
            let managed = if planner.job().selection(tree) == selection {
                None
            } else {
                Some(planner.read()?)
            };
            drift::report(&planner, managed.as_ref().unwrap_or(&checkout), &mut checked)?;
            checked.findings.extend(check.undeclared());
        }
        Ok(checked)
    };
    let in_repo = |findings: Vec<Finding>| {
        findings.into_iter().map(|finding| finding.repo(&repo.name)).collect()
    };
    match run() {
        Ok(checked) => Ok(Checked { findings: in_repo(checked.findings), ..checked }),
        Err(Failure(faults)) => Err(Failure(in_repo(faults))),
    }
}
