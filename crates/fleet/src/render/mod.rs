//! Generated files. Rust decides what each says, and a template prints it.

mod filters;
mod recipe;
mod releases;
mod settings;
mod templates;
mod variants;
mod wheel;

pub use templates::Templates;

use base::condition::{CudaVersion, PythonVersion};
use base::finding::Finding;
use base::packaging::{Dialect, EXCLUDES_FILE, FRAGMENT_FILE, Release, VARIANTS_FILE};
use base::path::join;

use crate::model::{Fleet, Package, Recipe, Repo, SharedBuild, WheelBuild, WheelTarget};

/// What `--only` selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FileKind {
    /// Conda recipes and their variant files.
    Recipes,
    /// Wheel metadata and auditwheel excludes.
    Wheels,
    /// `load.py` files.
    Loaders,
    /// CMake files in checkouts.
    Cmake,
    /// The CI matrix file.
    Matrix,
    /// `VERSION`, and the places that `elsewhere` names.
    Versions,
}

impl FileKind {
    /// The kind of a generated file of this name, if the tool writes such files.
    pub fn of_generated(file_name: &str) -> Option<Self> {
        match file_name {
            "meta.yaml" | "recipe.yaml" | VARIANTS_FILE => Some(Self::Recipes),
            FRAGMENT_FILE | EXCLUDES_FILE => Some(Self::Wheels),
            "load.py" => Some(Self::Loaders),
            _ => crate::matrix::is_matrix_file(file_name).then_some(Self::Matrix),
        }
    }
}

/// A file that the manifest calls for.
pub struct Planned<'a> {
    pub path: String,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Recipe(&'a Recipe, Dialect, SharedBuild),
    Variants(&'a Recipe),
    Fragment(&'a Package, &'a WheelBuild),
    Loader(&'a Package),
    Excludes(&'a Package),
    Matrices,
}

impl Source<'_> {
    pub fn kind(self) -> FileKind {
        match self {
            Self::Recipe(..) | Self::Variants(_) => FileKind::Recipes,
            Self::Fragment(..) | Self::Excludes(_) => FileKind::Wheels,
            Self::Loader(_) => FileKind::Loaders,
            Self::Matrices => FileKind::Matrix,
        }
    }

    /// The keys of the packages that the file is for.
    pub fn packages(self, fleet: &Fleet) -> Vec<String> {
        match self {
            Self::Matrices => Vec::new(),
            Self::Recipe(recipe, ..) | Self::Variants(recipe) => {
                recipe.outputs.iter().map(|&id| fleet.packages[id].key.clone()).collect()
            }
            Self::Fragment(package, _) | Self::Loader(package) | Self::Excludes(package) => {
                vec![package.key.clone()]
            }
        }
    }
}

/// Every file of a repo's standalone rendering.
pub fn planned_files<'a>(fleet: &'a Fleet, repo: &'a Repo) -> Vec<Planned<'a>> {
    let mut files = Vec::new();
    let mut plan = |path, source| files.push(Planned { path, source });
    for recipe in &repo.recipes {
        for &dialect in &recipe.dialects {
            plan(
                join(&recipe.folder, dialect.file_name()),
                Source::Recipe(recipe, dialect, recipe.shared_build.unwrap_or_default()),
            );
        }
        plan(join(&recipe.folder, VARIANTS_FILE), Source::Variants(recipe));
    }
    for package in fleet.packages_of(repo) {
        let Some(wheel) = &package.wheel else { continue };
        plan(wheel.file(FRAGMENT_FILE), Source::Fragment(package, wheel));
        if package.kind != crate::model::Kind::Pure {
            plan(wheel.file(EXCLUDES_FILE), Source::Excludes(package));
        }
        if let Some(path) = package.loader_path() {
            plan(path, Source::Loader(package));
        }
    }
    if let Some((_, path)) = fleet.matrix.file.as_ref().filter(|(name, _)| *name == repo.name) {
        plan(path.clone(), Source::Matrices);
    }
    files
}

/// Renders the files of one repo.
pub struct Renderer<'a> {
    pub fleet: &'a Fleet,
    pub templates: &'a Templates,
    pub release: Release,
    pub cuda: CudaVersion,
    pub suffixed: bool,
    pub python: PythonVersion,
    /// In a checkout, a recipe can ask git for the commit and `VERSION` for the release.
    pub is_in_checkout: bool,
    pub has_version_file: bool,
}

impl Renderer<'_> {
    pub fn wheel_target(&self) -> WheelTarget<'_> {
        WheelTarget { cuda: self.cuda, suffixed: self.suffixed, release: &self.release }
    }

    /// The `pyproject.toml` that a new wheel starts with.
    pub fn new_project(
        &self,
        repo: &Repo,
        package: &Package,
        wheel: &WheelBuild,
    ) -> Result<String, Finding> {
        self.templates.render("pyproject.toml", &wheel::project(self, repo, package, wheel))
    }

    /// A file's text, without its header.
    pub fn body(&self, source: Source<'_>) -> Result<String, Finding> {
        let templates = self.templates;
        match source {
            Source::Matrices => self.fleet.matrix.json_entries(),
            Source::Recipe(recipe, dialect, shared_build) => templates
                .render(dialect.file_name(), &recipe::view(self, recipe, dialect, shared_build)),
            Source::Variants(recipe) => {
                templates.render(VARIANTS_FILE, &variants::variants(self.fleet, recipe))
            }
            Source::Fragment(package, wheel) => templates.render(
                FRAGMENT_FILE,
                &wheel::fragment(self.fleet, self.wheel_target(), package, wheel),
            ),
            Source::Loader(package) => {
                templates.render("load.py", &wheel::loader(self.fleet, package))
            }
            Source::Excludes(package) => {
                templates.render(EXCLUDES_FILE, &wheel::excludes(self.fleet, package))
            }
        }
    }
}
