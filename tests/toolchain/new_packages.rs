//! A new output, link or wheel arrives whole.

use crate::builders::{Builder, Target};
use crate::common::{Sandbox, run, tool};
use crate::conda_packages::{TRANSPORT, build};
use crate::example::{self, RUNTIME, build_turn};
use crate::kiln::{MANIFEST, META, RECIPE, changed_lines, kiln, kiln_with_cache, render, steps};
use crate::wheels::{create_environment, pip_install, with_tools};

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_output_joins_its_hand_written_recipe() {
    for builder in Builder::ALL {
        let sandbox = if builder == Builder::RattlerCache { kiln_with_cache() } else { kiln() };
        let is_meta = builder == Builder::CondaBuild;
        let (path, folder, sibling) =
            if is_meta { (META, "glaze", "glaze") } else { (RECIPE, "libkiln", "libkiln") };
        if is_meta {
            let text = sandbox.read(META).replace("name: glaze", "name: glazes");
            let (top, build) = text.split_once("build:\n").unwrap();
            let build: String = build.lines().map(|line| format!("    {line}\n")).collect();
            sandbox.write(META, format!("{top}outputs:\n  - name: glaze\n    build:\n{build}"));
        }
        let before = sandbox.read(path);
        let extra = format!(
            "      extra:\n        links: [{sibling}]\n        run: [soda >=2]\n        conda: {{recipe: conda/{folder}}}\n"
        );
        sandbox.write(MANIFEST, sandbox.read(MANIFEST) + &extra);
        assert_eq!(
            steps(&render(&sandbox, "")),
            ["this recipe calls install-extra.sh, which its folder lacks"]
        );
        assert!(sandbox.read(path).contains(before.split_once("outputs:").unwrap().1));

        let packages = builder.render(&sandbox, Target::UNSET);
        assert_eq!(packages["extra"].run, [sibling, "soda >=2"], "{builder:?}");
        assert_eq!(packages["extra"].string, "cuda13_0");
        assert_eq!(packages["extra"].version, packages[sibling].version);
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_link_reaches_the_conda_environment_and_the_build_of_the_wheel() {
    let sandbox = kiln();
    sandbox.edit(MANIFEST, "links: [libclay]", "links: [libclay, libsand]");
    render(&sandbox, "");
    let added = changed_lines(&sandbox, "out/kiln/dependencies.yaml");
    assert!(added.iter().all(|line| line.starts_with('+') && !line.contains('{')), "{added:#?}");
    for (key, output, entry) in [
        ("all", "conda", "- libsand==4.7.*,>=0.0.0a0"),
        ("build_libkiln", "pyproject", "\"libsand-cu12==4.7.*,>=0.0.0a0\""),
        ("run_libkiln", "pyproject", "\"libsand-cu12==4.7.*,>=0.0.0a0\""),
    ] {
        let printed = generated(&sandbox, key, output);
        assert!(printed.contains(entry), "{key}:\n{printed}");
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_wheel_with_a_suffix_is_fed_by_the_generator() {
    let sandbox = kiln();
    let slip = "    packages:\n      slip: {kind: pure, run: [libsand], wheel: {path: python/slip, suffix: true}}\n      libkiln:";
    sandbox.edit(MANIFEST, "    packages:\n      libkiln:", slip);
    sandbox.edit(MANIFEST, "manage: [blocks]", "manage: [blocks, release]");
    let output = sandbox.recipegen("render --checkout out/kiln --format json").expect_code(0);
    assert_eq!(steps(&output), [""; 0]);
    assert!(
        sandbox.read("out/kiln/python/slip/pyproject.toml").contains("rapids_build_backend.build")
    );
    for (key, output, entry) in [
        ("py_run_slip", "pyproject", "\"libsand-cu12==4.7.*"),
        ("all", "conda", "- libsand==4.7.*"),
    ] {
        let printed = generated(&sandbox, key, output);
        assert!(printed.contains(entry), "{key}:\n{printed}");
    }
}

/// What the generator prints for an entry of `files`, for CUDA 12.
fn generated(sandbox: &Sandbox, key: &str, output: &str) -> String {
    let mut generator = sandbox.command(tool("venv/bin/rapids-dependency-file-generator"));
    generator.current_dir(sandbox.path("out/kiln"));
    generator.args(["--file-key", key, "--output", output]);
    run(generator.args(["--matrix", "cuda=12.9;cuda_suffixed=true"])).expect_code(0).stdout
}

const BEACON: &str = "      libbeacon:
        cudart: none
        cmake: beacon/CMakeLists.txt
        links: [libtransport]
        bundled: [libbeacon.so]
        conda: {recipe: conda/recipes/libbeacon}
        wheel: {path: python/libbeacon}
";

/// The example with a new library in its manifest, and the steps that `render` gave for that.
fn with_beacon() -> (Sandbox, Vec<String>) {
    let sandbox = example::rendered(|manifest| {
        manifest.replace("schema: 1\n", "schema: 1\nmanage: [blocks]\n")
    });
    sandbox.write("relay/VERSION", "1.2.5\n");
    sandbox.write(MANIFEST, sandbox.read(MANIFEST) + BEACON);
    let output = sandbox.recipegen("render --workspace . --adopt --format json").expect_code(0);
    assert_eq!(output.findings("missing-script").len(), 1);
    let steps = steps(&output);
    (sandbox, steps)
}

#[test]
fn what_a_new_wheel_still_lacks_is_a_step() {
    let (_, steps) = with_beacon();
    for file in ["is built by beacon/CMakeLists.txt", "python/libbeacon/libbeacon/__init__.py"] {
        assert!(steps.iter().any(|step| step.contains(file)), "{steps:#?}");
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_library_builds_with_rattler_build_and_pip() {
    let (sandbox, _) = with_beacon();
    sandbox.write(
        "relay/beacon/beacon.c",
        "#include <transport.h>\nint beacon(void) { return transport_runtime_version(); }\n",
    );
    sandbox.write(
        "relay/beacon/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.26)
project(beacon C)
find_library(TRANSPORT transport REQUIRED)
find_path(TRANSPORT_INCLUDE transport.h REQUIRED)
add_library(beacon SHARED beacon.c)
target_include_directories(beacon PRIVATE ${TRANSPORT_INCLUDE})
target_link_libraries(beacon PRIVATE ${TRANSPORT})
install(TARGETS beacon DESTINATION lib)
",
    );
    sandbox.write(
        "relay/conda/recipes/libbeacon/build.sh",
        "cmake -S beacon -B build -G Ninja ${CMAKE_ARGS}\ncmake --build build --target install\n",
    );
    sandbox
        .write("relay/python/libbeacon/libbeacon/__init__.py", "from .load import load_library\n");
    sandbox.recipegen("render --workspace . --adopt --check").expect_code(0);

    let depends =
        build(Builder::RattlerStaging, &sandbox, &[TRANSPORT, "relay/conda/recipes/libbeacon"]);
    assert!(depends["libbeacon"].contains(&"libtransport 1.2.*".to_owned()), "{depends:#?}");
    assert!(sandbox.read("unpacked/libbeacon/info/index.json").contains("\"1.2.5\""));
    assert!(sandbox.path("unpacked/libbeacon/lib/libbeacon.so").exists());

    let _turn = build_turn();
    for folder in ["transport/python/libtransport", "relay/python/libbeacon"] {
        let mut pip = with_tools(&sandbox, "pip");
        pip.args(["wheel", "--no-deps", "--no-index", "-w", "dist", "-f", "dist", "-f"]);
        run(pip.arg(tool("wheelhouse")).arg(folder)).expect_code(0);
    }
    create_environment(&sandbox);
    run(pip_install(&sandbox).arg("libbeacon==1.2.5")).expect_code(0);
    let mut python = sandbox.command(sandbox.path("env/bin/python"));
    python.args([
        "-W",
        "error",
        "-c",
        "import libbeacon; print(libbeacon.load_library().beacon())",
    ]);
    assert_eq!(run(&mut python).expect_code(0).stdout, format!("{RUNTIME}\n"));
}
