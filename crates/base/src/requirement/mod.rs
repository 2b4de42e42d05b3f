//! The text of a dependency, such as `cupy[ctk] >=14,<15`, in conda's and in pip's grammar.

mod amendment;
mod bounds;
mod clause;
mod entry;
pub mod marker;
mod merge;
pub mod modules;
pub mod names;
pub mod range;
mod spec;
mod spelling;
mod version;

use std::fmt;
use std::str::FromStr;

use rattler_conda_version::{ParseStrictness, VersionSpec};
use serde::Serialize;

pub use amendment::Amendment;
pub use clause::{Clause, Kind as ClauseKind, Operator};
pub use entry::Requirement;
pub use range::same_spec;
pub use spec::Spec;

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
    // From CUDA 13 on, the toolkit's own wheels have no suffix.
    if let Some((base, rest)) = name.split_once(&format!("-cu{old}"))
        && new >= 13
        && base.starts_with("nvidia-")
        && names::is_of_toolkit(base)
    {
        return format!("{base}{rest}");
    }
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
            let is_valid = |parsed: Spec| {
                let build = parsed.build().unwrap_or_default();
                let starts_well = |clause: &Clause| {
                    clause.version.starts_with(|c: char| c.is_ascii_digit() || c == '*')
                };
                let versions = parsed.without_build().to_string();
                parsed.clauses().all(starts_well)
                    && parsed.build.as_ref().is_none_or(|build| build.separator == ' ')
                    && build.chars().all(|c| c.is_ascii_alphanumeric() || "._*+".contains(c))
                    && (versions.is_empty()
                        || VersionSpec::from_str(&versions, ParseStrictness::Lenient).is_ok())
            };
            if !spec.is_empty() && !spec.ends_with(',') && Spec::parse(spec).is_some_and(is_valid) {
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
    fn the_toolkits_own_wheels_lose_their_suffix_with_cuda_13() {
        for (old, new) in [
            ("nvidia-cublas-cu12", "nvidia-cublas"),
            ("nvidia-nvtx-cu12", "nvidia-nvtx"),
            ("nvidia-nccl-cu12", "nvidia-nccl-cu13"),
            ("cupy-cuda12x", "cupy-cuda13x"),
        ] {
            assert_eq!(for_cuda_major(old, 12, 13), new);
        }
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
