//! Patches a hand-written recipe: one fix at a time, reading it afresh after each.

mod actions;
mod cudart;
mod requirements;
mod respell;
mod specs;
mod variants;

use super::{Draft, Purpose, step};
use crate::checkout::recipe::{Part, Recipe};
use crate::finding::Finding;
use crate::model::{self, CondaBuild, Fleet, Package, PackageId, Release, Repo};
use actions::Action;

pub use variants::patch_variants;

struct Fix {
    purpose: Purpose,
    actions: Vec<Action>,
}

/// One look at a recipe: what to fix, and what is left to a person.
struct Review<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    release: &'a Release,
    recipe: &'a Recipe,
    outputs: Vec<Output<'a>>,
    fixes: Vec<Fix>,
    steps: Vec<Finding>,
    /// The packages that gain or lose the shared runtime by the fixes.
    moved_runtimes: Vec<PackageId>,
}

/// A package of the manifest, and the part of the recipe that builds it.
#[derive(Clone, Copy)]
struct Output<'a> {
    package: &'a Package,
    build: &'a CondaBuild,
    part: &'a Part,
    index: usize,
}

pub struct Patcher<'a> {
    pub fleet: &'a Fleet,
    pub repo: &'a Repo,
    /// The checkout's release.
    pub release: &'a Release,
    pub declared: &'a model::Recipe,
}

impl Patcher<'_> {
    pub fn patch(&self, draft: &mut Draft<'_>, path: &str) -> Result<(), Finding> {
        let cells = self.repo.cells();
        draft.consider(path);
        while let Some(recipe) = Recipe::read(draft, path, &cells)? {
            let Review { fixes, steps, moved_runtimes, .. } = Review::of(self, &recipe);
            draft.moved_runtimes.extend(moved_runtimes);
            if fixes.is_empty() {
                draft.findings.extend(steps);
                break;
            }
            actions::perform_next(draft, recipe, fixes)?;
        }
        Ok(())
    }
}

impl<'a> Review<'a> {
    fn of(&Patcher { fleet, repo, release, declared }: &Patcher<'a>, recipe: &'a Recipe) -> Self {
        let mut review = Self {
            fleet,
            repo,
            release,
            recipe,
            outputs: Vec::new(),
            fixes: Vec::new(),
            steps: Vec::new(),
            moved_runtimes: Vec::new(),
        };
        for package in declared.outputs.iter().map(|&id| &fleet.packages[id]) {
            let Some(build) = &package.conda else { continue };
            let known = review.outputs.len();
            let parts = recipe
                .parts
                .iter()
                .enumerate()
                .filter(|(_, part)| recipe.builds(part, &build.name, declared.outputs.len()));
            review.outputs.extend(parts.map(|(index, part)| Output {
                package,
                build,
                part,
                index,
            }));
            if review.outputs.len() == known {
                let message = format!("the recipe has no output `{}`", build.name);
                review.leave(
                    package,
                    recipe.root.position.line,
                    message,
                    "add the output, or correct `conda.name` or `conda.recipe`",
                );
            }
        }
        for output in review.outputs.clone() {
            let known = review.fixes.len();
            review.cudart(output);
            review.moved_runtimes.extend((review.fixes.len() > known).then_some(output.package.id));
            review.drops(output);
            review.run_specs(output);
            review.presence(output);
        }
        review.build_specs();
        review
    }

    fn propose(&mut self, package: &Package, line: usize, phrase: String, actions: Vec<Action>) {
        self.fixes.push(Fix { purpose: Purpose::new(&package.key, phrase, line), actions });
    }

    fn leave(&mut self, package: &Package, line: usize, message: String, help: impl Into<String>) {
        self.steps.push(step(&package.key, &self.recipe.path, line, message, help));
    }
}
