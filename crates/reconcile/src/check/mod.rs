//! The checks that a change passes before it is written. Each looks at the old and the new text, and
//! not at the edits that lead from one to the other.
//!
//! - `asked` runs while a checkout is planned, and keeps a wrong edit from being made.
//! - This module lints the result, and `left_behind` searches it. What they find becomes steps.

pub(crate) mod asked;
pub mod left_behind;

use base::change::{Change, ChangeSet, Overlay};
use base::finding::{Failure, Finding, Place, Severity};
use base::parallel;
use base::path::{folder_of, name_of};
use base::tree::Tree;
use fleet::model::{Fleet, Repo, Waivers};
use formats::recipe::RECIPE_FILES;
use formats::{Checkout, Selection};
use lint::Seen;
use lint::across::Inventory;

use crate::drift::Comparison;
use crate::plan::{Options, Planner};

/// Whether the checkouts on the disk have the changes.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Planned,
    /// Commands may have changed more since.
    Written,
}

/// What `lint` sees in one checkout.
#[derive(Default)]
struct Linted {
    findings: Vec<Finding>,
    inventories: Vec<Inventory>,
}

/// The steps that the result of `set` calls for: new mistakes, and old values that are left behind.
pub fn result(
    fleet: &Fleet,
    checkouts: &[(&Repo, &dyn Tree)],
    options: &Options<'_>,
    set: &ChangeSet,
    state: State,
) -> Vec<Finding> {
    if set.changes.is_empty() {
        return Vec::new();
    }
    let checked = parallel::map(checkouts, parallel::cores(), |(repo, tree)| {
        let changes: Vec<_> =
            set.changes.iter().filter(|change| change.repo == repo.name).collect();
        let before = Overlay::before(*tree, &changes);
        let after = Overlay::after(*tree, if state == State::Planned { &changes } else { &[] });
        let steps: Vec<_> = set
            .findings
            .iter()
            .filter(|step| step.repo.as_ref() == Some(&repo.name) && step.severity > Severity::Note)
            .collect();
        Pair { fleet, repo, options, before: &before, after: &after, changes, steps }.check()
    });
    let (mut old, mut new, mut steps) = (Linted::default(), Linted::default(), Vec::new());
    for (before, after, left_behind) in checked {
        for (all, own) in [(&mut old, before), (&mut new, after)] {
            all.findings.extend(own.findings);
            all.inventories.extend(own.inventories);
        }
        steps.extend(left_behind);
    }
    let [old, new] = [old, new].map(|Linted { findings, inventories }| {
        let repos = fleet
            .repos
            .iter()
            .filter(|repo| inventories.iter().any(|own| own.repo == repo.name))
            .collect();
        lint::conclude(fleet, findings, inventories, Seen { repos, ..Seen::default() })
    });
    let is_step_already = |mistake: &Finding| {
        set.findings.iter().any(|step| {
            step.severity > Severity::Note
                && (&step.repo, &step.place) == (&mistake.repo, &mistake.place)
        })
    };
    let mistakes = lint::gained(new, &old)
        .into_iter()
        .filter(|mistake| mistake.severity > Severity::Note && !is_step_already(mistake));
    mistakes.map(as_step).chain(Waivers::new(fleet).apply(steps)).collect()
}

fn as_step(mistake: Finding) -> Finding {
    let message = format!("after this change, {}", mistake.message);
    mistake.with_message(message).severity(Severity::Warning)
}

/// One checkout, before and after the change.
struct Pair<'a> {
    fleet: &'a Fleet,
    repo: &'a Repo,
    options: &'a Options<'a>,
    before: &'a dyn Tree,
    after: &'a dyn Tree,
    changes: Vec<&'a Change>,
    /// The steps that the plan has already.
    steps: Vec<&'a Finding>,
}

impl<'a> Pair<'a> {
    fn check(&self) -> (Linted, Linted, Vec<Finding>) {
        // A file that the manifest does not speak of may be unreadable, and must not stop the change.
        let whole = self.check_with(Planner::whole_selection);
        let checked =
            whole.or_else(|_| self.check_with(|planner| planner.job().selection(planner.tree)));
        checked.unwrap_or_else(|Failure(faults)| {
            let step = |fault: Finding| {
                let message =
                    format!("the result of this change cannot be checked: {}", fault.message);
                fault.with_message(message).severity(Severity::Warning).repo(&self.repo.name)
            };
            let steps = faults.into_iter().filter(|_| !self.changes.is_empty()).map(step);
            (Linted::default(), Linted::default(), steps.collect())
        })
    }

    fn check_with(
        &self,
        select: fn(&Planner<'a>) -> Selection,
    ) -> Result<(Linted, Linted, Vec<Finding>), Failure> {
        let read = |tree| -> Result<_, Failure> {
            let planner = Planner::new(self.fleet, self.repo, tree, self.options)?;
            let checkout = Checkout::read(tree, &select(&planner), &self.repo.grid())?;
            Ok((planner, checkout))
        };
        let (planner, before) = read(self.before)?;
        let old = Comparison::new(planner.job(), self.before, &before);
        if self.changes.is_empty() {
            let unchanged = || Linted { findings: Vec::new(), inventories: vec![old.inventory()] };
            return Ok((unchanged(), unchanged(), Vec::new()));
        }
        let (planner, after) = read(self.after)?;
        let new = Comparison::new(planner.job(), self.after, &after);
        let mut moves = left_behind::Moves::between(&before, &new);
        moves.add_branches(&self.changes, &new);
        if let Some((before, after)) = self.generated_recipes() {
            moves.add_specs(&before, &after, &new);
        }
        let is_named = |path: &str, line| {
            self.steps
                .iter()
                .any(|step| step.place == Place::File { path: path.to_owned(), line: Some(line) })
        };
        let left = left_behind::steps(self.after, &moves, &new, is_named);
        let left = left.into_iter().map(|step| step.repo(&self.repo.name)).collect();
        let (mut old, mut new) = (self.linted(&old, self.before)?, self.linted(&new, self.after)?);
        // No module changes, so imports show a new mistake only if a dependency comes or goes.
        if old.inventories[0].run_dependencies() != new.inventories[0].run_dependencies() {
            old.inventories[0].read_sources(&before, self.before);
            new.inventories[0].read_sources(&after, self.after);
        }
        Ok((old, new, left))
    }

    fn linted(&self, whole: &Comparison<'_>, tree: &dyn Tree) -> Result<Linted, Finding> {
        let findings = lint::checkout::check(whole, tree)?
            .into_iter()
            .map(|finding| finding.repo(&self.repo.name));
        Ok(Linted { findings: findings.collect(), inventories: vec![whole.inventory()] })
    }

    /// The generated recipes that change, before and after. Their specs move as any others do.
    fn generated_recipes(&self) -> Option<(Checkout, Checkout)> {
        let paths = self
            .changes
            .iter()
            .filter(|change| change.reasons.is_empty())
            .map(|change| change.path.as_str());
        let recipes = paths.filter(|path| RECIPE_FILES.contains(&name_of(path)));
        let recipe_folders = recipes.map(|path| folder_of(path).to_owned()).collect();
        let selection = Selection { recipe_folders, with_generated: true, ..Selection::default() };
        let read = |tree| Checkout::read(tree, &selection, &self.repo.grid()).ok();
        read(self.before).zip(read(self.after))
    }
}
