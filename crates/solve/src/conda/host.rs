//! A machine as conda sees it: its virtual packages, and the builds that can run on it.

use std::collections::HashMap;
use std::str::FromStr;

use rattler_conda_types::package::BuildString;
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, PackageName, PackageRecord, ParseStrictness, Version,
};

use base::packaging::CUDA_VERSION;

use crate::machine::{GLIBC, Machine};

/// The kernel of the oldest systems that have that C library.
const LINUX: &str = "4.18";
/// No Python has more patch releases, and no CUDA major more minors.
const MOST_IN_SERIES: u32 = 40;

pub struct Host {
    pub virtual_packages: Vec<GenericVirtualPackage>,
    /// For each package that the machine decides, the versions that it may have.
    versions: HashMap<String, Vec<Version>>,
    /// What the build string of a free-threaded Python ends in.
    free_threaded_tag: String,
    /// Whether the machine meets each requirement that has been looked at. Few are different.
    known: HashMap<String, bool>,
}

impl Host {
    pub fn new(machine: Machine) -> Self {
        let (cuda, arch) = (machine.cuda.to_string(), machine.arch.to_string());
        let glibc = format!("{}.{}", GLIBC.0, GLIBC.1);
        let described = [
            ("__unix", "0", "0"),
            ("__linux", LINUX, "0"),
            ("__glibc", &glibc, "0"),
            ("__cuda", &cuda, "0"),
            ("__archspec", "1", &arch),
        ];
        let package = |(name, version, build): (&str, &str, &str)| {
            Some(GenericVirtualPackage {
                name: PackageName::new_unchecked(name),
                version: Version::from_str(version).ok()?,
                build_string: BuildString::new_unchecked(build),
            })
        };
        let virtual_packages: Vec<_> = described.into_iter().filter_map(package).collect();
        let series = |start: String| {
            let all = (0..MOST_IN_SERIES).map(|last| format!("{start}.{last}"));
            all.filter_map(|text| Version::from_str(&text).ok()).collect::<Vec<_>>()
        };
        let mut versions: HashMap<_, _> = virtual_packages
            .iter()
            .map(|own| (own.name.as_normalized().to_owned(), vec![own.version.clone()]))
            .collect();
        for name in ["python", "python_abi"] {
            versions.insert(name.to_owned(), series(machine.python.to_string()));
        }
        versions.insert(CUDA_VERSION.to_owned(), series(machine.cuda.major.to_string()));
        let free_threaded_tag = format!("cp{}t", machine.python.tag());
        Self { virtual_packages, versions, free_threaded_tag, known: HashMap::new() }
    }

    /// Whether a build is for the machine's Python, CUDA major and system.
    pub fn can_run(&mut self, record: &PackageRecord) -> bool {
        let is_of_series = |name: &str, depth: usize| {
            let series = self.versions[name][0].with_segments(..depth);
            series.is_some_and(|series| record.version.starts_with(&series))
        };
        let is_right_one = match record.name.as_normalized() {
            // A free-threaded Python has extensions of its own, which the fleet does not build.
            name @ ("python" | "python_abi") => {
                is_of_series(name, 2) && !record.build.as_str().ends_with(&self.free_threaded_tag)
            }
            name @ CUDA_VERSION => is_of_series(name, 1),
            _ => true,
        };
        is_right_one && self.unmet(record).is_none()
    }

    /// A requirement of the build that the machine does not meet.
    pub fn unmet<'a>(&mut self, record: &'a PackageRecord) -> Option<&'a String> {
        record.depends.iter().find(|text| {
            if !["python", "__", CUDA_VERSION].iter().any(|start| text.starts_with(start)) {
                return false;
            }
            if let Some(is_met) = self.known.get(*text) {
                return !is_met;
            }
            let is_met = self.meets(text);
            self.known.insert((*text).clone(), is_met);
            !is_met
        })
    }

    /// Where this cannot tell, the solver does.
    fn meets(&self, text: &str) -> bool {
        let Ok(spec) = MatchSpec::from_str(text, ParseStrictness::Lenient) else { return true };
        let name = PackageName::normalized_name_from_matchspec_str(text);
        match (self.versions.get(&*name), &spec.version) {
            _ if text.contains('[') => true,
            (Some(versions), Some(wanted)) => {
                versions.iter().any(|version| wanted.matches(version))
            }
            (Some(_), None) => true,
            (None, _) => !name.starts_with("__"),
        }
    }
}
