//! Readers and writers of hand-written files. None of them runs any of a checkout's code, or knows
//! what the manifest wants.

pub mod cmake;
pub mod commands;
pub mod dependencies;
mod environments;
mod format;
mod generator;
mod layout;
pub mod loader;
mod product;
pub mod pyproject;
pub mod recipe;
mod roster;
pub mod scripts;
mod site;
pub mod sources;
mod together;
mod version_file;
mod version_site;
mod versions;

use std::collections::HashSet;

use indexmap::IndexSet;

use base::condition::{Cell, CudaVersion, Grid};
use base::finding::{Failure, Finding, Place};
use base::packaging::Release;
use base::requirement::{Format, Requirement, marker};
use base::rules::checkout::FILE_LEFT_OUT;
use base::rules::input::ENCODING;
use base::text::{self, Obstacle, Splice, line_number, words};
use base::tree::Tree;

use self::dependencies::{Dependencies, RUN_TABLE};
use self::pyproject::{DEPENDENCIES, Pyproject};
use self::recipe::Recipe;
use self::version_file::VersionFile;

pub use environments::{constraints, is_environment_file};
pub use format::FileFormat;
pub use generator::generator_command;
pub use layout::{Layout, is_doubtful, packaging_links};
pub use product::{Product, Source};
pub use roster::{Axis, Purpose, Roster};
pub use site::*;
pub use together::Environment;
pub use version_file::{VERSION_FILE, release};
pub use version_site::{Meaning, VersionSite};
pub use versions::*;

/// The files to read.
#[derive(Default, PartialEq)]
pub struct Selection {
    pub recipe_folders: IndexSet<String>,
    pub pyprojects: IndexSet<String>,
    /// Besides those that the pyprojects name.
    pub dependency_files: IndexSet<String>,
    pub environment_files: Vec<String>,
    /// Whether to read the recipes that the tool generated too.
    pub with_generated: bool,
    /// The toolkit that the lists in `pyproject.toml` are for, if not the one that their names show.
    pub wheel_toolkit: Option<CudaVersion>,
}

impl Selection {
    pub fn add(&mut self, layout: &Layout) {
        self.recipe_folders.extend(layout.recipe_folders.iter().cloned());
        self.pyprojects.extend(layout.pyprojects.iter().cloned());
        self.dependency_files.extend(layout.dependency_files.iter().cloned());
    }
}

/// What a checkout's packaging files say.
pub struct Checkout {
    pub grid: Grid,
    pub release: Option<Release>,
    /// The releases of other projects that it states beside its own.
    pub followed_releases: Vec<Release>,
    pub recipes: Vec<Recipe>,
    pub pyprojects: Vec<Pyproject>,
    pub dependency_files: Vec<Dependencies>,
    /// The files that build no package.
    others: Vec<Box<dyn FileFormat>>,
    pub products: Vec<Product>,
    /// The sites that belong to no one product.
    pub loose: Vec<Site>,
    /// The `pyproject.toml` files that were passed over, because a sparse checkout leaves out
    /// their `dependencies.yaml`.
    pub passed_over: Vec<String>,
    /// Why each environment file that cannot be read was left out.
    pub unread: Vec<Finding>,
}

impl Checkout {
    /// Reads the files, or names every one that cannot be read.
    pub fn read(tree: &dyn Tree, selection: &Selection, grid: &Grid) -> Result<Self, Failure> {
        let mut faults = Vec::new();
        let version_file = VersionFile::read(tree)?;
        let mut checkout = Self {
            grid: grid.clone(),
            release: version_file.as_ref().and_then(VersionFile::release),
            followed_releases: version_file::followed_releases(tree),
            others: Vec::from_iter(version_file.map(|file| Box::new(file) as Box<dyn FileFormat>)),
            recipes: Vec::new(),
            pyprojects: Vec::new(),
            dependency_files: Vec::new(),
            products: Vec::new(),
            loose: Vec::new(),
            passed_over: Vec::new(),
            unread: Vec::new(),
        };
        for folder in &selection.recipe_folders {
            match recipe::Folder::read(tree, folder, grid, selection.with_generated) {
                Ok(folder) => checkout.add_recipes(folder),
                Err(fault) => faults.push(fault),
            }
        }
        for path in &selection.pyprojects {
            checkout.pyprojects.extend(Pyproject::read(tree, path).unwrap_or_else(|fault| {
                faults.push(fault);
                None
            }));
        }
        let lacks_source = |file: &mut Pyproject| tree.is_left_out(&file.dependencies_path());
        checkout.passed_over =
            checkout.pyprojects.extract_if(.., lacks_source).map(|file| file.path).collect();
        let named = checkout.pyprojects.iter().map(Pyproject::dependencies_path);
        for path in named.chain(selection.dependency_files.iter().cloned()).collect::<IndexSet<_>>()
        {
            match Dependencies::read(tree, &path) {
                Ok(file) => checkout.dependency_files.extend(file),
                Err(fault) => faults.push(fault),
            }
        }
        // What a sparse checkout leaves out is unknown, and so is a recipe that needs it.
        faults.retain(|fault| fault.rule != FILE_LEFT_OUT);
        Failure::check(faults)?;
        checkout.add_wheels(selection.wheel_toolkit);
        selection.environment_files.iter().for_each(|path| checkout.add_environment(tree, path));
        Ok(checkout)
    }

