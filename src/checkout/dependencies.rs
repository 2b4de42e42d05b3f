//! `dependencies.yaml`: which of its lists feed a wheel, in which build.

use std::collections::HashMap;

use super::pyproject::Pyproject;
use super::{in_file, read_patchable};
use crate::condition::{Arch, Cell};
use crate::finding::Finding;
use crate::model::{join, normalize};
use crate::path::folder_of;
use crate::requirement::Parts;
use crate::text::{glob_matches, line_number};
use crate::tree::Tree;
use crate::yaml::{self, Duplicates, Node, edit::Editor};

pub const DEPENDENCIES_FILE: &str = "dependencies.yaml";

pub struct Dependencies {
    pub path: String,
    pub text: String,
    pub root: Node,
}

/// The matrix values of one build of a wheel.
pub type Context = HashMap<String, String>;

/// One `packages` list with the `pyproject` output type.
pub struct List<'a> {
    pub group: &'a str,
    pub key: &'a Node,
    pub packages: &'a Node,
    /// `None` for a `common` list.
    pub matrix: Option<&'a Node>,
    pub feeds_conda: bool,
    /// The indexes of the contexts that select it.
    pub selected: Vec<usize>,
}

impl<'a> List<'a> {
    /// Its dependencies, each with its index. Pip options and the like are left out.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &'a Node, Parts<'a>)> + use<'a> {
        self.packages
            .items()
            .iter()
            .enumerate()
            .filter_map(|(index, node)| Some((index, node, Parts::split(node.text()?)?)))
    }
}

fn has_item(list: Option<&Node>, wanted: &str) -> bool {
    list.is_some_and(|list| list.items().iter().any(|item| item.text() == Some(wanted)))
}

fn selects(matrix: Option<&Node>, context: &Context) -> bool {
    matrix.map_or(&[][..], Node::entries).iter().all(|(key, pattern)| {
        match (pattern.text(), key.text().and_then(|key| context.get(key))) {
            (Some(pattern), Some(value)) => glob_matches(pattern, value),
            (pattern, value) => pattern.is_none() && value.is_none(),
        }
    })
}

/// What rapids-build-backend passes to the generator in each of `cells`.
pub fn contexts(pyproject: &Pyproject, cells: &[Cell]) -> Vec<Context> {
    let entry = pyproject
        .backend_setting("matrix-entry")
        .and_then(|item| item.as_str())
        .unwrap_or_default();
    let context = |cell: &Cell| {
        let fixed = entry
            .split(';')
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
        fixed
            .chain([
                ("cuda".to_owned(), cell.cuda.to_string()),
                ("arch".to_owned(), cell.arch.to_string()),
            ])
            .collect()
    };
    cells.iter().map(context).collect()
}

/// Where a wheel's `dependencies.yaml` is, if it has one.
pub fn path_for(pyproject: &Pyproject) -> String {
    let named = pyproject
        .backend_setting("dependencies-file")
        .and_then(|item| item.as_str())
        .filter(|path| !path.is_empty());
    named
        .and_then(|path| normalize(&join(folder_of(&pyproject.path), path)))
        .unwrap_or_else(|| DEPENDENCIES_FILE.to_owned())
}

impl Dependencies {
    pub fn read(tree: &dyn Tree, path: &str) -> Result<Option<Self>, Finding> {
        let Some(text) = read_patchable(tree, path)? else { return Ok(None) };
        let root = Self::parse(&text).map_err(|finding| in_file(finding, path))?;
        Ok(Some(Self { path: path.to_owned(), text, root }))
    }

    /// The generator's parser lets a later key win, so duplicates are no error here.
    pub fn parse(text: &str) -> Result<Node, Finding> {
        yaml::parse(text, Duplicates::Keep)
    }

