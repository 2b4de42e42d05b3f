//! Mends drift: compares, makes the edits of one stage together, reads the files again, and so on
//! until nothing is left that an edit can mend.

mod draft;
mod round;

use std::collections::{HashMap, HashSet};

use base::finding::{Failure, Finding, Position};
use base::rules::checkout::MANUAL_STEP;
use base::rules::input::UNPATCHABLE;
use base::tree::Tree;
use formats::{Checkout, Selection};

use self::round::{Round, Task, refusal};
use crate::drift::{About, Remedy};
use crate::drift::{Action, Work};
use crate::drift::{Comparison, Drift, Job, Start};

pub use draft::Draft;

/// Far more than any drift needs, even one whose edits must prepare for each other.
const MAX_ATTEMPTS: usize = 40;

pub struct Patched<'a> {
    pub draft: Draft<'a>,
    /// The checkout before any edit.
    pub before: Checkout,
    /// The checkout after the last edit, if there was one.
    pub after: Option<Checkout>,
    /// The drifts that were mended.
    pub done: Vec<Drift>,
    /// Those that are left to a person, and notes.
    pub left: Vec<Drift>,
    /// Those that the older manifest had too, and that were left alone for that reason.
    pub spared: Vec<Drift>,
    pub reached: HashSet<Position>,
}

/// The differences of a checkout as it now is.
struct Compared {
    drifts: Vec<Drift>,
    spared: Vec<Drift>,
    reached: HashSet<Position>,
}

struct Mender<'a, 'j> {
    job: Job<'j>,
    since: Option<Job<'j>>,
    held: &'j [HeldBack],
    draft: Draft<'a>,
    start: Start,
    done: Vec<Drift>,
    /// How often an edit has been made for each message of each file.
    attempts: HashMap<(String, String), usize>,
}

/// Edits that are not to be made, because they would do more than was asked.
#[derive(Clone)]
pub struct HeldBack {
    pub path: String,
    /// `None` for all edits of the file.
    pub about: Option<About>,
    pub excess: String,
}

impl HeldBack {
    fn covers(&self, drift: &Drift) -> bool {
        drift.actions().iter().any(|action| action.path == self.path)
            && self.about.as_ref().is_none_or(|about| *about == drift.topic().about)
    }
}

/// A checkout, and the manifest that it is to follow.
pub struct Patcher<'a, 'j> {
    pub job: Job<'j>,
    /// An older manifest. Drift that it has too is left alone.
    pub since: Option<Job<'j>>,
    pub tree: &'a dyn Tree,
    pub selection: Selection,
}

impl<'a> Patcher<'a, '_> {
    pub fn mend(&self, held: &[HeldBack]) -> Result<Patched<'a>, Failure> {
        let Self { job, since, tree, ref selection } = *self;
        let grid = job.repo.grid();
        let before = Checkout::read(tree, selection, &grid)?;
        let (draft, start) = (Draft::new(tree), Start::of(&before));
        let mut mender =
            Mender { job, since, held, draft, start, done: Vec::new(), attempts: HashMap::new() };
        let (mut after, mut tasks, most_rounds) = (None, Vec::new(), most_rounds(job, &before));
        for _ in 0..most_rounds {
            let (checkout, first_fresh) = (after.as_ref().unwrap_or(&before), mender.done.len());
            if tasks.is_empty() {
                let mut compared = mender.compare(checkout, &mender.start, &mender.done);
                let fresh = mender.next_edits(checkout, &mut compared.drifts);
                if fresh.is_empty() {
                    let Mender { draft, done, .. } = mender;
                    let Compared { drifts: left, spared, reached } = compared;
                    return Ok(Patched { draft, before, after, done, left, spared, reached });
                }
                tasks = mender.take_on(checkout, fresh);
            }
            tasks = mender.carry_out(checkout, tasks, first_fresh)?;
            after = Some(Checkout::read(&mender.draft, selection, &grid)?);
        }
        let message = format!(
            "gave up after {most_rounds} rounds of edits, each of which called for another"
        );
        let finding = Finding::new(UNPATCHABLE, message).help("make this change by hand");
        Err(match mender.done.last() {
            Some(drift) => finding.in_file(&drift.path, drift.line).into(),
            None => finding.into(),
        })
    }
}

