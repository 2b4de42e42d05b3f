//! Generated loaders pass the checks that their repos run on hand-written code.

use crate::common::{Sandbox, run, shipped_manifest, tool};

/// Renders a manifest's loaders and checks them. Returns their texts.
fn check(manifest: &str, lints: &str) -> Vec<String> {
    let sandbox = Sandbox::with_manifest(manifest);
    sandbox.recipegen("render --only loaders").expect_code(0);
    // mypy refuses two modules of one name.
    let loaders: Vec<_> = sandbox.files("out").into_values().collect();
    for (index, text) in loaders.iter().enumerate() {
        sandbox.write(&format!("flat/load{index}.py"), text);
    }
    let ruff = "--isolated --target-version py310 --line-length";
    for (program, arguments) in [
        ("ruff", format!("check {ruff} 79 --extend-select {lints}")),
        ("ruff", format!("format --diff {ruff} 79")),
        ("ruff", format!("format --diff {ruff} 88")),
        ("mypy", "--strict --python-version 3.10".to_owned()),
    ] {
        let mut command = sandbox.command(tool(&format!("venv/bin/{program}")));
        run(command.args(arguments.split(' ')).arg("flat")).expect_code(0);
    }
    loaders
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_shipped_loaders_are_clean_and_short() {
    let loaders = check(&shipped_manifest(), "B,E,I,RUF,SIM,UP,W");
    assert_eq!(loaders.len(), 14);
    assert!(loaders.iter().all(|text| text.lines().count() <= 155));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn every_setting_and_every_length_of_name_is_clean() {
    let mut manifest = include_str!("repos.yaml").to_owned();
    for length in 20..100 {
        let name = "n".repeat(length);
        manifest += &format!(
            "      {name}:
        bundled: [{name}.so]
        wheel: {{path: {name}}}
        loader:
          folder: {name}
          preload:
            - m{name}
            - {{pathfinder: {name}}}
            - l{name}.so
            - {{soname: g{name}.so, global: Because of {name} and others.}}\n"
        );
    }
    assert_eq!(check(&manifest, "B,I,RUF,SIM,UP,W").len(), 89);
}
