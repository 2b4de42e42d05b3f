//! The text of a dependency, such as `cupy[ctk] >=14,<15`, in conda's and in pip's grammar.

pub mod clause;
pub mod marker;
pub mod names;
pub mod range;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use rattler_conda_version::{ParseStrictness, VersionSpec};
use serde::Serialize;

pub use range::same_spec;

/// Lets pip pick nightlies. Derived for packages that follow a release, and refused elsewhere.
pub const ALPHA_FLOOR: &str = ">=0.0.0a0";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Conda,
    Wheel,
}

impl Format {
    pub const ALL: [Self; 2] = [Self::Conda, Self::Wheel];

    /// The spelling under which the format takes two names for one.
    pub fn canonical(self, name: &str) -> String {
        match self {
            Self::Conda => name.to_ascii_lowercase(),
            Self::Wheel => {
                let mut canonical = String::with_capacity(name.len());
                for c in name.chars() {
                    if !"-_.".contains(c) {
                        canonical.push(c.to_ascii_lowercase());
                    } else if !canonical.ends_with('-') {
                        canonical.push('-');
                    }
                }
                canonical
            }
        }
    }

    pub fn other(self) -> Self {
        if self == Self::Conda { Self::Wheel } else { Self::Conda }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Conda => "conda",
            Self::Wheel => "wheel",
        })
    }
}

/// A dependency cut into its parts. Nothing but the cuts has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    pub name: &'a str,
    pub extras: Vec<&'a str>,
    pub spec: &'a str,
    /// Where `spec` stands in the text. Between the name and its start are extras and spaces.
    pub spec_range: Range<usize>,
    /// What follows a `;`.
    pub marker: Option<&'a str>,
}

impl<'a> Parts<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-{}".contains(c);
        let (name, mut rest) = text.split_at(text.find(|c| !is_name(c)).unwrap_or(text.len()));
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            return None;
        }
        let mut extras = Vec::new();
        if let Some(inside) = rest.trim_start().strip_prefix('[') {
            let (listed, after) = inside.split_once(']')?;
            extras = listed.split(',').map(str::trim).filter(|extra| !extra.is_empty()).collect();
            rest = after;
        }
        let after_name = text.len() - rest.len();
        let (padded, marker) =
            rest.split_once(';').map_or((rest, None), |(spec, marker)| (spec, Some(marker.trim())));
        // Pip also takes a spec in parentheses.
        let inside = padded.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let (padded, opener) =
            inside.zip(padded.find('(')).map_or((padded, 0), |(inside, at)| (inside, at + 1));
        let spec = padded.trim();
        let gap = if spec.is_empty() { 0 } else { padded.len() - padded.trim_start().len() };
        let start = after_name + opener + gap;
        Some(Self { name, extras, spec, spec_range: start..start + spec.len(), marker })
    }

    /// Whether it names a file or repository, as in `dask @ git+https://...`, and not versions.
    pub fn is_url(&self) -> bool {
        self.spec.starts_with('@')
    }

    pub fn has_extra(&self, extra: &str) -> bool {
        self.extras.iter().any(|own| Format::Wheel.canonical(own) == Format::Wheel.canonical(extra))
    }
}

/// Splits `librmm-cu12` into `librmm` and 12.
pub fn split_cuda_suffix(name: &str) -> Option<(&str, u32)> {
    let (base, digits) = name.rsplit_once("-cu").or_else(|| name.rsplit_once("_cu"))?;
    let is_major = digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((base, digits.parse().ok().filter(|_| is_major)?))
}

/// The CUDA major in a wheel's name, as in `librmm-cu12` and `cupy-cuda13x`.
pub fn cuda_major_in(name: &str) -> Option<u32> {
    let spelled_out = || name.strip_suffix('x')?.rsplit_once("-cuda")?.1.parse().ok();
    split_cuda_suffix(name).map(|(_, major)| major).or_else(spelled_out)
}

/// A name and its extras, as they read for another CUDA major.
pub fn for_cuda_major(name: &str, old: u32, new: u32) -> String {
    ["cu", "cuda"].iter().fold(name.to_owned(), |name, prefix| {
        name.replace(&format!("{prefix}{old}"), &format!("{prefix}{new}"))
    })
}

/// What the wheels of one project have in common: the canonical name, without its CUDA major.
pub fn family(name: &str) -> String {
    let mut name = Format::Wheel.canonical(name);
    if cuda_major_in(&name).is_some() {
        name.truncate(name.rfind("-cu").unwrap_or(name.len()));
    }
    name
}

/// A conda spec as its versions and its build string, which may be empty.
pub fn split_build(spec: &str) -> (&str, &str) {
    let ends_a_version = |head: &str| head.ends_with(|c: char| c.is_alphanumeric() || c == '*');
    let at_equals = || spec.rsplit_once('=').filter(|(head, _)| ends_a_version(head));
    spec.split_once(' ').or_else(at_equals).unwrap_or((spec, ""))
}

/// Removes the spaces that mean nothing, keeping the one before a conda build string.
pub fn tidy_spec(spec: &str) -> String {
    let mut tidy = String::new();
    for word in spec.split_whitespace() {
        if !tidy.is_empty()
            && !tidy.ends_with(['<', '>', '=', '~', ',', '|'])
            && !word.starts_with([',', '|'])
        {
            tidy.push(' ');
        }
        tidy.push_str(word);
    }
    tidy
}

