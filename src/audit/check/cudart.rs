//! The CUDA runtime in the binaries, against the manifest and against the package's own metadata.

use super::{Audited, Built, files_that};
use crate::audit::artifact::{Dependency, Linkage};
use crate::audit::soname::{is_runtime, unhashed};
use crate::finding::{Finding, Severity};
use crate::model::{CUDART, CUDART_DEV, Cudart, RUNTIME_EXTRA, RUNTIME_WHEEL, Reason};
use crate::path::name_of;
use crate::requirement::{Format, split_cuda_suffix};
use crate::rules::audit::{
    CUDART_MISMATCH, CUDART_UNDERLINKED, CUDART_UNKNOWN, MISSING_CUDART, NEEDLESS_CUDART,
};

pub fn against_declaration(audited: &Audited<'_>) -> Vec<Finding> {
    let Some(declared) = audited.declared() else { return Vec::new() };
    let artifact = audited.artifact;
    let [dynamic, embedded, unknown, underlinked] =
        [Linkage::Dynamic, Linkage::Static, Linkage::Unknown, Linkage::Underlinked]
            .map(|linkage| artifact.files_that_are(linkage));
    let is_unset = audited.package.is_some_and(|package| package.cudart_at.is_none());
    let said = if is_unset { "not set".to_owned() } else { declared.to_string() };
    let mismatch =
        |fact: String| audited.finding(CUDART_MISMATCH, format!("`cudart` is {said}, but {fact}"));
    // A dynamic package may hold static files too, so one dynamic file settles it.
    let is_settled = declared == Cudart::Dynamic && !dynamic.is_empty();

    let mut findings = Vec::new();
    if declared != Cudart::Dynamic && !dynamic.is_empty() {
        let fact = format!("{} the shared runtime", files_that(&dynamic, "link"));
        let help = "build without libcudart.so, or declare `cudart: dynamic`";
        findings.push(mismatch(fact).help(help));
    }
    if declared != Cudart::Static && !is_settled && !embedded.is_empty() {
        let fact = format!("{} a static runtime", files_that(&embedded, "hold"));
        let help = "build without libcudart_static.a, or declare `cudart: static`";
        findings.push(mismatch(fact).help(help));
    }
    // Loose files may be only a part of the package.
    let is_whole = artifact.metadata.is_some() && !artifact.binaries.is_empty();
    if declared == Cudart::Dynamic && is_whole && artifact.cudart() == Linkage::None {
        let finding = mismatch("no file links a CUDA runtime".to_owned());
        let help = "declare `cudart: none`, unless it opens the runtime while it runs";
        findings.push(finding.severity(Severity::Warning).help(help));
    }
    if !is_settled && !unknown.is_empty() {
        let files = files_that(&unknown, "hold");
        let message = format!(
            "{files} only some of the strings of a static runtime, so `cudart: {declared}` cannot be confirmed"
        );
        let help =
            "read the link command; if the declaration is right, waive this rule with `allow`";
        findings.push(audited.finding(CUDART_UNKNOWN, message).help(help));
    }
    if let Some(call) = artifact.binaries.values().find_map(|binary| binary.unresolved.as_ref()) {
        let files = files_that(&underlinked, "call");
        let message = format!("{files} the CUDA runtime (`{call}`) without linking it");
        let help = "link CUDA::cudart_static or CUDA::cudart into that target";
        findings.push(audited.finding(CUDART_UNDERLINKED, message).help(help));
    }
    findings
}

fn is_runtime_package(format: Format, name: &str, extras: &[String]) -> bool {
    match format {
        Format::Conda => name == CUDART,
        Format::Wheel => {
            split_cuda_suffix(name).map_or(name, |(base, _)| base) == RUNTIME_WHEEL
                || extras.iter().any(|extra| extra == RUNTIME_EXTRA)
        }
    }
}

