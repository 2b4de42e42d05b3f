//! A hand-written `pyproject.toml`, with the place of every value.

mod settings;
mod versions;
mod write;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use toml_edit::{Document, Item};

use base::condition::{Cell, CudaVersion, Grid};
use base::finding::Finding;
use base::path::{folder_of, join, normalize};
use base::requirement::{Format, Requirement, cuda_major_in};
use base::rules::input::SYNTAX;
use base::text::{LineStarts, line_number, next_line};
use base::tree::Tree;
use base::yaml::Quotes;

use crate::dependencies::{Context, DEPENDENCIES_FILE, FileEntry};
use crate::{List, Role, Site, Syntax, with_marker};

pub use settings::WheelSetting;

/// The tool that writes dependency arrays from `dependencies.yaml`, and names itself behind each.
pub const GENERATOR: &str = "rapids-dependency-file-generator";

pub const DEPENDENCIES: [&str; 2] = ["project", "dependencies"];
pub const BUILD_REQUIRES: [&str; 2] = ["build-system", "requires"];

pub struct Pyproject {
    pub path: String,
    document: Document<String>,
    /// Whether a `dependencies.yaml` lies beside it.
    has_own_dependencies: bool,
}

impl Pyproject {
    pub fn read(tree: &dyn Tree, path: &str) -> Result<Option<Self>, Finding> {
        let Some(text) = crate::read_patchable(tree, path)? else { return Ok(None) };
        let has_own_dependencies = tree.has(&join(folder_of(path), DEPENDENCIES_FILE));
        Ok(Some(Self { has_own_dependencies, ..Self::parse(path, text)? }))
    }

    pub fn parse(path: &str, text: String) -> Result<Self, Finding> {
        match Document::parse(text.clone()) {
            Ok(document) => {
                Ok(Self { path: path.to_owned(), document, has_own_dependencies: false })
            }
            Err(error) => {
                let line = error.span().map(|span| line_number(&text, span.start.min(text.len())));
                let help = match line.and_then(|line| text.lines().nth(line - 1)) {
                    Some(line) if line.contains('\u{a0}') => {
                        "the line holds a no-break space: type a plain one"
                    }
                    _ => "pip cannot read this either",
                };
                let message = format!("invalid TOML: {}", error.message().trim());
                Err(Finding::new(SYNTAX, message).help(help).in_file(path, line))
            }
        }
    }

    pub fn text(&self) -> &str {
        self.document.raw()
    }

    pub(crate) fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    pub(crate) fn string(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str()
    }

    /// The strings of an array, each with its bytes.
    pub fn strings(&self, keys: &[&str]) -> Vec<(&str, Range<usize>)> {
        let values = self.get(keys).and_then(Item::as_array).into_iter().flatten();
        values.filter_map(|value| value.as_str().zip(value.span())).collect()
    }

    /// The keys of a table; none if there is no such table.
    pub(crate) fn keys_of(&self, keys: &[&str]) -> Vec<&str> {
        let table = self.get(keys).and_then(Item::as_table_like);
        table.into_iter().flat_map(|table| table.iter()).map(|(key, _)| key).collect()
    }

    /// The quotes of the string that starts at `offset`.
    pub(crate) fn quotes_at(&self, offset: usize) -> Quotes {
        if self.text()[offset..].starts_with('\'') { Quotes::TomlLiteral } else { Quotes::Double }
    }

    pub fn line(&self, keys: &[&str]) -> Option<usize> {
        Some(line_number(self.text(), self.get(keys)?.span()?.start))
    }

    pub fn name(&self) -> Option<&str> {
        self.string(&["project", "name"])
    }

    pub fn folder(&self) -> &str {
        folder_of(&self.path)
    }

    pub fn is_dynamic(&self, key: &str) -> bool {
        self.strings(&["project", "dynamic"]).iter().any(|(dynamic, _)| *dynamic == key)
    }

