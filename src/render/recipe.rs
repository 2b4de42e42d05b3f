//! The one view that both recipe dialects print. `{name}` in it stands for a recipe variable.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::Renderer;
use super::releases::{ReleaseFile, release_files};
use super::settings::{Pairs, Spelled};
use crate::condition::Condition;
use crate::model::{
    BUILD_SCRIPT, CUDA_VERSION, CUDART, CUDART_DEV, Closeness, CondaBuild, Cudart, Dialect, Fleet,
    Kind, Package, Python, Reason, Recipe, Release, Requirement, SharedBuild, Version,
};
use crate::requirement::strict_spec;

type Lines = IndexSet<Line>;

#[derive(Serialize)]
pub struct View<'a> {
    name: String,
    version: String,
    cuda: String,
    python: String,
    source: String,
    /// Whether the version comes from the checkout's `VERSION`, and not from `version`.
    reads_version_file: bool,
    release_files: Vec<ReleaseFile<'a>>,
    /// The variables that blocks define.
    context: IndexMap<String, String>,
    /// The optional variables that something refers to.
    uses: Vec<&'static str>,
    shared_build: SharedBuild,
    /// The build that several outputs share.
    shared: Option<Step>,
    shared_names: Lines,
    outputs: Vec<Output<'a>>,
}

/// A script, with what it needs to run.
#[derive(Serialize)]
struct Step {
    script: String,
    secrets: IndexSet<String>,
    forward: Pairs,
    set: Pairs,
    build: Lines,
    host: Lines,
}

#[derive(Serialize)]
struct Output<'a> {
    name: &'a str,
    is_compiled: bool,
    python: Option<Python>,
    build_string: String,
    /// The lines of its build options.
    options: Vec<String>,
    step: Step,
    run: Lines,
    constraints: Lines,
    run_exports: Lines,
    ignored: Lines,
    has_requirements: bool,
    imports: &'a [String],
    /// The Python to import an abi3 package with, if that is newer than the one it is built for.
    test_python: Option<String>,
    commands: &'a [String],
    about: Vec<(&'static str, &'a str)>,
}

impl Output<'_> {
    fn mentions(&self, word: &str) -> bool {
        let lists = [&self.step.build, &self.step.host, &self.run, &self.constraints];
        let mut texts =
            lists.into_iter().flatten().flat_map(|line| line.when.iter().chain([&line.text]));
        self.build_string.contains(word) || texts.any(|text| text.contains(word))
    }
}

/// A requirement: `text` as it stands, or the argument of a builder's function.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Line {
    call: Option<Call>,
    text: String,
    when: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    Compiler,
    Stdlib,
    Subpackage,
    SubpackageRelease,
    CompatibleRelease,
    CompatibleMajor,
}

impl Line {
    fn text(text: impl Into<String>) -> Self {
        Self { call: None, text: text.into(), when: None }
    }

    fn call(call: Call, argument: &str) -> Self {
        Self { call: Some(call), ..Self::text(argument) }
    }

    fn when(self, condition: Condition) -> Self {
        Self { when: (!condition.is_always()).then(|| condition.jinja()), ..self }
    }

    fn name(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }
}

pub fn view<'a>(
    renderer: &Renderer<'a>,
    recipe: &'a Recipe,
    dialect: Dialect,
    shared_build: SharedBuild,
) -> View<'a> {
    let fleet = renderer.fleet;
    let repo = builds(fleet, recipe).next().and_then(|(package, _)| fleet.repo_of(package));
    let mut release_files = repo.map(|repo| release_files(renderer, repo)).unwrap_or_default();
    let builder = |(package, build)| Builder {
        fleet,
        release_variables: release_files
            .iter()
            .map(|file| (file.release, file.variable.clone()))
            .collect(),
        recipe,
        package,
        build,
        settings: Spelled::new(build, dialect, renderer),
    };
    let builders: Vec<_> = builds(fleet, recipe).map(builder).collect();
    let outputs: Vec<_> = builders.iter().map(Builder::output).collect();
    let context: IndexMap<_, _> =
        builders.iter().flat_map(|builder| builder.settings.context()).collect();
    let in_settings: Vec<_> = builders
        .iter()
        .flat_map(|builder| builder.settings.variables())
        .map(|name| format!("{{{name}}}"))
        .collect();
    let mut uses = variables_used(&outputs, &in_settings.concat());
    uses.retain(|variable| !context.contains_key(*variable));
    release_files.retain(|file| {
        outputs.iter().any(|output| output.mentions(&format!("{{{}}}", file.variable)))
    });
    let is_split = outputs.len() > 1;
    let first = outputs.first().map(|output| output.name).unwrap_or_default();
    let shared = shared_step(&outputs).filter(|_| is_split);
    let shared_names = shared.iter().flat_map(|step| step.build.iter().chain(&step.host));
    let shared_names = shared_names
        .map(|line| Line { text: line.name().to_owned(), when: None, ..*line })
        .collect();
    let depth = recipe.folder.split('/').filter(|part| !part.is_empty()).count();
    View {
        name: if is_split { format!("{first}-split") } else { first.to_owned() },
        version: renderer.release.version(),
        cuda: renderer.cuda.to_string(),
        python: renderer.python.to_string(),
        reads_version_file: renderer.has_version_file,
        release_files,
        context,
        source: if depth == 0 { ".".to_owned() } else { vec![".."; depth].join("/") },
        uses,
        shared_build,
        shared,
        shared_names,
        outputs,
    }
}

