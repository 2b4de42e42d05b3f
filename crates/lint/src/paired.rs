//! A checkout's products, each paired with the package that the manifest declares for it.

use base::path::folder_of;
use base::requirement::Format;
use fleet::model::{Fleet, Package, Repo};
use formats::{Checkout, Product, Source};

pub struct Paired<'a> {
    pub fleet: &'a Fleet,
    pub repo: &'a Repo,
    pub checkout: &'a Checkout,
    /// The package of each product, if the manifest declares it.
    pub packages: Vec<Option<&'a Package>>,
}

impl<'a> Paired<'a> {
    pub fn new(fleet: &'a Fleet, repo: &'a Repo, checkout: &'a Checkout) -> Self {
        let package = |product| package_of(fleet, repo, checkout, product);
        Self { fleet, repo, checkout, packages: checkout.products.iter().map(package).collect() }
    }

    pub fn package(&self, product: Option<usize>) -> Option<&'a Package> {
        self.packages[product?]
    }

    /// The products that the manifest declares, each with its index and its package.
    pub fn declared_products(
        &self,
        format: Format,
    ) -> impl Iterator<Item = (usize, &'a Product, &'a Package)> {
        let all = self
            .checkout
            .products
            .iter()
            .enumerate()
            .filter(move |(_, product)| product.format == format);
        all.filter_map(|(index, product)| Some((index, product, self.packages[index]?)))
    }
}

/// The package that the manifest declares for a product.
fn package_of<'a>(
    fleet: &'a Fleet,
    repo: &'a Repo,
    checkout: &Checkout,
    product: &Product,
) -> Option<&'a Package> {
    let folder = folder_of(&product.path);
    let Source::Output { recipe, .. } = product.source else {
        let packages = fleet.packages_of(repo).iter();
        return packages
            .into_iter()
            .find(|package| package.wheel.as_ref().is_some_and(|wheel| wheel.path == folder));
    };
    let is_built_here = |package: &&Package| {
        repo.packages.contains(&package.id)
            && package.conda.as_ref().is_some_and(|build| build.recipe == folder)
    };
    // A name that only a builder can work out is no obstacle where there is no other.
    let by_elimination = || {
        let [only] = repo.recipes.iter().find(|declared| declared.folder == folder)?.outputs[..]
        else {
            return None;
        };
        let outputs = checkout.recipes[recipe].parts.iter().filter(|part| part.name.is_some());
        (product.name.contains('{') && outputs.count() == 1).then_some(only)
    };
    let id = fleet.by_name(Format::Conda, &product.name).or_else(by_elimination)?;
    Some(&fleet.packages[id]).filter(is_built_here)
}
