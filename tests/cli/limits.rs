//! Large manifests fit; hostile ones are refused, under a cap on memory.

use crate::common::{BINARY, Output, Sandbox, run};
use crate::manifest;

fn capped(sandbox: &Sandbox, arguments: &str) -> Output {
    run(sandbox.command("sh").args([
        "-c",
        &format!("ulimit -v 2097152; exec \"$0\" {arguments}"),
        BINARY,
    ]))
}

#[test]
fn a_chain_of_ten_thousand_links_needs_no_stack() {
    let link = |index: usize| {
        format!(
            "p{index}: {{links: [p{}], bundled: [libp{index}.so], conda: {{}}, wheel: {{}}}}\n",
            index + 1
        )
    };
    let top = "p0: {links: [p1, p10000], supplies_cudart: true, bundled: [libp0.so], conda: {recipe: c}, wheel: {path: w}}\n";
    let chain = format!(
        "{top}{}p10000: {{cudart: dynamic, bundled: [libp10000.so], conda: {{}}, wheel: {{}}}}",
        (1..10_000).map(link).collect::<String>()
    );
    let sandbox = Sandbox::with_manifest(&manifest("defaults: {cudart: static}", &chain));
    capped(&sandbox, "render").expect_code(0);
    assert_eq!(
        sandbox
            .read("out/r/w/auditwheel-excludes.txt")
            .lines()
            .filter(|line| line.starts_with("libp"))
            .count(),
        10_000
    );
    assert_eq!(capped(&sandbox, "lint --format json").expect_code(0).rules(), ["mixed-cudart"; 4]);
    assert!(
        capped(&sandbox, "explain p1").expect_code(0).stdout.contains("p9999 -> p10000 (dynamic)")
    );

    sandbox.edit("repos.yaml", "p10000: {", "p10000: {links: [p0], ");
    assert!(
        capped(&sandbox, "lint --format json")
            .expect_code(2)
            .rules()
            .iter()
            .all(|rule| rule == "link-cycle")
    );
}

#[test]
fn a_chain_of_ten_thousand_wheels_is_linted_and_not_rendered() {
    let wheel = |index: usize| {
        format!(
            "p{index}: {{links: [p{}], bundled: [libp{index}.so], wheel: {{path: w{index}}}}}\n",
            index + 1
        )
    };
    let chain = (0..10_000).map(wheel).collect::<String>() + "p10000: {wheel: {}}";
    let sandbox = Sandbox::with_manifest(&manifest("defaults: {cudart: static}", &chain));
    assert_eq!(capped(&sandbox, "render --format json").expect_code(2).rules(), ["limit"]);
    assert!(!sandbox.path("out").exists());
    capped(&sandbox, "lint").expect_code(0);
}

fn largest_matrices() -> String {
    let axes: String =
        (0..16).map(|axis| format!("A{axis}: {:?}, ", Vec::from_iter(0..16))).collect();
    let matrices: String = (0..64).map(|index| format!("m{index}: {{jobs: 256}}, ")).collect();
    format!("schema: 1\nmatrix: {{axes: {{{axes}}}, matrices: {{{matrices}}}}}\n")
}

/// Eleven axes of ten values, no two alike: impossible, and slow to prove so.
fn pigeonholes() -> String {
    let axes: String =
        (0..11).map(|axis| format!("A{axis}: {:?}, ", Vec::from_iter(0..10))).collect();
    let pairs = (0..11).flat_map(|one| (0..one).map(move |other| (one, other)));
    let never = |(one, other)| {
        (0..10).map(move |value| format!("{{never: {{A{one}: {value}, A{other}: {value}}}}}, "))
    };
    format!(
        "schema: 1\nmatrix: {{axes: {{{axes}}}, constraints: [{}]}}\n",
        pairs.flat_map(never).collect::<String>()
    )
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String = (1..30)
        .map(|level| format!("x-{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)))
        .collect();
    let tower: String =
        (1..200).map(|level| format!("x-{level}: &a{level} [*a{}]\n", level - 1)).collect();
    let indented: String = (0..3000).map(|level| format!("{}k:\n", " ".repeat(level))).collect();
    let inherited = manifest(
        &format!("defaults: {{run: [{}]}}", "d, ".repeat(5000)),
        &(0..5000).map(|index| format!("p{index}: {{}}\n")).collect::<String>(),
    );
    for (name, text) in [
        ("aliases", format!("schema: 1\nx-0: &a0 [lol]\n{laughs}")),
        ("alias-depth", format!("schema: 1\nx-0: &a0 [lol]\n{tower}")),
        (
            "long-aliased-text",
            format!("schema: 1\nx-0: &a {}\nx-1: [{}]\n", "x".repeat(1 << 20), "*a, ".repeat(100)),
        ),
        ("flow-depth", format!("schema: 1\nx-a: {}", "[".repeat(100_000))),
        ("block-depth", format!("schema: 1\n{indented}")),
        ("size", format!("schema: 1\n{}", "#\n".repeat(9 << 20))),
        ("inherited-settings", inherited),
        ("constraints", pigeonholes()),
        ("matrices", largest_matrices()),
    ] {
        let output = capped(&Sandbox::with_manifest(&text), "lint --format json").expect_code(2);
        assert_eq!(output.rules(), ["limit"], "{name}");
        insta::assert_snapshot!(name, output.findings("limit")[0]["message"].as_str().unwrap());
    }
}
