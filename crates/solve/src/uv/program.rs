//! Finds uv, and runs it so that the user's indexes and credentials count, and nothing else does.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use url::Url;

use base::finding::Finding;

use super::{output, scratch_fault};
use crate::solver::{Outcome, Solution};
use crate::sources::fault;

const GET_UV: &str =
    "install it with `pip install --upgrade uv`, or leave wheels out with `--only conda`";

/// These win over whatever the user's `uv.toml` says.
const FIXED_OPTIONS: [&str; 13] = [
    // No source distribution is built, so no package's code runs.
    "--only-binary=:all:",
    "--no-python-downloads",
    "--no-sources",
    "--no-universal",
    "--no-generate-hashes",
    "--no-header",
    "--no-emit-index-url",
    "--no-emit-find-links",
    "--annotate",
    "--annotation-style=line",
    "--strip-extras",
    "--no-progress",
    "--color=never",
];

/// These would change the question, or the form of the answer.
const IGNORED_VARIABLES: [&str; 7] = [
    "UV_CONSTRAINT",
    "UV_OVERRIDE",
    "UV_EXCLUDE",
    "RUST_LOG",
    "UV_PRERELEASE",
    "UV_NO_BINARY",
    "UV_NO_BINARY_PACKAGE",
];
const INDEX_VARIABLES: [&str; 5] =
    ["UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"];

/// The input of one `uv pip compile`.
#[derive(Default)]
pub struct Question {
    /// One on each line.
    pub required: String,
    pub constraints: String,
    pub options: Vec<String>,
}

pub struct Uv {
    program: PathBuf,
    /// uv wants an interpreter even where it builds nothing, and looking for one is slow.
    python: PathBuf,
    /// As URLs. Empty for uv's own.
    indexes: Vec<String>,
}

impl Uv {
    pub fn find(indexes: &[String], folder: &Path) -> Result<Self, Finding> {
        let indexes: Vec<_> =
            indexes.iter().map(|index| index_url(index, folder)).collect::<Result<_, _>>()?;
        // pip puts uv beside this program, and pipx leaves it off the PATH there.
        let beside = |name| {
            Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|path| path.is_file())
        };
        let program = beside("uv").unwrap_or(PathBuf::from("uv"));
        let python = beside("python3").map_or_else(|| find_python(&program), Ok)?;
        // Among several, uv passes over an index that refuses, and says nothing. Alone it does not.
        for index in indexes.iter().filter(|_| indexes.len() > 1) {
            let alone = Self {
                program: program.clone(),
                python: python.clone(),
                indexes: vec![index.clone()],
            };
            let options = vec!["--no-deps".to_owned()];
            _ = alone.compile(&Question {
                required: "pip".to_owned(),
                options,
                ..Question::default()
            })?;
        }
        Ok(Self { program, python, indexes })
    }

    pub fn compile(&self, question: &Question) -> Result<Outcome, Finding> {
        self.run_compile(question, &[], output::read)?
    }

    /// A solution from uv's cache alone, with the names of the packages whose pages it rests on.
    /// `None` if there is none, or if uv passed over a release that the cache lacks.
    pub fn compile_from_cache(&self, question: &Question) -> Option<(Solution, BTreeSet<String>)> {
        let offline = [("UV_OFFLINE", "1"), ("RUST_LOG", "uv_resolver=debug")];
        self.run_compile(question, &offline, output::read_cached).ok()?
    }

    fn run_compile<T>(
        &self,
        Question { required, constraints, options }: &Question,
        variables: &[(&str, &str)],
        read: fn(Option<&str>, &str) -> T,
    ) -> Result<T, Finding> {
        let scratch = tempfile::tempdir().map_err(scratch_fault)?;
        let [input, limits, result] = ["requirements.in", "constraints.txt", "result.txt"]
            .map(|name| scratch.path().join(name));
        fs_err::write(&input, required)
            .and_then(|()| fs_err::write(&limits, constraints))
            .map_err(scratch_fault)?;
        let mut command = Command::new(&self.program);
        command.args(["pip", "compile"]).arg(&input).args(FIXED_OPTIONS).args(options);
        command
            .arg("--constraints")
            .arg(Url::from_file_path(&limits).map_or(limits.display().to_string(), String::from));
        command.arg("--output-file").arg(&result).arg("--python").arg(&self.python);
        // The project in the current folder may override requirements, which would hide a conflict.
        command.arg("--project").arg(scratch.path());
        command.env("UV_NO_WRAP", "1");
        IGNORED_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(variables.iter().copied());
        // Other users of the machine can read a command line, but not an environment.
        if let Some((last, others)) = self.indexes.split_last() {
            INDEX_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
            command.env("UV_DEFAULT_INDEX", last);
            if !others.is_empty() {
                // As pip does, take the best version that any of them has.
                command
                    .env("UV_INDEX", others.join(" "))
                    .env("UV_INDEX_STRATEGY", "unsafe-best-match");
            }
        }
        let Output { status, stdout, stderr } = run(&mut command)?;
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        Ok(read(status.success().then_some(&stdout), &stderr))
    }
}

fn find_python(uv: &Path) -> Result<PathBuf, Finding> {
    let options = ["--no-project", "--no-config", "--system", "--no-python-downloads"];
    let Output { status, stdout, stderr } =
        run(Command::new(uv).args(["python", "find"]).args(options))?;
    if !status.success() {
        let message = format!("uv finds no Python: {}", String::from_utf8_lossy(&stderr).trim());
        return Err(fault(message, "install any Python 3; it need not be one that is solved for"));
    }
    Ok(PathBuf::from(String::from_utf8_lossy(&stdout).trim()))
}

fn run(command: &mut Command) -> Result<Output, Finding> {
    command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => fault("wheels are solved by uv, which is not installed", GET_UV),
        _ => fault(format!("uv cannot be started: {error}"), GET_UV),
    })
}

/// uv takes a folder that is not there for an index without packages, so that is checked here.
fn index_url(index: &str, folder: &Path) -> Result<String, Finding> {
    let path = match Url::parse(index) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        _ if index.contains("://") => return Ok(index.to_owned()),
        _ => folder.join(index),
    };
    let found = path.canonicalize().ok().filter(|path| path.is_dir() && !index.is_empty());
    found.and_then(|path| Url::from_directory_path(path).ok()).map(String::from).ok_or_else(|| {
        fault(
            format!("the index `{index}` is no URL of a server, and no folder"),
            "give the URL of a simple index, or a folder with `NAME/index.html` for each package",
        )
    })
}
