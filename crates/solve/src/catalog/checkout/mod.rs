//! The packages and environments of a checkout, as its files give them.

mod environments;
mod needs;

use std::sync::Arc;

use base::condition::Grid;
use base::finding::{Failure, Finding, Severity};
use base::packaging::Release;
use base::requirement::{Format, cuda_major_in};
use base::tree::Tree;
use fleet::model::{Fleet, Package, Repo};
use formats::{Checkout, Environment, Layout, Product, Role, Site, Source, is_doubtful};

use super::{Build, Needs, Offer};
use crate::need::{Need, Subject};

/// A checkout, read for one Python.
pub(super) struct Read {
    checkout: Checkout,
    environments: Vec<Environment>,
}

impl Read {
    pub fn new(fleet: &Fleet, repo: &Repo, tree: &dyn Tree, grid: &Grid) -> Result<Self, Failure> {
        let mut layout = Layout::read(tree);
        layout.pyprojects.retain(|path| !is_doubtful(path));
        let mut selection = formats::Selection { with_generated: true, ..Default::default() };
        selection.add(&layout);
        selection.environment_files = layout.environment_files;
        selection.recipe_folders.extend(repo.recipes.iter().map(|recipe| recipe.folder.clone()));
        selection
            .pyprojects
            .extend(fleet.packages_of(repo).iter().flat_map(Package::pyproject_path));
        let checkout = Checkout::read(tree, &selection, grid).map_err(|Failure(faults)| {
            Failure(faults.into_iter().map(|fault| fault.repo(&repo.name)).collect())
        })?;
        Ok(Self { environments: checkout.environments(), checkout })
    }

    pub fn versions(&self) -> formats::Versions {
        self.checkout.versions()
    }

    pub fn add(&self, build: Build<'_>, offer: &mut Offer) {
        let checkout = &self.checkout;
        let release = checkout.release.as_ref().unwrap_or(&build.repo.release);
        let unread =
            |fault: &Finding| fault.clone().severity(Severity::Note).repo(&build.repo.name);
        offer.left_out.extend(checkout.unread.iter().map(unread));
        let mut reader = Reader { build, checkout, release, offer, packages: Vec::new() };
        for product in &checkout.products {
            let added = reader.add_product(product);
            reader.packages.push(added);
        }
        if build.is_supported {
            (0..checkout.products.len()).for_each(|index| reader.add_recipe_environments(index));
            let here = self.environments.iter().filter(|own| own.cell == build.cell);
            here.for_each(|environment| reader.add_generated_environment(environment));
            reader.add_other_lists();
        }
    }
}

/// How a list spells the wheels whose names take `-cuNN`.
#[derive(Clone, Copy, PartialEq)]
enum Names {
    /// As a built wheel has them, so that a missing suffix is a mistake.
    AsPublished,
    /// With or without the suffix, as files that are checked in may.
    Either,
}

struct Reader<'a> {
    build: Build<'a>,
    checkout: &'a Checkout,
    release: &'a Release,
    offer: &'a mut Offer,
    /// For each product that is built for the machine, its need for itself.
    packages: Vec<Option<Arc<Need>>>,
}

impl<'a> Reader<'a> {
    fn package_of(&self, product: &Product) -> Option<&'a Package> {
        self.build.fleet.packages_of(self.build.repo).iter().find(|package| match product.format {
            Format::Conda => package.conda.as_ref().is_some_and(|own| own.name == product.name),
            Format::Wheel => package.pyproject_path().is_some_and(|path| path == product.path),
        })
    }

    fn subject(&self, format: Format, name: String) -> Subject {
        let repo = self.build.repo.name.clone();
        Subject { format, is_environment: true, repo, name, package: None }
    }

    fn add_product(&mut self, product: &'a Product) -> Option<Arc<Need>> {
        let (mut build, package) = (self.build, self.package_of(product));
        let has_name = !product.name.is_empty() && !product.name.contains('{');
        let is_wanted = build.scope.formats().any(|format| format == product.format);
        if !has_name || !is_wanted || !build.serves(package, product.format) {
            return None;
        }
        let declared = package.and_then(|package| build.subject_of(package, product.format));
        let (owner, name) = declared.unwrap_or_else(|| {
            let owner = self.subject(product.format, product.name.clone());
            let is_suffixed = matches!(product.source, Source::Wheel { pyproject, .. }
                if self.checkout.pyprojects[pyproject].builds_suffixed());
            let name = if is_suffixed { build.suffixed(&owner.name) } else { owner.name.clone() };
            (Subject { is_environment: false, ..owner }, name)
        });
        let is_checked_in = matches!(product.source, Source::Wheel { feed: None, .. });
        let has_major = || product.sites.iter().any(|site| cuda_major_in(&site.name).is_some());
        // A list that is checked in is read for one toolkit. Unless it names that, it is for all.
        if is_checked_in && !has_major() || !build.is_supported && !is_in(product, &build) {
            build.cell.cuda = product.cells.last()?.cuda;
        }
        if !is_in(product, &build) {
            // A recipe that skips the cell builds nothing there, whatever the manifest says.
            if product.format == Format::Conda {
                self.offer.subjects.shift_remove(&owner);
                self.offer.stand_ins.shift_remove(&(Format::Conda, name));
            }
            return None;
        }
        let shipped = product.sites.iter().filter(|site| site.is_shipped());
        let sites = shipped.filter(|site| !site.list.is_shared_build && site.may_hold(build.cell));
        let names = if is_checked_in { Names::Either } else { Names::AsPublished };
        let mut needs = self.needs(&owner, sites, names, Some(product));
        needs.extend(self.run_exports(&owner, product));
        let itself = Need {
            place: Some((product.path.clone(), product.line)),
            ..Need::stand_in(&owner, &name, self.release, package.map(|own| own.at))
        };
        self.offer.add_package(&self.build, itself.clone(), needs);
        Some(Arc::new(itself))
    }

    /// What building against the fleet's packages adds to `run`. Others' run exports are not known.
    fn run_exports(&mut self, owner: &Subject, product: &'a Product) -> Needs {
        let Build { fleet, cell, .. } = self.build;
        let is_exported = |site: &&Site| {
            let package = fleet.by_name(Format::Conda, &site.name).map(|id| &fleet.packages[id]);
            package.is_some_and(|package| package.repo.is_some() && package.has_run_export)
                && site.holds(cell)
                && product.certain_export(&site.name, &site.name, cell).is_some()
        };
        self.needs(owner, product.with_role(Role::Host).filter(is_exported), Names::Either, None)
    }
}

fn is_in(product: &Product, build: &Build<'_>) -> bool {
    product.cells.contains(&build.cell)
}
