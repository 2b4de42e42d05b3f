//! A package's name, version and dependencies, from `METADATA` or `info/index.json`.

use std::io;

use serde::Deserialize;

use super::budget::Budget;
use super::{corrupt, printable};
use crate::audit::artifact::{Dependency, Metadata};
use crate::requirement::{Format, Parts, clauses, split_cuda_suffix};

#[derive(Default, Deserialize)]
struct Fields {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    depends: Vec<String>,
}

/// The format whose metadata is at `path`, if any's is.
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
    let dependencies = fields.depends.iter().filter_map(|text| dependency(format, text)).collect();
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

fn dependency(format: Format, text: &str) -> Option<Dependency> {
    let without_channel = text.rsplit("::").next().filter(|_| format == Format::Conda);
    let parts = Parts::split(without_channel.unwrap_or(text))?;
    let mut words = parts.marker.unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    (!words.any(|word| word == "extra")).then(|| Dependency {
        name: format.canonical(parts.name),
        extras: parts.extras.iter().map(|extra| format.canonical(extra)).collect(),
        major: split_cuda_suffix(parts.name).map(|(_, major)| major).or(only_major(parts.spec)),
    })
}

/// 12 for `>=12.9,<13.0a0` and for `==12.*`.
fn only_major(spec: &str) -> Option<u32> {
    let numbers = |version: &str| {
        let mut parts = version.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
        Some((parts.next()?.ok()?, parts.next().and_then(Result::ok).unwrap_or(0)))
    };
    let bounds: Vec<_> = clauses(spec)
        .filter_map(|(operator, version)| Some((operator, numbers(version)?)))
        .collect();
    let (_, (major, _)) = *bounds.iter().find(|(operator, _)| !operator.starts_with(['<', '!']))?;
    let is_ceiling = |&(operator, version): &(&str, (u32, u32))| match operator {
        "<" => version <= (major.saturating_add(1), 0),
        "<=" => version.0 == major,
        _ => !operator.starts_with(['>', '!']),
    };
    (!spec.contains('|') && bounds.iter().any(is_ceiling)).then_some(major)
}
