//! Environment markers, evaluated for CPython on Linux.

use std::str::FromStr;

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};

use crate::condition::{Arch, PythonVersion};

/// Whether a marker holds on `arch`. `None` if the answer differs between `pythons`, or depends on
/// something that only the installing machine knows.
pub fn admits(marker: &str, arch: Arch, pythons: &[PythonVersion]) -> Option<bool> {
    const UNKNOWABLE: [&str; 3] = ["extra", "platform_release", "platform_version"];
    // The parser recurses into parentheses.
    if marker.len() > 1000 || crate::text::words(marker).any(|word| UNKNOWABLE.contains(&word)) {
        return None;
    }
    let tree = MarkerTree::from_str(marker).ok()?;
    let holds = |python: &PythonVersion, patch: u32| {
        let full = format!("{python}.{patch}");
        let environment = MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full,
            os_name: "posix",
            platform_machine: &arch.to_string(),
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full,
            python_version: &python.to_string(),
            sys_platform: "linux",
        });
        Some(tree.evaluate(&environment.ok()?, &[]))
    };
    let mut answers = pythons.iter().flat_map(|python| [holds(python, 0), holds(python, 99)]);
    let first = answers.next()??;
    answers.all(|answer| answer == Some(first)).then_some(first)
}
