//! The text of a dependency, such as `cupy[ctk] >=14,<15`, in conda's and in pip's grammar.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use rattler_conda_version::{ParseStrictness, VersionSpec};
use serde::Serialize;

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
            Self::Wheel => name.to_ascii_lowercase().replace(['_', '.'], "-"),
        }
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
        let spec = padded.trim();
        let start =
            after_name + if spec.is_empty() { 0 } else { padded.len() - padded.trim_start().len() };
        Some(Self { name, extras, spec, spec_range: start..start + spec.len(), marker })
    }
}

/// Splits `librmm-cu12` into `librmm` and 12.
pub fn split_cuda_suffix(name: &str) -> Option<(&str, u32)> {
    let (base, digits) = name.rsplit_once("-cu").or_else(|| name.rsplit_once("_cu"))?;
    let is_major = digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
    Some((base, digits.parse().ok().filter(|_| is_major)?))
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
        assert_eq!(Parts::split("<3.0"), None);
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