    pub fn editor(&self) -> Editor<'_> {
        Editor { text: &self.text, root: &self.root, blocks: &[] }
    }

    pub fn line(&self, node: &Node) -> usize {
        line_number(&self.text, node.written().start)
    }

    /// The entries of `files` that write into some `pyproject.toml`.
    pub fn pyproject_files(&self) -> impl Iterator<Item = &Node> {
        let files =
            self.root.get("files").map_or(&[][..], Node::entries).iter().map(|(_, file)| file);
        files.filter(|file| has_item(file.get("output"), "pyproject"))
    }

    /// The entry of `files` that writes `table` of the `pyproject.toml` in `folder`.
    pub fn file_for(&self, folder: &str, table: &str) -> Option<&Node> {
        self.pyproject_files().find(|file| {
            let written = file.get("pyproject_dir").and_then(Node::text).unwrap_or("python");
            normalize(&join(folder_of(&self.path), written)).as_deref() == Some(folder)
                && file.get("extras").and_then(|extras| extras.get("table")?.text()) == Some(table)
        })
    }

    pub fn includes(file: &Node) -> impl Iterator<Item = &str> {
        file.get("includes").map_or(&[][..], Node::items).iter().filter_map(Node::text)
    }

    pub fn groups(&self) -> &[(Node, Node)] {
        self.root.get("dependencies").map_or(&[], Node::entries)
    }

    /// The lists of one group that can reach a `pyproject.toml`.
    pub fn lists<'a>(&'a self, group: &'a str, contexts: &[Context]) -> Vec<List<'a>> {
        let Some((_, node)) = self.groups().iter().rfind(|(name, _)| name.text() == Some(group))
        else {
            return Vec::new();
        };
        let sections = |key| {
            node.get(key)
                .map_or(&[][..], Node::items)
                .iter()
                .filter(|section| has_item(section.get("output_types"), "pyproject"))
        };
        let mut lists = Vec::new();
        let mut add = |section: &Node, holder: &'a Node, matrix, selected| {
            let feeds_conda = has_item(section.get("output_types"), "conda");
            lists.extend(holder.entry("packages").map(|(key, packages)| List {
                group,
                key,
                packages,
                matrix,
                feeds_conda,
                selected,
            }));
        };
        for section in sections("common") {
            add(section, section, None, (0..contexts.len()).collect());
        }
        for section in sections("specific") {
            let matrices = section.get("matrices").map_or(&[][..], Node::items);
            // The first that matches wins, and the one without a matrix only if none does.
            let is_fallback =
                |entry: &Node| entry.get("matrix").is_none_or(|matrix| matrix.entries().is_empty());
            let winner = |context| {
                let matching = matrices
                    .iter()
                    .position(|entry| !is_fallback(entry) && selects(entry.get("matrix"), context));
                matching.or_else(|| matrices.iter().position(is_fallback))
            };
            let winners: Vec<_> = contexts.iter().map(winner).collect();
            for (index, entry) in matrices.iter().enumerate() {
                let selected = (0..contexts.len())
                    .filter(|context| winners[*context] == Some(index))
                    .collect();
                add(section, entry, Some(entry.get("matrix").unwrap_or(entry)), selected);
            }
        }
        lists
    }

    /// The lists of every group that `file` includes.
    pub fn lists_of<'a>(&'a self, file: &'a Node, contexts: &[Context]) -> Vec<List<'a>> {
        Self::includes(file).flat_map(|group| self.lists(group, contexts)).collect()
    }
}

/// Whether an environment marker lets a dependency apply on `arch`. `None` if it is about more.
pub fn marker_admits(marker: Option<&str>, arch: Arch) -> Option<bool> {
    let Some(marker) = marker else { return Some(true) };
    let compact = marker.replace([' ', '"', '\''], "");
    let (operator, machine) = compact.strip_prefix("platform_machine")?.split_at_checked(2)?;
    let is_simple = matches!(operator, "==" | "!=")
        && Arch::ALL.iter().any(|known| known.to_string() == machine);
    is_simple.then(|| (machine == arch.to_string()) == (operator == "=="))
}

/// A wheel's dependency in a checkout.
pub struct Declared {
    pub text: String,
    pub path: String,
    pub line: usize,
    /// The indexes of the cells that have it.
    pub cells: Vec<usize>,
}

/// What a wheel depends on in each of `cells`: by `dependencies.yaml` if that feeds it, else by
/// its `pyproject.toml`. The flag says which.
pub fn declared(
    tree: &dyn Tree,
    pyproject: &Pyproject,
    cells: &[Cell],
) -> Result<(Vec<Declared>, bool), Finding> {
    let applies = |text: &str, cell: &usize| {
        Parts::split(text)
            .is_some_and(|parts| marker_admits(parts.marker, cells[*cell].arch) != Some(false))
    };
    let declare = |text: &str, path: &str, line, selected: &[usize]| Declared {
        text: text.to_owned(),
        path: path.to_owned(),
        line,
        cells: selected.iter().copied().filter(|cell| applies(text, cell)).collect(),
    };
    let file = Dependencies::read(tree, &path_for(pyproject))?;
    let Some((file, feed)) = file
        .as_ref()
        .and_then(|file| Some((file, file.file_for(folder_of(&pyproject.path), "project")?)))
    else {
        let every: Vec<_> = (0..cells.len()).collect();
        let listed = pyproject.dependencies().into_iter();
        return Ok((
            listed
                .map(|(text, range)| {
                    declare(
                        text,
                        &pyproject.path,
                        line_number(pyproject.text(), range.start),
                        &every,
                    )
                })
                .collect(),
            false,
        ));
    };
    let mut all = Vec::new();
    for list in file.lists_of(feed, &contexts(pyproject, cells)) {
        all.extend(list.entries().map(|(_, node, _)| {
            declare(node.text().unwrap_or_default(), &file.path, file.line(node), &list.selected)
        }));
    }
    all.retain(|declared| !declared.cells.is_empty());
    Ok((all, true))
}
