//! The rules about the files of one checkout.

pub mod excludes;
mod lists;
mod loaders;
mod pip;
mod recipes;
mod runtime;
mod undeclared;
mod variables;
mod wheels;

use std::cell::OnceCell;

use base::finding::Finding;
use base::rules::checkout::UNREADABLE_ENTRY;
use base::tree::{Link, Tree};
use fleet::model::{Fleet, Repo};
use formats::cmake::Project;
use formats::commands::{self, Script};
use formats::dependencies::Dependencies;
use formats::scripts::{Scripts, is_wheel_script};
use formats::{Site, packaging_links};

use crate::Paired;

pub use undeclared::undeclared;

struct Check<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    paired: &'a Paired<'a>,
    project: Project,
    scripts: Scripts,
    commands: OnceCell<Vec<Script>>,
}

/// The mistakes in a checkout's recipes, lists, loaders and wheel scripts, before any waiver.
pub fn check(paired: &Paired<'_>, tree: &dyn Tree) -> Result<Vec<Finding>, Finding> {
    let check = Check {
        fleet: paired.fleet,
        repo: paired.repo,
        tree,
        paired,
        project: Project::read(tree),
        scripts: Scripts::read(tree, &tree.find(&is_wheel_script)),
        commands: OnceCell::new(),
    };
    let of_recipes = [check.runtimes(), check.variables(), check.recipes()].concat();
    Ok([of_recipes, check.lists(), check.pip_entries(), check.wheels()?, check.unread_links()]
        .concat())
}

impl Check<'_> {
    fn unread_links(&self) -> Vec<Finding> {
        let is_read = |path: &str| self.paired.checkout.files().any(|file| file.path() == path);
        let links = packaging_links(self.tree);
        let unread = links.filter(|link| link.target.is_none() && !is_read(&link.path));
        let note = |link: &Link| {
            Finding::new(
                UNREADABLE_ENTRY,
                "this symlink leaves the checkout, so it was not checked",
            )
            .help("replace the link with the file itself")
            .in_file(&link.path, None)
        };
        unread.map(note).collect()
    }

    /// The scripts and workflows. Few checkouts raise a question that needs them.
    fn commands(&self) -> &[Script] {
        self.commands.get_or_init(|| commands::read_all(self.tree))
    }

    fn sites(&self) -> impl Iterator<Item = &Site> {
        self.paired.checkout.sites().map(|(_, site)| site)
    }

    fn sites_in(&self, file: &Dependencies) -> impl Iterator<Item = &Site> {
        self.sites().filter(|site| site.path() == file.path)
    }

    /// Whether an entry asks for a package of the checkout or the fleet, or for one that has nightlies.
    fn follows_releases(&self, site: &Site) -> bool {
        let known = self.fleet.by_written_name(site.format, &site.name);
        let mut products = self.paired.checkout.products.iter();
        known.map(|id| &self.fleet.packages[id]).is_some_and(|package| package.series.is_some())
            || products.any(|product| product.format.identity(&product.name) == site.identity)
            || self.sites().any(|other| other.identity == site.identity && other.has_alpha_floor())
    }

    /// Names the product's package on a finding, so that the package's waivers count.
    fn of_product(&self, finding: Finding, product: Option<usize>) -> Finding {
        match self.paired.package(product) {
            Some(package) => finding.package(&package.key),
            None => finding,
        }
    }
}
