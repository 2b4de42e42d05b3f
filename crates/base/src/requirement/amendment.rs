//! Changes to single clauses, which leave a spec's other clauses as they are.

use super::bounds::{is_implied, is_same};
use super::{Clause, ClauseKind, Format, Operator, Spec};
use crate::condition::CudaVersion;

/// What a pin says that states only some clauses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amendment {
    /// A floor, a cap and exclusions. A spec gains each one that it does not imply yet.
    pub within: Spec,
    /// Clauses that go.
    pub lifted: Spec,
    /// Whether every cap goes, other than that of `within`.
    pub lifts_any_cap: bool,
}

impl Amendment {
    pub fn filled(&self, cuda: CudaVersion) -> Self {
        Self { within: self.within.filled(cuda), lifted: self.lifted.filled(cuda), ..*self }
    }

    /// `spec` after the change, or as it is if the change makes no difference to it.
    pub fn applied_to(&self, format: Format, spec: &Spec) -> Spec {
        let kept = spec.without(&self.lifted);
        let kept = if self.lifts_any_cap { kept.without_cap() } else { kept };
        let new = kept.narrowed(format, &self.within).without_dead_exclusions(spec);
        if new.means(format, spec) { spec.clone() } else { new }
    }

    /// Whether it keeps some release out that is newer than others, as an emergency does.
    pub fn holds_back(&self) -> bool {
        self.within.has(ClauseKind::Cap) || self.within.has(ClauseKind::Exclusion)
    }
}

impl Spec {
    /// Whether it holds a build to one version or series, as `==2.0` and `>=2.0.0,<2.0.1` do.
    pub fn is_held(&self) -> bool {
        let next_patch = |floor: &str| {
            let [major, minor, patch] = floor.split('.').collect::<Vec<_>>()[..] else {
                return None;
            };
            let next = patch.trim_end_matches("a0").parse::<u64>().ok()?.checked_add(1)?;
            Some(Clause::new(Operator::Below, &format!("{major}.{minor}.{next}")))
        };
        self.exact_pin().is_some()
            || self
                .floor()
                .and_then(next_patch)
                .is_some_and(|cap| self.implies(Format::Conda, &cap))
    }

    /// Whether every release that it admits fits `clause`.
    pub fn implies(&self, format: Format, clause: &Clause) -> bool {
        self.is_within(format, (format, &Self::of(vec![clause.clone()])))
    }

    /// Whether it keeps out more than `bound` does, on the same side.
    pub fn is_tighter_than(&self, format: Format, bound: &Clause) -> bool {
        let moved = self.with_bound(bound);
        self.implies(format, bound) && !moved.is_within(format, (format, self))
    }

    /// The spec with each clause of `within` that it does not imply yet.
    pub fn narrowed(&self, format: Format, within: &Self) -> Self {
        within.clauses().fold(self.clone(), |spec, clause| match clause.kind() {
            _ if spec.implies(format, clause) => spec,
            ClauseKind::Exclusion => {
                spec.excluding(&format!("{}{}", clause.version, clause.wildcard))
            }
            _ => spec.with_bound(clause),
        })
    }

    /// The spec without those of its clauses that `other` has too.
    pub fn without(&self, other: &Self) -> Self {
        self.changed(|spec| {
            for clauses in &mut spec.alternatives {
                clauses.retain(|own| !other.clauses().any(|clause| is_same(own, clause)));
            }
        })
    }

    /// The spec without the exclusions that its other clauses have made needless since it was `old`.
    pub fn without_dead_exclusions(&self, old: &Self) -> Self {
        let dead_before: Vec<_> =
            old.alternatives.iter().flat_map(|clauses| dead_exclusions(clauses)).collect();
        self.changed(|spec| {
            for clauses in &mut spec.alternatives {
                let dead = dead_exclusions(clauses);
                clauses.retain(|clause| !dead.contains(clause) || dead_before.contains(clause));
            }
        })
    }
}

fn dead_exclusions(clauses: &[Clause]) -> Vec<Clause> {
    let (exclusions, bounds): (Vec<_>, Vec<_>) =
        clauses.iter().cloned().partition(|clause| clause.kind() == ClauseKind::Exclusion);
    // Only final releases are compared, so an excluded pre-release is judged by its release.
    let is_dead = |exclusion: &Clause| {
        let release = exclusion.version.split(char::is_alphabetic).next().unwrap_or_default();
        is_implied(&exclusion.at(release.trim_end_matches('.')), &bounds)
    };
    exclusions.into_iter().filter(is_dead).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> Spec {
        Spec::parse(text).unwrap()
    }

    #[test]
    fn only_the_stated_clauses_change() {
        for (within, lifted, old, new) in [
            ("!=5.1", "", ">=5,<6", ">=5,!=5.1,<6"),
            ("!=4.1", "", ">=5,<6", ">=5,<6"),
            ("<6", "", "", "<6"),
            ("<6", "", ">=5,<5.2", ">=5,<5.2"),
            ("<7", "<6", ">=5,<6", ">=5,<7"),
            ("<7", "<6", ">=5,<5.2", ">=5,<5.2"),
            (">=5.2", "", ">=5,!=5.1,!=5.3", ">=5.2,!=5.3"),
            (">=5.2", "", ">=5,!=5.3rc1", ">=5.2,!=5.3rc1"),
            (">=5.2", "", ">=5.4", ">=5.4"),
            (">=2.3", "", "~=2.1", "~=2.3"),
            (">=2.6", "", ">=2.4 cuda*", ">=2.6 cuda*"),
        ] {
            let amendment =
                Amendment { within: spec(within), lifted: spec(lifted), lifts_any_cap: false };
            let once = amendment.applied_to(Format::Conda, &spec(old));
            assert_eq!(once.to_string(), new, "{within} in {old}");
            assert_eq!(amendment.applied_to(Format::Conda, &once), once);
        }
    }

    #[test]
    fn any_cap_can_be_lifted_or_replaced() {
        let with = |within| Amendment {
            within: spec(within),
            lifts_any_cap: true,
            ..Amendment::default()
        };
        assert_eq!(with("").applied_to(Format::Wheel, &spec("~=2.1")).to_string(), ">=2.1");
        assert_eq!(with("<7").applied_to(Format::Wheel, &spec(">=1,<2")).to_string(), ">=1,<7");
    }

    #[test]
    fn one_version_or_one_patch_is_held() {
        for held in ["==2.0", "2.0.*", ">=2.0.0,<2.0.1", ">=1.19.0,<1.19.1a0"] {
            assert!(spec(held).is_held(), "{held}");
        }
        for free in ["", ">=2.0,<2.1", ">=2.0.0,<2.1", "~=2.0.3", "<2.0.1"] {
            assert!(!spec(free).is_held(), "{free}");
        }
    }
}
