//! What a checkout builds or needs, and the manifest does not declare.

use std::collections::HashSet;

use base::finding::Finding;
use base::path::folder_of;
use base::requirement::Format;
use base::requirement::names::identity;
use base::rules::checkout::{UNDECLARED_PACKAGE, WHEEL_DEPENDENCY};
use fleet::model::{Fleet, Package, PackageId, Repo};
use formats::{Product, Role, is_doubtful};

use crate::Paired;

pub fn undeclared(paired: &Paired<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, product) in paired.checkout.products.iter().enumerate() {
        match paired.package(Some(index)) {
            Some(package) => findings.extend(unlisted_needs(paired.fleet, product, package)),
            None => findings.extend(unknown_product(paired.fleet, paired.repo, product)),
        }
    }
    findings
}

fn unknown_product(fleet: &Fleet, repo: &Repo, product: &Product) -> Option<Finding> {
    let (name, folder) = (&product.name, folder_of(&product.path));
    let (message, settings) = match product.format {
        Format::Conda => (
            format!("this recipe builds `{name}`, which the manifest does not declare here"),
            format!("conda: {{recipe: {folder}}}"),
        ),
        Format::Wheel if is_doubtful(&product.path) || name.is_empty() => return None,
        Format::Wheel => (
            format!("this folder builds the wheel `{name}`, which the manifest does not declare"),
            format!("wheel: {{path: {folder}}}"),
        ),
    };
    let namesake = fleet.by_written_name(product.format, name);
    let is_built_elsewhere = |id: PackageId| {
        let mut recipes = repo.recipes.iter();
        product.format == Format::Conda && recipes.any(|recipe| recipe.outputs.contains(&id))
    };
    let help = if namesake.is_some_and(is_built_elsewhere) {
        format!(
            "the manifest has one recipe for a package: if it has moved, set `{settings}`; if both build it, waive this rule under `allow`"
        )
    } else {
        format!("run `rapids-recipegen sync`, or add it to {} with `{settings}`", repo.name)
    };
    Some(Finding::new(UNDECLARED_PACKAGE, message).help(help).in_file(&product.path, product.line))
}

/// The fleet's packages that a wheel needs, though the manifest does not say so.
fn unlisted_needs(fleet: &Fleet, product: &Product, package: &Package) -> Vec<Finding> {
    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    for site in product.with_role(Role::Run).filter(|site| site.format == Format::Wheel) {
        let Some(id) = fleet.by_written_name(Format::Wheel, &site.name) else { continue };
        let needed = &fleet.packages[id];
        let is_declared = package.run.wheel.iter().any(|other| other.target == Some(id))
            || package.drop.iter().any(|key| identity(key) == identity(&needed.key));
        if needed.repo.is_none() || is_declared || !seen.insert(id) {
            continue;
        }
        let message = format!(
            "the wheel of {} has `{}`, which the manifest does not list",
            package.key, site.text
        );
        let help = "to keep it, run `rapids-recipegen sync`; to remove it, list it under `drop` and render";
        let finding = Finding::new(WHEEL_DEPENDENCY, message).help(help).package(&package.key);
        findings.push(finding.origin(Some(package.at)).in_file(site.path(), site.line));
    }
    findings
}