    /// Such files are found by their names alone, so one that cannot be read may be something else.
    fn add_environment(&mut self, tree: &dyn Tree, path: &str) {
        match environments::read(tree, path) {
            Ok(Some(file)) => {
                self.loose.extend(file.sites(&self.grid));
                self.others.push(file);
            }
            Ok(None) => {}
            Err(fault) => self.unread.push(fault),
        }
    }

    fn add_recipes(&mut self, folder: recipe::Folder) {
        for (recipe, sites) in folder.recipes.into_iter().zip(folder.sites) {
            for (index, part) in recipe.parts.iter().enumerate() {
                let Some(name) = &part.name else {
                    let is_used = recipe.parts.iter().any(|other| other.shared == Some(index));
                    self.loose.extend(sites[index].iter().filter(|_| !is_used).cloned());
                    continue;
                };
                let shared = part.shared.map_or(&[][..], |shared| &sites[shared]);
                let cells = recipe.cells().iter().zip(&part.exists).filter(|(_, exists)| **exists);
                self.products.push(Product {
                    format: Format::Conda,
                    name: name.clone(),
                    path: recipe.path.clone(),
                    line: part.line,
                    source: Source::Output { recipe: self.recipes.len(), part: index },
                    cells: cells.map(|(cell, _)| *cell).collect(),
                    sites: [&sites[index], shared].concat(),
                    restricted: recipe.run_entries_for_other_platforms(index),
                    has_unknown_entries: recipe.may_print_entries(),
                    inherits_exports: part.inherits_exports,
                });
            }
            self.recipes.push(recipe);
        }
        self.loose.extend(folder.variant_sites);
    }

    fn add_wheels(&mut self, toolkit: Option<CudaVersion>) {
        let grid = &self.grid;
        let mut toolkits: Vec<_> = grid.cells.iter().map(|cell| cell.cuda).collect();
        toolkits.dedup();
        let mut owned_groups = IndexSet::new();
        for (index, pyproject) in self.pyprojects.iter().enumerate() {
            let source = self
                .dependency_files
                .iter()
                .position(|file| file.path == pyproject.dependencies_path());
            let feed = source.and_then(|source| {
                Some((
                    source,
                    self.dependency_files[source].file_for(pyproject.folder(), RUN_TABLE)?,
                ))
            });
            // A list that is checked in is written for one toolkit.
            let own_cells =
                Cell::grid(&Vec::from_iter(toolkit.or_else(|| pyproject.toolkit(&toolkits))));
            for (keys, role) in
                pyproject.other_arrays().iter().filter(|(keys, _)| !pyproject.is_generated(keys))
            {
                self.loose.extend(pyproject.array_sites(keys, *role, &own_cells, grid));
            }
            let (cells, sites) = match feed {
                Some((source, entry)) => {
                    let file = &self.dependency_files[source];
                    owned_groups
                        .extend(file.files[entry].includes.iter().map(|group| (source, *group)));
                    let contexts = pyproject.contexts(&file.files[entry], &grid.cells);
                    (grid.cells.clone(), file.wheel_sites(entry, &contexts, grid))
                }
                None => (
                    own_cells.clone(),
                    pyproject.array_sites(&DEPENDENCIES, Role::Run, &own_cells, grid),
                ),
            };
            if pyproject.get(&["project"]).is_none() {
                self.loose.extend(sites);
                continue;
            }
            self.products.push(Product {
                format: Format::Wheel,
                name: pyproject.name().unwrap_or_default().to_owned(),
                path: pyproject.path.clone(),
                line: pyproject.line(&["project", "name"]).unwrap_or(1),
                source: Source::Wheel { pyproject: index, feed },
                cells,
                sites,
                restricted: pyproject.dependencies_under_markers(),
                has_unknown_entries: feed.is_none() && pyproject.is_dynamic("dependencies"),
                inherits_exports: false,
            });
        }
        for (source, file) in self.dependency_files.iter().enumerate() {
            let others =
                (0..file.groups.len()).filter(|group| !owned_groups.contains(&(source, *group)));
            self.loose.extend(others.flat_map(|group| file.other_sites(group, grid)));
        }
    }

