//! `dependencies.yaml`, and how `rapids-dependency-file-generator` chooses its lists.

mod sites;
mod write;

use std::collections::HashMap;
use std::ops::Range;

use base::condition::{CudaVersion, PythonVersion};
use base::finding::Finding;
use base::path::{folder_of, join, normalize};
use base::text::{Obstacle, Splice, glob_matches};
use base::tree::Tree;
use base::yaml::{self, Document, Duplicates, Node};

use crate::roster::YamlList;
use crate::{Axis, FileFormat, Purpose, Roster, in_file, read_patchable};

pub use write::{NewGroup, NewList, NewSection};

/// How many combinations of one matrix are looked at. No real file has nearly as many.
pub const MAX_CONTEXTS: usize = 256;
pub const DEPENDENCIES_FILE: &str = "dependencies.yaml";
pub const CONDA: &str = "conda";
pub const PYPROJECT: &str = "pyproject";
pub const REQUIREMENTS: &str = "requirements";
pub const CONSTRAINTS: &str = "constraints";
pub const RUN_TABLE: &str = "project";
pub const BUILD_TABLE: &str = "tool.rapids-build-backend";

/// The matrix values that the generator is run with.
pub type Context = HashMap<String, String>;

pub struct Dependencies {
    pub path: String,
    pub(crate) document: Document,
    pub files: Vec<FileEntry>,
    pub groups: Vec<Group>,
    pub sections: Vec<Section>,
    pub lists: Vec<PackageList>,
}

/// One entry of `files`.
pub struct FileEntry {
    pub name: String,
    pub line: usize,
    pub(crate) node: Node,
    /// The indexes of its groups.
    pub includes: Vec<usize>,
}

pub struct Group {
    pub name: String,
    pub line: usize,
    key: Node,
    node: Node,
    pub sections: Range<usize>,
}

/// One item of a group's `common` or `specific`.
pub struct Section {
    pub group: usize,
    pub line: usize,
    node: Node,
    pub is_specific: bool,
    pub lists: Range<usize>,
}

/// One `packages` list.
pub struct PackageList {
    pub section: usize,
    /// The mapping that holds it: a common section, or an item of `matrices`.
    holder: Node,
    pub line: usize,
    /// Matrix keys, each with a pattern. Empty for a common list and for a fallback.
    pub selector: Vec<(String, String)>,
}

fn texts(node: Option<&Node>) -> impl Iterator<Item = &str> {
    node.map_or(&[][..], Node::items).iter().filter_map(Node::text)
}

/// A mapping's entries, where the last of two with one key counts.
fn effective(mapping: &[(Node, Node)]) -> impl Iterator<Item = (&str, &Node, &Node)> {
    let is_last =
        |index: usize, name| mapping[index + 1..].iter().all(|(key, _)| key.text() != Some(name));
    let named = mapping
        .iter()
        .enumerate()
        .filter_map(|(index, (key, value))| Some((index, key.text()?, key, value)));
    named
        .filter(move |(index, name, ..)| is_last(*index, *name))
        .map(|(_, name, key, value)| (name, key, value))
}

impl FileEntry {
    pub fn outputs(&self) -> impl Iterator<Item = &str> + Clone {
        self.node.items_of("output").iter().filter_map(Node::text)
    }

    pub fn writes(&self, output: &str) -> bool {
        self.outputs().any(|own| own == output)
    }

    /// The extra of a wheel that it writes, if it writes one.
    pub fn extra(&self) -> Option<&str> {
        self.table().filter(|table| *table == "project.optional-dependencies")?;
        self.node.at(&["extras", "key"])?.text()
    }

    /// The table of a `pyproject.toml` that it writes, if it writes one.
    pub fn table(&self) -> Option<&str> {
        self.node.at(&["extras", "table"]).filter(|_| self.writes(PYPROJECT))?.text()
    }

    /// Whether it writes the requirements of a wheel's build.
    pub fn is_for_building(&self) -> bool {
        matches!(self.table(), Some(BUILD_TABLE | "build-system"))
    }

    /// Each combination of its matrix's values, up to `MAX_CONTEXTS`.
    pub fn contexts(&self) -> Vec<Context> {
        let mut contexts = vec![Context::new()];
        for (name, _, values) in effective(self.node.entries_of("matrix")) {
            let with_value = |context: &Context, value: &Node| {
                let mut context = context.clone();
                context.extend(value.text().map(|value| (name.to_owned(), value.to_owned())));
                context
            };
            let all = contexts
                .iter()
                .flat_map(|context| values.items().iter().map(|value| with_value(context, value)));
            contexts = all.take(MAX_CONTEXTS).collect();
        }
        contexts
    }

