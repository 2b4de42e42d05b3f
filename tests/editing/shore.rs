//! The fleet of `fixtures/shore`: two hand-written repos, of which reef needs tide.

use std::collections::BTreeMap;

use crate::common::{Output, Sandbox, run};

pub const MANIFEST: &str = "repos.yaml";

pub struct Shore(pub Sandbox);

impl std::ops::Deref for Shore {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// The lines that differ, each marked with `-` or `+` and without its indentation.
pub fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let diff = similar::TextDiff::from_lines(before, after);
    let changes = diff.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal);
    changes.map(|line| format!("{}{}", line.tag(), line.value().trim())).collect()
}

impl Shore {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.copy("tests/fixtures/shore", "");
        Self(sandbox)
    }

    pub fn without_manifest() -> Self {
        let shore = Self::new();
        std::fs::remove_file(shore.path(MANIFEST)).unwrap();
        shore
    }

    /// Runs a command that must succeed, and gives the lines of the manifest that it changed.
    #[track_caller]
    pub fn edits(&self, arguments: &str) -> Vec<String> {
        let (before, checkouts) = (self.read(MANIFEST), self.checkouts());
        self.recipegen(arguments).expect_code(0);
        assert_eq!(self.checkouts(), checkouts, "`{arguments}` touched a checkout");
        changed_lines(&before, &self.read(MANIFEST))
    }

    /// Renders, and gives the changed lines of each file. A second render must change nothing.
    #[track_caller]
    pub fn render(&self, options: &str) -> BTreeMap<String, Vec<String>> {
        let before = self.checkouts();
        self.recipegen(&format!("render --workspace . {options}")).expect_code(0);
        self.recipegen(&format!("render --workspace . --check {options}")).expect_code(0);
        let changed = self.checkouts().into_iter().map(|(path, text)| {
            let lines = changed_lines(before.get(&path).map_or("", String::as_str), &text);
            (path, lines)
        });
        changed.filter(|(_, lines)| !lines.is_empty()).collect()
    }

    pub fn checkouts(&self) -> BTreeMap<String, String> {
        let mut files = self.files("");
        files.retain(|path, _| path.starts_with("tide/") || path.starts_with("reef/"));
        files
    }

    /// What a command prints when it cannot run. It must have written nothing.
    #[track_caller]
    pub fn refusal(&self, arguments: &str) -> String {
        let files = self.files("");
        let output = self.recipegen(arguments).expect_code(2);
        assert_eq!(self.files(""), files);
        output.stdout + &output.stderr
    }

    /// Replaces a text wherever a repo has it, as a person and the generator would.
    #[track_caller]
    pub fn by_hand(&self, repo: &str, from: &str, to: &str) {
        let files: Vec<_> =
            self.files(repo).into_iter().filter(|(_, text)| text.contains(from)).collect();
        assert!(!files.is_empty(), "{repo} has no {from:?}");
        for (path, text) in files {
            self.write(&format!("{repo}/{path}"), text.replace(from, to));
        }
    }

    /// Gives a repo's wheel one more dependency.
    pub fn add_to_wheel(&self, repo: &str, requirement: &str) {
        let numpy = "          - numpy>=";
        let lines = format!("          - {requirement}\n{numpy}");
        self.edit(&format!("{repo}/dependencies.yaml"), numpy, &lines);
    }

    pub fn add_to_recipe(&self, repo: &str, requirement: &str) {
        let lines = format!("  run:\n    - {requirement}\n");
        self.edit(&format!("{repo}/recipe/recipe.yaml"), "  run:\n", &lines);
    }

    /// Commits all of a folder, on this day of the history.
    pub fn commit(&self, folder: &str, day: i64) {
        if folder == "." {
            self.write(".gitignore", "/tide/\n/reef/\n/cache/\n");
        }
        for arguments in ["init -q -b main", "add --all", "commit -q --allow-empty -m Change"] {
            let mut git = self.command("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            for role in ["AUTHOR", "COMMITTER"] {
                git.env(format!("GIT_{role}_NAME"), "Tester");
                git.env(format!("GIT_{role}_EMAIL"), "tester@example.invalid");
                git.env(
                    format!("GIT_{role}_DATE"),
                    format!("{} +0000", 1_700_000_000 + day * 86_400),
                );
            }
            run(git.args(["-C", folder]).args(arguments.split(' '))).expect_code(0);
        }
    }

    pub fn json(&self, arguments: &str) -> Output {
        self.recipegen(&format!("{arguments} --format json"))
    }
}
