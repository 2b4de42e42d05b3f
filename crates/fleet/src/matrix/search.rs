//! Local search for rows that meet a goal and cover many pairs. Integers only, so that every
//! machine finds the same rows.

use super::goal::Goal;
use super::space::{MAX_AXES, Row, Space};

/// The loss, in sixteenths of a pair, that a step may have at the start. It falls to nothing.
const FIRST_TOLERANCE: i64 = 40;

/// SplitMix64. Written out, since a library's generator may change between versions.
pub struct Random(u64);

impl Random {
    pub fn seeded(name: &str) -> Self {
        Self(
            name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into())),
        )
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    pub fn row(&mut self, space: &Space) -> Row {
        std::array::from_fn(|axis| {
            space.axes.get(axis).map_or(0, |axis| self.below(axis.values.len()) as u8)
        })
    }
}

/// Better sorts higher: fewer faults first, then more pairs.
pub type Score = (std::cmp::Reverse<i64>, i64);

/// The nightly rows, of which the first are the pull-request rows, with running counts.
#[derive(Clone)]
pub struct State<'a> {
    space: &'a Space,
    goal: &'a Goal,
    pub rows: Vec<Row>,
    /// Where each axis's values start in one numbering of all values, and how many there are.
    offsets: [usize; MAX_AXES],
    values: usize,
    /// For each type of run, the rows that have each pair, and each capped value.
    pair_counts: [Vec<u16>; 2],
    cap_counts: [Vec<usize>; 2],
    fitting: Vec<u16>,
    faults: i64,
    pairs: i64,
}

impl<'a> State<'a> {
    pub fn new(space: &'a Space, goal: &'a Goal, rows: Vec<Row>) -> Self {
        let offsets = std::array::from_fn(|axis| {
            space.axes.iter().take(axis).map(|axis| axis.values.len()).sum()
        });
        let values: usize = space.axes.iter().map(|axis| axis.values.len()).sum();
        let mut state = Self {
            space,
            goal,
            offsets,
            values,
            pair_counts: [0, 1].map(|_| vec![0; values * values]),
            cap_counts: [0, 1].map(|_| vec![0; goal.caps.len()]),
            fitting: vec![0; goal.required.len()],
            faults: goal.required.len() as i64,
            pairs: 0,
            rows: Vec::new(),
        };
        for row in rows {
            state.faults += i64::from(state.rows.contains(&row));
            state.rows.push(row);
            state.count(state.rows.len() - 1, true);
        }
        state
    }

    pub fn score(&self) -> Score {
        (std::cmp::Reverse(self.faults), self.pairs)
    }

    pub fn is_met(&self) -> bool {
        self.faults == 0
    }

    /// Adds a row to the counts, or takes it out of them.
    fn count(&mut self, index: usize, is_added: bool) {
        let row = self.rows[index];
        let sign = if is_added { 1 } else { -1 };
        // Whether the count crossed between none and one.
        let step = |count: &mut u16| {
            *count = if is_added { *count + 1 } else { *count - 1 };
            i64::from(*count == u16::from(is_added))
        };
        let is_pull_request = index < self.goal.jobs[0];
        for run in usize::from(!is_pull_request)..2 {
            for one in 0..self.space.axes.len() {
                let base = (self.offsets[one] + usize::from(row[one])) * self.values;
                for (offset, value) in self.offsets.iter().zip(row).take(one) {
                    self.pairs +=
                        sign * step(&mut self.pair_counts[run][base + offset + usize::from(value)]);
                }
            }
            for (cap, count) in self
                .goal
                .caps
                .iter()
                .zip(&mut self.cap_counts[run])
                .filter(|(cap, _)| row[cap.value.0] == cap.value.1)
            {
                let larger = if is_added { *count + 1 } else { *count };
                *count = if is_added { larger } else { larger - 1 };
                self.faults += sign * i64::from(larger > cap.most[run]);
            }
        }
        for (required, count) in
            self.goal.required.iter().zip(&mut self.fitting).filter(|_| is_pull_request)
        {
            if self.space.matches(&required.pattern, &row) {
                self.faults -= sign * step(count);
            }
        }
    }

    fn set(&mut self, index: usize, row: Row) {
        let has_twin = |state: &Self| {
            i64::from(state.rows.iter().filter(|other| **other == state.rows[index]).count() > 1)
        };
        self.count(index, false);
        self.faults -= has_twin(self);
        self.rows[index] = row;
        self.faults += has_twin(self);
        self.count(index, true);
    }

    /// An allowed row near the one at `index`: toward an unmet requirement, or with one value changed.
    fn neighbour(&self, index: usize, random: &mut Random) -> Option<Row> {
        let (space, mut row) = (self.space, self.rows[index]);
        if index < self.goal.jobs[0] && !self.is_met() && random.below(4) == 0 {
            let start = random.below(self.fitting.len());
            if let Some(unmet) = (start..self.fitting.len())
                .chain(0..start)
                .find(|required| self.fitting[*required] == 0)
            {
                return space.find(&self.goal.required[unmet].pattern, &row);
            }
        }
        let axis = random.below(space.axes.len());
        row[axis] = random.below(space.axes[axis].values.len()) as u8;
        if space.matches(&space.everything, &row) && space.broken_by(&row).is_none() {
            return Some(row);
        }
        space.find(&space.with(&[(axis, row[axis])]), &row)
    }

    /// The best state found in `steps` changes to the rows at `free`.
    pub fn improved(mut self, free: &[usize], steps: usize, random: &mut Random) -> Self {
        // At first a fault costs what one value's pairs bring, so that the search can cross one.
        // Toward the end nothing outweighs it.
        let pairs_of_a_value = self.space.axes.len() as i64 - 1;
        let worth = |state: &Self, cost: i64| (state.pairs - cost * state.faults) * 16;
        let (mut best_rows, mut best_score) = (self.rows.clone(), self.score());
        for step in (0..steps).filter(|_| !free.is_empty()) {
            let index = free[random.below(free.len())];
            let cost = if step * 4 > steps * 3 { 1000 } else { pairs_of_a_value.max(2) };
            let (old, worth_before) = (self.rows[index], worth(&self, cost));
            let Some(new) = self.neighbour(index, random).filter(|new| *new != old) else {
                continue;
            };
            self.set(index, new);
            // Mostly small, now and then several times as large.
            let tolerance = FIRST_TOLERANCE * (steps - step) as i64 / steps as i64
                * i64::from(random.below(1 << 16).trailing_ones())
                / 3;
            if worth(&self, cost) + tolerance < worth_before {
                self.set(index, old);
            } else if self.score() > best_score {
                (best_rows, best_score) = (self.rows.clone(), self.score());
            }
        }
        Self::new(self.space, self.goal, best_rows)
    }
}
