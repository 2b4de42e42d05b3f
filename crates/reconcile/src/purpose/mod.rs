//! What a change to one repo is for, and what it means for the repos above. Both are read from the
//! checkout before and after, so patched and generated files count alike.

mod clauses;
mod stakes;
mod words;

use base::finding::count;
use indexmap::{IndexMap, IndexSet};

use base::change::{Change, Overlay};
use base::packaging::{CUDA_VERSION, CUDART, PATHFINDER_WHEEL, Release};
use base::path::name_of;
use base::requirement::names::{follows_cuda_versions, is_of_toolkit, pin_name};
use base::requirement::{Format, Spec};
use base::tree::Tree;
use fleet::model::{Fleet, Package, Repo};
use fleet::render::FileKind;
use formats::{Checkout, Meaning, Role, Selection, Site};

use crate::check::left_behind::{Moves, respecified};
use crate::drift::Comparison;
use crate::plan::{Options, Planner};

pub use stakes::Stakes;
use stakes::{CUDA, LINKAGE, PYTHON, RELEASE};

#[derive(Default)]
pub struct Purpose {
    /// Each is a verb and its object, such as `require` and `numpy 2.1`.
    aims: IndexSet<(&'static str, String)>,
    /// `None` if the files could not be read.
    pub stakes: Option<Stakes>,
}

impl Purpose {
    /// `tree` is the checkout without the changes.
    pub fn of(
        fleet: &Fleet,
        repo: &Repo,
        tree: &dyn Tree,
        options: &Options<'_>,
        changes: &[Change],
    ) -> Self {
        let changes = Vec::from_iter(changes);
        let changed = Overlay::after(tree, &changes);
        let read = |tree| {
            let planner = Planner::new(fleet, repo, tree, options).ok()?;
            let mut selection = Selection { with_generated: true, ..planner.job().selection(tree) };
            selection
                .recipe_folders
                .extend(repo.recipes.iter().map(|recipe| recipe.folder.clone()));
            Some((Checkout::read(tree, &selection, &repo.grid()).ok()?, planner))
        };
        let Some(((before, _), (after, planner))) = read(tree).zip(read(&changed)) else {
            return Self::default();
        };
        let comparison = Comparison::new(planner.job(), &changed, &after);
        let mut moves = Moves::between(&before, &comparison);
        moves.add_branches(&changes, &comparison);
        let (aims, stakes) = (IndexSet::new(), Stakes::default());
        let mut reader = Reader { fleet, repo, before: &before, after: &after, aims, stakes };
        reader.release();
        reader.versions(&moves);
        let changes_cmake = changes.iter().any(|change| reader.chooses_runtime(change));
        reader.dependencies(&moves, changes_cmake);
        reader.specs();
        reader.other_files(&changes, &moves);
        Self { aims: reader.aims, stakes: Some(reader.stakes) }
    }
}

struct Reader<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    before: &'a Checkout,
    after: &'a Checkout,
    aims: IndexSet<(&'static str, String)>,
    stakes: Stakes,
}

impl<'a> Reader<'a> {
    fn aim(&mut self, verb: &'static str, object: impl Into<String>) {
        self.aims.insert((verb, object.into()));
    }

    fn package_of(&self, site: &Site) -> Option<&'a Package> {
        let package = &self.fleet.packages[self.fleet.by_written_name(site.format, &site.name)?];
        Some(package).filter(|package| package.repo.is_some() || package.series.is_some())
    }

    fn release(&mut self) {
        let stated = |checkout: &Checkout| -> Vec<_> {
            let sites = checkout.version_sites().into_iter();
            let own = sites
                .filter(|site| matches!(site.meaning, Meaning::Release | Meaning::PackageVersion));
            own.map(|site| (site.path, site.written)).collect()
        };
        let now = stated(self.after);
        let release = &self.repo.release;
        for (_, old) in stated(self.before).into_iter().filter(|old| !now.contains(old)) {
            let is_hotfix =
                Release::parse(&old).is_some_and(|old| old.numbers() == release.numbers());
            if is_hotfix {
                // It changes no pin, so no repo waits for it.
                self.aim("move to", format!("release {}", release.in_place_of(&old, true)));
            } else {
                self.aim("move to", format!("release {release}"));
                self.stakes.offer(RELEASE);
            }
        }
    }

