//! Random recipes of both dialects, with their variant file.

use std::collections::BTreeMap;

use super::Checkout;
use super::dice::Dice;
use super::wishes::NAMES;
use crate::case::{META, RECIPE, VARIANTS};

/// Only entries for other platforms have this spec, so a search shows that they are untouched.
pub const FOREIGN_SPEC: &str = ">=0.1";
const SPECS: [&str; 8] =
    [">=1", ">=1.5,<2", ">=2.0,<3", "1.5.*", "<3", ">=1.5, <2", "<2|>=3", "~=1.5"];
const GPU: &str = "cuda_compiler_version != \"None\"";
/// `$FLAVOR` is not set when a builder reads the recipe, but the tool cannot know that.
const CONDITIONS: [&str; 11] = [
    "level == 2",
    "level == \"2\"",
    "x86_64",
    "aarch64",
    "linux",
    "linux and not aarch64",
    "cuda_major == \"12\"",
    "is_on",
    "is_off",
    GPU,
    "flavor == \"plain\"",
];

struct Writer<'a> {
    dice: &'a mut Dice,
    is_meta: bool,
    /// The variables that the recipe defines, each with its value.
    own: BTreeMap<String, &'static str>,
    /// The lines of each key of the variant file.
    variants: Vec<(String, String)>,
    /// The anchors so far, each with the name of its entry, or with none for a whole list.
    anchors: Vec<(String, Option<&'static str>)>,
    /// How many anchors the whole recipe has, so that each gets a name of its own.
    anchor_count: usize,
}

fn indented(text: &str, width: usize) -> String {
    text.lines().map(|line| format!("{}{line}\n", " ".repeat(width))).collect()
}

