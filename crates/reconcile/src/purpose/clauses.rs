//! A changed spec as aims, such as `require` and `numpy 2.1`.

use base::requirement::{Clause, ClauseKind, Format, Operator, Spec};

pub fn aims(name: &str, format: Format, old: &Spec, new: &Spec) -> Vec<(&'static str, String)> {
    let is_looser =
        |kind| old.has(kind) && old.only(kind).is_within(format, (format, &new.only(kind)));
    let of_gained = |clause: &Clause| {
        let version = version(clause);
        match (clause.kind(), clause.operator) {
            (ClauseKind::Cap, _) if is_looser(ClauseKind::Cap) => {
                ("raise", format!("the cap on {name} to {version}"))
            }
            (ClauseKind::Floor, _) if is_looser(ClauseKind::Floor) => {
                ("lower", format!("the floor of {name} to {version}"))
            }
            (_, Operator::Above) => ("require", format!("{name} above {version}")),
            (_, Operator::AtMost) => ("cap", format!("{name} at {version}")),
            (ClauseKind::Cap, _) => ("cap", format!("{name} below {version}")),
            (ClauseKind::Exclusion, _) => ("exclude", format!("{name} {version}")),
            (ClauseKind::Pin, _) => ("pin", format!("{name} to {version}")),
            _ => ("require", format!("{name} {version}")),
        }
    };
    let gained = new.clauses_not_in(old);
    let of_lost = |clause: &Clause| match clause.kind() {
        ClauseKind::Cap if !new.has(ClauseKind::Cap) && !new.has(ClauseKind::Pin) => {
            Some(("lift", format!("the cap on {name}")))
        }
        // The clause has made way for a new one.
        _ if !gained.is_empty() => None,
        ClauseKind::Exclusion => Some(("allow", format!("{name} {}", version(clause)))),
        ClauseKind::Floor => Some(("remove", format!("the floor of {name}"))),
        _ => Some(("unpin", name.to_owned())),
    };
    gained.iter().map(of_gained).chain(old.clauses_not_in(new).iter().filter_map(of_lost)).collect()
}

/// Without the ending that only keeps out pre-releases, so that conda's `<3.0a0` and pip's `<3.0` are one aim.
fn version(clause: &Clause) -> &str {
    let version = &clause.version;
    version.strip_suffix("a0").or(version.strip_suffix(".dev0")).unwrap_or(version)
}
