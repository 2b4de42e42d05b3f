//! On seeded random files: a patch is idempotent, and changes no byte outside the entries it owns.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use crate::case::{Case, DEPENDENCIES, META, PYPROJECT, RECIPE};

/// The names that a manifest may speak of. Every other entry is the file's own.
const OWNED: [&str; 4] = ["attrs", "numpy", "old", "zarr"];
const OTHERS: [&str; 4] = ["blas", "numpydoc", "older", "xz"];

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    comment_above: bool,
    comment_after: &'static str,
}

#[derive(Clone, Debug)]
struct Style {
    indent: usize,
    quote: &'static str,
    line_end: &'static str,
    bom: &'static str,
    has_last_line_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wish {
    Silent,
    Run,
    Drop,
}

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    // One entry always stays, so that the list is never emptied.
    let names = (subsequence(&OWNED, 0..=4), subsequence(&OTHERS, 1..=4));
    let names = names.prop_map(|(owned, others)| [owned, others].concat()).prop_shuffle();
    let looks =
        (select(&["", ">=1", " >=1.5,<2", " >=2"]), any::<bool>(), select(&["", "  # é", " #: -"]));
    (names, vec(looks, 8)).prop_map(|(names, looks)| {
        let entry = |(name, (spec, comment_above, comment_after))| Entry {
            text: format!("{name}{spec}"),
            comment_above,
            comment_after,
        };
        names.into_iter().zip(looks).map(entry).collect()
    })
}

fn style() -> impl Strategy<Value = Style> {
    (
        0..=4usize,
        select(&["", "'", "\""]),
        select(&["\n", "\r\n"]),
        select(&["", "\u{feff}"]),
        any::<bool>(),
    )
        .prop_map(|(indent, quote, line_end, bom, has_last_line_end)| Style {
            indent,
            quote,
            line_end,
            bom,
            has_last_line_end,
        })
}

/// A file that ends in a list of `entries`, or nearly so.
fn file(path: &str, entries: &[Entry], style: &Style) -> String {
    let (head, margin, tail) = match path {
        PYPROJECT => ("[project]\nname = 'a'\ndependencies = [\n", 0, "]\n"),
        DEPENDENCIES => (
            "files:\n  a: {output: pyproject, extras: {table: project}, includes: [run]}\n\
             dependencies:\n  run:\n    common:\n    - output_types: pyproject\n      packages:\n",
            6,
            "",
        ),
        _ => ("---\npackage: {name: a}\nrequirements:\n  run:\n", 2, ""),
    };
    let (margin, mut text) = (" ".repeat(margin + style.indent), head.to_owned());
    for Entry { text: entry, comment_above, comment_after } in entries {
        if *comment_above {
            text += &format!("\n{margin}# - a comment\n");
        }
        text += &match (path, style.quote) {
            (PYPROJECT, "") => format!("{margin}\"{entry}\",{comment_after}\n"),
            (PYPROJECT, quote) => format!("{margin}{quote}{entry}{quote},{comment_after}\n"),
            (_, quote) => format!("{margin}- {quote}{entry}{quote}{comment_after}\n"),
        };
    }
    text += tail;
    let text = if style.has_last_line_end { &text } else { text.trim_end() };
    format!("{}{}", style.bom, text.replace('\n', style.line_end))
}

fn names(line: &str, name: &str) -> bool {
    line.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == name)
}

fn check(path: &str, entries: &[Entry], style: &Style, wishes: &[Wish]) {
    let having = |wish| {
        OWNED.iter().zip(wishes).filter(move |(_, other)| **other == wish).map(|(name, _)| *name)
    };
    let run: Vec<_> = having(Wish::Run).map(|name| format!("{name} >=2")).collect();
    let drop: Vec<_> = having(Wish::Drop).collect();
    let format = if path.starts_with("recipe") {
        "conda: {recipe: recipe}"
    } else {
        "wheel: {path: python}"
    };
    let sandbox =
        Case::new("", &format!("a: {{kind: pure, run: {run:?}, drop: {drop:?}, {format}}}"))
            .file(PYPROJECT, " [project]\n name = 'a'")
            .sandbox();
    let (before, path) = (file(path, entries, style), format!("demo/{path}"));
    sandbox.write(&path, &before);
    sandbox.recipegen("render --checkout demo").expect_code(0);
    let after = sandbox.read(&path);
    sandbox.recipegen("render --checkout demo --check").expect_code(0);

    let unowned = |text: &str| {
        let is_owned =
            |line: &&str| having(Wish::Run).chain(having(Wish::Drop)).any(|name| names(line, name));
        // The last line gets its end when another follows it.
        let ended = if text.ends_with('\n') {
            text.to_owned()
        } else {
            format!("{text}{}", style.line_end)
        };
        ended.split_inclusive('\n').filter(|line| !is_owned(line)).collect::<String>()
    };
    assert_eq!(unowned(&after), unowned(&before));
    assert_eq!(after.matches('\n').count(), after.matches(style.line_end).count());
    assert!(drop.iter().all(|name| !names(&after, name)), "{after}");
    for name in having(Wish::Run) {
        let lines: Vec<_> = after.lines().filter(|line| names(line, name)).collect();
        assert!(matches!(lines[..], [line] if line.contains(">=2")), "{after}");
        let comment = |text: &str| {
            Some(text.lines().find(|line| names(line, name))?.split_once('#')?.1.to_owned())
        };
        assert_eq!(comment(&after), comment(&before));
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_patch_is_minimal_and_idempotent(
        path in select(&[RECIPE, META, PYPROJECT, DEPENDENCIES]),
        entries in entries(),
        style in style(),
        wishes in vec(select(&[Wish::Silent, Wish::Run, Wish::Drop]), OWNED.len()),
    ) {
        check(path, &entries, &style, &wishes);
    }
}
