//! A fleet, and the releases that it is solved against.

use std::process::Command;

use serde_json::Value;

use crate::common::{BINARY, Output, Sandbox, project, run};

/// What every conda package needs.
const OF_MACHINE: &str = "
python 3.11.9 only=conda
python 3.12.8 only=conda
python 3.13.2 only=conda
cuda-version 12.9 only=conda
cuda-version 13.3 only=conda
cuda-version 14.0 only=conda
";

const HEAD: &str = r#"schema: 1
release: "26.10"
cuda: ["12.9", "13.3"]
python: ["3.11", "3.12"]
channels: [./conda-forge]
indexes: [simple]
defaults: {kind: extension}
"#;

pub struct World {
    pub sandbox: Sandbox,
    /// What `--only` is given.
    pub format: &'static str,
}

impl std::ops::Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// A manifest with a repo for each package, which is on line 9, 10 and so on. Each is a name and
/// what goes between its braces.
pub fn manifest(packages: &[(&str, &str)]) -> String {
    let repo = |(name, keys): &(&str, &str)| {
        let files = "conda: {recipe: recipe}, wheel: {path: python}";
        format!("  {name}: {{packages: {{{name}: {{{keys}, {files}}}}}}}\n")
    };
    format!("{HEAD}repos:\n{}", String::from_iter(packages.iter().map(repo)))
}

impl World {
    /// `releases` is a list for `scripts/local_index.py`.
    pub fn new(format: &'static str, packages: &[(&str, &str)], releases: &str) -> Self {
        let world = Self { sandbox: Sandbox::with_manifest(&manifest(packages)), format };
        world.publish(releases, "");
        world
    }

    /// Makes `simple` and `conda-forge` in `folder`.
    pub fn publish(&self, releases: &str, folder: &str) {
        self.write("releases.txt", format!("{OF_MACHINE}{releases}"));
        let mut script = self.sandbox.command(project("scripts/local_index.py"));
        run(script.arg("releases.txt").arg(self.path(folder))).expect_code(0);
    }

    pub fn add_to_manifest(&self, text: &str) {
        self.write("repos.yaml", format!("{}{text}\n", self.read("repos.yaml")));
    }

    /// `program`, with none of this machine's settings, caches or mirrors.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        let path = format!("{}:/usr/bin:/bin", project(".tools/venv/bin").display());
        command.env_clear().env("PATH", path).env("HOME", self.path("home"));
        command.env("UV_NO_CONFIG", "1").env("UV_HTTP_RETRIES", "0");
        command
    }

    /// The tool, with `arguments` split at spaces.
    pub fn tool(&self, arguments: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs a command in the world's format, with JSON output.
    pub fn ask(&self, arguments: &str) -> Output {
        run(self.tool(arguments).args(["--only", self.format, "--format", "json"]))
    }

    /// The findings of a `solve` that must find something unsolvable.
    #[track_caller]
    pub fn blockers(&self, arguments: &str) -> Vec<Value> {
        self.ask(&format!("solve {arguments}")).expect_code(1).findings("unsolvable")
    }

    /// The one finding of a `solve`.
    #[track_caller]
    pub fn blocker(&self, arguments: &str) -> Value {
        let mut all = self.blockers(arguments);
        assert_eq!(all.len(), 1, "{all:#?}");
        all.remove(0)
    }

    /// Runs the `bump` that a text ends with.
    #[track_caller]
    pub fn follow(&self, advice: &Value) {
        let (_, command) = advice.as_str().unwrap().split_once("rapids-recipegen ").unwrap();
        self.recipegen(&command.replace(['`', '\''], "")).expect_code(0);
    }
}

/// A finding's message, in the same words for both formats.
pub fn message(finding: &Value) -> String {
    let mut text = finding["message"].as_str().unwrap().replace("conda package", "wheel");
    for operator in [" >", " <", " =", " !"] {
        text = text.replace(operator, &operator[1..]);
    }
    text.replace("channel", "index")
}

pub fn headline(finding: &Value) -> String {
    message(finding).lines().next().unwrap().to_owned()
}

/// The cells in which a package or environment is blocked, such as `3.11/12/x86_64`.
pub fn blocked_cells(output: &Output, name: &str) -> Vec<String> {
    let results = output.json()["results"].as_array().unwrap().clone();
    let row = results
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("{name}: {results:#?}"));
    let cell =
        |cell: &Value| ["python", "cuda", "arch"].map(|key| cell[key].as_str().unwrap()).join("/");
    row["blocked"].as_array().unwrap().iter().map(cell).collect()
}

pub const EVERY_CELL: &str = "Python 3.11 and 3.12, CUDA 12 and 13, x86_64 and aarch64";
