//! On seeded random changes: `render` and `sync` agree, and a version can be added and dropped again.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use crate::shore::{MANIFEST, Shore};

const BUMPS: [&str; 11] = [
    "pin numpy --floor 2.1",
    "pin numpy --exclude 2.4.0",
    "pin cython --cap 4",
    "pin pytest --no-cap",
    "pin polars >=1.33",
    "release 27.02",
    "cuda --add 13.4",
    "cuda --add 14.0",
    "cuda --drop 12",
    "python --add 3.14",
    "python --drop 3.12",
];

/// Each changes one format or one list only, so any choice of them can be made together.
const HAND_EDITS: [(&str, &str); 10] = [
    ("numpy >=2.0,<3.0", "numpy >=2.0,<2.8"),
    ("numpy>=2.0,<3.0", "numpy>=2.0,<2.8"),
    ("numpy==2.0.*", "numpy==2.2.*"),
    ("cython >=3.1", "cython >=3.2"),
    ("cython>=3.1", "cython>=3.2"),
    ("- pytest<9", "- pytest"),
    ("  run:\n    - n", "  run:\n    - attrs >=24\n    - n"),
    ("          - numpy>", "          - attrs>=24\n          - numpy>"),
    ("26.10.00", "26.12.00"),
    ("requires-python = \">=3.12\"", "requires-python = \">=3.12\"  # as in CI"),
];

fn comments(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line.split_once('#')?.1)).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn after_render_sync_changes_nothing(bumps in subsequence(&BUMPS, 1..4).prop_shuffle()) {
        let shore = Shore::new();
        for bump in bumps {
            shore.edits(&format!("bump {bump}"));
        }
        shore.render("");
        prop_assert_eq!(shore.edits("sync --workspace ."), [""; 0]);
    }

    #[test]
    fn after_sync_render_changes_nothing(
        in_tide in subsequence(&HAND_EDITS, 0..5),
        in_reef in subsequence(&HAND_EDITS, 0..5),
    ) {
        let shore = Shore::new();
        let original = shore.read(MANIFEST);
        for (repo, edits) in [("tide", in_tide), ("reef", in_reef)] {
            edits.iter().for_each(|(from, to)| shore.by_hand(repo, from, to));
        }
        shore.edits("sync --workspace .");
        prop_assert_eq!(shore.render(""), std::collections::BTreeMap::new());
        prop_assert_eq!(shore.edits("sync --workspace ."), [""; 0]);
        let synced = shore.read(MANIFEST);
        prop_assert_eq!(comments(&synced), comments(&original));
    }

    /// The files get every byte back, so they also mean what they did.
    #[test]
    fn a_version_that_is_added_and_dropped_leaves_no_trace(
        first in subsequence(&BUMPS[..6], 0..3),
        (what, version) in select(&[
            ("cuda", "13.4"), ("cuda", "14.0"), ("cuda", "12.5"), ("cuda", "11.8"),
            ("python", "3.14"), ("python", "3.11"),
        ]),
    ) {
        let shore = Shore::new();
        for bump in first {
            shore.edits(&format!("bump {bump}"));
        }
        shore.render("");
        let before = shore.checkouts();
        for option in ["--add", "--drop"] {
            shore.edits(&format!("bump {what} {option} {version}"));
            prop_assert!(!shore.render("").is_empty());
        }
        prop_assert_eq!(shore.checkouts(), before);
    }
}
