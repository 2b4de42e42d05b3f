//! The rules that need only the manifest: each fires on its fault, and not once that is mended.

use crate::common::Sandbox;
use crate::{EXAMPLE, manifest};

/// `faulty` gives just `rule`; with `from` replaced by `to` it gives nothing.
fn check(name: &str, rule: &str, faulty: &str, (from, to): (&str, &str)) {
    let sandbox = Sandbox::with_manifest(faulty);
    let found = sandbox.recipegen("lint --format json").expect_code(0).rules();
    assert!(!found.is_empty() && found.iter().all(|id| id == rule), "{name}: {found:?}");
    insta::assert_snapshot!(name, sandbox.recipegen("lint --strict").expect_code(1).stdout);
    sandbox.edit("repos.yaml", from, to);
    assert_eq!(sandbox.recipegen("lint --strict").expect_code(0).stdout, "", "{name}");
}

#[test]
fn each_rule_fires_on_its_fault_only() {
    check("mixed-cudart", "mixed-cudart", EXAMPLE, ("cudart: dynamic", "cudart: static"));
    let through = "a: {cudart: static, links: [b], conda: {}}\nb: {cudart: none, links: [c], conda: {}}\nc: {cudart: dynamic, conda: {}}";
    check(
        "mixed-cudart-through-none",
        "mixed-cudart",
        &manifest("", through),
        ("cudart: static", "cudart: none"),
    );
    let stale =
        "a: {cudart: static, vendored: [libcudart.so.12], conda: {run: [cuda-cudart]}, wheel: {}}";
    check("stale-cudart", "stale-cudart", &manifest("", stale), ("static", "dynamic"));
    check(
        "link-without-format",
        "link-without-format",
        &manifest("", "a: {links: [b], wheel: {}}\nb: {conda: {}}"),
        ("conda: {}", "wheel: {}"),
    );
    let preload = "a: {bundled: [liba.so], wheel: {path: a}, loader: {preload: [b]}}\nb: {bundled: [libb.so], wheel: {path: b}}";
    check(
        "unprovided-preload",
        "unprovided-preload",
        &manifest("", preload),
        ("loader:", "links: [b], loader:"),
    );
    let gap = manifest(
        "matrix: {axes: {CUDA_VER: [12.2.2, 12.9.1], ARCH: [amd64]}}",
        "a: {run: [{name: cufile, when: {cuda: '>=12.6'}}], wheel: {}}",
    );
    check("condition-gap", "condition-gap", &gap, (">=12.6", ">=12.2"));
    let name = manifest("external: {b: {wheel: {name: {12: b-cu12}}}}", "a: {run: [b], wheel: {}}");
    check("condition-gap-in-name", "condition-gap", &name, ("b-cu12", "b-cu12, 13: b"));
    let twice = "a: {run: [{name: b >=1, when: {cuda: 12}}, {name: b >=2, when: {cuda: '>=12'}}], conda: {}}";
    check("condition-overlap", "condition-overlap", &manifest("", twice), (">=12", ">=13"));
    check(
        "condition-never",
        "condition-never",
        &manifest("", "a: {run: [{name: b, when: {cuda: 11}}], conda: {}}"),
        ("11", "12"),
    );
    let floor =
        manifest("external: {jit: {follows_build: true}}", "a: {links: ['jit >=12.0'], wheel: {}}");
    check("floor-below-build", "floor-below-build", &floor, ("12.0", "{cuda_version}"));
    check(
        "external-prerelease",
        "external-prerelease",
        &manifest("", "a: {run: ['b >=2.0a0,<3.0a0'], wheel: {}}"),
        ("2.0a0", "2.0"),
    );
    check(
        "unused-pin",
        "unused-pin",
        &manifest("pins: {nunpy: '>=2', other: '>=1'}", "a: {run: [numpy], conda: {}}"),
        ("nunpy", "numpy"),
    );
    let licensed = manifest(
        "defaults: {license: apache 2.0}",
        "a: {conda: {recipe: a}}\nb: {wheel: {path: b}}",
    );
    check("invalid-license", "invalid-about", &licensed, ("apache 2.0", "GPL-2.0 OR LicenseRef-x"));
    let about = manifest("", "a: {license: Ours, homepage: example.org, conda: {recipe: a}}");
    check("invalid-about", "invalid-about", &about, ("a}}", "a, dialect: conda-build}}"));
    check(
        "unused-waiver",
        "unused-waiver",
        &manifest("", "a: {allow: {mixed-cudart: once}}"),
        ("mixed-cudart: once", ""),
    );
}

