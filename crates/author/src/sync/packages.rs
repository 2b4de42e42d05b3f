//! Packages that come, go or move, and their settings other than dependencies and blocks.

use reconcile::drift::Topic;
use serde_json::{Value, json};

use base::finding::Finding;
use base::packaging::Cudart;
use base::path::folder_of;
use base::requirement::{Format, family};
use fleet::model::Package;
use formats::pyproject::WheelSetting;
use formats::{Product, is_doubtful};
use reconcile::drift::{Drift, Subject};

use super::Sync;
use crate::edit::{Data, KeyPath, below, key_path};
use crate::import::{self, Found};
use crate::lift::{Round, View};

fn folder_key(format: Format) -> &'static str {
    if format == Format::Conda { "recipe" } else { "path" }
}

impl Sync<'_> {
    /// What `import` makes of a product.
    pub(super) fn found_for(&self, view: &View<'_>, product: &Product) -> Option<&Found> {
        self.found(view).iter().find(|found| match product.format {
            Format::Conda => found
                .conda
                .as_ref()
                .is_some_and(|conda| conda.name == product.name && conda.recipe.is_some()),
            Format::Wheel => {
                found.wheel.as_ref().is_some_and(|wheel| wheel.path == folder_of(&product.path))
            }
        })
    }

    fn fresh_settings(&self, view: &View<'_>, product: &Product) -> Option<Value> {
        Some(import::package_settings(&self.relations, self.found_for(view, product)?))
    }
}

pub(super) fn lift(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let before = sync.data.clone();
    for view in &round.views {
        let products = view.comparison.checkout.products.iter().enumerate();
        let is_behind =
            |product: &Product| view.source.behind.contains(&Topic::of_undeclared(product));
        for (_, product) in products.filter(|(index, product)| {
            view.comparison.package(Some(*index)).is_none() && !is_behind(product)
        }) {
            add(sync, round, view, product);
        }
    }
    for view in round.views.iter().filter(|_| sync.data == before).collect::<Vec<_>>() {
        for package in round.fleet().packages_of(view.repo()).iter().rev() {
            Format::ALL
                .into_iter()
                .filter(|format| is_gone(view, package, *format))
                .for_each(|format| remove(sync, view, package, format));
        }
    }
    Ok(())
}

fn add(sync: &mut Sync<'_>, round: &Round<'_>, view: &View<'_>, product: &Product) {
    let (fleet, format) = (round.fleet(), product.format.to_string());
    let Some((mut fresh, key)) = sync
        .fresh_settings(view, product)
        .zip(sync.found_for(view, product).map(|found| found.key.clone()))
    else {
        return;
    };
    let is_it = |package: &&Package| {
        family(&package.key) == family(&key)
            || fleet.by_written_name(product.format, &product.name) == Some(package.id)
    };
    let known = fleet.packages_of(view.repo()).iter().find(is_it);
    let path = below(&view.path(), &["packages", known.map_or(&key, |package| &package.key)]);
    let is_built_elsewhere = known.is_some_and(|package| {
        view.comparison.declared_products(product.format).any(|(.., other)| other.id == package.id)
    });
    if is_built_elsewhere
        || is_doubtful(&product.path) && known.is_none() && fresh.get("conda").is_none()
    {
        return;
    }

    sync.attempt(view, (&product.path, Some(product.line)), |data| {
        let folder = below(&path, &[&format, folder_key(product.format)]);
        if data.get(&folder).is_some() {
            data.set(&folder, fresh[&format][folder_key(product.format)].take());
        } else if data.get(&path).is_some() {
            data.set(&below(&path, &[&format]), fresh[&format].take());
        } else {
            let is_default =
                |key: &String, value: &mut Value| data.inherited(&path, &[key]) == Some(value);
            fresh
                .as_object_mut()
                .into_iter()
                .for_each(|settings| settings.retain(|key, value| !is_default(key, value)));
            data.remove(&key_path(["external", &key]), 1);
            data.set(&path, fresh);
        }
    });
}

/// Whether the checkout no longer builds a package in a format. One whose recipe is missing whole
/// is waiting for that to be generated, unless the checkout has others that people wrote.
fn is_gone(view: &View<'_>, package: &Package, format: Format) -> bool {
    let is_built =
        view.comparison.declared_products(format).any(|(.., other)| other.id == package.id);
    let is_for_it = |drift: &&Drift| {
        drift.subject == Subject::Product
            && drift.package == Some(package.id)
            && drift.path.ends_with(".toml") == (format == Format::Wheel)
    };
    let has_drift = view.drifts.iter().find(is_for_it).is_some_and(|drift| !view.is_behind(drift));
    let recipe = view
        .repo()
        .recipes
        .iter()
        .find(|recipe| format == Format::Conda && recipe.outputs.contains(&package.id));
    let is_deleted = recipe.is_some_and(|recipe| {
        let topic = Topic::of_missing_recipe(&recipe.folder, &package.key);
        !recipe.generate
            && view.planner.lacks_recipe(recipe)
            && !view.comparison.checkout.recipes.is_empty()
            && !view.source.behind.contains(&topic)
    });
    !is_built && (has_drift || is_deleted)
}