pub(super) fn builds<'a>(
    fleet: &'a Fleet,
    recipe: &'a Recipe,
) -> impl Iterator<Item = (&'a Package, &'a CondaBuild)> {
    recipe
        .outputs
        .iter()
        .map(|&id| &fleet.packages[id])
        .filter_map(|package| Some((package, package.conda.as_ref()?)))
}

/// Everything that any compiled output needs, except the outputs themselves.
fn shared_step(outputs: &[Output<'_>]) -> Option<Step> {
    let steps = || outputs.iter().filter(|output| output.is_compiled).map(|output| &output.step);
    steps().next()?;
    let first_values = |pairs: fn(&Step) -> &Pairs| {
        let mut merged = IndexMap::new();
        for (name, value) in steps().flat_map(pairs) {
            merged.entry(name.clone()).or_insert_with(|| value.clone());
        }
        merged.into_iter().collect()
    };
    let is_outside = |line: &&Line| outputs.iter().all(|output| output.name != line.name());
    Some(Step {
        script: BUILD_SCRIPT.to_owned(),
        secrets: steps().flat_map(|step| &step.secrets).cloned().collect(),
        forward: first_values(|step| &step.forward),
        set: first_values(|step| &step.set),
        build: steps().flat_map(|step| &step.build).filter(is_outside).cloned().collect(),
        host: steps().flat_map(|step| &step.host).filter(is_outside).cloned().collect(),
    })
}

fn variables_used(outputs: &[Output<'_>], in_settings: &str) -> Vec<&'static str> {
    let mentions = |word: &str| {
        in_settings.contains(word) || outputs.iter().any(|output| output.mentions(word))
    };
    let optional = [
        ("cuda_next_major", "{cuda_next_major}"),
        ("cuda_number", "cuda_number"),
        ("py_version", "{py_"),
        ("date_string", "{date_"),
    ];
    optional.into_iter().filter(|(_, sign)| mentions(sign)).map(|(variable, _)| variable).collect()
}

struct Builder<'a> {
    fleet: &'a Fleet,
    recipe: &'a Recipe,
    package: &'a Package,
    build: &'a CondaBuild,
    settings: Spelled,
    /// The releases of other series that a recipe variable holds.
    release_variables: Vec<(&'a Release, String)>,
}

impl<'a> Builder<'a> {
    fn output(&self) -> Output<'a> {
        let Self { package, build, .. } = *self;
        let cuda_pin =
            build.is_cuda_specific.then(|| Line::call(Call::CompatibleMajor, CUDA_VERSION));
        let run: Lines = cuda_pin
            .into_iter()
            .chain(package.run.conda.iter().map(|needed| self.line(needed)))
            .collect();
        let constraints: Lines =
            build.constraints.iter().map(|constraint| self.line(constraint)).collect();
        let run_exports = Lines::from_iter(
            build.run_export.then(|| Line::call(Call::SubpackageRelease, &build.name)),
        );
        let (step, ignored) = (self.step(), self.ignored());
        let about = &package.about;
        let about = [
            ("homepage", &about.homepage),
            ("license", &about.license),
            ("summary", &about.summary),
        ];
        Output {
            name: &build.name,
            is_compiled: package.kind != Kind::Pure,
            python: build.python,
            build_string: self.build_string(),
            options: self.settings.options(),
            has_requirements: [&step.build, &step.host, &run, &constraints, &run_exports, &ignored]
                .iter()
                .any(|lines| !lines.is_empty()),
            step,
            run,
            constraints,
            run_exports,
            ignored,
            imports: &build.test_imports,
            test_python: self
                .fleet
                .repo_of(package)
                .filter(|repo| build.python == Some(Python::Abi3) && repo.pythons.len() > 1)
                .map(|repo| repo.newest_python().to_string()),
            commands: &build.test_commands,
            about: about
                .into_iter()
                .filter_map(|(key, value)| Some((key, value.as_ref()?.trim())))
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        }
    }

    fn step(&self) -> Step {
        let Self { recipe, build, .. } = *self;
        let (forward, set) = self.settings.environment();
        let has_nvcc = build.compilers.iter().any(|language| language == "cuda");
        // nvcc refuses to activate without both host compilers.
        let implied = ["c", "cxx"].into_iter().filter(|_| has_nvcc);
        let languages = implied.chain(build.compilers.iter().map(String::as_str));
        let mut tools: Lines =
            languages.map(|language| Line::call(Call::Compiler, language)).collect();
        if !tools.is_empty() {
            tools.insert(Line::call(Call::Stdlib, "c"));
        }
        if has_nvcc {
            tools.insert(toolkit_line());
        }
        tools.extend(build.build.iter().map(|tool| self.line(tool)));
        Step {
            script: recipe.script_of(build),
            secrets: self.settings.secrets(),
            forward,
            set,
            build: tools,
            host: self.host(),
        }
    }

    fn host(&self) -> Lines {
        let Self { package, build, .. } = *self;
        let mut host = Lines::from_iter(build.is_cuda_specific.then(toolkit_line));
        if package.cudart.conda != Cudart::None {
            host.insert(Line::text(CUDART_DEV));
        }
        if build.python.is_some() {
            host.extend([Line::text("python {py_version}.*"), Line::text("pip")]);
        }
        if build.python == Some(Python::Abi3) {
            host.insert(Line::text("python-abi3 {py_version}.*"));
        }
        // `pin_compatible` reads the version in `host`.
        let is_built_against = |needed: &&Requirement| {
            needed.reason == Reason::Link || self.line(needed).call == Some(Call::CompatibleRelease)
        };
        host.extend(
            package.run.conda.iter().filter(is_built_against).map(|link| self.host_line(link)),
        );
        let declared: Lines = build.host.iter().map(|needed| self.host_line(needed)).collect();
        host.retain(|derived| declared.iter().all(|line| line.name() != derived.name()));
        host.extend(declared);
        host
    }

    /// Run exports that would undo what `run` says.
    fn ignored(&self) -> Lines {
        let Self { fleet, package, build, .. } = *self;
        let mut names = IndexSet::new();
        names.extend(build.is_cuda_specific.then_some(CUDA_VERSION));
        if package.cudart.conda != Cudart::None
            || build.host.iter().any(|needed| needed.name == CUDART_DEV)
        {
            names.insert(CUDART);
        }
        let states_its_range = |link: &&Requirement| {
            link.version != Version::Unstated
                || link.target.is_some_and(|target| fleet.packages[target].is_toolkit)
        };
        let links = package.run.conda.iter().filter(|needed| needed.reason == Reason::Link);
        names.extend(links.filter(states_its_range).map(|link| &*link.name));
        names.extend(build.ignore_run_exports.iter().map(String::as_str));
        names.into_iter().map(Line::text).collect()
    }

    fn host_line(&self, needed: &Requirement) -> Line {
        let naming =
            needed.target.and_then(|target| self.fleet.packages[target].naming.conda.as_ref());
        let name =
            naming.and_then(|naming| naming.dev.clone()).unwrap_or_else(|| needed.name.clone());
        let version = match needed.version {
            Version::Consumer(Closeness::Compatible) if self.is_sibling(needed) => {
                Version::Consumer(Closeness::Version)
            }
            Version::Consumer(Closeness::Compatible) => Version::Consumer(Closeness::Release),
            _ => needed.version.clone(),
        };
        self.line(&Requirement { name, version, ..needed.clone() })
    }

    fn is_sibling(&self, needed: &Requirement) -> bool {
        needed.target.is_some_and(|target| self.recipe.outputs.contains(&target))
    }

    fn line(&self, needed: &Requirement) -> Line {
        let name = &needed.name;
        let line = match (&needed.version, self.is_sibling(needed)) {
            (Version::Consumer(Closeness::Version), true) => Line::call(Call::Subpackage, name),
            (Version::Consumer(Closeness::Compatible), true) => {
                Line::call(Call::SubpackageRelease, name)
            }
            (Version::Consumer(Closeness::Compatible), false) => {
                Line::call(Call::CompatibleRelease, name)
            }
            (Version::Consumer(Closeness::Version), false) => {
                Line::text(format!("{name} ={{version}}"))
            }
            (Version::Consumer(Closeness::Release), _) => {
                Line::text(format!("{name} ={{minor_version}}"))
            }
            (Version::Producer(release) | Version::Named(release), _) => {
                let mut variables = self.release_variables.iter();
                match variables.find(|(own, _)| own.numbers() == release.numbers()) {
                    Some((_, variable)) => Line::text(format!("{name} ={{{variable}}}")),
                    None => Line::text(format!("{name} {}", release.conda_spec())),
                }
            }
            (Version::Spec(spec), _) if !spec.is_empty() => {
                Line::text(format!("{name} {}", strict_spec(spec)))
            }
            (Version::Spec(_) | Version::Unstated | Version::Undecided, _) => Line::text(name),
        };
        line.when(needed.when)
    }

    fn build_string(&self) -> String {
        let derived = || {
            let cuda = if self.build.is_cuda_specific { "cuda{cuda_major}_" } else { "" };
            let python = match self.build.python {
                None => "",
                Some(Python::Each) => "py{py_tag}_",
                Some(Python::Abi3) => "cp{py_tag}_abi3_",
                Some(Python::Noarch) => "py_",
            };
            format!("{cuda}{python}h{{hash}}_0")
        };
        self.settings.build_string().unwrap_or_else(derived)
    }
}

fn toolkit_line() -> Line {
    Line::text(format!("{CUDA_VERSION} ={{cuda_version}}"))
}
