//! A checkout: generated files are rendered whole, and hand-written ones are patched.

use indexmap::IndexMap;

use super::{Options, generate, leftovers};
use crate::change::ChangeSet;
use crate::checkout::dependencies::{self, Dependencies};
use crate::checkout::pyproject::{PYPROJECT_FILE, Pyproject};
use crate::finding::{Failure, Finding, tidy};
use crate::lint::Waivers;
use crate::model::{Dialect, Fleet, Recipe, Repo, join};
use crate::parallel;
use crate::patch::dependencies::Fed;
use crate::patch::pyproject::Merge;
use crate::patch::{self, Draft};
use crate::render::{self, FileKind, Planned, Renderer, Source, header};
use crate::tree::Tree;

/// What applying the manifest to a checkout would change, and the steps that no waiver covers.
pub fn checkout(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let in_repo = |findings: Vec<Finding>| {
        tidy(findings.into_iter().map(|finding| finding.repo(&repo.name)).collect())
    };
    let mut set =
        plan(fleet, repo, tree, options).map_err(|Failure(findings)| Failure(in_repo(findings)))?;
    set.findings = Waivers::new(fleet).apply(in_repo(set.findings));
    Ok(set)
}

fn plan(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let release = crate::checkout::release(tree)?.unwrap_or_else(|| repo.release.clone());
    let checkout = Checkout {
        fleet,
        repo,
        tree,
        adopt: options.adopt,
        renderer: options.renderer(fleet, repo, release)?,
    };
    let files = render::planned_files(fleet, repo);

    // In a large checkout, the search for leftovers takes as long as the patching.
    let (patched, removals) =
        parallel::join(|| checkout.patch(options), || leftovers(&repo.name, tree, &files, options));
    let mut set = patched?;
    for file in files.iter().filter(|file| options.covers(file.source.kind())) {
        let before = tree.read(&file.path)?;
        if checkout.is_generated(file, before.as_deref())? {
            set.record(generate(&checkout.renderer, repo, file, before, options.year)?);
        }
    }
    set.changes.extend(removals);
    set.findings.extend(patch::follow_up::steps(fleet, repo, tree, &checkout.renderer, &set)?);
    Ok(set)
}

struct Checkout<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    adopt: bool,
    renderer: Renderer<'a>,
}

/// The paths of a recipe's files that people wrote.
fn hand_written_recipes(recipe: &Recipe, tree: &dyn Tree) -> Result<Vec<String>, Finding> {
    let mut paths = Vec::new();
    for path in Dialect::ALL.map(|dialect| join(&recipe.folder, dialect.file_name())) {
        paths.extend(tree.read(&path)?.filter(|text| !header::is_generated(text)).map(|_| path));
    }
    Ok(paths)
}

impl Checkout<'_> {
    fn patch(&self, options: &Options<'_>) -> Result<ChangeSet, Failure> {
        let mut draft = Draft::new(self.tree);
        let mut refusals = Vec::new();
        if options.covers(FileKind::Recipes) {
            for recipe in self.repo.recipes.iter().filter(|recipe| !recipe.generate) {
                refusals.extend(self.patch_recipe(&mut draft, recipe).err());
            }
        }
        if options.covers(FileKind::Wheels) {
            refusals.extend(self.patch_wheels(&mut draft));
        }
        if options.covers(FileKind::Cmake) {
            refusals.extend(patch::cmake::patch(&mut draft, self.fleet, self.repo).err());
        }
        Failure::check(refusals).map(|()| draft.finish(self.repo, options.year))
    }

    fn is_generated(&self, file: &Planned<'_>, before: Option<&str>) -> Result<bool, Finding> {
        Ok(before.is_some_and(header::is_generated)
            || match file.source {
                Source::Recipe(recipe, _) | Source::Variants(recipe) => {
                    recipe.generate
                        || before.is_none() && hand_written_recipes(recipe, self.tree)?.is_empty()
                }
                Source::Fragment(..) => false,
                Source::Loader(_) | Source::Matrices => self.adopt || before.is_none(),
                Source::Excludes(_) => self.adopt,
            })
    }

    fn patch_recipe(&self, draft: &mut Draft<'_>, recipe: &Recipe) -> Result<(), Finding> {
        patch::recipe::patch_variants(draft, self.fleet, recipe)?;
        let patcher = patch::recipe::Patcher {
            fleet: self.fleet,
            repo: self.repo,
            release: &self.renderer.release,
            declared: recipe,
        };
        hand_written_recipes(recipe, self.tree)?
            .iter()
            .try_for_each(|path| patcher.patch(draft, path))
    }

    /// Patches each `pyproject.toml` and the `dependencies.yaml` behind it. Returns the refusals.
    fn patch_wheels(&self, draft: &mut Draft<'_>) -> Vec<Finding> {
        let mut refusals = Vec::new();
        let mut by_source: IndexMap<_, Vec<_>> = IndexMap::new();
        for package in self.fleet.packages_of(self.repo) {
            let Some(wheel) = &package.wheel else { continue };
            let path = wheel.file(PYPROJECT_FILE);
            match Pyproject::read(self.tree, &path) {
                Ok(Some(pyproject)) => {
                    let source = dependencies::path_for(&pyproject);
                    by_source.entry(source).or_default().push(Fed { package, wheel, pyproject });
                }
                Ok(None) => {
                    let key = &package.key;
                    let message = format!(
                        "{key} has no {PYPROJECT_FILE} here, so its wheel's settings are not applied"
                    );
                    draft.findings.push(patch::step(
                        key,
                        &path,
                        None,
                        message,
                        "create it, or correct `wheel.path`",
                    ));
                }
                Err(finding) => refusals.push(finding),
            }
        }
        for (source, wheels) in by_source {
            refusals.extend(self.patch_wheels_of(draft, &source, wheels).err());
        }
        refusals
    }

    /// Patches the wheels whose `dependencies.yaml` is, or would be, at `source`.
    fn patch_wheels_of(
        &self,
        draft: &mut Draft<'_>,
        source: &str,
        wheels: Vec<Fed<'_>>,
    ) -> Result<(), Finding> {
        let Self { fleet, repo, .. } = *self;
        let file = Dependencies::read(self.tree, source)?;
        let is_fed = |fed: &Fed<'_>| {
            file.as_ref().and_then(|file| file.file_for(&fed.wheel.path, "project")).is_some()
        };
        let are_fed: Vec<_> = wheels.iter().map(is_fed).collect();
        if let Some(file) = file {
            patch::dependencies::patch(draft, fleet, repo, &self.renderer.release, file, &wheels)?;
        }
        for (Fed { package, wheel, pyproject }, is_fed) in wheels.into_iter().zip(are_fed) {
            let mut target = self.renderer.wheel_target();
            if !target.suffixed {
                target.cuda = pyproject.toolkit(&repo.toolkits).unwrap_or(target.cuda);
            }
            Merge { fleet, repo, package, wheel, target, owns_dependencies: !is_fed }
                .apply(draft, pyproject)?;
        }
        Ok(())
    }
}
