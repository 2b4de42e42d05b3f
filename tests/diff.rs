//! `diff`.

mod common;

use common::{BINARY, Output, Sandbox, run, shipped_manifest};
use serde_json::json;

const MANIFEST: &str = r#"
schema: 1
release: "26.10"
defaults: {cudart: static}
pins: {numpy: ">=2.0"}
repos:
  low:
    packages:
      liblow:
        cudart: dynamic
        bundled: [liblow.so]
        conda: {recipe: conda/low}
  top:
    packages:
      libtop:
        links: [liblow]
        summary: The top
        bundled: [libtop.so]
        conda: {recipe: conda/libtop}
        wheel: {path: python/libtop}
      top:
        kind: extension
        links: [libtop]
        run: [numpy]
        conda: {recipe: conda/top}
        wheel: {path: python/top}
"#;

/// `old.yaml`, and a `repos.yaml` that differs from it by `edits`.
fn edited(manifest: &str, edits: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_manifest(manifest);
    sandbox.write("old.yaml", manifest);
    for (from, to) in edits {
        sandbox.edit("repos.yaml", from, to);
    }
    sandbox
}

fn diff(edits: &[(&str, &str)], options: &str) -> Output {
    edited(MANIFEST, edits).recipegen(&format!("diff old.yaml {options}")).expect_code(0)
}

