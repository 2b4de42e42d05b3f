//! An output that the manifest declares and a hand-written recipe lacks. It is copied in from the
//! recipe that would be generated.

use base::text::{Edit, Obstacle};
use fleet::model::{self, Package, SharedBuild};
use fleet::render::Source;
use formats::recipe::{Copying, Recipe};

use crate::drift::{Comparison, Drift, Stage, Subject};

impl Comparison<'_> {
    pub(super) fn missing_output(
        &self,
        recipe: &Recipe,
        declared: &model::Recipe,
        package: &Package,
    ) -> Drift {
        let name = package.conda.as_ref().map_or("", |build| &build.name);
        let message = format!("the recipe has no output `{name}`");
        let drift = Drift::new(Subject::Product, &recipe.path, recipe.first_line(), message)
            .of(Some(package))
            .because(package.at);
        let can_take_it = !self.repo.managed.is_empty() && recipe.can_take_output();
        let edit = if can_take_it { self.output_edit(recipe, declared, name) } else { None };
        match edit {
            Some((phrase, edit)) => drift.edited(Stage::Versions, phrase, edit),
            None => drift.step("add the output, or correct `conda.name` or `conda.recipe`"),
        }
    }

    /// First each variable that the output needs, one at a time, and then the output.
    fn output_edit(
        &self,
        recipe: &Recipe,
        declared: &model::Recipe,
        name: &str,
    ) -> Option<(String, Result<Edit, Obstacle>)> {
        let shared_build =
            if recipe.has_cache() { SharedBuild::Cache } else { SharedBuild::Staging };
        let text =
            self.job.renderer.body(Source::Recipe(declared, recipe.dialect, shared_build)).ok()?;
        let generated = Recipe::parse(recipe.path.clone(), text, &[], &self.checkout.grid).ok()?;
        Some(match recipe.copy_output(&generated, name)? {
            (Copying::Variable(variable), edit) => (format!("defines {variable}"), edit),
            (Copying::Output, edit) => (format!("gains the output {name}"), edit),
        })
    }
}
