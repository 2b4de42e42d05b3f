//! The settings of blocks, in the outputs and shared builds of hand-written recipes.

use super::slots::Request;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use base::packaging::{
    Dialect, HASH_HELP, Piece, Setting, SettingKey, SettingValue, Settings, Template,
    standard_definition,
};
use fleet::model::Python;
use formats::recipe::{Recipe, Stated};

use super::recipe::Output;
use super::{Action, Comparison, Drift, Stage, Subject};

/// Whether what a recipe states differs in value from what `settings` want.
pub fn settings_differ(
    recipe: &Recipe,
    settings: &Settings,
    wanted: &SettingValue,
    stated: Option<&Stated>,
) -> bool {
    let Some(stated) = stated else { return *wanted != SettingValue::Absent };
    let Some(value) = &stated.value else { return true };
    // A variable that only the recipe has stands for its value.
    let expand = |piece: &Piece| match piece {
        Piece::Variable(name) if !settings.contains_key(&SettingKey::Context(name.clone())) => {
            recipe.variable(name)?.value?.templates().first().cloned()
        }
        // conda-build passes on a variable that is unset as it does one that is empty.
        Piece::Env { name, default: Some(default) }
            if default.is_empty() && recipe.dialect == Dialect::CondaBuild =>
        {
            Some(Template(vec![Piece::Env { name: name.clone(), default: None }]))
        }
        _ => None,
    };
    let normal = |value: &SettingValue| {
        let mut texts: Vec<_> = value
            .templates()
            .iter()
            .map(|template| template.replacing(expand).replacing(expand).to_string())
            .collect();
        texts
            .iter_mut()
            .filter(|text| matches!(text.as_str(), "True" | "False"))
            .for_each(|text| text.make_ascii_lowercase());
        texts.sort();
        (*value == SettingValue::Absent, texts)
    };
    value != wanted && normal(value) != normal(wanted)
}

impl Comparison<'_> {
    pub(super) fn blocks(&self, drifts: &mut Vec<Drift>) {
        let mut spoken_for = SpokenFor::default();
        let mut outputs: Vec<_> = self.outputs().collect();
        // The output that speaks for a shared build comes first.
        outputs.sort_by_cached_key(|output| !output.recipe.leads(output.part));
        for output in outputs {
            let settings = wanted_settings(output);
            if !settings.is_empty() {
                let used = part_drifts(output, &settings, &mut spoken_for, drifts);
                variable_drifts(output, &settings, used, &mut spoken_for, drifts);
            }
        }
    }
}

