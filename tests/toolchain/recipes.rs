//! The builders render every generated recipe, and agree on what it says.

use std::collections::BTreeMap;

use serde_json::json;

use crate::builders::{Builder, Rendered, Target};
use crate::common::{Sandbox, shipped_manifest};

const FEATURES: &str = include_str!("manifests/features.yaml");

const CUDA_12: Target = Target {
    variables: &[
        ("RAPIDS_CUDA_VERSION", "12.2.2"),
        ("RAPIDS_PACKAGE_VERSION", "27.2.1a7"),
        ("RAPIDS_PY_VERSION", "3.13"),
        ("RAPIDS_DATE_STRING", "270115"),
    ],
    arch: "x86_64",
};
const CUDA_13_ON_ARM: Target =
    Target { variables: &[("RAPIDS_CUDA_VERSION", "13.0.3")], arch: "aarch64" };

type Packages = BTreeMap<String, Rendered>;

/// Each builder's rendering, once all agree on the packages that they share.
fn render(manifest: &str, target: Target) -> [Packages; 3] {
    let renderings = Builder::ALL.map(|builder| {
        let sandbox = Sandbox::with_manifest(&builder.adapt(manifest));
        sandbox.recipegen("render --only recipes").expect_code(0);
        builder.render(&sandbox, target)
    });
    let essence = |package: &Rendered| {
        let Rendered { version, host, run, constraints, ignored, .. } = package;
        (version.clone(), [host, run, constraints, ignored].map(Vec::clone))
    };
    let [conda, staging, cache] = &renderings;
    assert!(staging.keys().eq(cache.keys()));
    for (name, package) in staging {
        for other in [conda.get(name), cache.get(name)].into_iter().flatten() {
            assert_eq!(essence(package), essence(other), "{name}, {target:?}");
        }
    }
    renderings
}

fn assert_has(requirements: &[String], wanted: &[&str]) {
    let missing: Vec<_> =
        wanted.iter().filter(|one| !requirements.contains(&one.to_string())).collect();
    assert!(missing.is_empty(), "{requirements:?} lacks {missing:?}");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_shipped_fleet_renders_alike_in_every_builder() {
    for (target, bindings) in [
        (Target::UNSET, "cuda-bindings >=13.0.1,<14.0"),
        (CUDA_12, "cuda-bindings >=12.9.2,<13.0"),
        (CUDA_13_ON_ARM, "cuda-bindings >=13.0.1,<14.0"),
    ] {
        for packages in render(&shipped_manifest(), target) {
            assert_eq!(packages.len(), 63);
            assert_has(&packages["cudf"].run, &[bindings]);
            assert_has(&packages["ucxx-tests"].run, &["cuda-cudart"]);
            assert_has(&packages["cuvs"].host, &["dlpack >=0.8"]);
            let python = if target.variables.len() > 1 { "_cp313_abi3_" } else { "_cp311_abi3_" };
            assert!(packages["rmm"].string.contains(python), "{}", packages["rmm"].string);
        }
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_minimal_manifest_renders() {
    for packages in render(include_str!("../fixtures/schema-1/repos.yaml"), Target::UNSET) {
        assert_eq!(Vec::from_iter(packages.keys()), ["libucxx", "ucxx", "ucxx-tests"]);
        assert_eq!(packages["libucxx"].run, ["cuda-version", "ucx >=1.18.0,<1.21.0"]);
        assert_eq!(packages["ucxx-tests"].run, ["cuda-version", "ucxx", "cuda-cudart"]);
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn with_no_variable_set_the_manifest_decides() {
    for (builder, packages) in Builder::ALL.into_iter().zip(render(FEATURES, Target::UNSET)) {
        let is_conda = builder == Builder::CondaBuild;
        assert_eq!(packages.len(), 12);
        assert_eq!(packages.contains_key("only-conda"), is_conda);
        assert_eq!(packages.contains_key("only-rattler"), !is_conda);

        let library = &packages["libcore"];
        assert_eq!(library.version, "26.08.0");
        assert_eq!(
            library.run,
            [
                "cuda-version",
                "libcublas",
                "codec13",
                "from-12-6",
                "from-13",
                "jit >=13.0,<14",
                "major 13.*"
            ]
        );
        assert_eq!(library.ignored, ["cuda-version", "cuda-cudart", "libcublas", "libzlib"]);
        assert_eq!(library.about["summary"], "Core: the #1 library");
        assert_eq!(library.commands, json!(["test -f \"${PREFIX}/lib/libcore.so\"", "true"]));
        let values = ["JOBS", "KEY", "MODE"].map(|name| &library.env[name]);
        assert_eq!(values, ["4", "libcore/cuda13", "on"]);

        assert_eq!(packages["libcore-tools"].string, "0_cuda13");
        assert!(packages["libcore-tools"].script.to_string().contains("scripts/the tools.sh"));
        assert!(packages["core"].string.starts_with("cuda13_py312_h"));
        assert_has(&packages["core-abi3"].host, &["python 3.12.*", "python-abi3 3.12.*"]);
        assert_has(&packages["pure-a"].run, &["libcore 26.8.*"]);
        assert_eq!(
            packages["headers"].run,
            [
                "a 1.2.*",
                "b 1.2.*",
                "c >=1.2",
                "d 1.2.*",
                "e 1.2|==1.4",
                "f 1.2 h_0",
                "g !=1.2.*",
                "h >=1,<2"
            ]
        );
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn variables_set_the_versions_and_decide_the_conditions() {
    for packages in render(FEATURES, CUDA_12) {
        let library = &packages["libcore"];
        assert_eq!(library.version, "27.2.1a7");
        assert_eq!(
            library.run[2..],
            ["codec-old", "within", "on-x86-12", "jit >=12.2,<13", "major 12.*"]
        );
        assert_eq!(library.constraints, ["capped <2"]);
        assert_has(&library.host, &["cuda-version 12.2.*", "cuda-cudart-dev", "libcublas-dev"]);
        assert_eq!(packages["libcore-tools"].string, "270115_cuda12");
        assert!(packages["core-abi3"].string.starts_with("py313_"));
        assert_has(&packages["core"].host, &["python 3.13.*", "libcore 27.2.1a7.*"]);
    }
    for packages in render(FEATURES, CUDA_13_ON_ARM) {
        assert_eq!(packages["libcore"].run[3..6], ["from-12-6", "from-13", "on-arm"]);
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_forwarded_variable_wins_over_its_default() {
    let target = Target { variables: &[("JOBS", "16")], ..Target::UNSET };
    let [conda, staging, cache] = render(FEATURES, target);
    assert_eq!([&staging["core"].env["JOBS"], &cache["core"].env["JOBS"]], ["16", "16"]);
    // conda-build forwards a variable that it is given no value for.
    assert_eq!(conda["core"].env.get("JOBS"), None);
}
