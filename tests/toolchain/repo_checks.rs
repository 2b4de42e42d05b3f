//! A change arrives as a repo's own checks want it, or with the steps that are left.

use crate::common::run;
use crate::kiln::{MANIFEST, META, RECIPE, kiln, render, steps};

const WORDING: &str =
    "copyright: [\"Notice: Copyright {years}, Kiln Works Ltd.\", \"Licence: MIT\"]\n";
const SCRIPT: &str = "out/kiln/ci/build_wheel.sh";

#[test]
fn changed_and_new_files_get_the_copyright_wording() {
    let sandbox = kiln();
    sandbox.write(MANIFEST, sandbox.read(MANIFEST) + WORDING);
    sandbox.edit(MANIFEST, "links: [libclay]", "links: [libclay, libsand]");
    render(&sandbox, "--adopt");
    let header = |years| format!("# Notice: Copyright {years}, Kiln Works Ltd.\n# Licence: MIT\n");
    assert!(sandbox.read(RECIPE).starts_with(&(header("2024-2027") + "context:")));
    for generated in ["auditwheel-excludes.txt", "libkiln/load.py"] {
        let text = sandbox.read(&format!("out/kiln/python/libkiln/{generated}"));
        assert!(text.starts_with(&header("2027")), "{text}");
    }
    // A hook refuses a new year on a file that is otherwise the same.
    assert_eq!(sandbox.read(META), kiln().read(META));
    // A hand-written file that had no header gets none.
    assert!(sandbox.read("out/kiln/dependencies.yaml").starts_with("files:\n"));
}

#[test]
fn adopt_gives_one_step_for_each_script_with_lines_that_work() {
    let sandbox = kiln();
    let library = "      libkiln-extra:\n        links: [libkiln]\n        bundled: [libextra.so]\n        wheel: {path: python/extra}\n";
    sandbox.write(MANIFEST, sandbox.read(MANIFEST) + library);
    render(&sandbox, "");
    let output = render(&sandbox, "--adopt");
    assert_eq!(
        steps(&output),
        ["this script does not read the generated exclude list of libkiln, libkiln-extra"]
    );

    let help = output.findings("manual-step")[0]["help"].as_str().unwrap().to_owned();
    let [_, above, _, options] = help.lines().collect::<Vec<_>>()[..] else { panic!("{help}") };
    sandbox.write(SCRIPT, format!("{above}\necho auditwheel repair {options}\n"));
    let mut bash = sandbox.command("bash");
    let printed = run(bash.arg(SCRIPT).env("package_dir", "out/kiln/python/extra")).expect_code(0);
    assert_eq!(printed.stdout, "auditwheel repair --exclude=libclay.so --exclude=libkiln.so\n");

    std::fs::remove_file(sandbox.path("out/kiln/python/extra/auditwheel-excludes.txt")).unwrap();
    assert_eq!(steps(&render(&sandbox, "--adopt")), [""; 0]);
}

/// The steps when glaze goes from dynamic to static, with this build script.
fn steps_on_going_static(script: &str) -> Vec<String> {
    let sandbox = kiln();
    sandbox.write("out/kiln/conda/glaze/build.sh", script);
    sandbox.edit(MANIFEST, "      glaze:\n", "      glaze:\n        cudart: dynamic\n");
    render(&sandbox, "");
    sandbox.edit(MANIFEST, "cudart: dynamic", "cudart: static");
    steps(&render(&sandbox, ""))
}

#[test]
fn going_static_is_a_step_unless_a_build_file_does_so() {
    let assert_step = |script: &str, words: &str| {
        let steps = steps_on_going_static(script);
        assert!(matches!(&steps[..], [step] if step.contains(words)), "{steps:?}");
    };
    assert_step("make\n", "no build file here can be seen to link the static runtime");
    assert_step("nvcc --cudart shared glaze.cu\n", "this line chooses the shared runtime");
    assert_eq!(steps_on_going_static("nvcc --cudart static glaze.cu\n"), [""; 0]);
}
