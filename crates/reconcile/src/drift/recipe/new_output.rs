//! An output that the manifest declares and a hand-written recipe lacks. It is copied in from the
//! recipe that would be generated.

use base::packaging::Dialect;
use base::text::{self, Edit, Obstacle};
use base::yaml::entry_range;
use fleet::model::{self, Package, SharedBuild};
use fleet::render::Source;
use formats::recipe::Recipe;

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
        let drift =
            Drift::new(Subject::Product, &recipe.path, recipe.document.root.position.line, message)
                .of(Some(package))
                .because(package.at);
        let has_unread_name = recipe
            .parts
            .iter()
            .any(|part| part.name.as_ref().is_some_and(|name| name.contains('{')));
        let can_take_it = !self.repo.managed.is_empty()
            && recipe.document.root.get("outputs").is_some()
            && !has_unread_name;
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
        let has_cache = recipe.document.root.get("cache").is_some();
        let shared_build = if has_cache { SharedBuild::Cache } else { SharedBuild::Staging };
        let text =
            self.job.renderer.body(Source::Recipe(declared, recipe.dialect, shared_build)).ok()?;
        let generated = Recipe::parse(recipe.path.clone(), text, &[], &self.checkout.grid).ok()?;
        let node = &generated.parts.iter().rfind(|part| part.name.as_deref() == Some(name))?.node;
        generated.document.root.get("outputs")?;
        let source = &generated.document.text;
        let column = node.range.start - text::line_start(source, node.range.start);
        let ends =
            node.entries().iter().skip(1).map(|(key, _)| text::line_start(source, key.range.start));
        let last_end =
            node.entries().last().map(|entry| text::lines_of(source, &entry_range(entry)).end);
        let mut lines = Vec::new();
        for ((key, _), end) in node.entries().iter().zip(ends.chain(last_end)) {
            match key.text() {
                Some("inherit") => {}
                _ => {
                    let own = source[key.range.start..end].lines().enumerate();
                    lines.extend(own.map(|(index, line)| {
                        line.get(if index == 0 { 0 } else { column }..)
                            .unwrap_or_default()
                            .to_owned()
                    }));
                }
            }
        }
        // Jinja blocks that close the last list lie beyond its last value.
        let open = lines
            .iter()
            .filter(|line| line.contains("{% if") && !line.contains("{% endif"))
            .count();
        let closed = lines.iter().filter(|line| line.trim() == "{% endif %}").count();
        lines.extend((closed..open).map(|_| "    {% endif %}".to_owned()));
        if recipe.dialect == Dialect::RattlerBuild {
            let staging = recipe
                .parts
                .iter()
                .rev()
                .find_map(|part| part.node.at(&["staging", "name"])?.text());
            let needs_version = recipe.document.root.at(&["recipe", "version"]).is_none();
            let version = needs_version.then(|| "  version: ${{ version }}".to_owned());
            let inherit = staging.map(|staging| {
                [
                    "inherit:".to_owned(),
                    format!("  from: {staging}"),
                    "  run_exports: false".to_owned(),
                ]
            });
            lines.splice(2..2, version.into_iter().chain(inherit.into_iter().flatten()));
        }
        let mut needed: Vec<_> = lines
            .iter()
            .flat_map(|line| formats::recipe::jinja::tags(line).flatten())
            .map(|tag| tag.body)
            .collect();
        needed.extend(lines.iter().filter_map(|line| line.trim().strip_prefix("- if: ")));
        let mut missing = None;
        for variable in generated
            .variables
            .definitions
            .keys()
            .rev()
            .filter(|variable| !recipe.variables.defines(variable))
        {
            if needed.iter().any(|expression| text::words(expression).any(|word| word == variable))
            {
                needed.push(generated.definition_text(variable)?);
                missing = Some(variable);
            }
        }
        Some(match missing {
            Some(variable) => (
                format!("defines {variable}"),
                recipe.define(variable, generated.definition_text(variable)?),
            ),
            None => (format!("gains the output {name}"), recipe.add_output(&lines)),
        })
    }
}
