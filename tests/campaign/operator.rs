//! The machine that a campaign is run from: a manifest, a token, and a git of its own.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::common::{BINARY, Output, Sandbox, run};

pub const BRANCH: &str = "fleet/update";
/// The one file that a campaign makes in the repo `low`.
pub const LOADER: &str = "python/liblow/load.py";

/// `top` links `mid`, which links `low`. They are listed in the reverse of merge order.
pub const MANIFEST: &str = r#"
schema: 1
release: "26.10"
defaults: {cudart: static}
repos:
  top:
    github: acme/top
    packages:
      libtop: {links: [libmid], bundled: [libtop.so], wheel: {path: python}}
  mid:
    github: acme/mid
    packages:
      libmid: {links: [liblow], bundled: [libmid.so], wheel: {path: python}}
  low:
    github: acme/low
    packages:
      liblow: {bundled: [liblow.so], wheel: {path: python}}
"#;

/// Beyond the branch name, these only save time: no sample hooks, no flushing, no housekeeping.
const GIT_SETTINGS: &str = "
[init]
defaultBranch = main
templateDir =
[core]
fsync = none
[maintenance]
auto = false
[receive]
autogc = false
";

pub struct Operator {
    pub sandbox: Sandbox,
    pub api_url: String,
    pub token: String,
}

impl Operator {
    pub fn new(api_url: &str, token: &str) -> Self {
        let sandbox = Sandbox::with_manifest(MANIFEST);
        let identity = "[user]\nname = Operator\nemail = operator@example.invalid\n";
        sandbox.write("home/.gitconfig", format!("{identity}{GIT_SETTINGS}"));
        Self { sandbox, api_url: api_url.to_owned(), token: token.to_owned() }
    }

    /// `program`, with nothing of this machine's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.sandbox.path("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// `pr` with `arguments`, split at spaces, for the campaign on [`BRANCH`] unless they name one.
    pub fn pr_command(&self, arguments: &str) -> Command {
        let mut command = self.command(BINARY);
        command.env("GH_TOKEN", &self.token).arg("pr").args(arguments.split_whitespace());
        if !arguments.contains("--branch") {
            command.args(["--branch", BRANCH]);
        }
        if arguments.starts_with("open") && !arguments.contains("--only") {
            command.args(["--only", "loaders"]);
        }
        command.args(["--api-url", &self.api_url]);
        command
    }

    pub fn pr(&self, arguments: &str) -> Output {
        run(self.pr_command(arguments).args(["--format", "json"]))
    }

    /// Runs `pr`, which must succeed, and gives [`rows`] for `fields`.
    #[track_caller]
    pub fn table(&self, arguments: &str, fields: &str) -> Vec<String> {
        rows(&self.pr(arguments).expect_code(0), fields)
    }

    /// Adds a line to the settings of a repo in the manifest.
    pub fn declare(&self, repo: &str, setting: &str) {
        let line = format!("github: acme/{repo}\n");
        self.sandbox.edit("repos.yaml", &line, &format!("{line}    {setting}\n"));
    }

    /// Changes the manifest so that only [`LOADER`] changes.
    pub fn change_low(&self) {
        self.sandbox.edit("repos.yaml", "[liblow.so", "[libextra.so, liblow.so");
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        run(self.command("git").args(arguments)).expect_code(0).stdout.trim().to_owned()
    }

    /// A person's commit of one file to `branch` at `url`. A new branch starts from the default one.
    #[track_caller]
    pub fn push_file(&self, url: &str, branch: &str, path: &str, text: &str) -> String {
        self.in_clone(url, branch, |git| {
            self.sandbox.write(&format!("person/{path}"), text);
            git(&["add", "--all"]);
            git(&["commit", "--message", &format!("Write {path}")]);
        })
    }

    /// Lets `work` run git in the folder `person`, a clone of `branch`, and force-pushes the result.
    #[track_caller]
    pub fn in_clone(
        &self,
        url: &str,
        branch: &str,
        work: impl FnOnce(&dyn Fn(&[&str]) -> String),
    ) -> String {
        _ = std::fs::remove_dir_all(self.sandbox.path("person"));
        self.git(&["clone", url, "person"]);
        let git = |arguments: &[&str]| self.git(&[&["-C", "person"], arguments].concat());
        if self.tip(url, branch).is_some() {
            git(&["checkout", branch]);
        }
        work(&git);
        git(&["push", "--force", "origin", &format!("HEAD:refs/heads/{branch}")]);
        git(&["rev-parse", "HEAD"])
    }

    /// Writes an executable file, and gives its path. Another process makes it, because a file
    /// that this one has open for writing leaks into other tests' children, and then cannot be run.
    pub fn script(&self, path: &str, text: &str) -> String {
        self.sandbox.write("script.txt", text);
        run(self.command("install").args(["-D", "script.txt", path])).expect_code(0);
        self.sandbox.path(path).display().to_string()
    }

    /// Makes git sign commits with the shell script `signer`, which gets no input.
    pub fn sign_with(&self, signer: &str) {
        let program = self.script("signer", &format!("#!/bin/sh\ncat > /dev/null\n{signer}\n"));
        self.git(&["config", "--global", "gpg.program", &program]);
        self.git(&["config", "--global", "commit.gpgSign", "yes"]);
    }

    pub fn tip(&self, url: &str, branch: &str) -> Option<String> {
        let listed = self.git(&["ls-remote", url, &format!("refs/heads/{branch}")]);
        listed.split_whitespace().next().map(str::to_owned)
    }

    /// The subjects of the commits on `branch`, newest first. Leaves it checked out in `person`.
    pub fn history(&self, url: &str, branch: &str) -> Vec<String> {
        _ = std::fs::remove_dir_all(self.sandbox.path("person"));
        self.git(&["clone", "--branch", branch, url, "person"]);
        self.git(&["-C", "person", "log", "--format=%s"]).lines().map(str::to_owned).collect()
    }
}

/// Waits for something that another process does in the background.
#[track_caller]
pub fn eventually(what: &str, mut is_done: impl FnMut() -> bool) {
    let mut tries = (0..1200).inspect(|_| std::thread::sleep(Duration::from_millis(100)));
    assert!(is_done() || tries.any(|_| is_done()), "gave up waiting for {what}");
}

/// Each row of the output as its repo and its values for `fields`, joined by spaces.
pub fn rows(output: &Output, fields: &str) -> Vec<String> {
    let cell =
        |value: &Value| value.as_str().map_or(value.to_string().replace('"', ""), str::to_owned);
    let row = |row: &Value| {
        let cells = ["repo"].into_iter().chain(fields.split(' ')).map(|field| cell(&row[field]));
        cells.collect::<Vec<_>>().join(" ")
    };
    output.json()["repos"].as_array().unwrap().iter().map(row).collect()
}
