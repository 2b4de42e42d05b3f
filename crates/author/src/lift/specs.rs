//! Specs. Most entries of a repo decide its pin; those that still differ become exceptions.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use base::finding::Finding;
use base::packaging::CUDA_VERSION;
use base::requirement::{Format, cuda_major_in};
use fleet::model::{Managed, Pin};
use formats::{Role, Site};
use reconcile::drift::{Judged, Verdict};

use super::entries::{Entries, differs, entries, is_oldest_pin, majority, stated};
use super::{Round, View, contradiction, exceptions, put};
use crate::edit::{ANY, Data, KeyPath, SpecTable, below, key_path};

/// Gives each dependency that has a spec anywhere a pin: the fleet's if several repos share the
/// spec, and otherwise each repo's own.
pub fn add_pins(round: &Round<'_>, data: &mut Data) {
    let all = entries(round);
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entries in
        all.iter().filter(|entries| ![CUDA_VERSION, "python"].contains(&entries.key.as_str()))
    {
        let sites = || {
            entries
                .judged
                .iter()
                .map(|judged| judged.site)
                .filter(|site| site.role() != Role::Export && !is_oldest_pin(site))
        };
        // A bare entry takes no spec while another has one, and a recipe's takes none unless it is shipped.
        let has_spec = sites().any(|site| !site.list.syntax.is_recipe() && !site.is_bare());
        let votes = |site: &&Site| {
            !site.takes_any_version()
                || site.is_shipped()
                || !site.list.syntax.is_recipe() && !has_spec
        };
        if sites()
            .filter(votes)
            .filter(|site| stated(site).is_some())
            .any(|site| !entries.is_release_pin(site))
            && !is_mostly_release_pins(entries)
        {
            let mut table = majority(sites().filter(votes), &SpecTable::default());
            let bare: Vec<_> = Format::ALL
                .into_iter()
                .filter(|format| {
                    table.specs.iter().all(|((own, _), spec)| own != format || spec == ANY)
                })
                .collect();
            table.is_closed = entries.are_of_namesake()
                || table.specs.keys().any(|(format, _)| bare.contains(format));
            table.specs.retain(|(format, _), _| !bare.contains(format));
            by_key.entry(&entries.key).or_default().push((entries, table));
        }
    }
    for (key, tables) in by_key {
        // Most repos have the same table, so each is compared with the distinct ones only.
        let mut distinct: Vec<(&SpecTable, usize)> = Vec::new();
        for (_, table) in &tables {
            match distinct.iter_mut().find(|(known, _)| *known == table) {
                Some((_, count)) => *count += 1,
                None => distinct.push((table, 1)),
            }
        }
        let users = |table: &SpecTable| -> usize {
            let is_covered = |other: &SpecTable| {
                other.specs.is_empty() == table.specs.is_empty() && table.covers(other)
            };
            distinct.iter().filter(|(other, _)| is_covered(other)).map(|(_, count)| count).sum()
        };
        let usual = distinct
            .iter()
            .rev()
            .map(|(table, _)| *table)
            .max_by_key(|table| (users(table), table.specs.len()));
        let shared = usual.filter(|table| !table.specs.is_empty() && users(table) > 1);
        // Where all spell a name alike, the pin does too.
        let mut names =
            tables.iter().flat_map(|(entries, _)| &entries.judged).map(|judged| &judged.site.name);
        let first = names.next().filter(|name| {
            round.fleet().by_key(key).is_none()
                && cuda_major_in(name).is_none()
                && Format::Wheel.canonical(name) == *key
        });
        let key = first.filter(|first| names.all(|name| name == *first)).unwrap_or(key);
        match shared {
            Some(table) => data.set(&key_path(["pins", key]), table.written(None)),
            None => tables.iter().filter(|(_, table)| !table.specs.is_empty()).for_each(
                |(entries, table)| {
                    data.set(&below(&round.home(entries.view), &["pins", key]), table.written(None))
                },
            ),
        }
    }
}

