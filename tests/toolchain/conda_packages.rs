//! The builders build the example, and the packages are what its manifest says.

use std::collections::BTreeMap;

use crate::builders::{Builder, command};
use crate::common::{Output, Sandbox, run};
use crate::example::{self, RUNTIME, artifacts, build_turn, needs_cudart};

pub const TRANSPORT: &str = "transport/conda/recipes/libtransport";
const RELAY: &str = "relay/conda/recipes/librelay";
const BINDINGS: &str = "relay/conda/recipes/pyrelay";
const WHOLE_MAJOR: &str = "cuda-version >=12,<13.0a0";
const PLUGIN: &str = "unpacked/libtransport/lib/libtransport_cuda.so";

fn with_static_transport(builder: Builder) -> Sandbox {
    example::rendered(|manifest| {
        builder.adapt(&manifest.replace("cudart: dynamic", "cudart: static"))
    })
}

/// Builds recipes, unpacks the packages into `unpacked/<name>`, and gives each one's `depends`.
pub fn build(
    builder: Builder,
    sandbox: &Sandbox,
    recipes: &[&str],
) -> BTreeMap<String, Vec<String>> {
    let _turn = build_turn();
    recipes.iter().for_each(|recipe| builder.build(sandbox, recipe));
    let hash = regex::Regex::new("h[0-9a-f]{7}_").unwrap();
    let mut depends = BTreeMap::new();
    for package in artifacts(&sandbox.path("channel/linux-64"), "conda") {
        let name = package.file_name().unwrap().to_str().unwrap().rsplitn(3, '-').last().unwrap();
        let mut cph = command(sandbox, "conda/bin/cph");
        run(cph.arg("extract").arg(&package).arg(format!("--dest=unpacked/{name}"))).expect_code(0);
        let index = sandbox.read(&format!("unpacked/{name}/info/index.json"));
        let index: serde_json::Value = serde_json::from_str(&index).unwrap();
        let specs = index["depends"].as_array().unwrap().iter().map(|spec| spec.as_str().unwrap());
        // The builders hash differently, and only one of them writes `==`.
        let mut specs: Vec<_> =
            specs.map(|spec| hash.replace(spec, "").replace("==", "")).collect();
        specs.sort();
        specs.dedup();
        depends.insert(name.to_owned(), specs);
    }
    depends
}

/// Builds librelay a second time. rattler-build would reuse the first shared build, and its index
/// would keep the checksums of the first packages, so both are removed.
fn rebuild_relay(sandbox: &Sandbox) -> BTreeMap<String, Vec<String>> {
    std::fs::remove_dir_all(sandbox.path("channel/build_cache")).unwrap();
    for package in artifacts(&sandbox.path("channel/linux-64"), "conda") {
        if package.file_name().unwrap().to_str().unwrap().starts_with("librelay-") {
            std::fs::remove_file(package).unwrap();
        }
    }
    std::fs::remove_file(sandbox.path("channel/linux-64/repodata.json")).unwrap();
    build(Builder::RattlerStaging, sandbox, &[RELAY])
}

fn audit(sandbox: &Sandbox) -> Output {
    example::audit(sandbox, "channel/linux-64", "conda")
}

/// `others`, and what the C compiler exports.
fn compiled(others: &[&str]) -> Vec<String> {
    let all = others.iter().chain(&["__glibc >=2.28,<3.0.a0", "libgcc >=14"]);
    let mut all: Vec<_> = all.map(ToString::to_string).collect();
    all.sort();
    all
}

