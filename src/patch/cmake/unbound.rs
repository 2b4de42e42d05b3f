//! CMake files that the manifest does not name, and that contradict a runtime which has just moved.

use crate::checkout::cmake::{Choice, ChoiceKind, File, Project};
use crate::finding::Finding;
use crate::model::{Cudart, Fleet, Kind, Package, Repo};
use crate::patch::step;
use crate::path::{folder_of, inside};
use crate::requirement::Format;

/// What is built there is not shipped with the package, and may choose for itself.
const APART: [&str; 7] =
    ["test", "tests", "example", "examples", "bench", "benchmarks", "thirdparty"];

pub fn steps(project: &Project, fleet: &Fleet, repo: &Repo, package: &Package) -> Vec<Finding> {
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
        step(&package.key, &file.path, choice.line, message, help)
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
