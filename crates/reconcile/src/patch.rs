//! Mends drift: compares, makes the edits of one stage together, reads the files again, and so on
//! until nothing is left that an edit can mend.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use base::finding::{Failure, Finding, Position};
use base::rules::input::UNPATCHABLE;
use base::text::{Edit, Obstacle, Splice};
use base::tree::Tree;
use formats::{Checkout, Selection};

use crate::drift::{Comparison, Drift, Job, Remedy, Start, Work};

/// Far more than any drift needs, even one whose edits must prepare for each other.
const MAX_ATTEMPTS: usize = 40;

/// A checkout with the edits made so far.
pub struct Draft<'a> {
    tree: &'a dyn Tree,
    pub files: IndexMap<String, Edited>,
}

pub struct Edited {
    /// `None` for a new file.
    pub before: Option<String>,
    pub after: String,
    /// The indexes of the drifts that it was edited for.
    pub drifts: IndexSet<usize>,
}

impl Tree for Draft<'_> {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        match self.files.get(path) {
            Some(edited) => Ok(Some(edited.after.clone().into_bytes())),
            None => self.tree.bytes(path),
        }
    }

    fn files(&self) -> Cow<'_, [String]> {
        self.tree.files()
    }

    fn left_out(&self) -> &[String] {
        self.tree.left_out()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.tree.list(folder)
    }
}

impl Draft<'_> {
    /// The line of the unedited file that a line of the draft comes from, or stands nearest to.
    pub fn original_line(&self, path: &str, line: Option<usize>) -> Option<usize> {
        let Some(Edited { before: Some(before), after, .. }) = self.files.get(path) else {
            return line;
        };
        let index = line?.saturating_sub(1);
        let diff = similar::TextDiff::from_lines(before, after);
        let found = diff.ops().iter().find(|op| op.new_range().contains(&index))?;
        let offset =
            (index - found.new_range().start).min(found.old_range().len().saturating_sub(1));
        Some(found.old_range().start + offset + 1)
    }
}

pub struct Patched<'a> {
    pub draft: Draft<'a>,
    /// The checkout before any edit.
    pub before: Checkout,
    /// The drifts that were mended.
    pub done: Vec<Drift>,
    /// Those that are left to a person, and notes.
    pub left: Vec<Drift>,
    /// Those that the older manifest had too, and that were left alone for that reason.
    pub spared: Vec<Drift>,
    pub reached: HashSet<Position>,
}

fn identity(drift: &Drift) -> (String, Option<usize>, String) {
    (drift.path.clone(), drift.line, drift.message.clone())
}

/// Takes out the drifts that are to be edited next.
fn take_first_stage(drifts: &mut Vec<Drift>) -> Vec<Drift> {
    let Some(stage) = drifts.iter().filter_map(Drift::stage).min() else { return Vec::new() };
    drifts.extract_if(.., |drift| drift.stage() == Some(stage)).collect()
}

/// Mends all drift, or with `since` only what that older manifest does not have too.
pub fn mend<'a>(
    job: Job<'_>,
    since: Option<Job<'_>>,
    tree: &'a dyn Tree,
    selection: &Selection,
) -> Result<Patched<'a>, Failure> {
    let grid = job.repo.grid();
    let before = Checkout::read(tree, selection, &grid)?;
    let mut start = Start::of(&before);
    let mut draft = Draft { tree, files: IndexMap::new() };
    let (mut after, mut done, mut waiting) = (None, Vec::<Drift>::new(), Vec::new());
    let mut attempts: HashMap<_, usize> = HashMap::new();
    // The count of attempts misses a drift that reads differently each time.
    let declared = job.renderer.fleet.packages_of(job.repo).iter();
    let declared = declared.map(|package| 1 + package.run.conda.len() + package.run.wheel.len());
    let most_rounds = MAX_ATTEMPTS * 4 + before.sites().count() + declared.sum::<usize>();
    for _ in 0..most_rounds {
        let checkout = after.as_ref().unwrap_or(&before);
        let mut queue = std::mem::take(&mut waiting);
        let mut fresh = Vec::new();
        if queue.is_empty() {
            let compare = |start: &Start, done: &[Drift]| {
                let found = Comparison::new(job, &draft, checkout).find(start, done);
                let older = since
                    .map(|older| Comparison::new(older, &draft, checkout).find(start, &[]).drifts);
                let older: HashSet<_> = older.iter().flatten().map(identity).collect();
                let (spared, drifts): (Vec<_>, Vec<_>) =
                    found.drifts.into_iter().partition(|drift| older.contains(&identity(drift)));
                (drifts, spared, found.reached)
            };
            let (mut left, spared, reached) = compare(&start, &done);
            fresh = take_first_stage(&mut left);
            // The edits that a new version needs depend on the versions that the checkout has.
            // Once those have changed, what a second run would edit is edited now.
            if fresh.is_empty()
                && let Some(next) = after.as_ref().map(Start::of)
                && next.versions != start.versions
            {
                fresh = take_first_stage(&mut compare(&next, &[]).0);
            }
            if fresh.is_empty() {
                return Ok(Patched { draft, before, done, left, spared, reached });
            }
            if done.is_empty() {
                start.note_uses(checkout);
            }
            for (index, drift) in fresh.iter().enumerate() {
                let Remedy::Edit { actions, .. } = &drift.remedy else { continue };
                queue.extend(
                    actions.iter().map(|action| {
                        (done.len() + index, action.path.clone(), action.work.clone())
                    }),
                );
            }
        }
        let first_fresh = done.len();
        done.extend(fresh);
        let round = Round { job, checkout, drifts: &done };
        let made = round.carry_out(queue, &mut draft, &mut waiting)?;
        // A drift whose edit had to wait is found again by the next comparison.
        let is_under_way =
            |index: &usize| made.contains(index) || waiting.iter().any(|(own, ..)| own == index);
        let tried: HashSet<_> = (first_fresh..done.len())
            .filter(is_under_way)
            .map(|index| (&done[index].path, &done[index].message))
            .collect();
        for (path, message) in tried {
            let count = attempts.entry((path.clone(), message.clone())).or_default();
            *count += 1;
            if *count > MAX_ATTEMPTS
                && let Some(drift) =
                    done.iter().find(|drift| (&drift.path, &drift.message) == (path, message))
            {
                return Err(round
                    .refusal(
                        drift,
                        "the edit had no effect. Check this entry's condition or anchor",
                    )
                    .into());
            }
        }
        after = Some(Checkout::read(&draft, selection, &grid)?);
    }
    let message =
        format!("gave up after {most_rounds} rounds of edits, each of which called for another");
    let finding = Finding::new(UNPATCHABLE, message).help("make this change by hand");
    Err(match done.last() {
        Some(drift) => finding.in_file(&drift.path, drift.line).into(),
        None => finding.into(),
    })
}

