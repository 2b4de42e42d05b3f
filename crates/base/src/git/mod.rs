//! The one place that runs git.
//!
//! Every command is told which repository it is for. Left to itself, git would pass over a damaged
//! or half-made repository, and work on whichever one lies above it.

mod queries;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use crate::finding::Finding;
use crate::rules::campaign::GIT;

pub use queries::left_out;

/// Hooks are run with some of these set. Passed on, they would lead git to the hook's repository.
const REPOSITORY_VARIABLES: [&str; 12] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const SETTINGS: [&str; 5] = [
    // A transfer that stalls for a minute fails.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    // No git may go on in the background after the repository's lock is released.
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "core.fsmonitor=false",
];

/// One repository, and the folder in it that paths start from.
#[derive(Clone)]
pub struct Git {
    /// The top of the work tree, or else the bare repository itself.
    root: PathBuf,
    is_bare: bool,
    folder: PathBuf,
    /// What commands get in place of this process's environment.
    environment: Option<Vec<(OsString, OsString)>>,
    lock: Option<Arc<File>>,
}

/// A git command that failed, or could not be started.
#[derive(Debug)]
pub struct Error {
    subcommand: String,
    /// `None` if git did not start, or was killed.
    pub code: Option<i32>,
    /// All that git printed.
    pub output: String,
}

impl Error {
    /// The line that says what went wrong.
    pub fn cause(&self) -> &str {
        let mut lines = self.output.lines().filter(|line| !line.trim().is_empty());
        lines.find(|line| !line.starts_with("warning:")).unwrap_or("it gave no reason")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`git {}` failed: {}", self.subcommand, self.cause())
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self::new(GIT, error.to_string())
    }
}

/// The nearest folder at or above `folder` that has a `.git`, be it a clone or a worktree.
pub fn root_of(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    folder.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned)
}

impl Git {
    fn new(root: &Path, is_bare: bool) -> Self {
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Self { folder: root.clone(), root, is_bare, environment: None, lock: None }
    }

    /// A bare repository of the tool's own, which need not be initialized yet.
    pub fn bare(folder: &Path) -> Self {
        Self::new(folder, true)
    }

    /// A clone of the tool's own, which need not be initialized yet.
    pub fn clone_at(root: &Path) -> Self {
        Self::new(root, false)
    }

    /// The user's repository that holds `folder`, if there is one.
    pub fn around(folder: &Path) -> Result<Option<Self>, Finding> {
        let Some((root, folder)) = root_of(folder).zip(folder.canonicalize().ok()) else {
            return Ok(None);
        };
        let git = Self { folder, ..Self::new(&root, false) };
        git.check_owner()?;
        Ok(Some(git))
    }

    /// git trusts a repository that it is told about, whoever owns it. Another user's settings can
    /// run programs, so for such a repository git is first asked whether `safe.directory` allows it.
    fn check_owner(&self) -> Result<(), Finding> {
        let user = rustix::process::geteuid().as_raw();
        let is_own = |path: &PathBuf| path.metadata().is_ok_and(|found| found.uid() == user);
        if [self.root.clone(), self.root.join(".git")].iter().all(is_own) {
            return Ok(());
        }
        let mut command = self.at_root().program("git");
        command.args(["rev-parse", "--git-dir"]);
        finish("rev-parse", &mut command).map(drop).map_err(|error| {
            Finding::from(error).help(format!(
                "if you trust it, run `git config --global --add safe.directory '{}'`",
                self.root.display()
            ))
        })
    }

    /// The same repository, with paths that start from its top.
    pub fn at_root(&self) -> Self {
        Self { folder: self.root.clone(), ..self.clone() }
    }

    /// The way from the top of the repository to its folder: empty, or ending in a slash.
    pub fn prefix(&self) -> String {
        let below = self.folder.strip_prefix(&self.root).unwrap_or(Path::new(""));
        below.iter().map(|part| format!("{}/", part.display())).collect()
    }

    pub fn with_environment(self, environment: Vec<(OsString, OsString)>) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Gives every command `lock` as its input. The repository then stays locked until they have
    /// all ended, even if this process is killed.
    pub fn holding(self, lock: Arc<File>) -> Self {
        Self { lock: Some(lock), ..self }
    }

    /// `program`, set up to run in the folder. No git that it starts looks above the repository.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.envs(self.root.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)));
        let lock = self.lock.as_ref().and_then(|lock| lock.try_clone().ok());
        command.current_dir(&self.folder).stdin(lock.map_or(Stdio::null(), Stdio::from));
        command
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program("git");
        if self.is_bare {
            command.arg("--git-dir").arg(&self.root);
        } else {
            command.arg("--git-dir").arg(self.root.join(".git")).arg("--work-tree").arg(&self.root);
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.arg("--literal-pathspecs").args(arguments).env("GIT_TERMINAL_PROMPT", "0");
        command
    }

    /// What git prints, without the last line end.
    pub fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        self.run_with(arguments, Vec::new())
    }

    /// As `run`, with more variables in git's environment.
    pub fn run_with(
        &self,
        arguments: &[&str],
        variables: Vec<(String, String)>,
    ) -> Result<String, Error> {
        finish(arguments[0], self.command(arguments).envs(variables))
    }

    /// As `run`, for a command whose exit code 1 means that it has found nothing.
    pub fn look_up(&self, arguments: &[&str]) -> Result<Option<String>, Error> {
        match self.run(arguments) {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.code == Some(1) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Starts a command that answers on its output what it is asked on its input.
    pub fn start(&self, arguments: &[&str]) -> Result<Child, Error> {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().map_err(|error| not_started(arguments[0], &error))
    }

    /// Makes a repository of the tool's own, or readies one in which a run may have been killed.
    /// The caller must hold its lock.
    pub fn initialize(&self) -> Result<(), Error> {
        if self.is_bare {
            remove_stale_locks(&self.root);
            self.run(&["init", "--quiet", "--bare", "--template="]).map(drop)
        } else {
            remove_stale_locks(&self.root.join(".git"));
            self.run(&["init", "--quiet"]).map(drop)
        }
    }
}

fn not_started(subcommand: &str, error: &std::io::Error) -> Error {
    let output = format!("cannot run git ({error}); install git 2.31 or later");
    Error { subcommand: subcommand.to_owned(), code: None, output }
}

fn finish(subcommand: &str, command: &mut Command) -> Result<String, Error> {
    let output = command.output().map_err(|error| not_started(subcommand, &error))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() {
        return Ok(stdout.strip_suffix('\n').unwrap_or(&stdout).to_owned());
    }
    let (subcommand, code) = (subcommand.to_owned(), output.status.code());
    Err(Error { subcommand, code, output: format!("{stdout}\n{stderr}") })
}

/// Removes the lock files that a killed git has left.
fn remove_stale_locks(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_stale_locks(&path);
        } else if path.extension().is_some_and(|extension| extension == "lock") {
            _ = std::fs::remove_file(path);
        }
    }
}
