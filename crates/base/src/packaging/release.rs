//! Releases, such as 26.10, and how each format spells a pin to one.

use std::fmt;

use crate::requirement::ALPHA_FLOOR;

pub const MAIN_BRANCH: &str = "main";
/// What the name of a release's branch starts with.
pub const RELEASE_BRANCH: &str = "release/";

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

    /// The third number, which a hotfix raises.
    pub fn patch(&self) -> u32 {
        self.written
            .split('.')
            .nth(2)
            .and_then(|part| leading_digits(part).parse().ok())
            .unwrap_or(0)
    }

    /// Whether `written` can be a version of the same series, and not a number that looks like one.
    pub fn could_follow(&self, written: &str) -> bool {
        Self::parse(written).filter(|_| written.matches('.').count() <= 2).is_some_and(|old| {
            let distance = old.numbers.0.abs_diff(self.numbers.0);
            if self.is_calendar() { old.is_calendar() && distance <= 3 } else { distance <= 1 }
        })
    }

    /// Whether a month is written with a zero, as in `26.08`. `26.10` does not show it.
    pub fn is_padded(&self) -> Option<bool> {
        let month = self.written.split('.').nth(1)?;
        (self.is_calendar() && self.numbers.1 < 10).then(|| month.starts_with('0'))
    }

    /// This release, spelt as `written` is. `is_padded` decides where that does not show it.
    pub fn in_place_of(&self, written: &str, is_padded: bool) -> String {
        let old = Self::parse(written).unwrap_or_default();
        let third = written.split('.').nth(2).map(leading_digits);
        if old.numbers == self.numbers && (third.is_none() || old.patch() >= self.patch()) {
            return written.to_owned();
        }
        let release = match old.is_padded().filter(|_| self.is_calendar()) {
            Some(true) => format!("{}.{:02}", self.numbers.0, self.numbers.1),
            None if is_padded => self.to_string(),
            _ => self.unpadded(),
        };
        let patch = third.map(|digits| {
            let width = if digits.starts_with('0') { digits.len() } else { 1 };
            format!(".{:0width$}", self.patch())
        });
        release + &patch.unwrap_or_default()
    }

    /// The branch of this series that goes with `branch`: `release/0.52` for `release/26.10`.
    pub fn branch_beside(&self, branch: &str) -> String {
        match branch.strip_prefix(RELEASE_BRANCH).filter(|number| Self::parse(number).is_some()) {
            Some(number) if !self.could_follow(number) => format!("{RELEASE_BRANCH}{self}"),
            _ => branch.to_owned(),
        }
    }

    pub fn conda_spec(&self) -> String {
        format!("={self}")
    }

    /// PEP 440 drops leading zeros: `==26.8.*`.
    pub fn wheel_spec(&self) -> String {
        format!("=={}.*,{ALPHA_FLOOR}", self.unpadded())
    }
}

fn leading_digits(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len()]
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end =
            self.written.match_indices('.').nth(1).map_or(self.written.len(), |(index, _)| index);
        f.write_str(&self.written[..end])
    }
}
