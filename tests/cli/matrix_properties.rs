//! Random axes and constraints, with the allowed rows listed by brute force as the judge.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::Sandbox;
use crate::manifest;
use crate::matrix::{Row, has, rows};

const AXES: [&str; 4] = ["CUDA_VER", "PY_VER", "C", "D"];

/// If the first axis has the first value, the second must be at least the second value.
type Constraint = (usize, usize, usize, usize);

fn allowed(sizes: &[usize], constraints: &[Constraint]) -> Vec<Vec<usize>> {
    let all = sizes.iter().fold(vec![Vec::new()], |rows, size| {
        rows.iter()
            .flat_map(|row| (0..*size).map(move |value| [&row[..], &[value]].concat()))
            .collect()
    });
    all.into_iter()
        .filter(|row| {
            constraints.iter().all(|&(one, is, other, least)| row[one] != is || row[other] >= least)
        })
        .collect()
}

fn numbers(row: &Row) -> Vec<usize> {
    AXES.iter().map(|axis| row[*axis].parse().unwrap()).collect()
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_row_breaks_a_constraint_and_no_required_row_is_missing(
        sizes in prop::collection::vec(2..5usize, 4),
        picks in prop::collection::vec((0..4usize, 0..4usize, 1..4usize, 0..4usize), 0..4),
        extra in 0..4usize,
    ) {
        let constraints: Vec<Constraint> = picks.iter().map(|&(one, is, step, least)| (one, is % sizes[one], (one + step) % 4, least % sizes[(one + step) % 4])).collect();
        let axes: Vec<_> = AXES.iter().zip(&sizes).map(|(name, size)| format!("{name}: {:?}", Vec::from_iter(0..*size))).collect();
        let written: Vec<_> = constraints.iter().map(|&(one, is, other, least)| format!("{{if: {{{}: {is}}}, then: {{{}: '>={least}'}}}}", AXES[one], AXES[other])).collect();
        let top = format!("matrix:\n  axes: {{{}}}\n  constraints: [{}]\n  matrices:\n    m: {{jobs: {{pull-request: 8, nightly: {}}}}}", axes.join(", "), written.join(", "), 8 + extra);
        let sandbox = Sandbox::with_manifest(&manifest(&top, "a: {}"));
        let allowed = allowed(&sizes, &constraints);

        let is_possible = (0..4).all(|axis| (0..sizes[axis]).all(|value| allowed.iter().any(|row| row[axis] == value)));
        let output = sandbox.recipegen("matrix --update --format json").expect_code(if is_possible { 0 } else { 2 });
        if !is_possible {
            prop_assert_eq!(output.rules(), ["invalid-matrix"]);
            return Ok(());
        }
        let (pull_request, nightly) = (rows(&sandbox, "m"), rows(&sandbox, "m --type nightly"));
        prop_assert_eq!(nightly.len(), allowed.len().min(8 + extra));
        prop_assert!(nightly.iter().all(|row| allowed.contains(&numbers(row))) && pull_request.iter().all(|row| nightly.contains(row)));
        let chosen: Vec<_> = pull_request.iter().map(numbers).collect();
        prop_assert!((0..4).all(|axis| (0..sizes[axis]).all(|value| chosen.iter().any(|row| row[axis] == value))));
        prop_assert!(chosen.contains(allowed.iter().min().unwrap()) && chosen.contains(allowed.iter().max().unwrap()));
        let pythons = |cuda: usize| allowed.iter().filter(move |row| row[0] == cuda).map(|row| row[1]);
        for (cuda, python) in [(0, pythons(0).max()), (sizes[0] - 1, pythons(sizes[0] - 1).min())] {
            let corner = format!("CUDA_VER={cuda} PY_VER={}", python.unwrap());
            prop_assert!(has(&pull_request, &corner), "{}", corner);
        }
    }
}
