//! Keeps the `matrix` section in step when an axis gains or loses a version.

use serde_json::{Value, json};

use fleet::matrix::selects;

use super::{Data, KeyPath, below, entries, key_path};

/// A change to one axis.
pub struct AxisChange<'a> {
    pub axis: &'a str,
    pub before: &'a [String],
    pub gained: Option<String>,
    pub lost: Vec<String>,
}

fn items(data: &Data, path: &[String]) -> Vec<KeyPath> {
    let count = data.get(path).and_then(Value::as_array).map_or(0, Vec::len);
    // From the back, so that removing one leaves the paths of the others right.
    (0..count).rev().map(|index| below(path, &[&index.to_string()])).collect()
}

pub fn matrices(data: &Data) -> Vec<KeyPath> {
    data.keys(&key_path(["matrix", "matrices"]))
        .iter()
        .map(|name| key_path(["matrix", "matrices", name]))
        .collect()
}

/// Adds a version to a list of versions, in order.
pub fn insert_version(data: &mut Data, path: &[String], version: &str) {
    let numbers =
        |text: &str| text.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>();
    let mut listed = data.texts(path);
    if !listed.iter().any(|text| text == version) {
        listed.insert(
            listed.iter().take_while(|text| numbers(text) < numbers(version)).count(),
            version.to_owned(),
        );
        data.set(path, listed);
    }
}

impl AxisChange<'_> {
    pub fn apply(&self, data: &mut Data) {
        let path = key_path(["matrix", "axes", self.axis]);
        let is_derived = data.texts(&path).iter().any(|text| text.starts_with('{'));
        if let Some(gained) =
            self.gained.as_ref().filter(|_| !self.before.is_empty() && !is_derived)
        {
            insert_version(data, &path, gained);
        }
        if self.lost.is_empty() {
            return;
        }
        self.prune(data, &path);
        for matrix in matrices(data) {
            self.follow_in_matrix(data, &matrix);
        }
        let mut impossible = Vec::new();
        for constraint in items(data, &key_path(["matrix", "constraints"])) {
            impossible.extend(self.follow_in_constraint(data, &constraint));
        }
        for (axis, texts) in impossible {
            let before = data.texts(&key_path(["matrix", "axes", &axis]));
            let lost = before
                .iter()
                .filter(|value| texts.iter().any(|text| selects(&before, text, value)))
                .cloned()
                .collect();
            AxisChange { axis: &axis, before: &before, gained: None, lost }.apply(data);
        }
    }

    fn remaining(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.before.iter().filter(|value| !self.lost.contains(value)).chain(&self.gained)
    }

    /// Whether a text names lost values, and no other.
    fn is_gone(&self, text: &str) -> bool {
        let all: Vec<_> = self.before.iter().chain(&self.gained).cloned().collect();
        let names = |value: &String| selects(&all, text, value);
        self.lost.iter().any(names) && !self.remaining().any(names)
    }

    /// Takes what is gone out of a selection. If that is all of it, returns it and changes nothing.
    fn prune(&self, data: &mut Data, path: &[String]) -> Option<String> {
        let (leaves, texts) = (entries::leaves(data, path), data.texts(path));
        if texts.iter().all(|text| self.is_gone(text)) {
            return texts.into_iter().next();
        }
        leaves
            .iter()
            .zip(&texts)
            .rev()
            .filter(|(_, text)| self.is_gone(text))
            .for_each(|(leaf, _)| _ = data.remove(leaf, 0));
        None
    }

    /// The value that stands in for one that is gone, with as many numbers as `gone` has.
    fn successor(&self, gone: &str) -> Option<String> {
        let place = self.before.iter().position(|value| selects(self.before, gone, value))?;
        let later = self.before[place..].iter().find(|value| !self.lost.contains(value));
        let value = later.or_else(|| self.remaining().next_back())?;
        Some(value.split('.').take(gone.split('.').count()).collect::<Vec<_>>().join("."))
    }

    fn follow_in_matrix(&self, data: &mut Data, matrix: &[String]) {
        let own = below(matrix, &["axes", self.axis]);
        if let Some(successor) = self.prune(data, &own).and_then(|gone| self.successor(&gone)) {
            data.set(&own, successor);
        }
        for pin in items(data, &below(matrix, &["pin"])) {
            if self.prune(data, &below(&pin, &[self.axis])).is_some() {
                data.remove(&pin, 1);
            }
        }
        self.lost
            .iter()
            .for_each(|value| _ = data.remove(&below(matrix, &["caps", self.axis, value]), 2));
        // Chosen rows are chosen anew, but rows that a person has listed can only be moved.
        for run in ["pull-request", "nightly"]
            .into_iter()
            .filter(|_| data.get(&below(matrix, &["jobs"])).is_none())
            .collect::<Vec<_>>()
        {
            let list = below(matrix, &["rows", run]);
            for row in items(data, &list) {
                let value = data
                    .texts(&below(&row, &[self.axis]))
                    .pop()
                    .filter(|value| self.lost.contains(value));
                let Some(successor) = value.and_then(|value| self.successor(&value)) else {
                    continue;
                };
                data.set(&below(&row, &[self.axis]), successor);
                if items(data, &list)
                    .iter()
                    .any(|other| *other != row && data.get(other) == data.get(&row))
                {
                    data.remove(&row, 0);
                }
            }
        }
    }

    /// Returns the values of another axis that the constraint now rules out altogether.
    fn follow_in_constraint(
        &self,
        data: &mut Data,
        constraint: &[String],
    ) -> Option<(String, Vec<String>)> {
        let [when, then, never] = ["if", "then", "never"].map(|key| below(constraint, &[key]));
        if self.prune(data, &below(&never, &[self.axis])).is_some() {
            data.remove(&never, 0);
        }
        if self.prune(data, &below(&when, &[self.axis])).is_some()
            || data.get(&then).or(data.get(&never)).is_none()
        {
            data.remove(constraint, 1);
            return None;
        }
        let demand = below(&then, &[self.axis]);
        let gone = self.prune(data, &demand)?;
        // "The oldest dependencies go with 3.11" means the oldest Python. A GPU's limit is a fact.
        let (about, ordered) = (data.keys(&when), data.texts(&key_path(["matrix", "ordered"])));
        let means_oldest = !gone.starts_with(['<', '>'])
            && self.before.first().is_some_and(|oldest| selects(self.before, &gone, oldest));
        if let Some(successor) = self
            .successor(&gone)
            .filter(|_| means_oldest && about.iter().all(|axis| ordered.contains(axis)))
        {
            data.set(&demand, successor);
            return None;
        }
        let ruled_out = about
            .first()
            .filter(|_| about.len() == 1)
            .map(|axis| (axis.clone(), data.texts(&below(&when, &[axis]))));
        match data.get(&when).cloned().filter(|_| ruled_out.is_none()) {
            Some(rows) => data.set(constraint, json!({"never": rows})),
            None => _ = data.remove(constraint, 1),
        }
        ruled_out
    }
}
