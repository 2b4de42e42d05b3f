//! `solve --oldest`: floors that promise a version which nobody can install.

use std::sync::Arc;

use indexmap::IndexMap;

use base::finding::Finding;
use base::requirement::range::version;
use base::requirement::{Clause, ClauseKind, Format, Operator, Spec};
use base::rules::solve::UNINSTALLABLE_FLOOR;

use crate::blockers::Settled;
use crate::catalog::Catalog;
use crate::machine::{Machines, describe};
use crate::nearest::with_how;
use crate::need::{Ask, Kind, Need};
use crate::solver::{Asks, End, Solvers};

/// A warning for each floor of a package's own dependencies that fails on its oldest Python.
pub fn check(
    catalog: &Catalog<'_>,
    solvers: &Solvers<'_>,
    settled: &[Settled<'_>],
) -> Result<Vec<Finding>, Finding> {
    let mut floors = IndexMap::<&Ask, (&Arc<Need>, Machines)>::new();
    for Settled { task, rest, .. } in settled {
        if task.subject.is_environment
            || catalog.waives(task.subject, UNINSTALLABLE_FLOOR)
            || catalog.oldest_python(task.subject) != Some(task.machine.python)
        {
            continue;
        }
        // What has no solution in any version is reported already.
        let own =
            task.needs().filter(|need| need.owner == *task.subject && rest.contains(&need.ask));
        for need in own.filter(|need| need.ask.kind == Kind::Required && need.ask.name != "python")
        {
            floors.entry(&need.ask).or_insert((need, Machines::new())).1.insert(task.machine);
        }
    }
    let warnings =
        solvers.each("trying floors", floors.into_values().collect(), |(need, machines)| {
            warning(solvers, need, &machines)
        })?;
    Ok(warnings.into_iter().flatten().collect())
}

fn warning(
    solvers: &Solvers<'_>,
    need: &Need,
    machines: &Machines,
) -> Result<Option<Finding>, Finding> {
    let (ask, spec) = (&need.ask, need.ask.spec());
    let Some(floor) = spec.floor().filter(|_| spec.has(ClauseKind::Floor)) else { return Ok(None) };
    // `>=2.0` is met by any 2.0.x, and `>=2.0a0` by the same.
    let end = floor.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(floor.len());
    let series = format!("{}.*", floor[..end].trim_end_matches('.'));
    let at_floor = ask.with_spec(&Spec::of(vec![Clause::new(Operator::Equal, &series)]));
    let (mut failing, mut oldest) = (Machines::new(), Vec::new());
    for &machine in machines {
        if !solvers.solves(machine, &Asks::from([ask.clone(), at_floor.clone()]))? {
            failing.insert(machine);
            oldest.extend(solvers.pick(machine, ask, End::Oldest)?);
        }
    }
    if failing.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "`{ask}` allows {floor}, which cannot be installed as {} for {}",
        if ask.format == Format::Conda { "a conda package" } else { "a wheel" },
        describe(&failing, machines)
    );
    let oldest = oldest.into_iter().max_by_key(|own| version(own));
    let help = match oldest.filter(|oldest| !at_floor.admits(oldest)) {
        Some(oldest) => with_how(
            format!("the oldest that is built there is {oldest}"),
            need,
            &spec.with_floor(&oldest),
        ),
        None => "that version is built, but its own requirements cannot be met; raise the floor"
            .to_owned(),
    };
    Ok(Some(need.locate(Finding::new(UNINSTALLABLE_FLOOR, message).help(help))))
}
