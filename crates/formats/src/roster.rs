//! A roster: a list that has an item for each Python or CUDA version.

use base::condition::{CudaVersion, PythonVersion};
use base::text::{Edit, Obstacle};
use base::yaml::{Document, Node};

pub struct Roster<'a> {
    pub axis: Axis,
    pub purpose: Purpose,
    /// What a message calls it.
    pub name: String,
    pub path: &'a str,
    pub line: usize,
    /// `None` for an item that is for no platform of ours, or is no plain text.
    pub items: Vec<Option<&'a str>>,
    /// Why no item may come or go.
    pub obstacle: Option<&'static str>,
    /// How often the file holds the list: once, and once more for each alias that leads to it.
    pub places: usize,
    pub list: Box<dyn EditableList + 'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Python,
    Cuda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It tells users what is supported, from this Python on.
    Classifiers { floor: Option<PythonVersion> },
    /// A package is built for each item.
    Builds,
    /// An environment is written for each item.
    Environments,
    /// One file is written, so no further item fits.
    OneFile,
}

/// A list of texts in some file, with the edits that keep its layout.
pub trait EditableList {
    /// Inserts `text` before item `index`, in the style of item `model`.
    fn insert(&self, index: usize, text: &str, model: usize) -> Result<Edit, Obstacle>;
    fn replace(&self, index: usize, text: &str) -> Edit;
    fn remove(&self, index: usize) -> Edit;
}

pub(crate) const PYTHON_CLASSIFIER: &str = "Programming Language :: Python :: ";

impl Roster<'_> {
    /// The Python of each item that has one, with the item's index.
    pub fn pythons(&self) -> Vec<(usize, PythonVersion)> {
        let read = |text: &str| match self.purpose {
            Purpose::Classifiers { .. } => {
                PythonVersion::parse(text.strip_prefix(PYTHON_CLASSIFIER)?)
            }
            _ => PythonVersion::starting(text.trim_start_matches('=')),
        };
        self.versions(Axis::Python, read)
    }

    /// The CUDA version of each item that has one, with the item's index.
    pub fn toolkits(&self) -> Vec<(usize, CudaVersion)> {
        // To a builder, a variant such as `12` is a whole major.
        let is_one = |text: &str| text.contains('.') || self.purpose != Purpose::Builds;
        self.versions(Axis::Cuda, |text| CudaVersion::parse(text).filter(|_| is_one(text)))
    }

    fn versions<T>(&self, axis: Axis, read: impl Fn(&str) -> Option<T>) -> Vec<(usize, T)> {
        if self.axis != axis {
            return Vec::new();
        }
        let items = self.items.iter().enumerate();
        items.filter_map(|(index, text)| Some((index, read((*text)?)?))).collect()
    }

    /// The text of an item that is for Python `old`, as it reads for `new`.
    pub fn item_for(&self, index: usize, old: PythonVersion, new: PythonVersion) -> String {
        const FIRST_TAGGED_BUILD: PythonVersion = PythonVersion { major: 3, minor: 13 };
        // conda-forge's build string is `cpython` up to 3.12, and names the version from then on.
        let build = |python: PythonVersion| {
            if python < FIRST_TAGGED_BUILD {
                "_cpython".to_owned()
            } else {
                format!("_cp{}", python.tag())
            }
        };
        let text = self.items[index].unwrap_or_default();
        let (head, tail) = text.split_at(text.find(&old.to_string()).unwrap_or(0));
        format!("{head}{}", new.in_place_of(tail).replace(&build(old), &build(new)))
    }
}

/// The list under a key of a YAML file.
pub(crate) struct YamlList<'a> {
    pub document: &'a Document,
    pub key: &'a Node,
    pub list: &'a Node,
}

impl<'a> YamlList<'a> {
    pub fn roster(self, axis: Axis, purpose: Purpose, name: String, path: &'a str) -> Roster<'a> {
        Roster {
            axis,
            purpose,
            name,
            path,
            line: self.document.line(self.key),
            items: self.list.items().iter().map(Node::text).collect(),
            obstacle: None,
            places: self.document.appearances(self.list),
            list: Box::new(self),
        }
    }
}

impl EditableList for YamlList<'_> {
    fn insert(&self, index: usize, text: &str, model: usize) -> Result<Edit, Obstacle> {
        let model = &self.list.items()[model];
        let mut line = self.document.quotes(model).around(text);
        if !self.document.is_in_flow(model)
            && let Some(selector) = crate::recipe::selector_after(self.document, model)
        {
            line += &format!("  # [{selector}]");
        }
        self.document.insert_item(self.key, self.list, index, &[line])
    }

    fn replace(&self, index: usize, text: &str) -> Edit {
        let item = &self.list.items()[index];
        // An alias of one value is replaced where it stands.
        base::text::Splice { range: item.written(), ..self.document.replace(item, text) }.into()
    }

    fn remove(&self, index: usize) -> Edit {
        self.document.remove_item(self.key, self.list, index)
    }
}
