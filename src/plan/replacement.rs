//! What a hand-written recipe says, and the generated one that replaces it does not.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::Planner;
use crate::change::Change;
use crate::checkout::recipe::{RECIPE_FILES, Recipe};
use crate::checkout::{Checkout, Product, Role, Selection, Site, Source, Spec};
use crate::drift::settings_differ;
use crate::finding::{Finding, list};
use crate::model::{self, SettingKey, Settings};
use crate::path::{folder_of, name_of};
use crate::render::header;
use crate::requirement::{Format, same_spec};
use crate::rules::checkout::MANUAL_STEP;
use crate::tree::Tree;
use crate::yaml::{Node, Value};

/// The keys of a part that are compared as requirements or settings, or that only give it structure.
const COMPARED_APART: [&str; 19] = [
    "schema_version",
    "context",
    "package",
    "recipe",
    "name",
    "version",
    "outputs",
    "cache",
    "staging",
    "inherit",
    "requirements",
    "build.string",
    "build.script.env",
    "build.script.secrets",
    "build.script_env",
    "build.run_exports",
    "build.ignore_run_exports",
    "build.ignore_run_exports_from",
    "source.path",
];

/// One step for each output that would lose something through `changes`.
pub fn losses(planner: &Planner<'_>, declared: &model::Recipe, changes: &[Change]) -> Vec<Finding> {
    let here: Vec<_> =
        changes.iter().filter(|change| folder_of(&change.path) == declared.folder).collect();
    let is_replaced = |path: &str| {
        let is_by_hand = |change: &Change| {
            change.before.as_deref().is_some_and(|text| !header::is_generated(text))
        };
        here.iter().any(|change| change.path == path && is_by_hand(change))
    };
    if !here
        .iter()
        .any(|change| RECIPE_FILES.contains(&name_of(&change.path)) && is_replaced(&change.path))
    {
        return Vec::new();
    }
    let new_files: BTreeMap<_, _> = here
        .iter()
        .filter_map(|change| Some((change.path.clone(), change.after.clone()?)))
        .collect();
    let selection = Selection {
        recipe_folders: [declared.folder.clone()].into(),
        with_generated: true,
        ..Selection::default()
    };
    let read = |tree: &dyn Tree| Checkout::read(tree, &selection, &planner.repo.grid());
    let (Ok(old), Ok(new)) = (read(planner.tree), read(&new_files)) else {
        let message =
            "this recipe is replaced, and cannot be read to say what the generated one lacks";
        return vec![
            Finding::new(MANUAL_STEP, message)
                .help("compare the two by hand")
                .in_file(&here[0].path, None),
        ];
    };
    let mut steps = Vec::new();
    for product in old.products.iter().filter(|product| is_replaced(&product.path)) {
        let successor = new
            .products
            .iter()
            .find(|other| (&other.path, &other.name) == (&product.path, &product.name));
        let lost = successor.map_or_else(
            || vec!["the whole output".to_owned()],
            |successor| lost((&old, product), (&new, successor)),
        );
        if !lost.is_empty() {
            let message = format!(
                "the generated recipe of {} lacks what the hand-written one has: {}",
                product.name,
                list(&lost, usize::MAX)
            );
            let help = "say it in the manifest, under the package's `conda` or in a block, or move it to the script beside the recipe";
            let step =
                Finding::new(MANUAL_STEP, message).help(help).in_file(&product.path, product.line);
            let fleet = planner.renderer.fleet;
            steps.push(match fleet.by_name(Format::Conda, &product.name) {
                Some(id) => step.package(&fleet.packages[id].key),
                None => step,
            });
        }
    }
    steps
}

