//! A package's name, version and dependencies, from `METADATA` or `info/index.json`.

use std::io;

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};
use serde::Deserialize;

use base::requirement::Format;

use super::budget::Budget;
use super::{corrupt, printable};
use crate::artifact::{Dependency, Metadata};

/// The Pythons that a marker is tried with, as minor versions of Python 3.
const PYTHON_MINORS: std::ops::RangeInclusive<u32> = 10..=20;
/// The marker parser recurses for each parenthesis, so its input is kept short.
const MAX_MARKER_BYTES: usize = 400;

#[derive(Default, Deserialize)]
struct Fields {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    depends: Vec<String>,
}

/// The format that keeps its metadata at `path`, if there is one.
pub fn format_at(path: &str) -> Option<Format> {
    match path.split_once('/')? {
        ("info", "index.json") => Some(Format::Conda),
        (folder, "METADATA") if folder.ends_with(".dist-info") => Some(Format::Wheel),
        _ => None,
    }
}

pub fn parse(format: Format, text: &[u8], budget: &Budget<'_>) -> io::Result<Metadata> {
    let fields = match format {
        Format::Conda => {
            serde_json::from_slice(text).map_err(|error| corrupt(error.to_string()))?
        }
        Format::Wheel => wheel_fields(&String::from_utf8_lossy(text)),
    };
    if fields.name.is_empty() {
        return Err(corrupt("it gives no package name"));
    }
    [&fields.name, &fields.version]
        .into_iter()
        .chain(&fields.depends)
        .try_for_each(|text| budget.keep(text))?;
    let dependencies =
        fields.depends.iter().filter_map(|text| Dependency::parse(format, text)).collect();
    let (name, version) = (printable(fields.name.as_bytes()), printable(fields.version.as_bytes()));
    Ok(Metadata { format, name, version, dependencies })
}

/// Reads the headers, which end at the first empty line and may be folded.
fn wheel_fields(text: &str) -> Fields {
    let unfolded = text.replace("\r\n", "\n").replace("\n ", " ").replace("\n\t", " ");
    let mut fields = Fields::default();
    let headers = unfolded.lines().take_while(|line| !line.is_empty());
    for (key, value) in headers.filter_map(|line| line.split_once(':')) {
        let value = value.trim().to_owned();
        match key.to_ascii_lowercase().as_str() {
            "name" => fields.name = value,
            "version" => fields.version = value,
            "requires-dist" => fields.depends.push(value),
            _ => {}
        }
    }
    fields
}

/// Whether pip installs a dependency on Linux for `arch`, with some Python and no extra asked for.
pub fn is_installed_on(arch: Option<&str>, dependency: &Dependency) -> bool {
    let Some(text) = &dependency.marker else { return true };
    let Some(marker) = parse_marker(text) else {
        return !text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "extra");
    };
    let machines = arch.map_or(vec!["x86_64", "aarch64"], |arch| vec![arch]);
    let holds = |machine, python: &str| {
        let environment = MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: python,
            os_name: "posix",
            platform_machine: machine,
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: python,
            python_version: python,
            sys_platform: "linux",
        });
        environment.is_ok_and(|environment| marker.evaluate(&environment, &[]))
    };
    let mut pythons = PYTHON_MINORS.map(|minor| format!("3.{minor}"));
    pythons.any(|python| machines.iter().any(|machine| holds(machine, &python)))
}

fn parse_marker(text: &str) -> Option<MarkerTree> {
    // No real marker has these, and the parser's arithmetic on offsets and versions is unchecked.
    let has_huge_number = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 18);
    if text.len() > MAX_MARKER_BYTES || !text.is_ascii() || has_huge_number {
        return None;
    }
    text.parse().ok()
}
