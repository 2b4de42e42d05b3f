//! The one view that both recipe dialects print. `{name}` in it stands for a recipe variable.

mod output;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use base::condition::Condition;
use base::packaging::Dialect;

use super::Renderer;
use super::releases::{ReleaseFile, release_files};
use super::settings::{Pairs, Spelled};
use crate::model::{BUILD_SCRIPT, CondaBuild, Fleet, Package, Python, Recipe, SharedBuild};
use output::Builder;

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
