//! Commit messages that people have amended.

use crate::operator::BRANCH;
use crate::stand_in::StandIn;

const OPEN: &str = "open --repo low --execute";

/// Opens a campaign titled "First", and lets a person rewrite its commit's message.
fn amended(rewrite: impl Fn(String) -> String) -> StandIn {
    let forge = StandIn::unpaced();
    forge.pr(&format!("{OPEN} --title First")).expect_code(0);
    forge.in_clone(&forge.url("acme/low"), BRANCH, |git| {
        git(&["commit", "--amend", "--message", &rewrite(git(&["log", "-1", "--format=%B"]))]);
    });
    forge
}

fn message(forge: &StandIn) -> String {
    forge.git(&["-C", "forge/acme/low", "log", "-1", "--format=%B", BRANCH])
}

#[test]
fn a_persons_subject_body_and_trailers_outlast_each_new_commit() {
    const WORDS: &str = "Better\n\n# Why\nBecause.\n\n";
    const AUTHOR: &str = "\nCo-authored-by: Person <person@example.invalid>";
    let forge = amended(|old| old.replace("First\n\n", WORDS) + AUTHOR);
    let open = format!("{OPEN} --title First");
    assert_eq!(forge.table(&open, "action"), ["low unchanged"]);
    for (from, to) in [("[liblow.so", "[libone.so"), ("libone.so", "libtwo.so")] {
        forge.sandbox.edit("repos.yaml", from, to);
        assert_eq!(forge.table(&open, "push"), ["low true"]);
        let message = message(&forge);
        assert!(message.starts_with(WORDS) && message.ends_with(AUTHOR), "{message}");
        assert_eq!(message.matches("Recipegen-Tree").count(), 1, "{message}");
    }
    assert_eq!(forge.history(&forge.url("acme/low"), BRANCH), ["Better", "Start"]);
}

#[test]
fn a_subject_that_nobody_reworded_follows_the_title() {
    let forge = amended(|old| old.replace("First\n\n", "First\n\nBecause.\n\n"));
    assert_eq!(forge.table(&format!("{OPEN} --title Second"), "detail"), ["low title"]);
    forge.change_low();
    forge.pr(OPEN).expect_code(0);
    assert!(message(&forge).starts_with("Second\n\nBecause.\n\n"), "{}", message(&forge));
}

#[test]
fn a_message_without_the_trailers_keeps_its_commit_and_leaves_a_step() {
    let forge = amended(|_| "All mine".to_owned());
    assert_eq!(forge.table(OPEN, "action"), ["low unchanged"]);
    forge.change_low();
    assert_eq!(forge.table(OPEN, "push draft"), ["low true true"]);
    assert_eq!(forge.history(&forge.url("acme/low"), BRANCH), ["First", "All mine", "Start"]);
    assert!(forge.body(0).contains("no longer asks for"), "{}", forge.body(0));
    assert_eq!(forge.table(OPEN, "action"), ["low unchanged"]);
}
