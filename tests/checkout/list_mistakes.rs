//! Mistakes in `dependencies.yaml` and in lists for pip. None of them needs a manifest.

use crate::bare::*;
use crate::common::{run, tool};

/// A `dependencies.yaml` whose one group, `tools`, has these lists: a selector, and its entries.
fn with_lists(outputs: &str, lists: &[(&str, &str)]) -> Bare {
    let list = |(matrix, packages): &(&str, &str)| {
        format!("          - matrix: {{{matrix}}}\n            packages: [{packages}]\n")
    };
    let lists: String = lists.iter().map(list).collect();
    let text = format!(
        r#"files:
  dev:
    output: [{outputs}]
    matrix: {{cuda: ["12.9", "13.0"], arch: [x86_64, aarch64]}}
    includes: [tools]
dependencies:
  tools:
    specific:
      - output_types: [{outputs}]
        matrices:
{lists}"#
    );
    Bare::default().needing(&[]).file(DEPENDENCIES, &text)
}

/// The same, where the lists are the dependencies of a wheel that is built with a suffix.
fn feeding_the_wheel(lists: &[(&str, &str)], conda: &[&str]) -> Bare {
    let entry = "  run: {output: pyproject, pyproject_dir: ., extras: {table: project}, includes: [tools]}\ndependencies:";
    with_lists("requirements, pyproject", lists)
        .replacing("output: [requirements, pyproject]", "output: [requirements]")
        .replacing("\ndependencies:", &format!("\n{entry}"))
        .wheel(&[], "[tool.rapids-build-backend]\nmatrix-entry = \"cuda_suffixed=true\"\n")
        .conda(&[], conda)
}

const FOR_12: &str = r#"cuda: "12.*", cuda_suffixed: "true""#;
const FOR_13: &str = r#"cuda: "13.*", cuda_suffixed: "true""#;

