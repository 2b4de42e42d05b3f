//! The rules about the manifest alone.

mod about;
mod conditions;
mod cudart;
pub(crate) mod dependencies;
mod outputs;
mod versions;

use base::finding::Finding;
use fleet::model::Fleet;

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let rules = [
        cudart::check,
        dependencies::check,
        conditions::check,
        about::check,
        outputs::check,
        versions::check,
    ];
    rules.iter().flat_map(|rule| rule(fleet)).chain(fleet.matrix.findings()).collect()
}
