//! Under `--fleet`, a clause that has changed in a pin of the fleet changes in the repos' own too.

use base::finding::Finding;
use base::requirement::clause::{Kind, of_kind};
use fleet::model::Fleet;

use crate::bump::Bump;
use crate::bump::pin::PinChange;
use crate::edit::{Data, SpecTable, key_path};

/// Changes `data` as `bump pin` would, and refuses what it would. Returns its notes.
pub(super) fn carry_to_repos(
    fleet: &Fleet,
    original: &Data,
    data: &mut Data,
) -> Result<Vec<Finding>, Finding> {
    let mut notes = Vec::new();
    for key in original.keys(&key_path(["pins"])) {
        let [old, new] = [original, data].map(|data| {
            let pin = data.get(&key_path(["pins", &key]));
            pin.map(|pin| SpecTable::read(pin, &fleet.toolkits)).unwrap_or_default()
        });
        let mut changes =
            old.specs.iter().map(|(cell, spec)| Some(clause_changes(spec, new.specs.get(cell)?)));
        let Some(first) = changes.next().flatten().filter(|_| old != new && !new.follows_releases)
        else {
            continue;
        };
        // Only a floor, a cap or an exclusion can be carried over.
        if first == (None, None, false, Vec::new()) {
            continue;
        }
        // A change for one format or CUDA major says nothing about the others.
        if changes.any(|other| other.as_ref() != Some(&first)) {
            continue;
        }
        let (floor, cap, lifts_cap, excluded) = &first;
        let change =
            PinChange { spec: None, floor: *floor, cap: *cap, lifts_cap: *lifts_cap, excluded };
        let mut bump = Bump { fleet, data: data.clone(), notes: Vec::new() };
        bump.pin(&key, &change).map_err(|fault| {
            fault.help("change that pin by hand first, or leave out `--fleet` so that each repo keeps its own")
        })?;
        notes.extend(bump.notes.into_iter().map(|(_, note)| note));
        *data = bump.data;
    }
    Ok(notes)
}

/// The new floor, the new cap, whether the cap is gone, and the versions that are newly ruled out.
fn clause_changes<'a>(
    old: &str,
    new: &'a str,
) -> (Option<&'a str>, Option<&'a str>, bool, Vec<String>) {
    let gained = |kind, operator: &str| -> Vec<&'a str> {
        let clauses =
            of_kind(new, kind).filter(|clause| of_kind(old, kind).all(|own| own != *clause));
        let versions = clauses.filter_map(|clause| clause.strip_prefix(operator));
        versions.filter(|version| !version.starts_with('=')).collect()
    };
    let has_cap = |spec| of_kind(spec, Kind::Cap).next().is_some();
    (
        gained(Kind::Floor, ">=").pop(),
        gained(Kind::Cap, "<").pop(),
        has_cap(old) && !has_cap(new),
        gained(Kind::Exclusion, "!=").into_iter().map(str::to_owned).collect(),
    )
}
