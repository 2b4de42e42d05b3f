//! What a hand-written recipe says, and the generated one that replaces it does not.

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use base::change::Change;
use base::finding::{Finding, list};
use base::packaging::{CUDA_VERSION, Dialect, Piece, SettingKey, Settings, Template, header};
use base::path::{folder_of, name_of};
use base::requirement::Format;
use base::rules::checkout::MANUAL_STEP;
use base::tree::Tree;
use fleet::model;
use formats::recipe::{RECIPE_FILES, Recipe, Stated};
use formats::{Checkout, Demand, Product, Role, Selection, Site, Source};

use super::Planner;
use crate::drift::settings_differ;

/// The run exports of conda-forge's compilers and C library on Linux.
const TOOL_EXPORTS: [(&str, &[&str]); 4] = [
    ("compiler(c)", &["libgcc"]),
    ("compiler(cxx)", &["libgcc", "libstdcxx"]),
    ("compiler(cuda)", &[CUDA_VERSION]),
    ("stdlib(c)", &["__glibc"]),
];

/// The variables that a generated recipe gives a default, which takes nothing away.
const WITH_FALLBACK: [&str; 4] =
    ["RAPIDS_CUDA_VERSION", "RAPIDS_DATE_STRING", "RAPIDS_DATETIME_STRING", "RAPIDS_PY_VERSION"];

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
    let (mut steps, mut told) = (Vec::new(), HashSet::new());
    for product in old.products.iter().filter(|product| is_replaced(&product.path)) {
        let successor = new
            .products
            .iter()
            .find(|other| (&other.path, &other.name) == (&product.path, &product.name));
        let lost = match (
            Output::of(&old, product),
            successor.and_then(|successor| Output::of(&new, successor)),
        ) {
            (Some(old), Some(new)) => {
                let mut lost = lost_requirements(&old, &new);
                lost.extend(lost_settings(&old, &new));
                lost.extend(lost_keys(&old, &new));
                // The outputs of a recipe share its variants, so only the first step names them.
                if told.insert(&product.path) {
                    lost.extend(
                        old.recipe
                            .variants_lost_in(new.recipe)
                            .iter()
                            .map(|key| format!("the variant `{key}`")),
                    );
                }
                lost
            }
            _ => IndexSet::from(["the whole output".to_owned()]),
        };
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

/// A package of a recipe, with its own part and that of its shared build.
struct Output<'a> {
    product: &'a Product,
    recipe: &'a Recipe,
    parts: Vec<usize>,
}

impl<'a> Output<'a> {
    fn of(checkout: &'a Checkout, product: &'a Product) -> Option<Self> {
        let Source::Output { recipe, part } = product.source else { return None };
        let recipe = &checkout.recipes[recipe];
        Some(Self {
            product,
            recipe,
            parts: [part].into_iter().chain(recipe.parts[part].shared).collect(),
        })
    }

    /// The entries of `build` and `host`, which are the ones that can have run exports.
    fn built_against(&self) -> impl Iterator<Item = &'a Site> {
        self.product.sites.iter().filter(|site| matches!(site.role(), Role::Build | Role::Host))
    }

    fn ignores(&self, name: &str) -> bool {
        self.product.with_role(Role::IgnoredName).any(|site| site.is_named(name))
    }
}

fn lost_requirements(old: &Output<'_>, new: &Output<'_>) -> IndexSet<String> {
    let is_lost = |site: &&Site| match site.role() {
        _ if site.cells.is_empty() => false,
        Role::IgnoredName | Role::IgnoredPackage => !stays_ignored(site, old, new),
        _ => !is_kept(site, new.product),
    };
    let describe = |site: &Site| match site.role() {
        Role::IgnoredName => format!("the ignored run export `{}`", site.shown()),
        Role::IgnoredPackage => format!("the ignored run exports of `{}`", site.shown()),
        role => format!("`{}` ({role})", site.shown()),
    };
    old.product.sites.iter().filter(is_lost).map(describe).collect()
}

