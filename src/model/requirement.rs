//! A resolved dependency: its name, version and condition in one format, and why it is there.

use std::fmt;

use super::{Closeness, PackageId};
use crate::condition::Condition;
use crate::finding::Position;
use crate::requirement::ALPHA_FLOOR;

/// The shared CUDA runtime's conda package.
pub const CUDART: &str = "cuda-cudart";
/// Its headers and static library. Exports [`CUDART`] to `run` unless that is ignored.
pub const CUDART_DEV: &str = "cuda-cudart-dev";
pub const CUDA_VERSION: &str = "cuda-version";
/// The shared runtime's wheel, which takes `-cuNN` up to CUDA 12.
pub const RUNTIME_WHEEL: &str = "nvidia-cuda-runtime";
pub const PATHFINDER_WHEEL: &str = "cuda-pathfinder";
pub const TOOLKIT_WHEEL: &str = "cuda-toolkit";
/// The extra by which the toolkit's wheel brings in the runtime's.
pub const RUNTIME_EXTRA: &str = "cudart";
/// In the place of a spec, this says that a person has yet to choose one.
pub const UNDECIDED: &str = "todo";

#[derive(Clone, Debug)]
pub struct Requirement {
    /// The name under which the manifest lists it.
    pub key: String,
    pub target: Option<PackageId>,
    /// Whether the target's nightlies are on the fleet's releases, so that pip must be let to pick them.
    pub takes_alpha_floor: bool,
    /// The name in the format, without `-cuNN`. Names, extras and specs may hold placeholders.
    pub name: String,
    pub takes_suffix: bool,
    pub extras: Vec<String>,
    pub version: Version,
    /// Whether the version is written on the dependency itself, where it wins over any pin.
    pub has_own_spec: bool,
    /// Where the version is written, if anywhere.
    pub version_at: Option<Position>,
    pub when: Condition,
    /// The condition as declared, before it was split by CUDA major.
    pub declared_when: Condition,
    pub reason: Reason,
    pub at: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// The manifest has no opinion, so a hand-written spec stays.
    Unstated,
    /// A spec. Empty for `*`, which asks for none.
    Spec(String),
    /// A person has yet to choose the spec.
    Undecided,
    /// The consumer's own version or release.
    Consumer(Closeness),
    /// The producer's release, in another version series.
    Producer(Release),
    /// A release that a pin names.
    Named(Release),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Link,
    Declared,
    Python,
    SharedRuntime,
    SuppliesCudart,
}

/// A version such as `26.08.00`, whose first two numbers are its release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Release {
    written: String,
    numbers: (u32, u32),
}

impl Release {
    /// Reads `26.10`, `26.08.00` or `26.08.00a12`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v');
        let mut parts = text.split('.');
        let mut number = || parts.next().filter(|part| !part.starts_with('+'))?.parse().ok();
        let numbers = (number()?, number()?);
        let is_version = text
            .split('.')
            .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric()));
        is_version.then(|| Self { written: text.to_owned(), numbers })
    }

    pub fn numbers(&self) -> (u32, u32) {
        self.numbers
    }

    /// Whether it looks like a year and a month.
    pub fn is_calendar(&self) -> bool {
        (15..100).contains(&self.numbers.0) && (1..=12).contains(&self.numbers.1)
    }

    /// Whether the two are the same, or calendar versions at most a year apart.
    pub fn is_of_series_with(&self, other: &Self) -> bool {
        self.numbers == other.numbers
            || self.is_calendar()
                && other.is_calendar()
                && self.numbers.0.abs_diff(other.numbers.0) <= 1
    }

    /// At least three numbers: `26.10.0`.
    pub fn version(&self) -> String {
        let patch = if self.written.matches('.').count() == 1 { ".0" } else { "" };
        format!("{}{patch}", self.written)
    }

    /// Without leading zeros, as PEP 440 has it: `26.8`.
    pub fn unpadded(&self) -> String {
        format!("{}.{}", self.numbers.0, self.numbers.1)
    }

    /// `written`, a version such as `26.08.01a3`, as the first version of this release.
    pub fn in_place_of(&self, written: &str, is_padded: bool) -> String {
        if Self::parse(written).is_some_and(|old| old.numbers == self.numbers) {
            return written.to_owned();
        }
        let zeros = |part: &str| {
            let digits = part.chars().take_while(char::is_ascii_digit).count();
            format!(".{}", "0".repeat(digits.max(1)))
        };
        let rest: String = written.split('.').skip(2).take(1).map(zeros).collect();
        format!("{}{rest}", if is_padded { self.to_string() } else { self.unpadded() })
    }

    pub fn conda_spec(&self) -> String {
        format!("={self}")
    }

    /// PEP 440 drops leading zeros: `==26.8.*`.
    pub fn wheel_spec(&self) -> String {
        format!("=={}.*,{ALPHA_FLOOR}", self.unpadded())
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end =
            self.written.match_indices('.').nth(1).map_or(self.written.len(), |(index, _)| index);
        f.write_str(&self.written[..end])
    }
}
