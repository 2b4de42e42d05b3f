//! What the manifest means: defaults, versions, the runtime, and the link graph.

use crate::common::Sandbox;
use crate::{EXAMPLE, dependencies, manifest, requirements};

fn render(manifest: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_manifest(manifest);
    sandbox.recipegen(&format!("render {flags}")).expect_code(0);
    sandbox
}

fn conda(sandbox: &Sandbox, repo: &str, name: &str, section: &str) -> Vec<String> {
    let mut entries =
        requirements(&sandbox.read(&format!("out/{repo}/{name}/recipe.yaml")), name, section);
    entries.retain(|entry| !entry.contains("cuda-version"));
    entries
}

fn wheel(sandbox: &Sandbox, repo: &str, name: &str) -> Vec<String> {
    dependencies(&sandbox.read(&format!("out/{repo}/{name}/pyproject.fragment.toml")))
}

fn preloads(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let loader = sandbox.read(&format!("out/r/{name}/{name}/load.py"));
    let calls = loader.lines().filter_map(|line| line.trim().strip_prefix("_preload"));
    calls.map(|call| call.rsplit('"').nth(1).unwrap().to_owned()).collect()
}

/// A library with a recipe and a wheel, each in a folder of its name.
fn library(name: &str, more: &str) -> String {
    format!(
        "{name}: {{bundled: [{name}.so], conda: {{recipe: {name}}}, wheel: {{path: {name}}}, {more}}}\n"
    )
}

#[test]
fn a_written_spec_beats_the_repos_pin_which_beats_the_fleets() {
    let text = manifest(
        "pins: {a: '>=1', b: '>=1', c: {conda: '>=1', wheel: '>=1.5'}}",
        &library("lib", "run: [a >=3, b, c, d]"),
    );
    let sandbox = render(
        &text.replace(
            "    packages:",
            "    pins: {a: '>=2', b: '>=2', c: {conda: '>=2'}}\n    packages:",
        ),
        "",
    );
    assert_eq!(conda(&sandbox, "r", "lib", "run"), ["a >=3", "b >=2", "c >=2", "d"]);
    assert_eq!(wheel(&sandbox, "r", "lib"), ["a>=3", "b>=2", "c>=1.5", "d"]);
}

#[test]
fn fleet_packages_are_pinned_to_releases() {
    let text = format!(
        "schema: 1\nrelease: 26.08\nexternal: {{dask: {{release: fleet, wheel: {{suffix: false}}}}}}\nrepos:\n  own: {{release: 0.50, packages: {{{}}}}}\n  peer: {{packages: {{{}}}}}\n  r: {{packages: {{{}, {}}}}}\n",
        library("libown", "").trim(),
        library("libpeer", "").trim(),
        library("libnear", "").trim(),
        library("lib", "links: [libnear, libown, libpeer], run: [dask]").trim(),
    );
    let sandbox = render(&text, "");
    let run = [
        "libnear =${{ version }}",
        "libown =0.50",
        "libpeer =${{ minor_version }}",
        "dask =${{ minor_version }}",
    ];
    assert_eq!(conda(&sandbox, "r", "lib", "run"), run);
    let pinned = |names: [&str; 4]| {
        names.map(|name| {
            format!("{name}=={}.*,>=0.0.0a0", if name.contains("own") { "0.50" } else { "26.8" })
        })
    };
    assert_eq!(wheel(&sandbox, "r", "lib"), pinned(["dask", "libnear", "libown", "libpeer"]));
    assert_eq!(
        wheel(&render(&text, "--cuda 12"), "r", "lib"),
        pinned(["dask", "libnear-cu12", "libown-cu12", "libpeer-cu12"])
    );
}

