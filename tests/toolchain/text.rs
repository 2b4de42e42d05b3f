//! Text stays text: what a manifest says in any free-text field comes back from the real readers
//! of the generated files, or the manifest is refused.

use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::builders::{Builder, Target};
use crate::common::{Sandbox, project, run};

const PIECES: [&str; 44] = [
    "\"",
    "'",
    "\n",
    "\t",
    " ",
    "#",
    " # note",
    "# [linux]",
    " # [win]",
    "{{ x }}",
    "${{ x }}",
    "{% if x %}",
    "{# x #}",
    "{",
    "}",
    "}}",
    "%}",
    "$",
    "$(id)",
    "`id`",
    "${HOME}",
    "\\",
    "\\n",
    "\\u0041",
    "é",
    "名",
    "🦀",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    ": ",
    "- ",
    "[a, b]",
    "*a",
    "&a",
    "!a",
    "=",
    "%",
    "true",
    "null",
    "007",
    "1.10",
    "package:",
    "word",
];
const MIXED_TEXTS: usize = 120;

/// Each field, with a harmless value.
const FIELDS: [(&str, &str); 14] = [
    ("summary", "plain"),
    ("license", "MIT"),
    ("homepage", "https://example.com/"),
    ("command", "plain"),
    ("set", "plain"),
    ("forward", "plain"),
    ("variant", "plain"),
    ("reason", "plain"),
    ("recipe", "plain"),
    ("script", "plain"),
    ("wheel", "plain"),
    ("folder", "plain"),
    ("install_dir", "plain"),
    ("packages", "plain"),
];
/// One of the few variants that rattler-build reports though no recipe uses it.
const VARIANT: &str = "channel_targets";

/// The text of each field of one package.
type Case = BTreeMap<&'static str, String>;

/// Each piece alone, then mixtures from a fixed seed.
fn texts() -> Vec<String> {
    let mixtures = prop::collection::vec(prop::sample::select(&PIECES[..]), 2..5);
    let mut runner = TestRunner::deterministic();
    let mixed =
        (0..MIXED_TEXTS).map(|_| mixtures.new_tree(&mut runner).unwrap().current().concat());
    PIECES.map(str::to_owned).into_iter().chain(mixed).collect()
}

/// A manifest with an environment block and a repo for each case, each on one line.
fn manifest(cases: &[Case]) -> String {
    // JSON is YAML, once the line ends that only YAML knows are escaped.
    let line = |name: String, value: Value| {
        format!("  {name}: {value}\n").replace('\u{85}', "\\N").replace('\u{2028}', "\\L")
    };
    let (mut environments, mut repos) = (String::new(), String::new());
    for (index, case) in cases.iter().enumerate() {
        let name = format!("p{index}");
        let block = json!({"set": {"SET": case["set"]}, "forward": {"FORWARD": case["forward"]}});
        environments += &line(name.clone(), block);
        let package = json!({
            "summary": case["summary"], "license": case["license"], "homepage": case["homepage"],
            "bundled": ["libp.so"],
            "conda": {
                "recipe": case["recipe"], "script": format!("{}.sh", case["script"]), "env": [name],
                "compilers": [], "variants": {VARIANT: [case["variant"]]},
                "tests": {"commands": [case["command"], "last"]},
            },
            "wheel": {
                "path": case["wheel"], "packages": [case["packages"]],
                "install_dir": format!("in/{}", case["install_dir"]),
            },
            "loader": {
                "folder": case["folder"],
                "preload": [{"soname": "librt.so.1", "global": case["reason"]}],
            },
        });
        repos += &line(name.clone(), json!({"packages": {&name: package}}));
    }
    format!("environments:\n{environments}repos:\n{repos}schema: 1\nrelease: '1.0'\n")
}

/// The texts that the tool takes in `field`. It must refuse the others at their own lines.
fn accepted(field: &'static str) -> Vec<String> {
    let harmless = Case::from(FIELDS.map(|(field, value)| (field, value.to_owned())));
    let mut texts = texts();
    loop {
        let with =
            |text: &String| harmless.clone().into_iter().chain([(field, text.clone())]).collect();
        let cases: Vec<Case> = texts.iter().map(with).collect();
        let output = Sandbox::with_manifest(&manifest(&cases)).recipegen("lint --format json");
        if output.code == Some(0) {
            return texts;
        }
        let findings = output.expect_code(2).json()["findings"].take();
        let lines =
            findings.as_array().unwrap().iter().map(|finding| finding["line"].as_u64().unwrap());
        // Each case has a line among the environments, and one among the repos.
        let refused: HashSet<_> =
            lines.map(|line| (line as usize - 2) % (cases.len() + 1)).collect();
        let kept = texts.into_iter().enumerate().filter(|(index, _)| !refused.contains(index));
        texts = kept.map(|(_, text)| text).collect();
        assert!(texts.len() < cases.len(), "{findings}");
    }
}

