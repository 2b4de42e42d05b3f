//! The files of a checkout that the tool writes whole.

use base::change::ChangeSet;
use base::finding::Finding;
use base::packaging::header;
use base::path::join;
use fleet::model::{Recipe, SharedBuild};
use fleet::render::{self, Planned, Source};
use formats::Layout;
use formats::recipe::{RECIPE_FILES, dialect_of};

use super::{Planner, generate, leftovers, replacement};

pub struct Generated {
    pub set: ChangeSet,
    /// How many files differ, and are left alone because the older manifest renders them alike.
    pub spared: usize,
}

impl<'a> Planner<'a> {
    pub fn generated(&self, older: Option<&Planner<'_>>) -> Result<Generated, Finding> {
        let Self { repo, tree, options, renderer } = self;
        let (files, older_files) = (self.files(), older.map(Planner::files).unwrap_or_default());
        let (mut set, mut spared) = (ChangeSet::default(), 0);
        for file in files.iter().filter(|file| options.covers(file.source.kind())) {
            if self.is_unknown(file) {
                continue;
            }
            let before = tree.read(&file.path)?;
            if !self.is_generated(file, before.as_deref()) {
                continue;
            }
            if let Source::Recipe(recipe, ..) = file.source {
                set.reached.extend(
                    recipe
                        .outputs
                        .iter()
                        .flat_map(|id| renderer.fleet.packages[*id].conda_origins()),
                );
            }
            set.findings.extend(super::unrenderable_settings(renderer.fleet, file));
            let change = generate(renderer, repo, file, before, options.year)?;
            let renders_alike = |older: &Planner<'_>| {
                let same_file = older_files.iter().find(|other| {
                    other.path == file.path && older.is_generated(other, change.before.as_deref())
                });
                same_file.is_some_and(|other| {
                    older.renderer.body(other.source).ok() == renderer.body(file.source).ok()
                })
            };
            // `--adopt` is asked for on the command line, and not by either manifest.
            let is_adopted =
                options.adopt && !change.before.as_deref().is_some_and(header::is_generated);
            if change.before != change.after && !is_adopted && older.is_some_and(renders_alike) {
                spared += 1;
            } else {
                set.record(change);
            }
        }
        let mut removals = leftovers(&repo.name, *tree, &files, options);
        let known = removals.len();
        removals.retain(|removal| {
            older.is_none() || older_files.iter().any(|file| file.path == removal.path)
        });
        spared += known - removals.len();
        set.changes.append(&mut removals);
        for recipe in &repo.recipes {
            set.findings.extend(replacement::losses(self, recipe, &set.changes));
        }
        Ok(Generated { set, spared })
    }

    /// The files that the manifest calls for, at the paths and in the dialects that this checkout has.
    fn files(&self) -> Vec<Planned<'a>> {
        let in_place = |file: Planned<'a>| match file.source {
            Source::Loader(package) => {
                Some(Planned { path: package.loader_path_in(self.tree)?, ..file })
            }
            Source::Recipe(recipe, dialect, _) => {
                let own = self.recipes_in(&recipe.folder);
                let is_hand_written = |(_, text): &(String, String)| !header::is_generated(text);
                if !recipe.generate && !own.is_empty() && own.iter().all(is_hand_written) {
                    return None;
                }
                let models = self.models_for(recipe);
                let is_used =
                    models.is_empty() || models.iter().any(|(path, _)| dialect_of(path) == dialect);
                let shared_build = recipe.shared_build.unwrap_or_else(|| self.shared_build(recipe));
                let existing = own.into_iter().find(|(path, _)| dialect_of(path) == dialect);
                let path = existing.map_or(file.path, |(path, _)| path);
                (is_used || recipe.dialects.len() == 1).then_some(Planned {
                    path,
                    source: Source::Recipe(recipe, dialect, shared_build),
                })
            }
            _ => Some(file),
        };
        render::planned_files(self.renderer.fleet, self.repo)
            .into_iter()
            .filter_map(in_place)
            .collect()
    }

    /// How the recipe in this folder shares a build, or else how the repo's other recipes do.
    fn shared_build(&self, recipe: &Recipe) -> SharedBuild {
        let folders = [recipe].into_iter().chain(&self.repo.recipes).map(|recipe| &recipe.folder);
        let mut texts =
            folders.flat_map(|folder| self.recipes_in(folder)).chain(self.models_for(recipe));
        let of_line = |line: &str| match line.trim_end() {
            "cache:" => Some(SharedBuild::Cache),
            line => line.ends_with("- staging:").then_some(SharedBuild::Staging),
        };
        texts.find_map(|(_, text)| text.lines().find_map(of_line)).unwrap_or_default()
    }

    /// The path and text of each recipe in a folder.
    fn recipes_in(&self, folder: &str) -> Vec<(String, String)> {
        let paths = RECIPE_FILES.map(|name| join(folder, name));
        paths
            .into_iter()
            .filter_map(|path| self.tree.scan(&path).map(|text| (path, text)))
            .collect()
    }

    /// Whether a recipe's folder holds no recipe at all.
    pub fn lacks_recipe(&self, recipe: &Recipe) -> bool {
        self.recipes_in(&recipe.folder).is_empty() && !self.is_left_out(recipe)
    }

    fn is_left_out(&self, recipe: &Recipe) -> bool {
        RECIPE_FILES.iter().any(|name| self.tree.is_left_out(&join(&recipe.folder, name)))
    }

    /// Whether a sparse checkout leaves out the file, or the recipe or project that it belongs to.
    fn is_unknown(&self, file: &Planned<'_>) -> bool {
        self.tree.is_left_out(&file.path)
            || match file.source {
                Source::Recipe(recipe, ..) | Source::Variants(recipe) => self.is_left_out(recipe),
                Source::Fragment(package, _)
                | Source::Loader(package)
                | Source::Excludes(package) => {
                    package.pyproject_path().is_some_and(|path| self.tree.is_left_out(&path))
                }
                Source::Matrices => false,
            }
    }

    /// The recipes whose dialect a generated one follows: those in its folder, or else the repo's
    /// hand-written ones.
    fn models_for(&self, recipe: &Recipe) -> Vec<(String, String)> {
        let own = self.recipes_in(&recipe.folder);
        if !own.is_empty() {
            return own;
        }
        let others = Layout::read(self.tree)
            .recipe_folders
            .into_iter()
            .flat_map(|folder| self.recipes_in(&folder));
        others.filter(|(_, text)| !header::is_generated(text)).collect()
    }

    fn is_generated(&self, file: &Planned<'_>, before: Option<&str>) -> bool {
        before.is_some_and(header::is_generated)
            || match file.source {
                Source::Recipe(recipe, ..) | Source::Variants(recipe) => {
                    recipe.generate
                        || before.is_none()
                            && self
                                .recipes_in(&recipe.folder)
                                .iter()
                                .all(|(_, text)| header::is_generated(text))
                }
                Source::Fragment(..) => false,
                Source::Loader(_) | Source::Matrices => self.options.adopt || before.is_none(),
                Source::Excludes(_) => self.options.adopt,
            }
    }
}
