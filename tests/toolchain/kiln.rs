//! A hand-written checkout with a recipe of each dialect, in `out/kiln`. It agrees with its manifest.

use crate::common::{Output, Sandbox};

pub const RECIPE: &str = "out/kiln/conda/libkiln/recipe.yaml";
pub const META: &str = "out/kiln/conda/glaze/meta.yaml";
pub const MANIFEST: &str = "repos.yaml";

pub fn kiln() -> Sandbox {
    let sandbox = Sandbox::new();
    let files = include_str!("kiln.txt").split("==> ").skip(1);
    for (path, text) in files.filter_map(|file| file.split_once(" <==\n")) {
        sandbox.write(path, text);
    }
    sandbox
}

/// The same, with the build shared through `cache`, as an older rattler-build has it.
pub fn kiln_with_cache() -> Sandbox {
    let sandbox = kiln();
    let text = sandbox.read(RECIPE).replace("    inherit: fired\n", "");
    let (top, rest) = text.split_once("outputs:\n  - staging:\n      name: fired\n").unwrap();
    let (shared, outputs) = rest.split_once("\n\n").unwrap();
    let shared: String = shared.lines().map(|line| format!("{}\n", &line[2..])).collect();
    sandbox.write(RECIPE, format!("{top}cache:\n{shared}\noutputs:\n{outputs}"));
    sandbox
}

/// Renders, and checks that a second run would change nothing.
#[track_caller]
pub fn render(sandbox: &Sandbox, flags: &str) -> Output {
    let output = sandbox.recipegen(&format!("render --workspace out --format json {flags}"));
    let files = sandbox.files("out");
    sandbox.recipegen(&format!("render --workspace out {flags}")).expect_code(0);
    assert_eq!(sandbox.files("out"), files);
    output.expect_code(0)
}

/// The message of each step that is left to a person.
pub fn steps(output: &Output) -> Vec<String> {
    let steps = output.findings("manual-step");
    steps.iter().map(|step| step["message"].as_str().unwrap().to_owned()).collect()
}

/// The lines that a file has lost (`-`) and gained (`+`), apart from its copyright year.
pub fn changed_lines(sandbox: &Sandbox, path: &str) -> Vec<String> {
    let (before, after) = (kiln().read(path), sandbox.read(path));
    let diff = similar::TextDiff::from_lines(&before, &after);
    let changes =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    let lines = changes.map(|change| format!("{} {}", change.tag(), change.value().trim()));
    lines.filter(|line| !line.contains("Copyright")).collect()
}
