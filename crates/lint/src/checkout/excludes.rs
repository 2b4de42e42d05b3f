//! What a wheel script fails to keep auditwheel from copying in. Scripts are never edited.

use base::finding::{Finding, list};
use base::packaging::EXCLUDES_FILE;
use base::rules::checkout::MISSING_EXCLUDE;
use fleet::model::{Fleet, Library, Package, Repo};
use formats::scripts::{Repair, Scripts};

/// How a package's wheel is repaired, unless that is by the generated list or not at all.
pub fn repair_by_hand<'a>(
    scripts: &'a Scripts,
    fleet: &Fleet,
    repo: &Repo,
    package: &Package,
) -> Option<Repair<'a>> {
    let wheel = package.wheel.as_ref()?;
    let wheels = fleet.packages_of(repo).iter().filter_map(|package| package.wheel.as_ref());
    let all: Vec<_> = wheels.map(|wheel| &*wheel.name).collect();
    scripts.repair(&wheel.path, &wheel.name, &all).filter(|repair| !repair.reads_list)
}

/// A finding for those of `links` none of whose libraries the script excludes, and for the shared
/// runtime if the wheel `shares_runtime`.
pub fn unexcluded<'a>(
    repair: &Repair<'_>,
    package: &Package,
    links: impl IntoIterator<Item = &'a Package>,
    shares_runtime: bool,
) -> Option<Finding> {
    const RUNTIME: &str = "libcudart.so.*";
    let is_settled =
        |library: &Library| repair.excludes(&library.soname) || package.vendors(library);
    let is_open = |link: &&Package| !link.bundled.iter().any(is_settled);
    let libraries: Vec<_> = links
        .into_iter()
        .filter(is_open)
        .filter_map(|link| Some(&*link.bundled.first()?.soname))
        .chain((shares_runtime && !repair.excludes_name(RUNTIME)).then_some(RUNTIME))
        .collect();
    let message = format!(
        "the links of {} lead to {}, which its wheel script does not exclude",
        package.key,
        list(&libraries, 12)
    );
    let help = format!(
        "auditwheel copies in whatever a binary needs: add `--exclude`, or pass it the lines of {EXCLUDES_FILE}; if no binary needs it, it is not a link"
    );
    (!libraries.is_empty()).then(|| {
        Finding::new(MISSING_EXCLUDE, message)
            .help(help)
            .package(&package.key)
            .in_file(repair.path, repair.line)
    })
}