/// Packages that have an accepted text in every field, and all of those texts between them.
fn cases() -> Vec<Case> {
    let accepted = FIELDS.map(|(field, harmless)| {
        let mut texts = accepted(field);
        assert!(texts.len() >= 10, "`{field}` takes only {texts:?}");
        texts.push(harmless.to_owned());
        (field, texts)
    });
    let count = accepted.iter().map(|(_, texts)| texts.len()).max().unwrap();
    let case = |index: usize| {
        accepted.each_ref().map(|(field, texts)| (*field, texts[index % texts.len()].clone()))
    };
    (0..count).map(case).map(Case::from).collect()
}

fn rendered(cases: &[Case]) -> Sandbox {
    let sandbox = Sandbox::with_manifest(&manifest(cases));
    sandbox.recipegen("render").expect_code(0);
    sandbox
}

/// Gathers every difference, so that one run shows them all.
#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn compare(&mut self, what: &str, read: impl Into<Value>, written: &str) {
        let read = read.into();
        if read.as_str().unwrap_or_default() != written {
            self.0.push(format!("{what}: wrote {written:?}, read {read}"));
        }
    }

    #[track_caller]
    fn expect_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

#[test]
fn yaml_toml_and_python_read_the_text_back() {
    let cases = cases();
    let sandbox = rendered(&cases);
    let mut python = sandbox.command("python3");
    python.arg(project("tests/toolchain/read_wheel_files.py")).arg("out");
    let wheels = run(&mut python).expect_code(0).json();
    let mut differences = Differences::default();
    for (index, case) in cases.iter().enumerate() {
        let yaml = |file: &str| -> Value {
            serde_yaml::from_str(&sandbox.read(&format!("out/p{index}/{}/{file}", case["recipe"])))
                .unwrap()
        };
        let (recipe, variants) = (yaml("recipe.yaml"), yaml("conda_build_config.yaml"));
        let (script, wheel) = (&recipe["build"]["script"], &wheels[format!("p{index}")]);
        let mut compare =
            |field, read: &Value, written: &str| differences.compare(field, read.clone(), written);
        for field in ["summary", "license", "homepage"] {
            compare(field, &recipe["about"][field], case[field].trim());
        }
        compare("command", &recipe["tests"][0]["script"][0], &case["command"]);
        compare("set", &script["env"]["SET"], &case["set"]);
        compare("script", &script["file"], &format!("{}.sh", case["script"]));
        compare("variant", &variants[VARIANT][0], &case["variant"]);
        compare("install_dir", &wheel["install_dir"], &format!("in/{}", case["install_dir"]));
        for field in ["license", "packages", "folder"] {
            compare(field, &wheel[field], &case[field]);
        }
        // A comment is wrapped, so only its words are kept.
        let words: Vec<_> = case["reason"].split_whitespace().collect();
        compare("reason", &wheel["reason"], &words.join(" "));
    }
    differences.expect_none();
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_builders_read_the_text_back() {
    let mut differences = Differences::default();
    let mut cases = cases();
    for builder in Builder::ALL {
        if builder != Builder::CondaBuild {
            // rattler-build takes only an SPDX expression and a URL.
            for case in &mut cases {
                case.extend(
                    FIELDS[1..3].iter().map(|(field, value)| (*field, (*value).to_owned())),
                );
            }
        }
        let packages = builder.render(&rendered(&cases), Target::UNSET);
        for (index, case) in cases.iter().enumerate() {
            let package = &packages[&format!("p{index}")];
            let mut compare = |field: &str, read: Value, written: &str| {
                // The old rattler-build takes this word for no value, however it is quoted.
                if (builder, written) != (Builder::RattlerCache, "null") {
                    differences.compare(&format!("{builder:?}, {field}"), read, written);
                }
            };
            for field in ["summary", "license", "homepage"] {
                compare(field, json!(package.about.get(field)), case[field].trim());
            }
            compare("command", package.commands[0].clone(), &case["command"]);
            compare("set", json!(package.env.get("SET")), &case["set"]);
            compare("forward", json!(package.env.get("FORWARD")), &case["forward"]);
            compare("variant", package.variant[VARIANT].clone(), &case["variant"]);
            let script = match builder {
                Builder::CondaBuild => format!("bash -e \"${{RECIPE_DIR}}/{}.sh\"", case["script"]),
                _ => format!("{}.sh", case["script"]),
            };
            compare("script", package.script.clone(), &script);
        }
    }
    differences.expect_none();
}

#[test]
fn a_shell_reads_exported_values_back() {
    // The builders write each into an `export` line like this one, and escape nothing.
    let texts = ["set", "forward", "variant"].map(accepted).concat();
    let export = |text| format!("export VALUE=\"{text}\"; printenv VALUE\n");
    let script: String = texts.iter().map(export).collect();
    let output = run(Sandbox::new().command("bash").args(["-c", &script])).expect_code(0);
    assert_eq!(output.stdout.lines().collect::<Vec<_>>(), texts);
}
