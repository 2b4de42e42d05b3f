//! Pins as written, turned into a version for each format and CUDA major.

use std::collections::HashMap;

use base::condition::Condition;
use base::requirement::{
    ALPHA_FLOOR, Amendment, ClauseKind, Format, Spec, check_spec, range, tidy_spec,
};
use base::rules::input::{CONFLICT, INVALID_SPEC, LITERAL_ALPHA_FLOOR};
use base::yaml::Spanned;

use super::dependencies::{ANY_TOOLKIT, expand};
use super::{Resolver, Shape};
use crate::manifest::{self, Either, Map, Text};
use crate::model::{ANY_CAP, Choices, ListRule, PerFormat, Pin, Pins, Reason, UNDECIDED, Version};

impl Resolver<'_> {
    pub(super) fn resolve_pins(&mut self) {
        let manifest = self.manifest;
        self.fleet.pins = self.pins(&manifest.pins);
        for (id, repo) in manifest.repos.values().enumerate() {
            repo.pins.values().for_each(|pin| self.refuse_amendment(pin));
            self.fleet.repos[id].pins = self.pins(&repo.pins);
        }
    }

    fn pins(&mut self, written: &Map<Spanned<manifest::Pin>>) -> Pins {
        let (mut pins, mut spellings) = (Pins::default(), HashMap::new());
        for (key, value) in written {
            self.checked(key, Shape::PackagePattern);
            let mut pin = Pin { key: key.to_string(), at: key.at, ..Pin::default() };
            let mut header_names = Vec::new();
            (pin.choices, pin.faults) = self.choices_per_format(value);
            for format in Format::ALL {
                let target = self.target(format, key, key.at);
                pin.target = pin.target.or(target);
                let Some(naming) = self.naming(format, key, target) else { continue };
                let toolkits = self.fleet.repos.iter().flat_map(|repo| &repo.toolkits);
                let filled = |name: &String| match name.contains('{') {
                    true => toolkits.clone().map(|toolkit| toolkit.fill(name)).collect(),
                    false => vec![name.clone()],
                };
                pin.names[format] =
                    naming.names.iter().flat_map(|(_, name)| filled(name)).collect();
                pin.names[format].sort();
                pin.names[format].dedup();
                header_names.extend(naming.dev.clone());
                if let Some(choices) = &pin.choices[format] {
                    let when = Condition::default();
                    let given =
                        expand(key, target, &naming, choices, when, Reason::Declared, key.at);
                    pins.requirements[format].extend(given);
                }
            }
            if let Either::Long(table) = &value.value {
                pin.oldest = table.oldest.as_ref().map(|oldest| self.oldest(oldest));
                pin.lists = self.list_rules(table);
                pin.amendment = self.amendment(table);
            }
            // Conda tells `a_b` from `a-b`, so two such pins clash only if both reach wheels.
            for format in Format::ALL.into_iter().filter(|format| pin.choices[*format].is_some()) {
                let spelling = (format, format.canonical(key));
                let earlier = spellings.insert(spelling, (key, pin.choices[format].clone()));
                if let Some((other, _)) =
                    earlier.filter(|(_, theirs)| *theirs != pin.choices[format])
                {
                    let message = format!(
                        "`{key}` and `{other}` (line {}) are one package, with two different pins",
                        other.at.line
                    );
                    self.fault(CONFLICT, key.at, message, "remove one of them");
                }
            }
            pins.add(pin, &header_names);
        }
        pins
    }

    /// A spec for both formats may suit just one, as long as nothing uses it in the other.
    fn choices_per_format(
        &mut self,
        pin: &Spanned<manifest::Pin>,
    ) -> (PerFormat<Option<Choices>>, PerFormat<Vec<base::finding::Finding>>) {
        let (mut choices, mut faults) = (PerFormat::default(), PerFormat::<Vec<_>>::default());
        let is_for_both = match &pin.value {
            Either::Short(_) => true,
            Either::Long(table) => {
                table.spec.is_some() && table.conda.is_none() && table.wheel.is_none()
            }
        };
        for format in Format::ALL {
            let known = self.faults.len();
            choices[format] = self.choices(format, pin);
            faults[format] = self.faults.split_off(known);
            choices[format].take_if(|_| !faults[format].is_empty());
        }
        if !is_for_both || !faults.conda.is_empty() && !faults.wheel.is_empty() {
            self.faults.extend(faults.conda.iter().chain(&faults.wheel).cloned());
        }
        (choices, faults)
    }

    fn amendment(&mut self, table: &manifest::PinTable) -> Option<Amendment> {
        let lifts_any_cap = table.lift.as_ref().is_some_and(|lift| lift.trim() == ANY_CAP);
        let lifted = if lifts_any_cap { &None } else { &table.lift };
        let [within, lifted] = [&table.within, lifted]
            .map(|text| text.as_ref().map(|text| self.clauses(text)).unwrap_or_default());
        let is_stated = table.within.is_some() || table.lift.is_some();
        is_stated.then_some(Amendment { within, lifted, lifts_any_cap })
    }

    /// Reads floors, caps and exclusions that both formats take.
    fn clauses(&mut self, written: &Text) -> Spec {
        let text = tidy_spec(written);
        let is_valid = |format| check_spec(format, &ANY_TOOLKIT.fill(&text)).is_ok();
        match Spec::parse(&text) {
            Some(spec) if Format::ALL.into_iter().all(is_valid) && !spec.has(ClauseKind::Pin) => {
                spec
            }
            _ => {
                let message =
                    format!("`{}` is not a floor, a cap or an exclusion", written.escape_debug());
                let help =
                    "write clauses such as `>=1.2`, `<2` or `!=1.5`, with commas between them";
                self.fault(INVALID_SPEC, written.at, message, help);
                Spec::default()
            }
        }
    }

    pub(super) fn refuse_amendment(&mut self, pin: &Spanned<manifest::Pin>) {
        if let Either::Long(table) = &pin.value
            && let Some(text) = table.within.as_ref().or(table.lift.as_ref())
        {
            let message = "only the fleet's pins can have `within` and `lift`".to_owned();
            self.fault(CONFLICT, text.at, message, "write a whole spec here");
        }
    }

    fn oldest(&mut self, text: &Text) -> String {
        if !text.starts_with(|c: char| c.is_ascii_digit()) || range::version(text).is_none() {
            let message = format!("`{}` is not a version", text.escape_debug());
            self.fault(INVALID_SPEC, text.at, message, "write one version, such as \"1.26\"");
        }
        text.to_string()
    }

    /// The most specific name comes first.
    fn list_rules(&mut self, table: &manifest::PinTable) -> Vec<ListRule> {
        let rule = |name: &Text, choices| ListRule { name: name.to_string(), at: name.at, choices };
        let mut rules: Vec<_> = table.except.iter().map(|name| rule(name, None)).collect();
        for (name, spec) in &table.lists {
            self.refuse_amendment(spec);
            rules.push(rule(name, Some(self.choices_per_format(spec).0)));
        }
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.name.matches('/').count()));
        rules
    }

    /// What a pin says about a format, if anything.
    pub(super) fn choices(
        &mut self,
        format: Format,
        pin: &Spanned<manifest::Pin>,
    ) -> Option<Choices> {
        let always =
            |value: &str, at| vec![(Condition::default(), Text { value: value.to_owned(), at })];
        let specs = match &pin.value {
            Either::Short(spec) => always(spec, pin.at),
            Either::Long(table) => {
                let own = if format == Format::Conda { &table.conda } else { &table.wheel };
                match (own, &table.cuda, &table.spec) {
                    (Some(own), ..) => self.by_major(own),
                    (_, Some(majors), _) => self.majors(majors),
                    (.., Some(spec)) => always(spec, spec.at),
                    _ => {
                        let release = self.release(table.release.as_ref()?);
                        return Some(vec![(Condition::default(), Version::Named(release))]);
                    }
                }
            }
        };
        Some(specs.iter().map(|(when, spec)| (*when, self.version(format, spec))).collect())
    }

    fn version(&mut self, format: Format, written: &Text) -> Version {
        let spec = tidy_spec(written);
        let (filled, parsed) = (ANY_TOOLKIT.fill(&spec), Spec::intended(&spec).unwrap_or_default());
        if spec == UNDECIDED {
            return Version::Undecided;
        } else if spec == "*" {
            return Version::Spec(Spec::default());
        } else if parsed.has(ClauseKind::AlphaFloor) {
            let message =
                format!("`{ALPHA_FLOOR}` is derived, and only for packages that follow a release");
            let help =
                "remove it; to hold a package at another release, pin it to `{release: \"26.08\"}`";
            self.fault(LITERAL_ALPHA_FLOOR, written.at, message, help);
        } else if let Err(why) = check_spec(format, &filled) {
            let (which, help) = if check_spec(format.other(), &filled).is_ok() {
                let each = "give one spec for each format with `{conda: ..., wheel: ...}`";
                (format.to_string(), format!("{why}; {each}"))
            } else {
                let help = "write clauses such as `>=1.2,<2`, or `*` for any version";
                ("version".to_owned(), help.to_owned())
            };
            let message = format!("`{}` is not a valid {which} spec", written.escape_debug());
            self.fault(INVALID_SPEC, written.at, message, help);
        }
        Version::Spec(parsed)
    }
}
