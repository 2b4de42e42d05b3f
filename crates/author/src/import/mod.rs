//! Writes down, as a manifest, what hand-written checkouts say today. The packages and their
//! dependencies come first. The specs and settings are then lifted, as `sync` lifts them.

mod emit;
mod excludes;
mod needs;
mod relate;
mod survey;
mod wheel;

use std::collections::HashSet;

use serde_json::json;

use base::finding::{Failure, Finding, Severity, tidy};
use base::packaging::PYPROJECT_FILE;
use base::parallel;
use base::path::name_of;
use base::rules::checkout::{NOT_IMPORTED, ONE_FORMAT_ONLY, SPEC_MISMATCH};
use base::rules::input::USAGE;
use base::tree::Tree;
use fleet::model::Managed;
use lint::across;
use reconcile::drift::{Drift, Remedy, Subject};
use reconcile::plan::Options;

use crate::edit::{Comments, Data, Resolved, below, key_path};
use crate::lift::{self, Lifter, Round, Source, commonest};

pub use emit::{external, package_settings};
pub use needs::{Form, Need, Role, read as needs};
pub use relate::Relations;
pub use survey::{Found, FoundRepo};

/// Each round settles one more level: pins, overrides, a package's own specs, lists, oldest versions.
const MAX_ROUNDS: usize = 12;

pub struct Checkout<'a> {
    /// The repo's key.
    pub name: String,
    pub github: Option<String>,
    pub tree: &'a dyn Tree,
}

pub struct Imported {
    pub manifest: String,
    /// What the manifest does not express, and the differences between formats that it records.
    pub notes: Vec<Finding>,
}

fn note(path: &str, line: impl Into<Option<usize>>, message: String) -> Finding {
    Finding::new(NOT_IMPORTED, message).in_file(path, line)
}

