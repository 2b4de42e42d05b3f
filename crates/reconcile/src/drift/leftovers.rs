//! What was in use before the edits and is not now: groups and variables. These go too.

use std::collections::HashSet;

use base::packaging::{Release, SettingKey};
use base::path::folder_of;
use base::text::{Splice, lines_of};
use formats::dependencies::Dependencies;
use formats::recipe::Definition;
use formats::{Checkout, Versions};

use super::{Comparison, Drift, Stage, Subject};

/// A checkout before any edit.
#[derive(Default)]
pub struct Start {
    pub release: Option<Release>,
    pub versions: Versions,
    /// Each CUDA major that a `dependencies.yaml` makes environments for, though it has no list for
    /// that major and the generator fails. A change has reached its matrix, and not its lists.
    half_added: HashSet<(String, u32)>,
    /// The included groups and the variables that are read, each with its file.
    in_use: HashSet<(String, String)>,
}

fn included(file: &Dependencies) -> HashSet<usize> {
    file.files.iter().flat_map(|entry| &entry.includes).copied().collect()
}

impl Start {
    pub fn of(checkout: &Checkout) -> Self {
        Self {
            release: checkout.release.clone(),
            versions: checkout.versions(),
            half_added: checkout
                .dependency_files
                .iter()
                .flat_map(|file| {
                    file.majors_without_lists().into_iter().map(|major| (file.path.clone(), major))
                })
                .collect(),
            in_use: HashSet::new(),
        }
    }

    /// Records what is in use. This is put off until there is an edit to make.
    pub fn note_uses(&mut self, checkout: &Checkout) {
        for file in &checkout.dependency_files {
            self.in_use.extend(
                included(file)
                    .into_iter()
                    .map(|group| (file.path.clone(), file.groups[group].name.clone())),
            );
        }
        for recipe in &checkout.recipes {
            self.in_use
                .extend(recipe.words_in_use().into_iter().map(|word| (recipe.path.clone(), word)));
        }
    }

    pub(super) fn lacks_lists(&self, path: &str, major: u32) -> bool {
        self.half_added.contains(&(path.to_owned(), major))
    }

    fn had_in_use(&self, path: &str, name: &str) -> bool {
        self.in_use.contains(&(path.to_owned(), name.to_owned()))
    }
}

impl Comparison<'_> {
    pub(super) fn leftovers(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let mut unused = |path: &str, line: usize, what: String, edit| {
            let drift = Drift::new(
                Subject::Consequence,
                path,
                line,
                format!("nothing uses {what} any more"),
            );
            drifts.push(drift.edited(Stage::Tidy, format!("{what} goes"), edit));
        };
        for file in &self.checkout.dependency_files {
            let included = included(file);
            for (index, group) in file.groups.iter().enumerate() {
                if !included.contains(&index) && start.had_in_use(&file.path, &group.name) {
                    unused(
                        &file.path,
                        group.line,
                        format!("the group {}", group.name),
                        file.remove_group(index),
                    );
                }
            }
        }
        for recipe in &self.checkout.recipes {
            let beside = self
                .checkout
                .recipes
                .iter()
                .filter(|other| folder_of(&other.path) == folder_of(&recipe.path));
            let (own, in_folder): (_, HashSet<_>) =
                (recipe.words_in_use(), beside.flat_map(|other| other.words_in_use()).collect());
            let is_wanted = |name: &str| {
                let mut outputs = self.outputs().filter(|output| output.recipe.path == recipe.path);
                outputs.any(|output| {
                    output.build.settings.contains_key(&SettingKey::Context(name.to_owned()))
                })
            };
            for (name, definition) in &recipe.variables.definitions {
                if own.contains(name) || !start.had_in_use(&recipe.path, name) || is_wanted(name) {
                    continue;
                }
                let what = format!("the variable {name}");
                match definition {
                    // The builders read some variants by themselves, but none that is named so.
                    Definition::Variant(values)
                        if name.ends_with("_version")
                            && !name.contains("compiler")
                            && !name.contains("stdlib")
                            && !in_folder.contains(name) =>
                    {
                        let Some(file) = values
                            .first()
                            .map(|value| &value.file)
                            .filter(|file| !file.is_ci_support())
                        else {
                            continue;
                        };
                        let (document, root) = (&file.document, &file.document.root);
                        let Some(entry) = root.entry(name).filter(|_| root.entries().len() > 1)
                        else {
                            continue;
                        };
                        let mut lines = lines_of(&document.text, &base::yaml::entry_range(entry));
                        lines.start = base::text::above_comments(&document.text, lines.start);
                        let above = &document.text[..lines.start];
                        if above.ends_with("\n\n") || above.ends_with("\n\r\n") {
                            lines.start = base::text::line_start(above, above.len() - 1);
                        } else if lines.start == 0 {
                            lines.start =
                                base::text::line_start(&document.text, entry.0.range.start);
                        }
                        unused(
                            &file.path,
                            document.line(&entry.0),
                            what,
                            Ok(Splice::remove(lines).into()),
                        );
                    }
                    Definition::Context { .. } | Definition::Set { .. } => {
                        let line = recipe.variable(name).map_or(1, |stated| stated.line);
                        unused(&recipe.path, line, what, recipe.remove_variable(name));
                    }
                    _ => {}
                }
            }
        }
    }
}
