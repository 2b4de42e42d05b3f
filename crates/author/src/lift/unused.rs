//! The pins and exceptions that make no difference to any entry.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Value, json};

use base::requirement::{Spec, range};
use fleet::model::{ListRule, Managed, Mentioned, Pin};
use formats::Site;

use super::entries::{Entries, differs, entries, is_oldest_pin};
use super::exceptions::{remove_from_pin, unanimous};
use super::{Round, View, put};
use crate::edit::{Data, KeyPath, SpecTable, below, key_path};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Unused {
    /// A whole pin that no entry takes.
    Pin(KeyPath),
    /// The spec of a repo's pin, which is the one that it would inherit.
    Override(KeyPath),
    /// A pin's `oldest`, or a key of its `lists`.
    Key(KeyPath),
    /// An item of the `except` at this path. It goes by its name, since its index may change.
    Exception(KeyPath, String),
}

/// All that is unused in `data`.
pub fn find(round: &Round<'_>, data: &Data) -> HashSet<Unused> {
    let all = entries(round);
    let in_pins = all.iter().flat_map(|entries| unused_parts(round, data, entries));
    in_pins.chain(unused_pins(round, &all)).collect()
}

/// Removes what is unused, apart from `kept`.
pub fn remove(round: &Round<'_>, data: &mut Data, kept: &HashSet<Unused>) {
    let all = entries(round);
    let settled =
        all.iter().filter(|entries| entries.view.is_whole && !entries.judged.iter().any(differs));
    let in_pins = settled.flat_map(|entries| unused_parts(round, data, entries));
    let found: IndexSet<_> = in_pins.chain(unused_pins(round, &all)).collect();
    for unused in found.into_iter().filter(|unused| !kept.contains(unused)) {
        match unused {
            Unused::Pin(path) => _ = data.remove(&path, 1),
            Unused::Override(path) => {
                put(data, &path, SpecTable::default().written(data.get(&path)))
            }
            Unused::Key(path) => remove_from_pin(data, &path),
            Unused::Exception(list, name) => {
                let items = crate::edit::entries::leaves(data, &list);
                let is_it = |item: &&KeyPath| data.get(item).and_then(Value::as_str) == Some(&name);
                if let Some(item) = items.iter().find(is_it) {
                    remove_from_pin(data, item);
                }
            }
        }
    }
}

/// The pins that no entry, declaration or `elsewhere` text takes, where the checkouts show all that could.
fn unused_pins(round: &Round<'_>, all: &[Entries<'_>]) -> Vec<Unused> {
    let fleet = round.fleet();
    let declared = fleet.packages.iter().flat_map(|package| {
        package
            .conda_origins()
            .chain(package.run.wheel.iter().filter_map(|needed| needed.version_at))
    });
    let used: HashSet<_> =
        all.iter().flat_map(Entries::pins).map(|pin| pin.at).chain(declared).collect();
    let gives_a_floor = |pin: &Pin| {
        let mut mentions =
            fleet.repos.iter().flat_map(|repo| &repo.mentions).chain(&fleet.mentions);
        mentions.any(|mention| mention.version == Mentioned::Floor(pin.key.clone()))
    };
    let shows_all = |view: &View<'_>| {
        view.is_whole && view.repo().manages(Managed::Pins) && view.source.behind.is_empty()
    };
    let views = round.views.iter().filter(|view| shows_all(view));
    let mut pins: Vec<_> = views.flat_map(|view| &view.repo().pins.all).collect();
    if round.unseen().next().is_none() && round.views.iter().all(shows_all) {
        pins.extend(&fleet.pins.all);
    }
    pins.retain(|pin| !used.contains(&pin.at) && !gives_a_floor(pin));
    pins.iter().filter_map(|pin| round.resolved.path_at(pin.at).cloned().map(Unused::Pin)).collect()
}

/// The parts of a repo's own pins that none of its entries needs.
fn unused_parts(round: &Round<'_>, data: &Data, entries: &Entries<'_>) -> Vec<Unused> {
    let (home, toolkits) = (round.home(entries.view), &entries.view.repo().toolkits);
    let table_at = |path: &KeyPath| {
        let table = data.get(path).map(|pin| SpecTable::read(pin, toolkits));
        table.filter(|table| !table.specs.is_empty())
    };
    let mut unused = Vec::new();
    for pin in entries.pins() {
        let Some(path) = round.resolved.path_at(pin.at).filter(|path| path.starts_with(&home))
        else {
            continue;
        };
        let of_fleet = key_path(["pins", &pin.key]);
        let own = table_at(path);
        let inherited = if *path == of_fleet { None } else { table_at(&of_fleet) };
        let base = own.as_ref().or(inherited.as_ref());
        let rules = pin.lists.iter().filter(|rule| is_rule_unused(entries, pin, rule, base));
        for rule in rules.filter_map(|rule| round.resolved.path_at(rule.at)) {
            let except = below(path, &["except"]);
            unused.push(match data.get(rule).and_then(Value::as_str) {
                Some(name) if rule.starts_with(&except) => {
                    Unused::Exception(except, name.to_owned())
                }
                _ => Unused::Key(rule.clone()),
            });
        }
        if is_oldest_unused(entries, pin, base) {
            unused.push(Unused::Key(below(path, &["oldest"])));
        }
        let Some(own) = own.filter(|_| *path != of_fleet) else { continue };
        let by_series = || {
            let fleet = round.fleet();
            let series = fleet.packages[fleet.by_key(&pin.key)?].series.as_ref()?;
            let pin = json!({"release": series.release.to_string()});
            own.follows_releases.then(|| SpecTable::read(&pin, toolkits))
        };
        if inherited.or_else(by_series).is_some_and(|inherited| inherited.covers(&own)) {
            unused.push(Unused::Override(path.clone()));
        }
    }
    unused
}

/// Whether a rule of `lists` or `except` names no list, or says what the pin's spec, `base`, does.
fn is_rule_unused(
    entries: &Entries<'_>,
    pin: &Pin,
    rule: &ListRule,
    base: Option<&SpecTable>,
) -> bool {
    let (own, others): (Vec<_>, Vec<_>) =
        entries.judged.iter().partition(|judged| judged.origin == Some(rule.at));
    let sites: Vec<_> = own.iter().map(|judged| judged.site).collect();
    let is_only_rule = |site: &&Site| {
        pin.lists.iter().filter(|other| other.names(|label| site.has_label(label))).count() == 1
    };
    let says_nothing_new = || {
        unanimous(&sites).zip(base).is_some_and(|(own, base)| base.covers(&own))
            && sites.iter().all(is_only_rule)
            && !others.iter().any(|judged| judged.is_specific)
    };
    sites.is_empty() || rule.choices.is_some() && says_nothing_new()
}

/// Whether a pin's `oldest` is its floor anyway, or no entry holds an oldest version.
fn is_oldest_unused(entries: &Entries<'_>, pin: &Pin, base: Option<&SpecTable>) -> bool {
    let Some(oldest) = &pin.oldest else { return false };
    let mut specs = base.iter().flat_map(|table| table.specs.values());
    specs.all(|spec| {
        Spec::parse(spec).and_then(|spec| range::version(spec.floor()?)) == range::version(oldest)
    }) || !entries.judged.iter().any(|judged| is_oldest_pin(judged.site))
}
