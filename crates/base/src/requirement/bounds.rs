//! Floors, caps and exclusions, as operations on a spec. Every other clause stays as it is written.

use super::clause::{Clause, Kind, Operator};
use super::version::version;
use super::{Format, Spec};

impl Spec {
    /// The spec that starts at `floor`, whether that is above its old floor or below.
    pub fn with_floor(&self, floor: &str) -> Self {
        self.with_bound(&Clause::new(Operator::AtLeast, floor))
    }

    /// The spec that ends just before `cap`.
    pub fn with_cap(&self, cap: &str) -> Self {
        self.with_bound(&Clause::new(Operator::Below, cap))
    }

    pub fn without_cap(&self) -> Self {
        self.changed(|spec| {
            let last = spec.outermost(Kind::Cap);
            spec.alternatives[last].retain(|clause| clause.kind() != Kind::Cap);
        })
    }

    /// The spec without one version, or without a series such as `2.1.*`.
    pub fn excluding(&self, excluded: &str) -> Self {
        let new = Clause::new(Operator::NotEqual, excluded);
        self.changed(|spec| {
            let has_alternatives = spec.has_alternatives();
            for clauses in &mut spec.alternatives {
                let is_there = clauses.iter().any(|clause| is_same(clause, &new));
                if is_there || has_alternatives && is_implied(&new, clauses) {
                    continue;
                }
                let first_cap = clauses.iter().position(|clause| clause.kind() == Kind::Cap);
                clauses.insert(first_cap.unwrap_or(clauses.len()), new.clone());
            }
        })
    }

    /// The spec without the clauses that `is_dropped` picks.
    pub fn without_clauses(&self, is_dropped: impl Fn(&Clause) -> bool) -> Self {
        let mut spec = self.clone();
        for clauses in &mut spec.alternatives {
            clauses.retain(|clause| !is_dropped(clause));
        }
        spec
    }

    pub fn without_alpha_floor(&self) -> Self {
        self.without_clauses(|clause| clause.kind() == Kind::AlphaFloor)
    }

    pub fn with_alpha_floor(&self) -> Self {
        let mut spec = self.without_alpha_floor();
        spec.alternatives[0].push(Clause::new(Operator::AtLeast, "0.0.0a0"));
        spec
    }

    /// The outermost alternative has its bound replaced. The others keep theirs where it is tighter.
    pub(super) fn with_bound(&self, new: &Clause) -> Self {
        self.changed(|spec| {
            let outermost = spec.outermost(new.kind());
            for (index, clauses) in spec.alternatives.iter_mut().enumerate() {
                let mut old = clauses.iter().filter(|clause| clause.kind() == new.kind());
                let is_there =
                    old.next().is_some_and(|old| is_same(old, new)) && old.next().is_none();
                if !is_there && (index == outermost || !is_implied(new, clauses)) {
                    replace_bound(clauses, new);
                }
            }
        })
    }

    /// The index of the alternative that reaches lowest, for a floor, or highest, for a cap.
    fn outermost(&self, kind: Kind) -> usize {
        use std::ops::Bound::{Excluded, Included, Unbounded};
        let reach = |index: &usize| {
            let versions = Self::of(self.alternatives[*index].clone()).releases(Format::Conda)?;
            let (lowest, highest) = versions.bounding_range()?;
            // Each key sorts as its bound does. An open end is beyond every version.
            Some(match (kind, lowest, highest) {
                (Kind::Floor, Included(at), _) | (Kind::Cap, _, Excluded(at)) => {
                    (1, Some(at.clone()), 0)
                }
                (Kind::Floor, Excluded(at), _) | (Kind::Cap, _, Included(at)) => {
                    (1, Some(at.clone()), 1)
                }
                (Kind::Cap, _, Unbounded) => (2, None, 0),
                _ => (0, None, 0),
            })
        };
        let reaching = (0..self.alternatives.len()).filter(|index| reach(index).is_some());
        if kind == Kind::Floor { reaching.min_by_key(reach) } else { reaching.max_by_key(reach) }
            .unwrap_or(0)
    }

