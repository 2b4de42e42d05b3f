//! The smallest change to a spec that gives a solution, and the command that makes it.

use std::collections::BTreeMap;
use std::ops::Bound;

use base::finding::Finding;
use base::requirement::{Clause, ClauseKind, Operator, Spec};

use crate::machine::Machine;
use crate::need::{Ask, Basis, Kind, Need};
use crate::solver::{Asks, End, Solvers};
use crate::uv::is_prerelease;

/// `ask`, widened until it solves on each machine beside the other requirements there.
pub fn nearest(
    solvers: &Solvers<'_>,
    ask: &Ask,
    beside: &BTreeMap<Machine, Asks>,
) -> Result<Option<Ask>, Finding> {
    let with = |others: &Asks, ask: &Ask| others | &Asks::from([ask.clone()]);
    let mut widened = ask.clone();
    for (&machine, others) in beside {
        if widened != *ask && solvers.solves(machine, &with(others, &widened))? {
            continue;
        }
        let unbounded = solvers.solve(machine, &with(others, &ask.unbounded_on(machine)))?;
        let working = unbounded.as_ref().as_ref().ok().and_then(|solution| solution.get(&ask.name));
        let Some(working) = working.map(|own| &own.version).filter(|own| !is_prerelease(own))
        else {
            return Ok(None);
        };
        // The solver takes the newest that works. Above the spec, an older one is nearer.
        let just_above = match above(&widened).filter(|above| above.admits(working)) {
            Some(above) => solvers.pick(machine, &above, End::Oldest)?.ok(),
            None => None,
        };
        let just_above = just_above.map(|own| widened.with_spec(&admitting(&widened, &own)));
        widened = match just_above {
            Some(nearer) if solvers.solves(machine, &with(others, &nearer))? => nearer,
            _ => widened.with_spec(&admitting(&widened, working)),
        };
    }
    // A pin that has moved for one machine may no longer do for another.
    for (&machine, others) in beside.iter().filter(|_| ask.spec().exact_pin().is_some()) {
        if !solvers.solves(machine, &with(others, &widened))? {
            return Ok(None);
        }
    }
    Ok(Some(widened).filter(|widened| widened != ask))
}

/// The same package, in the versions above all that `ask` admits.
fn above(ask: &Ask) -> Option<Ask> {
    let releases = ask.releases()?;
    let clause = match releases.bounding_range()?.1 {
        Bound::Included(last) => Clause::new(Operator::Above, &last.to_string()),
        Bound::Excluded(cap) => Clause::new(Operator::AtLeast, &cap.to_string()),
        Bound::Unbounded => return None,
    };
    Some(Ask { kind: Kind::Required, ..ask.with_spec(&Spec::of(vec![clause])) })
}

/// The spec of `ask`, changed as little as it takes to admit `release`. A pin moves to it, a floor
/// comes down to it, and a cap goes up to the minor after it.
pub fn admitting(ask: &Ask, release: &str) -> Spec {
    let spec = ask.spec();
    let admits = |clause: &Clause| ask.with_spec(&Spec::of(vec![clause.clone()])).admits(release);
    let is_in_the_way = |kind| spec.of_kind(kind).any(|clause| !admits(clause));
    let numbers = |count: usize| release.split('.').take(count).collect::<Vec<_>>().join(".");
    if is_in_the_way(ClauseKind::Pin) {
        return spec.with_versions(|clause| {
            let is_series = clause.has_wildcard()
                || matches!(clause.operator, Operator::Compatible | Operator::StartsWith);
            let count = if is_series { clause.version.split('.').count() } else { usize::MAX };
            (clause.kind() == ClauseKind::Pin).then(|| numbers(count))
        });
    }
    let mut widened =
        spec.without_clauses(|clause| clause.kind() == ClauseKind::Exclusion && !admits(clause));
    if is_in_the_way(ClauseKind::Floor) {
        widened = widened.with_floor(release);
    }
    if is_in_the_way(ClauseKind::Cap) {
        let mut parts = release.split('.').map(|part| part.parse::<u64>().unwrap_or(0));
        let (major, minor) = (parts.next().unwrap_or(0), parts.next().unwrap_or(0));
        widened = widened.with_cap(&format!("{major}.{}", minor + 1));
    }
    widened
}

/// `advice`, followed by how to give a need this spec.
pub fn with_how(advice: String, need: &Need, new: &Spec) -> String {
    match bump_command(need, new) {
        Some(command) => format!("{advice}: `{command}`"),
        None if need.basis == Basis::ChosenByMajor => {
            format!("{advice}: change the pin for that CUDA major")
        }
        None => advice,
    }
}

/// The `bump` that gives a need this spec, if one does.
pub fn bump_command(need: &Need, new: &Spec) -> Option<String> {
    let old = need.ask.spec();
    let clause = |spec: &Spec, kind| spec.of_kind(kind).next().cloned();
    let same = |kind| old.of_kind(kind).eq(new.of_kind(kind));
    let only = |kind| {
        [ClauseKind::Pin, ClauseKind::Floor, ClauseKind::Exclusion, ClauseKind::Cap]
            .into_iter()
            .all(|other| other == kind || same(other))
    };
    let change = match (clause(new, ClauseKind::Floor), clause(new, ClauseKind::Cap)) {
        (_, None) if only(ClauseKind::Cap) => "--no-cap".to_owned(),
        (_, Some(cap)) if only(ClauseKind::Cap) => format!("--no-cap --cap {}", cap.version),
        (Some(floor), _) if only(ClauseKind::Floor) => format!("--floor {}", floor.version),
        _ if new.is_empty() => "'*'".to_owned(),
        _ => match new.exact_pin().filter(|pin| pin.operator == Operator::StartsWith) {
            // The command is for both formats, and pip cannot read conda's `=1.2`.
            Some(pin) => format!("'=={}.*'", pin.version),
            None => format!("'{}'", new.without_alpha_floor()),
        },
    };
    (need.basis == Basis::Chosen)
        .then(|| format!("rapids-recipegen bump pin {} {change}", need.ask.name))
}
