//! `diff --solve` and `pr open --solve`: what a change makes unsolvable.

use base::finding::{Failure, Finding};
use campaign::Changed;
use fleet::model::Fleet;
use solve::{Catalog, Files, Regression, Scope, Sources, made_unsolvable};

use super::question::sources_of;
use super::unwritten::{as_rendered, in_saved_file};
use crate::cli::checkouts::Opened;
use crate::cli::progress::reporting;
use crate::cli::session::Session;

/// Each side is solved as `render` would leave the checkouts under its manifest.
pub fn of_manifest_change(
    session: &mut Session,
    [old, new]: [&Fleet; 2],
    checkouts: &Opened<'_>,
    repos: &[String],
) -> Result<Vec<Finding>, Failure> {
    let scope = Scope::default();
    let (before, _) = as_rendered(old, &scope, checkouts)?;
    let (after, changes) = as_rendered(new, &scope, checkouts)?;
    let after = after.of_repos(repos);
    let sources = [sources_of(session, old)?, sources_of(session, new)?];
    let regressions = compare(&before, &after, [&sources[0], &sources[1]])?;
    let old_notes = before.left_out();
    let is_new = |note: &Finding| old_notes.iter().all(|old| old.message != note.message);
    let notes = after.left_out().into_iter().filter(is_new);
    let findings = regressions.into_iter().map(|own| own.finding).chain(notes);
    Ok(findings.map(|finding| in_saved_file(finding, &changes)).collect())
}

/// For each repo whose pull request has a part in it, each thing that a campaign makes unsolvable.
pub fn of_campaign(
    [older, fleet]: [&Fleet; 2],
    sources: &Sources,
    clones: &[Changed<'_>],
) -> Result<Vec<(String, Finding)>, Failure> {
    let scope = Scope::default();
    let old_files =
        clones.iter().filter_map(|own| Some((older.repo_named(&own.repo.name)?, own.before)));
    let new_files: Vec<Files<'_>> = clones.iter().map(|own| (own.repo, own.after)).collect();
    let old_files: Vec<Files<'_>> = old_files.collect();
    let before =
        Catalog::new(older, &scope, &old_files)?.without_new_versions(&old_files, &new_files)?;
    let after = Catalog::new(fleet, &scope, &new_files)?;
    let regressions = compare(&before, &after, [sources, sources])?;
    let of_repos =
        |Regression { finding, repos }| repos.into_iter().map(move |repo| (repo, finding.clone()));
    Ok(regressions.into_iter().flat_map(of_repos).collect())
}

fn compare(
    before: &Catalog<'_>,
    after: &Catalog<'_>,
    [old, new]: [&Sources; 2],
) -> Result<Vec<Regression>, Finding> {
    reporting(|| new.progress.to_string(), || made_unsolvable(before, after, [old, new]))
}
