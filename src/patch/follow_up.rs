//! What a change asks of the files that are never patched: hand-written loaders, wheel scripts and
//! build scripts. Only what the change brings is a step; `lint` reports the rest.

use super::excludes::{repair_by_hand, unexcluded};
use super::step;
use crate::change::{Change, ChangeSet};
use crate::checkout::dependencies::{self, Declared};
use crate::checkout::loader;
use crate::checkout::pyproject::{PYPROJECT_FILE, Pyproject};
use crate::checkout::scripts::{Scripts, is_wheel_script};
use crate::finding::{Finding, Severity, list};
use crate::model::{
    BUILD_SCRIPT, Fleet, Kind, PATHFINDER_WHEEL, Package, Preload, RUNTIME_WHEEL, Recipe, Repo,
    WheelBuild, join,
};
use crate::render::{EXCLUDES_FILE, Renderer, header};
use crate::requirement::{Format, Parts, family};
use crate::rules::checkout::MISSING_SCRIPT;
use crate::rules::fleet::STALE_CUDART;
use crate::tree::Tree;

/// How a change moves one wheel's links.
#[derive(Default)]
struct Shift<'a> {
    gained: Vec<&'a Package>,
    lost: Vec<&'a Package>,
    gains_runtime: bool,
    loses_runtime: bool,
    /// The file that lists what preloaded the runtime, if the manifest has no other use for it.
    spare_pathfinder: Option<String>,
}

struct FollowUp<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    tree: &'a dyn Tree,
    renderer: &'a Renderer<'a>,
    set: &'a ChangeSet,
}

pub fn steps(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    renderer: &Renderer<'_>,
    set: &ChangeSet,
) -> Result<Vec<Finding>, Finding> {
    let follow_up = FollowUp { fleet, repo, tree, renderer, set };
    let (mut steps, mut scripts) = (Vec::new(), None);
    for package in fleet.packages_of(repo) {
        let Some(wheel) = &package.wheel else { continue };
        let shift = follow_up.shift(package, wheel)?;
        steps.extend(follow_up.loader_steps(package, &shift)?);
        steps.extend(shift.spare_pathfinder.iter().map(|path| spare_pathfinder(package, path)));

        let links = follow_up.newly_excluded(package, wheel, &shift);
        if links.is_empty() && !shift.gains_runtime {
            continue;
        }
        // Finding the scripts walks the checkout, so it is done only when needed, and once.
        let scripts = match &scripts {
            Some(scripts) => scripts,
            None => &*scripts.insert(Scripts::read(tree, &tree.find(&is_wheel_script))?),
        };
        let repair = repair_by_hand(scripts, fleet, repo, package);
        steps.extend(
            repair.and_then(|repair| unexcluded(&repair, package, links, shift.gains_runtime)),
        );
    }
    steps.extend(repo.recipes.iter().filter_map(|recipe| follow_up.missing_scripts(recipe)));
    Ok(steps)
}

/// It is not removed, since the package's own code may import it.
fn spare_pathfinder(package: &Package, path: &str) -> Finding {
    let key = &package.key;
    let message = format!("{key} no longer needs {PATHFINDER_WHEEL} to find the runtime");
    Finding::new(STALE_CUDART, message)
        .severity(Severity::Note)
        .help("list it under `drop`, unless something else imports it")
        .package(key)
        .in_file(path, None)
}

fn entries<'a>(declared: &'a [Declared], name: &'a str) -> impl Iterator<Item = Parts<'a>> {
    let all = declared.iter().filter_map(|declared| Parts::split(&declared.text));
    all.filter(move |entry| family(entry.name) == name)
}

