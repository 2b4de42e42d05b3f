//! One entry of a wheel's dependency list, held against the manifest.

use std::collections::BTreeSet;

use crate::model::{
    Cudart, Fleet, Package, RUNTIME_EXTRA, RUNTIME_WHEEL, Repo, Requirement, TOOLKIT_WHEEL,
    Version, WheelDependency, WheelTarget,
};
use crate::requirement::{ALPHA_FLOOR, Format, Parts, family, same_spec};

/// What the manifest asks of an entry that is already there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    pub spec: Option<String>,
    pub extras: BTreeSet<String>,
}

impl Wish {
    /// Release pins are left to release scripts, unless a pin names the release.
    pub fn of(dependency: &WheelDependency<'_>) -> Self {
        let has_opinion = matches!(dependency.source.version, Version::Spec(_) | Version::Named(_));
        Self {
            spec: has_opinion.then(|| dependency.spec.clone()),
            extras: dependency.extras.clone(),
        }
    }

    /// The named pin for an entry that the package does not declare, if the entry has a spec.
    pub fn of_pin(
        fleet: &Fleet,
        repo: &Repo,
        target: WheelTarget<'_>,
        entry: &Parts<'_>,
    ) -> Option<Self> {
        let wanted = family(entry.name);
        let is_for_entry = |pin: &&Requirement| family(&target.cuda.fill(&pin.name)) == wanted;
        let has_spec = !entry.spec.is_empty() && !entry.is_url();
        let layers = [&repo.pins.wheel, &fleet.pins.wheel].into_iter().filter(|_| has_spec);
        let pin = layers
            .filter_map(|pins| target.dependencies(pins.iter().filter(is_for_entry)).pop())
            .next()?;
        Some(Self { extras: BTreeSet::new(), ..Self::of(&pin) })
    }

    pub fn has_spec_of(&self, entry: &Parts<'_>) -> bool {
        self.spec.as_ref().is_none_or(|spec| same_spec(Format::Wheel, spec, entry.spec))
    }

    /// The entry's text with the wish met, or `None` if it already is.
    pub fn applied_to(&self, text: &str) -> Option<String> {
        let entry = Parts::split(text)?;
        let missing: Vec<_> = self
            .extras
            .iter()
            .map(String::as_str)
            .filter(|extra| !entry.extras.contains(extra))
            .collect();
        if missing.is_empty() && self.has_spec_of(&entry) {
            return None;
        }
        let mut head = text[..entry.spec_range.start].to_owned();
        if !missing.is_empty() {
            let mut extras = [&entry.extras[..], &missing].concat();
            if entry.extras.is_sorted() {
                extras.sort_unstable();
            }
            let gap = &head[head.trim_end_matches(|c: char| c.is_whitespace() || c == '(').len()..];
            head = format!("{}[{}]{gap}", entry.name, extras.join(","));
        }
        let spec = match self.spec.as_ref().filter(|_| !self.has_spec_of(&entry)) {
            // Whoever put the floor there still wants nightlies.
            Some(spec)
                if entry.spec.contains(ALPHA_FLOOR)
                    && !spec.contains(ALPHA_FLOOR)
                    && !spec.is_empty() =>
            {
                format!("{spec},{ALPHA_FLOOR}")
            }
            Some(spec) => spec.clone(),
            None => entry.spec.to_owned(),
        };
        Some(format!("{}{}", format!("{head}{spec}").trim_end(), &text[entry.spec_range.end..]))
    }
}

/// What a wheel must not depend on.
#[derive(Default)]
pub struct Dropped {
    pub families: Vec<String>,
    /// Components of one wheel, as its family and an extra.
    pub extras: Vec<(String, String)>,
}

impl Dropped {
    pub fn of(fleet: &Fleet, package: &Package, target: WheelTarget<'_>) -> Self {
        let mut dropped = Self::default();
        for key in &package.drop {
            let Some(known) = fleet.by_key(key).map(|id| &fleet.packages[id]) else {
                dropped.families.push(family(&target.cuda.fill(key)));
                continue;
            };
            if let Some(naming) = &known.naming.wheel {
                for name in naming.names.iter().map(|(_, name)| family(&target.cuda.fill(name))) {
                    match naming.extras.first().filter(|_| known.is_toolkit) {
                        Some(extra) => dropped.extras.push((name, extra.clone())),
                        None => dropped.families.push(name),
                    }
                }
            }
        }
        if package.cudart_at.is_some() && package.cudart.wheel != Cudart::Dynamic {
            let needs = || package.run.wheel.iter();
            if !needs().any(|needed| needed.name.starts_with(RUNTIME_WHEEL)) {
                dropped.families.push(RUNTIME_WHEEL.to_owned());
            }
            if !needs().flat_map(|needed| &needed.extras).any(|extra| extra == RUNTIME_EXTRA) {
                dropped.extras.push((TOOLKIT_WHEEL.to_owned(), RUNTIME_EXTRA.to_owned()));
            }
        }
        dropped
    }

    /// An entry's text without the dropped component that it asks for.
    pub fn without_extra(&self, text: &str) -> Option<String> {
        let entry = Parts::split(text)?;
        let dropped = self.extra_in(&entry)?;
        let kept: Vec<_> = entry.extras.iter().copied().filter(|extra| *extra != dropped).collect();
        Some(format!("{}[{}]{}", entry.name, kept.join(","), text.split_once(']')?.1))
    }

    /// The dropped component that an entry asks for.
    pub fn extra_in(&self, entry: &Parts<'_>) -> Option<&str> {
        let found = self
            .extras
            .iter()
            .find(|(name, extra)| *name == family(entry.name) && entry.extras.contains(&&**extra));
        found.map(|(_, extra)| &**extra)
    }
}
