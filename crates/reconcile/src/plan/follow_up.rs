//! What a change asks of the files that are never patched: hand-written loaders, wheel scripts and
//! build scripts. Only what the change brings is a step; `lint` reports the rest.

use std::cell::LazyCell;

use indexmap::IndexMap;

use base::change::{Change, ChangeSet};
use base::finding::{Finding, Severity, list};
use base::packaging::{EXCLUDES_FILE, PATHFINDER_WHEEL, Preload, header};
use base::path::{folder_of, join};
use base::requirement::{Format, family};
use base::rules::checkout::{MANUAL_STEP, MISSING_SCRIPT};
use base::rules::fleet::STALE_CUDART;
use fleet::model::{BUILD_SCRIPT, Fleet, Kind, Package, Recipe, WheelBuild};
use formats::recipe::RECIPE_FILES;
use formats::scripts::{Scripts, is_wheel_script};
use formats::{Role, loader};
use lint::checkout::excludes::{repair_by_hand, unexcluded};

use super::Planner;
use crate::drift::Subject;
use crate::patch::Patched;

/// How the edits move one wheel's links.
#[derive(Default)]
struct LinkChanges<'a> {
    gained: Vec<&'a Package>,
    lost: Vec<&'a Package>,
    gains_runtime: bool,
    loses_runtime: bool,
}

struct FollowUp<'a> {
    fleet: &'a Fleet,
    planner: &'a Planner<'a>,
    patched: &'a Patched<'a>,
    set: &'a ChangeSet,
}

pub fn steps(
    planner: &Planner<'_>,
    patched: &Patched<'_>,
    set: &ChangeSet,
) -> Result<Vec<Finding>, Finding> {
    let (fleet, Planner { repo, tree, .. }) = (planner.renderer.fleet, planner);
    let follow_up = FollowUp { fleet, planner, patched, set };
    let scripts = LazyCell::new(|| Scripts::read(*tree, &tree.find(&is_wheel_script)));
    let (mut steps, mut new_lists) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
    for package in fleet.packages_of(repo).iter().filter(|_| !set.changes.is_empty()) {
        let Some(wheel) = &package.wheel else { continue };
        steps.extend(follow_up.new_wheel(package, wheel));
        let moved = follow_up.link_changes(package);
        steps.extend(follow_up.loader_steps(package, &moved)?);
        steps.extend(follow_up.spare_pathfinder(package).filter(|_| moved.loses_runtime));

        let list = follow_up.change(&wheel.file(EXCLUDES_FILE));
        if list.is_none() && moved.gained.is_empty() && !moved.gains_runtime {
            continue;
        }
        let Some(repair) = repair_by_hand(&scripts, fleet, repo, package) else { continue };
        match list {
            Some(list) if list.before.is_none() => new_lists
                .entry((repair.path, repair.line))
                .or_default()
                .push((package, list.path.as_str())),
            _ => steps.extend(unexcluded(
                &repair,
                package,
                follow_up.newly_excluded(package, list, &moved),
                moved.gains_runtime,
            )),
        }
    }
    steps.extend(
        new_lists.iter().map(|((script, line), lists)| unread_list(lists).in_file(script, *line)),
    );
    steps.extend(repo.recipes.iter().filter_map(|recipe| follow_up.missing_scripts(recipe)));
    Ok(steps)
}

