//! Whether one repo's change needs another's.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

// Any other subject is the identity of a dependency, which has no space.
pub const RELEASE: &str = "a release";
pub const CUDA: &str = "a CUDA version";
pub const PYTHON: &str = "a Python version";
pub const LINKAGE: &str = "the linkage";

/// The subjects of a change. A pull request records them, so their names are a file format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stakes {
    /// Those that a repo above cannot change before this one has.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    offers: BTreeSet<String>,
    /// Those in which it must wait for the repos below.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    needs: BTreeSet<String>,
}

impl Stakes {
    pub(super) fn need(&mut self, subject: &str) {
        self.needs.insert(subject.to_owned());
    }

    /// What the repos above need of this one, it needs of those below.
    pub(super) fn offer(&mut self, subject: &str) {
        self.offers.insert(subject.to_owned());
        self.need(subject);
    }

    pub(super) fn offers(&self, subject: &str) -> bool {
        self.offers.contains(subject)
    }

    /// Whether every package of the repo changes, whichever files say so.
    pub fn concern_every_package(&self) -> bool {
        [RELEASE, CUDA, PYTHON].iter().any(|subject| self.offers(subject))
    }

    /// Whether the change of a repo must wait for that of a repo which it depends on, and may link.
    /// `None` is a change that the tool cannot judge. It is taken to be like the other.
    pub fn must_wait(above: Option<&Self>, below: Option<&Self>, is_linked: bool) -> bool {
        let Some((above, below)) = above.or(below).zip(below.or(above)) else { return is_linked };
        above.needs.intersection(&below.offers).any(|subject| is_linked || subject != LINKAGE)
    }
}
