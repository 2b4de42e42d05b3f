//! Entries that differ from their repo's pin: a package's own spec, `oldest`, `lists` and `except`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use base::requirement::{ClauseKind, Spec};
use fleet::model::{Declaration, Reason, Version};
use formats::{Role, Site};
use reconcile::drift::{Judged, Verdict};

use super::Round;
use super::entries::{Entries, differs, is_oldest_pin, majority, stated};
use crate::edit::{ANY, Data, KeyPath, SpecTable, below, entries};

pub(super) fn lift(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) {
    if lift_own_specs(round, data, entries)
        || !entries.judged.iter().any(differs)
        || lift_rule(round, data, entries)
        || lift_oldest(round, data, entries)
    {
        return;
    }
    add_rules(round, data, entries);
}

/// The table of `sites`, if each has a spec that the manifest can hold, and no two are at odds.
pub(super) fn unanimous(sites: &[&Site]) -> Option<SpecTable> {
    let table = majority(sites.iter().copied(), &SpecTable::default());
    let agrees = |site: &&Site| {
        stated(site).is_some_and(|spec| {
            site.cells.iter().all(|cell| table.has(site.format, cell.cuda, &spec))
        })
    };
    (sites.iter().all(agrees) && !table.specs.is_empty()).then_some(table)
}

/// The requirement by which a site's package declares it.
fn declaration<'a>(entries: &Entries<'a>, judged: &Judged<'_>) -> Option<&'a Declaration> {
    let (package, site) = (entries.view.comparison.package(judged.product)?, judged.site);
    let list = match site.role() {
        Role::Run => &package.run[site.format],
        Role::Constraint => &package.conda.as_ref()?.constraints,
        Role::Host => &package.conda.as_ref()?.host,
        Role::Build => &package.conda.as_ref()?.build,
        _ => return None,
    };
    let is_it = |needed: &&Declaration| {
        site.cells.iter().any(|cell| {
            needed.when.holds(*cell)
                && site.format.identity(&cell.cuda.fill(&needed.name)) == site.identity
        })
    };
    list.iter().filter(is_it).find(|needed| {
        matches!(needed.reason, Reason::Link | Reason::Declared)
            && (site.is_shipped() || needed.has_own_spec)
    })
}

/// An entry in a checkout, and the dependency by which its package declares it.
type Declared<'a> = (&'a Judged<'a>, &'a Declaration);

/// Whether the entry has a spec that only the declaration itself can record.
fn needs_own_spec(entries: &Entries<'_>, (judged, needed): Declared<'_>) -> bool {
    let is_unrecorded = judged.verdict == Verdict::NoOpinion
        && needed.version == Version::Unstated
        && stated(judged.site).is_some_and(|spec| spec != ANY);
    let follows_general_pin = !judged.is_specific && !entries.is_release_pin(judged.site);
    is_unrecorded || differs(judged) && (needed.has_own_spec || follows_general_pin)
}

/// Gives declared dependencies the specs that their entries have, where no pin does. Returns
/// whether the manifest changed.
fn lift_own_specs(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) -> bool {
    let declared: Vec<Declared<'_>> = entries
        .judged
        .iter()
        .filter_map(|judged| Some((judged, declaration(entries, judged)?)))
        .collect();
    let mut edits = BTreeMap::new();
    for (judged, needed) in declared.iter().filter(|one| needs_own_spec(entries, **one)) {
        let Some(package) = entries.view.comparison.package(judged.product) else { continue };
        let Some(path) = round.resolved.path_at(needed.at).map(|path| entries::entry_path(path))
        else {
            continue;
        };
        let Some(entry) = data.get(&path) else { continue };
        if !path.starts_with(&entries.view.package_path(package)) {
            continue;
        }
        let own: Vec<_> =
            declared.iter().copied().filter(|(_, other)| other.at == needed.at).collect();
        let spec = own_spec(round, data, entries, &own).map(|table| table.written(None));
        let edited = entries::with_spec(entry, spec);
        if edited != *entry {
            edits.insert(path, edited);
        }
    }
    let has_changed = !edits.is_empty();
    for (path, entry) in edits {
        data.set(&path, entry);
    }
    has_changed
}

