//! Checks of a valid fleet. Everything is reported in one run.

mod about;
mod checkout;
mod conditions;
mod cudart;
mod dependencies;
mod waivers;

pub use waivers::Waivers;

use crate::finding::{Failure, Finding, tidy};
use crate::model::{Fleet, Repo, Scope, Waiver};
use crate::rules;
use crate::tree::Tree;

/// What the manifest alone shows, with its waivers applied and checked.
pub fn fleet(fleet: &Fleet) -> Vec<Finding> {
    conclude(fleet, Vec::new(), &[])
}

/// That, and what these checkouts show.
pub fn with_checkouts(
    fleet: &Fleet,
    checkouts: &[(&Repo, &dyn Tree)],
) -> Result<Vec<Finding>, Failure> {
    let (mut findings, mut faults) = (Vec::new(), Vec::new());
    for (repo, tree) in checkouts {
        match checkout::check(fleet, repo, *tree) {
            Ok(found) => findings.extend(found),
            Err(Failure(found)) => faults.extend(found),
        }
    }
    Failure::check(faults)?;
    Ok(conclude(fleet, findings, &checkouts.iter().map(|(repo, _)| *repo).collect::<Vec<_>>()))
}

fn conclude(fleet: &Fleet, in_checkouts: Vec<Finding>, checked: &[&Repo]) -> Vec<Finding> {
    let all = [
        cudart::check(fleet),
        dependencies::check(fleet),
        conditions::check(fleet),
        about::check(fleet),
        fleet.matrix.findings(),
        in_checkouts,
    ]
    .concat();
    let mut waivers = Waivers::new(fleet);
    let mut findings = waivers.apply(all);
    let saw = |repo: &Repo| checked.iter().any(|checked| checked.name == repo.name);
    let saw_checkouts_of = |scope| match scope {
        Scope::Repo(repo) => saw(&fleet.repos[repo]),
        Scope::Package(id) if let Some(repo) = fleet.repo_of(&fleet.packages[id]) => saw(repo),
        _ => !checked.is_empty() && fleet.repos.iter().all(saw),
    };
    let was_checked = |waiver: &Waiver| {
        rules::fleet::RULES.contains(&waiver.rule)
            || rules::checkout::LINTED.contains(&waiver.rule) && saw_checkouts_of(waiver.scope)
    };
    findings.extend(waivers.faults(was_checked));
    tidy(findings)
}
