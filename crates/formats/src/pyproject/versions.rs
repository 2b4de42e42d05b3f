//! The versions that a `pyproject.toml` states: its Pythons, and its own.

use base::condition::PythonVersion;
use base::requirement::Spec;
use base::text::{Edit, Obstacle, Splice};

use super::Pyproject;
use crate::roster::EditableList;
use crate::{Axis, FileFormat, Meaning, Purpose, Roster, VersionSite};

const CLASSIFIERS: [&str; 2] = ["project", "classifiers"];
const REQUIRES_PYTHON: [&str; 2] = ["project", "requires-python"];
const VERSION: [&str; 2] = ["project", "version"];

impl Pyproject {
    /// Its `requires-python`, with the line.
    pub fn required_python(&self) -> Option<(&str, usize)> {
        self.string(&REQUIRES_PYTHON).zip(self.line(&REQUIRES_PYTHON))
    }

    pub fn version(&self) -> Option<&str> {
        self.string(&VERSION)
    }

    fn version_site(&self, meaning: Meaning, name: &str, keys: &[&str]) -> Option<VersionSite> {
        let range = self.get(keys)?.span()?;
        let (line, quotes) = (self.line(keys)?, self.quotes_at(range.start));
        Some(VersionSite::whole(
            meaning,
            (name, self.string(keys)?),
            (&self.path, line),
            (range, quotes),
        ))
    }
}

impl FileFormat for Pyproject {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.apply(splices)
    }

    fn version_sites(&self) -> Vec<VersionSite> {
        let name = REQUIRES_PYTHON[1];
        // Some projects repeat the key in the table of a tool.
        let copies = self.keys_of(&["tool"]).into_iter().map(|tool| vec!["tool", tool, name]);
        let ranges = [REQUIRES_PYTHON.to_vec()].into_iter().chain(copies);
        let ranges = ranges.filter_map(|keys| self.version_site(Meaning::PythonRange, name, &keys));
        ranges.chain(self.version_site(Meaning::PackageVersion, "the version", &VERSION)).collect()
    }

    fn rosters(&self) -> Vec<Roster<'_>> {
        let Some(line) = self.line(&CLASSIFIERS) else { return Vec::new() };
        let required = self.string(&REQUIRES_PYTHON).and_then(Spec::parse);
        let floor = required.and_then(|spec| PythonVersion::starting(spec.floor()?));
        vec![Roster {
            axis: Axis::Python,
            purpose: Purpose::Classifiers { floor },
            name: "the classifiers".to_owned(),
            path: &self.path,
            line,
            items: self.strings(&CLASSIFIERS).into_iter().map(|(text, _)| Some(text)).collect(),
            obstacle: None,
            places: 1,
            list: Box::new(Classifiers(self)),
        }]
    }
}

struct Classifiers<'a>(&'a Pyproject);

impl EditableList for Classifiers<'_> {
    fn insert(&self, index: usize, text: &str, _: usize) -> Result<Edit, Obstacle> {
        self.0.insert_string(&CLASSIFIERS, index, text)
    }

    fn replace(&self, index: usize, text: &str) -> Edit {
        let (_, range) = self.0.strings(&CLASSIFIERS).swap_remove(index);
        Splice { text: self.0.quotes_at(range.start).around(text), range }.into()
    }

    fn remove(&self, index: usize) -> Edit {
        self.0.remove_string(&CLASSIFIERS, index)
    }
}
