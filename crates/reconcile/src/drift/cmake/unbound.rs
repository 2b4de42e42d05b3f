//! Build files that the manifest does not name, when a package's runtime has just moved.

use std::collections::HashMap;

use indexmap::IndexSet;

use base::finding::list;
use base::packaging::{CUDART, Cudart};
use base::path::{folder_of, inside, name_of};
use base::requirement::Format;
use base::text::line_number;
use fleet::model::{Fleet, Kind, Package, PackageId, Repo};
use formats::cmake::{Choice, ChoiceKind, File, Project};

use crate::drift::{Comparison, Drift, Subject};

/// What a script or recipe may pass to a build to choose a runtime, in lower case.
const STATIC_FLAGS: [&str; 5] = [
    "runtime_library=static",
    "cudart_static",
    "cudart static",
    "cudart=static",
    "static_runtime=on",
];
const SHARED_FLAGS: [&str; 3] = ["runtime_library=shared", "cudart shared", "cudart=shared"];
/// What is built there is not shipped with the package, and may choose for itself.
const APART: [&str; 7] =
    ["test", "tests", "example", "examples", "bench", "benchmarks", "thirdparty"];

/// What scripts pass to a build to choose its runtime.
struct Flags {
    has_static: bool,
    /// A file and a line.
    first_shared: Option<(String, usize)>,
}

impl Comparison<'_> {
    pub(super) fn unbound(&self, moved: &IndexSet<PackageId>, drifts: &mut Vec<Drift>) {
        let fleet = self.fleet;
        let is_unseen = |package: &&Package| {
            bound(package).next().is_none()
                && package.formats().any(|format| package.cudart[format] == Cudart::Static)
        };
        // No file of these shows that they have gone static, but the manifest does.
        let was_dynamic = |package: &&Package| {
            let mut suppliers = fleet
                .packages
                .iter()
                .filter(|other| other.supplies_cudart && other.over_dynamic.conda.is_empty());
            package.conda.is_none()
                && package.wheel.is_some()
                && (package.vendored_cudart().is_some()
                    || suppliers.any(|other| {
                        fleet
                            .links_below(Format::Conda, other)
                            .iter()
                            .any(|link| link.id == package.id)
                    }))
        };
        let silent = fleet.packages_of(self.repo).iter().filter(is_unseen).filter(was_dynamic);
        let packages: IndexSet<_> =
            moved.iter().copied().chain(silent.map(|package| package.id)).collect();
        // Reading every CMake file takes long in a large checkout, so it waits for a reason.
        if packages.is_empty() {
            return;
        }
        let project = Project::read(self.tree);
        let (mut seen, mut flags) = (IndexSet::new(), HashMap::new());
        for package in packages.into_iter().map(|id| &fleet.packages[id]) {
            let mut found = contrary_lines(&project, fleet, self.repo, package);
            if package.supplies_cudart && package.over_dynamic.conda.is_empty() {
                let below = fleet.links_below(Format::Conda, package).into_iter().filter(is_unseen);
                found.extend(self.unproven_links(
                    package,
                    below.filter(|link| link.conda.is_none()).map(|link| &*link.key).collect(),
                ));
            } else if found.is_empty() && is_unseen(&package) {
                found.extend(self.unproven(&project, package, &mut flags));
            }
            drifts.extend(
                found.into_iter().filter(|drift| seen.insert((drift.path.clone(), drift.line))),
            );
        }
    }

    fn place_of(&self, package: &Package) -> Option<(&str, usize)> {
        let product =
            self.packages.iter().position(|own| own.is_some_and(|own| own.id == package.id))?;
        Some((&self.checkout.products[product].path, self.checkout.products[product].line))
    }

    /// The flags in a recipe or `pyproject.toml`, and in the build scripts that it may call.
    fn flags_near(&self, path: &str) -> Flags {
        let is_script = |file: &&String| {
            [".sh", ".cmake", "setup.py", "Makefile"].iter().any(|end| file.ends_with(end))
                && (folder_of(file) == folder_of(path)
                    || !file.contains('/')
                    || name_of(file).contains("build"))
        };
        let files = self.tree.files();
        let paths = [path].into_iter().chain(files.iter().filter(is_script).map(String::as_str));
        let texts: Vec<_> = paths
            .filter_map(|file| Some((file, self.tree.scan(file)?.to_ascii_lowercase())))
            .collect();
        let find = |flags: &[&str]| {
            texts.iter().find_map(|(file, text)| {
                let at = flags.iter().find_map(|flag| text.find(flag))?;
                Some(((*file).to_owned(), line_number(text, at)))
            })
        };
        Flags { has_static: find(&STATIC_FLAGS).is_some(), first_shared: find(&SHARED_FLAGS) }
    }

    /// A step if no build file can be seen to link the static runtime.
    fn unproven<'s>(
        &'s self,
        project: &Project,
        package: &Package,
        flags: &mut HashMap<&'s str, Flags>,
    ) -> Option<Drift> {
        let (path, line) = self.place_of(package)?;
        let flags = flags.entry(path).or_insert_with(|| self.flags_near(path));
        let drift = |(path, line), what: &str| {
            Drift::new(
                Subject::Consequence,
                path,
                line,
                format!("{} is declared static, but {what}", package.key),
            )
            .of(Some(package))
            .because(package.cudart_at)
        };
        if let Some(place) = flags.first_shared.as_ref().map(|(file, line)| (file.as_str(), *line))
        {
            return Some(
                drift(place, "this line chooses the shared runtime")
                    .step("link the static runtime here"),
            );
        }
        let mut choices = project.files.iter().flat_map(|file| &file.choices);
        let is_proven =
            choices.any(|choice| choice.cudart == Some(Cudart::Static)) || flags.has_static;
        let help = "make its build link the static runtime, and check the result with `audit`; list a CMake file that does so under `cmake`";
        (!is_proven).then(|| {
            drift((path, line), "no build file here can be seen to link the static runtime")
                .step(help)
        })
    }

    fn unproven_links(&self, package: &Package, links: Vec<&str>) -> Option<Drift> {
        let (path, line) = self.place_of(package).filter(|_| !links.is_empty())?;
        let message = format!(
            "{} loses {CUDART} because {} is declared static, which no build file shows",
            package.key,
            list(links, 6)
        );
        let drift = Drift::new(Subject::Consequence, path, line, message).of(Some(package));
        Some(drift.step("merge this only once a static build of it is published; `audit` can tell"))
    }
}