/// The spec that one declaration must state for its entries. A format in which the pin is right
/// keeps following the pin.
fn own_spec(
    round: &Round<'_>,
    data: &Data,
    entries: &Entries<'_>,
    own: &[Declared<'_>],
) -> Option<SpecTable> {
    let where_declared = |(judged, needed): &Declared<'_>| {
        let mut site = judged.site.clone();
        site.cells.retain(|cell| needed.declared_when.holds(*cell));
        site
    };
    let off_pin: Vec<_> = own
        .iter()
        .filter(|(judged, _)| !follows_pin(round, data, entries, judged.site))
        .map(|(judged, _)| judged.site.format)
        .collect();
    let to_state: Vec<_> =
        own.iter().map(where_declared).filter(|site| off_pin.contains(&site.format)).collect();
    let table = unanimous(&to_state.iter().collect::<Vec<_>>())?;
    let is_closed = to_state.len() < own.len();
    Some(SpecTable { is_closed, follows_releases: entries.follows_releases(), ..table })
}

/// Whether a site has the spec that the repo's pin gives it, or none if there is no pin.
fn follows_pin(round: &Round<'_>, data: &Data, entries: &Entries<'_>, site: &Site) -> bool {
    let Some(spec) = stated(site) else {
        return entries.follows_releases() && site.versions().is_none();
    };
    let pins = entries.pins();
    let pin = pins.iter().find(|pin| pin.choices[site.format].is_some());
    let Some(written) = pin.and_then(|pin| data.get(round.resolved.path_at(pin.at)?)) else {
        return spec == ANY;
    };
    let table = SpecTable::read(written, &entries.view.repo().toolkits);
    site.cells.iter().all(|cell| table.has(site.format, cell.cuda, &spec))
}

/// The path of the pin that holds a repo's exceptions, with that pin in its long form.
fn open_pin(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) -> KeyPath {
    let own = below(&entries.view.path(), &["pins", &entries.key]);
    let path = if data.get(&own).is_some() {
        own
    } else {
        below(&round.home(entries.view), &["pins", &entries.key])
    };
    if let Some(spec) = data.get(&path).filter(|pin| pin.is_string()).cloned() {
        data.set(&path, json!({"spec": spec}));
    }
    path
}

/// Removes a key or an item of a pin, and writes what is left in its shortest form.
pub(super) fn remove_from_pin(data: &mut Data, path: &[String]) {
    let Some(depth) =
        path.iter().rposition(|key| ["lists", "except", "oldest"].contains(&key.as_str()))
    else {
        return;
    };
    data.remove(path, path.len() - depth - 1);
    match data.get(&path[..depth]).and_then(Value::as_object).cloned() {
        Some(pin) if pin.is_empty() => _ = data.remove(&path[..depth], 1),
        Some(pin) if pin.len() == 1 && pin.contains_key("spec") => {
            data.set(&path[..depth], pin["spec"].clone())
        }
        _ => {}
    }
}

/// Follows a list that has a spec of its own. If its entries no longer agree, the rule goes, and
/// the next look finds narrower ones.
fn lift_rule(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) -> bool {
    let pins = entries.pins();
    let mut rules = pins.iter().flat_map(|pin| &pin.lists);
    let Some(rule) = rules.find(|rule| {
        entries.judged.iter().any(|judged| {
            differs(judged) && judged.origin == Some(rule.at) && !is_oldest_pin(judged.site)
        })
    }) else {
        return false;
    };
    let Some(path) =
        round.resolved.path_at(rule.at).filter(|path| path.starts_with(&round.home(entries.view)))
    else {
        return false;
    };
    let sites: Vec<_> = entries
        .judged
        .iter()
        .filter(|judged| judged.origin == Some(rule.at) && !is_oldest_pin(judged.site))
        .map(|judged| judged.site)
        .collect();
    match unanimous(&sites).filter(|_| rule.choices.is_some()) {
        Some(table) => data.set(
            path,
            SpecTable { follows_releases: entries.follows_releases(), ..table }.written(None),
        ),
        None => remove_from_pin(data, path),
    }
    true
}

/// Names the oldest version, if all entries that hold one agree and it is not the floor.
fn lift_oldest(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) -> bool {
    let oldest: Vec<_> = entries
        .judged
        .iter()
        .filter(|judged| is_oldest_pin(judged.site) && !judged.is_specific)
        .collect();
    let versions: Vec<_> = oldest
        .iter()
        .filter_map(|judged| judged.site.versions()?.exact_pin()?.version.split('+').next())
        .collect();
    let is_left_to_do = entries
        .judged
        .iter()
        .filter(|judged| differs(judged))
        .all(|judged| is_oldest_pin(judged.site));
    if !is_left_to_do
        || !oldest.iter().any(|judged| differs(judged))
        || versions.iter().any(|version| *version != versions[0])
    {
        return false;
    }
    let path = below(&open_pin(round, data, entries), &["oldest"]);
    let is_new = data.get(&path).and_then(Value::as_str) != Some(versions[0]);
    data.set(&path, versions[0]);
    is_new
}

