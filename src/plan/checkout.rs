//! A checkout: generated files are rendered whole, and hand-written ones are patched.

use indexmap::IndexMap;

use super::{Options, generate, leftovers};
use crate::change::ChangeSet;
use crate::checkout::dependencies::{self, Dependencies};
use crate::checkout::pyproject::{PYPROJECT_FILE, Pyproject};
use crate::checkout::scripts::{Scripts, is_wheel_script};
use crate::finding::{Failure, Finding, tidy};
use crate::lint::Waivers;
use crate::model::{Dialect, Fleet, Package, Recipe, Repo, join};
use crate::patch::dependencies::Fed;
use crate::patch::pyproject::Merge;
use crate::patch::{self, Draft, excludes};
use crate::render::{self, EXCLUDES_FILE, FileKind, Planned, Renderer, Source, header};
use crate::requirement::{Parts, family};
use crate::rules::checkout::MANUAL_STEP;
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
    let checkout =
        Checkout { fleet, repo, tree, options, renderer: options.renderer(fleet, repo, release)? };
    let files = render::planned_files(fleet, repo);

    let mut draft = Draft::new(tree);
    let mut refusals = Vec::new();
    for recipe in
        repo.recipes.iter().filter(|recipe| options.covers(FileKind::Recipes) && !recipe.generate)
    {
        refusals.extend(checkout.patch_recipe(&mut draft, recipe).err());
    }
    if options.covers(FileKind::Wheels) {
        refusals.extend(checkout.patch_wheels(&mut draft));
    }
    if options.covers(FileKind::Cmake) {
        refusals.extend(patch::cmake::patch(&mut draft, fleet, repo).err());
    }
    Failure::check(refusals)?;
    let mut set = draft.finish(repo, options.year);

    for file in files.iter().filter(|file| options.covers(file.source.kind())) {
        let before = tree.read(&file.path)?;
        if checkout.is_generated(file, before.as_deref())? {
            set.record(generate(&checkout.renderer, repo, file, before, options.year)?);
        }
    }
    set.changes.extend(leftovers(&repo.name, tree, &files, options));
    set.findings.extend(checkout.loader_steps(&set)?);
    set.findings.extend(checkout.exclude_steps(&set)?);
    Ok(set)
}

