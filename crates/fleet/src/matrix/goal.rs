//! What the rows of a test matrix must achieve.

use std::collections::BTreeSet;

use base::finding::Position;

use super::axis::indexes;
use super::space::{MAX_AXES, Pattern, Row, Space};
use super::{Both, Roles, RunType};

#[derive(Clone, Debug)]
pub struct Goal {
    pub jobs: Both<usize>,
    pub jobs_at: Position,
    /// Some pull-request row must fit each: every value, the corners, and the pins.
    pub required: Vec<Required>,
    pub caps: Vec<Cap>,
}

#[derive(Clone, Debug)]
pub struct Required {
    pub what: String,
    pub pattern: Pattern,
}

#[derive(Clone, Debug)]
pub struct Cap {
    pub value: (usize, u8),
    pub most: Both<usize>,
}

#[derive(Clone, Copy)]
enum End {
    Oldest,
    Newest,
}

/// Every value; all oldest and all newest; the oldest CUDA with the newest Python, and the reverse.
pub fn standing_requirements(space: &Space, roles: &Roles) -> Vec<Required> {
    let each_value = space.possible_values().into_iter().map(|value| Required {
        what: format!("a row with {}", space.describe(value)),
        pattern: space.with(&[value]),
    });
    let mut required: Vec<_> = each_value.collect();
    let ordered = || (0..space.axes.len()).filter(|axis| space.axes[*axis].is_ordered);
    let mut add = |what: &str, ends: Vec<(usize, End)>| {
        required.push(Required { what: what.to_owned(), pattern: corner(space, &ends) })
    };
    add("the all-oldest row", ordered().map(|axis| (axis, End::Oldest)).collect());
    add("the all-newest row", ordered().map(|axis| (axis, End::Newest)).collect());
    let named = |name: &str| ordered().find(|axis| space.axes[*axis].name == name);
    if let (Some(cuda), Some(python)) = (named(&roles.cuda), named(&roles.python)) {
        add(
            "the oldest CUDA with the newest Python",
            vec![(cuda, End::Oldest), (python, End::Newest)],
        );
        add(
            "the newest CUDA with the oldest Python",
            vec![(cuda, End::Newest), (python, End::Oldest)],
        );
    }
    required
}

/// Takes each axis in turn as far toward its end as the constraints still allow.
fn corner(space: &Space, ends: &[(usize, End)]) -> Pattern {
    let mut fixed = Vec::new();
    for &(axis, end) in ends {
        let mut values: Vec<_> =
            indexes(space.everything[axis]).map(|value| (axis, value)).collect();
        if matches!(end, End::Newest) {
            values.reverse();
        }
        let is_possible = |value: &(usize, u8)| {
            space.find(&space.with(&[&fixed[..], &[*value]].concat()), &[0; MAX_AXES]).is_some()
        };
        let furthest = values.into_iter().find(is_possible);
        fixed.extend(furthest);
    }
    space.with(&fixed)
}

impl Goal {
    /// With no more jobs than the caps on any one axis leave rows for, but at least one.
    pub fn within_caps(mut self, space: &Space) -> Self {
        let capped: BTreeSet<_> = self.caps.iter().map(|cap| cap.value.0).collect();
        for axis in capped {
            let mut room = [0; 2];
            for value in indexes(space.everything[axis]).map(|value| (axis, value)) {
                let rows = space.product(&space.with(&[value]), self.jobs[1]).len();
                let cap = self.caps.iter().find(|cap| cap.value == value);
                let most = cap.map_or([rows; 2], |cap| cap.most);
                room = [0, 1].map(|run| room[run] + rows.min(most[run]));
                if room[0] >= self.jobs[0] && room[1] >= self.jobs[1] {
                    break;
                }
            }
            self.jobs = [0, 1].map(|run| self.jobs[run].min(room[run]).min(room[1]).max(1));
        }
        self
    }

    /// How these rows, each of which is allowed, fall short.
    pub fn shortfalls(&self, space: &Space, rows: &Both<Vec<Row>>) -> Vec<String> {
        let mut shortfalls = Vec::new();
        let is_missing =
            |required: &&Required| !rows[0].iter().any(|row| space.matches(&required.pattern, row));
        shortfalls.extend(
            self.required
                .iter()
                .filter(is_missing)
                .map(|required| format!("pull-request lacks {}", required.what)),
        );
        for run in RunType::ALL {
            let (rows, jobs, name) = (&rows[run as usize], self.jobs[run as usize], run.name());
            shortfalls.extend(
                (rows.len() != jobs)
                    .then(|| format!("{name} has {} rows for {jobs} jobs", rows.len())),
            );
            shortfalls.extend(
                (0..rows.len())
                    .any(|index| rows[..index].contains(&rows[index]))
                    .then(|| format!("{name} has a row twice")),
            );
            let is_past = |cap: &&Cap| {
                rows.iter().filter(|row| row[cap.value.0] == cap.value.1).count()
                    > cap.most[run as usize]
            };
            shortfalls.extend(
                self.caps
                    .iter()
                    .filter(is_past)
                    .map(|cap| format!("{name} is past the cap on {}", space.describe(cap.value))),
            );
        }
        shortfalls.extend(
            rows[0]
                .iter()
                .any(|row| !rows[1].contains(row))
                .then(|| "nightly lacks a pull-request row".to_owned()),
        );
        shortfalls
    }
}
