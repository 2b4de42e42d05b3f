//! Recipe settings. Those that several packages share become blocks, and the rest a package's own.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use serde_json::{Value, json};

use base::packaging::{Dialect, Piece, STANDARD_VARIABLES, SettingKey, SettingValue, Template};
use base::requirement::Format;
use fleet::model::Package;
use formats::recipe::Recipe;
use formats::{Product, Source};

use super::{Round, View, commonest};
use crate::edit::{Data, KeyPath, below, key_path};

/// A setting, after the recipe variables that it reads.
pub type Item = Vec<(SettingKey, SettingValue)>;

/// What one package's recipe states.
pub struct Stated<'a> {
    pub view: &'a View<'a>,
    pub package: &'a Package,
    pub items: IndexMap<SettingKey, Item>,
}

pub fn stated<'a>(round: &'a Round<'a>) -> Vec<Stated<'a>> {
    let mut all: Vec<Stated<'a>> = Vec::new();
    for view in &round.views {
        // What one output has said of a shared build, the others need not say.
        let mut said = HashSet::new();
        let mut outputs: Vec<_> = view.comparison.declared_products(Format::Conda).collect();
        outputs.sort_by_key(|(_, product, _)| {
            base::path::name_of(base::path::folder_of(&product.path)) != product.name
        });
        for (_, product, package) in outputs {
            if all.iter().all(|known| known.package.id != package.id) {
                all.push(Stated { view, package, items: items(view, product, package, &mut said) });
            }
        }
    }
    all.sort_by_key(|stated| stated.package.id);
    all
}

fn items(
    view: &View<'_>,
    product: &Product,
    package: &Package,
    said: &mut HashSet<(String, usize, SettingKey)>,
) -> IndexMap<SettingKey, Item> {
    let Source::Output { recipe, part } = product.source else { return IndexMap::new() };
    let recipe = &view.comparison.checkout.recipes[recipe];
    let owners = recipe.script_owners(part);
    let of_script: Vec<_> = owners.iter().map(|owner| recipe.settings(*owner)).collect();
    let mut found = IndexMap::new();
    for (key, stated) in of_script[0].iter().filter(|(key, _)| key.is_of_script()) {
        let is_everywhere = of_script
            .iter()
            .all(|settings| settings.get(key).is_some_and(|other| other.value == stated.value));
        // conda-build cannot tell a secret from a variable that is passed on.
        let is_also_secret = matches!(key, SettingKey::Env(name) if recipe.dialect == Dialect::CondaBuild && of_script[0].contains_key(&SettingKey::Secret(name.clone())));
        let is_secret = |name: &str| {
            ["SECRET", "TOKEN", "KEY_ID", "PASSWORD"].iter().any(|word| name.contains(word))
        };
        let is_misread = match key {
            SettingKey::Secret(name) => recipe.dialect == Dialect::CondaBuild && !is_secret(name),
            SettingKey::Env(name) => is_also_secret && is_secret(name),
            _ => false,
        };
        if is_everywhere && !is_misread {
            let known = said.len();
            said.extend(owners.iter().map(|owner| (recipe.path.clone(), *owner, key.clone())));
            if said.len() > known {
                found.insert(key.clone(), stated.clone());
            }
        }
    }
    let is_abi3 = package
        .conda
        .as_ref()
        .is_some_and(|build| build.python == Some(fleet::model::Python::Abi3));
    let is_derived =
        |key: &SettingKey| is_abi3 && *key == SettingKey::option("python.version_independent");
    found.extend(
        recipe
            .settings(part)
            .into_iter()
            .filter(|(key, _)| !key.is_of_script() && !is_derived(key)),
    );
    let item = |(key, stated): (SettingKey, formats::recipe::Stated)| {
        let mut item = Item::new();
        add_with_variables(
            recipe,
            &product.name,
            key.clone(),
            stated.value.filter(|_| stated.obstacle.is_none())?,
            &mut item,
            0,
        )?;
        Some((key, item))
    };
    found.into_iter().filter_map(item).collect()
}

