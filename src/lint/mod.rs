//! Checks of a valid fleet. Everything is reported in one run.

mod conditions;
mod cudart;
mod dependencies;
mod waivers;

pub use waivers::Waivers;

use crate::finding::Finding;
use crate::model::Fleet;

/// What the manifest alone shows, before waivers.
fn unwaived(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = cudart::check(fleet);
    findings.extend(dependencies::check(fleet));
    findings.extend(conditions::check(fleet));
    findings
}

/// What the manifest alone shows, with its waivers applied and checked.
pub fn fleet(fleet: &Fleet) -> Vec<Finding> {
    let mut waivers = Waivers::new(fleet);
    let mut findings = waivers.apply(unwaived(fleet));
    findings.extend(waivers.faults(|waiver| crate::rules::fleet::RULES.contains(&waiver.rule)));
    crate::finding::tidy(findings)
}
