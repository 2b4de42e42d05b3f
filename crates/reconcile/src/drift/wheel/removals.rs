//! What a wheel must not depend on: whatever is under `drop`, and a runtime that it does not link.

use crate::drift::slots::Request;
use base::finding::Position;
use base::packaging::{Cudart, RUNTIME_EXTRA, RUNTIME_WHEEL, TOOLKIT_WHEEL};
use base::requirement::{Format, Requirement, family};
use fleet::model::{Package, PackageId};
use formats::dependencies::{Dependencies, PYPROJECT};
use formats::pyproject::DEPENDENCIES;
use formats::{Role, Site};

use super::{Wheel, replace, with_extras};
use crate::drift::{Action, Comparison, Drift, Stage, Subject};

/// A wheel that must be absent, or one extra of it.
struct Dropped {
    family: String,
    extra: Option<String>,
    /// `None` for the runtime.
    target: Option<Option<PackageId>>,
    at: Position,
}

impl<'a> Comparison<'a> {
    fn dropped(&self, package: &Package) -> Vec<Dropped> {
        let family_of = |name: &str| family(&self.repo.toolkits[0].fill(name));
        let mut dropped = Vec::new();
        for key in &package.drop {
            let (target, at) = (self.fleet.by_key(key), key.at);
            let Some(known) = target.map(|id| &self.fleet.packages[id]) else {
                dropped.push(Dropped {
                    family: family_of(key),
                    extra: None,
                    target: Some(None),
                    at,
                });
                continue;
            };
            for (naming, (_, name)) in known
                .naming
                .wheel
                .iter()
                .flat_map(|naming| naming.names.iter().map(move |name| (naming, name)))
            {
                let extra = if known.is_toolkit { naming.extras.first().cloned() } else { None };
                dropped.push(Dropped { family: family_of(name), extra, target: Some(target), at });
            }
        }
        if let (Some(at), false) = (package.cudart_at, package.cudart.wheel == Cudart::Dynamic) {
            let needs = || package.run.wheel.iter();
            if !needs().any(|needed| needed.name.starts_with(RUNTIME_WHEEL)) {
                dropped.push(Dropped {
                    family: RUNTIME_WHEEL.to_owned(),
                    extra: None,
                    target: None,
                    at,
                });
            }
            if !needs().flat_map(|needed| &needed.extras).any(|extra| extra == RUNTIME_EXTRA) {
                dropped.push(Dropped {
                    family: TOOLKIT_WHEEL.to_owned(),
                    extra: Some(RUNTIME_EXTRA.to_owned()),
                    target: None,
                    at,
                });
            }
        }
        dropped
    }

    fn drops_family(&self, product: Option<usize>, name: &str, extra: Option<&str>) -> bool {
        let dropped =
            self.package(product).map(|package| self.dropped(package)).unwrap_or_default();
        dropped.iter().any(|dropped| {
            dropped.family == name && (dropped.extra.is_none() || dropped.extra.as_deref() == extra)
        })
    }

    pub(super) fn removals(&self, wheel: Wheel<'a>, drifts: &mut Vec<Drift>) {
        for Dropped { family: name, extra, target, at } in self.dropped(wheel.package) {
            let is_dropped = |site: &&Site| {
                site.format == Format::Wheel
                    && (site.role() == Role::Run
                        || site.role() == Role::Fallback && extra.is_none())
                    && site.name.len() >= name.len()
                    && family(&site.name) == name
                    && extra.as_ref().is_none_or(|extra| site.has_extra(extra))
            };
            for site in wheel.product.sites.iter().filter(is_dropped) {
                let (subject, why) = match target {
                    Some(target) => (
                        Subject::Surplus {
                            identity: site.identity.clone(),
                            format: Format::Wheel,
                            target,
                        },
                        "drops".to_owned(),
                    ),
                    None => (
                        Subject::Runtime { format: Format::Wheel, is_gained: false },
                        format!(
                            "declares it `cudart: {}`, which rules out",
                            wheel.package.cudart.wheel
                        ),
                    ),
                };
                let dropped =
                    extra.as_ref().map_or("it".to_owned(), |extra| format!("the extra `{extra}`"));
                let drift = wheel
                    .drift(
                        subject,
                        site,
                        format!("has `{}`, but the manifest {why} {dropped}", site.text),
                    )
                    .because(at);
                let removal = match (&extra, wheel.feed) {
                    (Some(extra), _) if site.extras().len() > 1 => {
                        self.remove_extra(site, &name, extra)
                    }
                    (_, Some(feed)) => {
                        self.remove_from_feed(wheel, feed, site, (&name, extra.as_deref()))
                    }
                    _ if wheel.pyproject.is_generated(&DEPENDENCIES) => {
                        Err("remove it by hand, since another tool writes this list")
                    }
                    _ => Ok(Action::edit(
                        site.path(),
                        Ok(wheel.pyproject.remove_string(&DEPENDENCIES, site.entry.1)),
                    )),
                };
                drifts.push(match removal {
                    Ok(action) => drift.fixed_by(
                        Stage::Remove,
                        format!("wheel loses {}", extra.as_ref().unwrap_or(&name)),
                        vec![action],
                    ),
                    Err(help) => drift.step(help),
                });
            }
        }
    }

