//! Every lint rule: about the manifest, about one checkout, and across checkouts.

pub mod across;
pub mod checkout;
mod manifest;
mod paired;

pub use paired::Paired;

use std::collections::HashSet;

use base::finding::{Finding, Place, Position, Severity, tidy};
use base::rules;
use base::rules::checkout::{MANIFEST_DRIFT, MANUAL_STEP, UNDECLARED_PACKAGE, WHEEL_DEPENDENCY};
use fleet::model::{Fleet, Repo, Scope, Waiver, Waivers};

use self::across::Inventory;

/// What the manifest alone shows, with its waivers applied and checked.
pub fn fleet(fleet: &Fleet) -> Vec<Finding> {
    conclude(fleet, Vec::new(), Vec::new(), Seen::default())
}

/// How much the checkouts have shown.
#[derive(Default)]
pub struct Seen<'a> {
    pub repos: Vec<&'a Repo>,
    /// Those of them from which a sparse checkout leaves nothing out.
    pub whole: Vec<&'a Repo>,
    /// The manifest's pins and texts that speak for some place.
    pub reached: HashSet<Position>,
    /// Whether the packages' modules were read.
    pub has_imports: bool,
}

/// Adds the rules that need the whole fleet to what was found `in_checkouts`, and applies the waivers.
pub fn conclude(
    fleet: &Fleet,
    in_checkouts: Vec<Finding>,
    mut inventories: Vec<Inventory>,
    Seen { repos, whole, reached, has_imports }: Seen<'_>,
) -> Vec<Finding> {
    let checked: HashSet<_> = repos.iter().map(|repo| &repo.name).collect();
    let whole: HashSet<_> = whole.iter().map(|repo| &repo.name).collect();
    let saw = |repo: &Repo| whole.contains(&repo.name);
    inventories.extend(
        fleet
            .repos
            .iter()
            .filter(|repo| !checked.contains(&repo.name))
            .map(|repo| Inventory::of_manifest(fleet, repo)),
    );
    let mut all =
        [manifest::check(fleet), in_checkouts, across::check(fleet, &inventories, true)].concat();
    // A pin that speaks for some entry of a checkout is spelt as it was meant.
    // So may any pin, if a file is left out.
    all.retain(|finding| {
        finding.rule != rules::fleet::UNUSED_PIN
            || whole == checked
                && !matches!(finding.place, Place::Manifest(at) if reached.contains(&at))
    });
    // A misspelt pin reaches nothing, and the finding that says how to spell it is enough.
    let misspelt: Vec<_> = all
        .iter()
        .filter(|finding| finding.rule == rules::fleet::UNUSED_PIN)
        .map(|finding| finding.place.clone())
        .collect();
    all.retain(|finding| {
        finding.rule != rules::checkout::UNREACHED_PIN || !misspelt.contains(&finding.place)
    });
    let mut waivers = Waivers::new(fleet);
    let mut findings = waivers.apply(all);
    let saw_checkouts_of = |scope| match scope {
        Scope::Repo(repo) => saw(&fleet.repos[repo]),
        Scope::Package(id) if let Some(repo) = fleet.repo_of(&fleet.packages[id]) => saw(repo),
        _ => !checked.is_empty() && fleet.repos.iter().all(saw),
    };
    let was_checked = |waiver: &Waiver| {
        let needs_imports = rules::checkout::OF_IMPORTS.contains(&waiver.rule);
        let is_linted = if needs_imports {
            has_imports
        } else {
            rules::checkout::LINTED.contains(&waiver.rule)
        };
        rules::fleet::RULES.contains(&waiver.rule) || is_linted && saw_checkouts_of(waiver.scope)
    };
    findings.extend(waivers.faults(was_checked));
    tidy(findings)
}

/// The findings that `before` does not have, wherever they stand now. Drift from the manifest
/// becomes a note, since a consistent hand edit is no mistake: `sync` takes it over.
pub fn gained(findings: Vec<Finding>, before: &[Finding]) -> Vec<Finding> {
    let identity = |finding: &Finding| {
        (
            finding.rule.id,
            finding.repo.clone(),
            finding.package.clone(),
            finding.about.clone().unwrap_or_else(|| finding.message_without_places()),
        )
    };
    let mut known = std::collections::HashMap::new();
    for finding in before {
        let worst = known.entry(identity(finding)).or_insert(finding.severity);
        *worst = finding.severity.max(*worst);
    }
    let is_new = |finding: &Finding| {
        known.get(&identity(finding)).is_none_or(|severity| *severity < finding.severity)
    };
    let softened = |finding: Finding| {
        let is_drift = [MANIFEST_DRIFT, MANUAL_STEP, UNDECLARED_PACKAGE, WHEEL_DEPENDENCY]
            .contains(&finding.rule);
        let is_about_manifest =
            matches!(finding.place, Place::Manifest(_)) && finding.severity == Severity::Warning;
        if is_drift || is_about_manifest { finding.severity(Severity::Note) } else { finding }
    };
    findings.into_iter().filter(is_new).map(softened).collect()
}