struct Checkout<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    options: &'a Options<'a>,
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
    fn is_generated(&self, file: &Planned<'_>, before: Option<&str>) -> Result<bool, Finding> {
        Ok(before.is_some_and(header::is_generated)
            || match file.source {
                Source::Recipe(recipe, _) | Source::Variants(recipe) => {
                    recipe.generate
                        || before.is_none() && hand_written_recipes(recipe, self.tree)?.is_empty()
                }
                Source::Fragment(..) => false,
                Source::Loader(_) => self.options.adopt || before.is_none(),
                Source::Excludes(_) => self.options.adopt,
                #[allow(unreachable_patterns)]
                _ => true,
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
        let Self { fleet, repo, tree, .. } = *self;
        let mut refusals = Vec::new();
        let mut by_source: IndexMap<_, Vec<_>> = IndexMap::new();
        for package in fleet.packages_of(repo) {
            let Some(wheel) = &package.wheel else { continue };
            let path = wheel.file(PYPROJECT_FILE);
            match Pyproject::read(tree, &path) {
                Ok(Some(pyproject)) => by_source.entry(dependencies::path_for(&pyproject)).or_default().push((package, wheel, pyproject)),
                Ok(None) => draft.findings.push(
                    Finding::new(MANUAL_STEP, format!("{} has no {PYPROJECT_FILE} here, so its wheel's settings are not applied", package.key))
                        .help("create it, or correct `wheel.path`")
                        .package(&package.key)
                        .in_file(&path, None),
                ),
                Err(finding) => refusals.push(finding),
            }
        }
        for (path, wheels) in by_source {
            let outcome = Dependencies::read(tree, &path).and_then(|file| {
                let is_fed: Vec<_> = wheels
                    .iter()
                    .map(|(_, wheel, _)| {
                        file.as_ref()
                            .is_some_and(|file| file.file_for(&wheel.path, "project").is_some())
                    })
                    .collect();
                if let Some(file) = file {
                    let fed: Vec<_> = wheels
                        .iter()
                        .map(|(package, wheel, pyproject)| Fed { package, wheel, pyproject })
                        .collect();
                    patch::dependencies::patch(
                        draft,
                        fleet,
                        repo,
                        &self.renderer.release,
                        file,
                        &fed,
                    )?;
                }
                wheels.into_iter().zip(is_fed).try_for_each(
                    |((package, wheel, pyproject), is_fed)| {
                        Merge {
                            fleet,
                            repo,
                            package,
                            wheel,
                            target: self.renderer.wheel_target(),
                            owns_dependencies: !is_fed,
                        }
                        .apply(draft, pyproject)
                    },
                )
            });
            refusals.extend(outcome.err());
        }
        refusals
    }

    /// The direct links that this change makes a dependency of a package's wheel.
    fn new_links(&self, set: &ChangeSet, package: &Package) -> Result<Vec<&Package>, Finding> {
        let is_touched = set
            .changes
            .iter()
            .any(|change| change.packages.contains(&package.key) && !change.summary.is_empty());
        let Some(wheel) = package.wheel.as_ref().filter(|_| is_touched) else {
            return Ok(Vec::new());
        };
        let Some(pyproject) = Pyproject::read(self.tree, &wheel.file(PYPROJECT_FILE))? else {
            return Ok(Vec::new());
        };
        let (before, _) = dependencies::declared(self.tree, &pyproject, &self.repo.cells())?;
        let before: Vec<_> =
            before.iter().filter_map(|declared| Parts::split(&declared.text)).collect();
        let is_new = |link: &&Package| {
            let mut needs =
                package.run.wheel.iter().filter(|needed| needed.target == Some(link.id));
            self.options.covers(FileKind::Wheels)
                && needs.all(|needed| {
                    let name = family(&self.renderer.cuda.fill(&needed.name));
                    let has_extras = |entry: &Parts<'_>| {
                        !link.is_toolkit
                            || needed.extras.iter().all(|extra| entry.extras.contains(&&**extra))
                    };
                    !before.iter().any(|entry| family(entry.name) == name && has_extras(entry))
                })
        };
        Ok(package.links.wheel.iter().map(|&id| &self.fleet.packages[id]).filter(is_new).collect())
    }

    /// A hand-written loader does not learn of a new link by itself.
    fn loader_steps(&self, set: &ChangeSet) -> Result<Vec<Finding>, Finding> {
        let mut steps = Vec::new();
        for package in self.fleet.packages_of(self.repo).iter().filter(|_| !self.options.adopt) {
            let (Some(path), links) = (package.loader_path(), self.new_links(set, package)?) else {
                continue;
            };
            let Some(text) = self
                .tree
                .read(&path)?
                .filter(|text| !links.is_empty() && !header::is_generated(text))
            else {
                continue;
            };
            let loaded = crate::checkout::loader::parse(&text).preloads;
            for preload in links
                .iter()
                .filter_map(|link| link.preloaded_as.as_ref())
                .filter(|preload| loaded.iter().all(|(other, _)| other != *preload))
            {
                let finding = Finding::new(
                    MANUAL_STEP,
                    format!(
                        "{} now links {preload}, which its hand-written loader does not load",
                        package.key
                    ),
                );
                let line = loaded.last().map_or(1, |(_, line)| *line);
                steps.push(
                    finding
                        .help("add the preload, or generate the loader with `--adopt`")
                        .package(&package.key)
                        .in_file(&path, line),
                );
            }
        }
        Ok(steps)
    }

    /// Only what this change brings is a step; `lint` reports what was missing before.
    fn exclude_steps(&self, set: &ChangeSet) -> Result<Vec<Finding>, Finding> {
        let mut gains = Vec::new();
        for package in self.fleet.packages_of(self.repo) {
            let list = package.wheel.as_ref().map(|wheel| wheel.file(EXCLUDES_FILE));
            let listed = set
                .changes
                .iter()
                .find(|change| Some(&change.path) == list.as_ref() && change.after.is_some());
            let new_links = self.new_links(set, package)?;
            if listed.is_some() || !new_links.is_empty() {
                let before = listed.map(|change| change.before.as_deref().unwrap_or_default());
                gains.push((
                    package,
                    excludes::gained(self.fleet, package, before, |link| {
                        new_links.iter().any(|new| new.id == link.id)
                    }),
                ));
            }
        }
        if gains.is_empty() {
            return Ok(Vec::new());
        }
        let scripts = Scripts::read(self.tree, &self.tree.find(&is_wheel_script))?;
        let step = |(package, links)| {
            excludes::unexcluded(
                &excludes::repair_by_hand(&scripts, self.fleet, self.repo, package)?,
                package,
                links,
            )
        };
        Ok(gains.into_iter().filter_map(step).collect())
    }
}
