//! Generated loaders pass the checks that their repos run on hand-written code.

use crate::common::{Sandbox, run, shipped_manifest, tool};

/// Every family of ruff's rules that a repo of the fleet selects for its loader, at least in part.
const RULES: &str = "B,C4,D,E,F,FA,FBT,I,INP,ISC,NPY,PERF,PIE,PLC,PLE,PLW,PT,PTH,RET,RUF,SIM,T10,T20,TC,TD,TID,TRY,UP,W";
/// The repos that select these families leave these rules out.
const IGNORED: &str = "D203,D212,D401,TRY003";

/// Renders a manifest's loaders and checks them. Returns their texts.
fn check(manifest: &str, ignored: &str) -> Vec<String> {
    let sandbox = Sandbox::with_manifest(manifest);
    sandbox.recipegen("render --only loaders").expect_code(0);
    // mypy refuses two modules of one name.
    let loaders: Vec<_> = sandbox.files("out").into_values().collect();
    for (index, text) in loaders.iter().enumerate() {
        sandbox.write(&format!("flat/load{index}.py"), text);
    }
    // `--adopt` keeps a file's header, which may silence a rule that no longer applies.
    sandbox.write("flat/adopted.py", format!("# noqa: D100\n{}", loaders[0]));
    sandbox.write("flat/__init__.py", "\"\"\"The loaders.\"\"\"\n");
    let ruff = "--isolated --target-version py310 --line-length";
    for (program, arguments) in [
        ("ruff", format!("check {ruff} 79 --select {RULES} --ignore {ignored}")),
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
    let loaders = check(&shipped_manifest(), IGNORED);
    assert_eq!(loaders.len(), 14);
    for text in loaders {
        // Choosing between CUDA majors takes a function of its own.
        let most = if text.contains("cuda.pathfinder") { 175 } else { 150 };
        assert!(text.lines().count() <= most, "{text}");
    }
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
    assert_eq!(check(&manifest, &format!("{IGNORED},E501")).len(), 91);
}
