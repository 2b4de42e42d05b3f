//! What `render` would change or leave to a person, and what the manifest does not declare.

use super::{Check, Checked};
use crate::checkout::{Checkout, Role, is_doubtful};
use crate::drift::{Remedy, Subject};
use crate::finding::Finding;
use crate::path::folder_of;
use crate::plan::{KEEP_EITHER, Planner};
use crate::requirement::Format;
use crate::requirement::names::identity;
use crate::rules::checkout::{MANIFEST_DRIFT, MANUAL_STEP, UNDECLARED_PACKAGE, WHEEL_DEPENDENCY};

pub fn report(
    planner: &Planner<'_>,
    checkout: &Checkout,
    checked: &mut Checked,
) -> Result<(), Finding> {
    let (found, generated) = (planner.compare(checkout), planner.generated(None)?.set);
    for drift in found.drifts {
        let is_of_wheel = matches!(
            drift.subject,
            Subject::Spec { format: Format::Wheel, role: Role::Run, .. }
                | Subject::Missing { format: Format::Wheel, .. }
                | Subject::Surplus { format: Format::Wheel, .. }
                | Subject::Runtime { format: Format::Wheel, .. }
        ) && [".toml", ".yaml"].iter().any(|ending| drift.path.ends_with(ending));
        let (rule, help) = match &drift.remedy {
            Remedy::Edit { .. } => (MANIFEST_DRIFT, KEEP_EITHER),
            Remedy::Tell(rule, help) => (*rule, help.as_str()),
        };
        let rule = if is_of_wheel && [MANIFEST_DRIFT, MANUAL_STEP].contains(&rule) {
            WHEEL_DEPENDENCY
        } else {
            rule
        };
        checked.findings.push(drift.finding(planner.renderer.fleet, rule, help));
    }
    for change in &generated.changes {
        let finding = Finding::new(
            MANIFEST_DRIFT,
            format!("`render` would {} this generated file", change.action()),
        );
        let finding = finding
            .help("run `rapids-recipegen render`; to keep an edit, make it in the manifest")
            .in_file(&change.path, change.first_line());
        checked.findings.push(match change.packages.first() {
            Some(key) => finding.package(key),
            None => finding,
        });
    }
    checked.reached.extend(found.reached.into_iter().chain(generated.reached));
    Ok(())
}

impl Check<'_> {
    /// The products that the manifest lacks, and the fleet packages that a wheel needs without its saying so.
    pub(super) fn undeclared(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, product) in self.comparison.checkout.products.iter().enumerate() {
            let (name, folder) = (&product.name, folder_of(&product.path));
            let Some(package) = self.comparison.package(Some(index)) else {
                let (message, settings) = match product.format {
                    Format::Conda => (
                        format!(
                            "this recipe builds `{name}`, which the manifest does not declare here"
                        ),
                        format!("conda: {{recipe: {folder}}}"),
                    ),
                    Format::Wheel if is_doubtful(&product.path) || name.is_empty() => continue,
                    Format::Wheel => (
                        format!(
                            "this folder builds the wheel `{name}`, which the manifest does not declare"
                        ),
                        format!("wheel: {{path: {folder}}}"),
                    ),
                };
                let help = format!(
                    "run `rapids-recipegen sync`, or add it to {} with `{settings}`",
                    self.repo.name
                );
                findings.push(
                    Finding::new(UNDECLARED_PACKAGE, message)
                        .help(help)
                        .in_file(&product.path, product.line),
                );
                continue;
            };
            let mut seen = Vec::new();
            for site in product.with_role(Role::Run).filter(|site| site.format == Format::Wheel) {
                let Some(needed) = self
                    .fleet
                    .by_written_name(Format::Wheel, &site.name)
                    .map(|id| &self.fleet.packages[id])
                else {
                    continue;
                };
                let is_declared =
                    package.run.wheel.iter().any(|other| other.target == Some(needed.id))
                        || package.drop.iter().any(|key| identity(key) == identity(&needed.key));
                if needed.repo.is_some() && !is_declared && !seen.contains(&needed.id) {
                    seen.push(needed.id);
                    let message = format!(
                        "the wheel of {} has `{}`, which the manifest does not list",
                        package.key, site.text
                    );
                    let finding = Finding::new(WHEEL_DEPENDENCY, message).help("to keep it, run `rapids-recipegen sync`; to remove it, list it under `drop` and render");
                    findings.push(
                        finding
                            .package(&package.key)
                            .origin(Some(package.at))
                            .in_file(site.path(), site.line),
                    );
                }
            }
        }
        findings
    }
}