/// The operator and version of each clause.
pub fn clauses(spec: &str) -> impl Iterator<Item = (&str, &str)> {
    spec.split(',').map(str::trim).filter(|clause| !clause.is_empty()).map(|clause| {
        let version = clause.trim_start_matches(['<', '>', '=', '!', '~']);
        (&clause[..clause.len() - version.len()], version.trim())
    })
}

/// A conda spec with the same meaning, in the strict grammar that rattler-build insists on.
pub fn strict_spec(spec: &str) -> String {
    let (versions, build) = spec.split_at(spec.find(' ').unwrap_or(spec.len()));
    let strict = |(operator, version): (&str, &str)| {
        let number = version.trim_end_matches(['.', '*']);
        match (operator, number == version) {
            _ if number.is_empty() => format!("{operator}*"),
            ("" | "=" | "==", false) => format!("{number}.*"),
            // Before a build string, conda takes `=2.5` as exactly 2.5.
            ("=", true) if !build.is_empty() => format!("{number}.*"),
            ("!=", false) => format!("!={number}.*"),
            // conda-build widens a lone version, and takes any other bare one as exact.
            ("", true) if version == spec => format!("{number}.*"),
            ("", true) => format!("=={number}"),
            _ => format!("{operator}{number}"),
        }
    };
    let all_of = |group| clauses(group).map(strict).collect::<Vec<_>>().join(",");
    versions.split('|').map(all_of).collect::<Vec<_>>().join("|") + build
}

/// Checks a tidy spec, and says what is wrong with it.
pub fn check_spec(format: Format, spec: &str) -> Result<(), String> {
    if let Some(stray) =
        spec.chars().find(|c| !c.is_ascii_alphanumeric() && !" .,*<>=!~|+_-".contains(*c))
    {
        return Err(format!("{stray:?} cannot be part of a version spec"));
    }
    match format {
        Format::Wheel => pep440_rs::VersionSpecifiers::from_str(spec)
            .map(drop)
            .map_err(|_| "pip takes clauses such as `>=1.2,<2` or `==1.2.*`".to_owned()),
        Format::Conda => {
            let (versions, build) = spec.split_once(' ').unwrap_or((spec, ""));
            let starts_well =
                |version: &str| version.starts_with(|c: char| c.is_ascii_digit() || c == '*');
            let is_valid =
                versions.split('|').flat_map(clauses).all(|(_, version)| starts_well(version))
                    && !versions.ends_with([',', '|'])
                    && build.chars().all(|c| c.is_ascii_alphanumeric() || "._*+".contains(c))
                    && VersionSpec::from_str(versions, ParseStrictness::Lenient).is_ok();
            if is_valid {
                Ok(())
            } else {
                Err("conda takes clauses such as `>=1.2,<2` or `=1.2`".to_owned())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_both_grammars() {
        let parts = Parts::split("cupy-cuda13x [ctk, a] >= 14 ; os_name == 'posix'").unwrap();
        assert_eq!((parts.name, parts.spec), ("cupy-cuda13x", ">= 14"));
        assert_eq!((parts.extras, parts.marker), (vec!["ctk", "a"], Some("os_name == 'posix'")));
        assert_eq!(Parts::split("numpy>=2").unwrap().spec_range, 5..8);
        assert_eq!(Parts::split("numpy ; x").unwrap().spec_range, 5..5);
        assert_eq!(Parts::split("numpy ( >=2 )").unwrap().spec_range, 8..11);
        assert_eq!(Parts::split("numpy ( ( )").unwrap().spec_range, 8..9);
        assert_eq!(Parts::split("<3.0"), None);
    }

    #[test]
    fn spelling_is_not_meaning() {
        for (one, other) in [
            ("<3, >= 2.0", ">=2,<3.0.0"),
            ("=26.08", "26.8.*"),
            ("==0.2.*,>=0.0.0a0", "==0.2.*"),
            ("*", ""),
            ("<3.0.0a0", "<3.0a0"),
            (">=1,>=2,!=1.5", ">=2"),
            ("~=1.2.0", ">=1.2,1.2.*"),
            ("14", "=14.*"),
        ] {
            assert!(same_spec(Format::Conda, one, other), "{one} and {other}");
        }
        for (one, other) in [
            ("<3.0", "<3.0a0"),
            ("=1.0", "=1"),
            ("=1.2", "==1.2"),
            ("~=1.2.0", "~=1.2"),
            (">=1.10", ">=1.1"),
            (">=2 *cuda*", ">=2"),
            ("=2.5 *cuda*", "2.5.* *cuda*"),
        ] {
            assert!(!same_spec(Format::Conda, one, other), "{one} and {other}");
        }
    }

    #[test]
    fn each_format_has_its_own_grammar() {
        let accepted =
            |spec| Format::ALL.map(|format| check_spec(format, &tidy_spec(spec)).is_ok());
        assert_eq!(accepted(">= 2.0, <3.0a0"), [true, true]);
        assert_eq!(accepted("=0.2"), [true, false]);
        assert_eq!(accepted("1.2.* *_cpython"), [true, false]);
        for bad in ["banana", ">=", ">=>2", ">=2 <3", ">=2 # [linux]", "=>2"] {
            assert_eq!(accepted(bad), [false, false], "{bad}");
        }
    }
}
