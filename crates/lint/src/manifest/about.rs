//! A licence or homepage that the tools reading our output would refuse.

use base::finding::Finding;
use base::packaging::Dialect;
use base::rules::fleet::INVALID_ABOUT;
use fleet::model::{Fleet, Package};

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let recipes = fleet.repos.iter().flat_map(|repo| &repo.recipes);
    let in_recipe_yaml = recipes
        .filter(|recipe| recipe.dialects.contains(&Dialect::RattlerBuild))
        .flat_map(|recipe| &recipe.outputs)
        .map(|&id| &fleet.packages[id]);
    let wheels = fleet.packages.iter().filter(|package| package.wheel.is_some());
    let mut seen = std::collections::HashSet::new();
    let licenses = in_recipe_yaml.clone().chain(wheels).filter_map(license);
    // One value in `defaults` is one fault, however many packages inherit it.
    licenses
        .chain(in_recipe_yaml.filter_map(homepage))
        .filter(|finding| seen.insert(finding.place.clone()))
        .collect()
}

fn license(package: &Package) -> Option<Finding> {
    let written = package.about.license.as_ref()?;
    let mode = spdx::ParseMode { allow_deprecated: true, ..spdx::ParseMode::STRICT };
    spdx::Expression::parse_mode(written.trim(), mode).err()?;
    let help = match spdx::Expression::canonicalize(written) {
        Ok(Some(meant)) if spdx::Expression::parse(&meant).is_ok() => format!("write `{meant}`"),
        _ => "write an SPDX id such as `Apache-2.0`, or `LicenseRef-Name` for another".to_owned(),
    };
    let message = format!(
        "the licence `{written}` is no SPDX expression, so rattler-build and wheel builds refuse it"
    );
    Some(Finding::new(INVALID_ABOUT, message).help(help).package(&package.key).at(written.at))
}

fn homepage(package: &Package) -> Option<Finding> {
    let written = package.about.homepage.as_ref().filter(|text| !text.contains("://"))?;
    let message = format!("the homepage `{written}` is no URL, so rattler-build refuses it");
    let finding = Finding::new(INVALID_ABOUT, message).help("start it with `https://`");
    Some(finding.package(&package.key).at(written.at))
}