/// The packages of each checkout, and how they relate. A checkout without any is refused, unless it
/// `may_be_empty`.
pub fn survey(
    checkouts: &[Checkout<'_>],
    may_be_empty: bool,
) -> Result<(Vec<FoundRepo>, Relations), Failure> {
    let (mut repos, mut faults) = (Vec::new(), Vec::new());
    for (checkout, outcome) in
        checkouts.iter().zip(parallel::map(checkouts, parallel::cores(), survey::survey))
    {
        match outcome {
            Ok(repo) if repo.packages.is_empty() && !may_be_empty => {
                let finding = Finding::new(
                    USAGE,
                    format!("{} holds no conda recipe and no wheel that can be read", repo.name),
                );
                let finding = finding
                    .help("name the root of a checkout; for a folder of checkouts, name each one");
                faults.extend(
                    repo.notes
                        .into_iter()
                        .chain([finding])
                        .map(|finding| finding.repo(&checkout.name)),
                );
            }
            Ok(repo) => repos.push(repo),
            Err(Failure(found)) => {
                faults.extend(found.into_iter().map(|finding| finding.repo(&checkout.name)))
            }
        }
    }
    Failure::check(faults)?;
    let relations = relate::relate(&mut repos);
    Ok((repos, relations))
}

/// A manifest of the packages, their links and their dependencies, without any spec.
pub fn outline(
    checkouts: &[Checkout<'_>],
    may_be_empty: bool,
    notes: &mut Vec<Finding>,
) -> Result<(Data, Resolved), Failure> {
    let (repos, relations) = survey(checkouts, may_be_empty)?;
    notes.extend(
        repos.iter().flat_map(|repo| repo.notes.iter().map(|note| note.clone().repo(&repo.name))),
    );
    let mut data = Data(emit::manifest(&repos, &relations));
    let resolved = until_valid(&mut data, notes)?;
    Ok((data, resolved))
}

pub fn import(checkouts: &[Checkout<'_>], options: &Options<'_>) -> Result<Imported, Failure> {
    let mut notes = Vec::new();
    let (mut data, resolved) = outline(checkouts, false, &mut notes)?;
    excludes::drop_derived(&mut data.0, &resolved.fleet);
    let sources: Vec<_> = checkouts
        .iter()
        .map(|checkout| Source {
            repo: checkout.name.clone(),
            tree: checkout.tree,
            behind: HashSet::new(),
            undecided: HashSet::new(),
        })
        .collect();
    let mut lifter = Lifter::new(&sources, options, false);
    let mut step = |data: &mut Data,
                    notes: &mut Vec<Finding>,
                    work: &mut dyn FnMut(&Round<'_>, &mut Data)|
     -> Result<bool, Failure> {
        let (resolved, before) = (until_valid(data, notes)?, data.clone());
        lifter.look(&resolved, |round| work(round, data))?;
        Ok(*data != before)
    };
    let (mut comments, mut last_notes) = (Comments::new(), Vec::new());
    data.set(&key_path(["manage"]), json!(Managed::ALL));
    step(&mut data, &mut notes, &mut |round, data| {
        lift::specs::add_pins(round, data);
        lift::blocks::add_all(round, data);
        lift::versions::add_unlisted_pythons(round, data);
        lift::elsewhere::add_branches(round, data);
    })?;
    step(&mut data, &mut notes, &mut |round, data| {
        last_notes.extend(manage_what_is_true(round, data, Progress::Outlined));
    })?;
    for round in 1..=MAX_ROUNDS {
        let before = data.clone();
        if !step(&mut data, &mut notes, &mut |round, data| _ = lift::specs::lift(round, data))? {
            break;
        }
        if round == MAX_ROUNDS {
            let warning = Finding::new(
                NOT_IMPORTED,
                lift::gave_up("import", &lift::changed_keys(&before, &data)),
            );
            let help = "run `render --check` to see what still differs, and set those keys by hand";
            notes.push(warning.severity(Severity::Warning).help(help));
        }
    }
    step(&mut data, &mut notes, &mut |round, data| {
        last_notes.extend(manage_what_is_true(round, data, Progress::SpecsLifted))
    })?;
    step(&mut data, &mut notes, &mut |round, data| {
        last_notes.extend(lift::elsewhere::add(round, &Vec::from_iter(&round.views), data));
    })?;
    step(&mut data, &mut notes, &mut |round, _| {
        last_notes.extend(remaining_drift(round));
        last_notes.extend(differences(round, &mut comments));
    })?;
    Ok(Imported { manifest: data.print(&comments), notes: tidy([notes, last_notes].concat()) })
}

/// Resolves `data`, after removing each value that the manifest's own checks refuse.
fn until_valid(data: &mut Data, notes: &mut Vec<Finding>) -> Result<Resolved, Finding> {
    loop {
        let (fault, mut path) = match data.resolve() {
            Ok(resolved) => return Ok(resolved),
            Err((Failure(mut faults), path)) => (faults.remove(0), path.unwrap_or_default()),
        };
        // A build option with some of its items would be a value that the recipe does not have.
        let is_option = path.iter().any(|key| key == "settings" || key == "blocks")
            && path.iter().any(|key| key == "build");
        if is_option && path.last().is_some_and(|key| key.parse::<usize>().is_ok()) {
            path.pop();
        }
        let (repo, keys) = match &path[..] {
            [repos, repo, inner @ ..] if repos == "repos" => (Some(repo), inner),
            keys => (None, keys),
        };
        // Nothing can stand in for a whole repo.
        if keys.is_empty() || data.remove(&path, 0).is_none() {
            let message = format!("the checkouts do not make a valid manifest: {}", fault.message);
            return Err(
                Finding::new(fault.rule, message).help(fault.help.clone().unwrap_or_default())
            );
        }
        let keys: Vec<_> =
            keys.iter().map(String::as_str).filter(|key| key.parse::<usize>().is_err()).collect();
        let note = Finding::new(
            NOT_IMPORTED,
            format!("left out of `{}`: {}", keys.join("."), fault.message),
        );
        notes.push(match repo {
            Some(repo) => note.repo(repo),
            None => note,
        });
    }
}

/// The word under `manage` without which `render` would leave a drift alone, if it should go for that.
fn word_in_the_way(drift: &Drift, progress: Progress) -> Option<Managed> {
    let (is_edit, is_lifted) = (drift.stage().is_some(), progress == Progress::SpecsLifted);
    let word = match &drift.subject {
        Subject::Release => Managed::Release,
        Subject::Cuda if is_edit => Managed::Cuda,
        Subject::Python if is_edit => Managed::Python,
        Subject::Block(_) if is_lifted => Managed::Blocks,
        Subject::Spec { role, .. } if is_edit && is_lifted && *role != formats::Role::Run => {
            Managed::Pins
        }
        _ => return None,
    };
    // One stale environment file should not cost the packaging files their word.
    let is_aside =
        formats::is_environment_file(&drift.path) && name_of(&drift.path) != PYPROJECT_FILE;
    Some(if is_aside { Managed::EnvironmentFiles } else { word })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Outlined,
    SpecsLifted,
}

/// Takes each word out of a repo's `manage` that would make `render` change something.
fn manage_what_is_true(round: &Round<'_>, data: &mut Data, progress: Progress) -> Vec<Finding> {
    let mut notes = Vec::new();
    let of_repo = |view: &lift::View<'_>| {
        let mut words = view.repo().managed.clone();
        words.retain(|word| {
            let is_in_the_way = |drift: &&Drift| word_in_the_way(drift, progress) == Some(*word);
            let Some(drift) = view.drifts.iter().find(is_in_the_way) else { return true };
            let message = format!(
                "`manage` lacks `{word}` for {}, since `render` would make a change: {}",
                view.repo().name,
                drift.message
            );
            let note = note(&drift.path, drift.line, message).repo(&view.repo().name);
            notes.push(note.help("add the word once you want that change"));
            false
        });
        words
    };
    let lists: Vec<_> = round.views.iter().map(of_repo).collect();
    let usual = commonest(&lists).unwrap_or_default();
    data.set(&key_path(["manage"]), json!(usual));
    for (view, list) in round.views.iter().zip(lists) {
        let path = below(&view.path(), &["manage"]);
        if list == usual { _ = data.remove(&path, 0) } else { data.set(&path, json!(list)) }
    }
    notes
}

/// Holds the new manifest against its own sources, so that nothing is misread in silence.
fn remaining_drift(round: &Round<'_>) -> Vec<Finding> {
    let mut notes = Vec::new();
    for view in &round.views {
        let of_drift = view.drifts.iter().map(|drift| {
            let outcome = if matches!(drift.remedy, Remedy::Edit { .. }) {
                "`render` would change this file"
            } else {
                "`render` would leave a step here"
            };
            note(&drift.path, drift.line, format!("{outcome}: {}", drift.message))
        });
        let generated =
            view.planner.generated(None).map(|generated| generated.set.changes).unwrap_or_default();
        let of_generated = generated.iter().map(|change| {
            let message = format!(
                "`render` would {} this file: it is generated, from settings that it does not show",
                change.action()
            );
            note(&change.path, change.first_line(), message)
        });
        notes.extend(of_drift.chain(of_generated).map(|note| note.repo(&view.repo().name)));
    }
    notes
}

/// A note and a comment for each difference between a conda package and its wheel. Once it is in the
/// manifest, `lint` takes it to be intended.
fn differences(round: &Round<'_>, comments: &mut Comments) -> Vec<Finding> {
    let fleet = round.fleet();
    let inventories: Vec<_> = round.views.iter().map(|view| view.comparison.inventory()).collect();
    let mut found = across::check(fleet, &inventories, false);
    found.retain(|finding| {
        [SPEC_MISMATCH, ONE_FORMAT_ONLY].contains(&finding.rule)
            && finding.severity > Severity::Note
    });
    for finding in &found {
        let Some((repo, package)) = finding.repo.as_ref().zip(finding.package.as_ref()) else {
            continue;
        };
        comments
            .entry(key_path(["repos", repo, "packages", package]))
            .or_default()
            .push(format!("At import, {}.", finding.message_without_places()));
    }
    let help = "the manifest records this difference, and so `lint` accepts it as long as some version fits both; if it is a mistake, correct the manifest and render";
    found.into_iter().map(|finding| finding.severity(Severity::Note).help(help)).collect()
}