    /// Runs `change` on the spec with every bound written out. The result is then written as
    /// shortly as the spec was, and without the alternatives that nothing fits any more.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let before = self.written_out();
        let mut spec = before.clone();
        change(&mut spec);
        if spec == before {
            return self.clone();
        }
        let is_possible =
            |clauses: &Vec<Clause>| !Self::of(clauses.clone()).is_impossible(Format::Conda);
        if spec.alternatives.iter().any(is_possible) {
            spec.alternatives.retain(is_possible);
        }
        if self.clauses().any(|clause| clause.operator == Operator::Compatible) {
            spec.alternatives.iter_mut().for_each(fold_compatible);
        }
        spec.with_series_first()
    }

    /// The same spec, with `~=` as a floor and a cap, and no clause whose meaning depends on its place.
    pub(super) fn written_out(&self) -> Self {
        let write_out = |clause: &Clause| {
            let is_series = self.is_prefix(Format::Conda, clause);
            let mut clause = clause.clone();
            match clause.operator {
                Operator::Compatible if let Some(cap) = compatible_cap(&clause.version) => {
                    let floor = Clause { operator: Operator::AtLeast, ..clause.clone() };
                    return vec![floor, Clause { operator: Operator::Below, ..clause.at(&cap) }];
                }
                Operator::Bare if is_series && !clause.has_wildcard() => clause.wildcard = ".*",
                Operator::Bare | Operator::StartsWith if !is_series => {
                    clause.operator = Operator::Equal
                }
                _ => {}
            }
            vec![clause]
        };
        let alternatives = self.alternatives.iter();
        let alternatives = alternatives.map(|clauses| clauses.iter().flat_map(write_out).collect());
        Self { alternatives: alternatives.collect(), ..self.clone() }
    }
}

pub(super) fn is_same(one: &Clause, other: &Clause) -> bool {
    Spec::of(vec![one.clone()]).means(Format::Conda, &Spec::of(vec![other.clone()]))
}

pub(super) fn is_implied(new: &Clause, clauses: &[Clause]) -> bool {
    Spec::of(clauses.to_vec())
        .is_within(Format::Conda, (Format::Conda, &Spec::of(vec![new.clone()])))
}

/// Puts `new` in the place of the clauses of its kind. Otherwise a floor goes first, and a cap last.
fn replace_bound(clauses: &mut Vec<Clause>, new: &Clause) {
    let place = clauses.iter().position(|clause| clause.kind() == new.kind());
    let is_spaced = clauses.iter().any(|clause| clause.is_spaced);
    clauses.retain(|clause| clause.kind() != new.kind());
    let fresh_place = if new.kind() == Kind::Floor { 0 } else { clauses.len() };
    clauses.insert(place.unwrap_or(fresh_place), Clause { is_spaced, ..new.clone() });
}

/// The cap that `~=` implies: 3 for 2.1, and 2.2 for 2.1.4.
fn compatible_cap(floor: &str) -> Option<String> {
    let (series, _) = floor.rsplit_once('.')?;
    let (head, last) = series.split_at(series.rfind('.').map_or(0, |dot| dot + 1));
    Some(format!("{head}{}", last.parse::<u64>().ok()?.checked_add(1)?))
}

/// Writes a floor and a cap as one `~=`, where that says the same.
fn fold_compatible(clauses: &mut Vec<Clause>) {
    let find = |operator| clauses.iter().position(|clause| clause.operator == operator);
    let Some((floor, cap)) = find(Operator::AtLeast).zip(find(Operator::Below)) else { return };
    let implied = compatible_cap(&clauses[floor].version).and_then(|implied| version(&implied));
    if implied.is_some() && implied == version(&clauses[cap].version) {
        clauses[floor].operator = Operator::Compatible;
        clauses.remove(cap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> Spec {
        Spec::parse(text).unwrap()
    }

    #[test]
    fn a_floor_changes_one_clause() {
        for (old, floor, new) in [
            (">=1.24, <3", "2.1", ">=2.1, <3"),
            ("<3,>= 2.0", "1", "<3,>= 1"),
            (">=2", "2.0", ">=2"),
            ("", "2", ">=2"),
            ("==2.1.*", "2.1.1", "==2.1.*,>=2.1.1"),
            ("14", "14.2", ">=14.2,14.*"),
            ("~=2.1", "2.3", "~=2.3"),
            ("~=2.1", "2.3.1", ">=2.3.1,<3"),
            (">=1,<2|>=3", "1.5", ">=1.5,<2|>=3"),
            (">=1,<2|>=3", "3.1", ">=3.1"),
            ("* cuda*", "2", ">=2 cuda*"),
        ] {
            assert_eq!(spec(old).with_floor(floor).to_string(), new, "{old}");
        }
    }

    #[test]
    fn caps_and_exclusions_reach_every_alternative() {
        assert_eq!(spec(">=3|>=1,<2").with_cap("4").to_string(), ">=3,<4|>=1,<2");
        assert_eq!(spec(">=1,<2|>=3,<4").without_cap().to_string(), ">=1,<2|>=3");
        assert_eq!(spec("~=2.1").without_cap().to_string(), ">=2.1");
        assert_eq!(spec(">=1,<2|>=3").excluding("1.5.*").to_string(), ">=1,!=1.5.*,<2|>=3");
        assert_eq!(spec(">=2.4 cuda*").with_cap("3").to_string(), ">=2.4,<3 cuda*");
    }
}
