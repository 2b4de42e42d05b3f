//! Changes to single clauses of a spec: those that a pin states under `within` and `lift`, and those
//! that `--since` carries over.

use base::condition::Cell;
use base::packaging::Release;
use base::requirement::{Amendment, ClauseKind, Spec};
use base::rules::checkout::HIDDEN_PIN;
use formats::{Role, Site};

use super::desired::{Desired, Wanted};
use super::{Comparison, Drift, Found, Subject};

/// What an amendment makes of a site. `None` if it leaves the site alone.
pub(super) fn amended(site: &Site, amendment: &Amendment) -> Option<Wanted> {
    let Some(written) = site.versions() else {
        // The entry cannot be edited, and so this becomes a step.
        return (site.spec == formats::Demand::Unknown && !amendment.within.is_empty())
            .then(|| Wanted::Spec(amendment.within.clone()));
    };
    let own = written.without_build().without_alpha_floor();
    if own.is_held() {
        let floor = amendment.within.only(ClauseKind::Floor);
        let is_too_old = own.narrowed(site.format, &floor).is_impossible(site.format);
        let oldest = floor.floor().filter(|_| is_too_old && site.role() == Role::Oldest)?;
        return Some(Wanted::Oldest(oldest.to_owned()));
    }
    let new = amendment.applied_to(site.format, &own);
    Some(if new.is_impossible(site.format) {
        let help = "no version fits both: change the entry by hand, or name its list under the pin's `except`";
        Wanted::Disputed { asked: format!("`{}` too", amendment.within), help }
    } else {
        Wanted::Spec(new)
    })
}

/// Why an amendment does less to a spec than a maintainer may expect, if it does.
fn reservation(site: &Site, amendment: &Amendment) -> Option<&'static str> {
    let (spec, within) = (site.versions()?, &amendment.within);
    if spec.is_held() {
        let is_outside = !spec.is_within(site.format, (site.format, within));
        return is_outside.then_some("holds a build to one version");
    }
    let new = amendment.applied_to(site.format, spec);
    let mut caps = within.of_kind(ClauseKind::Cap);
    caps.any(|cap| new.is_tighter_than(site.format, cap)).then_some("has a tighter cap")
}

impl Comparison<'_> {
    /// What is desired at a site. With `--since`, that is its own spec with the manifest's changes.
    pub(super) fn desired_change(
        &self,
        product: Option<usize>,
        site: &Site,
        cell: Cell,
        old_release: Option<&Release>,
    ) -> Option<Desired> {
        let desired = self.desired(product, site, cell, old_release)?;
        let older = self.since.and_then(|older| older.desired(product, site, cell, old_release));
        let (Some(older), Some(written)) = (older, site.versions()) else { return Some(desired) };
        let wanted = merged(site, written, cell, &older.wanted, &desired.wanted);
        Some(Desired { wanted: wanted.unwrap_or(desired.wanted), ..desired })
    }

    /// Marks each amendment that has an entry as reached, and names the entries that it leaves alone.
    pub(super) fn amendments(&self, found: &mut Found) {
        if self.fleet.pins.all.iter().all(|pin| pin.amendment.is_none()) {
            return;
        }
        for (product, site) in self.checkout.sites() {
            let pins =
                self.fleet.pins_for(Some(self.repo), site.format, &site.name, &site.identity);
            let Some((at, amendment)) =
                pins.iter().find_map(|pin| Some((pin.at, pin.amendment.as_ref()?)))
            else {
                continue;
            };
            found.reached.insert(at);
            let Some(&cell) = site.cells.first() else { continue };
            let amendment = amendment.filled(cell.cuda);
            let origin = self.desired(product, site, cell, None).map(|desired| desired.origin);
            if let Some(why) = reservation(site, &amendment)
                && origin.is_none_or(|origin| origin == Some(at))
                && !(site.role() == Role::Oldest && origin.is_some())
            {
                let message = format!(
                    "`{}` {why}, so the pin's `{}` leaves it as it is",
                    site.shown(),
                    amendment.within
                );
                let subject = Subject::Spec {
                    identity: site.identity.clone(),
                    format: site.format,
                    role: site.role(),
                };
                let help = "change it by hand if it should follow, or else name its list under the pin's `except`";
                found
                    .drifts
                    .push(Drift::at(subject, site, message).because(at).tell(HIDDEN_PIN, help));
            }
        }
    }
}

/// What a site should have when the manifest's wish goes from `old` to `new`. `None` for `new` itself.
fn merged(site: &Site, written: &Spec, cell: Cell, old: &Wanted, new: &Wanted) -> Option<Wanted> {
    let help = "the checkout and the manifest have both changed this clause: choose one by hand";
    match (old, new) {
        (Wanted::Spec(old), Wanted::Spec(new)) => {
            let (old, new) = (old.filled(cell.cuda), new.filled(cell.cuda));
            if old.means(site.format, &new) {
                return None;
            }
            match written.merged(site.format, &old, &new) {
                Some(merged) => (merged != new).then_some(Wanted::Spec(merged)),
                None => {
                    Some(Wanted::Disputed { asked: format!("`{new}` in place of `{old}`"), help })
                }
            }
        }
        (Wanted::Oldest(old), Wanted::Oldest(new)) if old != new => {
            let is_at = |version| written.at_oldest(site.format, version).as_ref() == Some(written);
            let asked = format!("{new} as the oldest version, in place of {old}");
            (!is_at(old) && !is_at(new)).then_some(Wanted::Disputed { asked, help })
        }
        _ => None,
    }
}
