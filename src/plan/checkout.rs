//! A checkout: generated files are rendered, and hand-written ones are left to their owners.

use super::{Options, generate, leftovers};
use crate::change::ChangeSet;
use crate::finding::{Failure, Finding};
use crate::model::{Dialect, Fleet, Recipe, Release, Repo, join};
use crate::render::{self, Source, header};
use crate::tree::Tree;

pub fn checkout(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let in_repo = |finding: Finding| finding.repo(&repo.name);
    let release = tree
        .read("VERSION")
        .map_err(in_repo)?
        .and_then(|text| Release::parse(text.trim_start_matches('\u{feff}')));
    let renderer =
        options.renderer(fleet, repo, release.unwrap_or_else(|| repo.release.clone()))?;
    let files = render::planned_files(fleet, repo);
    let mut set = ChangeSet::default();
    for file in files.iter().filter(|file| options.covers(file.source.kind())) {
        let before = tree.read(&file.path).map_err(in_repo)?;
        let is_ours = before.as_deref().is_some_and(header::is_generated)
            || match file.source {
                Source::Recipe(recipe, _) | Source::Variants(recipe) if recipe.generate => true,
                Source::Recipe(recipe, _) | Source::Variants(recipe) => {
                    before.is_none() && !is_hand_written(recipe, tree).map_err(in_repo)?
                }
                Source::Fragment(..) => false,
                Source::Loader(_) => options.adopt || before.is_none(),
                Source::Excludes(_) => options.adopt,
            };
        if is_ours {
            set.record(generate(&renderer, repo, file, before, options.year)?);
        }
    }
    set.changes.extend(leftovers(&repo.name, tree, &files, options));
    Ok(set)
}

fn is_hand_written(recipe: &Recipe, tree: &dyn Tree) -> Result<bool, Finding> {
    for dialect in Dialect::ALL {
        if tree
            .read(&join(&recipe.folder, dialect.file_name()))?
            .is_some_and(|text| !header::is_generated(&text))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
