//! What cannot be judged, because a sparse checkout leaves out a file that has a say in it.

use std::collections::HashSet;

use base::requirement::names::identity;
use base::rules::checkout::MANUAL_STEP;
use base::tree::Tree;
use fleet::model::Managed;
use formats::{Checkout, VERSION_FILE};

use super::{Comparison, Drift, Job, Remedy, Subject};

fn is_unread(tree: &dyn Tree, checkout: &Checkout, path: &str) -> bool {
    tree.is_left_out(path) || checkout.passed_over.iter().any(|own| own == path)
}

/// The dependencies for which a wheel that was not read has a spec of its own. Without its
/// `pyproject.toml`, nothing shows which entries of `dependencies.yaml` are that wheel's.
pub(super) fn own_specs(job: Job<'_>, tree: &dyn Tree, checkout: &Checkout) -> HashSet<String> {
    let packages = job.renderer.fleet.packages_of(job.repo).iter();
    let unread = packages.filter(|package| {
        package.pyproject_path().is_some_and(|path| is_unread(tree, checkout, &path))
    });
    let needs = unread.flat_map(|package| package.run.conda.iter().chain(&package.run.wheel));
    let own = needs.filter(|needed| needed.has_own_spec);
    own.map(|needed| identity(&job.repo.toolkits[0].fill(&needed.name))).collect()
}

impl Comparison<'_> {
    pub(super) fn hold_back_the_unknown(&self, drifts: &mut Vec<Drift>) {
        // A file that was not read is not missing.
        drifts.retain(|drift| !is_unread(self.tree, self.checkout, &drift.path));
        if self.repo.manages(Managed::Release) || !self.tree.is_left_out(VERSION_FILE) {
            return;
        }
        let adds_entries = |drift: &&mut Drift| {
            drift.stage().is_some()
                && matches!(drift.subject, Subject::Missing { .. } | Subject::Product)
        };
        for drift in drifts.iter_mut().filter(adds_entries) {
            let help = "a new entry may need the release in VERSION, which the sparse checkout leaves out: include that file, and render again";
            drift.remedy = Remedy::Tell(MANUAL_STEP, help.to_owned());
        }
    }
}
