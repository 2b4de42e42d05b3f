//! Removes the pins and exceptions that make no difference any more.

use std::collections::HashSet;

use serde_json::json;

use super::exceptions::{remove_from_pin, unanimous};
use super::specs::{Entries, differs, entries, is_oldest_pin};
use super::{Round, View, put};
use crate::checkout::Site;
use crate::edit::{Data, KeyPath, SpecTable, below, key_path};
use crate::model::Managed;

pub fn remove(round: &Round<'_>, data: &mut Data) {
    let all = entries(round);
    let is_whole = round.unseen().next().is_none()
        && round
            .views
            .iter()
            .all(|view| view.repo().manages(Managed::Pins) && view.source.behind.is_empty());
    for entries in all.iter().filter(|entries| !entries.judged.iter().any(differs)) {
        remove_exceptions(round, data, entries);
    }
    let fleet = round.fleet();
    let declared: HashSet<_> = fleet
        .packages
        .iter()
        .flat_map(|package| {
            package
                .conda_origins()
                .chain(package.run.wheel.iter().filter_map(|needed| needed.version_at))
        })
        .collect();
    let floors: Vec<_> = fleet
        .repos
        .iter()
        .flat_map(|repo| &repo.mentions)
        .chain(&fleet.mentions)
        .map(|mention| &mention.version)
        .collect();
    let used: HashSet<_> = all.iter().flat_map(Entries::pins).map(|pin| pin.at).collect();
    let is_judged =
        |view: &&View<'_>| view.repo().manages(Managed::Pins) && view.source.behind.is_empty();
    let of_repos = round.views.iter().filter(is_judged).flat_map(|view| &view.repo().pins.all);
    for pin in of_repos.chain(fleet.pins.all.iter().filter(|_| is_whole)) {
        let is_unused = !used.contains(&pin.at)
            && !declared.contains(&pin.at)
            && !floors.contains(&&crate::model::Mentioned::Floor(pin.key.clone()));
        if let Some(path) = round.resolved.path_at(pin.at).filter(|_| is_unused) {
            data.remove(path, 1);
        }
    }
}

/// Removes what no entry of the repo needs any more: an override that equals the fleet's pin, and
/// rules that name no list or say what the pin does.
fn remove_exceptions(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) {
    let (home, toolkits) = (round.home(entries.view), &entries.view.repo().toolkits);
    let table_at = |data: &Data, path: &KeyPath| {
        data.get(path)
            .map(|pin| SpecTable::read(pin, toolkits))
            .filter(|table| !table.specs.is_empty())
    };
    for pin in entries.pins() {
        let Some(path) = round.resolved.path_at(pin.at).filter(|path| path.starts_with(&home))
        else {
            continue;
        };
        let of_fleet = key_path(["pins", &pin.key]);
        let inherited = table_at(data, &of_fleet).filter(|_| *path != of_fleet);
        let base = table_at(data, path).or(inherited.clone());
        let mut rules: Vec<_> = pin
            .lists
            .iter()
            .filter_map(|rule| Some((rule, round.resolved.path_at(rule.at)?)))
            .collect();
        // From the back, so that the indexes in `except` stay right.
        rules.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.at));
        for (rule, path) in rules {
            let sites: Vec<_> = entries
                .judged
                .iter()
                .filter(|judged| judged.origin == Some(rule.at))
                .map(|judged| judged.site)
                .collect();
            let is_only_rule = |site: &&Site| {
                pin.lists.iter().filter(|other| other.names(|label| site.has_label(label))).count()
                    == 1
            };
            let says_nothing_new = || {
                unanimous(&sites).zip(base.as_ref()).is_some_and(|(own, base)| base.covers(&own))
                    && sites.iter().all(is_only_rule)
                    && !entries
                        .judged
                        .iter()
                        .any(|judged| judged.is_specific && judged.origin != Some(rule.at))
            };
            if sites.is_empty() || rule.choices.is_some() && says_nothing_new() {
                remove_from_pin(data, path);
            }
        }
        let floors = base.iter().flat_map(|table| table.specs.values()).map(|spec| {
            crate::requirement::clause::floor(spec).and_then(crate::requirement::range::version)
        });
        let is_floor = pin.oldest.as_ref().is_some_and(|oldest| {
            floors.into_iter().all(|floor| floor == crate::requirement::range::version(oldest))
        });
        if pin.oldest.is_some()
            && (is_floor || !entries.judged.iter().any(|judged| is_oldest_pin(judged.site)))
        {
            remove_from_pin(data, &below(path, &["oldest"]));
        }
        let series = round
            .fleet()
            .by_key(&pin.key)
            .and_then(|id| round.fleet().packages[id].series.as_ref());
        let by_series = series.map(|series| {
            SpecTable::read(&json!({"release": series.release.to_string()}), toolkits)
        });
        let is_needless = |own: SpecTable| {
            inherited
                .as_ref()
                .or(by_series.as_ref().filter(|_| own.follows_releases && *path != of_fleet))
                .is_some_and(|inherited| inherited.covers(&own))
        };
        if table_at(data, path).is_some_and(is_needless) {
            put(data, path, SpecTable::default().written(data.get(path)));
        }
    }
}
