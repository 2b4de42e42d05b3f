//! Each fault gets a message with its file, line, cause and fix, and nothing is written.

use crate::common::Sandbox;
use crate::manifest;

fn refuse(name: &str, text: impl AsRef<[u8]>) {
    let sandbox = Sandbox::new();
    sandbox.write("repos.yaml", text);
    let findings =
        sandbox.recipegen("lint --format json").expect_code(2).json()["findings"].clone();
    for finding in findings.as_array().unwrap() {
        assert!(
            finding["file"] == "repos.yaml"
                && finding["line"].is_u64()
                && finding["help"].is_string(),
            "{name}: {finding}"
        );
    }
    let output = sandbox.recipegen("render").expect_code(2);
    assert!(output.stdout.is_empty() && !sandbox.path("out").exists(), "{name}");
    insta::assert_snapshot!(name, output.stderr);
}

#[test]
fn files() {
    refuse("empty", "");
    refuse("newer-schema", "schema: 2\nshiny: true\n");
    refuse("newer-tool", "schema: 1\nrequires: '>=99'\n");
    refuse("bad-requires", "schema: 1\nrequires: soon\n");
    refuse("tab", "schema: 1\nrepos:\n\tr: {}\n");
    refuse("tab-after-value", "schema: 1\ndefaults:\n  cudart: static\n\tkind: pure\n");
    refuse("unquoted-spec", "schema: 1\npins:\n  numpy: >=2\n");
    refuse("two-documents", "schema: 1\n---\nschema: 1\n");
    refuse(
        "conflict-markers",
        "schema: 1\n<<<<<<< ours\nrelease: 1.0\n=======\nrelease: 2.0\n>>>>>>> theirs\n",
    );
    refuse("latin-1", b"schema: 1\n# caf\xe9\n");
    refuse(
        "utf-16",
        "\u{feff}schema: 1\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    refuse("no-break-space", "schema: 1\nrelease:\u{a0}26.10\nrepos: {}\n");
    refuse("markdown-fence", "```yaml\nschema: 1\n```\n");
    refuse("blank-value", "schema: 1\ndefaults:\n  cudart:\n");
    refuse("no-release", "schema: 1\nrepos: {r: {}}\n");
    refuse("bad-release", "schema: 1\nrelease: next\n");
    refuse("bad-merge", "schema: 1\ndefaults: {<<: text}\n");
}

#[test]
fn top_level_settings() {
    for (name, top) in [
        ("bad-pin", "pins: {numpy: '>=two'}"),
        ("pin-split-at-comma", "pins: {numpy: {conda: 1.2,<2}}"),
        ("bad-major", "pins: {numpy: {cuda: {twelve: '>=2'}}}"),
        ("bad-toolkit", "cuda: [latest]"),
        ("unknown-waiver", "allow: {mixed-cudrat: because}"),
        ("declared-twice", "external: {a: {}}"),
        ("jinja-in-environment", "environments: {e: {set: {A: '{{ b }}'}}}"),
    ] {
        refuse(name, manifest(top, "a: {}"));
    }
}

#[test]
fn packages() {
    for (name, packages) in [
        ("misspelt-keys", "a: {cudrat: static}\nb:\n  conda: {recipie: x}"),
        ("duplicate-key", "a:\n  cudart: static\n  cudart: dynamic"),
        ("unknown-choice", "a: {cudart: statik}"),
        ("wrong-type", "a: {conda: recipes/a}"),
        ("not-a-boolean", "a: {supplies_cudart: maybe}"),
        ("missing-name", "a: {run: [{when: {cuda: 12}}]}"),
        ("needs-itself", "a: {run: [a], conda: {}}"),
        ("not-a-wheel-name", "a: {run: [_mutex], conda: {}, wheel: {}}"),
        ("major-without-spec", "a: {run: [{name: b, spec: {cuda: {12: '>=1'}}}], conda: {}}"),
        ("unknown-link", "librmm: {}\na: {links: [librm, other]}"),
        (
            "cycle",
            "a: {links: [b], conda: {}}\nb: {links: [c], conda: {}}\nc: {links: [a], conda: {}}",
        ),
        ("bad-spec", "a: {run: ['numpy >=>2']}"),
        ("conda-spec-in-wheel", "a: {run: [numpy =2], wheel: {}}"),
        ("spec-split-at-comma", "a: {run: [numpy >=2,<3]}"),
        ("marker", "a: {run: ['numpy; python_version < \"3.12\"']}"),
        ("two-specs", "a: {run: [{name: numpy >=1, spec: '>=2'}]}"),
        ("bad-condition", "a: {run: [{name: numpy, when: {cuda: new}}]}"),
        ("literal-suffix", "librmm: {wheel: {}}\na: {run: [librmm-cu12], wheel: {}}"),
        ("suffixed-wheel-name", "a: {wheel: {name: a-cu12}}"),
        ("alpha-floor", "a: {run: ['numpy >=2,>=0.0.0a0']}"),
        ("path-leaves-repo", "a: {conda: {recipe: x/../../y}, wheel: {path: /python}}"),
        ("path-in-git", "a: {conda: {recipe: .git/hooks}}"),
        ("backslash", "a: {conda: {recipe: conda\\a}}"),
        ("one-file-twice", "a: {wheel: {path: python}}\nb: {wheel: {path: ./python/}}"),
        ("one-name-twice", "a: {conda: {}}\nb: {conda: {name: a}}"),
        ("bad-variable", "a: {loader: {env: MY-VAR}, wheel: {}}"),
        ("bad-module", "a: {wheel: {import: a b}}"),
        ("pure-with-runtime", "a: {kind: pure, cudart: dynamic}"),
        ("dropped-and-needed", "a: {run: [numpy], drop: [numpy]}"),
        ("bundled-twice", "a: {bundled: [liba.so, liba.so]}"),
        ("global-without-reason", "a: {loader: {preload: [{soname: librt.so.1, global: true}]}}"),
        ("two-kinds-of-preload", "a: {loader: {preload: [{module: b, soname: libb.so}]}}"),
        ("preloads-itself", "a: {bundled: [liba.so], wheel: {path: a}, loader: {preload: [a]}}"),
        ("unknown-environment", "a: {conda: {recipe: a, env: [cache]}}"),
        (
            "outputs-disagree",
            "a: {conda: {recipe: r, dialect: conda-build}}\nb: {conda: {recipe: r, dialect: rattler-build}}",
        ),
    ] {
        refuse(name, manifest("", packages));
    }
}

#[test]
fn matrices() {
    for (name, section) in [
        ("unknown-axis", "matrices: {m: {axes: {PYY: '*'}}}"),
        ("unknown-value", "constraints: [{if: {GPU: a10}, then: {PY: 3.9}}]"),
        ("empty", "matrices: {m: {axes: {PY: '>=4'}}}"),
        ("unordered-range", "matrices: {m: {axes: {GPU: '>l4'}}}"),
        ("impossible-value", "constraints: [{if: {GPU: l4}, then: {PY: '>=4'}}]"),
        ("impossible-constraints", "constraints: [{then: {PY: 3.9}}, {then: {PY: 3.10}}]"),
        ("idle-constraint", "constraints: [{if: {PY: 3.9}}]"),
        ("small-budget", "matrices: {m: {jobs: 2}}"),
        ("small-nightly", "matrices: {m: {jobs: {pull-request: 4, nightly: 3}}}"),
        ("tight-caps", "matrices: {m: {jobs: 4, caps: {GPU: {l4: 1, a100: 1}}}}"),
        ("impossible-pin", "matrices: {m: {jobs: 4, pin: [{PY: '>=4'}]}}"),
        ("hand-row", "matrices: {m: {rows: {pull-request: [{PY: 3.1, GPU: l4}]}}}"),
        ("file-repo", "file: {repo: ci, path: matrix.json}"),
        ("file-name", "file: {repo: r, path: rows.json}"),
    ] {
        let top =
            format!("matrix:\n  axes: {{PY: [3.9, 3.10, 3.11], GPU: [l4, a100]}}\n  {section}");
        refuse(&format!("matrix-{name}"), manifest(&top, "a: {}"));
    }
}
