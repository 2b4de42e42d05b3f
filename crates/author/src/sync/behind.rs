//! Tells a checkout that is behind the manifest from one that people have edited.

use reconcile::drift::About;
use std::collections::HashSet;
use std::path::Path;

use base::finding::{Failure, Finding, Severity, list};
use base::git::Git;
use base::requirement::Format;
use base::rules::campaign::GIT;
use base::rules::checkout::NO_HISTORY;
use base::tree::{Revision, Tree};
use fleet::history::{History, Start};
use formats::{Checkout, Source};
use reconcile::drift::{Comparison, Drift, Topic};
use reconcile::plan::Planner;

use crate::edit::Alteration;
use crate::lift;

/// What the histories show of the differences between a checkout and the manifest.
#[derive(Default)]
pub struct Standing {
    /// Those that `sync` must leave alone.
    pub behind: HashSet<Topic>,
    /// Those that are older than the manifest's history, which therefore cannot explain them.
    pub undecided: HashSet<Topic>,
}

/// Each way in which a checkout differs from a manifest.
fn differences(planner: &Planner<'_>, checkout: &Checkout) -> HashSet<Topic> {
    let drifts = planner.compare(checkout).drifts.into_iter().filter(Drift::is_difference);
    let mut all: HashSet<_> = drifts.map(|drift| drift.topic()).collect();
    let comparison = Comparison::new(planner.job(), planner.tree, checkout);
    for (index, product) in checkout.products.iter().enumerate() {
        let undeclared = product
            .sites
            .iter()
            .filter(|site| site.is_shipped() && !comparison.declares(index, site));
        all.extend(undeclared.map(Topic::of_site));
        if comparison.package(Some(index)).is_none() {
            all.insert(Topic::of_undeclared(product));
        }
    }
    let fleet = planner.renderer.fleet;
    for recipe in planner.repo.recipes.iter().filter(|recipe| planner.lacks_recipe(recipe)) {
        let keys = recipe.outputs.iter().map(|id| &fleet.packages[*id].key);
        all.extend(keys.map(|key| Topic::of_missing_recipe(&recipe.folder, key)));
    }
    for (_, product, package) in comparison.declared_products(Format::Conda) {
        let (Source::Output { recipe, part }, Some(build)) = (product.source, &package.conda)
        else {
            continue;
        };
        let recipe = &checkout.recipes[recipe];
        let stated = recipe
            .script_owners(part)
            .into_iter()
            .chain([part])
            .flat_map(|part| recipe.settings(part).into_keys());
        let unrecorded = stated
            .filter(|key| !build.settings.contains_key(key))
            .map(|key| About::Setting(package.key.clone(), key));
        all.extend(unrecorded.map(|about| Topic { path: recipe.path.clone(), line: None, about }));
    }
    all
}

fn read(planner: &Planner<'_>) -> Result<Checkout, Failure> {
    Checkout::read(planner.tree, &planner.whole_selection(), &planner.repo.grid())
}

/// A checkout is behind where an earlier manifest agrees with it, and it has not agreed with the
/// present one at any time since. `folder` is where the checkout is.
pub fn standing<'a>(
    planner: &Planner<'a>,
    history: &'a History,
    folder: &Path,
) -> Result<Standing, Failure> {
    let mut standing = Standing::default();
    if history.start == Start::NotInGit {
        return Ok(standing);
    }
    let checkout = read(planner)?;
    let mut open = differences(planner, &checkout);
    for version in history.earlier() {
        if open.is_empty() {
            return Ok(standing);
        }
        let Some(fleet) = version.fleet()? else { continue };
        let Some(older) = planner.under(fleet) else { return Ok(standing) };
        let own_reading = if older.repo.grid() == checkout.grid { None } else { read(&older).ok() };
        let theirs = differences(&older, own_reading.as_ref().unwrap_or(&checkout));
        let agreed = open.extract_if(|topic| !theirs.contains(topic)).collect();
        standing.behind.extend(lasting(planner, folder, agreed, version.until)?);
    }
    match history.start {
        Start::CutAt(time) => {
            standing.undecided = lasting(planner, folder, open, time)?;
            standing.behind.extend(standing.undecided.iter().cloned());
        }
        // The checkout wins, as it must for a new manifest. But the history may have been squashed.
        Start::FirstCommit(time) if history.earlier().is_empty() => {
            standing.undecided = lasting(planner, folder, open, time)?;
        }
        _ => {}
    }
    Ok(standing)
}