pub fn against_metadata(built: &Built<'_>) -> Vec<Finding> {
    let is_wanted =
        |needed: &&Dependency| is_runtime_package(built.format, &needed.name, &needed.extras);
    let dependency = built.metadata.dependencies.iter().find(is_wanted);
    // Before CUDA 12, conda had the runtime only as part of this package.
    let has_toolkit = built.metadata.dependencies.iter().any(|needed| needed.name == "cudatoolkit");
    let mut findings = Vec::from_iter(match dependency {
        None if has_toolkit => None,
        Some(dependency) => needless(built, dependency).or_else(|| wrong_major(built, dependency)),
        None => missing(built),
    });
    let copies = built.artifact.files_that_are(Linkage::Runtime);
    if let Some(copy) = copies.first().filter(|_| has_no_use_for_runtime(built)) {
        let message = format!("no file links the shared runtime, but the package ships {copy}");
        let finding = built.audited.finding(NEEDLESS_CUDART, message).severity(Severity::Warning);
        findings.push(finding.help("leave it out of the package"));
    }
    findings
}

fn must_supply(built: &Built<'_>) -> bool {
    built.package.supplies_cudart && built.package.over_dynamic[built.format]
}

fn has_no_use_for_runtime(built: &Built<'_>) -> bool {
    matches!(built.artifact.cudart(), Linkage::Static | Linkage::None)
        && built.package.cudart[built.format] != Cudart::Dynamic
        && !must_supply(built)
}

fn missing(built: &Built<'_>) -> Option<Finding> {
    // No dependency provides a renamed copy: without one in the package, that is a missing route.
    let is_wanting = |name: &String| {
        is_runtime(name_of(name))
            && unhashed(name) == **name
            && !built.libraries.contains_key(&**name)
    };
    let wanting =
        built.artifact.distinct().filter(|(_, binary)| binary.needed.iter().any(is_wanting));
    let files: Vec<_> = wanting.map(|(path, _)| path).collect();
    let cause = match built.format {
        _ if !files.is_empty() => format!("{} the shared runtime", files_that(&files, "need")),
        Format::Conda if must_supply(built) => "`supplies_cudart` applies".to_owned(),
        _ => return None,
    };
    let finding = |name: &str| {
        let message = format!("{cause}, but the package does not depend on `{name}`");
        built.audited.finding(MISSING_CUDART, message)
    };
    Some(match built.format {
        Format::Wheel => finding(RUNTIME_WHEEL).help("add that dependency, or vendor the runtime"),
        Format::Conda if built.package.conda.is_some() => finding(CUDART)
            .help("add it to the recipe's `run`, as `render` does for `cudart: dynamic`"),
        Format::Conda => finding(CUDART).severity(Severity::Warning).help(
            "others build this package: say `supplies_cudart: true` on the packages that need those files to load",
        ),
    })
}

fn wrong_major(built: &Built<'_>, dependency: &Dependency) -> Option<Finding> {
    let supplied = dependency.major?;
    let is_other = |name: &&String| {
        let major = name.strip_prefix("libcudart.so.").and_then(|major| major.parse::<u32>().ok());
        major.is_some_and(|major| major != supplied) && !built.libraries.contains_key(name.as_str())
    };
    let mut binaries = built.artifact.distinct();
    let (path, needed) =
        binaries.find_map(|(path, binary)| Some((path, binary.needed.iter().find(is_other)?)))?;
    let message =
        format!("{path} needs {needed}, but `{}` is for CUDA {supplied}", dependency.name);
    let help = "depend on the runtime of the toolkit that built the package";
    Some(built.audited.finding(MISSING_CUDART, message).help(help))
}

fn needless(built: &Built<'_>, dependency: &Dependency) -> Option<Finding> {
    let is_by_hand = built.package.run[built.format].iter().any(|needed| {
        needed.reason == Reason::Declared
            && is_runtime_package(built.format, &needed.name, &needed.extras)
    });
    // The runtime wheel also has the headers that run-time compilers read.
    if !has_no_use_for_runtime(built) || (is_by_hand && built.format == Format::Wheel) {
        return None;
    }
    let extra =
        if dependency.extras.is_empty() { String::new() } else { format!("[{RUNTIME_EXTRA}]") };
    let message = format!(
        "no file links the shared runtime, but the package depends on `{}{extra}`",
        dependency.name
    );
    let help = match built.format {
        Format::Conda => format!(
            "remove it from `run` and ignore the run export of `{CUDART_DEV}`; if a link needs it, say `supplies_cudart: true`"
        ),
        Format::Wheel => "remove the dependency, or declare it under the wheel's `run`".to_owned(),
    };
    let severity = if is_by_hand { Severity::Warning } else { Severity::Error };
    Some(built.audited.finding(NEEDLESS_CUDART, message).severity(severity).help(help))
}
