//! What every command shares: finding the manifest, colour, pipes, help, schema and completions.

use std::process::Stdio;

use crate::EXAMPLE;
use crate::common::{BINARY, Sandbox, project, run, shipped_manifest, tool};

#[test]
fn the_nearest_manifest_is_the_default() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    sandbox.write("a/b/keep", "");
    let found = run(sandbox
        .command(BINARY)
        .current_dir(sandbox.path("a/b"))
        .args(["lint", "--format", "json"]))
    .expect_code(0);
    assert_eq!(found.findings("mixed-cudart")[0]["file"], "../../repos.yaml");
    assert_eq!(
        sandbox.recipegen("lint -m nowhere.yaml --format json").expect_code(2).rules(),
        ["io"]
    );
    assert!(
        Sandbox::new()
            .recipegen("lint")
            .expect_code(2)
            .stderr
            .contains("no repos.yaml in this folder or above")
    );
}

#[test]
fn misuse_exits_with_2() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    for arguments in [
        "",
        "frobnicate",
        "render --only everything",
        "render --out a --workspace b",
        "render --adopt",
        "render --cuda 7",
        "matrix",
    ] {
        assert!(!sandbox.recipegen(arguments).expect_code(2).stderr.is_empty(), "{arguments}");
        let output = sandbox.recipegen(&format!("{arguments} --format json")).expect_code(2);
        assert_eq!(output.rules()[0], "usage", "{arguments}");
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn colour_needs_a_terminal_and_yields_to_no_color() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    let on_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    for arguments in [&["lint"][..], &["render", "--check"]] {
        let terminal = |no_color: &str| {
            let mut python = sandbox.command("python3");
            run(python
                .args(["-c", on_terminal, BINARY])
                .args(arguments)
                .env("TERM", "xterm")
                .env("NO_COLOR", no_color))
            .stdout
        };
        assert!(terminal("").contains('\x1b') && !terminal("1").contains('\x1b'), "{arguments:?}");
        assert!(!sandbox.recipegen(&arguments.join(" ")).stdout.contains('\x1b'));
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    for arguments in ["graph", "lint", "schema", "completions zsh", "--help", "render"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let errors = Stdio::from(writer.try_clone().unwrap());
        assert_eq!(
            run(sandbox.command(BINARY).args(arguments.split(' ')).stdout(writer).stderr(errors))
                .code,
            Some(0),
            "{arguments}"
        );
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let sandbox = Sandbox::new();
    let help = sandbox.recipegen("--help").expect_code(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert_eq!(
        commands,
        [
            "render",
            "lint",
            "bump",
            "sync",
            "explain",
            "graph",
            "import",
            "diff",
            "solve",
            "outdated",
            "matrix",
            "audit",
            "pr",
            "schema",
            "completions"
        ]
    );
    for command in commands {
        assert!(
            sandbox
                .recipegen(&format!("{command} --help"))
                .expect_code(0)
                .stdout
                .contains("Example"),
            "{command}"
        );
    }
}

#[test]
fn bash_completes_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("completion", sandbox.recipegen("completions bash").expect_code(0).stdout);
    let script = r#"source completion; COMP_WORDS=(rapids-recipegen ren); COMP_CWORD=1
        $(complete -p rapids-recipegen | sed 's/.*-F \([^ ]*\).*/\1/') rapids-recipegen ren rapids-recipegen; echo "${COMPREPLY[@]}""#;
    assert_eq!(run(sandbox.command("bash").args(["-c", script])).expect_code(0).stdout, "render\n");
}

#[test]
fn the_committed_schema_is_current() {
    let (schema, path) = (
        Sandbox::new().recipegen("schema").expect_code(0).stdout,
        project("docs/repos.schema.json"),
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == schema, "run UPDATE_DOCS=1 cargo test");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_validator_takes_good_manifests_and_marks_bad_ones() {
    let sandbox = Sandbox::new();
    let validate = |text: &str| {
        sandbox.write("repos.yaml", text);
        run(sandbox
            .command(tool("venv/bin/check-jsonschema"))
            .arg("--schemafile")
            .arg(project("docs/repos.schema.json"))
            .arg("repos.yaml"))
    };
    let example_fleet = std::fs::read_to_string(project("examples/fleet/repos.yaml")).unwrap();
    for good in [
        EXAMPLE,
        &shipped_manifest(),
        &example_fleet,
        &EXAMPLE.replace("[libucx]", "libucx").replace("\"26.10\"", "26.10"),
    ] {
        validate(good).expect_code(0);
    }
    for (from, to) in [
        ("supplies_cudart", "suplies_cudart"),
        ("kind: extension", "kind: plugin"),
        ("schema: 1", "schema: 2"),
    ] {
        validate(&EXAMPLE.replace(from, to)).expect_code(1);
    }
}