impl Writer<'_> {
    fn tag(&self, body: &str) -> String {
        format!("{}{{{{ {body} }}}}", if self.is_meta { "" } else { "$" })
    }

    fn variant(&mut self, key: String) -> String {
        if self.variants.iter().any(|(known, _)| *known == key) {
            return key;
        }
        let (spec, other) = (self.dice.pick(&SPECS), self.dice.pick(&SPECS));
        let has_anchor = self.variants.iter().any(|(_, lines)| lines.contains('&'));
        let lines = match self.dice.within(0..=4) {
            0 => format!("  - {spec:?}  # [x86_64]\n  - {other:?}  # [aarch64]\n"),
            1 | 2 if has_anchor => "  - *usual\n".to_owned(),
            1 | 2 => format!("  - &usual {spec:?}\n"),
            _ => format!("  - {spec:?}\n"),
        };
        self.variants.push((key.clone(), lines));
        key
    }

    fn literal(&mut self, name: &str) -> String {
        match self.dice.within(0..=5) {
            0 => name.to_owned(),
            1 => format!("{name} 1.5.* *cuda*"),
            _ => format!("{name} {}", self.dice.pick(&SPECS)),
        }
    }

    fn requirement(&mut self, name: &str) -> String {
        // Now and then two dependencies read one variable.
        let owner = if self.dice.one_in(6) { "common" } else { name };
        let (operator, variable) = match self.dice.within(0..=7) {
            0 => ("", self.variant(format!("{owner}_version"))),
            1 => {
                self.own.insert(format!("{owner}_spec"), self.dice.pick(&SPECS));
                ("", format!("{owner}_spec"))
            }
            2 => {
                self.own.insert(format!("{owner}_floor"), "1.5");
                (">=", format!("{owner}_floor"))
            }
            _ => return self.literal(name),
        };
        format!("{name} {operator}{}", self.tag(&variable))
    }

    fn conditional(&mut self, condition: &str, then: &str, otherwise: Option<&str>) -> String {
        let is_plain = !then.contains('{') && otherwise.is_none_or(|text| !text.contains('{'));
        let can_be_selector =
            !["is_o", "cuda_major", "flavor", "level"].iter().any(|word| condition.contains(word));
        let or_else = |format: &dyn Fn(&str) -> String| otherwise.map(format).unwrap_or_default();
        if is_plain && self.dice.one_in(3) && (!self.is_meta || otherwise.is_some()) {
            let rest = or_else(&|text| format!(" else {text:?}"));
            format!("- {}\n", self.tag(&format!("{then:?} if {condition}{rest}")))
        } else if !self.is_meta && self.dice.one_in(2) {
            format!(
                "- if: {condition}\n  then: {then}\n{}",
                or_else(&|text| format!("  else: {text}\n"))
            )
        } else if !self.is_meta {
            let rest = or_else(&|text| format!("  else:\n    - {text}\n"));
            format!("- if: {condition}\n  then:\n    - {then}\n{rest}")
        } else if can_be_selector && !self.dice.one_in(4) {
            let rest = or_else(&|text| format!("- {text}  # [not ({condition})]\n"));
            format!("- {then}  # [{condition}]\n{rest}")
        } else {
            let rest = or_else(&|text| format!("{{% else %}}\n- {text}\n"));
            format!("{{% if {condition} %}}\n- {then}\n{rest}{{% endif %}}\n")
        }
    }

    fn anchor(&mut self, name: Option<&'static str>) -> String {
        self.anchor_count += 1;
        self.anchors.push((format!("same{}", self.anchor_count), name));
        format!(" &same{}", self.anchor_count)
    }

    fn item(&mut self, name: &'static str) -> String {
        let anchor = self.anchors.iter().find(|(_, own)| *own == Some(name));
        match (self.dice.within(0..=11), anchor) {
            (0..=3, _) => {
                let (condition, then) = (self.dice.pick(&CONDITIONS), self.requirement(name));
                let otherwise = self.dice.one_in(3).then(|| self.requirement(name));
                self.conditional(condition, &then, otherwise.as_deref())
            }
            (4, _) => self.conditional("osx", &format!("{name} {FOREIGN_SPEC}"), None),
            (5..=8, Some((anchor, _))) => format!("- *{anchor}\n"),
            // rattler-build refuses anchors in a recipe.
            (5 | 6, None) if self.is_meta => {
                format!("-{} {}\n", self.anchor(Some(name)), self.requirement(name))
            }
            _ => format!("- {}{}\n", self.requirement(name), self.dice.pick(&["", "", "  # why"])),
        }
    }

    /// One condition around the items for several names, which may have conditions of their own.
    fn block(&mut self, names: &[&'static str]) -> String {
        let condition = self.dice.pick(&CONDITIONS);
        let items: String = names.iter().map(|name| self.item(name)).collect();
        match self.is_meta {
            // An anchor in a block that is left out would be missing for its aliases.
            true if items.contains('&') => items,
            true => format!("{{% if {condition} %}}\n{items}{{% endif %}}\n"),
            false => format!("- if: {condition}\n  then:\n{}", indented(&items, 4)),
        }
    }

    /// A key with its list, which starts with the lines of `first`.
    fn list(&mut self, key: &str, first: &str) -> String {
        let whole = self.anchors.iter().find(|(_, name)| name.is_none());
        if let Some((anchor, _)) = whole.filter(|_| key != "host" && self.dice.one_in(2)) {
            return format!("{key}: *{anchor}\n");
        }
        let is_anchored = self.is_meta && first.is_empty() && self.dice.one_in(4);
        let names = self.dice.some(&NAMES, 1..=3);
        if first.is_empty() && !is_anchored && self.dice.one_in(10) {
            let entries: Vec<_> = names.iter().map(|name| self.literal(name)).collect();
            // Without the comment, conda-build would take the brackets for a selector.
            return format!("{key}: {entries:?}  # short\n");
        }
        let items = match self.dice.one_in(5) {
            true => self.block(&names),
            false => names.iter().map(|name| self.item(name)).collect(),
        };
        let anchor = if is_anchored { self.anchor(None) } else { String::new() };
        format!("{key}:{anchor}\n{}", indented(&format!("{first}- zlib\n{items}"), 2))
    }

    /// An entry of the CUDA Toolkit, which a recipe with a CPU variant has under a condition.
    fn of_cuda(&mut self, text: &str, has_cpu_variant: bool) -> String {
        if has_cpu_variant { self.conditional(GPU, text, None) } else { format!("- {text}\n") }
    }

    fn build_lists(&mut self, has_cpu_variant: bool) -> String {
        let compiler = self.of_cuda(&self.tag("compiler(\"cuda\")"), has_cpu_variant);
        let mut first = String::new();
        if self.dice.one_in(2) {
            first = self.of_cuda("cuda-cudart-dev", has_cpu_variant);
        }
        format!("build:\n{}{}", indented(&compiler, 2), self.list("host", &first))
    }

    /// The `build`, `requirements` and tests of one package.
    fn package(&mut self, has_cpu_variant: bool) -> String {
        // conda-build parses each output on its own.
        self.anchors.clear();
        let mut lists = self.build_lists(has_cpu_variant);
        let mut first = String::new();
        if self.dice.one_in(3) {
            first = self.of_cuda("cuda-cudart", has_cpu_variant);
        }
        if self.dice.one_in(2) {
            first += &format!("- python >={}\n", self.tag("oldest"));
            self.own.insert("oldest".to_owned(), "3.11");
        }
        lists += &self.list("run", &first);
        if self.dice.one_in(3) {
            lists +=
                &self.list(if self.is_meta { "run_constrained" } else { "run_constraints" }, "");
        }
        let mut build = format!("build:\n  string: cuda{}\n", self.tag("cuda_compiler_version"));
        match (self.dice.one_in(4), self.is_meta) {
            (true, true) => build += "  ignore_run_exports_from:\n    - cuda-cudart-dev\n",
            (true, false) => lists += "ignore_run_exports:\n  by_name:\n    - cuda-cudart\n",
            _ => {}
        }
        let tests = match (self.dice.one_in(3), self.is_meta) {
            (true, true) => format!("test:\n{}", indented(&self.list("requires", ""), 2)),
            (true, false) => format!(
                "tests:\n  - script: [pytest]\n    requirements:\n{}",
                indented(&self.list("run", ""), 6)
            ),
            _ => String::new(),
        };
        format!("{build}requirements:\n{}{tests}", indented(&lists, 2))
    }

    fn outputs(&mut self, has_cpu_variant: bool) -> String {
        let has_shared_build = self.dice.one_in(2);
        let mut shared = String::new();
        if has_shared_build {
            shared = format!("requirements:\n{}", indented(&self.build_lists(has_cpu_variant), 2));
        }
        let mut text = match (self.is_meta, has_shared_build) {
            (true, _) => format!("package:\n  name: split\n  version: 1\n{shared}outputs:\n"),
            (false, false) => "recipe:\n  name: split\n  version: 1\noutputs:\n".to_owned(),
            (false, true) => format!(
                "recipe:\n  name: split\n  version: 1\noutputs:\n  - staging:\n      name: shared\n{}",
                indented(&shared, 4)
            ),
        };
        // In rattler-build, each output inherits the top level's script and tests.
        if !self.is_meta {
            let tests = indented(&self.list("run", ""), 6);
            text = format!(
                "build:\n  script:\n    content: make\ntests:\n  - script: [pytest]\n    requirements:\n{tests}{text}"
            );
        }
        for name in ["a", "b"] {
            text += &match (self.is_meta, has_shared_build) {
                (true, _) => format!("  - name: {name}\n"),
                (false, true) => format!("  - package:\n      name: {name}\n    inherit: shared\n"),
                (false, false) => format!("  - package:\n      name: {name}\n"),
            };
            text += &indented(&self.package(has_cpu_variant), 4);
        }
        text
    }

    fn definitions(&self) -> String {
        let (major, flavor) = match self.is_meta {
            true => ("cuda_compiler_version.split(\".\")[0]", "environ.get(\"FLAVOR\", \"plain\")"),
            false => (
                "${{ (cuda_compiler_version | split(\".\"))[0] }}",
                "${{ env.get(\"FLAVOR\", default=\"plain\") }}",
            ),
        };
        let fixed = [
            ("cuda_major", major),
            ("flavor", flavor),
            ("is_on", "true"),
            ("is_off", "false"),
            ("level", "2"),
        ];
        let own = self.own.iter().map(|(name, value)| (name.as_str(), format!("{value:?}")));
        let all = fixed.map(|(name, value)| (name, value.to_owned())).into_iter().chain(own);
        if self.is_meta {
            all.map(|(name, value)| format!("{{% set {name} = {value} %}}\n")).collect()
        } else {
            let lines: String = all.map(|(name, value)| format!("  {name}: {value}\n")).collect();
            format!("context:\n{lines}")
        }
    }
}