    /// Whether the generator has marked an array as its own.
    pub fn is_generated(&self, keys: &[&str]) -> bool {
        let span = self.get(keys).and_then(Item::span);
        span.is_some_and(|span| {
            self.text()[span.end..next_line(self.text(), span.end)].contains(GENERATOR)
        })
    }

    /// The entries of the arrays that the generator writes, each with its line.
    pub fn generated_entries(&self) -> Vec<(&str, usize)> {
        let arrays =
            self.other_arrays().into_iter().map(|(keys, _)| keys).chain([DEPENDENCIES.to_vec()]);
        let entries =
            arrays.filter(|keys| self.is_generated(keys)).flat_map(|keys| self.strings(&keys));
        let lines = LineStarts::of(self.text());
        entries.map(|(entry, span)| (entry, lines.number(span.start))).collect()
    }

    pub(crate) fn dependencies_under_markers(&self) -> Vec<String> {
        let entries = self.strings(&DEPENDENCIES).into_iter();
        let marked = entries.filter_map(|(text, _)| Requirement::parse(text));
        marked.filter(|entry| entry.marker.is_some()).map(|entry| entry.name.to_owned()).collect()
    }

    /// The name of each extra, with each of its entries, generated or not.
    pub fn extras(&self) -> Vec<(&str, &str)> {
        let of_extra = |extra| {
            let entries = self.strings(&["project", "optional-dependencies", extra]);
            entries.into_iter().map(move |(entry, _)| (extra, entry))
        };
        self.keys_of(&["project", "optional-dependencies"]).into_iter().flat_map(of_extra).collect()
    }

    /// The top-level packages, and the folders of packages, that the settings of its backend name.
    pub(crate) fn source_paths(&self) -> Vec<String> {
        const KEYS: [&str; 12] = [
            "flit.module.name",
            "hatch.build.packages",
            "hatch.build.targets.wheel.packages",
            "maturin.module-name",
            "maturin.python-source",
            "scikit-build.wheel.packages",
            "setuptools.package-dir",
            "setuptools.packages",
            "setuptools.packages.find.include",
            "setuptools.packages.find.where",
            "setuptools.py-modules",
            "uv.build-backend.module-name",
        ];
        let mut paths = Vec::new();
        for key in KEYS {
            let keys: Vec<_> = ["tool"].into_iter().chain(key.split('.')).collect();
            let in_table = self.keys_of(&keys).into_iter();
            let in_table =
                in_table.filter_map(|inner| self.string(&[&keys[..], &[inner]].concat()));
            let in_array = self.strings(&keys).into_iter().map(|(text, _)| text);
            for text in self.string(&keys).into_iter().chain(in_array).chain(in_table) {
                let mut parts = text.trim_start_matches("./").split(['.', '*']);
                paths.extend(parts.next().map(|path| path.trim_end_matches('/').to_owned()));
            }
        }
        paths
    }

    /// The keys of each array of requirements other than the wheel's own, with its role.
    pub(crate) fn other_arrays(&self) -> Vec<(Vec<&str>, Role)> {
        let mut arrays = vec![
            (BUILD_REQUIRES.to_vec(), Role::Build),
            (vec!["tool", "rapids-build-backend", "requires"], Role::Build),
        ];
        for table in [&["project", "optional-dependencies"][..], &["dependency-groups"]] {
            let names = self.keys_of(table).into_iter();
            arrays.extend(names.map(|name| ([table, &[name]].concat(), Role::Extra)));
        }
        arrays
    }

