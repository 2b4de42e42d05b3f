//! Rows as JSON and as a table, their coverage, and how they changed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use base::finding::{Finding, count, list};
use base::text::in_columns;

use super::space::Row;
use super::{Matrices, Matrix, RunType};

#[derive(Serialize)]
pub struct Coverage {
    rows: usize,
    covered: usize,
    possible: usize,
    left_out: Vec<[String; 2]>,
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(
            f,
            "{} of {} possible pairs in {}",
            self.covered,
            self.possible,
            count(self.rows, "row")
        )?;
        self.left_out.chunk_by(|one, other| one[0] == other[0]).try_for_each(|same| {
            writeln!(
                f,
                "  {} never meets {}",
                same[0][0],
                list(same.iter().map(|[_, other]| other), usize::MAX)
            )
        })
    }
}

impl Matrix {
    fn object(&self, row: &Row) -> Value {
        self.space.fields(row).collect()
    }

    /// The rows as GitHub's `include` takes them: every value a string.
    pub fn include(&self, rows: &[Row]) -> Value {
        rows.iter().map(|row| self.object(row)).collect()
    }

    pub fn table(&self, rows: &[Row]) -> String {
        let header = self.space.axes.iter().map(|axis| &*axis.name).collect();
        let lines: Vec<Vec<&str>> = std::iter::once(header)
            .chain(rows.iter().map(|row| self.space.fields(row).map(|(_, value)| value).collect()))
            .collect();
        in_columns(&lines).concat()
    }

    pub fn coverage(&self, rows: &[Row]) -> Result<Coverage, Finding> {
        self.space.renew();
        let possible = self.space.possible_pairs();
        if self.space.is_exhausted() {
            return Err(super::choose::too_intricate(&self.name, self.at));
        }
        let missing = possible.iter().filter(|pair| {
            !rows.iter().any(|row| pair.iter().all(|(axis, value)| row[*axis] == *value))
        });
        let left_out: Vec<_> =
            missing.map(|pair| pair.map(|value| self.space.describe(value))).collect();
        Ok(Coverage {
            rows: rows.len(),
            covered: possible.len() - left_out.len(),
            possible: possible.len(),
            left_out,
        })
    }

    fn spelled(&self, run: RunType) -> BTreeSet<String> {
        self.rows[run as usize].iter().map(|row| self.object(row).to_string()).collect()
    }
}

impl Matrices {
    /// The entries of the generated JSON object, one row a line.
    pub fn json_entries(&self) -> Result<String, Finding> {
        let run = |matrix: &Matrix, run: RunType| {
            let rows: Vec<_> = matrix
                .rows(run)?
                .iter()
                .map(|row| format!("      {}", matrix.object(row)))
                .collect();
            Ok::<_, Finding>(format!(
                "    \"{}\": {{\"include\": [\n{}\n    ]}}",
                run.name(),
                rows.join(",\n")
            ))
        };
        let entry = |matrix: &Matrix| {
            Ok(format!(
                ",\n  {}: {{\n{},\n{}\n  }}",
                Value::from(&*matrix.name),
                run(matrix, RunType::PullRequest)?,
                run(matrix, RunType::Nightly)?
            ))
        };
        self.matrices.iter().map(entry).collect()
    }

    /// One line for each axis and matrix that differs.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for (these, those, verb) in [(self, old, "gains"), (old, self, "loses")] {
            for axis in &these.axes {
                let before = those.axes.iter().find(|other| other.name == axis.name);
                let only: Vec<_> = axis
                    .values
                    .iter()
                    .filter(|value| before.is_none_or(|before| !before.values.contains(value)))
                    .collect();
                changes.extend(
                    (!only.is_empty())
                        .then(|| format!("axis {} {verb} {}", axis.name, list(only, 12))),
                );
            }
        }
        changes.extend(
            old.matrices
                .iter()
                .filter(|matrix| self.find(&matrix.name).is_err())
                .map(|matrix| format!("{} is removed", matrix.name)),
        );
        for matrix in &self.matrices {
            let Ok(before) = old.find(&matrix.name) else {
                changes.push(format!(
                    "{} is new, with {} on pull requests",
                    matrix.name,
                    count(matrix.rows[0].len(), "row")
                ));
                continue;
            };
            for run in RunType::ALL {
                let (new, old) = (matrix.spelled(run), before.spelled(run));
                let (added, removed) = (new.difference(&old).count(), old.difference(&new).count());
                let line = format!(
                    "{} ({}): {} added, {removed} removed, now {}",
                    matrix.name,
                    run.name(),
                    count(added, "row"),
                    new.len()
                );
                changes.extend((added + removed > 0).then_some(line));
            }
        }
        changes
    }
}
