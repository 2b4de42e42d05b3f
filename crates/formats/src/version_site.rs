//! A place where a file states one Python version, a range of them, or its own release.

use std::ops::Range;

use base::text::{Edit, Splice};
use base::yaml::Quotes;

use crate::{Holds, Site, Slot};

#[derive(Clone, Debug)]
pub struct VersionSite {
    pub meaning: Meaning,
    /// The key, variable or package that the version belongs to.
    pub name: String,
    pub written: String,
    pub path: String,
    pub line: usize,
    /// The bytes that hold it, and the text that they stand for. Otherwise, why it cannot be edited.
    place: Result<(Slot, String), &'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    /// A spec of the Pythons that a package or an environment allows.
    PythonRange,
    /// The floor of such a spec, or the Python that a package for all of them is built with.
    OldestPython,
    /// The last Python that a spec allows.
    NewestPython,
    /// The first Python that a spec no longer allows.
    PythonCap,
    /// A Python that a package is only tested with.
    TestedPython,
    /// The version of the repo.
    Release,
    /// The version of one package, which may or may not be the repo's.
    PackageVersion,
}

impl VersionSite {
    /// A site that is a whole value: `range` holds `written` in `quotes`.
    pub(crate) fn whole(
        meaning: Meaning,
        (name, written): (&str, &str),
        (path, line): (&str, usize),
        (range, quotes): (Range<usize>, Quotes),
    ) -> Self {
        let slot =
            Slot { path: path.to_owned(), range, quotes, holds: Holds::Entry(0..written.len()) };
        let (name, written, path) = (name.to_owned(), written.to_owned(), path.to_owned());
        Self { meaning, name, place: Ok((slot, written.clone())), written, path, line }
    }

    /// The range that a requirement on Python itself allows.
    pub(crate) fn of_entry(site: &Site) -> Option<Self> {
        let place = match &site.slot {
            Ok(slot) if !site.has_expression() => Ok((slot.clone(), site.text.clone())),
            _ => Err("a builder works its spec out"),
        };
        Some(Self {
            meaning: Meaning::PythonRange,
            name: site.name.clone(),
            written: site.versions()?.to_string(),
            path: site.path().to_owned(),
            line: site.line,
            place,
        })
    }

    /// Keeps the site from being edited, if there is a reason.
    pub(crate) fn unless(self, obstacle: Option<&'static str>) -> Self {
        Self { place: obstacle.map_or(self.place, Err), ..self }
    }

    pub fn slot(&self) -> Option<&Slot> {
        self.place.as_ref().ok().map(|(slot, _)| slot)
    }

    /// The edit that puts `new` in its place.
    pub fn replaced_by(&self, new: &str) -> Result<Edit, &'static str> {
        let (slot, text) = self.place.as_ref().map_err(|obstacle| *obstacle)?;
        let value = match &slot.holds {
            Holds::Entry(spec) => format!("{}{new}{}", &text[..spec.start], &text[spec.end..]),
            _ => new.to_owned(),
        };
        Ok(Splice { range: slot.range.clone(), text: slot.quotes.around(&value) }.into())
    }
}
