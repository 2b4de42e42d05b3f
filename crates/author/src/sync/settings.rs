//! The settings of blocks.

use reconcile::drift::About;
use std::collections::BTreeSet;

use serde_json::Value;

use base::finding::Finding;
use base::packaging::{Piece, SettingKey, SettingValue};
use base::requirement::Format;
use fleet::model::{Managed, Package};
use formats::Source;
use reconcile::drift::Subject;

use super::Sync;
use crate::edit::{Data, KeyPath, below, entries};
use crate::lift::blocks::{self, Item, add_with_variables, path_in};
use crate::lift::{Round, View, contradiction};

/// What a package's recipe now says of one setting. `None` if the manifest cannot say that.
fn now(view: &View<'_>, package: &Package, key: &SettingKey) -> Option<Item> {
    let (_, product, _) = view
        .comparison
        .declared_products(Format::Conda)
        .find(|(.., other)| other.id == package.id)?;
    let Source::Output { recipe, part } = product.source else { return None };
    let recipe = &view.comparison.checkout.recipes[recipe];
    let parts = if key.is_of_script() { recipe.script_owners(part) } else { vec![part] };
    let stated: Vec<_> = match key {
        SettingKey::Context(name) => vec![recipe.variable(name)],
        _ => parts.iter().map(|part| recipe.settings(*part).swap_remove(key)).collect(),
    };
    let values: Vec<_> = stated
        .into_iter()
        .map(|stated| stated.map_or(Some(SettingValue::Absent), |stated| stated.value))
        .collect::<Option<_>>()?;
    let mut item = Item::new();
    add_with_variables(
        recipe,
        &product.name,
        key.clone(),
        values.first().filter(|first| values.iter().all(|value| value == *first))?.clone(),
        &mut item,
        0,
    )?;
    Some(item)
}

/// The block, environment or `settings` that the value at `path` belongs to.
fn owner_of(path: &[String]) -> KeyPath {
    let depth = match path.iter().rposition(|key| key == "settings") {
        Some(index) if path[0] != "blocks" => index + 1,
        _ if path[0] == "blocks" || path[0] == "environments" => 2,
        _ => path.len(),
    };
    path[..depth].to_vec()
}

/// Takes a setting out of a block, which then says nothing about it.
fn forget(data: &mut Data, block: &[String], key: &SettingKey) {
    let paths = match key {
        SettingKey::Secret(name) => {
            let lists = ["secrets", "drop_secrets"]
                .into_iter()
                .flat_map(|list| entries::leaves(data, &below(block, &[list])));
            lists.filter(|leaf| data.get(leaf).and_then(Value::as_str) == Some(name)).collect()
        }
        SettingKey::Env(name) if block[0] == "environments" => {
            vec![below(block, &["forward", name]), below(block, &["set", name])]
        }
        _ => vec![path_in(block, key)],
    };
    let stays = usize::from(!block.ends_with(&["settings".to_owned()]));
    paths.iter().rev().for_each(|path| _ = data.remove(path, path.len() - block.len() - stays));
}

/// Writes an item where its old value stood. False if that kind of place cannot hold it.
fn rewrite(data: &mut Data, owner: &[String], item: &Item) -> bool {
    let Some((key, value)) = item.last() else { return false };
    let is_block = owner[0] == "blocks" || owner.ends_with(&["settings".to_owned()]);
    match (key, value) {
        (SettingKey::BuildString, SettingValue::Absent) if !is_block => _ = data.remove(owner, 0),
        (_, SettingValue::Absent) if is_block || owner[0] == "environments" => {
            forget(data, owner, key)
        }
        _ if is_block => {
            let defined = data.keys(&below(owner, &["context"]));
            blocks::write(data, owner, item);
            // A variable that only the old value read goes with it.
            for name in defined
                .iter()
                .rev()
                .filter(|name| !matches!(key, SettingKey::Context(own) if own == *name))
            {
                if data
                    .get(owner)
                    .is_some_and(|block| !block.to_string().contains(&format!("{{{name}")))
                    && *key == SettingKey::BuildString
                {
                    data.remove(&below(owner, &["context", name]), 1);
                }
            }
        }
        (SettingKey::Env(own), SettingValue::Text(template)) if item.len() == 1 => {
            let (table, text) = match &template.0[..] {
                [Piece::Env { name, default: Some(default) }] if name == own => {
                    ("forward", default.clone())
                }
                _ => ("set", template.to_string()),
            };
            if data.get_mut(&below(owner, &[table, own])).is_none() {
                forget(data, owner, key);
            }
            data.set(&below(owner, &[table, own]), text);
        }
        (SettingKey::BuildString, value) if item.len() == 1 => data.set(owner, value.to_string()),
        _ => return false,
    }
    true
}

