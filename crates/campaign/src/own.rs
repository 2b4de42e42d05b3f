//! The tool's own commits on a branch that people have worked on, and how to take them back.

use base::finding::Finding;

use crate::commit::{CHANGE_TRAILER, TREE_TRAILER, trailer};
use crate::git::Workdir;

pub struct OwnCommit {
    id: String,
    /// The fingerprint of the whole change to the base branch, at the time of this commit.
    pub asked: String,
    /// Whether its diff is still the one that the tool made. A rebase does not alter that.
    is_intact: bool,
    /// Whether it is the commit that began the campaign.
    pub is_first: bool,
}

impl Workdir<'_> {
    /// A checksum of the diff that ignores line numbers, so it survives a rebase.
    pub fn fingerprint(&self, from: &str, to: &str) -> Result<String, Finding> {
        let patch = self.difference(&["-p", "-U0", "--binary"], from, to)?;
        let mut checksum = flate2::Crc::new();
        let moves_with_base = |line: &&str| line.starts_with("@@") || line.starts_with("index ");
        let lines = patch.split('\n').filter(|line| !moves_with_base(line));
        lines.for_each(|line| checksum.update(line.as_bytes()));
        Ok(format!("{:08x}", checksum.sum()))
    }

    /// The commits of this campaign in the fetched history of the branch, newest first.
    pub fn own_commits(&self) -> Result<Vec<OwnCommit>, Finding> {
        let log =
            self.log(&["--first-parent", "-z", "--format=%H%n%P%n%B", "^refs/campaign/base"])?;
        let mut own = Vec::new();
        for entry in log.split_terminator('\0') {
            let parts: Vec<_> = entry.splitn(3, '\n').collect();
            let [id, parent, message] = parts[..] else { continue };
            if !self.is_campaign_message(message) {
                continue;
            }
            let fingerprints = trailer(message, CHANGE_TRAILER).unwrap_or_default();
            let (asked, committed) = fingerprints.split_once(' ').unwrap_or_default();
            let has_one_parent = parent.split_whitespace().count() == 1;
            let is_intact = has_one_parent && self.fingerprint(parent, id)? == committed;
            let is_first = trailer(message, TREE_TRAILER).is_some();
            own.push(OwnCommit { id: id.to_owned(), asked: asked.to_owned(), is_intact, is_first });
            // Older commits may belong to an earlier campaign that used the same branch.
            if is_first {
                break;
            }
        }
        Ok(own)
    }

    /// Checks out `tip` and reverts `own`. Returns false if one was amended or a revert conflicts.
    pub fn check_out_without(&self, tip: &str, own: &[OwnCommit]) -> Result<bool, Finding> {
        self.check_out(tip)?;
        if own.is_empty() || own.iter().any(|commit| !commit.is_intact) {
            return Ok(false);
        }
        let mut is_undone = true;
        for commit in own {
            is_undone = is_undone && self.succeeds(&["revert", "--no-commit", &commit.id])?;
        }
        self.git(&["revert", "--quit"]).map(|_| is_undone)
    }
}
