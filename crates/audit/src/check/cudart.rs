//! The CUDA runtime in the binaries, against the manifest and against the package's own metadata.

use base::finding::{Finding, Severity, list};
use base::packaging::{CUDART, CUDART_DEV, Cudart, RUNTIME_WHEEL, TOOLKIT_WHEEL};
use base::path::name_of;
use base::requirement::{Format, cuda_major_in};
use base::rules::audit::{
    CUDART_MISMATCH, CUDART_UNDERLINKED, CUDART_UNKNOWN, MISSING_CUDART, NEEDLESS_CUDART,
};
use fleet::model::Reason;

use super::site::Site;
use super::{Audited, Built, files_that, named};
use crate::artifact::{Dependency, Linkage};
use crate::cuda;
use crate::soname::{is_runtime, unhashed};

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
    // A dynamic package may hold static files too, so one dynamic file confirms the declaration.
    let is_confirmed = declared == Cudart::Dynamic && !dynamic.is_empty();

    let mut findings = Vec::new();
    if declared != Cudart::Dynamic && !dynamic.is_empty() {
        let fact = format!("{} the shared runtime", files_that(&dynamic, "link"));
        let help = "build without libcudart.so, or declare `cudart: dynamic`";
        findings.push(mismatch(fact).help(help));
    }
    if declared != Cudart::Static && !is_confirmed && !embedded.is_empty() {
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
    if !is_confirmed && !unknown.is_empty() {
        let files = files_that(&unknown, "hold");
        let message = format!(
            "{files} only some of the strings of a static runtime, so `cudart: {declared}` cannot be confirmed"
        );
        let help = "check how the file is linked; if the declaration is right, waive this rule with `allow`";
        findings.push(audited.finding(CUDART_UNKNOWN, message).help(help));
    }
    let callers = artifact.binaries.values().filter(|binary| binary.cudart == Linkage::Underlinked);
    if let Some(call) = callers.flat_map(|binary| &binary.cuda_calls).next() {
        let files = files_that(&underlinked, "call");
        let message = format!("{files} the CUDA runtime (`{call}`) without linking it");
        let help = "link CUDA::cudart_static or CUDA::cudart into that target";
        findings.push(audited.finding(CUDART_UNDERLINKED, message).help(help));
    }
    findings
}

/// Whether installing `dependency` installs the shared runtime.
fn is_runtime_package(built: &Built<'_>, dependency: &Dependency) -> bool {
    if built.format == Format::Conda {
        return dependency.name == CUDART;
    }
    // The manifest may know a third-party wheel that ships the runtime under another name.
    let ships_runtime = || {
        let package = named(built.fleet, Format::Wheel, &dependency.name);
        package.is_some_and(|package| {
            package.repo.is_none() && package.bundled.iter().any(|own| is_runtime(&own.soname))
        })
    };
    cuda::RUNTIME.is_named_by(dependency) || (dependency.name != TOOLKIT_WHEEL && ships_runtime())
}

/// The dependencies that install the runtime. For a wheel, those of its dependencies count too.
fn suppliers<'a>(built: &'a Built<'_>, site: Option<&'a Site<'_>>) -> Vec<&'a Dependency> {
    let all = site.map_or(&built.metadata.dependencies, |site| &site.dependencies);
    all.iter().filter(|dependency| is_runtime_package(built, dependency)).collect()
}

/// `site` is what a wheel's dependencies install, and `None` for a conda package.
pub fn against_metadata(built: &Built<'_>, site: Option<&Site<'_>>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(needless(built).or_else(|| missing(built, site)));
    let copies = built.artifact.files_that_are(Linkage::Runtime);
    if let Some(copy) = copies.first()
        && has_no_use_for_runtime(built)
    {
        let message = format!("no file links the shared runtime, but the package ships {copy}");
        let finding = built.audited.finding(NEEDLESS_CUDART, message).severity(Severity::Warning);
        findings.push(finding.help("leave it out of the package"));
    }
    findings
}

/// Whether `missing-cudart` reports, as an error, that the runtime will not be installed.
pub fn lacks_runtime(built: &Built<'_>, site: Option<&Site<'_>>) -> bool {
    missing(built, site).is_some_and(|finding| finding.severity == Severity::Error)
}

fn must_supply(built: &Built<'_>) -> bool {
    built.package.supplies_cudart && !built.package.over_dynamic[built.format].is_empty()
}

fn has_no_use_for_runtime(built: &Built<'_>) -> bool {
    matches!(built.artifact.cudart(), Linkage::Static | Linkage::None)
        && built.package.cudart[built.format] != Cudart::Dynamic
        && !must_supply(built)
}

