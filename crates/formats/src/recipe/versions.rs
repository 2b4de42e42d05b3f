//! The Python and CUDA versions in a recipe's variables and variant files.

use base::condition::PythonVersion;
use base::requirement::Requirement;
use base::text::{Obstacle, Splice, words};
use base::yaml::{self, Duplicates, Node, Quotes};

use super::jinja::tags;
use super::variables::{Definition, VariantFile};
use super::walk::Entry;
use super::{Recipe, parse_yaml};
use crate::roster::YamlList;
use crate::{Axis, FileFormat, Meaning, Purpose, Role, Roster, VersionSite};

/// The packages whose versions are those of Python.
const INTERPRETERS: [&str; 4] = ["python", "python-abi3", "python_abi", "cpython"];
const ROSTER_VARIANTS: [(&str, Axis); 2] =
    [("python", Axis::Python), ("cuda_compiler_version", Axis::Cuda)];

/// Each variable that an entry's spec reads, with its meaning if the entry is for Python.
fn variables_read(entry: &Entry) -> Vec<(&str, Option<Meaning>)> {
    let name = Requirement::parse(&entry.text).map(|parts| parts.name);
    let is_for_python = name.is_some_and(|name| INTERPRETERS.contains(&name));
    let mut read = Vec::new();
    for tag in tags(&entry.text).flatten().filter(|_| name.is_some()) {
        let meaning = match entry.text[..tag.range.start].trim_end_matches(['$', ' ']) {
            before if before.ends_with("<=") => Meaning::NewestPython,
            before if before.ends_with('<') => Meaning::PythonCap,
            before if entry.role == Role::Test && !before.ends_with(">=") => Meaning::TestedPython,
            _ => Meaning::OldestPython,
        };
        read.extend(words(tag.body).map(|word| (word, is_for_python.then_some(meaning))));
    }
    read
}

impl Recipe {
    /// Each reading of a variable that shows whether it holds a Python version.
    fn variable_readings(&self) -> Vec<(&str, Option<Meaning>)> {
        let entries = self.parts.iter().flat_map(|part| &part.entries);
        let tested = self
            .document
            .root
            .descendants()
            .filter_map(|node| node.at(&["python", "python_version"]));
        let tested = tested.flat_map(Node::descendants).filter_map(Node::text);
        let in_tests = tested.flat_map(|text| tags(text).flatten()).flat_map(|tag| words(tag.body));
        let in_tests = in_tests.map(|word| (word, Some(Meaning::TestedPython)));
        entries.flat_map(variables_read).chain(in_tests).collect()
    }

    /// The site of a variable that is defined as one Python version.
    fn python_variable(&self, name: &str, meaning: Meaning) -> Option<VersionSite> {
        let (path, document, node) = match self.variables.definitions.get(name)? {
            Definition::Context { value, .. } => (&self.path, &self.document, value),
            Definition::Variant(values) if name != "python" => {
                let [only] = &values[..] else { return None };
                (
                    &only.file.path,
                    &only.file.document,
                    Some(&only.node).filter(|_| !only.file.is_ci_support())?,
                )
            }
            Definition::Set { literal: Some(range), .. } => {
                let (written, line) =
                    (&self.document.text[range.clone()], self.document.line_at(range.start));
                let place = (range.clone(), Quotes::Raw);
                return Some(VersionSite::whole(
                    meaning,
                    (name, written),
                    (&self.path, line),
                    place,
                ));
            }
            _ => return None,
        };
        let place = (node.range.clone(), document.quotes(node));
        let site =
            VersionSite::whole(meaning, (name, node.text()?), (path, document.line(node)), place);
        Some(site.unless((document.appearances(node) > 1).then_some("an anchor shares its value")))
    }
}

impl FileFormat for Recipe {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.document.apply_keeping_anchors(splices, |text| parse_yaml(self.dialect, text))
    }

    /// A variable holds a Python version if a requirement on Python, or a test's `python_version`,
    /// reads it. Its name says nothing.
    fn version_sites(&self) -> Vec<VersionSite> {
        let readings = self.variable_readings();
        let site = |name: &String| {
            let own =
                || readings.iter().filter(|(read, _)| read == name).map(|(_, meaning)| *meaning);
            let meaning = own().flatten().min()?;
            let is_other_bound = |other| other != meaning && other != Meaning::TestedPython;
            let obstacle = if own().any(|meaning| meaning.is_none()) {
                Some("the spec of another package reads it too")
            } else {
                own().flatten().any(is_other_bound).then_some("both a floor and a cap read it")
            };
            let site = self.python_variable(name, meaning)?;
            PythonVersion::parse(&site.written).map(|_| site.unless(obstacle))
        };
        self.variables.definitions.keys().filter_map(site).collect()
    }

    fn rosters(&self) -> Vec<Roster<'_>> {
        let files = self.variant_files.iter().filter(|file| !file.is_generated());
        let of_file =
            |file| ROSTER_VARIANTS.map(|(name, axis)| self.variant_roster(file, name, axis));
        files.map(|file| &**file).flat_map(of_file).flatten().collect()
    }
}

impl Recipe {
    fn variant_roster<'a>(
        &self,
        file: &'a VariantFile,
        name: &str,
        axis: Axis,
    ) -> Option<Roster<'a>> {
        let document = &file.document;
        let (key, list) = document.root.entry(name)?;
        let mut roster = YamlList { document, key, list }.roster(
            axis,
            Purpose::Builds,
            "the variants".to_owned(),
            &file.path,
        );
        let Some(Definition::Variant(values)) = self.variables.definitions.get(name) else {
            return None;
        };
        for (item, node) in roster.items.iter_mut().zip(list.items()) {
            let mut values = values.iter().filter(|value| value.node.range == node.range);
            item.take_if(|_| values.all(|value| value.is_for_other_platform()));
        }
        let mut zipped = document.root.items_of("zip_keys").iter().flat_map(Node::descendants);
        if list.items().len() > 1 && zipped.any(|key| key.text() == Some(name)) {
            roster.obstacle = Some("`zip_keys` ties other keys to it");
        }
        Some(roster)
    }
}

impl FileFormat for VariantFile {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.document.apply_keeping_anchors(splices, |text| yaml::parse(text, Duplicates::Keep))
    }
}

impl Recipe {
    /// The values of a variant in the files that tools generate, which are read and never edited.
    pub(crate) fn generated_variant(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = match self.variables.definitions.get(name) {
            Some(Definition::Variant(values)) => &values[..],
            _ => &[],
        };
        values
            .iter()
            .filter(|value| value.file.is_generated())
            .filter_map(|value| value.node.text())
    }
}
