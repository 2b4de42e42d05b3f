//! The manifests, commands and output that the README and `docs/` show are the real ones.

mod common;

use std::process::Stdio;

use common::{BINARY, Sandbox, project, run, shipped_manifest, tool};

fn page(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

/// The fenced blocks of one language in a page.
fn blocks(path: &str, language: &str) -> Vec<String> {
    let text = page(path);
    let bodies = text
        .split("\n```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    bodies.map(|body| format!("{body}\n")).collect()
}

fn pages() -> Vec<String> {
    let files = std::fs::read_dir(project("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    files.filter(|path| path.ends_with(".md")).chain(["README.md".to_owned()]).collect()
}

/// Has `shell` echo and run each `$` line of `shown`, as a terminal would show them.
fn assert_transcript(sandbox: &Sandbox, shell: &mut std::process::Command, shown: &str) {
    let commands: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    assert!(!commands.is_empty());
    let echoed = commands
        .iter()
        .map(|command| format!("echo '$ {}'\n{command}\n", command.replace('\'', "'\\''")));
    let folder = std::path::Path::new(BINARY).parent().unwrap().display();
    sandbox.write(
        ".script",
        format!("exec 2>&1\nPATH='{folder}':$PATH\n{}", echoed.collect::<String>()),
    );
    let output =
        run(shell.stdin(Stdio::from(std::fs::File::open(sandbox.path(".script")).unwrap())));
    let trimmed =
        |text: &str| text.lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>();
    let (shown, printed) = (trimmed(shown), trimmed(&output.stdout));
    assert!(
        shown == printed,
        "{}{}",
        similar::TextDiff::from_lines(&shown, &printed).unified_diff(),
        output.stderr
    );
}

#[test]
fn commands_on_the_shipped_manifest_print_what_is_shown() {
    for path in ["README.md", "docs/commands.md", "docs/matrices.md"] {
        let sandbox = Sandbox::with_manifest(&shipped_manifest());
        assert_transcript(&sandbox, &mut sandbox.command("bash"), &blocks(path, "console")[0]);
    }
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/fleet", "examples/fleet");
    assert_transcript(
        &sandbox,
        &mut sandbox.command("bash"),
        &blocks("docs/tutorial.md", "console").concat(),
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_readme_leads_to_a_dry_run_against_a_local_forge() {
    tool("forge/bin/gitea");
    let sandbox = Sandbox::new();
    let mut forge = sandbox.command(project("scripts/local_forge.py"));
    assert_transcript(
        &sandbox,
        forge.arg(project("examples/widget")),
        &blocks("README.md", "console")[1],
    );
}

#[test]
fn every_whole_manifest_renders_and_lints() {
    let manifests: Vec<_> = pages()
        .iter()
        .flat_map(|path| blocks(path, "yaml"))
        .filter(|text| text.contains("schema: 1"))
        .collect();
    assert!(manifests.len() >= 4);
    for text in manifests {
        let sandbox = Sandbox::with_manifest(&text);
        for command in ["render", "lint", "matrix --update"] {
            sandbox.recipegen(command).expect_code(0);
        }
    }
}

#[test]
fn the_recipe_pages_template_extends_the_built_in_one() {
    let sandbox = Sandbox::with_manifest(&blocks("docs/recipes.md", "yaml")[0]);
    let recipe = "out/rmm/conda/recipes/librmm/recipe.yaml";
    sandbox.recipegen("render").expect_code(0);
    let built_in = sandbox.read(recipe);
    sandbox.write("own/recipe.yaml.j2", &blocks("docs/recipes.md", "jinja")[0]);
    sandbox.recipegen("render --templates own").expect_code(0);
    assert_eq!(sandbox.read(recipe), built_in + "\nextra:\n  feedstock-name: librmm\n");
}

#[test]
fn every_shown_command_line_parses() {
    let lines = pages().iter().flat_map(|path| blocks(path, "sh")).collect::<String>();
    let commands: Vec<_> =
        lines.lines().filter(|line| line.starts_with("rapids-recipegen ")).collect();
    assert!(commands.len() >= 4);
    for command in commands {
        // With no manifest a command stops at once, but only after its arguments were accepted.
        let sandbox = Sandbox::new();
        let script = format!("rapids-recipegen() {{ '{BINARY}' -m none.yaml \"$@\"; }}\n{command}");
        let output = run(sandbox.command("bash").args(["-c", &script]));
        assert!(output.stderr.starts_with("error["), "{command}: {}", output.stderr);
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for path in pages() {
        let text = page(&path);
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains(':')) {
            assert!(
                project(&path).parent().unwrap().join(target).exists(),
                "{path} links to {target}"
            );
        }
    }
}

#[test]
fn the_picture_has_each_native_wheel_and_only_real_links() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let (picture, graph) = (
        page("docs/links.svg").replace("&#45;", "-").replace("&gt;", ">"),
        sandbox.recipegen("graph --as dot").stdout,
    );
    let titles = picture.split("<title>").skip(2).filter_map(|rest| rest.split('<').next());
    let (links, packages): (Vec<_>, Vec<_>) = titles.partition(|title| title.contains("->"));
    assert_eq!(packages.len(), 14);
    for link in links {
        assert!(graph.contains(&format!("\"{}\"", link.replace("->", "\" -> \""))), "{link}");
    }
}

#[test]
fn modules_use_only_those_above_them_in_the_table() {
    let text = page("docs/architecture.md");
    let rows = text
        .lines()
        .skip_while(|line| !line.starts_with("| module"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let layers: Vec<Vec<_>> = rows
        .map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect())
        .collect();
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let sandbox = Sandbox::new();
    sandbox.copy("src", "src");
    for (path, source) in sandbox
        .files("src")
        .iter()
        .filter(|(path, _)| !["lib.rs", "main.rs", "fuzzing.rs"].contains(&path.as_str()))
    {
        let own = layer(path.split(['/', '.']).next().unwrap())
            .unwrap_or_else(|| panic!("{path} is in no layer"));
        let used = source
            .split("crate::")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_lowercase()).next());
        assert!(
            used.filter_map(layer).all(|other| other <= own),
            "{path} uses a module from a later row"
        );
    }
}
