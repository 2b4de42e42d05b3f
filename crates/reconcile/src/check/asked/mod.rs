//! Only what was asked: each edited site is what was wanted, and all else is as it was. An edit that
//! fails this is not made, and becomes a step.

mod entries;
mod lines;
mod settings;
#[cfg(test)]
pub mod tests;

use indexmap::IndexSet;

use base::finding::Failure;

use crate::drift::{Comparison, Drift, Subject};
use crate::patch::{HeldBack, Patched, Patcher};

/// Beyond this many subjects in one file, the culprit is not looked for, and the whole file is left.
const MOST_SUSPECTS: usize = 24;

/// Something that the edits do to a file, and that nobody asked for.
#[derive(PartialEq)]
struct Excess {
    path: String,
    /// It completes "the edit would also".
    what: String,
}

/// The drifts for which one file was edited.
struct Asked<'a>(Vec<&'a Drift>);

impl<'a> Asked<'a> {
    fn in_file(patched: &'a Patched<'_>, path: &str) -> Self {
        let edited = patched.draft.files.get(path);
        Self(
            edited
                .iter()
                .flat_map(|edited| &edited.drifts)
                .map(|index| &patched.done[*index])
                .collect(),
        )
    }

    fn any(&self, is_it: impl Fn(&Subject) -> bool) -> bool {
        self.0.iter().any(|drift| is_it(&drift.subject))
    }
}

/// Mends a checkout, without the edits that would do more than was asked.
pub fn mend<'a>(patcher: &Patcher<'a, '_>) -> Result<Patched<'a>, Failure> {
    let mut held = Vec::new();
    // Each turn holds back more, and a checkout with no edit has no excess.
    loop {
        let patched = patcher.mend(&held)?;
        let Some(excess) = first_excess(patcher, &patched) else { return Ok(patched) };
        let suspects: IndexSet<_> = Asked::in_file(&patched, &excess.path)
            .0
            .iter()
            .map(|drift| drift.topic().about)
            .collect();
        let hold =
            |about| HeldBack { path: excess.path.clone(), about, excess: excess.what.clone() };
        let is_cured_by = |one: &HeldBack| {
            let tried = patcher.mend(&[&held[..], std::slice::from_ref(one)].concat());
            tried.is_ok_and(|tried| first_excess(patcher, &tried).as_ref() != Some(&excess))
        };
        let mut candidates =
            suspects.into_iter().take(MOST_SUSPECTS).map(|about| hold(Some(about)));
        if let Some(culprit) = candidates.find(is_cured_by) {
            held.push(culprit);
        } else if patched.draft.files.contains_key(&excess.path) {
            held.push(hold(None));
        } else {
            // The file is not edited, so it reads a variable from one that is.
            held.extend(
                patched
                    .draft
                    .files
                    .keys()
                    .map(|path| HeldBack { path: path.clone(), ..hold(None) }),
            );
        }
    }
}

fn first_excess(patcher: &Patcher<'_, '_>, patched: &Patched<'_>) -> Option<Excess> {
    let (before, after) = (&patched.before, patched.after.as_ref()?);
    let older = patcher.since.map(|older| Comparison::new(older, patcher.tree, before));
    let old = Comparison::new(patcher.job, patcher.tree, before).since(older.as_ref());
    let new = Comparison::new(patcher.job, &patched.draft, after);
    let expected = old.expectations();
    entries::excess(patched, &expected, &new)
        .or_else(|| settings::excess(patched, &old, after))
        .or_else(|| lines::excess(patched, &expected))
}
