//! The shipped matrices, narrowing, and keeping stored rows steady.

use std::collections::{BTreeMap, BTreeSet};

use crate::common::{Sandbox, shipped_manifest};
use crate::manifest;

pub type Row = BTreeMap<String, String>;

const TESTS: [(&str, usize, usize); 3] =
    [("conda-cpp-tests", 12, 159), ("conda-python-tests", 13, 165), ("wheels-test", 12, 159)];

pub fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<Row> {
    let output = sandbox.recipegen(&format!("matrix {arguments}")).expect_code(0);
    assert!(output.stdout.starts_with("{\"include\":[") && output.stdout.lines().count() == 1);
    serde_json::from_value(output.json()["include"].clone()).unwrap()
}

fn shipped() -> Sandbox {
    Sandbox::with_manifest(&shipped_manifest())
}

pub fn version(text: &str) -> Vec<u32> {
    text.split('.').map(|part| part.parse().unwrap()).collect()
}

/// The pairings in use, stated apart from the manifest.
fn is_allowed(row: &Row) -> bool {
    let (cuda, is_amd) = (&*row["CUDA_VER"], row["ARCH"] == "amd64");
    let gpu = match &*row["GPU"] {
        "v100" => is_amd && cuda == "12.2.2" && row["DRIVER"] == "earliest",
        "gb300" => !is_amd && cuda == "13.3.0",
        "h100" => is_amd && cuda != "12.2.2",
        "rtxpro6000" => is_amd && cuda.starts_with("13"),
        _ => true,
    };
    let linux = match &*row["LINUX_VER"] {
        "ubuntu22.04" => cuda != "13.3.0",
        "ubuntu24.04" => ["12.9.2", "13.0.3"].contains(&cuda),
        "ubuntu26.04" => cuda == "13.3.0",
        _ => true,
    };
    gpu && linux
        && (row["DRIVER"] == "latest"
            || is_amd && cuda.starts_with("12") && ["l4", "v100"].contains(&&*row["GPU"]))
        && (row["DEPENDENCIES"] == "latest" || row["PY_VER"] == "3.11" && cuda.starts_with("12"))
}

fn pairs(rows: &[Row]) -> usize {
    rows.iter()
        .flat_map(|row| {
            row.iter().flat_map(move |one| {
                row.iter().filter(move |other| one < *other).map(move |other| (one, other))
            })
        })
        .collect::<BTreeSet<_>>()
        .len()
}

pub fn has(rows: &[Row], fields: &str) -> bool {
    rows.iter().any(|row| {
        fields
            .split(' ')
            .filter_map(|field| field.split_once('='))
            .all(|(axis, value)| row[axis] == value)
    })
}

fn assert_good_test_matrices(sandbox: &Sandbox) {
    for (name, jobs, least) in TESTS {
        let (pull_request, nightly) =
            (rows(sandbox, name), rows(sandbox, &format!("{name} --type nightly")));
        assert_eq!((pull_request.len(), nightly.len()), (8, jobs));
        assert!(
            nightly.iter().all(is_allowed) && pull_request.iter().all(|row| nightly.contains(row))
        );
        assert!(
            pairs(&pull_request) >= 134 && pairs(&nightly) >= least,
            "{name}: {} and {}",
            pairs(&pull_request),
            pairs(&nightly)
        );
        assert_eq!(pull_request.iter().flatten().collect::<BTreeSet<_>>().len(), 24, "every value");
        for required in [
            "PY_VER=3.11 CUDA_VER=12.2.2 LINUX_VER=rockylinux8 DRIVER=earliest DEPENDENCIES=oldest",
            "PY_VER=3.14 CUDA_VER=13.3.0 LINUX_VER=ubuntu26.04 DRIVER=latest DEPENDENCIES=latest",
            "PY_VER=3.14 CUDA_VER=12.2.2",
            "PY_VER=3.11 CUDA_VER=13.3.0",
        ] {
            assert!(has(&pull_request, required), "{name} lacks {required}");
        }
    }
}

#[test]
fn build_matrices_are_products() {
    let sandbox = shipped();
    let every = ["3.11", "3.12", "3.13", "3.14"];
    for (name, pythons) in
        [("conda-cpp-build", &every[..1]), ("conda-python-build", &every), ("wheels-build", &every)]
    {
        let found = rows(&sandbox, name);
        assert_eq!(
            (found.len(), found[0].len(), &found),
            (pythons.len() * 4, 4, &rows(&sandbox, &format!("{name} --type nightly")))
        );
        for (python, arch, cuda) in pythons.iter().flat_map(|python| {
            [("amd64", "12.9.2"), ("amd64", "13.3.0"), ("arm64", "12.9.2"), ("arm64", "13.3.0")]
                .map(|(arch, cuda)| (python, arch, cuda))
        }) {
            assert!(has(
                &found,
                &format!("ARCH={arch} PY_VER={python} CUDA_VER={cuda} LINUX_VER=rockylinux8")
            ));
        }
    }
}