/// Adds a setting to `item`, after the variables that it reads. `None` if the manifest cannot say one of them.
pub fn add_with_variables(
    recipe: &Recipe,
    name: &str,
    key: SettingKey,
    value: SettingValue,
    item: &mut Item,
    depth: usize,
) -> Option<()> {
    let reads_back = |template: &Template| Template::parse(&template.to_string()) == *template;
    if !value.templates().iter().all(reads_back) || depth > 8 {
        return None;
    }
    for variable in value.variables() {
        let (key, is_standard) =
            (SettingKey::Context(variable.to_owned()), STANDARD_VARIABLES.contains(&variable));
        match recipe.variable(variable).and_then(|stated| stated.value) {
            _ if item.iter().any(|(known, _)| *known == key)
                || is_standard && variable != "date_string" => {}
            Some(value) => add_with_variables(recipe, name, key, value, item, depth + 1)?,
            None if is_standard => {}
            None => return None,
        }
    }
    let is_option = matches!(key, SettingKey::Option(_));
    let general = |template: &Template| match template.to_string().to_lowercase() {
        word if is_option && matches!(&*word, "true" | "false") => Template::text(&word),
        _ => with_name_placeholder(template, name),
    };
    item.push((key, value.map(general)));
    Some(())
}

fn with_name_placeholder(template: &Template, name: &str) -> Template {
    let in_text = |piece: &Piece| {
        let Piece::Text(text) = piece else { return None };
        let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
        let is_whole = |at: &usize| {
            !text[..*at].ends_with(is_part_of_name)
                && !text[at + name.len()..].starts_with(is_part_of_name)
        };
        let at = text.match_indices(name).map(|(at, _)| at).find(is_whole)?;
        Some(
            [
                Piece::Text(text[..at].to_owned()),
                Piece::Variable("name".to_owned()),
                Piece::Text(text[at + name.len()..].to_owned()),
            ]
            .into_iter()
            .collect(),
        )
    };
    template.replacing(in_text)
}

/// Where a block keeps a setting, unless it is a secret, which is an item of a list.
pub fn path_in(block: &[String], key: &SettingKey) -> KeyPath {
    match key {
        SettingKey::Secret(_) => below(block, &["secrets"]),
        SettingKey::Env(name) => below(block, &["env", name]),
        SettingKey::BuildString => below(block, &["string"]),
        SettingKey::Context(name) => below(block, &["context", name]),
        SettingKey::Option(keys) => [below(block, &["build"]), keys.clone()].concat(),
    }
}

pub fn write(data: &mut Data, block: &[String], item: &Item) {
    for (key, value) in item {
        let path = path_in(block, key);
        let typed = |template: &Template| match template.to_string() {
            text if matches!(key, SettingKey::Option(_))
                && matches!(&*text.to_lowercase(), "true" | "false") =>
            {
                json!(text.eq_ignore_ascii_case("true"))
            }
            text => json!(text),
        };
        match (key, value) {
            (SettingKey::Secret(name), _) => {
                let list = if *value == SettingValue::Absent {
                    below(block, &["drop_secrets"])
                } else {
                    path
                };
                if !data.texts(&list).contains(name) {
                    data.push(&list, json!(name));
                }
            }
            (_, SettingValue::Absent) => data.set(&path, Value::Null),
            (_, SettingValue::Text(template)) => data.set(&path, typed(template)),
            (_, SettingValue::List(items)) => {
                data.set(&path, items.iter().map(typed).collect::<Value>())
            }
        }
    }
}

/// Each set of packages with the items that just they have. The largest sets come first.
pub fn by_users(items: &[Vec<Item>]) -> Vec<(BTreeSet<usize>, Vec<Item>)> {
    let mut users: IndexMap<_, BTreeSet<_>> = IndexMap::new();
    for (index, own) in items.iter().enumerate() {
        own.iter().for_each(|item| _ = users.entry(item).or_default().insert(index));
    }
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (item, users) in users {
        groups.entry(users).or_default().push(item.clone());
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(users, items)| {
        std::cmp::Reverse((users.len() > 1, users.len() * items.len()))
    });
    groups
}

fn key_of(item: &Item) -> &SettingKey {
    &item[item.len() - 1].0
}