#[test]
fn versions_that_disagree_or_are_undecided() {
    let check = |name: &str, top: &str, package: &str, mend| {
        let rule = if name == "undecided-pin" { name } else { "version-mismatch" };
        check(name, rule, &manifest(top, package), mend);
    };
    let pure = "a: {run: [b], conda: {}}";
    check("undecided-pin", "pins: {b: todo}", pure, ("todo", "'>=1'"));
    let pythons = "python: ['3.11', '3.12']";
    let axes = format!("{pythons}\nmatrix: {{axes: {{PY_VER: ['3.11', '3.13']}}}}");
    check("version-mismatch-python", &axes, pure, ("3.13", "3.12"));
    let axes = "cuda: ['12.9', '13.0']\nmatrix: {axes: {CUDA_VER: [12.9.1, 13.1.0]}}";
    check("version-mismatch-cuda", axes, pure, ("13.1.0", "13.0.2"));
    let limited = "a: {kind: extension, wheel: {path: a, py_api: cp310}}";
    check("version-mismatch-py-api", pythons, limited, ("cp310", "cp311"));
}

#[test]
fn outputs_that_no_builder_takes_are_an_error() {
    let circle = "a: {kind: pure, run: [b], conda: {recipe: r}}\nb: {kind: pure, run: [a], conda: {recipe: r}}";
    let boolean = "a: {conda: {recipe: r, name: 'yes'}}";
    for (packages, from, to) in [(circle, "run: [a]", "run: []"), (boolean, "yes", "aye")] {
        let sandbox = Sandbox::with_manifest(&manifest("", packages));
        assert_eq!(sandbox.recipegen("lint --format json").expect_code(1).rules(), ["unbuildable"]);
        sandbox.edit("repos.yaml", from, to);
        assert_eq!(sandbox.recipegen("lint --strict").expect_code(0).stdout, "");
    }
}

#[test]
fn mixed_cudart_is_reported_once_for_each_edge_and_format() {
    let findings = Sandbox::with_manifest(EXAMPLE)
        .recipegen("lint --format json")
        .expect_code(0)
        .findings("mixed-cudart");
    let messages: Vec<_> =
        findings.iter().map(|finding| finding["message"].as_str().unwrap()).collect();
    assert!(
        matches!(messages[..], [conda, wheel] if conda.ends_with("libucxx, ucxx, ucxx-tests") && wheel.ends_with("libucxx, ucxx")),
        "{messages:?}"
    );
}

#[test]
fn lint_and_explain_agree_on_a_pure_package() {
    let packages = "a: {kind: pure, run: [b], conda: {}}\n\
        b: {cudart: static, links: [c], conda: {}}\nc: {cudart: dynamic, conda: {}}";
    let sandbox = Sandbox::with_manifest(&manifest("", packages));
    assert!(sandbox.recipegen("lint").stdout.contains("compatibility: b, a\n"));
    assert!(sandbox.recipegen("explain a").stdout.contains("no, broken by a -> b -> c"));
}

#[test]
fn a_waiver_works_on_either_end_of_a_link_or_above_it() {
    let waiver = "allow: {mixed-cudart: soon}";
    for (anchor, indent) in [
        ("      libucx:\n", 8),
        ("  ucxx:\n", 4),
        ("schema: 1\n", 0),
        ("# kind: library (the default) | extension | pure | programs\n", 8),
    ] {
        let sandbox = Sandbox::with_manifest(EXAMPLE);
        sandbox.edit("repos.yaml", anchor, &format!("{anchor}{}{waiver}\n", " ".repeat(indent)));
        assert_eq!(sandbox.recipegen("lint --strict").expect_code(0).stdout, "", "{anchor}");
    }
}

#[test]
fn a_waiver_without_a_reason_is_an_error_and_waives_nothing() {
    let sandbox = Sandbox::with_manifest(&format!("{EXAMPLE}allow: {{mixed-cudart: }}\n"));
    assert_eq!(
        sandbox.recipegen("lint --format json").expect_code(1).rules(),
        ["mixed-cudart", "mixed-cudart", "waiver-without-reason"]
    );
}

#[test]
fn a_waiver_of_a_rule_that_was_not_checked_is_not_unused() {
    let sandbox =
        Sandbox::with_manifest(&manifest("allow: {missing-exclude: headers only}", "a: {}"));
    assert_eq!(sandbox.recipegen("lint --strict").expect_code(0).stdout, "");
}

#[test]
fn annotations_are_one_line_each() {
    let stdout =
        Sandbox::with_manifest(EXAMPLE).recipegen("--format github lint").expect_code(0).stdout;
    assert_eq!(stdout.lines().count(), 2);
    assert!(
        stdout
            .lines()
            .all(|line| line.starts_with("::warning file=repos.yaml,line=24,title=mixed-cudart::")
                && line.contains("%0A")),
        "{stdout}"
    );
}
