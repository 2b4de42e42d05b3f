//! A random manifest: one that says nothing about its packages, after one to three edits.

use std::collections::BTreeMap;

use super::dice::Dice;

/// The dependencies that files and manifests choose from.
pub const NAMES: [&str; 5] = ["attrs", "dask", "numba", "scipy", "zarr"];
/// A library of the fleet, which no generated file has yet.
pub const LINK: &str = "libbase";
pub const EXTRA: &str = "fast";
pub const VARIABLE: &str = "JOBS";

/// A spec, and which of the versions in `meaning.py` it admits.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub text: &'static str,
    pub admits: &'static str,
    /// What an entry such as `==1.0.*` admits once it has moved to this spec's floor.
    pub oldest: &'static str,
}

const SPECS: [Spec; 3] = [
    Spec { text: ">=2.0,<3", admits: "2.0 2.5 2.5.1", oldest: "2.0" },
    Spec { text: ">=2.5", admits: "2.5 2.5.1 3.0 26.10", oldest: "2.5 2.5.1" },
    Spec { text: "==2.5.*", admits: "2.5 2.5.1", oldest: "2.5 2.5.1" },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Always,
    OnX86,
    OnCuda12,
}

#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub spec: Option<Spec>,
    pub when: When,
    pub has_extra: bool,
}

#[derive(Debug, Default)]
pub struct Package {
    pub run: BTreeMap<&'static str, Need>,
    pub drop: Vec<&'static str>,
    pub has_link: bool,
    pub cudart: Option<&'static str>,
}

#[derive(Debug)]
pub struct Wishes {
    pub manages_pins: bool,
    pub drops_oldest_python: bool,
    pub drops_cuda_12: bool,
    /// Whether every package gets a variable in its build script.
    pub sets_variable: bool,
    pub pins: BTreeMap<&'static str, Spec>,
    pub packages: BTreeMap<&'static str, Package>,
    are_wheels: bool,
}

impl Wishes {
    pub fn random(dice: &mut Dice, packages: &[&'static str], are_wheels: bool) -> Self {
        let mut wishes = Self {
            manages_pins: dice.one_in(2),
            drops_oldest_python: dice.one_in(3),
            drops_cuda_12: dice.one_in(5),
            sets_variable: !are_wheels && dice.one_in(3),
            pins: BTreeMap::new(),
            packages: packages.iter().map(|name| (*name, Package::default())).collect(),
            are_wheels,
        };
        for _ in 0..dice.within(1..=3) {
            wishes.edit(dice, packages);
        }
        wishes
    }

    fn edit(&mut self, dice: &mut Dice, packages: &[&'static str]) {
        let (name, spec) = (dice.pick(&NAMES), dice.pick(&SPECS));
        let when = dice.pick(&[When::Always, When::Always, When::OnX86, When::OnCuda12]);
        let has_extra = self.are_wheels && dice.one_in(5);
        let need = Need { spec: dice.pick(&[Some(spec), None]), when, has_extra };
        let (kind, cudart) = (dice.within(0..=9), dice.pick(&["static", "dynamic"]));
        for key in dice.some(packages, 1..=2) {
            let package = self.packages.get_mut(key).unwrap();
            match kind {
                0..=2 if !package.drop.contains(&name) => _ = package.run.insert(name, need),
                3 | 4 if !package.run.contains_key(name) => package.drop = vec![name],
                5 => package.has_link = true,
                6 if !self.are_wheels => package.cudart = Some(cudart),
                _ => _ = self.pins.insert(name, spec),
            }
        }
    }

    pub fn manifest(&self) -> String {
        let pins = self.pins.iter().map(|(name, spec)| format!("{name}: {:?}", spec.text));
        let words = [
            ("pins", self.manages_pins),
            ("python", self.drops_oldest_python),
            ("cuda", self.drops_cuda_12),
            ("blocks", self.sets_variable),
        ];
        let managed = words.iter().filter(|(_, is_managed)| *is_managed).map(|(word, _)| word);
        let top = [
            format!("manage: {:?}", Vec::from_iter(managed)),
            format!("cuda: {:?}", &["12.9", "13.3"][usize::from(self.drops_cuda_12)..]),
            format!(
                "python: {:?}",
                &["3.11", "3.12", "3.13"][usize::from(self.drops_oldest_python)..]
            ),
            format!("pins: {{{}}}", pins.collect::<Vec<_>>().join(", ")),
            format!("external: {{{LINK}: {{release: fleet}}}}"),
        ]
        .join("\n");
        let lines = self.packages.iter().map(|(key, package)| self.line(key, package));
        crate::case::manifest(&top, &lines.collect::<Vec<_>>().join("\n"))
    }

    fn line(&self, key: &str, package: &Package) -> String {
        let entry = |(name, need): (&&str, &Need)| {
            let extra = if need.has_extra { format!("[{EXTRA}]") } else { String::new() };
            let when = match need.when {
                When::Always => "",
                When::OnX86 => ", when: {arch: x86_64}",
                When::OnCuda12 => ", when: {cuda: 12}",
            };
            let text = format!("{name}{extra} {}", need.spec.map_or("", |spec| spec.text));
            format!("{{name: {:?}{when}}}", text.trim())
        };
        let run: Vec<_> = package.run.iter().map(entry).collect();
        let format = match self.are_wheels {
            true => format!("wheel: {{path: python/{key}}}"),
            false if self.sets_variable => {
                format!("conda: {{recipe: recipe, settings: {{env: {{{VARIABLE}: '8'}}}}}}")
            }
            false => "conda: {recipe: recipe}".to_owned(),
        };
        format!(
            "{key}: {{kind: {}, {}links: [{}], run: [{}], drop: {:?}, {format}}}",
            if self.are_wheels { "extension" } else { "programs" },
            package.cudart.map(|cudart| format!("cudart: {cudart}, ")).unwrap_or_default(),
            if package.has_link { LINK } else { "" },
            run.join(", "),
            package.drop,
        )
    }
}