/// Those of `topics` in which every commit of the checkout since a moment differs from the manifest.
fn lasting(
    planner: &Planner<'_>,
    folder: &Path,
    mut topics: HashSet<Topic>,
    since: i64,
) -> Result<HashSet<Topic>, Failure> {
    if topics.is_empty() {
        return Ok(topics);
    }
    let Some(git) = Git::around(folder)? else { return Ok(topics) };
    for commit in commits_since(&git, &topics, since)? {
        let tree = Revision::new(&git, &commit)?;
        // The folder may only lie inside a repository, and not be a part of it.
        if tree.files().is_empty() {
            continue;
        }
        let then = Planner::new(planner.renderer.fleet, planner.repo, &tree, planner.options);
        let found =
            then.map_err(Failure::from).and_then(|then| Ok(differences(&then, &read(&then)?)));
        let had: HashSet<_> = match found {
            // Lines move from one commit to the next.
            Ok(found) => found.into_iter().map(|topic| (topic.path, topic.about)).collect(),
            Err(failure) if failure.0.iter().any(|fault| fault.rule == GIT) => return Err(failure),
            // A commit with an invalid file shows nothing either way.
            Err(_) => continue,
        };
        // An entry whose file has since been renamed did not agree just because it was elsewhere.
        let was_elsewhere = |Topic { path, line, about }: &Topic| {
            line.is_some() && *about != About::UndeclaredProduct && !tree.files().contains(path)
        };
        topics.retain(|topic| {
            had.contains(&(topic.path.clone(), topic.about.clone())) || was_elsewhere(topic)
        });
        if topics.is_empty() {
            break;
        }
    }
    Ok(topics)
}

/// `HEAD`, and the parent of each commit since a moment that changes a file of `topics`.
fn commits_since(git: &Git, topics: &HashSet<Topic>, since: i64) -> Result<Vec<String>, Finding> {
    let Some(head) = git.find_commit("HEAD")? else { return Ok(Vec::new()) };
    let paths: HashSet<_> =
        topics.iter().map(|Topic { path, .. }| if path.is_empty() { "." } else { path }).collect();
    let commits = git.log(&head, &[], &Vec::from_iter(paths))?.into_iter();
    let parents = commits.filter(|commit| commit.time >= since).filter_map(|commit| commit.parent);
    Ok([head].into_iter().chain(parents).collect())
}

/// Says that the manifest's history is missing, if that has made a difference.
pub fn missing_history(
    history: &History,
    sources: &[lift::Source<'_>],
    alterations: &[Alteration],
) -> Option<Finding> {
    let undecided: Vec<_> = sources.iter().filter(|source| !source.undecided.is_empty()).collect();
    let repos = list(undecided.iter().map(|source| &source.repo), 8);
    let message = match history.start {
        Start::CutAt(_) if !undecided.is_empty() => {
            let message = format!(
                "the manifest is in a shallow clone, whose history is too short to tell whether {repos} is behind or was edited, so those differences are left alone"
            );
            let help = "run `git fetch --unshallow` in the manifest's repository, and sync again";
            return Some(Finding::new(NO_HISTORY, message).help(help));
        }
        _ if alterations.is_empty() => return None,
        Start::NotInGit => {
            "the manifest has no history in git, so every difference is taken to be the checkout's own edit".to_owned()
        }
        _ if undecided.is_empty() => return None,
        _ => format!(
            "the manifest's history is one commit, so whatever differed before that in {repos} is taken to be the checkout's own edit"
        ),
    };
    let help = "check that no change to the manifest has been undone";
    Some(Finding::new(NO_HISTORY, message).severity(Severity::Note).help(help))
}
