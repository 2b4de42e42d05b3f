//! Versions that the manifest states twice in different ways, or has yet to state.

use std::collections::BTreeSet;

use base::condition::{CudaVersion, PythonVersion};
use base::finding::{Finding, list};
use base::rules::fleet::{UNDECIDED_PIN, VERSION_MISMATCH};
use fleet::model::{Fleet, Version};

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    [axes(fleet), limited_apis(fleet), undecided(fleet)].concat()
}

fn axes(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = Vec::new();
    let on_axis: BTreeSet<_> = fleet
        .matrix
        .python_values()
        .iter()
        .filter_map(|value| PythonVersion::parse(value))
        .collect();
    let is_only_oldest_known =
        !fleet.lists_every_python && on_axis.first() == fleet.pythons.first();
    if let (Some(at), false) = (
        fleet.pythons_at,
        on_axis.is_empty() || is_only_oldest_known || on_axis.iter().eq(&fleet.pythons),
    ) {
        let message = format!(
            "`python` does not agree with the matrix, which has Python {}",
            list(on_axis.iter().map(ToString::to_string), 8)
        );
        findings.push(
            Finding::new(VERSION_MISMATCH, message)
                .help("list every Python here, and write \"{python}\" as the axis")
                .at(at),
        );
    }
    let tested: Vec<_> =
        fleet.matrix.cuda_values().iter().filter_map(|value| CudaVersion::parse(value)).collect();
    for repo in fleet.repos.iter().filter(|_| !tested.is_empty()) {
        let Some(at) = repo.toolkits_at else { continue };
        let is_fleets = repo.toolkits == fleet.toolkits && repo.other_cuda == fleet.other_cuda;
        for toolkit in repo.toolkits.iter().filter(|toolkit| !tested.contains(toolkit)) {
            let message =
                format!("packages are built with CUDA {toolkit}, which the matrix does not have");
            findings.push(
                Finding::new(VERSION_MISMATCH, message)
                    .help("add it to the axis; `bump cuda` changes both")
                    .at(at),
            );
        }
        for version in tested.iter().filter(|version| is_fleets && !repo.supports_cuda(**version)) {
            let message = format!(
                "the matrix has CUDA {version}, which is in neither `cuda` nor `other_cuda`"
            );
            findings.push(
                Finding::new(VERSION_MISMATCH, message)
                    .help("add it to one of them, or take it off the axis")
                    .at(at),
            );
        }
    }
    findings
}

fn limited_apis(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = Vec::new();
    for repo in fleet.repos.iter().filter(|repo| repo.pythons_at.is_some()) {
        let oldest = repo.oldest_python();
        for package in fleet.packages_of(repo) {
            let Some((tag, at)) =
                package.wheel.as_ref().and_then(|wheel| wheel.py_api.as_ref().zip(wheel.py_api_at))
            else {
                continue;
            };
            if tag
                .strip_prefix("cp3")
                .and_then(|minor| minor.parse::<u32>().ok())
                .is_some_and(|minor| minor != oldest.minor)
            {
                let message = format!("`py_api` is {tag}, but the oldest Python is {oldest}");
                findings.push(
                    Finding::new(VERSION_MISMATCH, message)
                        .help("write `py_api: abi3`, which follows `python`")
                        .package(&package.key)
                        .at(at),
                );
            }
        }
    }
    findings
}

fn undecided(fleet: &Fleet) -> Vec<Finding> {
    let pins = fleet
        .repos
        .iter()
        .map(|repo| &repo.pins)
        .chain([&fleet.pins])
        .flat_map(|pins| [&pins.requirements.conda, &pins.requirements.wheel]);
    let own = fleet.packages.iter().flat_map(|package| [&package.run.conda, &package.run.wheel]);
    let open = pins
        .flatten()
        .chain(own.flatten().filter(|needed| needed.has_own_spec))
        .filter(|needed| needed.version == Version::Undecided);
    let finding = |needed: &fleet::model::Declaration| {
        let when =
            if needed.when.is_always() { String::new() } else { format!(" for {}", needed.when) };
        Finding::new(
            UNDECIDED_PIN,
            format!("the spec of {}{when} has yet to be chosen", needed.key),
        )
        .help("write it in place of `todo`")
        .at(needed.at)
    };
    open.map(finding).collect()
}
