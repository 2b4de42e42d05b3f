//! What a change to the manifest does to real checkouts.

use indexmap::IndexMap;

use base::change::ChangeSet;
use base::finding::Failure;
use base::tree::Folder;
use fleet::model::{Fleet, Repo};
use reconcile::plan::{self, Options};

use crate::edit::{Data, alterations};

/// The edits, in words, that lead from `old` to `new` and change no file of these checkouts. Each is
/// taken back in turn, to see what `render --since` that would do.
pub fn idle_edits(
    fleet: &Fleet,
    (old, new): (&Data, &Data),
    checkouts: &[(&Repo, Folder)],
    options: &Options<'_>,
) -> Result<Vec<String>, Failure> {
    let mut by_key: IndexMap<_, Vec<_>> = IndexMap::new();
    alterations(old, new).into_iter().for_each(|alteration| {
        by_key.entry(alteration.path.clone()).or_default().push(alteration.to_string())
    });
    // These are for `solve`, and are not meant to reach a file.
    by_key.retain(|path, _| {
        !matches!(path.first().map(String::as_str), Some("channels" | "indexes"))
    });
    let mut idle = Vec::new();
    for (path, words) in by_key {
        let mut without = new.clone();
        match old.get(&path) {
            Some(value) => without.set(&path, value.clone()),
            None => _ = without.remove(&path, 0),
        }
        // An edit that others depend on has its effect through them.
        let Ok(older) = Fleet::parse(&without.print(&Default::default())) else { continue };
        let options = Options { since: Some(&older), adopt: false, ..*options };
        let has_effect = |set: ChangeSet| {
            !set.changes.is_empty()
                || set
                    .findings
                    .iter()
                    .any(|finding| finding.rule == base::rules::checkout::MANUAL_STEP)
        };
        let mut nearest_first: Vec<_> = checkouts.iter().collect();
        nearest_first.sort_by_key(|(repo, _)| !path.contains(&repo.name));
        if !nearest_first.iter().any(|(repo, folder)| {
            plan::checkout(fleet, repo, folder, &options).map_or(true, has_effect)
        }) {
            idle.extend(words);
        }
    }
    Ok(idle)
}