fn is_mostly_release_pins(entries: &Entries<'_>) -> bool {
    let shipped =
        || entries.judged.iter().map(|judged| judged.site).filter(|site| site.is_shipped());
    let is_release = |site: &Site| {
        entries.is_release_pin(site) || entries.follows_releases() && site.versions().is_none()
    };
    shipped().any(is_release)
        || shipped().next().is_none() && entries.judged.iter().any(|judged| is_release(judged.site))
}

/// An entry whose spec `lift` would take into the manifest, though no version fits it.
pub fn impossible_edit<'a>(round: &'a Round<'a>) -> Option<(&'a View<'a>, &'a Site)> {
    let is_refused = |judged: &&Judged<'_>| {
        let is_taken =
            differs(judged) || judged.verdict == Verdict::NoOpinion && judged.site.is_shipped();
        is_taken
            && judged.site.versions().is_some_and(|spec| spec.is_impossible(judged.site.format))
    };
    let all = entries(round);
    let mut edited = all.iter().filter(|entries| !entries.is_behind());
    edited.find_map(|entries| Some((entries.view, entries.judged.iter().find(is_refused)?.site)))
}

/// Takes one step for each dependency whose entries differ from the manifest.
pub fn lift(round: &Round<'_>, data: &mut Data) -> Result<(), Finding> {
    let all = entries(round);
    let mut touched = HashSet::new();
    for entries in all.iter().filter(|entries| !entries.is_behind()) {
        if entries.judged.iter().any(|judged| round.is_set_for_fleet(judged.origin))
            || touched.contains(&entries.key)
        {
            continue;
        }
        let is_pin_changed = entries.judged.iter().any(differs)
            && (lift_release(round, data, entries, &all) || lift_pin(round, data, entries, &all)?);
        if !is_pin_changed {
            exceptions::lift(round, data, entries);
        } else if data.get(&below(&entries.view.path(), &["pins", &entries.key])).is_none() {
            touched.insert(entries.key.clone());
        }
    }
    Ok(())
}

/// Changes the pin that the differing entries take their spec from, if most of its entries differ.
fn lift_pin(
    round: &Round<'_>,
    data: &mut Data,
    entries: &Entries<'_>,
    all: &[Entries<'_>],
) -> Result<bool, Finding> {
    let (repo, pins) = (entries.view.repo(), entries.pins());
    let is_at_stake = |pin: &&&Pin| {
        entries.judged.iter().any(|judged| {
            differs(judged) && judged.origin == Some(pin.at) && !is_oldest_pin(judged.site)
        })
    };
    let Some((pin, path)) =
        pins.iter().find(is_at_stake).and_then(|pin| Some((pin, round.resolved.path_at(pin.at)?)))
    else {
        return Ok(false);
    };
    let read = |data: &Data, path: &KeyPath| {
        data.get(path).map(|pin| SpecTable::read(pin, &repo.toolkits)).unwrap_or_default()
    };
    let (old, of_fleet) = (read(data, path), key_path(["pins", &pin.key]));
    let write = |data: &mut Data, path: &KeyPath, table: &SpecTable| {
        put(data, path, table.written(data.get(path)))
    };
    let users = || {
        all.iter().filter(|other| {
            other.key == entries.key
                && other.judged.iter().any(|judged| judged.origin == Some(pin.at))
        })
    };
    if round.is_for_fleet {
        let edited = |entries: &Entries<'_>| {
            majority(
                entries.judged.iter().filter(|judged| differs(judged)).map(|judged| judged.site),
                &old,
            )
        };
        let new = SpecTable { follows_releases: entries.follows_releases(), ..edited(entries) };
        if let Some(other) = all.iter().find(|other| {
            other.key == entries.key && !other.is_behind() && !new.agrees_with(&edited(other))
        }) {
            return Err(contradiction(
                &format!("the spec of {}", pin.key),
                entries.view,
                other.view,
            ));
        }
        write(data, path, &SpecTable::default());
        write(data, &of_fleet, &old.updated(&new));
        return Ok(true);
    }
    let seen = entries.seen(pin.at, &old);
    if old.covers(&seen) {
        return Ok(false);
    }
    let mut agreed = seen.clone();
    let all_agree = users().all(|other| {
        let theirs = other.seen(pin.at, &old);
        let agrees = !other.is_behind() && agreed.agrees_with(&theirs);
        agreed.specs.extend(theirs.specs);
        agrees
    });
    if *path != of_fleet {
        let is_needed = !read(data, &of_fleet).covers(&seen);
        write(data, path, &if is_needed { old.updated(&seen) } else { SpecTable::default() });
    } else if all_agree && !has_unseen_user(round, pin) {
        write(data, path, &old.updated(&agreed));
    } else {
        let mut own = old.updated(&seen);
        own.specs.retain(|(format, _), _| seen.specs.keys().any(|(seen, _)| seen == format));
        write(
            data,
            &below(&entries.view.path(), &["pins", &pin.key]),
            &SpecTable { is_closed: entries.are_of_namesake(), ..own },
        );
    }
    Ok(true)
}

