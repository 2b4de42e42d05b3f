//! Specs as sets of versions: whether two are equal, overlap or contain each other.

use std::str::FromStr;

use rattler_conda_version::Version;
use version_ranges::Ranges;

use super::{ALPHA_FLOOR, Format, clauses, split_build, tidy_spec};

pub type Versions = Ranges<Version>;

/// Whether two specs admit the same versions and builds. The alpha floor makes no difference.
pub fn same_spec(format: Format, one: &str, other: &str) -> bool {
    if one == other {
        return true;
    }
    let (one, other) = (tidy_spec(one), tidy_spec(other));
    let meaning = |spec| Some((versions(format, spec, false)?, split_build(spec).1));
    one == other || meaning(&one).is_some_and(|meant| Some(meant) == meaning(&other))
}

/// The final releases that a spec admits. In these terms conda's `<3.0a0` is pip's `<3.0`.
pub fn releases(format: Format, spec: &str) -> Option<Versions> {
    let all = Ranges::higher_than(Version::major(0));
    Some(versions(format, &tidy_spec(spec), true)?.intersection(&all))
}

/// Whether no release fits a spec. A spec that cannot be read is not judged.
pub fn is_impossible(format: Format, spec: &str) -> bool {
    releases(format, spec).is_some_and(|versions| versions.is_empty())
}

/// Whether every release that `inner` admits, `outer` admits too.
pub fn is_within(inner: (Format, &str), outer: (Format, &str)) -> bool {
    let both = releases(inner.0, inner.1).zip(releases(outer.0, outer.1));
    both.is_some_and(|(inner, outer)| inner.subset_of(&outer))
}

/// Conda orders `3.0a0` just before `3.0.0a0`. Nobody means a difference by that, so the zeros in
/// front of a pre-release tag are dropped.
pub fn version(text: &str) -> Option<Version> {
    let tag = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut number = text[..text.len() - tag.len()].trim_end_matches('.');
    if !tag.starts_with(char::is_alphabetic) || number.is_empty() {
        return Version::from_str(text).ok();
    }
    while let Some(shorter) = number.strip_suffix(".0") {
        number = shorter;
    }
    Version::from_str(&format!("{number}{tag}")).ok()
}

fn versions(format: Format, spec: &str, is_finals_only: bool) -> Option<Versions> {
    let (spec, is_before_build) = match format {
        Format::Conda => (split_build(spec).0, spec.contains(' ')),
        Format::Wheel => (spec, false),
    };
    // conda-build puts the version that it builds with in the place of `x.x`.
    if spec == "x.x" {
        return None;
    }
    let mut any = Ranges::empty();
    for group in spec.split('|') {
        let mut all = Ranges::full();
        for (operator, text) in clauses(group) {
            // Conda widens `=1.2` and a lone `1.2` to `1.2.*`, unless a build string follows.
            let is_widened = format == Format::Conda
                && !is_before_build
                && (operator == "=" || operator.is_empty() && text == spec);
            if text != "*" && ALPHA_FLOOR.strip_prefix(operator) != Some(text) {
                let clause = Clause { format, operator, is_widened, is_finals_only };
                all = all.intersection(&clause.admits(text)?);
            }
        }
        any = any.union(&all);
    }
    Some(any)
}

struct Clause<'a> {
    format: Format,
    operator: &'a str,
    is_widened: bool,
    is_finals_only: bool,
}

impl Clause<'_> {
    fn admits(&self, text: &str) -> Option<Versions> {
        let is_prefix = self.is_widened || text.ends_with('*');
        let written = text.trim_end_matches(['*', '.']);
        let normal = match self.format {
            Format::Wheel => pep440_rs::Version::from_str(written).ok()?.to_string(),
            Format::Conda => written.to_owned(),
        };
        let (number, is_prerelease) = self.release_of(&normal);
        let at = version(number)?;
        Some(match (self.operator, is_prerelease) {
            ("" | "=" | "==", _) if is_prefix => self.starting_with(number)?,
            ("!=", _) if is_prefix => self.starting_with(number)?.complement(),
            ("" | "=" | "==" | "===", _) => Ranges::singleton(at),
            ("!=", true) => Ranges::full(),
            ("!=", false) => Ranges::singleton(at).complement(),
            (">=", _) | (">", true) => Ranges::higher_than(at),
            (">", false) => Ranges::strictly_higher_than(at),
            ("<", _) | ("<=", true) => Ranges::strictly_lower_than(at),
            ("<=", false) => Ranges::lower_than(at),
            ("~=", _) => Ranges::higher_than(at)
                .intersection(&self.starting_with(number.rsplit_once('.')?.0)?),
            _ => return None,
        })
    }

    /// Where only final releases count: the one that a version leads up to, and whether it is before it.
    fn release_of<'t>(&self, text: &'t str) -> (&'t str, bool) {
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

    fn starting_with(&self, prefix: &str) -> Option<Versions> {
        let (head, last) = prefix.split_at(prefix.rfind('.').map_or(0, |dot| dot + 1));
        let Some(next) = last.parse::<u64>().ok().and_then(|last| last.checked_add(1)) else {
            return Some(Ranges::singleton(version(prefix)?));
        };
        let earliest = if self.is_finals_only { "" } else { "dev0" };
        let (from, below) = (format!("{prefix}{earliest}"), format!("{head}{next}{earliest}"));
        Some(Ranges::between(version(&from)?, version(&below)?))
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