impl<'a> FollowUp<'a> {
    fn change(&self, path: &str) -> Option<&'a Change> {
        self.set.changes.iter().find(|change| change.path == path && change.after.is_some())
    }

    fn missing_scripts(&self, recipe: &Recipe) -> Option<Finding> {
        let paths = recipe.dialects.iter().map(|dialect| join(&recipe.folder, dialect.file_name()));
        let is_generated =
            |text: &Option<String>| text.as_deref().is_some_and(header::is_generated);
        let new = paths
            .filter_map(|path| self.change(&path))
            .find(|change| is_generated(&change.after) && !is_generated(&change.before))?;
        let outputs = || recipe.outputs.iter().map(|&id| &self.fleet.packages[id]);
        let is_shared =
            recipe.outputs.len() > 1 && outputs().any(|output| output.kind != Kind::Pure);
        let own = outputs().filter_map(|output| Some(recipe.script_of(output.conda.as_ref()?)));
        let missing: Vec<_> = (is_shared.then(|| BUILD_SCRIPT.to_owned()).into_iter().chain(own))
            .filter(|script| matches!(self.tree.read(&join(&recipe.folder, script)), Ok(None)))
            .collect();
        let message = format!("this recipe calls {}, which its folder lacks", list(&missing, 12));
        let note = Finding::new(MISSING_SCRIPT, message)
            .help("the repo owns its build commands: write them there");
        (!missing.is_empty()).then(|| note.in_file(&new.path, None))
    }

    fn shift(&self, package: &Package, wheel: &WheelBuild) -> Result<Shift<'a>, Finding> {
        if !self
            .set
            .changes
            .iter()
            .any(|change| change.packages.contains(&package.key) && !change.summary.is_empty())
        {
            return Ok(Shift::default());
        }
        let path = wheel.file(PYPROJECT_FILE);
        let is_patched = |pyproject: &Pyproject| {
            let changes =
                [path.clone(), dependencies::path_for(pyproject)].map(|path| self.change(&path));
            changes.into_iter().flatten().any(|change| change.packages.contains(&package.key))
        };
        let Some(pyproject) = Pyproject::read(self.tree, &path)?.filter(is_patched) else {
            return Ok(Shift::default());
        };
        let (before, _) = dependencies::declared(self.tree, &pyproject, &self.repo.cells())?;
        let family_of = |name: &str| family(&self.renderer.cuda.fill(name));
        let had = |other: &Package| {
            other.naming.wheel.iter().any(|naming| {
                // A toolkit component is an extra of a wheel that all of them share.
                let is_it = |entry: Parts<'_>| {
                    !other.is_toolkit
                        || naming.extras.iter().all(|extra| entry.extras.contains(&&**extra))
                };
                naming.names.iter().any(|(_, name)| entries(&before, &family_of(name)).any(is_it))
            })
        };
        let had_runtime = entries(&before, RUNTIME_WHEEL).next().is_some();
        let links = package.links.wheel.iter().map(|&id| &self.fleet.packages[id]);
        let dropped = package
            .drop
            .iter()
            .filter_map(|key| Some(&self.fleet.packages[self.fleet.by_key(key)?]));
        let loses_runtime = had_runtime && !package.needs_runtime_wheel();
        let names = package.run.wheel.iter().map(|needed| &needed.name);
        let is_settled = names
            .chain(package.drop.iter().map(|key| &key.value))
            .any(|name| family(name) == PATHFINDER_WHEEL);
        let is_pathfinder = |entry: &&Declared| {
            Parts::split(&entry.text).is_some_and(|parts| family(parts.name) == PATHFINDER_WHEEL)
        };
        let spare = before.iter().find(is_pathfinder).filter(|_| loses_runtime && !is_settled);
        Ok(Shift {
            spare_pathfinder: spare.map(|entry| entry.path.clone()),
            gained: links.filter(|link| !had(link)).collect(),
            lost: dropped.filter(|link| had(link)).collect(),
            gains_runtime: !had_runtime && package.needs_runtime_wheel(),
            loses_runtime,
        })
    }

    fn loader_steps(&self, package: &Package, shift: &Shift<'_>) -> Result<Vec<Finding>, Finding> {
        let preloads = |links: &[&Package], has_runtime: bool| -> Vec<Preload> {
            let runtime = has_runtime.then(|| Preload::Pathfinder { name: "cudart".to_owned() });
            runtime
                .into_iter()
                .chain(links.iter().filter_map(|link| link.preloaded_as.clone()))
                .collect()
        };
        let (gained, lost) = (
            preloads(&shift.gained, shift.gains_runtime),
            preloads(&shift.lost, shift.loses_runtime),
        );
        let is_at_stake =
            |path: &String| gained.len() + lost.len() > 0 && self.change(path).is_none();
        let Some(path) = package.loader_path().filter(is_at_stake) else { return Ok(Vec::new()) };
        let Some(text) = self.tree.read(&path)?.filter(|text| !header::is_generated(text)) else {
            return Ok(Vec::new());
        };

        let (key, loaded) = (&package.key, loader::parse(&text).preloads);
        let line_of =
            |preload: &Preload| Some(loaded.iter().find(|(other, _)| other == preload)?.1);
        let missing = gained.iter().filter(|preload| line_of(preload).is_none()).map(|preload| {
            let message =
                format!("{key} now links {preload}, which its hand-written loader does not load");
            let line = loaded.last().map_or(1, |(_, line)| *line);
            step(
                key,
                &path,
                line,
                message,
                "add the preload, or generate the loader with `--adopt`",
            )
        });
        let stale = lost.iter().filter_map(|preload| {
            let message = format!(
                "{key} no longer depends on {preload}, which its hand-written loader still loads"
            );
            let help = "remove the preload, or generate the loader with `--adopt`";
            Some(step(key, &path, line_of(preload)?, message, help))
        });
        Ok(missing.chain(stale).collect())
    }

    /// The links, at any depth, that the wheel's exclude list gains, and its new direct links.
    fn newly_excluded(
        &self,
        package: &Package,
        wheel: &WheelBuild,
        shift: &Shift<'_>,
    ) -> Vec<&'a Package> {
        let list = self.change(&wheel.file(EXCLUDES_FILE));
        if list.is_none() && shift.gained.is_empty() {
            return Vec::new();
        }
        let listed_before = list.map(|change| change.before.as_deref().unwrap_or_default());
        let is_new = |link: &&Package| {
            let is_new_on_list = listed_before.is_some_and(|list| {
                link.bundled.iter().any(|library| list.lines().all(|line| line != library.soname))
            });
            is_new_on_list || shift.gained.iter().any(|gained| gained.id == link.id)
        };
        self.fleet.links_below(Format::Wheel, package).into_iter().filter(is_new).collect()
    }
}
