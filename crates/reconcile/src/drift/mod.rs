//! The one comparison of a checkout with the manifest. Each difference is a [`Drift`], which says
//! what is wrong, where, which manifest key says so, and how it is mended.

mod blocks;
mod clauses;
mod cmake;
mod cuda;
mod desired;
mod leftovers;
mod mentions;
mod python;
mod recipe;
mod release;
mod renames;
mod selectors;
mod slots;
mod specs;
#[cfg(test)]
mod tests;
mod topic;
mod unknown;
mod wheel;

use std::collections::HashSet;

use self::slots::{Request, Share};

use base::finding::{Finding, Position};
use base::packaging::{Release, SettingKey};
use base::requirement::Format;
use base::rules::Rule;
use base::rules::checkout::MANUAL_STEP;
use base::text::{Edit, Obstacle, Splice};
use base::tree::Tree;
use fleet::model::{Fleet, Managed, Package, PackageId, Repo};
use fleet::render::{FileKind, Renderer};
use formats::pyproject::WheelSetting;
use formats::recipe::NewLine;
use formats::{Checkout, Layout, Role, Roster, Selection, Site, VersionSite};
use lint::Paired;

pub use blocks::settings_differ;
pub use desired::Wanted;
pub use leftovers::Start;
pub use specs::{Expected, Judged, Verdict};
pub use topic::{About, Topic};

#[derive(Clone, Debug)]
pub struct Drift {
    pub subject: Subject,
    pub package: Option<PackageId>,
    pub path: String,
    pub line: Option<usize>,
    /// What is wrong. It holds no line number, so that it stays the same when lines move.
    pub message: String,
    /// The manifest's key that says otherwise.
    pub origin: Option<Position>,
    pub remedy: Remedy,
}

/// What a drift is about. Dependencies go by their identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Spec {
        identity: String,
        format: Format,
        role: Role,
    },
    /// A dependency is missing, in some cells or all, or lacks an extra.
    Missing {
        identity: String,
        format: Format,
        link: Option<PackageId>,
    },
    Surplus {
        identity: String,
        format: Format,
        target: Option<PackageId>,
    },
    Runtime {
        format: Format,
        is_gained: bool,
    },
    /// A dependency has its old name.
    Name {
        old: String,
        new: String,
    },
    /// A whole output, wheel or CMake file is missing.
    Product,
    WheelSetting(WheelSetting),
    Variant(String),
    Block(SettingKey),
    Release,
    Cuda,
    Python,
    Mention,
    /// What an earlier edit makes necessary, or leaves unused.
    Consequence,
}

#[derive(Clone, Debug)]
pub enum Remedy {
    Edit {
        phrase: String,
        stage: Stage,
        actions: Vec<Action>,
    },
    /// A finding under this rule, with this help: a step for a person, or a note.
    Tell(&'static Rule, String),
}

/// Edits are made stage by stage, and the files are read again in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Versions,
    Replace,
    Remove,
    Add,
    Tidy,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub path: String,
    pub work: Work,
    /// Set if aliases repeat the place that it edits.
    share: Option<Share>,
}

#[derive(Clone, Debug)]
pub enum Work {
    Edit(Result<Edit, Obstacle>),
    /// A new entry of a recipe. Unlike an edit, it can wait until others have been made.
    Add {
        part: usize,
        role: Role,
        line: NewLine,
    },
    Create(String),
    /// Gives the file this path.
    Move(String),
}

impl Action {
    fn edit(path: &str, edit: Result<Edit, Obstacle>) -> Self {
        Self { path: path.to_owned(), work: Work::Edit(edit), share: None }
    }

    /// Says that the edit shows in `places` places, of which the one numbered `asked_by` wants it.
    fn shared(mut self, request: Request, asked_by: usize, places: usize) -> Self {
        self.share = (places > 1).then_some(Share { request, asked_by, places });
        self
    }
}

impl Drift {
    fn new(subject: Subject, path: &str, line: impl Into<Option<usize>>, message: String) -> Self {
        let remedy = Remedy::Tell(MANUAL_STEP, String::new());
        Self {
            subject,
            package: None,
            path: path.to_owned(),
            line: line.into(),
            message,
            origin: None,
            remedy,
        }
    }

    fn at(subject: Subject, site: &Site, message: String) -> Self {
        Self::new(subject, site.path(), site.line, message)
    }

