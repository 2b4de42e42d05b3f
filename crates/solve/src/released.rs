//! `outdated --since`: how the solutions of two days differ.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use base::finding::{Finding, count};
use base::requirement::Format;
use base::requirement::range::version;
use base::rules::solve::NOT_SOLVED;

use crate::blockers::{Settled, settle};
use crate::catalog::Catalog;
use crate::held_back::Names;
use crate::need::Kind;
use crate::solver::{Asks, Solvers};
use crate::sources::Sources;

#[derive(Serialize)]
pub struct Released {
    pub name: String,
    pub format: Format,
    /// `None` for a package that was not installed then.
    pub old: Option<String>,
    pub new: String,
    /// The packages and environments that get it.
    pub used_by: BTreeSet<String>,
}

/// The versions that are installed now and were not at `since`, and a note of what was left out.
pub fn released(
    catalog: &Catalog<'_>,
    sources: &Sources,
    since: Timestamp,
    names: &[String],
) -> Result<(Vec<Released>, Option<Finding>), Finding> {
    let [then, now] =
        [Some(since), sources.as_of].map(|as_of| Solvers::as_of(catalog, sources, as_of));
    let (old, new) = (settle(&then, catalog.tasks())?, settle(&now, catalog.tasks())?);

    // Each is solved by itself: beside the others, it would be held to their caps too.
    let mut alike = BTreeMap::<_, Vec<&Settled<'_>>>::new();
    for (old, new) in old.iter().zip(&new) {
        alike.entry((new.task.machine, outside(old), outside(new))).or_default().push(new);
    }
    let compared =
        now.each("comparing solutions", Vec::from_iter(&alike), |((machine, old, new), users)| {
            Ok((then.solve(*machine, old)?, now.solve(*machine, new)?, users))
        })?;

    let (mut released, mut known) = (BTreeMap::new(), BTreeSet::new());
    for (old, new, users) in &compared {
        let (Ok(old), Ok(new), task) = (&**old, &**new, &users[0].task) else { continue };
        known.extend(new.keys().cloned());
        for (name, installed) in new.iter().filter(|(name, _)| !task.is_of_fleet(name)) {
            let before = old.get(name).map(|old| old.version.clone());
            if before.as_ref() == Some(&installed.version) {
                continue;
            }
            let (format, new) = (task.subject.format, installed.version.clone());
            let entry = released.entry((format, name, version(&new))).or_insert(Released {
                name: name.clone(),
                format,
                old: None,
                new,
                used_by: BTreeSet::new(),
            });
            entry.old = entry.old.take().into_iter().chain(before).max_by_key(|own| version(own));
            entry.used_by.extend(users.iter().map(|own| own.task.subject.name.clone()));
        }
    }
    known.extend(Format::ALL.into_iter().flat_map(|format| catalog.names(format)));
    Names::check(names, &known)?;
    let names = Names::new(names);
    let released = released.into_values().filter(|own| names.has(own.format, &own.name));
    Ok((released.collect(), note_of_blocked(&new)))
}

/// What a task needs from the indexes. Most of the fleet's packages have this in common with others.
fn outside(settled: &Settled<'_>) -> Asks {
    settled.rest.iter().filter(|ask| ask.kind != Kind::StandIn).cloned().collect()
}

fn note_of_blocked(settled: &[Settled<'_>]) -> Option<Finding> {
    let asks = settled.iter().flat_map(|own| &own.blockers).flat_map(|blocker| &blocker.asks);
    let names: BTreeSet<_> = asks.map(|ask| &ask.name).collect();
    let message = format!(
        "{} cannot be installed somewhere, and so may be missing here: {}",
        count(names.len(), "requirement"),
        base::finding::list(&names, 8)
    );
    let note = Finding::new(NOT_SOLVED, message).help("`rapids-recipegen solve` says why");
    (!names.is_empty()).then_some(note)
}
