//! Chooses a test matrix's rows: afresh, or by moving as few stored rows as it can.

use base::finding::{Finding, Position};
use base::rules::input::{INVALID_MATRIX, LIMIT};

use super::goal::Goal;
use super::search::{Random, State};
use super::space::{MAX_AXES, Row, Space};
use super::{Both, MAX_JOBS};

const RESTARTS: usize = 3;
const STEPS: usize = 30_000;
const QUICK_STEPS: usize = 4_000;

pub struct Chooser<'a> {
    pub name: &'a str,
    pub at: Position,
    pub space: &'a Space,
    pub goal: &'a Goal,
}

pub fn too_intricate(name: &str, at: Position) -> Finding {
    Finding::new(
        LIMIT,
        format!("the constraints are too intricate to settle `{name}` within a second"),
    )
    .help("use fewer axes, values or constraints")
    .at(at)
}

impl Chooser<'_> {
    pub fn afresh(&self) -> Result<Both<Vec<Row>>, Finding> {
        self.space.renew();
        let mut random = Random::seeded(self.name);
        // Larger spaces take longer for each step, and gain less from a restart.
        let restarts = if self.goal.jobs[1] * self.space.axes.len() > 200 { 1 } else { RESTARTS };
        let attempts = (0..restarts).map(|_| self.attempt(self.goal, STEPS, &mut random));
        let mut rows = self.finish(attempts.max_by_key(State::score).as_ref())?;
        rows.iter_mut().for_each(|rows| rows.sort_unstable());
        Ok(rows)
    }

    fn attempt<'s>(&'s self, goal: &'s Goal, steps: usize, random: &mut Random) -> State<'s> {
        let space = self.space;
        // Start with each requirement in some row that can still take it; corners and pins first.
        let mut patterns = vec![space.everything; goal.jobs[1]];
        for required in goal.required.iter().rev() {
            let joined = |index: usize| {
                (index, std::array::from_fn(|axis| patterns[index][axis] & required.pattern[axis]))
            };
            let start = random.below(goal.jobs[0]);
            let mut candidates =
                (0..goal.jobs[0]).map(|step| joined((start + step) % goal.jobs[0]));
            let already = candidates.clone().find(|(index, pattern)| patterns[*index] == *pattern);
            if let Some((index, pattern)) = already.or_else(|| {
                candidates.find(|(_, pattern)| space.find(pattern, &[0; MAX_AXES]).is_some())
            }) {
                patterns[index] = pattern;
            }
        }
        let rows: Vec<_> =
            patterns.iter().filter_map(|pattern| space.find(pattern, &random.row(space))).collect();
        let free: Vec<_> = (0..rows.len()).collect();
        State::new(self.space, goal, rows).improved(&free, steps, random)
    }

    /// Keeps what it can of `stored`. Rows that cannot stay are changed first; then one more at a
    /// time, whichever helps most, until the goal is met.
    pub fn starting_from(
        &self,
        stored: &Both<Vec<(Row, bool)>>,
    ) -> Result<Both<Vec<Row>>, Finding> {
        let (space, [pull_request, nightly]) = (self.space, self.goal.jobs);
        let mut random = Random::seeded(self.name);
        space.renew();
        let mut slots: Vec<(Row, bool)> = Vec::new();
        for slot in stored.iter().flatten() {
            slots.extend((!slots.contains(slot)).then_some(*slot));
        }
        let mut own = slots.iter().filter(|slot| stored[0].contains(slot)).count();
        // Too many rows: a pull-request row becomes a nightly one, and a nightly one goes.
        while own > pull_request {
            own -= 1;
            let least = self.least_useful(&slots[..=own], 0);
            slots[least..=own].rotate_left(1);
        }
        while slots.len() > nightly {
            slots.remove(self.least_useful(&slots, own));
        }
        slots.resize_with(nightly, || (random.row(space), false));

        let mut free: Vec<_> = (0..nightly).filter(|index| !slots[*index].1).collect();
        let rows = slots
            .iter()
            .filter_map(|(row, _)| space.find(&space.everything, row))
            .collect::<Vec<_>>();
        if rows.len() < nightly {
            return self.finish(None);
        }
        let mut state = State::new(space, self.goal, rows).improved(&free, STEPS, &mut random);
        while !state.is_met() && free.len() < nightly && !space.is_exhausted() {
            let steps = (STEPS / nightly).clamp(100, QUICK_STEPS);
            let freeing = |index: usize| {
                (state.clone().improved(&[&free[..], &[index]].concat(), steps, &mut random), index)
            };
            let Some((next, index)) = (0..nightly)
                .filter(|index| !free.contains(index))
                .map(freeing)
                .max_by_key(|(next, _)| next.score())
            else {
                break;
            };
            free.push(index);
            state = next;
        }
        if state.is_met() {
            self.finish(Some(&state.improved(&free, QUICK_STEPS, &mut random)))
        } else {
            self.afresh()
        }
    }

    /// The index, from `first` on, of the row whose loss costs least.
    fn least_useful(&self, slots: &[(Row, bool)], first: usize) -> usize {
        let without = |index: usize| {
            let others = slots
                .iter()
                .enumerate()
                .filter(|(other, (_, is_valid))| *other != index && *is_valid);
            State::new(
                self.space,
                &Goal { jobs: [slots.len(); 2], ..self.goal.clone() },
                others.map(|(_, (row, _))| *row).collect(),
            )
            .score()
        };
        (first..slots.len())
            .max_by_key(|index| (!slots[*index].1, without(*index)))
            .unwrap_or(slots.len() - 1)
    }

    fn finish(&self, state: Option<&State<'_>>) -> Result<Both<Vec<Row>>, Finding> {
        match state.filter(|state| state.is_met() && state.rows.len() == self.goal.jobs[1]) {
            Some(state) => Ok([state.rows[..self.goal.jobs[0]].to_vec(), state.rows.clone()]),
            None => Err(self.diagnosis()),
        }
    }

    /// Says how many jobs would do, if any number would.
    fn diagnosis(&self) -> Finding {
        let Self { name, space, goal, .. } = *self;
        space.renew();
        let mut random = Random::seeded(name);
        let widest =
            space.everything.iter().map(|values| values.count_ones() as usize).max().unwrap_or(1);
        let least = (goal.jobs[0] + 1).max(widest.min(space.possible_values().len()));
        let sizes = (least..least + 8)
            .chain([least + 16, least * 2, goal.required.len()])
            .filter(|jobs| (least..=MAX_JOBS).contains(jobs));
        let would_do = |jobs: &usize| {
            let larger = Goal { jobs: [*jobs, goal.jobs[1].max(*jobs)], ..goal.clone() };
            self.attempt(&larger, QUICK_STEPS * 2, &mut random).is_met()
        };
        let enough = sizes.into_iter().find(would_do);
        if space.is_exhausted() {
            return too_intricate(name, self.at);
        }
        let finding = match enough {
            Some(jobs) => {
                let message = format!(
                    "{} jobs cannot hold every value and required row of `{name}`; {jobs} would do",
                    goal.jobs[0]
                );
                Finding::new(INVALID_MATRIX, message)
                    .help(format!("raise pull-request to {jobs}, or narrow the matrix's `axes`"))
            }
            None => Finding::new(
                INVALID_MATRIX,
                format!(
                    "no choice of rows for `{name}` meets its caps, pins and constraints together"
                ),
            )
            .help("raise a cap, remove a pin, or ask for fewer jobs"),
        };
        finding.at(goal.jobs_at)
    }
}
