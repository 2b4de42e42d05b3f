//! What installs where.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use base::condition::PythonVersion;
use base::finding::{count, list};
use base::requirement::Format;
use base::text::in_columns;

use crate::blockers::Settled;
use crate::machine::{Machine, Machines, describe_within_python};

const MOST_NAMES: usize = 3;

/// One package or environment.
#[derive(Serialize)]
pub struct Row {
    name: String,
    format: Format,
    repo: String,
    #[serde(rename = "environment")]
    is_environment: bool,
    #[serde(serialize_with = "cells")]
    installs: Machines,
    #[serde(serialize_with = "cells")]
    blocked: Machines,
}

impl Row {
    pub fn installs_everywhere(&self) -> bool {
        self.blocked.is_empty()
    }

    /// "yes", "no", or the cells of one Python in which it installs.
    fn on(&self, python: PythonVersion) -> String {
        let of_python = |all: &Machines| -> Machines {
            all.iter().filter(|machine| machine.python == python).copied().collect()
        };
        let (installs, blocked) = (of_python(&self.installs), of_python(&self.blocked));
        match (installs.is_empty(), blocked.is_empty()) {
            (true, true) => "-".to_owned(),
            (false, true) => "yes".to_owned(),
            (true, false) => "no".to_owned(),
            (false, false) => describe_within_python(&installs, &(&installs | &blocked)),
        }
    }
}

fn cells<S: Serializer>(machines: &Machines, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(machines.iter().map(|Machine { python, cuda, arch }| {
        IndexMap::from([
            ("python", python.to_string()),
            ("cuda", cuda.major.to_string()),
            ("arch", arch.to_string()),
        ])
    }))
}

pub fn rows(settled: &[Settled<'_>]) -> Vec<Row> {
    let mut rows = BTreeMap::new();
    for Settled { task, blockers, .. } in settled {
        let subject = task.subject;
        let row = rows.entry(subject).or_insert_with(|| Row {
            name: subject.name.clone(),
            format: subject.format,
            repo: subject.repo.clone(),
            is_environment: subject.is_environment,
            installs: Machines::new(),
            blocked: Machines::new(),
        });
        if blockers.is_empty() { &mut row.installs } else { &mut row.blocked }.insert(task.machine);
    }
    rows.into_values().collect()
}

/// A column for each Python, and a line for each set of rows that install in the same cells.
pub fn table(rows: &[Row]) -> String {
    let machines = rows.iter().flat_map(|row| row.installs.iter().chain(&row.blocked));
    let pythons: BTreeSet<_> = machines.map(|machine| machine.python).collect();
    let mut alike = IndexMap::<_, Vec<&str>>::new();
    for row in rows {
        let answers: Vec<_> = pythons.iter().map(|python| row.on(*python)).collect();
        alike.entry((row.format, row.is_environment, answers)).or_default().push(&row.name);
    }
    let header = ["Python".to_owned()].into_iter().chain(pythons.iter().map(ToString::to_string));
    let mut lines = vec![header.chain([String::new()]).collect::<Vec<_>>()];
    for ((format, is_environment, answers), names) in alike {
        let names = match is_environment {
            true if names.len() > MOST_NAMES => count(names.len(), "environment"),
            _ => list(&names, MOST_NAMES),
        };
        lines.push([vec![format.to_string()], answers, vec![names]].concat());
    }
    in_columns(&lines).concat()
}
