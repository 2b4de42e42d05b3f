//! Reads other revisions of a checkout or of the manifest, through the user's own git.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use crate::finding::Finding;
use crate::rules::campaign::GIT;
use crate::rules::input::USAGE;
use crate::tree::Tree;

/// A git hook sets these. Passed on, they would make git work on the caller's repository.
pub const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// A folder in a git repository. Paths are relative to the folder.
#[derive(Clone)]
pub struct Git(pub PathBuf);

impl Git {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command
            .current_dir(&self.0)
            .env("GIT_TERMINAL_PROMPT", "0")
            .arg("--literal-pathspecs")
            .args(arguments);
        command
    }

    /// What git prints, or else the first line of its complaint.
    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        let output = self
            .command(arguments)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| format!("git cannot be run: {error}"))?;
        let complaint =
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned();
        if output.status.success() { Ok(output.stdout) } else { Err(complaint) }
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String, String> {
        self.run(arguments).map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned())
    }

    /// The commit that `revision` names. `whose` and `option` say, for a message, what is being read.
    pub fn commit(&self, revision: &str, whose: &str, option: &str) -> Result<String, Finding> {
        self.text(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
        .map_err(|cause| match cause.as_str() {
            "" => Finding::new(
                USAGE,
                format!("the repository of {whose} has no revision `{revision}`"),
            )
            .help("check the name; in a shallow clone, fetch the revision first"),
            cause => Finding::new(GIT, format!("git cannot read {whose} at `{revision}`: {cause}"))
                .help(format!("`{option}` needs git, and {whose} in a git repository")),
        })
    }

    /// The newest commits up to `tip` that change one of `paths`, each with its time and its parent.
    pub fn log(
        &self,
        tip: &str,
        most: usize,
        paths: &[&str],
    ) -> Vec<(String, i64, Option<String>)> {
        let listed = self.text(
            &[
                &["log", "--first-parent", "--format=%H %ct %P", &format!("-{most}"), tip, "--"],
                paths,
            ]
            .concat(),
        );
        let commit = |line: &str| {
            let mut words = line.split_whitespace();
            Some((
                words.next()?.to_owned(),
                words.next()?.parse().ok()?,
                words.next().map(str::to_owned),
            ))
        };
        listed.unwrap_or_default().lines().filter_map(commit).collect()
    }

    pub fn tree(&self, commit: &str) -> Result<Revision, Finding> {
        let failure = |cause: String| {
            Finding::new(GIT, format!("git cannot read {} at {commit}: {cause}", self.0.display()))
        };
        let prefix = self.text(&["rev-parse", "--show-prefix"]).map_err(failure)?;
        let listed = self.text(&["ls-tree", "-r", "-z", commit]).map_err(failure)?;
        let mut files: Vec<_> = listed
            .split('\0')
            .filter(|entry| entry.starts_with("100"))
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect();
        files.sort();
        let mut reader = self.command(&["cat-file", "--batch", "--follow-symlinks"]);
        let mut child = reader
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| failure(error.to_string()))?;
        let answers = child
            .stdout
            .take()
            .map(BufReader::new)
            .ok_or_else(|| failure("it gives no output".to_owned()))?;
        Ok(Revision {
            root: format!("{commit}:{prefix}"),
            files,
            reader: Mutex::new((child, answers)),
        })
    }
}

/// The files of a folder at one commit.
pub struct Revision {
    root: String,
    files: Vec<String>,
    reader: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Revision {
    fn ask(&self, path: &str) -> Option<Vec<u8>> {
        let (child, answers) = &mut *self.reader.lock().ok()?;
        writeln!(child.stdin.as_mut().filter(|_| !path.contains('\n'))?, "{}{path}", self.root)
            .ok()?;
        let mut header = String::new();
        answers.read_line(&mut header).ok()?;
        let size: usize = header.trim_end().rsplit(' ').next()?.parse().ok()?;
        let mut bytes = vec![0; size + 1];
        answers.read_exact(&mut bytes).ok()?;
        bytes.pop();
        header.contains(" blob ").then_some(bytes)
    }
}

impl Tree for Revision {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        Ok(self.ask(path))
    }

    fn files(&self) -> Cow<'_, [String]> {
        Cow::Borrowed(&self.files)
    }
}

impl Drop for Revision {
    fn drop(&mut self) {
        if let Ok((child, _)) = self.reader.get_mut() {
            drop(child.stdin.take());
            _ = child.wait();
        }
    }
}

/// The `owner/name` of each remote of a checkout, `upstream` first.
pub fn remotes(folder: &Path) -> Vec<String> {
    if !folder.join(".git").exists() {
        return Vec::new();
    }
    let listed = Git(folder.to_owned())
        .text(&["config", "--local", "--get-regexp", r"^remote\..*\.url$"])
        .unwrap_or_default();
    let mut remotes: Vec<_> = listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(_, url)| url.contains(':'))
        .collect();
    remotes.sort_by_key(|(key, _)| *key != "remote.upstream.url");
    let owner_and_name = |url: &str| {
        let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let (name, owner) = (parts.next()?, parts.next()?);
        // Where a URL has no owner, that part is the host, and may hold a password.
        (!owner.contains('@')).then(|| format!("{owner}/{name}"))
    };
    remotes.into_iter().filter_map(|(_, url)| owner_and_name(url)).collect()
}
