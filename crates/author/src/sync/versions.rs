//! The release, and the CUDA and Python versions.

use base::condition::PythonVersion;
use base::finding::Finding;
use base::packaging::Release;
use fleet::model::Managed;
use reconcile::drift::Subject;

use super::Sync;
use crate::bump::Bump;
use crate::edit::{Data, below, key_path};
use crate::lift::{Round, View, contradiction, versions};

/// What a checkout says of one key, if that is its own edit.
type Reading = fn(&View<'_>, &Round<'_>) -> Option<Vec<String>>;

pub(super) fn lift(sync: &mut Sync<'_>, round: &Round<'_>) -> Result<(), Finding> {
    let keys: [(&str, Reading); 5] = [
        ("release", release),
        ("branch", branch),
        ("cuda", cuda),
        ("other_cuda", other_cuda),
        ("python", python),
    ];
    for (key, read) in keys {
        let own = |view: &View<'_>| below(&view.path(), &[key]);
        let (inherited, of_fleet) = (sync.data.texts(&key_path([key])), key_path([key]));
        let edited: Vec<_> =
            round.views.iter().filter_map(|view| Some((view, read(view, round)?))).collect();
        let users: Vec<_> =
            edited.iter().filter(|(view, _)| sync.data.get(&own(view)).is_none()).collect();
        let others = round.fleet().repos.iter().filter(|repo| {
            !repo.packages.is_empty()
                && sync.data.get(&key_path(["repos", &repo.name, key])).is_none()
        });
        let rival = users.iter().find(|(_, value)| *value != users[0].1);
        if let Some((other, _)) = rival.filter(|_| round.is_for_fleet) {
            return Err(contradiction(&format!("`{key}`"), users[0].0, other));
        }
        let moves_fleet = rival.is_none() && (round.is_for_fleet || others.count() == users.len());
        for (view, value) in &edited {
            let path = if moves_fleet && sync.data.get(&own(view)).is_none() {
                of_fleet.clone()
            } else {
                own(view)
            };
            let mut bump = Bump { fleet: sync.fleet, data: sync.data.clone(), notes: Vec::new() };
            let (added, dropped) = (only_in(value, &inherited), only_in(&inherited, value));
            let in_repo = |fault: Finding| {
                let message =
                    format!("`{key}` cannot follow {}: {}", view.repo().name, fault.message);
                Finding::new(fault.rule, message)
                    .help("correct the checkout, or change the manifest with `bump`")
            };
            change(&mut bump.clone(), key, &added, &[]).map_err(in_repo)?;
            // `bump` keeps the matrices and the specs of each major in step.
            let followed = match change(&mut bump, key, &added, &dropped) {
                _ if path != of_fleet => None,
                Err(fault) if round.is_for_fleet => return Err(in_repo(fault)),
                // It has refused for the sake of a repo with versions of its own, which it keeps.
                Err(_) => None,
                Ok(()) => Some(bump.data),
            };
            sync.attempt(view, (formats::VERSION_FILE, None), |data| {
                if let Some(followed) = followed {
                    *data = followed;
                }
                match &value[..] {
                    _ if path != of_fleet && *value == inherited => _ = data.remove(&path, 0),
                    [only] if key == "release" || key == "branch" => data.set(&path, only.as_str()),
                    _ => data.set(&path, value.clone()),
                }
            });
        }
    }
    rejoin_fleet(sync, round);
    Ok(())
}

/// A repo that moved to a release first loses its own `release` once the fleet has caught up.
fn rejoin_fleet(sync: &mut Sync<'_>, round: &Round<'_>) {
    let numbers =
        |data: &Data, path: &[String]| Some(Release::parse(&data.texts(path).pop()?)?.numbers());
    for view in round.views.iter().filter(|view| view.repo().manages(Managed::Release)) {
        let own = below(&view.path(), &["release"]);
        if numbers(&sync.data, &own)
            .is_some_and(|own| Some(own) == numbers(&sync.data, &key_path(["release"])))
        {
            sync.attempt(view, (formats::VERSION_FILE, None), |data| _ = data.remove(&own, 0));
        }
    }
}

fn only_in(these: &[String], those: &[String]) -> Vec<String> {
    these.iter().filter(|text| !those.contains(text)).cloned().collect()
}

fn change(
    bump: &mut Bump<'_>,
    key: &str,
    added: &[String],
    dropped: &[String],
) -> Result<(), Finding> {
    match key {
        "cuda" => bump.cuda(added, dropped),
        "python" => bump.python(added, dropped),
        _ => Ok(()),
    }
}

/// Whether the checkout differs in `subject`. `None` if `sync` may not take that from it.
fn standing(view: &View<'_>, round: &Round<'_>, what: Managed, subject: &Subject) -> Option<bool> {
    let drifts: Vec<_> = view.drifts.iter().filter(|drift| drift.subject == *subject).collect();
    let is_held =
        drifts.iter().any(|drift| view.is_behind(drift) || round.is_set_for_fleet(drift.origin));
    (view.repo().manages(what) && !is_held).then_some(!drifts.is_empty())
}

fn release(view: &View<'_>, round: &Round<'_>) -> Option<Vec<String>> {
    let release = view.comparison.checkout.release.as_ref();
    standing(view, round, Managed::Release, &Subject::Release)?
        .then_some(vec![release?.to_string()])
}

fn branch(view: &View<'_>, round: &Round<'_>) -> Option<Vec<String>> {
    let (branch, file) = crate::lift::elsewhere::stated_branch(view.source.tree)?;
    let is_edited = standing(view, round, Managed::Elsewhere, &Subject::Mention)?
        && view.drifts.iter().any(|drift| drift.path == file);
    (is_edited && view.repo().release.branch_beside(&branch) != view.repo().branch)
        .then(|| vec![branch])
}

fn cuda(view: &View<'_>, round: &Round<'_>) -> Option<Vec<String>> {
    let versions = view.comparison.checkout.versions();
    (standing(view, round, Managed::Cuda, &Subject::Cuda)?
        && versions.toolkits != view.repo().toolkits)
        .then(|| versions::cuda(&versions))?
}

fn other_cuda(view: &View<'_>, round: &Round<'_>) -> Option<Vec<String>> {
    let versions = view.comparison.checkout.versions();
    (standing(view, round, Managed::Cuda, &Subject::Cuda)?
        && versions.toolkits == view.repo().toolkits)
        .then(|| versions::other_cuda(&versions))
}

fn python(view: &View<'_>, round: &Round<'_>) -> Option<Vec<String>> {
    let (versions, listed) = (view.comparison.checkout.versions(), &view.repo().pythons);
    let has_drift = standing(view, round, Managed::Python, &Subject::Python)?;
    let mut pythons: Vec<PythonVersion> = versions.pythons.iter().copied().collect();
    if let (true, Some(floor)) = (pythons.is_empty(), versions.python_floors.first()) {
        pythons = floor
            .and_later()
            .into_iter()
            .filter(|python| python < &listed[0])
            .chain(listed.iter().copied().filter(|python| python >= floor))
            .collect();
    }
    (has_drift && !pythons.is_empty() && pythons != *listed)
        .then(|| pythons.iter().map(ToString::to_string).collect())
}