#[test]
fn a_prerelease_cap_on_a_third_party_package() {
    for cap in ["<3.0a0", "<3.0.dev0", "<=3.0rc1"] {
        let capped = Bare::default().wheel(&[&format!("gear>=1,{cap}")], "");
        capped.is_mended_by(("warning[prerelease-cap] pyproject.toml:4", "of gear"), (cap, "<3.0"));
    }
    let twice = with_lists("requirements", &[(r#"py: "3.11""#, "gear<3a0"), ("", "gear<4a0")]);
    twice.has_only("warning[prerelease-cap] dependencies.yaml:12", "gear<3a0");
    // Conda needs such a cap, and the others ask for pre-releases or only exclude one.
    with_lists("conda", &[("", "gear<3.0a0")]).is_clean();
    for meant in ["gear>=2.0rc1,<3.0a0", "gear>=0.0.0a0,<3.0a0", "gear!=2.0a0", "gear<3.post1"] {
        Bare::default().wheel(&[meant], "").is_clean();
    }
}

#[test]
fn condas_syntax_in_a_list_for_pip() {
    for entry in ["gear=1.14", "gear 1.14.*", "'gear>=1|<0.5'", "forge::gear", "gear>=1 *cuda*"] {
        let both = with_lists("conda, requirements", &[("", entry)]);
        both.is_mended_by(
            ("warning[invalid-for-pip] dependencies.yaml:12", "gear"),
            (", requirements", ""),
        );
    }
    Bare::default().wheel(&["gear=1.14"], "").has_only("warning[invalid-for-pip]", "gear=1.14");
    let for_pip =
        ["gear==1.14.*", "gear (>=1)", "gear @ https://example.org/gear.whl", "gear[all]"];
    Bare::default().wheel(&for_pip, "").is_clean();
    Bare::default().wheel(&[], "").file("requirements.txt", "gear=1.14\n").is_clean();
}

#[test]
fn an_extra_in_a_constraints_file() {
    let fault = ("warning[invalid-for-pip] dependencies.yaml:12", "constraints file of `dev`");
    let declared = with_lists("constraints", &[("", "'gear[all]>=1'")]);
    declared.is_mended_by(fault, ("[all]", ""));

    let listed =
        with_lists("requirements", &[("dependencies: oldest", "'gear[all]==1'"), ("", "")]);
    listed.is_clean();
    let script = listed.file("ci/test.sh", "rapids-generate-pip-constraints \\\n  dev \"$FILE\"\n");
    script.is_mended_by(fault, ("\"$FILE\"", "\"$FILE\" constraints"));
    script.replacing("rapids-", "# rapids-").is_clean();

    let by_hand = Bare::default().wheel(&[], "").file("ci/constraints.txt", "# old\ngear[all]<2\n");
    by_hand.is_mended_by(("warning[invalid-for-pip] ci/constraints.txt:2", "extra"), ("[all]", ""));
}

#[test]
fn a_cuda_major_in_a_list_that_a_plain_build_gets() {
    for (twelve, thirteen) in [("'gear[cu12]'", "'gear[cu13]'"), ("gear-cu12", "gear-cu13")] {
        let guarded =
            with_lists("requirements", &[(FOR_12, twelve), (FOR_13, thirteen), ("", "gear")]);
        guarded.is_clean();
        let fault = "warning[unguarded-suffix] dependencies.yaml:14";
        guarded.replacing(FOR_13, r#"cuda: "13.*""#).has_only(fault, "CUDA 13");
        guarded.replacing(FOR_13, r#"cuda: "13.*", use_cuda_wheels: "true""#).is_clean();
    }
    let as_fallback = with_lists("requirements", &[(FOR_12, "'gear[cu12]'"), ("", "'gear[cu13]'")]);
    as_fallback.has_only("warning[unguarded-suffix] dependencies.yaml:14", "gear[cu13]");
    let plain_first =
        [(r#"cuda_suffixed: "false""#, "gear"), (r#"cuda: "12.*""#, "gear-cu12"), ("", "")];
    with_lists("requirements", &plain_first).is_clean();
    let no_plain_name = [(FOR_12, ""), ("", "cupy-cuda13x, nvidia-nccl-cu13, other-cu13")];
    with_lists("requirements", &no_plain_name).is_clean();
    // A repo that never asks for suffixes has no plain build to get wrong.
    with_lists("requirements", &[(r#"cuda: "12.*""#, "gear-cu12"), ("", "gear")]).is_clean();
}

#[test]
fn a_package_with_and_without_its_suffix() {
    let lists = [(FOR_12, "gear-cu12, gear"), (FOR_13, "gear-cu13"), ("", "gear")];
    let fault = ("warning[suffix-conflict] dependencies.yaml:13", "both `gear` and `gear-cu12`");
    feeding_the_wheel(&lists, &["gear"]).is_mended_by(fault, ("gear-cu12, gear", "gear-cu12"));
    let two_majors = Bare::default().wheel(&["cupy-cuda12x", "cupy-cuda13x"], "");
    two_majors.has_only("warning[suffix-conflict]", "cupy-cuda13x");
}

#[test]
fn a_wheel_dependency_for_one_cuda_major() {
    let lists = [(FOR_12, "nvidia-nccl-cu12"), (FOR_13, "nvidia-nccl-cu13"), ("", "")];
    feeding_the_wheel(&lists, &["nccl"]).is_clean();
    let without_13 = [lists[0], lists[2]];
    let fault = "warning[one-format-only] dependencies.yaml:13";
    feeding_the_wheel(&without_13, &["nccl"]).has_only(fault, "nothing in its place for CUDA 13");
    feeding_the_wheel(&without_13, &[]).conda(&["nccl"], &[]).has_only(fault, "nccl");
    feeding_the_wheel(&[(FOR_12, "gear"), ("", "")], &["gear"]).has_only(fault, "for CUDA 13");
    feeding_the_wheel(&without_13, &["nccl  # [cuda_major == \"12\"]"]).is_clean();
}

#[test]
fn a_package_for_another_architecture_or_cuda_major() {
    let compilers = [("arch: x86_64", "gcc_linux-64=14"), ("arch: aarch64", "gxx_linux-64=14")];
    let fault = ("warning[wrong-target] dependencies.yaml:14", "only for aarch64");
    with_lists("conda", &compilers).is_mended_by(fault, ("gxx_linux-64", "gxx_linux-aarch64"));
    let in_recipe = Bare::default().conda(&["sysroot_linux-aarch64  # [linux64]"], &[]);
    in_recipe.is_mended_by(
        ("warning[wrong-target] recipe/meta.yaml:7", "sysroot"),
        ("linux64", "aarch64"),
    );
    in_recipe.replacing("linux64", "build_platform != target_platform").is_clean();

    let majors = with_lists("requirements", &[(FOR_13, "gear-cu12"), ("", "gear")]);
    majors
        .is_mended_by(("warning[wrong-target] dependencies.yaml:12", "CUDA 13"), ("cu12", "cu13"));
}

/// Pairs of selectors, and whether the first leaves nothing for the second.
const SELECTORS: [(&str, &str, bool); 7] = [
    (r#"cuda: "12.*""#, r#"cuda: "12.*""#, true),
    (r#"cuda: "12.*""#, r#"cuda: "12.9""#, true),
    (r#"cuda: "1*""#, r#"cuda: "13.*", arch: aarch64"#, true),
    (r#"cuda: "12.9""#, r#"cuda: "12.*""#, false),
    (r#"cuda: "12.*", arch: x86_64"#, r#"cuda: "12.*""#, false),
    (r#"cuda: "12.[0-8]""#, r#"cuda: "12.*""#, false),
    ("", r#"cuda: "12.*""#, false),
];

fn with_selectors(first: &str, second: &str) -> Bare {
    let fallback = [("", "")].into_iter().filter(|_| !first.is_empty());
    let lists = [(first, "first"), (second, "second")].into_iter().chain(fallback);
    with_lists("requirements", &Vec::from_iter(lists))
}

#[test]
fn a_list_that_is_never_chosen() {
    for (first, second, is_hidden) in SELECTORS {
        let lists = with_selectors(first, second);
        if is_hidden {
            lists
                .has_only("warning[unreachable-list] dependencies.yaml:13", "dependencies.yaml:11");
        } else {
            lists.is_clean();
        }
    }
    let two_fallbacks = with_lists("requirements", &[("", "first"), ("", "second")]);
    two_fallbacks.has_only("warning[unreachable-list] dependencies.yaml:11", "no selector");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_generator_agrees_on_which_lists_are_never_chosen() {
    for (first, second, is_hidden) in SELECTORS {
        let lists = with_selectors(first, second).replacing(r#"["12.9","#, r#"["12.2", "12.9","#);
        let sandbox = lists.sandbox();
        let mut generator = sandbox.command(tool("venv/bin/rapids-dependency-file-generator"));
        let outcome = run(generator.current_dir(sandbox.path("demo")));
        // It refuses two lists with one selector.
        assert_eq!(outcome.code == Some(0), first != second, "{outcome:?}");
        let is_chosen = sandbox.files("demo/python").values().any(|text| text.contains("second"));
        assert_eq!(is_chosen, !is_hidden, "{first} before {second}");
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn pip_refuses_what_is_called_invalid() {
    let sandbox = Bare::default().file("constraints.txt", "pyyaml[all]\n").sandbox();
    let pip = |arguments: &[&str]| {
        let mut pip = sandbox.command(tool("venv/bin/pip"));
        run(pip.args(["install", "--dry-run", "--no-index"]).args(arguments))
    };
    pip(&["pyyaml>=1"]).expect_code(0);
    assert!(pip(&["pyyaml", "-c", "demo/constraints.txt"]).stderr.contains("cannot have extras"));
    for entry in ["pyyaml=6.0", "pyyaml 6.*", "forge::pyyaml", "pyyaml>=1 *cuda*"] {
        pip(&[entry]).expect_code(1);
    }
}
