//! Every place in the checkouts that states one dependency, and how it stands with the manifest.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use base::finding::{Failure, count};
use base::requirement::Format;
use base::requirement::names::identity;
use base::requirement::{Spec, family};
use formats::{Checkout, Demand, Role, Selection};
use formats::{Holds, Site};

use crate::check::left_behind;
use crate::drift::{Comparison, Verdict};
use crate::plan::Planner;

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    repo: String,
    file: String,
    line: usize,
    /// `text` for a line of a file that is only searched.
    role: String,
    spec: String,
    /// `None` where the manifest says nothing.
    agrees: Option<bool>,
    state: String,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Places(pub Vec<Place>);

/// The places of `name` in one checkout, and the names of all its other dependencies.
pub fn places(planner: &Planner<'_>, name: &str) -> Result<(Vec<Place>, Vec<String>), Failure> {
    let selection = Selection { with_generated: true, ..planner.whole_selection() };
    let checkout = Checkout::read(planner.tree, &selection, &planner.repo.grid())?;
    let fleet = planner.renderer.fleet;
    let (wanted, package) = (identity(name), fleet.find_package(name).ok());
    let mut places = IndexSet::new();
    for judged in Comparison::new(planner.job(), planner.tree, &checkout).verdicts(|_| true) {
        let site = judged.site;
        let is_package = |id| {
            fleet.by_written_name(site.format, &site.name) == Some(id)
                && (site.format == Format::Conda || !fleet.packages[id].is_toolkit)
        };
        if site.identity != wanted && !site.is_named(name) && !package.is_some_and(is_package)
            || matches!(site.role(), Role::IgnoredName | Role::IgnoredPackage)
        {
            continue;
        }
        let spec = match &site.spec {
            Demand::Spec(spec) if spec.is_empty() => "(none)".to_owned(),
            Demand::Spec(spec) => spec.tidy().to_string(),
            Demand::Derived => "(from the recipe's version)".to_owned(),
            Demand::Unknown => "(unknown)".to_owned(),
        };
        let (agrees, state) = match judged.verdict {
            Verdict::NoOpinion => (None, "not pinned".to_owned()),
            Verdict::Agrees => (Some(true), "agrees".to_owned()),
            Verdict::Excepted => (None, "an exception".to_owned()),
            Verdict::Differs { wanted, is_managed } => (
                Some(false),
                format!("differs from {wanted}{}", if is_managed { "" } else { ", not managed" }),
            ),
        };
        // A list that conda and pip share is one place.
        if site.role() != Role::Environment
            || !places.iter().any(|known: &Place| {
                (&*known.file, known.line, &known.state) == (site.path(), site.line, &state)
            })
        {
            places.insert(Place {
                repo: planner.repo.name.clone(),
                file: site.path().to_owned(),
                line: site.line,
                role: site.role().to_string(),
                spec: spec.to_owned(),
                agrees,
                state,
            });
        }
    }
    let mut places = Vec::from_iter(places);
    places.extend(in_other_text(planner, &checkout, name));
    let names: IndexSet<_> = checkout.sites().map(|(_, site)| site.name.clone()).collect();
    Ok((places, Vec::from_iter(names)))
}

/// The lines that have `name` beside a spec, and that are no entry of a file which the tool reads.
fn in_other_text(planner: &Planner<'_>, checkout: &Checkout, name: &str) -> Vec<Place> {
    let wanted = identity(name);
    let sites: Vec<_> =
        checkout.sites().map(|(_, site)| site).filter(|site| site.identity == wanted).collect();
    let names: IndexSet<_> =
        sites.iter().map(|site| family(&site.name)).chain([family(name), wanted.clone()]).collect();
    let is_entry = |file: &str, line: usize| {
        let defines = |site: &&Site| {
            site.slot
                .as_ref()
                .is_ok_and(|slot| slot.path == file && !matches!(slot.holds, Holds::Entry(_)))
        };
        sites.iter().any(|site| (site.path(), site.line) == (file, line) || defines(site))
    };
    let found = left_behind::mentions(planner.tree, &Vec::from_iter(names));
    let place = |(file, line, spec): (String, usize, Spec)| Place {
        repo: planner.repo.name.clone(),
        file,
        line,
        role: "text".to_owned(),
        spec: spec.tidy().to_string(),
        agrees: None,
        state: "only named when it changes".to_owned(),
    };
    found.into_iter().filter(|(file, line, _)| !is_entry(file, *line)).map(place).collect()
}

/// One paragraph for each spec and state, with a row for each repo and role. What differs comes first.
impl fmt::Display for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        self.0
            .iter()
            .for_each(|place| groups.entry((&place.spec, &place.state)).or_default().push(place));
        groups.sort_by_cached_key(|_, places| {
            (places[0].agrees != Some(false), std::cmp::Reverse(places.len()))
        });
        let width = self.0.iter().map(|place| place.repo.len()).max().unwrap_or(0);
        for ((spec, state), places) in groups {
            writeln!(f, "{spec}: {state}, in {}", count(places.len(), "place"))?;
            let mut rows: IndexMap<_, IndexMap<_, IndexMap<_, Vec<_>>>> = IndexMap::new();
            for place in places {
                rows.entry(&place.repo)
                    .or_default()
                    .entry(&place.role)
                    .or_default()
                    .entry(&place.file)
                    .or_default()
                    .push(place.line.to_string());
            }
            for (repo, roles) in rows {
                let files = |files: &IndexMap<&String, Vec<String>>| {
                    files
                        .iter()
                        .map(|(file, lines)| format!("{file}:{}", lines.join(",")))
                        .collect::<Vec<_>>()
                        .join(" ")
                };
                let cells: Vec<_> =
                    roles.iter().map(|(role, own)| format!("{role} {}", files(own))).collect();
                writeln!(f, "  {repo:width$}  {}", cells.join("; "))?;
            }
        }
        Ok(())
    }
}