    fn remove_extra(
        &self,
        site: &'a Site,
        name: &str,
        extra: &str,
    ) -> Result<Action, &'static str> {
        let help = "remove the extra by hand, unless another wheel that shares the entry needs it";
        let agrees = |(product, reader): (Option<usize>, &Site)| {
            matches!(reader.role(), Role::Run | Role::Fallback)
                && self.drops_family(product, name, Some(extra))
        };
        let kept = site
            .extras()
            .into_iter()
            .filter(|own| Format::Wheel.canonical(own) != Format::Wheel.canonical(extra));
        let action = with_extras(site, kept.collect()).and_then(|text| replace(site, &text));
        action.filter(|_| self.readers(site).all(agrees)).ok_or(help)
    }

    /// A group that holds nothing else loses its include; any other loses the entry.
    fn remove_from_feed(
        &self,
        wheel: Wheel<'a>,
        (file, entry): (&Dependencies, usize),
        site: &Site,
        (name, extra): (&str, Option<&str>),
    ) -> Result<Action, &'static str> {
        let group = file.group_of(site.entry.0);
        let is_about_it = |text: &str| {
            let is_it = |parts: Requirement<'_>| {
                base::requirement::names::identity(parts.name) == site.identity
                    && (extra.is_none()
                        || parts.extras.len() == 1
                            && extra.is_some_and(|extra| parts.has_extra(extra)))
            };
            Requirement::parse(text).is_none_or(is_it)
        };
        let is_used_elsewhere = file
            .files
            .iter()
            .enumerate()
            .any(|(index, other)| index != entry && other.includes.contains(&group));
        let outputs = || file.files[entry].outputs();
        // If others keep the group alive, only what this entry of `files` takes from it is at stake.
        let is_at_stake = |list: &usize| {
            !is_used_elsewhere
                || outputs().any(|output| file.sections[file.lists[*list].section].is_for(output))
        };
        let mut lists = file.lists_of(group).filter(is_at_stake).map(|list| &file.lists[list]);
        if lists.all(|list| !list.has_pip_section() && list.texts().all(is_about_it))
            || file.groups[group].name == format!("depends_on_{}", name.replace('-', "_"))
                && self.gives_only(wheel, group, name)
        {
            let edit = file.remove_include(entry, group).ok_or("remove the include by hand")?;
            let list = file.includes_start(entry);
            return Ok(Action::edit(&file.path, Ok(edit)).shared(
                Request::Exclude { list, group },
                entry,
                file.include_sharers(entry),
            ));
        }
        let drops_it = |other: usize| {
            let wheels = self.declared_wheels().filter(|wheel| {
                wheel.feed.is_some_and(|(own, entry)| std::ptr::eq(own, file) && entry == other)
            });
            wheels.into_iter().any(|wheel| self.drops_family(Some(wheel.index), name, extra))
        };
        let mut arrays = file
            .files
            .iter()
            .enumerate()
            .filter(|(_, other)| other.writes(PYPROJECT) && other.includes.contains(&group));
        if !arrays.all(|(other, _)| drops_it(other)) {
            return Err(
                "its list feeds others too: move the entry to a list that this wheel does not include",
            );
        }
        let edit = file.remove_entry(site.entry).ok_or("remove the entry by hand")?;
        let item = file.entry_start(site.entry);
        Ok(Action::edit(&file.path, Ok(edit)).shared(
            Request::Remove { at: item },
            site.entry.0,
            file.appearances(site.entry.0),
        ))
    }

    /// Whether all that a group gives pip is one family, and all that it gives conda is one package.
    fn gives_only(&self, wheel: Wheel<'_>, group: usize, name: &str) -> bool {
        let Some((file, _)) = wheel.feed else { return false };
        let sites =
            || wheel.product.sites.iter().filter(|site| file.group_of(site.entry.0) == group);
        let mut in_conda: Vec<_> = sites()
            .filter(|site| site.format == Format::Conda)
            .map(|site| &site.identity)
            .collect();
        in_conda.dedup();
        in_conda.len() <= 1
            && sites()
                .filter(|site| site.format == Format::Wheel)
                .all(|site| family(&site.name) == name)
    }
}
