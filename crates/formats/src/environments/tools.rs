//! The requirement tables of uv and pixi, in `pyproject.toml` or in the tool's own file.

use base::condition::{Arch, Grid};
use base::finding::Finding;
use base::packaging::PYPROJECT_FILE;
use base::path::name_of;
use base::requirement::Format;
use base::text::{Obstacle, Splice, line_number};

use super::{in_its_cells, list};
use crate::pyproject::Pyproject;
use crate::{FileFormat, Holds, Site, Syntax};

const UV_ARRAYS: [&str; 4] = [
    "dev-dependencies",
    "constraint-dependencies",
    "override-dependencies",
    "build-constraint-dependencies",
];

const PIXI_TABLES: [(&str, Format); 5] = [
    ("dependencies", Format::Conda),
    ("host-dependencies", Format::Conda),
    ("build-dependencies", Format::Conda),
    ("run-dependencies", Format::Conda),
    ("pypi-dependencies", Format::Wheel),
];

struct ToolTables(Pyproject);

pub(super) fn has_path(path: &str) -> bool {
    [PYPROJECT_FILE, "uv.toml", "pixi.toml"].contains(&name_of(path))
}

pub(super) fn parse(path: &str, text: String) -> Result<Box<dyn FileFormat>, Finding> {
    Ok(Box::new(ToolTables(Pyproject::parse(path, text)?)))
}

/// The architectures of ours that a pixi target stands for.
fn architectures(target: &str) -> &'static [Arch] {
    match target {
        "linux" | "unix" => &Arch::ALL,
        "linux-64" => &[Arch::X86_64],
        "linux-aarch64" => &[Arch::Aarch64],
        _ => &[],
    }
}

impl ToolTables {
    /// The keys that lead to a tool's settings.
    fn keys_of_tool(&self, tool: &'static str) -> Vec<&str> {
        if name_of(&self.0.path) == format!("{tool}.toml") {
            Vec::new()
        } else {
            vec!["tool", tool]
        }
    }

    fn uv_sites(&self, array: &str) -> Vec<Site> {
        let (file, keys) = (&self.0, [&self.keys_of_tool("uv")[..], &[array]].concat());
        let list = list(&file.path, Syntax::Pip, &[array, "uv"]);
        let sites = file.strings(&keys).into_iter().filter_map(|(text, range)| {
            let (quotes, line) =
                (file.quotes_at(range.start), line_number(file.text(), range.start));
            Site::of_text(
                &list,
                Format::Wheel,
                text,
                (range.clone(), quotes, line),
                (range.start, 0),
            )
        });
        sites.collect()
    }

    /// The keys of each table that may hold dependency tables, with a label and its architectures.
    fn pixi_scopes(&self) -> Vec<(Vec<&str>, &str, &'static [Arch])> {
        let root = self.keys_of_tool("pixi");
        let features = [&root[..], &["feature"]].concat();
        let mut owners = vec![([&root[..], &["package"]].concat(), "package"), (root, "default")];
        for name in self.0.keys_of(&features) {
            owners.push(([&features[..], &[name]].concat(), name));
        }
        let mut scopes = Vec::new();
        for (keys, label) in owners {
            let targets = [&keys[..], &["target"]].concat();
            for target in self.0.keys_of(&targets) {
                scopes.push(([&targets[..], &[target]].concat(), label, architectures(target)));
            }
            scopes.push((keys, label, &Arch::ALL[..]));
        }
        scopes
    }

    /// An entry is `name = "spec"` or `name = {version = "spec"}`. A path or URL has no spec.
    fn pixi_sites(&self, table: &[&str], format: Format, label: &str) -> Vec<Site> {
        let syntax = if format == Format::Conda { Syntax::Conda } else { Syntax::Pip };
        let (file, list) = (&self.0, list(&self.0.path, syntax, &[label, "pixi"]));
        let site = |name: &str| {
            let entry = file.get(&[table, &[name]].concat())?;
            let spec = entry.get("version").unwrap_or(entry);
            let (text, range) = (format!("{name} {}", spec.as_str()?), spec.span()?);
            let (quotes, line) =
                (file.quotes_at(range.start), line_number(file.text(), range.start));
            let mut site = Site::of_text(
                &list,
                format,
                &text,
                (range.clone(), quotes, line),
                (range.start, 0),
            )?;
            if let Ok(slot) = &mut site.slot {
                slot.holds = Holds::Variable { before: String::new(), after: String::new() };
            }
            Some(site)
        };
        file.keys_of(table).into_iter().filter_map(site).collect()
    }
}

impl FileFormat for ToolTables {
    fn path(&self) -> &str {
        &self.0.path
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        self.0.apply(splices)
    }

    fn sites(&self, grid: &Grid) -> Vec<Site> {
        let of_uv = UV_ARRAYS.iter().flat_map(|array| self.uv_sites(array));
        let mut sites: Vec<_> = of_uv.flat_map(|site| in_its_cells(site, grid)).collect();
        for (keys, label, architectures) in self.pixi_scopes() {
            let mut grid = grid.clone();
            grid.cells.retain(|cell| architectures.contains(&cell.arch));
            for (table, format) in PIXI_TABLES {
                let listed = self.pixi_sites(&[&keys[..], &[table]].concat(), format, label);
                sites.extend(listed.into_iter().flat_map(|site| in_its_cells(site, &grid)));
            }
        }
        sites
    }
}
