//! Mistakes that packaging files show by themselves, whatever the manifest wants: a conda package
//! that differs from its wheel, specs that cannot hold together, and stale release pins.

mod conflicts;
mod graph;
mod inventory;
mod mismatches;
mod python;
mod releases;

pub use inventory::Inventory;

use base::finding::{Finding, Position, Rule};
use fleet::model::Fleet;
use formats::Site;

/// The checkouts at hand, and what the manifest says of the other repos.
struct Workspace<'a> {
    fleet: &'a Fleet,
    inventories: &'a [Inventory],
    /// Whether a person wrote the manifest, so that a difference which it declares is intended.
    is_declared: bool,
}

pub fn check(fleet: &Fleet, inventories: &[Inventory], is_declared: bool) -> Vec<Finding> {
    let workspace = Workspace { fleet, inventories, is_declared };
    let graph = graph::Graph::new(&workspace);
    [workspace.formats(&graph), graph.conflicts(), workspace.releases(), workspace.pythons(&graph)]
        .concat()
}

impl Workspace<'_> {
    /// A finding at a site of `inventory`. `about` tells it from others, wherever its lines move.
    fn finding(
        &self,
        rule: &'static Rule,
        message: String,
        (inventory, site): (&Inventory, &Site),
        about: String,
    ) -> Finding {
        let finding = Finding::new(rule, message).about(about);
        match site.path() {
            "" => finding.at(Position { line: site.line, column: site.entry.1, width: 1 }),
            path => finding.repo(&inventory.repo).in_file(path, site.line),
        }
    }

    /// Where a site is, for a message.
    fn place(&self, inventory: &Inventory, site: &Site) -> String {
        let checkouts = self.inventories.iter().filter(|other| other.is_checkout);
        match site.path() {
            "" => format!("line {} of the manifest", site.line),
            _ if checkouts.count() > 1 => format!("{}/{}", inventory.repo, site.place()),
            _ => site.place(),
        }
    }
}
