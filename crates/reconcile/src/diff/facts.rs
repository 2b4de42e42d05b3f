//! What a fleet says of a package or a repo, as named facts that can be compared one by one.

use base::requirement::Amendment;
use indexmap::{IndexMap, IndexSet};

use base::credentials::redact;
use base::finding::list;
use base::packaging::Cudart;
use base::requirement::Format;
use fleet::model::{
    Closeness, Declaration, Fleet, Mention, OtherCuda, Package, Pins, Repo, UNDECIDED, Version,
};

/// How many names one phrase lists.
const MOST: usize = 12;

#[derive(PartialEq, Eq)]
enum Fact {
    Value(String),
    /// Names, each with what else there is to say of it, such as a version.
    Members(IndexMap<String, String>),
    /// Names whose order matters.
    Sequence(Vec<String>),
}

/// A fact's label, and the format that it holds in if it is one of a pair.
type Label = (&'static str, Option<Format>);

#[derive(Default)]
pub struct Facts(IndexMap<Label, Fact>);

fn value(value: Option<impl ToString>) -> Fact {
    Fact::Value(value.map_or("none".to_owned(), |value| value.to_string()))
}

/// A choice as the manifest spells it.
fn choice(choice: impl std::fmt::Debug) -> Fact {
    Fact::Value(format!("{choice:?}").to_lowercase())
}

fn names<T: ToString>(names: impl IntoIterator<Item = T>) -> Fact {
    Fact::Members(names.into_iter().map(|name| (name.to_string(), String::new())).collect())
}

fn requirements(requirements: &[Declaration]) -> Fact {
    let mut members = IndexMap::<_, IndexSet<_>>::new();
    for needed in requirements {
        let extras = needed.extras.join(",");
        let name = if extras.is_empty() {
            needed.name.clone()
        } else {
            format!("{}[{extras}]", needed.name)
        };
        let version = match &needed.version {
            Version::Unstated => String::new(),
            Version::Undecided => UNDECIDED.to_owned(),
            Version::Spec(spec) => spec.to_string(),
            Version::Consumer(Closeness::Version) => "(same version)".to_owned(),
            Version::Consumer(_) => "(same release)".to_owned(),
            Version::Producer(release) | Version::Named(release) => release.to_string(),
        };
        let when =
            if needed.when.is_always() { String::new() } else { format!(" ({})", needed.when) };
        members.entry(name).or_default().insert(format!("{version}{when}").trim().to_owned());
    }
    let joined = |(name, specs): (_, IndexSet<String>)| (name, Vec::from_iter(specs).join(" or "));
    Fact::Members(members.into_iter().map(joined).collect())
}

impl Facts {
    fn add(&mut self, label: &'static str, fact: Fact) {
        self.0.insert((label, None), fact);
    }

    fn add_each(&mut self, label: &'static str, fact: impl Fn(Format) -> Option<Fact>) {
        self.0.extend(
            Format::ALL
                .into_iter()
                .filter_map(|format| Some(((label, Some(format)), fact(format)?))),
        );
    }

    fn add_pins(&mut self, pins: &Pins) {
        self.add_each("pin list", |format| Some(requirements(&pins.requirements[format])));
        let rules = pins.all.iter().flat_map(|pin| pin.lists.iter().map(move |rule| (pin, rule)));
        let rule = |(pin, rule): (&fleet::model::Pin, &fleet::model::ListRule)| {
            let choices = rule
                .choices
                .iter()
                .flat_map(|choices| choices.conda.iter().chain(&choices.wheel))
                .flatten();
            let specs: IndexSet<_> = choices
                .filter_map(|(_, version)| {
                    if let Version::Spec(spec) = version { Some(spec.to_string()) } else { None }
                })
                .collect();
            (format!("{} in {}", pin.key, rule.name), list(specs, MOST))
        };
        let oldest = pins
            .all
            .iter()
            .filter_map(|pin| Some((format!("oldest {}", pin.key), pin.oldest.clone()?)));
        let clauses = |pin: &fleet::model::Pin| {
            let Amendment { within, lifted, lifts_any_cap } = pin.amendment.as_ref()?;
            let lifted = if *lifts_any_cap { "its own cap".to_owned() } else { lifted.to_string() };
            let without = if lifted.is_empty() { lifted } else { format!("without {lifted}") };
            Some((pin.key.clone(), format!("{within} {without}").trim().to_owned()))
        };
        self.add("clause list", Fact::Members(pins.all.iter().filter_map(clauses).collect()));
        self.add("exception list", Fact::Members(rules.map(rule).chain(oldest).collect()));
    }

    fn add_mentions(&mut self, mentions: &[Mention]) {
        let in_files = |mention: &Mention| {
            (
                mention.text.clone(),
                format!("in {}", list(mention.files.iter().map(glob::Pattern::as_str), MOST)),
            )
        };
        self.add("elsewhere", Fact::Members(mentions.iter().map(in_files).collect()));
    }

    pub fn of_fleet(fleet: &Fleet) -> Self {
        let mut facts = Self::default();
        facts.add_pins(&fleet.pins);
        facts.add_mentions(&fleet.mentions);
        let renamed = fleet.renamed.iter().map(|(old, new)| (old.clone(), format!("to {new}")));
        facts.add(
            "channels",
            Fact::Sequence(fleet.channels.iter().map(|own| redact(own)).collect()),
        );
        facts.add("indexes", Fact::Sequence(fleet.indexes.iter().map(|own| redact(own)).collect()));
        facts.add("rename list", Fact::Members(renamed.collect()));
        facts
    }

    pub fn of_repo(fleet: &Fleet, repo: &Repo) -> Self {
        let mut facts = Self::default();
        facts.add("release", value(Some(&repo.release)));
        facts.add("branch", value(fleet.branch_mentions_for(repo).next().map(|_| &repo.branch)));
        facts.add("cuda", names(&repo.toolkits));
        let OtherCuda { minors, majors, has_any_older_minor } = &repo.other_cuda;
        let others =
            minors.iter().map(ToString::to_string).chain(majors.iter().map(ToString::to_string));
        facts.add(
            "other_cuda",
            names(others.chain(has_any_older_minor.then(|| "any older minor".to_owned()))),
        );
        facts.add("python", names(&repo.pythons));
        facts.add("manage", names(&repo.managed));
        facts.add("copyright", Fact::Sequence(repo.copyright.clone()));
        facts.add_mentions(&repo.mentions);
        facts.add("github", value(repo.github.as_ref()));
        facts.add("base", value(repo.base.as_ref()));
        facts.add("label list", names(&repo.labels));
        facts.add("after", Fact::Sequence(repo.after.clone()));
        facts.add_pins(&repo.pins);
        facts
    }

    /// What the packages that link `package` feel of it.
    pub fn of_linkage(fleet: &Fleet, package: &Package) -> Self {
        let mut facts = Self::default();
        let exists = |format| package.exists_in(format);
        facts.add_each("cudart", |format| exists(format).then(|| choice(package.cudart[format])));
        facts.add_each("link list", |format| {
            let keys = package.links[format].iter().map(|id| &fleet.packages[*id].key);
            exists(format).then(|| names(keys))
        });
        facts.add_each("name", |format| {
            let naming = package.naming[format].as_ref();
            let spelled = naming.map(|naming| {
                let suffix = if naming.takes_suffix { "-cuNN" } else { "" };
                list(naming.names.iter().map(|(_, name)| format!("{name}{suffix}")), MOST)
            });
            Some(value(spelled))
        });
        let library = |library: &fleet::model::Library| {
            let soname = if library.soname == library.file { "" } else { &library.soname };
            (library.file.clone(), soname.to_owned())
        };
        facts.add("bundled", Fact::Members(package.bundled.iter().map(library).collect()));
        facts
    }

    pub fn of_package(fleet: &Fleet, package: &Package) -> Self {
        let mut facts = Self::of_linkage(fleet, package);
        facts.add("run", requirements(&package.run.conda));
        facts.add("wheel", requirements(&package.run.wheel));
        facts.add("kind", choice(package.kind));
        facts.add("repo", value(fleet.repo_of(package).map(|repo| &repo.name)));
        let own_series = package.series.as_ref().filter(|_| package.repo.is_none());
        facts.add("release", value(own_series.map(|series| &series.release)));
        facts.add("supplies_cudart", value(Some(package.supplies_cudart)));
        facts.add("vendored", names(&package.vendored));
        facts.add("drop", names(&package.drop));
        facts.add("license", value(package.about.license.as_ref()));
        facts.add_each("cmake", |format| Some(names(&package.cmake[format])));
        if let Some(repo) = fleet.repo_of(package) {
            let runtime = if package.cudart_at.is_some() { "patched" } else { "left alone" };
            facts.add("hand-written runtime", value(Some(runtime)));
            let recipe = repo.recipes.iter().find(|recipe| recipe.outputs.contains(&package.id));
            facts.add("generate", value(Some(recipe.is_some_and(|recipe| recipe.generate))));
        }
        if let Some(conda) = &package.conda {
            facts.add("recipe", value(Some(&conda.recipe)));
            let setting =
                |(key, setting): (&base::packaging::SettingKey, &base::packaging::Setting)| {
                    (key.to_string(), setting.value.to_string())
                };
            facts.add(
                "recipe configuration",
                Fact::Members(conda.settings.iter().map(setting).collect()),
            );
            facts.add("build", requirements(&conda.build));
            facts.add("host", requirements(&conda.host));
            facts.add("constraint list", requirements(&conda.constraints));
        }
        if let Some(wheel) = &package.wheel {
            facts.add("wheel path", value(Some(&wheel.path)));
            if package.kind != fleet::model::Kind::Pure {
                facts.add("exclude list", names(fleet.excludes(package)));
            }
        }
        if let Some(loader) = &package.loader {
            let preloads = fleet.preloads(package).iter().map(ToString::to_string).collect();
            facts.add("preload list", Fact::Sequence(preloads));
            let loaded = package.bundled.iter().filter(|library| library.preload);
            facts.add(
                "load list",
                Fact::Sequence(loaded.map(|library| library.file.clone()).collect()),
            );
            facts.add("loader prefers", choice(loader.prefer));
            facts.add("loader variable", value(Some(&loader.variable)));
            facts.add("loader returns", choice(loader.returns));
            facts.add("loader on failure", choice(loader.on_failure));
        }
        facts.add_each("minor version compatibility", |format| {
            let is_lost = package.cudart[format] == Cudart::Dynamic
                || fleet.chain_to_dynamic(format, package).is_some();
            package.exists_in(format).then(|| value(Some(if is_lost { "no" } else { "yes" })))
        });
        facts
    }

    /// Short phrases for what differs. One that holds for only one format names it.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let phrases = |label: &Label| match (old.0.get(label), self.0.get(label)) {
            (Some(old), Some(new)) => Some(compare(old, new)),
            _ => None,
        };
        let mut changes = IndexSet::new();
        for label @ (name, format) in self.0.keys() {
            for phrase in phrases(label).into_iter().flatten() {
                let holds_in =
                    |format| phrases(&(name, Some(format))).is_none_or(|all| all.contains(&phrase));
                changes.insert(match format {
                    Some(format) if !Format::ALL.into_iter().all(holds_in) => {
                        format!("{format} {name} {phrase}")
                    }
                    _ => format!("{name} {phrase}"),
                });
            }
        }
        changes.into_iter().collect()
    }
}

