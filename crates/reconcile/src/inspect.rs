//! `lint` with checkouts: the lint rules, and the drift from the manifest.

use std::collections::HashSet;

use base::finding::{Failure, Finding, Position, Severity, tidy};
use base::parallel;
use base::requirement::Format;
use base::rules::checkout::{MANIFEST_DRIFT, MANUAL_STEP, MISSING_EXCLUDE, WHEEL_DEPENDENCY};
use base::tree::Tree;
use fleet::model::{Fleet, Repo};
use formats::{Checkout, Layout, Role, Selection};
use lint::across::Inventory;
use lint::{self, Seen};

use crate::drift::{Comparison, Drift, Remedy, Subject, Work};
use crate::plan::{self, KEEP_EITHER, Options, Planner, left_out};

type Checkouts<'a> = [(&'a Repo, &'a dyn Tree)];

/// Whether to read the packages' Python and Cython modules, which takes most of the time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Imports {
    Read,
    Skipped,
}

/// What some checkouts show, before any waiver.
#[derive(Default)]
struct Inspected {
    findings: Vec<Finding>,
    inventories: Vec<Inventory>,
    /// The manifest's pins and texts that speak for some place.
    reached: HashSet<Position>,
}

/// Judges the checkouts and the manifest, each by itself and each against the other.
pub fn with_manifest(
    fleet: &Fleet,
    checkouts: &Checkouts<'_>,
    options: &Options<'_>,
    imports: Imports,
) -> Result<Vec<Finding>, Failure> {
    let Inspected { mut findings, inventories, reached } =
        inspect_all(fleet, checkouts, options, |planner| mistakes_and_drift(planner, imports))?;
    let repos = checkouts.iter().map(|(repo, _)| *repo).collect();
    let whole = left_out::whole_repos(fleet, checkouts.iter().copied());
    findings.extend(plan::unreached(fleet, checkouts, &reached));
    let has_imports = imports == Imports::Read;
    Ok(lint::conclude(fleet, findings, inventories, Seen { repos, whole, reached, has_imports }))
}

/// Judges only the checkouts. `outline` is what `import` makes of them.
pub fn without_manifest(
    outline: &Fleet,
    checkouts: &Checkouts<'_>,
    options: &Options<'_>,
    imports: Imports,
) -> Result<Vec<Finding>, Failure> {
    let inspected = inspect_all(outline, checkouts, options, |planner| {
        let environment_files = Layout::read(planner.tree).environment_files;
        let checkout =
            read(planner, &Selection { environment_files, ..planner.whole_selection() })?;
        mistakes(planner, &Comparison::new(planner.job(), planner.tree, &checkout), imports)
    })?;
    // The links are only inferred, and a binary may not need one of them.
    let softened = |finding: Finding| {
        if finding.rule == MISSING_EXCLUDE { finding.severity(Severity::Note) } else { finding }
    };
    let across = lint::across::check(outline, &inspected.inventories, false);
    Ok(tidy(inspected.findings.into_iter().map(softened).chain(across).collect()))
}

fn inspect_all(
    fleet: &Fleet,
    checkouts: &Checkouts<'_>,
    options: &Options<'_>,
    inspect: impl Fn(&Planner<'_>) -> Result<Inspected, Failure> + Sync,
) -> Result<Inspected, Failure> {
    let outcomes = parallel::map(checkouts, parallel::cores(), |(repo, tree)| {
        inspect(&Planner::new(fleet, repo, *tree, options)?)
    });
    let (mut all, mut faults) = (Inspected::default(), Vec::new());
    for ((repo, _), outcome) in checkouts.iter().zip(outcomes) {
        let in_repo = |finding: Finding| finding.repo(&repo.name);
        match outcome {
            Ok(one) => {
                all.findings.extend(one.findings.into_iter().map(in_repo));
                all.inventories.extend(one.inventories);
                all.reached.extend(one.reached);
            }
            Err(Failure(found)) => faults.extend(found.into_iter().map(in_repo)),
        }
    }
    Failure::check(faults).map(|()| all)
}

fn read(planner: &Planner<'_>, selection: &Selection) -> Result<Checkout, Failure> {
    Checkout::read(planner.tree, selection, &planner.repo.grid())
}

fn mistakes(
    planner: &Planner<'_>,
    whole: &Comparison<'_>,
    imports: Imports,
) -> Result<Inspected, Failure> {
    let findings = lint::checkout::check(whole, planner.tree)?;
    let mut inventory = whole.inventory();
    if imports == Imports::Read {
        inventory.read_sources(whole.checkout, planner.tree);
    }
    Ok(Inspected { findings, inventories: vec![inventory], reached: HashSet::new() })
}

fn mistakes_and_drift(planner: &Planner<'_>, imports: Imports) -> Result<Inspected, Failure> {
    let checkout = read(planner, &planner.whole_selection())?;
    let whole = &Comparison::new(planner.job(), planner.tree, &checkout);
    let mut inspected = mistakes(planner, whole, imports)?;
    let found = if planner.job().selection(planner.tree) == planner.whole_selection() {
        planner.compare(whole.checkout)
    } else {
        planner.compare(&planner.read()?)
    };
    inspected.findings.extend(found.drifts.iter().map(|drift| drift_finding(whole.fleet, drift)));
    let generated = planner.generated(None)?.set;
    for change in &generated.changes {
        let message = format!("`render` would {} this generated file", change.action());
        let finding = Finding::new(MANIFEST_DRIFT, message)
            .help("run `rapids-recipegen render`; to keep an edit, make it in the manifest")
            .in_file(&change.path, change.first_line())
            .mendable(true);
        inspected.findings.push(match change.packages.first() {
            Some(key) => finding.package(key),
            None => finding,
        });
    }
    inspected.findings.extend(lint::checkout::undeclared(whole));
    inspected.reached.extend(found.reached.into_iter().chain(generated.reached));
    Ok(inspected)
}

fn drift_finding(fleet: &Fleet, drift: &Drift) -> Finding {
    let is_of_wheel = matches!(
        drift.subject,
        Subject::Spec { format: Format::Wheel, role: Role::Run, .. }
            | Subject::Missing { format: Format::Wheel, .. }
            | Subject::Surplus { format: Format::Wheel, .. }
            | Subject::Runtime { format: Format::Wheel, .. }
    ) && [".toml", ".yaml"].iter().any(|ending| drift.path.ends_with(ending));
    let (rule, help) = match &drift.remedy {
        Remedy::Edit { .. } => (MANIFEST_DRIFT, KEEP_EITHER),
        Remedy::Tell(rule, help) => (*rule, help.as_str()),
    };
    let is_wheel_dependency = is_of_wheel && [MANIFEST_DRIFT, MANUAL_STEP].contains(&rule);
    let is_blocked = drift.actions().iter().any(|action| matches!(action.work, Work::Edit(Err(_))));
    drift
        .finding(fleet, if is_wheel_dependency { WHEEL_DEPENDENCY } else { rule }, help)
        .mendable(drift.stage().is_some() && !is_blocked)
}