/// Whether a repo with no checkout here may take its spec from a pin of the fleet. For a tool, which
/// no package declares, the manifest cannot tell, and so any of them may.
fn has_unseen_user(round: &Round<'_>, pin: &Pin) -> bool {
    let fleet = round.fleet();
    let origins = |package: &'_ fleet::model::Package| {
        package
            .conda_origins()
            .chain(package.run.wheel.iter().filter_map(|needed| needed.version_at))
            .any(|at| at == pin.at)
    };
    let is_shipped = fleet
        .packages
        .iter()
        .flat_map(|package| package.run.conda.iter().chain(&package.run.wheel))
        .any(|needed| needed.version_at == Some(pin.at));
    round.unseen().any(|repo| {
        let has_own = repo.pins.all.iter().any(|own| {
            own.key == pin.key && own.choices.conda.is_some() && own.choices.wheel.is_some()
        });
        fleet.packages_of(repo).iter().any(origins)
            || !is_shipped && !has_own && repo.manages(Managed::Pins)
    })
}

/// Follows entries that all pin a package to another release than its series has.
fn lift_release(
    round: &Round<'_>,
    data: &mut Data,
    entries: &Entries<'_>,
    all: &[Entries<'_>],
) -> bool {
    let fleet = round.fleet();
    let pinned = |entries: &Entries<'_>| {
        let of_series = entries.judged.iter().filter(|judged| {
            !judged.is_specific && judged.site.versions().is_some_and(|spec| !spec.is_any_version())
        });
        let releases: Vec<_> = of_series
            .map(|judged| judged.site.pinned_release().filter(|_| differs(judged)))
            .collect::<Option<_>>()?;
        releases
            .iter()
            .max_by_key(|release| release.to_string().len())
            .filter(|first| releases.iter().all(|other| other.numbers() == first.numbers()))
            .cloned()
    };
    let has_pin =
        entries.pins().iter().any(|pin| pin.choices.conda.is_some() || pin.choices.wheel.is_some());
    let Some((package, release)) = fleet
        .by_key(&entries.key)
        .map(|id| &fleet.packages[id])
        .zip(pinned(entries))
        .filter(|_| !has_pin)
    else {
        return false;
    };
    let has_own_series = package.repo.is_none()
        && package.series.as_ref().is_some_and(|series| series.owner.is_some());
    let is_needed_by = |other: &fleet::model::Package| {
        other
            .run
            .conda
            .iter()
            .chain(&other.run.wheel)
            .any(|needed| needed.target == Some(package.id))
    };
    let all_agree = all
        .iter()
        .filter(|other| other.key == entries.key)
        .all(|other| pinned(other).is_some_and(|theirs| theirs.numbers() == release.numbers()))
        && !round.unseen().any(|repo| fleet.packages_of(repo).iter().any(is_needed_by));
    if has_own_series && (all_agree || round.is_for_fleet) {
        data.set(&key_path(["external", &package.key, "release"]), release.to_string());
    } else {
        let path = below(&round.home(entries.view), &["pins", &entries.key]);
        let mut pin = data.get(&path).filter(|pin| pin.is_object()).cloned().unwrap_or(json!({}));
        pin["release"] = Value::from(release.to_string());
        data.set(&path, pin);
    }
    true
}