/// One drift's index, a file, and what to do there.
type Task = (usize, String, Work);

/// The edits that are made between two readings of the files.
struct Round<'a> {
    job: Job<'a>,
    checkout: &'a Checkout,
    drifts: &'a [Drift],
}

impl Round<'_> {
    fn refusal(&self, drift: &Drift, obstacle: &str) -> Finding {
        let help = "make the change by hand, or write this part of the file out in full";
        let message = format!("{}, and this cannot be patched safely: {obstacle}", drift.message);
        Drift { message, ..drift.clone() }.finding(self.job.renderer.fleet, UNPATCHABLE, help)
    }

    /// Makes the edits that do not get in each other's way, and returns the indexes of their drifts.
    /// New recipe entries that must wait go to `waiting`.
    fn carry_out(
        &self,
        tasks: Vec<Task>,
        draft: &mut Draft<'_>,
        waiting: &mut Vec<Task>,
    ) -> Result<HashSet<usize>, Failure> {
        let (mut by_file, mut refusals): (IndexMap<_, Vec<_>>, _) = (IndexMap::new(), Vec::new());
        let mut made = HashSet::new();
        for (index, path, work) in tasks {
            let edit = match &work {
                Work::Edit(edit) => edit.clone(),
                Work::Add { part, role, line } => {
                    let recipe = self.checkout.recipes.iter().find(|recipe| recipe.path == path);
                    recipe
                        .ok_or(Obstacle::from("the recipe is gone"))
                        .and_then(|recipe| recipe.add(*part, *role, line))
                }
                Work::Create(text) => {
                    draft.files.insert(
                        path,
                        Edited { before: None, after: text.clone(), drifts: [index].into() },
                    );
                    made.insert(index);
                    continue;
                }
            };
            match edit {
                Ok(edit) => by_file.entry(path).or_default().push((index, edit, work)),
                Err(obstacle) => refusals.push(self.refusal(&self.drifts[index], &obstacle)),
            }
        }
        for (path, edits) in by_file {
            let taken = compatible(edits.iter().map(|(_, edit, _)| edit));
            let mut splices: Vec<_> = edits
                .iter()
                .filter(|(_, edit, _)| taken.contains(edit))
                .flat_map(|(_, edit, work)| edit.splices.iter().map(move |splice| (splice, work)))
                .collect();
            sort_new_lines(&mut splices, self.checkout, &path);
            let splices: Vec<Splice> = splices
                .into_iter()
                .map(|(splice, _)| splice)
                .collect::<IndexSet<_>>()
                .into_iter()
                .cloned()
                .collect();
            let text = draft.read(&path)?.unwrap_or_default();
            let indexes: Vec<_> = edits
                .iter()
                .filter(|(_, edit, _)| taken.contains(edit))
                .map(|(index, ..)| *index)
                .collect();
            match self.checkout.edited(&path, &text, &splices) {
                Ok(after) => {
                    let fresh = || Edited {
                        before: Some(text),
                        after: String::new(),
                        drifts: IndexSet::new(),
                    };
                    let edited = draft.files.entry(path.clone()).or_insert_with(fresh);
                    edited.after = after;
                    edited.drifts.extend(&indexes);
                    made.extend(indexes);
                }
                Err(obstacle) => {
                    let fails_alone = |(_, edit, _): &&(usize, Edit, Work)| {
                        self.checkout.edited(&path, &text, &edit.splices).is_err()
                    };
                    let (culprit, ..) =
                        edits.iter().take(50).find(fails_alone).unwrap_or(&edits[0]);
                    refusals.push(self.refusal(&self.drifts[*culprit], &obstacle));
                }
            }
            let postponed = edits.iter().filter(|(_, edit, work)| {
                matches!(work, Work::Add { .. }) && !taken.contains(edit)
            });
            waiting.extend(postponed.map(|(index, _, work)| (*index, path.clone(), work.clone())));
        }
        Failure::check(refusals).map(|()| made)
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
