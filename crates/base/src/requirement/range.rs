//! Specs as sets of versions: whether two are equal, overlap or contain each other.

use std::str::FromStr;

use rattler_conda_version::Version;
use version_ranges::Ranges;

use super::clause::{Clause, Kind, Operator};
pub use super::version::version;
use super::{Format, Spec};

pub type Versions = Ranges<Version>;

impl Spec {
    /// Whether both admit the same versions and builds. The alpha floor makes no difference.
    pub fn means(&self, format: Format, other: &Self) -> bool {
        let meaning = |spec| Reading { format, is_finals_only: false }.of_spec(spec);
        self == other
            || self.build() == other.build()
                && meaning(self).map_or_else(
                    || self.tidy() == other.tidy(),
                    |meant| Some(meant) == meaning(other),
                )
    }

    /// The final releases that it admits. In these terms conda's `<3.0a0` is pip's `<3.0`.
    pub fn releases(&self, format: Format) -> Option<Versions> {
        let admitted = Reading { format, is_finals_only: true }.of_spec(self)?;
        Some(admitted.intersection(&Ranges::higher_than(Version::major(0))))
    }

    /// Whether no release fits. A spec whose versions cannot be read is not judged.
    pub fn is_impossible(&self, format: Format) -> bool {
        self.releases(format).is_some_and(|versions| versions.is_empty())
    }

    /// Whether every release that it admits, `outer` admits too.
    pub fn is_within(&self, format: Format, outer: (Format, &Self)) -> bool {
        let both = self.releases(format).zip(outer.1.releases(outer.0));
        both.is_some_and(|(inner, outer)| inner.subset_of(&outer))
    }
}

/// [`Spec::means`], for two specs as the manifest has them.
pub fn same_spec(format: Format, one: &str, other: &str) -> bool {
    one == other
        || Spec::intended(one)
            .zip(Spec::intended(other))
            .is_some_and(|(one, other)| one.means(format, &other))
}

/// [`Spec::releases`], for a spec as the manifest has it.
pub fn releases(format: Format, spec: &str) -> Option<Versions> {
    Spec::intended(spec)?.releases(format)
}

/// [`Spec::is_within`], for two specs as the manifest has them.
pub fn is_within(inner: (Format, &str), outer: (Format, &str)) -> bool {
    let both = Spec::intended(inner.1).zip(Spec::intended(outer.1));
    both.is_some_and(|(one, other)| one.is_within(inner.0, (outer.0, &other)))
}

/// Who reads a spec, and which versions count.
#[derive(Clone, Copy)]
struct Reading {
    format: Format,
    is_finals_only: bool,
}

impl Reading {
    fn of_spec(self, spec: &Spec) -> Option<Versions> {
        let mut any = Ranges::empty();
        for clauses in &spec.alternatives {
            let mut all = Ranges::full();
            for clause in clauses.iter().filter(|clause| clause.kind() != Kind::AlphaFloor) {
                all =
                    all.intersection(&self.of_clause(clause, spec.is_prefix(self.format, clause))?);
            }
            any = any.union(&all);
        }
        Some(any)
    }

    fn of_clause(self, clause: &Clause, is_prefix: bool) -> Option<Versions> {
        let normal = match self.format {
            Format::Wheel => pep440_rs::Version::from_str(&clause.version).ok()?.to_string(),
            // conda-build puts the version that it builds with in the place of `x.x`.
            Format::Conda if clause.version == "x.x" => return None,
            Format::Conda => clause.version.clone(),
        };
        let (number, is_prerelease) = self.release_of(&normal);
        let at = version(number)?;
        Some(match (clause.operator, is_prerelease) {
            (Operator::Compatible, _) => Ranges::higher_than(at)
                .intersection(&self.starting_with(number.rsplit_once('.')?.0)?),
            (Operator::NotEqual, _) if is_prefix => self.starting_with(number)?.complement(),
            (Operator::NotEqual, true) => Ranges::full(),
            (Operator::NotEqual, false) => Ranges::singleton(at).complement(),
            (Operator::AtLeast, _) | (Operator::Above, true) => Ranges::higher_than(at),
            (Operator::Above, false) => Ranges::strictly_higher_than(at),
            (Operator::Below, _) | (Operator::AtMost, true) => Ranges::strictly_lower_than(at),
            (Operator::AtMost, false) => Ranges::lower_than(at),
            _ if is_prefix => self.starting_with(number)?,
            _ => Ranges::singleton(at),
        })
    }

