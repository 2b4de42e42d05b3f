//! What a command would do to files. Checking, writing and pull requests all consume this.

mod overlay;
mod write;

use std::collections::HashSet;

use crate::finding::{Finding, Position};
use crate::path::join;

pub use overlay::Overlay;
pub use write::{clear_temporary_files, write};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub repo: String,
    pub path: String,
    /// Where the file is now, if it is to move. `before` is the text there.
    pub moved_from: Option<String>,
    /// `None` if the file does not exist yet.
    pub before: Option<String>,
    /// `None` if the file is to be removed.
    pub after: Option<String>,
    /// The keys of the packages that the change is for.
    pub packages: Vec<String>,
    /// What a patch does. Empty for a generated file.
    pub edits: Vec<Done>,
    /// Why a hand-written file is patched.
    pub reasons: Vec<Reason>,
}

/// One edit of a file, in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Done {
    /// The key of the package that it is for.
    pub package: Option<String>,
    pub phrase: String,
}

/// One way in which a file differs from the manifest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reason {
    pub line: Option<usize>,
    pub message: String,
    /// The manifest's key that says otherwise.
    pub origin: Option<Position>,
    /// Whether the manifest's history shows that the repo has made this difference by itself.
    pub undoes_own_edit: bool,
}

#[derive(Debug, Default)]
pub struct ChangeSet {
    /// Only files that differ.
    pub changes: Vec<Change>,
    /// Steps left to a person, and notes.
    pub findings: Vec<Finding>,
    /// How many files were already right.
    pub unchanged: usize,
    /// The manifest's pins and texts that speak for some place.
    pub reached: HashSet<Position>,
}

impl ChangeSet {
    pub fn record(&mut self, change: Change) {
        if change.before == change.after && change.moved_from.is_none() {
            self.unchanged += 1;
        } else {
            self.changes.push(change);
        }
    }

    pub fn append(&mut self, mut other: Self) {
        self.changes.append(&mut other.changes);
        self.findings.append(&mut other.findings);
        self.unchanged += other.unchanged;
        self.reached.extend(other.reached);
    }
}

impl Change {
    pub fn action(&self) -> &'static str {
        match (&self.before, &self.after) {
            _ if self.moved_from.is_some() => "move",
            (None, _) => "create",
            (_, None) => "remove",
            _ => "update",
        }
    }

    /// The line of the old file at which the two first differ.
    pub fn first_line(&self) -> Option<usize> {
        let (before, after) = self.before.as_ref().zip(self.after.as_ref())?;
        let same = before
            .split_inclusive('\n')
            .zip(after.split_inclusive('\n'))
            .take_while(|(old, new)| old == new);
        Some((same.count() + 1).min(before.lines().count().max(1)))
    }

    /// The file's path before the change.
    pub fn old_path(&self) -> &str {
        self.moved_from.as_ref().unwrap_or(&self.path)
    }

    /// Each path that it touches, with the text there before and after.
    pub fn texts(&self) -> Vec<(&str, Option<&str>, Option<&str>)> {
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        match &self.moved_from {
            Some(old) => vec![(&self.path, None, after), (old, before, None)],
            None => vec![(&self.path, before, after)],
        }
    }

    /// A unified diff that `patch -p1` and `git apply` take, with `folder` in front of each path.
    pub fn diff(&self, folder: &str) -> String {
        let [old, new] = [self.old_path(), &self.path].map(|path| join(folder, path));
        let side = |text: &Option<String>, prefix, path: &str| {
            // A tab ends a name that holds spaces.
            let end = if path.contains(' ') { "\t" } else { "" };
            text.as_ref().map_or("/dev/null".to_owned(), |_| format!("{prefix}/{path}{end}"))
        };
        let [before, after] =
            [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let lines = similar::TextDiff::from_lines(before, after)
            .unified_diff()
            .header(&side(&self.before, "a", &old), &side(&self.after, "b", &new))
            .to_string();
        match self.moved_from {
            // Without the empty line, git would take the next file's header for this one's.
            Some(_) => {
                let lines = if lines.is_empty() { "\n" } else { &lines };
                format!("diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n{lines}")
            }
            None => lines,
        }
    }
}
