//! The tools that read patched files take them as they were meant.

use serde_json::{Value, json};

use crate::common::{Sandbox, run, tool};
use crate::widget::*;

/// The checkout, after a render that touches every kind of entry.
fn patched() -> Sandbox {
    let sandbox = widget();
    sandbox.edit("repos.yaml", "cudart: static", "cudart: dynamic");
    sandbox.edit("repos.yaml", ">=2.0,<3.0", ">=2.1,<4");
    sandbox.edit("repos.yaml", "[libbase, libgear]", "[libbase, libnew]\n        drop: [libgear]");
    sandbox.edit(
        "repos.yaml",
        "[numpy]",
        "[numpy, {name: mkl, when: {arch: x86_64}}, {name: older, when: {cuda: 12}}]",
    );
    sandbox.recipegen("render --checkout widget").expect_code(0);
    sandbox
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn rattler_build_reads_a_patched_recipe() {
    let sandbox = patched();
    let mut command = sandbox.command(tool("conda/bin/rattler-build"));
    command.args(["build", "--render-only", "--experimental", "-r", LIBRARY_RECIPE]);
    let outputs = run(&mut command).expect_code(0).json();
    let recipes = outputs.as_array().unwrap().iter().map(|output| &output["recipe"]);
    let library =
        recipes.into_iter().find(|recipe| recipe["package"]["name"] == "libwidget").unwrap();
    let requirements = &library["requirements"];
    assert_eq!(requirements["run"], json!(["libbase 26.10.*", "cuda-cudart", "libnew 26.10.*"]));
    assert_eq!(requirements["ignore_run_exports"]["by_name"], json!(["cuda-cudart", "libgear"]));
}

fn conda_run(sandbox: &Sandbox, cuda: &str) -> Value {
    let script = "import json, sys; from conda_build import api
options = dict(finalize=False, bypass_env_check=True, verbose=False, platform='linux', arch='64')
[(output, _, _)] = api.render(sys.argv[1], **options)
print(json.dumps(output.meta['requirements'].get('run') or []))";
    let mut python = sandbox.command(tool("conda/bin/python"));
    python.args(["-Wignore", "-c", script, "widget/conda/recipes/widget"]);
    python.env("WIDGET_CUDA", cuda).env("CONDA_BLD_PATH", sandbox.path("conda-bld"));
    serde_json::from_str(run(&mut python).expect_code(0).stdout.lines().last().unwrap()).unwrap()
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn conda_build_reads_a_patched_recipe() {
    let sandbox = patched();
    let mut expected =
        vec!["cuda-cudart", "libwidget =26.10.0", "mkl", "numpy >=2.1,<4", "older", "python"];
    assert_eq!(conda_run(&sandbox, "12"), json!(expected));
    expected.retain(|name| *name != "older");
    assert_eq!(conda_run(&sandbox, "13"), json!(expected));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn conda_build_reads_an_emptied_list() {
    let sandbox = widget();
    sandbox.write(PYTHON_RECIPE, "package: {name: widget, version: 1}\nrequirements:\n  host: [zlib]\n  run:\n    - cuda-cudart\n");
    sandbox.edit("repos.yaml", "        links: [libwidget]\n        run: [numpy]\n", "");
    sandbox.recipegen("render --checkout widget").expect_code(0);
    assert_eq!(conda_run(&sandbox, "13"), json!([]));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_generator_reads_patched_dependencies_and_both_tools_come_to_rest() {
    let sandbox = patched();
    let generate = |arguments: &str| {
        let mut command = sandbox.command(tool("venv/bin/rapids-dependency-file-generator"));
        run(command.current_dir(sandbox.path("widget")).args(arguments.split_whitespace()))
            .expect_code(0)
            .stdout
    };
    generate("");
    let files = sandbox.files("widget");
    let (library, python) =
        (&files["python/libwidget/pyproject.toml"], &files["python/widget/pyproject.toml"]);
    assert!(library.contains("\"libnew==26.10.*,>=0.0.0a0\""), "{library}");
    assert!(
        python.contains("\"numpy>=2.1,<4\"")
            && python.contains("\"mkl; platform_machine == 'x86_64'\""),
        "{python}"
    );
    sandbox.recipegen("render --checkout widget --check").expect_code(0);
    generate("");
    assert_eq!(sandbox.files("widget"), files);

    let suffixed = generate(
        "--file-key run_libwidget --output pyproject --matrix cuda=12.9;cuda_suffixed=true",
    );
    assert!(
        suffixed.contains("libnew-cu12==26.10.*") && suffixed.contains("nvidia-cuda-runtime-cu12"),
        "{suffixed}"
    );
}