#[test]
fn the_stored_test_matrices_meet_their_targets() {
    let sandbox = shipped();
    assert_good_test_matrices(&sandbox);
    let coverage =
        &sandbox.recipegen("matrix wheels-test --as coverage --format json").expect_code(0).json()
            ["coverage"];
    let covered = pairs(&rows(&sandbox, "wheels-test"));
    assert_eq!((&coverage["possible"], &coverage["covered"]), (&200.into(), &covered.into()));
    assert_eq!(coverage["left_out"].as_array().unwrap().len(), 200 - covered);
    sandbox.recipegen("matrix --update").expect_code(0);
    assert_eq!(sandbox.read("repos.yaml"), shipped_manifest());
}

#[test]
fn a_fresh_choice_meets_them_too_and_only_adds_lines() {
    let is_stored = |line: &&str| {
        ["- {ARCH:", "rows:", "pull-request:", "nightly:"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let without_rows = |text: &str| {
        text.lines()
            .filter(|line| !is_stored(line))
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    let bare = without_rows(&shipped_manifest());
    let sandbox = Sandbox::with_manifest(&bare);
    sandbox.recipegen("matrix --update").expect_code(0);
    assert_eq!(without_rows(&sandbox.read("repos.yaml")), bare);
    assert_good_test_matrices(&sandbox);
}

#[test]
fn the_common_jq_filters_have_equivalents() {
    let sandbox = shipped();
    for name in ["wheels-build", "conda-python-tests --type nightly"] {
        let all = rows(&sandbox, name);
        let narrowed =
            |flags: &str| BTreeSet::from_iter(rows(&sandbox, &format!("{name} {flags}")));
        let grouped = |key: fn(&Row) -> String| {
            let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
            all.iter().for_each(|row| {
                groups.entry((key(row), &row["ARCH"])).or_default().push(row.clone())
            });
            groups.into_values()
        };
        let python = |row: &Row| version(&row["PY_VER"]);
        let lowest = grouped(|row| row["CUDA_VER"].clone())
            .filter_map(|group| group.into_iter().min_by_key(python));
        assert_eq!(narrowed("--lowest PY_VER --per CUDA_VER,ARCH"), lowest.collect());
        let highest = grouped(|row| row["CUDA_VER"][..2].to_owned())
            .filter_map(|group| group.into_iter().max_by_key(python));
        assert_eq!(narrowed("--highest PY_VER --per CUDA_VER.major,ARCH"), highest.collect());
        assert_eq!(
            narrowed("--where ARCH=amd64"),
            all.iter().filter(|row| row["ARCH"] == "amd64").cloned().collect()
        );
    }
    let all = rows(&sandbox, "wheels-test");
    let kept: Vec<_> =
        all.into_iter().filter(|row| !["v100", "gb300"].contains(&&*row["GPU"])).collect();
    assert_eq!(rows(&sandbox, "wheels-test --without GPU=v100,gb300"), kept);
}

#[test]
fn versions_compare_as_numbers() {
    let sandbox = Sandbox::with_manifest(&manifest(
        "matrix: {axes: {PY_VER: [3.10, 3.9, 3.11]}, matrices: {m: {}}}",
        "a: {}",
    ));
    let pythons = |flags: &str| {
        Vec::from_iter(
            rows(&sandbox, &format!("m {flags}")).iter().map(|row| row["PY_VER"].clone()),
        )
    };
    assert_eq!(pythons(""), ["3.9", "3.10", "3.11"]);
    assert_eq!(pythons("--where PY_VER>3.9,<3.11"), ["3.10"]);
    assert_eq!(pythons("--lowest PY_VER"), ["3.9"]);
    assert_eq!(pythons("--where PY_VER!=3.10"), ["3.9", "3.11"]);
    for (flags, message) in [
        ("--where PY_VER>=4", "no row of `m` is left"),
        ("--where PY_VER=3.1", "no value `3.1`"),
        ("--lowest PY", "no axis `PY`"),
    ] {
        let output = sandbox.recipegen(&format!("matrix m {flags}")).expect_code(2);
        assert!(output.stdout.is_empty() && output.stderr.contains(message), "{output:?}");
    }
}

#[test]
fn a_package_gets_the_rows_that_it_needs() {
    let sandbox = shipped();
    let count = |arguments: &str| rows(&sandbox, arguments).len();
    assert_eq!(rows(&sandbox, "wheels-build --package libcudf"), rows(&sandbox, "conda-cpp-build"));
    assert_eq!(
        ["cudf", "cucim", "dask-cudf"]
            .map(|package| count(&format!("wheels-build --package {package}"))),
        [4, 16, 1]
    );
    assert!(has(
        &rows(&sandbox, "wheels-build --package dask-cudf"),
        "ARCH=amd64 PY_VER=3.14 CUDA_VER=13.3.0"
    ));
    assert_eq!(count("wheels-test --package cudf"), 8, "abi3 is tested on every Python");
}

/// Updates, and gives the most rows that any list lost.
fn update(sandbox: &Sandbox, before: &str) -> usize {
    assert_eq!(sandbox.recipegen("lint --format json").findings("matrix-outdated").len(), 3);
    sandbox.recipegen("matrix --update").expect_code(0);
    assert!(
        sandbox
            .recipegen("lint --format json")
            .expect_code(0)
            .findings("matrix-outdated")
            .is_empty()
    );
    let old = Sandbox::with_manifest(before);
    let lost = |name: &str| {
        let new = rows(sandbox, &format!("{name} --type nightly"));
        rows(&old, &format!("{name} --type nightly"))
            .iter()
            .filter(|row| !new.contains(row))
            .count()
    };
    TESTS.iter().map(|(name, ..)| lost(name)).max().unwrap()
}

#[test]
fn a_new_python_moves_few_rows() {
    let sandbox = shipped();
    sandbox.edit("repos.yaml", "\"3.14\"]", "\"3.14\", \"3.15\"]");
    let stale = sandbox.recipegen("matrix wheels-test").expect_code(0);
    assert!(stale.stderr.contains("matrix --update") && !stale.stdout.contains("3.15"));
    // Two required rows need the newest Python, and 3.14 must still be somewhere.
    assert!(update(&sandbox, &shipped_manifest()) <= 3);
    assert!(has(&rows(&sandbox, "wheels-test"), "PY_VER=3.15 CUDA_VER=12.2.2"));

    sandbox.write("old.yaml", shipped_manifest());
    let diff = sandbox.recipegen("diff old.yaml").expect_code(0).stdout;
    assert!(
        diff.contains("axis PY_VER gains 3.15")
            && diff.contains("wheels-build (nightly): 4 rows added, 0 removed, now 20"),
        "{diff}"
    );
}

#[test]
fn a_dropped_cuda_moves_only_its_rows() {
    let sandbox = shipped();
    let most = TESTS
        .iter()
        .map(|(name, ..)| {
            rows(&sandbox, &format!("{name} --type nightly --where CUDA_VER=13.0")).len()
        })
        .max()
        .unwrap();
    sandbox.edit("repos.yaml", "\"13.0.3\", ", "");
    assert_eq!(sandbox.recipegen("matrix wheels-test").expect_code(2).stdout, "");
    assert_eq!(update(&sandbox, &shipped_manifest()), most);
}

#[test]
fn a_changed_budget_keeps_the_rows_and_their_comments() {
    let top = "matrix:\n  axes: {A: [a, b, c], B: [x, y, z]}\n  matrices:\n    m: {jobs: {pull-request: 3, nightly: 5}}  # ours";
    let sandbox = Sandbox::with_manifest(&manifest(top, "a: {}").replace('\n', "\r\n"));
    let fresh = rows(&sandbox, "m --type nightly");
    sandbox.recipegen("matrix --update").expect_code(0);
    assert_eq!(rows(&sandbox, "m --type nightly"), fresh);
    sandbox.edit("repos.yaml", "        nightly:", "        # kept\r\n        nightly:");
    for (from, to, jobs) in
        [("3, nightly: 5", "4, nightly: 7", 7), ("4, nightly: 7", "3, nightly: 4", 4)]
    {
        let before = rows(&sandbox, "m --type nightly");
        sandbox.edit("repos.yaml", from, to);
        sandbox.recipegen("matrix --update").expect_code(0);
        let after = rows(&sandbox, "m --type nightly");
        assert_eq!(
            (after.len(), before.iter().filter(|row| after.contains(row)).count()),
            (jobs, jobs.min(before.len()))
        );
    }
    let text = sandbox.read("repos.yaml");
    assert!(
        text.contains("# ours")
            && text.contains("# kept")
            && !text.replace("\r\n", "").contains('\n'),
        "{text}"
    );
}

#[test]
fn pins_caps_and_hand_lists_are_honoured() {
    let top = "matrix:\n  axes: {PY: [1, 2, 3], GPU: [common, rare, nightly]}\n  matrices:\n    \
        m: {jobs: {pull-request: 4, nightly: 6}, pin: [{PY: 2, GPU: rare}], caps: {GPU: {rare: 1, nightly: {pull-request: 0}}}}\n    \
        h: {rows: {pull-request: [{PY: 3}, {PY: 1}]}}";
    let sandbox = Sandbox::with_manifest(&manifest(top, "a: {}"));
    assert_eq!(rows(&sandbox, "m --type nightly --where GPU=rare").len(), 1);
    assert!(
        has(&rows(&sandbox, "m"), "PY=2 GPU=rare") && !has(&rows(&sandbox, "m"), "GPU=nightly")
    );
    assert_eq!(
        sandbox.recipegen("matrix h --type nightly --as table").expect_code(0).stdout,
        "PY\n3\n1\n"
    );
}

#[test]
fn a_budget_that_the_caps_cannot_fill_takes_what_they_admit() {
    let top = "matrix:\n  axes: {GPU: [l4, h100], PY: [1, 2, 3]}\n  matrices:\n    \
        m: {jobs: 9, caps: {GPU: {h100: {pull-request: 1, nightly: 2}}}}";
    let sandbox = Sandbox::with_manifest(&manifest(top, "a: {}"));
    assert_eq!(["m", "m --type nightly"].map(|which| rows(&sandbox, which).len()), [4, 5]);
    sandbox.recipegen("matrix --update").expect_code(0);
    sandbox.recipegen("lint --strict").expect_code(0);

    // The warning about stored rows stays out of the line that a workflow captures.
    sandbox.edit("repos.yaml", "[1, 2, 3]", "[1, 2, 3, 4]");
    let output = sandbox.recipegen("matrix m --format github").expect_code(0);
    assert_eq!(output.json()["include"].as_array().unwrap().len(), 4);
    assert!(output.stderr.starts_with("::warning "), "{output:?}");
}

#[test]
fn ten_axes_of_ten_values_are_chosen_from_but_not_listed() {
    let axes: Vec<_> =
        (0..10).map(|axis| format!("A{axis}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]")).collect();
    let text = |matrix: &str| {
        manifest(
            &format!("matrix: {{axes: {{{}}}, matrices: {{m: {matrix}}}}}", axes.join(", ")),
            "a: {}",
        )
    };
    let chosen = rows(&Sandbox::with_manifest(&text("{jobs: 12}")), "m");
    assert_eq!((chosen.len(), chosen.iter().flatten().collect::<BTreeSet<_>>().len()), (12, 100));
    assert!(
        Sandbox::with_manifest(&text("{}"))
            .recipegen("matrix m")
            .expect_code(2)
            .stderr
            .contains("more than 256 rows")
    );
}

#[test]
fn the_files_repo_may_be_absent_and_its_own_file_stays_until_adopted() {
    let top = "matrix: {file: {repo: ci, github: o/ci, path: matrix.json}, axes: {A: [a]}, matrices: {m: {}}}";
    let sandbox = Sandbox::with_manifest(&manifest(top, "a: {}"));
    sandbox.write("r/VERSION", "26.10.00");
    assert!(
        sandbox
            .recipegen("render --workspace . -v")
            .expect_code(0)
            .stderr
            .contains("ci is left out")
    );
    sandbox.recipegen("render --workspace . --repo ci").expect_code(2);
    sandbox.write("ci/matrix.json", "{}");
    sandbox.recipegen("render --workspace . --check").expect_code(0);
    sandbox.recipegen("render --workspace . --adopt").expect_code(0);
    assert!(sandbox.read("ci/matrix.json").contains(r#"{"A":"a"}"#));
}

#[test]
fn the_rendered_file_has_the_same_rows() {
    let sandbox = shipped();
    sandbox.recipegen("render --only matrix").expect_code(0);
    let file: serde_json::Value =
        serde_json::from_str(&sandbox.read("out/shared-workflows/ci/matrices.json")).unwrap();
    assert_eq!(
        file["wheels-test"]["nightly"],
        sandbox.recipegen("matrix wheels-test --type nightly").json()
    );
    assert_eq!(sandbox.files("out").len(), 1);
}