    fn of(self, package: Option<&Package>) -> Self {
        Self { package: package.map(|package| package.id), ..self }
    }

    fn because(self, origin: impl Into<Option<Position>>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    fn step(self, help: impl Into<String>) -> Self {
        self.tell(MANUAL_STEP, help)
    }

    fn tell(self, rule: &'static Rule, help: impl Into<String>) -> Self {
        Self { remedy: Remedy::Tell(rule, help.into()), ..self }
    }

    fn fixed_by(self, stage: Stage, phrase: String, actions: Vec<Action>) -> Self {
        Self { remedy: Remedy::Edit { phrase, stage, actions }, ..self }
    }

    /// Mended by one edit of its own file.
    fn edited(self, stage: Stage, phrase: String, edit: Result<Edit, Obstacle>) -> Self {
        let action = Action::edit(&self.path, edit);
        self.fixed_by(stage, phrase, vec![action])
    }

    /// Mended by putting `new` in the place of a version, or else by a person.
    fn rewriting(self, site: &VersionSite, new: &str) -> Self {
        match site.replaced_by(new) {
            Ok(edit) => {
                self.edited(Stage::Versions, format!("{} becomes {new}", site.name), Ok(edit))
            }
            Err(why) => self.step(format!("change it by hand, since {why}")),
        }
    }

    /// Mended by an edit of the roster that has this index among the checkout's, or else by a person.
    fn in_roster(
        self,
        (index, roster): (usize, &Roster<'_>),
        phrase: String,
        edit: Result<Edit, Obstacle>,
    ) -> Self {
        if let Some(why) = roster.obstacle {
            return self.step(format!("change it by hand, since {why}"));
        }
        let action = Action::edit(roster.path, edit.clone()).shared(
            Request::Edit(edit.ok()),
            index,
            roster.places,
        );
        self.fixed_by(Stage::Versions, phrase, vec![action])
    }

    pub fn actions(&self) -> &[Action] {
        match &self.remedy {
            Remedy::Edit { actions, .. } => actions,
            Remedy::Tell(..) => &[],
        }
    }

    pub fn stage(&self) -> Option<Stage> {
        match self.remedy {
            Remedy::Edit { stage, .. } => Some(stage),
            Remedy::Tell(..) => None,
        }
    }

    fn splices(&self) -> impl Iterator<Item = &Splice> {
        let edits = self.actions().iter().filter_map(|action| match &action.work {
            Work::Edit(edit) => edit.as_ref().ok(),
            _ => None,
        });
        edits.flat_map(|edit| &edit.splices)
    }

    /// Whether its edits write no new line.
    pub fn is_within_lines(&self) -> bool {
        self.splices().all(|splice| !splice.text.contains('\n') && !splice.text.is_empty())
    }

    pub fn only_inserts(&self) -> bool {
        self.splices().all(|splice| splice.range.is_empty())
    }

    /// Whether it is an edit or a step, and not a mere note.
    pub fn is_difference(&self) -> bool {
        !matches!(self.remedy, Remedy::Tell(rule, _) if rule != MANUAL_STEP)
    }

    pub fn finding(&self, fleet: &Fleet, rule: &'static Rule, help: &str) -> Finding {
        let finding = Finding::new(rule, &self.message)
            .help(help)
            .in_file(&self.path, self.line)
            .origin(self.origin);
        match self.package {
            Some(id) => finding.package(&fleet.packages[id].key),
            None => finding,
        }
    }
}

/// What to compare, and with what.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub repo: &'a Repo,
    pub renderer: &'a Renderer<'a>,
    /// The kinds of file to consider; all of them if empty.
    pub only: &'a [FileKind],
}

impl Job<'_> {
    pub fn covers(&self, kind: FileKind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    /// The files that the manifest names, and all others if it manages what they may hold.
    pub fn selection(&self, tree: &dyn Tree) -> Selection {
        let (repo, fleet) = (self.repo, self.renderer.fleet);
        let mut selection = Selection {
            recipe_folders: repo.recipes.iter().map(|recipe| recipe.folder.clone()).collect(),
            pyprojects: fleet
                .packages_of(repo)
                .iter()
                .filter_map(Package::pyproject_path)
                .collect(),
            wheel_toolkit: self.renderer.suffixed.then_some(self.renderer.cuda),
            ..Selection::default()
        };
        if repo.manages_every_file() || !fleet.renamed.is_empty() {
            let layout = Layout::read(tree);
            selection.add(&layout);
            if repo.manages(Managed::EnvironmentFiles) {
                selection.environment_files = layout.environment_files;
            }
        }
        let is_generated = |folder: &String| {
            repo.recipes.iter().any(|recipe| recipe.generate && recipe.folder == *folder)
        };
        selection
            .recipe_folders
            .retain(|folder| self.covers(FileKind::Recipes) && !is_generated(folder));
        if !self.covers(FileKind::Wheels) {
            selection.pyprojects.clear();
            selection.dependency_files.clear();
            selection.environment_files.clear();
        }
        selection
    }
}

/// A checkout as it now is, beside the manifest.
pub struct Comparison<'a> {
    paired: Paired<'a>,
    job: Job<'a>,
    tree: &'a dyn Tree,

