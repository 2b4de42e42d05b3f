//! Minimal changes to hand-written files. What cannot be changed with certainty is left to a person.

pub mod cmake;
pub mod dependencies;
pub mod excludes;
pub mod follow_up;
pub mod pyproject;
pub mod recipe;
pub mod wheel_entry;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::change::{Change, ChangeSet};
use crate::finding::Finding;
use crate::model::{PackageId, Repo};
use crate::render::header;
use crate::rules::checkout::MANUAL_STEP;
use crate::rules::input::UNPATCHABLE;
use crate::tree::Tree;

/// A checkout with the edits made so far.
pub struct Draft<'a> {
    tree: &'a dyn Tree,
    /// The files that were looked at, with their edits if any.
    files: IndexMap<String, Option<Edited>>,
    /// How often each edit was made, to notice those that have no effect or undo each other.
    repeats: HashMap<[String; 3], usize>,
    /// The packages whose runtime an edit has changed.
    moved_runtimes: IndexSet<PackageId>,
    pub findings: Vec<Finding>,
}

struct Edited {
    before: String,
    after: String,
    packages: IndexSet<String>,
    summary: IndexSet<String>,
}

/// What an edit is for.
pub struct Purpose {
    pub package: String,
    pub phrase: String,
    pub line: usize,
}

impl Purpose {
    fn new(package: &str, phrase: String, line: usize) -> Self {
        Self { package: package.to_owned(), phrase, line }
    }

    fn refusal(&self, path: &str, obstacle: &str) -> Finding {
        Finding::new(
            UNPATCHABLE,
            format!("cannot patch this safely ({}: {}): {obstacle}", self.package, self.phrase),
        )
        .help("make the change by hand, or write this part of the file out in full")
        .package(&self.package)
        .in_file(path, self.line)
    }
}

/// A step left to a person.
pub fn step(
    package: &str,
    path: &str,
    line: impl Into<Option<usize>>,
    message: String,
    help: impl Into<String>,
) -> Finding {
    Finding::new(MANUAL_STEP, message).help(help).package(package).in_file(path, line)
}

impl<'a> Draft<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self {
            tree,
            files: IndexMap::new(),
            repeats: HashMap::new(),
            moved_runtimes: IndexSet::new(),
            findings: Vec::new(),
        }
    }

    /// Counts a file as looked at.
    fn consider(&mut self, path: &str) {
        self.files.entry(path.to_owned()).or_default();
    }

    fn edit(
        &mut self,
        path: &str,
        before: &str,
        after: String,
        purposes: &[Purpose],
    ) -> Result<(), Finding> {
        // Far more than there are entries of one name in any file.
        const MAX_REPEATS: usize = 100;
        let purpose = &purposes[0];
        let repeats = self
            .repeats
            .entry([path, &purpose.package, &purpose.phrase].map(str::to_owned))
            .or_default();
        *repeats += 1;
        if *repeats > MAX_REPEATS {
            let obstacle = "the change does not hold: a condition hides it, or the entry is shared with one that the manifest wants otherwise";
            return Err(purpose.refusal(path, obstacle));
        }
        let fresh = || Edited {
            before: before.to_owned(),
            after: String::new(),
            packages: IndexSet::new(),
            summary: IndexSet::new(),
        };
        let edited = self.files.entry(path.to_owned()).or_default().get_or_insert_with(fresh);
        edited.after = after;
        edited.packages.extend(purposes.iter().map(|purpose| purpose.package.clone()));
        edited.summary.extend(
            purposes.iter().map(|purpose| format!("{}: {}", purpose.package, purpose.phrase)),
        );
        Ok(())
    }

    pub fn finish(self, repo: &Repo, year: i16) -> ChangeSet {
        let mut set = ChangeSet { findings: self.findings, ..ChangeSet::default() };
        for (path, edited) in self.files {
            let Some(Edited { before, after, packages, summary }) = edited else {
                set.unchanged += 1;
                continue;
            };
            set.record(Change {
                repo: repo.name.clone(),
                path,
                before: Some(before),
                after: Some(header::with_year(&after, year)),
                packages: packages.into_iter().collect(),
                summary: summary.into_iter().collect(),
            });
        }
        set
    }
}

impl Tree for Draft<'_> {
    fn read(&self, path: &str) -> Result<Option<String>, Finding> {
        match self.files.get(path) {
            Some(Some(edited)) => Ok(Some(edited.after.clone())),
            _ => self.tree.read(path),
        }
    }

    fn find(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        self.tree.find(wanted)
    }
}
