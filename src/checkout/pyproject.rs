//! A hand-written `pyproject.toml`, with the place of every value.

use std::collections::BTreeSet;
use std::ops::Range;

use toml_edit::{Document, Item};

use crate::condition::CudaVersion;
use crate::finding::Finding;
use crate::requirement::{Parts, cuda_major_in};
use crate::rules::input::SYNTAX;
use crate::text::{line_number, next_line};
use crate::tree::Tree;

pub const PYPROJECT_FILE: &str = "pyproject.toml";
/// The tool that writes dependency arrays from `dependencies.yaml`, and names itself behind each.
pub const GENERATOR: &str = "rapids-dependency-file-generator";

pub const SCIKIT_BUILD: &str = "scikit_build_core";

pub struct Pyproject {
    pub path: String,
    pub document: Document<String>,
}

impl Pyproject {
    pub fn read(tree: &dyn Tree, path: &str) -> Result<Option<Self>, Finding> {
        super::read_patchable(tree, path)?.map(|text| Self::parse(path, text)).transpose()
    }

    pub fn parse(path: &str, text: String) -> Result<Self, Finding> {
        match Document::parse(text.clone()) {
            Ok(document) => Ok(Self { path: path.to_owned(), document }),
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

    pub fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    pub fn string(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str()
    }

    /// The strings of an array, each with its bytes.
    pub fn strings(&self, keys: &[&str]) -> Vec<(&str, Range<usize>)> {
        let values = self.get(keys).and_then(Item::as_array).into_iter().flatten();
        values.filter_map(|value| value.as_str().zip(value.span())).collect()
    }

    pub fn line(&self, keys: &[&str]) -> Option<usize> {
        Some(line_number(self.text(), self.get(keys)?.span()?.start))
    }

    pub fn dependencies(&self) -> Vec<(&str, Range<usize>)> {
        self.strings(&["project", "dependencies"])
    }

    /// Whether the generator has marked `project.dependencies` as its own.
    pub fn has_generated_dependencies(&self) -> bool {
        let span = self.get(&["project", "dependencies"]).and_then(Item::span);
        span.is_some_and(|span| {
            self.text()[span.end..next_line(self.text(), span.end)].contains(GENERATOR)
        })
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
        let listed = self.dependencies().into_iter().filter_map(|(text, _)| Parts::split(text));
        let names = listed.map(|entry| entry.name).chain(self.string(&["project", "name"]));
        let majors: BTreeSet<_> = names.filter_map(cuda_major_in).collect();
        let named = toolkits.iter().rfind(|toolkit| majors.iter().eq([&toolkit.major]));
        named.or(toolkits.last()).copied()
    }

    /// A key of `[tool.rapids-build-backend]`.
    pub fn backend_setting(&self, key: &str) -> Option<&Item> {
        self.get(&["tool", "rapids-build-backend", key])
    }
}