    /// For each product, what its package declares, by identity.
    declared: Vec<desired::Declarations<'a>>,
    /// The entries that have a spec: their file, identity and CUDA major.
    with_spec: HashSet<(&'a str, &'a str, u32)>,
    /// The dependencies whose entries outside any product may be those of a wheel that was not read.
    of_unread_wheels: HashSet<String>,
    /// The same checkout beside an older manifest, if only the changes since then are to be made.
    since: Option<&'a Comparison<'a>>,
}

impl<'a> std::ops::Deref for Comparison<'a> {
    type Target = Paired<'a>;

    fn deref(&self) -> &Paired<'a> {
        &self.paired
    }
}

/// What comparing finds.
#[derive(Default)]
pub struct Found {
    pub drifts: Vec<Drift>,
    /// The pins and `elsewhere` texts of the manifest that speak for some place.
    pub reached: HashSet<Position>,
}

impl<'a> Comparison<'a> {
    pub fn new(job: Job<'a>, tree: &'a dyn Tree, checkout: &'a Checkout) -> Self {
        let (fleet, repo) = (job.renderer.fleet, job.repo);
        let paired = Paired::new(fleet, repo, checkout);
        let with_spec = checkout
            .sites()
            .map(|(_, site)| site)
            .filter(|site| !site.list.syntax.is_recipe() && !site.is_bare());
        let with_spec = with_spec.flat_map(|site| {
            site.cells.iter().map(|cell| (site.path(), site.identity.as_str(), cell.cuda.major))
        });
        Self {
            job,
            tree,
            declared: paired
                .packages
                .iter()
                .map(|package| desired::declarations(*package, &repo.toolkits))
                .collect(),
            paired,
            with_spec: with_spec.collect(),
            of_unread_wheels: unknown::own_specs(job, tree, checkout),
            since: None,
        }
    }

    pub fn since(self, older: Option<&'a Self>) -> Self {
        Self { since: older, ..self }
    }

    /// The release that the checkout's packages pin each other to.
    pub fn release(&self) -> &'a Release {
        &self.job.renderer.release
    }

    /// Every difference. `start` is the checkout before any edit, and `done` the edits made since.
    pub fn find(&self, start: &Start, done: &[Drift]) -> Found {
        let mut found = Found::default();
        if self.repo.manages(Managed::Cuda) {
            found.drifts.extend(self.cuda_versions(start));
        }
        if self.repo.manages(Managed::Python) {
            found.drifts.extend(self.python_versions(start));
        }
        if self.job.covers(FileKind::Versions) {
            if self.repo.manages(Managed::Release) {
                self.own_release(start, &mut found.drifts);
            }
            self.mentions(&mut found);
        }
        self.renames(&mut found.drifts);
        self.specs(start, done, &mut found);
        self.amendments(&mut found);
        if self.job.covers(FileKind::Recipes) {
            self.recipes(&mut found.drifts);
        }
        if self.job.covers(FileKind::Wheels) {
            self.wheels(done, &mut found.drifts);
        }
        if self.repo.manages(Managed::Blocks) {
            self.blocks(&mut found.drifts);
        }
        if self.job.covers(FileKind::Cmake) {
            self.cmake(done, &mut found.drifts);
        }
        if !done.is_empty() {
            self.leftovers(start, &mut found.drifts);
        }
        self.hold_back_the_unknown(&mut found.drifts);
        self.check_slots(&mut found.drifts);
        found
    }
}
