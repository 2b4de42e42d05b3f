//! Writes down, as a manifest, what hand-written checkouts say today.

mod emit;
mod excludes;
mod needs;
mod pins;
mod print;
mod prune;
mod relate;
mod survey;
mod wheel;

use crate::finding::{Failure, Finding};
use crate::model::Fleet;
use crate::plan::{self, Options};
use crate::render::Templates;
use crate::rules::checkout::NOT_IMPORTED;
use crate::tree::Tree;

pub struct Checkout<'a> {
    /// The repo's key.
    pub name: String,
    pub github: Option<String>,
    pub tree: &'a dyn Tree,
}

pub struct Imported {
    pub manifest: String,
    /// What the manifest does not express.
    pub notes: Vec<Finding>,
}

fn note(path: &str, line: impl Into<Option<usize>>, message: String) -> Finding {
    Finding::new(NOT_IMPORTED, message).in_file(path, line)
}

pub fn import(checkouts: &[Checkout<'_>]) -> Result<Imported, Failure> {
    let (mut repos, mut faults) = (Vec::new(), Vec::new());
    for checkout in checkouts {
        match survey::survey(checkout) {
            Ok(repo) => repos.push(repo),
            Err(finding) => faults.push(finding.repo(&checkout.name)),
        }
    }
    Failure::check(faults)?;
    let relations = relate::relate(&mut repos);
    let mut notes: Vec<_> = repos
        .iter()
        .flat_map(|repo| repo.notes.iter().map(|note| note.clone().repo(&repo.name)))
        .collect();
    let mut data = emit::manifest(&repos, &relations);
    let fleet = prune::until_valid(&mut data, &mut notes)?;
    excludes::drop_derived(&mut data, &fleet);
    let manifest = print::print(&data);
    notes.extend(differences(&fleet, checkouts)?);
    Ok(Imported { manifest, notes: crate::finding::tidy(notes) })
}

/// Holds the new manifest against its own sources, so that nothing is misread in silence.
fn differences(fleet: &Fleet, checkouts: &[Checkout<'_>]) -> Result<Vec<Finding>, Failure> {
    let templates = Templates::built_in()?;
    let options = Options { templates: &templates, only: &[], cuda: None, adopt: false, year: 0 };
    let mut notes = Vec::new();
    for (repo, checkout) in fleet.repos.iter().zip(checkouts) {
        match plan::checkout(fleet, repo, checkout.tree, &options) {
            Ok(set) => notes.extend(set.changes.iter().map(|change| {
                let what = if change.summary.is_empty() {
                    "it is generated, from settings that it does not show".to_owned()
                } else {
                    change.summary.join("; ")
                };
                note(
                    &change.path,
                    change.first_line(),
                    format!("`render` would {} this file: {what}", change.action()),
                )
                .repo(&repo.name)
            })),
            Err(Failure(refusals)) => notes.extend(
                refusals.into_iter().map(|refusal| refusal.severity(NOT_IMPORTED.severity)),
            ),
        }
    }
    Ok(notes)
}
