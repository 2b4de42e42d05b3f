//! What one repo builds and asks for, in a form that can be laid beside other repos'.

use std::collections::HashSet;
use std::sync::Arc;

use base::condition::Cell;
use base::packaging::Release;
use base::requirement::Format;
use base::requirement::names::identity;
use base::tree::Tree;
use fleet::model::{Declaration, Fleet, Package, PackageId, Repo, Version};
use formats::sources::Sources;
use formats::{Checkout, Demand, Environment, List, Product, Role, Site, Source, Syntax};

use crate::Paired;

pub struct Inventory {
    pub repo: String,
    /// False if it stands for a repo that only the manifest describes.
    pub is_checkout: bool,
    pub release: Option<Release>,
    pub(super) followed_releases: Vec<Release>,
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
    /// The name and an entry of each extra that a wheel's `pyproject.toml` lists. `None` if its
    /// build works them out.
    pub extras: Option<Vec<(String, String)>>,
    /// A conda package shares those of its wheel.
    pub sources: Option<Arc<Sources>>,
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
            let extras = file.iter().flat_map(|file| file.extras());
            let extras = extras.map(|(extra, entry)| (extra.to_owned(), entry.to_owned()));
            let are_listed = file.is_none_or(|file| !file.is_dynamic("optional-dependencies"));
            Built {
                extras: are_listed.then(|| extras.collect()),
                sources: None,
                product: product.clone(),
                package: paired.package(Some(index)).map(|package| package.id),
                python,
            }
        };

        Self {
            repo: paired.repo.name.clone(),
            is_checkout: true,
            release: checkout.release.clone(),
            followed_releases: checkout.followed_releases.clone(),
            products: checkout.products.iter().enumerate().map(built).collect(),
            loose: checkout.loose.clone(),
            environments: checkout.environments(),
            excepted,
        }
    }

    /// Reads the modules of its Python packages. Without them, no rule looks at imports.
    pub fn read_sources(&mut self, checkout: &Checkout, tree: &dyn Tree) {
        for built in self.products.iter_mut().filter(|built| built.product.format == Format::Wheel)
        {
            built.sources = Sources::read(tree, checkout, &built.product, &[]).map(Arc::new);
        }
        for index in 0..self.products.len() {
            let built = &self.products[index];
            let is_python = built.product.own(Role::Run).any(|site| site.name == "python");
            if built.product.format == Format::Wheel || !is_python {
                continue;
            }
            self.products[index].sources = match self.wheel_of(built) {
                Some(wheel) => wheel.sources.clone(),
                // A second package of the same modules, such as a CPU build, may ship only some.
                None => {
                    let all = self.products.iter().filter_map(|other| other.sources.as_ref());
                    let taken: Vec<_> = all.flat_map(|sources| sources.own.clone()).collect();
                    Sources::read(tree, checkout, &built.product, &taken).map(Arc::new)
                }
            };
        }
    }

    /// The wheel that is the same package as a conda package.
    pub(super) fn wheel_of(&self, conda: &Built) -> Option<&Built> {
        let mut wheels = self.products.iter().filter(|built| built.product.format == Format::Wheel);
        wheels.rfind(|wheel| match conda.package.zip(wheel.package) {
            Some((own, other)) => own == other,
            None => identity(&conda.product.name) == identity(&wheel.product.name),
        })
    }

    /// The run dependencies of all its products, in a form that shows whether one came or went.
    pub fn run_dependencies(&self) -> HashSet<(&str, Format, &str)> {
        let mut all = HashSet::new();
        for Built { product, .. } in &self.products {
            let sites = product.sites.iter().filter(|site| site.is_shipped());
            all.extend(sites.map(|site| (&*product.name, product.format, &*site.identity)));
        }
        all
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
                extras: None,
                sources: None,
            })
        };
        Self {
            repo: repo.name.clone(),
            is_checkout: false,
            release: None,
            followed_releases: Vec::new(),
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
