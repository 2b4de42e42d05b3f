//! A random `dependencies.yaml`, with the two wheels that it feeds.

use std::collections::BTreeMap;

use super::Checkout;
use super::dice::Dice;
use super::wishes::{EXTRA, NAMES};
use crate::case::DEPENDENCIES;

const SPECS: [&str; 8] =
    ["", ">=1", ">=1.5,<2", ">=2.0,<3", "==1.5.*", "<3", " >= 1.5, < 2", "~=1.5"];
const OUTPUTS: [&str; 6] = [
    "[conda, requirements, pyproject]",
    "[conda, requirements, pyproject]",
    "[requirements, pyproject]",
    "pyproject",
    "conda",
    "requirements",
];
const MARKERS: [&str; 4] = [
    "platform_machine == 'x86_64'",
    "platform_machine != 'x86_64'",
    "sys_platform == 'linux'",
    "python_version >= '3.12'",
];
const SELECTORS: [&[&str]; 7] = [
    &["{cuda: \"12.*\"}"],
    &["{cuda: \"12.*\"}", "{cuda: \"13.*\"}"],
    &["{cuda: \"1[23].?\", arch: aarch64}", "{cuda: \"1[!2].*\"}"],
    &["{arch: x86_64}"],
    &["{cuda: \"12.*\", cuda_suffixed: \"true\"}", "{cuda: \"13.*\", cuda_suffixed: \"true\"}"],
    &["{flavor: big}"],
    &["{dependencies: oldest}"],
];

struct Writer<'a> {
    dice: &'a mut Dice,
    /// The entries that have an anchor, by name.
    anchored: Vec<&'static str>,
    has_anchored_list: bool,
}

