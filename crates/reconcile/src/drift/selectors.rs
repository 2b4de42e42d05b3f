//! What lists for a CUDA version and lists for a Python version have in common.

use indexmap::IndexSet;

use base::requirement::Requirement;
use base::text::{Splice, numbers_in};
use formats::dependencies::{Dependencies, PackageList, Section};

use super::{Action, Drift, Subject};

/// `text` with each number replaced for which `change` has another.
pub(super) fn renumbered(text: &str, change: impl Fn(&str) -> Option<String>) -> String {
    let splices: Vec<_> = numbers_in(text)
        .filter_map(|range| Some(Splice { text: change(&text[range.clone()])?, range }))
        .collect();
    base::text::splice(text, &splices)
}

/// Whether a list is pinned to the version that chooses it, as `cuda-version=12.9` is.
pub(super) fn is_versioned(list: &PackageList, version: &str) -> bool {
    list.texts()
        .filter_map(|text| Some(Requirement::parse(text)?.spec))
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

/// A step for each section on which the generator would fail, for some environment that it writes.
/// `subject` says whether to look at the environments for a CUDA version, or at those for a Python.
pub(super) fn unserved_environments(file: &Dependencies, subject: Subject) -> Vec<Drift> {
    let (key, name) = if subject == Subject::Cuda { ("cuda", "CUDA") } else { ("py", "Python") };
    let is_chosen_by_key = |section: &Section| {
        file.lists[section.lists.clone()].iter().any(|list| list.pattern(key).is_some())
    };
    let mut unserved = IndexSet::new();
    for entry in &file.files {
        for context in entry.contexts() {
            let Some(version) = context.get(key) else { continue };
            let chosen =
                entry.outputs().flat_map(|output| file.resolve(&entry.includes, output, &context));
            let failing =
                chosen.filter(|(section, list)| list.is_none() && is_chosen_by_key(section));
            unserved
                .extend(failing.map(|(section, _)| (section.group, section.line, version.clone())));
        }
    }
    let step = |(group, line, version): (usize, usize, String)| {
        let message = format!(
            "`{}` has no list for {name} {version}, so the generator will fail",
            file.groups[group].name
        );
        Drift::new(subject.clone(), &file.path, line, message).step("add one to its `matrices`")
    };
    unserved.into_iter().map(step).collect()
}
