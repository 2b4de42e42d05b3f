//! A checkout named `demo`, whose files are written as diffs: the first column of each line is `-`
//! for one that a render removes, `+` for one that it adds, and a space for one that stays.

use std::collections::BTreeMap;

use crate::common::{Output, Sandbox};

pub const RECIPE: &str = "recipe/recipe.yaml";
pub const META: &str = "recipe/meta.yaml";
pub const VARIANTS: &str = "recipe/conda_build_config.yaml";
pub const PYPROJECT: &str = "python/pyproject.toml";
pub const DEPENDENCIES: &str = "dependencies.yaml";

/// A manifest with these top-level lines, and these packages of `demo`, one to a line.
pub fn manifest(top: &str, packages: &str) -> String {
    let packages: String =
        packages.lines().map(|line| format!("      {}\n", line.trim())).collect();
    format!("schema: 1\nrelease: \"26.10\"\n{top}\nrepos:\n  demo:\n    packages:\n{packages}")
}

/// One side of a diff: the lines that `other` does not mark.
fn side(diff: &str, other: char) -> String {
    let lines = diff.strip_prefix('\n').unwrap_or(diff).lines();
    let kept = lines.filter(|line| !line.starts_with(other));
    kept.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
}

pub fn before(diff: &str) -> String {
    side(diff, '+')
}

pub fn after(diff: &str) -> String {
    side(diff, '-')
}

pub struct Case {
    manifest: String,
    diffs: BTreeMap<String, String>,
}

impl Case {
    pub fn new(top: &str, packages: &str) -> Self {
        Self { manifest: manifest(top, packages), diffs: BTreeMap::new() }
    }

    pub fn file(mut self, path: &str, diff: &str) -> Self {
        self.diffs.insert(path.to_owned(), diff.to_owned());
        self
    }

    /// Adds a build script that links the static runtime, so that going static leaves no step.
    pub fn built_static(self) -> Self {
        self.file("build.sh", " cmake -DCMAKE_CUDA_RUNTIME_LIBRARY=Static .")
    }

    /// The checkout before any render.
    pub fn sandbox(&self) -> Sandbox {
        self.saved_as(&str::to_owned)
    }

    fn saved_as(&self, save: &dyn Fn(&str) -> String) -> Sandbox {
        let sandbox = Sandbox::with_manifest(&self.manifest);
        std::fs::create_dir(sandbox.path("demo")).unwrap();
        for (path, diff) in &self.diffs {
            sandbox.write(&format!("demo/{path}"), save(&before(diff)));
        }
        sandbox
    }

    #[track_caller]
    fn renders_as(&self, save: &dyn Fn(&str) -> String) -> Output {
        let sandbox = self.saved_as(save);
        let output = sandbox.recipegen("render --checkout demo").expect_code(0);
        let files = sandbox.files("demo");
        assert!(files.keys().eq(self.diffs.keys()), "{:?}", files.keys());
        for (path, diff) in &self.diffs {
            let (found, expected) = (&files[path], save(&after(diff)));
            assert!(
                *found == expected,
                "{path} is\n{found}\nand should be\n{expected}\n{found:?}\n{output:?}"
            );
        }
        sandbox.recipegen("render --checkout demo --check").expect_code(0);
        output
    }

    /// Renders, holds every byte against the diffs, and sees that a second render is clean. Then
    /// the same for the files as Windows saves them. Returns what the first render printed.
    #[track_caller]
    pub fn renders(&self) -> String {
        let output = self.renders_as(&str::to_owned);
        self.renders_as(&|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
        // The cases of one file share their pins, and each uses only some.
        let paragraphs = output.stderr.split_inclusive("\n\n");
        let told: String = paragraphs.filter(|one| !one.contains("[unreached-pin]")).collect();
        output.stdout + &told
    }

    /// As `renders`, with no step left to a person.
    #[track_caller]
    pub fn patches(&self) {
        let printed = self.renders();
        assert!(!printed.contains("warning["), "{printed}");
    }

    /// As `renders`, where `place` keeps an old value on purpose and is named for it.
    #[track_caller]
    pub fn patches_and_names(&self, place: &str) {
        let printed = self.renders();
        let mut steps = printed.split("\n\n").filter(|one| one.contains("warning[")).peekable();
        assert!(steps.peek().is_some() && steps.all(|step| step.contains(place)), "{printed}");
    }

    #[track_caller]
    pub fn is_refused(&self) -> String {
        refusal(&self.sandbox(), "render --checkout demo")
    }
}

/// What a command prints when it cannot run. It must have written nothing.
#[track_caller]
pub fn refusal(sandbox: &Sandbox, arguments: &str) -> String {
    let files = sandbox.files("");
    let output = sandbox.recipegen(arguments).expect_code(2);
    assert_eq!(sandbox.files(""), files);
    output.stdout + &output.stderr
}