impl Writer<'_> {
    fn entry(&mut self, name: &'static str, is_for_conda: bool, is_oldest: bool) -> String {
        let spec = self.dice.pick(&SPECS);
        match self.dice.within(0..=9) {
            _ if is_oldest => format!("{name}==1.0.*"),
            0..=2 if self.anchored.contains(&name) => format!("*{name}"),
            0..=2 => {
                self.anchored.push(name);
                format!("&{name} {name}{spec}")
            }
            3 if !is_for_conda => format!("{name}{spec}; {}", self.dice.pick(&MARKERS)),
            4 if !is_for_conda => format!("{name}[{}]{spec}", self.dice.pick(&[EXTRA, "io"])),
            5 if !is_for_conda => format!("{}{spec}", name.to_uppercase()),
            6 => format!("{name}{spec}  # why"),
            _ => format!("{name}{spec}"),
        }
    }

    /// A `packages` key at `margin`, with most of `names`.
    fn packages(
        &mut self,
        margin: &str,
        names: &[&'static str],
        outputs: &str,
        selector: &str,
    ) -> String {
        let is_oldest = selector.contains("oldest");
        let may_be_shared = !is_oldest && self.dice.one_in(6);
        if may_be_shared && self.has_anchored_list {
            return format!("{margin}packages: *usual\n");
        }
        self.has_anchored_list |= may_be_shared;
        if !may_be_shared && !is_oldest && !selector.is_empty() && self.dice.one_in(6) {
            let entry = |name: &&str| format!("{name}{}", self.dice.pick(&SPECS));
            return format!("{margin}packages: {:?}\n", Vec::from_iter(names.iter().map(entry)));
        }
        let mut text = format!("{margin}packages:{}\n", if may_be_shared { " &usual" } else { "" });
        for name in names {
            if may_be_shared || selector.is_empty() || !self.dice.one_in(5) {
                let entry = self.entry(name, may_be_shared || outputs.contains("conda"), is_oldest);
                text += &format!("{margin}  - {entry}\n");
            }
        }
        text
    }

    fn group(&mut self, key: &str, names: &[&'static str]) -> String {
        let (common, specific) = names.split_at(self.dice.within(0..=names.len()));
        let mut text = format!("  {key}:\n");
        if !common.is_empty() {
            let outputs = self.dice.pick(&OUTPUTS);
            text += &format!("    common:\n      - output_types: {outputs}\n");
            text += &self.packages(&" ".repeat(8), common, outputs, "");
            if key.starts_with("run") && !text.ends_with("*usual\n") {
                text += &format!("          - only-in-{}\n", key.replace('_', "-"));
            }
        }
        if !specific.is_empty() {
            let outputs = self.dice.pick(&OUTPUTS);
            text += &format!("    specific:\n      - output_types: {outputs}\n        matrices:\n");
            let selectors = self.dice.pick(&SELECTORS);
            // Only a group that no wheel has yet can do without a fallback.
            let lacks_fallback = key.starts_with("depends_on") && selectors == SELECTORS[1];
            for selector in selectors.iter().chain((!lacks_fallback).then_some(&"null")) {
                text += &format!("          - matrix: {selector}\n");
                text += &self.packages(&" ".repeat(12), specific, outputs, selector);
            }
        }
        text
    }
}

fn pyproject(name: &str, has_matrix_entry: bool) -> String {
    format!(
        "[project]\nname = \"{name}\"\ndependencies = [\n] # Written by `rapids-dependency-file-generator`.\n\n\
         [tool.scikit-build]\nwheel.packages = [\"{name}\"]\n\n\
         [tool.rapids-build-backend]\nbuild-backend = \"scikit_build_core.build\"\n\
         dependencies-file = \"../../dependencies.yaml\"\n{}",
        if has_matrix_entry { "matrix-entry = \"cuda_suffixed=true\"\n" } else { "" }
    )
}

pub fn random(dice: &mut Dice) -> Checkout {
    let mut writer = Writer { dice, anchored: Vec::new(), has_anchored_list: false };
    let names = writer.dice.some(&NAMES, 5..=5);
    let (shared, spare) = (format!("depends_on_{}", names[0]), format!("depends_on_{}", names[1]));
    let groups = [
        ("run_a", writer.dice.some(&names[1..], 1..=2)),
        ("run_b", writer.dice.some(&names[1..], 1..=2)),
        ("base", writer.dice.some(&NAMES, 1..=2)),
        ("tools", writer.dice.some(&NAMES, 1..=3)),
        (&shared, vec![names[0]]),
        (&spare, vec![names[1]]),
    ];
    let texts: Vec<_> = groups.iter().map(|(key, names)| writer.group(key, names)).collect();
    let has_fallback = !texts[4].contains("matrices") || texts[4].contains("matrix: null");
    let optional = if has_fallback { vec!["base", &shared] } else { vec!["base"] };
    let mut with = |own: &'static str, others: &[_]| {
        [vec![own], writer.dice.some(others, 0..=others.len())].concat()
    };
    let mut includes = BTreeMap::from([
        ("a", with("run_a", &optional)),
        ("b", with("run_b", &optional)),
        ("extra", with("tools", &["base"])),
        ("environment", with("tools", &["base", "run_a", "run_b", &shared])),
        ("tests", with("tools", &["base", "run_a"])),
        ("unwritten", vec!["base", &shared, &spare]),
    ]);
    let alias = dice.pick(&[Some("b"), Some("tests"), None, None, None, None]);
    if let Some(key) = alias {
        let groups = includes.insert(key, includes["a"].clone()).unwrap();
        includes.entry("unwritten").or_default().push(groups[0]);
    }
    let (mut text, mut files) = ("files:\n".to_owned(), BTreeMap::new());
    for (key, groups) in &includes {
        let settings = match *key {
            "a" | "b" => {
                let has_matrix_entry = !dice.one_in(4);
                files.insert(format!("python/{key}/pyproject.toml"), pyproject(key, has_matrix_entry));
                let matrix = if has_matrix_entry { "" } else { "\n    matrix: {flavor: [big]}" };
                format!("pyproject\n    pyproject_dir: python/{key}\n    extras: {{table: project}}{matrix}")
            }
            "extra" => "pyproject\n    pyproject_dir: python/a\n    \
                        extras: {table: project.optional-dependencies, key: test}"
                .to_owned(),
            "environment" => {
                "conda\n    matrix: {cuda: [\"12.9\", \"13.3\"], arch: [x86_64, aarch64]}".to_owned()
            }
            "tests" => "requirements\n    matrix: {cuda: [\"12.9\", \"13.3\"], dependencies: [oldest, latest]}"
                .to_owned(),
            _ => "none".to_owned(),
        };
        let list = match dice.one_in(4) {
            true => format!(" [{}]\n", groups.join(", ")),
            false => format!("\n      - {}\n", groups.join("\n      - ")),
        };
        let list = match alias {
            Some(_) if *key == "a" => format!(" &groups{list}"),
            Some(alias) if *key == alias => " *groups\n".to_owned(),
            _ => list,
        };
        text += &format!("  {key}:\n    output: {settings}\n    includes:{list}");
    }
    files.insert(DEPENDENCIES.to_owned(), format!("{text}dependencies:\n{}", texts.concat()));
    let sharers = |groups: &[&str]| {
        let shares = |wheel: &&str| includes[wheel].iter().any(|group| groups.contains(group));
        ["a", "b"].into_iter().filter(shares).collect()
    };
    let shared_with = includes.iter().map(|(key, groups)| (*key, sharers(groups))).collect();
    Checkout { files, packages: vec!["a", "b"], shared_with }
}
