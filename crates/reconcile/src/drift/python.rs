//! The supported Python versions: lists of `dependencies.yaml`, ranges, classifiers and variables.

use base::condition::PythonVersion;
use base::requirement::Operator;
use base::requirement::Spec;
use base::text::Splice;
use base::yaml::Quotes;
use formats::dependencies::{Dependencies, PackageList, Section};
use formats::pyproject::Pyproject;
use formats::recipe::{Definition, Recipe};
use formats::{CLASSIFIERS, Holds, PYTHON_CLASSIFIER, REQUIRES_PYTHON, Role, python_floor};

use super::selectors::{differs_only_in, is_versioned, list_removal, renumbered};
use super::{Comparison, Drift, Stage, Start, Subject};

impl Comparison<'_> {
    pub(super) fn python_versions(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let known = drifts.len();
        for file in &self.checkout.dependency_files {
            file.sections
                .iter()
                .for_each(|section| self.python_lists(start, file, section, drifts));
        }
        for pyproject in &self.checkout.pyprojects {
            self.python_metadata(start, pyproject, drifts);
        }
        for recipe in &self.checkout.recipes {
            self.python_variables(start, recipe, drifts);
        }
        let mut seen = std::collections::HashSet::new();
        for (_, site) in self
            .checkout
            .sites()
            .filter(|(_, site)| site.name == "python" && site.role() != Role::Versioned)
        {
            let Some((spec, new)) =
                site.versions().and_then(|spec| Some((spec, self.python_range(start, spec)?)))
            else {
                continue;
            };
            let drift = Drift::at(
                Subject::Python,
                site,
                format!("this entry allows Python `{spec}`, but the manifest supports `{new}`"),
            );
            match &site.slot {
                _ if !seen.insert((site.path(), site.line)) => {}
                Ok(slot)
                    if let (Holds::Entry(range), false) =
                        (&slot.holds, site.text.contains('{')) =>
                {
                    let text =
                        format!("{}{new}{}", &site.text[..range.start], &site.text[range.end..]);
                    let splice =
                        Splice { range: slot.range.clone(), text: slot.quotes.around(&text) };
                    drifts.push(drift.edited(
                        Stage::Versions,
                        format!("python becomes {new}"),
                        Ok(splice.into()),
                    ));
                }
                _ => drifts.push(drift.step("change it by hand, where its variable is defined")),
            }
        }
        drifts[known..].iter_mut().for_each(|drift| drift.origin = self.repo.pythons_at);
    }

    /// The supported versions that the checkout did not list before any edit.
    fn new_pythons(&self, start: &Start) -> impl Iterator<Item = PythonVersion> {
        self.repo.pythons.iter().copied().filter(|python| !start.versions.pythons.contains(python))
    }

    /// The range that a spec such as `>=3.10,<3.14` should be, if not itself.
    fn python_range(&self, start: &Start, spec: &Spec) -> Option<Spec> {
        let (oldest, newest) = (self.repo.oldest_python(), self.repo.newest_python());
        let was_oldest = start.versions.pythons.first().or(start.versions.python_floors.first());
        let was_newest = start.versions.pythons.last();
        // A floor above the repo's oldest Python, or a cap below its newest, is that package's own.
        let new = spec.with_versions(|clause| {
            let old = PythonVersion::starting(&clause.version)?;
            let new = match clause.operator {
                Operator::AtLeast | Operator::Compatible
                    if old < oldest || Some(&old) == was_oldest =>
                {
                    oldest
                }
                Operator::Below if was_newest?.next() == old => newest.next(),
                _ => return None,
            };
            (new != old).then(|| new.in_place_of(&clause.version))
        });
        (new != *spec).then_some(new)
    }

    fn python_lists(
        &self,
        start: &Start,
        file: &Dependencies,
        section: &Section,
        drifts: &mut Vec<Drift>,
    ) {
        let (lists, group) = (&file.lists[section.lists.clone()], &file.groups[section.group].name);
        let drift = |list: &PackageList, message| {
            Drift::new(Subject::Python, &file.path, file.document.line(&list.holder), message)
        };
        let has_fallback =
            lists.iter().any(|list| list.pattern("py").is_none_or(|pattern| pattern.contains('*')));
        let known = drifts.len();
        for (model, old) in lists.iter().filter_map(|list| Some((list, list.python()?))) {
            let kin = || {
                lists
                    .iter()
                    .filter(|other| differs_only_in("py", model, other))
                    .filter_map(PackageList::python)
            };
            let is_enumerated = is_versioned(model, &old.to_string());
            let is_missing = |python: &&PythonVersion| {
                let is_new = self.new_pythons(start).any(|new| new == **python)
                    || is_enumerated && kin().all(|other| other < **python);
                let nearest = kin().filter(|other| other < python).max().or(kin().min());
                is_new
                    && nearest == Some(old)
                    && kin().all(|other| other != **python)
                    && (is_enumerated || !has_fallback)
            };
            for python in self.repo.pythons.iter().filter(is_missing) {
                let entry = |text: &str| {
                    renumbered(text, |number| {
                        (number == old.to_string()).then(|| python.to_string())
                    })
                };
                let edit = file.copy_list(model, model, ("py", &python.to_string()), entry);
                let message = format!("`{group}` has no list for Python {python}");
                drifts.push(drift(model, message).edited(
                    Stage::Versions,
                    format!("lists are added for Python {python}"),
                    edit,
                ));
            }
        }
        for index in section.lists.clone().filter(|_| drifts.len() == known).collect::<Vec<_>>() {
            if let Some(python) =
                file.lists[index].python().filter(|python| !self.repo.pythons.contains(python))
            {
                let message = format!(
                    "`{group}` has a list for Python {python}, which the manifest does not support"
                );
                drifts.push(drift(&file.lists[index], message).fixed_by(
                    Stage::Versions,
                    format!("the lists for Python {python} go"),
                    list_removal(file, index),
                ));
            }
        }
    }

    fn python_metadata(&self, start: &Start, file: &Pyproject, drifts: &mut Vec<Drift>) {
        let mut found = |keys: &[&str], message: String, phrase: String, edit| {
            drifts.push(Drift::new(Subject::Python, &file.path, file.line(keys), message).edited(
                Stage::Versions,
                phrase,
                edit,
            ));
        };
        // Some projects repeat the key in the table of a tool.
        let tools = file.get(&["tool"]).and_then(|tools| tools.as_table_like());
        let copies = tools
            .into_iter()
            .flat_map(|tools| tools.iter())
            .map(|(tool, _)| vec!["tool", tool, REQUIRES_PYTHON[1]]);
        for keys in [REQUIRES_PYTHON.to_vec()].into_iter().chain(copies) {
            let Some(spec) = file.string(&keys) else { continue };
            let Some(new) = Spec::parse(spec).and_then(|spec| self.python_range(start, &spec))
            else {
                continue;
            };
            let message =
                format!("`requires-python` is `{spec}`, but the manifest supports `{new}`");
            let edit = file.set(&keys, &new.to_string().into());
            found(&keys, message, format!("requires-python becomes {new}"), edit);
        }
        let classified = file.classified_pythons();
        let floor =
            file.string(&REQUIRES_PYTHON).and_then(|spec| python_floor(&Spec::parse(spec)?));
        let is_missing = |python: &PythonVersion| {
            classified.iter().all(|(_, own)| own != python)
                && floor.is_none_or(|floor| floor <= *python)
        };
        if let (Some((first, _)), Some(python)) =
            (classified.first(), self.new_pythons(start).find(is_missing))
        {
            let place = classified
                .iter()
                .rfind(|(_, own)| *own < python)
                .map_or(*first, |(index, _)| index + 1);
            let edit =
                file.insert_string(&CLASSIFIERS, place, &format!("{PYTHON_CLASSIFIER}{python}"));
            return found(
                &CLASSIFIERS,
                format!("the classifiers lack Python {python}"),
                format!("the classifiers gain Python {python}"),
                edit,
            );
        }
        for (index, python) in
            classified.iter().filter(|(_, python)| !self.repo.pythons.contains(python))
        {
            let message =
                format!("a classifier names Python {python}, which the manifest does not support");
            found(
                &CLASSIFIERS,
                message,
                format!("the classifiers lose Python {python}"),
                Ok(file.remove_string(&CLASSIFIERS, *index)),
            );
        }
    }

    fn python_variables(&self, start: &Start, recipe: &Recipe, drifts: &mut Vec<Drift>) {
        let (oldest, newest) = (self.repo.oldest_python(), self.repo.newest_python());
        for (name, definition) in
            recipe.variables.definitions.iter().filter(|(name, _)| name.starts_with("py"))
        {
            let (path, document, range, quotes) = match definition {
                Definition::Context { value, .. } => (
                    &recipe.path,
                    &recipe.document,
                    value.range.clone(),
                    recipe.document.quotes(value),
                ),
                Definition::Set { literal: Some(range), .. } => {
                    (&recipe.path, &recipe.document, range.clone(), Quotes::Raw)
                }
                Definition::Variant(_) if name == "python" => {
                    self.python_variants(start, recipe, drifts);
                    continue;
                }
                Definition::Variant(values)
                    if let [only] = &values[..]
                        && !only.file.is_ci_support() =>
                {
                    (
                        &only.file.path,
                        &only.file.document,
                        only.node.range.clone(),
                        only.file.document.quotes(&only.node),
                    )
                }
                _ => continue,
            };
            let Some(held) =
                PythonVersion::parse(document.text[range.clone()].trim_matches(['"', '\'']))
            else {
                continue;
            };
            let is_named = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
            let is_supported = self.repo.pythons.contains(&held);
            let wanted = if is_named(&["latest", "newest", "max"])
                && (!is_supported || start.versions.pythons.last() == Some(&held))
            {
                newest
            } else if is_named(&["min", "oldest"])
                && (!is_supported || start.versions.pythons.first() == Some(&held))
            {
                oldest
            } else {
                held
            };
            if wanted != held {
                let message = format!("`{name}` is {held}, but by the manifest it is {wanted}");
                let drift =
                    Drift::new(Subject::Python, path, document.line_at(range.start), message);
                let splice = Splice { range, text: quotes.around(&wanted.to_string()) };
                drifts.push(drift.edited(
                    Stage::Versions,
                    format!("{name} becomes {wanted}"),
                    Ok(splice.into()),
                ));
            }
        }
    }

    /// A variant file's `python`, which has one value for each build.
    fn python_variants(&self, start: &Start, recipe: &Recipe, drifts: &mut Vec<Drift>) {
        for file in recipe.variant_files.iter().filter(|file| !file.is_ci_support()) {
            let document = &file.document;
            let Some((key, list)) = document.root.entry("python") else { continue };
            let values: Vec<_> = list
                .items()
                .iter()
                .map(|item| item.text().and_then(|spec| python_floor(&Spec::parse(spec)?)))
                .collect();
            let drift =
                |message| Drift::new(Subject::Python, &file.path, document.line(key), message);
            let unsupported = values.iter().enumerate().find_map(|(index, value)| {
                Some((index, value.filter(|python| !self.repo.pythons.contains(python))?))
            });
            let missing = self
                .new_pythons(start)
                .find(|python| values.len() > 1 && !values.contains(&Some(*python)));
            let zipped =
                document.root.items_of("zip_keys").iter().flat_map(|keys| keys.descendants());
            let like = |index: usize, python: PythonVersion| {
                renumbered(list.items()[index].text().unwrap_or_default(), |_| {
                    Some(python.to_string())
                })
            };
            let (message, edit) = match (missing, unsupported) {
                (Some(python), _) => {
                    let place = values.iter().take_while(|value| **value < Some(python)).count();
                    let text = document.quotes(&list.items()[0]).around(&like(0, python));
                    (
                        format!("the variants lack Python {python}"),
                        document.insert_item(key, list, place, &[text]),
                    )
                }
                (_, Some((index, python))) => {
                    let edit = match values.len() {
                        1 => document
                            .replace(&list.items()[0], &like(0, self.repo.oldest_python()))
                            .into(),
                        _ => document.remove_item(key, list, index),
                    };
                    (
                        format!(
                            "a variant is for Python {python}, which the manifest does not support"
                        ),
                        Ok(edit),
                    )
                }
                _ => continue,
            };
            drifts.push(
                if values.len() > 1 && zipped.into_iter().any(|key| key.text() == Some("python")) {
                    drift(message)
                        .step("change it by hand, with the keys that `zip_keys` ties to it")
                } else {
                    drift(message).edited(
                        Stage::Versions,
                        "the Python variants follow the manifest".to_owned(),
                        edit,
                    )
                },
            );
        }
    }
}