/// The names by which the manifest can call a site's list, the shortest first.
fn names_of(site: &Site) -> Vec<String> {
    let labels: Vec<_> = site
        .list
        .labels
        .iter()
        .cloned()
        .chain([site.format.to_string()])
        .filter(|label| !label.contains('/'))
        .collect();
    let pairs = labels.iter().enumerate().flat_map(|(index, one)| {
        labels[index + 1..].iter().map(move |other| format!("{one}/{other}"))
    });
    let is_telling =
        |label: &&String| !["conda", "wheel", "recipe", "pyproject"].contains(&label.as_str());
    labels
        .iter()
        .filter(is_telling)
        .cloned()
        .chain(pairs)
        .chain([labels[..labels.len() - 1].join("/"), labels.join("/")])
        .collect()
}

/// Names each list that differs. One that allows a range takes part in later bumps; one that holds
/// a version back is left alone.
fn add_rules(round: &Round<'_>, data: &mut Data, entries: &Entries<'_>) {
    let is_named = |site: &Site, name: &str| name.split('/').all(|label| site.has_label(label));
    let mut pending: Vec<_> =
        entries.judged.iter().filter(|judged| differs(judged)).map(|judged| judged.site).collect();
    if pending.iter().any(|site| !is_oldest_pin(site)) {
        pending.retain(|site| !is_oldest_pin(site));
    }
    let is_at_one_place =
        |one: &Site, other: &Site| (one.path(), one.entry) == (other.path(), other.entry);
    let must_not_be_named = |judged: &&Judged<'_>| {
        let is_immune = judged.site.is_shipped()
            && declaration(entries, judged).is_some_and(|needed| needed.has_own_spec);
        judged.verdict == Verdict::Agrees
            && !is_immune
            && !pending.iter().any(|site| is_at_one_place(site, judged.site))
            && (!is_oldest_pin(judged.site) || is_oldest_pin(pending[0]))
    };
    let others: Vec<_> =
        entries.judged.iter().filter(must_not_be_named).map(|judged| judged.site).collect();
    let has_exact_pin =
        others.iter().all(|site| site.versions().and_then(Spec::exact_pin).is_some());
    let pin = open_pin(round, data, entries);
    while let Some(&first) = pending.first() {
        let named = |name: &String| {
            pending.iter().copied().filter(|site| is_named(site, name)).collect::<Vec<_>>()
        };
        let allows_a_range = |site: &&Site| {
            let is_range = |spec: &Spec| {
                spec.exact_pin().is_none()
                    && (spec.has(ClauseKind::Floor) || !spec.has(ClauseKind::Cap))
            };
            stated(site).is_some() && (has_exact_pin || site.versions().is_some_and(is_range))
        };
        let is_alike = |sites: &[&Site]| {
            !sites.iter().any(allows_a_range)
                || sites.iter().all(allows_a_range) && unanimous(sites).is_some()
        };
        let is_taken = |name: &String| {
            data.get(&below(&pin, &["lists", name])).is_some()
                || data.texts(&below(&pin, &["except"])).contains(name)
        };
        let names = names_of(first);
        let fitting = names.iter().rev().filter(|name| {
            !others.iter().any(|site| is_named(site, name))
                && is_alike(&named(name))
                && !is_taken(name)
        });
        let (name, is_apart) = fitting
            .max_by_key(|name| named(name).len())
            .map_or((&names[names.len() - 1], false), |name| (name, true));
        match unanimous(&named(name)).filter(|_| is_apart && allows_a_range(&first)) {
            Some(table) => data.set(
                &below(&pin, &["lists", name]),
                SpecTable { follows_releases: entries.follows_releases(), ..table }.written(None),
            ),
            None if data.texts(&below(&pin, &["except"])).contains(name) => {}
            None => data.push(&below(&pin, &["except"]), json!(name)),
        }
        pending.retain(|site| !is_named(site, name) && !std::ptr::eq(*site, first));
    }
}