fn contrary_lines(project: &Project, fleet: &Fleet, repo: &Repo, package: &Package) -> Vec<Drift> {
    let siblings = fleet.packages_of(repo);
    let wanted = package.cudart.conda;
    let is_uniform = |other: &Package| other.formats().all(|format| other.cudart[format] == wanted);
    if wanted == Cudart::None || !is_uniform(package) {
        return Vec::new();
    }
    let own: Vec<_> = files_of(project, package).collect();
    let mut roots: Vec<_> = own.iter().map(|file| folder_of(&file.path)).collect();
    if roots.is_empty()
        && siblings.iter().all(|other| other.kind == Kind::Pure || is_uniform(other))
    {
        roots.push("");
    }
    let others = siblings.iter().filter(|other| !is_uniform(other));
    let theirs: Vec<_> = others.flat_map(|other| files_of(project, other)).collect();
    let is_ours = |file: &&File| {
        let is_shipped = |rest: &str| !rest.split('/').any(|folder| APART.contains(&folder));
        roots.iter().filter_map(|root| inside(root, &file.path)).any(is_shipped)
            && theirs.iter().all(|other| other.path != file.path)
    };
    let files: Vec<_> = project.files.iter().filter(is_ours).collect();
    let choices = || files.iter().flat_map(|file| file.choices.iter().map(move |one| (*file, one)));
    // One shared link makes a package dynamic, whatever its other targets link.
    if wanted == Cudart::Dynamic && choices().any(|(_, choice)| choice.cudart == Some(wanted)) {
        return Vec::new();
    }
    let is_bound =
        |file: &File| siblings.iter().any(|other| bound(other).any(|path| path == file.path));
    let contrary = choices().filter(|(file, choice)| {
        choice.cudart.is_some_and(|chosen| chosen != wanted) && !is_bound(file)
    });
    let explain = |(file, choice): (&File, &Choice)| {
        let message =
            format!("{} is now {wanted}, but this line chooses the other runtime", package.key);
        let help = match choice.kind {
            ChoiceKind::Literal => "list the file under `cmake`, and `render` changes it",
            _ => "change it, if it is part of the package",
        };
        Drift::new(Subject::Consequence, &file.path, choice.line, message)
            .of(Some(package))
            .step(help)
    };
    contrary.map(explain).collect()
}

fn bound(package: &Package) -> impl Iterator<Item = &str> {
    Format::ALL.into_iter().flat_map(|format| &package.cmake[format]).map(|path| path.as_str())
}

/// The files that the manifest names for a package, or else the one that looks like its own.
fn files_of<'a>(project: &'a Project, package: &'a Package) -> impl Iterator<Item = &'a File> {
    let guess = project.file_of(&package.key, package.wheel.as_ref().map(|wheel| &*wheel.path));
    let guess = guess.filter(|_| bound(package).next().is_none());
    bound(package).filter_map(|path| project.file(path)).chain(guess)
}
