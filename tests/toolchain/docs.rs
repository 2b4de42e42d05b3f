//! The pages on loaders and recipes, and the tutorial, show what the tool really does.

use crate::common::{BINARY, Sandbox, project, run};

/// The fenced blocks of one language in a page of `docs/`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project("docs").join(page)).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2);
    let bodies = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    bodies.map(|body| format!("{body}\n")).collect()
}

#[test]
fn the_loader_pages_manifest_renders() {
    let sandbox = Sandbox::with_manifest(&blocks("loaders.md", "yaml")[0]);
    sandbox.recipegen("render").expect_code(0);
    assert!(sandbox.read("out/io/python/libio/libio/load.py").contains("RTLD_GLOBAL"));
}

#[test]
fn the_recipe_pages_template_extends_the_built_in_one() {
    let sandbox = Sandbox::with_manifest(&blocks("recipes.md", "yaml")[0]);
    let recipe = "out/rmm/conda/recipes/librmm/recipe.yaml";
    sandbox.recipegen("render").expect_code(0);
    let built_in = sandbox.read(recipe);
    sandbox.write("own/recipe.yaml.j2", &blocks("recipes.md", "jinja")[0]);
    sandbox.recipegen("render --templates own").expect_code(0);
    assert_eq!(sandbox.read(recipe), built_in + "\nextra:\n  feedstock-name: librmm\n");
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/fleet", "examples/fleet");
    let shown = blocks("tutorial.md", "console").concat();
    let commands: Vec<_> = shown.lines().filter(|line| line.starts_with("$ ")).collect();
    assert!(commands.len() >= 8);

    // One shell echoes each command and runs it, as a terminal would show them.
    let script = r#"exec 2>&1; PATH="$(dirname "$0"):$PATH"; for line; do echo "$line"; eval "${line#$ }"; done"#;
    let output = run(sandbox.command("bash").args(["-c", script, BINARY]).args(commands));
    let difference = similar::TextDiff::from_lines(&shown, &output.stdout);
    assert!(shown == output.stdout, "{}", difference.unified_diff());
}
