//! The lists of `dependencies.yaml` that a Python version chooses: which to copy, and which to remove.

use base::condition::PythonVersion;
use formats::dependencies::{Dependencies, PackageList, Section};

use super::Support;
use crate::drift::selectors::{differs_only_in, is_versioned, list_removal, renumbered};
use crate::drift::{Drift, Stage, Subject};

impl Support<'_> {
    pub(super) fn lists(&self, file: &Dependencies, section: &Section) -> Vec<Drift> {
        // New lists come first, since the ones that go may be their models.
        let missing = self.missing_lists(file, section);
        if missing.is_empty() { self.surplus_lists(file, section) } else { missing }
    }

    fn missing_lists(&self, file: &Dependencies, section: &Section) -> Vec<Drift> {
        let (lists, group) = (&file.lists[section.lists.clone()], &file.groups[section.group].name);
        let mut drifts = Vec::new();
        for (model, old) in lists.iter().filter_map(|list| Some((list, list.python()?))) {
            for python in
                self.supported.iter().filter(|python| self.is_model_for(lists, model, **python))
            {
                let entry = |text: &str| {
                    renumbered(text, |number| {
                        (number == old.to_string()).then(|| python.to_string())
                    })
                };
                let edit = file.copy_list(model, model, ("py", &python.to_string()), entry);
                let message = format!("`{group}` has no list for Python {python}");
                let drift = Drift::new(Subject::Python, &file.path, model.line, message);
                drifts.push(drift.edited(
                    Stage::Versions,
                    format!("lists are added for Python {python}"),
                    edit,
                ));
            }
        }
        drifts
    }

    /// Whether `python` needs a list of its own among `lists`, and that is to be a copy of `model`.
    fn is_model_for(
        &self,
        lists: &[PackageList],
        model: &PackageList,
        python: PythonVersion,
    ) -> bool {
        let kin = lists.iter().filter(|other| differs_only_in("py", model, other));
        let kin: Vec<_> = kin.filter_map(PackageList::python).collect();
        let nearest = kin.iter().filter(|other| **other < python).max().or(kin.iter().min());
        let Some(old) = model.python().filter(|old| Some(old) == nearest && !kin.contains(&python))
        else {
            return false;
        };
        let has_fallback =
            lists.iter().any(|list| list.pattern("py").is_none_or(|pattern| pattern.contains('*')));
        if is_versioned(model, &old.to_string()) {
            self.is_new(python) || kin.iter().all(|other| *other < python)
        } else {
            !has_fallback && (self.is_new(python) || python == self.newest && self.is_behind(old))
        }
    }

    fn surplus_lists(&self, file: &Dependencies, section: &Section) -> Vec<Drift> {
        let group = &file.groups[section.group].name;
        let surplus = |index: usize| {
            let list = &file.lists[index];
            let python = list.python().filter(|python| !self.supported.contains(python))?;
            let message = format!(
                "`{group}` has a list for Python {python}, which the manifest does not support"
            );
            let drift = Drift::new(Subject::Python, &file.path, list.line, message);
            Some(drift.fixed_by(
                Stage::Versions,
                format!("the lists for Python {python} go"),
                list_removal(file, index),
            ))
        };
        section.lists.clone().filter_map(surplus).collect()
    }
}
