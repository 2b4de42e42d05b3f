//! What was in use before the edits and is not now: groups and variables. These go too.

use std::collections::HashSet;

use base::packaging::{Release, SettingKey};
use base::path::folder_of;
use base::text::{Edit, Obstacle};
use formats::dependencies::Dependencies;
use formats::recipe::Recipe;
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
        for file in &self.checkout.dependency_files {
            let included = included(file);
            for (index, group) in file.groups.iter().enumerate() {
                if !included.contains(&index) && start.had_in_use(&file.path, &group.name) {
                    drifts.push(unused(
                        &file.path,
                        group.line,
                        &format!("the group {}", group.name),
                        file.remove_group(index),
                    ));
                }
            }
        }
        for recipe in &self.checkout.recipes {
            let in_use = recipe.words_in_use();
            let is_left_over =
                |name: &&str| !in_use.contains(*name) && start.had_in_use(&recipe.path, name);
            drifts.extend(
                recipe
                    .variable_names()
                    .filter(is_left_over)
                    .filter_map(|name| self.unused_variable(recipe, name)),
            );
        }
    }

    fn unused_variable(&self, recipe: &Recipe, name: &str) -> Option<Drift> {
        let mut outputs = self.outputs().filter(|output| output.recipe.path == recipe.path);
        if outputs
            .any(|output| output.build.settings.contains_key(&SettingKey::Context(name.to_owned())))
        {
            return None;
        }
        let what = format!("the variable {name}");
        if recipe.definition_text(name).is_some() {
            return Some(unused(
                &recipe.path,
                recipe.variable(name)?.line,
                &what,
                recipe.remove_variable(name),
            ));
        }
        let (path, line, edit) = recipe.version_variant_removal(name)?;
        let mut beside = self
            .checkout
            .recipes
            .iter()
            .filter(|other| folder_of(&other.path) == folder_of(&recipe.path));
        beside
            .all(|other| !other.words_in_use().contains(name))
            .then(|| unused(path, line, &what, Ok(edit)))
    }
}

fn unused(path: &str, line: usize, what: &str, removal: Result<Edit, Obstacle>) -> Drift {
    let drift =
        Drift::new(Subject::Consequence, path, line, format!("nothing uses {what} any more"));
    drift.edited(Stage::Tidy, format!("{what} goes"), removal)
}