fn is_kept(site: &Site, successor: &Product) -> bool {
    let has_spec = |other: &Site| match (&site.spec, &other.spec) {
        (Demand::Spec(one), Demand::Spec(other)) => {
            one.is_empty() || one.means(Format::Conda, other)
        }
        (Demand::Derived, Demand::Spec(other)) => !other.is_empty(),
        _ => true,
    };
    let has_name = |other: &Site| match site.name.as_str() {
        "" => compact(&other.text) == compact(&site.text),
        // A `-dev` package brings its library along.
        name => {
            other.name == name
                || site.role() == Role::Host && other.name.strip_suffix("-dev") == Some(name)
        }
    };
    let in_cell = |cell| {
        successor.sites.iter().any(|other| {
            other.role() == site.role()
                && has_name(other)
                && other.may_hold(cell)
                && has_spec(other)
        })
    };
    site.cells.iter().copied().all(in_cell)
}

fn compact(jinja: &str) -> String {
    jinja.replace([' ', '"', '\''], "")
}

/// What a package's name has in common with the name of its run export: `zlib` and `libzlib`,
/// `libboost-devel` and `libboost`, `python` and `python_abi`.
fn stem(name: &str) -> &str {
    let endings = ["-dev", "-devel", "_abi"];
    let name = endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    name.strip_prefix("lib").unwrap_or(name)
}

/// Whether a run export that the hand-written output ignores stays out of the generated one. A
/// generated shared build passes no export on, so only the output's own entries can bring it back.
fn stays_ignored(site: &Site, old: &Output<'_>, new: &Output<'_>) -> bool {
    let mut own = new.built_against().filter(|other| !other.list.is_shared_build);
    let is_related = |other: &Site| stem(&other.name) == stem(&site.name);
    if let Some((call, exports)) =
        TOOL_EXPORTS.iter().find(|(call, _)| compact(&site.text).contains(call))
    {
        return exports.iter().all(|name| new.ignores(name))
            || own.all(|other| !compact(&other.text).contains(call));
    }
    let is_ignored = new.product.with_role(Role::IgnoredName).any(is_related);
    // If no entry has a name like the export's, any of them may be its source.
    let has_known_source = !site.name.is_empty()
        && (site.role() == Role::IgnoredPackage || old.built_against().any(is_related));
    is_ignored || has_known_source && !own.any(is_related)
}

fn lost_settings(old: &Output<'_>, new: &Output<'_>) -> Vec<String> {
    let kept: IndexMap<_, _> =
        new.parts.iter().rev().flat_map(|part| new.recipe.settings(*part)).collect();
    let without_default = |piece: &Piece| match piece {
        Piece::Env { name, .. } if WITH_FALLBACK.contains(&name.as_str()) => {
            Some(Template(vec![Piece::Env { name: name.clone(), default: None }]))
        }
        _ => None,
    };
    let spelled_out = |recipe: &Recipe, stated: &Stated| {
        let mut stated = stated.clone();
        stated.value = stated.value.map(|value| {
            value.map(|template| recipe.spelled_out(template).replacing(without_default))
        });
        stated
    };
    let is_lost =
        |(key, stated): &(SettingKey, Stated)| match (key, spelled_out(old.recipe, stated).value) {
            // A bare name in `script_env` is read as a secret and as a variable, and either keeps it.
            (SettingKey::Secret(name), _) if old.recipe.dialect == Dialect::CondaBuild => {
                !kept.contains_key(&SettingKey::Env(name.clone()))
            }
            (_, Some(value)) => {
                let found = kept.get(key).map(|found| spelled_out(new.recipe, found));
                settings_differ(new.recipe, &Settings::new(), &value, found.as_ref())
            }
            (_, None) => true,
        };
    let stated = old.parts.iter().flat_map(|part| old.recipe.settings(*part));
    stated.filter(is_lost).map(|(key, _)| key.to_string()).collect()
}

/// The keys that are neither requirements nor settings, such as those of `about` and `tests`.
fn lost_keys(old: &Output<'_>, new: &Output<'_>) -> Vec<String> {
    let values = |Output { recipe, parts, .. }: &Output<'_>| recipe.other_values(parts);
    let (had, has) = (values(old), values(new));
    let describe = |(keys, _): &(String, String)| match keys.as_str() {
        "build.script" | "build.script.content" | "build.script.file" | "script" => {
            "its build commands".to_owned()
        }
        _ if has.iter().any(|(other, _)| other == keys) => format!("its value of `{keys}`"),
        _ => format!("`{keys}`"),
    };
    had.difference(&has).map(describe).collect()
}
