//! Carries a change of clauses to the entries that the manifest has no whole spec for, through the
//! `within` and `lift` of the fleet's pin.

use serde_json::{Value, json};

use base::finding::Finding;
use base::requirement::{ClauseKind, Format, Spec};
use fleet::model::ANY_CAP;

use super::pin::check_result;
use super::{Bump, PinChange};
use crate::edit::{ANY, Holder, KeyPath, PinPlace, below};

impl Bump<'_> {
    /// `path` is that of the fleet's pin, which need not exist. `pins` are all of the dependency's.
    pub(super) fn amend_the_rest(
        &mut self,
        key: &str,
        path: &KeyPath,
        change: &PinChange<'_>,
        pins: &[PinPlace],
    ) -> Result<(), Finding> {
        let [within, lift] = ["within", "lift"].map(|key| below(path, &[key]));
        if change.spec.is_some() {
            self.data.remove(&within, 0);
            self.data.remove(&lift, 0);
            return Ok(());
        }
        let [old, lifted] = [&within, &lift].map(|path| self.data.texts(path).pop());
        let is_amended = old.is_some() || lifted.is_some();
        let of_fleet = self.formats_at(path);
        if !is_amended && (of_fleet == Format::ALL.len() || self.has_every_repo_its_own(pins)) {
            return Ok(());
        }
        // A format that the fleet's pin leaves out on purpose only follows in an emergency.
        let is_left_out = of_fleet > 0 && !is_amended;
        let change = if is_left_out {
            PinChange { floor: None, lifts_cap: false, ..*change }
        } else {
            *change
        };
        let old = old.unwrap_or(ANY.to_owned());
        let new = change.applied_to(&old);
        check_result(key, &change, (Format::Wheel, self.fleet.toolkits[0]), &old, &new)?;
        let lifted = match lifted.unwrap_or_default() {
            any if change.lifts_cap || any == ANY_CAP => ANY_CAP.to_owned(),
            clauses => lifted_with(&clauses, &old, &new),
        };
        for (path, text) in [(within, new), (lift, lifted)] {
            if text.is_empty() || text == ANY {
                self.data.remove(&path, 0);
            } else {
                self.set_in_pin(&path, text);
            }
        }
        Ok(())
    }

    /// The number of formats for which the pin at `path` has a whole spec.
    fn formats_at(&self, path: &KeyPath) -> usize {
        let table = self.data.get(path).map(|pin| self.table(pin)).unwrap_or_default();
        Format::ALL
            .iter()
            .filter(|format| table.specs.keys().any(|(own, _)| own == *format))
            .count()
    }

    fn has_every_repo_its_own(&self, pins: &[PinPlace]) -> bool {
        self.fleet.repos.iter().all(|repo| {
            let holder = Holder::Repo(repo.name.clone());
            pins.iter()
                .any(|pin| pin.holder == holder && self.formats_at(&pin.path) == Format::ALL.len())
        })
    }

    /// Sets a key of a pin, which may be a bare spec so far.
    fn set_in_pin(&mut self, path: &KeyPath, text: String) {
        let pin = &path[..path.len() - 1];
        if let Some(Value::String(spec)) = self.data.get(pin).cloned() {
            self.data.set(pin, json!({"spec": spec}));
        }
        self.data.set(path, text);
    }
}

/// The clauses to lift, once `within` has gone from `old` to `new`. The files have received the old
/// clauses, and would keep one that is tighter than its successor.
fn lifted_with(lifted: &str, old: &str, new: &str) -> String {
    let [lifted, old, new] = [lifted, old, new].map(|text| Spec::parse(text).unwrap_or_default());
    let is_loosened = |clause: &_| !new.implies(Format::Wheel, clause);
    let bounds = old.clauses().filter(|clause| clause.kind() != ClauseKind::Exclusion);
    Spec::of(lifted.clauses().chain(bounds).filter(|clause| is_loosened(clause)).cloned().collect())
        .to_string()
}