    /// The sites of one array, which is written for `cells`.
    pub(crate) fn array_sites(
        &self,
        keys: &[&str],
        role: Role,
        cells: &[Cell],
        grid: &Grid,
    ) -> Vec<Site> {
        let table = match role {
            Role::Extra => keys[keys.len() - 1].to_owned(),
            _ => role.to_string(),
        };
        let labels = [table]
            .into_iter()
            .chain(self.name().map(str::to_owned))
            .chain(["pyproject".to_owned()])
            .collect();
        let list = Arc::new(List {
            path: self.path.clone(),
            role,
            syntax: Syntax::Pip,
            labels,
            is_shared_build: false,
        });
        let mut sites = Vec::new();
        for (index, (text, range)) in self.strings(keys).into_iter().enumerate() {
            let quotes = self.quotes_at(range.start);
            let line = line_number(self.text(), range.start);
            let Some(mut site) =
                Site::of_text(&list, Format::Wheel, text, (range, quotes, line), (0, index))
            else {
                continue;
            };
            // An extra such as `cu12` is written for one CUDA major.
            let major =
                cuda_major_in(&site.name).or(cuda_major_in(&format!("-{}", list.labels[0])));
            let of_major = |cell: &&Cell| Some(cell.cuda.major) == major && role != Role::Run;
            site.cells = grid.cells.iter().filter(of_major).copied().collect();
            if site.cells.is_empty() {
                site.cells = cells.to_vec();
            }
            if self.is_generated(keys) {
                site.slot = Err("another tool writes this list, from a source that is not here");
            }
            sites.extend(with_marker(site, grid));
        }
        sites
    }

    /// Where its `dependencies.yaml` is, if it has one.
    pub fn dependencies_path(&self) -> String {
        let named = self
            .backend_setting("dependencies-file")
            .and_then(Item::as_str)
            .filter(|path| !path.is_empty());
        let named = named.and_then(|path| normalize(&join(self.folder(), path)));
        // The backend looks beside the file. Without a backend, the generator is run at the root.
        let folder = if self.has_own_dependencies { self.folder() } else { "" };
        named.unwrap_or_else(|| join(folder, DEPENDENCIES_FILE))
    }

    pub(crate) fn has_cuda_disabled(&self) -> bool {
        self.backend_setting("disable-cuda").and_then(Item::as_bool) == Some(true)
    }

    /// What rapids-build-backend passes to the generator for an entry of `files`, in each of `cells`.
    pub fn contexts(&self, file: &FileEntry, cells: &[Cell]) -> Vec<Context> {
        let entry = self.backend_setting("matrix-entry").and_then(Item::as_str).unwrap_or_default();
        let pairs = entry.split(';').filter_map(|pair| pair.split_once('='));
        let mut fixed: Context =
            pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect();
        if fixed.is_empty() {
            fixed = file.contexts().into_iter().next().unwrap_or_default();
        }
        let context = |cell: &Cell| {
            let mut context = fixed.clone();
            if !self.has_cuda_disabled() {
                context.insert("cuda".to_owned(), cell.cuda.to_string());
            }
            context.insert("arch".to_owned(), cell.arch.to_string());
            context
        };
        cells.iter().map(context).collect()
    }

    /// Whether its build asks `dependencies.yaml` for names with `-cuNN`.
    pub fn builds_suffixed(&self) -> bool {
        self.backend_setting("matrix-entry")
            .and_then(Item::as_str)
            .is_some_and(|entry| entry.contains("cuda_suffixed=true"))
    }

    /// The backend that builds it, behind rapids-build-backend if that wraps one.
    pub fn backend(&self) -> Option<&str> {
        let wrapped = self.backend_setting("build-backend").and_then(Item::as_str);
        wrapped.or(self.string(&["build-system", "build-backend"]))
    }

    /// The toolkit that its own dependency list is written for: by the names that hold a CUDA
    /// major, if they agree, and else the newest.
    pub fn toolkit(&self, toolkits: &[CudaVersion]) -> Option<CudaVersion> {
        let listed = self
            .strings(&DEPENDENCIES)
            .into_iter()
            .filter_map(|(text, _)| Requirement::parse(text));
        let names = listed.map(|entry| entry.name).chain(self.name());
        let majors: BTreeSet<_> = names.filter_map(cuda_major_in).collect();
        let named = toolkits.iter().rfind(|toolkit| majors.iter().eq([&toolkit.major]));
        named.or(toolkits.last()).copied()
    }

    /// A key of `[tool.rapids-build-backend]`.
    pub(crate) fn backend_setting(&self, key: &str) -> Option<&Item> {
        self.get(&["tool", "rapids-build-backend", key])
    }
}
