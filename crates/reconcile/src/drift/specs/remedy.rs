//! How a spec that differs is mended: by an edit that suits all its readers, or by a person.

use base::condition::Cell;
use base::requirement::Spec;
use base::requirement::names::project;
use base::requirement::split_cuda_suffix;
use base::rules::checkout::MANUAL_STEP;
use base::text::Splice;
use formats::{Demand, Holds, Site, Slot, Source};

use super::spelling::new_value;
use super::{Reader, is_met, shown};
use crate::drift::desired::{Desired, Wanted};
use crate::drift::{Action, Comparison, Remedy, Stage};

/// The new text of a slot, and the spec that it gives the entry which asked for it.
struct Rewrite<'a> {
    slot: &'a Slot,
    value: String,
    /// It may hold CUDA placeholders.
    spec: Spec,
}

impl Rewrite<'_> {
    /// What a reader of the slot would ask for afterwards.
    fn result_for(&self, site: &Site, cell: Cell) -> Demand {
        let text = match site.slot.as_ref().map(|slot| &slot.holds) {
            Ok(Holds::Variable { before, after }) => format!("{before}{}{after}", self.value),
            Ok(Holds::Variant | Holds::PlainVariant) => self.value.clone(),
            _ => return Demand::Spec(self.spec.filled(cell.cuda)),
        };
        Spec::parse(&text).map_or(Demand::Unknown, Demand::Spec)
    }

    /// Whether `reader` is content with an edit that is made for `first`.
    fn suits(&self, reader: &Reader<'_>, first: &Reader<'_>) -> bool {
        if reader.desires.is_empty() {
            let is_anothers = reader.is_shipped() && reader.product != first.product;
            return !is_anothers && project(&reader.site.identity) == project(&first.site.identity);
        }
        reader.desires.iter().all(|(cell, desired)| {
            is_met(reader.site, &self.result_for(reader.site, *cell), &desired.wanted, *cell)
        })
    }
}

fn by_hand(why: &str) -> String {
    format!("change it by hand, since {why}; or give the manifest the spec that stands here")
}

impl<'a> Comparison<'a> {
    /// How the readers of one slot get what `first` lacks.
    pub(super) fn mend(
        &self,
        readers: &[Reader<'a>],
        first: &Reader<'a>,
        cell: Cell,
        desired: &Desired,
    ) -> Remedy {
        let rewrite = match self.new_text(first, cell, &desired.wanted) {
            Ok(rewrite) => rewrite,
            Err(help) => return Remedy::Tell(MANUAL_STEP, help),
        };
        let (site, slot) = (first.site, rewrite.slot);
        let desires = first.desires.iter().map(|(cell, desired)| (*cell, &desired.wanted));
        let (stage, actions) = match readers.iter().find(|reader| !rewrite.suits(reader, first)) {
            None => {
                let splice =
                    Splice { range: slot.range.clone(), text: slot.quotes.around(&rewrite.value) };
                (Stage::Replace, vec![Action::edit(&slot.path, Ok(splice.into()))])
            }
            Some(_)
                if readers.len() == 1
                    && let Some(split) = self.split(first.product, site, desires) =>
            {
                split
            }
            Some(other) => return Remedy::Tell(MANUAL_STEP, self.conflict(first, other)),
        };
        // A release is the same for every CUDA major.
        let is_release = matches!(desired.wanted, Wanted::Release(_));
        let name = split_cuda_suffix(&site.name)
            .filter(|_| is_release)
            .map_or(&*site.name, |(name, _)| name);
        let phrase = format!("{name} becomes {}", shown(&desired.wanted, cell).replace('`', ""));
        Remedy::Edit { phrase, stage, actions }
    }

    /// The edit that gives a reader what is wanted, or else the help for a person.
    fn new_text(
        &self,
        reader: &Reader<'a>,
        cell: Cell,
        wanted: &Wanted,
    ) -> Result<Rewrite<'a>, String> {
        let site = reader.site;
        check_writable(site, wanted)?;
        let slot = site.slot.as_ref().map_err(|why| by_hand(why))?;
        if self.has_uncertain_rival(reader) {
            return Err(by_hand(
                "a condition that cannot be evaluated chooses between several entries",
            ));
        }
        let is_uniform = reader.desires.iter().all(|(_, other)| other.wanted == *wanted);
        let can_use_variables =
            is_uniform && site.list.syntax.is_recipe() && matches!(slot.holds, Holds::Entry(_));
        let spec = self.new_spec(site, wanted, (!can_use_variables).then_some(cell));
        let spec = spec.ok_or_else(|| by_hand("its spec has another form"))?;
        if site.follows_cuda && !spec.has_placeholder() {
            return Err(by_hand(
                "its spec follows the CUDA version of each build, and the new one would not",
            ));
        }
        let written = match reader.product.map(|product| self.checkout.products[product].source) {
            Some(Source::Output { recipe, .. }) => {
                self.checkout.recipes[recipe].with_variables(&spec.to_string())
            }
            _ => Some(spec.to_string()),
        };
        let value = written.and_then(|written| new_value(site, slot, &written));
        let value =
            value.ok_or_else(|| by_hand("the new spec does not fit the recipe's variables"))?;
        Ok(Rewrite { slot, value, spec })
    }

    /// Whether it cannot be told which of several shipped entries for one name holds.
    fn has_uncertain_rival(&self, reader: &Reader<'_>) -> bool {
        let site = reader.site;
        let products = reader.product.iter().map(|product| &self.checkout.products[*product]);
        let mut list = products.flat_map(|product| product.with_role(site.role()));
        let is_rival = |other: &Site| {
            other.identity == site.identity && other.entry != site.entry && !other.is_certain
        };
        !site.is_certain && reader.is_shipped() && list.any(is_rival)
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

/// Fails with the help for a person if the manifest has no spec to write at a site.
fn check_writable(site: &Site, wanted: &Wanted) -> Result<(), String> {
    Err(match wanted {
        Wanted::Undecided => "write a spec in place of `todo` on that line of the manifest".into(),
        Wanted::Unreadable if site.is_pinned_by_variant() => by_hand("this variant takes one version, and the pin names none"),
        Wanted::Unreadable => "give the pin a spec that both formats can read, or one for each with `{conda: ..., wheel: ...}`".into(),
        Wanted::Disputed { help, .. } => (*help).into(),
        _ => return Ok(()),
    })
}