/// What an output has asked for already, so that a shared build or a variable is edited only once.
#[derive(Default)]
struct SpokenFor<'a> {
    settings: HashMap<(&'a str, usize, SettingKey), Setting>,
    variables: HashMap<(&'a str, String), SettingValue>,
}

/// The settings of an output's blocks, with those that follow from them.
fn wanted_settings(Output { recipe, part, build, package, .. }: Output<'_>) -> Settings {
    let mut settings = build.settings.clone();
    if build.python == Some(Python::Abi3) {
        let value = SettingValue::Text(Template::text("true"));
        settings
            .entry(SettingKey::option("python.version_independent"))
            .or_insert(Setting { value, at: package.at });
    }
    // A table of options that must go takes all of its keys along.
    let gone = build.settings.iter().filter(|(key, setting)| {
        matches!(key, SettingKey::Option(_)) && setting.value == SettingValue::Absent
    });
    for (table, setting) in gone {
        for key in recipe.settings(part).into_keys().filter(|key| key.is_inside(table)) {
            settings.entry(key).or_insert_with(|| setting.clone());
        }
    }
    settings
}

/// Compares all but the recipe variables, and returns the variables that those settings read.
fn part_drifts<'a, 's>(
    output: Output<'a>,
    settings: &'s Settings,
    spoken_for: &mut SpokenFor<'a>,
    drifts: &mut Vec<Drift>,
) -> Vec<&'s str> {
    let Output { recipe, part, .. } = output;
    let script_parts = if settings.keys().any(SettingKey::is_of_script) {
        recipe.script_owners(part)
    } else {
        Vec::new()
    };
    let mut parts = [&[part][..], &script_parts].concat();
    parts.dedup();
    let mut used = Vec::new();
    for target in parts {
        let stated = recipe.settings(target);
        let belongs = |key: &SettingKey| match key {
            SettingKey::Context(_) => false,
            _ if key.is_of_script() => script_parts.contains(&target),
            _ => target == part,
        };
        for (key, setting) in settings.iter().filter(|(key, _)| belongs(key)) {
            match spoken_for.settings.entry((&recipe.path, target, key.clone())) {
                Entry::Vacant(entry) => {
                    entry.insert(setting.clone());
                    used.extend(setting.value.variables());
                    drifts.extend(setting_drift(
                        output,
                        settings,
                        target,
                        (key, setting),
                        stated.get(key),
                    ));
                }
                // One line of a block may differ by `{name}`, and then the first output's name counts.
                Entry::Occupied(first)
                    if first.get().at != setting.at
                        && first.get().value != setting.value
                        && script_parts.len() == 1 =>
                {
                    drifts.push(conflict(output, key, setting));
                }
                Entry::Occupied(_) => {}
            }
        }
    }
    used
}

fn variable_drifts<'a, 's>(
    output: Output<'a>,
    settings: &'s Settings,
    mut used: Vec<&'s str>,
    spoken_for: &mut SpokenFor<'a>,
    drifts: &mut Vec<Drift>,
) {
    let Output { recipe, part, .. } = output;
    // A new variable goes above the first that reads it, so it waits until its readers are written.
    let mut waiting = Vec::new();
    for (key, setting) in settings.iter().rev() {
        let SettingKey::Context(name) = key else { continue };
        let stated = recipe.variable(name);
        // A variable is added only if something that is written here uses it.
        let is_for_others = !used.contains(&name.as_str()) && is_read_by(settings, name);
        if stated.is_none() && (is_for_others || waiting.contains(&name.as_str())) {
            continue;
        }
        used.extend(setting.value.variables());
        let wanted =
            spoken_for.variables.insert((&recipe.path, name.clone()), setting.value.clone());
        if wanted.as_ref().is_some_and(|other| *other != setting.value) {
            drifts.push(conflict(output, key, setting));
            continue;
        }
        let drift = setting_drift(output, settings, part, (key, setting), stated.as_ref());
        if drift.as_ref().is_some_and(|drift| drift.stage().is_some()) {
            waiting.extend(setting.value.variables());
        }
        if wanted.is_none() {
            drifts.extend(drift.or_else(|| read_too_early(output, name, stated.as_ref()?)));
        }
    }
    let is_missing = |name: &&str| {
        !recipe.defines(name)
            && !waiting.contains(name)
            && !settings.contains_key(&SettingKey::Context((*name).to_owned()))
    };
    drifts.extend(used.into_iter().filter(is_missing).map(|name| undefined_variable(output, name)));
}

fn conflict(output: Output<'_>, key: &SettingKey, setting: &Setting) -> Drift {
    let message =
        format!("the outputs of this recipe share {key}, but want different values of it");
    let drift =
        Drift::new(Subject::Block(key.clone()), &output.recipe.path, output.product.line, message);
    drift.of(Some(output.package)).because(setting.at).step("give them one value in the manifest")
}

/// The step for a variable that reads one which is defined further down, and so gets nothing.
fn read_too_early(
    Output { recipe, package, .. }: Output<'_>,
    name: &str,
    stated: &Stated,
) -> Option<Drift> {
    let is_below =
        |other: &&str| recipe.variable(other).is_some_and(|other| other.line > stated.line);
    let later = stated.value.as_ref()?.variables().find(is_below)?;
    let message = format!("the recipe variable {name} reads {later}, which is defined below it");
    let drift = Drift::new(Subject::Consequence, &recipe.path, stated.line, message);
    Some(drift.of(Some(package)).step(format!("move {later} above {name}")))
}

