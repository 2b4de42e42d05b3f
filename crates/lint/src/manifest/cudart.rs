//! Static and shared CUDA runtimes that meet in one process.

use std::cmp::Reverse;

use base::finding::Finding;
use base::packaging::{CUDART, Cudart};
use base::requirement::Format;
use base::rules::fleet::{MIXED_CUDART, STALE_CUDART};
use fleet::model::{Fleet, Package, Reason};

const MOST_NAMED: usize = 40;

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let mut findings: Vec<_> =
        Format::ALL.into_iter().flat_map(|format| mixed(fleet, format)).collect();
    findings.extend(fleet.packages.iter().flat_map(stale));
    findings
}

fn mixed(fleet: &Fleet, format: Format) -> Vec<Finding> {
    // A package without a runtime hands the problem on, from a static one above to a dynamic one below.
    let mut acts_static: Vec<_> =
        fleet.packages.iter().map(|package| package.cudart[format] == Cudart::Static).collect();
    let mut from_the_top: Vec<_> = fleet.packages.iter().collect();
    from_the_top.sort_by_key(|package| Reverse(package.depth));
    for package in from_the_top {
        for &link in &package.links[format] {
            acts_static[link] |=
                acts_static[package.id] && fleet.packages[link].cudart[format] == Cudart::None;
        }
    }

    let dependents = fleet.dependents(format);
    let mut findings = Vec::new();
    for package in
        fleet.packages.iter().filter(|package| acts_static[package.id] && package.exists_in(format))
    {
        for dynamic in package.links[format]
            .iter()
            .map(|&id| &fleet.packages[id])
            .filter(|link| link.cudart[format] == Cudart::Dynamic)
        {
            let above = dependents.at_and_above([package.id]).map(|id| &fleet.packages[id]);
            let mut losers: Vec<_> = above
                .filter(|above| above.cudart[format] != Cudart::Dynamic)
                .map(|above| &*above.key)
                .take(MOST_NAMED + 1)
                .collect();
            if let Some(last) = losers.get_mut(MOST_NAMED) {
                *last = "and more";
            }
            let role = if package.cudart[format] == Cudart::Static {
                "static"
            } else {
                "under a static package"
            };
            let message = format!(
                "{format}: {} ({role}) links {} (dynamic), so these lose CUDA minor version compatibility: {}",
                package.key,
                dynamic.key,
                losers.join(", ")
            );
            let finding = Finding::new(MIXED_CUDART, message).help(format!(
                "link the runtime statically in {}, then declare it `cudart: static`",
                dynamic.key
            ));
            findings.push(
                finding
                    .package(&dynamic.key)
                    .related(&package.key)
                    .at(dynamic.cudart_at.unwrap_or(dynamic.at)),
            );
        }
    }
    findings
}

fn stale(package: &Package) -> Vec<Finding> {
    let key = &package.key;
    let mut findings = Vec::new();
    if let Some(runtime) =
        package.vendored_cudart().filter(|_| package.cudart.wheel != Cudart::Dynamic)
    {
        let message =
            format!("{key} does not link the shared runtime, but still vendors `{runtime}`");
        findings.push(
            Finding::new(STALE_CUDART, message)
                .help("remove it from `vendored`")
                .package(key)
                .at(runtime.at),
        );
    }
    let by_hand = package
        .run
        .conda
        .iter()
        .find(|needed| needed.reason == Reason::Declared && needed.name == CUDART);
    if let Some(needed) = by_hand.filter(|_| package.cudart.conda != Cudart::Dynamic) {
        let message =
            format!("{key} does not link the shared runtime, but lists `{CUDART}` by hand");
        let help = "remove it; if a link needs it, say `supplies_cudart: true`";
        findings.push(Finding::new(STALE_CUDART, message).help(help).package(key).at(needed.at));
    }
    findings
}
