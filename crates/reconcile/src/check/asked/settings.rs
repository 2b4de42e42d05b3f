//! The build settings that each output ends up with, and the versions that the files state.

use base::packaging::SettingKey;
use formats::recipe::Recipe;
use formats::{Axis, Checkout, Meaning, VersionSite};

use super::{Asked, Excess};
use crate::drift::{Comparison, Subject};
use crate::patch::Patched;

pub(super) fn excess(
    patched: &Patched<'_>,
    before: &Comparison<'_>,
    after: &Checkout,
) -> Option<Excess> {
    let edited = patched.draft.files.iter().filter(|(_, edited)| edited.before.is_some());
    edited.into_iter().find_map(|(path, _)| {
        let asked = Asked::in_file(patched, path);
        let recipe_of = |checkout| recipe_at(checkout, path);
        let of_recipe = recipe_of(before.checkout).zip(recipe_of(after));
        let what = of_recipe
            .and_then(|(old, new)| changed_setting(&asked, old, new))
            .or_else(|| changed_version(&asked, path, before.checkout, after))?;
        Some(Excess { path: path.clone(), what })
    })
}

fn recipe_at<'a>(checkout: &'a Checkout, path: &str) -> Option<&'a Recipe> {
    checkout.recipes.iter().find(|recipe| recipe.path == path)
}

fn changed_setting(asked: &Asked<'_>, old: &Recipe, new: &Recipe) -> Option<String> {
    let is_asked = |key: &SettingKey| {
        asked.any(|subject| match subject {
            // conda-build passes a secret on as it does any variable.
            Subject::Block(own) => match (own, key) {
                (
                    SettingKey::Env(one) | SettingKey::Secret(one),
                    SettingKey::Env(other) | SettingKey::Secret(other),
                ) => one == other,
                _ => own == key || key.is_inside(own) || own.is_inside(key),
            },
            _ => false,
        })
    };
    let may_differ = asked.any(|subject| matches!(subject, Subject::Mention | Subject::Cuda));
    let mut counterparts: Vec<_> = new.parts.iter().enumerate().collect();
    old.parts.iter().enumerate().find_map(|(index, part)| {
        let whose = part.name.as_deref().unwrap_or("the shared build");
        let Some(found) = counterparts.iter().position(|(_, other)| other.name == part.name) else {
            return Some(format!("remove {whose}"));
        };
        let (counterpart, _) = counterparts.remove(found);
        if !may_differ && old.command(index) != new.command(counterpart) {
            return Some(format!("change the build command of {whose}"));
        }
        let (was, is) = (old.settings(index), new.settings(counterpart));
        let differs = |key: &&SettingKey| match (was.get(*key), is.get(*key)) {
            (Some(was), Some(is)) => !may_differ && was.value != is.value,
            _ => true,
        };
        let key = was.keys().chain(is.keys()).filter(differs).find(|key| !is_asked(key))?;
        Some(format!("change {key} of {whose}"))
    })
}

fn changed_version(
    asked: &Asked<'_>,
    path: &str,
    before: &Checkout,
    after: &Checkout,
) -> Option<String> {
    let has = |subject: Subject| asked.any(|own| *own == subject);
    // These may write any value, or take one away with its entry.
    let is_open = asked.any(|subject| match subject {
        Subject::Spec { identity, .. } | Subject::Surplus { identity, .. } => identity == "python",
        Subject::Block(key) => matches!(key, SettingKey::Context(_)),
        _ => matches!(subject, Subject::Mention | Subject::Variant(_) | Subject::Consequence),
    });
    if is_open {
        return None;
    }
    let is_kept = |site: &VersionSite| {
        let is_release = matches!(site.meaning, Meaning::Release | Meaning::PackageVersion);
        site.path == path && !has(if is_release { Subject::Release } else { Subject::Python })
    };
    let stated = |checkout: &Checkout| -> Vec<_> {
        let sites = checkout
            .version_sites()
            .into_iter()
            .filter(is_kept)
            .map(|site| (site.name, site.written));
        let rosters = checkout.rosters().into_iter().filter(|roster| {
            roster.path == path
                && !has(if roster.axis == Axis::Cuda { Subject::Cuda } else { Subject::Python })
        });
        let lists = rosters.map(|roster| {
            (roster.name, roster.items.into_iter().flatten().collect::<Vec<_>>().join(", "))
        });
        sites.chain(lists).collect()
    };
    let now = stated(after);
    let (name, written) = stated(before).into_iter().find(|version| !now.contains(version))?;
    Some(format!("change {name}, which is `{written}`"))
}
