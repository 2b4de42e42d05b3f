//! Fewer rows, without jq.

use indexmap::IndexMap;

use base::finding::Finding;
use base::rules::input::{INVALID_MATRIX, USAGE};

use super::axis::{self, Complaint};
use super::space::Row;
use super::{Matrices, Matrix};

#[derive(clap::Args)]
pub struct Narrowing {
    /// Keep the rows with these values: ARCH=amd64, GPU=l4,h100, CUDA_VER=12 or 'PY_VER>=3.12'
    #[arg(long = "where", value_name = "AXIS=VALUES")]
    keep: Vec<String>,
    /// Leave out the rows with these values
    #[arg(long, value_name = "AXIS=VALUES")]
    without: Vec<String>,
    /// Keep one row of each group: that with the lowest value on AXIS
    #[arg(long, value_name = "AXIS", group = "extreme")]
    lowest: Option<String>,
    /// Keep one row of each group: that with the highest value on AXIS
    #[arg(long, value_name = "AXIS", group = "extreme")]
    highest: Option<String>,
    /// The axes that make a group; CUDA_VER.major groups by the first number
    #[arg(long, value_name = "AXIS", value_delimiter = ',', requires = "extreme")]
    per: Vec<String>,
}

/// How often a package must be built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builds {
    /// Pure Python.
    Once,
    WithoutPython,
    /// abi3: built with one Python, and tested on each.
    ForEveryPython,
    PerPython,
}

fn usage((message, help): Complaint) -> Finding {
    Finding::new(USAGE, message).help(help)
}

impl Matrices {
    /// The rows that `narrowing` leaves, and of those the ones that a package needs. Never none.
    pub fn narrow(
        &self,
        matrix: &Matrix,
        rows: &[Row],
        narrowing: &Narrowing,
        builds: Option<Builds>,
    ) -> Result<Vec<Row>, Finding> {
        let mut rows = rows.to_vec();
        let filters = narrowing
            .keep
            .iter()
            .map(|filter| (filter, true))
            .chain(narrowing.without.iter().map(|filter| (filter, false)));
        for (filter, is_kept) in filters {
            let (axis, values) = matrix.filter(filter).map_err(usage)?;
            rows.retain(|row| (values >> row[axis] & 1 == 1) == is_kept);
        }
        if let Some(name) = narrowing.lowest.as_ref().or(narrowing.highest.as_ref()) {
            rows = matrix
                .one_per_group(&rows, name, narrowing.highest.is_some(), &narrowing.per)
                .map_err(usage)?;
        }
        if let Some(builds) = builds {
            rows = self.needed_by(matrix, rows, builds).map_err(usage)?;
        }
        if rows.is_empty() {
            let message = format!(
                "no row of `{}` is left, and CI would wait for jobs that never start",
                matrix.name
            );
            return Err(Finding::new(INVALID_MATRIX, message)
                .help("widen the filter; `--as table` shows the rows")
                .at(matrix.at));
        }
        Ok(rows)
    }

    fn needed_by(
        &self,
        matrix: &Matrix,
        rows: Vec<Row>,
        builds: Builds,
    ) -> Result<Vec<Row>, Complaint> {
        let position = |name: &str| axis::find(&matrix.space.axes, name).ok();
        let roles = &self.roles;
        if builds == Builds::Once {
            let value = |row: &Row, name: &str| position(name).map(|axis| row[axis]);
            let best = rows.into_iter().max_by_key(|row| {
                (
                    std::cmp::Reverse(value(row, &roles.arch)),
                    value(row, &roles.cuda),
                    value(row, &roles.python),
                )
            });
            return Ok(best.into_iter().collect());
        }
        let needs_every_python =
            builds == Builds::PerPython || builds == Builds::ForEveryPython && !matrix.is_product;
        if needs_every_python || position(&roles.python).is_none() {
            return Ok(rows);
        }
        let per: Vec<_> = [&roles.cuda, &roles.arch]
            .into_iter()
            .filter(|name| position(name).is_some())
            .cloned()
            .collect();
        matrix.one_per_group(&rows, &roles.python, false, &per)
    }
}

impl Matrix {
    fn filter(&self, text: &str) -> Result<(usize, axis::Values), Complaint> {
        let split = text.find(['=', '<', '>', '!']).ok_or_else(|| {
            (
                format!("`{text}` is not a filter"),
                "write AXIS=VALUE, or a range such as 'AXIS>=3.12'".to_owned(),
            )
        })?;
        let (name, wanted) = text.split_at(split);
        let index = axis::find(&self.space.axes, name.trim())?;
        let (axis, wanted) = (&self.space.axes[index], wanted.trim_start_matches('=').trim());
        if wanted.starts_with(['<', '>', '!']) {
            return Ok((index, axis.select(wanted)?));
        }
        Ok((
            index,
            wanted
                .split(',')
                .try_fold(0, |all, value| Ok::<_, Complaint>(all | axis.select(value.trim())?))?,
        ))
    }

    /// Ties go as in jq: to the first row for the lowest, and to the last for the highest.
    fn one_per_group(
        &self,
        rows: &[Row],
        name: &str,
        is_highest: bool,
        per: &[String],
    ) -> Result<Vec<Row>, Complaint> {
        let axes = &self.space.axes;
        let ranked = axis::find(axes, name)?;
        if !axes[ranked].is_ordered {
            return Err(axes[ranked].unordered());
        }
        let part = |name: &String| {
            Ok((axis::find(axes, name.trim_end_matches(".major"))?, name.ends_with(".major")))
        };
        let per: Vec<_> = per.iter().map(part).collect::<Result<_, Complaint>>()?;
        let mut groups = IndexMap::new();
        for row in rows {
            let key = |&(axis, is_major): &(usize, bool)| {
                axes[axis].values[usize::from(row[axis])].split(|c| is_major && c == '.').next()
            };
            let best = groups.entry(per.iter().map(key).collect::<Vec<_>>()).or_insert(*row);
            if if is_highest { row[ranked] >= best[ranked] } else { row[ranked] < best[ranked] } {
                *best = *row;
            }
        }
        Ok(groups.into_values().collect())
    }
}
