//! Carries a change of one spec over to another, clause by clause.

use super::bounds::is_same;
use super::{Clause, ClauseKind, Format, Spec};

impl Spec {
    /// The spec with what has changed from `old` to `new`, and otherwise as it is. `None` if it has
    /// its own version of a clause that has changed, or if no version would fit.
    pub fn merged(&self, format: Format, old: &Self, new: &Self) -> Option<Self> {
        let own = self.without_build().without_alpha_floor();
        if [old, new].iter().any(|spec| own.means(format, &spec.without_build())) {
            return Some(new.clone());
        }
        if [self, old, new].iter().any(|spec| spec.has_alternatives()) || old.build() != new.build()
        {
            return None;
        }
        let [own_clauses, old, new] = [&own, old, new].map(Self::written_out);
        let mut merged = own.clone();
        for kind in [ClauseKind::Pin, ClauseKind::Floor, ClauseKind::Cap] {
            let [own, old, new] = [&own_clauses, &old, &new].map(|spec| spec.only(kind));
            let agree = |one: &Self, other: &Self| one.releases(format) == other.releases(format);
            if old.means(format, &new) || agree(&own, &new) {
                continue;
            }
            if !agree(&own, &old) {
                return None;
            }
            merged =
                new.clauses().fold(merged.without(&own), |spec, clause| spec.with_bound(clause));
        }
        let [old, new] = [old, new].map(|spec| spec.only(ClauseKind::Exclusion));
        let merged = merged.without(&old.without(&new)).narrowed(format, &new.without(&old));
        (!merged.is_impossible(format)).then(|| merged.without_dead_exclusions(&own))
    }

    /// Its clauses of one kind.
    pub fn only(&self, kind: ClauseKind) -> Self {
        Self::of(self.written_out().of_kind(kind).cloned().collect())
    }

    /// Its floors, caps, exclusions and pins that `other` lacks.
    pub fn clauses_not_in(&self, other: &Self) -> Vec<Clause> {
        let is_lacking = |own: &&Clause| !other.clauses().any(|clause| is_same(own, clause));
        self.clauses()
            .filter(|own| own.kind() != ClauseKind::AlphaFloor)
            .filter(is_lacking)
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_changed_is_carried_over() {
        for (own, old, new, merged) in [
            (">=3.6,<5", ">=4", ">=4,!=4.1.1", Some(">=3.6,!=4.1.1,<5")),
            (">=3.6", ">=4", ">=4,<6", Some(">=3.6,<6")),
            (">=4,<5", ">=4", ">=4.2", Some(">=4.2,<5")),
            (">=3.6,<6.0a0", ">=4,<6", ">=4", Some(">=3.6")),
            (">=3,!=4.1", ">=4,!=4.1", ">=4", Some(">=3")),
            (">=4,!=4.1,<5", ">=4", ">=4.2", Some(">=4.2,<5")),
            (">=4.2,<5", ">=4", ">=4.2", Some(">=4.2,<5")),
            ("", ">=4", ">=4,<6", Some("<6")),
            (">=3.6", ">=4", ">=4.2", None),
            (">=4,<5", ">=4", ">=4,<6", None),
            (">=4,<5", ">=4", ">=5.1", None),
            ("==4.1.1", ">=4", ">=4,!=4.1.1", None),
        ] {
            let [own, old, new] = [own, old, new].map(|text| Spec::parse(text).unwrap());
            let found = own.merged(Format::Conda, &old, &new).map(|spec| spec.to_string());
            assert_eq!(found.as_deref(), merged, "{own}, from {old} to {new}");
        }
    }
}