#[test]
fn the_runtime_follows_the_table() {
    let packages = [
        ("s", "cudart: static"),
        ("d", "cudart: dynamic"),
        ("n", "cudart: none"),
        ("v", "cudart: dynamic, vendored: libcudart.so.12"),
    ];
    let text = manifest("", &packages.map(|(name, more)| library(name, more)).concat());
    let sandbox = render(&text, "--cuda 12");
    for (name, host, run) in [
        ("s", &["cuda-cudart-dev"][..], &[][..]),
        ("d", &["cuda-cudart-dev"], &["cuda-cudart"]),
        ("n", &[], &[]),
    ] {
        assert_eq!(conda(&sandbox, "r", name, "host"), host);
        assert_eq!(conda(&sandbox, "r", name, "run"), run);
        assert_eq!(conda(&sandbox, "r", name, "ignore_run_exports.by_name").len(), host.len());
    }
    assert_eq!(wheel(&sandbox, "r", "d"), ["cuda-pathfinder", "nvidia-cuda-runtime-cu12"]);
    assert_eq!(
        wheel(&render(&text, "--cuda 13"), "r", "d"),
        ["cuda-pathfinder", "nvidia-cuda-runtime==13.*"]
    );
    assert_eq!(preloads(&sandbox, "d"), ["cudart"]);
    for name in ["s", "n", "v"] {
        assert!(
            wheel(&sandbox, "r", name).is_empty() && preloads(&sandbox, name).is_empty(),
            "{name}"
        );
    }
}

#[test]
fn the_runtime_is_supplied_for_as_long_as_a_link_is_dynamic() {
    let has_runtime = |text: &str| {
        let recipe = render(text, "").read("out/ucxx/conda/recipes/ucxx/recipe.yaml");
        ["ucxx", "ucxx-tests"]
            .map(|name| requirements(&recipe, name, "run").contains(&"cuda-cudart".to_owned()))
    };
    assert_eq!(has_runtime(EXAMPLE), [false, true]);
    assert_eq!(has_runtime(&EXAMPLE.replace("cudart: dynamic", "cudart: static")), [false, false]);
    assert_eq!(
        has_runtime(&EXAMPLE.replace("cudart: dynamic", "cudart: {wheel: dynamic}")),
        [false, false]
    );
}

#[test]
fn defaults_merge_key_by_key() {
    let text = manifest(
        "defaults: {cudart: dynamic, loader: {prefer: system, env: FLEET}, conda: {build: [make]}}",
        &(library("a", "cudart: {wheel: static}, loader: {folder: own}") + "b: {wheel: {path: b}}"),
    );
    let sandbox = render(
        &text.replace("    packages:", "    defaults: {loader: {env: REPO}}\n    packages:"),
        "",
    );
    let loader = sandbox.read("out/r/a/a/load.py");
    assert!(
        ["\"system\"", "\"REPO\"", "\"own\", \"lib64\""]
            .iter()
            .all(|setting| loader.contains(setting)),
        "{loader}"
    );
    assert_eq!(
        (conda(&sandbox, "r", "a", "run"), wheel(&sandbox, "r", "a")),
        (vec!["cuda-cudart".to_owned()], vec![])
    );
    assert_eq!(conda(&sandbox, "r", "a", "build").last().unwrap(), "make");
    assert_eq!(sandbox.files("out/r/b").len(), 2, "defaults give no package a recipe");
}

#[test]
fn conditions_names_and_floors_follow_the_build() {
    let top = "pins: {jit: '>={cuda_version},<{cuda_next_major}', py: {cuda: {12: '<13', 13: '<14'}}}\n\
               external: {arr: {wheel: {name: 'arr-cuda{cuda_major}x', extras: ctk}}}";
    let text = manifest(
        top,
        &library("lib", "run: [arr, jit, py, {name: file, when: {arch: amd64, cuda: '>=13'}}]"),
    );
    let sandbox = render(&text, "");
    assert_eq!(
        wheel(&sandbox, "r", "lib"),
        ["arr-cuda13x[ctk]", "file; platform_machine == 'x86_64'", "jit>=13.3,<14", "py<14"]
    );
    assert_eq!(
        wheel(&render(&text, "--cuda 12"), "r", "lib"),
        ["arr-cuda12x[ctk]", "jit>=12.9,<13", "py<13"]
    );
    let run = [
        "arr",
        "jit >=${{ cuda_version }},<${{ cuda_next_major }}",
        "[cuda_major == \"12\"] py <13",
        "[cuda_major == \"13\"] py <14",
        "[cuda_major | int >= 13 and x86_64] file",
    ];
    assert_eq!(conda(&sandbox, "r", "lib", "run"), run);
}