    fn versions(&mut self, moves: &Moves) {
        let (old, new) = (self.before.versions(), self.after.versions());
        // A checkout that listed no version has gained a file, and not a version.
        for toolkit in new.toolkits.iter().filter(|_| !old.toolkits.is_empty()) {
            if !old.toolkits.contains(toolkit) {
                let has_major = old.toolkits.iter().any(|own| own.major == toolkit.major);
                self.aim(if has_major { "build with" } else { "add" }, format!("CUDA {toolkit}"));
                self.stakes.offer(CUDA);
            }
        }
        for python in new.pythons.difference(&old.pythons).filter(|_| !old.pythons.is_empty()) {
            self.aim("add", format!("Python {python}"));
            self.stakes.offer(PYTHON);
        }
        moves.cuda_majors.iter().for_each(|major| self.aim("drop", format!("CUDA {major}")));
        moves.pythons.iter().for_each(|python| self.aim("drop", format!("Python {python}")));
    }

    /// The packages and the run dependencies that come or go.
    fn dependencies(&mut self, moves: &Moves, changes_cmake: bool) {
        let products = |checkout: &'a Checkout| -> IndexSet<_> {
            checkout.products.iter().map(|product| product.name.as_str()).collect()
        };
        let (old_products, new_products) = (products(self.before), products(self.after));
        for name in new_products.difference(&old_products) {
            self.aim("add", *name);
            self.stakes.offer(LINKAGE);
            self.stakes.need(RELEASE);
        }
        for old in &moves.names {
            self.aim("rename", format!("{old} to {}", self.fleet.renamed[old]));
        }
        let is_renamed = |site: &Site| {
            let mut names = moves.names.iter().flat_map(|old| [old, &*self.fleet.renamed[old]]);
            names.any(|name| site.format.identity(name) == site.identity)
        };
        let run = |checkout: &'a Checkout| -> IndexMap<_, &'a Site> {
            let entries = checkout.sites().filter(|(_, site)| site.role() == Role::Run);
            let keyed = |(product, site): (Option<usize>, &'a Site)| {
                let product = checkout.products[product?].name.as_str();
                let stays = old_products.contains(product) && new_products.contains(product);
                let identity = if site.has_extra("cudart") { CUDART } else { &site.identity };
                (stays && !is_renamed(site)).then_some(((product, site.format, identity), site))
            };
            entries.filter_map(keyed).collect()
        };
        let (old, new) = (run(self.before), run(self.after));
        let mut differences = Vec::new();
        for (these, those, is_gained) in [(&new, &old, true), (&old, &new, false)] {
            let only_here = these.iter().filter(|(key, _)| !those.contains_key(*key));
            differences
                .extend(only_here.map(|((_, _, identity), site)| (*identity, *site, is_gained)));
        }
        let changes_runtime = differences.iter().any(|(identity, ..)| *identity == CUDART);
        for (identity, site, is_gained) in differences {
            let package = self.package_of(site);
            let verb = if is_gained { "depend on" } else { "stop depending on" };
            if identity == CUDART && !changes_cmake {
                self.aim(verb, "the CUDA runtime");
            } else if identity == CUDART {
                let how = if is_gained { "dynamically" } else { "statically" };
                self.aim("link", format!("the CUDA runtime {how}"));
            } else if !(changes_runtime
                && (is_of_toolkit(identity) || identity == PATHFINDER_WHEEL))
            {
                let name =
                    package.map_or_else(|| pin_name(identity), |package| package.key.clone());
                self.aim(verb, name);
            }
            if identity == CUDART || package.is_some() {
                self.stakes.offer(LINKAGE);
            }
            if is_gained {
                self.stakes.need(if package.is_some() { RELEASE } else { identity });
            }
        }
    }

    fn specs(&mut self) {
        let moves_release = self.stakes.offers(RELEASE);
        let (old, new) = (self.before.versions(), self.after.versions());
        let moves_cuda = old.toolkits != new.toolkits;
        let is_new_major = |major| moves_cuda && !old.cuda_majors.contains(&major);
        for (site, new_site, major) in respecified(self.before, self.after) {
            let Some((old, new)) = site.versions().zip(new_site.versions()) else { continue };
            let follows_versions = matches!(site.role(), Role::Oldest | Role::Versioned)
                || ["python", CUDA_VERSION].contains(&site.name.as_str())
                || is_new_major(major)
                || moves_cuda && follows_cuda_versions(&site.identity);
            if follows_versions {
                continue;
            }
            let package = self.package_of(site);
            let subject = if package.is_some() { RELEASE } else { &site.identity };
            self.stakes.need(subject);
            // Until this change is merged, no repo above can be installed with the new spec.
            if site.is_shipped() && are_disjoint(site.format, old, new) {
                self.stakes.offer(subject);
            }
            let name = pin_name(&site.identity);
            match new_site.pinned_release().filter(|_| package.is_some() || site.has_alpha_floor())
            {
                Some(_) if moves_release => {}
                Some(release)
                    if package.is_some_and(|package| {
                        package.series.as_ref().is_some_and(|series| series.owner.is_none())
                    }) =>
                {
                    self.aim("depend on", format!("release {release}"))
                }
                Some(release) => {
                    let repo = package.and_then(|package| self.fleet.repo_of(package));
                    self.aim(
                        "require",
                        format!("{} {release}", repo.map_or(&name, |repo| &repo.name)),
                    );
                }
                None => self.aims.extend(clauses::aims(&name, site.format, old, new)),
            }
        }
    }

    /// Whether a file is one of the CMake files that the manifest names.
    fn chooses_runtime(&self, change: &Change) -> bool {
        let packages = self.fleet.packages_of(self.repo).iter();
        let mut named =
            packages.flat_map(|package| package.cmake.conda.iter().chain(&package.cmake.wheel));
        named.any(|path| path.as_str() == change.path)
    }

    /// The files that list no requirement.
    fn other_files(&mut self, changes: &[&Change], moves: &Moves) {
        if moves.has_new_branch {
            self.aim("follow", format!("the branch {}", self.fleet.branch));
        }
        let is_loader = |change: &Change| {
            FileKind::of_generated(name_of(&change.path)) == Some(FileKind::Loaders)
        };
        if changes.iter().any(|change| is_loader(change) || self.chooses_runtime(change)) {
            self.stakes.offer(LINKAGE);
        }
        // A new release or version explains edits anywhere. Any other aim explains those with its value.
        let explains_all = self.stakes.concern_every_package()
            || self.aims.iter().any(|(verb, _)| ["move to", "drop", "follow"].contains(verb));
        let is_explained = |change: &Change| {
            let has_value = |(_, object): &(_, String)| {
                let value = object.rsplit(' ').next().unwrap_or_default();
                change.edits.iter().any(|edit| edit.phrase.contains(value))
            };
            change.edits.is_empty()
                || self.after.files().any(|file| file.path() == change.path)
                || self.chooses_runtime(change)
                || self.aims.iter().any(has_value)
        };
        let others = changes.iter().filter(|change| !is_explained(change)).count();
        if others > 0 && !explains_all && !self.aims.is_empty() {
            self.aim("update", count(others, "other file"));
        }
    }
}

fn are_disjoint(format: Format, one: &Spec, other: &Spec) -> bool {
    let both = one.releases(format).zip(other.releases(format));
    both.is_some_and(|(one, other)| one.is_disjoint(&other))
}
