//! A wheel's `requires-python`, beside its siblings' and its dependencies'.

use base::finding::Finding;
use base::requirement::{Format, range};
use base::rules::checkout::PYTHON_MISMATCH;
use formats::{Role, is_doubtful};

use super::graph::Graph;
use super::inventory::Built;
use super::{Inventory, Workspace};

impl<'a> Workspace<'a> {
    pub(super) fn pythons(&self, graph: &Graph<'a>) -> Vec<Finding> {
        let pythons = |built: &Built| range::releases(Format::Wheel, &built.python.as_ref()?.0);
        let mut findings = Vec::new();
        for inventory in self.inventories {
            let wheels =
                inventory.products.iter().filter(|built| !is_doubtful(&built.product.path));
            let wheels: Vec<_> =
                wheels.filter_map(|built| Some((built, pythons(built)?))).collect();
            // Of two that are equally common, the narrower is more likely the one that was updated.
            let usual = wheels.iter().max_by_key(|(_, own)| {
                (
                    wheels.iter().filter(|(_, other)| other == own).count(),
                    wheels.iter().filter(|(_, other)| own.subset_of(other)).count(),
                )
            });
            for (built, own) in &wheels {
                let mut needed = built
                    .product
                    .with_role(Role::Run)
                    .filter(|site| site.is_certain)
                    .filter_map(|site| graph.target(inventory, site));
                let stricter = needed.find(|(other, index)| {
                    pythons(&other.products[*index]).is_some_and(|theirs| !own.subset_of(&theirs))
                });
                let (relation, other) = match (stricter, usual) {
                    (Some((other, index)), _) => {
                        ("which it needs", (other, &other.products[index]))
                    }
                    (None, Some((sibling, theirs))) if theirs != own => {
                        ("in the same repo", (inventory, *sibling))
                    }
                    _ => continue,
                };
                findings.extend(self.python_mismatch((inventory, built), relation, other));
            }
        }
        findings
    }

    fn python_mismatch(
        &self,
        (inventory, built): (&Inventory, &Built),
        relation: &str,
        (theirs, other): (&Inventory, &Built),
    ) -> Option<Finding> {
        let ((spec, line), (other_spec, other_line)) =
            built.python.as_ref().zip(other.python.as_ref())?;
        let (name, other_name) = (&built.product.name, &other.product.name);
        let repo =
            if theirs.repo == inventory.repo { String::new() } else { format!("{}/", theirs.repo) };
        let message = format!(
            "{name} has `requires-python` {spec}, but {other_name}, {relation}, has {other_spec} ({repo}{}:{other_line})",
            other.product.path
        );
        let finding = Finding::new(PYTHON_MISMATCH, message)
            .help("give both the same `requires-python`")
            .about(name.clone());
        let key = built.package.map_or(name, |id| &self.fleet.packages[id].key);
        Some(finding.package(key).repo(&inventory.repo).in_file(&built.product.path, *line))
    }
}
