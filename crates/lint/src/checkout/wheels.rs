//! Hand-written wheels: their loaders and auditwheel excludes.

use base::finding::{Finding, Severity};
use base::packaging::{EXCLUDES_FILE, header};
use base::requirement::Format;
use fleet::model::{Package, WheelBuild};

use super::Check;
use super::excludes::{repair_by_hand, unexcluded};

impl Check<'_> {
    pub(super) fn wheels(&self) -> Result<Vec<Finding>, Finding> {
        let mut findings = Vec::new();
        for (_, product, package) in self.paired.declared_products(Format::Wheel) {
            let Some(wheel) = &package.wheel else { continue };
            let found = [self.loader(package, product)?, self.excludes(package, wheel)?];
            findings
                .extend(found.into_iter().flatten().map(|finding| finding.package(&package.key)));
        }
        Ok(findings)
    }

    /// The direct links; and as a note the others, once there is a generated list that the script ignores.
    fn excludes(&self, package: &Package, wheel: &WheelBuild) -> Result<Vec<Finding>, Finding> {
        let Some(repair) = repair_by_hand(&self.scripts, self.fleet, self.repo, package) else {
            return Ok(Vec::new());
        };
        let is_adopted = self
            .tree
            .read_if_known(&wheel.file(EXCLUDES_FILE))?
            .is_some_and(|text| header::is_generated(&text));
        let below = self.fleet.links_below(Format::Wheel, package);
        let (direct, indirect): (Vec<_>, _) =
            below.into_iter().partition(|link| package.links.wheel.contains(&link.id));
        let note = unexcluded(&repair, package, indirect, false).filter(|_| is_adopted);
        let warning = unexcluded(&repair, package, direct, package.needs_runtime_wheel());
        Ok(warning.into_iter().chain(note.map(|note| note.severity(Severity::Note))).collect())
    }
}
