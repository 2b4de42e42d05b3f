//! The tool's commit: its message and trailers, and whether the user's git can make it.

use base::finding::Finding;
use base::rules::campaign::GIT;

use crate::git::Workdir;

/// The campaign's branch. Every commit of the tool has it.
const CAMPAIGN_TRAILER: &str = "Recipegen-Campaign";
/// Two fingerprints: of the whole change to the base branch, and of this commit's part in it.
pub const CHANGE_TRAILER: &str = "Recipegen-Change";
/// A checksum of the subject that the tool chose, to see whether a person has reworded it.
const SUBJECT_TRAILER: &str = "Recipegen-Subject";
/// The commit's tree and parent. Only a commit made directly on the base branch has it.
pub const TREE_TRAILER: &str = "Recipegen-Tree";

const SIGNING_HELP: &str =
    "correct git's `user.signingKey` and `gpg` settings, or turn `commit.gpgSign` off";

/// The tip of the campaign's branch.
#[derive(Clone)]
pub struct Commit {
    pub id: String,
    /// Its parent, if it is the branch's only commit and has the files that the tool gave it.
    pub untouched_on: Option<String>,
    pub message: String,
}

/// A commit that is yet to be made.
pub struct Staged {
    pub parent: String,
    pub tree: String,
    /// The fingerprint of the whole change to the base branch.
    pub asked: String,
    /// Whether it goes on the base's tip, rather than on commits that people added.
    pub is_on_base: bool,
    /// The message of the commit that it replaces, which a person may have edited.
    pub replaced_message: Option<String>,
}

impl Commit {
    pub fn is_signed_off(&self) -> bool {
        trailer(&self.message, "Signed-off-by").is_some()
    }
}

/// The value of the trailer `name` in a commit message.
pub fn trailer<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

impl Workdir<'_> {
    /// Whether `message` is that of a commit which the tool made for this campaign.
    pub fn is_campaign_message(&self, message: &str) -> bool {
        let wanted = format!("{CAMPAIGN_TRAILER}: {}", self.branch());
        message.lines().any(|line| line == wanted)
    }

    /// The tip of the campaign's branch at `url`, if it exists.
    pub fn fetch_branch(&self, url: &str) -> Result<Option<Commit>, Finding> {
        self.remote_tip(url)?.map(|_| self.fetch_tip(url)).transpose()
    }

    /// The tip of the campaign's branch at `url`, which must exist.
    pub fn fetch_tip(&self, url: &str) -> Result<Commit, Finding> {
        self.fetch(url, self.campaign.branch, "refs/campaign/head", 2)?;
        self.read_tip()
    }

    /// Reads the tip of the campaign's branch, which must have been fetched.
    pub fn read_tip(&self) -> Result<Commit, Finding> {
        let shown = self.log(&["-1", "--format=%H%n%T%n%P%n%B"])?;
        let mut parts = shown.splitn(4, '\n');
        let [id, tree, parent, message] =
            [(); 4].map(|()| parts.next().unwrap_or_default().to_owned());
        // An amended or rebased commit keeps its trailers, but no longer matches them.
        let is_untouched = self.is_campaign_message(&message)
            && trailer(&message, TREE_TRAILER) == Some(&format!("{tree} on {parent}"));
        Ok(Commit { id, untouched_on: is_untouched.then_some(parent), message })
    }

    fn check_identity(&self) -> Result<(), Finding> {
        let mut identities = ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].into_iter();
        identities.try_for_each(|name| self.git(&["var", name]).map(drop)).map_err(|_| {
            Finding::new(GIT, "git does not know who you are, so it cannot commit")
                .help("set `user.name` and `user.email` with `git config --global`")
        })
    }

    /// For a dry run. If git is set to sign, this signs a trial commit that no branch points to.
    pub fn check_can_commit(&self, staged: &Staged) -> Result<(), Finding> {
        self.check_identity()?;
        if self.git(&["config", "--type=bool", "--default=false", "commit.gpgSign"])? != "true" {
            return Ok(());
        }
        self.git(&["commit-tree", "-S", "-m", "Trial", &staged.tree]).map(drop).map_err(|failure| {
            Finding::new(GIT, format!("git cannot sign a commit: {}", failure.message))
                .help(SIGNING_HELP)
        })
    }

    /// Commits what is staged, and returns the commit's id. `earlier_titles` are those that the
    /// tool may have used as the subject of the replaced commit.
    pub fn commit(
        &self,
        staged: &Staged,
        title: &str,
        earlier_titles: &[&str],
        signs_off: bool,
    ) -> Result<String, Finding> {
        self.check_identity()?;
        let Staged { parent, tree, asked, is_on_base, replaced_message } = staged;
        let committed = if *is_on_base { asked.clone() } else { self.fingerprint(parent, tree)? };
        let mut trailers = vec![
            format!("{CAMPAIGN_TRAILER}: {}", self.branch()),
            format!("{CHANGE_TRAILER}: {asked} {committed}"),
        ];
        if *is_on_base {
            trailers.push(format!("{SUBJECT_TRAILER}: {}", checksum(title)));
            trailers.push(format!("{TREE_TRAILER}: {tree} on {parent}"));
        }
        let trailers = trailers.join("\n");
        let message = match replaced_message {
            Some(old) => revise(old, title, earlier_titles, &trailers),
            None => format!("{title}\n\n{trailers}"),
        };
        let mut arguments =
            vec!["commit", "--quiet", "--cleanup=whitespace", "--message", &message];
        arguments.extend(signs_off.then_some("--signoff"));
        match self.git(&arguments) {
            // These are git's words when the signing program fails.
            Err(failure) if failure.message.contains("failed to write commit object") => {
                Err(failure.help(SIGNING_HELP))
            }
            outcome => outcome.and_then(|_| self.git(&["rev-parse", "HEAD"])),
        }
    }
}

fn checksum(subject: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(subject.trim().as_bytes());
    format!("{:08x}", crc.sum())
}

/// `old` with the tool's parts renewed: its trailers, and the subject unless a person reworded it.
/// Every other line stays where it is.
fn revise(old: &str, title: &str, earlier_titles: &[&str], trailers: &str) -> String {
    let is_own_trailer = |line: &str| {
        let names = [CAMPAIGN_TRAILER, CHANGE_TRAILER, SUBJECT_TRAILER, TREE_TRAILER];
        names.iter().any(|name| trailer(line, name).is_some())
    };
    let is_own_subject = |subject: &str| match trailer(old, SUBJECT_TRAILER) {
        Some(recorded) => recorded == checksum(subject),
        // Older versions recorded no checksum.
        None => earlier_titles.contains(&subject),
    };
    let (mut lines, mut trailers) = (Vec::new(), Some(trailers));
    for (index, line) in old.lines().enumerate() {
        if is_own_trailer(line) {
            lines.extend(trailers.take());
        } else if index == 0 && is_own_subject(line) {
            lines.push(title);
        } else {
            lines.push(line);
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_checksum_only_an_earlier_title_is_the_tools_subject() {
        let old = |subject| format!("{subject}\n\n{CAMPAIGN_TRAILER}: b\n{TREE_TRAILER}: t on p\n");
        assert_eq!(revise(&old("Old"), "New", &["Old"], "T: 1"), "New\n\nT: 1");
        assert_eq!(revise(&old("Mine"), "New", &["Old"], "T: 1"), "Mine\n\nT: 1");
    }
}
