//! A package's dependencies in one format, which may stand in a list that both formats share.

use serde_json::{Value, json};

use base::requirement::Format;

use super::{Data, KeyPath, below, entries};

/// The paths of a package's entries for `key` in one list. A list that it inherits becomes its own first.
fn find(data: &mut Data, package: &[String], list: &[&str], key: &str) -> Vec<KeyPath> {
    let path = below(package, list);
    let matching = |data: &Data, path: &KeyPath| {
        entries::leaves(data, path)
            .into_iter()
            .filter(|leaf| data.get(leaf).and_then(entries::name_of) == Some(key))
            .collect::<Vec<_>>()
    };
    let has_format = list.len() == 1 || data.get(&below(package, &list[..1])).is_some();
    if let Some(inherited) = data.inherited(package, list).cloned()
        && has_format
        && data.get(&path).is_none()
    {
        data.set(&path, inherited);
    }
    matching(data, &path)
}

/// Removes and returns the entries for `key` that a format gets, from its own list and the shared one.
pub fn take(
    data: &mut Data,
    package: &[String],
    list: &str,
    format: Format,
    key: &str,
) -> Vec<Value> {
    let paths =
        [find(data, package, &[list], key), find(data, package, &[&format.to_string(), list], key)]
            .concat();
    let mut taken: Vec<_> = paths.iter().rev().filter_map(|path| data.remove(path, 0)).collect();
    taken.reverse();
    taken
}

/// Gives one format of a package these entries for `key`, and leaves the other format's as they are.
/// Entries that both have stand in the shared list.
pub fn replace(
    data: &mut Data,
    package: &[String],
    list: &str,
    format: Format,
    key: &str,
    new: Vec<Value>,
) {
    let (before, other) = (data.clone(), format.other());
    let is_in_both = list != "constraints"
        && data
            .get(&below(
                package,
                &[&other.to_string(), if other == Format::Conda { "recipe" } else { "path" }],
            ))
            .is_some();
    let theirs =
        if is_in_both { take(&mut before.clone(), package, list, other, key) } else { Vec::new() };
    let (in_conda, in_wheel) = if format == Format::Conda { (new, theirs) } else { (theirs, new) };
    let bare = |entry: &Value| entries::with_extras(entry, &[]);
    let (shared, own_wheel): (Vec<_>, Vec<_>) = in_wheel
        .into_iter()
        .partition(|entry| !is_in_both || in_conda.iter().any(|other| bare(other) == bare(entry)));
    let (only_conda, own_conda): (Vec<_>, Vec<_>) = in_conda
        .into_iter()
        .filter(|entry| !shared.iter().any(|other| bare(other) == bare(entry)))
        .partition(|_| !is_in_both && list != "constraints");
    for (keys, wanted) in [
        (vec![list], [shared, only_conda].concat()),
        (vec!["conda", list], own_conda),
        (vec!["wheel", list], own_wheel),
    ] {
        let (path, found) = (below(package, &keys), find(data, package, &keys, key));
        found.iter().zip(&wanted).for_each(|(path, entry)| data.set(path, entry.clone()));
        for surplus in found.iter().skip(wanted.len()).rev() {
            if *surplus == path { data.set(&path, json!([])) } else { _ = data.remove(surplus, 0) }
        }
        wanted.into_iter().skip(found.len()).for_each(|entry| data.push(&path, entry));
        if data.inherited(package, &keys).is_none()
            && data.get(&path) == Some(&json!([]))
            && before.get(&path) != Some(&json!([]))
        {
            data.remove(&path, 0);
        }
    }
}