pub fn random(dice: &mut Dice, is_meta: bool) -> Checkout {
    let (has_cpu_variant, has_outputs) = (dice.one_in(3), dice.one_in(2));
    let mut writer = Writer {
        dice,
        is_meta,
        own: BTreeMap::new(),
        variants: Vec::new(),
        anchors: Vec::new(),
        anchor_count: 0,
    };
    let body = match has_outputs {
        true => writer.outputs(has_cpu_variant),
        false => format!("package:\n  name: a\n  version: 1\n{}", writer.package(has_cpu_variant)),
    };
    // The builders give a bare entry of `host` the variant of its own name.
    if writer.dice.one_in(4) {
        let name = writer.dice.pick(&NAMES);
        writer.variant(name.to_owned());
    }
    let mut variants = format!(
        "cuda_compiler:\n  - cuda-nvcc\ncuda_compiler_version:\n{}  - \"12.9\"\n  - \"13.3\"\n",
        if has_cpu_variant { "  - \"None\"\n" } else { "" }
    );
    variants.extend(writer.variants.iter().map(|(key, lines)| format!("{key}:\n{lines}")));
    let recipe = format!("{}\n{body}", writer.definitions());
    let files = [(if is_meta { META } else { RECIPE }, recipe), (VARIANTS, variants)];
    Checkout {
        files: files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect(),
        packages: if has_outputs { vec!["a", "b"] } else { vec!["a"] },
        shared_with: BTreeMap::new(),
    }
}