    /// Where only final releases count: the one that a version leads up to, and whether it is before it.
    fn release_of(self, text: &str) -> (&str, bool) {
        if !self.is_finals_only {
            return (text, false);
        }
        let public = text.split('+').next().unwrap_or(text);
        let tag = public.trim_start_matches(|c: char| c.is_ascii_digit() || ".!".contains(c));
        if ["a", "b", "rc", "dev"].iter().any(|start| tag.starts_with(start))
            && tag.ends_with(|c: char| c.is_ascii_digit())
        {
            (public[..public.len() - tag.len()].trim_end_matches('.'), true)
        } else {
            (public, false)
        }
    }

    fn starting_with(self, prefix: &str) -> Option<Versions> {
        let (head, last) = prefix.split_at(prefix.rfind('.').map_or(0, |dot| dot + 1));
        let Some(next) = last.parse::<u64>().ok().and_then(|last| last.checked_add(1)) else {
            return Some(Ranges::singleton(version(prefix)?));
        };
        let earliest = if self.is_finals_only { "" } else { "dev0" };
        let (from, below) = (format!("{prefix}{earliest}"), format!("{head}{next}{earliest}"));
        Some(Ranges::between(version(&from)?, version(&below)?))
    }
}

impl Spec {
    /// Whether the format reads one of its clauses as a whole series.
    pub(super) fn is_prefix(&self, format: Format, clause: &Clause) -> bool {
        if format == Format::Wheel {
            return clause.has_wildcard();
        }
        let is_first = self.clauses().next().is_some_and(|first| std::ptr::eq(first, clause));
        // Conda takes the operator off a spec's only clause, and widens it unless a build follows.
        let has_build = self.build.as_ref().is_some_and(|build| build.separator == ' ');
        match clause.operator {
            Operator::Equal => clause.has_wildcard() && is_first && !has_build,
            _ if clause.has_wildcard() => true,
            Operator::StartsWith => !has_build || self.clauses().count() > 1,
            _ => self.is_lone_version(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_compared_by_their_releases() {
        let same = |conda, wheel| releases(Format::Conda, conda) == releases(Format::Wheel, wheel);
        assert!(same(">=1.2,<3.0a0", ">=1.2.0,<3"));
        assert!(same("=26.08", "==26.8.*,>=0.0.0a0"));
        assert!(same("==2.9", "===2.9") && same("<0.5.0.dev0", "<0.5"));
        assert!(!same("<3.1", "<3.0.4a0") && !same("=1.2", "==1.2"));
    }

    #[test]
    fn impossible_and_nested_specs_are_known() {
        let is_impossible = |format, spec| Spec::parse(spec).unwrap().is_impossible(format);
        assert!(is_impossible(Format::Conda, ">=2.1.1,==2.1.*"));
        assert!(
            is_impossible(Format::Wheel, ">=2,<2.0a0") && is_impossible(Format::Conda, "=1,>=2")
        );
        assert!(
            !is_impossible(Format::Conda, "<1|>=2") && !is_impossible(Format::Wheel, "==2.0rc1")
        );
        assert!(is_within((Format::Wheel, "==2.0.*"), (Format::Conda, ">=2,<3")));
        assert!(!is_within((Format::Wheel, "==2.*"), (Format::Conda, ">=2,!=2.1")));
    }
}