    pub fn has_more_contexts(&self) -> bool {
        let sizes =
            effective(self.node.entries_of("matrix")).map(|(.., values)| values.items().len());
        sizes.fold(1, usize::saturating_mul) > MAX_CONTEXTS
    }
}

impl Section {
    pub fn is_for(&self, output: &str) -> bool {
        texts(self.node.get("output_types")).any(|own| own == output)
    }

    pub fn is_for_pip(&self) -> bool {
        texts(self.node.get("output_types")).any(|own| own != CONDA)
    }
}

impl PackageList {
    fn items(&self) -> &[Node] {
        self.holder.items_of("packages")
    }

    /// Its entries, without those under `pip:`.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Node::text)
    }

    pub fn has_pip_section(&self) -> bool {
        self.texts().count() < self.items().len()
    }

    pub fn pattern(&self, key: &str) -> Option<&str> {
        self.selector.iter().find(|(name, _)| name == key).map(|(_, pattern)| pattern.as_str())
    }

    fn selects(&self, context: &Context) -> bool {
        let matches = |(key, pattern): &(String, String)| {
            context.get(key).is_some_and(|value| !value.is_empty() && glob_matches(pattern, value))
        };
        self.selector.iter().all(matches)
    }

    /// Whether every matrix that chooses `other` chooses this list too.
    fn covers(&self, other: &Self) -> bool {
        self.selector.iter().all(|(key, pattern)| {
            other.pattern(key).is_some_and(|theirs| {
                // Only `*` stands for whatever the other's `*` may.
                let is_comparable = ![pattern, theirs].iter().any(|text| text.contains(['?', '[']));
                pattern == theirs || is_comparable && glob_matches(pattern, theirs)
            })
        })
    }

    /// Its selector as the generator's `--matrix` takes it.
    pub fn shown(&self) -> String {
        let pairs: Vec<_> =
            self.selector.iter().map(|(key, pattern)| format!("{key}={pattern}")).collect();
        if pairs.is_empty() { "no selector".to_owned() } else { format!("`{}`", pairs.join(";")) }
    }

    /// The CUDA version that its selector starts with: 12.0 for `12.*`.
    pub fn cuda(&self) -> Option<CudaVersion> {
        CudaVersion::parse(self.pattern("cuda")?.trim_end_matches(['*', '.']))
    }

    /// The one CUDA minor that its selector names.
    pub fn cuda_minor(&self) -> Option<CudaVersion> {
        let pattern = self.pattern("cuda")?.trim_end_matches(['*', '.']);
        CudaVersion::parse(pattern).filter(|_| pattern.contains('.'))
    }

    pub fn python(&self) -> Option<PythonVersion> {
        PythonVersion::parse(self.pattern("py")?)
    }
}

impl Dependencies {
    /// `None` if there is no such file, or it is some other tool's.
    pub fn read(tree: &dyn Tree, path: &str) -> Result<Option<Self>, Finding> {
        let Some(text) = read_patchable(tree, path)? else { return Ok(None) };
        let document =
            Document::parse(text, Duplicates::Keep).map_err(|finding| in_file(finding, path))?;
        let (mut groups, mut sections, mut lists) = (Vec::new(), Vec::new(), Vec::new());
        for (name, key, node) in effective(document.root.entries_of("dependencies")) {
            let first_section = sections.len();
            for (kind, is_specific) in [("common", false), ("specific", true)] {
                for node in node.items_of(kind) {
                    let holders = if is_specific {
                        node.items_of("matrices")
                    } else {
                        std::slice::from_ref(node)
                    };
                    let first_list = lists.len();
                    lists.extend(holders.iter().map(|holder| {
                        let pair = |(key, _, pattern): (&str, _, &Node)| {
                            (key.to_owned(), pattern.text().unwrap_or_default().to_owned())
                        };
                        let selector = effective(holder.entries_of("matrix")).map(pair).collect();
                        PackageList {
                            section: sections.len(),
                            holder: holder.clone(),
                            line: document.line(holder),
                            selector,
                        }
                    }));
                    sections.push(Section {
                        group: groups.len(),
                        line: document.line(node),
                        node: node.clone(),
                        is_specific,
                        lists: first_list..lists.len(),
                    });
                }
            }
            groups.push(Group {
                name: name.to_owned(),
                line: document.line(key),
                key: key.clone(),
                node: node.clone(),
                sections: first_section..sections.len(),
            });
        }
        let by_name: HashMap<_, _> =
            groups.iter().enumerate().map(|(index, group)| (group.name.as_str(), index)).collect();
        let file = |(name, _, node): (&str, _, &Node)| {
            let includes = texts(node.get("includes"))
                .filter_map(|group| by_name.get(group).copied())
                .collect();
            FileEntry {
                name: name.to_owned(),
                line: document.line(node),
                node: node.clone(),
                includes,
            }
        };
        let files: Vec<_> = effective(document.root.entries_of("files")).map(file).collect();
        let is_ours = document.root.get("files").is_some();
        Ok(is_ours.then(|| Self {
            path: path.to_owned(),
            document,
            files,
            groups,
            sections,
            lists,
        }))
    }

