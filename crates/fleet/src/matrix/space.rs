//! The rows that the constraints allow. They are searched for, never all listed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use base::finding::Position;

use super::axis::{Axis, Values, indexes};

pub const MAX_AXES: usize = 16;
/// Constraint checks for one task: a fraction of a second.
const MAX_WORK: u64 = 25_000_000;

/// The index of a value on each axis. Places past the last axis are zero.
pub type Row = [u8; MAX_AXES];
/// The values still open on each axis.
pub type Pattern = [Values; MAX_AXES];

/// A combination that no row may have.
#[derive(Clone, Debug)]
pub struct Forbidden {
    pub parts: Vec<(usize, Values)>,
    pub at: Position,
}

#[derive(Debug)]
pub struct Space {
    pub axes: Vec<Axis>,
    pub forbidden: Vec<Forbidden>,
    /// The values that the matrix uses.
    pub everything: Pattern,
    work: AtomicU64,
}

impl Space {
    pub fn new(axes: Vec<Axis>, forbidden: Vec<Forbidden>, everything: Pattern) -> Self {
        Self { axes, forbidden, everything, work: AtomicU64::new(0) }
    }

    /// Whether searches have been cut short, so that finding nothing proves nothing.
    pub fn is_exhausted(&self) -> bool {
        self.work.load(Relaxed) > MAX_WORK
    }

    /// Starts a task with the whole allowance of work.
    pub fn renew(&self) {
        self.work.store(0, Relaxed);
    }

    pub fn matches(&self, pattern: &Pattern, row: &Row) -> bool {
        (0..self.axes.len()).all(|axis| pattern[axis] >> row[axis] & 1 == 1)
    }

    pub fn broken_by(&self, row: &Row) -> Option<&Forbidden> {
        self.forbidden.iter().find(|forbidden| {
            forbidden.parts.iter().all(|&(axis, values)| values >> row[axis] & 1 == 1)
        })
    }

    /// The rows that have these values.
    pub fn with(&self, values: &[(usize, u8)]) -> Pattern {
        let mut pattern = self.everything;
        values.iter().for_each(|&(axis, value)| pattern[axis] &= 1 << value);
        pattern
    }

    /// An allowed row that fits `pattern`, keeping the values of `like` where it can.
    pub fn find(&self, pattern: &Pattern, like: &Row) -> Option<Row> {
        let mut found = None;
        self.walk(*pattern, like, &mut |row| {
            found = Some(row);
            false
        });
        found
    }

    /// The first `most` allowed rows that fit `pattern`, the last axis varying fastest.
    pub fn product(&self, pattern: &Pattern, most: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        self.walk(*pattern, &[0; MAX_AXES], &mut |row| {
            rows.push(row);
            rows.len() < most
        });
        rows.sort_unstable();
        rows
    }

    /// Offers each allowed row to `wants_more`, and says whether it still does.
    fn walk(
        &self,
        mut pattern: Pattern,
        like: &Row,
        wants_more: &mut dyn FnMut(Row) -> bool,
    ) -> bool {
        if !self.narrow(&mut pattern) {
            return !self.is_exhausted();
        }
        let Some(axis) = (0..self.axes.len()).find(|axis| !pattern[*axis].is_power_of_two()) else {
            return wants_more(std::array::from_fn(|axis| {
                indexes(pattern[axis]).next().unwrap_or(0)
            }));
        };
        let from_liked = Values::MAX << like[axis];
        indexes(pattern[axis] & from_liked).chain(indexes(pattern[axis] & !from_liked)).all(
            |value| {
                let mut next = pattern;
                next[axis] = 1 << value;
                self.walk(next, like, wants_more)
            },
        )
    }

    /// Closes the values that would complete a forbidden combination. False if nothing is left.
    fn narrow(&self, pattern: &mut Pattern) -> bool {
        loop {
            self.work.store(self.work.load(Relaxed) + self.forbidden.len() as u64 + 1, Relaxed);
            if self.is_exhausted() || pattern[..self.axes.len()].contains(&0) {
                return false;
            }
            let before = *pattern;
            for Forbidden { parts, .. } in &self.forbidden {
                let mut undecided =
                    parts.iter().filter(|(axis, values)| pattern[*axis] & !values != 0);
                match (undecided.next(), undecided.next()) {
                    (None, _) => return false,
                    (Some(&(axis, values)), None) => pattern[axis] &= !values,
                    _ => {}
                }
            }
            if *pattern == before {
                return true;
            }
        }
    }

    /// The values that some allowed row has, as axis and index.
    pub fn possible_values(&self) -> Vec<(usize, u8)> {
        let all = (0..self.axes.len())
            .flat_map(|axis| indexes(self.everything[axis]).map(move |value| (axis, value)));
        all.filter(|value| self.find(&self.with(&[*value]), &[0; MAX_AXES]).is_some()).collect()
    }

    /// The pairs of values that some allowed row has.
    pub fn possible_pairs(&self) -> Vec<[(usize, u8); 2]> {
        let values = self.possible_values();
        let pairs = values.iter().flat_map(|one| {
            values.iter().filter(|other| one.0 < other.0).map(|other| [*one, *other])
        });
        let is_free = |pair: &[(usize, u8); 2]| {
            self.forbidden
                .iter()
                .all(|forbidden| forbidden.parts.iter().all(|(axis, _)| *axis != pair[0].0))
        };
        pairs
            .filter(|pair| is_free(pair) || self.find(&self.with(pair), &[0; MAX_AXES]).is_some())
            .collect()
    }

    /// The name and value of each field of a row.
    pub fn fields<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.axes
            .iter()
            .zip(row)
            .map(|(axis, value)| (&*axis.name, &*axis.values[usize::from(*value)]))
    }

    pub fn describe(&self, (axis, value): (usize, u8)) -> String {
        format!("{}={}", self.axes[axis].name, self.axes[axis].values[usize::from(value)])
    }
}
