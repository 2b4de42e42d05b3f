//! Releases, such as 26.10, and how each format spells a pin to one.

use std::fmt;

use crate::requirement::ALPHA_FLOOR;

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
