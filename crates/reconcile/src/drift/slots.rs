//! The slot check, which every edit passes: bytes that several places read may change only if each
//! of those places is content with the result. Otherwise the edit becomes a step.

use std::collections::{HashMap, HashSet};

use base::rules::checkout::MANUAL_STEP;
use base::text::Edit;
use formats::recipe::NewLine;
use formats::{Role, Site};

use super::{Action, Comparison, Drift, Remedy, Subject, Verdict, Work};

/// An edit that shows in several places, through aliases or inheritance.
#[derive(Clone, Debug)]
pub(super) struct Share {
    pub request: Request,
    pub asked_by: usize,
    pub places: usize,
}

/// What a place asks for. Places that ask for the same thing at the same offset agree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Request {
    /// `None` for an edit that cannot be made.
    Edit(Option<Edit>),
    Add {
        at: usize,
        role: Role,
        line: NewLine,
    },
    Remove {
        at: usize,
    },
    Include {
        list: usize,
        group: String,
    },
    Exclude {
        list: usize,
        group: usize,
    },
}

fn shares(drift: &Drift) -> impl Iterator<Item = (&str, &Share)> {
    drift.actions().iter().filter_map(|action| Some((&*action.path, action.share.as_ref()?)))
}

fn overwrites(action: &Action, site: &Site) -> bool {
    let (Work::Edit(Ok(edit)), Ok(slot)) = (&action.work, &site.slot) else { return false };
    let overlaps = |range: &std::ops::Range<usize>| {
        range.start < slot.range.end && slot.range.start < range.end
    };
    action.path == slot.path && edit.splices.iter().any(|splice| overlaps(&splice.range))
}

impl Comparison<'_> {
    pub(super) fn check_slots(&self, drifts: &mut [Drift]) {
        let mut askers: HashMap<_, HashSet<_>> = HashMap::new();
        for (path, share) in drifts.iter().flat_map(shares) {
            askers.entry((path, &share.request)).or_default().insert(share.asked_by);
        }
        let objection = |drift: &Drift| {
            if shares(drift)
                .any(|(path, share)| askers[&(path, &share.request)].len() < share.places)
            {
                let help = "others that must not change share this place, through an alias or the top level's `build`: write it out here, and render again";
                return Some(help.to_owned());
            }
            self.overwritten_spec(drift)
        };
        let objections: Vec<_> = drifts.iter().map(objection).collect();
        for (drift, objection) in drifts.iter_mut().zip(objections) {
            if let Some(help) = objection {
                drift.remedy = Remedy::Tell(MANUAL_STEP, help);
            }
        }
    }

    /// The help for an edit of a text, variant or variable that holds a spec which is as wanted.
    fn overwritten_spec(&self, drift: &Drift) -> Option<String> {
        if !matches!(drift.subject, Subject::Mention | Subject::Variant(_) | Subject::Block(_)) {
            return None;
        }
        let is_overwritten =
            |site: &Site| drift.actions().iter().any(|action| overwrites(action, site));
        let mut readers = self.verdicts(is_overwritten).into_iter();
        let site = readers.find(|judged| judged.verdict == Verdict::Agrees)?.site;
        Some(format!(
            "`{}` on line {} takes its spec from this place, and the manifest wants that spec as it is: make the manifest's two keys agree",
            site.shown(),
            site.line
        ))
    }
}
