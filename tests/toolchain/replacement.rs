//! `generate: true` replaces a hand-written recipe, and says what that loses.

use crate::builders::{Builder, Target};
use crate::common::Sandbox;
use crate::kiln::{MANIFEST, META, RECIPE, kiln, kiln_with_cache, render, steps};

/// What the step of each output lists, once the recipes are generated.
fn losses(sandbox: &Sandbox) -> Vec<String> {
    sandbox.edit(MANIFEST, "compilers: [],", "compilers: [], generate: true,");
    let shorten = |step: &String| {
        step.replace("the generated recipe of ", "")
            .replace(" lacks what the hand-written one has", "")
    };
    steps(&render(sandbox, "")).iter().map(shorten).collect()
}

#[test]
fn what_the_manifest_says_is_no_loss() {
    let sandbox = kiln();
    sandbox.edit(MANIFEST, "    env:\n", "    env:\n      HEAT: \"{env:HEAT}\"\n");
    sandbox.edit(RECIPE, "HEAT: high", "HEAT: ${{ env.get(\"HEAT\") }}");
    sandbox.edit(META, "HEAT=low", "HEAT");
    // Only the shared build has the source of this export, and a generated one passes none on.
    sandbox.edit(
        RECIPE,
        "exact=True) }}\n",
        "exact=True) }}\n      ignore_run_exports:\n        by_name: [libclay]\n",
    );
    assert_eq!(
        losses(&sandbox),
        ["libkiln: its build commands", "libkiln-tools: its build commands"]
    );
}

#[test]
fn everything_else_is_listed() {
    let sandbox = kiln();
    sandbox.edit(
        RECIPE,
        "        missing_dso",
        "        overlinking_behavior: error\n        missing_dso",
    );
    sandbox.edit(
        RECIPE,
        "      run:\n        - libclay\n",
        "      run:\n        - libclay\n        - soda >=2\n",
    );
    sandbox.edit(META, "build:\n", "build:\n  number: 3\n  ignore_run_exports: [ash]\n");
    sandbox.write(META, sandbox.read(META) + "about:\n  summary: Shiny\n  license: MIT\n");
    sandbox.edit(MANIFEST, "      glaze:\n", "      glaze:\n        summary: Matt\n");
    sandbox.write("out/kiln/conda/glaze/conda_build_config.yaml", "channel_sources: [kilns]\n");
    assert_eq!(
        losses(&sandbox),
        [
            "libkiln: `soda >=2` (run), build.dynamic_linking.overlinking_behavior, the script variable HEAT, its build commands",
            "libkiln-tools: the script variable HEAT, its build commands",
            "glaze: the ignored run export `ash`, the script variable HEAT, `build.number`, its value of `about.summary`, `about.license`, the variant `channel_sources`",
        ]
    );
}

#[test]
fn the_dialect_is_the_one_that_the_repo_uses() {
    let sandbox = kiln_with_cache();
    std::fs::remove_file(sandbox.path(META)).unwrap();
    let second =
        "      glaze-tests:\n        kind: programs\n        conda: {recipe: conda/glaze}\n";
    sandbox.write(MANIFEST, sandbox.read(MANIFEST) + second);
    losses(&sandbox);
    let files = sandbox.files("out/kiln/conda");
    assert!(files.keys().all(|path| !path.ends_with("meta.yaml")), "{:?}", files.keys());
    for recipe in ["glaze/recipe.yaml", "libkiln/recipe.yaml"] {
        assert!(files[recipe].contains("\ncache:\n"), "{}", files[recipe]);
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn releases_are_read_from_the_checkout() {
    for builder in Builder::ALL {
        let sandbox = if builder == Builder::RattlerCache { kiln_with_cache() } else { kiln() };
        sandbox.edit(MANIFEST, "libsand: {release: fleet", "libsand: {release: \"0.31\"");
        sandbox.edit(
            MANIFEST,
            "    packages:",
            "    elsewhere: [{files: SAND_VERSION, text: \"{release:libsand}\"}]\n    packages:",
        );
        sandbox.edit(
            MANIFEST,
            "      glaze:\n",
            "      glaze:\n        links: [libclay, libsand]\n",
        );
        sandbox.edit(MANIFEST, "links: [libclay]", "links: [libclay, libsand]");
        sandbox.write("out/kiln/SAND_VERSION", "0.31.00\n");
        losses(&sandbox);
        for (path, text) in sandbox.files("out/kiln/conda") {
            assert!(!text.contains("4.7") && !text.contains("0.31"), "{path}:\n{text}");
        }

        // The older rattler-build looks for these files in the folder where it runs.
        let root = if builder == Builder::RattlerCache { "" } else { "out/kiln/" };
        sandbox.write(&format!("{root}VERSION"), "5.1.3\n");
        sandbox.write(&format!("{root}SAND_VERSION"), "0.32.00\n");
        let name = if builder == Builder::CondaBuild { "glaze" } else { "libkiln" };
        let package = &builder.render(&sandbox, Target::UNSET)[name];
        assert_eq!(package.version, "5.1.3");
        assert_eq!(package.run, ["libclay 5.1.*", "libsand 0.32.*"], "{builder:?}");
    }
}
