//! What one repo builds and asks for, in a form that can be laid beside other repos'.

use std::collections::HashSet;
use std::sync::Arc;

use base::condition::Cell;
use base::packaging::Release;
use base::requirement::Format;
use fleet::model::{Declaration, Fleet, Package, PackageId, Repo, Version};
use formats::{Demand, Environment, List, Product, Role, Site, Source, Syntax};

use crate::Paired;

pub struct Inventory {
    pub repo: String,
    /// False if it stands for a repo that only the manifest describes.
    pub is_checkout: bool,
    pub release: Option<Release>,
    pub(super) products: Vec<Built>,
    pub(super) loose: Vec<Site>,
    pub(super) environments: Vec<Environment>,
    /// The file and line of each site that the manifest names as an exception.
    pub(super) excepted: HashSet<(String, usize)>,
}

pub(super) struct Built {
    pub product: Product,
    pub package: Option<PackageId>,
    /// A wheel's `requires-python`, with its line.
    pub python: Option<(String, usize)>,
}

impl Inventory {
    /// `excepted` has the file and line of each entry that the manifest names as an exception.
    pub fn of_checkout(paired: &Paired<'_>, excepted: HashSet<(String, usize)>) -> Self {
        let checkout = paired.checkout;
        let built = |(index, product): (usize, &Product)| {
            let file = if let Source::Wheel { pyproject, .. } = product.source {
                checkout.pyprojects.get(pyproject)
            } else {
                None
            };
            let python = file
                .and_then(|file| file.required_python())
                .map(|(spec, line)| (spec.to_owned(), line));
            Built {
                product: product.clone(),
                package: paired.package(Some(index)).map(|package| package.id),
                python,
            }
        };

        Self {
            repo: paired.repo.name.clone(),
            is_checkout: true,
            release: checkout.release.clone(),
            products: checkout.products.iter().enumerate().map(built).collect(),
            loose: checkout.loose.clone(),
            environments: checkout.environments(),
            excepted,
        }
    }

    pub fn of_manifest(fleet: &Fleet, repo: &Repo) -> Self {
        let cells = repo.cells();
        let in_formats = fleet
            .packages_of(repo)
            .iter()
            .flat_map(|package| package.formats().map(move |format| (package, format)));
        let built = |(package, format): (&Package, Format)| {
            let name = package.naming[format].as_ref()?.names.first()?.1.clone();
            let constraints = package
                .conda
                .iter()
                .filter(|_| format == Format::Conda)
                .map(|build| (Role::Constraint, &build.constraints));
            let lists = [(Role::Run, &package.run[format])].into_iter().chain(constraints);
            let sites = lists.flat_map(|(role, list)| {
                list.iter()
                    .flat_map(|needed| declared_sites(needed, role, format, &cells))
                    .collect::<Vec<_>>()
            });
            Some(Built {
                product: Product::declared(format, name, cells.clone(), sites.collect()),
                package: Some(package.id),
                python: None,
            })
        };
        Self {
            repo: repo.name.clone(),
            is_checkout: false,
            release: None,
            products: in_formats.filter_map(built).collect(),
            loose: Vec::new(),
            environments: Vec::new(),
            excepted: HashSet::new(),
        }
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = &Site> {
        self.products.iter().flat_map(|built| &built.product.sites).chain(&self.loose)
    }

    pub(super) fn is_excepted(&self, site: &Site) -> bool {
        !self.excepted.is_empty() && self.excepted.contains(&(site.path().to_owned(), site.line))
    }
}

/// A requirement of the manifest as sites, which have no path. Their `entry` holds the column.
fn declared_sites(needed: &Declaration, role: Role, format: Format, cells: &[Cell]) -> Vec<Site> {
    let list = Arc::new(List {
        path: String::new(),
        role,
        syntax: Syntax::Pip,
        labels: Vec::new(),
        is_shared_build: false,
    });
    let at = needed.version_at.unwrap_or(needed.at);
    let mut sites: Vec<Site> = Vec::new();
    for cell in cells.iter().filter(|cell| needed.when.holds(**cell)) {
        let name = cell.cuda.fill(&needed.name);
        let (spec, text) = match &needed.version {
            Version::Spec(spec) => {
                (Demand::Spec(spec.filled(cell.cuda)), format!("{name} {}", spec.filled(cell.cuda)))
            }
            _ => (Demand::Derived, name.clone()),
        };
        match sites.last_mut().filter(|last| last.text == text) {
            Some(last) => last.cells.push(*cell),
            None => sites.push(Site {
                list: list.clone(),
                format,
                line: at.line,
                text,
                identity: format.identity(&name),
                name,
                spec,
                cells: vec![*cell],
                is_certain: true,
                follows_cuda: false,
                slot: Err("it stands in the manifest"),
                entry: (0, at.column),
            }),
        }
    }
    sites
}
