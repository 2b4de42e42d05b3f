//! Under `--fleet`, a clause that has changed in a pin of the fleet changes in the repos' own too.

use base::finding::Finding;
use base::requirement::{Clause, Operator};
use base::requirement::{ClauseKind, Spec};
use fleet::model::Fleet;

use crate::bump::{Bump, PinChange};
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
            old.specs.iter().map(|(cell, spec)| ClauseChanges::between(spec, new.specs.get(cell)?));
        let Some(first) = changes.next().flatten().filter(|_| old != new && !new.follows_releases)
        else {
            continue;
        };
        // Only a floor, a cap or an exclusion can be carried over.
        if first == ClauseChanges::default() {
            continue;
        }
        // A change for one format or CUDA major says nothing about the others.
        if changes.any(|other| other.as_ref() != Some(&first)) {
            continue;
        }
        let change = PinChange {
            spec: None,
            floor: first.floor.as_deref(),
            cap: first.cap.as_deref(),
            lifts_cap: first.lifts_cap,
            excluded: &first.excluded,
        };
        let mut bump = Bump { fleet, data: data.clone(), notes: Vec::new() };
        bump.pin(&key, &change).map_err(|fault| {
            fault.help("change that pin by hand first, or leave out `--fleet` so that each repo keeps its own")
        })?;
        notes.extend(bump.notes.into_iter().map(|(_, note)| note));
        *data = bump.data;
    }
    Ok(notes)
}

#[derive(Default, PartialEq)]
struct ClauseChanges {
    floor: Option<String>,
    cap: Option<String>,
    lifts_cap: bool,
    /// The versions that are newly ruled out.
    excluded: Vec<String>,
}

impl ClauseChanges {
    fn between(old: &str, new: &str) -> Option<Self> {
        let (old, new) = (Spec::parse(old)?.tidy(), Spec::parse(new)?.tidy());
        let gained = |operator: Operator| -> Vec<String> {
            let is_gained = |clause: &&Clause| {
                clause.operator == operator && old.clauses().all(|own| own != *clause)
            };
            let with_wildcard = |clause: &Clause| {
                format!("{}{}", clause.version, if clause.has_wildcard() { ".*" } else { "" })
            };
            new.clauses().filter(is_gained).map(with_wildcard).collect()
        };
        Some(Self {
            floor: gained(Operator::AtLeast).pop(),
            cap: gained(Operator::Below).pop(),
            lifts_cap: old.has(ClauseKind::Cap) && !new.has(ClauseKind::Cap),
            excluded: gained(Operator::NotEqual),
        })
    }
}