/// Adds a block of `items`, named for what they are about, and returns its name.
pub fn add_block(data: &mut Data, items: &[Item], first_user: &str) -> String {
    let words = |item: &Item| -> Vec<String> {
        let text = match key_of(item) {
            SettingKey::Env(name) | SettingKey::Secret(name) | SettingKey::Context(name) => {
                name.to_lowercase()
            }
            SettingKey::Option(keys) => {
                keys[usize::from(keys[0] == "dynamic_linking").min(keys.len() - 1)].clone()
            }
            SettingKey::BuildString => {
                let value = item[item.len() - 1].1.to_string();
                ["string"]
                    .into_iter()
                    .chain(
                        ["cuda", "abi3", "datetime"]
                            .into_iter()
                            .filter(|word| value.contains(word)),
                    )
                    .collect::<Vec<_>>()
                    .join("_")
            }
        };
        text.split('_').map(str::to_owned).collect()
    };
    let all: Vec<_> = items.iter().map(words).collect();
    let shared: Vec<_> = all[0]
        .iter()
        .filter(|word| all.iter().all(|other| other.contains(word)))
        .cloned()
        .collect();
    let commonest_start = || {
        commonest(&all.iter().map(|words| words[0].clone()).collect::<Vec<_>>()).unwrap_or_default()
    };
    let topic = if shared.is_empty() { commonest_start() } else { shared.join("-") };
    let numbered = (2..).map(|number| format!("{topic}-{first_user}-{number}"));
    let mut names = [topic.clone(), format!("{topic}-{first_user}")].into_iter().chain(numbered);
    let name =
        names.find(|name| data.get(&key_path(["blocks", name])).is_none()).unwrap_or_default();
    items.iter().for_each(|item| write(data, &key_path(["blocks", &name]), item));
    name
}

/// Records every setting of every package.
pub fn add_all(round: &Round<'_>, data: &mut Data) {
    let stated = stated(round);
    let conda =
        |index: usize| below(&stated[index].view.package_path(stated[index].package), &["conda"]);
    let mut lists = vec![Vec::new(); stated.len()];
    let mut pending: Vec<Vec<Item>> =
        stated.iter().map(|own| own.items.values().cloned().collect()).collect();
    // What each package must switch off again, because a block of its has it and it does not.
    let mut lacking = vec![Vec::new(); stated.len()];
    // Each turn takes at least one item out of `pending`, and none puts one in.
    while let Some(((users, mut items), others)) = by_users(&pending)
        .split_first()
        .map(|(first, others)| (first.clone(), others.to_vec()))
        .filter(|((users, _), _)| users.len() > 1)
    {
        // What nearly all of its users have joins a large block, and the few others say so.
        let is_large = items.len() > 2 && items.iter().all(|item| key_of(item).is_of_script());
        let close = others.into_iter().filter(|(theirs, _)| {
            is_large && theirs.intersection(&users).count() * 10 >= users.len() * 9
        });
        items.extend(close.flat_map(|(_, items)| items).filter(|item| key_of(item).is_of_script()));
        let name = add_block(
            data,
            &items,
            &stated[users.first().copied().unwrap_or_default()].package.key,
        );
        for user in users {
            lists[user].push(name.clone());
            pending[user].retain(|item| !items.contains(item));
            let keys =
                items.iter().map(key_of).filter(|key| !stated[user].items.contains_key(*key));
            lacking[user].extend(keys.map(|key| vec![(key.clone(), SettingValue::Absent)]));
        }
    }
    for (index, (own, lacking)) in pending.iter().zip(&lacking).enumerate() {
        let settings = below(&conda(index), &["settings"]);
        own.iter().chain(lacking).for_each(|item| write(data, &settings, item));
    }
    let is_worth_a_default = |usual: &Vec<String>| {
        !usual.is_empty()
            && lists.iter().filter(|list| *list == usual).count()
                > 1 + lists.iter().filter(|list| list.is_empty()).count()
    };
    let usual = commonest(&lists).filter(is_worth_a_default).unwrap_or_default();
    if !usual.is_empty() {
        data.set(&key_path(["defaults", "conda", "blocks"]), usual.clone());
    }
    for (index, list) in lists.into_iter().enumerate().filter(|(_, list)| *list != usual) {
        data.set(&below(&conda(index), &["blocks"]), list);
    }
}
