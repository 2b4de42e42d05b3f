//! What the manifest says to no effect in a whole workspace.

use std::collections::HashSet;

use super::left_out::whole_repos;
use crate::check::left_behind;

use base::change::Change;
use base::finding::{Finding, Position, list};
use base::requirement::Format;
use base::requirement::family;
use base::rules::checkout::{HIDDEN_PIN, UNMATCHED_TEXT, UNREACHED_PIN};
use base::tree::Tree;
use fleet::model::{Fleet, Managed, Mentioned, Pin, Repo};

/// The pins and `elsewhere` texts that speak for no place in the whole checkouts. The fleet's
/// own are judged only if every repo that builds something is among them.
pub fn unreached(
    fleet: &Fleet,
    checkouts: &[(&Repo, &dyn Tree)],
    reached: &HashSet<Position>,
) -> Vec<Finding> {
    let repos = &whole_repos(fleet, checkouts.iter().copied());
    if repos.is_empty() {
        return Vec::new();
    }
    let is_whole = fleet
        .repos
        .iter()
        .all(|repo| repo.packages.is_empty() || repos.iter().any(|other| other.name == repo.name));
    let of_fleet = is_whole.then_some((None, &fleet.pins, &fleet.mentions));
    let layers = repos.iter().map(|repo| (Some(*repo), &repo.pins, &repo.mentions)).chain(of_fleet);
    let all_mentions = || fleet.repos.iter().flat_map(|repo| &repo.mentions).chain(&fleet.mentions);
    // A run dependency that a file lacks is added or named in a step, so its pin is not ignored.
    let declared: HashSet<_> = repos
        .iter()
        .flat_map(|repo| fleet.packages_of(repo))
        .flat_map(|package| package.formats().flat_map(|format| &package.run[format]))
        .filter_map(|needed| needed.version_at)
        .collect();
    let is_reached = |pin: &Pin| {
        let gives_a_floor = || {
            all_mentions().any(|mention| {
                mention.version == Mentioned::Floor(pin.key.clone())
                    && reached.contains(&mention.at)
            })
        };
        reached.contains(&pin.at)
            || declared.contains(&pin.at)
            || pin.lists.iter().any(|rule| reached.contains(&rule.at))
            || gives_a_floor()
    };
    let mut findings = Vec::new();
    for (repo, pins, mentions) in layers {
        let place = repo.map_or("any checkout", |repo| &repo.name);
        let manages_pins = repo.map_or_else(
            || repos.iter().any(|repo| repo.manages(Managed::Pins)),
            |repo| repo.manages(Managed::Pins),
        );
        for pin in pins.all.iter().filter(|pin| !is_reached(pin)) {
            let help = match manages_pins {
                true => {
                    "check its spelling, and see with `explain` where the name stands; or remove it"
                }
                false => {
                    "add `pins` to `manage`, so that it reaches build and test lists too; or remove it"
                }
            };
            let own = checkouts
                .iter()
                .filter(|(other, _)| repo.is_none_or(|repo| repo.name == other.name));
            findings.push(
                Finding::new(
                    UNREACHED_PIN,
                    format!(
                        "the pin of {} reaches nothing in {place}{}",
                        pin.key,
                        copies(pin, own)
                    ),
                )
                .help(help)
                .at(pin.at),
            );
        }
        for mention in mentions.iter().filter(|mention| !reached.contains(&mention.at)) {
            let files = list(mention.files.iter().map(glob::Pattern::as_str), 4);
            let message = format!("`{}` matches nothing in {files} of {place}", mention.text);
            findings.push(
                Finding::new(UNMATCHED_TEXT, message)
                    .help("correct the text or its `files`, or remove it")
                    .at(mention.at),
            );
        }
    }
    findings
}

/// The end of a message that names the other files which have a spec for a pin's dependency.
fn copies<'a>(pin: &Pin, checkouts: impl Iterator<Item = &'a (&'a Repo, &'a dyn Tree)>) -> String {
    let names = [family(&pin.key)];
    let in_checkout = |(repo, tree): &(&Repo, &dyn Tree)| -> Vec<_> {
        let found = left_behind::mentions(*tree, &names).into_iter();
        found.map(|(path, line, _)| format!("{}/{path}:{line}", repo.name)).collect()
    };
    match &checkouts.flat_map(in_checkout).collect::<Vec<_>>()[..] {
        [] => String::new(),
        places => {
            format!("; its spec stands only in text that is not managed: {}", list(places, 8))
        }
    }
}

/// A note for each repo's own pin that keeps it out of a change which a fleet pin makes elsewhere.
pub fn hidden_pins(
    fleet: &Fleet,
    checkouts: &[(&Repo, &dyn Tree)],
    changes: &[Change],
) -> Vec<Finding> {
    let origins: HashSet<_> = changes
        .iter()
        .flat_map(|change| &change.reasons)
        .filter_map(|reason| reason.origin)
        .collect();
    let mut notes = Vec::new();
    for pin in fleet.pins.all.iter().filter(|pin| origins.contains(&pin.at)) {
        for (repo, _) in checkouts {
            let hides = |own: &&Pin| {
                Format::ALL
                    .into_iter()
                    .any(|format| own.choices[format].is_some() && own.is_for(format, &pin.key))
            };
            for own in repo.pins.all.iter().filter(hides).filter(|own| !origins.contains(&own.at)) {
                let message = format!(
                    "the fleet's pin of {} changes other repos, but not {}, which has a pin of its own",
                    pin.key, repo.name
                );
                notes.push(Finding::new(HIDDEN_PIN, message).help("if it should follow, change or remove this one; `bump pin` changes both").at(own.at));
            }
        }
    }
    notes
}