/// The same expectations for each builder, so the dialects agree.
fn builds_the_example(builder: Builder) -> Sandbox {
    let sandbox = example::rendered(|manifest| builder.adapt(manifest));
    let depends = build(builder, &sandbox, &[TRANSPORT, RELAY, BINDINGS]);
    assert_eq!(depends.len(), 4);
    assert_eq!(depends["libtransport"], compiled(&[WHOLE_MAJOR, "cuda-cudart"]));
    assert_eq!(
        depends["librelay"],
        compiled(&[WHOLE_MAJOR, "libstdcxx >=14", "libtransport 1.2.*"])
    );
    assert_eq!(depends["librelay-tests"], compiled(&["cuda-cudart", "librelay 1.2.0 cuda12_0"]));
    assert_eq!(
        depends["pyrelay"],
        compiled(&["_python_abi3_support 1.*", "cpython >=3.11", "librelay 1.2.0.*", "python"])
    );
    assert!(needs_cudart(&sandbox, PLUGIN));
    assert!(!needs_cudart(&sandbox, "unpacked/libtransport/lib/libtransport.so"));
    assert!(!needs_cudart(&sandbox, "unpacked/librelay/lib/librelay.so"));
    assert_eq!(audit(&sandbox).expect_code(0).rules(), ["mixed-cudart"]);

    let _turn = Builder::CondaBuild.cache_turn();
    // A newer Python than the one that built it, since the extension is abi3.
    let mut conda = command(&sandbox, "conda/bin/conda");
    conda.args(["create", "--yes", "--override-channels", "-c"]).arg(sandbox.path("channel"));
    run(conda.args(["-c", "conda-forge", "-p", "./env", "pyrelay", "python=3.12"])).expect_code(0);
    let mut python = sandbox.command(sandbox.path("env/bin/python"));
    let output = run(python.args(["-c", "import pyrelay; print(*pyrelay.runtime_versions())"]));
    assert_eq!(output.expect_code(0).stdout, format!("{RUNTIME} {RUNTIME}\n"));
    sandbox
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn conda_build_builds_the_example() {
    builds_the_example(Builder::CondaBuild);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn rattler_build_builds_the_example_and_a_mislinked_rebuild_fails_the_audit() {
    let sandbox = builds_the_example(Builder::RattlerStaging);
    example::mislink(&sandbox);
    rebuild_relay(&sandbox);
    example::assert_librelay_is_caught(audit(&sandbox));
}

/// Whichever way builds are shared, no package depends on cudart.
fn builds_without_cudart(builder: Builder) -> Sandbox {
    let sandbox = with_static_transport(builder);
    let depends = build(builder, &sandbox, &[TRANSPORT, RELAY]);
    assert_eq!(depends["libtransport"], compiled(&[WHOLE_MAJOR]));
    assert_eq!(
        depends["librelay"],
        compiled(&[WHOLE_MAJOR, "libstdcxx >=14", "libtransport 1.2.*"])
    );
    // It ignores no export of the toolkit's itself, so the shared build has passed none on.
    assert_eq!(depends["librelay-tests"], compiled(&["librelay 1.2.0 cuda12_0"]));
    assert!(!needs_cudart(&sandbox, PLUGIN));
    assert_eq!(audit(&sandbox).expect_code(0).rules(), [""; 0]);
    sandbox
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_static_transport_frees_every_package_of_cudart_with_a_cache() {
    builds_without_cudart(Builder::RattlerCache);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn with_staging_it_is_the_derived_ignores_that_keep_cudart_and_the_cuda_minor_out() {
    let sandbox = builds_without_cudart(Builder::RattlerStaging);
    let recipe = format!("{RELAY}/recipe.yaml");
    sandbox.edit(&recipe, "          - cuda-version\n          - cuda-cudart\n", "");
    sandbox
        .write(&recipe, sandbox.read(&recipe).replace("run_exports: false", "run_exports: true"));
    let depends = rebuild_relay(&sandbox);
    for name in ["librelay", "librelay-tests"] {
        for leak in ["cuda-cudart >=12.9", "cuda-version >=12.9"] {
            assert!(depends[name].iter().any(|spec| spec.starts_with(leak)), "{depends:#?}");
        }
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn without_the_derived_ignore_cudart_leaks_in_conda_build_too() {
    let builder = Builder::CondaBuild;
    let sandbox = with_static_transport(builder);
    sandbox.edit(&format!("{TRANSPORT}/meta.yaml"), "    - cuda-cudart\n", "");
    let depends = build(builder, &sandbox, &[TRANSPORT]);
    let is_leak = |spec: &String| spec.starts_with("cuda-cudart >=12.9");
    assert!(depends["libtransport"].iter().any(is_leak), "{depends:#?}");
    assert!(!needs_cudart(&sandbox, PLUGIN));
    assert_eq!(audit(&sandbox).expect_code(1).rules(), ["needless-cudart"]);
}
