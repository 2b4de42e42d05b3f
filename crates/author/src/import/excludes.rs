//! Keeps of a wheel script's excludes those that no link accounts for.

use serde_json::Value;

use base::requirement::Format;
use fleet::model::{Fleet, Kind};

/// Trims each wheel's `excludes` in `data`, the manifest that `fleet` was read from.
pub fn drop_derived(data: &mut Value, fleet: &Fleet) {
    for repo in &fleet.repos {
        for package in fleet.packages_of(repo) {
            let Some(wheel) = &package.wheel else { continue };
            let below = fleet.links_below(Format::Wheel, package);
            // A pure wheel is not repaired, whatever the script that it shares with others says.
            let is_needless = |pattern: &&String| {
                package.kind == Kind::Pure
                    || below
                        .iter()
                        .flat_map(|link| &link.bundled)
                        .any(|library| library.soname == **pattern)
            };
            let kept: Vec<_> =
                wheel.excludes.iter().filter(|pattern| !is_needless(pattern)).collect();
            let settings = &mut data["repos"][&repo.name]["packages"][&package.key]["wheel"];
            match settings.as_object_mut() {
                Some(settings) if kept.is_empty() => _ = settings.shift_remove("excludes"),
                _ => settings["excludes"] = serde_json::json!(kept),
            }
        }
    }
}
