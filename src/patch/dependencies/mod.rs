//! Patches the lists of `dependencies.yaml` that feed the wheels' run dependencies.

mod additions;
mod removals;
mod specs;

use super::{Draft, Purpose};
use crate::checkout::dependencies::{Context, Dependencies, List, contexts};
use crate::checkout::pyproject::{GENERATOR, Pyproject};
use crate::condition::Cell;
use crate::finding::Finding;
use crate::model::{Fleet, Package, Release, Repo, WheelBuild, WheelDependency, WheelTarget};
use crate::rules::checkout::GENERATOR_PENDING;
use crate::yaml::Node;
use crate::yaml::edit::{Edit, Obstacle};

/// A wheel that the file feeds.
pub struct Fed<'a> {
    pub package: &'a Package,
    pub wheel: &'a WheelBuild,
    pub pyproject: Pyproject,
}

/// A wheel, held against the file as it now is.
struct Feed<'a> {
    package: &'a Package,
    wheel: &'a WheelBuild,
    /// Its entry of `files`.
    file: &'a Node,
    contexts: Vec<Context>,
    lists: Vec<List<'a>>,
    /// What the manifest wants in each cell.
    wanted: Vec<Vec<WheelDependency<'a>>>,
}

struct Review<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    release: &'a Release,
    cells: &'a [Cell],
    file: &'a Dependencies,
    feeds: &'a [Feed<'a>],
    steps: Vec<Finding>,
}

struct Fix {
    edit: Result<Edit, Obstacle>,
    purposes: Vec<Purpose>,
    note: Option<Finding>,
}

pub fn patch(
    draft: &mut Draft<'_>,
    fleet: &Fleet,
    repo: &Repo,
    release: &Release,
    mut file: Dependencies,
    wheels: &[Fed<'_>],
) -> Result<(), Finding> {
    let cells = repo.cells();
    let path = file.path.clone();
    draft.consider(&path);
    loop {
        let feeds: Vec<_> =
            wheels.iter().filter_map(|fed| Feed::new(&file, fed, &cells, release)).collect();
        let mut review = Review {
            fleet,
            repo,
            release,
            cells: &cells,
            file: &file,
            feeds: &feeds,
            steps: Vec::new(),
        };
        let Some(Fix { edit, purposes, note }) =
            review.specs().or_else(|| review.removal()).or_else(|| review.addition())
        else {
            draft.findings.append(&mut review.steps);
            return Ok(());
        };
        let edited = edit.and_then(|edit| file.editor().apply(&edit, Dependencies::parse));
        draft.edit(
            &path,
            &file.text,
            edited.map_err(|obstacle| purposes[0].refusal(&path, &obstacle))?,
            &purposes,
        )?;
        let pending = Finding::new(
            GENERATOR_PENDING,
            format!("{path} changes, and the arrays in pyproject.toml follow from it"),
        );
        draft.findings.extend(
            note.into_iter()
                .chain([pending.help(format!("run `{GENERATOR}`")).in_file(&path, None)]),
        );
        drop(feeds);
        file = Dependencies::read(draft, &path)?.unwrap_or(file);
    }
}

impl<'a> Feed<'a> {
    fn new(
        dependencies: &'a Dependencies,
        fed: &Fed<'a>,
        cells: &[Cell],
        release: &Release,
    ) -> Option<Self> {
        let file = dependencies.file_for(&fed.wheel.path, "project")?;
        let contexts = contexts(&fed.pyproject, cells);
        let wanted =
            cells.iter().map(|cell| fed.package.wheel_dependencies(*cell, release)).collect();
        Some(Self {
            package: fed.package,
            wheel: fed.wheel,
            file,
            lists: dependencies.lists_of(file, &contexts),
            contexts,
            wanted,
        })
    }
}

impl<'a> Review<'a> {
    fn target(&self, cell: usize) -> WheelTarget<'a> {
        WheelTarget { cuda: self.cells[cell].cuda, suffixed: true, release: self.release }
    }

    fn leave(&mut self, feed: &Feed<'_>, node: &Node, message: String, help: &str) {
        self.steps.push(super::step(
            &feed.package.key,
            &self.file.path,
            self.file.line(node),
            message,
            help,
        ));
    }

    fn fix(
        &self,
        feed: &Feed<'_>,
        node: &Node,
        phrase: String,
        edit: Result<Edit, Obstacle>,
    ) -> Fix {
        Fix {
            edit,
            purposes: vec![Purpose::new(&feed.package.key, phrase, self.file.line(node))],
            note: None,
        }
    }

    /// The other `pyproject.toml` arrays that a group feeds.
    fn others_including(
        &self,
        feed: &Feed<'a>,
        group: &'a str,
    ) -> impl Iterator<Item = &'a Node> + use<'a> {
        let own = feed.file;
        self.file.pyproject_files().filter(move |file| {
            !std::ptr::eq(*file, own) && Dependencies::includes(file).any(|name| name == group)
        })
    }
}
