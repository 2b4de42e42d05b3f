//! What lists for a CUDA version and lists for a Python version have in common.

use base::requirement::Requirement;
use base::text::{Splice, numbers_in};
use base::yaml::Node;
use formats::dependencies::{Dependencies, PackageList};

use super::Action;

/// `text` with each number replaced for which `change` has another.
pub(super) fn renumbered(text: &str, change: impl Fn(&str) -> Option<String>) -> String {
    let splices: Vec<_> = numbers_in(text)
        .filter_map(|range| Some(Splice { text: change(&text[range.clone()])?, range }))
        .collect();
    base::text::splice(text, &splices)
}

fn spec_of(item: &Node) -> Option<&str> {
    Some(Requirement::parse(item.text()?)?.spec)
}

/// Whether a list is pinned to the version that chooses it, as `cuda-version=12.9` is.
pub(super) fn is_versioned(list: &PackageList, version: &str) -> bool {
    list.items()
        .iter()
        .filter_map(spec_of)
        .any(|spec| numbers_in(spec).any(|number| spec[number] == *version))
}

/// Whether two lists have the same selector, but for one key.
pub(super) fn differs_only_in(key: &str, one: &PackageList, other: &PackageList) -> bool {
    let rest = |list: &PackageList| {
        let mut rest: Vec<_> =
            list.selector.iter().filter(|(own, _)| own != key).cloned().collect();
        rest.sort();
        rest
    };
    rest(one) == rest(other)
}

/// The actions that remove one item of `matrices`, or its whole group if nothing else is in it.
pub(super) fn list_removal(file: &Dependencies, list: usize) -> Vec<Action> {
    let group = file.group_of(list);
    let includes = || (0..file.files.len()).filter_map(|entry| file.remove_include(entry, group));
    let edits: Vec<_> = match file.remove_list(list) {
        Some(edit) => vec![Ok(edit)],
        None if includes().next().is_some() => includes().map(Ok).collect(),
        None => vec![file.remove_group(group)],
    };
    edits.into_iter().map(|edit| Action::edit(&file.path, edit)).collect()
}
