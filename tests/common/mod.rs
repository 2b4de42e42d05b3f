//! What the integration tests share: a scratch folder, the binary, and the provisioned tools.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_rapids-recipegen");

/// A path in this repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn shipped_manifest() -> String {
    std::fs::read_to_string(project("repos.yaml")).unwrap()
}

/// A path below `.tools`, such as `venv/bin/ruff`. Fails the test if it is not there.
pub fn tool(path: &str) -> PathBuf {
    let tool = project(".tools").join(path);
    assert!(tool.exists(), "{} is missing: run scripts/provision.py", tool.display());
    tool
}

/// A published wheel such as `librmm-cu12==26.10.0`, downloaded on first use.
pub fn published_wheel(requirement: &str) -> PathBuf {
    let folder = tool("").join("wheels").join(requirement);
    if !folder.exists() {
        let staging = tempfile::tempdir_in(tool("")).unwrap();
        let mut pip = Command::new(tool("venv/bin/pip"));
        run(pip
            .args(["download", "--no-deps", "--only-binary=:all:", requirement, "-d"])
            .arg(staging.path()))
        .expect_code(0);
        std::fs::create_dir_all(folder.parent().unwrap()).unwrap();
        // Fails if another test got there first, which is as good.
        _ = std::fs::rename(staging.path(), &folder);
    }
    std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Output {
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The findings of `--format json` output that have this rule.
    pub fn findings(&self, rule: &str) -> Vec<serde_json::Value> {
        let all = self.json()["findings"].as_array().unwrap().clone();
        all.into_iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// The rule of each finding in `--format json` output.
    pub fn rules(&self) -> Vec<String> {
        let all = self.json()["findings"].as_array().unwrap().clone();
        all.iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
    }
}

/// A folder that is removed when the test ends.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox with this `repos.yaml`.
    pub fn with_manifest(manifest: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("repos.yaml", manifest);
        sandbox
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Replaces the first `from` in a file, which must hold it.
    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no {from:?}");
        self.write(path, text.replacen(from, to, 1));
    }

    /// Copies a folder of this repository to `to`.
    pub fn copy(&self, from: &str, to: &str) {
        std::fs::create_dir_all(self.path(to)).unwrap();
        run(Command::new("cp").arg("-R").arg(project(from).join(".")).arg(self.path(to)))
            .expect_code(0);
    }

    /// The text of every file below `folder`, by its path there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        let mut pending = vec![self.path(folder)];
        while let Some(next) = pending.pop() {
            for path in
                std::fs::read_dir(next).into_iter().flatten().map(|entry| entry.unwrap().path())
            {
                if !path.is_dir() {
                    let name = path.strip_prefix(self.path(folder)).unwrap().display().to_string();
                    files.insert(
                        name,
                        String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned(),
                    );
                } else if !path.ends_with(".git") {
                    pending.push(path);
                }
            }
        }
        files
    }

    /// `program`, to be run in the sandbox, in a year that does not change.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env("SOURCE_DATE_EPOCH", "1800000000"); // 2027
        command.env_remove("CLICOLOR_FORCE").env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN");
        command
    }

    /// Runs rapids-recipegen with `arguments`, split at spaces.
    pub fn recipegen(&self, arguments: &str) -> Output {
        run(self.command(BINARY).args(arguments.split_whitespace()))
    }
}
