//! The conda builders: rendering and building with each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use crate::common::{Sandbox, project, run, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builder {
    CondaBuild,
    RattlerStaging,
    /// A rattler-build from before `staging`, for `shared_build: cache`.
    RattlerCache,
}

/// One output of a recipe, as a builder renders it.
#[derive(Debug, Deserialize)]
pub struct Rendered {
    pub version: String,
    pub string: String,
    pub host: Vec<String>,
    pub run: Vec<String>,
    pub constraints: Vec<String>,
    pub ignored: Vec<String>,
    pub script: Value,
    pub env: BTreeMap<String, String>,
    pub commands: Value,
    pub about: BTreeMap<String, String>,
    pub variant: Value,
    /// The output in the builder's own form.
    pub whole: Value,
}

/// What the recipes read from their environment, and the architecture to render for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub variables: &'static [(&'static str, &'static str)],
    pub arch: &'static str,
}

impl Target {
    pub const UNSET: Self = Self { variables: &[], arch: "x86_64" };
}

/// A provisioned program that inherits none of the variables that recipes read.
pub fn command(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.command("nice");
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("RAPIDS_") {
            command.env_remove(name);
        }
    }
    command.env("CONDA_PKGS_DIRS", tool("").join("cache/conda"));
    command.env("RATTLER_CACHE_DIR", tool("").join("cache/rattler"));
    // The other solver is py-rattler, which can crash as its interpreter shuts down.
    command.env("CONDA_SOLVER", "libmamba");
    command.env("CONDA_REGISTER_ENVS", "false").arg(tool(program));
    command
}

impl Builder {
    pub const ALL: [Self; 3] = [Self::CondaBuild, Self::RattlerStaging, Self::RattlerCache];

    fn program(self) -> &'static str {
        match self {
            Self::CondaBuild => "conda/bin/conda-build",
            Self::RattlerStaging => "conda/bin/rattler-build",
            Self::RattlerCache => "rattler-cache/bin/rattler-build",
        }
    }

    pub fn file_name(self) -> &'static str {
        if self == Self::CondaBuild { "meta.yaml" } else { "recipe.yaml" }
    }

    /// `manifest`, set to share builds in the way that this builder reads.
    pub fn adapt(self, manifest: &str) -> String {
        if self != Self::RattlerCache {
            return manifest.to_owned();
        }
        let mut root: serde_yaml::Value = serde_yaml::from_str(manifest).unwrap();
        root["defaults"]["conda"]["shared_build"] = "cache".into();
        serde_yaml::to_string(&root).unwrap()
    }

    /// Renders every recipe of this builder's dialect below `out`. Outputs go by their names.
    pub fn render(self, sandbox: &Sandbox, target: Target) -> BTreeMap<String, Rendered> {
        let files =
            sandbox.files("out").into_keys().filter(|path| path.ends_with(self.file_name()));
        let builder = match self {
            Self::CondaBuild => PathBuf::from("conda-build"),
            _ => tool(self.program()),
        };
        let mut python = command(sandbox, "conda/bin/python");
        python.arg("-Wignore").arg(project("tests/toolchain/read_recipes.py"));
        python.arg(builder).arg(target.arch);
        python.args(files.map(|path| format!("out/{path}"))).envs(target.variables.iter().copied());
        python.env("CONDA_BLD_PATH", sandbox.path("conda-bld"));
        serde_json::from_value(run(&mut python).expect_code(0).json()).unwrap()
    }

    /// Waits until nothing else fills this builder's package cache. Two at once trip over each other.
    pub fn cache_turn(self) -> std::fs::File {
        let kind = if self == Self::CondaBuild { "conda-build" } else { "rattler-build" };
        let turn = std::fs::File::create(tool("").join(format!("{kind}.lock"))).unwrap();
        turn.lock().unwrap();
        turn
    }

    /// Builds and tests the recipe in `folder`, into a channel that later builds draw on.
    pub fn build(self, sandbox: &Sandbox, folder: &str) {
        let _turn = self.cache_turn();
        let mut builder = command(sandbox, self.program());
        match self {
            Self::CondaBuild => {
                builder.args([folder, "--no-anaconda-upload", "--override-channels", "--croot"])
            }
            _ => builder.args(["build", "--experimental", "-r", folder, "--output-dir"]),
        };
        run(builder.arg(sandbox.path("channel")).args(["-c", "conda-forge"])).expect_code(0);
    }
}
