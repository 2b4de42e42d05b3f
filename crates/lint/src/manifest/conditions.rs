//! Conditional dependencies, tried in every configuration.

use indexmap::IndexMap;

use base::condition::Cell;
use base::finding::{Finding, list};
use base::requirement::Format;
use base::rules::fleet::{CONDITION_GAP, CONDITION_NEVER, CONDITION_OVERLAP};
use fleet::model::{Declaration, Fleet, Package, Reason};

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = Vec::new();
    for repo in &fleet.repos {
        let mut cells = [repo.cells(), fleet.matrix.cells()].concat();
        cells.sort_unstable();
        cells.dedup();
        for package in fleet.packages_of(repo) {
            for format in package.formats() {
                let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
                for needed in package.run[format]
                    .iter()
                    .filter(|needed| matches!(needed.reason, Reason::Link | Reason::Declared))
                {
                    let key =
                        needed.target.map_or(&needed.key, |target| &fleet.packages[target].key);
                    by_key.entry(key).or_default().push(needed);
                }
                for (key, entries) in by_key {
                    let check = Check { package, format, key, entries: &entries, cells: &cells };
                    let found = [check.never(), check.gap(), check.overlap()];
                    findings.extend(
                        found.into_iter().flatten().map(|finding| finding.package(&package.key)),
                    );
                }
            }
        }
    }
    findings
}

/// The entries that one package has for one dependency.
struct Check<'a> {
    package: &'a Package,
    format: Format,
    key: &'a str,
    entries: &'a [&'a Declaration],
    cells: &'a [Cell],
}

impl Check<'_> {
    fn holding(&self, cell: Cell) -> impl Iterator<Item = &Declaration> {
        self.entries.iter().copied().filter(move |entry| entry.when.holds(cell))
    }

    fn never(&self) -> Option<Finding> {
        let entry = self
            .entries
            .iter()
            .find(|entry| !self.cells.iter().any(|cell| entry.declared_when.holds(*cell)))?;
        let message = format!(
            "{} needs {} only with {}, which is never built or tested",
            self.package.key, self.key, entry.declared_when
        );
        Some(
            Finding::new(CONDITION_NEVER, message)
                .help("remove the entry, or add that version to `cuda`")
                .at(entry.at),
        )
    }

    /// A pin or name that lacks a CUDA major, or a condition that covers only part of one.
    fn gap(&self) -> Option<Finding> {
        let is_covered = |cell: Cell| self.holding(cell).next().is_some();
        let is_wanted = |cell: Cell| {
            let same_build =
                |other: &&Cell| (other.cuda.major, other.arch) == (cell.cuda.major, cell.arch);
            self.entries.iter().any(|entry| entry.declared_when.holds(cell))
                || self.cells.iter().filter(same_build).any(|other| is_covered(*other))
        };
        let gaps: Vec<_> =
            self.cells.iter().filter(|cell| !is_covered(**cell) && is_wanted(**cell)).collect();
        let first = self.entries.first().filter(|_| !gaps.is_empty())?;
        let cells = list(gaps.iter().map(ToString::to_string), 4);
        let message = format!(
            "{}: {} has no dependency on {} for {cells}",
            self.format, self.package.key, self.key
        );
        Some(
            Finding::new(CONDITION_GAP, message)
                .help("widen the condition, or add an entry, pin or name for that version")
                .at(first.at),
        )
    }

    fn overlap(&self) -> Option<Finding> {
        let (cell, second) =
            self.cells.iter().find_map(|&cell| Some((cell, self.holding(cell).nth(1)?)))?;
        let place = if self.entries.iter().all(|entry| entry.when.is_always()) {
            String::new()
        } else {
            format!(" for {cell}")
        };
        let message =
            format!("{}: {} lists {} twice{place}", self.format, self.package.key, self.key);
        Some(
            Finding::new(CONDITION_OVERLAP, message)
                .help("keep one entry, or give the two conditions that exclude each other")
                .at(second.at),
        )
    }
}