fn remove(sync: &mut Sync<'_>, view: &View<'_>, package: &Package, format: Format) {
    let path = view.package_path(package);
    let needers: Vec<_> = view
        .comparison
        .fleet
        .packages
        .iter()
        .filter(|other| other.run[format].iter().any(|needed| needed.target == Some(package.id)))
        .collect();
    let folder = package.conda.as_ref().map_or("", |build| &build.recipe).to_owned();
    sync.attempt(view, (&folder, None), |data| {
        data.remove(&below(&path, &[&format.to_string()]), 0);
        if data.get(&below(&path, &[&format.other().to_string()])).is_none() {
            data.remove(&path, 0);
            // Those that still need it get it from elsewhere now.
            if !needers.is_empty() {
                let owner = package.series.as_ref().and_then(|series| series.owner.as_ref());
                data.set(&key_path(["external", &package.key]), json!({"release": owner.map_or("fleet".to_owned(), |_| view.repo().release.to_string())}));
            }
        }
    });
}

/// The CUDA runtime, the wheel's settings and the variants.
pub(super) fn lift_settings(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    for view in &round.views {
        for drift in view.edits() {
            let Some(package) = drift.package.map(|id| &round.fleet().packages[id]) else {
                continue;
            };
            let fresh = |format| {
                view.comparison
                    .declared_products(format)
                    .find(|(.., other)| other.id == package.id)
                    .and_then(|(_, product, _)| sync.fresh_settings(view, product))
            };
            let edits = match &drift.subject {
                Subject::Runtime { format, is_gained } => {
                    vec![runtime(&sync.data, view, package, *format, *is_gained, fresh(*format))]
                }
                Subject::WheelSetting(setting) => {
                    Vec::from_iter(wheel_setting(view, package, *setting))
                }
                Subject::Variant(key) => variant(view, drift, key),
                _ => continue,
            };
            sync.attempt(view, (&drift.path, drift.line), |data| {
                for (path, value) in edits {
                    if value.is_null() { _ = data.remove(&path, 0) } else { data.set(&path, value) }
                }
            });
        }
    }
    Ok(())
}

/// `is_gained` says that the manifest wants the shared runtime, which the checkout lacks.
fn runtime(
    data: &Data,
    view: &View<'_>,
    package: &Package,
    format: Format,
    is_gained: bool,
    fresh: Option<Value>,
) -> (Vec<String>, Value) {
    let path = view.package_path(package);
    if is_gained
        && format == Format::Conda
        && package.supplies_cudart
        && package.cudart.conda != Cudart::Dynamic
    {
        return (below(&path, &["supplies_cudart"]), json!(false));
    }
    let seen = fresh
        .map(|mut fresh| fresh["cudart"].take())
        .map(|cudart| cudart.get(format.to_string()).cloned().unwrap_or(cudart));
    let mut cudart = package.cudart;
    let has_drift = |format| {
        view.edits().any(|drift| {
            drift.package == Some(package.id)
                && drift.subject == Subject::Runtime { format, is_gained }
        })
    };
    for format in Format::ALL.into_iter().filter(|own| has_drift(*own) || !package.exists_in(*own))
    {
        cudart[format] = match seen.as_ref().and_then(Value::as_str) {
            Some("none") => Cudart::None,
            Some("static") => Cudart::Static,
            _ if is_gained || package.cudart[format] == Cudart::Dynamic => Cudart::Static,
            _ => Cudart::Dynamic,
        };
    }
    let value = if cudart.conda == cudart.wheel {
        json!(cudart.conda)
    } else {
        json!({"conda": cudart.conda, "wheel": cudart.wheel})
    };
    let inherited = data.inherited(&path, &["cudart"]);
    (below(&path, &["cudart"]), if inherited == Some(&value) { Value::Null } else { value })
}

/// The manifest's key for a setting of a wheel, with the value that the checkout gives it.
fn wheel_setting(
    view: &View<'_>,
    package: &Package,
    setting: WheelSetting,
) -> Option<(KeyPath, Value)> {
    let path = package.pyproject_path()?;
    let file = view.comparison.checkout.pyprojects.iter().find(|file| file.path == path)?;
    let site = file.setting(setting, &package.wheel.as_ref()?.import);
    let is_abi3 = site.text() == Some(&format!("cp{}", view.repo().oldest_python().tag()));
    let or_false = site.text().map_or(json!(false), Value::from);
    let (keys, value): (&[&str], _) = match setting {
        WheelSetting::License => (&["license"], json!(site.text())),
        WheelSetting::Name => (&["wheel", "name"], json!(site.text().map(family))),
        WheelSetting::EntryPoint => (&["wheel", "entry_point"], json!(false)),
        WheelSetting::Packages => (&["wheel", "packages"], json!(site.texts())),
        WheelSetting::InstallDir => (&["wheel", "install_dir"], or_false),
        WheelSetting::PyApi => {
            (&["wheel", "py_api"], if is_abi3 { json!("abi3") } else { or_false })
        }
    };
    Some((below(&view.package_path(package), keys), value))
}

/// All outputs of a recipe must agree on its variants.
fn variant(view: &View<'_>, drift: &Drift, key: &str) -> Vec<(Vec<String>, Value)> {
    let recipes = view.comparison.checkout.recipes.iter();
    let Some(site) =
        recipes.flat_map(|recipe| recipe.variant_sites(key)).find(|site| site.path == drift.path)
    else {
        return Vec::new();
    };
    let texts = site.values;
    let value = if let [only] = texts[..] { json!(only) } else { json!(texts) };
    let recipes =
        view.repo().recipes.iter().filter(|recipe| recipe.folder == folder_of(&drift.path));
    let outputs =
        recipes.flat_map(|recipe| &recipe.outputs).map(|id| &view.comparison.fleet.packages[*id]);
    outputs
        .map(|package| {
            (below(&view.package_path(package), &["conda", "variants", key]), value.clone())
        })
        .collect()
}