/// Follows settings that the manifest has, and a recipe has changed. A block changes if all its users
/// have, and otherwise the package gets a setting of its own.
pub(super) fn lift_changed(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let fleet = round.fleet();
    for view in &round.views {
        for drift in view.edits().filter(|drift| !round.is_set_for_fleet(drift.origin)) {
            let (Subject::Block(key), Some(package), Some(origin)) =
                (&drift.subject, drift.package.map(|id| &fleet.packages[id]), drift.origin)
            else {
                continue;
            };
            let Some((item, path)) = now(view, package, key).zip(round.resolved.path_at(origin))
            else {
                continue;
            };
            let (owner, own) =
                (owner_of(path), below(&view.package_path(package), &["conda", "settings"]));
            let takes_it = |other: &&Package| {
                other
                    .conda
                    .as_ref()
                    .and_then(|build| build.settings.get(key))
                    .is_some_and(|setting| setting.at == origin)
            };
            let mut is_unanimous = true;
            for user in fleet.packages.iter().filter(takes_it) {
                let seen = round.views.iter().find(|view| view.repo().packages.contains(&user.id));
                let theirs = seen.and_then(|view| now(view, user, key));
                let is_edited = seen.filter(|view| {
                    view.edits().any(|other| {
                        other.package == Some(user.id) && other.subject == drift.subject
                    })
                });
                if let Some(other) = is_edited.filter(|other| {
                    round.is_for_fleet
                        && theirs.as_ref() != Some(&item)
                        && other.repo().name != view.repo().name
                }) {
                    return Err(contradiction(&key.to_string(), view, other));
                }
                is_unanimous &= theirs.as_ref() == Some(&item);
            }
            sync.attempt(view, (&drift.path, drift.line), |data| {
                if *path == view.package_path(package) {
                    // The setting follows from `abi3`.
                    data.set(&below(path, &["conda", "abi3"]), false);
                } else if owner == own {
                    let (kept, inherited) = (data.clone(), {
                        forget(data, &own, key);
                        data.resolve().ok()
                    });
                    let inherited = inherited.and_then(|resolved| {
                        Some(
                            resolved.fleet.packages[package.id]
                                .conda
                                .as_ref()?
                                .settings
                                .get(key)?
                                .value
                                .clone(),
                        )
                    });
                    let name = package.conda.as_ref().map_or("", |build| &build.name);
                    if item.last().is_some_and(|(_, value)| {
                        value.map(|template| template.for_package(name))
                            != inherited.unwrap_or(SettingValue::Absent)
                    }) {
                        *data = kept;
                        blocks::write(data, &own, &item);
                    }
                } else if !((is_unanimous || round.is_for_fleet) && rewrite(data, &owner, &item)) {
                    blocks::write(data, &own, &item);
                }
            });
        }
    }
    Ok(())
}

/// Adds the settings that several recipes have gained alike: to the block that just they use, or else
/// as a new one. What one recipe has alone stays its own business, except under `--fleet`.
pub(super) fn lift_recurring(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let (fleet, mut stated) = (round.fleet(), blocks::stated(round));
    stated.retain(|own| own.view.repo().manages(Managed::Blocks));
    let settings_of = |package: &'_ Package| {
        package.conda.as_ref().map(|build| build.settings.clone()).unwrap_or_default()
    };
    let is_unrecorded =
        |own: &blocks::Stated<'_>, key: &SettingKey| {
            let siblings = fleet.packages_of(own.view.repo()).iter().filter(|other| {
                other.conda.as_ref().map(|build| &build.recipe)
                    == own.package.conda.as_ref().map(|build| &build.recipe)
            });
            let is_behind =
                own.view.source.behind.iter().any(|topic| {
                    topic.about == About::Setting(own.package.key.clone(), key.clone())
                });
            !is_behind
                && !siblings
                    .filter(|other| key.is_of_script() || other.id == own.package.id)
                    .any(|other| settings_of(other).contains_key(key))
        };
    let owners_of = |package: &Package, key: &SettingKey| -> Vec<KeyPath> {
        let alike = settings_of(package)
            .into_iter()
            .filter(|(other, _)| other.is_of_script() == key.is_of_script());
        alike
            .filter_map(|(_, setting)| round.resolved.path_at(setting.at))
            .map(|path| owner_of(path))
            .filter(|owner| owner.len() == 2)
            .collect()
    };
    let unrecorded = |own: &blocks::Stated<'_>| {
        own.items
            .iter()
            .filter(|(key, _)| is_unrecorded(own, key))
            .map(|(_, item)| item.clone())
            .collect()
    };
    for (users, items) in blocks::by_users(&stated.iter().map(unrecorded).collect::<Vec<_>>()) {
        let first = &stated[users.first().copied().unwrap_or_default()];
        let recipes_of = |packages: &mut dyn Iterator<Item = &Package>| {
            packages
                .filter_map(|package| Some((package.repo, package.conda.as_ref()?.recipe.clone())))
                .collect::<BTreeSet<_>>()
        };
        let having = recipes_of(&mut users.iter().map(|user| stated[*user].package));
        let mut homeless = Vec::new();
        for item in &items {
            let Some((key, _)) = item.last() else { continue };
            let is_seen =
                |package: &&Package| !round.is_for_fleet || package.repo == first.package.repo;
            let is_theirs = |owner: &KeyPath| {
                let all = recipes_of(
                    &mut fleet
                        .packages
                        .iter()
                        .filter(is_seen)
                        .filter(|package| owners_of(package, key).contains(owner)),
                );
                if round.is_for_fleet {
                    users.iter().all(|user| owners_of(stated[*user].package, key).contains(owner))
                } else {
                    all == having && users.len() > 1
                }
            };
            match crate::lift::commonest(
                &owners_of(first.package, key).into_iter().filter(is_theirs).collect::<Vec<_>>(),
            ) {
                Some(owner) => sync.attempt(first.view, ("", None), |data| {
                    _ = rewrite(data, &owner, item) || {
                        blocks::write(data, &owner, item);
                        true
                    }
                }),
                None => homeless.push(item.clone()),
            }
        }
        if users.len() > 1 && !homeless.is_empty() && round.unseen().next().is_none() {
            sync.attempt(first.view, ("", None), |data| {
                let name = blocks::add_block(data, &homeless, &first.package.key);
                for own in users.iter().map(|user| &stated[*user]) {
                    let package = own.view.package_path(own.package);
                    let list = below(&package, &["conda", "blocks"]);
                    let mut names = match data.default_for(&package, &["conda", "blocks"]) {
                        Some(default) if data.get(&list).is_none() => data.texts(&default),
                        _ => data.texts(&list),
                    };
                    names.push(name.clone());
                    data.set(&list, names);
                }
            });
        }
    }
    Ok(())
}