    /// The folder, in the repo, of the `pyproject.toml` that an entry of `files` writes.
    pub fn folder_of(&self, file: &FileEntry) -> Option<String> {
        let written = file.node.get("pyproject_dir").and_then(Node::text).unwrap_or("python");
        normalize(&join(folder_of(&self.path), written))
    }

    /// The index of the entry of `files` that writes `table` of the `pyproject.toml` in `folder`.
    pub fn file_for(&self, folder: &str, table: &str) -> Option<usize> {
        let writes_it = |file: &FileEntry| {
            file.table() == Some(table) && self.folder_of(file).as_deref() == Some(folder)
        };
        self.files.iter().rposition(writes_it)
    }

    /// The CUDA majors for which the generator fails, and which no list of the file is chosen by.
    pub fn majors_without_lists(&self) -> Vec<u32> {
        let is_named = |major: &u32| {
            self.lists.iter().any(|list| list.cuda().is_some_and(|own| own.major == *major))
        };
        let mut majors = Vec::new();
        for entry in &self.files {
            for context in entry.contexts() {
                let major = context
                    .get("cuda")
                    .and_then(|cuda| CudaVersion::parse(cuda))
                    .map(|cuda| cuda.major);
                let mut chosen = entry
                    .outputs()
                    .flat_map(|output| self.resolve(&entry.includes, output, &context));
                majors
                    .extend(major.filter(|major| {
                        !is_named(major) && chosen.any(|(_, list)| list.is_none())
                    }));
            }
        }
        majors
    }

    /// Whether the file has this word anywhere.
    pub fn mentions(&self, word: &str) -> bool {
        self.document.text.contains(word)
    }

    pub fn group_of(&self, list: usize) -> usize {
        self.sections[self.lists[list].section].group
    }

    /// The indexes of all lists of a group.
    pub fn lists_of(&self, group: usize) -> impl Iterator<Item = usize> {
        self.sections[self.groups[group].sections.clone()]
            .iter()
            .flat_map(|section| section.lists.clone())
    }

    /// The list that a section gives: the first that matches, or else the last fallback. `None` if
    /// there is neither, which makes the generator fail.
    pub fn choose(&self, section: &Section, context: &Context) -> Option<usize> {
        let is_fallback = |list: &usize| self.lists[*list].selector.is_empty();
        let mut lists = section.lists.clone();
        let matching = lists.find(|list| !is_fallback(list) && self.lists[*list].selects(context));
        matching.or_else(|| section.lists.clone().rfind(is_fallback))
    }

    /// The list that is chosen wherever this one would be, if there is one.
    pub fn hider_of(&self, index: usize) -> Option<&PackageList> {
        let list = &self.lists[index];
        let all = &self.sections[list.section].lists;
        if list.selector.is_empty() {
            self.lists[index + 1..all.end].iter().rfind(|later| later.selector.is_empty())
        } else {
            let mut earlier = self.lists[all.start..index].iter();
            earlier.find(|earlier| !earlier.selector.is_empty() && earlier.covers(list))
        }
    }

    /// For each section of `groups` that has this output type, the section and its list.
    pub fn resolve<'a>(
        &'a self,
        groups: &'a [usize],
        output: &'a str,
        context: &'a Context,
    ) -> impl Iterator<Item = (&'a Section, Option<usize>)> {
        let sections =
            groups.iter().flat_map(|group| &self.sections[self.groups[*group].sections.clone()]);
        sections
            .filter(move |section| section.is_for(output))
            .map(|section| (section, self.choose(section, context)))
    }
}

impl FileFormat for Dependencies {
    fn path(&self) -> &str {
        &self.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.document.apply_keeping_anchors(splices, |text| yaml::parse(text, Duplicates::Keep))
    }

    /// The `cuda` and `py` values of each entry of `files`.
    fn rosters(&self) -> Vec<Roster<'_>> {
        let mut rosters = Vec::new();
        for entry in &self.files {
            let purpose =
                if entry.writes(PYPROJECT) { Purpose::OneFile } else { Purpose::Environments };
            for (name, axis) in [("cuda", Axis::Cuda), ("py", Axis::Python)] {
                let Some((key, list)) =
                    entry.node.get("matrix").and_then(|matrix| matrix.entry(name))
                else {
                    continue;
                };
                let list = YamlList { document: &self.document, key, list };
                rosters.push(list.roster(axis, purpose, format!("`{}`", entry.name), &self.path));
            }
        }
        rosters
    }
}
