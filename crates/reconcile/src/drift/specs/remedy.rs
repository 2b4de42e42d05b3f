//! How a spec that differs is mended: by an edit that suits all its readers, or by a person.

use base::condition::Cell;
use base::requirement::Spec;
use base::text::Splice;
use formats::{Demand, Holds, Site, Source};

use super::spelling::new_value;
use super::{Reader, is_met, shown};
use crate::drift::desired::{Desired, Wanted};
use crate::drift::{Action, Comparison, Drift, Stage};

impl<'a> Comparison<'a> {
    /// How the readers of one slot get what `first` lacks.
    pub(super) fn mend(
        &self,
        readers: &[Reader<'a>],
        first: &Reader<'a>,
        cell: Cell,
        desired: &Desired,
    ) -> Box<dyn Fn(Drift) -> Drift> {
        let site = first.site;
        let step = |help: String| -> Box<dyn Fn(Drift) -> Drift> {
            Box::new(move |drift| drift.step(&help))
        };
        let by_hand = |why: &str| {
            step(format!(
                "change it by hand, since {why}; or give the manifest the spec that stands here"
            ))
        };
        if desired.wanted == Wanted::Undecided {
            return step("write a spec in place of `todo` on that line of the manifest".to_owned());
        }
        if desired.wanted == Wanted::Unreadable && site.is_pinned_by_variant() {
            return by_hand("this variant takes one version, and the pin names none");
        }
        if desired.wanted == Wanted::Unreadable {
            return step("give the pin a spec that both formats can read, or one for each with `{conda: ..., wheel: ...}`".to_owned());
        }
        let slot = match &site.slot {
            Ok(slot) => slot,
            Err(why) => return by_hand(why),
        };
        let rivals = first
            .product
            .iter()
            .flat_map(|product| self.checkout.products[*product].with_role(site.role()));
        let has_rival = rivals
            .filter(|other| other.identity == site.identity)
            .any(|other| other.entry != site.entry && !other.is_certain);
        if !site.is_certain && has_rival && first.is_shipped() {
            return by_hand("a condition that cannot be evaluated chooses between several entries");
        }
        let is_uniform = first.desires.iter().all(|(_, other)| other.wanted == desired.wanted);
        let can_use_variables =
            is_uniform && site.list.syntax.is_recipe() && matches!(slot.holds, Holds::Entry(_));
        let Some(template) =
            self.new_spec(site, &desired.wanted, (!can_use_variables).then_some(cell))
        else {
            return by_hand("its spec has another form");
        };
        if site.follows_cuda && !template.has_placeholder() {
            return by_hand(
                "its spec follows the CUDA version of each build, and the new one would not",
            );
        }
        let written = match first.product.map(|product| self.checkout.products[product].source) {
            Some(Source::Output { recipe, .. }) => {
                self.checkout.recipes[recipe].with_variables(&template.to_string())
            }
            _ => Some(template.to_string()),
        };
        let Some(value) = written.and_then(|written| new_value(site, slot, &written)) else {
            return by_hand("the new spec does not fit the recipe's variables");
        };
        // What each reader would get, in each of its cells.
        let result = |reader: &Reader<'_>, cell: Cell| match reader
            .site
            .slot
            .as_ref()
            .map(|slot| &slot.holds)
        {
            Ok(Holds::Variable { before, after }) => {
                Spec::parse(&format!("{before}{value}{after}"))
                    .map_or(Demand::Unknown, Demand::Spec)
            }
            Ok(Holds::Variant | Holds::PlainVariant) => {
                Spec::parse(&value).map_or(Demand::Unknown, Demand::Spec)
            }
            _ => Demand::Spec(template.filled(cell.cuda)),
        };
        let objects = |reader: &&Reader<'_>| {
            let is_unmet = |(cell, desired): &(Cell, Desired)| {
                !is_met(reader.site, &result(reader, *cell), &desired.wanted, *cell)
            };
            let is_unasked = reader.desires.is_empty()
                && (reader.is_shipped() && reader.product != first.product
                    || project(reader.site) != project(site));
            is_unasked || reader.desires.iter().any(is_unmet)
        };
        let phrase =
            format!("{} becomes {}", site.name, shown(&desired.wanted, cell).replace('`', ""));
        let (stage, action) = match readers.iter().find(objects) {
            None => {
                let splice = Splice { range: slot.range.clone(), text: slot.quotes.around(&value) };
                (Stage::Replace, Action::edit(&slot.path, Ok(splice.into())))
            }
            Some(_)
                if readers.len() == 1
                    && let Some(split) = self.split(
                        first.product,
                        site,
                        first.desires.iter().map(|(cell, desired)| (*cell, &desired.wanted)),
                    ) =>
            {
                split
            }
            Some(other) => return step(self.conflict(first, other)),
        };
        Box::new(move |drift| drift.fixed_by(stage, phrase.clone(), vec![action.clone()]))
    }

    fn conflict(&self, first: &Reader<'_>, other: &Reader<'_>) -> String {
        let who = match self.package(other.product) {
            _ if std::ptr::eq(first, other) => "other builds read this entry too".to_owned(),
            _ if other.is_at(first) && other.site.format != first.site.format => {
                format!("{} reads this entry too", other.site.format)
            }
            Some(package) if other.is_at(first) => format!("{} reads this entry too", package.key),
            _ => format!(
                "`{}` on line {} takes its value from the same place",
                other.site.shown(),
                other.site.line
            ),
        };
        let mut wishes: Vec<_> =
            other.desires.iter().map(|(cell, desired)| shown(&desired.wanted, *cell)).collect();
        wishes.dedup();
        let wish = if wishes.is_empty() {
            "must not change".to_owned()
        } else {
            format!("the manifest asks for {} there", wishes.join(" and "))
        };
        format!("{who}, and {wish}: split the entry in two, or give both one spec in the manifest")
    }
}

/// What `libnvcomp-dev` and `nvcomp` have in common.
fn project(site: &Site) -> &str {
    let base =
        ["-dev", "-devel", "-static"].into_iter().find_map(|end| site.identity.strip_suffix(end));
    base.unwrap_or(&site.identity).trim_start_matches("lib")
}