fn lost(
    (old, product): (&Checkout, &Product),
    (new, successor): (&Checkout, &Product),
) -> Vec<String> {
    let mut lost = IndexSet::new();
    for site in
        product.sites.iter().filter(|site| !site.cells.is_empty() && !is_kept(site, successor))
    {
        lost.insert(format!("`{}` ({})", site.shown(), site.role()));
    }
    let (Some((recipe, parts)), Some((generated, generated_parts))) =
        (parts_of(old, product), parts_of(new, successor))
    else {
        return lost.into_iter().collect();
    };
    let kept: IndexMap<_, _> =
        generated_parts.iter().rev().flat_map(|part| generated.settings(*part)).collect();
    for (key, stated) in parts.iter().flat_map(|part| recipe.settings(*part)) {
        let spelled_out =
            stated.value.as_ref().map(|value| value.map(|template| recipe.spelled_out(template)));
        let is_kept = spelled_out.is_some_and(|value| {
            !settings_differ(generated, &Settings::new(), &value, kept.get(&key))
        });
        lost.extend((!is_kept).then(|| key.to_string()));
    }
    let values = |recipe: &Recipe, parts: &[usize]| {
        let nodes =
            parts.iter().map(|part| &recipe.parts[*part].node).chain([&recipe.document.root]);
        nodes.flat_map(|node| other_values(node, String::new())).collect::<IndexSet<_>>()
    };
    let (had, has) = (values(recipe, &parts), values(generated, &generated_parts));
    lost.extend(had.difference(&has).map(|(keys, _)| format!("`{keys}`")));
    for file in recipe.variant_files.iter().filter(|file| !file.is_ci_support()) {
        let (used, same_file) = (
            recipe.words_in_use(),
            generated.variant_files.iter().find(|other| other.path == file.path),
        );
        let texts = |values: &Node| {
            values.descendants().filter_map(Node::text).map(str::to_owned).collect::<Vec<_>>()
        };
        for (key, values) in file
            .document
            .root
            .entries()
            .iter()
            .filter_map(|(key, values)| Some((key.text()?, values)))
        {
            let is_kept = same_file.is_none_or(|other| {
                other.document.root.get(key).is_some_and(|theirs| texts(theirs) == texts(values))
            });
            lost.extend((!is_kept && !used.contains(key)).then(|| format!("the variant `{key}`")));
        }
    }
    lost.into_iter().collect()
}

/// A product's recipe, with its own part and that of its shared build.
fn parts_of<'a>(checkout: &'a Checkout, product: &Product) -> Option<(&'a Recipe, Vec<usize>)> {
    let Source::Output { recipe, part } = product.source else { return None };
    let recipe = &checkout.recipes[recipe];
    Some((recipe, [part].into_iter().chain(recipe.parts[part].shared).collect()))
}

fn is_kept(site: &Site, successor: &Product) -> bool {
    let has_spec = |other: &Site| match (&site.spec, &other.spec) {
        (Spec::Text(one), Spec::Text(other)) => {
            one.is_empty() || same_spec(Format::Conda, one, other)
        }
        (Spec::Derived, Spec::Text(other)) => !other.is_empty(),
        _ => true,
    };
    let has_role = |other: &Site| match site.role() {
        Role::IgnoredPackage => {
            other.role() == Role::IgnoredPackage || other.role() == Role::IgnoredName
        }
        role => other.role() == role,
    };
    let has_name = |other: &Site| match site.name.as_str() {
        "" => other.text.replace('\'', "\"") == site.text.replace('\'', "\""),
        name => {
            other.name == name
                || site.role() == Role::IgnoredPackage
                    && name.strip_suffix("-dev") == Some(&other.name)
        }
    };
    let in_cell = |cell| {
        successor.sites.iter().any(|other| {
            has_role(other) && has_name(other) && other.may_hold(cell) && has_spec(other)
        })
    };
    site.cells.iter().copied().all(in_cell)
}

/// Each text below `node` with its dotted keys, except those that are compared in another way.
fn other_values(node: &Node, keys: String) -> Vec<(String, String)> {
    let is_option = keys.strip_prefix("build.").is_some_and(|key| {
        model::BUILD_OPTIONS.contains(&key) || SettingKey::from_meta(key).is_some()
    });
    match &node.value {
        _ if is_option || COMPARED_APART.contains(&keys.as_str()) => Vec::new(),
        Value::Scalar(text) => vec![(keys, text.trim().to_owned())],
        Value::Sequence(items) => {
            items.iter().flat_map(|item| other_values(item, keys.clone())).collect()
        }
        Value::Mapping(entries) => {
            let below = |key: &Node| {
                format!("{keys}.{}", key.text().unwrap_or_default())
                    .trim_start_matches('.')
                    .to_owned()
            };
            entries.iter().flat_map(|(key, value)| other_values(value, below(key))).collect()
        }
    }
}