fn compare(old: &Fact, new: &Fact) -> Vec<String> {
    match (old, new) {
        _ if old == new => Vec::new(),
        (Fact::Value(old), Fact::Value(new)) => vec![format!("{old} → {new}")],
        (Fact::Members(old), Fact::Members(new)) => {
            let only_in = |these: &IndexMap<String, String>, those: &IndexMap<String, String>| {
                let missing = these.iter().filter(|(name, _)| !those.contains_key(*name));
                list(
                    missing.map(|(name, detail)| format!("{name} {detail}").trim_end().to_owned()),
                    MOST,
                )
            };
            let shown = |detail: &'_ str| {
                if detail.is_empty() { "any".to_owned() } else { detail.to_owned() }
            };
            let altered = new.iter().filter_map(|(name, detail)| {
                let before = old.get(name).filter(|before| *before != detail)?;
                Some(format!("has {name} {} → {}", shown(before), shown(detail)))
            });
            let moves = [("gains", only_in(new, old)), ("loses", only_in(old, new))];
            let moves = moves.into_iter().filter(|(_, names)| !names.is_empty());
            moves.map(|(verb, names)| format!("{verb} {names}")).chain(altered).collect()
        }
        (Fact::Sequence(old), Fact::Sequence(new)) => match compare(&names(old), &names(new)) {
            same if same.is_empty() => vec![format!("is now in the order {}", list(new, MOST))],
            phrases => phrases,
        },
        _ => Vec::new(),
    }
}