/// Each file that needs a runtime which the package does not ship, with the name that it needs.
fn needs<'a>(built: &Built<'a>) -> Vec<(&'a str, &'a str)> {
    // No dependency can provide a copy that auditwheel renamed. That is a missing route instead.
    let is_from_outside = |name: &&String| {
        is_runtime(name_of(name))
            && unhashed(name) == **name
            && !built.libraries.contains_key(name.as_str())
    };
    let files = built.artifact.distinct();
    files
        .filter_map(|(path, binary)| Some((path, &**binary.needed.iter().find(is_from_outside)?)))
        .collect()
}

fn missing(built: &Built<'_>, site: Option<&Site<'_>>) -> Option<Finding> {
    let suppliers = suppliers(built, site);
    if !suppliers.is_empty() {
        return wrong_major(built, &suppliers);
    }
    // Before CUDA 12, conda had the runtime only as part of this package.
    if built.metadata.dependencies.iter().any(|needed| needed.name == "cudatoolkit") {
        return None;
    }
    let files: Vec<_> = needs(built).into_iter().map(|(path, _)| path).collect();
    let cause = match built.format {
        _ if !files.is_empty() => format!("{} the shared runtime", files_that(&files, "need")),
        Format::Conda if must_supply(built) => {
            "`supplies_cudart` is set and a link is dynamic".to_owned()
        }
        _ => return None,
    };
    let finding = |name: &str, rest: &str| {
        let message = format!("{cause}, but the package does not depend on `{name}`{rest}");
        built.audited.finding(MISSING_CUDART, message)
    };
    Some(match site {
        Some(site) => {
            let help = "add that dependency, or vendor the runtime";
            let unseen = site.opaque.iter().filter(|needed| is_built_for_cuda(needed));
            match list(unseen.map(|needed| &needed.name), 3).as_str() {
                "" => finding(RUNTIME_WHEEL, "").help(help),
                names => finding(RUNTIME_WHEEL, &format!("; the audit cannot tell if {names} brings it in"))
                    .severity(Severity::Warning)
                    .help(help),
            }
        }
        None if built.package.conda.is_some() => finding(CUDART, "")
            .help("add it to the recipe's `run`, as `render` does for `cudart: dynamic`"),
        None => finding(CUDART, "").severity(Severity::Warning).help(
            "the fleet does not build this package, so set `supplies_cudart: true` on the packages that need those files to load",
        ),
    })
}

/// Whether a third-party dependency selects CUDA wheels of its own, as `numba-cuda[cu12]` does.
fn is_built_for_cuda(dependency: &Dependency) -> bool {
    let is_major = |extra: &String| cuda_major_in(&format!("-{extra}")).is_some();
    let names_cuda = dependency.name.contains("cuda") || cuda_major_in(&dependency.name).is_some();
    dependency.extras.iter().any(|extra| names_cuda || is_major(extra))
}

fn wrong_major(built: &Built<'_>, suppliers: &[&Dependency]) -> Option<Finding> {
    // The version of another project's wheel says nothing about the CUDA major.
    let major = |supplier: &Dependency| {
        let is_nvidia = built.format == Format::Conda || cuda::RUNTIME.is_named_by(supplier);
        if is_nvidia { supplier.major } else { cuda_major_in(&supplier.name) }
    };
    let supplied: Vec<_> =
        suppliers.iter().map(|supplier| major(supplier)).collect::<Option<_>>()?;
    let (path, needed) = needs(built)
        .into_iter()
        .find(|(_, name)| cuda::major_of(name).is_some_and(|major| !supplied.contains(&major)))?;
    let message = format!(
        "{path} needs {needed}, but `{}` is for CUDA {}",
        suppliers.first()?.name,
        supplied.first()?
    );
    let help = "depend on the runtime of the toolkit that built the package";
    Some(built.audited.finding(MISSING_CUDART, message).help(help))
}

fn needless(built: &Built<'_>) -> Option<Finding> {
    let dependency = *suppliers(built, None).first()?;
    let is_by_hand = built.package.run[built.format].iter().any(|needed| {
        let text = format!("{}[{}]", needed.name, needed.extras.join(","));
        needed.reason == Reason::Declared
            && Dependency::parse(built.format, &text)
                .is_some_and(|own| is_runtime_package(built, &own))
    });
    // A wheel may want the runtime's wheel for its headers, which run-time compilers read.
    if !has_no_use_for_runtime(built) || (is_by_hand && built.format == Format::Wheel) {
        return None;
    }
    let mut name = dependency.name.clone();
    if !dependency.extras.is_empty() {
        name += &format!("[{}]", dependency.extras.join(","));
    }
    let message = format!("no file links the shared runtime, but the package depends on `{name}`");
    let help = match built.format {
        Format::Conda => format!(
            "remove it from `run` and ignore the run export of `{CUDART_DEV}`; if a link needs it, set `supplies_cudart: true`"
        ),
        Format::Wheel => {
            "remove the runtime from the dependencies, or declare it under the wheel's `run`"
                .to_owned()
        }
    };
    let severity = if is_by_hand { Severity::Warning } else { Severity::Error };
    Some(built.audited.finding(NEEDLESS_CUDART, message).severity(severity).help(help))
}
