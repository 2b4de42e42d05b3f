//! The lists of `dependencies.yaml`, beside the selectors that choose them.

use base::condition::Arch;
use base::finding::Finding;
use base::requirement::names::platform_arch;
use base::requirement::{Format, cuda_major_in, split_cuda_suffix};
use base::rules::checkout::{UNGUARDED_SUFFIX, UNREACHABLE_LIST, WRONG_TARGET};
use formats::dependencies::{Context, Dependencies, PackageList};
use formats::pyproject::Pyproject;
use formats::{Role, Site};

use super::Check;

/// The matrix key that asks for names with `-cuNN`.
pub(super) const SUFFIXED: &str = "cuda_suffixed";
/// The matrix key that asks for NVIDIA's wheels of the toolkit.
pub(super) const CUDA_WHEELS: &str = "use_cuda_wheels";

impl Check<'_> {
    pub(super) fn lists(&self) -> Vec<Finding> {
        let checkout = self.paired.checkout;
        let mut findings: Vec<_> = self.sites().filter_map(of_other_arch).collect();
        for file in &checkout.dependency_files {
            findings.extend((0..file.lists.len()).filter_map(|list| unreachable(file, list)));
            let has_plain_builds = file.mentions(SUFFIXED)
                || checkout.pyprojects.iter().any(Pyproject::builds_suffixed);
            for site in self.sites_in(file).filter(|site| site.format == Format::Wheel) {
                let Some(major) = named_major(site) else { continue };
                findings.extend(of_other_major(file, site, major));
                if has_plain_builds && is_chosen_for_plain_build(file, site.entry.0) {
                    findings.extend(self.unguarded(file, site, major));
                }
            }
        }
        findings
    }

    fn unguarded(&self, file: &Dependencies, site: &Site, major: u32) -> Option<Finding> {
        // cupy and NVIDIA's wheels have no name without a CUDA major, so every build needs one.
        let plain = match split_cuda_suffix(&site.name) {
            Some((plain, _)) if plain.starts_with("nvidia-") => return None,
            Some((plain, _)) => {
                let is_plain = |other: &Site| {
                    Format::Wheel.canonical(&other.name) == Format::Wheel.canonical(plain)
                };
                (self.sites_in(file).any(is_plain) || self.follows_releases(site))
                    .then_some(plain)?
            }
            None if cuda_major_in(&site.name).is_some() => return None,
            None => &site.name,
        };
        let group = &file.groups[file.group_of(site.entry.0)].name;
        let message = format!(
            "`{}` is for CUDA {major}, but its list in `{group}` is also chosen when `{SUFFIXED}` is not \"true\"",
            site.text
        );
        let help = format!(
            "add `{SUFFIXED}: \"true\"` to the list's selector, and give plain `{plain}` to the list with no selector"
        );
        let finding = Finding::new(UNGUARDED_SUFFIX, message).help(help);
        Some(finding.about(format!("{group} {}", site.identity)).in_file(&file.path, site.line))
    }
}

/// The CUDA major of `rmm-cu13`, `cupy-cuda13x` or `numba-cuda[cu13]`.
fn named_major(site: &Site) -> Option<u32> {
    let in_extras = || {
        let extras = if site.text.contains('[') { site.extras() } else { Vec::new() };
        extras.iter().find_map(|extra| cuda_major_in(&format!("-{extra}")))
    };
    cuda_major_in(&site.name).or_else(in_extras)
}

/// Whether a build that asks neither for suffixes nor for NVIDIA's wheels may get a list.
fn is_chosen_for_plain_build(file: &Dependencies, index: usize) -> bool {
    let list = &file.lists[index];
    let section = &file.sections[list.section];
    let example = |pattern: &str| pattern.replace('*', "0");
    let is_chosen_with = |cuda_of: &PackageList| {
        let mut context = Context::from_iter(
            cuda_of.pattern("cuda").map(|pattern| ("cuda".to_owned(), example(pattern))),
        );
        context.extend(list.selector.iter().map(|(key, pattern)| (key.clone(), example(pattern))));
        context.extend([SUFFIXED, CUDA_WHEELS].map(|key| (key.to_owned(), "false".to_owned())));
        file.choose(section, &context) == Some(index)
    };
    file.lists[section.lists.clone()].iter().any(is_chosen_with)
}

fn of_other_major(file: &Dependencies, site: &Site, major: u32) -> Option<Finding> {
    let list = &file.lists[site.entry.0];
    let is_one_major = list.pattern("cuda")?.contains('.');
    let chosen_for = list.cuda().filter(|cuda| is_one_major && cuda.major != major)?.major;
    let message =
        format!("`{}` is for CUDA {major}, but its list is for CUDA {chosen_for}", site.text);
    let help = format!("name the package for CUDA {chosen_for}, or correct the selector");
    Some(Finding::new(WRONG_TARGET, message).help(help).in_file(&file.path, site.line))
}

fn of_other_arch(site: &Site) -> Option<Finding> {
    let named = platform_arch(&site.name)?;
    let arch: Arch = site.cells.first()?.arch;
    let is_installed = !matches!(site.role(), Role::IgnoredName | Role::IgnoredPackage);
    if !site.is_certain || !is_installed || site.cells.iter().any(|cell| cell.arch == named) {
        return None;
    }
    let message = format!("`{}` is for {named}, but it is listed only for {arch}", site.shown());
    let help = format!("name the package for {arch}, unless this is meant to cross-compile");
    Some(Finding::new(WRONG_TARGET, message).help(help).in_file(site.path(), site.line))
}

fn unreachable(file: &Dependencies, index: usize) -> Option<Finding> {
    let (list, hider) = (&file.lists[index], file.hider_of(index)?);
    let message = format!(
        "the list of `{}` with {} is never chosen, because the one with {} ({}:{}) always wins",
        file.groups[file.group_of(index)].name,
        list.shown(),
        hider.shown(),
        file.path,
        hider.line
    );
    let help = "correct the selector, or put the narrower one first: the generator takes the first that matches";
    Some(Finding::new(UNREACHABLE_LIST, message).help(help).in_file(&file.path, list.line))
}
