//! What the text output groups, counts and leaves out, and that the other formats stay whole.

use crate::common::shipped_manifest;
use crate::shore::{MANIFEST, Shore};

/// More differences and changed files than are listed, and one true mistake in the last repo.
fn drifted() -> Shore {
    let shore = Shore::new();
    let mention = "elsewhere: [{files: ci/*, text: \"image:{release}\"}]\npins:\n";
    shore.edit(MANIFEST, "pins:\n", mention);
    for (repo, number) in
        ["tide", "reef"].into_iter().flat_map(|repo| (0..6).map(move |n| (repo, n)))
    {
        shore.write(&format!("{repo}/ci/{number}.env"), "image:26.08\n");
    }
    shore.edit("reef/recipe/recipe.yaml", "cython >=3.1", "cython >=3.1\n    - ${{ nowhere }}");
    shore
}

#[test]
fn drift_is_a_line_for_each_repo_after_what_needs_a_person() {
    let shore = drifted();
    insta::assert_snapshot!(shore.recipegen("lint --workspace .").stdout);
    let listed = |format: &str, part: &str| {
        shore.recipegen(&format!("lint --workspace . {format}")).stdout.matches(part).count()
    };
    assert_eq!(listed("--verbose", "warning[manifest-drift]"), 12);
    assert_eq!(listed("--format github", "title=manifest-drift"), 12);
    assert_eq!(listed("--format json", "\"manifest-drift\""), 12);
}

#[test]
fn many_changed_files_are_a_count_for_each_repo() {
    let counted = drifted().recipegen("render --workspace .").expect_code(0).stdout;
    assert_eq!(counted, "tide: 6 files updated\nreef: 6 files updated\n");
    let listed = drifted().recipegen("render --workspace . --verbose").stdout;
    assert_eq!(listed.lines().filter(|line| line.starts_with("updated ")).count(), 12);
}

#[test]
fn steps_with_one_cause_share_their_help_and_none_is_dropped() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "\">=2.0,<3.0\"", "{cuda: {12: \">=2.0,<3.0\", 13: todo}}");
    let steps = shore.json("render --workspace .").findings("manual-step");
    let text = shore.recipegen("render --workspace .").stderr;
    assert!(steps.len() > 3, "{text}");
    for step in &steps {
        let [file, message] = ["file", "message"].map(|key| step[key].as_str().unwrap());
        assert!(text.contains(&format!("\n  {file}:{}: {message}\n", step["line"])), "{text}");
    }
    assert_eq!(text.matches("in place of `todo`").count(), 1, "{text}");
    assert!(text.ends_with(&format!("; {} steps left to a person\n", steps.len())), "{text}");
}

#[test]
fn a_changed_matrix_is_one_line() {
    let bump = |options: &str| {
        let shore = Shore::new();
        shore.write(MANIFEST, shipped_manifest());
        shore.recipegen(&format!("bump python --add 3.15 --drop 3.11 {options}")).expect_code(0)
    };
    let brief = bump("");
    assert_eq!(brief.stdout.matches("rows of the matrix").count(), 3, "{}", brief.stdout);
    assert!(!brief.stdout.contains("ARCH"), "{}", brief.stdout);
    assert!((brief.stdout + &brief.stderr).lines().count() <= 30);
    for whole in ["--verbose", "--format json"] {
        assert!(bump(whole).stdout.matches("ARCH").count() > 40, "{whole}");
    }
}

#[test]
fn a_repo_without_packages_or_checkout_is_named_only_when_files_change() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "repos:\n", "repos:\n  workflows: {github: o/workflows}\n");
    let quiet = shore.recipegen("render --workspace .").stderr;
    assert!(!quiet.contains("workflows"), "{quiet}");
    assert_eq!(shore.json("render --workspace .").findings("repo-left-out").len(), 1);
    assert!(shore.recipegen("render --workspace . --verbose").stderr.contains("repo-left-out"));
    shore.edits("bump pin numpy --floor 2.1");
    let changed = shore.recipegen("render --workspace .").stderr;
    assert!(changed.ends_with("; no checkout of workflows\n"), "{changed}");
}

#[test]
fn lines_that_end_in_a_carriage_return_are_reported_or_named_as_the_cause() {
    let bump = |manifest: &str, end: &str| {
        let shore = Shore::new();
        shore.write(MANIFEST, manifest.replace('\n', end));
        shore.recipegen("bump python --add 3.15")
    };
    let small = Shore::new().read(MANIFEST);
    let (clean, odd) = (bump(&small, "\n"), bump(&small, "\r").expect_code(0));
    assert_eq!((odd.stdout, odd.stderr), (clean.stdout, clean.stderr));
    let refusal = bump(&shipped_manifest(), "\r").expect_code(2).stderr;
    assert!(refusal.contains("save the file with LF or CRLF line ends"), "{refusal}");
}
