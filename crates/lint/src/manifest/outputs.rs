//! Outputs of a recipe that the builders would fail on.

use base::finding::Finding;
use base::rules::fleet::UNBUILDABLE;
use base::yaml::is_keyword;
use fleet::model::{Fleet, Package, Recipe};

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let recipes = fleet.repos.iter().flat_map(|repo| &repo.recipes);
    recipes
        .flat_map(|recipe| run_cycles(fleet, recipe))
        .chain(fleet.packages.iter().filter_map(keyword_name))
        .collect()
}

fn run_cycles(fleet: &Fleet, recipe: &Recipe) -> Vec<Finding> {
    let finding = |cycle: Vec<&Package>| {
        let names: Vec<_> =
            cycle.iter().chain(cycle.first()).map(|package| package.key.as_str()).collect();
        let message = format!(
            "outputs of one recipe need each other, so none can be built first: {}",
            names.join(" -> ")
        );
        let finding = Finding::new(UNBUILDABLE, message)
            .help("remove one of these dependencies, or make it a constraint");
        finding.package(&cycle[0].key).at(cycle[0].at)
    };
    fleet.run_cycles(&recipe.outputs).into_iter().map(finding).collect()
}

/// The builders write a package's name into YAML without quotes.
fn keyword_name(package: &Package) -> Option<Finding> {
    let name = package.conda.as_ref().map(|build| &build.name).filter(|name| {
        is_keyword(name)
            && name.len() > 1
            && !name.starts_with(['i', 'I'])
            && !name.eq_ignore_ascii_case("nan")
    })?;
    let message = format!(
        "the builders read the conda name `{name}` as a boolean or a null, and not as a name"
    );
    Some(
        Finding::new(UNBUILDABLE, message)
            .help("give it another with `conda.name`")
            .package(&package.key)
            .at(package.at),
    )
}