#[test]
fn preloads_follow_their_links_and_excludes_reach_every_depth() {
    let packages = [
        library("top", "links: [high, side, headers, base]"),
        library("high", "links: [middle]"),
        library("middle", "links: [base, math]"),
        library("base", ""),
        library("side", ""),
        library("behind", ""),
        "headers: {links: [behind], conda: {}, wheel: {}}".to_owned(),
    ];
    let sandbox =
        render(&manifest("external: {math: {bundled: [libmath.so.*]}}", &packages.concat()), "");
    assert_eq!(preloads(&sandbox, "top"), ["base", "high", "side", "behind"]);
    let excludes = sandbox.read("out/r/top/auditwheel-excludes.txt");
    assert_eq!(
        Vec::from_iter(excludes.lines().skip(2)),
        ["base.so", "behind.so", "high.so", "libmath.so.*", "middle.so", "side.so"]
    );
}

#[test]
fn only_scikit_build_wheels_get_its_settings() {
    let sandbox = render(
        &manifest(
            "",
            "a: {wheel: {path: a, backend: setuptools}}\nb: {kind: pure, wheel: {path: b}}\nc: {wheel: {path: c, import: see}}",
        ),
        "",
    );
    let [a, b, c] =
        ["a", "b", "c"].map(|name| sandbox.read(&format!("out/r/{name}/pyproject.fragment.toml")));
    assert!(
        a.contains("cmake.prefix")
            && !a.contains("scikit-build")
            && !b.contains("cmake.prefix")
            && !b.contains("scikit-build")
    );
    assert!(c.ends_with("see = \"see\"\n\n[tool.scikit-build]\nwheel.install-dir = \"see\"\nwheel.packages = [\"see\"]\nwheel.py-api = \"py3\"\n"), "{c}");
}

#[test]
fn a_pin_is_found_under_any_spelling_that_the_format_allows() {
    let pins = "pins: {pyyaml: '>=6', Lazy_Loader: '>=1'}";
    let sandbox = render(&manifest(pins, &library("lib", "run: [PyYAML, lazy-loader]")), "");
    assert_eq!(conda(&sandbox, "r", "lib", "run"), ["PyYAML >=6", "lazy-loader"]);
    assert_eq!(wheel(&sandbox, "r", "lib"), ["lazy-loader>=1", "PyYAML>=6"]);
}

#[test]
fn a_pure_package_is_noarch_unless_its_dependencies_differ_by_architecture() {
    for (when, is_noarch) in [("cuda: 12", true), ("arch: x86_64", false)] {
        let package = format!(
            "a: {{kind: pure, run: [{{name: b, when: {{{when}}}}}], conda: {{recipe: a}}}}"
        );
        for recipe in ["meta", "recipe"] {
            let text = render(&manifest("", &package), "").read(&format!("out/r/a/{recipe}.yaml"));
            assert_eq!(text.contains("noarch"), is_noarch, "{text}");
        }
    }
}

#[test]
fn a_vendored_link_is_not_excluded() {
    let external = "external: {nccl: {bundled: [libnccl.so.2]}, z: {bundled: [libz.so.1]}}";
    let package = library("lib", "links: [nccl, z], vendored: [libnccl.so.*]");
    let list = render(&manifest(external, &package), "").read("out/r/lib/auditwheel-excludes.txt");
    assert!(list.ends_with(".txt\nlibz.so.1\n"), "{list}");
}
