//! The spellings of one spec: for each of its readers, and in the style of the entry that gets it.

use super::clause::{Clause, Kind, Operator};
use super::spec::Build;
use super::version::version;
use super::{Format, Spec};

impl Spec {
    /// Without the spaces that mean nothing.
    pub fn tidy(&self) -> Self {
        let mut spec = Self { is_spaced: false, ..self.clone() };
        spec.alternatives.iter_mut().flatten().for_each(|clause| clause.is_spaced = false);
        spec
    }

    /// A conda spec with the same meaning, in the strict grammar that rattler-build insists on.
    pub fn strict(&self) -> Self {
        let mut spec = self.tidy();
        let is_lone_version = spec.is_lone_version();
        let has_build = spec.build.is_some();
        for clause in spec.alternatives.iter_mut().flatten() {
            (clause.operator, clause.wildcard) = match (clause.operator, clause.has_wildcard()) {
                (Operator::Bare | Operator::StartsWith | Operator::Equal, true) => {
                    (Operator::Bare, ".*")
                }
                // Before a build string, conda takes `=2.5` as exactly 2.5.
                (Operator::StartsWith, _) if has_build => (Operator::Bare, ".*"),
                (Operator::NotEqual, true) => (Operator::NotEqual, ".*"),
                // conda-build widens a lone version, and takes any other bare one as exact.
                (Operator::Bare, _) if is_lone_version => (Operator::Bare, ".*"),
                (Operator::Bare, _) => (Operator::Equal, ""),
                (operator, _) => (operator, ""),
            };
        }
        if let Some(build) = &mut spec.build {
            build.separator = ' ';
        }
        spec
    }

    /// Only its build string.
    pub fn with_any_version(&self) -> Self {
        Self { build: self.build.clone(), ..Self::default() }
    }

    pub fn without_build(&self) -> Self {
        Self { build: None, ..self.clone() }
    }

    /// The spec before a build string, where conda would take `=2.5` or `==2.5.*` as exactly 2.5.
    pub fn with_build(&self, pattern: &str) -> Self {
        let mut spec = self.clone();
        for (clause, old) in spec.alternatives.iter_mut().flatten().zip(self.clauses()) {
            if old.kind() == Kind::Pin && self.is_prefix(Format::Conda, old) {
                *clause = Clause::new(Operator::Bare, &format!("{}.*", old.version));
            }
        }
        Self { build: Some(Build { separator: ' ', pattern: pattern.to_owned() }), ..spec }
    }

    /// The spec in the order, spacing and spelling that `written` has where it says the same.
    pub fn spelled_like(&self, format: Format, written: &Self) -> Self {
        if let (Some(old), Some(new)) = (written.series(format), self.series(format)) {
            return written.with_versions(|clause| (clause.version == old).then(|| new.to_owned()));
        }
        if self.has_alternatives() || written.has_alternatives() || self.has_placeholder() {
            return self.clone();
        }
        let is_spaced = written.clauses().any(|clause| clause.is_spaced);
        let spell = |new: &Clause| {
            // A version without an operator means something else once it has company.
            let is_same = |old: &&Clause| {
                old.kind() == new.kind()
                    && (old.operator != Operator::Bare || old.has_wildcard())
                    && Self::of(vec![(*old).clone()]).means(format, &Self::of(vec![new.clone()]))
            };
            let is_spaced = is_spaced && new.operator != Operator::Bare;
            written.clauses().find(is_same).cloned().unwrap_or(Clause { is_spaced, ..new.clone() })
        };
        let mut clauses: Vec<_> = self.clauses().map(spell).collect();
        let place = |new: &Clause| written.clauses().position(|old| old.kind() == new.kind());
        if clauses.iter().all(|clause| place(clause).is_some()) {
            clauses.sort_by_key(place);
        }
        let is_spaced = written.is_spaced;
        Self { alternatives: vec![clauses], build: self.build.clone(), is_spaced }
            .with_series_first()
    }

    /// An oldest-version entry such as `==1.26.*`, moved to `oldest` in the spelling that it has.
    pub fn at_oldest(&self, format: Format, oldest: &str) -> Option<Self> {
        let pin = self.exact_pin()?;
        let (old, local) = pin.version.split_at(pin.version.find('+').unwrap_or(pin.version.len()));
        let is_series = Self::of(vec![pin.clone()]).series(format).is_some();
        // No series is named for a pre-release: pip rejects `==1.3rc1.*`.
        let release = oldest.split(char::is_alphabetic).next().unwrap_or(oldest);
        let oldest = if is_series { release.trim_end_matches('.') } else { oldest };
        let mut parts: Vec<_> = oldest.split('.').collect();
        let length = old.split('.').count();
        let is_numeric = parts.iter().all(|part| part.parse::<u64>().is_ok());
        if is_series || is_numeric && parts.len() < length {
            parts.resize(length, "0");
        }
        let new = parts.join(".");
        if version(&new) == version(old) {
            return Some(self.clone());
        }
        let new = format!("{new}{local}");
        let moved = self.with_versions(|clause| (clause == pin).then(|| new.clone()));
        // A cap beside the pin was about the old version.
        let alone = Self { alternatives: vec![vec![pin.at(&new)]], ..self.clone() };
        Some(if moved.is_impossible(format) { alone } else { moved })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(text: &str) -> Spec {
        Spec::parse(text).unwrap()
    }

    #[test]
    fn what_does_not_change_keeps_its_spelling() {
        for (written, wanted, expected) in [
            ("<3.0.0a0, >= 1", ">=2,<3a0", "<3.0.0a0, >= 2"),
            ("=13.*", "14", "=14.*"),
            ("==25.8.*,>=0.0.0a0", "=25.10", "==25.10.*,>=0.0.0a0"),
            (">=1", ">=1.0,!=1.5", ">=1,!=1.5"),
            (">=1,==2.*", "==2.*,>=2.1", "==2.*,>=2.1"),
            ("14", "14.*,>=14.2", "14.*,>=14.2"),
            ("<9", "", ""),
        ] {
            let new = spec(wanted).spelled_like(Format::Conda, &spec(written));
            assert_eq!(new.to_string(), expected);
        }
    }

    #[test]
    fn an_oldest_entry_keeps_its_form() {
        for (written, oldest, expected) in [
            ("==1.26.*", "2.0.1", "==2.0.*"),
            ("==19.*", "19.0.0", "==19.*"),
            ("==1.6.0", "1.7", "==1.7.0"),
            ("==1.26", "2.0.1", "==2.0.1"),
            ("==2.9.0+cu129", "2.10", "==2.10.0+cu129"),
            ("==3.0.*,<3.0.4a0", "3.1", "==3.1.*"),
        ] {
            assert_eq!(spec(written).at_oldest(Format::Wheel, oldest), Some(spec(expected)));
        }
        assert_eq!(spec(">=1").at_oldest(Format::Wheel, "2"), None);
    }
}
