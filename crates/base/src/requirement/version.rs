//! One order for the versions of both formats.

use std::str::FromStr;

use rattler_conda_version::Version;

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
