//! Artifacts that put a shared runtime into a process with a static one.

use std::collections::{BTreeSet, HashSet};

use base::finding::{Finding, Severity, list};
use base::rules::fleet::MIXED_CUDART;
use fleet::model::{Fleet, PackageId};

use super::{Audited, files_that};
use crate::artifact::{Libraries, Linkage, is_vendored};

const MOST_PACKAGES: usize = 40;

pub fn check(fleet: &Fleet, all: &[Audited<'_>]) -> Vec<Finding> {
    let linkages: Vec<_> = all.iter().map(|audited| audited.artifact.cudart()).collect();
    if !linkages.contains(&Linkage::Dynamic) {
        return Vec::new();
    }
    let processes = processes(fleet, all);
    let mut findings = Vec::new();
    for (index, shared) in
        all.iter().enumerate().filter(|(index, _)| linkages[*index] == Linkage::Dynamic)
    {
        let company = processes.iter().filter(|process| process.contains(&index)).flatten();
        let met: BTreeSet<_> = company
            .filter(|other| linkages[**other] == Linkage::Static)
            .filter(|other| shared.package.or(all[**other].package).is_some())
            .collect();
        // Relate the finding to the package that links this one, as `lint` does, so that one waiver
        // covers both commands.
        let links_it = |other: &usize| {
            let Some((user, used)) = all[*other].package.zip(shared.package) else { return false };
            all[*other].formats().any(|format| user.links[format].contains(&used.id))
        };
        let Some(&&nearest) = met.iter().min_by_key(|other| !links_it(other)) else { continue };
        // If the dynamic package is the one on top, no other package loses its compatibility.
        let is_above = met.iter().all(|other| processes[index].contains(other));
        let labels: BTreeSet<_> = met.iter().map(|other| all[**other].label()).collect();
        let message = format!(
            "{} the shared runtime into a process with the static one of {}",
            files_that(&shared.artifact.files_that_are(Linkage::Dynamic), "bring"),
            list(labels, MOST_PACKAGES)
        );
        let help = format!(
            "that process loses CUDA minor version compatibility until {} links the runtime statically",
            shared.label()
        );
        let severity = if is_above { Severity::Note } else { Severity::Warning };
        let finding = shared.finding(MIXED_CUDART, message).severity(severity).help(help);
        findings.push(finding.related(all[nearest].label()));
    }
    findings
}

/// For each artifact, the indexes of all that are loaded when it is used, including its own.
fn processes(fleet: &Fleet, all: &[Audited<'_>]) -> Vec<BTreeSet<usize>> {
    let uses = |user: &Audited<'_>| -> Vec<usize> {
        let binaries = user.artifact.binaries.values();
        let needed: HashSet<_> = binaries
            .flat_map(|binary| &binary.needed)
            .filter(|name| !user.libraries.contains_key(name.as_str()))
            .collect();
        let linked = linked(fleet, user);
        let is_used = |index: &usize| {
            let other = &all[*index];
            user.artifact.is_compatible_with(other.artifact)
                && (needed.iter().any(|name| offers(&other.libraries, name))
                    || other.package.is_some_and(|package| linked.contains(&package.id))
                    || depends_on(user, other))
        };
        (0..all.len()).filter(is_used).collect()
    };
    let edges: Vec<_> = all.iter().map(uses).collect();
    let reach = |start: usize| {
        let (mut reached, mut pending) = (BTreeSet::from([start]), vec![start]);
        while let Some(next) = pending.pop() {
            let usable = edges[next]
                .iter()
                .filter(|to| all[start].artifact.is_compatible_with(all[**to].artifact));
            pending.extend(usable.filter(|to| reached.insert(**to)));
        }
        reached
    };
    (0..all.len()).map(reach).collect()
}

/// A vendored copy serves only the wheel that it is in.
fn offers(libraries: &Libraries<'_>, name: &str) -> bool {
    libraries.get(name).is_some_and(|(path, _)| !is_vendored(path))
}

/// Everything that an artifact links according to the manifest, even through packages not in this run.
fn linked(fleet: &Fleet, audited: &Audited<'_>) -> HashSet<PackageId> {
    let below = audited
        .formats()
        .flat_map(|format| audited.package.map(|package| fleet.links_below(format, package)));
    below.flatten().map(|package| package.id).collect()
}

fn depends_on(user: &Audited<'_>, other: &Audited<'_>) -> bool {
    let both = user.artifact.metadata.as_ref().zip(other.artifact.metadata.as_ref());
    both.is_some_and(|(user, other)| {
        let name = other.format.canonical(&other.name);
        user.dependencies.iter().any(|needed| needed.name == name)
    })
}
