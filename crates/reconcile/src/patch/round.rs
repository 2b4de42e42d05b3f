//! The edits that are made between two readings of the files.

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use base::finding::{Failure, Finding};
use base::rules::input::UNPATCHABLE;
use base::text::{Edit, Obstacle, Splice};
use base::tree::Tree;
use fleet::model::Fleet;
use formats::Checkout;

use super::Draft;
use crate::drift::{Drift, Work};

pub(super) struct Task {
    /// The index of the drift that it is for.
    pub drift: usize,
    pub path: String,
    pub work: Work,
}

pub(super) struct Round<'a> {
    pub fleet: &'a Fleet,
    pub checkout: &'a Checkout,
    pub drifts: &'a [Drift],
}

#[derive(Default)]
pub(super) struct Outcome {
    /// The indexes of the drifts for which an edit was made.
    pub made: HashSet<usize>,
    /// New recipe entries that were in each other's way. Other such edits are simply found again.
    pub waiting: Vec<Task>,
}

pub(super) fn refusal(fleet: &Fleet, drift: &Drift, obstacle: &str) -> Finding {
    let help = "make the change by hand, or write this part of the file out in full";
    let message = format!("{}, and this cannot be patched safely: {obstacle}", drift.message);
    Drift { message, ..drift.clone() }.finding(fleet, UNPATCHABLE, help)
}

impl Round<'_> {
    /// Makes the edits that do not get in each other's way.
    pub fn carry_out(&self, tasks: Vec<Task>, draft: &mut Draft<'_>) -> Result<Outcome, Failure> {
        let (mut outcome, mut refusals) = (Outcome::default(), Vec::new());
        let mut by_file: IndexMap<_, Vec<_>> = IndexMap::new();
        for task in tasks {
            let edit = match &task.work {
                Work::Edit(edit) => edit.clone(),
                Work::Add { part, role, line } => {
                    let recipe =
                        self.checkout.recipes.iter().find(|recipe| recipe.path == task.path);
                    let recipe = recipe.ok_or(Obstacle::from("the recipe is gone"));
                    recipe.and_then(|recipe| recipe.add(*part, *role, line))
                }
                Work::Move(new) => {
                    let text = draft.read(&task.path)?.unwrap_or_default();
                    draft.write(&task.path, Some(text.clone()), text, &[task.drift]);
                    draft.files[&task.path].moved_to = Some(new.clone());
                    continue;
                }
                Work::Create(text) => {
                    draft.write(&task.path, None, text.clone(), &[task.drift]);
                    outcome.made.insert(task.drift);
                    continue;
                }
            };
            match edit {
                Ok(edit) => by_file.entry(task.path.clone()).or_default().push((task, edit)),
                Err(obstacle) => {
                    refusals.push(refusal(self.fleet, &self.drifts[task.drift], &obstacle))
                }
            }
        }
        for (path, edits) in by_file {
            let taken: HashSet<_> =
                compatible(edits.iter().map(|(_, edit)| edit)).into_iter().cloned().collect();
            let (now, later): (Vec<_>, Vec<_>) =
                edits.into_iter().partition(|(_, edit)| taken.contains(edit));
            refusals.extend(self.edit_file(&path, &now, draft).err());
            outcome.made.extend(now.iter().map(|(task, _)| task.drift));
            let later = later.into_iter().map(|(task, _)| task);
            outcome.waiting.extend(later.filter(|task| matches!(task.work, Work::Add { .. })));
        }
        Failure::check(refusals).map(|()| outcome)
    }

    fn edit_file(
        &self,
        path: &str,
        edits: &[(Task, Edit)],
        draft: &mut Draft<'_>,
    ) -> Result<(), Finding> {
        let mut splices: Vec<_> = edits
            .iter()
            .flat_map(|(task, edit)| edit.splices.iter().map(|splice| (splice, &task.work)))
            .collect();
        sort_new_lines(&mut splices, self.checkout, path);
        let splices: IndexSet<_> = splices.into_iter().map(|(splice, _)| splice.clone()).collect();
        let text = draft.read(path)?.unwrap_or_default();
        let after =
            self.checkout.edited(path, &text, &Vec::from_iter(splices)).map_err(|obstacle| {
                let fails_alone = |(_, edit): &&(Task, Edit)| {
                    self.checkout.edited(path, &text, &edit.splices).is_err()
                };
                let (culprit, _) = edits.iter().take(50).find(fails_alone).unwrap_or(&edits[0]);
                refusal(self.fleet, &self.drifts[culprit.drift], &obstacle)
            })?;
        let drifts: Vec<_> = edits.iter().map(|(task, _)| task.drift).collect();
        draft.write(path, Some(text), after, &drifts);
        Ok(())
    }
}

/// Edits of which no two rely on the same bytes. Small ones are taken first.
fn compatible<'e>(edits: impl Iterator<Item = &'e Edit>) -> HashSet<&'e Edit> {
    let mut edits: Vec<_> = edits.collect::<IndexSet<_>>().into_iter().collect();
    edits.sort_by_key(|edit| edit.claim.len());
    let mut claimed = BTreeMap::new();
    edits.retain(|edit| {
        let (start, end) = (edit.claim.start, edit.claim.end);
        let overlaps = claimed
            .range(..(end, 0))
            .next_back()
            .is_some_and(|(&(_, taken_end), ())| taken_end > start);
        if !overlaps {
            claimed.insert((start, end), ());
        }
        !overlaps
    });
    edits.into_iter().collect()
}

/// Of several splices at one point, deeper lines come first, so that each stays in its own list.
/// New entries of a sorted list are sorted among themselves.
fn sort_new_lines(splices: &mut [(&Splice, &Work)], checkout: &Checkout, path: &str) {
    let recipe = checkout.recipes.iter().find(|recipe| recipe.path == path);
    splices.sort_by_cached_key(|(splice, work)| {
        let first_line =
            splice.text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let depth = first_line.len() - first_line.trim_start().len()
            + usize::from(first_line.trim_start().starts_with(['-', '{']));
        let name = match (work, recipe) {
            (Work::Add { part, role, line }, Some(recipe)) if recipe.is_sorted(*part, *role) => {
                line.name.clone()
            }
            _ => String::new(),
        };
        (splice.range.start, std::cmp::Reverse(depth), name)
    });
}
