//! Whether a folder is the checkout of a given repo. In any other, `render` would make a second set
//! of files, and `sync` would take the repo's packages to be deleted.

use base::finding::{Finding, list};
use base::requirement::{Format, family};
use base::rules::input::WRONG_CHECKOUT;
use base::tree::Tree;
use fleet::model::{Fleet, Package, Repo};
use formats::pyproject::Pyproject;
use formats::{Layout, recipe};

/// The names of the packages that a file or a recipe's folder builds. `None` if that cannot be told.
type Built = Option<Vec<String>>;

fn built_by_project(tree: &dyn Tree, path: &str) -> Built {
    let project = Pyproject::read(tree, path).ok()?;
    Some(project.iter().filter_map(Pyproject::name).map(str::to_owned).collect())
}

fn built_by_recipes(tree: &dyn Tree, folder: &str, repo: &Repo) -> Built {
    let recipes = recipe::Folder::read(tree, folder, &repo.grid(), true).ok()?.recipes;
    let parts = recipes.into_iter().flat_map(|recipe| recipe.parts);
    let names: Vec<_> = parts.filter_map(|part| part.name).collect();
    let is_known = |name: &String| !name.is_empty() && !name.contains('{');
    names.iter().all(is_known).then_some(names)
}

fn is_called(fleet: &Fleet, package: &Package, name: &str) -> bool {
    let is_written_so = |format| fleet.by_written_name(format, name) == Some(package.id);
    family(&package.key) == family(name) || Format::ALL.into_iter().any(is_written_so)
}

fn builds(fleet: &Fleet, repo: &Repo, name: &str) -> bool {
    fleet.packages_of(repo).iter().any(|package| is_called(fleet, package, name))
}

/// Whether one of the repo's packages is where the manifest says. `None` if only a file that cannot
/// be read would tell.
pub fn holds_in_place(fleet: &Fleet, repo: &Repo, tree: &dyn Tree) -> Option<bool> {
    let projects = fleet.packages_of(repo).iter().filter_map(Package::pyproject_path);
    let wheels = projects.map(|path| built_by_project(tree, &path));
    let outputs = repo.recipes.iter().map(|recipe| built_by_recipes(tree, &recipe.folder, repo));
    let mut answer = Some(false);
    for built in wheels.chain(outputs) {
        match built {
            Some(names) if names.iter().any(|name| builds(fleet, repo, name)) => return Some(true),
            Some(_) => {}
            None => answer = None,
        }
    }
    answer
}

/// When a checkout that holds none of its repo's packages is taken to be new, and not wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfNew {
    Refuse,
    /// If it builds nothing, and has a folder that the manifest names, as for a recipe's scripts.
    NeedsFolder,
    /// If it has such a folder, builds nothing, or builds only wheels that `render` would rename.
    /// This is for a checkout whose name or remote shows which repo it is.
    Accept,
}

/// Refuses a checkout that holds none of the repo's packages, in their places or elsewhere.
/// `shown` is what to call it.
pub fn check(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    shown: &str,
    if_new: IfNew,
) -> Result<(), Finding> {
    let in_place = holds_in_place(fleet, repo, tree);
    if repo.packages.is_empty() || in_place == Some(true) {
        return Ok(());
    }
    let layout = Layout::read(tree);
    let wheels = layout.pyprojects.iter().map(|path| built_by_project(tree, path));
    let outputs = layout.recipe_folders.iter().map(|folder| built_by_recipes(tree, folder, repo));
    let mut names: Vec<_> = wheels.chain(outputs).flatten().flatten().collect();
    names.sort();
    names.dedup();
    if names.iter().any(|name| builds(fleet, repo, name)) {
        return Ok(());
    }
    let owner =
        fleet.repos.iter().find(|other| names.iter().any(|name| builds(fleet, other, name)));
    let is_new = match if_new {
        IfNew::Refuse => false,
        IfNew::NeedsFolder => names.is_empty() && has_waiting_folder(fleet, repo, tree, &layout),
        IfNew::Accept => {
            has_waiting_folder(fleet, repo, tree, &layout)
                || has_only_declared_projects(fleet, repo, tree, &layout)
        }
    };
    // A file that cannot be read is reported as that, later on.
    if (is_new || in_place.is_none()) && owner.is_none() {
        return Ok(());
    }
    let keys = list(fleet.packages_of(repo).iter().map(|package| &package.key), 4);
    let mut message = format!("{shown} holds none of the packages of {} ({keys})", repo.name);
    if !names.is_empty() {
        message += &format!(", but {}", list(&names, 4));
    }
    let help = match owner {
        Some(owner) => format!("it looks like a checkout of {}: check the path and `--repo`", owner.name),
        None if !names.is_empty() => "check the path and `--repo`; if a package was renamed, give it the same name in the manifest and in its files".to_owned(),
        None if if_new == IfNew::Refuse => "name the root of the repo's checkout; a new repo needs `render` first".to_owned(),
        None => format!("name the root of the repo's checkout; for a new repo, call the folder `{}`", repo.name),
    };
    Err(Finding::new(WRONG_CHECKOUT, message).help(help).repo(&repo.name))
}

fn has_only_declared_projects(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    layout: &Layout,
) -> bool {
    let declared: Vec<_> =
        fleet.packages_of(repo).iter().filter_map(Package::pyproject_path).collect();
    let mut others = layout.pyprojects.iter().filter(|path| !declared.contains(path));
    layout.recipe_folders.is_empty()
        && others.all(|path| built_by_project(tree, path).is_some_and(|names| names.is_empty()))
}

/// Whether a folder that the manifest names for a recipe or a wheel has files, but not yet that one.
fn has_waiting_folder(fleet: &Fleet, repo: &Repo, tree: &dyn Tree, layout: &Layout) -> bool {
    let recipes = repo.recipes.iter().map(|recipe| &recipe.folder);
    let recipes = recipes.filter(|folder| !layout.recipe_folders.contains(folder));
    let lacks_project = |package: &&Package| {
        package.pyproject_path().is_some_and(|path| !layout.pyprojects.contains(&path))
    };
    let packages = fleet.packages_of(repo).iter().filter(lacks_project);
    let wheels = packages.filter_map(|package| Some(&package.wheel.as_ref()?.path));
    recipes.chain(wheels).any(|folder| !folder.is_empty() && !tree.list(folder).is_empty())
}
