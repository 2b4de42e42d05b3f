//! The clauses of a spec: floors, caps and pins, and changes that keep the rest as it is written.

use super::range::{is_impossible, version};
use super::{ALPHA_FLOOR, Format, clauses, same_spec, split_build, tidy_spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Pin,
    Floor,
    Exclusion,
    Cap,
    AlphaFloor,
}

pub fn kind(clause: &str) -> Kind {
    match clause.trim() {
        clause if tidy_spec(clause) == ALPHA_FLOOR => Kind::AlphaFloor,
        clause if clause.starts_with('>') => Kind::Floor,
        clause if clause.starts_with('<') => Kind::Cap,
        clause if clause.starts_with('!') => Kind::Exclusion,
        _ => Kind::Pin,
    }
}

/// Each clause as it is written, without the spaces around it.
pub fn split(spec: &str) -> impl Iterator<Item = &str> {
    spec.split(',').map(str::trim).filter(|clause| !matches!(*clause, "" | "*"))
}

pub fn of_kind(spec: &str, wanted: Kind) -> impl Iterator<Item = &str> {
    split(spec).filter(move |clause| kind(clause) == wanted)
}

pub fn without_alpha_floor(spec: &str) -> String {
    split(spec).filter(|clause| kind(clause) != Kind::AlphaFloor).collect::<Vec<_>>().join(",")
}

pub fn with_alpha_floor(spec: &str) -> String {
    let plain = without_alpha_floor(spec);
    if plain.is_empty() { ALPHA_FLOOR.to_owned() } else { format!("{plain},{ALPHA_FLOOR}") }
}

/// The version of a clause, without its operator or `.*`.
pub fn number(clause: &str) -> &str {
    clause.trim_start_matches(['<', '>', '=', '!', '~', ' ']).trim_end_matches(['*', '.'])
}

/// The oldest version that a spec admits, as it is written there.
pub fn floor(spec: &str) -> Option<&str> {
    let (spec, _) = split_build(spec);
    let is_lower_bound = |clause: &&str| match kind(clause) {
        Kind::Floor => clause.starts_with(">="),
        kind => kind == Kind::Pin,
    };
    let bounds = split(spec).filter(is_lower_bound).map(number);
    bounds.max_by_key(|bound| version(bound)).filter(|_| !spec.contains('|'))
}

/// The clause that holds a spec to one version or one series, as `==2.0` and `2.0.*` do.
pub fn exact_pin(spec: &str) -> Option<&str> {
    of_kind(split_build(spec).0, Kind::Pin).find(|clause| !clause.contains(['~', '|']))
}

/// The series that a spec such as `=26.10` or `==26.10.*,>=0.0.0a0` is pinned to.
pub fn pinned_series(format: Format, spec: &str) -> Option<&str> {
    let mut others = split(spec).filter(|clause| kind(clause) != Kind::AlphaFloor);
    let clause = exact_pin(others.next()?)?;
    let is_prefix = clause.ends_with('*') || format == Format::Conda && !clause.starts_with("==");
    (is_prefix && others.next().is_none()).then(|| number(clause))
}

/// `wanted`, in the order, spacing and spelling that `written` has where it says the same.
pub fn respelled(format: Format, written: &str, wanted: &str) -> String {
    if let (Some(old), Some(new)) = (pinned_series(format, written), pinned_series(format, wanted))
    {
        return written.replacen(old, new, 1);
    }
    if written.contains(['|', '{']) || wanted.contains(['|', '{']) {
        return wanted.to_owned();
    }
    let old: Vec<_> = split(written).collect();
    let operator = |clause: &str| clauses(clause).next().map(|(operator, _)| operator.to_owned());
    let spell = |new: &str| match old
        .iter()
        .find(|old| same_spec(format, old, new) && kind(old) == kind(new))
    {
        Some(same) => (*same).to_owned(),
        None if old.iter().any(|old| old.contains(' ')) => {
            let operator = operator(new).unwrap_or_default();
            format!("{operator} {}", &new[operator.len()..]).trim().to_owned()
        }
        None => new.to_owned(),
    };
    let mut new: Vec<_> = split(wanted).map(spell).collect();
    let place = |clause: &String| old.iter().position(|old| kind(old) == kind(clause));
    if new.iter().all(|clause| place(clause).is_some()) {
        new.sort_by_key(place);
    }
    new.join(if written.contains(", ") { ", " } else { "," })
}

/// An oldest-version entry such as `==1.26.*`, moved to `oldest` in the spelling that it has.
pub fn at_oldest(format: Format, written: &str, oldest: &str) -> Option<String> {
    let pin = exact_pin(written)?;
    let (old, local) = number(pin).split_at(number(pin).find('+').unwrap_or(number(pin).len()));
    let mut parts: Vec<_> = oldest.split('.').collect();
    let length = old.split('.').count();
    let is_numeric = parts.iter().all(|part| part.parse::<u64>().is_ok());
    if pinned_series(format, pin).is_some() || is_numeric && parts.len() < length {
        parts.resize(length, "0");
    }
    let new = parts.join(".");
    if version(&new) == version(old) {
        return Some(written.to_owned());
    }
    let new_pin = pin.replacen(number(pin), &format!("{new}{local}"), 1);
    let moved = written.replacen(pin, &new_pin, 1);
    // A cap beside the pin was about the old version.
    Some(if is_impossible(format, &moved) { new_pin } else { moved })
}

/// A spec with its clauses of one kind replaced by `new`, or removed.
pub fn with_clause(spec: &str, replaced: Kind, new: Option<&str>) -> String {
    let mut all: Vec<_> = split(spec).collect();
    let place = all.iter().position(|clause| kind(clause) == replaced);
    all.retain(|clause| kind(clause) != replaced);
    let fresh_place = if replaced == Kind::Floor { 0 } else { all.len() };
    if let Some(new) = new {
        all.insert(place.unwrap_or(fresh_place), new);
    }
    all.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_change_keeps_its_spelling() {
        for (written, wanted, expected) in [
            ("<3.0.0a0, >= 1", ">=2,<3a0", "<3.0.0a0, >= 2"),
            ("=13.*", "14", "=14.*"),
            ("==25.8.*,>=0.0.0a0", "=25.10", "==25.10.*,>=0.0.0a0"),
            (">=1", ">=1.0,!=1.5", ">=1,!=1.5"),
            ("<9", "", ""),
        ] {
            assert_eq!(respelled(Format::Conda, written, wanted), expected);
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
            assert_eq!(at_oldest(Format::Wheel, written, oldest).as_deref(), Some(expected));
        }
        assert_eq!(at_oldest(Format::Wheel, ">=1", "2"), None);
    }
}
