//! Tells a checkout that is behind the manifest from one that people have edited.

use std::collections::{HashMap, HashSet};

use crate::checkout::{Checkout, Source};
use crate::drift::{Comparison, Drift, Topic, script_owner};
use crate::finding::Failure;
use crate::model::Fleet;
use crate::plan::Planner;
use crate::requirement::Format;
use crate::tree::Tree;

/// An earlier version of the manifest, and when the next one took its place.
pub struct Earlier {
    pub fleet: Fleet,
    /// In seconds since 1970.
    pub until: i64,
}

/// The revisions of a checkout that were current at some time since a moment, as far as they differ
/// in these files.
pub type Past<'a> = &'a dyn Fn(i64, &[&str]) -> Vec<Box<dyn Tree>>;

/// Each way in which a checkout differs from a manifest, with what it says apart from its line.
fn differences(planner: &Planner<'_>, checkout: &Checkout) -> HashMap<Topic, String> {
    let drifts = planner.compare(checkout).drifts.into_iter().filter(Drift::is_difference);
    let mut all: HashMap<_, _> = drifts.map(|drift| (drift.topic(), drift.message)).collect();
    let comparison = Comparison::new(planner.job(), planner.tree, checkout);
    for (index, product) in checkout.products.iter().enumerate() {
        let undeclared = product
            .sites
            .iter()
            .filter(|site| site.is_shipped() && !comparison.declares(index, site));
        all.extend(undeclared.map(|site| {
            (
                (site.path().to_owned(), Some(site.line), site.identity.clone()),
                format!("{} needs {}", product.name, site.identity),
            )
        }));
        all.extend(comparison.package(Some(index)).is_none().then(|| {
            ((product.path.clone(), Some(product.line), String::new()), product.name.clone())
        }));
    }
    let fleet = planner.renderer.fleet;
    for recipe in planner.repo.recipes.iter().filter(|recipe| planner.lacks_recipe(recipe)) {
        let keys = recipe.outputs.iter().map(|id| &fleet.packages[*id].key);
        all.extend(keys.map(|key| ((recipe.folder.clone(), None, key.clone()), key.clone())));
    }
    for (_, product, package) in comparison.declared_products(Format::Conda) {
        let (Source::Output { recipe, part }, Some(build)) = (product.source, &package.conda)
        else {
            continue;
        };
        let recipe = &checkout.recipes[recipe];
        let stated = script_owner(recipe, part)
            .into_iter()
            .chain([part])
            .flat_map(|part| recipe.settings(part).into_keys());
        let unrecorded = stated
            .filter(|key| !build.settings.contains_key(key))
            .map(|key| format!("{}: {key}", package.key));
        all.extend(unrecorded.map(|what| ((recipe.path.clone(), None, what.clone()), what)));
    }
    all
}

/// The differences that an earlier manifest did not have, and that the checkout has had ever since.
pub fn topics<'a>(
    planner: &Planner<'a>,
    history: &'a [Earlier],
    past: Past<'_>,
) -> Result<HashSet<Topic>, Failure> {
    if history.is_empty() {
        return Ok(HashSet::new());
    }
    let read = |planner: &Planner<'_>| {
        Checkout::read(planner.tree, &planner.whole_selection(), &planner.repo.grid())
    };
    let checkout = read(planner)?;
    let (mut open, mut behind) = (differences(planner, &checkout), HashSet::new());
    for earlier in history {
        let Some(older) = planner.under(&earlier.fleet).filter(|_| !open.is_empty()) else { break };
        let own_reading = if older.repo.grid() == checkout.grid { None } else { read(&older).ok() };
        let theirs = differences(&older, own_reading.as_ref().unwrap_or(&checkout));
        let mut agreed: HashMap<_, _> =
            open.extract_if(|topic, _| !theirs.contains_key(topic)).collect();
        let paths: HashSet<_> = agreed.keys().map(|(path, ..)| path.clone()).collect();
        let revisions = if agreed.is_empty() {
            Vec::new()
        } else {
            past(earlier.until, &paths.iter().map(String::as_str).collect::<Vec<_>>())
        };
        for tree in revisions {
            let Ok(then) =
                Planner::new(planner.renderer.fleet, planner.repo, &*tree, planner.options)
            else {
                continue;
            };
            let Ok(checkout) = read(&then) else { continue };
            let had: HashSet<_> = differences(&then, &checkout)
                .into_iter()
                .map(|((path, ..), message)| (path, message))
                .collect();
            agreed.retain(|(path, ..), message| had.contains(&(path.clone(), message.clone())));
        }
        behind.extend(agreed.into_keys());
    }
    Ok(behind)
}
