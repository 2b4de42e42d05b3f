//! The manifests, commands and output that the README and `docs/` show are the real ones.
//!
//! `UPDATE_DOCS=1` rewrites each transcript with what its commands print now.

mod common;

use std::path::Path;
use std::process::Stdio;

use common::{BINARY, Sandbox, project, run, shipped_manifest, tool};

const CONSOLE: &str = "\n```console\n";
const END_OF_BLOCK: &str = "(end of block)\n";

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
    let pattern = format!("{}/docs/**/*.md", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    let in_docs = glob::glob(&pattern).unwrap().map(|path| {
        path.unwrap().strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().display().to_string()
    });
    in_docs.chain(["README.md", "CONTRIBUTING.md"].map(str::to_owned)).collect()
}

/// A script that echoes and runs each `$` line, and prints any exit code but 0.
fn script_for(transcripts: &[String]) -> String {
    let mut script = "exec 2>&1\n".to_owned();
    for transcript in transcripts {
        for command in transcript.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let quoted = command.replace('\'', "'\\''");
            script += &format!("echo '$ {quoted}'\n{{ {command}\n}} || echo \"[exit code $?]\"\n");
        }
        script += &format!("printf '{END_OF_BLOCK}'\n");
    }
    script
}

/// Runs a page's transcripts in one shell, which starts in a stand-in for a clone of this repository.
fn assert_transcripts(path: &str) {
    let (clone, temporary) = (Sandbox::with_manifest(&shipped_manifest()), Sandbox::new());
    clone.copy("examples", "examples");
    std::os::unix::fs::symlink(project("scripts"), clone.path("scripts")).unwrap();
    let transcripts = blocks(path, "console");
    assert!(!transcripts.is_empty(), "{path} has no transcript");
    temporary.write("script", script_for(&transcripts));

    let search_path = format!(
        "{}:{}:{}",
        Path::new(BINARY).parent().unwrap().display(),
        std::env::var("PATH").unwrap(),
        project(".tools/venv/bin").display()
    );
    let mut shell = clone.command("bash");
    shell.env("PATH", search_path).env("TMPDIR", temporary.path(""));
    shell.env("CUDA_HOME", project(".tools/cudart")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let script = std::fs::File::open(temporary.path("script")).unwrap();
    let printed = run(shell.stdin(Stdio::from(script))).stdout;
    // The local forge has another port in every run.
    let port = regex::Regex::new(r"127\.0\.0\.1:[0-9]{5}").unwrap();
    let printed = port.replace_all(&printed, "127.0.0.1:40000");
    // A slow machine prints progress.
    let progress = regex::Regex::new(r"(?m)^[a-z ]*: [0-9]+ of [0-9]+\n").unwrap();
    let printed = progress.replace_all(&printed, "");
    let printed: String = printed.lines().map(|line| format!("{}\n", line.trim_end())).collect();

    let (shown, mut outputs) = (page(path), printed.split(END_OF_BLOCK));
    let mut parts = shown.split(CONSOLE);
    let mut current = parts.next().unwrap().to_owned();
    for part in parts {
        let after = &part[part.find("```").unwrap()..];
        current += &format!("{CONSOLE}{}{after}", outputs.next().expect("the shell ended early"));
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(project(path), current).unwrap();
    } else {
        let diff = similar::TextDiff::from_lines(&shown, &current).unified_diff().to_string();
        assert!(shown == current, "{path} is stale; UPDATE_DOCS=1 rewrites it\n{diff}");
    }
}

/// One test for each page with a transcript. A page that `needs` a provisioned tool is ignored.
macro_rules! transcripts {
    ($($name:ident: $path:literal $(needs $tool:literal)?,)*) => {
        const WITH_TRANSCRIPTS: &[&str] = &[$($path),*];
        $(
            #[test]
            $(#[ignore = "needs scripts/provision.py"] #[doc = $tool])?
            fn $name() {
                $(tool($tool);)?
                assert_transcripts($path);
            }
        )*
    };
}

transcripts! {
    transcript_of_the_readme: "README.md",
    transcript_of_adopting: "docs/guides/adopt.md",
    transcript_of_a_pin: "docs/guides/pin.md" needs "venv/bin/rapids-dependency-file-generator",
    transcript_of_a_release: "docs/guides/release.md",
    transcript_of_versions: "docs/guides/versions.md",
    transcript_of_a_python: "docs/guides/python.md" needs "forge/bin/gitea",
    transcript_of_going_static: "docs/guides/static.md",
    transcript_of_a_block: "docs/guides/blocks.md",
    transcript_of_hand_edits: "docs/guides/hand-edits.md",
    transcript_of_a_campaign: "docs/guides/campaign.md" needs "forge/bin/gitea",
    transcript_of_a_broken_nightly: "docs/guides/nightly.md" needs "forge/bin/gitea",
    transcript_of_an_audit: "docs/guides/audit.md" needs "cudart/lib",
    transcript_of_matrices: "docs/reference/matrices.md",
}

#[test]
fn no_transcript_goes_untested() {
    for path in pages().iter().filter(|path| !WITH_TRANSCRIPTS.contains(&path.as_str())) {
        assert!(blocks(path, "console").is_empty(), "add {path} to `transcripts!`");
    }
}

#[test]
fn the_example_workspace_agrees_with_its_manifest() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/workspace", "");
    sandbox.recipegen("render --workspace . --check").expect_code(0);
    assert_eq!(sandbox.recipegen("lint --workspace . --strict").expect_code(0).stdout, "");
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
    let sandbox = Sandbox::with_manifest(&page("examples/fleet/repos.yaml"));
    let recipe = "out/transport/conda/recipes/libtransport/recipe.yaml";
    sandbox.recipegen("render").expect_code(0);
    let built_in = sandbox.read(recipe);
    sandbox.write("own/recipe.yaml.j2", &blocks("docs/reference/recipes.md", "jinja")[0]);
    sandbox.recipegen("render --templates own").expect_code(0);
    assert_eq!(sandbox.read(recipe), built_in + "\nextra:\n  feedstock-name: libtransport\n");
}

#[test]
fn every_shown_command_line_parses() {
    let lines = pages().iter().flat_map(|path| blocks(path, "sh")).collect::<String>();
    let commands: Vec<_> =
        lines.lines().filter(|line| line.starts_with("rapids-recipegen ")).collect();
    assert!(!commands.is_empty());
    for command in commands {
        // With no manifest a command stops at once, but only after its arguments were accepted.
        let sandbox = Sandbox::new();
        let script = format!("rapids-recipegen() {{ '{BINARY}' -m none.yaml \"$@\"; }}\n{command}");
        let output = run(sandbox.command("bash").args(["-c", &script]));
        assert!(output.stderr.starts_with("error["), "{command}: {}", output.stderr);
    }
}

#[test]
fn the_reference_names_every_key_of_the_manifest() {
    let schema = Sandbox::new().recipegen("schema").expect_code(0).json();
    let reference: String =
        pages().iter().filter(|path| path.contains("/reference/")).map(|path| page(path)).collect();
    let types = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in types.filter_map(|of| of["properties"].as_object()).flat_map(|keys| keys.keys()) {
        // In a code span, or as a key of an example.
        let mention = regex::Regex::new(&format!(r"[`{{.]{key}[`,}}]|[`{{ \n]{key}[:}}]")).unwrap();
        assert!(mention.is_match(&reference), "docs/reference does not describe `{key}`");
    }
}

/// What GitHub makes of each heading of a page, for links to it.
fn anchors(text: &str) -> Vec<String> {
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    for path in pages() {
        let text = page(&path);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let own = project(&path);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            assert!(target.exists(), "{path} links to {link}");
            if !anchor.is_empty() {
                let known = anchors(&std::fs::read_to_string(target).unwrap());
                assert!(known.iter().any(|own| own == anchor), "{path} links to {link}");
            }
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = page("README.md");
    for path in pages().iter().filter(|path| *path != "README.md") {
        assert!(readme.contains(&format!("({path})")), "the README has no link to {path}");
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