impl<'a> FollowUp<'a> {
    fn change(&self, path: &str) -> Option<&'a Change> {
        self.set.changes.iter().find(|change| change.path == path && change.after.is_some())
    }

    /// What a wheel that has just got its `pyproject.toml` still lacks.
    fn new_wheel(&self, package: &Package, wheel: &WheelBuild) -> Vec<Finding> {
        let project = package.pyproject_path().and_then(|path| self.change(&path));
        let Some(project) = project.filter(|change| change.before.is_none()) else {
            return Vec::new();
        };
        let (key, tree, mut steps) = (&package.key, self.planner.tree, Vec::new());
        let mut step = |message: String, help: &str| {
            steps.push(
                Finding::new(MANUAL_STEP, message)
                    .help(help)
                    .package(key)
                    .in_file(&project.path, None),
            );
        };
        let cmake = package
            .cmake
            .wheel
            .first()
            .map_or(wheel.file("CMakeLists.txt"), |file| file.to_string());
        if package.kind != Kind::Pure && !tree.has(&cmake) {
            step(
                format!("the wheel of {key} is built by {cmake}, which does not exist"),
                "write it, or name another file under the package's `cmake`",
            );
        }
        let init =
            package.loader_path_in(tree).map(|loader| join(folder_of(&loader), "__init__.py"));
        if let Some(init) =
            init.filter(|init| !tree.scan(init).is_some_and(|text| text.contains("load_library")))
        {
            step(
                format!(
                    "other wheels call `{}.load_library()`, which {init} must import",
                    wheel.import
                ),
                "put `from .load import load_library` in that file",
            );
        }
        steps
    }

    fn missing_scripts(&self, recipe: &Recipe) -> Option<Finding> {
        let changes =
            RECIPE_FILES.into_iter().filter_map(|name| self.change(&join(&recipe.folder, name)));
        let is_generated =
            |text: &Option<String>| text.as_deref().is_some_and(header::is_generated);
        let outputs = || recipe.outputs.iter().map(|&id| &self.fleet.packages[id]);
        let is_added = |output: &&Package| {
            self.patched
                .done
                .iter()
                .any(|drift| drift.subject == Subject::Product && drift.package == Some(output.id))
        };
        let change = changes
            .clone()
            .find(|change| is_generated(&change.after) && !is_generated(&change.before));
        let (is_whole, change) = (change.is_some(), change.or(changes.clone().next())?);
        let is_shared = is_whole
            && recipe.outputs.len() > 1
            && outputs().any(|output| output.kind != Kind::Pure);
        let own = outputs()
            .filter(|output| is_whole || is_added(output))
            .filter_map(|output| Some(recipe.script_of(output.conda.as_ref()?)));
        let is_missing = |script: &String| {
            change.after.as_ref().is_some_and(|text| is_whole || text.contains(script))
                && !self.planner.tree.has(&join(&recipe.folder, script))
        };
        let missing: Vec<_> = is_shared
            .then(|| BUILD_SCRIPT.to_owned())
            .into_iter()
            .chain(own)
            .filter(is_missing)
            .collect();
        let message = format!("this recipe calls {}, which its folder lacks", list(&missing, 12));
        let (rule, help) = (
            if is_whole { MISSING_SCRIPT } else { MANUAL_STEP },
            "the repo owns its build commands: write them there",
        );
        (!missing.is_empty())
            .then(|| Finding::new(rule, message).help(help).in_file(&change.path, None))
    }

    fn link_changes(&self, package: &Package) -> LinkChanges<'a> {
        let mut moved = LinkChanges::default();
        for drift in self.patched.done.iter().filter(|drift| drift.package == Some(package.id)) {
            let (links, id) = match drift.subject {
                Subject::Missing { format: Format::Wheel, link: Some(id), .. } => {
                    (&mut moved.gained, id)
                }
                Subject::Surplus { format: Format::Wheel, target: Some(id), .. } => {
                    (&mut moved.lost, id)
                }
                Subject::Runtime { format: Format::Wheel, is_gained } => {
                    *if is_gained { &mut moved.gains_runtime } else { &mut moved.loses_runtime } =
                        true;
                    continue;
                }
                _ => continue,
            };
            if links.iter().all(|link| link.id != id) {
                links.push(&self.fleet.packages[id]);
            }
        }
        moved
    }

    /// What preloaded the runtime is not removed with it, since the package's own code may import it.
    fn spare_pathfinder(&self, package: &Package) -> Option<Finding> {
        let product = self
            .patched
            .before
            .products
            .iter()
            .find(|product| Some(&product.path) == package.pyproject_path().as_ref())?;
        let site = product.with_role(Role::Run).find(|site| site.identity == PATHFINDER_WHEEL)?;
        let mut names = package
            .run
            .wheel
            .iter()
            .map(|needed| &needed.name)
            .chain(package.drop.iter().map(|key| &key.value));
        let note = Finding::new(
            STALE_CUDART,
            format!("{} no longer needs {PATHFINDER_WHEEL} to find the runtime", package.key),
        );
        let note = note
            .severity(Severity::Note)
            .help("list it under `drop`, unless something else imports it");
        names
            .all(|name| family(name) != PATHFINDER_WHEEL)
            .then(|| note.package(&package.key).in_file(site.path(), None))
    }

    fn loader_steps(
        &self,
        package: &Package,
        moved: &LinkChanges<'_>,
    ) -> Result<Vec<Finding>, Finding> {
        let preloads = |links: &[&Package], has_runtime: bool| -> Vec<Preload> {
            let runtime = has_runtime.then(|| Preload::Pathfinder { name: "cudart".to_owned() });
            runtime
                .into_iter()
                .chain(links.iter().filter_map(|link| link.preloaded_as.clone()))
                .collect()
        };
        let (gained, lost) = (
            preloads(&moved.gained, moved.gains_runtime),
            preloads(&moved.lost, moved.loses_runtime),
        );
        if gained.is_empty() && lost.is_empty() {
            return Ok(Vec::new());
        }
        let tree = self.planner.tree;
        let Some(path) = package.loader_path_in(tree).filter(|path| self.change(path).is_none())
        else {
            return Ok(Vec::new());
        };
        let Some(text) = tree.read_if_known(&path)?.filter(|text| !header::is_generated(text))
        else {
            return Ok(Vec::new());
        };

        let (key, loaded) = (&package.key, loader::parse(&text).preloads);
        let line_of =
            |preload: &Preload| Some(loaded.iter().find(|(other, _)| other == preload)?.1);
        let step = |line: usize, message: String, verb: &str| {
            let help = format!("{verb} the preload, or generate the loader with `--adopt`");
            Finding::new(MANUAL_STEP, message).help(help).package(key).in_file(&path, line)
        };
        let missing = gained.iter().filter(|preload| line_of(preload).is_none()).map(|preload| {
            let message =
                format!("{key} now links {preload}, which its hand-written loader does not load");
            step(loaded.last().map_or(1, |(_, line)| *line), message, "add")
        });
        let stale = lost.iter().filter_map(|preload| {
            let message = format!(
                "{key} no longer depends on {preload}, which its hand-written loader still loads"
            );
            Some(step(line_of(preload)?, message, "remove"))
        });
        Ok(missing.chain(stale).collect())
    }

    /// The links, at any depth, that the wheel's exclude list gains, and its new direct links.
    fn newly_excluded(
        &self,
        package: &Package,
        list: Option<&Change>,
        moved: &LinkChanges<'_>,
    ) -> Vec<&'a Package> {
        let listed_before = list.and_then(|change| change.before.as_deref());
        let is_new = |link: &&Package| {
            let is_new_on_list = listed_before.is_some_and(|list| {
                link.bundled.iter().any(|library| list.lines().all(|line| line != library.soname))
            });
            is_new_on_list || moved.gained.iter().any(|gained| gained.id == link.id)
        };
        self.fleet.links_below(Format::Wheel, package).into_iter().filter(is_new).collect()
    }
}

/// The step for a script that does not read the exclude lists which `--adopt` has just written.
fn unread_list(lists: &[(&Package, &str)]) -> Finding {
    let keys = list(lists.iter().map(|(package, _)| &package.key), 12);
    let path = match lists {
        [(_, only)] => format!("$(git rev-parse --show-toplevel)/{only}"),
        _ => format!("${{package_dir}}/{EXCLUDES_FILE}"),
    };
    let variable = if lists.len() > 1 { ", with the wheel's folder in `package_dir`" } else { "" };
    let help = format!(
        "put this above the call of auditwheel{variable}:\n\
         mapfile -t excludes < <(sed -n 's/^[^#]/--exclude=&/p' \"{path}\")\n\
         and this in place of its `--exclude` options:\n\
         \"${{excludes[@]}}\""
    );
    let message = format!("this script does not read the generated exclude list of {keys}");
    Finding::new(MANUAL_STEP, message).help(help).package(&lists[0].0.key)
}
