//! Dependencies that the manifest renames. Only the name of an entry changes.

use std::collections::HashSet;

use base::requirement::{cuda_major_in, family};
use base::text::{Splice, next_line};
use formats::{Holds, Site};

use super::{Comparison, Drift, Stage, Subject};

impl Comparison<'_> {
    pub(super) fn renames(&self, drifts: &mut Vec<Drift>) {
        let mut seen = HashSet::new();
        for (product, site) in self.checkout.sites().filter(|_| !self.fleet.renamed.is_empty()) {
            let Some(renamed) = self.fleet.renamed.get(&family(&site.name)) else { continue };
            let suffix =
                cuda_major_in(&site.name).and_then(|_| site.name.get(family(&site.name).len()..));
            let new = format!("{renamed}{}", suffix.unwrap_or_default());
            let range = self.name_range(site);
            if !seen.insert((site.path(), range.clone().map_or(site.line, |range| range.start))) {
                continue;
            }
            let subject =
                Subject::Name { old: site.identity.clone(), new: site.format.identity(&new) };
            let message = format!("`{}` has been renamed to `{new}`", site.name);
            let drift =
                Drift::at(subject, site, message).of(self.package(product)).because(renamed.at);
            let is_its_twin = |other: &Site| {
                other.is_named(&new) && other.path() == site.path() && other.entry.0 == site.entry.0
            };
            drifts.push(match range {
                _ if self.checkout.sites().any(|(_, other)| is_its_twin(other)) => {
                    drift.step(format!("this list has `{new}` too: remove one of the two"))
                }
                _ if site.is_pinned_by_variant() => {
                    drift.step("rename it by hand, together with its variant")
                }
                None => drift.step("rename it by hand, since its name is not written here"),
                Some(range) => {
                    let phrase = format!("{} becomes {new}", site.name);
                    drift.edited(Stage::Versions, phrase, Ok(Splice { range, text: new }.into()))
                }
            });
        }
    }

    /// Where an entry's name stands in its file.
    fn name_range(&self, site: &Site) -> Option<std::ops::Range<usize>> {
        let text = self.tree.scan(site.path())?;
        let within = match &site.slot {
            Ok(slot) if matches!(slot.holds, Holds::Entry(_)) && slot.path == site.path() => {
                slot.range.clone()
            }
            _ => {
                let start = (1..site.line).fold(0, |start, _| next_line(&text, start));
                start..next_line(&text, start)
            }
        };
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-&*".contains(c);
        let starts =
            text[within.clone()].match_indices(&site.name).map(|(at, _)| within.start + at);
        let mut ranges = starts.map(|start| start..start + site.name.len());
        ranges.find(|range| {
            !text[..range.start].ends_with(is_in_name) && !text[range.end..].starts_with(is_in_name)
        })
    }
}