fn is_read_by(settings: &Settings, name: &str) -> bool {
    settings.values().flat_map(|setting| setting.value.variables()).any(|own| own == name)
}

fn setting_drift(
    output: Output<'_>,
    settings: &Settings,
    part: usize,
    (key, setting): (&SettingKey, &Setting),
    stated: Option<&Stated>,
) -> Option<Drift> {
    let (Output { recipe, package, .. }, wanted) = (output, &setting.value);
    if !settings_differ(recipe, settings, wanted, stated) {
        return None;
    }
    let whose = if part == output.part {
        package.key.clone()
    } else {
        format!("the shared build of {}", package.key)
    };
    let (message, phrase) = describe(&whose, key, wanted, stated);
    let line = stated.map_or(recipe.parts[part].line, |stated| stated.line);
    let drift = Drift::new(Subject::Block(key.clone()), &recipe.path, line, message);
    let drift = drift.of(Some(package)).because(setting.at);
    if !key.can_hold(wanted, recipe.dialect) {
        return Some(drift.step(HASH_HELP));
    }
    let removes_variable = matches!((key, wanted), (SettingKey::Context(_), SettingValue::Absent));
    let is_still_read = matches!(key, SettingKey::Context(name) if removes_variable && recipe.words_in_use().contains(name));
    let edit = match stated.and_then(|stated| stated.obstacle) {
        Some(why) => Err(why.to_owned()),
        None if is_still_read => Err("the recipe still reads it".to_owned()),
        None => recipe.set(part, key, wanted, stated),
    };
    Some(match edit {
        Ok(edit) => {
            let action = Action::edit(&recipe.path, Ok(edit.clone())).shared(
                Request::Edit(Some(edit)),
                part,
                recipe.setting_places(part, key),
            );
            drift.fixed_by(
                if removes_variable { Stage::Tidy } else { Stage::Add },
                phrase,
                vec![action],
            )
        }
        Err(why) => drift.step(format!("change it by hand, since {why}")),
    })
}

/// What is wrong with a setting, and what mending it does.
fn describe(
    whose: &str,
    key: &SettingKey,
    wanted: &SettingValue,
    stated: Option<&Stated>,
) -> (String, String) {
    match (wanted, stated) {
        (SettingValue::Absent, _) => {
            (format!("{whose} has {key}, which the manifest says must go"), format!("{key} goes"))
        }
        (_, None) => (format!("{whose} lacks {key}"), format!("gains {key}")),
        (_, Some(stated)) => {
            let found = stated
                .value
                .as_ref()
                .map_or("something else".to_owned(), |found| format!("`{found}`"));
            (
                format!("in {whose}, {key} is {found}, but the manifest asks for `{wanted}`"),
                format!("{key} becomes {wanted}"),
            )
        }
    }
}

fn undefined_variable(Output { recipe, package, product, .. }: Output<'_>, name: &str) -> Drift {
    let message = format!("a block uses `{{{name}}}`, which this recipe does not define");
    let drift = Drift::new(
        Subject::Block(SettingKey::Context(name.to_owned())),
        &recipe.path,
        product.line,
        message,
    )
    .of(Some(package));
    match standard_definition(name, recipe.dialect) {
        Some(expression) if recipe.dialect == Dialect::CondaBuild => {
            drift.edited(Stage::Replace, format!("defines {name}"), recipe.define(name, expression))
        }
        Some(expression) => drift.edited(
            Stage::Replace,
            format!("defines {name}"),
            recipe.define(name, &recipe.dialect.tag(expression)),
        ),
        None => drift.step("define it in the recipe, or in the block's `context`"),
    }
}
