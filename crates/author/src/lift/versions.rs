//! The CUDA and Python versions that a checkout supports, as the manifest lists them.

use std::collections::BTreeSet;

use base::condition::{CudaVersion, PythonVersion};
use base::requirement::Format;
use fleet::model::DEFAULT_TOOLKITS;
use formats::{Roster, Versions};

use super::Round;
use crate::edit::{Data, below};

fn texts<T: ToString>(versions: impl IntoIterator<Item = T>) -> Vec<String> {
    versions.into_iter().map(|version| version.to_string()).collect()
}

/// A checkout's toolkits, or the usual ones if it names none.
pub fn built_with(versions: &Versions) -> Vec<CudaVersion> {
    if versions.toolkits.is_empty() { DEFAULT_TOOLKITS.to_vec() } else { versions.toolkits.clone() }
}

/// The value of `cuda`, if the checkout says.
pub fn cuda(versions: &Versions) -> Option<Vec<String>> {
    (!versions.toolkits.is_empty()).then(|| texts(&versions.toolkits))
}

/// The value of `other_cuda`.
pub fn other_cuda(versions: &Versions) -> Vec<String> {
    let toolkits = built_with(versions);
    let minors: BTreeSet<_> =
        versions.cuda_minors.iter().filter(|version| !toolkits.contains(version)).collect();
    let is_listed = |major: &u32| {
        toolkits.iter().chain(minors.iter().copied()).any(|version| version.major == *major)
    };
    let majors = versions.cuda_majors.iter().filter(|major| !is_listed(major));
    texts(majors).into_iter().chain(texts(&minors)).collect()
}

/// The value of `python`, if the checkout says.
pub fn python(versions: &Versions) -> Option<Vec<String>> {
    let listed: Vec<PythonVersion> = versions.pythons.iter().copied().collect();
    if listed.is_empty() {
        versions.python_floors.first().map(|floor| texts(pythons_from(*floor, versions)))
    } else {
        Some(texts(listed))
    }
}

/// A floor stands for every later Python, up to the last that every cap allows.
fn pythons_from(floor: PythonVersion, versions: &Versions) -> Vec<PythonVersion> {
    match versions.python_ceilings.range(floor..).next() {
        Some(last) if last.major == floor.major => {
            (floor.minor..=last.minor).map(|minor| PythonVersion { minor, ..floor }).collect()
        }
        _ => floor.and_later(),
    }
}

/// Records the newest Pythons that a wheel's classifiers lack, which `render` would otherwise add.
pub fn add_unlisted_pythons(round: &Round<'_>, data: &mut Data) {
    for view in &round.views {
        let rosters = view.comparison.checkout.rosters();
        for (_, product, package) in view.comparison.declared_products(Format::Wheel) {
            let own = rosters.iter().filter(|roster| roster.path == product.path);
            let last = own.flat_map(Roster::pythons).map(|(_, python)| python).max();
            let pythons = view.repo().pythons.iter();
            let unlisted = texts(pythons.filter(|python| last.is_some_and(|last| last < **python)));
            if !unlisted.is_empty() {
                data.set(
                    &below(&view.package_path(package), &["wheel", "unlisted_pythons"]),
                    unlisted,
                );
            }
        }
    }
}
