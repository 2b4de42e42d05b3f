//! Release pins that were left behind.

use std::collections::HashSet;

use indexmap::IndexMap;

use base::finding::Finding;
use base::packaging::Release;
use base::rules::checkout::STALE_RELEASE;
use fleet::model::{Version, choose};
use formats::Site;

use super::{Inventory, Workspace};

/// The pins that must name one release.
#[derive(PartialEq, Eq, Hash)]
enum Series<'a> {
    /// The checkout's own, which `VERSION` gives.
    Own,
    /// Years and months, in a checkout that counts in another way.
    Calendar,
    Other(&'a str),
}

impl Workspace<'_> {
    pub(super) fn releases(&self) -> Vec<Finding> {
        self.inventories
            .iter()
            .filter(|inventory| inventory.is_checkout)
            .flat_map(|inventory| self.stale_pins(inventory))
            .collect()
    }

    fn stale_pins(&self, inventory: &Inventory) -> Vec<Finding> {
        let own: HashSet<_> = inventory
            .products
            .iter()
            .map(|built| built.product.format.identity(&built.product.name))
            .collect();
        // The alpha floor marks a package that has nightlies, and so follows releases.
        let nightly: HashSet<_> = inventory
            .sites()
            .filter(|site| site.has_alpha_floor())
            .map(|site| &site.identity)
            .collect();
        let mut by_series: IndexMap<_, IndexMap<_, _>> = IndexMap::new();
        for (site, pinned) in
            inventory.sites().filter_map(|site| Some((site, site.pinned_release()?)))
        {
            let known = self
                .fleet
                .by_written_name(site.format, &site.name)
                .and_then(|id| self.fleet.packages[id].series.as_ref());
            let follows_releases = own.contains(&site.identity)
                || nightly.contains(&site.identity)
                || known.is_some_and(|series| series.owner.is_none());
            let is_followed = |other: &Release| other.numbers() == pinned.numbers();
            let has_own_calendar = inventory.release.as_ref().is_some_and(Release::is_calendar)
                && !own.contains(&site.identity)
                && inventory.followed_releases.iter().any(is_followed);
            let series = match known.and_then(|series| series.owner.as_deref()) {
                _ if has_own_calendar => continue,
                _ if !follows_releases || self.is_intended(inventory, site, &pinned) => continue,
                _ if inventory.release.as_ref().is_some_and(|release| {
                    own.contains(&site.identity)
                        || release.is_of_series_with(&pinned) && pinned.is_calendar()
                }) =>
                {
                    Series::Own
                }
                _ if pinned.is_calendar() => Series::Calendar,
                Some(owner) if self.fleet.repo_named(owner).is_some() => Series::Other(owner),
                _ => Series::Other(site.identity.trim_start_matches("lib")),
            };
            by_series.entry(series).or_default().insert((site.path(), site.line), (site, pinned));
        }
        let mut findings = Vec::new();
        for (series, pins) in by_series {
            let count = |release: &Release| {
                pins.values().filter(|(_, other)| other.numbers() == release.numbers()).count()
            };
            let Some((model, usual)) =
                pins.values().max_by_key(|(_, release)| (count(release), release.numbers()))
            else {
                continue;
            };
            let (expected, source) =
                match inventory.release.as_ref().filter(|_| series == Series::Own) {
                    Some(release) => (release, format!("VERSION says {release}")),
                    None => {
                        (usual, format!("{} has `{}`", self.place(inventory, model), model.shown()))
                    }
                };
            for (site, pinned) in
                pins.values().filter(|(_, pinned)| pinned.numbers() != expected.numbers())
            {
                let message = format!("`{}` pins release {pinned}, but {source}", site.shown());
                let help = format!(
                    "pin it to {expected}; if it is held back on purpose, give it a `{{release: ...}}` pin in the manifest"
                );
                findings.push(
                    self.finding(STALE_RELEASE, message, (inventory, site), site.identity.clone())
                        .help(help),
                );
            }
        }
        findings
    }

    /// Whether the manifest holds an entry to this very release, or names it as an exception.
    fn is_intended(&self, inventory: &Inventory, site: &Site, pinned: &Release) -> bool {
        let pins = self.fleet.pins_for(
            self.fleet.repo_named(&inventory.repo),
            site.format,
            &site.name,
            &site.identity,
        );
        let version = pins
            .iter()
            .find_map(|pin| choose(pin.choices[site.format].as_ref()?, *site.cells.first()?));
        self.is_declared
            && (inventory.is_excepted(site)
                || matches!(version, Some(Version::Named(release)) if release.numbers() == pinned.numbers()))
    }
}