    /// Every site, each with the index of its product if it has one.
    pub fn sites(&self) -> impl Iterator<Item = (Option<usize>, &Site)> {
        let owned =
            self.products.iter().enumerate().flat_map(|(index, product)| {
                product.sites.iter().map(move |site| (Some(index), site))
            });
        owned.chain(self.loose.iter().map(|site| (None, site)))
    }

    /// Every file that was read, other than those that conda-forge generates.
    pub fn files(&self) -> impl Iterator<Item = &dyn FileFormat> {
        fn file(file: &impl FileFormat) -> &dyn FileFormat {
            file
        }
        let variants = self.recipes.iter().flat_map(|recipe| &recipe.variant_files);
        let variants = variants.filter(|own| !own.is_ci_support()).map(|own| file(&**own));
        let recipes = self.recipes.iter().map(file).chain(variants);
        let lists = self.dependency_files.iter().map(file).chain(self.pyprojects.iter().map(file));
        lists.chain(recipes).chain(self.others.iter().map(|other| &**other))
    }

    /// The versions that the files state, with the range of each requirement on Python itself.
    pub fn version_sites(&self) -> Vec<VersionSite> {
        let mut sites: Vec<_> = self.files().flat_map(FileFormat::version_sites).collect();
        let is_range = |site: &&Site| {
            // The site of a variable speaks for the entries that read it.
            let reads_site = |own: &VersionSite| {
                site.has_expression() && words(&site.text).any(|word| word == own.name)
            };
            site.name == "python" && site.role() != Role::Versioned && !sites.iter().any(reads_site)
        };
        let entries = self.sites().map(|(_, site)| site).filter(is_range);
        let ranges: Vec<_> = entries.filter_map(VersionSite::of_entry).collect();
        sites.extend(ranges);
        let mut seen = HashSet::new();
        sites.retain(|site| {
            seen.insert((site.path.clone(), site.line, site.name.clone(), site.written.clone()))
        });
        sites
    }

    pub fn rosters(&self) -> Vec<Roster<'_>> {
        let mut seen = HashSet::new();
        // Two recipes of one folder have the same variant file.
        let is_new = |roster: &Roster<'_>| {
            seen.insert((
                roster.path.to_owned(),
                roster.line,
                roster.name.clone(),
                roster.axis == Axis::Cuda,
            ))
        };
        self.files().flat_map(FileFormat::rosters).filter(is_new).collect()
    }

    /// The text of a file after `splices`, if reading it again shows that nothing else has changed.
    /// A file of no known format is edited as plain text.
    pub fn edited(&self, path: &str, text: &str, splices: &[Splice]) -> Result<String, Obstacle> {
        let file = self.files().find(|file| file.path() == path);
        file.map_or_else(|| Ok(text::splice(text, splices)), |file| file.edited(splices))
    }
}

/// A wheel's entry as one site for the cells in which its marker holds, and one for those in which
/// that cannot be told.
fn with_marker(site: Site, grid: &Grid) -> Vec<Site> {
    let marker = if site.text.contains(';') {
        Requirement::parse(&site.text).and_then(|parts| parts.marker)
    } else {
        None
    };
    let Some(marker) = marker else {
        return if site.cells.is_empty() { Vec::new() } else { vec![site] };
    };
    let part = |answer: Option<bool>| {
        let cells = site
            .cells
            .iter()
            .filter(|cell| marker::admits(marker, cell.arch, &grid.pythons) == answer);
        Site { cells: cells.copied().collect(), is_certain: answer.is_some(), ..site.clone() }
    };
    [part(Some(true)), part(None)].into_iter().filter(|site| !site.cells.is_empty()).collect()
}

/// A file that may be patched line by line, which takes line ends that every tool agrees on.
fn read_patchable(tree: &dyn Tree, path: &str) -> Result<Option<String>, Finding> {
    let Some(text) = tree.read(path)? else { return Ok(None) };
    match text::lone_carriage_return(&text) {
        Some(at) => Err(Finding::new(ENCODING, "this line ends in a carriage return alone")
            .help("save the file with LF or CRLF line ends")
            .in_file(path, line_number(&text, at))),
        None => Ok(Some(text)),
    }
}

/// Moves a finding of the YAML parser to the file that was being parsed.
fn in_file(finding: Finding, path: &str) -> Finding {
    match finding.place {
        Place::Manifest(at) => finding.in_file(path, at.line),
        _ => finding,
    }
}