fn git(sandbox: &Sandbox, arguments: &str) {
    let mut git = sandbox.command("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
    run(git.args(arguments.split(' '))).expect_code(0);
}

const TO_STATIC: (&str, &str) = ("cudart: dynamic", "cudart: static");

#[test]
fn the_meaning_comes_before_the_rendered_diff() {
    let text = diff(&[TO_STATIC], "").stdout;
    let (meaning, files) = text.split_once("--- a/low/conda/low/meta.yaml\n").unwrap();
    for line in [
        "Packages\n  liblow: cudart dynamic → static; run loses cuda-cudart; minor version compatibility no → yes\n",
        "Affected through links\n  liblow: libtop, top\n",
        "Findings lost\n  warning[mixed-cudart]: ",
    ] {
        assert!(meaning.contains(line), "{line:?} is not in:\n{meaning}");
    }
    assert!(files.contains("\n-    - cuda-cudart\n") && !text.contains('\x1b'), "{files}");
}

#[test]
fn each_kind_of_edit_has_its_phrase() {
    for (from, to, line) in [
        (">=2.0", ">=2.1", "top: run has numpy >=2.0 → >=2.1; wheel has numpy >=2.0 → >=2.1\n"),
        (">=2.0", ">=2.1", "fleet: pin list has numpy >=2.0 → >=2.1\n"),
        ("26.10", "26.12", "low, top: release 26.10 → 26.12\n"),
        (
            "links: [libtop]",
            "links: []",
            "top: link list loses libtop; run loses libtop (same version); wheel loses",
        ),
        ("[libtop.so]", "[libtop.so, libmore.so]", "top: exclude list gains libmore.so\n"),
        (
            "kind: extension",
            "kind: extension\n        cudart: {conda: static, wheel: none}",
            "top: wheel cudart static → none\n",
        ),
        ("summary: The top", "loader: {prefer: system}", "libtop: loader prefers wheel → system\n"),
        ("The top", "The summit", "libtop: its rendered files change\n"),
        ("      top:", "      peak:", "  peak: added\n  top: removed\n"),
        ("  low:", "  low:\n    base: next", "low: base none → next\n"),
    ] {
        let text = diff(&[(from, to)], "").stdout;
        assert!(text.contains(line), "{line:?} is not in:\n{text}");
    }
}

#[test]
fn edits_that_only_checkouts_feel_are_named() {
    let generate = diff(&[("conda/low}", "conda/low, generate: true}")], "").stdout;
    assert_eq!(generate, "Packages\n  liblow: generate false → true\n\n");
    let unset = MANIFEST.replace("defaults: {cudart: static}", "");
    let sandbox = edited(&unset, &[("kind: extension", "kind: extension\n        cudart: none")]);
    let text = sandbox.recipegen("diff old.yaml").expect_code(0).stdout;
    assert_eq!(text, "Packages\n  top: hand-written runtime left alone → patched\n\n");
}

#[test]
fn a_finding_that_only_moves_is_no_change() {
    let text = diff(&[("repos:", "# A comment.\n\nrepos:")], "").stdout;
    assert_eq!(text, "The two manifests mean the same.\n");
}

#[test]
fn json_has_the_same_facts_and_places_each_finding_in_its_own_manifest() {
    let sandbox = edited(MANIFEST, &[TO_STATIC]);
    let forward = sandbox.recipegen("diff old.yaml --format json").expect_code(0).json();
    assert_eq!(forward["packages"][0]["package"], "liblow");
    assert_eq!(forward["packages"][0]["affects"], json!(["libtop", "top"]));
    assert_eq!(forward["changes"][0]["action"], "update");
    assert_eq!(forward["findings_lost"][0]["file"], "old.yaml");
    assert_eq!((&forward["findings_gained"], &forward["findings"]), (&json!([]), &json!([])));
    let back = sandbox.recipegen("diff repos.yaml -m old.yaml --format json").expect_code(0).json();
    assert_eq!(back["findings_gained"], forward["findings_lost"]);
}

#[test]
fn the_rendered_diff_turns_the_old_rendering_into_the_new() {
    let sandbox = edited(
        MANIFEST,
        &[TO_STATIC, ("  low:", "  lower:"), (">=2.0", ">=2.1"), ("conda/top", "conda/peak")],
    );
    sandbox.recipegen("render -m old.yaml --out patched").expect_code(0);
    sandbox.recipegen("render --out new").expect_code(0);
    sandbox.write("change.patch", sandbox.recipegen("diff old.yaml").expect_code(0).stdout);
    git(&sandbox, "-C patched apply ../change.patch");
    assert_eq!(sandbox.files("patched"), sandbox.files("new"));
}

#[test]
fn a_terminal_gets_colour_and_markdown_never_does() {
    let sandbox = edited(MANIFEST, &[TO_STATIC]);
    let forced = |arguments: &[&str]| {
        run(sandbox
            .command(BINARY)
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1")
            .args(arguments))
        .stdout
    };
    let text = forced(&["diff", "old.yaml"]);
    assert!(text.contains("\x1b[1mliblow\x1b[0m") && text.contains("\x1b[31m-"), "{text}");
    assert!(!forced(&["diff", "old.yaml", "--markdown"]).contains('\x1b'));
}

#[test]
fn markdown_keeps_the_manifests_text_as_text() {
    let edits = [("The top", "'```'"), ("  low:", "  low:\n    labels: ['<b>@all']")];
    let text = diff(&edits, "--markdown").stdout;
    assert!(text.contains("- `low`: label list gains \\<b>@\u{2060}all\n"), "{text}");
    assert!(text.contains("<details><summary>top: 2 files</summary>\n\n````diff\n"), "{text}");
}

#[test]
fn markdown_fits_in_a_comment_however_much_changes() {
    let sandbox = edited(
        &shipped_manifest(),
        &[("cudart: static", "cudart: dynamic"), ("Apache-2.0", "MIT")],
    );
    let text = sandbox.recipegen("diff old.yaml --markdown").expect_code(0).stdout;
    assert!(text.chars().count() < 65_536 && text.contains("Too long for a comment: "));
    assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
}

#[test]
fn since_reads_the_manifest_from_git() {
    let sandbox = Sandbox::new();
    let since = |revision: &str| {
        sandbox.recipegen(&format!("diff -m fleet/repos.yaml --since={revision} --format json"))
    };
    sandbox.write("fleet/repos.yaml", MANIFEST);
    assert_eq!(since("HEAD").expect_code(2).rules(), ["git"]);
    git(&sandbox, "init");
    git(&sandbox, "commit --allow-empty -m empty");
    git(&sandbox, "add .");
    git(&sandbox, "commit -m manifest");
    sandbox.edit("fleet/repos.yaml", TO_STATIC.0, TO_STATIC.1);

    let edit = since("HEAD").expect_code(0).json();
    assert_eq!(edit["packages"][0]["changes"][0], "cudart dynamic → static");
    assert_eq!(edit["findings_lost"][0]["file"], "HEAD:repos.yaml");
    assert_eq!(
        since("HEAD~").expect_code(0).json()["repos"][0],
        json!({"repo": "low", "changes": ["added"]})
    );
    for unknown in ["absent", "--all"] {
        assert_eq!(since(unknown).expect_code(2).rules(), ["usage"]);
    }
}

#[test]
fn a_fault_is_reported_in_the_manifest_that_has_it() {
    let sandbox = edited(MANIFEST, &[]);
    sandbox.edit("old.yaml", "dynamic", "dinamic");
    let output = sandbox.recipegen("diff old.yaml --format json").expect_code(2);
    let finding = &output.findings("invalid-value")[0];
    assert_eq!((&finding["file"], &finding["line"]), (&json!("old.yaml"), &json!(10)));
    assert_eq!(sandbox.recipegen("diff HEAD --format json").expect_code(2).rules(), ["io"]);
    sandbox.recipegen("diff").expect_code(2);
    sandbox.recipegen("diff old.yaml --since HEAD").expect_code(2);
}

#[test]
fn a_change_to_the_ci_matrix_is_in_every_format() {
    let matrix =
        "matrix:\n  axes: {PY_VER: ['3.12']}\n  matrices:\n    build: {axes: {PY_VER: '*'}}\n";
    let sandbox = edited(&format!("{MANIFEST}{matrix}"), &[("['3.12']", "['3.12', '3.13']")]);
    let diff =
        |options: &str| sandbox.recipegen(&format!("diff old.yaml {options}")).expect_code(0);
    let line = "axis PY_VER gains 3.13";
    assert!(diff("").stdout.starts_with(&format!("CI matrix\n  {line}\n")));
    assert!(diff("--markdown").stdout.starts_with(&format!("### CI matrix\n\n- {line}\n")));
    assert_eq!(diff("--format json").json()["matrix"][0], line);
}