/// A limit for drift that reads differently each time, which the count of attempts misses.
fn most_rounds(job: Job<'_>, checkout: &Checkout) -> usize {
    let packages = job.renderer.fleet.packages_of(job.repo).iter();
    let declared = packages.map(|package| 1 + package.run.conda.len() + package.run.wheel.len());
    MAX_ATTEMPTS * 4 + checkout.sites().count() + declared.sum::<usize>()
}

/// Takes out the drifts that are to be edited next.
fn take_first_stage(drifts: &mut Vec<Drift>) -> Vec<Drift> {
    let Some(stage) = drifts.iter().filter_map(Drift::stage).min() else { return Vec::new() };
    drifts.extract_if(.., |drift| drift.stage() == Some(stage)).collect()
}

impl Mender<'_, '_> {
    fn compare(&self, checkout: &Checkout, start: &Start, done: &[Drift]) -> Compared {
        let older = self.since.map(|older| Comparison::new(older, &self.draft, checkout));
        let found = Comparison::new(self.job, &self.draft, checkout)
            .since(older.as_ref())
            .find(start, done);
        let older = older.map(|older| older.find(start, &[]));
        let identity = |drift: &Drift| (drift.topic(), drift.message.clone());
        let older: HashSet<_> =
            older.iter().flat_map(|found| &found.drifts).map(identity).collect();
        let (spared, mut drifts): (_, Vec<_>) =
            found.drifts.into_iter().partition(|drift| older.contains(&identity(drift)));
        let has_moved = |action: &Action| {
            matches!(action.work, Work::Move(_))
                && self.draft.files.get(&action.path).is_some_and(|file| file.moved_to.is_some())
        };
        drifts.retain(|drift| !drift.actions().iter().any(has_moved));
        for drift in &mut drifts {
            if let Some(held) = self.held.iter().find(|held| held.covers(drift)) {
                let help = format!("change it by hand, since the edit would also {}", held.excess);
                drift.remedy = Remedy::Tell(MANUAL_STEP, help);
            }
        }
        Compared { drifts, spared, reached: found.reached }
    }

    fn next_edits(&self, checkout: &Checkout, drifts: &mut Vec<Drift>) -> Vec<Drift> {
        let fresh = take_first_stage(drifts);
        if !fresh.is_empty() || self.done.is_empty() {
            return fresh;
        }
        // The edits that a new version needs depend on the versions that the checkout has.
        // Once those have changed, what a second run would edit is edited now.
        let next = Start::of(checkout);
        if next.versions == self.start.versions {
            return Vec::new();
        }
        take_first_stage(&mut self.compare(checkout, &next, &[]).drifts)
    }

    /// Records the drifts that are about to be mended, and returns their tasks.
    fn take_on(&mut self, checkout: &Checkout, fresh: Vec<Drift>) -> Vec<Task> {
        if self.done.is_empty() {
            self.start.note_uses(checkout);
        }
        let mut tasks = Vec::new();
        for drift in fresh {
            tasks.extend(drift.actions().iter().map(|action| Task {
                drift: self.done.len(),
                path: action.path.clone(),
                work: action.work.clone(),
            }));
            self.done.push(drift);
        }
        tasks
    }

    /// Makes one round of edits, and returns the tasks that must wait. The drifts from index
    /// `first_fresh` on are being tried for the first time since they were found.
    fn carry_out(
        &mut self,
        checkout: &Checkout,
        tasks: Vec<Task>,
        first_fresh: usize,
    ) -> Result<Vec<Task>, Failure> {
        let fleet = self.job.renderer.fleet;
        let mut outcome =
            Round { fleet, checkout, drifts: &self.done }.carry_out(tasks, &mut self.draft)?;
        outcome.made.extend(outcome.waiting.iter().map(|task| task.drift));
        let mut counted = HashSet::new();
        for (index, drift) in self.done.iter().enumerate().skip(first_fresh) {
            if !outcome.made.contains(&index) || !counted.insert((&drift.path, &drift.message)) {
                continue;
            }
            let count =
                self.attempts.entry((drift.path.clone(), drift.message.clone())).or_default();
            *count += 1;
            if *count > MAX_ATTEMPTS {
                let obstacle = "the edit had no effect. Check this entry's condition or anchor";
                return Err(refusal(fleet, drift, obstacle).into());
            }
        }
        Ok(outcome.waiting)
    }
}
